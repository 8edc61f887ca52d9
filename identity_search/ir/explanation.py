"""The way from a slow side to its answer, as a result keeps it: equal formulas, each with the rules that give it."""

from collections.abc import Iterable
from typing import NamedTuple

from identity_search.ir.rewrite import Application

MORE_TERMS = "more_terms"
"""A sum that is too long to keep ends in `more_terms[101]`."""


class Reason(NamedTuple):
    name: str
    equation: str = ""
    condition: str = ""


class Step(NamedTuple):
    formula: str
    """For the whole array, in the formula language. It may read the parts by their names."""
    reasons: tuple[Reason, ...] = ()
    """Why it equals the formula before it."""


class NamedPart(NamedTuple):
    name: str
    steps: tuple[Step, ...]
    """The first is its definition."""


class Explanation(NamedTuple):
    steps: tuple[Step, ...]
    """Those between the slow side and the answer."""
    closing: tuple[Reason, ...] = ()
    """From the last step to the answer, beside the rules on its program."""
    parts: tuple[NamedPart, ...] = ()
    """Each reads only those before it."""


def reasons_of(trace: Iterable[Application]) -> tuple[Reason, ...]:
    """Each once, in the order of its first use."""
    return tuple(dict.fromkeys(Reason(rule.name, rule.equation, rule.condition) for rule, _, _ in trace))
