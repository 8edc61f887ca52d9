"""Compare the program of an answer with the slow side's own values, before anything is claimed."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

from identity_search.budget import Budget
from identity_search.ir.answer import Answer
from identity_search.ir.signature import Sizes
from identity_search.ir.target import Target
from identity_search.verify.fft_check import check_fft
from identity_search.verify.program_side import ProgramSide
from identity_search.verify.values.claim import past_poles, require_equal
from identity_search.verify.values.comparison import ValueCheck
from identity_search.verify.values.sizes import ValidSizes

Verify: TypeAlias = Callable[..., Answer]
"""`verify_answer`, for the target, prime and budget of one run."""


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
        check_fft(answer, comparison, budget)
        return answer
