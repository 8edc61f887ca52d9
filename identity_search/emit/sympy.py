"""An answer for SymPy: the meaning of its program, in index notation.

SymPy's matrix expressions would be shorter, but `doit()` leaves Hadamard powers, traces and constant matrices
unevaluated. Sums whose limits are other indices send it into symbolic summation, so every sum here runs over a whole
dimension. What SymPy lacks is in `runtime.symbolic`, and a shallow sum without conditions on values needs none of it.
"""

import hashlib
import textwrap
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from identity_search.emit import facts
from identity_search.emit.code.copying import copy_routines, names_in
from identity_search.errors import BadInput
from identity_search.ir import monoids
from identity_search.ir.answer import Answer
from identity_search.ir.elementary import SIGNIFICANT_BITS
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.expression import Formula, Index, Node
from identity_search.ir.formula.quantiles import Quantile
from identity_search.ir.graph import count_uses, postorder
from identity_search.ir.length import MAX_DIMS, Length
from identity_search.ir.meaning import meaning
from identity_search.ir.signature import Cut, Input, Signature, grouped
from identity_search.notation.weights import declared_names

_LONGEST_INLINE = 70
_MOST_CHAINED = 4
"""More terms than this go into `sp.Add`, one a line. Python's parser recurses along a chain of operators."""
_DEEPEST_PLAIN = 4
"""Lambdified, SymPy's own sums take n to the power of their depth, which at this depth is a second for n = 50."""
_CLASSES = ("Constant", "Entries", "If", "OfArrays", "Quotient")
_RESERVED = ("sp", "expression", "Sum", *_CLASSES)
_FILLED = "(If(sp.Ne({0}, 0), %s) + If(sp.Eq({0}, 0), {1}))"
_FUNCTIONS = {
    "pi": "sp.pi",
    "imaginary_unit": "sp.I",
    "expm1": "(sp.exp({}) - 1)",
    "log1p": "sp.log(1 + {})",
    "logaddexp": "sp.log(sp.exp({}) + sp.exp({}))",
    "log2": "sp.log({}, 2)",
    "log10": "sp.log({}, 10)",
    "cbrt": "(sp.sign({0}) * sp.cbrt(sp.Abs({0})))",
    "abs": "sp.Abs({})",
    "ceil": "sp.ceiling({})",
    "conj": "sp.conjugate({})",
    "real": "sp.re({})",
    "imag": "sp.im({})",
    "masked": "If(sp.Ne({}, 0), {})",
    "nan_where": _FILLED % "sp.nan",
    "inf_where": _FILLED % "sp.oo",
    "minus_inf_where": _FILLED % "-sp.oo",
    "nonempty": "(If(sp.Eq({0}, 0), sp.nan) + If(sp.Ne({0}, 0), {1}))",
    "maximum": "sp.Max({}, {})",
    "minimum": "sp.Min({}, {})",
}
"""The others have NumPy's names, with `a` for `arc`."""
_FORMS: dict[type, str] = {
    e.Where: "{} * {}",
    e.Not: "(1 - {})",
    e.Equal: "sp.KroneckerDelta({}, {})",
    e.Less: "sp.Heaviside({1} - {0}, 0)",
    e.Inverse: "sp.Pow({}, -1)",
    e.Exponential: "sp.Pow({}, {})",
    e.Factorial: "sp.factorial({})",
    e.Modulo: "sp.Mod({}, {})",
    e.Quotient: "Quotient({}, {})",
}
"""None uses Python's `/`, which would make a float of two integers."""


def render(answer: Answer) -> str:
    usage = "To evaluate: sympy.lambdify, or expression.subs(...).doit() with a sympy.Array for each array."
    comments = [facts.title(answer), f"Target: {facts.slow_text(answer)}", *map(": ".join, facts.facts(answer)), usage]
    lines = ["# An identity from identity-search.", "#", *facts.comment(comments, "#"), "", "import sympy as sp", ""]
    formulas = [meaning(each.program, answer.signature) for each in (answer, *answer.others)]
    return "\n".join([*lines, *_Module(answer.signature).lines(formulas)]) + "\n"


def expression(answer: Answer) -> Any:
    """The `expression` of the module above. Nothing of the user's is in its code but names, which are identifiers."""
    namespace: dict[str, Any] = {}
    try:
        exec(compile(render(answer), "<identity-search sympy export>", "exec"), namespace)
    except RecursionError:
        raise BadInput(
            "this answer nests too deeply for SymPy. Use the NumPy export, which is exact on fractions"
        ) from None
    return namespace["expression"]


class _Module:
    """Each node becomes code that can stand as a factor. One that is shared or long becomes a variable, or a function
    of the indices that are free in it. Each sum has a symbol of its own, so that none captures an index passed in."""

    def __init__(self, signature: Signature) -> None:
        self.signature = signature
        declared = declared_names(signature)
        self.taken = {*declared, *_RESERVED}
        self.variables = {
            name: self._fresh(name.strip("_") or "x") if name in _RESERVED or name.startswith("__") else name
            for name in declared
        }
        self.sizes = tuple(self.variables[dim] for dim in signature.dims)
        self.code: dict[Node, str] = {}
        self.symbols: list[str] = []
        self.definitions: list[str] = []
        self.partial: set[Node] = set()
        """The nodes that may be undefined somewhere, so that a factor 0 does not guard them."""
        self.counts: Counter[str] = Counter()
        self.functions: set[str] = set()
        """Those of `runtime.symbolic` that are applied."""
        self.depths: dict[Node, int] = {}
        """How many sums are nested in each node."""
        self.states: dict[e.Noise, Index] = defaultdict(lambda: Index(0))
        """The number of the state that each sum over noise is at."""

    def lines(self, formulas: Sequence[Formula]) -> list[str]:
        values = [self._result(formula) for formula in formulas]
        value = values[0] if len(values) == 1 else f"sp.Tuple({', '.join(values)})"
        arrays = {each.name for each in self.signature.inputs if each.shape}
        symbols = [
            f'{variable} = sp.{"IndexedBase" if name in arrays else "Symbol"}("{name}")'
            for name, variable in self.variables.items()
        ]
        for names in textwrap.wrap(", ".join(self.symbols), 36):
            symbols.append(f'{names} = sp.symbols("{names}", integer=True, nonnegative=True)')
        body = [*self.definitions, f"expression = {value}"]
        return [*self._classes(body), *symbols, "", *body]

    def _classes(self, body: Sequence[str]) -> list[str]:
        """The lines that define the classes in `body`. They are text, so that a pickle can carry them."""
        used = [name for name in _CLASSES if any(name in names_in(line) for line in body)]
        if not used and max(self.depths.values()) <= _DEEPEST_PLAIN:
            return ["Sum = sp.Sum"]
        copied = copy_routines("symbolic", ["register", "SharedSum", *used, *self.functions])
        imports = "\n".join(each.source for each in copied if each.is_import)
        source = "\n\n\n".join([imports, *(each.source for each in copied if not each.is_import), "register()"])
        module = f"sympy_classes_{hashlib.sha256(source.encode()).hexdigest()[:12]}"
        return [
            "# What SymPy lacks. It is text so that a pickle of the expression can carry it into another process.",
            f"SOURCE = r'''\n{source}\n'''",
            f'exec(SOURCE, {{"__name__": "{module}", "SOURCE": SOURCE}})',
            f"from {module} import {', '.join([*used, 'SharedSum as Sum'])}",
            "",
        ]

    def _result(self, formula: Formula) -> str:
        nodes = postorder([formula.body])
        uses = count_uses(nodes)
        tabulated = {array for node in nodes if isinstance(node, e.MatrixCall | Quantile) for array in node.children}
        for node in nodes:
            inner = max((self.depths[child] for child in node.children), default=0)
            self.depths[node] = inner + (len(node.bound) if isinstance(node, e.Reduction) else 0)
            if _may_be_undefined(node) or not self.partial.isdisjoint(node.children):
                self.partial.add(node)
            if isinstance(node, e.Array):
                if node not in tabulated:
                    self.code[node] = self._define("vMT"[min(len(node.axes), 3) - 1], node.axes, self.code[node.body])
                continue
            code = self._index(node) if isinstance(node, Index) else self._node_code(node)
            is_bulky = len(code) > (_LONGEST_INLINE if uses[node] == 1 else _LONGEST_INLINE // 3)
            if is_bulky and uses[node] and not node.is_condition:
                free = sorted((each for each in node.free if isinstance(each, Index)), key=self._index)
                code = (
                    f"{self._define('f', free, code)}({self._comma_list(free)})"
                    if free
                    else self._define("s", free, code)
                )
            self.code[node] = code
        body = self.code[formula.body] if formula.body.has_input else f"sp.Add({self.code[formula.body]})"
        return self._shaped_result(formula, body)

    def _shaped_result(self, formula: Formula, body: str) -> str:
        counts = self._counts(formula.signature.result, formula.signature.result_cuts)
        entries, layout = self._entries(formula.axes, body, counts), formula.signature.result_layout
        if not layout:
            return entries
        axes = [Index(run[0]) for run in grouped(formula.signature.result, layout)]
        lengths = [" * ".join(run) for run in grouped(counts, layout)]
        return self._entries(axes, self._of_arrays("reshaped", [entries, *lengths], axes), lengths)

    def _input_entry(self, declared: Input, indices: Sequence[Node]) -> str:
        """`v[n*m]` is read as v[i*m + j]."""
        places = []
        for run in grouped(list(zip(indices, self._counts(declared.shape), strict=True)), declared.layout):
            place = self.code[run[0][0]]
            for index, count in run[1:]:
                place = f"({place} * {count} + {self.code[index]})"
            places.append(place)
        return self.variables[declared.name] + (f"[{', '.join(places)}]" if places else "")

    def _state_entry(self, noise: e.Noise, indices: Sequence[str]) -> str:
        """The states are numbered, and each entry is a digit of that number."""
        place, base = indices[0], len(noise.values)
        for index, count in zip(indices[1:], self._counts(noise.shape[1:]), strict=True):
            place = f"({place} * {count} + {index})"
        digit = f"sp.Mod(Quotient({self._index(self.states[noise])}, sp.Pow({base}, {place})), {base})"
        values = (f"sp.Rational({each.numerator}, {each.denominator})" for each in noise.values)
        return f"({' + '.join(f'If(sp.Eq({digit}, {at}), {each})' for at, each in enumerate(values))})"

    def _node_code(self, node: Node) -> str:
        parts = [self.code.get(child, "") for child in node.children]
        match node:
            case e.Constant(value=value):
                top, bottom = map(_integer, value.as_integer_ratio())
                return top if bottom == "1" else f"sp.Rational({top}, {bottom})"
            case e.Size(dim=dim):
                return self.sizes[dim]
            case e.Entry(array=int(place), indices=indices):
                return self._input_entry(self.signature.inputs[place], indices)
            case e.Entry(array=e.Array() as array, indices=indices):
                return f"{self.code[array]}({self._comma_list(indices)})"
            case e.Entry(array=e.Noise() as noise):
                return self._state_entry(noise, parts)
            case e.Reduction(binder=e.Noise() as noise):
                count = f"sp.Pow({len(noise.values)}, {' * '.join(self._counts(noise.shape))})"
                return f"Sum({parts[0]}, {self._limits([self.states[noise]], [count])})"
            case e.Add() if len(parts) > _MOST_CHAINED:
                return "sp.Add(\n" + "".join(f"    {part},\n" for part in parts) + ")"
            case e.Add():
                return f"({' + '.join(parts).replace('+ -', '- ')})"
            case e.Mul():
                return "-" + " * ".join(parts[1:]) if parts[0] == "-1" else " * ".join(parts)
            case e.Power(exponent=exponent):
                return (
                    f"({parts[0]})**{exponent}" if "*" in parts[0] or parts[0][0] == "-" else f"{parts[0]}**{exponent}"
                )
            case e.Call(function=function) if function in SIGNIFICANT_BITS:
                return self._of_arrays("rounded", [*parts, str(SIGNIFICANT_BITS[function])])
            case e.Call("isnan" | "isinf" as function):
                return self._of_arrays(function, parts)
            case e.Call("real" | "imag" as function) if self.depths[node]:  # `sp.re` would multiply the sums out
                return self._of_arrays(function, parts)
            case e.Call(function=function):
                code = _FUNCTIONS.get(function, f"sp.{function.replace('arc', 'a')}({', '.join(['{}'] * len(parts))})")
                is_constant = all(isinstance(child, e.Constant) for child in node.children)
                may_be_hidden = is_constant and not self.variables.keys().isdisjoint(("e", "pi"))
                return (f"Constant({code})" if may_be_hidden else code).format(*parts)
            case e.Share(rounding):
                return self._of_arrays("share", [str(int(rounding == "ceil")), *parts])
            case e.Where(condition=condition, body=body) if condition.has_input or body in self.partial:
                return self._if(condition, self.code[body])
            case e.Equal() | e.Less() if not all(isinstance(side, Index) for side in node.children):
                return self._if(node, "1")
            case e.Reduction(monoids.SUM, e.Tuples(indices), body):
                return f"Sum({self.code[body]}, {self._limits(indices)})"
            case e.Reduction(monoid, e.Tuples(indices), body, condition):
                terms = [self._if(condition, each) if condition else each for each in (self.code[body], "1")]
                return self._of_arrays(monoid.routine, [self._entries(indices, each) for each in terms])
            case Quantile(entries, kept, _, interpolation):
                arrays = [self._entries(array.axes, self.code[array.body]) for array in (entries, kept)]
                return self._of_arrays(f"quantile {interpolation}", [*arrays, parts[2]])
            case e.MatrixCall(function=function, operands=operands, indices=indices):
                arrays = [self._entries(array.axes, self.code[array.body]) for array in operands]
                if function in e.SERIES:  # only the coefficient of one degree is computed
                    return self._of_arrays(function, [self._comma_list(indices), *arrays])
                return self._of_arrays(function.removeprefix("tensor"), arrays, indices)
        return _FORMS[type(node)].format(*parts)

    def _if(self, condition: Node, value: str) -> str:
        """`a and b` is one inside the other, since b may be undefined where a fails."""
        if not isinstance(condition, e.Where | e.Mul):
            return f"If({self._condition(condition)}, {value})"
        for part in reversed(condition.children):
            value = self._if(part, value)
        return value

    def _condition(self, node: Node) -> str:
        match node:
            case e.Equal(left=left, right=right) | e.Less(left=left, right=right):
                return f"sp.{'Eq' if isinstance(node, e.Equal) else 'Lt'}({self.code[left]}, {self.code[right]})"
            case e.Not(condition):
                return f"sp.Not({self._condition(condition)})"
        return f"sp.Ne({self.code[node]}, 0)"

    def _of_arrays(self, function: str, operands: Sequence[str], indices: Sequence[Node] = ()) -> str:
        self.functions.add(function)
        return f'OfArrays("{function}", [{", ".join(operands)}], [{self._comma_list(indices)}])'

    def _entries(self, axes: Sequence[Index], body: str, counts: Sequence[str] = ()) -> str:
        return f"Entries({body}, {self._limits(axes, counts)})" if axes else body

    def _limits(self, indices: Sequence[Index], counts: Sequence[str] = ()) -> str:
        names = list(map(self._index, indices))
        self.symbols += [name for name in names if name not in self.symbols]
        pairs = zip(names, counts or self._counts([index.dim for index in indices]), strict=True)
        return ", ".join(f"({name}, 0, {count} - 1)" for name, count in pairs)

    def _counts(self, shape: Sequence[int], cuts: Sequence[Cut] = ()) -> list[str]:
        """SymPy reads a sum over a negative length as minus another sum, and not as empty."""
        lengths = [Length.of(dim).as_python(self.sizes) for dim in shape]
        counts = [each if dim < MAX_DIMS else f"sp.Max({each}, 0)" for dim, each in zip(shape, lengths, strict=True)]
        for cut in cuts:
            counts[cut.axis] = f"sp.Max(Quotient({cut.length.as_python(self.sizes)}, {cut.divisor}), 0)"
        return counts

    def _define(self, letter: str, parameters: Sequence[Index], code: str) -> str:
        name = self._numbered_name(letter)
        head = f"lambda {', '.join(map(self._index, parameters))}: " if parameters else ""
        self.definitions.append(f"{name} = {head}{code}")
        return name

    def _comma_list(self, nodes: Sequence[Node]) -> str:
        return ", ".join(self._index(node) if isinstance(node, Index) else self.code[node] for node in nodes)

    def _index(self, index: Index) -> str:
        if index not in self.code:
            self.code[index] = self._numbered_name("i")
        return self.code[index]

    def _numbered_name(self, letter: str) -> str:
        self.counts[letter] += 1
        return self._fresh(f"{letter}{self.counts[letter]}")

    def _fresh(self, name: str) -> str:
        name = name if name.isidentifier() else f"x{name}"
        while name in self.taken:
            name += "_"
        self.taken.add(name)
        return name


def _may_be_undefined(node: Node) -> bool:
    if isinstance(node, e.Entry):
        return not all(isinstance(index, Index) for index in node.indices)
    return node.is_partial or isinstance(node, e.Call)


def _integer(value: int) -> str:
    """Python refuses to convert more than 4,300 decimal digits, in either direction."""
    return str(value) if value.bit_length() < 1024 else f"{value:#x}"
