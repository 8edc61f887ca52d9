"""What a loop of the user's runs over, as it stands below and above a Σ."""

from collections.abc import Sequence

from identity_search.notation import maths
from identity_search.notation.maths import Math


def span(target: Math, low: Math, high: Math, with_limits: bool) -> tuple[list[Math], list[Math]]:
    """The rows below the sign, and what stands above it."""
    if with_limits:
        return [maths.infix("=", target, low)], [_before(high)]
    return [maths.infix("≤", low, maths.infix("<", target, high))], []


def membership(function: str, arguments: Sequence[Math], target: Math) -> list[Math]:
    """The rows that say what the target runs over, for the index sets that have a usual notation.

    The `repeat` of a product is left out of the arguments, since the target shows it.
    """
    match function, arguments:
        case "binary" | "signs", [shape]:
            values = maths.infix(",", maths.number(0 if function == "binary" else -1), maths.number(1))
            return [
                maths.infix("∈", target, Math("power", (maths.fence("{}", values), maths.infix("×", *items_of(shape)))))
            ]
        case "bernoulli", [chance, shape]:
            law = maths.call("Bernoulli", chance)
            return [maths.infix("∼", target, Math("power", (law, maths.infix("×", *items_of(shape)))))]
        case "normal", [shape]:
            standard = maths.fence("()", maths.infix(",", maths.number(0), maths.number(1)))
            law = Math("power", (standard, maths.infix("×", *items_of(shape))))
            return [maths.infix("∼", target, maths.times([Math("symbol", text="𝒩"), law]))]
        case "combinations" | "permutations", [Math(kind="call", text="range", parts=[size]), *length]:
            if not length:
                return [maths.infix("∈", target, maths.subscript(Math("symbol", text="𝔖"), [size]))]
            if target.kind == "name" and function == "combinations":
                return [maths.infix("∈", target, Math("binomial", (maths.fence("[]", size), *length)))]
            if function == "combinations":
                return [maths.infix("≤", maths.number(0), maths.infix("<", *items_of(target), size))]
            distinct = Math("words", text="distinct")
            if target.kind == "name":
                return [maths.infix("∈", target, Math("power", (maths.fence("[]", size), *length))), distinct]
            return [maths.infix("<", maths.infix(",", *items_of(target)), size), distinct]
        case "combinations", [items, length]:
            return [maths.infix("∈", target, Math("binomial", (items, length)))]
        case "permutations", [items, _] if target.kind == "fence":
            return [maths.infix("∈", maths.infix(",", *items_of(target)), items), Math("words", text="distinct places")]
        case "product", [Math(kind="call", text="range", parts=[size])] if target.kind == "fence":
            return [maths.infix("<", maths.infix(",", *items_of(target)), size)]
    return []


def items_of(shape: Math) -> Sequence[Math]:
    """The items of a tuple; anything else is a tuple of one."""
    if shape.kind != "fence":
        return [shape]
    return shape.parts[0].parts if shape.parts[0].text == "," else shape.parts


def _before(limit: Math) -> Math:
    if limit.kind == "number" and limit.text.isdigit():
        return maths.number(int(limit.text) - 1)
    terms = list(limit.parts) if limit.kind == "add" else [limit]
    if terms[-1].kind == "minus" and terms[-1].parts[0].text.isdigit():
        return maths.add([*terms[:-1], maths.number(-int(terms[-1].parts[0].text) - 1)])
    return maths.add(terms[:-1] if terms[-1] == maths.number(1) else [*terms, maths.number(-1)])
