"""What a reading rested on, in a form that takes microseconds to test at each call.

`torch.compile` traces these tests, and so guards on the same things. It cannot trace a union of types.
"""

import copy
import numbers
import sys
from collections.abc import Callable, Hashable, Sequence
from fractions import Fraction
from types import MethodType
from typing import Any

import numpy as np

from identity_search.ir.signature import Sizes, grouped
from identity_search.jobs.find.case import Case
from identity_search.jobs.find.example import is_input, number_labels
from identity_search.read.source.bound import Arguments
from identity_search.read.source.captured import MOST_ITEMS
from identity_search.verify.export.calls import Autocast

_FLOAT64 = np.dtype(float)


def kinds_of(values: Sequence[Any]) -> tuple[tuple[Hashable, ...], bool]:
    """The container, dtype and rank of each, and whether any holds exact numbers. Those count as floats."""
    kinds: list[Any] = []
    is_exact = has_labels = False
    torch = sys.modules.get("torch")  # whoever has a tensor has imported it
    for value in values:
        kind = type(value)
        if torch and isinstance(value, torch.Tensor):
            kinds.append((value.dtype, value.ndim, value.layout, value.device, value.requires_grad))
        elif kind is Fraction or kind is float:
            kinds.append(float)
            is_exact |= kind is Fraction
        elif kind is int or not (
            isinstance(value, (list, tuple, range)) or hasattr(kind, "ndim") or hasattr(kind, "toarray")
        ):
            kinds.append(kind)
        else:
            dtype, rank = _dtype_and_rank(value)
            has_labels |= hasattr(kind, "iloc")
            holds_objects = getattr(dtype, "char", None) == "O"
            is_exact |= holds_objects
            kinds.append((kind, _FLOAT64 if holds_objects else dtype, rank))
    return (*kinds, *(number_labels(values) if has_labels else ())), is_exact


def _dtype_and_rank(value: Any) -> tuple[Any, Hashable]:
    """A list of arrays is another thing than a list of lists."""
    if hasattr(value, "dtype"):
        return value.dtype, value.ndim
    try:
        array = np.asarray(value)
    except (ValueError, TypeError, RuntimeError):  # rows of unequal lengths, or tensors
        return None, None
    return array.dtype, (
        array.ndim,
        isinstance(value, (list, tuple)) and any(hasattr(row, "__array__") and np.ndim(row) for row in value[:1]),
    )


def autocast_state(values: Sequence[Any]) -> Autocast:
    torch = sys.modules.get("torch")
    for value in values if torch else ():
        if torch and isinstance(value, torch.Tensor):
            device = value.device.type
            if device != "meta" and torch.is_autocast_enabled(device):
                return device, torch.get_autocast_dtype(device)
    return None


class Guard:
    """For one case: the fixed arguments and the captured values as they were, and the shapes that it takes."""

    def __init__(self, case: Case) -> None:
        bound = case.function
        self.case, self._slots = case, bound.slots
        self._fixed = [(slot, _snapshot(value)) for slot, value in bound.fixed.items()]
        inputs = {each.place for each in (*bound.live, *bound.unused)}
        constant = {each.place: each for each in bound.lookups if each.place not in inputs}.values()
        self._lookups = [(each.get, _snapshot(_now(each.get))) for each in constant if not _is_settled(each.owner)]
        self._live = [each.get for each in bound.live]
        self._unused = [(each.get, type(each.value)) for each in bound.unused]
        self._kinds = kinds_of([each.value for each in bound.live])[0]
        self._shapes: list[Any] = []
        if case.answer:
            signature = case.answer.signature
            self._count = len(signature.dims)
            shapes: list[Any] = [[run[0] for run in grouped(each.shape, each.layout)] for each in signature.inputs]
            self._joined = list(enumerate(signature.joined_axes(), self._count + 1))
            for slot, joined in self._joined:
                shapes[joined.place][joined.axis] = slot
            for place, axes in case.answer.input_types.unit_axes:
                for axis in axes:
                    shapes[place].insert(axis, self._count)
            self._shapes = signature.as_arguments(shapes, range(self._count))

    def inputs_of(self, arguments: Arguments) -> list[Any] | None:
        """The arguments that are inputs, and the present captured ones. None if anything else has changed."""
        try:
            for slot, then in self._fixed:
                if not _is_same(arguments[slot], then):
                    return None
            for get, then in self._lookups:
                if (now := get()) is not then and not _is_same(now, then):
                    return None
            for get, kind in self._unused:
                if type(get()) is not kind:
                    return None
            inputs = [arguments[slot] for slot in self._slots]
            live = [get() for get in self._live]
        except (LookupError, AttributeError, ValueError):  # a name that has been deleted
            return None
        return inputs + live if not live or kinds_of(live)[0] == self._kinds else None

    def sizes_of(self, inputs: Sequence[Any]) -> Sizes | None:
        """None if the shapes do not fit the declarations."""
        if not self._shapes:
            return None
        # After the dimensions come the axes that must have length 1, and then each whose length is a product.
        sizes = [-1] * self._count + [1] + [-1] * len(self._joined)
        shape: tuple[int, ...]
        for value, dims in zip(inputs, self._shapes, strict=True):
            if isinstance(dims, int):
                if not isinstance(value, numbers.Integral):
                    return None
                dims, shape = (dims,), (int(value),)
            else:
                shape = value.shape if hasattr(value, "shape") else np.shape(value) if dims else ()
            if len(shape) != len(dims):
                return None
            for dim, length in zip(dims, shape, strict=True):
                if sizes[dim] != -1 and sizes[dim] != length:
                    return None
                sizes[dim] = length
        for slot, joined in self._joined:
            if not joined.fit(sizes[slot], sizes):
                return None
        return tuple(sizes[: self._count])

    def has_slots(self, arguments: Arguments) -> bool:
        return set(arguments) == {*self._slots, *self.case.function.fixed}

    def covers(self, arguments: Arguments) -> bool:
        """Whether only containers and dtypes can differ."""
        inputs = self.inputs_of(arguments) if self.has_slots(arguments) else None
        return inputs is not None and all(map(is_input, inputs)) and self.sizes_of(inputs) is not None

    def arguments_among(self, arguments: Arguments) -> list[Any]:
        """As `inputs_of`, whatever has changed."""
        return [arguments.get(slot) for slot in self._slots] + [each.value for each in self.case.function.live]


def _now(get: Callable[[], Any]) -> Any:
    """`find` has called the function since, and that may count its calls."""
    try:
        return get()
    except (LookupError, AttributeError, ValueError):
        return None


def _is_settled(owner: object) -> bool:
    """Whether its parts can never change."""
    return isinstance(owner, tuple | MethodType)


def _snapshot(value: Any) -> Any:
    """What can change in place, and has no lookups of its own, is copied."""
    if hasattr(type(value), "detach"):
        return value.detach().clone()
    is_table = isinstance(value, list | dict) and len(value) > MOST_ITEMS
    return copy.copy(value) if is_table or isinstance(value, set) or hasattr(type(value), "shape") else value


def _is_same(now: Any, then: Any) -> bool:
    if now is then:
        return True
    if hasattr(type(then), "detach"):
        if not hasattr(now, "detach") or now.requires_grad or (now.dtype, now.device) != (then.dtype, then.device):
            return False
        return bool(sys.modules["torch"].compiler.is_compiling() or now.equal(then))
    if isinstance(then, MethodType):
        return isinstance(now, MethodType) and now.__func__ is then.__func__ and now.__self__ is then.__self__
    if type(now) is not type(then):
        return False
    if hasattr(type(then), "shape"):
        now, then = (np.asarray(each.toarray() if hasattr(each, "toarray") else each) for each in (now, then))
        return (now.shape, now.dtype) == (then.shape, then.dtype) and now.tobytes() == then.tobytes()
    if isinstance(then, tuple):
        return len(now) == len(then) and all(
            a is b or (np.isscalar(b) and _is_same(a, b)) for a, b in zip(now, then, strict=True)
        )
    is_small_table = isinstance(then, (list, dict)) and len(then) <= MOST_ITEMS
    has_own_lookups = is_small_table or hasattr(then, "__dict__")
    return not has_own_lookups and bool(now == then)
