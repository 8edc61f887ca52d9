"""The route by algebra: the best form of a formula, which is proved by how it was obtained."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from identity_search.algebra.normal_form import NoNormalForm
from identity_search.derive.choice import Chooser
from identity_search.derive.explain.chains import explain_derivation
from identity_search.derive.form import Derivation, Setting
from identity_search.derive.patterns import PatternSearch
from identity_search.errors import InternalError, NotFound
from identity_search.ir.answer import Answer, Gain
from identity_search.ir.formula.expression import Formula
from identity_search.ir.target import Mismatch
from identity_search.jobs.find.options import Options
from identity_search.jobs.find.remarks import tie_notes
from identity_search.jobs.find.request import Slow
from identity_search.ops.grammar import RELATIONS_GRAMMAR, load_grammar
from identity_search.verify.answer import Verify


def chooser_for(formula: Formula, method: str, setting: Setting, patterns: PatternSearch) -> Chooser:
    """`derive` means algebra alone, and a closed form wherever the order of positions cancels."""
    is_plain = method == "derive"
    return Chooser(formula, setting.typical, setting.budget, is_plain, None if is_plain else patterns, setting.stored)


class DerivationRoute:
    def __init__(self, slow: Slow, options: Options, setting: Setting, primes: Iterator[int], verify: Verify) -> None:
        assert slow.formula
        self._slow, self._formula, self._budget, self._verify = slow, slow.formula, setting.budget, verify
        self._is_explained = options.is_explained
        grammar = options.grammar if options.is_grammar_named else load_grammar(RELATIONS_GRAMMAR)
        self._patterns = PatternSearch(grammar, primes, options.seed, options.method == "search")
        self._chooser = chooser_for(slow.formula, options.method, setting, self._patterns)

    @property
    def candidates(self) -> int:
        return self._patterns.candidates

    def answer(self, unless: Answer | None = None) -> Answer:
        """`unless` is a search's answer, which stands if it has the very same program. Raises `NoNormalForm`."""
        derivation = self._derive()
        if unless and unless.program is derivation.program and unless.evidence == "proved":
            return replace(unless, repairs=derivation.repairs)
        return self._verified_answer(derivation)

    def among_patterns(self) -> Answer:
        """All that the search can do for a formula that is no polynomial: to fit the comparisons in its expansion."""
        with suppress(NoNormalForm):
            if (derivation := self._derive()).is_searched:
                return self._verified_answer(derivation)
        raise NotFound(
            "grammar",
            "the target is not a polynomial over the declared axes, and the search found no sum of trees of "
            f"the grammar {self._patterns.grammar.name} for any comparisons in it. Leave out --method and --grammar",
        )

    def gain(self, answer: Answer) -> Gain | None:
        """What an answer of either route has over the formula as typed."""
        return self._chooser.gain(answer.program)

    def _derive(self) -> Derivation:
        self._budget.report("expanding the formula into diagrams")
        return self._chooser.derive()

    def _verified_answer(self, derivation: Derivation) -> Answer:
        answer = self._slow.claim(derivation.terms, derivation.program, derivation.minimum, "derive", is_proved=True)
        shown = replace(self._formula, signature=answer.shown_signature)
        notes = tie_notes(derivation.ties, shown, derivation.program)
        answer = replace(answer, notes=notes, rules=derivation.rules, repairs=derivation.repairs)
        if derivation.is_searched:
            answer = replace(answer, method="search", grammar=self._patterns.grammar.name, scorer="naive")
        try:
            answer = self._verify(answer)
        except Mismatch as mismatch:
            where = answer.signature.describe(mismatch.sizes)
            raise InternalError(f"the derived formula and the target's own values disagree at {where}") from None
        if not self._is_explained:
            return answer
        return replace(answer, explanation=explain_derivation(self._formula, derivation))
