"""The steps of one expansion, from its workings: the rules, then each sum from the inside out, and then the result.

(Σ_v (Σ_i v[i]·x[i])²) has two: the square multiplied out, and the terms that the moments of v leave.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, partial
from itertools import groupby
from typing import NamedTuple, TypeAlias, cast

from identity_search.algebra.atoms import Part
from identity_search.algebra.guards import Guarded
from identity_search.algebra.ring import Value
from identity_search.algebra.workings import MULTIPLYING_OUT, Move, Stage, Workings
from identity_search.derive.explain.terms import ShownTerms
from identity_search.derive.explain.texts import places_in
from identity_search.ir.diagram import labels_of
from identity_search.ir.explanation import Reason, reasons_of
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.enumeration import Enumerated
from identity_search.ir.formula.expression import Index, Node
from identity_search.ir.graph import postorder

MOST_BETWEEN = 30
"""Terms. A longer sum on the way is left out, and the next step names its rules."""


MOST_RUNS = 6
"""Of rules that take turns. More are shown as one step."""

_Swaps: TypeAlias = dict[Node, Callable[[], Node]]
"""What each node has become. It is made only for a step that is shown."""


class Line(NamedTuple):
    reasons: tuple[Reason, ...]
    make: Callable[[], Part] | None = None
    """None if the rules have no equation of their own."""
    is_kept: bool = False
    """Whether it is shown however long it is."""


def swap(root: Node, swaps: Mapping[Node, Node], is_deep: bool = False) -> Node:
    """From the outside in. If `is_deep`, what is swapped in is looked through too."""

    @cache
    def copy(node: Node) -> Node:
        if node in swaps and swaps[node] is not node:
            return copy(swaps[node]) if is_deep else swaps[node]
        return e.with_children(node, list(map(copy, node.children)))

    return copy(root) if swaps else root


def rewritten_lines(before: Part, stage: Stage) -> list[Line]:
    """A line for each run of one rule, as far as the trace can be replayed on the part."""
    if all(isinstance(each.after, Enumerated) for each in stage.trace):  # which is written as the sum that it was
        return [Line(stage.reasons)]
    runs = [list(run) for _, run in groupby(stage.trace, lambda each: each.rule.name)]
    if not 1 < len(runs) <= MOST_RUNS:
        return [Line(stage.reasons, stage.part and stage.part._replace)]
    lines, node = [], before.node
    for run in runs[:-1]:
        start = node
        for _, old, new in run:
            node = swap(node, {_as_node(old): _as_node(new)})
        lines.append(Line(reasons_of(run), None if node is start else before._replace(node=node)._replace))
    return [*lines, Line(reasons_of(runs[-1]), stage.part and stage.part._replace)]


class ExpansionLines:
    def __init__(self, stage: Stage, parts: Mapping[Node, Node], show: Callable[[Part], Node]) -> None:
        """`parts` has what stands for those that are derived in their own right, and `show` gives it for an atom."""
        assert stage.part and stage.atoms and stage.value is not None
        self._stage, self._part, self._atoms, self._value = stage, stage.part, stage.atoms, stage.value
        self._parts, self._show = parts, show
        definitions = map(self._atoms.definitions.get, labels_of(self._value))
        self._closed = {each.node for each in definitions if isinstance(each, Part)}

    def lines(self, is_wanted: bool = False) -> list[Line]:
        """None at all if the part was one term already, unless that `is_wanted`."""
        if (workings := self._stage.workings) is None:
            return [Line(self._stage.reasons, self._result, True)]
        rules = {each.before: each.after for each in workings.trace if isinstance(each.after, Node)}
        reached = self._reached(workings.root, rules)
        moves = {node: workings.moves[node] for node in reached if node in workings.moves}
        counts = [node for node in moves if not node.has_input and not node.free]
        swaps: _Swaps = {node: partial(self._terms, node, moves.pop(node).value, workings) for node in counts}
        lines, last = [*self._rule_lines(workings, reached, swaps)], [MULTIPLYING_OUT]
        if sums := [*self._sum_lines(workings, moves, reached, swaps)]:
            *earlier, final = sums  # what follows the last sum is only to collect the terms
            lines, last = lines + earlier, list(final.reasons)
        last += (each for move in moves.values() if move.body is None for each in move.reasons)
        products = filter(_is_product, reached)
        is_nested = any(e.is_sum(node) and node.has_input for node in self._below(products, reached))
        is_changed = is_wanted or lines or sums or is_nested or len(self._value) != 1
        return [*lines, Line(tuple(dict.fromkeys(last)), self._result, True)] if is_changed else []

    def _rule_lines(self, workings: Workings, reached: Mapping[Node, list[Node]], swaps: _Swaps) -> Iterator[Line]:
        """One for each rule. Where the expander has rewritten a copy of a node, the step is not shown."""
        in_atoms = set(postorder(each.node for each in self._atoms.definitions.values() if isinstance(each, Part)))
        for reason in reasons_of(workings.trace):
            uses = [each for each in workings.trace if each.rule.name == reason.name]
            if shown := [each for each in uses if each.before in reached]:
                swaps.update({_as_node(each.before): partial(_as_node, each.after) for each in shown})
                yield Line((reason,), partial(self._state, workings, dict(swaps)))
            elif not all(each.before in in_atoms for each in uses):
                yield Line((reason,))

    def _sum_lines(
        self,
        workings: Workings,
        moves: Mapping[Node, Move],
        reached: Mapping[Node, list[Node]],
        swaps: _Swaps,
    ) -> Iterator[Line]:
        """Sums that lie side by side take their steps together."""
        waiting = {node: move for node, move in moves.items() if move.body is not None}
        while waiting:
            inner = [node for node in waiting if waiting.keys().isdisjoint(self._below([node], reached))]
            taken = {node: waiting.pop(node) for node in inner}
            is_short = all(len(move.body or ()) <= MOST_BETWEEN for move in taken.values())
            bodies = {
                node: partial(self._summand, node, move.body, workings)
                for node, move in taken.items()
                if move.body and node.children[-1] not in swaps
                if len(move.body) > 1 or (_is_average(node) and any(map(e.is_sum, self._below([node], reached))))
            }
            if bodies:
                yield Line((MULTIPLYING_OUT,), partial(self._state, workings, swaps | bodies) if is_short else None)
            swaps.update({node: partial(self._terms, node, move.value, workings) for node, move in taken.items()})
            is_short = all(len(move.value) <= MOST_BETWEEN for move in taken.values())
            reasons = tuple(dict.fromkeys(each for move in taken.values() for each in move.reasons))
            yield Line(reasons, partial(self._state, workings, dict(swaps)) if is_short else None)

    def _is_open(self, node: Node) -> bool:
        return node not in self._closed and (node.is_arithmetic or isinstance(node, e.Not) or not node.has_input)

    def _reached(self, root: Node, rules: Mapping[object, Node]) -> dict[Node, list[Node]]:
        """The nodes that were multiplied out, and not only expanded to tell atoms apart, with what each led to."""
        found, waiting = dict[Node, list[Node]](), [root]
        while waiting:
            if (node := waiting.pop()) not in found and node not in self._closed:
                is_open = self._is_open(node) or node.label == "conj"
                found[node] = [rules[node]] if node in rules else list(node.children) if is_open else []
                waiting += found[node]
        return found

    @staticmethod
    def _below(roots: Iterable[Node], reached: Mapping[Node, list[Node]]) -> set[Node]:
        found, waiting = set[Node](), [child for root in roots for child in reached[root]]
        while waiting:
            if (node := waiting.pop()) in reached and node not in found:
                found.add(node)
                waiting += reached[node]
        return found

    def _state(self, workings: Workings, swaps: _Swaps) -> Part:
        """The part so far. The guards that the expander has added say only what the loops around them say."""
        made = {**self._parts, **{node: make() for node, make in swaps.items()}}
        if not any(isinstance(node, Guarded) for node in postorder([self._part.node])):
            made = {node: node.body for node in postorder([workings.root]) if isinstance(node, Guarded)} | made
        return self._part._replace(node=swap(workings.root, made, is_deep=True))

    def _summand(self, node: Node, body: Value, workings: Workings) -> Node:
        return e.with_children(node, [*node.children[:-1], self._terms(node.children[-1], body, workings)])

    def _terms(self, node: Node, value: Value, workings: Workings) -> Node:
        axes = tuple(workings.scope[each] for each in node.free if isinstance(each, Index))
        nodes = (workings.scope.node(axis.variable) for axis in axes)
        free = dict(zip(nodes, places_in(Part(node, axes)), strict=True))
        return ShownTerms(self._atoms, self._show, node.free).value(value, free)

    def _result(self) -> Part:
        free = {~axis: place for axis, place in enumerate(places_in(self._part))}
        return self._part._replace(node=ShownTerms(self._atoms, self._show).value(self._value, free))


def _as_node(node: object) -> Node:
    return cast(Node, node)


def _is_product(node: Node) -> bool:
    """Whether it is a power, or has several factors that read inputs."""
    return isinstance(node, e.Power) or (isinstance(node, e.Mul) and sum(each.has_input for each in node.factors) > 1)


def _is_average(node: Node) -> bool:
    return not isinstance(node.bound[0], Index)
