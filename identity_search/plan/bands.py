"""Bringing the orders between two nodes onto one key, so that they are a band and need no dominance sum.

Of x[j] < θ(x[i]) and x[i] < θ(x[j]), the second is turned round to x[j] > θ′(x[i]), which holds for the same floats.
"""

from collections.abc import Sequence
from typing import NamedTuple

from identity_search.ir.inequalities import FLIPPED, NEGATED, Sign
from identity_search.ops.arithmetic import Combine
from identity_search.ops.rounded import Threshold
from identity_search.plan.factors import Factor, all_nodes, apply_operation, operands_of, weighted_sum


class KeyTest(NamedTuple):
    """`key sign bound`, with the key at the summed node and the bound at the other."""

    sign: Sign
    key: Factor
    bound: Factor


def on_one_key(tests: Sequence[KeyTest], summed: int, key: Factor | None = None) -> list[KeyTest] | None:
    """The same tests, with one key for all the orders: this one, if it is given. None if they have none."""
    for own in (tests, [_turned_round(test, summed) or test for test in tests]):
        keys = {test.key for test in own if test.sign != "=="}
        if len(keys) == 1 and key in (None, *keys):
            return list(own)
    return None


def band_and_order(tests: Sequence[KeyTest], summed: int) -> list[KeyTest] | None:
    """Of three orders, with two on one key and the other last. None if no two have one key."""
    for other in (test for test in tests if test.sign != "=="):
        if band := on_one_key([test for test in tests if test is not other], summed):
            return [*band, other]
    return None


def _turned_round(test: KeyTest, summed: int) -> KeyTest | None:
    """v − u < c is u − v > −c, in floats too."""
    threshold = test.key.tree.operation
    if not isinstance(threshold, Threshold) or threshold.function != "subtract" or test.sign == "==":
        return None
    limit, key = operands_of(test.key)
    if summed in limit.nodes or FLIPPED[test.sign] not in (threshold.sign, NEGATED[threshold.sign]):
        return None
    operands = [negative(limit), test.bound]
    bound = apply_operation(Threshold, operands, all_nodes(operands), function="subtract", sign=FLIPPED[threshold.sign])
    return KeyTest(test.sign, key, bound)


def negative(value: Factor) -> Factor:
    """A constant stays one."""
    if isinstance(total := value.tree.operation, Combine) and len(total.weights) == 1:
        return weighted_sum([(-total.weights[0], operands_of(value)[0])], value.nodes)
    return weighted_sum([(-1, value)], value.nodes)
