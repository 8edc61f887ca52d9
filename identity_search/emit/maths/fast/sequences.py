"""Steps that repeat many times, as a recurrence or as a matrix power.

499 rounds of `v ← Aᵀ·(A·v)` come out as `(Aᵀ·A)⁴⁹⁹·v`.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from identity_search.emit.repeats import Repeat, roll_repeats
from identity_search.ir.signature import MAX_INPUTS
from identity_search.ir.tree import Tree, leaf, with_children
from identity_search.notation import maths
from identity_search.notation.maths import TIGHT, Math

FEWEST_WRITTEN_ROUNDS = 6
"""A recurrence takes two lines and a new notation, so a few more rounds are written out than in code."""


class Recurrence(NamedTuple):
    start: Tree
    step: Tree
    """The next member, from the present members of the sequences of its loop."""
    is_alone: bool
    """Whether its loop carries nothing else."""


class Member(NamedTuple):
    sequence: int
    """Its place among the recurrences."""
    counter: int | None
    """None for the present one, inside a step."""


class Folded(NamedTuple):
    """Programs in which new leaves stand for members of sequences."""

    programs: list[Tree]
    recurrences: list[Recurrence]
    members: dict[Tree, Member]


def fold_repeats(programs: Sequence[Tree]) -> Folded:
    found = Folded([], [], {})
    new: dict[Tree, Tree] = {}
    for item in roll_repeats(programs):
        if isinstance(item, Repeat):
            new |= _fold(item, new, found)
        else:
            new[item] = with_children(item, [new[child] for child in item.children])
    found.programs.extend(new[program] for program in programs)
    return found


class Sequences:
    """The members of the sequences as mathematics. `value` gives that of a start or a step."""

    def __init__(self, loops: Folded, value: Callable[[Tree], Math], counter: Math) -> None:
        self._loops, self._value, self._counter = loops, value, counter

    def member(self, tree: Tree) -> Math:
        sequence, counter = self._loops.members[tree]
        if counter is None:
            return self._at(sequence, self._counter)
        if matrix := self._matrix(sequence):
            power = Math("power", (matrix, maths.number(counter)), rank=2)
            return maths.matmul(power, self._value(self._loops.recurrences[sequence].start), len(tree.shape))
        return self._at(sequence, maths.number(counter))

    def definitions(self) -> list[Math]:
        following = maths.add([self._counter, maths.number(1)], TIGHT)
        return [
            Math("definition", (self._at(sequence, counter), self._value(tree)))
            for sequence, each in enumerate(self._loops.recurrences)
            for counter, tree in ((maths.number(0), each.start), (following, each.step))
            if not self._matrix(sequence)
        ]

    def _at(self, sequence: int, counter: Math) -> Math:
        rank = len(self._loops.recurrences[sequence].start.shape)
        return Math("member", (Math("sequence", text=str(sequence), rank=rank), counter), rank=rank)

    def _matrix(self, sequence: int) -> Math | None:
        """The fixed matrix that each step multiplies by, if it does nothing else."""
        recurrence, present = self._loops.recurrences[sequence], self._at(sequence, self._counter)
        factors, rest = [], self._value(recurrence.step)
        while rest.kind == "matmul" and rest.parts[0].rank == 2:
            factors.append(rest.parts[0])
            rest = rest.parts[1]
        if rest != present or not factors or not recurrence.is_alone or present in maths.walk(factors):
            return None
        return Math("matmul", tuple(factors), rank=2) if factors[1:] else factors[0]


def _fold(loop: Repeat, new: dict[Tree, Tree], found: Folded) -> dict[Tree, Tree]:
    """The new tree for each of the loop's results. Its recurrences are added to `found`."""
    first = len(found.recurrences)

    def members(counter: int | None) -> dict[Tree, Tree]:
        leaves = {}
        for sequence, start in enumerate(loop.carried, first):
            leaves[start] = leaf(MAX_INPUTS + len(found.members), start.shape)
            found.members[leaves[start]] = Member(sequence, counter)
        return leaves

    def one_round(carried: dict[Tree, Tree]) -> dict[Tree, Tree]:
        done = dict(carried)
        for step in loop.body:
            done[step] = with_children(step, [done.get(child) or new[child] for child in step.children])
        return done

    if loop.rounds < FEWEST_WRITTEN_ROUNDS or any(start.entries != "number" for start in loop.carried):
        done = one_round({start: new[start] for start in loop.carried})
        for _ in range(loop.rounds - 1):
            done = one_round({start: done[step] for start, step in loop.carried.items()})
    else:
        steps = one_round(members(None))
        is_alone = len(loop.carried) == 1
        found.recurrences.extend(Recurrence(new[start], steps[step], is_alone) for start, step in loop.carried.items())
        done = one_round(members(loop.rounds - 1))
        done |= {loop.carried[start]: last for start, last in members(loop.rounds).items()}
    return {result: done[step] for result, step in loop.results.items()}
