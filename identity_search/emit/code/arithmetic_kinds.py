"""What a program does with its inputs, which decides the number types that exported code computes in."""

from collections.abc import Container, Mapping, Sequence
from typing import Literal, TypeAlias

from identity_search.ir.elementary import ELEMENTARY, MATRIX_FUNCTIONS
from identity_search.ir.graph import postorder
from identity_search.ir.operations import COMPARISONS, Combine, Entrywise, Gather, LinearAlgebra, Reduce, Slice
from identity_search.ir.relations import Apply, Comparison, Ranking, Sorted
from identity_search.ir.sparse_steps import GATHERING, function_of
from identity_search.ir.tree import Tree

Role: TypeAlias = Literal["label", "key", "number"]
"""A label is only compared, as it stands. A key is only compared, after rational arithmetic. All else is a number."""

_ROLES: tuple[Role, ...] = ("label", "key", "number")


def roles_of(roots: Sequence[Tree]) -> dict[Tree, Role]:
    """For each step, the most that any use asks of it."""
    roles: dict[Tree, Role] = dict.fromkeys(roots, "number")
    for tree in reversed(postorder(roots)):
        for place, child in enumerate(tree.children):
            roles[child] = max(roles.get(child, "label"), _asked(tree, place, roles[tree]), key=_ROLES.index)
    return roles


def tie_sensitive(roots: Sequence[Tree]) -> set[Tree]:
    """The steps whose values go on to be compared or rounded, where an error in the last digit changes the result."""
    found: set[Tree] = set()
    for tree in reversed(postorder(roots)):
        jumps = getattr(tree.operation, "function", None) in ("floor", "ceil", "sign", *COMPARISONS)
        if jumps or tree in found or isinstance(tree.operation, Comparison | Ranking):
            found.update(tree.children)
    return found


def decay_of(relation: Tree) -> tuple[Tree, ...]:
    """The operands that are not keys of a comparison."""
    operation = relation.operation
    return relation.children[2 * len(operation.signs) :] if isinstance(operation, Comparison) else relation.children


def degree_of_keys(roles: Mapping[Tree, Role]) -> int:
    return max(tree.degree for tree, role in roles.items() if role != "number")


def keys_stay_whole(roles: Mapping[Tree, Role]) -> bool:
    """Whether the arithmetic on keys gives integers on integers: it does not divide, and meets no other number."""
    for tree in (tree for tree, role in roles.items() if role != "number" and tree.entries == "number"):
        operation = tree.operation
        weights = operation.weights if isinstance(operation, Combine) else ()
        polynomials = [weight.as_polynomial() for weight in weights]
        if any(each is None or any(value.denominator > 1 for value in each.values()) for each in polynomials):
            return False
        if getattr(operation, "function", None) in ("divide", "power", "number", *MATRIX_FUNCTIONS):
            return False
        if any(roles[child] == "number" and child.degree for child in tree.children):
            return False
    return True


def complex_sources(roots: Sequence[Tree], maybe_complex: Container[int]) -> dict[Tree, frozenset[Tree]]:
    """For each step, the inputs and the imaginary unit, of which any makes it complex by being so."""
    sources: dict[Tree, frozenset[Tree]] = {}
    for tree in postorder(roots):
        operation = tree.operation
        function = operation.function if isinstance(operation, Entrywise) else None
        if function == "imaginary_unit" or tree.input in maybe_complex:
            sources[tree] = frozenset([tree])
        elif function in ("abs", "real", "imag") or tree.entries in ("whole", "truth"):
            sources[tree] = frozenset()
        else:
            sources[tree] = frozenset().union(*(sources[operand] for operand in decay_of(tree)))
    return sources


def is_rational(tree: Tree) -> bool:
    """Whether this one step keeps fractions as fractions."""
    operation = tree.operation
    if tree.entries == "relation":  # with two exponents, it is not
        return len(decay_of(tree)) < 2
    if not isinstance(operation, Entrywise):
        return True
    if operation.function == "power":
        return tree.children[1].entries == "whole"
    return operation.function not in ELEMENTARY or ELEMENTARY[operation.function].is_rational


def is_slow_if_exact(tree: Tree) -> bool:
    """Whether this one step would take far longer on Python's integers than a sort: it has a matrix, or fractions."""
    operation = tree.operation
    if tree.entries == "number" and len(tree.shape) > 1:
        return True
    if isinstance(operation, Combine):
        return bool(tree.shape) and any(weight.as_polynomial() is None for weight in operation.weights)
    is_quotient = isinstance(operation, Entrywise) and operation.function in ("divide", "power")
    return bool(tree.shape) and (is_quotient or isinstance(operation, LinearAlgebra))


def takes_local_moments(roots: Sequence[Tree]) -> bool:
    """Whether powers of centred data are summed by window or by group, which float32 is too short for.

    One centre serves a whole axis, so these sums cancel wherever the data drift away from it.
    """
    centred = set[Tree]()
    for tree in postorder(roots):
        is_centre = isinstance(tree.operation, Reduce) and tree.operation.function == "centre"
        if is_centre or not centred.isdisjoint(tree.children):
            centred.add(tree)
        is_local = isinstance(tree.operation, Apply) or bool(tree.rule and tree.rule.is_running_sum)
        if is_local and tree.children[-1] in centred and tree.children[-1].degree > 1:
            return True
    return False


def only_moves(tree: Tree) -> bool:
    """Whether the step's entries are those of its first operand."""
    operation = tree.operation
    if isinstance(operation, Combine):
        return len(operation.weights) == 1 and operation.weights[0].as_fraction() == 1
    if rule := tree.rule:
        return len(rule.operands) == 1 and not (rule.summed or rule.where) and len(set(rule.result)) == len(rule.result)
    return isinstance(operation, Slice | Gather | Sorted)


def _asked(tree: Tree, place: int, own: Role) -> Role:
    operation = tree.operation
    if isinstance(operation, Comparison):
        return "label" if place < 2 * len(operation.signs) else "number"
    if isinstance(operation, Ranking) or (isinstance(operation, Entrywise) and operation.function in COMPARISONS):
        return "label"
    if function_of(tree):
        return own if function_of(tree) in GATHERING and place == 0 else "number"
    if not is_rational(tree):
        return "number"
    return own if only_moves(tree) else max(own, "key", key=_ROLES.index)
