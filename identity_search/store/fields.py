"""Typed access to parsed JSON or TOML that nobody vouches for. Every refusal names the place of the fault."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from identity_search.errors import BadInput

T = TypeVar("T")


@dataclass(frozen=True)
class Field:
    value: object
    place: str = ""
    """The path from the top, such as `terms[3].weight`."""

    def refuse(self, fault: str) -> BadInput:
        return BadInput(f"{self.place or 'the top level'} {fault}")

    def names(self) -> list[str]:
        return list(self._table())

    def has(self, key: str) -> bool:
        return key in self._table()

    def __getitem__(self, key: str) -> "Field":
        if not self.has(key):
            raise self.refuse(f"has no key {key!r}")
        return Field(self._table()[key], f"{self.place}.{key}" if self.place else key)

    def _table(self) -> dict[str, object]:
        if not isinstance(self.value, dict):
            raise self.refuse("must be an object")
        return self.value

    def optional(self, read: Callable[["Field"], T]) -> T | None:
        return None if self.value is None else read(self)

    def entries(self, most: int | None = None) -> list["Field"]:
        if not isinstance(self.value, list):
            raise self.refuse("must be a list")
        if most is not None and len(self.value) > most:
            raise self.refuse(f"must be a list of at most {most:,} entries")
        return [Field(entry, f"{self.place}[{position}]") for position, entry in enumerate(self.value)]

    def integer(self, low: int = 0, high: int = 2**63) -> int:
        if type(self.value) is not int or not low <= self.value <= high:
            span = f"from {low} to {high}" if high <= 2**63 else f"of up to {high.bit_length() - 1} bits"
            sign = ", not negative" if high > 2**63 and low == 0 else ""
            raise self.refuse(f"must be an integer {span}{sign}")
        return self.value

    def boolean(self) -> bool:
        if not isinstance(self.value, bool):
            raise self.refuse("must be true or false")
        return self.value

    def number(self, high: float = math.inf) -> float:
        if isinstance(self.value, float) and math.isfinite(self.value) and 0 <= self.value <= high:
            return self.value
        if type(self.value) is int and 0 <= self.value <= min(high, 2**63):
            return float(self.value)
        raise self.refuse(f"must be a finite number from 0 to {high:g}")

    def text(self, longest: int | None = None) -> str:
        if not isinstance(self.value, str):
            raise self.refuse("must be a string")
        if longest is not None and len(self.value) > longest:
            raise self.refuse(f"must be a string of at most {longest:,} characters")
        if any("\ud800" <= character <= "\udfff" for character in self.value):
            raise self.refuse("is not valid Unicode")
        return self.value

    def choice(self, options: Sequence[T]) -> T:
        for option in options:
            if type(self.value) is type(option) and self.value == option:
                return option
        raise self.refuse(f"must be one of: {', '.join(map(str, options))}")
