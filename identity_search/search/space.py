"""Which trees are worth building: the rules that fit given shapes, and what is known of each result beforehand."""

import itertools
import math
import operator
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from identity_search.ir.cost import amount
from identity_search.ir.signature import Degree, Shape, Signature, Sizes
from identity_search.modular.layout import SizedRule
from identity_search.ops.contraction import LETTERS, Rule
from identity_search.search.probes import Traits

UNTOUCHED = -1
_PRICE_STEPS = 16
"""Prices are integers, this many to a doubling of the cost. Costs within 4% of each other tie."""


class Kind(NamedTuple):
    """What is known of a tree without its values. It decides which rules are worth applying to it."""

    shape: Shape
    degree: Degree
    links: tuple[int, ...]
    """For each axis, which connected part of the tree's diagram it is in, or UNTOUCHED if it only repeats."""
    relations: int
    """How many masks and running sums the tree has. A strict mask directly on an input is not counted."""
    is_input: bool = False


class Space:
    """The trees that some rules can build towards some degrees. Kinds and operations are numbered as they are met."""

    def __init__(self, signature: Signature, costs: dict[Rule, str], traits: Traits, typical: Sizes) -> None:
        self.signature = signature
        self.degrees = traits.degrees
        self.ordered = traits.ordered
        shapes = [signature.result, *(each.shape for each in signature.inputs)]
        self._most_copies = {dim: max(shape.count(dim) for shape in shapes) for dim in traits.separate}
        self.most_axes = max(len(rule.result) for rule in costs) if costs else 0
        """Of any result."""
        self.operations: list[SizedRule] = []
        self.prices: list[int] = []
        """The cost of each operation at the typical sizes, on a logarithmic scale."""
        self.kinds: list[Kind] = []
        self._numbers: dict[Kind, int] = {}
        self._costs = costs
        self._typical = typical
        self.fitting = cache(self._fitting)
        self.inner_product = cache(self._inner_product)
        self.result = cache(self._result)
        self.fits = cache(self._fits)

    @property
    def top_degree(self) -> int:
        """Not counting binary inputs, whose degree values do not show."""
        return max(map(sum, self.degrees), default=0)

    def may_end_at(self, degree: int) -> bool:
        """Whether a complete term can have this total degree."""
        if any(each.binary for each in self.signature.inputs):
            return degree >= min(map(sum, self.degrees))
        return degree in map(sum, self.degrees)

    def number(self, kind: Kind) -> int:
        if kind not in self._numbers:
            self._numbers[kind] = len(self.kinds)
            self.kinds.append(kind)
        return self._numbers[kind]

    def visible(self, degree: Degree) -> Degree:
        """With 0 for each binary input, whose degree no value shows."""
        return tuple(0 if each.binary else power for each, power in zip(self.signature.inputs, degree, strict=True))

    def _fits(self, degree: Degree) -> bool:
        visible = self.visible(degree)
        return any(all(map(operator.le, visible, wanted)) for wanted in self.degrees)

    def _fitting(self, *shapes: Shape) -> list[int]:
        """The operations that take operands of these shapes."""
        start = len(self.operations)
        for rule, cost in self._costs.items():
            dims = rule.bind(shapes) if len(rule.operands) == len(shapes) else None
            if dims is None or (rule.where and dims[rule.where[0]] not in self.ordered):
                continue
            free = [letter for letter in rule.letters if letter not in dims]
            for choice in itertools.product(range(len(self.signature.dims)), repeat=len(free)):
                dims.update(zip(free, choice, strict=True))
                operation = SizedRule(rule, tuple(dims[letter] for letter in rule.letters))
                summed, shape = operation.shape_of(rule.summed), operation.shape
                if any(dim in summed or shape.count(dim) > most for dim, most in self._most_copies.items()):
                    continue
                self._add(operation, cost)
        return list(range(start, len(self.operations)))

    def _inner_product(self, shape: Shape) -> int:
        """The operation that sums the entrywise product of two arrays. It need not be among the rules."""
        letters = LETTERS[: len(shape)]
        self._add(SizedRule(Rule.parse(f"{letters},{letters}->"), shape), letters)
        return len(self.operations) - 1

    def _add(self, operation: SizedRule, cost: str) -> None:
        self.operations.append(operation)
        self.prices.append(round(_PRICE_STEPS * math.log2(amount(operation.shape_of(cost), self._typical))))

    def _result(self, operation: int, *operands: int) -> int | None:
        """The kind of an application, or None if its degree is too high or it has a scalar factor.

        Products of scalars stay out of the bank: terms are formed from its connected trees at the end.
        """
        rule = self.operations[operation].rule
        kinds = [self.kinds[number] for number in operands]
        if any(not kind.shape and any(kind.degree) for kind in kinds):
            return None
        degree = kinds[0].degree if len(kinds) == 1 else tuple(map(operator.add, kinds[0].degree, kinds[1].degree))
        if not self.fits(degree) or (links := _links(rule, tuple(kind.links for kind in kinds))) is None:
            return None
        counted = bool(rule.where and not (kinds[0].is_input and rule.where[1] == "<" and not rule.summed))
        relations = counted + sum(kind.relations for kind in kinds)
        return self.number(Kind(self.operations[operation].shape, degree, links, relations))


class Stages(NamedTuple):
    """Growing parts of a grammar, to be searched in turn."""

    light: dict[Rule, str]
    """Rules that cost no more than reading an operand."""
    compact: dict[Rule, str]
    """And products whose result has no more axes than an operand."""
    flat: dict[Rule, str]
    """And every rule that needs no more axes than the target has."""
    whole: dict[Rule, str]


def stages(signature: Signature, costs: dict[Rule, str]) -> Stages:
    axes = max(2, len(signature.result), *(len(each.shape) for each in signature.inputs))
    flat = {rule: cost for rule, cost in costs.items() if max(map(len, [*rule.operands, rule.result])) <= axes}
    compact = {rule: cost for rule, cost in flat.items() if len(rule.result) <= max(map(len, rule.operands))}
    light = {rule: cost for rule, cost in compact.items() if len(cost) <= max(map(len, rule.operands))}
    return Stages(light, compact, flat, costs)


@cache
def _links(rule: Rule, operands: Sequence[tuple[int, ...]]) -> tuple[int, ...] | None:
    """`Kind.links` of an application. None if it closes a part of the diagram off from the rest, as a scalar factor."""
    joints = [
        {letter for letter, link in zip(letters, links, strict=True) if link == part}
        for letters, links in zip(rule.operands, operands, strict=True)
        for part in set(links) - {UNTOUCHED}
    ]
    joints += [{letter} for letter in rule.result if rule.result.count(letter) > 1]
    if rule.where:
        joints.append(set(rule.where[::2]))
    parts: list[set[str]] = []
    for joint in joints:
        parts = [part for part in parts if not part & joint] + [joint.union(*(part for part in parts if part & joint))]
    if any(part.isdisjoint(rule.result) for part in parts) and (rule.result or len(parts) > 1):
        return None
    first = {x: min(map(rule.result.index, part & set(rule.result))) for part in parts for x in part & set(rule.result)}
    return tuple(first.get(letter, UNTOUCHED) for letter in rule.result)
