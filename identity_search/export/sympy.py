"""An answer for SymPy, in index notation.

SymPy's matrix expressions would be shorter, but `doit()` leaves Hadamard powers, traces and constant matrices
unevaluated. Sums whose limits are other indices send it into symbolic summation, so every sum here runs over a whole
dimension, and a condition on the order of two indices is a step function.
"""

import textwrap
from collections import Counter
from collections.abc import Sequence
from typing import Any

from identity_search.export.written import facts
from identity_search.export.written.notation import declared_names
from identity_search.model.answer import Answer
from identity_search.model.weight import FACTORIAL, Factored, Polynomial, Weight
from identity_search.plan.steps import Combine, Contract, Power, Program, Read, Step, build_program

_LONGEST_INLINE = 70
_RESERVED = ("sp", "expression", "Entries", "super")
_ENTRIES = '''
class Entries(sp.tensor.array.ArrayComprehension):
    """SymPy's own class lays the array out, but leaves its entries unevaluated."""

    def doit(self, **hints):
        array = super().doit(**hints)
        return array if array is self else array.applyfunc(lambda entry: entry.doit(**hints))

'''


def render(answer: Answer) -> str:
    usage = "To evaluate: expression.subs(...).doit(), with a number for each size and a sympy.Array for each array."
    comments = [facts.title(answer), f"Target: {facts.slow_text(answer)}", *map(": ".join, facts.facts(answer)), usage]
    header = [
        line for text in comments for line in textwrap.wrap(text, 110, initial_indent="# ", subsequent_indent="#   ")
    ]
    lines = ["# An identity from identity-search.", "#", *header, "", "import sympy as sp", ""]
    return "\n".join([*lines, *_Module(build_program(answer)).lines()]) + "\n"


def expression(answer: Answer) -> Any:
    """The `expression` of the module above. Nothing of the user's is in its code but names, which are identifiers."""
    namespace: dict[str, Any] = {"__name__": __name__}
    exec(compile(render(answer), "<identity-search sympy export>", "exec"), namespace)
    return namespace["expression"]


class _Module:
    """A scalar step is a variable, and an array step is a function from indices to an entry."""

    def __init__(self, program: Program) -> None:
        self.program, self.signature = program, program.signature
        declared = declared_names(self.signature)
        self.taken = {*declared, *_RESERVED}
        self.variables = {
            name: self._fresh(name.strip("_") or "x") if name in _RESERVED or name.startswith("__") else name
            for name in declared
        }
        self.sizes = [self.variables[dim] for dim in self.signature.dims]
        rank = max(len(step.shape) for step in program.steps)
        self.axes = [self._fresh("ijk"[axis] if axis < 3 else f"k{axis}") for axis in range(rank)]
        self.summed: list[str] = []
        """Each sum has indices of its own, so that none captures an index that is passed in."""
        self.entries: dict[Step, str] = {}
        """With a field for each index."""
        self.counts: Counter[str] = Counter()

    def lines(self) -> list[str]:
        body = [line for step in self.program.steps for line in self._define(step)]
        result = self.program.result
        axes = self.axes[: len(result.shape)]
        value = self.entries[result].format(*axes)
        if axes:
            limits = (f"({axis}, 0, {self.sizes[dim]} - 1)" for axis, dim in zip(axes, result.shape, strict=True))
            value = f"Entries({value}, {', '.join(limits)})"
        arrays = {each.name for each in self.signature.inputs if each.shape}
        symbols = [
            f'{variable} = sp.{"IndexedBase" if name in arrays else "Symbol"}("{name}")'
            for name, variable in self.variables.items()
        ]
        for names in textwrap.wrap(", ".join(axes + self.summed), 36):
            symbols.append(f'{names} = sp.symbols("{names}", integer=True, nonnegative=True)')
        return [*[_ENTRIES] * bool(axes), *symbols, "", *body, f"expression = {value}"]

    def _fresh(self, name: str) -> str:
        name = name if name.isidentifier() else f"x{name}"
        while name in self.taken:
            name += "_"
        self.taken.add(name)
        return name

    def _numbered(self, letter: str) -> str:
        self.counts[letter] += 1
        return self._fresh(f"{letter}{self.counts[letter]}")

    def _define(self, step: Step) -> list[str]:
        fields = ", ".join(f"{{{axis}}}" for axis in range(len(step.shape)))
        if isinstance(step, Read):
            self.entries[step] = self.variables[self.signature.inputs[step.input].name] + f"[{fields}]" * bool(fields)
            return []
        entry = self.entries[step] = self._entry(step)
        if step is self.program.result or (step not in self.program.shared and len(entry) <= _LONGEST_INLINE):
            return []
        name, axes = self._numbered("svMT"[min(len(step.shape), 3)]), self.axes[: len(step.shape)]
        self.entries[step] = f"{name}({fields})" if axes else name
        parameters = f"lambda {', '.join(axes)}: " if axes else ""
        return [f"{name} = {parameters}{entry.format(*axes)}"]

    def _at(self, step: Step, indices: Sequence[str]) -> str:
        return self.entries[step].format(*indices)

    def _entry(self, step: Contract | Power | Combine) -> str:
        """Code that can stand as a factor without brackets."""
        axes = [f"{{{axis}}}" for axis in range(len(step.shape))]
        if isinstance(step, Power):
            base = self._at(step.base, axes)
            return f"({base})**{step.exponent}" if "*" in base or base[0] == "-" else f"{base}**{step.exponent}"
        if isinstance(step, Contract):
            return self._contraction(step, axes)
        terms = []
        for weight, operand, along in step.parts:
            value = [] if operand is None else [self._at(operand, [axes[axis] for axis in along])]
            terms.append(_product([*self._weight(weight), *value]))
        if len(terms) == 1:
            return terms[0]
        if sum(map(len, terms)) <= _LONGEST_INLINE:
            return _sum(terms)
        return "sp.Add(\n" + "".join(f"    {term},\n" for term in terms) + ")"

    def _contraction(self, step: Contract, axes: Sequence[str]) -> str:
        rule = step.rule
        index = {letter: self._numbered("a") for letter in rule.summed}
        self.summed += index.values()
        factors = []
        for letter, axis in zip(rule.result, axes, strict=True):
            if letter in index:
                factors.append(f"sp.KroneckerDelta({index[letter]}, {axis})")
            index.setdefault(letter, axis)
        if rule.where:
            low, relation, high = rule.where
            factors.append(f"sp.Heaviside({index[high]} - {index[low]}, {int(relation == '<=')})")
        dims: dict[str, int] = {}
        for operand, letters in zip(step.operands, rule.operands, strict=True):
            factors.append(self._at(operand, [index[letter] for letter in letters]))
            dims.update(zip(letters, operand.shape, strict=True))
        limits = "".join(f", ({index[letter]}, 0, {self.sizes[dims[letter]]} - 1)" for letter in rule.summed)
        return f"sp.Sum({' * '.join(factors)}{limits})" if limits else " * ".join(factors)

    def _weight(self, weight: Weight) -> list[str]:
        """The factors; none for 1."""
        summands = [self._summand(each) for each in weight.factored()]
        if len(summands) == 1:
            return summands[0]
        return [_sum([_product(each) for each in summands])]

    def _summand(self, summand: Factored) -> list[str]:
        top, bottom = summand.constant.as_integer_ratio()
        factors = [] if top == bottom else [f"sp.Rational({top}, {bottom})" if bottom > 1 else str(top)]
        for base, dims, exponent in summand.growth:
            size = "*".join(self.sizes[dim] for dim in dims)
            power = f"sp.factorial({size})" if base == FACTORIAL else f"sp.Pow({base}, {size})"
            factors.append(power + f"**{exponent}" * (exponent != 1))
        return factors + [self._polynomial(each) + f"**{n}" * (n != 1) for each, n in summand.factors]

    def _polynomial(self, coefficients: Polynomial) -> str:
        terms = []
        for monomial, value in coefficients.items():
            powers = [self.sizes[dim] + f"**{n}" * (n > 1) for dim, n in Counter(monomial).items()]
            terms.append("*".join(powers if value == 1 and powers else [str(value), *powers]))
        return _sum(terms) if len(terms) > 1 else terms[0]


def _product(factors: Sequence[str]) -> str:
    """Code for a SymPy object, never for a Python number, which could turn into a float."""
    if all(factor.lstrip("-").isdigit() for factor in factors):
        return f"sp.Integer({factors[0] if factors else 1})"
    return "-" + " * ".join(factors[1:]) if factors[0] == "-1" else " * ".join(factors)


def _sum(terms: Sequence[str]) -> str:
    return f"({' + '.join(terms).replace('+ -', '- ')})" if terms else "sp.Integer(0)"
