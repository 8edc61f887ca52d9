"""Runs of steps that repeat, so that a long program can be written as a loop or a recurrence."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from identity_search.model.tree import Tree, postorder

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


def rolled(roots: Sequence[Tree]) -> list[Tree | Repeat]:
    """Every step once, operands first, with each run of repeats as one item. Inputs and `ONE` come first."""
    trees = postorder(roots)
    steps = [tree for tree in trees if tree.operation]
    place = {tree: at for at, tree in enumerate(steps)}
    last_use = {child: at for at, tree in enumerate(steps) for child in tree.children}
    last_use.update(dict.fromkeys(roots, len(steps)))
    alike: dict[object, list[int]] = defaultdict(list)
    later = [alike[tree.operation, tree.shape] for tree in steps]
    ranks = []
    for at, places in enumerate(later):
        places.append(at)
        ranks.append(len(places))

    items: list[Tree | Repeat] = [tree for tree in trees if not tree.operation]
    at = 0
    while at < len(steps):
        periods = (other - at for other in later[at][ranks[at] : ranks[at] + _TRIED])
        found = (_repeat(steps, at, period, place, last_use) for period in periods)
        best = max(filter(None, found), key=lambda repeat: (repeat.rounds - 1) * len(repeat.body), default=None)
        items.append(best or steps[at])
        at += best.rounds * len(best.body) if best else 1
    return items


def _repeat(
    steps: Sequence[Tree], start: int, period: int, place: dict[Tree, int], last_use: dict[Tree, int]
) -> Repeat | None:
    """The longest run from `start` on of which only the last round is used afterwards."""
    moves: dict[Tree, bool] = {}
    """For each operand of the first round, whether the next round has the step one period later in its place."""

    def follows(at: int) -> bool:
        rounds, offset = divmod(at - start, period)
        first, step = steps[start + offset], steps[at]
        if (first.operation, first.shape) != (step.operation, step.shape):
            return False
        for old, new in zip(first.children, step.children, strict=True):
            origin = place.get(old, -period - 1)
            if moves.setdefault(old, old is not new):
                if origin < start - period or place.get(new) != origin + rounds * period or old.shape != new.shape:
                    return False
            elif old is not new or origin >= start:
                return False
        return True

    stop = start + period
    while stop < len(steps) and follows(stop):
        stop += 1
    rounds, furthest = 0, 0
    for count in range(2, (stop - start) // period + 1):
        end = start + count * period
        furthest = max(furthest, *(last_use[step] for step in steps[end - 2 * period : end - period]))
        rounds = count if furthest < end else rounds
    if rounds < FEWEST_ROUNDS:
        return None
    end, body = start + rounds * period, tuple(steps[start : start + period])
    carried = {old: steps[place[old] + period] for old, moving in moves.items() if moving and place[old] < start}
    results = {
        last: first for first, last in zip(body, steps[end - period : end], strict=True) if last_use[last] >= end
    }
    # A relation is no value that a variable could carry, and it reads its operands wherever it is applied.
    relations = [tree for tree in (*moves, *results) if tree.entries == "relation" and tree not in body]
    if any(tree in results or carried.keys() & {tree, *tree.children} for tree in relations):
        return None
    return Repeat(body, rounds, carried, results)
