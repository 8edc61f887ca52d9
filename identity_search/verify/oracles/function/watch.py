"""A call that is made for what it does and not for its value: the steps that it takes, and the values it compares."""

import operator
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from numbers import Real
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_NUMPY = str(Path(np.__file__).parent)


class Branching(NamedTuple):
    """One way in which a comparison of values came out."""

    place: str
    """The user's file and line."""
    test: str
    """Tells apart the comparisons on that line: by instruction, by operator, and by the constant compared with."""
    sign: int
    """Of the left side minus the right. For `==` and `!=`, 1 stands for either sign."""
    is_void: bool
    """Whether the outcome may be an identity: the sides were equal, or the one that varies was 0."""


class Watch:
    def __init__(self) -> None:
        self.steps = 0
        """Lines of Python, and operations on watched numbers."""
        self.branchings: set[Branching] = set()

    def numbers(self, array: NDArray[Any], is_tested: bool) -> NDArray[Any]:
        """The array as watched numbers. Unless `is_tested`, comparing them is no branch worth noting."""
        entries = [Watched(entry, self, is_tested) for entry in array.astype(np.float64).flat]
        self.steps += len(entries)
        return np.array(entries, dtype=object).reshape(array.shape)

    @contextmanager
    def counting_lines(self) -> Iterator[None]:
        """On this thread only."""

        def on_line(frame: FrameType, event: str, argument: object) -> Any:
            self.steps += 1
            return on_line

        def on_call(frame: FrameType, event: str, argument: object) -> Any:
            return None if frame.f_code.co_filename == __file__ else on_line

        previous = sys.gettrace()
        sys.settrace(on_call)
        try:
            yield
        finally:
            sys.settrace(previous)


def _arithmetic(operation: Callable[[Any, Any], Any]) -> Callable[["Watched", Any], Any]:
    def method(self: "Watched", other: Any) -> Any:
        self.watch.steps += 1
        if isinstance(other, Watched):
            return Watched(operation(self.value, other.value), self.watch, self.is_tested or other.is_tested)
        if isinstance(other, int | float | np.bool_ | Real):
            return Watched(operation(self.value, float(other)), self.watch, self.is_tested)
        return NotImplemented

    return method


def _comparison(operation: Callable[[Any, Any], Any]) -> Callable[["Watched", Any], Any]:
    def method(self: "Watched", other: Any) -> Any:
        if not isinstance(other, Watched | np.bool_ | Real):
            return NotImplemented
        self.watch.steps += 1
        if self.is_tested or (isinstance(other, Watched) and other.is_tested):
            self.watch.branchings.add(_branching(operation, self, other))
        return bool(operation(self.value, float(other)))

    return method


class Watched:
    """A float that tells its `Watch` what is done with it. What is made of it after `float(...)` is out of sight."""

    __slots__ = ("is_tested", "value", "watch")

    def __init__(self, value: np.float64, watch: Watch, is_tested: bool) -> None:
        self.value = value
        self.watch = watch
        self.is_tested = is_tested

    __add__ = __radd__ = _arithmetic(operator.add)
    __mul__ = __rmul__ = _arithmetic(operator.mul)
    __sub__ = _arithmetic(operator.sub)
    __rsub__ = _arithmetic(lambda right, left: left - right)
    __truediv__ = _arithmetic(operator.truediv)
    __rtruediv__ = _arithmetic(lambda right, left: left / right)
    __pow__ = _arithmetic(operator.pow)
    __eq__ = _comparison(operator.eq)
    __lt__ = _comparison(operator.lt)
    __le__ = _comparison(operator.le)
    __gt__ = _comparison(operator.gt)
    __ge__ = _comparison(operator.ge)

    def __neg__(self) -> Any:
        return self * -1

    def __abs__(self) -> Any:
        return -self if self < 0 else self

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __float__(self) -> float:
        return float(self.value)

    def sqrt(self) -> Any:
        """NumPy's `norm` calls this."""
        return self**0.5

    def conjugate(self) -> "Watched":
        """NumPy's `var` and `vdot` call this."""
        return self

    __pos__ = conjugate


def _branching(operation: Callable[[Any, Any], Any], left: Watched, right: Any) -> Branching:
    frame = sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith((__file__, _NUMPY)):
        frame = frame.f_back
    place = f"{Path(frame.f_code.co_filename).name}, line {frame.f_lineno}"
    constant = "" if isinstance(right, Watched) else repr(float(right))
    sign = int(left.value > float(right)) - int(left.value < float(right))
    if operation is operator.eq:
        sign = abs(sign)
    is_void = bool(not sign or not left.value)
    return Branching(place, f"{frame.f_lasti} {operation.__name__} {constant}", sign, is_void)
