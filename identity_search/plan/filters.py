"""Filter and repair: each fast form in a program gets a test of its rounding errors, and the steps that mend it.

`n * sum(x * x) - sum(x)**2` becomes a `Repaired` step, with the magnitude of those two terms, the same form in wider
numbers, and the sum over all pairs in tiles. A comparison of such a value becomes a `Decided` step.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction

from identity_search.ir.cost import program_cost
from identity_search.ir.graph import postorder, transform
from identity_search.ir.monoids import PROD, extreme_towards
from identity_search.ir.repair import Repair
from identity_search.ir.signature import Signature
from identity_search.ir.tree import ONE, Tree, with_children
from identity_search.ops.arithmetic import Combine
from identity_search.ops.entrywise import COMPARISONS, function_of, is_indicator
from identity_search.ops.pivots import PivotsRepaired
from identity_search.ops.reduction import Reduce, monoid_of, selects
from identity_search.ops.repair import Decided, Repaired, Routine, SafeRoute, Trait, Untied
from identity_search.ops.scan import has_gates
from identity_search.ops.series import Series
from identity_search.plan.again import in_wider_numbers
from identity_search.plan.factors import (
    Factor,
    apply_operation,
    entrywise,
    on_axes,
    operands_of,
    reapply,
    select_where,
    weighted_sum,
)
from identity_search.plan.hazards import (
    fold_keys,
    keys_of,
    nan_unless_finite,
    nan_witnesses,
    signed_factors,
    split_arguments,
    underflow_floor,
)
from identity_search.plan.pivots import own_steps, tested_form
from identity_search.plan.rounding import Magnitudes, Peak, Region, gauge, is_sum, quick_magnitude, total
from identity_search.plan.rows import at_places
from identity_search.plan.stored_entries import SparseLowering
from identity_search.plan.term_sizes import term_sizes
from identity_search.plan.ties import tie_gauges
from identity_search.plan.tiles import Tiling, fresh_nodes, work_of


class Filters:
    def __init__(self, signature: Signature, tiling: Tiling, repairs: Sequence[Repair]) -> None:
        self._signature, self._tiling = signature, tiling
        self._repairs = {each.step: each for each in sorted(repairs, key=lambda each: each.pivots)}
        self._expansions = {each.step: each for each in repairs if not each.pivots}
        self._lowering = SparseLowering(signature)

    def add_to(self, programs: Sequence[Tree], tie_sensitive: Collection[Tree]) -> list[Tree]:
        """`tie_sensitive` are the steps whose values go on to be compared or rounded."""
        copies: dict[Tree, Tree] = {}
        written = set(postorder(map(self._lowering.result, programs)))
        for step in self._steps_to_filter(programs):
            if step in self._repairs and self._repairs[step].pivots:
                copies[step] = self._filter_pivots(self._repairs[step], copies, step in tie_sensitive)
                continue
            copy = with_children(step, [copies[child] for child in step.children])
            if isinstance(step.operation, Reduce) and step.operation.monoid.direction and not self._lowering.inputs:
                copy = self._choose_winner(copy, step)
            if step in self._repairs and self._is_written_out(step, written):
                repair = self._repairs[step]
                copy = (
                    self._filter_fold(copy, repair)
                    if repair.folds
                    else self._filter(copy, repair, copies, step in tie_sensitive)
                )
            elif function_of(step) in (*COMPARISONS, "floor", "ceil") and self._is_written_out(step, written):
                copy = self._decide(copy, step)
            copies[step] = copy
        return [copies[each] for each in programs]

    def _steps_to_filter(self, programs: Sequence[Tree]) -> list[Tree]:
        """All but those that only the filter of a form with inverses reads."""
        wanted, steps = set(programs), postorder(programs)
        for step in reversed(steps):
            if step in wanted:
                own = own_steps(self._repairs[step], self._signature) if step in self._repairs else []
                wanted.update({child for each in (step, *own) for child in each.children}.difference(own))
        return [step for step in steps if step in wanted]

    def _filter_pivots(self, repair: Repair, copies: Mapping[Tree, Tree], meets_jump: bool) -> Tree:
        if not (tested := tested_form(repair, copies, self._expansions, self._signature)):
            return with_children(repair.step, [copies[child] for child in repair.step.children])
        results, again, captured = tested
        operands, route = [_spread(each, repair.step) for each in results], self._safe_route(repair.typed)
        has_shared_work = route and len(repair.step.shape) > 1
        return apply_operation(
            PivotsRepaired,
            [*operands, *(Factor(each, fresh_nodes(each, at)) for at, each in enumerate(captured, 1))],
            operands[0].nodes,
            typed=route,
            fast_work=work_of(postorder([repair.step])),
            traits=("compared",) if meets_jump else (),
            again=again,
            whole=self._tiling.whole_route(repair.typed) if has_shared_work and repair.typed else None,
        ).tree

    def _is_written_out(self, step: Tree, written: Collection[Tree]) -> bool:
        """Beside a sparse input, a matrix may be computed at the stored entries only."""
        if not self._lowering.inputs or len(step.shape) < 2:
            return True
        return not self._lowering.has_pattern(step) and self._lowering.dense(on_axes(step)).tree in written

    def _filter(self, value: Tree, repair: Repair, copies: Mapping[Tree, Tree], meets_jump: bool) -> Tree:
        region = Region(value, {copies[each] for each in repair.atoms if each in copies}, self._signature.inputs)
        typed = {copies.get(each, each) for each in repair.typed_steps}
        is_local = repair.skips and not region.has_mask and (_has_one_range(region) or not region.depth[value])
        is_local &= not any(each.operation and each.operation.takes_matrices for each in set(region.atoms) - typed)
        peak: Peak = "peak_without_nan" if is_local else "peak"
        is_sparse = bool(self._lowering.inputs)
        fine = rough = None
        squares = repair.squares and _regroups(region)  # a sum that stayed inside an atom is as typed
        if region.adds or squares or meets_jump:
            fine = Magnitudes(region, is_shallow=is_sparse).of_root
            rough = fine and (fine if is_sparse else quick_magnitude(region, peak, squares))
        floor = None if is_sparse else underflow_floor(region, peak)
        witnesses = [each for each in nan_witnesses(region, typed, is_local) if not is_sparse or len(each.shape) < 2]
        conditions = [gauge("peak_without_nan", each) for each in split_arguments(region, typed)]
        conditions += [nan_unless_finite(witnesses)] if witnesses else []
        conditions += [] if is_sparse else [gauge("nan_if_negative", each) for each in signed_factors(region, typed)]
        conditions += (ties := [] if is_sparse else tie_gauges(region, typed))
        condition = total(conditions)
        meets_inner = any(each.is_inner for each in self._repairs.values()) and not repair.is_inner
        may_overflow = any(isinstance(step.operation, Series) for step in postorder([value]))
        if not (fine or floor or conditions or meets_inner or may_overflow or _regroups(region)):
            return value
        again, captured = in_wider_numbers([value, _plus(fine, floor), condition], self._signature)
        operands = [_spread(each, value) for each in (value, _plus(rough, floor), condition)]
        route = self._safe_route(repair.typed)
        return apply_operation(
            Repaired,
            [*operands, *(Factor(each, fresh_nodes(each, at)) for at, each in enumerate(captured, 1))],
            operands[0].nodes,
            typed=route,
            fast_work=work_of(postorder([repair.step])),
            traits=(
                *_nan_traits(repair, is_local and not meets_inner, typed),
                *_number_traits(region, again, bool(ties)),
            ),
            again=again,
            terms=self._terms(repair.typed) if route and fine and not meets_jump and not is_sparse else None,
        ).tree

    def _filter_fold(self, value: Tree, repair: Repair) -> Tree:
        """One routine gives what the formula does, unless a key is nan. After a law, so it is only where finite."""
        keys, is_one_routine = fold_keys(value), repair.skips
        if self._lowering.inputs or (is_one_routine and not keys):
            return value
        value = _without_ties(value) if self._tiling.has_gradients and not is_one_routine else value
        region = Region(value, (), self._signature.inputs)
        floor = _plus(underflow_floor(region, "peak_without_nan"), None)
        condition = nan_unless_finite(keys) if keys else total([])
        again, captured = in_wider_numbers([value, floor, condition], self._signature)
        operands = [_spread(each, value) for each in (value, floor, condition)]
        return apply_operation(
            Repaired,
            [*operands, *(Factor(each, fresh_nodes(each, at)) for at, each in enumerate(captured, 1))],
            operands[0].nodes,
            typed=self._safe_route(repair.typed),
            fast_work=work_of(postorder([repair.step])),
            traits=("folds",) if keys else ("folds", "local"),
            again=again,
            terms=None,
        ).tree

    def _decide(self, value: Tree, original: Tree) -> Tree:
        """For a step that jumps."""
        if not (route := self._route_past_jump(original, original)):
            return value
        result = on_axes(value)
        sides = operands_of(result)
        if len(sides) == 1:
            sides.append(
                entrywise("floor", weighted_sum([(1, sides[0]), (Fraction(1, 2), Factor(ONE, ()))], result.nodes))
            )
        return _decided([result, *sides], original, route).tree

    def _choose_winner(self, value: Tree, original: Tree) -> Tree:
        """Where two entries tie, the place of a maximum jumps, and so does the gradient of its value."""
        fold = original.operation
        assert isinstance(fold, Reduce)
        if not (route := self._route_past_jump(original, original.children[-1])):
            return value
        *masks, entries = operands_of(result := on_axes(value))
        best = reapply(replace(fold, monoid=extreme_towards(fold.monoid.direction)), [*masks, entries], result.nodes)
        traits: list[Trait] = ["winners", "kink"] if fold.monoid.selects else ["winners"]
        if not set(best.nodes) <= set(entries.nodes):
            return value
        rivals = entries
        for mask in (each for each in masks if set(each.nodes) <= set(entries.nodes)):  # a skipped entry ties with none
            rivals = select_where(mask, rivals)
        return with_children(
            value, [*value.children[:-1], _decided([entries, rivals, best], original, route, *traits).tree]
        )

    def _route_past_jump(self, jump: Tree, step: Tree) -> SafeRoute | None:
        """The step, with those fast forms as typed whose errors reach the jump. None if there are none."""
        inexact = [each for each in _entrywise_sources(jump, self._repairs) if not self._is_exact(each)]
        if not inexact or not all(self._repairs[each].typed for each in inexact):
            return None

        def as_typed(step: Tree, children: list[Tree]) -> Tree:
            return (step in inexact and self._repairs[step].typed) or with_children(step, children)

        return self._safe_route(transform([step], as_typed)[0])

    def _is_exact(self, step: Tree) -> bool:
        """Whether it only counts, or only selects."""
        if self._repairs[step].folds:
            return all(monoid_of(each) != PROD and not has_gates(each) for each in postorder([step]))
        return all(function_of(each) == "number" for each in Region(step, (), self._signature.inputs).atoms)

    def _safe_route(self, typed: Tree | None) -> SafeRoute | None:
        return self._tiling.safe_route(typed) if typed and self._tiling.has_room else None

    def _terms(self, typed: Tree | None) -> Routine | None:
        """None where a sample takes as long as the formula does."""
        assert typed
        places = self._tiling.places(len(typed.shape))
        sizes, whole = (at_places(on_axes(each), dict(enumerate(places))).tree for each in (term_sizes(typed), typed))
        if program_cost(whole).is_within(program_cost(sizes)):
            return None
        return Routine("term_sizes", (self._tiling.in_tiles(sizes),), places=places)


def _without_ties(value: Tree) -> Tree:
    """Where two parts of an extreme tie, neither knows its share of the gradient, so the repair gets the entry."""
    folded: set[Tree] = set()

    def change(step: Tree, children: list[Tree]) -> Tree:
        copy = with_children(step, children)
        if function_of(step) in ("maximum", "minimum") and folded.issuperset(step.children):
            result = on_axes(copy)
            copy = apply_operation(Untied, [result, *operands_of(result)], result.nodes).tree
        if selects(step) or not folded.isdisjoint(step.children):
            folded.add(step)
        return copy

    return transform([value], change)[0]


def _decided(operands: Sequence[Factor], jump: Tree, route: SafeRoute, *traits: Trait) -> Factor:
    if all(_keeps_integers(postorder([each])) for each in jump.children):
        traits = (*traits, "integral")
    work = work_of(postorder([jump]))
    return apply_operation(Decided, operands, operands[0].nodes, typed=route, fast_work=work, traits=traits)


def _spread(step: Tree, like: Tree) -> Factor:
    """A scalar, or an array of the same shape."""
    return Factor(step, on_axes(like).nodes if step.shape else ())


def _plus(magnitude: Tree | None, floor: Tree | None) -> Tree:
    terms = [on_axes(each) for each in (magnitude, floor) if each]
    return weighted_sum([(1, each) for each in terms], terms[0].nodes if terms else ()).tree


def _regroups(region: Region) -> bool:
    """Whether it multiplies or adds sums, which may overflow or meet an infinity where the terms as typed do not."""
    return any(
        len(factors := region.factors(step)) > 1 and any(region.depth[f] for f in factors) for step in region.steps
    )


def _has_one_range(region: Region) -> bool:
    """Whether all its sums run over the same terms, so that none takes back a term of another."""
    sums = [step for step in region.steps if is_sum(step)]
    if any(step.rule and step.rule.has_diagonal for step in region.steps) or not sums:
        return False
    local = [step for step in sums if not step.rule]
    ranges = {
        (getattr(step.operation, "span", None), *(c for c in step.children if c.entries == "relation"))
        for step in local
    }
    has_total = any(not step.shape for step in sums if step is not region.root)
    return not local or (len(ranges) == 1 and not (has_total and region.root.shape))


def _entrywise_sources(step: Tree, repairs: Collection[Tree]) -> list[Tree]:
    """The fast forms whose rounding errors reach the step with no other jump in between."""
    found = list(dict.fromkeys(step.children))
    for each in found:
        if each not in repairs and each.entries == "number" and each.operation and not each.operation.is_discontinuous:
            found += [child for child in dict.fromkeys(each.children) if child not in found]
    return [each for each in found if each in repairs]


def _nan_traits(repair: Repair, is_local: bool, typed: Collection[Tree]) -> list[Trait]:
    if repair.is_inner:
        return ["inner"]
    if not is_local:
        return []
    compares_pairs = any(key.degree and len(step.shape) > 1 for step in typed for key in keys_of(step))
    return ["local", "selects"] if compares_pairs else ["local"]


def _number_traits(region: Region, again: Routine, has_ties: bool) -> list[Trait]:
    """Exact numbers would not settle a tie, which falls by the roundings of the sum as typed."""
    root = region.root
    while isinstance(root.operation, Combine) and len(root.children) == 1:
        root = root.children[0]
    steps = [each for each in postorder(again.results[:1]) if each.operation]
    is_rational = all(each.operation and each.operation.is_rational(each) for each in steps)
    divides = any(function_of(each) in ("divide", "power") or monoid_of(each) == PROD for each in steps)
    traits: list[Trait] = ["rational"] if is_rational and not (divides or has_ties) else []
    return [*traits, "integral"] if _keeps_integers(postorder([root])) else traits


def _keeps_integers(steps: Sequence[Tree]) -> bool:
    numbers = (step for step in steps if step.operation and step.entries == "number" and not is_indicator(step))
    return all(
        step.operation and step.operation.keeps_integers and step.operation.is_rational(step) for step in numbers
    )
