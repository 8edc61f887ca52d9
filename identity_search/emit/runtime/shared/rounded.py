"""Arithmetic as Python types it, and the floats at which a test on such arithmetic turns."""

import math
from collections.abc import Callable
from typing import Any

from identity_search.emit.runtime import Array, xp
from identity_search.emit.runtime.arrays.arithmetic import is_float
from identity_search.emit.runtime.arrays.surds import exact_roots


def as_literal(top: int, bottom: int, one: Array) -> Any:
    return top / bottom


def divisor(x: Array) -> Array:
    return x


def nudge_key(key: Array, step: Callable[[Array], Array], sign: str, bound: Array) -> Array:
    """The θ with which `step(u) sign bound` holds exactly where `u sign θ` does. The key is within two floats of it."""

    def is_like_key(u: Array) -> Array:
        value = step(u)
        if "=" in sign:
            return value <= bound if sign[0] == "<" else value >= bound
        return ~(value < bound if sign == "<" else value > bound)

    return move_to_turn(key, is_like_key, far_end(key, sign))


def step_to_turn(key: Array, is_like_key: Callable[[Array], Array], outward: Array) -> Array:
    """The last float on the way outward at which the test holds, within two floats of the key."""
    for _ in range(2):
        further = xp.nextafter(key, outward)
        key = xp.where(is_like_key(further), further, key)
    for _ in range(2):
        key = xp.where(is_like_key(key), key, xp.nextafter(key, -outward))
    return key


move_to_turn = step_to_turn


def far_end(like: Array, sign: str) -> Array:
    """The infinity on the side of θ where `u sign θ` is not what it is at θ."""
    return xp.full((), -math.inf if sign in ("<", ">=") else math.inf, dtype=like.dtype, device=like.device)


def subtract_threshold(sign: str, bound: Array, v: Array) -> Array:
    """For u - v. That is rounded to the bound from half its last place away, which may be many of the key's."""
    if not is_float(key := v + bound):
        return key
    bound = bound + xp.zeros((), dtype=key.dtype, device=key.device)
    slack = (xp.nextafter(bound, far_end(key, sign)) - bound) / 2
    return nudge_key(key + slack, lambda u: u - v, sign, bound)


def multiply_threshold(sign: str, bound: Array, factor: Array) -> Array:
    """No key is asked for where the factor is 0."""
    key = bound / divisor(factor + (factor == 0)) * (factor > 0)
    return nudge_key(key, lambda u: u * factor, sign, bound) if is_float(key) else key


def divide_threshold(sign: str, bound: Array, by: Array) -> Array:
    key = bound * by
    return nudge_key(key, lambda u: u / abs(by), sign, bound) if is_float(key) else key


def square_threshold(sign: str, bound: Array, root: Array) -> Array:
    if not is_float(bound := bound + 0 * root):
        return root
    return nudge_key(abs(bound) ** 0.5, lambda u: u * u, sign, bound)


def root_threshold(sign: str, bound: Array, one: Array) -> Array:
    """For u * abs(u), so that a negative bound has one too."""
    if not is_float(bound := bound * one):
        return exact_roots(bound)
    return nudge_key(xp.sign(bound) * abs(bound) ** 0.5, lambda u: u * abs(u), sign, bound)
