"""What the algebra can tell of whether two formulas, or a formula and a saved result, are equal."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import product

from identity_search.algebra.normal_form import PROOF_EFFORT, NoNormalForm, NormalForm, normal_form
from identity_search.budget import Budget
from identity_search.derive.form import Derivation, Setting
from identity_search.derive.patterns import PatternSearch
from identity_search.ir.answer import Answer
from identity_search.ir.cost import DEFAULT_SIZE, amount
from identity_search.ir.diagram import AT_MOST, LESS, Diagram, Expansion, expanded
from identity_search.ir.formula.analysis import is_polynomial
from identity_search.ir.formula.expression import Formula
from identity_search.ir.meaning import meaning
from identity_search.ir.signature import Sizes
from identity_search.ir.tree import Tree, is_of_rules
from identity_search.ir.weight import Weight
from identity_search.jobs.find.by_derivation import chooser_for
from identity_search.modular.field import primes
from identity_search.ops.grammar import RELATIONS_GRAMMAR, load_grammar
from identity_search.plan.program import program_of
from identity_search.read.library.softmax import unshifted
from identity_search.verify.proof.equality import proved_equal
from identity_search.verify.values.sizes import at_least

_LONG_EFFORT = 8 * PROOF_EFFORT
"""For a saved result, which may have taken long to derive."""
_TERMS_PER_TICK = 100
_STORED_POWERS = (1, 0.9, 0.75, 0.5, 0)
"""Guesses at the `--size` of a sparse input, as powers of its number of entries. A form is best over a wide range."""
_UNMET = "the algebra did not bring the two sides to one form"


@dataclass(frozen=True)
class Proof:
    minimum: Sizes | None = None
    """The sizes from which the algebra speaks. None if it has nothing to say, and `obstacle` says why."""
    obstacle: str = _UNMET
    terms: dict[Diagram, tuple[Weight, Weight]] = field(default_factory=dict)
    """For two normal forms, the terms that differ, with the weight on each side."""

    @property
    def holds(self) -> bool:
        return self.minimum is not None and not self.terms


def prove_formulas(first: Formula, second: Formula, budget: Budget) -> Proof:
    with suppress(NoNormalForm):
        return _compared(normal_form(first, budget, PROOF_EFFORT), normal_form(second, budget, PROOF_EFFORT))
    return Proof(_proved_equal(first, second, budget, _LONG_EFFORT))


def _proved_equal(first: Formula, second: Formula, budget: Budget, effort: int) -> Sizes | None:
    """A `softmax` takes out its largest exponent, and the other side may or may not."""
    least, plain = proved_equal(first, second, budget, effort), (unshifted(first), unshifted(second))
    is_same = plain[0] is first and plain[1] is second
    return least if least is not None or is_same else proved_equal(*plain, budget, effort)


def prove_result(formula: Formula, answer: Answer, total: Tree, budget: Budget) -> Proof:
    """Of both the program and the terms, whose sum is `total`."""
    proof = _by_expansion(formula, answer, total, budget)
    if proof.minimum is not None and (proof.terms or at_least(answer.minimum, proof.minimum)):
        return proof
    for derivation in _derivations(formula, answer, budget):  # the very same program and terms prove them too
        if derivation.program is answer.program and derivation.terms == answer.terms:
            return Proof(derivation.minimum)
    return proof


def _by_expansion(formula: Formula, answer: Answer, total: Tree, budget: Budget) -> Proof:
    try:
        claimed = _form_of_terms(answer, budget)
        of_terms = _compared(normal_form(formula, budget, _LONG_EFFORT), claimed)
        if of_terms.terms or answer.program is program_of(answer.terms, answer.signature):
            return of_terms
        unproved = [answer.program]
    except NoNormalForm:
        of_terms, unproved = Proof(answer.signature.least), list(dict.fromkeys([answer.program, total]))
    minimum = of_terms.minimum or ()
    for tree in unproved:
        least = _proved_equal(formula, meaning(tree, answer.signature, free_centres=True), budget, PROOF_EFFORT)
        if least is None:
            return Proof()
        minimum = tuple(map(max, minimum, least))
    return Proof(minimum)


def _derivations(formula: Formula, answer: Answer, budget: Budget) -> Iterator[Derivation]:
    """What `find` gives with each option that may have led to this result, and that the file does not record."""
    if answer.method == "search" and is_polynomial(formula):  # no derivation had a part in it
        return
    typical = answer.typical or (DEFAULT_SIZE,) * len(answer.minimum)
    entries = {at: amount(each.shape, typical) for at, each in enumerate(answer.signature.inputs) if each.sparse}
    guesses = [{at: round(count**power) for at, count in entries.items()} for power in _STORED_POWERS if entries]
    for stored, method in product([{}, *guesses], ("auto", answer.method)):
        setting = Setting(formula.signature, typical, budget, stored=stored)
        patterns = PatternSearch(load_grammar(RELATIONS_GRAMMAR), primes(0), 0, method == "search")
        with suppress(NoNormalForm):
            yield chooser_for(formula, method, setting, patterns).derived()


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
    zero, one, other = Weight.of(0), first.expansion, second.expansion
    weights = {diagram: (one.get(diagram, zero), other.get(diagram, zero)) for diagram in one | other}
    terms = {diagram: pair for diagram, pair in weights.items() if pair[0] != pair[1]}
    return Proof(tuple(map(max, first.minimum, second.minimum)), terms=terms)
