"""A formula as a sum of terms.

`[sum(x[i:]) / n for i in range(n)]` becomes one term: x[j]·n⁻¹, summed over j under the bounds j − i and n − j − 1.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import combinations, pairwise, product

from identity_search.algebra.ring import NoNormalForm
from identity_search.ir import monoids
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.folds import span_of, tests_of
from identity_search.ir.formula.linear import within
from identity_search.ir.formula.quantiles import Quantile
from identity_search.ir.formula.scalars import conjunction
from identity_search.ir.length import Length
from identity_search.ir.signature import Signature
from identity_search.verify.proof.cases.arithmetic import NOT_ZERO, POSITIVE, ZERO_SIGN, Arithmetic
from identity_search.verify.proof.cases.atoms import Atoms, Definition
from identity_search.verify.proof.cases.cancellation import order_reads
from identity_search.verify.proof.cases.polynomial import ONE, ZERO, Polynomial, Symbol, call, collect
from identity_search.verify.proof.cases.regions import Regions, inside
from identity_search.verify.proof.cases.summation import eliminate_variables
from identity_search.verify.proof.cases.terms import Bounds, Sign, Term, Terms, make_term, merge_terms, scale_terms


def size_polynomial(length: Length) -> Polynomial:
    return collect([*(((Symbol("size", dim),), slope) for dim, slope in enumerate(length.slopes)), ((), length.offset)])


def along(position: Polynomial, dim: int) -> tuple[Polynomial, Polynomial]:
    return inside(position, size_polynomial(Length.of(dim)))


@dataclass(frozen=True)
class Scope:
    """A place in a formula."""

    arithmetic: Arithmetic
    positions: Mapping[e.Index, Polynomial]
    is_certain: bool = True
    """Whether the formula gets there at every size, and whatever its inputs hold."""
    values: dict[e.Node, Terms] = field(default_factory=dict)

    def enter(self, positions: Mapping[e.Index, Polynomial], bounds: Sequence[Polynomial], is_certain: bool) -> "Scope":
        return Scope(self.arithmetic.under(bounds), {**self.positions, **positions}, self.is_certain and is_certain)


class Lowering:
    def __init__(self, signature: Signature, outermost: Scope, regions: Regions, atoms: Atoms) -> None:
        self._signature, self._regions, self._atoms = signature, regions, atoms
        self._outermost = {True: outermost, False: outermost.enter({}, (), is_certain=False)}
        self._noises: dict[e.Noise, int] = {}
        self.requirements: set[Polynomial] = set()
        """Bounds on the sizes without which the formula has no value, as x[2] needs n − 3."""
        self.divisors: list[Terms] = []
        """The scalar inputs that it divides by whatever its inputs hold, so that it has no value where they are 0."""

    def terms(self, node: e.Node, scope: Scope) -> Terms:
        if not node.free:
            scope = self._outermost[scope.is_certain]
        if node not in scope.values:
            scope.values[node] = self._lower(node, scope)
        return scope.values[node]

    def _lower(self, node: e.Node, scope: Scope) -> Terms:
        arithmetic = scope.arithmetic
        match node:
            case e.Constant():
                return make_term(Polynomial.of(node.value))
            case e.Size():
                return make_term(Polynomial.of(Symbol("size", node.dim)))
            case e.Index():
                return make_term(scope.positions[node])
            case e.Entry():
                return self._entry(node, scope)
            case e.Where():
                holds = arithmetic.by_cases(_unless_zero, self.terms(node.condition, scope))
                guard = list(holds[0].bounds) if len(holds) == 1 else []
                return holds and arithmetic.multiply(holds, self.terms(node.body, scope.enter({}, guard, False)))
            case e.Mul() | e.Power():
                return arithmetic.multiply(*(self.terms(factor, scope) for factor in _factors(node)))
            case e.Reduction(monoids.SUM):
                return self._sum(node, scope)
            case e.Reduction():
                return self._fold(node, scope)
            case Quantile():
                return self._quantile(node, scope)
            case e.MatrixCall():
                return self._matrix_call(node, scope)
        return self._operation(node, [self.terms(child, scope) for child in node.children], scope)

    def _operation(self, node: e.Node, operands: Sequence[Terms], scope: Scope) -> Terms:
        arithmetic = scope.arithmetic
        match node:
            case e.Add():
                return merge_terms(term for operand in operands for term in operand)
            case e.Less() | e.Equal():
                gap = operands[1] + scale_terms(operands[0], -1)
                return arithmetic.compare(gap, POSITIVE if isinstance(node, e.Less) else ZERO_SIGN)
            case e.Not():
                return arithmetic.compare(operands[0], ZERO_SIGN)
            case e.Inverse(value):
                if scope.is_certain and isinstance(value, e.Entry) and not value.indices:
                    self.divisors.append(operands[0])
                return arithmetic.by_cases(Arithmetic.inverse, *operands)
            case e.Exponential() if node.is_complex and not e.is_position(node.exponent):
                return arithmetic.call("power", operands, is_complex=True)
            case e.Exponential():
                return arithmetic.by_cases(Arithmetic.power, *operands)
            case e.Factorial():
                return arithmetic.by_cases(Arithmetic.factorial, *operands)
            case e.Modulo():
                return arithmetic.by_cases(Arithmetic.modulo, *operands)
            case e.Quotient():
                return arithmetic.by_cases(lambda _, *pair: make_term(call("floordiv", *pair)), *operands)
            case e.Share():
                return arithmetic.by_cases(lambda _, *each: make_term(call(str(node.label), *each)), *operands)
            case e.Call():
                return arithmetic.call(node.function, operands, any(each.is_complex for each in node.arguments))
        raise NoNormalForm("it has a part that no proof by cases covers")

    def _entry(self, entry: e.Entry, scope: Scope) -> Terms:
        """A negative position counts from the end. Past either end there is no value, and the terms give 0."""
        shape = entry.shape_in(self._signature)
        positions = [
            scope.arithmetic.by_cases(lambda own, at, dim=dim: _wrap(own, at, dim), self.terms(index, scope))
            for index, dim in zip(entry.indices, shape, strict=True)
        ]
        for index, dim in zip(entry.indices, shape, strict=True):
            if scope.is_certain and isinstance(index, e.Constant):
                last = max(index.value, -index.value - 1)
                self.requirements.add(size_polynomial(Length.of(dim)) - last - 1)

        def read(own: Arithmetic, *at: Polynomial) -> Terms:
            bounds = [bound for position, dim in zip(at, shape, strict=True) for bound in along(position, dim)]
            holds, own = own.condition(*bounds), own.under(bounds)
            if isinstance(array := entry.array, e.Array):
                places = {**scope.positions, **dict(zip(array.axes, at, strict=True))}
                return holds and own.multiply(holds, self.terms(array.body, Scope(own, places, scope.is_certain)))
            if isinstance(array, e.Noise):
                number = self._noises.setdefault(array, len(self._noises))
                return scale_terms(holds, Polynomial.of(Symbol("noise", number, at or (ZERO,))))
            return own.multiply(holds, self._input(array, at, own))

        return scope.arithmetic.by_cases(read, *positions)

    def _input(self, number: int, at: tuple[Polynomial, ...], arithmetic: Arithmetic) -> Terms:
        """A symmetric matrix is read above its diagonal, and a binary entry is the condition that it is positive."""
        declared = self._signature.inputs[number]
        cases = [(at, [Term()])]
        if declared.symmetric or declared.hollow:
            gap, lower = at[1] - at[0], at[::-1] if declared.symmetric else at
            cases = [(at, arithmetic.condition(gap - int(declared.hollow))), (lower, arithmetic.condition(-gap - 1))]
        total = []
        for position, holds in cases:
            value = Polynomial.of(Symbol("input", number, position, declared.complex))
            total += arithmetic.multiply(
                holds, make_term(signs=[Sign(value, POSITIVE)]) if declared.binary else [Term(value)]
            )
        return total

    def _sum(self, node: e.Reduction, scope: Scope) -> Terms:
        binder, arithmetic = node.binder, scope.arithmetic
        if isinstance(binder, e.Noise):
            return self._noise_sum(binder, self.terms(node.body, scope), scope)
        if isinstance(binder, e.Shuffle):
            raise NoNormalForm("it sums over permutations")
        indices = (binder.index,) if isinstance(binder, e.Range) else binder.indices
        variables = [self._regions.new_index() for _ in indices]
        at = list(map(Polynomial.of, variables))
        room = size_polynomial(Length.of(indices[0].dim)) - len(indices)
        is_certain = scope.is_certain and isinstance(binder, e.Tuples) and self._regions.implies(arithmetic.facts, room)

        def summed(own: Arithmetic, bounds: Sequence[Polynomial], holds: Terms) -> Terms:
            inner = Scope(own.under(bounds), {**scope.positions, **dict(zip(indices, at, strict=True))}, is_certain)
            body = inner.arithmetic.multiply(holds, self.terms(node.body, inner))
            terms = [
                replace(each, summed=each.summed.union(variables)) for term in body for each in term.under(*bounds)
            ]
            return eliminate_variables(terms, own.facts, self._regions)

        if isinstance(binder, e.Range):
            ends = self.terms(binder.low, scope), self.terms(binder.high, scope)
            return arithmetic.by_cases(
                lambda own, low, high: summed(own, inside(at[0] - low, high - low), [Term()]), *ends
            )
        bounds = [bound for position in at for bound in along(position, indices[0].dim)]
        if binder.increasing:
            return summed(arithmetic, bounds + [high - low - 1 for low, high in pairwise(at)], [Term()])
        inner = arithmetic.under(bounds)
        return summed(
            arithmetic, bounds, inner.multiply(*(inner.has_sign(a - b, NOT_ZERO) for a, b in combinations(at, 2)))
        )

    def _noise_sum(self, noise: e.Noise, body: Terms, scope: Scope) -> Terms:
        """Once its reads are at different positions, each power of one becomes a moment."""
        arithmetic, label = scope.arithmetic, ("noise", self._noises.get(noise))

        def moment(order: int) -> Terms:
            if noise.chance is not None:
                return self.terms(noise.chance, scope)
            if noise.law == "normal":
                return make_term(Polynomial.of(0 if order % 2 else math.prod(range(1, order, 2))))
            return make_term(Polynomial.of(Fraction(sum(value**order for value in noise.values), len(noise.values))))

        lengths = [size_polynomial(Length.of(dim)) for dim in noise.shape]
        if noise.law == "values" and not (noise.values and arithmetic.condition(*lengths) == [Term()]):
            raise NoNormalForm("its noise may have no values")
        total = []
        for term in (replace(each, value=Polynomial((part,))) for each in body for part in each.value.terms):
            reads = [read for read in term.reads if read[:2] == label]
            for case, order in order_reads(term, reads, arithmetic.facts, self._regions):
                [(monomial, times)] = case.value.terms
                rest = replace(case, value=collect([(tuple(each for each in monomial if each not in order), times)]))
                if not rest.symbols.isdisjoint(order):
                    raise NoNormalForm("noise stands inside a function that is not a polynomial")
                total += arithmetic.multiply([rest], *(moment(monomial.count(read)) for read in order))
        if noise.law == "values":
            entries = math.prod(lengths, start=ONE)
            total = arithmetic.multiply(total, arithmetic.power(Polynomial.of(len(noise.values)), entries))
        return eliminate_variables(total, arithmetic.facts, self._regions)

    def _bind_axes(self, axes: Sequence[e.Index], scope: Scope) -> tuple[tuple[Symbol, ...], Scope]:
        variables = tuple(self._regions.new_index() for _ in axes)
        positions = dict(zip(axes, map(Polynomial.of, variables), strict=True))
        bounds = [bound for axis, position in positions.items() for bound in along(position, axis.dim)]
        return variables, scope.enter(positions, bounds, is_certain=False)

    def _fold(self, node: e.Reduction, scope: Scope) -> Terms:
        """An atom of its condition and its terms. Its variable is the position of a read, however the loop counts."""
        span, variable = span_of(node.binder), self._regions.new_index()
        positions = {span.index: Polynomial.of(variable)}
        tests = conjunction([*within(span), *tests_of(node)])
        holds = self.terms(tests, scope.enter(positions, (), is_certain=False))
        inner = scope.enter(positions, list(holds[0].bounds) if len(holds) == 1 else [], is_certain=False)
        body, fixed = self.terms(node.body, inner), []
        if node.monoid.selects and isinstance(node.binder, e.Tuples) and not node.condition:  # max(x − c) = max(x) − c
            parts = [replace(term, value=Polynomial((monomial,))) for term in body for monomial in term.value.terms]
            fixed = [term for term in parts if variable not in term.symbols]
            if not (body := [term for term in parts if term not in fixed]):
                return fixed
        slopes = {at.slope(variable) for term in body for read in term.reads for at in read.arguments} - {0}
        if slopes == {-1} and not node.monoid.is_positional:  # it reads backwards
            mirror = {variable: -Polynomial.of(variable)}
            holds, body = ([each for term in terms for each in term.substitute(mirror)] for terms in (holds, body))
        lag = _least_lag(body, variable)
        holds, kept, body = (
            [each for term in terms for each in term.substitute({variable: Polynomial.of(variable) - lag})]
            for terms in (holds, scope.arithmetic.multiply(holds, body), body)
        )
        facts = scope.arithmetic.facts
        if node.monoid == monoids.PROD and (gates := self._gates(holds, body, variable, facts)) is not None:
            return gates
        value = self._atoms.entry(Definition(node.monoid, (holds, kept), (variable,)), facts)
        return value + (make_term(-lag) if node.monoid.is_positional else fixed)

    def _gates(self, holds: Terms, body: Terms, variable: Symbol, facts: Bounds) -> Terms | None:
        """A product between two indices, as an atom of its ends, so that a sum over lags meets one over positions.

        It has a case for each choice of the greatest start and the least stop. None for any other product.
        """
        if len(holds) != 1 or holds[0] != Term(bounds=holds[0].bounds):
            return None
        bounds = sorted(holds[0].bounds, key=lambda each: (not _moves(each.substitute({variable: ZERO})), each))
        starts, lasts = ([each.solve(variable) for each in bounds if each.slope(variable) == side] for side in (1, -1))
        if not starts or not lasts or len(starts) + len(lasts) < len(bounds):
            return None
        if not all(map(_moves, (starts[0], lasts[0], lasts[0] - starts[0]))):
            return None
        total = []
        for (first, start), (second, last) in product(enumerate(starts), enumerate(lasts)):
            case = [start - other - int(place < first) for place, other in enumerate(starts)]
            case += [other - last - int(place < second) for place, other in enumerate(lasts)]
            if self._regions.keep_possible(make_term(bounds=case), facts):
                value = self._atoms.entry(Definition("gates", (body,), (variable,)), facts.union(bounds), start, last)
                own = [each for each in case if not self._regions.implies(facts, each)]
                total += [each for term in value for each in term.under(*own)]
        return total

    def _quantile(self, node: Quantile, scope: Scope) -> Terms:
        """An atom of its level, its condition and its entries. The lengths of its axes count only as conditions."""
        (test, body), axes = node.selection, node.entries.axes
        variables, inner = self._bind_axes(axes, scope)
        bounds = [bound for axis in axes for bound in along(inner.positions[axis], axis.dim)]
        kept, entries = (
            [each for term in self.terms(part, inner) for each in term.under(*bounds)]
            for part in (test, e.Where(test, body))
        )
        definition = Definition((node.label, len(axes)), (self.terms(node.level, scope), kept, entries), variables)
        return self._atoms.entry(definition, scope.arithmetic.facts)

    def _matrix_call(self, node: e.MatrixCall, scope: Scope) -> Terms:
        variables, inner, operands = list[Symbol](), scope, []
        for array in node.operands:
            own, inner = self._bind_axes(array.axes, inner)
            variables += own
            operands.append(self.terms(array.body, inner))
        function = (node.function, *(array.shape for array in node.operands))
        definition = Definition(function, tuple(operands), tuple(variables))
        indices = [self.terms(index, scope) for index in node.indices]
        return scope.arithmetic.by_cases(
            lambda _, *at: self._atoms.entry(definition, inner.arithmetic.facts, *at), *indices
        )


def _moves(position: Polynomial) -> bool:
    return any(each.kind != "size" for each in position.symbols)


def _least_lag(terms: Terms, variable: Symbol) -> Polynomial:
    """How far from the variable the first array is read, at the earliest."""
    own = Polynomial.of(variable)
    reads = ((read, at) for term in terms for read in term.reads for at in read.arguments if at.slope(variable) == 1)
    lags = [
        (read.kind != "input", read.number, at.offset, at - own)
        for read, at in reads
        if not any(at.symbols & term.summed for term in terms)
    ]
    return min(lags)[-1] if lags else ZERO


def _factors(node: e.Mul | e.Power) -> list[e.Node]:
    """|z|³ has the factors z·conj(z) and |z|."""
    exponents = {node.base: node.exponent} if isinstance(node, e.Power) else Counter(node.factors)
    factors = []
    for base, exponent in exponents.items():
        square = _square(base)
        factors += [square] * (exponent // 2) + [base] * (exponent % 2) if square else [base] * exponent
    return factors


def _square(node: e.Node) -> e.Node | None:
    """Of a modulus or a square root, as a polynomial."""
    match node:
        case e.Call("abs", (value,)):
            return e.Mul((value, e.Call("conj", (value,))))
        case e.Call("sqrt", (value,)):
            return value
        case e.Entry(e.Array(axes, body), indices) if square := _square(body):
            return e.Entry(e.Array(axes, square), indices)
    return None


def _unless_zero(arithmetic: Arithmetic, value: Polynomial) -> Terms:
    """The value, with the condition that it is not zero."""
    return scale_terms(arithmetic.has_sign(value, NOT_ZERO), value)


def _wrap(arithmetic: Arithmetic, position: Polynomial, dim: int) -> Terms:
    from_end = scale_terms(arithmetic.condition(-position - 1), size_polynomial(Length.of(dim)))
    return make_term(position) + from_end
