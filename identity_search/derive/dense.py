"""A part exactly as it was typed, with an array for every expression and no algebra. The safe route runs this.

`sum(abs(a - b) for a in x for b in x if a > 0)` becomes the n×n differences, their magnitudes, a choice, and two sums.
"""

from collections.abc import Sequence
from functools import cache
from itertools import combinations, pairwise

from identity_search.algebra.atoms import Part
from identity_search.algebra.expander import Expander, Policy
from identity_search.algebra.gates import run_of_gates
from identity_search.algebra.normal_form import PROOF_EFFORT
from identity_search.algebra.ring import NoNormalForm, Ring
from identity_search.algebra.scope import IndexScope
from identity_search.derive.as_typed import as_typed
from identity_search.derive.expanded import plan_expansion
from identity_search.derive.form import Derivation, Setting
from identity_search.derive.policies import unwrap_array
from identity_search.derive.windows import show_windows
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.linear import inequality, within
from identity_search.ir.formula.scalars import conjunction, multiply, negation
from identity_search.ir.monoids import PROD
from identity_search.ops.linear_algebra import LinearAlgebra
from identity_search.plan.contraction import contract
from identity_search.plan.factors import Factor, all_nodes, as_number, operands_of, weighted_sum

MOST_AXES = 10
"""More distinct indices take at least 11¹¹ steps, which is out of reach, and their program takes long to write."""


class Dense:
    def __init__(self, setting: Setting) -> None:
        self._setting = setting
        self.solve = cache(self._solve)

    def _solve(self, part: Part) -> Derivation:
        """Raises `NoNormalForm` for a sum over noise or permutations, or over too many indices at once."""
        part = unwrap_array(part)
        if not e.is_sum(part.node):
            return as_typed(part, self._setting, self.solve, is_verbatim=True)
        if scan := self._scan(part):
            return scan
        total = show_windows(part.node, [])
        assert e.is_sum(total)
        ring = self._setting.ring()
        scope = IndexScope(part.axes, ring)
        conditions = _conditions(total.binder, scope, ring)
        indices = [each for each in total.bound if isinstance(each, e.Index)]
        axes = [*part.axes, *map(scope.__getitem__, indices)]
        if len(axes) > MOST_AXES:
            raise NoNormalForm(f"it loops over more than {MOST_AXES} indices at once")
        dims = {node: axis.dim for node, axis in enumerate(axes)}
        forms, factors = [], []
        for factor in _factors(e.Where(conjunction(conditions), total.body) if conditions else total.body, indices):
            nodes = tuple(node for node, axis in enumerate(axes) if axis.variable in factor.free)
            forms.append(self.solve(Part(factor, tuple(axes[node] for node in nodes))))
            factors.append(as_number(Factor(forms[-1].program, nodes)))
        kept = tuple(range(len(part.axes)))
        if unread := [node for node in dims if node not in kept and all(node not in each.nodes for each in factors)]:
            factors[0] = weighted_sum([(1, factors[0])], (*factors[0].nodes, *unread), dims)
        value = _refine_fit(contract(factors, kept, dims), factors)
        return Derivation((), value.tree, self._setting.signature.least).built_on(forms)

    def _scan(self, part: Part) -> Derivation | None:
        """A sum of terms times the gates that they pass is the loop `h = a[t] * h + b[t]`, which a scan follows."""
        total, ring = part.node, self._setting.ring(PROOF_EFFORT)
        assert e.is_sum(total)
        scope, factors = (
            IndexScope(part.axes, ring),
            total.body.factors if isinstance(total.body, e.Mul) else [total.body],
        )
        scope.enter(total.binder)
        runs = {each: run for each in factors if (run := run_of_gates(each, PROD, scope))}
        ends = {index for run in runs.values() for index in (*run.low.terms, *run.high.terms)}
        terms = [each for each in factors if each not in runs]
        if len(runs) != 1 or any(not (each.free & ends).issubset(total.bound) for each in terms):
            return None
        value = Expander(part, ring, Policy(lambda node, _: node in terms and node.has_input, "kept")).run()
        return plan_expansion(value, part.shape, ring, self._setting, self.solve)


def _conditions(binder: e.Binder, scope: IndexScope, ring: Ring) -> list[Node]:
    """Those that keep a loop's indices, which run over whole axes, to its own values."""
    if isinstance(binder, e.Range):
        scope.enter(binder)
        axis_only = IndexScope((*scope.axes, scope[binder.index]), ring)
        return [each for each in within(binder) if not ((form := inequality(each)) and axis_only.proves(form))]
    if not isinstance(binder, e.Tuples):
        raise NoNormalForm("it has a sum over noise or permutations")
    if binder.increasing:
        return [e.Less(*pair) for pair in pairwise(binder.indices)]
    return [negation(e.Equal(*pair)) for pair in combinations(binder.indices, 2)]


def _refine_fit(fit: Factor, factors: Sequence[Factor]) -> Factor:
    """`lstsq` is read as `pinv(X) @ y`, whose residuals err by the condition number of X. One more step mends that."""
    inverse, *others = factors
    operation = inverse.tree.operation
    if not (isinstance(operation, LinearAlgebra) and operation.function == "pinv" and len(others) == 1):
        return fit
    [matrix], [targets], (*_, columns, rows) = operands_of(inverse), others, inverse.nodes
    if set(all_nodes(factors)) - set(fit.nodes) != {rows} or columns in targets.nodes:
        return fit
    fitted = contract([matrix, fit], tuple(rows if node == columns else node for node in fit.nodes))
    residuals = weighted_sum([(1, targets), (-1, fitted)], fitted.nodes)
    return weighted_sum([(1, fit), (1, contract([inverse, residuals], fit.nodes))], fit.nodes)


def _factors(body: Node, summed: Sequence[e.Index]) -> list[Node]:
    """The last factor apart, so that a matrix product is one. Not so a divisor, or what would move out of the sum."""
    match body:
        case e.Where(test, e.Mul((first, second))) if _is_pseudo_inverse(first) and not test.has_input:
            return [first, e.Where(test, second)]
    if isinstance(body, e.Mul) and not isinstance(body.factors[-1], e.Inverse):
        pair = [multiply(body.factors[:-1]), body.factors[-1]]
        if all(each.free.issuperset(summed) for each in pair):
            return pair
    return [body]


def _is_pseudo_inverse(node: Node) -> bool:
    if isinstance(node, e.Entry) and isinstance(node.array, e.Array):
        return _is_pseudo_inverse(node.array.body)
    return node.label == "pinv"
