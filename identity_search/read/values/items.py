"""What an expression can stand for while it is read, and how one kind is taken for another."""

import ast
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from types import EllipsisType
from typing import TypeAlias, TypeVar

from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.fault import Fault
from identity_search.ir.formula.substitution import Clauses, Replacements, variables_of
from identity_search.ir.graph import postorder
from identity_search.read import notes, positions
from identity_search.read.evaluation import copy_loops, evaluate_at
from identity_search.read.values import arrays
from identity_search.read.values import axes as ax
from identity_search.read.values.arrays import Numeric, Tensor
from identity_search.read.values.axes import Axis, Interval
from identity_search.read.values.indexing import SliceKey, merge_axes

T = TypeVar("T")

MAX_UNROLLED = 10_000
_NOT_NUMERIC = "a number or an array is needed here"

AxisNumbers: TypeAlias = list[int] | None
"""None stands for all axes."""
Branch: TypeAlias = tuple[Clauses, "Item"]
"""An item, inside its loops. A fixed list has a branch for each item, and a loop over a dimension has one in all."""


@dataclass(frozen=True, eq=False)
class Boolean:
    """True or False. As a number it is its condition."""

    condition: Node
    is_numpy: bool = False


@dataclass(frozen=True, eq=False)
class Listing:
    """One item for each entry of an axis."""

    axis: Axis
    item: Callable[[Node], "Item"]
    is_range: bool = False


@dataclass(frozen=True, eq=False)
class Stream:
    """The items of a generator, a list or an index set such as `combinations`.

    Each loop over it renews its variables.
    """

    branches: list[Branch]
    is_list: bool = False
    is_array: bool = False
    """Whether it stands for an array, whose sum runs over the entries of its items too."""
    memory: frozenset[object] = field(default_factory=lambda: frozenset([object()]))


class Nested(Stream):
    """The items of an inner `for`. They count as items of the stream that holds them."""


class Special:
    """Anything that is no data: a module, a function, a type."""

    not_numeric = _NOT_NUMERIC


@dataclass(frozen=True, eq=False)
class Unknown(Special):
    """A value that could not be read. That is a fault only if it is used."""

    reason: str
    node: ast.expr | ast.stmt | None = None

    def fault(self) -> Fault:
        return Fault(self.reason, self.node)


Item: TypeAlias = (
    Node | Tensor | Boolean | Listing | Stream | SliceKey | Special | tuple["Item", ...] | str | EllipsisType | None
)


@dataclass(frozen=True, eq=False)
class Members(Special):
    """A set. It has no order, so only its size and `in` can be read."""

    values: tuple["Item", ...]


@dataclass(frozen=True, eq=False)
class Subscripted(Special):
    """A function that takes its argument in square brackets, as `np.r_` does."""

    function: Callable[[Item], Item]


def require_known(value: Item) -> Item:
    if isinstance(value, Unknown):
        raise value.fault()
    return value


def list_of(values: Iterable[Item]) -> Stream:
    return Stream([((), value) for value in values], is_list=True)


def is_list(value: Item) -> bool:
    if isinstance(value, Tensor):
        return value.dtype in ("list", "rows")
    return isinstance(value, Stream) and value.is_list


def without_list_type(value: Numeric) -> Numeric:
    return arrays.with_dtype(value, None) if is_list(value) else value


def is_comprehension(value: Item) -> bool:
    """Whether it is a formula's list comprehension, which is an array wherever Python gives a list no meaning."""
    return is_list(value) and not notes.current().is_function and (not isinstance(value, Stream) or value.is_array)


def is_boolean(value: Item) -> bool:
    return isinstance(value, Boolean) or (isinstance(value, Tensor) and value.dtype == "bool")


def as_float(constant: Node) -> Node:
    notes.current().floats.add(constant)
    return constant


def is_float(value: Item) -> bool:
    """Whether it is known to be a float, or to hold floats, even where its value is an integer."""
    if isinstance(value, Tensor):
        return value.dtype == "float"
    return isinstance(value, Node) and value in notes.current().floats


def as_boolean(value: Numeric, *, is_numpy: bool = True) -> Boolean | Tensor:
    """A value whose entries are conditions."""
    return Boolean(value, is_numpy) if isinstance(value, Node) else replace(value, dtype="bool")


def part_of(array: Numeric, part: Numeric) -> Item:
    """One entry of a boolean array is a boolean."""
    return as_boolean(part) if isinstance(part, Node) and is_boolean(array) else part


def numeric(value: Item) -> Numeric:
    """The item as a number or an array, as `np.asarray` would make it."""
    value = require_known(value)
    if isinstance(value, Boolean):
        return value.condition
    if isinstance(value, Node | Tensor):
        return value
    if not isinstance(value, Stream | Listing | tuple):
        raise Fault(value.not_numeric if isinstance(value, Special) else _NOT_NUMERIC)
    flat = list(leaves(value)) if isinstance(value, Stream) else branches(value)
    array = _array_of([(clauses, numeric(item)) for clauses, item in flat])
    return arrays.with_dtype(array, "bool") if flat and all(is_boolean(item) for _, item in flat) else array


def _array_of(flat: list[tuple[Clauses, Numeric]]) -> Numeric:
    if not any(clauses for clauses, _ in flat):
        return arrays.stack_rows([item for _, item in flat])
    if len(flat) == 1 and (grid := _grid(*flat[0])):
        return grid
    variables = [variables_of(clauses) for clauses, _ in flat if clauses]
    is_plain = all(not clauses or ax.span_of(clauses) for clauses, _ in flat)
    if not is_plain or len(set(variables)) < len(variables):
        return arrays.stack_iterations(flat)
    parts = [_rows(clauses, item) if clauses else arrays.stack_rows([item]) for clauses, item in flat]
    return parts[0] if len(parts) == 1 else arrays.join_arrays(parts, 0)


def _grid(clauses: Clauses, item: Numeric) -> Numeric | None:
    """The rows from nested loops over fixed ranges, as in `[a * b for a in x for b in y]`."""
    spans = [span for clause in clauses if (span := ax.span_of((clause,)))]
    if len(spans) < max(len(clauses), 2) or any(span.low.free or span.high.free for span in spans):
        return None
    if not ax.product_of([Interval(span.low, span.high, span.index.dim) for span in spans]):
        return None
    for clause in reversed(clauses):
        item = _rows((clause,), item)
    return merge_axes(item, 0, len(clauses))


def _rows(clauses: Clauses, item: Numeric) -> Numeric:
    span = ax.span_of(clauses)
    assert span is not None
    item = arrays.detach_axes(item, [span.index])
    axes = (Interval(span.low, span.high, span.index.dim), *arrays.axes_of(item))
    if all(axis is None or (isinstance(axis, Interval) and axis.is_full) for axis in axes):
        inner = arrays.fresh_indices(axes[1:])
        if arrays.can_be_stored(body := arrays.entry(item, inner)):
            return arrays.tabulate(axes, (span.index, *inner), body)
    is_costly = any(isinstance(part, e.Reduction) for part in postorder([arrays.any_entry(item)]))

    def at(indices: Sequence[Node]) -> Node:
        return arrays.entry_with(item, indices[1:], [span.index], [positions.plus(indices[0], span.low)])

    return arrays.new_array(axes, at, is_costly=is_costly)


def scalar(value: Item) -> Node:
    found = numeric(value)
    if isinstance(found, Tensor):
        raise Fault(f"shape mismatch: a single number is needed here, and this is {arrays.describe(found)}")
    return found


def fixed_integer(value: Item, role: str) -> int:
    number = scalars.integer_value(value.condition if isinstance(value, Boolean) else require_known(value))
    if number is None:
        raise Fault(f"{role} must be a fixed integer, or k")
    return number


def axis_numbers(value: Item) -> AxisNumbers:
    return None if value is None else [fixed_integer(each, "an axis") for each in unpack_arguments(value)]


def unpack_arguments(*values: Item) -> tuple[Item, ...]:
    """`(n, m)`, from the arguments of both `reshape(n, m)` and `reshape((n, m))`."""
    listed = items_of(values[0]) if len(values) == 1 else None
    return values if listed is None else listed


def unroll_items(values: Iterable[T], length: int = 1) -> list[T]:
    """The values as a list, or a `Fault` if they are too many. Each counts as `length` numbers."""
    most = MAX_UNROLLED // max(length, 1)
    listed = list(itertools.islice(values, most + 1))
    if len(listed) > most:
        raise Fault(f"a list of fixed length holds at most {MAX_UNROLLED:,} numbers. Loop over a dimension instead")
    return listed


def items_of(value: Item) -> tuple[Item, ...] | None:
    """The items, if their number does not depend on the sizes."""
    if isinstance(value, Stream):
        flat = list(leaves(value))
        return None if any(clauses for clauses, _ in flat) else tuple(item for _, item in flat)
    listing = listing_of(value)
    if listing and (listing.axis is None or (isinstance(listing.axis, Interval) and listing.axis.is_listed)):
        return tuple(item for _, item in branches(listing))
    return value if isinstance(value, tuple) else None


def listing_of(value: Item) -> Listing | None:
    if isinstance(value, Tensor):
        tensor = value

        def row(index: Node) -> Item:
            found = arrays.view_of(tensor, tensor.axes[1:], lambda at: arrays.entry(tensor, (index, *at)))
            return part_of(tensor, found)

        return Listing(tensor.axes[0], row)
    if isinstance(value, Stream) and len(flat := list(leaves(value))) == 1 and (span := ax.span_of(flat[0][0])):
        index, low, item = span.index, span.low, flat[0][1]
        axis = Interval(low, span.high, index.dim)
        return Listing(axis, lambda place: substitute_item(item, {index: positions.plus(place, low)}))
    return value if isinstance(value, Listing) else None


def branches(value: Item) -> list[Branch]:
    """The iterations of a loop over the value, with variables of their own."""
    value = require_known(value)
    if isinstance(value, tuple):
        return [((), item) for item in value]
    if isinstance(value, Stream):
        return _copy_branches(list(leaves(value)), {})
    if listing := listing_of(value):
        return [(clauses, listing.item(place)) for clauses, place in ax.loops_along(listing.axis)]
    raise Fault("this cannot be looped over. For the indices of a dimension, write range(n)")


def leaves(stream: Stream, outer: Clauses = ()) -> Iterator[Branch]:
    for clauses, item in stream.branches:
        if isinstance(item, Nested):
            yield from leaves(item, outer + clauses)
        else:
            yield outer + clauses, require_known(item)


def _copy_branches(flat: Sequence[Branch], replacements: Replacements) -> list[Branch]:
    copies = copy_loops([clauses for clauses, _ in flat], replacements)
    return [(clauses, substitute_item(item, inside)) for (clauses, inside), (_, item) in zip(copies, flat, strict=True)]


def substitute_item(value: Item, replacements: Replacements) -> Item:
    """The value at other values of the variables around it."""
    if not replacements or value is None or isinstance(value, str):
        return value
    match value:
        case Node():
            return evaluate_at(value, replacements)
        case Boolean():
            return replace(value, condition=evaluate_at(value.condition, replacements))
        case tuple():
            return tuple(substitute_item(item, replacements) for item in value)
        case Stream():
            return replace(value, branches=_copy_branches(list(leaves(value)), replacements))
        case Tensor():
            return arrays.substitute_array(value, replacements)
        case Listing(axis, item):
            return replace(
                value,
                axis=ax.substitute_axis(axis, replacements),
                item=lambda at: substitute_item(item(at), replacements),
            )
    raise Fault("a list that is filled in a loop can hold only numbers, arrays, tuples and lists")
