"""The savings that show only in a finished program, once it is known which steps are shared."""

from collections import defaultdict
from itertools import permutations
from typing import NamedTuple

from identity_search.ir.graph import count_uses, postorder
from identity_search.ir.operations import Combine, Entrywise, Reduce
from identity_search.ir.tree import Tree, apply, rebuilt
from identity_search.ir.weight import Weight
from identity_search.ops.contraction import Rule
from identity_search.plan.factors import (
    UNIT,
    Factor,
    combined,
    dims_of,
    entrywise,
    number,
    on_axes,
    operands_of,
    reworded,
)
from identity_search.plan.restructuring import restructured


class _Addend(NamedTuple):
    weight: Weight
    operand: Tree
    word: str


def tightened(program: Tree) -> Tree:
    """The same value, with no array built only to be summed, and one product for `A @ x + A @ y`.

    Afterwards no rule only transposes or repeats: a `Combine` does that.
    """
    steps = postorder([program])
    uses = count_uses(steps)
    new: dict[Tree, Tree] = {}
    for step in steps:
        rule, operation = step.rule, step.operation
        operands = [new[child] for child in step.children]
        alone = {new[child] for child in step.children if uses[child] == 1}
        if rule and len(operands) == 1 and rule.is_plain and not rule.summed:
            new[step] = apply(Combine(rule.operands, rule.result, (Weight.of(1),)), *operands, shape=step.shape)
        elif rule and len(operands) == len(alone) == 1 and (joined := _joined(rule, operands[0])):
            new[step] = joined
        elif isinstance(operation, Reduce) and alone and (merged := _one_extreme(operation, rebuilt(step, operands))):
            new[step] = merged
        elif other := restructured(rebuilt(step, operands)):
            new[step] = other
        elif (short := _stopping_short(step)) and short in uses:  # one running sum serves both
            addends = (rebuilt(short, operands), *operands)
            new[step] = _sum_of([_Addend(Weight.of(1), each, "i") for each in addends], "i", step)
        elif len(alone) == 2 and (choice := _one_choice(rebuilt(step, operands))):
            new[step] = choice
        elif isinstance(operation, Combine) and step.shape:
            parts = [_Addend(*each) for each in zip(operation.weights, operands, operation.operands, strict=True)]
            new[step] = _sum_of(_distributed(parts, alone), operation.result, step)
        else:
            new[step] = rebuilt(step, operands)
    return new[program]


def _one_extreme(operation: Reduce, step: Tree) -> Tree | None:
    """The maximum of maxima, or the minimum of minima, as one step."""
    [inner] = operands_of(whole := on_axes(step))
    is_same = isinstance(own := inner.tree.operation, Reduce) and own.function == operation.function != "centre"
    return reworded(operation, operands_of(inner), whole.nodes).tree if is_same else None


def _one_choice(step: Tree) -> Tree | None:
    """`(a if c else 0) + (b if not c else 0)` as one step."""
    if not isinstance(step.operation, Combine) or step.operation.weights != (Weight.of(1),) * 2:
        return None
    branches = filter(None, map(_branch, operands_of(whole := on_axes(step))))
    for (condition, holds), (other, fails) in permutations(branches, 2):
        if _is_negation(other, condition):
            return combined([(1, entrywise("where", condition, holds, fails))], whole.nodes, dims_of([whole])).tree
    return None


def _branch(factor: Factor) -> tuple[Factor, Factor] | None:
    """The condition outside which it is 0, and its value within."""
    match _function(factor), operands_of(factor):
        case "where", [condition, value, otherwise] if otherwise == number(0):
            return condition, value
        case "number", [condition] if condition.tree.entries == "truth":
            return condition, UNIT
    return None


def _is_negation(first: Factor, second: Factor) -> bool:
    functions, operands = (_function(first), _function(second)), operands_of(first)
    if functions == ("at_most", "less"):
        return operands[::-1] == operands_of(second)
    if functions == ("unequal", "equal"):
        return operands == operands_of(second)
    return functions[0] == "not" and operands == [second]


def _function(factor: Factor) -> str | None:
    return factor.tree.operation.function if isinstance(factor.tree.operation, Entrywise) else None


def _stopping_short(step: Tree) -> Tree | None:
    """For the running sum of a vector up to and including each place, the one that leaves that place out."""
    rule = step.rule
    if not (rule and rule.where and rule.is_running_sum and rule.where[1] == "<=" and len(rule.letters) == 2):
        return None
    strict = Rule(rule.operands, rule.result, (rule.where[0], "<", rule.where[2]))
    return apply(strict, *step.children, shape=step.shape) if [step.shape] == [c.shape for c in step.children] else None


def _sum_of(parts: list[_Addend], word: str, like: Tree) -> Tree:
    operation = Combine(tuple(part.word for part in parts), word, tuple(part.weight for part in parts))
    return apply(operation, *(part.operand for part in parts), shape=like.shape)


def _distributed(parts: list[_Addend], alone: set[Tree]) -> list[_Addend]:
    """Add the other operands first, where they are smaller than the product and their weights are whole multiples."""
    given = {part.operand for part in parts}
    for side in (0, 1):
        groups: dict[object, list[_Addend]] = defaultdict(list)
        for position, part in enumerate(parts):
            rule, children = part.operand.rule, part.operand.children
            is_product = (
                rule and rule.summed and len(children) == 2 and len(children[1 - side].shape) < len(rule.letters)
            )
            groups[(rule, children[side], part.word) if is_product and part.operand in alone else position].append(part)
        parts = [part for group in groups.values() for part in _as_one_product(group, side)]
        alone = alone | {part.operand for part in parts if part.operand not in given}
    return parts


def _as_one_product(group: list[_Addend], side: int) -> list[_Addend]:
    first = group[0].operand
    if len(group) == 1 or first.rule is None:
        return group
    common = Weight.common(part.weight for part in group)
    word = first.rule.operands[1 - side]
    others = [_Addend(part.weight / common, part.operand.children[1 - side], word) for part in group]
    if any(other.weight.as_fraction() is None for other in others):
        return group
    total = _sum_of(others, word, others[0].operand)
    operands = (total, first.children[1]) if side else (first.children[0], total)
    return [_Addend(common, rebuilt(first, operands), group[0].word)]


def _joined(outer: Rule, inner: Tree) -> Tree | None:
    """A sum of a product, as one step."""
    word, rule = outer.operands[0], inner.rule
    if outer.where or not outer.summed or len(set(word)) < len(word):
        return None
    if rule is None or rule.where or len(set(rule.result)) < len(word):
        return None
    rename = str.maketrans(word, rule.result)
    if any(letter not in each for letter in outer.summed.translate(rename) for each in rule.operands):
        return None
    return apply(Rule.parse(f"{','.join(rule.operands)}->{outer.result.translate(rename)}"), *inner.children)
