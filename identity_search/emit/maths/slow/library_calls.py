"""Python's operators and NumPy's functions in the user's formula, in their usual notation where they have one."""

import ast
from collections.abc import Sequence

from identity_search.emit.maths.slow.loop_ranges import items_of
from identity_search.ir.elementary import ELEMENTARY
from identity_search.notation import functions, maths
from identity_search.notation.maths import IDENTITY, ONES, Math

OPERATORS: dict[str, type] = {
    **dict.fromkeys(("dot", "matmul"), ast.MatMult),
    **dict.fromkeys(("power", "pow"), ast.Pow),
    "multiply": ast.Mult,
    "divide": ast.Div,
}
LONGEST_NUMERATOR = 24
"""A longer one stands after the fraction, where it can be broken across lines."""

_FUNCTIONS: dict[type, str] = {ast.Pow: "power", ast.Mod: "mod", ast.FloorDiv: "floordiv"}


def operator_math(operator: type, left: Math, right: Math) -> Math:
    if operator is ast.Mult and left.rank and right.rank:
        return Math("entrywise", (*(left.parts if left.kind == "entrywise" else [left]), right))
    if operator is ast.Mult:
        is_negative = left.kind == "minus"
        return maths.minus(maths.times([left.parts[0], right])) if is_negative else maths.times([left, right])
    if operator is ast.MatMult:
        factors = left.parts if left.kind == "matmul" and left.rank > 1 else (left,)
        if left.rank == 1:
            is_row = left.kind == "matmul" and left.parts[0].kind == "transposed" and left.parts[0].rank == 1
            factors = left.parts if is_row else (maths.transpose(left),)
        return Math("matmul", (*factors, right))
    if operator is ast.Div:
        is_long = not right.rank and (left.size > LONGEST_NUMERATOR >= right.size or left.kind == "big")
        return Math("ratio", (maths.number(1), right, left) if is_long else (left, right))
    return functions.apply_function(_FUNCTIONS.get(operator, "xor"), [left, right])


def call_math(function: str, arguments: Sequence[Math], named: Sequence[Math]) -> Math:
    match function, [*arguments, *named]:
        case _ if named:
            pass
        case "T" | "mT" | "transpose", [array] if array.rank <= 2 or function == "mT":
            return maths.transpose(array) if array.rank > 1 else array
        case "array" | "asarray", [array]:
            return array
        case "trace", [matrix]:
            return maths.call("tr", matrix)
        case "square", [value]:
            return maths.power(value, 2)
        case "factorial", [value]:
            return Math("factorial", (value,))
        case "comb", [top, bottom]:
            return Math("binomial", (top, bottom))
        case "norm", [array]:
            return Math("norm", (array,))
        case "inv" | "pinv", [matrix]:
            return functions.inverse(matrix, function)
        case "solve", [matrix, right]:
            return maths.matmul(functions.inverse(matrix), right, right.rank)
        case "outer", [left, right] if left.rank == right.rank == 1:
            return maths.matmul(left, maths.transpose(right), 2)
        case "kron", [_, _]:
            factors = (part for each in arguments for part in (each.parts if each.kind == "kronecker" else [each]))
            return Math("kronecker", tuple(factors))
        case "matrix_power", [matrix, exponent]:
            return Math("power", (matrix, exponent), rank=2)
        case "eye" | "identity", [_]:
            return IDENTITY
        case "ones", [shape] if len(items_of(shape)) < 3:
            return ONES if len(items_of(shape)) == 1 else maths.matmul(ONES, maths.transpose(ONES), 2)
        case "diag", [array]:
            return maths.call("diag" if array.rank == 2 else "Diag", array)
        case "chain", [Math(kind="fence") as factors, Math(kind="number") as length] if length.text.isdigit():
            return _chain(items_of(factors), int(length.text))
        case _ if function in ELEMENTARY and len(arguments) == ELEMENTARY[function].arity:
            return functions.apply_function(function, arguments)
    return maths.call(function, *([*arguments, *named] or [Math("symbol", text="…")]))


def _chain(period: Sequence[Math], length: int) -> Math:
    def product(factors: Sequence[Math]) -> Math:
        return Math("matmul", tuple(factors), rank=2) if len(factors) > 1 else factors[0]

    rounds, left = divmod(length, len(period))
    powers = [Math("power", (product(period), maths.number(rounds)), rank=2)] if rounds > 1 else list(period) * rounds
    return product([*powers, *period[:left]] or [IDENTITY])
