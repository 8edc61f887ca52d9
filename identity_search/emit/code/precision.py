"""Keeping what is compared or rounded in the precision that the typed code gives it.

Beside a float64 y, a float32 x that is also summed is widened. That loses nothing, so `x > 0.3` can take it back:
it is written `in_precision(x, x_bits) > 0.3`. Where nothing was widened, the call returns its argument.
"""

from collections.abc import Iterable, Mapping, Sequence

from identity_search.ir.graph import postorder
from identity_search.ir.operation import Role
from identity_search.ir.tree import Tree
from identity_search.ops.arithmetic import is_constant
from identity_search.ops.comparison import Comparison, Ranking
from identity_search.ops.entrywise import COMPARISONS, function_of
from identity_search.ops.folds import ComparedFold
from identity_search.ops.library import LibraryCall
from identity_search.ops.pivots import PivotsRepaired
from identity_search.ops.reduction import selects
from identity_search.ops.repair import Repaired, Tiled
from identity_search.ops.rounded import Rounded, Threshold

Sources = frozenset[int]
"""The inputs whose dtypes promote to that of a value."""


class Precisions:
    def __init__(self, roots: Sequence[Tree], roles: Mapping[Tree, Role], input_roles: Sequence[Role]) -> None:
        steps = postorder(roots)
        self._sources: dict[Tree, Sources] = {}
        """Of the steps that come from inputs with no sum in between."""
        for step in steps:
            operands = _values_in(step)
            if step.input is not None or is_constant(step):
                self._sources[step] = frozenset(() if step.input is None else (step.input,))
            elif _keeps_digits(step) and operands and all(each in self._sources for each in operands):
                self._sources[step] = self._joined(operands)
        self._typed: set[Tree] = set()
        """The jumps, and the arithmetic that leads to nothing else."""
        for step in reversed(steps):
            if step.operation and step.operation.is_discontinuous and not isinstance(step.operation, LibraryCall):
                self._typed.add(step)
            if step in self._typed:
                self._widen_thresholds(step)
                own = (each for each in step.children if roles[each] != "number" or isinstance(each.operation, Rounded))
                self._typed.update(each for each in own if each.operation and each in self._sources)
        self._roles, self._input_roles = roles, input_roles

    def of_operands(self, step: Tree) -> list[Sources]:
        """For each, the precision to put it in; empty if it has the right one."""
        if isinstance(
            step.operation, Tiled | Repaired | PivotsRepaired
        ):  # their routines take what they capture as it comes
            first = 0 if isinstance(step.operation, Tiled) else 3
            wanted = [self._joined([each] if at >= first else []) for at, each in enumerate(step.children)]
        elif step not in self._typed or isinstance(step.operation, Comparison | Ranking):  # widening keeps the order
            return [Sources()] * len(step.children)
        else:
            wanted = [self._shared(step, at) for at in range(len(step.children))]
        return [
            sources if self._may_differ(each, sources, step) else Sources()
            for each, sources in zip(step.children, wanted, strict=True)
        ]

    def of_constants(self, step: Tree) -> Sources:
        """A threshold may be made of constants alone, and still has the precision of its test."""
        return self._sources.get(step, Sources()) if isinstance(step.operation, Threshold) else Sources()

    def is_narrow_number(self, step: Tree) -> bool:
        """Whether it is computed as typed and may then be summed, so that it has to be widened again."""
        is_number = step.entries == "number" and self._roles[step] == "number"
        return is_number and step in self._typed and any(self.of_operands(step))

    def _may_differ(self, operand: Tree, wanted: Sources, step: Tree) -> bool:
        if operand not in self._sources or is_constant(operand):
            return False
        if operand.input is not None:
            is_wide = self._input_roles[operand.input] == "number"
        else:
            is_wide = operand not in self._typed or self._roles[operand] == "number"
        adapts = not operand.shape or isinstance(step.operation, Threshold)
        return is_wide or (adapts and self._sources[operand] != wanted)

    def _shared(self, step: Tree, at: int) -> Sources:
        """Two sides of one comparison have one precision, as have the operands of one operation."""
        if isinstance(step.operation, Comparison):
            return self._joined(step.children[at - at % 2 :][:2])
        return self._sources.get(step, self._joined([step.children[at]] if step.entries == "number" else step.children))

    def _widen_thresholds(self, step: Tree) -> None:
        """A threshold undoes arithmetic in which the other side took part."""
        if not (isinstance(step.operation, Comparison | Threshold) or function_of(step) in COMPARISONS):
            return
        for at, side in enumerate(step.children):
            moves = [side]
            while len(_values_in(moves[-1])) == 1 and _keeps_digits(moves[-1]):
                moves += _values_in(moves[-1])
            if isinstance(moves[-1].operation, Threshold) and side in self._sources:
                self._sources.update(dict.fromkeys(moves, self._shared(step, at)))

    def _joined(self, steps: Iterable[Tree]) -> Sources:
        return Sources().union(*(self._sources.get(each, ()) for each in steps))


def _values_in(step: Tree) -> Sequence[Tree]:
    """The operands that its entries are made of, and not only chosen by."""
    if isinstance(step.operation, ComparedFold):
        return step.children[-1:]
    return [each for each in step.children if each.entries == "number"]


def _keeps_digits(step: Tree) -> bool:
    """Whether it adds nothing up."""
    operation = step.operation
    return step.entries == "number" and bool(
        operation and (operation.is_entrywise or operation.only_moves or selects(step))
    )
