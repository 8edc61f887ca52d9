"""The rules that a result names and states, because a reader needs them to follow it. All others are plain algebra."""

from typing import Any, cast

from identity_search.algebra.matrices import rules as of_inverses
from identity_search.ir.rewrite import Rewrite
from identity_search.plan.solvers import share_eigenvectors

STATED = cast("tuple[Rewrite[Any, Any], ...]", (*of_inverses.RULES, share_eigenvectors))


def identities_among(*names: str) -> list[Rewrite[Any, Any]]:
    """Each once, in the order of the names."""
    return [rule for name in dict.fromkeys(names) for rule in STATED if rule.name == name]
