"""Subscripts of any item: Python's on lists, tuples and ranges, and otherwise NumPy's, from `indexing`."""

from dataclasses import replace

from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.fault import Fault
from identity_search.read import positions
from identity_search.read.values import arrays, conditions, indexing, items
from identity_search.read.values import axes as ax
from identity_search.read.values.items import Boolean, Item, Listing, Stream, numeric


def slice_key(low: Item, high: Item, step: Item) -> indexing.SliceKey:
    stride = 1 if step is None else items.fixed_integer(step, "the step of a slice")
    if stride == 0:
        raise Fault("the step of a slice cannot be 0")
    start, stop = (None if end is None else items.scalar(end) for end in (low, high))
    return indexing.SliceKey(start, stop, stride)


def keys_of(key: Item) -> list[indexing.Subscript]:
    """As in NumPy, a tuple has one key for each axis, and a list picks along one."""
    keys = key if isinstance(key, tuple) else (key,)
    if any(isinstance(each, Boolean) for each in keys):
        raise Fault("a single True or False is not a position in NumPy. Write int(...) around it")
    return [
        each if each is None or each is ... or isinstance(each, indexing.SliceKey) else _places(each) for each in keys
    ]


def _places(key: Item) -> indexing.Subscript:
    """An input that is declared binary is a mask."""
    array = numeric(key)
    sample = arrays.any_entry(array)
    is_input = isinstance(sample, e.Entry) and isinstance(sample.array, int)
    return arrays.with_dtype(array, "bool") if is_input and conditions.is_flag(sample) else array


def subscript_item(value: Item, key: Item) -> Item:
    if isinstance(value, items.Subscripted):
        return value.function(key)
    is_array = isinstance(value, Stream) and value.is_array and isinstance(key, tuple)
    if isinstance(value, tuple | Listing | Stream) and not is_array:
        if isinstance(key, indexing.SliceKey):
            part = slice_sequence(value, key)
            return (
                replace(part, is_array=value.is_array)
                if isinstance(value, Stream) and isinstance(part, Stream)
                else part
            )
        place, listed = items.scalar(key), items.items_of(value)
        if listed is not None and (known := scalars.integer_value(place)) is not None:
            if not -len(listed) <= known < len(listed):
                raise Fault(f"index {known} is out of range for {len(listed)} items. Indices count from 0")
            return items.require_known(listed[known])
        if listed is None and (listing := items.listing_of(value)):
            return listing.item(
                positions.wrap_negative(scalars.position(place, "an index"), ax.as_interval(listing.axis).length)
            )
        ax.suggest_unrolling(key := place)
    array = numeric(value) if isinstance(key, e.Node | indexing.SliceKey) else items.without_list_type(numeric(value))
    return items.part_of(array, indexing.subscript(array, keys_of(key)))


def slice_sequence(x: Item, key: indexing.SliceKey) -> Item:
    """A slice of a list, a tuple or a range."""
    if (listed := items.items_of(x)) is not None:
        low, high = (
            None if end is None else items.fixed_integer(end, "a slice of a short list") for end in (key.low, key.high)
        )
        return listed[low : high : key.step] if isinstance(x, tuple) else items.list_of(listed[low : high : key.step])
    listing = items.listing_of(x) or items.listing_of(numeric(x))
    if listing is None:
        raise Fault("a number has no items to take a part of")
    axis, position = indexing.slice_axis(listing.axis, key)
    found = Listing(axis, lambda place: listing.item(position(place)))
    return Stream(items.branches(found), is_list=True) if isinstance(x, Stream) else found
