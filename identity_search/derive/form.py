"""One way to compute a part of a formula."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeAlias

from identity_search.algebra.atoms import Atoms, Part
from identity_search.algebra.ring import Ring
from identity_search.algebra.workings import Stage
from identity_search.budget import Budget
from identity_search.ir.answer import Term
from identity_search.ir.explanation import reasons_of
from identity_search.ir.length import Length
from identity_search.ir.repair import Repair
from identity_search.ir.rewrite import Trace, rule_names
from identity_search.ir.signature import Signature, Sizes
from identity_search.ir.tree import Tree
from identity_search.plan.timing import Timer


@dataclass(frozen=True)
class Derivation:
    terms: tuple[Term, ...]
    program: Tree
    minimum: Sizes
    risk: float = 1.0
    """How many times faster than the form as typed it has to be, to be worth the digits that it may lose."""
    cancels: bool = False
    """Whether it, or a part of it, subtracts terms that the formula does not."""
    is_ordered: bool = False
    """Whether it follows the order of positions."""
    ties: tuple[Part, ...] = ()
    """The functions of several indices that could not be split."""
    is_searched: bool = False
    """Whether the search found some part of it."""
    rules: tuple[str, ...] = ()
    """The names of the rules that led to it, each once."""
    atoms: tuple[Tree, ...] = ()
    """Of an expansion: the programs of its atoms."""
    repairs: tuple[Repair, ...] = ()
    """Of a whole formula: one for each part that it computes in another way than as typed."""
    part: Part | None = None
    """What it was chosen for."""
    stages: tuple[Stage, ...] = field(default=(), compare=False, repr=False)
    """What became of the part, in turn."""
    parts: tuple["Derivation", ...] = field(default=(), compare=False, repr=False)
    """Those that its program reads."""

    def after(self, trace: Trace) -> "Derivation":
        """With the rules that were applied before it was derived. If they made its `part`, that becomes a stage."""
        rules = tuple(dict.fromkeys([*rule_names(trace), *self.rules]))
        stages = (Stage(reasons_of(trace), self.part, trace=trace), *self.stages) if self.part else self.stages
        return replace(self, rules=rules, part=None, stages=stages)

    def after_stages(self, *stages: Stage) -> "Derivation":
        return replace(self, stages=(*stages, *self.stages))

    def with_program(self, program: Tree, trace: Trace) -> "Derivation":
        """After rules on its program. Itself, if they have changed nothing."""
        rules = tuple(dict.fromkeys([*self.rules, *rule_names(trace)]))
        return self if program is self.program else replace(self, program=program, rules=rules)

    def built_on(self, parts: Iterable["Derivation"]) -> "Derivation":
        """With the limits, the risks and the rules of the parts that its program reads."""
        forms = [self, *parts]
        return replace(
            self,
            minimum=greatest([each.minimum for each in forms]),
            risk=max(each.risk for each in forms),
            cancels=any(each.cancels for each in forms),
            ties=tuple(tie for each in forms for tie in each.ties),
            is_searched=any(each.is_searched for each in forms),
            rules=tuple(dict.fromkeys(name for each in (*forms[1:], self) for name in each.rules)),
            parts=(*self.parts, *forms[1:]),
        )


Solver: TypeAlias = Callable[[Part], Derivation]


@dataclass(frozen=True)
class Setting:
    """What the derivations of all the parts of one formula share."""

    signature: Signature
    typical: Sizes
    budget: Budget
    conditions: tuple[Length, ...] = ()
    stored: Mapping[int, int] = field(default_factory=dict)
    """The typical stored entries of sparse inputs, by position, where the user gave them."""

    @cached_property
    def timer(self) -> Timer:
        return Timer(self.signature, self.typical, self.stored)

    def ring(self, effort: int | None = None) -> Ring:
        return Ring(Atoms(self.signature), self.budget, effort, self.conditions)


def greatest(minima: Sequence[Sizes]) -> Sizes:
    return tuple(map(max, zip(*minima, strict=True)))
