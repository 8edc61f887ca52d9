"""Making steps, so that equal ones are one object."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from identity_search.model.diagram import Edge
from identity_search.model.rule import Rule
from identity_search.model.signature import Shape
from identity_search.model.tree import Tree, postorder
from identity_search.model.weight import Weight
from identity_search.plan.contraction import make_rule
from identity_search.plan.steps import Combine, Contract, Part, Power, Read, Step

Coefficient = int | Weight
"""Whole numbers stay `int`, which is far quicker to compare and to hash."""


class View(NamedTuple):
    step: Step
    axes: tuple[int, ...]
    """For each axis of the step, the axis of the program's result that it lies along."""


class Assembler:
    def __init__(self, result: Shape, multiply_powers: bool) -> None:
        self._result = result
        self._multiply_powers = multiply_powers
        self._known: dict[tuple[object, ...], Step] = {}

    def lower(self, trees: Iterable[Tree], powers: dict[Tree, tuple[Tree, int]]) -> dict[Tree, Step]:
        """The step for each tree that a `Contractor` made."""
        steps: dict[Tree, Step] = {}
        for tree in postorder(trees):
            if tree.rule is None:
                steps[tree] = self.combine([(1, None)], ()) if tree.input is None else Read(tree.shape, tree.input)
            elif tree.rule.new and not tree.rule.where:
                steps[tree] = Combine(tree.shape, (Part(Weight.of(1), None, ()),))
            elif tree in powers and powers[tree][0] in steps:
                steps[tree] = self.power(steps[powers[tree][0]], powers[tree][1])
            else:
                steps[tree] = self._contract(tree.shape, tree.rule, *(steps[child] for child in tree.children))
        return steps

    def power(self, base: Step, exponent: int) -> Step:
        if exponent == 1:
            return base
        if exponent > 2 and base.shape and self._multiply_powers:
            half, axes = self.power(base, exponent // 2), range(len(base.shape))
            if exponent % 2:
                return self._contract(
                    base.shape, make_rule([axes, axes], axes), self.power(base, exponent // 2 + 1), half
                )
            base, exponent = half, 2
        return self._known.setdefault((base, exponent), Power(base.shape, base, exponent))

    def contract(self, views: Sequence[View], axes: tuple[int, ...], relation: Edge | None = None) -> Step:
        rule = make_rule([view.axes for view in views], axes, relation)
        return self._contract(self._shape(axes), rule, *(view.step for view in views))

    def combine(self, parts: Sequence[tuple[Coefficient, View | None]], axes: tuple[int, ...]) -> Step:
        """The weighted sum, with these axes of the result as its own."""
        if len(parts) == 1 and parts[0][0] == 1 and parts[0][1] and parts[0][1].axes == axes:
            return parts[0][1].step
        key = (axes, *parts)
        if key not in self._known:
            listed = [
                Part(Weight.of(weight), view.step if view else None, tuple(map(axes.index, view.axes if view else ())))
                for weight, view in parts
            ]
            self._known[key] = Combine(self._shape(axes), tuple(listed))
        return self._known[key]

    def _contract(self, shape: Shape, rule: Rule, *operands: Step) -> Step:
        return self._known.setdefault((rule, operands), Contract(shape, rule, operands))

    def _shape(self, axes: tuple[int, ...]) -> Shape:
        return tuple([self._result[axis] for axis in axes])
