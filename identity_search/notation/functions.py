"""Functions of entries and conditions in their usual notation, for both sides of an identity."""

from collections.abc import Sequence

from identity_search.notation import maths
from identity_search.notation.maths import ENTRYWISE, Math

PI = Math("symbol", text="π")
IMAGINARY_UNIT = Math("symbol", text="𝐢")
NAN, INFINITY = Math("words", text="nan"), Math("symbol", text="∞")

_FILLINGS = {"nan_where": NAN, "inf_where": INFINITY, "minus_inf_where": maths.minus(INFINITY)}
_FENCES = {"abs": "||", "floor": "⌊⌋", "ceil": "⌈⌉"}
_NAMES = {"real": "Re", "imag": "Im", "maximum": "max", "minimum": "min"}
_SIGNS = {"less": "<", "at_most": "≤", "equal": "=", "unequal": "≠"}
_OPPOSITES = {"<": "≥", "≥": "<", ">": "≤", "≤": ">", "=": "≠", "≠": "=", "∈": "∉", "∉": "∈"}
_REVERSED = {"<": ">", ">": "<", "≤": "≥", "≥": "≤", "=": "=", "≠": "≠"}


def apply_function(function: str, arguments: Sequence[Math]) -> Math:
    """The function has its name in `ops.entrywise.FUNCTIONS`. Arrays among the arguments have the same axes."""
    rank = max((each.rank for each in arguments), default=0)
    match function, arguments:
        case "pi" | "imaginary_unit", []:
            return PI if function == "pi" else IMAGINARY_UNIT
        case "sqrt", [Math(kind="power", parts=[Math(kind="norm") as norm, Math(text="2")])]:
            return norm
        case _, [condition, value] if function in _FILLINGS:
            is_guarded = value.kind == "cases" and value.parts[1:] == (negation(condition), maths.number(0))
            return maths.cases(_FILLINGS[function], condition, value.parts[0] if is_guarded else value)
        case "detach", [value]:
            return value
        case "divide", [top, bottom]:
            return maths.over(top, bottom)
        case "power", [base, exponent]:
            return Math("power", (base, exponent), ENTRYWISE if rank > 1 else "", rank)
        case "factorial", [value]:
            return Math("factorial", (value,), rank=rank)
        case "multiply", _:
            return maths.product(arguments)
        case "mod", _:
            sides = (
                maths.fence("()", each) if each.kind in ("add", "minus", "times", "infix") else each
                for each in arguments
            )
            return maths.infix("mod", *sides)
        case "floordiv", [top, bottom]:
            return maths.fence("⌊⌋", Math("ratio", (top, bottom), rank=rank), rank)
        case "float_floor" | "float_ceil", [count, a, b, c, d]:
            share = maths.product([count, maths.over(maths.product([b, c]), maths.product([a, d]))])
            return maths.fence(_FENCES[function.removeprefix("float_")], maths.call("fl", share, rank=rank), rank)
        case "and" | "or", _:
            return maths.infix(function, *(part for each in arguments for part in maths.joined_by(function, each)))
        case "not", [condition]:
            return negation(condition)
        case _, [left, right] if function in _SIGNS:
            return comparison(_SIGNS[function], left, right)
        case _, [value] if function in _FENCES:
            return maths.fence(_FENCES[function], value, rank)
    return maths.call(_NAMES.get(function, function), *arguments, rank=rank)


def comparison(sign: str, left: Math, right: Math) -> Math:
    """A plain number goes on the right."""
    if left.kind == "number" and right.kind != "number":
        return maths.infix(_REVERSED[sign], right, left)
    return maths.infix(sign, left, right)


def about(subject: Math, condition: Math) -> Math:
    """The condition with the subject on the left, if it stands alone on the right."""
    if condition.kind == "infix" and condition.text in _REVERSED and condition.parts[1:] == (subject,):
        return maths.infix(_REVERSED[condition.text], *condition.parts[::-1])
    return condition


def negation(condition: Math) -> Math:
    is_pair = len(condition.parts) == 2 and all(part.text not in _OPPOSITES for part in condition.parts)
    if condition.kind == "infix" and condition.text in _OPPOSITES and is_pair:
        return maths.infix(_OPPOSITES[condition.text], *condition.parts)
    return maths.call("not", condition)


def inverse(matrix: Math, function: str = "inv") -> Math:
    return Math("inverse", (matrix,), "+" if function == "pinv" else "−1", matrix.rank)
