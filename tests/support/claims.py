"""Put an answer, true or false, through the check that `find` makes."""

from dataclasses import replace

from programs import multiplied_out

from identity_search.budget import Budget
from identity_search.jobs.find.request import Request
from identity_search.verify.answer import verify_answer

PRIME = 4194301


def target_for(slow, inputs):
    request = Request(slow, inputs=inputs) if isinstance(slow, str) else Request(function=slow, inputs=inputs)
    return request.open(None, 0, Budget(), method="search").target


def claim(slow, fast, inputs, fitted=None):
    """Claim, with no proof, that the program derived for the formula `fast` equals a formula or a target."""
    target = target_for(slow, inputs) if isinstance(slow, str) else slow
    return verify_answer(replace(multiplied_out(fast, inputs), evidence="checked"), target, PRIME, Budget(), fitted)
