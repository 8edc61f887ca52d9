"""What exported code says about itself."""

import textwrap

from identity_search.export.code.spelling import Speller
from identity_search.export.facts import compared_sizes
from identity_search.export.validity import Domain
from identity_search.model.answer import Answer
from identity_search.model.signature import Signature
from identity_search.plan.stored_entries import cost_of

WIDTH = 100
ASSUMPTIONS = {
    "symmetric": "is symmetric",
    "hollow": "has a zero diagonal",
    "binary": "holds only 0 and 1",
    "centered": "sums to zero along its first axis",
    "distinct": "has no two equal entries",
}
"""The properties that can be missing."""
_GAINS = {"order": "of lower order", "constant": "cheaper by a constant factor", "none": "unchanged"}


def header(answer: Answer, speller: Speller, renamed: dict[str, str], numbers: str, checking: str) -> list[str]:
    """Lines of printable text. The caller still has to make a comment or a string of them."""
    source, signature, domain = answer.source, answer.signature, Domain.of(answer)
    answers = (answer, *answer.others)
    target = source.text if source.kind == "formula" else f"the Python function {source.text}"
    if source.k is not None:
        target += f", at k = {source.k}"
    declared = [(each.name, word) for each in signature.inputs for word in each.properties]
    assumed = [f"{name} {ASSUMPTIONS[word]}" for name, word in declared if word in ASSUMPTIONS]
    cost = cost_of(signature, *(each.program for each in answers)).big_o(signature)
    if source.cost:
        cost += f", against {source.cost.big_o(signature)} as written"
    gains = ", ".join(dict.fromkeys(_GAINS[each.gain] for each in answers if each.gain))
    shapes = [signature.brackets(each.signature.result) for each in answers]
    rows = {
        "Target": target,
        "Approximate": source.taylor is not None
        and f"this is the Taylor expansion of the target to order {source.taylor}, and not the target itself",
        "Inputs": listed_inputs(signature),
        "Renamed": ", ".join(f"{name} is {new} here" for name, new in renamed.items()),
        "Result": ", ".join(f"an array {shape}" if shape else "a scalar" for shape in shapes),
        "Assumes": assumed and f"{'; '.join(assumed)}. {checking}",
        "Valid for" if all(each.evidence == "proved" for each in answers) else "Runs for": domain.describe(speller),
        "Cost": f"{cost}: {gains}" if gains else cost,
        "Evidence": "; ".join(dict.fromkeys(map(_evidence, answers))),
        "Numbers": numbers,
        "Range": domain.grows
        and "a weight outgrows floats at large sizes. The same formula with mean in place of sum is normalised",
    }
    lines = ["A fast form, written by identity-search.", ""]
    warnings = dict.fromkeys(("Warning", text) for each in answers for text in each.warnings)
    for label, value in [*rows.items(), *warnings]:
        if value:
            text = "".join(letter if letter.isprintable() else "?" for letter in " ".join(str(value).split()))
            lines += textwrap.wrap(text, WIDTH, initial_indent=f"{label + ':':13}", subsequent_indent=" " * 13)
    return lines


def listed_inputs(signature: Signature) -> str:
    arrays = [each.name + signature.brackets(each.shape) for each in signature.inputs]
    return ", ".join(signature.as_arguments(arrays, [f"{name} integer" for name in signature.dims]))


def _evidence(answer: Answer) -> str:
    route = "found by search" if answer.method == "search" else "derived by algebra"
    if answer.evidence == "proved":
        return f"{route}, and proved for all valid sizes"
    return f"{route}, and checked on random samples at {compared_sizes(answer)}; not proved"
