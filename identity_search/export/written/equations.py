"""A program as mathematics: matrix notation where there is one, and index notation elsewhere.

Products of scalars are multiplied out, because a polynomial reads better than the nested form that computes it.
Brackets in a matrix product are kept, because they are what makes it cheap.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

from identity_search.export.written import maths
from identity_search.export.written.maths import IDENTITY, ONES, Math
from identity_search.export.written.notation import indices, positive_first, weighted
from identity_search.model.rule import Rule
from identity_search.model.weight import Weight
from identity_search.plan.factoring import sign
from identity_search.plan.steps import Combine, Contract, Part, Power, Program, Read, Step

_Terms: TypeAlias = list[tuple[Weight, Counter[Math]]]
_ONE = Weight.of(1)
_INLINED_NODES = 8


def written(program: Program) -> Math:
    """The result, with nothing abbreviated yet."""
    writer = _Transcriber(program)
    for step in program.steps:
        writer.add(step)
    result = program.result
    if isinstance(result, Combine) and len(result.parts) == 1 and not result.shape and result.operands:
        return weighted(result.parts[0].weight, writer.value(result.operands[0]), program.signature)
    return writer.value(result)


class _Place(NamedTuple):
    """Scalars are written in this order, and terms by falling degree and then like words in a dictionary."""

    degree: int
    simplicity: tuple[int, str]
    appearance: int


class _Transcriber:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.signature = program.signature
        self.values: dict[Step, Math] = {}
        self.polynomials: dict[Step, _Terms] = {}
        self.degrees: dict[Step, int] = {}
        self.places: dict[Math, _Place] = {}
        self.symmetric = {IDENTITY, *(maths.name(each.name, 2) for each in self.signature.inputs if each.symmetric)}

    def add(self, step: Step) -> None:
        degrees = [self.degrees[operand] for operand in step.operands]
        self.degrees[step] = max(degrees, default=0) if isinstance(step, Combine) else sum(degrees) or 1
        self.degrees[step] *= step.exponent if isinstance(step, Power) else 1
        if not step.shape and not isinstance(step, Read) and not any(operand.shape for operand in step.operands):
            self.polynomials[step] = self._polynomial(step)
        else:
            self.values[step] = self._in_matrices(step) or self._in_indices(step)

    def value(self, step: Step) -> Math:
        if step not in self.values:
            terms = []
            for weight, factors in self._terms(step):
                ordered = sorted([(self.places[f], -n, f) for f, n in factors.items()], key=lambda each: each[0])
                degree = sum(place.degree * n for place, n, _ in ordered)
                body = maths.times(maths.power(factor, -n) for _, n, factor in ordered)
                terms.append(((degree, [each[:2] for each in ordered]), (weight, body)))
            terms.sort(key=lambda term: term[0])
            self.values[step] = self._fractions([term for _, term in terms])
        return self.values[step]

    def _fractions(self, terms: list[tuple[Weight, Math]]) -> Math:
        """The sum, with one fraction for the terms that have the same sizes below the line."""
        groups: dict[object, list[tuple[Weight, Math]]] = defaultdict(list)
        for position, (weight, body) in enumerate(terms):
            below = weight.parts()[0][2]
            groups[frozenset(below.items()) if any(below) else position].append((weight, body))
        summands = []
        for group in groups.values():
            common, body = group[0]
            if len(group) > 1:
                common = Weight.common(weight for weight, _ in group) * max(sign(weight) for weight, _ in group)
                body = maths.add(positive_first(weighted(w / common, each, self.signature) for w, each in group))
            summands.append(weighted(common, body, self.signature))
        return maths.add(positive_first(summands))

    def _atom(self, step: Step) -> _Terms:
        value = self.value(step)
        self.places.setdefault(value, _Place(self.degrees[step], maths.simplicity(value), len(self.places)))
        return [(_ONE, Counter([value]))]

    def _terms(self, step: Step) -> _Terms:
        return self.polynomials[step] if step in self.polynomials else self._atom(step)

    def _polynomial(self, step: Contract | Power | Combine) -> _Terms:
        if isinstance(step, Power):
            terms = self._terms(step.base)
            [(weight, factors)] = terms if len(terms) == 1 else self._atom(step.base)
            return [(weight**step.exponent, Counter({factor: n * step.exponent for factor, n in factors.items()}))]
        if isinstance(step, Combine):
            parts = ((w, [(_ONE, Counter())] if each is None else self._terms(each)) for w, each, _ in step.parts)
            return _collected((weight * inner, factors) for weight, terms in parts for inner, factors in terms)
        product, *others = map(self._terms, step.operands)
        for side in others:
            product = _collected((a * b, left + right) for a, left in product for b, right in side)
        return product

    def _in_matrices(self, step: Step) -> Math | None:
        if isinstance(step, Read):
            return maths.name(self.signature.inputs[step.input].name, len(step.shape))
        if any(len(each.shape) > 2 for each in (step, *step.operands)):
            return None
        if isinstance(step, Power):
            return self._entrywise([self.value(step.base)] * step.exponent)
        if isinstance(step, Combine):
            terms = [weighted(part.weight, self._spread(part, len(step.shape)), self.signature) for part in step.parts]
            return maths.add(positive_first(terms))
        operands = [self.value(operand) for operand in step.operands]
        return self._unary(step.rule, *operands) if len(operands) == 1 else self._binary(step.rule, *operands)

    def _spread(self, part: Part, rank: int) -> Math:
        value = maths.number(1) if part.operand is None else self.value(part.operand)
        match part.axes, rank:
            case (), 1:
                return maths.times([value, ONES])
            case (), 2:
                return maths.times([value, maths.matmul(ONES, maths.transposed(ONES), 2)])
            case (0,), 2:
                return maths.matmul(value, maths.transposed(ONES), 2)
            case (1,), 2:
                return maths.matmul(ONES, maths.transposed(value), 2)
            case (1, 0), 2:
                return self._transposed(value)
        return value

    def _unary(self, rule: Rule, value: Math) -> Math | None:
        letters = rule.operands[0]
        if rule.where:
            if rule.is_running_sum:
                return None
            low, relation, _ = rule.where
            function, offset = ("triu", 1) if low == letters[0] else ("tril", -1)
            return maths.call(function, value, *[maths.number(offset)] * (relation == "<"), rank=2)
        if len(letters) == 2 and letters[0] == letters[1]:
            if not rule.result:
                return maths.call("tr", value)
            return self._unary(Rule.parse(f"i->{rule.result}"), maths.call("diag", value, rank=1))
        if len(rule.result) == 2 and rule.result[0] == rule.result[1]:
            if not letters:
                return maths.times([value, IDENTITY])
            diagonal = self._reduced(value, letters, rule.result[0]) if rule.result[0] in letters else None
            return diagonal and self._diagonal(diagonal)
        return None if rule.new else self._reduced(value, letters, rule.result)

    def _reduced(self, value: Math, letters: str, result: str) -> Math:
        """Sum over the letters that the result lacks, and put the others in its order."""
        if letters and not result:
            return _total(value)
        if len(result) < len(letters):
            return maths.matmul(value if result == letters[0] else self._transposed(value), ONES, 1)
        return value if result == letters else self._transposed(value)

    def _binary(self, rule: Rule, left: Math, right: Math) -> Math | None:
        (first, second), result = rule.operands, rule.result
        if len(set(result)) < len(result):
            return None
        if len(first) < len(second):
            first, second, left, right = second, first, right, left
        if not second:
            return maths.times([right, self._reduced(left, first, result)])
        if set(first) == set(second):
            return self._reduced(self._entrywise([left, self._reduced(right, second, first)]), first, result)
        if len(first) == 1:
            left, right = (left, right) if result == first + second else (right, left)
            return maths.matmul(left, maths.transposed(right), 2)
        if len(second) == 1 and len(result) == 1:
            return maths.matmul(self._reduced(left, first, result + second), right, 1)
        if len(second) == 1:
            matrix, scale = self._reduced(left, first, result), self._diagonal(right)
            return maths.matmul(scale, matrix, 2) if second == result[0] else maths.matmul(matrix, scale, 2)
        if result[0] not in first:
            first, second, left, right = second, first, right, left
        rows, columns = result[0] + rule.summed, rule.summed + result[1]
        return self._matrix_product(self._reduced(left, first, rows), self._reduced(right, second, columns))

    def _matrix_product(self, left: Math, right: Math) -> Math:
        (base, low), (other, high) = _as_matrix_power(left), _as_matrix_power(right)
        if base == other:
            product = Math("power", (base, maths.number(low + high)), rank=2)
        else:
            product = maths.matmul(left, right, 2)
        if self._transposed(left) == right or (base == other and base in self.symmetric):
            self.symmetric.add(product)
        return product

    def _entrywise(self, factors: Sequence[Math]) -> Math:
        product = maths.entrywise(sum(map(maths.powers, factors), Counter()))
        if self.symmetric.issuperset(factors):
            self.symmetric.add(product)
        return product

    def _diagonal(self, vector: Math) -> Math:
        matrix = IDENTITY if vector == ONES else maths.call("Diag", vector, rank=2)
        self.symmetric.add(matrix)
        return matrix

    def _transposed(self, value: Math) -> Math:
        return value if value in self.symmetric else maths.transposed(value)

    def _in_indices(self, step: Step) -> Math:
        rank = len(step.shape)
        names = indices(self.signature, len(step.rule.letters) + rank if isinstance(step, Contract) else rank)
        body = self._body(step, names[:rank], names[rank:])
        return Math("array", (body, *names[:rank]), rank=rank) if rank else body

    def _body(self, step: Step, axes: Sequence[Math], spare: Sequence[Math] = ()) -> Math:
        """One entry of a step, from the entries of its operands. `spare` has the names for summed indices."""
        if isinstance(step, Power):
            return maths.power(self._entry(step.base, axes), step.exponent)
        if isinstance(step, Combine):
            terms = []
            for weight, operand, along in step.parts:
                entry = maths.number(1) if operand is None else self._entry(operand, [axes[axis] for axis in along])
                terms.append(weighted(weight, entry, self.signature))
            return maths.add(positive_first(terms))
        assert isinstance(step, Contract)
        rule = step.rule
        index = dict(zip(rule.summed, spare, strict=False))
        below = list(index.values())
        conditions = []
        for letter, axis in zip(rule.result, axes, strict=True):
            if letter in index:
                conditions.append(maths.infix("=", index[letter], axis))
            index.setdefault(letter, axis)
        if rule.where:
            low, relation, high = rule.where
            upward = high in rule.summed
            sign = {"<": "<>", "<=": "≤≥"}[relation][upward]
            condition = maths.infix(sign, *(index[letter] for letter in ((high, low) if upward else (low, high))))
            below, conditions = ([condition], conditions) if below else (below, [*conditions, condition])
        operands = zip(step.operands, rule.operands, strict=True)
        entries = Counter(self._entry(operand, [index[letter] for letter in letters]) for operand, letters in operands)
        factors = [maths.power(*each) for each in entries.items()] + [maths.fence("[]", each) for each in conditions]
        return maths.summed(maths.times(factors), below)

    def _entry(self, step: Step, axes: Sequence[Math]) -> Math:
        value = self.value(step)
        sums = isinstance(step, Contract) and step.rule.summed
        if value.kind == "array" and not sums and step not in self.program.shared and _is_short(value.parts[0]):
            return self._body(step, axes)
        return _entry_of(value, axes)


def _collected(terms: Iterable[tuple[Weight, Counter[Math]]]) -> _Terms:
    total: dict[frozenset[tuple[Math, int]], tuple[Weight, Counter[Math]]] = {}
    for weight, factors in terms:
        key = frozenset(factors.items())
        total[key] = (total[key][0] + weight if key in total else weight, factors)
    return [term for term in total.values() if term[0]]


def _is_short(body: Math) -> bool:
    """Counts the nodes down to the entries, and not what those are entries of."""
    found = [body]
    for node in found:
        if node.kind != "indexed" and len(found) <= _INLINED_NODES:
            found += node.parts
    return len(found) <= _INLINED_NODES


def _entry_of(value: Math, axes: Sequence[Math]) -> Math:
    if value == ONES:
        return maths.number(1)
    if value.kind == "transposed":
        return _entry_of(value.parts[0], axes[::-1])
    if axes and (factors := maths.powers(value)).total() > 1:
        return maths.times(maths.power(_entry_of(base, axes), n) for base, n in factors.items())
    return maths.indexed(value, axes)


def _as_matrix_power(value: Math) -> tuple[Math, int]:
    return (value.parts[0], int(value.parts[1].text)) if value.kind == "power" and not value.text else (value, 1)


def _total(value: Math) -> Math:
    """The sum of all entries."""
    if value.kind == "transposed":
        return _total(value.parts[0])
    if value.kind == "matmul" and value.parts[1] == ONES:
        return _total(value.parts[0])
    if value.kind == "matmul" and value.parts[1] == maths.matmul(maths.transposed(value.parts[0]), ONES, 1):
        return maths.power(Math("norm", value.parts[1:]), 2)
    if value.kind == "call" and value.text == "diag":
        return maths.call("tr", *value.parts)
    match list(maths.powers(value).items()):
        case [(base, 2)] if base.rank == 2 or base.kind != "name":
            inside = base.parts[0] if base.kind == "transposed" else base
            return maths.power(Math("norm", (inside,)), 2)
        case [(left, 1), (right, 1)] if value.rank == 1:
            return maths.fence("⟨⟩", maths.infix(",", left, right))
    return maths.call("sum", value)
