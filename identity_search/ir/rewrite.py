"""Rewrite rules as data, and the one driver that applies them and records what it applied.

A rule is a function under `@rewrite`. It takes a node, of a formula or of a program, and whatever its pass knows of
that node's surroundings. It returns an equal node, or None where it does not apply:

    @rewrite("reduction of a reduction", "max_i max_j A[i,j] = max_{i,j} A[i,j]", "nothing else reads the inner one")
    def merge_reductions(step: Tree, site: Site) -> Tree | None: ...
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

from identity_search.ir.graph import HasChildren, postorder, transform

N = TypeVar("N")
C = TypeVar("C")
G = TypeVar("G", bound=HasChildren)
S = TypeVar("S")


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


class Site(Generic[G, S]):
    """Where in a graph `rewrite_graph` is. A rule gets the node with its new operands; all here is of the old graph."""

    original: G

    def __init__(self, roots: Sequence[G], setting: S) -> None:
        """`setting` is whatever else the rules of a pass need."""
        self._roots, self.setting = roots, setting

    @cached_property
    def _users(self) -> dict[G, list[G]]:
        users = defaultdict(list)
        for node in postorder(self._roots):
            for child in node.children:
                users[child].append(node)
        return users

    def users(self, node: G) -> list[G]:
        """One that reads the node twice is listed twice."""
        return self._users.get(node, [])

    def is_only_read_by(self, node: G, test: Callable[[G], bool]) -> bool:
        return node not in self._roots and all(map(test, self.users(node)))

    def is_sole_user(self, operand: int) -> bool:
        """Whether nothing else reads the operand at this place."""
        child = self.original.children[operand]
        return len(self.users(child)) == 1 and child not in self._roots


def rewrite_graph(
    rules: Sequence[Rewrite[G, Site[G, S]]],
    roots: Sequence[G],
    rebuild: Callable[[G, list[G]], G],
    setting: S,
    trace: Trace,
) -> list[G]:
    """One pass from the leaves up. Each node is rebuilt on its new operands, and gets the first rule that applies."""
    site = Site(roots, setting)

    def change(node: G, operands: list[G]) -> G:
        site.original, copy = node, rebuild(node, operands)
        return apply_first(rules, copy, site, trace) or copy

    return transform(roots, change)


def rule_names(trace: Iterable[Application]) -> tuple[str, ...]:
    """Each once, in the order of its first use."""
    return tuple(dict.fromkeys(each.rule.name for each in trace))
