"""Taking parts of any item: subscripts, and the names that a tuple is unpacked into."""

import ast

from identity_search.formula import arrays, conditions, indexing, items, positions, scalars
from identity_search.formula import axes as ax
from identity_search.formula import expression as e
from identity_search.formula.fault import Fault
from identity_search.formula.items import Item, Stream, Truth, numeric
from identity_search.formula.library import index_sets


def slice_key(low: Item, high: Item, step: Item) -> indexing.SliceKey:
    stride = 1 if step is None else items.fixed(step, "the step of a slice")
    if stride == 0:
        raise Fault("the step of a slice cannot be 0")
    start, stop = (None if end is None else items.scalar(end) for end in (low, high))
    return indexing.SliceKey(start, stop, stride)


def subscripts(key: Item) -> list[indexing.Subscript]:
    """As in NumPy, a tuple has one key for each axis, and a list picks along one."""
    keys = key if isinstance(key, tuple) else (key,)
    if any(isinstance(each, Truth) for each in keys):
        raise Fault("a single True or False is not a position in NumPy. Write int(...) around it")
    return [
        each if each is None or each is ... or isinstance(each, indexing.SliceKey) else _places(each) for each in keys
    ]


def _places(key: Item) -> indexing.Subscript:
    """An input that is declared binary is a mask."""
    array = numeric(key)
    sample = arrays.any_entry(array)
    is_input = isinstance(sample, e.Entry) and isinstance(sample.array, int)
    return arrays.typed(array, "bool") if is_input and conditions.is_flag(sample) else array


def subscripted(value: Item, key: Item) -> Item:
    if isinstance(value, tuple | items.Line) or (
        isinstance(value, Stream) and not (value.stacked and isinstance(key, tuple))
    ):
        if isinstance(key, indexing.SliceKey):
            return (
                index_sets.part(value, key)
                if not getattr(value, "stacked", False)
                else subscripted(numeric(value), key)
            )
        place, listed = items.scalar(key), items.items_of(value)
        if listed is not None and (known := scalars.whole(place)) is not None:
            if not -len(listed) <= known < len(listed):
                raise Fault(f"index {known} is out of range for {len(listed)} items. Indices count from 0")
            return items.known(listed[known])
        if listed is None and (line := items.line_of(value)):
            return line.item(positions.wrapped(scalars.position(place, "an index"), ax.numbered(line.axis).length))
        key = place
    array = numeric(value)
    return items.part_of(array, indexing.subscript(array, subscripts(key)))


def unpacked(target: ast.expr, value: Item) -> dict[str, Item]:
    if isinstance(target, ast.Name):
        return {target.id: value}
    if not isinstance(target, ast.Tuple | ast.List):
        raise Fault("a loop variable must be a name", target)
    pairs = zip(target.elts, parts_for(target, value), strict=True)
    return {name: each for part, item in pairs for name, each in unpacked(part, item).items()}


def parts_for(target: ast.Tuple | ast.List, value: Item) -> tuple[Item, ...]:
    listed = items.items_of(items.known(value))
    if listed is None or len(listed) != len(target.elts):
        given = "is not a tuple of fixed length" if listed is None else f"has {len(listed)}"
        raise Fault(f"there are {len(target.elts)} names here, but each item {given}. Match them", target)
    return listed
