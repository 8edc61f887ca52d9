import itertools
import operator
import random

from identity_search.algebra.orderings import Ordered, reduced_orderings

KEYS = [(0, (node,)) for node in range(4)]
SIGNS = {"<": operator.lt, "<=": operator.le, "==": operator.eq}


def solutions(facts):
    points = (dict(zip(KEYS, values, strict=True)) for values in itertools.product(range(4), repeat=4))
    return [point for point in points if all(SIGNS[sign](point[low], point[high]) for low, sign, high in facts)]


def test_a_reduction_has_the_same_solutions_and_no_spare_fact():
    rng = random.Random(0)
    for _ in range(150):
        facts = [Ordered(rng.choice(KEYS), rng.choice([*SIGNS, "<="]), rng.choice(KEYS)) for _ in range(4)]
        kept, wanted = reduced_orderings(facts), solutions(facts)
        if kept is None:
            assert not wanted
        else:
            assert solutions(kept) == wanted != []
            assert all(solutions(set(kept) - {fact}) != wanted for fact in kept)
