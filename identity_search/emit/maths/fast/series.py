"""The generating functions of `ir.formula.series`, as mathematics: `[t^k] Π_i (1 + t·x[i])`."""

from collections.abc import Callable, Sequence

from identity_search.notation import maths
from identity_search.notation.maths import Math

_ONE = maths.number(1)


def series_coefficient(
    function: str,
    degree: Math,
    t: Math,
    operands: Sequence[Math],
    over: Callable[[str, Math], Math],
    index: Math | None,
) -> Math:
    """`over` puts Σ or Π before a term of the first operand, whose last index is `index`."""
    first, *others = operands
    if function == "cumulants":
        assert index
        body = _exp(_logarithm(first, t, index, over))
    elif function == "moments":
        shift, *law = others
        body = maths.product([_exp(_times(t, shift)), over("Π", _mean_exponential(_times(t, first), law))])
    elif function == "subsets":
        body = over("Π", maths.add([_ONE, _times(t, first)]))
    else:
        body = over("Π", maths.over(_ONE, maths.add([_ONE, maths.minus(_times(t, first))])))
    scale = [Math("factorial", (degree,))] if function in ("moments", "cumulants") else []
    return maths.times([*scale, Math("big", (body, Math("power", (t, degree))), maths.COEFFICIENT)])


def _logarithm(entry: Math, t: Math, index: Math, over: Callable[[str, Math], Math]) -> Math:
    """Σ entry·tⁱ/i. A term of the entry that counts at one index only stands by itself."""
    single, general = [], []
    for term in entry.parts if entry.kind == "add" else [entry]:
        match term:
            case Math(
                kind="cases", parts=[value, Math(text="=", parts=[left, Math(kind="number") as at]), Math(text="0")]
            ) if left is index:
                single.append(maths.over(maths.product([maths.power(t, int(at.text)), value]), at))
            case _:
                general.append(term)
    series = maths.over(maths.product([maths.add(general), Math("power", (t, index))]), index)
    return maths.add([*single, over("Σ", series)] if general else single)


def _mean_exponential(rate: Math, law: Sequence[Math]) -> Math:
    chances, terms = law[::2], [_exp(_times(value, rate)) for value in law[1::2]]
    if len(set(chances)) > 1:
        return maths.add([maths.product(pair) for pair in zip(chances, terms, strict=True)])
    if set(law[1::2]) == {_ONE, maths.number(-1)}:
        return maths.call("cosh", rate)
    return maths.over(maths.add(terms), maths.number(len(terms)))


def _times(*factors: Math) -> Math:
    return maths.number(0) if maths.number(0) in factors else maths.product(factors)


def _exp(exponent: Math) -> Math:
    return _ONE if exponent == maths.number(0) else maths.call("exp", exponent)
