"""What a reader has to know beside the formula: where it holds, what it costs, and how far to trust it."""

import re
import textwrap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from identity_search.derive.identities import identities_among
from identity_search.emit.validity import Domain
from identity_search.ir.answer import Answer, Stats
from identity_search.ir.cost import Cost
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

_GAINS = {
    "order": "Only some of the results have a lower order",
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
    """Sentences, each with its heading. They speak of all results together, unless they say whose they are."""
    steps = postorder(each.program for each in (answer, *answer.others))
    routines = dict.fromkeys(step.operation.method for step in steps if step.operation)
    order = f"the Taylor expansion to order {answer.source.taylor}"
    caution = f"an approximation: the right side equals {order}, not the formula itself"
    rows = [
        ("Caution", "" if answer.source.taylor is None else caution),
        ("Inputs", _inputs(answer)),
        ("Sizes", _size_names(answer)),
        ("Valid", _validity(answer)),
        *(("Identity", statement(each)) for each in identities(answer)),
        ("Fallback", fallback(answer)),
        ("Cost", describe_cost(answer)),
        ("Method", "; ".join(routine.use for routine in routines if routine)),
        *(("Found", origin) for origin in _origins(answer)),
        *(("Evidence", evidence) for evidence in _all_evidence(answer)),
        *(("Warning", warning) for warning in _of_each(answer, lambda each: each.warnings)),
        *(("Note", note) for note in _of_each(answer, lambda each: each.notes)),
    ]
    return [(heading, one_line(sentence)) for heading, sentence in rows if sentence]


def renamed_sizes(answer: Answer) -> dict[str, str]:
    """The declared name of each size that is shown under another."""
    pairs = zip(answer.shown_signature.dims, answer.signature.dims, strict=True)
    return {shown: declared for shown, declared in pairs if shown != declared}


def comment(sentences: Iterable[str], mark: str) -> list[str]:
    """As the comment lines of a language."""
    wrapper = textwrap.TextWrapper(110, initial_indent=f"{mark} ", subsequent_indent=f"{mark}   ")
    return [line for text in sentences for line in wrapper.wrap(text)]


def conditions(answer: Answer) -> list[Math]:
    """The least sizes, the conditions between sizes, and any sizes at which a weight divides by zero."""
    signature, domain = answer.shown_signature, Domain.of(answer)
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
    columns = zip(answer.shown_signature.dims, zip(*sizes, strict=True), strict=False)
    spans = "; ".join(f"{dim} = {_runs(sorted(set(column)))}" for dim, column in columns)
    return f"{count(len(sizes), 'size')} ({spans})" if spans else count(len(sizes), "size")


def describe_cost(answer: Answer) -> str:
    results, signature = (answer, *answer.others), answer.shown_signature
    cost = cost_of(answer.signature, *(each.program for each in results))
    after = cost.big_o(signature)
    if answer.source.cost is None:
        return after
    written = Cost.of(order for each in results if each.source.cost for order in each.source.cost.orders)
    before, gain = written.big_o(signature), answer.best_gain
    is_lower = cost.is_within(written) and not written.is_within(cost)
    if all(each.gain == "order" for each in results) or (gain in ("order", None) and is_lower):
        return f"{after} instead of {before}"
    orders = f"{after}, the same order as written" if after == before else f"{after}, against {before} as written"
    return f"{orders}. {_GAINS[gain]}"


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


def _of_each(answer: Answer, sentences_of: Callable[[Answer], Sequence[str]]) -> list[str]:
    """A sentence that does not hold for all results says whose it is."""
    each = list(map(sentences_of, (answer, *answer.others)))
    sentences = (
        sentence if all(sentence in other for other in each) else f"result {number}: {sentence}"
        for number, own in enumerate(each)
        for sentence in own
    )
    return list(dict.fromkeys(sentences))


def _size_names(answer: Answer) -> str:
    if not (renamed := renamed_sizes(answer)):
        return ""
    verb = "are" if len(renamed) > 1 else "is"
    return f"{', '.join(renamed)} {verb} called {', '.join(renamed.values())} in size=, in .inputs and in exported code"


def _inputs(answer: Answer) -> str:
    results, signature = (answer, *answer.others), answer.shown_signature
    described = [
        " ".join([signature.with_axes(each), ", ".join(ASSUMPTIONS.get(p, p) for p in each.properties)])
        for each in signature.inputs
    ]
    described = signature.as_arguments(
        [text.strip() for text in described], [f"{dim} integer" for dim in signature.dims]
    )
    if any(each.assumes_real for each in results) and not all(each.complex for each in signature.inputs):
        described.append("the others real" if any(each.complex for each in signature.inputs) else "all real")
    for number, result in enumerate(results):
        if brackets := result.shown_signature.result_brackets:
            described.append(f"{f'result {number}' if answer.others else 'the result'} has shape {brackets}")
    return "; ".join(described)


def _validity(answer: Answer) -> str:
    domain = ", ".join(map(plain, conditions(answer))) or "all inputs"
    domain = ", ".join(filter(None, [domain, provisos(answer)]))
    if all(each.evidence == "proved" for each in (answer, *answer.others)) or not answer.signature.dims:
        return f"for {domain}"
    return f"at the sizes that were compared. Elsewhere it is only conjectured, for {domain}"


def _runs(values: list[int]) -> str:
    """Ascending numbers, as in `1 to 4, 9`."""
    runs = [[value for _, value in run] for _, run in groupby(enumerate(values), lambda pair: pair[1] - pair[0])]
    parts = [part for run in runs for part in ([f"{run[0]} to {run[-1]}"] if len(run) > 2 else map(str, run))]
    return ", ".join(parts if len(parts) <= MOST_RUNS else [*parts[: MOST_RUNS - 2], "…", parts[-1]])


def _origins(answer: Answer) -> list[str]:
    results = (answer, *answer.others)
    if all(each.method == "derive" for each in results):
        terms = tuple(term for each in results for term in each.terms)
        return [_origin(replace(answer, terms=terms, stats=Stats(sum(each.stats.candidates for each in results))))]
    return _of_each(answer, lambda each: [_origin(each)])


def _origin(answer: Answer) -> str:
    terms = count(len(answer.terms), "term")
    tried = count(answer.stats.candidates, "candidate")
    if answer.method == "derive":
        after = f" after a search of {tried}" if answer.stats.candidates else ""
        return f"{terms}, derived from the formula{after}"
    used = [f"{kind} {name}" for kind, name in (("scorer", answer.scorer), ("grammar", answer.grammar)) if name]
    means = f" ({', '.join(used)})" if used else ""
    return f"{terms}, by a search of {tried}{means}"


def _all_evidence(answer: Answer) -> list[str]:
    results, sentences = (answer, *answer.others), _of_each(answer, lambda each: [_evidence(each)])
    if len(sentences) > 1 and all(each.evidence == "proved" and each.check.sizes for each in results):
        fewest = count(min(len(each.check.sizes) for each in results), "size")
        return [f"proved for all valid sizes, and each result checked on fresh random inputs at {fewest} or more"]
    return sentences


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
