"""What a reader has to know beside the formula: where it holds, what it costs, and how far to trust it."""

import re

from identity_search.export.code.header import Domain
from identity_search.export.written import maths
from identity_search.export.written.maths import ENTRYWISE, IDENTITY, ONES, Math
from identity_search.export.written.naming import Abbreviated
from identity_search.export.written.notation import polynomial
from identity_search.export.written.plain import plain
from identity_search.model.answer import Answer
from identity_search.model.cost import program_cost

_MEANINGS = {
    "hollow": "hollow (zero diagonal)",
    "binary": "binary (entries 0 or 1)",
    "centered": "centered (sums to zero along its first axis)",
}


def one_line(text: str) -> str:
    """Text from a user or a file, with nothing in it that ends a comment or steers a terminal."""
    return "".join(each if each.isprintable() else "�" for each in " ".join(text.split()))


def title(answer: Answer) -> str:
    """Empty for a formula with no name and no parameter."""
    source = answer.source
    name = source.name if source.kind == "formula" else None
    return one_line(", ".join(filter(None, [name, None if source.k is None else f"k = {source.k}"])))


def function_name(answer: Answer) -> str:
    return one_line(answer.source.name or answer.source.text.rpartition(":")[2])


def slow_text(answer: Answer) -> str:
    if answer.source.kind == "formula":
        return one_line(re.sub(r"#.*", "", answer.source.text))
    return f"{function_name(answer)}({', '.join(each.name for each in answer.signature.inputs)})"


def facts(answer: Answer) -> list[tuple[str, str]]:
    """Sentences, each with its heading."""
    found = [
        ("Inputs", _inputs(answer)),
        ("Valid", "for " + (", ".join(map(plain, conditions(answer))) or "all inputs")),
        ("Cost", describe_cost(answer)),
        ("Found", _origin(answer)),
        ("Evidence", _evidence(answer)),
        *(("Note", note) for note in answer.notes),
    ]
    if answer.source.taylor is not None:
        order = f"the Taylor expansion to order {answer.source.taylor}"
        found.insert(0, ("Caution", f"an approximation: the right side equals {order}, not the formula itself"))
    return [(heading, one_line(sentence)) for heading, sentence in found]


def conditions(answer: Answer) -> list[Math]:
    """The least sizes, and any others at which a weight divides by zero."""
    signature = answer.signature
    least = zip(signature.dims, answer.minimum, strict=True)
    found = [maths.infix("≥", maths.name(dim), maths.number(max(size, 1))) for dim, size in least]
    return found + [maths.infix("≠", polynomial(pole, signature), maths.number(0)) for pole in Domain.of(answer).poles]


def describe_cost(answer: Answer) -> str:
    after = program_cost(answer.program).big_o(answer.signature)
    if answer.source.cost is None:
        return after
    before = answer.source.cost.big_o(answer.signature)
    if answer.source.cost.is_within(program_cost(answer.program)):
        same = after if after == before else f"{after}, against {before} as written"
        return f"{same}. The target is already the cheapest form: no lower order was found"
    return f"{after} instead of {before}"


def signs_used(formula: Abbreviated) -> set[str]:
    """Those that a legend may have to explain."""
    used = set()
    for node in maths.walk([formula.result, *(right for _, right in formula.definitions)]):
        if node.kind in ("call", "fence") or node in (ONES, IDENTITY):
            used.add(node.text)
        elif node.kind == "entrywise" or (node.kind == "power" and node.rank == 1):
            used.add("∘" if node.kind == "entrywise" else "vector power")
        elif node.kind == "power" and node.rank:
            used.add("entrywise power" if node.text == ENTRYWISE else "matrix power")
        elif node.kind == "norm":
            used.add("norm")
    return used


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _inputs(answer: Answer) -> str:
    signature = answer.signature
    described = [
        " ".join([each.name + signature.brackets(each.shape), ", ".join(_MEANINGS.get(p, p) for p in each.properties)])
        for each in signature.inputs
    ]
    result = [f"the result has shape {signature.brackets(signature.result)}"] if signature.result else []
    return "; ".join([*map(str.strip, described), *result])


def _origin(answer: Answer) -> str:
    terms = count(len(answer.terms), "term")
    tried = count(answer.stats.candidates, "candidate")
    if answer.method == "derive":
        return f"{terms}, derived from the formula" + f" after a search of {tried}" * bool(answer.stats.candidates)
    used = [f"{kind} {name}" for kind, name in (("scorer", answer.scorer), ("grammar", answer.grammar)) if name]
    return f"{terms}, by a search of {tried}" + f" ({', '.join(used)})" * bool(used)


def _evidence(answer: Answer) -> str:
    check = answer.check
    spans = [
        f"{dim} from {min(sizes)} to {max(sizes)}" if min(sizes) < max(sizes) else f"{dim} = {sizes[0]}"
        for dim, sizes in zip(answer.signature.dims, zip(*check.sizes, strict=True), strict=False)
    ]
    places = f" at {count(len(check.sizes), 'size')} ({', '.join(spans)})" if spans else ""
    compared = f"fresh random inputs{places}"
    if answer.evidence == "proved":
        return "proved for all valid sizes" + f", and checked on {compared}" * bool(check.sizes)
    checked = f"checked, not proved: equal on {compared}, with {check.samples:,} or more each, modulo {check.prime:,}"
    if check.error_bound is None:
        return f"{checked}. No error bound holds for these samples"
    chance = max(check.error_bound * 1.05, 1e-300)  # so that rounding never lowers the bound
    return f"{checked}. A formula that is false at one of these sizes passes with a chance below {chance:.1e}"
