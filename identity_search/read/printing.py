"""From a graph back to a formula's text, in index notation. `for a in [value]` names what is used more than once.

The graph of "A @ x" is printed as "[sum(A[i, j] * x[j] for j in range(m)) for i in range(n)]".
"""

import ast
import itertools
import keyword
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import reduce

from identity_search.ir.elementary import FILLINGS
from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Formula, Node
from identity_search.ir.formula.fault import Fault
from identity_search.ir.formula.gradients import Detached
from identity_search.ir.formula.linear import node_of
from identity_search.ir.formula.quantiles import Quantile
from identity_search.ir.formula.rounded import Rounded, spell_out_jumps
from identity_search.ir.graph import count_uses, postorder
from identity_search.ir.length import Length
from identity_search.ir.signature import Shape, grouped
from identity_search.read import notes, positions
from identity_search.read.non_finite import unguarded
from identity_search.read.syntax import MAX_LENGTH
from identity_search.read.values import conditions

MAX_REPEATED = 12
"""A part with more nodes than this gets a name if it is used twice."""

MAX_DENOMINATOR = 100
"""A fraction with a larger one is written as a decimal, if it is one."""

_OPERATORS: dict[type, ast.operator] = {e.Modulo: ast.Mod(), e.Quotient: ast.FloorDiv(), e.Exponential: ast.Pow()}
_ROUNDED: dict[str, ast.operator] = {
    "add": ast.Add(),
    "subtract": ast.Sub(),
    "multiply": ast.Mult(),
    "divide": ast.Div(),
    "power": ast.Pow(),
    "mod": ast.Mod(),
    "floordiv": ast.FloorDiv(),
}
_CHOOSERS = {"distinct": "permutations", "increasing": "combinations", "not falling": "combinations_with_replacement"}
_SHORT = {"maximum": "max", "minimum": "min"}


def formula_text(
    formula: Formula, *, names_arrays: bool = True, by: "Callable[[Node, bool], Printer] | None" = None
) -> str:
    """Text that `lower` reads back to the same value. Raises a `Fault` if that is too long.

    With `names_arrays`, an array that is used twice gets a name however short it is, as it had in a function.
    """
    result = replace(formula, body=spell_out_jumps(formula.body)).result
    with notes.use_notes(notes.Notes(formula.signature, ranges=_ranges_in(result), conditions=[*formula.conditions])):
        printer, scope = (by or Printer)(result, names_arrays), InScope()
        named = printer.name_shared_parts(result, scope)
        tree = printer.array(result, scope)
        tree = _call("sum", ast.GeneratorExp(tree, named)) if named else tree
        if layout := formula.signature.result_layout:
            tree = printer.reshaped(tree, grouped(result.shape, layout))
    for cut in formula.signature.result_cuts:
        stop = ast.parse(cut.as_python(formula.signature.dims), mode="eval").body
        slices: list[ast.expr] = [*[ast.Slice()] * cut.axis, ast.Slice(upper=stop)]
        tree = ast.Subscript(_call("array", tree), ast.Tuple(slices) if cut.axis else slices[0])
    return unparse(tree)


def _ranges_in(root: Node) -> dict[e.Index, tuple[Node, Node]]:
    ranges = {}
    for node in postorder([root]):
        if isinstance(node, e.Reduction) and isinstance(span := node.binder, e.Range):
            ranges[span.index] = span.low, span.high
        else:
            indices = (each for each in node.bound if isinstance(each, e.Index))
            ranges.update({index: (scalars.ZERO, node_of(Length.of(index.dim))) for index in indices})
    return ranges


def unparse(root: ast.AST) -> str:
    """As a person writes it. `ast.unparse` writes `sum((a ** 2 for a in x))`."""
    text = ast.unparse(root).replace(" ** ", "**")
    opened, loops, spare = list[int](), set[int](), [-1, len(text)]
    for found in re.finditer(r"""'[^']*'|"[^"]*"|[()\[\]{}]| for """, text):
        if found[0] in "([{":
            opened.append(found.start())
        elif found[0] == " for ":
            loops.update(opened[-1:])
        elif found[0] in ")]}" and opened and (start := opened.pop()) in loops:
            is_argument = re.fullmatch(r"\w\(\(", text[start - 2 : start + 1]) and text.startswith("))", found.start())
            spare += (start, found.start()) if is_argument else ()
    return "".join(text[start + 1 : stop] for start, stop in itertools.pairwise(sorted(spare)))


@dataclass
class InScope:
    """What stands for each variable that is bound here, and for each part that has been named."""

    known: dict[object, ast.expr] = field(default_factory=dict)
    taken: set[str] = field(default_factory=set)

    def copy(self) -> "InScope":
        return InScope(dict(self.known), set(self.taken))

    def new(self, thing: object, letters: Sequence[str]) -> ast.Name:
        signature = notes.current().signature
        declared = {*signature.dims, *(each.name for each in signature.inputs)}
        options = (f"{letter}{number or ''}" for number in itertools.count() for letter in letters)
        name = next(each for each in options if each not in self.taken | declared and not keyword.iskeyword(each))
        self.taken.add(name)
        self.known[thing] = found = ast.Name(name)
        return found


class Printer:
    index_names: Sequence[str] = "ijlabc"
    noise_names: Sequence[str] = "pqz"

    def __init__(self, root: Node, names_arrays: bool) -> None:
        self._signature = notes.current().signature
        self._steps = 0
        nodes = postorder([root])
        uses = count_uses(nodes)
        self._shared: set[Node] = set()
        sizes: dict[Node, int] = {}
        for node in nodes:
            sizes[node] = 1 + sum(sizes[child] for child in node.children)
            is_long = sizes[node] > MAX_REPEATED or (names_arrays and isinstance(node, e.Array))
            if uses[node] > 1 and is_long and node.has_input and not conditions.is_zero_or_one(node):
                self._shared.add(node)
                sizes[node] = 1

    def name_shared_parts(self, body: Node, scope: InScope) -> list[ast.comprehension]:
        """A clause for each shared part of the body that can be computed here."""
        clauses = []
        for node in _unnamed_parts(body, scope):
            if node in self._shared and node is not body and all(each in scope.known for each in node.free):
                value = self.value(node, scope)
                name = scope.new(node, "DEFGHLM" if isinstance(node, e.Array) else "stuvr")
                clauses.append(ast.comprehension(name, ast.List([value]), [], 0))
        return clauses

    def value(self, node: Node, scope: InScope) -> ast.expr:
        self._steps += 1
        if self._steps > MAX_LENGTH:
            raise Fault(f"written as one formula, this would pass the limit of {MAX_LENGTH:,} characters")
        if node in scope.known:
            return scope.known[node]
        if isinstance(e.without_not(node), e.Comparison):
            return self._test(node, scope)
        match node:
            case e.Constant():
                return _number(node.value)
            case e.Size():
                return ast.Name(self._signature.dims[node.dim])
            case e.Image():
                return self._subscript(scope.known[node.shuffle], [node.position], scope)
            case e.Entry():
                return self._entry(node, scope)
            case e.Array():
                return self.array(node, scope)
            case e.Add():
                return self._sum(node.terms, scope)
            case e.Mul() | e.Inverse():
                return self._product(node.factors if isinstance(node, e.Mul) else [node], scope)
            case e.Power():
                return ast.BinOp(self.value(node.base, scope), ast.Pow(), ast.Constant(node.exponent))
            case e.Where():
                return ast.IfExp(self._test(node.condition, scope), self.value(node.body, scope), ast.Constant(0))
            case e.Not():
                return self._sum((scalars.ONE, scalars.minus(node.condition)), scope)
            case e.Reduction():
                return self._loop(node, scope.copy())
            case e.MatrixCall():
                return self._subscript(self._matrix(node, scope), node.indices, scope)
            case Quantile():
                return self._quantile(node, scope)
            case e.Share(_, (count, *_)):
                share = self.value(count, scope)
                for operator, ratio in zip((ast.Div(), ast.Mult()), node.ratios, strict=True):
                    share = share if ratio == 1 else ast.BinOp(share, operator, ast.Constant(float(ratio)))
                return _call(str(node.label), share)
            case Rounded(function, arguments):
                left, right = (
                    _number(each.value, 1) if isinstance(each, e.Constant) else self.value(each, scope)
                    for each in arguments
                )
                return ast.BinOp(left, _ROUNDED[function], right)
            case e.Call("nonempty", (_, fold)):
                return self.value(fold, scope)
            case e.Call(function, (condition, value)) if function in FILLINGS:
                filling = ast.Attribute(ast.Name("np"), str(abs(FILLINGS[function])))
                signed = ast.UnaryOp(ast.USub(), filling) if FILLINGS[function] < 0 else filling
                return ast.IfExp(self._test(condition, scope), signed, self.value(unguarded(value, condition), scope))
            case e.Call("imaginary_unit"):
                return ast.Constant(1j)
            case e.Call("pi"):
                return ast.Attribute(ast.Name("np"), "pi")
        parts = [self.value(child, scope) for child in node.children]
        if type(node) in _OPERATORS:
            return ast.BinOp(parts[0], _OPERATORS[type(node)], parts[1])
        if not isinstance(node, e.Call | e.Factorial):
            raise Fault("a part of this has no text")
        name = node.function if isinstance(node, e.Call) else "factorial"
        return _call(_SHORT.get(name, name), *parts)

    def array(self, node: e.Array, scope: InScope) -> ast.expr:
        body = node.body
        if node.axes and getattr(body, "indices", None) == node.axes:
            if isinstance(body, e.MatrixCall) and all(each.free.isdisjoint(node.axes) for each in body.operands):
                return self._matrix(body, scope)
            reads_all = isinstance(body, e.Entry) and body.shape_in(self._signature) == node.shape
            if isinstance(body, e.Entry) and reads_all and not set(node.axes) & getattr(body.array, "free", set()):
                return self._source(body, scope)
        scope = scope.copy()
        loops = [[self._clause(e.Tuples((axis,)), scope), *self.name_shared_parts(body, scope)] for axis in node.axes]
        return reduce(ast.ListComp, reversed(loops), self.value(body, scope))

    def reshaped(self, array: ast.expr, axes: Sequence[Shape]) -> ast.expr:
        """Each new axis is given by the dimensions of its factors."""
        match array:
            case ast.Call(ast.Name("reshape"), [inner, *_]):
                array = inner
        products = [[self.value(node_of(Length.of(dim)), InScope()) for dim in factors] for factors in axes]
        return _call("reshape", array, *(reduce(lambda a, b: ast.BinOp(a, ast.Mult(), b), each) for each in products))

    def _quantile(self, node: Quantile, scope: InScope) -> ast.expr:
        (test, body), inside = node.selection, scope.copy()
        clauses = [self._clause(e.Tuples((axis,)), inside) for axis in node.entries.axes]
        clauses[-1].ifs += [] if scalars.integer_value(test) == 1 else [self._test(test, inside)]
        entries = ast.ListComp(self.value(body, inside), clauses)
        if node.interpolation == "median":
            return _call("median", entries)
        if node.interpolation == "rank":
            return _call("kthvalue", entries, self.value(positions.plus(node.level, 1), scope))
        method = [] if node.interpolation == "linear" else [ast.keyword("method", ast.Constant(node.interpolation))]
        return ast.Call(ast.Name("quantile"), [entries, self.value(node.level, scope)], method)

    def _matrix(self, node: e.MatrixCall, scope: InScope) -> ast.expr:
        operands = [self.value(operand, scope) for operand in node.operands]
        if not node.function.startswith("tensor"):
            return _call(node.function, *operands)
        count = len(node.operands[0].axes) // 2
        runs = ([run for run in (each.shape[:count], each.shape[count:]) if run] for each in node.operands)
        value = _call(node.function.removeprefix("tensor"), *map(self.reshaped, operands, runs))
        return self.reshaped(value, grouped(node.shape, ())) if node.shape else value

    def _source(self, node: e.Entry, scope: InScope) -> ast.expr:
        if isinstance(node.array, int):
            declared = self._signature.inputs[node.array]
            name: ast.expr = ast.Name(declared.name)
            name = self.reshaped(name, grouped(declared.shape, ())) if declared.layout else name
            return _call("detach", name) if isinstance(node, Detached) else name
        return self.value(node.array, scope) if isinstance(node.array, e.Array) else scope.known[node.array]

    def _entry(self, node: e.Entry, scope: InScope) -> ast.expr:
        array = node.array
        ends = list(map(self._end_of, node.indices, node.shape_in(self._signature)))
        if isinstance(array, e.Array) and array not in scope.known and not any(ends):
            is_plain = all(isinstance(index, e.Index | e.Constant) for index in node.indices)
            if is_plain and all(positions.is_at_least(index) for index in node.indices):
                inside = scope.copy()
                for axis, index in zip(array.axes, node.indices, strict=True):
                    inside.known[axis] = self.value(index, scope)
                if self._shared.isdisjoint(
                    each for each in _unnamed_parts(array.body, scope) if each.free & set(array.axes)
                ):
                    return self.value(array.body, inside)
        source = self._source(node, scope)
        if any(ends):  # a formula may not use the index of one dimension on another
            parts: list[ast.expr] = [ast.Slice(upper=self.value(end, scope) if end else None) for end in ends]
            source = ast.Subscript(source, parts[0] if len(parts) == 1 else ast.Tuple(parts))
        return self._subscript(source, node.indices, scope)

    def _end_of(self, index: Node, dim: int) -> Node | None:
        """The size up to which the index runs, if that is of another dimension than this."""
        high = notes.current().ranges.get(index, (None, None))[1] if isinstance(index, e.Index) else None
        return high if isinstance(high, e.Size) and high.dim != dim else None

    def _subscript(self, array: ast.expr, indices: Sequence[Node], scope: InScope) -> ast.expr:
        keys = [self.value(index, scope) for index in indices]
        keys = [_call("int", key) if isinstance(key, ast.Compare) else key for key in keys]
        return ast.Subscript(array, keys[0] if len(keys) == 1 else ast.Tuple(keys)) if keys else array

    def _sum(self, terms: Sequence[Node], scope: InScope) -> ast.expr:
        match terms:
            case [e.Where() as yes, e.Where() as no] if _are_complements(yes.condition, no.condition):
                return ast.IfExp(
                    self._test(yes.condition, scope), self.value(yes.body, scope), self.value(no.body, scope)
                )
        ordered = sorted(terms, key=_is_negative) if _is_negative(terms[0]) else terms
        total = self.value(ordered[0], scope)
        for term in ordered[1:]:
            if _is_negative(term) and term not in scope.known:
                total = ast.BinOp(total, ast.Sub(), self.value(scalars.multiply((scalars.MINUS_ONE, term)), scope))
            else:
                total = ast.BinOp(total, ast.Add(), self.value(term, scope))
        return total

    def _product(self, factors: Sequence[Node], scope: InScope) -> ast.expr:
        constant, above, below = Fraction(1), [], []
        if isinstance(factors[0], e.Constant):
            constant, factors = factors[0].value, factors[1:]
        for factor in factors:
            if isinstance(factor, e.Inverse) and factor not in scope.known:
                below.append(self.value(factor.value, scope))
            else:
                above.append(self.value(factor, scope))
        if constant.numerator == -1 and above:
            above[0] = ast.UnaryOp(ast.USub(), above[0])
        elif constant.numerator != 1 or not above:
            above.insert(0, _number(Fraction(constant.numerator)))
        if constant.denominator > 1:
            below.insert(0, ast.Constant(constant.denominator))
        top, *bottom = (reduce(lambda a, b: ast.BinOp(a, ast.Mult(), b), side) for side in (above, below) if side)
        return ast.BinOp(top, ast.Div(), bottom[0]) if bottom else top

    def _test(self, node: Node, scope: InScope) -> ast.expr:
        """An expression that is true where the condition holds."""
        denied = scalars.complement(node)
        inner = denied or node
        if isinstance(inner, e.Less | e.Equal):
            plain, negated = (ast.Lt(), ast.GtE()) if isinstance(inner, e.Less) else (ast.Eq(), ast.NotEq())
            is_negated = inner.holds_on_nan if isinstance(inner, e.Less) and inner.has_input else bool(denied)
            operator = negated if is_negated else plain
            test = ast.Compare(self.value(inner.left, scope), [operator], [self.value(inner.right, scope)])
            return test if is_negated == bool(denied) else ast.UnaryOp(ast.Not(), test)
        if isinstance(inner, e.Where | e.Mul) and conditions.is_zero_or_one(inner):
            parts = [self._test(scalars.negation(part) if denied else part, scope) for part in inner.children]
            return ast.BoolOp(ast.Or() if denied else ast.And(), parts)
        return ast.UnaryOp(ast.Not(), self.value(inner, scope)) if denied else self.value(inner, scope)

    def _loop(self, node: e.Reduction, scope: InScope) -> ast.expr:
        clauses = [self._clause(node.binder, scope)]
        body = node.body
        clauses[0].ifs += [self._test(node.condition, scope)] if node.condition else []
        clauses += [] if node.monoid.is_positional else self.name_shared_parts(body, scope)
        while _is_plain_sum(node) and body not in scope.known:  # in a sum, an `if` that leaves a term out is a factor 0
            if isinstance(body, e.Where):
                clauses[-1].ifs.append(self._test(body.condition, scope))
            elif isinstance(body, e.Reduction) and _is_plain_sum(body):
                clauses += [self._clause(body.binder, scope), *self.name_shared_parts(body.body, scope)]
            else:
                break
            body = body.body
        if node.monoid.is_positional:  # NumPy's would count from the start, and only the iterations that are kept
            pair = ast.Tuple([self.value(body, scope), scope.known[node.bound[0]]])
            return _call(f"index_of_{node.monoid.name.removeprefix('arg')}", ast.GeneratorExp(pair, clauses))
        name = "mean" if e.is_sum(node) and not _is_plain_sum(node) else node.monoid.name
        return _call(name, ast.GeneratorExp(self.value(body, scope), clauses))

    def _law(self, noise: e.Noise) -> str | None:
        """None for `product`, which is how a function says it."""
        return None if noise.law == "values" else noise.law

    def _clause(self, binder: e.Binder, scope: InScope) -> ast.comprehension:
        def size_of(dim: int) -> ast.expr:
            return self.value(node_of(Length.of(dim)), scope)

        if isinstance(binder, e.Range):
            ends = [binder.high] if scalars.integer_value(binder.low) == 0 else [binder.low, binder.high]
            source = _call("range", *(self.value(end, scope) for end in ends))
        elif isinstance(binder, e.Choice):
            items, count = _call("range", size_of(binder.dim)), self.value(node_of(binder.count), scope)
            product = ast.Call(ast.Name("product"), [items], [ast.keyword("repeat", count)])
            source = product if binder.order == "any" else _call(_CHOOSERS[binder.order], items, count)
        elif isinstance(binder, e.Shuffle):
            source = _call("permutations", _call("range", size_of(binder.dim)))
        elif isinstance(binder, e.Noise) and (law := self._law(binder)):
            shape = ast.Tuple(list(map(size_of, binder.shape))) if len(binder.shape) > 1 else size_of(*binder.shape)
            source = _call(law, *([self.value(binder.chance, scope)] if binder.chance else []), shape)
        elif isinstance(binder, e.Noise):
            repeat = ast.keyword("repeat", size_of(binder.shape[0]))
            source = ast.Call(ast.Name("product"), [ast.List([_number(each) for each in binder.values])], [repeat])
        else:
            source = _call("range", size_of(binder.indices[0].dim))
            if len(binder.indices) > 1:
                chooser = "combinations" if binder.increasing else "permutations"
                source = _call(chooser, source, ast.Constant(len(binder.indices)))
        for variable in e.bound_by(binder):  # a part that was named for an earlier use of this binder is out of date
            for stale in [each for each in scope.known if variable in getattr(each, "free", ())]:
                del scope.known[stale]
        names: list[ast.expr] = [
            scope.new(v, self.index_names if isinstance(v, e.Index) else self.noise_names) for v in e.bound_by(binder)
        ]
        target = names[0] if len(names) == 1 else ast.Name(", ".join(map(ast.unparse, names)))
        return ast.comprehension(target, source, [], 0)


def _is_plain_sum(node: e.Reduction) -> bool:
    """Whether it is a sum, and no expectation."""
    return e.is_sum(node) and not (isinstance(node.binder, e.Noise) and node.binder.law != "values")


def _unnamed_parts(body: Node, scope: InScope) -> Iterator[Node]:
    return (node for node in postorder([body]) if node not in scope.known)


def _are_complements(first: Node, second: Node) -> bool:
    return scalars.complement(first) is second or scalars.complement(second) is first


def _is_negative(term: Node) -> bool:
    first = term.factors[0] if isinstance(term, e.Mul) else term
    return isinstance(first, e.Constant) and first.value < 0


def _number(value: Fraction, max_denominator: int = MAX_DENOMINATOR) -> ast.expr:
    if value.denominator > max_denominator and 0 < value < 1e300 and Fraction(repr(float(value))) == value:
        return ast.Constant(float(value))
    top: ast.expr = ast.Constant(abs(value.numerator))
    top = ast.UnaryOp(ast.USub(), top) if value < 0 else top
    return top if value.denominator == 1 else ast.BinOp(top, ast.Div(), ast.Constant(value.denominator))


def _call(name: str, *arguments: ast.expr) -> ast.expr:
    return ast.Call(ast.Name(name), list(arguments), [])
