"""What a program does with its inputs, which decides the number types that exported code computes in."""

from collections.abc import Container, Mapping, Sequence
from typing import get_args

from identity_search.ir.graph import postorder
from identity_search.ir.operation import Role
from identity_search.ir.tree import Tree

_RANKS = {role: rank for rank, role in enumerate(get_args(Role))}


def roles_of(roots: Sequence[Tree]) -> dict[Tree, Role]:
    """For each step, the most that any use asks of it. In `sum(x * (g + 1 > h))`, x is a number, g a key, h a label."""
    roles: dict[Tree, Role] = dict.fromkeys(roots, "number")
    for step in reversed(postorder(roots)):
        for place, child in enumerate(step.children):
            assert step.operation
            asked = step.operation.role_of(step, place, roles[step])
            roles[child] = max(roles.get(child, "label"), asked, key=_RANKS.__getitem__)
    return roles


def tie_sensitive(roots: Sequence[Tree]) -> set[Tree]:
    """The steps whose values go on to be compared or rounded, where an error in the last digit changes the result."""
    found: set[Tree] = set()
    for step in reversed(postorder(roots)):
        if step in found or (step.operation and step.operation.is_discontinuous):
            found.update(step.children)
    return found


def compares_fractions(roots: Sequence[Tree]) -> bool:
    """Whether a quotient goes on to be compared or rounded, so that floats could break a tie between integers."""
    operations = [step.operation for step in tie_sensitive(roots) if step.operation]
    return any(each.divides or (each.constants and not each.keeps_integers) for each in operations)


def degree_of_keys(roles: Mapping[Tree, Role]) -> int:
    return max(step.degree for step, role in roles.items() if role != "number")


def keys_stay_integers(roles: Mapping[Tree, Role]) -> bool:
    """Whether the arithmetic on keys gives integers on integers: it does not divide, and meets no other number.

    Nor may it sum products, since CUDA has no product of integer matrices.
    """
    for step, role in roles.items():
        if step.operation and role != "number" and step.entries == "number":
            meets_number = any(roles[child] == "number" and child.degree for child in step.children)
            is_summed = set("".join(step.operation.operands)) > set(step.operation.result)
            sums_products = is_summed and sum(child.entries == "number" for child in step.children) > 1
            if meets_number or sums_products or not step.operation.keeps_integers:
                return False
    return True


def complex_sources(roots: Sequence[Tree], maybe_complex: Container[int]) -> dict[Tree, frozenset[Tree]]:
    """For each step, the inputs and the imaginary unit, of which any makes it complex by being so."""
    sources: dict[Tree, frozenset[Tree]] = {}
    for step in postorder(roots):
        field = step.operation.field if step.operation else None
        if field == "complex" or step.input in maybe_complex:
            sources[step] = frozenset([step])
        elif field == "real" or step.entries != "number":
            sources[step] = frozenset()
        else:
            sources[step] = frozenset().union(*(sources[operand] for operand in step.children))
    return sources


def is_rational(step: Tree) -> bool:
    """Whether this one step keeps fractions as fractions."""
    return step.operation is None or step.operation.is_rational(step)


def is_slow_if_exact(step: Tree) -> bool:
    """Whether this one step would take far longer on Python's integers than a sort: it has a matrix, or fractions."""
    is_matrix = step.entries == "number" and len(step.shape) > 1
    return is_matrix or bool(step.shape and step.operation and step.operation.divides)
