"""A function with one way of calling it, as a function of its inputs alone.

For `f(x, "mean", w=v)`, which also reads a global array `W`, the inputs are x, v and W, and "mean" is fixed.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from identity_search.read.source.captured import Lookup, copy_with

Slot: TypeAlias = int | str
"""The position of an argument, or its keyword."""
Arguments: TypeAlias = Mapping[Slot, Any]


@dataclass(frozen=True, eq=False)
class BoundFunction:
    function: Callable[..., Any]
    name: str
    slots: tuple[Slot, ...]
    """Of the arguments that are inputs."""
    fixed: Arguments
    lookups: Sequence[Lookup]
    live: tuple[Lookup, ...] = ()
    """The captured values that are inputs. They follow the arguments."""
    unused: tuple[Lookup, ...] = ()
    """Captured values that this way of calling never reads."""

    @property
    def __name__(self) -> str:
        return self.name

    def __call__(self, *inputs: Any) -> Any:
        function, arguments, keywords = self.prepare_call(inputs)
        return function(*arguments, **keywords)

    def prepare_call(self, inputs: Sequence[Any]) -> tuple[Callable[..., Any], list[Any], dict[str, Any]]:
        """What to call, and on which arguments. Captured inputs are put into a copy of the function."""
        count = len(self.slots)
        function, *fixed = roots = [self.function, *self.fixed.values()]
        if self.live or self.unused:
            values = {each.place: object() for each in self.unused}
            values.update(zip((each.place for each in self.live), inputs[count:], strict=True))
            function, *fixed = copy_with(roots, self.lookups, values)
        given = dict(zip((*self.slots, *self.fixed), (*inputs[:count], *fixed), strict=True))
        keywords = {slot: value for slot, value in given.items() if isinstance(slot, str)}
        return function, [given[place] for place in range(len(given) - len(keywords))], keywords
