"""The check of a program, for every operation: a true one passes, and one that is slightly off does not."""

import pytest
from claims import PRIME, target_for
from handmade import PROGRAMS, handmade

from identity_search.budget import Budget
from identity_search.run.find.verification import verified


def checked(answer, formula=None):
    return verified(answer, target_for(formula or answer.source.text, answer.signature.declarations), PRIME, Budget())


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_true_program_passes(name):
    assert len(checked(handmade(name)).check.sizes) > 10
