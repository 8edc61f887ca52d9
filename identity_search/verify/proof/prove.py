"""What the algebra can tell of whether two formulas, or a formula and a saved result, are equal."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from identity_search.algebra.atoms import Atoms
from identity_search.algebra.folds import separate_folds
from identity_search.algebra.generating.enumeration import as_choices, visit_states
from identity_search.algebra.generating.linearity import is_beyond_ring
from identity_search.algebra.generating.rules import enumerate_sums, sum_out
from identity_search.algebra.normal_form import PROOF_EFFORT, NoNormalForm, NormalForm, formula_as_part, normal_form
from identity_search.algebra.ring import Ring
from identity_search.algebra.scope import IndexScope
from identity_search.algebra.separation import split_products
from identity_search.algebra.thresholds import undo_squares
from identity_search.budget import Budget
from identity_search.ir.answer import Answer
from identity_search.ir.diagram import AT_MOST, LESS, Diagram, Expansion, expand_terms
from identity_search.ir.formula.expression import Formula, Inverse, Node, is_fold
from identity_search.ir.formula.fault import Fault
from identity_search.ir.formula.gradients import values_only
from identity_search.ir.graph import postorder
from identity_search.ir.meaning import meaning
from identity_search.ir.signature import Sizes
from identity_search.ir.tree import Tree, is_of_rules
from identity_search.ir.weight import Weight
from identity_search.ops.library import library_calls_in
from identity_search.read.library.softmax import drop_shifts
from identity_search.verify.proof.cases.equality import are_equal_by_cases
from identity_search.verify.proof.equality import prove_by_folding, proved_equal
from identity_search.verify.proof.inverses.equality import prove_with_inverses
from identity_search.verify.proof.inverses.existence import inverts
from identity_search.verify.proof.losers import without_losers
from identity_search.verify.proof.typed_calls import read_call
from identity_search.verify.values.sizes import at_least

_LONG_EFFORT = 8 * PROOF_EFFORT
"""For a saved result, which may have taken long to derive."""
_TERMS_PER_TICK = 100
_UNMET = "the algebra did not bring the two sides to one form"


@dataclass(frozen=True)
class Proof:
    minimum: Sizes | None = None
    """The sizes from which the algebra speaks. None if it has nothing to say, and `obstacle` says why."""
    obstacle: str = _UNMET
    terms: dict[Diagram, tuple[Weight, Weight]] = field(default_factory=dict)
    """For two normal forms, the terms that differ, with the weight on each side."""
    has_inverses: bool = False
    """Whether a side inverts a matrix. Where that is singular, the proof says nothing."""

    @property
    def holds(self) -> bool:
        return self.minimum is not None and not self.terms


def prove_formulas(first: Formula, second: Formula, budget: Budget) -> Proof:
    first, second = values_only(first), values_only(second)
    with suppress(NoNormalForm):
        return _compare_forms(normal_form(first, budget, PROOF_EFFORT), normal_form(second, budget, PROOF_EFFORT))
    return Proof(_prove_equal(first, second, None, budget, _LONG_EFFORT), has_inverses=_invert([first, second]))


def prove_result(formula: Formula, answer: Answer, total: Tree, budget: Budget) -> Proof:
    """Of both the program and the terms, whose sum is `total`. How they were found plays no part."""
    formula = replace(values_only(formula), conditions=(*formula.conditions, *answer.conditions))
    proof, form, unproved = Proof(answer.signature.least), None, dict.fromkeys([answer.program, total])
    with suppress(NoNormalForm):
        claimed, form = _form_of_terms(answer, budget), normal_form(formula, budget, _LONG_EFFORT)
        if (proof := _compare_forms(form, claimed)).terms:
            return proof
        del unproved[total]
    minimum = proof.minimum or ()
    meanings = [meaning(tree, answer.signature, free_centres=True) for tree in unproved]
    if library_calls_in([answer.program]):
        try:
            meanings.append(values_only(meaning(answer.program, answer.signature, True, partial(read_call, formula))))
        except Fault as fault:
            return Proof(obstacle=f"a library call in it cannot be read: {fault}")
    for meant in meanings:
        least = _prove_form(form, meant, budget) if form else None
        if least is None:
            least = _prove_equal(formula, meant, answer.minimum, budget, PROOF_EFFORT)
        if least is None:
            return Proof()
        minimum = tuple(map(max, minimum, least))
    return Proof(minimum, has_inverses=_invert([formula, *meanings]))


def _invert(formulas: Sequence[Formula]) -> bool:
    """Whether they invert a matrix, or divide beside a determinant, as that of a diagonal plus a low rank does."""
    nodes = postorder([each.body for each in formulas])
    divides = any(isinstance(node, Inverse) and node.has_input for node in nodes)
    labels = ("tensorinv", "tensorsolve", *(["det"] if divides else []))
    return any(inverts(node) or node.label in labels for node in nodes)


def _prove_form(form: NormalForm, formula: Formula, budget: Budget) -> Sizes | None:
    """A shortcut for large polynomials: the first side is expanded already, and there is one way to expand."""
    with suppress(NoNormalForm):
        if (proof := _compare_forms(form, normal_form(formula, budget, _LONG_EFFORT))).holds:
            return proof.minimum
    return None


def _prove_equal(first: Formula, second: Formula, claimed: Sizes | None, budget: Budget, effort: int) -> Sizes | None:
    """By diagrams, which are quick at high degrees, and else by cases, at the sizes that are `claimed`.

    A `softmax` takes out its largest exponent, and the other side may or may not.
    """
    pairs = dict.fromkeys([(first, second), (drop_shifts(first), drop_shifts(second))])
    if any(map(is_fold, postorder([first.body]))):
        one, other = (values_only(_rewritten(each, _folds_apart, budget)) for each in (first, second))
        pairs |= dict.fromkeys([(one, other)])
    pairs |= dict.fromkeys([(_rewritten(first, _summed_out, budget), _rewritten(second, _summed_out, budget))])
    if any(map(is_beyond_ring, postorder([first.body, second.body]))):
        visited = _rewritten(first, _enumerated, budget)
        pairs = {(visited, _rewritten(second, each, budget)): None for each in (_as_visited, _enumerated)} | pairs
    attempts = (prove(*pair, budget, effort) for prove in (prove_by_folding, proved_equal) for pair in pairs)
    found = next((least for least in attempts if least is not None), None)
    if found is not None and (claimed is None or at_least(claimed, found)):
        return found
    least = claimed or first.signature.least
    for other_found in (each for pair in pairs for each in prove_with_inverses(*pair, budget, effort)):
        if at_least(least, other_found):
            return other_found
        found = found or other_found
    pairs = {(_rewritten(one, undo_squares, budget), other): None for one, other in pairs} | pairs
    pairs |= {(_rewritten(one, split_products, budget), other): None for one, other in pairs}
    return least if any(are_equal_by_cases(*pair, least, budget) for pair in pairs) else found


def _folds_apart(root: Node, scope: IndexScope) -> Node:
    return separate_folds(without_losers(root, scope), scope)


def _summed_out(root: Node, scope: IndexScope) -> Node:
    return as_choices(sum_out(root, scope, [], is_deep=True))


def _enumerated(root: Node, scope: IndexScope) -> Node:
    return as_choices(enumerate_sums(sum_out(root, scope, [], is_deep=True), scope, []))


def _as_visited(root: Node, scope: IndexScope) -> Node:
    """For the meaning of a program, whose sums over noise are those that no rule took out."""
    return visit_states(root, scope, [], lambda _: True, lambda body: body)


def _rewritten(formula: Formula, change: Callable[[Node, IndexScope], Node], budget: Budget) -> Formula:
    """By rules that a program may use and a proof does not know, such as that log(a·b) is log|a| + log|b|."""
    part, ring = formula_as_part(formula), Ring(Atoms(formula.signature), budget, conditions=formula.conditions)
    with suppress(NoNormalForm):
        if (body := change(part.node, IndexScope(part.axes, ring))) is not formula.body:
            return replace(formula, body=body)
    return formula


def _form_of_terms(answer: Answer, budget: Budget) -> NormalForm:
    if not all(is_of_rules(tree) for term in answer.terms for tree in term.factors):
        raise NoNormalForm("it is not a polynomial")
    total: Expansion = {}
    for start in range(0, len(answer.terms), _TERMS_PER_TICK):
        budget.tick()
        for diagram, weight in expand_terms(
            answer.signature.inputs, answer.terms[start : start + _TERMS_PER_TICK]
        ).items():
            total[diagram] = weight + total.get(diagram, 0)
    total = {diagram: weight for diagram, weight in total.items() if weight}
    if any(label in (LESS, AT_MOST) for diagram in total for piece in diagram for label, _ in piece.edges):
        raise NoNormalForm("it has running sums or triangular masks, for which the order matters")
    return NormalForm(total, answer.minimum)


def _compare_forms(first: NormalForm, second: NormalForm) -> Proof:
    zero, one, other = Weight.of(0), first.expansion, second.expansion
    weights = {diagram: (one.get(diagram, zero), other.get(diagram, zero)) for diagram in one | other}
    terms = {diagram: pair for diagram, pair in weights.items() if pair[0] != pair[1]}
    return Proof(tuple(map(max, first.minimum, second.minimum)), terms=terms)
