"""The outcome of `check`, and its words."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from identity_search.ir.answer import Check
from identity_search.ir.length import Length
from identity_search.ir.signature import Signature, Sizes, extents, grouped, joined_lengths
from identity_search.notation.weights import describe_diagram, describe_weight
from identity_search.verify.precise.number import precise
from identity_search.verify.proof.prove import Proof
from identity_search.verify.values.sizes import ValidSizes
from identity_search.verify.values.trials import Witness

_MAX_TERMS = 8
_WIDTH = 100
_MANY_ENTRIES = 50


@dataclass(frozen=True)
class Verdict:
    names: tuple[str, str]
    signatures: tuple[Signature, Signature]
    region: ValidSizes = field(default_factory=lambda: ValidSizes(()))
    """The sizes that were in question."""
    proof: Proof = field(default_factory=Proof)
    check: Check = field(default_factory=Check)
    lacking: dict[Sizes, str] = field(default_factory=dict)
    """Sizes at which one side had no value and the other had, with the name of that side."""
    witness: Witness | None = None
    readings: dict[str, str] = field(default_factory=dict)
    """For a function that was read, by its name, the formula that stood for it."""
    warnings: tuple[str, ...] = ()
    """Where a formula does not mean what Python would compute."""

    @property
    def shapes_differ(self) -> bool:
        return len({(each.result, each.result_layout, each.result_cuts) for each in self.signatures}) > 1

    @property
    def different(self) -> bool:
        return self.shapes_differ or self.witness is not None

    @property
    def equal(self) -> bool:
        """Proved or only checked, as `proof.holds` tells. What is neither equal nor different is undecided."""
        return not self.different and not self.proof.terms


def render(verdict: Verdict) -> str:
    lines = list(_equal(verdict) if verdict.equal else _unequal(verdict))
    for name, reading in verdict.readings.items():
        lines += ["", f"{name.capitalize()} was read as this formula, which agreed with its calls:", f"  {reading}"]
    return "\n".join(lines) + "\n"


def _equal(verdict: Verdict) -> Iterator[str]:
    signature, check = verdict.signatures[0], verdict.check
    values = "Exact values" if check.prime else "Values, exact or to 256 bits,"
    compared = [f"{values} on random inputs agree {_at(signature, check.sizes)}."] if check.sizes else []
    if verdict.proof.holds:
        yield f"Equal: proved for {_proved_sizes(verdict)}."
        sentences = [f"The algebra brings {' and '.join(verdict.names)} to one form.", *compared]
    else:
        yield "Equal: checked, not proved."
        sentences = compared
        if check.error_bound is not None:
            sentences.append(f"A difference at one of these sizes passes with chance below {check.error_bound:.0e}.")
        sentences.append(f"There is no proof: {verdict.proof.obstacle}.")
    for name in verdict.names:
        if missing := [sizes for sizes, side in verdict.lacking.items() if side == name]:
            some = " for some inputs" if any(sizes in check.sizes for sizes in missing) else ""
            sentences.append(f"Only one side has a value{some} {_at(signature, missing)}: {name} has none.")
    yield from textwrap.wrap(" ".join(sentences), _WIDTH)


def _unequal(verdict: Verdict) -> Iterator[str]:
    signature, names, witness = verdict.signatures[0], verdict.names, verdict.witness
    if verdict.shapes_differ:
        shapes = [
            f"has the shape {each.result_brackets}" if each.result else "is a number" for each in verdict.signatures
        ]
        yield f"Different: {names[0]} {shapes[0]}, and {names[1]} {shapes[1]}."
        return
    if witness is None:
        yield "Undecided: the normal forms differ, but no counterexample turned up at sizes small enough to run."
    else:
        yield f"Different at {signature.describe(witness.sizes)}." if signature.dims else "Different."
        yield from ("", "Counterexample:")
        for declared, array in zip(signature.inputs, witness.inputs, strict=True):
            passed = np.reshape(array, joined_lengths(np.shape(array), declared.layout))
            yield f"  {declared.name} = {_entries(declared.name, passed)}"
        where = f" at entry {_as_returned(witness, signature)}" if witness.entry else ""
        for name, value in zip(names, witness.values, strict=True):
            yield f"  {name} gives {value}{where}"
        if len(set(map(str, witness.values))) == 1:
            yield f"  they differ by {witness.values[0] - witness.values[1]}"
    if differing := verdict.proof.terms:
        yield from ("", "Terms that differ, and their weights:")
        terms = sorted(differing, key=lambda diagram: (sum(len(piece.dims) for piece in diagram), diagram))
        for diagram in terms[:_MAX_TERMS]:
            yield f"  {describe_diagram(diagram, signature)}"
            for name, weight in zip(names, differing[diagram], strict=True):
                yield f"    in {name}: {describe_weight(weight, signature) if weight else 0}"
        if len(terms) > _MAX_TERMS:
            yield f"  and {len(terms) - _MAX_TERMS:,} more"
    elif verdict.proof.holds:
        yield from ("", f"They are proved equal for {_proved_sizes(verdict)}.")


def _as_returned(witness: Witness, signature: Signature) -> list[int]:
    """The place of its entry, with the axes of the result joined."""
    runs = (
        grouped(each, signature.result_layout) for each in (witness.entry, extents(signature.result, witness.sizes))
    )
    return [int(np.ravel_multi_index(place, lengths)) for place, lengths in zip(*runs, strict=True)]


def _entries(name: str, array: NDArray[Any]) -> str:
    entries, filled = precise(array), np.argwhere(array).tolist()
    if entries.size < _MANY_ENTRIES or 5 * len(filled) > entries.size:
        return str(entries.tolist())
    listed = [f"{name}{place} = {entries[tuple(place)]}" for place in filled]
    return f"zeros({entries.shape})" + (f", but for {', '.join(listed)}" if listed else "")


def _at(signature: Signature, sizes: Sequence[Sizes]) -> str:
    if not signature.dims:
        return "on every sample"
    if len(sizes) == 1:
        return f"at {signature.describe(sizes[0])}"
    spans = [(name, min(each), max(each)) for name, each in zip(signature.dims, zip(*sizes, strict=True), strict=True)]
    ranges = [f"{name} = {low}" if low == high else f"{name} from {low} to {high}" for name, low, high in spans]
    return f"at {len(sizes)} sizes, with {' and '.join(ranges)}"


def _proved_sizes(verdict: Verdict) -> str:
    signature = verdict.signatures[0]
    conditions = dict.fromkeys(verdict.region.conditions)
    minimum = list(map(max, verdict.proof.minimum or (), verdict.region.least))
    for dim in range(len(minimum)):
        for bound in [each for each in conditions if each.slopes == Length.of(dim).slopes]:
            minimum[dim] = max(minimum[dim], -bound.offset)
            del conditions[bound]
    bounds = [
        f"{name} ≥ {low}"
        for name, low, usual in zip(signature.dims, minimum, signature.least, strict=True)
        if low > usual
    ]
    bounds += [f"{condition.as_python(signature.dims)} ≥ 0" for condition in conditions]
    condition = ", wherever the inverses exist" if verdict.proof.has_inverses else ""
    return (", ".join(bounds) or "all sizes") + condition
