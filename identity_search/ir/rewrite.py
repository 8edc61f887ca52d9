"""Rewrite rules as data, and the one driver that applies them and records what it applied.

A rule is a function under `@rewrite`. It takes a node, of a formula or of a program, and whatever its pass knows of
that node's surroundings. It returns an equal node, or None where it does not apply:

    @rewrite("maximum of maxima", "max_i max_j A[i,j] = max_ij A[i,j]", "nothing else reads the inner maxima")
    def merge_reductions(step: Tree, site: Site) -> Tree | None: ...
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

N = TypeVar("N")
C = TypeVar("C")


@dataclass(frozen=True)
class Rewrite(Generic[N, C]):
    name: str
    """Results store it, so no two rules have the same."""
    equation: str
    condition: str
    """Where the equation holds, or where it is worth using. Empty if it always is."""
    attempt: Callable[[N, C], N | None] = field(repr=False)


def rewrite(name: str, equation: str, condition: str = "") -> Callable[[Callable[[N, C], N | None]], Rewrite[N, C]]:
    return lambda attempt: Rewrite(name, equation, condition, attempt)


class Application(NamedTuple):
    rule: Rewrite[Any, Any]
    before: object
    after: object


Trace: TypeAlias = list[Application]
"""In the order in which the rules were applied."""


def apply_first(rules: Sequence[Rewrite[N, C]], node: N, context: C, trace: Trace) -> N | None:
    """The node after the first of the rules that applies to it, which joins the trace. None if none does."""
    for rule in rules:
        if (after := rule.attempt(node, context)) is not None:
            trace.append(Application(rule, node, after))
            return after
    return None


def rule_names(trace: Iterable[Application]) -> tuple[str, ...]:
    """Each once, in the order of its first use."""
    return tuple(dict.fromkeys(each.rule.name for each in trace))
