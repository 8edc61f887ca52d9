"""An answer for one way of calling a function, with all that tells when it may run in the function's place."""

import math
from collections.abc import Callable, Collection, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from types import FunctionType
from typing import Any, TypeAlias

import numpy as np

from identity_search.budget import Budget
from identity_search.emit.code.parameters import as_default
from identity_search.emit.numpy import compile_export
from identity_search.errors import BadInput, NotFound
from identity_search.ir.answer import Answer, FixedArgument, Gain
from identity_search.ir.cost import most_steps
from identity_search.ir.signature import Signature, Sizes, extents
from identity_search.jobs.find.example import exact_convention, parameters_of
from identity_search.jobs.find.inputs import Call, Choice, choose_inputs
from identity_search.jobs.find.remarks import unavoidable_cost
from identity_search.jobs.find.request import Request, Slow
from identity_search.plan.stored_entries import cost_of
from identity_search.read.source.bound import BoundFunction
from identity_search.verify.export.calls import Autocast, Caller, Pace
from identity_search.verify.export.comparison import ExportComparison
from identity_search.verify.export.containers import Wrapper
from identity_search.verify.export.race import CLEAR_LEAD, Example, Lap, race
from identity_search.verify.oracles.function.constants import constants
from identity_search.verify.oracles.function.convention import Convention, as_array

Solve: TypeAlias = Callable[[Request, dict[str, int]], tuple[Slow, Answer]]
"""Given the typical sizes."""

_WORTH_FIXING = 30
"""Captured values become constants if that saves this factor of the steps, which is more than a logarithm."""
_LEAST_LEAD = 1.15
"""Timings of the same code differ by about this much."""
_SURE_LEAD, _STEADY_LAPS = 2.0, 3
"""Such a lead, or a smaller one at so many sizes in a row, overrules an estimate that saw no gain. At one size, the
state of the allocator alone can move a time by 1.3."""


@dataclass(frozen=True, eq=False)
class Case:
    function: BoundFunction
    answer: Answer | None = None
    convention: Convention = ()
    export: Callable[..., Any] | None = None
    wrapper: Wrapper | None = None
    obstacle: str | None = None
    """Why the function has to run."""
    pace: Pace | None = None
    """None if the function took no sample."""
    function_wins_to: Sizes | None = None
    """Up to these sizes the function is no slower."""
    narrow_win: Sizes | None = None
    """Where the export wins by a small constant factor, which other proportions may undo."""
    compared_to: Sizes | None = None
    """For a function that is known by its values, if a number in its code may be a threshold beyond these sizes."""
    odd_at_one: Sequence[int] = ()


def find_case(
    call: Call, solve: Solve, autocast: Autocast, budget: Budget, varying: Collection[Hashable] = (), reads: bool = True
) -> Case:
    choices = choose_inputs(call, budget, varying, reads)
    choice = next(choices)
    slow, answer = solve(_request(choice, call), choice.facts.sizes)
    if choice.function.live and _steps(answer) > _WORTH_FIXING * _steps(answer, is_unavoidable=True):
        with suppress(BadInput, NotFound):
            fewest = min([choice, *choices], key=lambda each: len(each.function.live))
            if fewest is not choice:
                other = solve(_request(fewest, call), fewest.facts.sizes)
                if other[0].formula and _WORTH_FIXING * _steps(other[1]) < _steps(answer):
                    choice, (slow, answer) = fewest, other
    return verify_case(
        call, choice.function, _with_parameters(answer, call, choice.function), slow.convention, autocast, budget
    )


def verify_case(
    call: Call, bound: BoundFunction, answer: Answer, guessed: Convention, autocast: Autocast, budget: Budget
) -> Case:
    """Compare the export with the function, and time both. `guessed` serves for arguments that have no example."""
    signature, captured = answer.signature, [each.value for each in bound.live]
    passed = [call.arguments[slot] for slot in bound.slots] if call.arguments else [None] * len(bound.slots)
    integers = {place for place, _ in signature.integers}
    values = [value for place, value in enumerate([*passed, *captured]) if place not in integers]
    convention = exact_convention(signature, values, guessed)
    values = [
        x.squeeze(each.unit_axes) if each.unit_axes and x is not None else x
        for x, each in zip(values, convention, strict=True)
    ]
    caller, export = Caller(bound, signature, convention, autocast, budget), export_for(answer, convention)

    budget.report("comparing the export with calls of the function")
    numbers = {at: _entries(x) for at, x in enumerate(values) if x is not None and not signature.inputs[at].shape}
    found = ExportComparison(caller, answer, export, {at: x for at, x in numbers.items() if x is not None}).run()
    if not set(found.excludes) <= set(answer.excludes):
        answer = replace(answer, excludes=tuple(dict.fromkeys([*answer.excludes, *found.excludes])))
        export = export_for(answer, convention)
    obstacle = found.obstacle or ("it changes an argument in place" if answer.changes_arguments else None)
    if found.mismatch:
        obstacle = f"the fast form differs from it: {found.mismatch}"
        warning = f"Nothing is gained, and a call of the identity runs {bound.name} itself, because {obstacle}"
        answer = replace(_with_gains(answer, lambda _: "none"), mismatch=obstacle, warnings=(*answer.warnings, warning))
    elif obstacle:
        note = f"A call of the identity runs {bound.name} itself, because {obstacle}"
        answer = replace(answer, notes=(*answer.notes, note))
    case = Case(bound, answer, convention, export, found.wrapper, obstacle, found.pace, odd_at_one=found.odd_at_one)
    if obstacle or found.pace is None:
        return case

    if answer.source.reading is None and max(map(abs, constants(bound)), default=0) >= min(
        found.pace.sizes, default=math.inf
    ):
        case = replace(case, compared_to=found.pace.sizes)
    budget.report("timing the export against the function")
    laps, pace = race(caller, answer, export, found.pace, _example(signature, [*passed, *captured], values))
    losses = [lap.sizes for lap in laps if lap.lead < _LEAST_LEAD and call.arguments]
    answer = _with_gains(answer, partial(_measured_gain, laps))
    if answer.best_gain == "none":
        note = f"Nothing is gained, so a call of the identity runs {bound.name} itself"
        answer = replace(answer, notes=(*answer.notes, note))
    export.__globals__["HAS_FUNCTION"] = True
    return replace(
        case,
        answer=answer,
        pace=pace,
        function_wins_to=losses[-1] if losses else None,
        narrow_win=_narrow_win(laps, answer),
    )


def _narrow_win(laps: Sequence[Lap], answer: Answer) -> Sizes | None:
    """A race that ran out of time speaks for the typical sizes, of which its own were scaled down."""
    if not laps or answer.best_gain != "constant" or laps[-1].lead >= CLEAR_LEAD:
        return None
    return tuple(map(max, laps[-1].sizes, answer.typical or laps[-1].sizes))


def export_for(answer: Answer, convention: Convention) -> Callable[..., Any]:
    return compile_export(answer, "torch" if any(each.is_tensor for each in convention) else "numpy")


def _request(choice: Choice, call: Call) -> Request:
    """A plain function goes as it is, since a cluster has to carry it."""
    bound, facts = choice
    is_plain = isinstance(bound.function, FunctionType) and not (bound.fixed or bound.live or bound.unused)
    function = bound.function if is_plain and all(isinstance(slot, int) for slot in bound.slots) else bound
    declared = Signature.parse(call.declarations).dims if call.declarations else ()
    made_up = [name for name in Signature.parse(facts.declarations).dims if name not in declared]
    return Request(
        function=function, inputs=facts.declarations, shown=facts.convention, reading=facts.reading, made_up=made_up
    )


def _steps(answer: Answer, is_unavoidable: bool = False) -> float:
    signature, programs = answer.signature, (each.program for each in (answer, *answer.others))
    cost = unavoidable_cost(signature) if is_unavoidable else cost_of(signature, *programs)
    return most_steps(cost.orders, answer.typical or ())


def _with_parameters(answer: Answer, call: Call, bound: BoundFunction) -> Answer:
    """So that an export takes what the function takes."""
    flags, parameters = dict(bound.fixed), parameters_of(call.function)
    if parameters and "check" in parameters.parameters and "check" not in call.names.values():
        flags["check"] = parameters.parameters["check"].default  # or the export's own option would take its place
    texts = {
        slot: as_default(value.item() if isinstance(value, np.generic) else value) for slot, value in flags.items()
    }
    listed = [slot for slot in call.names if slot not in texts or texts[slot]]
    fixed = [
        FixedArgument(slot, text)
        if isinstance(slot, str)
        else FixedArgument(call.names[slot], text, listed.index(slot))
        for slot in dict.fromkeys([*call.names, *flags])
        if (text := texts.get(slot))
    ]
    return replace(answer, fixed=tuple(fixed), captured=tuple(as_default(each.value) for each in bound.live))


def _entries(value: Any) -> Any:
    """None if they cannot be read, as on the meta device or under `vmap`."""
    with suppress(RuntimeError, TypeError, OverflowError):
        array = as_array(value)
        return array.astype(float) if array.dtype == object else array
    return None


def _example(signature: Signature, arguments: Sequence[Any], values: Sequence[Any]) -> Example | None:
    """A sparse matrix would have to be made dense."""
    if any(value is None or each.sparse for value, each in zip(values, signature.inputs, strict=True)):
        return None
    arrays = list(map(_entries, values))
    if any(array is None for array in arrays):
        return None
    sizes = signature.sizes_of([x.shape for x in arrays], [int(arguments[place]) for place, _ in signature.integers])
    pairs = zip(signature.inputs, arrays, strict=True)
    return Example([x.reshape(extents(each.shape, sizes)) if each.layout else x for each, x in pairs], sizes)


def _with_gains(answer: Answer, change: Callable[[Gain | None], Gain | None]) -> Answer:
    others = tuple(replace(each, gain=change(each.gain)) for each in answer.others)
    return replace(answer, gain=change(answer.gain), others=others)


def _measured_gain(laps: Sequence[Lap], estimated: Gain | None) -> Gain | None:
    """An order is a matter of proof. A constant factor is one of time, so there the clock has the last word."""
    if estimated == "order" or not laps:
        return estimated
    is_steady = len(laps) >= _STEADY_LAPS and all(lap.lead > _LEAST_LEAD for lap in laps[-_STEADY_LAPS:])
    least = _LEAST_LEAD if estimated == "constant" or is_steady else _SURE_LEAD
    return "constant" if laps[-1].lead > least else "none"
