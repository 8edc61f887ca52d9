"""The cost of a formula as it is written: every operation runs once for each step of the loops around it."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal, NamedTuple

from identity_search.formula import expression as e
from identity_search.model.signature import Shape

_RAISED = str.maketrans("0123456789+abcdefghijklmnoprstuvwxyz", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏˡᵐⁿᵒᵖʳˢᵗᵘᵛʷˣʸᶻ")


class Factor(NamedTuple):
    kind: Literal["dimension", "exponential", "factorial"]
    dims: Shape
    base: int = 0


Order = tuple[Factor, ...]


def steps_of(binder: e.Binder) -> Order:
    """Bernoulli noise has two outcomes an entry. The normal has no finite sum, and is counted as two as well."""
    if isinstance(binder, e.Shuffle):
        return (Factor("factorial", (binder.dim,)),)
    if isinstance(binder, e.Noise):
        return (Factor("exponential", binder.shape, len(binder.values) or 2),) if binder.shape else ()
    return along(binder.indices if isinstance(binder, e.Tuples) else (binder.index,))


def along(indices: Iterable[e.Index]) -> Order:
    return tuple(Factor("dimension", (index.dim,)) for index in indices)


def big_o(orders: Iterable[Order], names: tuple[str, ...]) -> str:
    """As in `O(n·m·2ⁿ⁺ᵐ)`."""
    counts = {tuple(sorted(order)): Counter(order) for order in orders}
    kept = [order for order, count in counts.items() if not any(count < other for other in counts.values())]
    kept.sort(key=lambda order: (-sum(factor.kind != "dimension" for factor in order), -len(order), order))
    return f"O({' + '.join(_product(order, names) for order in kept) or '1'})"


def _product(order: Order, names: tuple[str, ...]) -> str:
    parts = []
    exponents: dict[int, list[str]] = {}
    for factor, times in Counter(order).items():
        size = "·".join(names[dim] for dim in factor.dims)
        if factor.kind == "exponential":
            exponents.setdefault(factor.base, []).append(f"{times if times > 1 else ''}{size}")
        else:
            parts.append(_power(size + "!" * (factor.kind == "factorial"), str(times)))
    parts += [_power(str(base), "+".join(sizes)) for base, sizes in exponents.items()]
    return "·".join(parts) or "1"


def _power(base: str, exponent: str) -> str:
    if exponent == "1":
        return base
    return base + exponent.translate(_RAISED) if all(ord(c) in _RAISED for c in exponent) else f"{base}^({exponent})"
