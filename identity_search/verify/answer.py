"""Compare the program of an answer with the slow side's own values, before anything is claimed."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TypeAlias

from identity_search.budget import Budget
from identity_search.errors import NotFound
from identity_search.ir.answer import Answer
from identity_search.ir.cost import DEFAULT_SIZE
from identity_search.ir.signature import Sizes
from identity_search.ir.target import Target
from identity_search.verify.fft_check import WithEveryFFT, fft_warnings, takes_fft
from identity_search.verify.program_side import ProgramSide
from identity_search.verify.values.claim import past_poles, require_equal
from identity_search.verify.values.comparison import ValueCheck
from identity_search.verify.values.digits import digit_warnings, gauged_sizes
from identity_search.verify.values.sizes import ValidSizes

Verify: TypeAlias = Callable[..., Answer]
"""`verify_answer`, for the target, prime and budget of one run."""

_UNMEASURED = "This answer is too large to measure its floating-point error. Compare with Fraction inputs."


def verify_answer(answer: Answer, target: Target, prime: int, budget: Budget, fitted: Sizes | None = None) -> Answer:
    """The answer with its `check`, and with its `minimum` raised past the poles of its weights.

    A fit gives the sizes at which it was `fitted`. That of a formula is then stated from the least sizes at which it
    holds, while a function has to agree wherever it has a value.

    Raises Mismatch; BadInput if the slow side has no value anywhere; and NotFound if it cannot be checked.
    """
    with budget.phase("check"):
        budget.report("checking on fresh samples")
        program = ProgramSide(answer)
        region = ValidSizes(past_poles(program.weights, answer.minimum), answer.conditions)
        comparison = ValueCheck(target, program, region, prime, budget, answer.evidence == "proved")
        require_equal(comparison, fitted, may_rise=target.opacity is None)
        answer = replace(answer, minimum=comparison.region.least, check=comparison.record(answer.program.degree))
        return replace(answer, warnings=(*answer.warnings, *fft_warnings(answer, comparison, budget)))


def with_digit_warnings(answer: Answer, target: Target | None, budget: Budget) -> Answer:
    """Run the exported code on floats and on precise numbers, and say where it loses digits that it need not.

    With no target, a loss counts even if the slow form has it too.
    """
    if answer.gain == "none":  # it is the slow form itself
        return answer
    typical = answer.typical or (DEFAULT_SIZE,) * len(answer.minimum)
    program = WithEveryFFT(answer) if takes_fft(answer.program, typical) else ProgramSide(answer)
    with budget.phase("check"), suppress(NotFound):
        region = ValidSizes(answer.minimum, answer.conditions)
        if not (quick := gauged_sizes(program, (target or program).smallest, region, typical)):
            return replace(answer, notes=(*answer.notes, _UNMEASURED))
        found = digit_warnings(program, target, quick, answer.program.degree, budget)
        return replace(answer, warnings=tuple(dict.fromkeys([*answer.warnings, *found])))
    return answer
