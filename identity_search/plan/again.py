"""A fast form as a routine, which a filter runs again in wider numbers."""

from collections.abc import Collection, Sequence

from identity_search.ir.graph import postorder
from identity_search.ir.signature import Signature
from identity_search.ir.tree import Tree, with_children
from identity_search.ops.library import LibraryCall
from identity_search.ops.repair import Filter, Routine
from identity_search.plan.hazards import keys_of
from identity_search.plan.tiles import parameter


def in_wider_numbers(
    results: Sequence[Tree], signature: Signature, moving: Collection[Tree] = ()
) -> tuple[Routine, list[Tree]]:
    """The same steps as a routine that takes wider numbers, and the steps that it captures.

    What is compared or rounded stays in the inputs' own precision, since that decides how it falls. The steps
    that are `moving` differ from call to call.
    """

    def is_captured(step: Tree, is_wide: bool) -> bool:
        return step not in moving and _is_captured(step, is_wide, signature)

    def keeps_width(step: Tree) -> bool:
        return step in moving or not keys_of(step)

    stand_ins: dict[tuple[Tree, bool], Tree] = {}
    copies: dict[tuple[Tree, bool], Tree] = {}
    wanted = {(each, True) for each in results}
    steps = postorder(results)
    for step in reversed(steps):
        for is_wide in (True, False):
            if (step, is_wide) in wanted and not is_captured(step, is_wide):
                wanted.update((child, is_wide and keeps_width(step)) for child in step.children)
    for step in steps:
        for is_wide in (each for each in (True, False) if (step, each) in wanted):
            if is_captured(step, is_wide):
                copies[step, is_wide] = stand_ins[step, is_wide] = parameter(f"kept{len(stand_ins) + 1}", step)
            else:
                children = [copies[child, is_wide and keeps_width(step)] for child in step.children]
                copies[step, is_wide] = with_children(step, children)
    widened = tuple(each for (_, is_wide), each in stand_ins.items() if is_wide and each.entries == "number")
    routine = Routine("again", tuple(copies[each, True] for each in results), tuple(stand_ins.values()), (), widened)
    return routine, [step for step, _ in stand_ins]


def _is_captured(step: Tree, is_wide: bool, signature: Signature) -> bool:
    if isinstance(step.operation, Filter | LibraryCall):
        return True
    if is_wide:
        return step.entries == "number" and bool(keys_of(step))
    return step.input is not None and not signature.inputs[step.input].sparse
