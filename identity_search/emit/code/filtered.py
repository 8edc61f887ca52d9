"""The programs that code is written for: those of an answer, with a filter on each fast form."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache

from identity_search.budget import Budget
from identity_search.derive.form import Setting
from identity_search.derive.sites import formula_as_typed, repairs_of_whole
from identity_search.emit.code.arithmetic_kinds import tie_sensitive
from identity_search.emit.validity import Domain
from identity_search.errors import BadInput
from identity_search.ir.answer import Answer
from identity_search.ir.cost import DEFAULT_SIZE
from identity_search.ir.formula.expression import Formula
from identity_search.ir.repair import Repair
from identity_search.ir.signature import Sizes
from identity_search.ir.tree import Tree
from identity_search.ir.weight import Weight
from identity_search.ops.repair import Routine
from identity_search.plan.enumeration import Enumerations
from identity_search.plan.factors import as_number, on_axes
from identity_search.plan.filters import Filters
from identity_search.plan.tiles import Tiling
from identity_search.read.lower import lower

_lower = lru_cache(maxsize=4)(lower)
"""One export reads its formula up to three times, and `find` writes several."""


def filtered_programs(answer: Answer, has_gradients: bool) -> list[Tree]:
    answers = (answer, *answer.others)
    as_routines = Enumerations(len(answer.signature.dims)).as_routines
    programs = as_routines([each.program for each in answers])
    repairs = [repair for each in answers for repair in _repairs_of(each)]
    if programs != [each.program for each in answers]:
        repairs = [_with_trees(each, as_routines) for each in repairs]
    if not repairs:
        return programs
    tiling = Tiling(answer.signature, _typical(answer), has_gradients)
    return Filters(answer.signature, tiling, repairs).add_to(programs, tie_sensitive(programs))


def _with_trees(repair: Repair, change: Callable[[Sequence[Tree]], list[Tree]]) -> Repair:
    step, *atoms = change([repair.step, *repair.atoms])
    return repair._replace(step=step, atoms=tuple(atoms), typed=repair.typed and change([repair.typed])[0])


def route_for_small_sizes(answer: Answer) -> tuple[Routine, Domain] | None:
    """The formulas as typed and where they hold, if that is also at sizes where the fast form does not."""
    domain, tiling = Domain.of(answer), Tiling(answer.signature, _typical(answer))
    if (domain.minimum == answer.signature.least and not domain.poles) or not tiling.has_room:
        return None
    if not ((typed := answer_as_typed(answer)) and _holds_more(wider := Domain.of(typed), domain)):
        return None
    return Routine("as_typed", tuple(tiling.in_tiles(each.program) for each in (typed, *typed.others))), wider


def answer_as_typed(answer: Answer) -> Answer | None:
    """With its formulas' own steps for its programs. None if one has no formula, or sums over noise."""
    typed = []
    for each in (answer, *answer.others):
        formula = _formula(each)
        if not (formula and (form := formula_as_typed(formula, _setting(each, formula)))):
            return None
        program, minimum = as_number(on_axes(form.program)).tree, tuple(map(min, form.minimum, each.minimum))
        typed.append(replace(each, terms=(), program=program, minimum=minimum, repairs=()))
    return replace(typed[0], others=tuple(typed[1:]))


def _holds_more(wider: Domain, domain: Domain) -> bool:
    """A size just below the least is often one at which the formula itself divides by zero."""
    least = domain.minimum
    below = (
        (*least[:dim], size, *least[dim + 1 :])
        for dim, low in enumerate(wider.minimum)
        for size in range(low, least[dim])
    )
    has_value = (all(Weight.polynomial(pole).at(sizes) for pole in wider.poles) for sizes in below)
    return any(has_value) or any(pole not in wider.poles for pole in domain.poles)


def _setting(answer: Answer, formula: Formula | None) -> Setting:
    return Setting(answer.signature, _typical(answer), Budget(), formula.conditions if formula else ())


def _repairs_of(answer: Answer) -> tuple[Repair, ...]:
    """An answer that the search found, or that has no record of its parts, is one fast form."""
    if answer.repairs is not None:
        return answer.repairs
    if answer.program.operation is None:
        return ()
    formula = _formula(answer)
    return tuple(repairs_of_whole(answer.program, formula, _setting(answer, formula)))


def _formula(answer: Answer) -> Formula | None:
    """None for a function that was not read, and for a text that is not this answer's."""
    source = answer.source
    text = source.text if source.kind == "formula" else source.reading
    try:
        formula = _lower(text or "", answer.signature, source.k, source.taylor)
    except BadInput:
        return None
    return formula if formula.signature.result == answer.signature.result else None


def _typical(answer: Answer) -> Sizes:
    return answer.typical or (DEFAULT_SIZE,) * len(answer.signature.dims)
