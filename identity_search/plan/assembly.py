"""Making steps, so that equal ones are one object, and joining a product to the sum that follows it."""

from collections import Counter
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


def in_order(result: Step) -> list[Step]:
    """The steps that the result needs, each just before its first use."""
    done: dict[Step, None] = {}
    stack = [(result, iter(result.operands))]
    while stack:
        waiting = next((operand for operand in stack[-1][1] if operand not in done), None)
        if waiting is None:
            done[stack.pop()[0]] = None
        else:
            stack.append((waiting, iter(waiting.operands)))
    return list(done)


def count_uses(steps: Iterable[Step]) -> Counter[Step]:
    return Counter([operand for step in steps for operand in step.operands])


def fused(result: Step) -> Step:
    """The same value, with no array built only to be summed."""
    steps = in_order(result)
    uses = count_uses(steps)
    new: dict[Step, Step] = {}
    for step in steps:
        operands = tuple([new[operand] for operand in step.operands])
        if isinstance(step, Contract):
            alone = len(operands) == 1 and uses[step.operands[0]] == 1
            new[step] = (alone and _joined(step, operands[0])) or Contract(step.shape, step.rule, operands)
        elif isinstance(step, Power):
            new[step] = Power(step.shape, operands[0], step.exponent)
        elif isinstance(step, Combine):
            parts = [Part(weight, operand and new[operand], axes) for weight, operand, axes in step.parts]
            new[step] = Combine(step.shape, tuple(parts))
        else:
            new[step] = step
    return new[result]


def _joined(outer: Contract, inner: Step) -> Contract | None:
    word = outer.rule.operands[0]
    if outer.rule.where or not outer.rule.summed or len(set(word)) < len(word):
        return None
    if isinstance(inner, Power) and inner.exponent == 2:
        return Contract(outer.shape, Rule.parse(f"{word},{word}->{outer.rule.result}"), (inner.base, inner.base))
    if not isinstance(inner, Contract) or inner.rule.where or len(set(inner.rule.result)) < len(word):
        return None
    rename = str.maketrans(word, inner.rule.result)
    if any(letter not in each for letter in outer.rule.summed.translate(rename) for each in inner.rule.operands):
        return None
    rule = Rule.parse(f"{','.join(inner.rule.operands)}->{outer.rule.result.translate(rename)}")
    return Contract(outer.shape, rule, inner.operands)
