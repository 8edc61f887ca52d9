"""Computing what depends on i only through a key once for each distinct key, just before a program is printed.

In `[mean(x[g == g[i]]) for i in range(n)]`, the sums, the counts and their quotients then have one entry for each
label, and only the quotients are spread over the n entries. A total over first occurrences spreads nothing.
"""

from collections.abc import Container, Sequence
from dataclasses import replace
from functools import cache

from identity_search.ir.graph import postorder, transform
from identity_search.ir.length import Length
from identity_search.ir.tree import Tree, apply, with_children
from identity_search.ops.comparison import ComparedSum, Comparison, is_count, relation_of
from identity_search.ops.contraction import LETTERS
from identity_search.ops.distinct import Move, OfKeys, Regrouped, RepairedGroups
from identity_search.ops.entrywise import COMPARISONS, function_of
from identity_search.ops.repair import Gauge, Repaired
from identity_search.plan.factors import as_number, number, on_axes, positions

_ZERO = number(0).tree


def compute_per_group(roots: Sequence[Tree]) -> list[Tree]:
    """By the first vector that is grouped, and that two steps or more compare with itself."""
    steps = postorder(roots)
    for step in steps:
        if isinstance(relation := step.operation, Comparison) and relation.signs[0] == "==":
            groups = _Groups(step.children[0])
            repeats = {each for each in steps if groups.only_shows_repeats(each, steps) and each not in roots}
            folds = [each for each in steps if groups.is_fold(each)]
            if repeats or (len(folds) > 1 and groups.is_own(step)):
                return groups.rewrite(roots, repeats)
    return list(roots)


class _Groups:
    def __init__(self, key: Tree) -> None:
        self._key = key
        self.of_members, self._of_groups = cache(self._of_members), cache(self._at_first_members)
        self._is_steady, self._has_folds = cache(self._is_equal_within_groups), cache(self._holds_fold)

    def rewrite(self, roots: Sequence[Tree], counts: Container[Tree]) -> list[Tree]:
        """`counts` are those that only show repeats."""
        marked = transform(roots, lambda step, copies: self.repeats if step in counts else with_children(step, copies))
        return list(map(self.of_members, marked))

    def is_own(self, relation: Tree) -> bool:
        """Whether it only compares the key with itself. A key that has been sorted gains nothing."""
        operation = relation.operation
        is_plain = type(operation) is Comparison and not operation.is_sorted and len(relation.shape) == 2
        return is_plain and relation.children == (self._key, self._key)

    def is_fold(self, step: Tree) -> bool:
        """Whether it folds, through such a relation, arrays that lack the axis that stays."""
        if not (step.operation and step.children and self.is_own(step.children[0])):
            return False
        stays, others = step.operation.operands[0][0], step.operation.operands[1:]
        return stays in step.operation.result and step.operation.makes_no_axis()[1] and stays not in "".join(others)

    def only_shows_repeats(self, step: Tree, steps: Sequence[Tree]) -> bool:
        """Whether it counts the earlier entries with the same key, and is only compared with 0."""
        count = step.children[0] if isinstance(step.operation, Repaired) else step
        if not (is_count(count) and len(count.shape) == 1 and relation_of(count).signs == ("==", "<=")):
            return False
        ramps = (positions(0, count.shape[0], Length(offset=start)).tree for start in (0, -1))
        return count.children[0].children == (self._key, self._key, *ramps) and all(
            (function_of(user) in COMPARISONS and _ZERO in user.children)
            or (isinstance(user.operation, Repaired) and step not in user.children[:3])
            for user in steps
            if step in user.children
        )

    @property
    def _table(self) -> Tree:
        return apply(OfKeys(("i",), "i", "distinct_keys", "relation"), self._key)

    @property
    def repeats(self) -> Tree:
        return as_number(on_axes(apply(OfKeys(("i",), "i", "are_repeats", "boolean"), self._table))).tree

    @property
    def _ranks(self) -> Tree:
        return apply(OfKeys(("i",), "i", "key_ranks", "integer"), self._table)

    def _of_members(self, step: Tree) -> Tree:
        """The same value, with as much as possible computed for the groups."""
        if self.is_own(step):
            return with_children(step, [self._ranks] * 2)
        for axis in range(len(step.shape)):
            if self._is_steady(step, axis) and self._has_folds(step):
                return self._move(self._of_groups(step, axis), axis, "at_every_member")
        if self._needs_only_groups(step):
            return with_children(step, [self._of_groups(child, 0) for child in step.children])
        return with_children(step, map(self.of_members, step.children))

    def _at_first_members(self, step: Tree, axis: int) -> Tree:
        operation = step.operation
        if operation and self.is_fold(step) and operation.result[axis] == operation.operands[0][0]:
            return self._fold_for_groups(step)
        if not (operation and (axes := _axes_of_operands(step, axis))):
            return self._move(with_children(step, map(self.of_members, step.children)), axis)
        children = [
            self._of_groups(child, axes[at]) if at in axes else self.of_members(child)
            for at, child in enumerate(step.children)
        ]
        if not isinstance(operation, Repaired):
            return with_children(step, children)
        operands = (*operation.operands, operation.result[axis])
        details = (operation.typed, operation.fast_work, operation.traits, operation.again, operation.terms)
        return apply(RepairedGroups(operands, operation.result, *details, axis), *children, self._table)

    def _fold_for_groups(self, step: Tree) -> Tree:
        """An order runs over the groups too, if first members alone take part, or if each group can be added up."""
        (relation, *arrays), ranks = step.children, self._move(self._ranks, 0)
        among_groups, operation = with_children(relation, [ranks, ranks]), step.operation
        assert operation
        stays, along = list(operation.operands[0])
        has_zero_unit = isinstance(operation, ComparedSum) or arrays[0].entries == "boolean"
        if set(operation.operands[1:]) == {along} and has_zero_unit and self._is_at_firsts(arrays[0]):
            return with_children(step, [among_groups, *(self._of_groups(each, 0) for each in arrays)])
        if relation_of(step).order_count and type(operation) is ComparedSum and len(arrays) == 1:
            equal = apply(replace(relation_of(step), signs=("==",)), *relation.children)
            totals = self._fold_for_groups(with_children(step, [equal, *arrays]))
            operands = (operation.operands[0], operation.result.replace(stays, along))
            return apply(ComparedSum(operands, operation.result), among_groups, totals)
        return with_children(step, [with_children(relation, [self._ranks, ranks]), *map(self.of_members, arrays)])

    def _move(self, step: Tree, axis: int, routine: Move = "at_first_members") -> Tree:
        letters = LETTERS[: len(step.shape)]
        return apply(Regrouped((letters, letters[axis]), letters, routine, axis), step, self._table)

    def _is_equal_within_groups(self, step: Tree, axis: int) -> bool:
        operation = step.operation
        if step is self._key or operation is None:
            return step is self._key
        if self.is_fold(step):
            return operation.result[axis] == operation.operands[0][0]
        axes = _axes_of_operands(step, axis)
        is_repeated = operation.is_entrywise and operation.result[axis] not in "".join(operation.operands)
        return is_repeated or (bool(axes) and all(self._is_steady(step.children[at], axes[at]) for at in axes))

    def _holds_fold(self, step: Tree) -> bool:
        """Whether one leads to it through arrays."""
        return self.is_fold(step) or any(self._has_folds(child) for child in step.children if child.shape)

    def _is_at_firsts(self, vector: Tree) -> bool:
        """Whether it is false or 0 at every entry that repeats a key."""
        match function_of(vector), vector.children:
            case "equal", sides:
                return set(sides) == {self.repeats, _ZERO}
            case "and" | "number", conditions:
                return any(len(each.shape) == 1 and self._is_at_firsts(each) for each in conditions)
            case "where", (condition, _, otherwise):
                return otherwise is _ZERO and len(condition.shape) == 1 and self._is_at_firsts(condition)
        return False

    def _needs_only_groups(self, step: Tree) -> bool:
        """Whether it is the peak or the total of vectors, to which the further members of a group add nothing."""
        if not step.operation or step.shape or {len(each) for each in step.operation.operands} != {1}:
            return False
        is_at_firsts = any(map(self._is_at_firsts, step.children))
        fits = all(self._is_at_firsts(child) or self._is_steady(child, 0) for child in step.children)
        if isinstance(step.operation, Gauge) and step.operation.function.startswith("peak"):
            return fits and self._has_folds(step.children[0])
        return fits and is_at_firsts and step.rule is not None and len(step.rule.letters) == 1


def _axes_of_operands(step: Tree, axis: int) -> dict[int, int]:
    """If the step takes each position along an axis by itself, whatever their number: that axis of its operands."""
    operation = step.operation
    if operation is None or not operation.makes_no_axis()[1]:
        return {}
    is_by_rows = step.rule is not None and step.rule.is_plain and len(operation.letters) <= 2
    if not (operation.is_entrywise or is_by_rows or isinstance(operation, Repaired | Gauge)):
        return {}
    letter = operation.result[axis]
    return {at: letters.index(letter) for at, letters in enumerate(operation.operands) if letter in letters}
