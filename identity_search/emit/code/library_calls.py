"""Rules that put a library's own call in place of several steps, just before a program is printed.

`log(abs(det(A)))` is three steps in a stored program, and one call of `slogdet` in its NumPy code. The operations that
these rules make are never stored, and a rule applies only where the language has the call.
"""

import copy
from collections import defaultdict
from typing import TypeAlias

from identity_search.emit.code.arithmetic_kinds import roles_of
from identity_search.emit.code.diagonals import tile_diagonals as tile_diagonals
from identity_search.emit.code.language import Language
from identity_search.emit.code.per_group import compute_per_group
from identity_search.ir.length import Length
from identity_search.ir.rewrite import Site, Trace, rewrite, rewrite_graph
from identity_search.ir.tree import Tree, apply, with_children
from identity_search.ir.weight import Weight
from identity_search.ops.arithmetic import Addend, Combine, Raised, is_ones
from identity_search.ops.comparison import (
    ComparedCount,
    Comparison,
    CountedComparison,
    Presorted,
    is_count,
)
from identity_search.ops.contraction import Rule, Tally
from identity_search.ops.convolution import Convolution, Correlations
from identity_search.ops.entrywise import COMPARISONS, Clip, function_of, is_indicator
from identity_search.ops.factorisation import Factors, factorise
from identity_search.ops.indexing import CyclicSlice, Gather, IdentityMatrix, Positions
from identity_search.ops.library import invokes_slogdet, resolve_calls
from identity_search.ops.linear_algebra import DeterminantSign, LinearAlgebra, LogAbsDeterminant
from identity_search.ops.pivots import Normal
from identity_search.ops.scan import Scan, SpanCount, Window
from identity_search.ops.solvers import Shifted, ShiftedLogAbsDeterminant, Solution
from identity_search.ops.tensor_algebra import TensorAlgebra, TensorLogAbsDeterminant
from identity_search.plan.contraction import contract
from identity_search.plan.factors import (
    Factor,
    apply_operation,
    as_number,
    dims_of,
    is_identity,
    on_axes,
    operands_of,
    reapply,
    weighted_sum,
)
from identity_search.plan.peepholes import running_sum_as_scan

_Site: TypeAlias = Site[Tree, Language]


def to_library_calls(language: Language, trace: Trace) -> list[Tree]:
    """First those that the user typed, if the language has them, and then the rules."""
    resolved = copy.copy(language)
    resolved.written = resolve_calls(language.written, language.calls)
    if "distinct_keys" in language.table and not language.sparse_inputs():
        resolved.written = compute_per_group(resolved.written)
    resolved.written_roles = roles_of(resolved.written)
    return rewrite_graph(RULES, resolved.written, with_children, resolved, trace)


@rewrite("logarithm of a determinant", "log|det A| = slogdet(A)", "the value is not compared")
def use_slogdet(step: Tree, site: _Site) -> Tree | None:
    modulus = _argument(step, "log")
    determinant = modulus and _argument(modulus, "abs")
    if not determinant or not _is_number_in("matrix_log_abs_det", site):
        return None
    operation = determinant.operation
    if isinstance(operation, TensorAlgebra) and operation.function == "tensordet":
        fields = operation.operands, operation.result, operation.function, operation.factors
        return apply(TensorLogAbsDeterminant(*fields), *determinant.children)
    if isinstance(operation, Shifted) and operation.function == "det":
        return apply(ShiftedLogAbsDeterminant(operation.operands, operation.result), *determinant.children)
    if not isinstance(operation, LinearAlgebra) or operation.function != "det":
        return None
    return apply(LogAbsDeterminant(operation.operands, operation.result), *determinant.children)


@rewrite("sign of a determinant", "sign(det A) = slogdet(A)[0]", "the value is not compared")
def use_slogdet_sign(step: Tree, site: _Site) -> Tree | None:
    """A filter's test of the determinant's range becomes one of the sign, which fails only at 0."""
    if not (tested := _argument(step, "sign")) or not _is_number_in("matrix_det_sign", site):
        return None
    determinant = tested.children[0] if isinstance(tested.operation, Normal) else tested
    operation = determinant.operation
    if not isinstance(operation, LinearAlgebra) or type(operation) is not LinearAlgebra or operation.function != "det":
        return None
    sign = apply(DeterminantSign(operation.operands, operation.result), *determinant.children)
    return sign if tested is determinant else with_children(tested, [sign])


@rewrite("clip", "min(max(x, a), b) = clip(x, a, b)", "a and b are scalars, and nothing else reads max(x, a)")
def use_clip(step: Tree, site: _Site) -> Tree | None:
    if not (_is_bound(step, "minimum") and _is_bound(step.children[0], "maximum")):
        return None
    if "clip" not in site.setting.table or not site.is_sole_user(0):
        return None
    floored, highest = operands_of(on_axes(step))
    return apply_operation(Clip, [*operands_of(floored), highest], floored.nodes).tree


@rewrite("square of a sum", "(x + y)·(x + y) = (x + y)²", "nothing else reads the sum, so it needs no array of its own")
def square_in_place(step: Tree, site: _Site) -> Tree | None:
    rule = step.rule
    if not (rule and step.shape and rule.operands == (rule.result,) * 2 and step.children[0] is step.children[1]):
        return None
    base = step.children[0]
    if not isinstance(base.operation, Combine) or base.operation.only_moves or not rule.is_plain:
        return None
    is_own = site.is_only_read_by(site.original.children[0], lambda user: user is site.original)
    if not is_own or not _is_number_in("in_place", site) or site.setting.sparse_inputs():
        return None
    return apply(Raised((rule.result,), rule.result, 2), base)


@rewrite("square of a symmetric matrix", "A·A = A·Aᵀ", "A is symmetric. BLAS then computes only one triangle")
def square_as_gram(step: Tree, site: _Site) -> Tree | None:
    rule = step.rule
    if not (rule and rule.summed and len(step.children) == 2 and step.children[0] is step.children[1]):
        return None
    first, second = rule.operands
    is_square = rule.is_plain and len(first) == len(second) == len(rule.result) == 2 and first[1] == second[0]
    if not (is_square and rule.multiplies_matrices and _is_symmetric(step.children[0], site.setting)):
        return None
    return apply(Rule.parse(f"{first},{second[::-1]}->{rule.result}"), *step.children)


@rewrite("product in its reader's layout", "(A·B)ᵀ = Bᵀ·Aᵀ", "it is only read entry by entry")
def orient_products(step: Tree, site: _Site) -> Tree | None:
    """Two arrays whose rows lie crosswise are added several times slower than two that lie alike."""
    if not (step.operation and step.operation.is_entrywise):
        return None
    result = on_axes(step)
    operands = operands_of(result)
    for place, each in enumerate(operands):
        rule, is_crosswise = each.tree.rule, each.nodes == result.nodes[::-1] and len(each.nodes) == 2
        if rule and rule.is_plain and rule.multiplies_matrices and is_crosswise and site.is_sole_user(place):
            operands[place] = contract(operands_of(each), result.nodes)
    return None if operands == operands_of(result) else reapply(step.operation, operands, result.nodes).tree


@rewrite("identity matrix", "[i = j] = I[i,j]")
def use_identity(step: Tree, site: _Site) -> Tree | None:
    if is_indicator(step) and is_identity(step.children[0]) and "identity" in site.setting.table:
        return apply(IdentityMatrix((), "ij"), shape=step.shape)
    return None


@rewrite("cyclic slice", "x[(s + i) mod n] is x from s on, and then x from its start")
def use_cyclic_slice(step: Tree, site: _Site) -> Tree | None:
    if not isinstance(step.operation, Gather) or "cyclic_slice" not in site.setting.table:
        return None
    result = on_axes(step)
    source, *places = operands_of(result)
    ramps = [each.tree.operation for each in places]
    starts = tuple(ramp.start for ramp in ramps if isinstance(ramp, Positions) and ramp.step == 1 and ramp.result)
    nodes = tuple(node for each in places for node in each.nodes)
    if len(starts) < len(places) or sorted(nodes) != sorted(result.nodes):
        return None
    if nodes != result.nodes and step.entries != "number":  # only numbers can be transposed
        return None
    source = Factor(source.tree, tuple(~axis for axis in range(len(nodes))))
    return weighted_sum(
        [(1, apply_operation(CyclicSlice, [source], nodes, dims_of([result]), starts=starts))], result.nodes
    ).tree


@rewrite("size of a range", "Σ_{a≤j<b} 1 = max(0, min(b, n) − max(a, 0))")
def count_span(step: Tree, site: _Site) -> Tree | None:
    operation = step.operation
    if not (isinstance(operation, Scan | Window) and len(step.children) == len(step.shape) == 1):
        return None
    if not is_ones(ones := step.children[0]):
        return None
    count = apply(SpanCount((), "i", operation.span, Length.of(ones.shape[0])), shape=step.shape)
    return as_number(on_axes(count)).tree


@rewrite("count by comparison", "Σ_{j: u[j]<v[i]} 1 = the rank of v[i] among u")
def count_comparison(step: Tree, site: _Site) -> Tree | None:
    if not is_count(step):
        return None
    result = on_axes(step)
    relation, one = operands_of(result)
    comparison = relation.tree.operation
    assert isinstance(comparison, Comparison)
    if comparison.routines != "band" and site.is_only_read_by(site.original.children[0], is_count):
        counted = CountedComparison(comparison.operands, comparison.result, comparison.signs, comparison.is_sorted)
        relation = relation._replace(tree=apply(counted, *relation.tree.children, shape=relation.tree.shape))
    return as_number(apply_operation(ComparedCount, [relation, one], result.nodes)).tree


@rewrite("sum of counts", "Σ_i number(c[i]) = number(Σ_i c[i])", "c holds conditions or counts, and is only summed")
def sum_as_integers(step: Tree, site: _Site) -> Tree | None:
    if not _is_plain_total(step) or function_of(cast := step.children[0]) != "number":
        return None
    holds_counts = isinstance(cast.children[0].operation, SpanCount | ComparedCount)
    if not (holds_counts or is_indicator(cast)) or not site.is_only_read_by(site.original.children[0], _is_plain_total):
        return None
    result = on_axes(step)
    return as_number(apply_operation(Tally, operands_of(operands_of(result)[0]), result.nodes)).tree


@rewrite("comparison of conditions", "number(c) = number(d) exactly where c = d", "they are only compared so")
def compare_as_booleans(step: Tree, site: _Site) -> Tree | None:
    if not (step.operation and _compares_indicators(step)):
        return None
    if not all(site.is_only_read_by(child, _compares_indicators) for child in site.original.children):
        return None
    result = on_axes(step)
    return reapply(step.operation, [operands_of(each)[0] for each in operands_of(result)], result.nodes).tree


@rewrite("one sort for several comparisons", "sort(u) serves every order that u is a key of", "the keys are vectors")
def share_sorts(step: Tree, site: _Site) -> Tree | None:
    if not _has_plain_orders(step) or "presort_key" not in site.setting.table:
        return None
    is_shared = [len(set(filter(_has_plain_orders, site.users(key)))) > 1 for key in site.original.children]
    pairs = zip(step.children, is_shared, strict=True)
    keys = [apply(Presorted(("i",), "i"), key) if shared else key for key, shared in pairs]
    return with_children(step, keys) if any(is_shared) else None


@rewrite("one factorisation for every use", "A = P·L·U gives each solution with A, its inverse and its determinant")
def share_factors(step: Tree, site: _Site) -> Tree | None:
    if not (kind := _factors_used(step)):
        return None
    matrix = site.original.children[0]
    if len({each for each in site.users(matrix) if _factors_used(each) == kind and each.children[0] is matrix}) < 2:
        return None
    return with_children(step, [factorise(step.children[0], kind), *step.children[1:]])


@rewrite("shared transforms", "Σ_k w_k·(c_k ⋆ x_k) = F⁻¹(Σ_k w_k·F(c_k)·conj F(x_k))", "nothing else reads the terms")
def share_transforms(step: Tree, site: _Site) -> Tree | None:
    if not isinstance(total := step.operation, Combine) or not _is_number_in("lagged_totals", site):
        return None
    groups: dict[object, list[Addend]] = defaultdict(list)
    for at, part in enumerate(map(Addend, total.weights, step.children, total.operands)):
        own, shapes = part.operand.operation, tuple(each.shape for each in part.operand.children[:2])
        if isinstance(own, Convolution) and [lag.inner for lag in own.lags] == [1] and site.is_sole_user(at):
            groups[own.operands[:2], own.result, own.lags, shapes, part.subscripts].append(part)
        else:
            groups[at].append(part)
    parts = [part for group in groups.values() for part in _as_correlations(group)]
    if len(parts) == len(step.children):
        return None
    result = on_axes(step)
    nodes = dict(zip(total.result, result.nodes, strict=True))
    terms = [(part.weight, Factor(part.operand, tuple(map(nodes.__getitem__, part.subscripts)))) for part in parts]
    return weighted_sum(terms, result.nodes, dims_of([result])).tree


RULES = (
    running_sum_as_scan,
    use_slogdet,
    use_slogdet_sign,
    use_clip,
    square_in_place,
    square_as_gram,
    orient_products,
    use_identity,
    use_cyclic_slice,
    count_span,
    count_comparison,
    sum_as_integers,
    compare_as_booleans,
    share_sorts,
    share_factors,
    share_transforms,
    tile_diagonals,
)


def _as_correlations(group: list[Addend]) -> list[Addend]:
    """As one, if their weights are integer multiples of one weight."""
    first = group[0].operand
    if len(group) < 2 or not isinstance(own := first.operation, Convolution):
        return group
    common = Weight.common(part.weight for part in group)
    ratios = [(part.weight / common).as_fraction() or 0 for part in group] if common else [0]
    if not all(ratios) or any(ratio % 1 for ratio in ratios):
        return group
    inner = (getattr(part.operand.operation, "weights", (1,)) for part in group)
    weights = tuple(int(ratio) * weight for ratio, each in zip(ratios, inner, strict=True) for weight in each)
    operation = Correlations(own.operands[:2] * len(weights), own.result, own.lags, weights)
    arrays = (child for part in group for child in part.operand.children)
    return [Addend(common, apply(operation, *arrays, shape=first.shape), group[0].subscripts)]


def _factors_used(step: Tree) -> Factors | None:
    """Those of its first operand, if that is one matrix."""
    operation = step.operation
    if not step.children or len(step.children[0].shape) != 2:
        return None
    if isinstance(operation, Shifted):
        return "eigen"
    if type(operation) is LinearAlgebra:
        return "lu" if operation.function != "pinv" and len(step.shape) < 3 else None
    return "lu" if (isinstance(operation, Solution) and operation.uses_lu) or invokes_slogdet(step) else None


def _is_number_in(spelling: str, site: _Site) -> bool:
    """Whether the language has this spelling, and the step is more than a key, whose rounding has to stay as typed."""
    return spelling in site.setting.table and site.setting.written_roles[site.original] == "number"


def _argument(step: Tree, function: str) -> Tree | None:
    """The operand, if the step applies this function to it as it lies."""
    operation = step.operation
    is_call = operation and function_of(step) == function and operation.operands == (operation.result,)
    return step.children[0] if is_call else None


def _is_bound(step: Tree, function: str) -> bool:
    """Whether it is the `maximum` or the `minimum` of an array of numbers, as that lies, and a scalar."""
    if not (step.operation and function_of(step) == function and step.shape and step.entries == "number"):
        return False
    return step.operation.operands == (step.operation.result, "")


def _is_symmetric(matrix: Tree, language: Language) -> bool:
    """Whether it is a symmetric input or a Gram matrix, or comes from one by squaring."""
    while len(matrix.shape) == 2 and len(set(matrix.children)) == 1:
        if str(matrix.rule) in ("ij,ik->jk", "ij,kj->ik"):
            return True
        if str(matrix.rule) != "ij,jk->ik" and not isinstance(matrix.operation, Raised):
            return False
        matrix = matrix.children[0]
    return matrix.input is not None and language.answer.signature.inputs[matrix.input].symmetric


def _is_plain_total(step: Tree) -> bool:
    """Whether it only sums one array along some axes."""
    rule = step.rule
    return bool(rule and len(rule.operands) == 1 and rule.is_plain and rule.summed and not rule.new)


def _compares_indicators(step: Tree) -> bool:
    return function_of(step) in COMPARISONS and all(is_indicator(child) and child.shape for child in step.children)


def _has_plain_orders(step: Tree) -> bool:
    return isinstance(step.operation, Comparison) and step.operation.has_plain_orders
