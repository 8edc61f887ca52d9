"""Choosing how to compute each part of a formula, by its estimated time at the typical sizes.

The candidates are the part as typed, and its expansions: with small sums such as `A - B` kept as atoms or multiplied
out, and with the order of positions followed or cancelled. An atom's definition is a part too, and is chosen likewise.

`sum(A @ B)` has two: the product and then its sum, and `(ones @ A) @ (B @ ones)`. The second is estimated to be
quicker, and is returned as a `Derivation`.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

from identity_search.algebra import workings
from identity_search.algebra.atoms import Part
from identity_search.algebra.centring import Centring
from identity_search.algebra.expander import Expander, Policy
from identity_search.algebra.folds import REINDEXING, Separated, separate_fold
from identity_search.algebra.generating.exponents import is_exponential_sum
from identity_search.algebra.generating.rules import KEEP_DIGITS, enumerate_sums, sum_out
from identity_search.algebra.guards import Guarded
from identity_search.algebra.matrices.cancellation import Inverses
from identity_search.algebra.matrices.variants import call_under, is_call
from identity_search.algebra.normal_form import PROOF_EFFORT, formula_as_part
from identity_search.algebra.ring import NoNormalForm, Ring, Value
from identity_search.algebra.scope import IndexScope
from identity_search.algebra.simplification import Simplifier
from identity_search.algebra.small_sums import SmallSums
from identity_search.algebra.workings import Stage
from identity_search.budget import Budget
from identity_search.derive.as_typed import as_typed
from identity_search.derive.diagonals import along_diagonals
from identity_search.derive.enumeration import noises_visited
from identity_search.derive.expanded import LEAST_RISK, cancelling_risk, is_ordered, plan_expansion
from identity_search.derive.folds import fast_fold
from identity_search.derive.form import Derivation, Setting
from identity_search.derive.matrices import Shortcuts
from identity_search.derive.patterns import PatternSearch, has_cycle
from identity_search.derive.policies import (
    literal_policy,
    steps_as_typed,
    unwrap_array,
    without_size_factors,
)
from identity_search.derive.quantiles import quantile_in_band
from identity_search.derive.sites import Sites, without_marks
from identity_search.derive.windows import show_lags, show_windows
from identity_search.ir.answer import Gain
from identity_search.ir.cost import Cost, most_steps, program_orders
from identity_search.ir.diagram import labels_of, node_dims
from identity_search.ir.explanation import reasons_of
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.analysis import is_polynomial
from identity_search.ir.formula.enumeration import Enumerated
from identity_search.ir.formula.pivots import Pivot, is_pivot
from identity_search.ir.formula.quantiles import Quantile
from identity_search.ir.formula.rounded import spell_out_jumps
from identity_search.ir.graph import postorder
from identity_search.ir.rewrite import Trace
from identity_search.ir.signature import Sizes
from identity_search.ir.tree import Tree
from identity_search.ops.entrywise import function_of
from identity_search.ops.powers import avoids_matrix
from identity_search.plan.factors import as_number, entrywise, on_axes, weighted_sum
from identity_search.plan.solvers import with_solutions
from identity_search.plan.stored_entries import cost_of

HOPELESS_STEPS = 1e13
"""A sum with more steps than this as typed takes hours, so any amount of algebra is worth trying first."""

RIVAL_TERMS = 600
"""Planning more terms than this takes seconds. They are not planned where a form that runs in a second is in hand."""

A_SECOND = 1e9
"""In the nanoseconds of the estimates."""

OPENED_RISK = 2.5
"""Multiplying out x − y or I + A loses the digits that its two parts share, so it has to gain this much more."""

SECOND_EFFORT = PROOF_EFFORT // 4
"""For each expansion after the first, which keeps small sums as atoms and is nearly always the best."""

PIVOT_EFFORT = PROOF_EFFORT // 100
"""The same for a part that an identity of inverses has made. There are many, and a useful form has few terms."""

FEW_SIZES = 16
"""A form that leaves out more small sizes than this, which another form covers, is the last resort."""

STEEPNESS = 2.0
"""Where all sizes are equal, as by default, a form pays this for each power of one size, so that n·d·e beats n²·d."""

FEW_TERMS = 12
"""Power sums give e₆ in 11 terms, which can be read, and which lose a digit or two at most."""

MUCH_CHEAPER = 4.0
"""Twice the error of the estimates."""

LABEL_MATRIX_RISK = 6.0
"""A matrix of g[j] == c takes the nan of an empty group into every gradient. On short inputs it would win by a few
calls, and a form that is 6 times as fast is taken anyway."""

FEWER_STEPS = 8
"""A program with this many times fewer steps is quicker, even if they are a scan's and the formula's a dot product's.
That is how a loop of a fixed length shows as a gain, since no order of growth has it."""

SAME_TIME = 0.8
"""The estimates do not tell times apart that are closer than this."""


class Chooser:
    def __init__(
        self,
        formula: e.Formula,
        typical: Sizes,
        budget: Budget,
        prefers_unordered: bool = False,
        search: PatternSearch | None = None,
        stored: Mapping[int, int] | None = None,
    ) -> None:
        """With `prefers_unordered`, a sum in which the order cancels is given without it, however long that is."""
        self._formula = replace(formula, body=spell_out_jumps(formula.body))
        self._prefers_unordered, self._search = prefers_unordered, search
        self._setting = Setting(formula.signature, typical, budget, formula.conditions, stored or {})
        self._best = cache(self._chosen_for)
        self._literal = cache(lambda part: replace(self._as_typed(part), part=part))
        self._sites, self._shortcuts = Sites(self._setting), Shortcuts(self._setting, self._best, self._time)

    def derive(self) -> Derivation:
        """Raises `NoNormalForm` if the formula can be neither expanded nor done as typed."""
        trace: Trace = []
        body = show_lags(self._formula.body, trace)
        derivation = self._best(formula_as_part(replace(self._formula, body=body))).after(trace)
        if self._formula.k == "all" and self._visits_every_state(derivation.program):
            raise NoNormalForm("no rule shortens its sum over noise")
        return self._sites.settle(replace(derivation, program=as_number(on_axes(derivation.program)).tree))

    def gain(self, program: Tree) -> Gain | None:
        """None if the program is slower than the formula as typed, as a search's may be, or if nothing tells."""
        written, cost = self._formula.cost, cost_of(self._formula.signature, program)
        # An FFT's n·log n + m·log m is below n·m only while neither size stays small.
        if _is_lower(cost, written) or _is_lower(_at_equal_sizes(cost), _at_equal_sizes(written)):
            return "order"
        may_be_lower = not written.is_within(cost)
        typed_steps = most_steps(self._formula.orders, self._setting.typical)
        if not may_be_lower and typed_steps > FEWER_STEPS * most_steps(
            program_orders([program]), self._setting.typical
        ):
            return "constant"
        with suppress(NoNormalForm):
            typed = self._literal(formula_as_part(self._formula))
            # The program as typed cannot stand in for a library that knows a better order, as `multi_dot` does.
            is_as_written = not may_be_lower and self._cost(typed).is_within(written)
            is_same = self._cost(typed) == cost and not any(map(avoids_matrix, postorder([typed.program])))
            if is_as_written or is_same:  # O(n) for x[:w] is no gain on O(w)
                share = self._time(program) / self._time(without_marks(typed.program))
                return "constant" if share < SAME_TIME else "none" if share < 1 / SAME_TIME else None
        return "order" if may_be_lower else "none" if self._visits_every_state(program) else None

    def _visits_every_state(self, program: Tree) -> bool:
        """Whether it runs over as much noise as the formula does."""
        return noises_visited(cost_of(self._formula.signature, program)) >= max(noises_visited(self._formula.cost), 1)

    def _time(self, program: Tree) -> float:
        return 1 + self._setting.timer.nanoseconds([program])

    def _chosen_for(self, part: Part) -> Derivation:
        try:
            return replace(self._choose(part), part=part)
        except NoNormalForm:
            if is_polynomial(self._formula):  # the search may still find a form
                raise
            node = enumerate_sums(part.node, IndexScope(part.axes, self._setting.ring()), trace := Trace())
            if not trace:
                raise
        return replace(self._best(part._replace(node=node)).after(trace), part=part)

    def _choose(self, part: Part) -> Derivation:
        part = unwrap_array(part)
        if isinstance(part.node, Enumerated):
            return self._literal(part)
        if factorised := self._factorised(part):
            return factorised
        matrices = self._shortcuts.claim(part)
        try:
            form = self._without_shortcuts(part)
            shortcut = matrices and self._shortcuts.best(part, matrices, form)
        finally:
            self._shortcuts.release()
        if shortcut and self._price(shortcut) < self._price(form):
            return self._sites.mark_pivots(part, self._in_type(part, shortcut))
        call = call_under(part.node)
        return self._sites.mark_pivots(part, form) if call and form.cancels and not isinstance(call, Pivot) else form

    def _factorised(self, part: Part) -> Derivation | None:
        """With the sums over noise and over choices taken out that the ring cannot expand."""
        node = sum_out(part.node, scope := IndexScope(part.axes, self._setting.ring()), trace := Trace())
        node = enumerate_sums(node, scope, trace, is_exponential_sum)
        if not trace:
            return None
        form = self._best(part._replace(node=node)).after(trace)
        if all(each.rule in KEEP_DIGITS for each in trace):
            return self._in_type(part, form)
        return self._sites.mark(part, replace(form, atoms=()))

    def _without_shortcuts(self, part: Part) -> Derivation:
        node, candidates, failure = part.node, list[Derivation](), NoNormalForm("")
        is_sum = e.is_sum(without_size_factors(node))
        is_hopeless = steps_as_typed(part, self._setting) > HOPELESS_STEPS
        if not (is_sum and is_hopeless):
            try:
                candidates.append(
                    self._literal(part) if is_sum else self._in_type(part, as_typed(part, self._setting, self._best))
                )
            except NoNormalForm as error:
                failure = error
        if not is_sum and candidates and (solved := self._with_solutions(part, candidates[0])) is not candidates[0]:
            candidates.append(self._sites.mark(part, solved))
        if e.is_fold(node):
            with suppress(NoNormalForm):
                candidates += self._folds(part)
        if isinstance(node, Quantile) and (in_band := quantile_in_band(node, part, self._setting, self._best)):
            candidates.append(self._sites.mark(part, in_band, is_literal=True))
        with suppress(NoNormalForm):
            candidates += (self._sites.mark(part, each) for each in along_diagonals(part, self._setting, self._best))
        if _is_worth_expanding(node):
            try:
                for candidate in self._expansions(part, candidates):  # each is a rival of the next
                    candidates.append(candidate)
            except NoNormalForm as error:
                failure = error
        if not candidates and not (is_sum and is_hopeless):
            raise failure
        closed = [each for each in candidates if self._is_closed(each, candidates)]
        if closed and (self._prefers_unordered or any(self._is_short(each, candidates) for each in closed)):
            candidates = closed
        if self._search and self._search.is_required:
            candidates = [each for each in candidates if each.is_searched] or candidates
        if len(candidates) < 2:
            return candidates[0] if candidates else self._literal(part)
        least = min(sum(each.minimum) for each in candidates)
        return min(candidates, key=lambda each: (sum(each.minimum) > least + FEW_SIZES, self._price(each)))

    def _folds(self, part: Part) -> list[Derivation]:
        """By the laws of its monoid, or by a routine if none applies."""
        if isinstance(part.node, Separated):
            form = fast_fold(part, self._setting, self._best)
            return [self._sites.mark(part, form, is_literal=True)] if form else []
        trace: Trace = []
        node = separate_fold(part.node, scope := IndexScope(part.axes, self._setting.ring()), trace)
        form = self._best(part._replace(node=node)).after(trace + scope.nested)
        if all(each.rule in REINDEXING for each in trace):
            return [form]
        return [self._sites.mark(part, replace(form, risk=max(form.risk, LEAST_RISK)))]

    def _with_solutions(self, part: Part, form: Derivation) -> Derivation:
        """An inverse that a rule has brought in stays, for the filter to test."""
        nodes = postorder([part.node])
        if not any(map(is_call, nodes)) or any(isinstance(node, Pivot) for node in nodes):
            return form
        return form.with_program(with_solutions(form.program, self._setting.timer, trace := Trace()), trace)

    def _price(self, form: Derivation) -> float:
        price = form.risk * self._time(form.program)
        if any(map(_is_label_matrix, postorder([form.program]))):
            price *= LABEL_MATRIX_RISK
        sizes = self._setting.typical
        if len(sizes) > 1 and min(sizes) == max(sizes):
            powers = [times for order in self._cost(form).orders for times in Counter(order).values()]
            price *= STEEPNESS ** max(powers, default=0)
        return price

    def _is_closed(self, form: Derivation, rivals: Sequence[Derivation]) -> bool:
        """Whether it is a closed form, such as power sums, whose order of cost no rival with running sums beats."""
        ordered = [self._cost(each) for each in rivals if each.is_ordered]
        return bool(ordered) and not form.is_ordered and all(map(self._cost(form).is_within, ordered))

    def _is_short(self, form: Derivation, rivals: Sequence[Derivation]) -> bool:
        """Whether it has few terms, and no rival beats it by much."""
        is_quick = all(self._time(form.program) < MUCH_CHEAPER * self._time(each.program) for each in rivals)
        return form.cancels and len(form.terms) <= FEW_TERMS and is_quick

    def _cost(self, form: Derivation) -> Cost:
        return cost_of(self._formula.signature, form.program)

    def _as_typed(self, part: Part) -> Derivation:
        part = unwrap_array(part)
        if not e.is_sum(part.node):
            return self._in_type(part, as_typed(part, self._setting, self._literal, is_verbatim=True))
        trace: Trace = []
        part, ring = part._replace(node=show_windows(part.node, trace)), self._setting.ring(PROOF_EFFORT)
        expander = Expander(part, ring, literal_policy(part.node))
        value = expander.run()
        derivation = plan_expansion(value, part.shape, ring, self._setting, self._literal).after(trace + expander.trace)
        stages = [Stage(reasons_of(trace), part), expander.stage(value)] if len(value) > 1 else []
        derivation = derivation.after_stages(*stages)
        derivation = self._in_type(part, derivation if derivation.cancels else replace(derivation, risk=1.0))
        return self._sites.mark(part, derivation, is_literal=True)

    def _expansions(self, part: Part, rivals: Sequence[Derivation]) -> Iterator[Derivation]:
        """With small sums kept as atoms, and then multiplied out. If even the first is too long, with all sums kept.

        `rivals` are the candidates so far.
        """
        small, has_pivots = SmallSums(self._setting.signature), any(map(is_pivot, postorder([part.node])))
        first, second = (SECOND_EFFORT, PIVOT_EFFORT) if has_pivots else (None, SECOND_EFFORT)
        try:
            yield from self._by_order(part, Policy(small), rivals, first)
        except NoNormalForm:
            all_sums = SmallSums(self._setting.signature, is_any_size=True)
            with suppress(NoNormalForm):
                yield from self._by_order(part, Policy(all_sums), rivals, second)
            if not rivals and not small.has_kept:
                raise
        for form in self._by_order(part, Policy(), rivals, second) if small.has_kept else ():
            is_cancelled = has_pivots and len(form.terms) == 1  # as (I − C⁻¹·M)·P is, which then subtracts nothing
            risk = max(form.risk, cancelling_risk(len(form.terms))) * OPENED_RISK
            yield replace(form, risk=SAME_TIME if is_cancelled else risk)

    def _by_order(
        self, part: Part, policy: Policy, rivals: Sequence[Derivation], effort: int | None
    ) -> Iterator[Derivation]:
        """With the order of positions followed, and cancelled. Raises `NoNormalForm` if neither can be done."""
        failures = []
        for order in ("kept", "cancelled"):
            times = [self._time(each.program) for each in rivals if not (each.is_ordered and self._prefers_unordered)]
            best = min(times, default=math.inf)
            ring = self._setting.ring(effort or (PROOF_EFFORT if best < HOPELESS_STEPS else None))
            try:
                with self._setting.budget.phase("algebra"):
                    expander = Expander(part, ring, policy._replace(order=order))
                    stage = expander.stage(value := expander.run())
                    inverses, cancelled = Inverses(ring, policy._replace(order=order), is_pivot), Trace()
                    value = _with_inverses_cancelled(value, part, inverses, cancelled)
            except NoNormalForm as error:
                failures.append(error)
                continue
            if _holds_itself(part, value, ring):
                continue
            has_order = is_ordered(value, ring)
            if (order == "kept" or not has_order) and (len(value) <= RIVAL_TERMS or best >= A_SECOND):
                forms = (self._with_solutions(part, form) for form in self._variants(value, part, ring))
                stages, trace = (stage, *stage.then(reasons_of(cancelled), value)), expander.trace + cancelled
                yield from (self._sites.mark(part, form.after(trace).after_stages(*stages)) for form in forms)
            if not has_order:
                return
        if len(failures) == 2:
            raise failures[-1]

    def _variants(self, value: Value, part: Part, ring: Ring) -> Iterator[Derivation]:
        ring.allow_any_effort()
        simplifier = Simplifier(ring, node_dims((), part.shape))
        with_cases = simplifier.break_cycles(value) if len(value) <= RIVAL_TERMS else value
        start = Stage((), part, value, ring.atoms)
        for each in [value] if with_cases == value else [value, with_cases]:
            stages = start.then((workings.CASES,), each)
            centred = Centring(ring, part.shape, part).centre_atoms(each)
            form = plan_expansion(centred, part.shape, ring, self._setting, self._best)
            if centred != each and self._prefers_unordered and labels_of(each).isdisjoint(ring.atoms.definitions):
                # As after a search, the terms stay in the inputs, so that a scorer can learn from them.
                form = replace(form, terms=plan_expansion(each, part.shape, ring, self._setting, self._best).terms)
            centring = [Stage((workings.CENTRING,))] if centred != each else []
            yield self._in_type(part, form.after_stages(*stages, *centring))
            if centred != each and self._setting.timer.lowering.inputs:  # centring makes a sparse atom dense
                plain = plan_expansion(each, part.shape, ring, self._setting, self._best)
                yield self._in_type(part, replace(plain, risk=plain.risk * OPENED_RISK, stages=stages))
        if not self._search or not (
            self._search.is_required or (has_cycle(value, ring) and has_cycle(with_cases, ring))
        ):
            return
        if (found := self._search.remove_cycles(value, part.shape, ring, self._setting)) is not None:
            found = simplifier.simplify(found)
            trees = plan_expansion(found, part.shape, ring, self._setting, self._best)
            yield self._in_type(part, replace(trees, is_searched=True, stages=start.then((workings.PATTERNS,), found)))

    def _in_type(self, part: Part, derivation: Derivation) -> Derivation:
        """Real or complex as the part is. The way to it may lead through complex numbers, or drop a term 0j."""
        value = on_axes(derivation.program)
        if value.tree.entries != "number" or part.node.is_complex == _is_complex(value.tree, self._setting):
            return derivation
        widened = weighted_sum([(1, value), (0, entrywise("imaginary_unit"))], value.nodes)
        return replace(derivation, program=(widened if part.node.is_complex else entrywise("real", value)).tree)


def _with_inverses_cancelled(value: Value, part: Part, inverses: Inverses, trace: Trace) -> Value:
    """Unless that adds terms, or drops an inverse, and with it the test of its side condition."""
    own: Trace = []
    if not (labels := inverses.labels_in(value)):
        return value
    shorter = inverses.cancel(value, part.shape, own)
    if len(shorter) > len(value) or not all(_reads(shorter, label, inverses.ring) for label in labels):
        return value
    trace += own
    return shorter


def _reads(value: Value, label: int, ring: Ring) -> bool:
    """Whether it has the atom of an inverse P, or another that is made from P, as 1/P[i,i] is."""
    parts = {each: part.node for each, part in ring.atoms.definitions.items() if isinstance(part, Part)}
    inner = postorder([parts[each] for each in labels_of(value) if each in parts])
    inverted = {each.children[0] for each in inner if is_pivot(each)}
    return label in labels_of(value) or parts[label].children[0] in inverted


def _is_label_matrix(step: Tree) -> bool:
    is_outer = all(len(each.shape) < len(step.shape) for each in step.children)
    return function_of(step) == "equal" and is_outer and any(each.degree for each in step.children)


def _is_lower(cost: Cost, other: Cost) -> bool:
    return cost.is_within(other) and not other.is_within(cost)


def _at_equal_sizes(cost: Cost) -> Cost:
    return Cost.of(tuple(scale._replace(dims=(0,) * len(scale.dims)) for scale in order) for order in cost.orders)


def _is_worth_expanding(node: e.Node) -> bool:
    """A function's value cannot be had more cheaply than by applying it, nor can a part that holds no sum."""
    is_polynomial = node.is_arithmetic and not isinstance(node, Guarded)
    return is_polynomial and not node.is_condition and any(e.is_sum(part) for part in postorder([node]))


def _holds_itself(part: Part, value: Value, ring: Ring) -> bool:
    """Whether an atom of the expansion is no simpler than the part, so that solving it would never end."""
    atoms = (ring.atoms.definitions.get(label) for label in labels_of(value))
    alike = (each.node for each in atoms if isinstance(each, Part) and type(each.node) is type(part.node))
    return any(node.is_arithmetic and len(postorder([node])) >= len(postorder([part.node])) for node in alike)


def _is_complex(program: Tree, setting: Setting) -> bool:
    found: set[Tree] = set()
    for step in postorder([program]):
        field = step.operation.field if step.operation else None
        is_source = field == "complex" or (step.input is not None and setting.signature.inputs[step.input].complex)
        if is_source or (field is None and not found.isdisjoint(step.children)):
            found.add(step)
    return program in found
