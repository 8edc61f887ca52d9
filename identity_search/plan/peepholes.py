"""The savings that show only in a finished program, once it is known which steps are shared.

For one, `sum(A * B)` is planned as a product and then a sum. It leaves here as one step, with no array between them.
"""

from collections import defaultdict
from dataclasses import replace
from itertools import permutations
from typing import Any, TypeAlias

from identity_search.ir.monoids import SUM
from identity_search.ir.rewrite import Site, Trace, rewrite, rewrite_graph
from identity_search.ir.tree import Tree, apply, with_children
from identity_search.ir.weight import Weight
from identity_search.ops.arithmetic import Addend, Combine, add_up
from identity_search.ops.contraction import Rule
from identity_search.ops.entrywise import function_of, is_indicator
from identity_search.ops.powers import MatrixPower
from identity_search.ops.reduction import Reduce
from identity_search.ops.scan import ChunkedScan, Scan, Span
from identity_search.plan.contraction import Contractor
from identity_search.plan.factors import (
    UNIT,
    Factor,
    apply_operation,
    dims_of,
    entrywise,
    is_entrywise,
    is_well_formed,
    number,
    on_axes,
    operands_of,
    reapply,
    weighted_sum,
)

_Site: TypeAlias = Site[Tree, Any]


def apply_peepholes(program: Tree, trace: Trace) -> Tree:
    """Afterwards no rule of a grammar is a running sum, and none only transposes or repeats."""
    return rewrite_graph(RULES, [with_scans(program, trace)], with_children, None, trace)[0]


def with_scans(program: Tree, trace: Trace) -> Tree:
    return rewrite_graph([running_sum_as_scan], [program], with_children, None, trace)[0]


@rewrite("running sum", "Σ_{j≤i} x[j] = Σ_{j≤i−1} x[j] + x[i]")
def running_sum_as_scan(step: Tree, site: _Site) -> Tree | None:
    rule = step.rule
    if not (rule and rule.where and rule.summed):
        return None
    low, sign, _ = rule.where
    span = Span.running(is_forward=low == rule.summed, is_strict=sign == "<")
    return apply(Scan(rule.operands, rule.result, rule.result.index(rule.new), span), *step.children, shape=step.shape)


@rewrite("transpose as a view", "Aᵀ[i,j] = A[j,i]")
def move_without_contracting(step: Tree, site: _Site) -> Tree | None:
    rule = step.rule
    if not (rule and len(rule.operands) == 1 and rule.is_entrywise):
        return None
    return apply(Combine(rule.operands, rule.result, (Weight.of(1),)), *step.children, shape=step.shape)


@rewrite("sum of a product", "Σ_i (x∘y)[i] = Σ_i x[i]·y[i]", "nothing else reads the product")
def merge_contractions(step: Tree, site: _Site) -> Tree | None:
    outer = step.rule
    if not (outer and outer.summed and len(outer.operands) == 1) or outer.where:
        return None
    [letters], [product] = outer.operands, step.children
    inner = product.rule
    if inner is None or inner.where or min(len(set(letters)), len(set(inner.result))) < len(letters):
        return None
    rename = str.maketrans(letters, inner.result)
    is_shared = all(letter in each for letter in outer.summed.translate(rename) for each in inner.operands)
    if not (is_shared and site.is_sole_user(0)):
        return None
    return apply(Rule.parse(f"{','.join(inner.operands)}->{outer.result.translate(rename)}"), *product.children)


@rewrite("reduction of a reduction", "max_i max_j A[i,j] = max_{i,j} A[i,j]", "nothing else reads the inner one")
def merge_reductions(step: Tree, site: _Site) -> Tree | None:
    if not isinstance(outer := step.operation, Reduce) or not outer.can_split(step) or outer.tie in ("first", "last"):
        return None
    [inner] = operands_of(result := on_axes(step))
    if not isinstance(own := inner.tree.operation, Reduce) or not own.can_split(inner.tree):
        return None
    is_same = (own.monoid, own.tie) == (outer.monoid, outer.tie)
    return reapply(outer, operands_of(inner), result.nodes).tree if is_same and site.is_sole_user(0) else None


@rewrite("trace of a power", "Σ_i (Aᵏ)[i,i] = tr(Aᵏ)", "nothing else reads the diagonal")
def trace_power(step: Tree, site: _Site) -> Tree | None:
    if not (step.rule and step.rule.is_plain and len(step.children) == 1):
        return None
    [diagonal] = operands_of(result := on_axes(step))
    if isinstance(diagonal.tree.operation, Combine) and diagonal.tree.operation.weights == (Weight.of(1),):
        [diagonal] = (
            operands_of(diagonal) if len(diagonal.tree.children[0].shape) == len(diagonal.nodes) else [diagonal]
        )
    power = diagonal.tree.operation
    if not isinstance(power, MatrixPower) or power.form != "diagonal" or not site.is_sole_user(0):
        return None
    factors = operands_of(diagonal)
    if sorted(diagonal.nodes) != sorted([*result.nodes, factors[0].nodes[-2]]):
        return None
    return reapply(replace(power, form="trace"), factors, result.nodes, dims_of([result])).tree


@rewrite("chunked scan", "q[i]·Σ_{j≤i} k[j]·v[j]ᵀ = Σ_{j≤i} ⟨q[i], k[j]⟩·v[j]ᵀ, by chunks of positions")
def scan_by_chunks(step: Tree, site: _Site) -> Tree | None:
    for running, query in _contracted_pairs(step):
        if chunked := _chunked_scan(running, query, on_axes(step)):
            return chunked.tree
    return None


@rewrite("diagonal apart", "(D + W)·x = D·x + W·x", "D is diagonal. The sum would be a second matrix to read")
def multiply_around_diagonal(step: Tree, site: _Site) -> Tree | None:
    for matrix, vector in _contracted_pairs(step):
        operation = matrix.tree.operation
        if not isinstance(operation, Combine) or len(matrix.nodes) != 2 or len(vector.nodes) != 1:
            continue
        parts, nodes = operands_of(matrix), on_axes(step).nodes
        is_diagonal = [str(part.tree.rule) == "i->ii" for part in parts]
        if sorted(is_diagonal) != [False, True] or any(len(part.nodes) < 2 for part in parts):
            continue
        maker, dims = Contractor(()), dims_of([matrix])
        products = [
            maker.product([Factor(part.tree.children[0], nodes), Factor(vector.tree, nodes)], dims)
            if diagonal
            else maker.eliminate(vector.nodes[0], [part, vector], (), dims)
            for part, diagonal in zip(parts, is_diagonal, strict=True)
        ]
        return weighted_sum(list(zip(operation.weights, products, strict=True)), nodes).tree
    return None


@rewrite("one running sum for two", "Σ_{j≤i} x[j] = Σ_{j<i} x[j] + x[i]", "the program has the second sum anyway")
def reuse_strict_scan(step: Tree, site: _Site) -> Tree | None:
    scan = step.operation
    if not (isinstance(scan, Scan) and len(step.shape) == 1 and scan.as_rule(step)) or scan.span.is_strict:
        return None
    strict = Scan(scan.operands, scan.result, scan.axis, Span.running(scan.span.is_forward, is_strict=True))
    if not site.users(apply(strict, *site.original.children, shape=step.shape)):
        return None
    parts = (apply(strict, *step.children, shape=step.shape), *step.children)
    return add_up([Addend(Weight.of(1), each, "i") for each in parts], "i", step)


@rewrite("one choice", "[c]·a + [not c]·b = (a if c else b)", "nothing else reads the two terms")
def merge_branches(step: Tree, site: _Site) -> Tree | None:
    if not isinstance(step.operation, Combine) or step.operation.weights != (Weight.of(1),) * 2:
        return None
    branches = filter(None, map(_branch, operands_of(result := on_axes(step))))
    for (condition, holds), (other, fails) in permutations(branches, 2):
        if _is_negation(other, condition) and site.is_sole_user(0) and site.is_sole_user(1):
            choice = entrywise("where", condition, holds, fails)
            return weighted_sum([(1, choice)], result.nodes, dims_of([result])).tree
    return None


@rewrite("distributive law", "A·x + A·y = A·(x + y)", "x and y are smaller than the product, which nothing else reads")
def factor_products(step: Tree, site: _Site) -> Tree | None:
    if not (isinstance(total := step.operation, Combine) and step.shape):
        return None
    parts = [Addend(*each) for each in zip(total.weights, step.children, total.operands, strict=True)]
    alone = {child for at, child in enumerate(step.children) if site.is_sole_user(at)}
    factored = add_up(_factor_out_operand(parts, alone), total.result, step)
    return None if factored is step else factored


RULES = (
    move_without_contracting,
    merge_contractions,
    merge_reductions,
    trace_power,
    scan_by_chunks,
    multiply_around_diagonal,
    reuse_strict_scan,
    merge_branches,
    factor_products,
)


def _contracted_pairs(step: Tree) -> list[tuple[Factor, ...]]:
    """The two operands of a product that sums, in both orders."""
    if not (step.rule and step.rule.summed and len(step.children) == 2):
        return []
    has_candidate = any(isinstance(child.operation, Scan | Combine) for child in step.children)
    return list(permutations(operands_of(on_axes(step)))) if has_candidate else []


def _chunked_scan(running: Factor, query: Factor, result: Factor) -> Factor | None:
    """Rows times a running sum of outer products."""
    scan = running.tree.operation
    if not isinstance(scan, Scan) or scan.decay == "rate" or scan.monoid != SUM or not scan.span.is_running:
        return None
    if running.tree.dims[scan.stays] != running.tree.dims[scan.along]:
        return None
    stays, spare = running.nodes[scan.axis], max(query.nodes + running.nodes) + 1
    summed, (*decay, product) = spare + scan.summed.index(scan.along), operands_of(running, spare)
    inner = set(query.nodes) - set(result.nodes)
    factors, maker, dims = _multiplicands(product), Contractor(()), dims_of([product])
    key = maker.product([each for each in factors if inner.intersection(each.nodes)], dims)
    value = maker.product([each for each in factors if not inner.intersection(each.nodes)], dims)
    is_outer = inner <= set(key.nodes) <= {*query.nodes, summed} and set(value.nodes) - {*query.nodes, summed}
    is_by_position = stays in set(query.nodes) & set(result.nodes) and summed in set(key.nodes) & set(value.nodes)
    if not (is_outer and is_by_position and set(query.nodes) - {stays} <= set(key.nodes)):
        return None
    details = {"axis": result.nodes.index(stays), "span": scan.span, "gating": scan.gating}
    chunked = apply_operation(ChunkedScan, [*decay, query, key, value], result.nodes, {}, **details)
    return chunked if is_well_formed(chunked.tree) else None


def _multiplicands(factor: Factor) -> list[Factor]:
    if factor.tree.rule and is_entrywise(factor.tree) and len(factor.tree.children) == 2:
        return [each for operand in operands_of(factor) for each in _multiplicands(operand)]
    return [factor]


def _branch(factor: Factor) -> tuple[Factor, Factor] | None:
    """The condition outside which it is 0, and its value within."""
    match function_of(factor.tree), operands_of(factor):
        case "where", [condition, value, otherwise] if otherwise == number(0):
            return condition, value
        case "number", [condition] if is_indicator(factor.tree):
            return condition, UNIT
    return None


def _is_negation(first: Factor, second: Factor) -> bool:
    functions, operands = (function_of(first.tree), function_of(second.tree)), operands_of(first)
    if functions == ("at_most", "less") and operands[0].tree.entries == "integer":  # a nan fails both
        return operands[::-1] == operands_of(second)
    if functions == ("unequal", "equal"):
        return operands == operands_of(second)
    return functions[0] == "not" and operands == [second]


def _factor_out_operand(parts: list[Addend], alone: set[Tree]) -> list[Addend]:
    """Add the other operands first, where they are smaller than the product and their weights are integer multiples."""
    given = {part.operand for part in parts}
    for side in (0, 1):
        groups: dict[object, list[Addend]] = defaultdict(list)
        for position, part in enumerate(parts):
            rule, children = part.operand.rule, part.operand.children
            is_product = (
                rule and rule.summed and len(children) == 2 and len(children[1 - side].shape) < len(rule.letters)
            )
            key = (rule, children[side], part.subscripts) if is_product and part.operand in alone else position
            groups[key].append(part)
        parts = [part for group in groups.values() for part in _as_one_product(group, side)]
        alone = alone | {part.operand for part in parts if part.operand not in given}
    return parts


def _as_one_product(group: list[Addend], side: int) -> list[Addend]:
    first = group[0].operand
    if len(group) == 1 or first.rule is None:
        return group
    common = Weight.common(part.weight for part in group)
    subscripts = first.rule.operands[1 - side]
    others = [Addend(part.weight / common, part.operand.children[1 - side], subscripts) for part in group]
    if any(other.weight.as_fraction() is None for other in others):
        return group
    total = add_up(others, subscripts, others[0].operand)
    operands = (total, first.children[1]) if side else (first.children[0], total)
    return [Addend(common, with_children(first, operands), group[0].subscripts)]
