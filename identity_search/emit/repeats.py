"""Runs of steps that repeat, so that a long program can be written as a loop or a recurrence.

The steps of `A @ (A @ (… (A @ x)))` come out as one `Repeat`, with one product as its body.
"""

from bisect import bisect
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from identity_search.ir.graph import postorder
from identity_search.ir.tree import Tree

FEWEST_ROUNDS = 4
"""Fewer are easier to read written out."""

_TRIED = 12
"""A round may hold the same operation several times, so the next few places where it recurs are tried as periods."""


class Repeat(NamedTuple):
    """Do `body` for `rounds` rounds. After each, a `carried` operand takes the value that its step of the body had."""

    body: tuple[Tree, ...]
    """The steps of the first round, in order. Their operands are in the body, carried, or the same in every round."""
    rounds: int
    carried: dict[Tree, Tree]
    """From a step before the loop, which is the start value, to the step of the body that replaces it."""
    results: dict[Tree, Tree]
    """From each step of the last round that is used later, to the step of the body that it is a repeat of."""


def roll_repeats(roots: Sequence[Tree]) -> list[Tree | Repeat]:
    """Every step once, operands first, with each run of repeats as one item. Inputs and `ONE` come first."""
    trees = postorder(roots)
    finder = _LoopFinder([tree for tree in trees if tree.operation], roots)
    items: list[Tree | Repeat] = [tree for tree in trees if not tree.operation]
    at = 0
    while at < len(finder.steps):
        if loop := finder.loop_near(at):
            start = finder.place[loop.body[0]]
            items += [*finder.steps[at:start], loop]
            at = start + loop.rounds * len(loop.body)
        else:
            items.append(finder.steps[at])
            at += 1
    return items


class _LoopFinder:
    def __init__(self, steps: list[Tree], roots: Sequence[Tree]) -> None:
        self.steps, self.place = steps, {tree: at for at, tree in enumerate(steps)}
        self._last_use = {child: at for at, tree in enumerate(steps) for child in tree.children}
        self._last_use.update(dict.fromkeys(roots, len(steps)))
        places: dict[object, list[int]] = defaultdict(list)
        self._alike = [places[tree.operation, tree.shape] for tree in steps]
        """For each step, the places of all that have its operation and its shape. Such steps share one list."""
        for at, alike in enumerate(self._alike):
            alike.append(at)

    def loop_near(self, at: int) -> Repeat | None:
        """The loop from here on that saves most steps. It begins at that step of its round where it carries least."""
        after = bisect(self._alike[at], at)
        found = (self._loop(at, other - at) for other in self._alike[at][after : after + _TRIED])
        best = max(filter(None, found), key=lambda loop: (loop.rounds - 1) * len(loop.body), default=None)
        if best is None or len(best.carried) == 1:
            return best
        shifted = (self._loop(at + shift, len(best.body)) for shift in range(len(best.body)))
        as_long = [loop for loop in shifted if loop and loop.rounds >= best.rounds - 1]
        return min(as_long, key=lambda loop: len(loop.carried))

    def _loop(self, start: int, period: int) -> Repeat | None:
        """The longest run from `start` on of which only the last round is used afterwards."""
        steps, place, last_use = self.steps, self.place, self._last_use
        end = start + FEWEST_ROUNDS * period
        is_kept = last_use[steps[start]] >= start + 2 * period
        if end > len(steps) or is_kept or self._alike[end - period] is not self._alike[start]:
            return None  # these quick tests rule out most periods
        stop, moves = self._run(start, period)
        rounds, furthest = 0, 0
        for count in range(2, (stop - start) // period + 1):
            end = start + count * period
            furthest = max(furthest, *(last_use[step] for step in steps[end - 2 * period : end - period]))
            rounds = count if furthest < end else rounds
        if rounds < FEWEST_ROUNDS:
            return None
        end, body = start + rounds * period, tuple(steps[start : start + period])
        carried = {old: steps[place[old] + period] for old, moving in moves.items() if moving and place[old] < start}
        pairs = zip(steps[end - period : end], body, strict=True)
        results = {last: first for last, first in pairs if last_use[last] >= end}
        # A relation is no value that a variable could carry.
        relations = [tree for tree in (*moves, *results) if tree.entries == "relation" and tree not in body]
        if any(tree in results or tree in carried for tree in relations):
            return None
        return Repeat(body, rounds, carried, results)

    def _run(self, start: int, period: int) -> tuple[int, dict[Tree, bool]]:
        """Where the steps stop repeating those of the first round, and which operands of that round move on."""
        moves: dict[Tree, bool] = {}
        for at in range(start + period, len(self.steps)):
            rounds, offset = divmod(at - start, period)
            if self._alike[at] is not self._alike[start + offset]:
                return at, moves
            for old, new in zip(self._operands(start + offset), self._operands(at), strict=True):
                origin = self.place.get(old, -period - 1)
                if moves.setdefault(old, old is not new):
                    is_next = self.place.get(new) == origin + rounds * period and old.shape == new.shape
                    follows = is_next and origin >= start - period
                else:
                    follows = old is new and origin < start
                if not follows:
                    return at, moves
        return len(self.steps), moves

    def _operands(self, at: int) -> Sequence[Tree]:
        """The planner puts the factors of an entrywise product in any order. Here the older is first."""
        step = self.steps[at]
        commutes = step.rule and len(set(step.rule.operands)) == 1
        return sorted(step.children, key=lambda child: self.place.get(child, -1)) if commutes else step.children
