"""The outcome of `check`, in words."""

import textwrap
from collections.abc import Iterator, Sequence

import numpy as np

from identity_search.export.written.notation import describe_diagram, describe_weight
from identity_search.model.signature import Signature, Sizes
from identity_search.model.target import Residues
from identity_search.run.check.compare import Verdict

_MAX_TERMS = 8
_WIDTH = 100
_MANY_ENTRIES = 50


def render(verdict: Verdict) -> str:
    return "\n".join(_equal(verdict) if verdict.equal else _different(verdict)) + "\n"


def _equal(verdict: Verdict) -> Iterator[str]:
    signature = verdict.signatures[0]
    compared = f"Exact values on random inputs agree {_at(signature, verdict.agreed)}."
    if verdict.minimum is None:
        yield "Equal: checked, not proved."
        sentences = [compared]
        if verdict.error_bound is not None:
            sentences.append(f"A difference at one of these sizes passes with chance below {verdict.error_bound:.0e}.")
        sentences.append(f"There is no proof: {verdict.unproved}.")
    else:
        yield f"Equal: proved for {_from(signature, verdict.minimum)}."
        sentences = [f"The normal forms of {' and '.join(verdict.names)} are the same."]
        sentences += [compared] if verdict.agreed else []
    for name in verdict.names:
        if missing := [sizes for sizes, side in verdict.one_sided.items() if side == name]:
            sentences.append(f"Only one side has a value {_at(signature, missing)}: {name} has none.")
    yield from textwrap.wrap(" ".join(sentences), _WIDTH)


def _different(verdict: Verdict) -> Iterator[str]:
    signature, names = verdict.signatures[0], verdict.names
    if signature.result != verdict.signatures[1].result:
        shapes = [
            f"has the shape {each.brackets(each.result)}" if each.result else "is a number"
            for each in verdict.signatures
        ]
        yield f"Different: {names[0]} {shapes[0]}, and {names[1]} {shapes[1]}."
        return
    if verdict.failed is None:
        yield "Different: the normal forms differ. No counterexample turned up at sizes small enough to run."
    else:
        yield f"Different at {signature.describe(verdict.failed)}." if signature.dims else "Different."
    if example := verdict.example:
        yield from ("", "Counterexample:")
        for declared, array in zip(signature.inputs, example.inputs, strict=True):
            yield f"  {declared.name} = {_entries(declared.name, array)}"
        where = f" at entry {list(example.entry)}" if example.entry else ""
        for name, value in zip(names, example.values, strict=True):
            yield f"  {name} gives {value}{where}"
    if verdict.terms:
        yield from ("", "Terms that differ, and their weights:")
        terms = sorted(verdict.terms, key=lambda diagram: (sum(len(piece.dims) for piece in diagram), diagram))
        for diagram in terms[:_MAX_TERMS]:
            yield f"  {describe_diagram(diagram, signature)}"
            for name, weight in zip(names, verdict.terms[diagram], strict=True):
                yield f"    in {name}: {describe_weight(weight, signature) if weight else 0}"
        if len(terms) > _MAX_TERMS:
            yield f"  and {len(terms) - _MAX_TERMS:,} more"
    elif verdict.minimum is not None:
        yield from ("", f"They are proved equal for {_from(signature, verdict.minimum)}.")


def _entries(name: str, array: Residues) -> str:
    whole = np.asarray(array).astype(np.int64)
    if whole.size < _MANY_ENTRIES or 5 * np.count_nonzero(whole) > whole.size:
        return str(whole.tolist())
    listed = [f"{name}{place} = {whole[tuple(place)]}" for place in np.argwhere(whole).tolist()]
    return f"zeros({whole.shape})" + (f", but for {', '.join(listed)}" if listed else "")


def _at(signature: Signature, sizes: Sequence[Sizes]) -> str:
    if not signature.dims:
        return "on every sample"
    if len(sizes) == 1:
        return f"at {signature.describe(sizes[0])}"
    spans = [(name, min(each), max(each)) for name, each in zip(signature.dims, zip(*sizes, strict=True), strict=True)]
    ranges = [f"{name} = {low}" if low == high else f"{name} from {low} to {high}" for name, low, high in spans]
    return f"at {len(sizes)} sizes, with {' and '.join(ranges)}"


def _from(signature: Signature, minimum: Sizes) -> str:
    bounds = [f"{name} ≥ {low}" for name, low in zip(signature.dims, minimum, strict=True) if low > 1]
    return ", ".join(bounds) or "all sizes"
