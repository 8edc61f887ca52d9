"""A program without the steps that serve only its speed or its digits, for reading.

Sorting changes no value, so it goes. Any centre gives the same value, so it is read as 0 or as the mean, whichever is
shorter: the sum of an array minus its mean is 0, and takes its terms with it.
"""

import math
from collections.abc import Sequence
from itertools import permutations
from typing import TypeAlias

from identity_search.ir.graph import postorder
from identity_search.ir.rewrite import Site, Trace, rewrite, rewrite_graph
from identity_search.ir.tree import ONE, Tree, apply, with_children
from identity_search.ir.weight import Weight
from identity_search.ops.arithmetic import Addend, Combine, Raised, add_up, is_ones, is_shift
from identity_search.ops.comparison import Sorted
from identity_search.ops.contraction import LETTERS, Rule
from identity_search.ops.entrywise import function_of, is_indicator
from identity_search.ops.library import resolve_calls
from identity_search.ops.linear_algebra import LinearAlgebra
from identity_search.ops.moments import GroupCentre, WindowCentre, WindowMoment
from identity_search.ops.reduction import Centre, Reduce
from identity_search.ops.scan import Window
from identity_search.ops.solvers import Solver
from identity_search.plan.contraction import Contractor
from identity_search.plan.factors import apply_operation, dims_of, is_identity, on_axes, operands_of, raise_to

_ONE = Weight.of(1)
_DIAGONAL, _MULTIPLE_OF_IDENTITY = Rule.parse("i->ii"), Rule.parse("->ii")
_Site: TypeAlias = Site[Tree, None]


def simplify_for_reading(programs: Sequence[Tree], trace: Trace) -> list[Tree]:
    """In these, a `Centre` stands for the mean."""
    programs = rewrite_graph([drop_first_centre, show_inverse], resolve_calls(programs, ()), with_children, None, trace)
    choices = [rewrite_graph(RULES, programs, with_children, None, trace)]
    if any(isinstance(step.operation, Centre) for step in postorder(programs)):
        choices.append(rewrite_graph([centre_as_zero, *RULES], programs, with_children, None, trace))
    return min(choices, key=lambda roots: len(postorder(roots)))


def centred_axes(tree: Tree) -> set[int]:
    """If the tree is an array minus its own mean, the axes that the mean is taken over."""
    operation = tree.operation
    if not (isinstance(operation, Combine) and is_shift(tree) and operation.weights[0] == _ONE):
        return set()
    (array, mean), (subscripts, kept) = tree.children, operation.operands
    if not (isinstance(mean.operation, Centre) and mean.children == (array,)):
        return set()
    if mean.operation.result.translate(str.maketrans(mean.operation.operands[0], subscripts)) != kept:
        return set()
    return {axis for axis, letter in enumerate(operation.result) if letter not in kept}


@rewrite("any centre", "a centre may be 0", "the program's value does not depend on it")
def centre_as_zero(step: Tree, site: _Site) -> Tree | None:
    return _zero(step) if isinstance(step.operation, Centre) else None


@rewrite("one centre for two", "(x − c) − mean(y − c) = x − mean(y)")
def drop_first_centre(step: Tree, site: _Site) -> Tree | None:
    if not (isinstance(step.operation, Combine) and step.operation.weights == (_ONE, -_ONE)):
        return None
    near, mean = step.children
    weight, total, _ = _pull_out_weight(Addend(_ONE, mean, ""))
    if not (total.rule and _as_mean(weight, total)):
        return None
    [own] = total.children
    if not (centred_axes(own) and is_shift(near) and near.operation == own.operation):
        return None
    if near.children[1] is not own.children[1] or total.rule.result != _kept_letters(own, total.rule.operands[0]):
        return None
    plain = with_children(total, own.children[:1])
    return with_children(step, [near.children[0], plain if mean is total else with_children(mean, [plain])])


def _kept_letters(centred: Tree, letters: str) -> str:
    return "".join(letter for axis, letter in enumerate(letters) if axis not in centred_axes(centred))


@rewrite("any local centre", "the centre of a window or a group may be 0", "the program's value does not depend on it")
def drop_local_centre(step: Tree, site: _Site) -> Tree | None:
    operation = step.operation
    if not isinstance(operation, WindowMoment):
        return _zero(step) if isinstance(operation, WindowCentre | GroupCentre) else None
    result = on_axes(step)
    arrays = operands_of(result)[::2]
    factors = list(map(raise_to, arrays, (*operation.powers, 1)))
    terms = Contractor(()).product(factors, dims_of(factors))
    details = {"axis": operation.axis, "span": operation.span}
    return apply_operation(Window, [terms], result.nodes, dims_of([result]), **details).tree


@rewrite("no sorting", "Σ_i f(x[π(i)], y[π(i)]) = Σ_i f(x[i], y[i])", "all that lies on the index is sorted alike")
def drop_sorting(step: Tree, site: _Site) -> Tree | None:
    operation = step.operation
    return step.children[0] if isinstance(operation, Sorted) and operation.operands[0] == operation.result else None


@rewrite("multiples of multiples", "a·(b·x) + c·0 = (a·b)·x")
def flatten_sum(step: Tree, site: _Site) -> Tree | None:
    """In a difference, a mean that is taken from an array is marked as one."""
    if not isinstance(operation := step.operation, Combine):
        return None
    given = zip(operation.weights, step.children, operation.operands, strict=True)
    parts = [part for each in given if not _is_zero((part := _pull_out_weight(Addend(*each))).operand)]
    if len(parts) == 2:
        array, other = sorted(parts, key=lambda part: -len(part.subscripts))
        if len(other.subscripts) < len(array.subscripts) and (mean := _as_mean(-other.weight, other.operand)):
            parts = [array, Addend(-_ONE, mean, other.subscripts)]
    flat = _sum_of(parts, operation.result, step)
    return None if flat is step else flat


@rewrite("weights out of a ratio", "(a·x)/(b·y) = (a/b)·(x/y)", "x and y are scalars")
def factor_ratio(step: Tree, site: _Site) -> Tree | None:
    if function_of(step) != "divide" or step.shape:
        return None
    (above, top), (below, bottom) = map(_factor_out_weight, step.children)
    if len(below.parts()) != 1:
        return None
    ratio = _sum_of([Addend(above / below, with_children(step, [top, bottom]), "")], "", step)
    return None if ratio is step else ratio


@rewrite("product with zero", "0·x = 0")
def drop_product(step: Tree, site: _Site) -> Tree | None:
    operation = step.operation
    if step.rule or isinstance(operation, Raised):
        return _zero(step) if any(map(_is_zero, step.children)) else None
    return _zero(step) if operation and operation.sums_locally and _is_zero(step.children[-1]) else None


@rewrite("sum of deviations", "Σ_i (x[i] − mean(x)) = 0")
def drop_deviations(step: Tree, site: _Site) -> Tree | None:
    """Nothing else may depend on the axes of the mean."""
    rule = step.rule
    if rule is None or rule.where:
        return None
    everywhere = "".join(rule.operands) + rule.result
    for child, letters in zip(step.children, rule.operands, strict=True):
        if (axes := centred_axes(child)) and all(everywhere.count(letters[axis]) == 1 for axis in axes):
            return _zero(step)
    return None


@rewrite("product with an inverse", "solve(A, B) = A⁻¹·B")
def show_inverse(step: Tree, site: _Site) -> Tree | None:
    return step.operation.written_out(step) if isinstance(step.operation, Solver) else None


@rewrite("diagonal matrix", "[i = j] = I[i,j], and (d[i] if i = j else 0) = Diag(d)[i,j]")
def show_diagonal(step: Tree, site: _Site) -> Tree | None:
    operation, children = step.operation, step.children
    if not operation or len(step.shape) != 2:
        return None
    if (is_indicator(step) and is_identity(children[0])) or (step.rule == _DIAGONAL and is_ones(children[0])):
        return apply(_MULTIPLE_OF_IDENTITY, ONE, shape=step.shape)
    if function_of(step) == "where" and step.entries == "number" and is_identity(children[0]):
        _, diagonal, rest = children
        if _is_zero(rest) and len(diagonal.shape) < 2:
            return apply(_DIAGONAL if diagonal.shape else _MULTIPLE_OF_IDENTITY, diagonal, shape=step.shape)
    return None


@rewrite("batch of solutions", "Σ_l (T[i]⁻¹)[j,l]·M[i,l] = (T[i]⁻¹·M[i])[j]")
def show_solutions(step: Tree, site: _Site) -> Tree | None:
    rule = step.rule
    if not (rule and rule.is_plain and len(rule.operands) == 2):
        return None
    for (inverse, letters), (side, own) in permutations(zip(step.children, rule.operands, strict=True)):
        if isinstance(inverse.operation, LinearAlgebra) and inverse.operation.function == "inv" and letters[2:]:
            batch, columns, rows = letters[:-2], letters[-2], letters[-1]
            before, summed, after = own.partition(rows)
            if summed and before in (batch, "") and len(after) < 2 and rule.result == batch + columns + after:
                solution = LinearAlgebra((batch + rows + columns, own), rule.result, "solve")
                return apply(solution, *inverse.children, side)
    return None


RULES = (
    drop_local_centre,
    drop_sorting,
    flatten_sum,
    factor_ratio,
    drop_product,
    drop_deviations,
    show_diagonal,
    show_solutions,
)


def _zero(like: Tree) -> Tree:
    return apply(Combine((), LETTERS[: len(like.shape)], ()), shape=like.shape)


def _is_zero(tree: Tree) -> bool:
    return isinstance(tree.operation, Combine) and not tree.children


def _sum_of(parts: Sequence[Addend], subscripts: str, like: Tree) -> Tree:
    if [(part.weight, part.subscripts) for part in parts] == [(_ONE, subscripts)]:
        return parts[0].operand
    return add_up(parts, subscripts, like)


def _pull_out_weight(part: Addend) -> Addend:
    operation = part.operand.operation
    if isinstance(operation, Combine) and operation.operands == (operation.result,):
        return Addend(part.weight * operation.weights[0], part.operand.children[0], part.subscripts)
    return part


def _factor_out_weight(scalar: Tree) -> tuple[Weight, Tree]:
    operation = scalar.operation
    if not isinstance(operation, Combine) or not all(operation.weights):
        return _ONE, scalar
    common = Weight.common(operation.weights)
    parts = [
        Addend(weight / common, child, "") for weight, child in zip(operation.weights, scalar.children, strict=True)
    ]
    return common, _sum_of(parts, "", scalar)


def _as_mean(weight: Weight, tree: Tree) -> Tree | None:
    """`weight * tree`, if that is a mean."""
    rule = tree.rule
    if isinstance(tree.operation, Centre | Reduce):
        return tree if weight == _ONE else None
    if not (rule and rule.summed and rule.is_plain) or rule.new or len(rule.operands) > 1:
        return None
    count = math.prod((Weight.size(tree.dims[letter]) for letter in rule.summed), start=weight)
    return apply(Centre(rule.operands, rule.result), *tree.children) if count == _ONE else None
