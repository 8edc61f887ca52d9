"""What a reader has to know beside the formula: where it holds, what it costs, and how far to trust it."""

import re
import textwrap
from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby
from typing import Any

from identity_search.derive.identities import identities_among
from identity_search.emit.validity import Domain
from identity_search.ir.answer import Answer
from identity_search.ir.graph import postorder
from identity_search.ir.inequalities import Affine
from identity_search.ir.length import Length
from identity_search.ir.rewrite import Rewrite
from identity_search.ir.signature import Signature
from identity_search.notation import maths
from identity_search.notation.maths import Math
from identity_search.notation.plain import plain
from identity_search.notation.weights import polynomial, position
from identity_search.plan.stored_entries import cost_of

MOST_RUNS = 6
"""Of compared sizes in one dimension. The result file lists them all."""

_HEADINGS = (
    "Caution",
    "Inputs",
    "Valid",
    "Identity",
    "Fallback",
    "Cost",
    "Method",
    "Found",
    "Evidence",
    "Warning",
    "Note",
)
_GAINS = {
    "constant": "Cheaper by a constant factor at the typical sizes",
    "none": "Unchanged: nothing cheaper was found",
    None: "No lower order was found",
}
ASSUMPTIONS = {
    "symmetric": "symmetric",
    "hollow": "hollow (zero diagonal)",
    "binary": "binary (entries 0 or 1)",
    "centered": "centered (sums to zero along its first axis)",
    "distinct": "distinct (no two entries equal)",
}
"""The declared properties that an input can lack, in words."""


def one_line(text: str) -> str:
    """Text from a user or a file, with nothing in it that ends a comment or steers a terminal."""
    return "".join(each if each.isprintable() else "�" for each in " ".join(text.split()))


def title(answer: Answer) -> str:
    """Empty for a formula with no name and no parameter."""
    source = answer.source
    name = source.name if source.kind == "formula" else None
    degree = "every k" if source.k == "all" else "" if source.k is None else f"k = {source.k}"
    return one_line(", ".join(filter(None, [name, degree])))


def function_name(answer: Answer) -> str:
    return one_line(answer.source.name or answer.source.text.rpartition(":")[2])


def arguments(signature: Signature) -> list[str]:
    return signature.as_arguments([each.name for each in signature.inputs], signature.dims)


def slow_text(answer: Answer) -> str:
    if answer.source.kind == "formula":
        return one_line(re.sub(r"#.*", "", answer.source.text))
    return f"{function_name(answer)}({', '.join(arguments(answer.signature))})"


def facts(answer: Answer) -> list[tuple[str, str]]:
    """Sentences, each with its heading. With several results, one that does not hold for all says whose it is."""
    each = [_facts_of_one(replace(result, others=())) for result in (answer, *answer.others)]
    rows = [
        (heading, sentence if all((heading, sentence) in other for other in each) else f"result {number}: {sentence}")
        for number, own in enumerate(each)
        for heading, sentence in own
    ]
    if answer.others and answer.source.cost:
        rows.append(("Cost", "the cost as written is that of the whole function"))
    return sorted(dict.fromkeys(rows), key=lambda row: _HEADINGS.index(row[0]))


def comment(sentences: Iterable[str], mark: str) -> list[str]:
    """As the comment lines of a language."""
    wrapper = textwrap.TextWrapper(110, initial_indent=f"{mark} ", subsequent_indent=f"{mark}   ")
    return [line for text in sentences for line in wrapper.wrap(text)]


def conditions(answer: Answer) -> list[Math]:
    """The least sizes, the conditions between sizes, and any sizes at which a weight divides by zero."""
    signature, domain = answer.signature, Domain.of(answer)
    found = [
        maths.infix("≥", maths.name(signature.dims[dim]), maths.number(size))
        for dim, size in enumerate(domain.minimum)
        if not any(each.slopes == Length.of(dim).slopes and -each.offset > size for each in domain.conditions)
    ]
    for length in domain.conditions:
        below = Length(tuple(max(-slope, 0) for slope in length.slopes), -length.offset)
        found.append(maths.infix("≥", *(position(Affine(offset=side), signature) for side in (length + below, below))))
    found += [maths.infix("≠", polynomial(pole, signature), maths.number(0)) for pole in domain.poles]
    return list(dict.fromkeys(found))


def _compared_sizes(answer: Answer) -> str:
    """As in `12 sizes (n = 1 to 4, 9; m = 2)`."""
    sizes = answer.check.sizes
    columns = zip(answer.signature.dims, zip(*sizes, strict=True), strict=False)
    spans = "; ".join(f"{dim} = {_runs(sorted(set(column)))}" for dim, column in columns)
    return f"{count(len(sizes), 'size')} ({spans})" if spans else count(len(sizes), "size")


def describe_cost(answer: Answer) -> str:
    cost, written = cost_of(answer.signature, answer.program), answer.source.cost
    after = cost.big_o(answer.signature)
    if written is None:
        return after
    before = written.big_o(answer.signature)
    is_lower = cost.is_within(written) and not written.is_within(cost)
    if answer.gain == "order" or (answer.gain is None and is_lower):
        return f"{after} instead of {before}"
    orders = f"{after}, the same order as written" if after == before else f"{after}, against {before} as written"
    return f"{orders}. {_GAINS[answer.gain]}"


def identities(answer: Answer) -> list[Rewrite[Any, Any]]:
    """Those that any of its results uses."""
    return identities_among(*(name for each in (answer, *answer.others) for name in each.rules))


def statement(identity: Rewrite[Any, Any]) -> str:
    condition = f", if {identity.condition}" if identity.condition else ""
    return f"{identity.name}: {identity.equation}{condition}"


def provisos(answer: Answer) -> str:
    """What it needs beside the sizes, as the end of a sentence. Empty if nothing."""
    used = identities(answer)
    if any(each.condition for each in used):
        return "wherever both sides have a value and the conditions of the identities hold"
    has_inverses = any(repair.pivots for each in (answer, *answer.others) for repair in each.repairs or ())
    return "wherever both sides have a value" if used and has_inverses else ""


def fallback(answer: Answer) -> str:
    """Empty if no part has a test of its inverses."""
    repairs = (repair for each in (answer, *answer.others) for repair in each.repairs or ())
    if not any(repair.pivots and repair.typed for repair in repairs):
        return ""
    tested = "these conditions and " if any(each.condition for each in identities(answer)) else ""
    return f"numerical code tests {tested}the stability of this form on its inputs, and computes as typed what fails"


def count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def _facts_of_one(answer: Answer) -> list[tuple[str, str]]:
    operations = (step.operation for step in postorder([answer.program]) if step.operation)
    routines = list(dict.fromkeys(each.method for each in operations if each.method))
    found = [
        ("Inputs", _inputs(answer)),
        ("Valid", _validity(answer)),
        *(("Identity", statement(each)) for each in identities(answer)),
        *([("Fallback", tests)] if (tests := fallback(answer)) else []),
        ("Cost", describe_cost(answer)),
        *([("Method", "; ".join(routine.use for routine in routines))] if routines else []),
        ("Found", _origin(answer)),
        ("Evidence", _evidence(answer)),
        *(("Warning", warning) for warning in answer.warnings),
        *(("Note", note) for note in answer.notes),
    ]
    if answer.source.taylor is not None:
        order = f"the Taylor expansion to order {answer.source.taylor}"
        found.insert(0, ("Caution", f"an approximation: the right side equals {order}, not the formula itself"))
    return [(heading, one_line(sentence)) for heading, sentence in found]


def _inputs(answer: Answer) -> str:
    signature = answer.signature
    described = [
        " ".join([signature.with_axes(each), ", ".join(ASSUMPTIONS.get(p, p) for p in each.properties)])
        for each in signature.inputs
    ]
    described = signature.as_arguments(
        [text.strip() for text in described], [f"{dim} integer" for dim in signature.dims]
    )
    if answer.assumes_real and not all(each.complex for each in signature.inputs):
        described.append("the others real" if any(each.complex for each in signature.inputs) else "all real")
    result = [f"the result has shape {signature.result_brackets}"] if signature.result else []
    return "; ".join([*described, *result])


def _validity(answer: Answer) -> str:
    domain = ", ".join(map(plain, conditions(answer))) or "all inputs"
    domain = ", ".join(filter(None, [domain, provisos(answer)]))
    if answer.evidence == "proved" or not answer.signature.dims:
        return f"for {domain}"
    return f"at the sizes that were compared. Elsewhere it is only conjectured, for {domain}"


def _runs(values: list[int]) -> str:
    """Ascending numbers, as in `1 to 4, 9`."""
    runs = [[value for _, value in run] for _, run in groupby(enumerate(values), lambda pair: pair[1] - pair[0])]
    parts = [part for run in runs for part in ([f"{run[0]} to {run[-1]}"] if len(run) > 2 else map(str, run))]
    return ", ".join(parts if len(parts) <= MOST_RUNS else [*parts[: MOST_RUNS - 2], "…", parts[-1]])


def _origin(answer: Answer) -> str:
    terms = count(len(answer.terms), "term")
    tried = count(answer.stats.candidates, "candidate")
    if answer.method == "derive":
        after = f" after a search of {tried}" if answer.stats.candidates else ""
        return f"{terms}, derived from the formula{after}"
    used = [f"{kind} {name}" for kind, name in (("scorer", answer.scorer), ("grammar", answer.grammar)) if name]
    means = f" ({', '.join(used)})" if used else ""
    return f"{terms}, by a search of {tried}{means}"


def _evidence(answer: Answer) -> str:
    check = answer.check
    compared = f"fresh random inputs at {_compared_sizes(answer)}" if answer.signature.dims else "fresh random inputs"
    if answer.evidence == "proved":
        checked = f", and checked on {compared}" if check.sizes else ""
        return f"proved for all valid sizes{checked}"
    checked = f"checked, not proved: equal on {compared}, with {check.samples:,} or more each"
    checked += f", modulo {check.prime:,}" if check.prime else ", exactly or in 256-bit arithmetic"
    if check.error_bound is None:
        return f"{checked}. No error bound holds for these samples"
    chance = max(check.error_bound * 1.05, 1e-300)  # so that rounding never lowers the bound
    return f"{checked}. A formula that is false at one of these sizes passes with a chance below {chance:.1e}"
