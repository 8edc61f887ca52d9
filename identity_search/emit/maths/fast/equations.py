"""Programs as mathematics: matrix notation where there is one, and index notation elsewhere.

A multiple of a sum of scalars is multiplied out, because a polynomial reads better than the nested form that computes
it. A product or a power of sums stays as it is.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

from identity_search.emit.maths.fast.index_notation import IndexNotation, Surroundings
from identity_search.emit.maths.fast.matrix_notation import MatrixNotation
from identity_search.emit.maths.fast.sequences import Sequences, fold_repeats
from identity_search.emit.maths.fast.simplified import centred_axes, simplify_for_reading
from identity_search.ir.graph import count_uses, postorder
from identity_search.ir.signature import Signature
from identity_search.ir.tree import ONE, Tree
from identity_search.ir.weight import Multiple, Weight, sign
from identity_search.notation import maths
from identity_search.notation.maths import TIGHT, Math
from identity_search.notation.weights import axis_lengths, positive_first, state_name, times_weight, weighted_sum
from identity_search.ops.arithmetic import Combine, Raised
from identity_search.ops.entrywise import function_of
from identity_search.ops.enumeration import State

MOST_IN_PLACE = 14
MOST_REPEATED = 3
MOST_GUARDED = 60
"""The operations and entries that are written out in place of a name: for a step that is used once, for one that is
used more often, and for one under its guard, where a name would have to show its safe argument."""

_Terms: TypeAlias = list[tuple[Multiple, Counter[Math]]]


class Transcript(NamedTuple):
    """Nothing is abbreviated yet."""

    results: list[Math]
    recurrences: list[Math]
    """The definitions of their first and their next members."""
    values: dict[Tree, Math]
    """Of each step. No index is loose in these."""
    atoms: set[Math]
    """The arrays that are no polynomials, and those that are centred. A reader expects them to have names."""
    symmetric: set[Math]


def transcript(programs: Sequence[Tree], signature: Signature, counter: Math, in_chains: bool) -> Transcript:
    """`counter` counts the rounds of a recurrence. `in_chains` is as `MatrixNotation` has it."""
    loops = fold_repeats(simplify_for_reading(programs, []))
    roots = [*(tree for each in loops.recurrences for tree in (each.start, each.step)), *loops.programs]
    steps = postorder(roots)
    writer = _Transcriber(signature, steps, roots, in_chains)
    sequences = Sequences(loops, writer.value, counter)
    may_be_complex = any(map(writer.is_complex_source, steps))
    for step in steps:
        if step in loops.members:
            writer.values[step] = sequences.member(step)
            if may_be_complex:
                writer.complex.add(step)
        else:
            writer.add(step)
    results = [writer.result(program) for program in loops.programs]
    recurrences = sequences.definitions()
    atoms = {writer.values[step] for step in steps if step.shape and step in writer.values and _is_atom(step)}
    return Transcript(results, recurrences, writer.values, atoms, writer.matrices.symmetric)


class _Precedence(NamedTuple):
    """Scalars are written in this order, and terms by falling degree and then like words in a dictionary."""

    degree: int
    simplicity: tuple[int, str]
    appearance: int


class _Transcriber:
    def __init__(self, signature: Signature, steps: Sequence[Tree], roots: Sequence[Tree], in_chains: bool) -> None:
        self.signature, self.uses = signature, count_uses(steps) + Counter(roots)
        self.roots = set(roots) - set(count_uses(steps))
        """Those that no step uses."""
        self.complex: set[Tree] = set()
        self.matrices = MatrixNotation(signature, self.complex, in_chains)
        self.indexwise = IndexNotation(signature, self.value, self._is_in_place)
        self.values: dict[Tree, Math] = {ONE: maths.number(1)}
        self.polynomials: dict[Tree, _Terms] = {ONE: [(1, Counter())]}
        self.places: dict[Math, _Precedence] = {}
        self.lengths: dict[Tree, int] = {}
        """Of an entry that is written out, in operations and entries. A position or a condition counts as one."""
        self.guarded: dict[Tree, int] = {}
        """The same under a guard, for the steps that hold a `where`."""

    def add(self, step: Tree) -> None:
        """Its operands have been added."""
        self._measure(step)
        if step.input is not None:
            declared = self.signature.inputs[step.input]
            value = maths.name(declared.name, declared.passed_rank)
            lengths = axis_lengths(step.shape, (), self.signature)
            self.values[step] = maths.reshape(value, lengths) if declared.layout else value
        elif isinstance(step.operation, State):
            self.values[step] = state_name(self.signature, step.operation.level, len(step.shape))
        elif step is ONE or step.entries != "number":
            return
        elif step.operation and step.operation.is_polynomial and not step.operation.letters:
            self.polynomials[step] = self._polynomial(step)
        else:
            self.values[step] = self._in_matrices(step) or self.indexwise.write(step)
            if len(step.shape) == 2 and step.shape[0] == step.shape[1]:
                self.matrices.examine(self.values[step])

    def result(self, program: Tree) -> Math:
        """A common weight stays outside."""
        operation = program.operation
        if isinstance(operation, Combine) and len(program.children) == 1 and not program.shape:
            return times_weight(operation.weights[0], self.value(program.children[0]), self.signature)
        return self.value(program)

    def value(self, step: Tree) -> Math:
        if step not in self.values:
            terms = []
            for weight, factors in self._terms(step):
                ordered = sorted([(self.places[f], -n, f) for f, n in factors.items()], key=lambda each: each[0])
                degree = sum(place.degree * n for place, n, _ in ordered)
                body = maths.product(maths.power(factor, -n) for _, n, factor in ordered)
                terms.append(((degree, [each[:2] for each in ordered]), (weight, body)))
            terms.sort(key=lambda term: term[0])
            self.values[step] = self._fractions([term for _, term in terms])
        return self.values[step]

    def is_complex_source(self, step: Tree) -> bool:
        declared = [place for place, each in enumerate(self.signature.inputs) if each.complex]
        return step.input in declared or bool(step.operation and step.operation.field == "complex")

    def _measure(self, step: Tree) -> None:
        around = Surroundings(is_summand=_sums(step))
        lengths = [self.lengths[child] if self._is_in_place(child, around) else 1 for child in step.children]
        self.lengths[step] = 1 + sum(lengths) if step.entries == "number" else 1
        if not _sums(step) and (function_of(step) == "where" or any(child in self.guarded for child in step.children)):
            self.guarded[step] = 1 + sum(map(self.guarded.get, step.children, lengths))
        is_inherited = step.operation and step.operation.field is None and not self.complex.isdisjoint(step.children)
        if is_inherited or self.is_complex_source(step):
            self.complex.add(step)

    def _is_in_place(self, step: Tree, around: Surroundings) -> bool:
        """Whether index notation writes out an entry of the step, and does not read it from the whole."""
        if step.operation is None:
            return False
        if step.entries != "number" or (around.known and self.guarded.get(step, MOST_GUARDED) < MOST_GUARDED):
            return True
        if not step.shape or centred_axes(step) or step.operation.takes_matrices:
            return False
        is_once = self.uses[step] == 1
        if _sums(step) and (around.is_summand or not is_once or self.values[step].kind != "array"):
            return False
        is_view = _reads_elsewhere(step) or any(child.entries == "integer" for child in step.children)
        return self.lengths[step] <= (MOST_IN_PLACE if is_once or is_view else MOST_REPEATED)

    def _in_matrices(self, step: Tree) -> Math | None:
        """Not if an operand would need a name only for that."""
        operation = step.operation
        if not operation or any(len(each.shape) > 2 or each.entries != "number" for each in (step, *step.children)):
            return None
        if not set(operation.result) <= set("".join(operation.operands)) and not (step.rule or step in self.roots):
            return None  # nothing would show the length of the vector of ones
        operands, around = [self.value(child) for child in step.children], Surroundings(is_summand=_sums(step))
        arrays = (child for child, value in zip(step.children, operands, strict=True) if value.kind == "array")
        if not operation.takes_matrices and any(self._is_in_place(child, around) for child in arrays):
            return None
        if step in self.roots and _divides_lines(step):
            return None  # `Diag(d)⁻¹·B` would look like a system to solve
        return operation.in_matrices(self.matrices, step, operands)

    def _fractions(self, terms: list[tuple[Multiple, Math]]) -> Math:
        """The sum, with one fraction for the terms that have the same sizes below the line."""
        groups: dict[object, list[tuple[Multiple, Math]]] = defaultdict(list)
        for position, (weight, body) in enumerate(terms):
            below = {} if isinstance(weight, int) else weight.parts()[0][2]
            groups[frozenset(below.items()) if any(below) else position].append((weight, body))
        summands = []
        for group in groups.values():
            common, body = group[0]
            if len(group) > 1:
                common = Weight.common(Weight.of(w) for w, _ in group) * max(sign(w) for w, _ in group)
                body = weighted_sum([(common**-1 * w, each) for w, each in group], self.signature)
            summands.append(times_weight(common, body, self.signature))
        return maths.add(positive_first(summands))

    def _as_one_factor(self, step: Tree) -> _Terms:
        """As one factor."""
        value = self.value(step)
        self.places.setdefault(value, _Precedence(step.degree, maths.simplicity(value), len(self.places)))
        return [(1, Counter([value]))]

    def _terms(self, step: Tree) -> _Terms:
        return self.polynomials[step] if step in self.polynomials else self._as_one_factor(step)

    def _operand(self, step: Tree) -> _Terms:
        """A nested form has a step for each term. More terms come from shared steps, and could double each time."""
        terms = self._terms(step)
        return self._as_one_factor(step) if len(terms) > len(self.uses) + 1 else terms

    def _polynomial(self, step: Tree) -> _Terms:
        operation, operands = step.operation, [self._operand(child) for child in step.children]
        if isinstance(operation, Combine):
            pairs = zip(map(Weight.plain, operation.weights), operands, strict=True)
            return _collect_like_terms((weight * inner, factors) for weight, terms in pairs for inner, factors in terms)
        if isinstance(operation, Raised):
            [(weight, factors)] = operands[0] if len(operands[0]) == 1 else self._as_one_factor(step.children[0])
            exponent = operation.exponent
            return [(weight**exponent, Counter({factor: n * exponent for factor, n in factors.items()}))]
        if len(operands) == 1:
            return operands[0]
        first, second = operands
        if all(len(terms) > 1 or any(_is_sum(each) for _, factors in terms for each in factors) for terms in operands):
            first, second = (
                own if len(own) < 2 else self._as_one_factor(child)
                for own, child in zip(operands, step.children, strict=True)
            )
        return _collect_like_terms((a * b, left + right) for a, left in first for b, right in second)


def _is_sum(factor: Math) -> bool:
    return factor.kind == "add" and factor.text != TIGHT


def _sums(step: Tree) -> bool:
    return bool(step.operation and step.operation.summed and not step.operation.only_moves)


def _reads_elsewhere(step: Tree) -> bool:
    """Whether it is its operand at other positions, as a slice is."""
    return bool(step.operation and step.operation.summed and step.operation.only_moves)


def _divides_lines(step: Tree) -> bool:
    """Whether it multiplies the rows or the columns of an input by reciprocals."""
    if not (step.rule and step.rule.is_entrywise and len(step.children) == len(step.shape) == 2):
        return False
    vector, matrix = sorted(step.children, key=lambda child: len(child.shape))
    is_reciprocal = function_of(vector) == "divide" and vector.children[0] is ONE
    return is_reciprocal and len(vector.shape) == 1 and len(matrix.shape) == 2 and matrix.input is not None


def _is_atom(step: Tree) -> bool:
    is_matrix_function = bool(step.operation and step.operation.takes_matrices) and len(step.children) == 1
    return function_of(step) not in (None, "conj", "detach") or is_matrix_function or bool(centred_axes(step))


def _collect_like_terms(terms: Iterable[tuple[Multiple, Counter[Math]]]) -> _Terms:
    total: dict[frozenset[tuple[Math, int]], tuple[Multiple, Counter[Math]]] = {}
    for weight, factors in terms:
        key = frozenset(factors.items())
        total[key] = (total[key][0] + weight if key in total else weight, factors)
    return [term for term in total.values() if term[0]]
