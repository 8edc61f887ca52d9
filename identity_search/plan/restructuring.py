"""Two contractions that need no large intermediate array, done without it."""

from identity_search.ir.length import Length
from identity_search.ir.operations import Combine
from identity_search.ir.relations import Apply, Band, Bound, Chunked
from identity_search.ir.tree import Tree, apply
from identity_search.plan.contraction import Contractor
from identity_search.plan.factors import Factor, combined, dims_of, is_entrywise, on_axes, operands_of, operated


def restructured(step: Tree) -> Tree | None:
    if step.rule is None or len(step.children) != 2 or not step.rule.summed:
        return None
    whole = on_axes(step)
    first, second = operands_of(whole)
    for large, other in ((first, second), (second, first)):
        if new := _chunked(large, other, whole) or _around_diagonal(large, other, whole):
            return combined([(1, new)], whole.nodes).tree
    return None


def _chunked(running: Factor, query: Factor, whole: Factor) -> Factor | None:
    """Rows times a running sum of outer products."""
    spare = max(query.nodes + running.nodes) + 1
    relation, product = _running_sum(running, spare) or (None, None)
    if relation is None or product is None:
        return None
    *_, stays, summed = relation.nodes
    inner = set(query.nodes) - set(whole.nodes)
    factors, maker, dims = _multiplicands(product), Contractor(()), dims_of([product])
    key = maker.product([each for each in factors if inner.intersection(each.nodes)], dims)
    value = maker.product([each for each in factors if not inner.intersection(each.nodes)], dims)
    is_outer = inner <= set(key.nodes) <= {*query.nodes, summed} and set(value.nodes) - {*query.nodes, summed}
    if (
        not is_outer
        or stays not in set(query.nodes) & set(whole.nodes)
        or summed not in set(key.nodes) & set(value.nodes)
    ):
        return None
    if not set(query.nodes) - {stays} <= set(key.nodes) or inner.intersection(relation.nodes):
        return None
    return operated(Chunked, [relation, query, key, value], whole.nodes)


def _running_sum(factor: Factor, spare: int) -> tuple[Factor, Factor] | None:
    """The relation and the operand, if this is a running sum along one dimension that ends at i or beside it."""
    rule, operands = factor.tree.rule, operands_of(factor, spare)
    if rule and rule.where and rule.is_running_sum:
        low, sign, _ = rule.where
        stays, is_forward = factor.nodes[rule.result.index(rule.new)], low == rule.summed
        bound = Bound(Length(offset=int(is_forward == (sign == "<="))), 1)
        band = Band((), "ij", None, bound) if is_forward else Band((), "ij", bound, None)
        return Factor(apply(band, shape=(dims_of([factor])[stays],) * 2), (stays, spare)), operands[0]
    if isinstance(factor.tree.operation, Apply) and isinstance(own := operands[0].tree.operation, Band):
        is_square = operands[0].tree.shape[-1] == operands[0].tree.shape[-2] and len(own.operands) < 2
        if is_square and any({own.low, own.high} == {None, Bound(Length(offset=offset), 1)} for offset in (0, 1)):
            return operands[0], operands[1]
    return None


def _multiplicands(factor: Factor) -> list[Factor]:
    if factor.tree.rule and is_entrywise(factor.tree) and len(factor.tree.children) == 2:
        return [each for operand in operands_of(factor) for each in _multiplicands(operand)]
    return [factor]


def _around_diagonal(matrix: Factor, vector: Factor, whole: Factor) -> Factor | None:
    """(D − W)·x as D·x − W·x, for a diagonal D. The difference would be a second matrix, read as often as W."""
    operation = matrix.tree.operation
    if not isinstance(operation, Combine) or len(matrix.nodes) != 2 or len(vector.nodes) != 1:
        return None
    parts = operands_of(matrix)
    is_diagonal = [bool(part.tree.rule and str(part.tree.rule) == "i->ii") for part in parts]
    if len(parts) != 2 or sorted(is_diagonal) != [False, True] or any(len(part.nodes) < 2 for part in parts):
        return None
    maker, dims = Contractor(()), dims_of([matrix])
    products = [
        maker.product([Factor(part.tree.children[0], whole.nodes), Factor(vector.tree, whole.nodes)], dims)
        if diagonal
        else maker.eliminate(vector.nodes[0], [part, vector], (), dims)
        for part, diagonal in zip(parts, is_diagonal, strict=True)
    ]
    return combined(list(zip(operation.weights, products, strict=True)), whole.nodes)
