"""Keeping what the slow sum never reads out of the result.

Removing "distinct", or a condition, adds and subtracts entries such as 1/‖r_i − r_i‖, and inf − inf is nan. So each
part that can be singular is marked with the conditions under which it is read, and is zero elsewhere.

In `sum(1 / (x[i] - x[j]) for i, j in permutations(range(n), 2))`, the quotient becomes `Guarded` by i ≠ j.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import combinations
from typing import cast

from identity_search.algebra.scope import IndexScope
from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.called import Called
from identity_search.ir.formula.expression import Index, Node
from identity_search.ir.formula.linear import inequality, linear_form, node_of, within
from identity_search.ir.formula.rounded import Rounded
from identity_search.ir.formula.scalars import conjunction, conjuncts, negation, rebuild
from identity_search.ir.formula.substitution import are_alike
from identity_search.ir.graph import postorder
from identity_search.ir.inequalities import Affine, along, implies, project_onto
from identity_search.ir.monoids import SUM


class Guarded(e.Where):
    """A part that is read only where the condition holds, and may have no value elsewhere. There it counts as 0."""

    is_partial = True


def _takes_guard(node: Node) -> bool:
    """Whether it is a partial function of single numbers, which can be given a safe argument outside its guard."""
    return node.is_partial and isinstance(node, e.Call | e.Inverse | e.Exponential | e.Factorial | Guarded)


class Guards:
    def __init__(self, scope: IndexScope, follows_order: bool) -> None:
        """Without `follows_order`, an entry counts as read if only the order of positions keeps it from that.

        That suits a sum in which the order cancels, and its atoms keep their symmetry.
        """
        self._scope = scope
        self._follows_order = follows_order
        self._risky: dict[Node, bool] = {}
        self._done: dict[tuple[Node, tuple[Node, ...], bool], Node] = {}

    def add_guards(self, node: Node, conditions: tuple[Node, ...] = (), is_deep: bool = True) -> Node:
        """Each outermost partial operation as `Guarded`. Unless `is_deep`, loops inside add no conditions."""
        if not self._is_risky(node) or not (is_deep or conditions):
            return node
        key = (node, conditions, is_deep)
        if key not in self._done:
            self._done[key] = self._add_guards(node, conditions, is_deep)
        return self._done[key]

    def inside(self, node: e.Reduction | e.Where) -> tuple[Node, ...]:
        """The conditions that hold in the body."""
        if isinstance(node, e.Where):
            return tuple(conjuncts(node.condition))
        binder = node.binder
        self._scope.enter(binder)
        if e.is_fold(node):  # it keeps what it skips out of its value by itself
            return ()
        if isinstance(binder, e.Range):
            return tuple(within(binder))
        if not isinstance(binder, e.Tuples) or not self._is_risky(node):
            return ()
        pairs = combinations(binder.indices, 2)
        return tuple(e.Less(*pair) if binder.increasing else negation(e.Equal(*pair)) for pair in pairs)

    def _is_risky(self, node: Node) -> bool:
        if node not in self._risky:
            self._risky[node] = _takes_guard(node) or any(map(self._is_risky, node.children))
        return self._risky[node]

    def _may_be_hidden(self, array: Called) -> bool:
        """Whether the conditions around a call may be there to hide entries of it that have no value."""
        return array.call.is_singular or any(map(self._is_risky, array.operands))

    def _add_guards(self, node: Node, conditions: tuple[Node, ...], is_deep: bool) -> Node:
        if isinstance(node, e.Inverse) and (form := linear_form(node.value)) and self._scope.proves(form - 1):
            return node  # a count such as i + 1 is never zero, and left bare it cancels with itself
        if _takes_guard(node):
            own, body = (conjuncts(node.condition), node.body) if isinstance(node, Guarded) else ([], node)
            guard = [*dict.fromkeys([*own, *self._guard(node, conditions)])]
            return Guarded(conjunction(guard), body) if len(guard) > len(own) else node
        if isinstance(node, e.Reduction | e.Where):
            more = self.inside(node)
            body = self.add_guards(node.body, conditions + more if is_deep else conditions, is_deep)
            return _rebuild_if_changed(
                node, lambda child: body if child is node.body else self.add_guards(child, conditions, is_deep)
            )
        if isinstance(node, Called):  # the call as typed has no guards, and only values can keep it from being made
            by_values = tuple(each for each in conditions if each.has_input)
            body = self.add_guards(node.body, by_values, is_deep)
            return e.Array(node.axes, body) if by_values else replace(node, body=body)
        if isinstance(node, e.Entry) and isinstance(node.array, Called) and not self._may_be_hidden(node.array):
            return replace(node, array=cast(Called, self.add_guards(node.array, (), is_deep)))
        if isinstance(node, e.Entry):
            is_read_everywhere = not any(
                condition.free & index.free for condition in conditions for index in node.indices
            )
            if not is_read_everywhere and (body := self._scope.inline_entry(node)) is not node:
                return self.add_guards(body, conditions, is_deep)
        return _rebuild_if_changed(node, lambda child: self.add_guards(child, conditions, is_deep))

    def _guard(self, node: Node, conditions: Sequence[Node]) -> list[Node]:
        """The conditions on the node's own indices, and that the others can hold for some values of other indices."""
        conditions = [each for each in conditions if all(isinstance(variable, Index) for variable in each.free)]
        own = [each for each in conditions if each.free <= node.free]
        others = [each for each in conditions if each not in own and not _is_distinctness(each)]
        if isinstance(node, e.Inverse):
            others = [each for each in others if not _divides_by(each, node.value)]
        if not self._follows_order:
            own = [each for each in own if len(each.free) != 1 or inequality(each) is None]
        if isinstance(node, e.Call) and node.function == "exp":
            return own
        if any(each.has_input and (node.has_input or each.free & node.free) for each in others):
            return [*own, e.Less(scalars.ZERO, self._count(node, others))]
        forms = [form for each in others if (form := inequality(each)) is not None]
        forms += self._hull({variable for form in forms for variable in form.terms} - node.free)
        hull = self._hull(set(node.free))
        reach = [form for form in project_onto(forms, node.free) if not implies(hull, form)]
        # A form in the sizes alone says that the loop runs. If it does not, a factor taken out of it is not read.
        reach = [form for form in reach if (self._follows_order if form.terms else node.has_input)]
        return own + [negation(e.Less(node_of(form), scalars.ZERO)) for form in reach]

    def _hull(self, variables: set[object]) -> list[Affine]:
        scope = [self._scope[variable] for variable in variables if isinstance(variable, Index)]
        forms = [
            form.substitute(index, Affine({index: 1}, -start))
            for index, dim, start in scope
            for form in along(index, dim)
        ]
        return [*self._scope.known, *forms]

    def _count(self, node: Node, conditions: Sequence[Node]) -> Node:
        """How many values of the other indices meet the conditions."""
        count = conjunction(conditions)
        return self._scope.reduce_over(count, count.free - node.free, SUM)


def _rebuild_if_changed(node: Node, change: Callable[[Node], Node]) -> Node:
    """A part that stays the same node is derived only once."""
    return node if all(change(child) is child for child in node.children) else rebuild(node, change)


def _divides_by(condition: Node, value: Node) -> bool:
    """Then it reads the quotient whether it holds or not, as `abs(d) / h < 1` does."""
    divisions = (part for part in postorder([condition]) if isinstance(part, Rounded) and part.function == "divide")
    return any(are_alike(((each.children[1],),), ((value,),)) for each in divisions)


def _is_distinctness(condition: Node) -> bool:
    """Another index can always be found to differ, at the sizes where the loop runs at all."""
    return isinstance(condition, e.Not) and isinstance(condition.condition, e.Equal) and not condition.has_input
