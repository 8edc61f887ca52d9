"""What the algebra can tell of whether two formulas, or a formula and a saved result, are equal."""

from dataclasses import dataclass, field

from identity_search.algebra.normal_form import PROOF_EFFORT, NoNormalForm, NormalForm, normal_form
from identity_search.budget import Budget
from identity_search.formula.expression import Formula
from identity_search.formula.meaning import meaning
from identity_search.model.answer import Answer
from identity_search.model.diagram import AT_MOST, LESS, Diagram, Expansion, expanded
from identity_search.model.signature import Sizes
from identity_search.model.tree import is_of_rules
from identity_search.model.weight import Weight
from identity_search.plan.program import program_of

_EFFORT = 8 * PROOF_EFFORT
_TERMS_PER_TICK = 100


@dataclass(frozen=True)
class Proof:
    minimum: Sizes | None = None
    """The sizes from which both sides were expanded. None if they could not be, and `obstacle` says why."""
    obstacle: str = ""
    terms: dict[Diagram, tuple[Weight, Weight]] = field(default_factory=dict)
    """The terms of the normal forms that differ, with the weight on each side."""

    @property
    def holds(self) -> bool:
        return self.minimum is not None and not self.terms


def prove_formulas(first: Formula, second: Formula, budget: Budget) -> Proof:
    try:
        return _compared(normal_form(first, budget, _EFFORT), normal_form(second, budget, _EFFORT))
    except NoNormalForm as why:
        return Proof(obstacle=f"a side has no normal form ({why})")


def prove_result(formula: Formula, answer: Answer, budget: Budget) -> Proof:
    """Of both the terms and the program."""
    try:
        form = normal_form(formula, budget, _EFFORT)
        proof = _compared(form, _form_of_terms(answer, budget))
        if not proof.holds or answer.program is program_of(answer.terms, answer.signature):
            return proof
        return _compared(form, normal_form(meaning(answer.program, answer.signature), budget, _EFFORT))
    except NoNormalForm as why:
        return Proof(obstacle=f"a side has no normal form ({why})")


def _form_of_terms(answer: Answer, budget: Budget) -> NormalForm:
    if not all(is_of_rules(tree) for term in answer.terms for tree in term.factors):
        raise NoNormalForm("it is not a polynomial")
    total: Expansion = {}
    for start in range(0, len(answer.terms), _TERMS_PER_TICK):
        budget.tick()
        for diagram, weight in expanded(answer.signature.inputs, answer.terms[start : start + _TERMS_PER_TICK]).items():
            total[diagram] = weight + total.get(diagram, 0)
    total = {diagram: weight for diagram, weight in total.items() if weight}
    if any(label in (LESS, AT_MOST) for diagram in total for piece in diagram for label, _ in piece.edges):
        raise NoNormalForm("it has running sums or triangular masks, for which the order matters")
    return NormalForm(total, answer.minimum)


def _compared(first: NormalForm, second: NormalForm) -> Proof:
    zero, (one, other) = Weight.of(0), (first.expansion, second.expansion)
    weights = {diagram: (one.get(diagram, zero), other.get(diagram, zero)) for diagram in one | other}
    terms = {diagram: pair for diagram, pair in weights.items() if pair[0] != pair[1]}
    return Proof(tuple(map(max, first.minimum, second.minimum)), terms=terms)
