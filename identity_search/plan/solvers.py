"""Rules that solve for a product with an inverse, in the order that leaves the least to solve for.

`a @ inv(M) @ B` and `a @ solve(M, B)` both become one solution for the vector a, times B. The planner takes an inverse
for a full matrix, so these rules order the few products next to it once more, and the timer judges each order.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import count
from typing import NamedTuple, TypeAlias

from identity_search.ir.cost import amount
from identity_search.ir.graph import postorder
from identity_search.ir.rewrite import Rewrite, Site, Trace, rewrite, rewrite_graph
from identity_search.ir.tree import Tree, with_children
from identity_search.ir.weight import Weight
from identity_search.ops.arithmetic import Combine
from identity_search.ops.entrywise import function_of
from identity_search.ops.library import LibraryCall
from identity_search.ops.linear_algebra import LinearAlgebra
from identity_search.ops.repair import Expanded
from identity_search.ops.solvers import Shifted, Solution
from identity_search.plan.contraction import Contractor, contract
from identity_search.plan.factors import (
    UNIT,
    Factor,
    Nodes,
    apply_operation,
    dims_of,
    on_axes,
    operands_of,
    weighted_sum,
)
from identity_search.plan.systems import System, shifted_system, triangular_system
from identity_search.plan.timing import Timer

DEEPEST = 4
"""Products between an inverse and the step that is ordered again. A diagonal of X·M⁻¹·Xᵀ with two scalings has four."""

LEAST_GAIN = 1.25
"""Of the steps that change. The estimates of two uses of the same LAPACK routines are good to about this."""

_Site: TypeAlias = Site[Tree, Timer]


class _Product(NamedTuple):
    """A weight, times the inverse of a system, times some factors. It is summed over the nodes that its step lacks."""

    system: System
    factors: tuple[Factor, ...] = ()
    weight: Weight = Weight.of(1)


def with_solutions(program: Tree, timer: Timer, trace: Trace) -> Tree:
    """These are as stable as the steps that they replace. Only the outermost sums and products change."""
    return _rewrite([substitute, solve_for_product], program, _is_arithmetic, timer, trace)


def with_shifts(program: Tree, timer: Timer, trace: Trace) -> Tree:
    """The result needs the filter of a form with inverses, so nothing changes below a jump, which that cannot test."""
    return _rewrite([share_eigenvectors], program, _is_smooth, timer, trace)


@rewrite("substitution", "x[i] = (b[i] − Σ_{j<i} L[i,j]·x[j])/L[i,i] solves L·x = b", "L is triangular")
def substitute(step: Tree, site: _Site) -> Tree | None:
    products = _products(step, triangular_system, opens_marks=False)
    return _quickest(step, (each for each in products if each.system.details), site.setting)


@rewrite("solution in place of an inverse", "A⁻¹·B = solve(A, B)", "B is the thinnest of the factors beside A⁻¹")
def solve_for_product(step: Tree, site: _Site) -> Tree | None:
    products = _products(step, lambda matrix: System((on_axes(matrix),), {}), opens_marks=False)
    return _quickest(step, (each for each in products if len(each.system.operands) == 1), site.setting)


@rewrite(
    "one eigendecomposition for all shifts", "(A + α·I)⁻¹ = V·(Λ + α·I)⁻¹·V⁻¹", "A = V·Λ·V⁻¹, with V well conditioned"
)
def share_eigenvectors(step: Tree, site: _Site) -> Tree | None:
    if _function(step) == "det" and (system := shifted_system(step.children[0])):
        operands = system.on_nodes(operands_of(result := on_axes(step))[0].nodes).operands
        return apply_operation(Shifted, operands, result.nodes, function="det").tree
    products = _products(step, shifted_system, opens_marks=True)
    return _quickest(step, (each for each in products if len(each.system.operands) > 1), site.setting)


RULES = (substitute, solve_for_product, share_eigenvectors)


def _rewrite(
    rules: Sequence[Rewrite[Tree, _Site]], program: Tree, is_open: Callable[[Tree], bool], timer: Timer, trace: Trace
) -> Tree:
    """The program stays as it is if it gains nothing as a whole, as where some step still needs the inverse."""
    if timer.lowering.inputs or not any(
        each.operation and each.operation.takes_matrices for each in postorder([program])
    ):
        return program

    def rebuild(step: Tree, children: list[Tree]) -> Tree:
        if not is_open(step):
            return step
        return (
            children[0] if _is_slogdet(step) and children[0] is not step.children[0] else with_children(step, children)
        )

    [after] = rewrite_graph(rules, [program], rebuild, timer, own := Trace())
    if not _gains(after, program, timer):
        return program
    steps = set(postorder([after]))
    trace += (each for each in own if each.after in steps)
    return after


def _is_arithmetic(step: Tree) -> bool:
    moves = step.operation and step.operation.only_moves and not isinstance(step.operation, Expanded)
    return bool(moves or step.rule or isinstance(step.operation, Combine))


def _is_smooth(step: Tree) -> bool:
    if isinstance(step.operation, LibraryCall):
        return _is_slogdet(step)
    jumps = step.operation and step.operation.is_discontinuous and function_of(step) != "sign"
    return step.entries == "number" and not jumps


def _is_slogdet(step: Tree) -> bool:
    return isinstance(step.operation, LibraryCall) and step.operation.call.function.endswith("slogdet")


def _function(step: Tree) -> str | None:
    return step.operation.function if isinstance(step.operation, LinearAlgebra) else None


def _gains(after: Tree, before: Tree, timer: Timer) -> bool:
    both = timer.nanoseconds([after, before])
    return LEAST_GAIN * (both - timer.nanoseconds([before])) < both - timer.nanoseconds([after])


# Finding the products


def _products(step: Tree, system_of: Callable[[Tree], System | None], opens_marks: bool) -> Iterator[_Product]:
    """Each way to read the step as a product with an inverse, on the nodes of its axes and further ones."""
    spare = count(len(step.shape), len(step.shape) + 52)  # no step has more letters

    def around(value: Factor, depth: int) -> Iterator[_Product]:
        operation, operands = value.tree.operation, operands_of(value, next(spare))
        if isinstance(operation, Shifted) and operation.function != "det":
            yield _Product(System(tuple(operands[:3]), {}), tuple(operands[3:]))
        elif isinstance(operation, Solution) and operation.triangle:
            details = {"triangle": operation.triangle, "is_unit": operation.is_unit}
            yield _Product(System((operands[0],), details), (operands[1],))
        elif isinstance(operation, Solution) or _function(value.tree) in ("inv", "solve"):
            if system := system_of(operands[0].tree):
                yield _Product(system.on_nodes(operands[0].nodes), tuple(operands[1:]))
        elif (
            isinstance(operation, Expanded)
            and value.tree is not step
            and (opens_marks or _is_solution(operands[0].tree))
        ):
            yield from around(operands[0], depth)
        elif isinstance(operation, Combine) and len(operands) == 1 and set(operands[0].nodes) == set(value.nodes):
            inner = around(operands[0], depth)
            yield from (each._replace(weight=each.weight * operation.weights[0]) for each in inner)
        elif depth and _is_product(value.tree):
            for place, operand in enumerate(operands):
                others = (*operands[:place], *operands[place + 1 :])
                yield from (each._replace(factors=each.factors + others) for each in around(operand, depth - 1))

    def factors_of(factor: Factor, pair: Nodes) -> list[Factor]:
        is_next = _is_product(factor.tree) and not set(pair).isdisjoint(factor.nodes)
        return operands_of(factor, next(spare)) if is_next else [factor]

    for product in around(on_axes(step), DEEPEST):
        system = product.system
        nodes = [*system.batch, *set(system.pair)]
        if len(set(nodes)) == len(nodes) and all(
            len(set(each.nodes)) == len(each.nodes) for each in system.operands[1:]
        ):
            opened = tuple(part for each in product.factors for part in factors_of(each, system.pair))
            yield from (product._replace(factors=each) for each in dict.fromkeys([product.factors, opened]))


def _is_solution(step: Tree) -> bool:
    """Or its transpose. The filter of a product with it then tests all that its own would."""
    is_moved = isinstance(step.operation, Combine) and step.operation.only_moves
    return isinstance((step.children[0] if is_moved else step).operation, Solution)


def _is_product(step: Tree) -> bool:
    rule = step.rule
    return bool(rule and not (rule.where or rule.new) and len(set(rule.result)) == len(rule.result))


# Ordering them again


def _quickest(step: Tree, products: Iterator[_Product], timer: Timer) -> Tree | None:
    forms = [form for product in products for form in _Orders(product, on_axes(step), timer).forms()]
    best = min(forms, key=lambda form: timer.nanoseconds([form]), default=None)
    return best if best and _gains(best, step, timer) else None


class _Orders:
    def __init__(self, product: _Product, result: Factor, timer: Timer) -> None:
        self._system, self._weight, self._result, self._timer = product.system, product.weight, result, timer
        self._maker = Contractor(())
        self._factors = [self._maker.place(*each) for each in product.factors]
        self._dims = dims_of([*self._system.operands, *self._factors])
        self._kept = {*result.nodes, *self._system.batch}
        self._is_shifted = len(self._system.operands) > 1

    def forms(self) -> Iterator[Tree]:
        rows, columns = self._system.pair
        may_transpose = self._system.details or len(self._system.operands[0].nodes) == 2
        choices = [self._by_forms()] if self._is_shifted else []
        for along, stays in [(rows, columns), (columns, rows)] if may_transpose else [(rows, columns)]:
            if along != stays and along not in self._kept:
                beside = [each for each in self._factors if along in each.nodes]
                choices += [
                    self._by_solving(along, stays, side) for side in (self._joined(along, self._factors), beside)
                ]
        for factors in filter(None, choices):
            value = weighted_sum([(self._weight, self._contract(factors, self._result.nodes))], self._result.nodes)
            yield value.tree

    def _by_solving(self, along: int, stays: int, inner: Sequence[Factor]) -> list[Factor] | None:
        """The factors once the system has been solved for the product of the `inner` ones."""
        if any(stays in each.nodes for each in inner):
            return None
        rest = [each for each in self._factors if each not in inner]
        side = self._along(along, self._contract(inner, {along, *self._kept, *dims_of(rest)}))
        nodes = (*self._system.batch, *(stays if node == along else node for node in side.nodes))
        kind, details = (Shifted, {"function": "solve"}) if self._is_shifted else (Solution, self._system.details)
        return [apply_operation(kind, [*self._system.operands, side], tuple(dict.fromkeys(nodes)), **details), *rest]

    def _by_forms(self) -> list[Factor] | None:
        """With the vectors on both sides in the basis of eigenvectors. Those of the identity give a diagonal."""
        matrix, *numbers = self._system.operands
        (rows, columns), factors, kept = matrix.nodes, self._factors, set(self._kept)
        new = count(max(self._dims) + 1)
        is_closed = rows == columns or any(columns in each.nodes for each in self._joined(rows, factors))
        ends = []
        for node in (rows, columns):
            ends.append(node)
            if node in kept or rows == columns or (node == columns and is_closed and ends[0] == rows):
                ends[-1] = next(new)
                self._dims[ends[-1]] = self._dims[node]
                identity = contract([UNIT], (node, node), self._dims)
                factors, kept = [*factors, identity._replace(nodes=(node, ends[-1]))], kept | {node}
        right, left = (self._joined(end, factors, kept) for end in ends)
        if set(left) & set(right) or set(dims_of([*left, *right])) & set(self._system.batch):
            return None
        sides = [
            self._along(end, self._contract(each, {end, *kept})) for end, each in ((ends[1], left), (ends[0], right))
        ]
        pairs = [set(side.nodes) - set(ends) for side in sides]
        if all(pairs) and pairs[0] != pairs[1]:  # every left vector with every right one is a solution and a product
            return None
        nodes = (*self._system.batch, *(node for node in dims_of(sides) if node not in ends))
        forms = apply_operation(Shifted, [Factor(matrix.tree, tuple(ends)), *numbers, *sides], nodes, function="forms")
        return [forms, *(each for each in factors if each not in left + right)]

    def _joined(self, start: int, factors: Sequence[Factor], kept: Collection[int] = ()) -> list[Factor]:
        """Those that a node reaches through summed nodes, other than the rows and the columns."""
        reached, closed = [start], {*self._kept, *self._system.pair, *kept}
        for node in reached:
            reached += {other for each in factors if node in each.nodes for other in each.nodes} - {*reached, *closed}
        return [each for each in factors if not set(reached).isdisjoint(each.nodes)]

    def _along(self, node: int, value: Factor) -> Factor:
        return value if node in value.nodes else weighted_sum([(1, value)], (*value.nodes, node), self._dims)

    def _contract(self, factors: Sequence[Factor], kept: Collection[int]) -> Factor:
        """The product, summed over all other nodes. The sum that makes the least work comes first."""

        def work(node: int) -> int:
            return amount(tuple(dims_of(each for each in factors if node in each.nodes).values()), self._timer.sizes)

        while summed := [node for node in dims_of(factors) if node not in kept]:
            node = min(summed, key=work)
            touching = [each for each in factors if node in each.nodes]
            others = [each for each in factors if node not in each.nodes]
            factors = [*others, self._maker.eliminate(node, touching, (), self._dims)]
        return self._maker.product(factors, self._dims)
