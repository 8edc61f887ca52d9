"""Marking what a library call returns with that call, so that a program can make it as it was typed.

`torch.softmax(A @ B, dim=1)` reads as its definition, in a `Called` array with the one operand `A @ B`. A call inside
a loop, or one with an option that is no constant, stays its definition alone.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.called import Called
from identity_search.ir.formula.expression import Index, Node
from identity_search.ir.formula.fault import Fault
from identity_search.ir.library import CALLS, ROUNDING_CALLS, TypedCall
from identity_search.read import infinities, notes
from identity_search.read.values import arrays, items
from identity_search.read.values.arrays import Numeric, Tensor
from identity_search.read.values.axes import Interval
from identity_search.read.values.items import Boolean, Item

MAX_OPERAND_AXES = 40
"""Of all operands together. Each takes a letter, and there are 52."""

_FORMULA_NAMES = {f"formula.{name.rpartition('.')[2]}": name for name in ROUNDING_CALLS if "ndarray" not in name}


class _NotTagged(Exception):
    """The call cannot be written down with operands and plain options."""


def tag_result(name: str, arguments: Sequence[Item], keywords: Mapping[str, Item], result: Item) -> Item:
    """The same value. The arguments are those that were typed, with the array of a method first."""
    known, name = notes.current(), _FORMULA_NAMES.get(name, name)
    if name not in (CALLS if known.is_function else ROUNDING_CALLS) or known.taylor is not None:
        return result
    if any(each.sparse for each in known.signature.inputs):
        return result
    with suppress(_NotTagged, Fault):
        writer = _ArgumentWriter(may_mask="softmax" in name or "logsumexp" in name)
        texts = [writer.write(each, is_first=not place) for place, each in enumerate(arguments)]
        texts += [f"{key}={writer.write(each)}" for key, each in keywords.items()]
        call, operands = TypedCall(name, ", ".join(texts)), tuple(writer.operands)
        if call.is_well_formed and operands and sum(len(each.axes) for each in operands) <= MAX_OPERAND_AXES:
            if not isinstance(result, tuple):
                return _tag(result, call, operands)
            return tuple(_tag(each, call._replace(part=f"[{place}]"), operands) for place, each in enumerate(result))
    return result


class _ArgumentWriter:
    def __init__(self, may_mask: bool) -> None:
        self.operands: list[e.Array] = []
        self._may_mask = may_mask

    def write(self, value: Item, is_first: bool = False) -> str:
        """A scalar is an operand only in the first place. Elsewhere the library may want a Python number."""
        match value:
            case None | str():
                return repr(value)
            case Boolean(e.Constant(truth)):
                return repr(bool(truth))
            case e.Constant(number) if abs(number) < 2**53:
                return repr(int(number) if number.denominator == 1 and not items.is_float(value) else float(number))
            case Tensor() if not items.is_list(value):
                return self._operand(value)
            case Node() if is_first:
                return self._operand(value)
            case tuple() | items.Stream() if listed := items.items_of(value):
                return f"[{', '.join(self.write(each, is_first) for each in listed)}]"
        raise _NotTagged

    def _operand(self, value: Numeric) -> str:
        indices, body = _tabulate(value)
        if self._may_mask and infinities.INFINITY in body.free:
            finite, is_masked = infinities.split_infinite(body)
            if isinstance(finite, e.Where) and scalars.complement(finite.condition) is is_masked:
                finite = finite.body
            scores = self._add(indices, finite)
            mask = self._add([each if each in is_masked.free else scalars.ZERO for each in indices], is_masked)
            return f"{scores}.masked_fill({mask} != 0, -torch.inf)"
        return self._add(indices, body)

    def _add(self, indices: Sequence[Node], body: Node) -> str:
        self.operands.append(_closed_array(indices, body))
        return "{}" + _index(indices, "None")


def _tag(result: Item, call: TypedCall, operands: tuple[e.Array, ...]) -> Item:
    if not isinstance(result, Node | Tensor):
        return result
    indices, body = _tabulate(result)
    array = _closed_array(indices, infinities.without_infinities(body))
    if not array.has_input or array.body.is_condition:
        return result
    called = Called(array.axes, array.body, call._replace(part=call.part + _index(indices, "0")), operands)
    if isinstance(result, Node):
        return _paid_like(result, e.Entry(called, ()))

    def at(places: Sequence[Node]) -> Node:
        return e.Entry(called, tuple(place for place, axis in zip(places, result.axes, strict=True) if axis))

    return replace(result, at=at, wraps=True)


def _paid_like(original: Node, node: Node) -> Node:
    if original in (paid := notes.current().paid):
        paid.add(node)
    return node


def _tabulate(value: Numeric) -> tuple[tuple[Node, ...], Node]:
    """Fresh indices, with a constant for each axis of length 1, and the entry there."""
    axes = arrays.axes_of(value)
    for axis in filter(None, axes):
        is_whole = isinstance(axis, Interval) and axis.dim is not None and not (axis.needs or axis.cuts or axis.gap)
        if not is_whole:
            raise _NotTagged
    indices = arrays.fresh_indices(axes)
    return indices, arrays.entry(value, indices)


def _closed_array(indices: Sequence[Node], body: Node) -> e.Array:
    array = e.Array(tuple(each for each in indices if isinstance(each, Index)), body)
    if array.free or array.is_complex:
        raise _NotTagged
    match body:
        case e.Entry(e.Array() as inner, array.axes) if inner.shape == array.shape and not inner.free:
            return inner
    return array


def _index(indices: Sequence[Node], unit: str) -> str:
    """What puts in, or takes out, the axes of length 1."""
    parts = [":" if isinstance(each, Index) else unit for each in indices]
    return f"[{', '.join(parts)}]" if unit in parts else ""
