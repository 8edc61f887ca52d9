"""A program without the steps that serve only its speed or its digits, for reading.

Sorting changes no value, so it goes. Any centre gives the same value, so it is read as the mean, and then the sum of a
centred array is 0 and takes its terms with it.
"""

import math
from collections.abc import Sequence

from identity_search.model.operations import Combine, Raised, Reduce
from identity_search.model.relations import Apply, Chunked, Sorted
from identity_search.model.rule import Rule
from identity_search.model.tree import Tree, apply, postorder, rebuilt
from identity_search.model.weight import Weight

_ONE = Weight.of(1)


def simplified(programs: Sequence[Tree]) -> list[Tree]:
    new: dict[Tree, Tree] = {}
    for tree in postorder(programs):
        new[tree] = _simpler(rebuilt(tree, [new[child] for child in tree.children]))
    return [new[program] for program in programs]


def is_mean(tree: Tree) -> bool:
    return isinstance(tree.operation, Reduce) and tree.operation.function == "centre"


def is_zero(tree: Tree) -> bool:
    return isinstance(tree.operation, Combine) and not tree.children


def centred_axes(tree: Tree) -> set[int]:
    """If the tree is an array minus its own mean, the axes that the mean is taken over."""
    operation = tree.operation
    if not (isinstance(operation, Combine) and operation.weights == (_ONE, -_ONE) and is_mean(tree.children[1])):
        return set()
    (array, mean), (word, kept) = tree.children, operation.operands
    assert mean.operation
    rename = str.maketrans(mean.operation.operands[0], word) if mean.children == (array,) else None
    if rename is None or mean.operation.result.translate(rename) != kept or len(word) < len(operation.result):
        return set()
    return {axis for axis, letter in enumerate(operation.result) if letter not in kept}


def _simpler(tree: Tree) -> Tree:
    operation, children = tree.operation, tree.children
    match operation:
        case Sorted(operands=[word, *_], result=result) if word == result:
            return children[0]
        case Combine():
            return _simpler_sum(tree, operation)
        case Rule() | Raised() | Apply() | Chunked() if any(map(is_zero, children)) or _sums_deviations(tree):
            return apply(Combine((), operation.result, ()), shape=tree.shape)
    return tree


def _simpler_sum(tree: Tree, operation: Combine) -> Tree:
    """Without its zeros. In a difference the array comes first, and a mean that is taken from it is marked as one."""
    parts = [
        part for part in zip(operation.weights, tree.children, operation.operands, strict=True) if not is_zero(part[1])
    ]
    if len(parts) == 2:
        (unit, array, word), (weight, other, kept) = sorted(parts, key=lambda part: -len(part[2]))
        if unit == _ONE and (mean := _as_mean(-weight, other, array)):
            parts = [(unit, array, word), (-_ONE, mean, kept)]
    weights, words = tuple(weight for weight, _, _ in parts), tuple(word for _, _, word in parts)
    if weights == (_ONE,) and words == (operation.result,):
        return parts[0][1]
    return apply(Combine(words, operation.result, weights), *(child for _, child, _ in parts), shape=tree.shape)


def _as_mean(weight: Weight, tree: Tree, array: Tree) -> Tree | None:
    """`weight * tree`, if that is a mean of the array."""
    operation = tree.operation
    if isinstance(operation, Combine) and operation.operands == (operation.result,):
        return _as_mean(weight * operation.weights[0], tree.children[0], array)
    if tree.children != (array,):
        return None
    if is_mean(tree):
        return tree if weight == _ONE else None
    if not (isinstance(operation, Rule) and _only_sums(operation)):
        return None
    count = math.prod((Weight.size(tree.dims[letter]) for letter in operation.summed), start=weight)
    return apply(Reduce(operation.operands, operation.result, "centre"), array) if count == _ONE else None


def _only_sums(rule: Rule) -> bool:
    words = (*rule.operands, rule.result)
    return bool(rule.summed) and not rule.where and not rule.new and all(len(set(word)) == len(word) for word in words)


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
