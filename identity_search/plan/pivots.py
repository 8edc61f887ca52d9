"""The steps of a form with inverses that its filter answers for: made safe to run, and with their roundings moved.

An inverse amplifies the errors of its matrix, so no step above it can be tested by itself. The form is tested whole.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from identity_search.ir.graph import postorder, transform
from identity_search.ir.monoids import PROD
from identity_search.ir.repair import Repair
from identity_search.ir.signature import Shape, Signature
from identity_search.ir.tree import Tree, apply, with_children
from identity_search.ops.arithmetic import Combine, is_constant
from identity_search.ops.entrywise import function_of, is_indicator
from identity_search.ops.library import LibraryCall
from identity_search.ops.linear_algebra import LinearAlgebra
from identity_search.ops.pivots import Jittered, JitteredInNorm, Normal, SoftAlgebra
from identity_search.ops.reduction import monoid_of
from identity_search.ops.repair import Filter, Parameter, Routine
from identity_search.ops.solvers import Shifted
from identity_search.plan.again import in_wider_numbers
from identity_search.plan.factors import Factor, apply_operation, entrywise, number, on_axes
from identity_search.plan.forward_error import Unbounded, forward_error
from identity_search.plan.hazards import nan_unless_finite, signed_factors, split_arguments
from identity_search.plan.rounding import Region, gauge, is_sum, total
from identity_search.plan.ties import tie_gauges

_ONE_ROUNDING = ("divide", "power")


class TestedForm(NamedTuple):
    results: list[Tree]
    """The value, the magnitude of its errors, and a condition number."""
    again: Routine
    captured: list[Tree]


def tested_form(
    repair: Repair, below: Mapping[Tree, Tree], expansions: Mapping[Tree, Repair], signature: Signature
) -> TestedForm | None:
    """`below` has the steps that it reads, with their filters. The `expansions` inside it get none of their own."""
    if not (own := own_steps(repair, signature)):
        return None
    soft = _soften(own, below, _cut_off_in(repair.typed_steps))
    value, copies = soft[repair.step], {**below, **soft}
    tests = {child for each in soft.values() for child in each.children if isinstance(child.operation, Normal)}
    steps = [each for each in postorder([value]) if each in soft.values() or each in tests]
    conditions = [nan_unless_finite([each for each in postorder([repair.typed or value]) if each.input is not None])]
    for inner in filter(None, map(expansions.get, own)):
        region = Region(soft[inner.step], {copies.get(each, each) for each in inner.atoms}, signature.inputs)
        conditions += _hazards(region, {copies.get(each, each) for each in inner.typed_steps})
    try:
        magnitude = forward_error(steps) or total([])
    except Unbounded:
        magnitude = entrywise("nan_where", entrywise("less", number(0), number(1)), number(0)).tree
    trial, condition = apply(Parameter((), "", "trial", "integer"), shape=()), total(conditions)
    moved = _jitter(steps, trial)

    def in_trial(step: Tree, children: list[Tree]) -> Tree:
        """A filter below may share an inverse, and answers for its own value."""
        return step if isinstance(step.operation, Filter) else moved.get(step) or with_children(step, children)

    moving = set(postorder(moved.values())) - set(postorder([value]))
    again, captured = in_wider_numbers([*transform([value, magnitude], in_trial), condition], signature, moving)
    return TestedForm([value, magnitude, condition], again._replace(places=(trial,)), captured)


def own_steps(repair: Repair, signature: Signature) -> list[Tree]:
    """Those that the part as typed lacks: its sums and products, and all that comes from a pivot."""
    if not repair.pivots:
        return []
    root, typed = repair.step, repair.typed_steps
    steps, pivoted = postorder([root]), set[Tree]()
    for step in steps:
        if step not in typed and ((step.operation and step.operation.takes_matrices) or pivoted & set(step.children)):
            pivoted.add(step)
    summands, wanted, own = Region(root, (), signature.inputs).summands, {root}, []
    for step in reversed(steps):
        operation = step.operation
        if step not in wanted or (step in typed and step is not root) or not operation or step.entries != "number":
            continue
        jumps = isinstance(operation, LibraryCall) or (operation.is_discontinuous and function_of(step) != "sign")
        is_product = function_of(step) in _ONE_ROUNDING or monoid_of(step) == PROD
        if not (jumps or is_constant(step)) and (step in pivoted or summands(step) or is_product):
            own.append(step)
            wanted.update(step.children)
    return own[::-1]


def _soften(steps: list[Tree], below: Mapping[Tree, Tree], cut_off: Shape) -> dict[Tree, Tree]:
    """A copy of each step that gives nan where a pivot is singular. `below` has the copies of what they read."""
    copies: dict[Tree, Tree] = {}
    for step in steps:
        children = [copies.get(child) or below[child] for child in step.children]
        operation = step.operation
        if function_of(step) == "divide" and children[1].degree:
            children[1] = _normal(children[1])
        elif function_of(step) != "abs":  # the logarithm of a determinant is taken before it can underflow
            children = [
                _normal(each) if _may_underflow(each) and each in copies.values() else each for each in children
            ]
        if type(operation) is LinearAlgebra and operation.function in ("inv", "solve"):
            soft = SoftAlgebra(operation.operands, operation.result, operation.function, cut_off)
            copies[step] = apply(soft, *children, shape=step.shape)
        else:
            copies[step] = with_children(step, children)
    return copies


def _jitter(steps: list[Tree], trial: Tree) -> dict[Tree, Tree]:
    """A copy of each step, with each rounding up to it drawn anew in each trial.

    Any change of the operands does that for most. It does not for a term that a larger one absorbs, so sums move too.
    """
    copies: dict[Tree, Tree] = {}
    salts: dict[Tree, int] = {}

    def moved(array: Tree, is_given: bool) -> Tree:
        value, salt = on_axes(array), salts.setdefault(array, len(salts))
        return apply_operation(Jittered, [value, Factor(trial, ())], value.nodes, salt=salt, is_given=is_given).tree

    def operand(child: Tree) -> Tree:
        if child in copies or child.entries != "number" or not child.degree or is_indicator(child):
            return copies.get(child, child)
        return moved(child, is_given=True)

    for step in steps:
        operands = list(map(operand, step.children))
        if isinstance(step.operation, Shifted):
            operands[0] = apply(JitteredInNorm(("ij", ""), "ij"), operands[0], trial)
        copy = with_children(step, operands)
        is_total = isinstance(step.operation, Combine) and len(step.children) > 1
        rounds = is_total or is_sum(step) or function_of(step) == "divide"
        copies[step] = moved(copy, is_given=False) if rounds and step.degree else copy
    return copies


def _hazards(region: Region, typed: Collection[Tree]) -> list[Tree]:
    """The conditions of the functions and comparisons that an expansion has split."""
    return [
        *(gauge("peak_without_nan", each) for each in split_arguments(region, typed)),
        *(gauge("nan_if_negative", each) for each in signed_factors(region, typed)),
        *tie_gauges(region, typed),
    ]


def _cut_off_in(typed: Collection[Tree]) -> Shape:
    """The shape of the matrix of a `pinv` among the steps, if there is one."""
    calls = (step for step in typed if isinstance(step.operation, LinearAlgebra) and step.operation.function == "pinv")
    return tuple(sorted({dim for step in calls for dim in step.shape[-2:]}))


def _normal(step: Tree) -> Tree:
    return apply_operation(Normal, [on_axes(step)], on_axes(step).nodes).tree


def _may_underflow(step: Tree) -> bool:
    """Whether it multiplies many numbers, which a further factor could bring back into range."""
    is_determinant = isinstance(step.operation, LinearAlgebra | Shifted) and step.operation.function == "det"
    return is_determinant or function_of(step) == "power" or monoid_of(step) == PROD
