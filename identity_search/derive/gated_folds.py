"""An extreme of terms plus the sums between two indices, as a scan. It subtracts no running sums.

max_{j ≤ i} (b[j] + Σ_{j<k≤i} a[k]) is the loop `h = max(h + a[t], b[t])`, and one `Scan` here.
"""

from identity_search.algebra.atoms import IndexAxis, Part
from identity_search.algebra.folds import Fold
from identity_search.algebra.gates import Run, run_of_gates
from identity_search.algebra.scope import IndexScope
from identity_search.derive.form import Derivation, Setting, Solver
from identity_search.ir.answer import Term
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.expression import Index, Node
from identity_search.ir.formula.linear import inequality
from identity_search.ir.formula.rounded import FOLDS, Rounded
from identity_search.ir.formula.scalars import add, multiply
from identity_search.ir.links import Constraint, Gates, nodes_of
from identity_search.ir.monoids import SUM
from identity_search.ir.weight import Weight
from identity_search.plan.factors import Factor, as_number, weighted_sum
from identity_search.plan.fast_sums import extreme_through_gates
from identity_search.plan.placed_links import GATE_NODE


def gated_fold(fold: Fold, scope: IndexScope, setting: Setting, solve: Solver) -> Derivation | None:
    """For a fold to which no law applies. None unless it is such an extreme."""
    terms = _terms_of(fold.body, scope)
    runs = {term: run for term in terms if fold.monoid.selects and (run := _multiple_of_run(term, scope))}
    if len(runs) != 1 or len(fold.tests) != 1 or not (bound := inequality(fold.tests[0])):
        return None
    [run], rest, forms = runs.values(), add(term for term in terms if term not in runs), []
    along, link = scope.node(fold.along), Constraint(scope.on_nodes(bound), ">=")

    def operand(node: Node, index: Index, own: int) -> Factor:
        axes = [axis for axis in scope.axes if axis.variable in node.free]
        forms.append(solve(Part(node, (IndexAxis(index, index.dim), *axes))))
        return as_number(Factor(forms[-1].program, (own, *(scope.node(axis.variable) for axis in axes))))

    others = set(nodes_of(link.form)) - {along}
    if (
        len(others) != 1
        or fold.along in run.gate.free
        or any(each in rest.free for each in set(bound.terms) - {fold.along})
    ):
        return None
    gates = Gates(operand(run.gate, run.along, GATE_NODE), 0, scope.on_nodes(run.low), scope.on_nodes(run.high))
    weights = operand(rest, fold.along, along)
    if not (found := extreme_through_gates(along, others.pop(), link, gates, weights, scope.dims, fold.monoid)):
        return None
    program = weighted_sum([(1, found)], tuple(scope.node(axis.variable) for axis in scope.axes), scope.dims).tree
    return Derivation((Term(Weight.of(1), (program,)),), program, setting.signature.least).built_on(forms)


def _terms_of(node: Node, scope: IndexScope) -> list[Node]:
    """Also of a sum that is compared, and so is kept as typed. Its filter sees to the ties."""
    if isinstance(node := scope.inline_entry(node), Rounded) and node.function in ("add", "subtract"):
        node = FOLDS[node.function](*node.children)
    return [each for term in node.terms for each in _terms_of(term, scope)] if isinstance(node, e.Add) else [node]


def _multiple_of_run(term: Node, scope: IndexScope) -> Run | None:
    """The other factors go into the gates."""
    factors = term.factors if isinstance(term, e.Mul) else (term,)
    for factor in factors:
        if run := run_of_gates(scope.inline_entry(factor), SUM, scope):
            return run._replace(gate=multiply([*(each for each in factors if each is not factor), run.gate]))
    return None
