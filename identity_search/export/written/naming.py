"""Giving names to the parts of a formula that are repeated or too long to read in place."""

import re
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from identity_search.export.written import maths
from identity_search.export.written.equations import transcript
from identity_search.export.written.maths import ONES, TIGHT, Math
from identity_search.export.written.notation import declared_names
from identity_search.export.written.plain import plain
from identity_search.model.answer import Answer
from identity_search.model.signature import Signature

LONGEST_PART = 56
LONGEST_ATOM = 20
WORTH_A_LINE = 14
"""A definition costs the reader about as much as this many characters."""
_LETTERS = ("stcz", "vuwy", "MGHZ", "TUWY")
_POWER_SUM_LETTERS = "pqσπ"
_LABEL = re.compile(".′*[₀-₉]+")


class Equation(NamedTuple):
    left: Math
    right: Math


class FastSide(NamedTuple):
    value: Math
    axes: tuple[Math, ...]
    """If there are any, `value` is the entry at these indices."""


class Abbreviated(NamedTuple):
    results: list[FastSide]
    """That of the answer, and those of its `others`."""
    definitions: list[Equation]
    """Each uses only those before it."""


def abbreviated(answer: Answer) -> Abbreviated:
    """The fast side of an answer."""
    answers = (answer, *answer.others)
    written = transcript([each.program for each in answers], answer.signature)
    nodes = maths.walk(written.results)
    uses = Counter(part for node in nodes for part in node.parts) + Counter(written.results)
    for node in reversed(nodes):
        if _is_slight(node):  # never named, so its base is written out each time that it is
            uses[node.parts[0]] += max(uses[node] - 1, 0)
    loose = _loose(nodes, written.closed, answer.signature)
    forced = {node.parts[0] for node in nodes if node.kind == "indexed" and node.parts[0].kind != "name"} - loose
    forced |= {part for node in nodes for part in node.parts if part.kind == "array"}
    spine = {node for result in written.results for node in _spine(result) if uses[node] == 1}
    nameable = _reading_inputs(nodes, answer.signature) - loose - spine
    typed = " ".join(each.source.reading or each.source.text for each in answers)
    taken = {
        name.partition("_")[0] for name in [*declared_names(answer.signature), *re.findall(r"(?<![.\w])\w+", typed)]
    }

    shown: dict[Math, Math] = {}
    definitions = []
    for node, exponent in _power_sums(nodes, uses).items():
        shown[node] = _label(_POWER_SUM_LETTERS, taken, exponent, 0)
        definitions.append(Equation(shown[node], node))
    counts: Counter[int] = Counter()
    for node in nodes:
        if node in shown:
            continue
        value = _tidied(replace(node, parts=tuple(shown[part] for part in node.parts)) if node.parts else node)
        if node in forced or (node in nameable and _deserves_a_name(node, value, uses[node], node in written.atoms)):
            kind = min(node.rank, 3)
            counts[kind] += 1
            label = _label(_LETTERS[kind], taken, counts[kind], node.rank)
            definitions.append(_definition(label, value))
            value = label
        shown[node] = value
    return Abbreviated([_fast_side(shown[result]) for result in written.results], _arrays_first(definitions))


def needed_by(text: str, definitions: list[Equation]) -> list[Equation]:
    """The definitions that a reader of this excerpt of the plain text needs."""
    wanted = set(_LABEL.findall(text))
    found = []
    for definition in reversed(definitions):
        if wanted.intersection(_LABEL.findall(plain(definition.left))):
            found.append(definition)
            wanted.update(_LABEL.findall(plain(definition.right)))
    return found[::-1]


def _fast_side(value: Math) -> FastSide:
    body, *ranges = value.parts if value.kind == "array" else (value,)
    return FastSide(body, tuple(each.parts[0] if each.parts else each for each in ranges))


def _definition(label: Math, value: Math) -> Equation:
    body, axes = _fast_side(value)
    ranges = [each for each in value.parts[1:] if each.parts] if axes else []
    return Equation(maths.indexed(label, axes), maths.infix("for", body, maths.infix(",", *ranges)) if ranges else body)


def _deserves_a_name(node: Math, value: Math, uses: int, is_atom: bool) -> bool:
    """`value` is the node with its parts abbreviated."""
    if is_atom and node.kind != "array":
        return uses > 1 or value.size > LONGEST_ATOM
    saved = (uses - 1) * (value.size + (2 if node.rank else -3))
    return (saved > WORTH_A_LINE or value.size > LONGEST_PART) and not _is_slight(node) and _stands_alone(node)


def _arrays_first(definitions: list[Equation]) -> list[Equation]:
    """As far as their uses allow."""
    late: set[Math] = set()
    for left, right in definitions:
        label = left.parts[0] if left.kind == "indexed" else left
        if not label.rank or not late.isdisjoint(maths.walk([right])):
            late.update((label, left))
    return sorted(definitions, key=lambda definition: definition.left in late)


def _label(letters: str, taken: set[str], subscript: int, rank: int) -> Math:
    letter = next(text for primes in range(9) for each in letters if (text := each + "′" * primes) not in taken)
    return Math("label", (maths.number(subscript),), letter, rank)


def _is_slight(node: Math) -> bool:
    """A mark on something else: if that is too long, it is that which gets the name."""
    return node.kind in ("transposed", "minus", "power") and not _is_norm(node)


def _is_norm(node: Math) -> bool:
    return node.kind == "power" and node.parts[0].kind == "norm" and node.parts[1].kind == "number"


def _stands_alone(node: Math) -> bool:
    """Terms stay in their sums, and a norm stays with its square."""
    if node.kind in ("times", "ratio"):
        return False
    return node.kind not in ("name", "norm", "infix", "array") and node.text != TIGHT


def _spine(root: Math) -> set[Math]:
    """The outermost sum, and the common factor around it."""
    found = {root}
    while root.kind in ("minus", "times", "ratio", "array"):
        root = root.parts[0] if root.kind == "array" else root.parts[-1]
        found.add(root)
    return found


def _reading_inputs(nodes: list[Math], signature: Signature) -> set[Math]:
    inputs = {each.name for each in signature.inputs}
    reads: set[Math] = set()
    for node in nodes:
        if (node.kind == "name" and node.text in inputs) or not reads.isdisjoint(node.parts):
            reads.add(node)
    return reads


def _loose(nodes: list[Math], closed: set[Math], signature: Signature) -> set[Math]:
    """The nodes that may depend on an index that is bound further out, and so cannot be named."""
    declared = declared_names(signature)
    loose: set[Math] = set()
    for node in nodes:
        if node not in closed and (
            (node.kind == "name" and node.text not in declared) or loose.intersection(node.parts)
        ):
            loose.add(node)
    return loose


def _power_sums(nodes: list[Math], uses: Counter[Math]) -> dict[Math, int]:
    """The sums of powers of one input vector, by exponent, if they are used so often that all should have names."""
    found: dict[Math, dict[Math, int]] = {}
    for node in nodes:
        if node.kind == "call" and node.text == "sum":
            match list(maths.powers(node.parts[0]).items()):
                case [(base, exponent)] if base.kind == "name" and base.rank == 1:
                    found.setdefault(base, {})[node] = exponent
    busiest = max(found.values(), key=len, default={})
    if sum(uses[node] for node in busiest) < 7 or len(busiest) < 2:
        return {}
    return dict(sorted(busiest.items(), key=lambda each: each[1]))


def _tidied(value: Math) -> Math:
    """What can be said more simply now that a part is known to stay unnamed, such as `𝟏ᵀ·A` for `(Aᵀ·𝟏)ᵀ`."""
    if value.kind == "add" and value.text != TIGHT:
        return maths.add([term for part in value.parts for term in (part.parts if part.kind == "add" else [part])])
    match value.kind, value.parts:
        case "transposed", [Math(kind="matmul", parts=[Math(kind="transposed", parts=[matrix]), right])] if (
            right == ONES
        ):
            return maths.matmul(maths.transposed(ONES), matrix, 1)
        case "power", [base, Math(kind="number") as exponent] if _is_norm(base):
            return maths.power(base.parts[0], int(base.parts[1].text) * int(exponent.text))
    return value
