"""A program without the steps that serve only its speed or its digits, for reading.

Sorting changes no value, so it goes. Any centre gives the same value, so it is read as 0 or as the mean, whichever is
shorter: the sum of an array minus its mean is 0, and takes its terms with it.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from identity_search.ir.graph import postorder
from identity_search.ir.operations import Combine, Entrywise, Raised, Reduce
from identity_search.ir.relations import Apply, Chunked, Sorted
from identity_search.ir.tree import Tree, apply, rebuilt
from identity_search.ir.weight import Weight
from identity_search.ops.contraction import LETTERS, Rule

_ONE = Weight.of(1)


class _Weighted(NamedTuple):
    weight: Weight
    tree: Tree
    word: str


def simplified(programs: Sequence[Tree]) -> list[Tree]:
    """In these, a `Reduce` to a centre stands for the mean."""
    steps = postorder(programs)
    centres = {step: _zero(step) for step in steps if is_mean(step)}
    choices = [_rewritten(steps, programs, given) for given in ([{}, centres] if centres else [{}])]
    return min(choices, key=lambda roots: len(postorder(roots)))


def is_mean(tree: Tree) -> bool:
    return isinstance(tree.operation, Reduce) and tree.operation.function == "centre"


def is_shifted(tree: Tree) -> bool:
    """Whether it is an array minus a mean, a maximum or a minimum."""
    operation = tree.operation
    is_difference = isinstance(operation, Combine) and len(operation.weights) == 2 and operation.weights[1] == -_ONE
    return is_difference and isinstance(tree.children[1].operation, Reduce) and tree.children[0].shape == tree.shape


def centred_axes(tree: Tree) -> set[int]:
    """If the tree is an array minus its own mean, the axes that the mean is taken over."""
    operation = tree.operation
    if not (isinstance(operation, Combine) and is_shifted(tree) and operation.weights[0] == _ONE):
        return set()
    (array, mean), (word, kept) = tree.children, operation.operands
    if not (mean.operation and is_mean(mean) and mean.children == (array,)):
        return set()
    if mean.operation.result.translate(str.maketrans(mean.operation.operands[0], word)) != kept:
        return set()
    return {axis for axis, letter in enumerate(operation.result) if letter not in kept}


def _rewritten(steps: Sequence[Tree], programs: Sequence[Tree], given: dict[Tree, Tree]) -> list[Tree]:
    new: dict[Tree, Tree] = {}
    for step in steps:
        new[step] = given.get(step) or _simpler(rebuilt(step, [new[child] for child in step.children]))
    return [new[program] for program in programs]


def _simpler(tree: Tree) -> Tree:
    operation, children = tree.operation, tree.children
    match operation:
        case Sorted(operands=[word, *_], result=result) if word == result:
            return children[0]
        case Combine():
            return _simpler_sum(tree, operation)
        case Entrywise(function="divide", result=""):
            return _simpler_ratio(tree)
        case Rule() | Raised() | Apply() | Chunked() if any(map(_is_zero, children)) or _sums_deviations(tree):
            return _zero(tree)
    return tree


def _zero(like: Tree) -> Tree:
    return apply(Combine((), LETTERS[: len(like.shape)], ()), shape=like.shape)


def _is_zero(tree: Tree) -> bool:
    return isinstance(tree.operation, Combine) and not tree.children


def _sum_of(parts: Sequence[_Weighted], word: str, like: Tree) -> Tree:
    if [(part.weight, part.word) for part in parts] == [(_ONE, word)]:
        return parts[0].tree
    operation = Combine(tuple(part.word for part in parts), word, tuple(part.weight for part in parts))
    return apply(operation, *(part.tree for part in parts), shape=like.shape)


def _simpler_sum(tree: Tree, operation: Combine) -> Tree:
    """Without zeros or multiples of multiples. In a difference, a mean that is taken from an array is marked as one."""
    parts = [
        _unscaled(_Weighted(*each)) for each in zip(operation.weights, tree.children, operation.operands, strict=True)
    ]
    parts = [part for part in parts if not _is_zero(part.tree)]
    if len(parts) == 2:
        array, other = sorted(parts, key=lambda part: -len(part.word))
        if len(other.word) < len(array.word) and (mean := _as_mean(-other.weight, other.tree)):
            parts = [array, _Weighted(-_ONE, mean, other.word)]
    return _sum_of(parts, operation.result, tree)


def _unscaled(part: _Weighted) -> _Weighted:
    operation = part.tree.operation
    if isinstance(operation, Combine) and operation.operands == (operation.result,):
        return _Weighted(part.weight * operation.weights[0], part.tree.children[0], part.word)
    return part


def _simpler_ratio(tree: Tree) -> Tree:
    """Of two scalars, with their common weights outside, where they can cancel."""
    (above, top), (below, bottom) = map(_factored, tree.children)
    if len(below.parts()) != 1:
        return tree
    return _sum_of([_Weighted(above / below, rebuilt(tree, [top, bottom]), "")], "", tree)


def _factored(scalar: Tree) -> tuple[Weight, Tree]:
    operation = scalar.operation
    if not isinstance(operation, Combine) or not all(operation.weights):
        return _ONE, scalar
    common = Weight.common(operation.weights)
    parts = [
        _Weighted(weight / common, child, "") for weight, child in zip(operation.weights, scalar.children, strict=True)
    ]
    return common, _sum_of(parts, "", scalar)


def _as_mean(weight: Weight, tree: Tree) -> Tree | None:
    """`weight * tree`, if that is a mean."""
    rule = tree.rule
    if isinstance(tree.operation, Reduce):
        return tree if weight == _ONE else None
    if not rule or not rule.summed or rule.where or rule.new or len(rule.operands) > 1:
        return None
    if any(len(set(word)) < len(word) for word in (*rule.operands, rule.result)):
        return None
    count = math.prod((Weight.size(tree.dims[letter]) for letter in rule.summed), start=weight)
    return apply(Reduce(rule.operands, rule.result, "centre"), *tree.children) if count == _ONE else None


def _sums_deviations(tree: Tree) -> bool:
    """Whether it sums a centred operand along all the axes of its mean, and nothing else depends on them."""
    rule = tree.rule
    if rule is None or rule.where:
        return False
    everywhere = "".join(rule.operands) + rule.result
    return any(
        (axes := centred_axes(child)) and all(everywhere.count(word[axis]) == 1 for axis in axes)
        for child, word in zip(tree.children, rule.operands, strict=True)
    )
