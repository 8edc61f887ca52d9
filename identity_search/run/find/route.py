"""From a slow side to a checked answer, by search or by derivation."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Literal, NamedTuple

from identity_search.algebra.normal_form import PROOF_EFFORT, NoNormalForm, NormalForm, normal_form
from identity_search.algebra.reach import beyond_grammar
from identity_search.budget import Budget
from identity_search.errors import BadInput, InternalError, NotFound
from identity_search.export.written.notation import describe_diagram
from identity_search.model.answer import Answer, Check, Stats, Term
from identity_search.model.cost import amount, step_loops
from identity_search.model.diagram import Expansion, expanded
from identity_search.model.signature import Sizes
from identity_search.model.target import Mismatch
from identity_search.model.tree import Tree, postorder
from identity_search.modular.field import primes
from identity_search.plan.diagrams import Plan, plan
from identity_search.plan.express import express
from identity_search.plan.program import program_of
from identity_search.run.find.notes import notes
from identity_search.run.find.options import Options
from identity_search.run.find.request import Slow
from identity_search.run.find.spacing import depends_on_spacing
from identity_search.search.sampler import OutOfEffort
from identity_search.search.scheduler import MAX_ORDERS, Effort, Problem, Scheduler
from identity_search.verify.values import Verifier

QUICK = Effort(candidates=200_000, terms=400, sampling=0.5)
"""What `auto` spends on the search before it derives."""
_CHECK_AROUND = 4
_MOST_INDICES = 14
_LARGEST_FIT = 64
"""A formula may be stated from a size this large. A fit at much larger sizes would take too long."""


class _Checked(NamedTuple):
    expansion: Expansion
    plan: Plan
    minimum: Sizes
    check: Check


def find_answer(slow: Slow, options: Options, budget: Budget, recalled: Answer | None = None) -> Answer:
    """`recalled` comes from a checkpoint. It can spare the search, but nothing that it claims is trusted."""
    return slow.completed(_Run(slow, options, budget, recalled).answer())


class _Run:
    def __init__(self, slow: Slow, options: Options, budget: Budget, recalled: Answer | None) -> None:
        self._slow = slow
        self._recalled = recalled
        self._earlier = Stats()
        self._options = options
        self._budget = budget
        self._started = budget.elapsed
        self._signature = slow.target.signature
        self._typical = options.typical(self._signature)
        self._primes = primes(options.seed ^ slow.salt)
        self._check_prime = next(self._primes)
        problem = Problem(slow.target, options.grammar, options.scorer, self._typical, options.seed)
        self._scheduler = Scheduler(problem, self._primes, self._accept, budget)

    def answer(self) -> Answer:
        method = self._options.method
        if method == "derive":
            try:
                return self._derive()
            except NoNormalForm as error:
                raise BadInput(f"this target cannot be derived: {error}. Use --method search") from None
        if method == "auto" and self._slow.formula:
            try:
                return self._search(QUICK)
            except (OutOfEffort, NotFound):
                self._budget.tick()
            with suppress(NoNormalForm):
                return self._derive()
        if self._options.is_grammar_named:
            self._require_reach()
        if depends_on_spacing(self._slow, self._check_prime, self._budget):
            raise NotFound(
                "grammar",
                "the target depends on exact positions or distances, as x[0] and x[i] * x[i + 1] do, and no tree with "
                f"up to {MAX_ORDERS} masks or running sums does. Pass the shifted or selected part as an input",
            )
        return self._search(Effort())

    def _search(self, effort: Effort) -> Answer:
        found = self._recall() or self._scheduler.run(effort)
        form = self._bounded_form
        if form is None:
            return self._finished(found, "search", "checked")
        if form.expansion != found.expansion:
            raise InternalError("the search and the normal form disagree about this target")
        return self._finished(found._replace(minimum=tuple(map(max, found.minimum, form.minimum))), "search", "proved")

    def _recall(self) -> _Checked | None:
        """An earlier search's terms are planned and checked like a new fit."""
        recalled = self._recalled
        if recalled and recalled.signature == self._signature and max(recalled.minimum, default=0) <= _LARGEST_FIT:
            with suppress(Mismatch, NotFound):
                found = self._accept(list(recalled.terms), self._affordable(recalled.minimum))
                self._earlier = recalled.stats
                return found
        return None

    def _derive(self) -> Answer:
        if self._slow.formula is None:
            raise NoNormalForm("a Python function is known only by its values")
        self._budget.report("expanding the formula into diagrams")
        with self._budget.phase("algebra"):
            form = normal_form(self._slow.formula, self._budget)
        planned = self._plan(form.expansion)
        around = self._affordable(form.minimum)
        try:
            found = self._checked(form.expansion, planned, around, form.minimum, True)
        except Mismatch as mismatch:
            where = self._signature.describe(mismatch.sizes)
            raise InternalError(f"the derived formula and the target's own values disagree at {where}") from None
        return self._finished(found, "derive", "proved")

    def _affordable(self, minimum: Sizes) -> Sizes:
        """Sizes to check a derivation around: the check goes one past them at any price."""
        options = [tuple(max(low, size) for low in minimum) for size in range(_CHECK_AROUND, 0, -1)]
        work = self._slow.target.work
        return next((sizes for sizes in options if work(tuple(size + 2 for size in sizes)) < 0.1), options[-1])

    def _accept(self, found: list[Term], fitted: Sizes) -> _Checked:
        with self._budget.phase("plan"):
            expansion = expanded(self._signature.inputs, found)
        planned = self._plan(expansion)
        if self._options.is_grammar_named and not self._is_allowed(planned.terms):
            planned = Plan(tuple(found), program_of(found, self._signature))
        # A formula may be stated from some size on. A function must agree wherever it has a value.
        minimum = None if self._slow.formula else (1,) * len(fitted)
        try:
            return self._checked(expansion, planned, fitted, minimum, self._bounded_form is not None)
        except Mismatch as mismatch:
            self._refuse_change_of_rule(mismatch.sizes, fitted)
            raise

    def _refuse_change_of_rule(self, failed: Sizes, fitted: Sizes) -> None:
        """A term that the fit lacks shows just above its sizes. A failure elsewhere is beyond any formula."""
        name, where = self._slow.source.name, self._signature.describe(failed)
        far = max([_MOST_INDICES if self._slow.function else _LARGEST_FIT, *(2 * size for size in fitted)])
        is_far = max(failed, default=0) > far
        if self._slow.formula and is_far:
            cause = f"the target at small sizes, but not at {where}. Look for a condition or a range that ends there"
        elif self._slow.function and is_far:
            cause = f"{name} at small sizes, but not at {where}. Look for a branch on a size, or an overflow, in it"
        elif self._slow.function and failed != fitted and tuple(map(max, failed, fitted)) == fitted:
            cause = f"{name} at larger sizes, but not at {where}. If that is a special case, have it raise there"
        else:
            return
        raise NotFound("grammar", f"a formula fits {cause}")

    def _plan(self, expansion: Expansion) -> Plan:
        self._budget.report(f"choosing the cheapest way to compute {len(expansion):,} terms")
        with self._budget.phase("plan"):
            return plan(expansion, self._signature, self._typical, self._budget)

    def _is_allowed(self, planned: Sequence[Term]) -> bool:
        """Whether the grammar's own rules can follow the plan, at no higher order of cost than the plan shows."""

        def peak(trees: Sequence[Tree]) -> int:
            return max(
                (amount(loops, self._typical) for tree in postorder(trees) if tree.rule for loops in step_loops(tree)),
                default=0,
            )

        trees = list(dict.fromkeys(tree for term in planned for tree in term.factors))
        expressed = [tree for tree in (express(tree, self._options.grammar) for tree in trees) if tree]
        return len(expressed) == len(trees) and peak(expressed) <= peak(trees)

    def _checked(
        self, expansion: Expansion, planned: Plan, around: Sizes, minimum: Sizes | None, is_proved: bool
    ) -> _Checked:
        indices = [[*self._signature.result, *(dim for piece in each for dim in piece.dims)] for each in expansion]
        enough = tuple(max((each.count(dim) for each in indices), default=0) for dim in range(len(around)))
        verifier = Verifier(self._slow.target, planned.terms, self._check_prime, self._budget)
        return _Checked(expansion, planned, *verifier.check(around, enough, minimum, self._slow.hints, is_proved))

    @cached_property
    def _bounded_form(self) -> NormalForm | None:
        """The normal form, if there is one and it does not take long."""
        if self._slow.formula:
            self._budget.report("expanding the formula into diagrams, for a proof")
            with suppress(NoNormalForm, NotFound), self._budget.phase("algebra"):
                return normal_form(self._slow.formula, self._budget, PROOF_EFFORT)
        return None

    def _require_reach(self) -> None:
        grammar, form = self._options.grammar, self._bounded_form
        term = beyond_grammar(form.expansion, self._signature, grammar) if form else None
        if term is not None:
            raise NotFound(
                "grammar",
                f"the grammar {grammar.name} cannot express this target: none of its trees gives the term "
                f"{describe_diagram(term, self._signature)}. Leave out --grammar",
            )

    def _finished(
        self, found: _Checked, method: Literal["search", "derive"], evidence: Literal["proved", "checked"]
    ) -> Answer:
        options, slow = self._options, self._slow
        answer = Answer(self._signature, slow.source, *found.plan, found.minimum, method, evidence, found.check)
        if method == "search":
            answer = replace(answer, grammar=options.grammar.name, scorer=type(options.scorer).__name__.lower())
        if slow.function:
            from identity_search.export.numpy import compiled

            with self._budget.phase("check"):
                verifier = Verifier(slow.target, found.plan.terms, self._check_prime, self._budget)
                verifier.check_sparse(slow.function.value_at, found.check.sizes)
                more = slow.function.cross_check(compiled(answer), answer.minimum, self._budget)
            answer = replace(answer, check=replace(found.check, sizes=tuple(sorted({*found.check.sizes, *more}))))
        remarks: tuple[str, ...] = ()
        if not options.is_grammar_named:
            with suppress(NotFound), self._budget.phase("plan"):
                typical = self._typical if options.sizes else None
                remarks = notes(found.plan.terms, self._signature, typical, self._budget)
        candidates = self._earlier.candidates + self._scheduler.candidates
        stats = Stats(candidates, self._budget.elapsed - self._started, self._earlier.resumed_samples)
        return replace(answer, stats=stats, notes=remarks)
