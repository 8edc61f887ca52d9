"""Python's arithmetic operators, on numbers, arrays, booleans and lists."""

import ast
from collections.abc import Callable
from functools import partial
from itertools import permutations

from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Index, Mul, Node, Power, Size, is_position, terms_of
from identity_search.ir.formula.fault import Fault
from identity_search.ir.formula.rounded import typed
from identity_search.read import divisibility, notes
from identity_search.read.values import arrays, conditions, contractions, items
from identity_search.read.values import axes as ax
from identity_search.read.values.arrays import Numeric, Tensor
from identity_search.read.values.items import Boolean, Item, Stream, numeric


def _divide_whole(function: str, left: Node, right: Node) -> Node:
    """`//` or `%`. A product of sizes may be divisible, and so may a position along one."""
    are_whole = all(is_position(side) and not side.spelling for side in (left, right))  # `n / 3 * 6` is a float
    has_product = any(isinstance(term, Mul | Power) for term in terms_of(left))
    if are_whole and has_product and (exact := divisibility.exact_divmod(left, right)):
        return exact[function == "mod"]
    if isinstance(left, Size) and isinstance(right, Size):  # if the reading fails, it may be for want of this
        notes.current().splits += [notes.Split(left.dim, each) for each in permutations((right.dim, None))]
    return typed(function, left, right)


ARITHMETIC: dict[type, Callable[[Node, Node], Node]] = {
    ast.Add: partial(typed, "add"),
    ast.Sub: partial(typed, "subtract"),
    ast.Mult: partial(typed, "multiply"),
    ast.Div: partial(typed, "divide"),
    ast.Pow: partial(typed, "power"),
    ast.Mod: partial(_divide_whole, "mod"),
    ast.FloorDiv: partial(_divide_whole, "floordiv"),
}
_SIGNS: dict[type, str] = {ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^"}


def binary(operator: type, left: Item, right: Item) -> Item:
    if operator in _SIGNS:
        sides = (conditions.require_boolean(side, _SIGNS[operator]) for side in (left, right))
        return _logical(conditions.CONNECTIVES[operator], left, right, *sides)
    if operator is ast.Add and _is_sequence(left) and _is_sequence(right):
        return _join_sequences(left, right)
    if operator is ast.Mult and _is_sequence(left) != _is_sequence(right):
        sequence, times = (left, right) if _is_sequence(left) else (right, left)
        if not isinstance(times, Tensor):
            return _repeat_sequence(sequence, items.scalar(times))
    result = _arithmetic(operator, numeric(left), numeric(right))
    if operator in (ast.Add, ast.Mult, ast.MatMult) and are_numpy_booleans(left, right):
        return conditions.entrywise(conditions.nonzero, result)
    if operator is ast.Mult and items.is_boolean(left) and items.is_boolean(right):
        return _logical(scalars.where, left, right, numeric(left), numeric(right))
    if any(isinstance(side, Tensor) and side.dtype == "complex" for side in (left, right)):
        return arrays.with_dtype(result, "complex")
    return arrays.with_dtype(
        result, "float" if operator is ast.Div or items.is_float(left) or items.is_float(right) else None
    )


def unary(operator: ast.unaryop, value: Item) -> Item:
    if isinstance(operator, ast.Invert):
        if isinstance(value, Boolean) and notes.current().is_function and not are_numpy_booleans(value):
            raise Fault("~ of Python's True is -2. Write `not`")
        return conditions.entrywise(scalars.negation, conditions.require_boolean(value, "~"))
    if isinstance(operator, ast.USub):
        return binary(ast.Sub, scalars.ZERO, numeric(value))
    return numeric(value)


def are_numpy_booleans(*values: Item) -> bool:
    """Whether they are booleans on which + is `or`, as they are in a function that computes with NumPy."""
    if not notes.current().is_function or not all(map(items.is_boolean, values)):
        return False
    if any(isinstance(value, Tensor) for value in values):
        return True
    is_numpy = any(value.is_numpy for value in values if isinstance(value, Boolean))
    source_of_other_kind = "python number" if is_numpy else "numpy position"
    if source_of_other_kind in notes.current().used:
        raise Fault(
            "+ and ~ differ on Python's booleans and NumPy's, and these could be either. Put int(...) around each"
        )
    return is_numpy


def _logical(connective: Callable[[Node, Node], Node], left: Item, right: Item, *sides: Numeric) -> Item:
    found = conditions.entrywise(connective, *sides)
    is_numpy = any(not isinstance(side, Boolean) or side.is_numpy for side in (left, right))
    return Boolean(found.condition, is_numpy) if isinstance(found, Boolean) else found


def _arithmetic(operator: type, left: Numeric, right: Numeric) -> Numeric:
    if operator is ast.MatMult:
        return contractions.matmul(left, right)
    if operator not in ARITHMETIC:
        raise Fault("<< and >> are not part of the language. Multiply or divide by a power of 2")
    if operator is ast.Pow and isinstance(right, Node) and _ties_indices(arrays.any_entry(left)):
        ax.suggest_unrolling(right)  # only a fixed power is multiplied out
    return arrays.elementwise(ARITHMETIC[operator], left, right)


def _ties_indices(node: Node) -> bool:
    """Whether it depends on two indices, or on all of a mask or a permutation."""
    return len(node.free) > 1 or not all(isinstance(each, Index) for each in node.free)


def _is_sequence(value: Item) -> bool:
    return items.is_list(value) or isinstance(value, tuple)


def _join_sequences(left: Item, right: Item) -> Item:
    if isinstance(left, tuple) and isinstance(right, tuple):
        return left + right
    first = left.branches if isinstance(left, Stream) else items.branches(left)
    return Stream(first + items.branches(right), is_list=True)


def _repeat_sequence(sequence: Item, times: Node) -> Item:
    listed, count = items.items_of(sequence), scalars.integer_value(times)
    if listed is None or not is_position(times) or items.is_comprehension(sequence):
        raise Fault("in Python, * repeats a list. To multiply its entries, write array([...]) or np.array([...])")
    if not all(isinstance(item, Node | Boolean) or item is None for item in listed):
        raise Fault("only a list of numbers is repeated here. Write a list comprehension")
    if count is not None:
        repeated = items.unroll_items(item for _ in range(count) for item in listed)
        return tuple(repeated) if isinstance(sequence, tuple) else items.list_of(repeated)
    if len(listed) != 1:
        raise Fault("only a list of one number can be repeated as often as a size says. Write a list comprehension")
    return Stream([(clauses, listed[0]) for clauses, _ in ax.loops_along(ax.of_length(times))], is_list=True)
