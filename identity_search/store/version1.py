"""Reading a version 1 result. It has terms but no program, and the slow side's cost is a string."""

import re
import unicodedata
from contextlib import suppress
from dataclasses import replace

from identity_search.errors import BadInput
from identity_search.ir.answer import Answer, Source, Term
from identity_search.ir.cost import Cost, Order, Scale, program_cost
from identity_search.ir.signature import Signature
from identity_search.ir.tree import is_of_rules
from identity_search.plan.program import program_of
from identity_search.read.lower import lower
from identity_search.store.codec import Codec
from identity_search.store.fields import Field
from identity_search.store.old_formulas import respell_formula

_RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏˡᵐⁿᵒᵖʳˢᵗᵘᵛʷˣʸᶻ"


def migrate_answer(top: Field, signature: Signature, terms: tuple[Term, ...], codec: Codec) -> Answer:
    if not all(is_of_rules(tree) for term in terms for tree in term.factors):
        raise top["nodes"].refuse("may hold only rules in version 1")
    cost = top["source"]["cost"].optional(lambda field: _cost(field, signature.dims))
    source = codec.read_record(top["source"], Source, cost=cost)
    program = program_of(terms, signature)
    # Version 1 did not record whether an answer of the same order is cheaper by a constant, so that stays unknown.
    gain = "order" if cost and not cost.is_within(program_cost(program)) else None
    known = {"signature": signature, "source": source, "terms": terms, "program": program, "others": ()}
    # Only real values were ever compared, so that is all that holds unless the formula shows otherwise.
    answer = respell_formula(codec.read_record(top, Answer, **known, gain=gain, assumes_real=True))
    if source.kind == "formula":
        with suppress(BadInput):
            formula = lower(answer.source.text, replace(signature, result=()), source.k, source.taylor)
            return replace(answer, assumes_real=formula.assumes_real, warnings=formula.warnings)
    return answer


def _cost(field: Field, dims: tuple[str, ...]) -> Cost:
    """From text such as `O(n²·m·2ⁿ⁺ᵐ + n·2^(n·d) + n!)`."""
    text = re.sub(f"[{_RAISED}]+", lambda raised: f"^({unicodedata.normalize('NFKC', raised[0])})", field.text(100_000))
    try:
        return Cost.of(_order(order, dims) for order in text.removeprefix("O(").removesuffix(")").split(" + "))
    except ValueError:
        raise field.refuse('must be an order of cost in the dimensions, such as "O(n²·d)"') from None


def _order(text: str, dims: tuple[str, ...]) -> Order:
    scales = []
    for base, mark, exponent in re.findall(r"(\w+)(!?)(?:\^\(([^()]*)\))?", text):
        if not base.isdigit():
            scale = Scale("factorial" if mark else "dimension", (dims.index(base),))
            scales += [scale] * _times(exponent)
            continue
        for times, sizes in re.findall(r"(\d*)([^+]+)", exponent):
            scales += [Scale("exponential", tuple(map(dims.index, sizes.split("·"))), int(base))] * _times(times)
    return tuple(scales)


def _times(digits: str) -> int:
    if len(digits) > 4:
        raise ValueError("no formula has so many loops")
    return int(digits or 1)
