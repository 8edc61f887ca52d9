"""What the variables hold after a loop, from what one iteration of it does.

After `s = 0` and `for i in range(n): s = g * s + x[i]`, s holds `sum(g**(n - 1 - i) * x[i] for i in range(n))`.

A variable is solved if an iteration appends to it, writes entries that no other iteration touches, maps it to
`factor * itself + term`, or keeps it at an extreme.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.fault import Fault
from identity_search.ir.formula.substitution import Clauses, Reads, Replacements, variables_of
from identity_search.ir.graph import postorder
from identity_search.read import positions
from identity_search.read.evaluation import LoopValues, copy_loops, evaluate_at
from identity_search.read.source import writes
from identity_search.read.source.extremes import Leader, Rival, extreme_after, rivals_in, winner_after
from identity_search.read.source.gates import GatedStep, gated_extreme, last_after_gates, value_after_gates
from identity_search.read.source.writes import Update
from identity_search.read.values import arrays, items
from identity_search.read.values import axes as ax
from identity_search.read.values.arrays import Numeric, Tensor
from identity_search.read.values.folds import product_over
from identity_search.read.values.items import Item, Stream, Unknown


@dataclass(frozen=True, eq=False)
class CarriedValue:
    """A number or an array that one iteration hands to the next."""

    first: Numeric
    unknown: e.LoopState
    stand_in: Numeric

    @staticmethod
    def of(first: Numeric, is_complex: bool) -> "CarriedValue":
        unknown = e.LoopState()
        read = functools.cache(lambda indices: e.Previous(unknown, indices, is_complex))
        if isinstance(first, Node):
            return CarriedValue(first, unknown, read(()))
        return CarriedValue(first, unknown, replace(first, at=lambda indices: read(tuple(indices)), wraps=False))


@dataclass(frozen=True)
class ClosedForm:
    last: Numeric | list[Update]
    """The value after the loop, or the writes that make it from the first value."""
    before: Callable[[], Numeric]
    """The value when an iteration starts. Raises a `Fault` if the iterations have no plain order."""
    after: Callable[[Sequence[Node]], Node | None] = lambda indices: None
    """An entry when the iteration ends, if that has a shorter form than the iteration's effect on `before`."""


Effect = Numeric | list[Update]
"""What one iteration makes of a variable: its new value, or the writes into it."""


class LoopSolver:
    """Solves each variable after those that it reads."""

    def __init__(
        self, loop: Clauses, carried: Mapping[str, CarriedValue], effects: Mapping[str, Effect | Unknown]
    ) -> None:
        self._loop, self._carried, self._effects = loop, carried, effects
        self._names = {each.unknown: name for name, each in carried.items()}
        self._solutions: dict[str, ClosedForm | Unknown] = {}

    def solution(self, name: str) -> ClosedForm:
        """Raises a `Fault` that says why there is none."""
        if name not in self._solutions:
            self._solutions[name] = Unknown(f"{name} and another variable each depend on the other's last value")
            try:
                self._solutions[name] = self._solve_variable(name)
            except Fault as fault:
                self._solutions[name] = Unknown(str(fault), fault.node)
        found = self._solutions[name]
        if isinstance(found, Unknown):
            raise found.fault()
        return found

    def appended_branch(self, branches: Sequence[items.Branch]) -> items.Branch:
        """What an iteration appends to a list, as one branch of it."""
        appended = Stream(list(branches))
        values = items.substitute_item(appended, self._values_for(_nodes_in(appended)))
        assert isinstance(values, Stream)
        return self._loop, items.Nested(values.branches)

    def prepended_branch(self, name: str, branches: Sequence[items.Branch]) -> items.Branch:
        """What an iteration inserts at the front of a list, as one branch of it, with the last iteration first."""
        span = _require_range(name, self._loop)
        mirrored = positions.minus(positions.plus(span.low, span.high, -1), span.index)
        return self._loop, items.substitute_item(self.appended_branch(branches)[1], {span.index: mirrored})

    def _values_for(self, nodes: Sequence[Node], own: e.LoopState | None = None) -> Replacements:
        read = [
            unknown for unknown in self._names if unknown is not own and any(unknown in each.free for each in nodes)
        ]
        return {each: self._values_of(self._names[each]) for each in read}

    def _values_of(self, name: str) -> LoopValues:
        solution, effect = self.solution(name), self._effects[name]
        step = functools.partial(arrays.entry, effect) if isinstance(effect, Node | Tensor) else None
        return LoopValues(functools.partial(arrays.entry, solution.before()), step, solution.after)

    def _winner(self, name: str, carried: CarriedValue, effect: Numeric) -> ClosedForm | None:
        """For a number that follows the extreme which one other variable keeps."""
        others = [
            each for unknown, each in self._names.items() if unknown in getattr(effect, "free", ()) and each != name
        ]
        if (
            not isinstance(effect, Node)
            or len(others) != 1
            or not isinstance(contest := self._effects[others[0]], Node)
        ):
            return None
        kept = self._carried[others[0]]
        own = items.scalar(kept.stand_in)
        rivals = rivals_in(contest, functools.partial(_is_entry, own), kept.unknown) or []
        if len(rivals) != 1 or not (contest.free - own.free).isdisjoint(self._names):
            return None
        leader = Leader(items.scalar(kept.first), own, rivals[0])
        last = winner_after(items.scalar(carried.first), effect, items.scalar(carried.stand_in), leader, self._loop)

        def before() -> Numeric:
            raise Fault(f"{name} is read in the loop that looks for it. Use np.argmax or np.argmin")

        return ClosedForm(last, before) if last else None

    def _solve_variable(self, name: str) -> ClosedForm:
        carried, effect = self._carried[name], self._effects[name]
        if isinstance(effect, Unknown):
            raise effect.fault()
        if isinstance(effect, list):
            values = self._values_for([update.all_reads for update in effect], carried.unknown)
            try:
                return _solve_writes(name, self._loop, carried, [update.substitute(values) for update in effect])
            except Fault:
                assert isinstance(carried.stand_in, Tensor)
                effect = writes.apply_writes(carried.stand_in, effect)
        if not arrays.have_same_shape(effect, carried.first):
            raise Fault(f"{name} changes its shape in this loop")
        if winner := self._winner(name, carried, effect):
            return winner
        values = self._values_for([arrays.any_entry(effect)], carried.unknown)
        return _solve_linear(name, self._loop, carried, items.numeric(items.substitute_item(effect, values)))


def _nodes_in(value: Item) -> list[Node]:
    if isinstance(value, Stream):
        return [ax.fold_clauses(clauses, e.Add(tuple(_nodes_in(item)))) for clauses, item in items.leaves(value)]
    if isinstance(value, tuple):
        return [node for part in value for node in _nodes_in(part)]
    array = items.numeric(value)
    return [ax.sum_along(arrays.axes_of(array), functools.partial(arrays.entry, array))]


def _require_range(name: str, loop: Clauses) -> e.Range:
    if (span := ax.span_of(loop)) is None:
        raise Fault(f"{name} depends on the order of this loop's iterations. Write it as nested loops over ranges")
    return span


def _earlier_iterations(span: e.Range, stop: Node) -> tuple[Clauses, Replacements]:
    """A loop over the iterations before one."""
    ((clauses, place),) = ax.loops_along(ax.Interval(span.low, stop, span.index.dim))
    return clauses, {span.index: positions.plus(place, span.low)}


def _solve_linear(name: str, loop: Clauses, carried: CarriedValue, effect: Numeric) -> ClosedForm:
    first = carried.first

    def parts(indices: Sequence[Node]) -> tuple[Node, Node]:
        split = _factor_and_term(
            arrays.entry(effect, indices), arrays.entry(carried.stand_in, indices), carried.unknown
        )
        if split is None:
            raise Fault(
                f"{name} is carried from one iteration of this loop to the next in a way that has no closed form. "
                f"{name} = factor * {name} + ... can be read, and so can {name} = max({name} + ..., ...)"
            )
        return split

    def rivals(indices: Sequence[Node]) -> list[Rival] | None:
        own = arrays.entry(carried.stand_in, indices)
        return rivals_in(arrays.entry(effect, indices), functools.partial(_is_entry, own), carried.unknown)

    def gated(indices: Sequence[Node]) -> GatedStep | None:
        own, node = arrays.entry(carried.stand_in, indices), arrays.entry(effect, indices)
        if split := _factor_and_term(node, own, carried.unknown):
            is_varying = not split[0].free.isdisjoint(variables_of(loop))
            return GatedStep(*split) if is_varying and scalars.integer_value(split[1]) != 0 else None
        return None if rivals(indices) else gated_extreme(node, functools.partial(_is_entry, own), carried.unknown)

    def after(indices: Sequence[Node], count: int = 1) -> Node | None:
        """So many iterations after the start of this one."""
        if not (step := gated(indices)):
            return None
        span = _require_range(name, loop)
        return value_after_gates(span, positions.plus(span.index, count), arrays.entry(first, indices), step)

    def array(at: Reads) -> Numeric:
        return arrays.new_array(arrays.axes_of(first), at, is_costly=True)

    def last(indices: Sequence[Node]) -> Node:
        ((clauses, inside),) = copy_loops([loop], {})
        if contest := rivals(indices):
            return extreme_after(arrays.entry(first, indices), contest, clauses, inside)
        if step := gated(indices):
            return last_after_gates(_require_range(name, loop), arrays.entry(first, indices), step, indices)
        factor, term = parts(indices)
        if scalars.integer_value(factor) == 1:
            return scalars.add((arrays.entry(first, indices), writes.sum_forwards(clauses, evaluate_at(term, inside))))
        if scalars.integer_value(term) == 0 and not factor.free.isdisjoint(variables_of(loop)):
            return scalars.multiply((arrays.entry(first, indices), product_over(clauses, evaluate_at(factor, inside))))
        span = _require_range(name, loop)
        return _value_after(span, span.high, arrays.entry(first, indices), factor, term)

    def before() -> Numeric:
        span = _require_range(name, loop)

        def at(indices: Sequence[Node]) -> Node:
            if contest := rivals(indices):
                return extreme_after(arrays.entry(first, indices), contest, *_earlier_iterations(span, span.index))
            return after(indices, 0) or _value_after(span, span.index, arrays.entry(first, indices), *parts(indices))

        return arrays.view(arrays.axes_of(first), at)

    arrays.any_entry(result := array(last))  # a view would raise its fault only later
    return ClosedForm(result, before, after)


def _value_after(span: e.Range, stop: Node, first: Node, factor: Node, term: Node) -> Node:
    """The value after the iterations before `stop`, each of which takes a value to `factor * value + term`."""
    latest = positions.plus(stop, -1)
    if scalars.integer_value(factor) == 0:
        has_run = positions.settle_condition(scalars.less(span.low, stop))
        return scalars.choice(has_run, evaluate_at(term, {span.index: latest}), first)
    if span.index in factor.free:
        return value_after_gates(span, stop, first, GatedStep(factor, term))
    if factor.free and factor.has_input:  # as in Horner's rule, where a power of each entry is far slower
        ax.suggest_unrolling(span.index)
    clauses, earlier = _earlier_iterations(span, stop)
    term = evaluate_at(term, earlier)
    if scalars.integer_value(factor) != 1:
        age = positions.minus(latest, evaluate_at(span.index, earlier))
        term = term if scalars.integer_value(term) == 0 else scalars.multiply((scalars.power(factor, age), term))
        count = positions.positive_part(positions.minus(stop, span.low))
        first = first if scalars.integer_value(first) == 0 else scalars.multiply((scalars.power(factor, count), first))
    return scalars.add((first, writes.sum_forwards(clauses, term)))


def _is_entry(own: Node, node: Node) -> bool:
    """Whether the node is this entry of a loop's state."""
    if not (isinstance(node, e.Previous) and isinstance(own, e.Previous) and node.state is own.state):
        return False
    return all(map(positions.are_equal, node.indices, own.indices))


def _factor_and_term(node: Node, own: Node, unknown: e.LoopState) -> tuple[Node, Node] | None:
    """The factor and the term, both free of the unknown, for which the node is `factor * own + term`."""

    def times(factors: list[Node], part: Node) -> Node:
        return part if scalars.integer_value(part) == 0 else scalars.multiply((*factors, part))

    @functools.cache
    def split(node: Node) -> tuple[Node, Node] | None:
        if unknown not in node.free:
            return scalars.ZERO, node
        if isinstance(node, e.Previous) and node.state is unknown:
            return (scalars.ONE, scalars.ZERO) if _is_entry(own, node) else None
        inner = [split(child) for child in node.children if unknown in child.free or isinstance(node, e.Add)]
        pairs = [pair for pair in inner if pair]
        if len(pairs) < len(inner):
            return None
        if isinstance(node, e.Add):
            return positions.simplify(scalars.add(pair[0] for pair in pairs)), scalars.add(pair[1] for pair in pairs)
        if isinstance(node, e.Mul) and len(pairs) == 1:
            others = [factor for factor in node.factors if unknown not in factor.free]
            return times(others, pairs[0][0]), times(others, pairs[0][1])
        if isinstance(node, e.Where) and unknown not in node.condition.free:
            factor, term = (
                part if scalars.integer_value(part) == 0 else scalars.where(node.condition, part) for part in pairs[0]
            )
            return factor, term
        return None

    return split(node)


def _solve_writes(name: str, loop: Clauses, carried: CarriedValue, effect: list[Update]) -> ClosedForm:
    first = carried.first
    assert isinstance(first, Tensor)
    if len(effect) == 1 and (span := ax.span_of(loop)):
        effect = [_solve_chained_write(span, carried, effect[0])]
    if len(effect) == 1 and (steady := _solve_steady_write(name, loop, carried, effect[0])):
        return steady
    reads = [place for update in effect for place in _places_read(update.all_reads, carried.unknown)]
    for write in () if writes.stay_in_groups(loop, effect, carried.unknown) else effect:
        rivals = [(other.place, other.clauses) for other in effect if not (write.adds and other.adds)]
        rivals += [(place, ()) for place in reads]
        if not all(writes.are_apart(loop, write, *rival) for rival in rivals):
            raise Fault(f"one iteration of this loop may use an entry of {name} that another iteration writes")
    own = [update.substitute({carried.unknown: functools.partial(arrays.entry, first)}) for update in effect]

    def before() -> Numeric:
        span = _require_range(name, loop)

        def at(indices: Sequence[Node]) -> Node:
            clauses, earlier = _earlier_iterations(span, span.index)
            return writes.entry_after(first, [update.substitute(earlier).inside(clauses) for update in own], indices)

        return arrays.view(first.axes, at)

    return ClosedForm([update.inside(loop) for update in own], before)


def _solve_steady_write(name: str, loop: Clauses, carried: CarriedValue, write: Update) -> ClosedForm | None:
    """A write to the same entries in every iteration, as `out[i] *= x[j]` is in a loop over j. Each is a variable."""
    first, variables = carried.first, variables_of(loop)
    assert isinstance(first, Tensor)
    tests = [
        each
        for each in write.clauses
        if isinstance(each, Node) and not each.free.isdisjoint((*variables, carried.unknown))
    ]
    steady = tuple(each for each in write.clauses if each not in tests)
    reads = _places_read(write.all_reads, carried.unknown)
    is_steady = Update(steady, write.place, scalars.ONE, False).all_reads.free.isdisjoint(variables)
    if (
        write.adds
        or not is_steady
        or not reads
        or not all(all(map(positions.are_equal, at, write.place)) for at in reads)
    ):
        return None
    entry = CarriedValue.of(arrays.entry(first, write.place), write.value.is_complex)
    own = items.scalar(entry.stand_in)
    effect = scalars.choice(scalars.conjunction(tests), write.value, arrays.entry(carried.stand_in, write.place))
    solved = _solve_linear(name, loop, entry, evaluate_at(effect, {carried.unknown: lambda _: own}))

    def after(value: Item) -> list[Update]:
        return [Update(steady, write.place, items.scalar(value), False)]

    assert not isinstance(solved.last, list)
    return ClosedForm(after(solved.last), lambda: writes.apply_writes(first, after(solved.before())))


def _places_read(root: Node, state: e.LoopState) -> list[tuple[Node, ...]]:
    return [node.indices for node in postorder([root]) if isinstance(node, e.Previous) and node.state is state]


def _solve_chained_write(span: e.Range, carried: CarriedValue, write: Update) -> Update:
    """A write that reads what the iteration before wrote, as `out[i] = g * out[i - 1] + x[i]` does, in closed form."""
    previous = tuple(evaluate_at(place, {span.index: positions.plus(span.index, -1)}) for place in write.place)
    chained = CarriedValue.of(scalars.ZERO, write.value.is_complex)
    is_read = []

    def read(indices: Sequence[Node]) -> Node:
        is_read.append(all(map(positions.are_equal, indices, previous)))
        return items.scalar(chained.stand_in) if is_read[-1] else arrays.entry(carried.stand_in, indices)

    value = scalars.add((write.value, arrays.entry(carried.stand_in, write.place))) if write.adds else write.value
    value = evaluate_at(value, {carried.unknown: read})
    state = items.scalar(chained.stand_in)
    split = _factor_and_term(value, state, chained.unknown)
    step = GatedStep(*split) if split else gated_extreme(value, functools.partial(_is_entry, state), chained.unknown)
    is_steady = span.index not in ax.fold_clauses(write.clauses, scalars.ONE).free
    if not any(is_read) or not is_steady or step is None or carried.unknown in step.gate.free:
        return write
    own = Update(write.clauses, write.place, value, False)
    others = _places_read(value, carried.unknown)
    if not all(writes.are_apart((span,), own, place) for place in (write.place, *others)):
        return write
    start = arrays.entry(carried.first, [evaluate_at(place, {span.index: span.low}) for place in previous])
    term = evaluate_at(step.term, {carried.unknown: functools.partial(arrays.entry, carried.first)})
    stop = positions.plus(span.index, 1)
    if split:
        return replace(own, value=_value_after(span, stop, start, step.gate, term))
    return replace(own, value=value_after_gates(span, stop, start, step._replace(term=term)))
