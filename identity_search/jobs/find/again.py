"""Reading a function again inside a call of its identity, for arguments or captured values of another kind."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from identity_search.budget import Budget
from identity_search.errors import IdentitySearchError
from identity_search.ir.answer import Answer
from identity_search.jobs.find.case import Case, export_for, find_case, verify_case
from identity_search.jobs.find.example import fits_declarations, name_arguments
from identity_search.jobs.find.inputs import Call, bind_call, is_live
from identity_search.jobs.find.options import Options
from identity_search.jobs.find.request import Request, Slow
from identity_search.jobs.find.result_types import with_types
from identity_search.jobs.long.job import Job
from identity_search.read.source.bound import Arguments
from identity_search.verify.export.calls import Autocast

_MOST_SECONDS = 20.0
"""A usual reading takes a second or two."""
_WIDE = ("float", "bfloat", "complex", "int64")


def read_again(
    first: Call, arguments: Arguments, autocast: Autocast, known: Sequence[Case], is_unchanged: bool
) -> Case:
    """`known` starts with the first case, and `is_unchanged` says that its flags, constants and shapes hold.

    No search runs. If the function cannot be read, the case says why it has to run itself.
    """
    budget, call = Budget(_MOST_SECONDS), Call(first.function, arguments, name_arguments(first.function, arguments))
    bound, original = bind_call(call), known[0]
    before = {each.place: each.value for each in original.function.lookups}
    integers = [each for each in bound.lookups if type(each.value) is int and each.way != "state"]
    varying = {each.place for each in integers if type(old := before.get(each.place)) is int and old != each.value}

    def solve(request: Request, sizes: dict[str, int]) -> tuple[Slow, Answer]:
        job = Job(request, "derive", None, None)
        slow = job.open(None, 0, budget)
        for answer in (case.answer for case in known):
            if answer and _is_answer_to(slow, answer):
                return slow, with_types(
                    slow.complete_answer(replace(answer, mismatch=None)), slow, request.loaded_function, budget
                )
        return slow, job.answer(slow, replace(Options.choose(sizes=sizes), is_brief=True), budget)

    is_as_declared = tuple(arguments) == original.function.slots and fits_declarations(
        arguments.values(), first.declarations
    )
    try:
        return find_case(
            call._replace(declarations=first.declarations if is_as_declared else ()), solve, autocast, budget, varying
        )
    except IdentitySearchError as error:
        reason = str(error).splitlines()[0]
    with suppress(IdentitySearchError):
        if is_unchanged and (case := _by_values(call, original, autocast)):
            return case
    return Case(replace(bound, unused=tuple(filter(is_live, bound.lookups))), obstacle=reason)


def _by_values(call: Call, original: Case, autocast: Autocast) -> Case | None:
    """The first program on arguments for which the function cannot be read, as NumPy's code cannot on tensors.

    Small samples do not show where narrow integers wrap, nor what a mask does with other numbers.
    """
    assert original.answer
    answer = replace(original.answer, excludes=("nan", "inf"))
    case = verify_case(call, original.function, answer, original.convention, autocast, Budget(_MOST_SECONDS))
    if case.pace is None:  # the function does not take such arguments, so there is nothing to differ from
        return replace(case, export=export_for(original.answer, case.convention))
    pairs = zip(case.convention, original.convention, strict=True)
    is_wide = all(new.dtype == old.dtype or (old.dtype != "bool" and new.dtype.startswith(_WIDE)) for new, old in pairs)
    return case if is_wide else None


def _is_answer_to(slow: Slow, answer: Answer) -> bool:
    readings = [(each.target.signature, each.source.reading) for each in (slow, *slow.others)]
    return readings == [(each.signature, each.source.reading) for each in (answer, *answer.others)]
