"""The parameters of an exported `fast`: the function's own arguments, and then what it captured.

For `f(x, "mean")` with a global `h = 0.5`, they are `x, mode="mean", *, h=0.5`. A default is stored as JSON,
and one that has a dtype as `{"dtype": "float32", "entries": [1.0, 2.0]}`.
"""

import inspect
import json
import math
import numbers
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from identity_search.emit.runtime.arrays.assumptions import exact_beside
from identity_search.errors import BadInput
from identity_search.ir.answer import Answer

REQUIRED: Any = inspect.Parameter.empty
_DTYPES = ("bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64")
"""Those that NumPy and PyTorch share, and JSON can hold."""
_MOST_ENTRIES = 1000
"""Of a captured array that is written out as a default."""


class Parameter(NamedTuple):
    name: str
    default: Any = REQUIRED
    is_keyword: bool = False
    """Whether it is passed by keyword only."""


def as_default(value: Any) -> str | None:
    """None for what JSON cannot hold, for a long array, and for a tensor that is being trained."""
    if getattr(value, "requires_grad", False) or math.prod(getattr(value, "shape", ())) > _MOST_ENTRIES:
        return None
    with suppress(TypeError, ValueError, RuntimeError):
        plain = value.tolist() if hasattr(value, "tolist") else value
        if hasattr(value, "dtype"):
            plain = {"dtype": str(value.dtype).removeprefix("torch."), "entries": plain}
            if plain["dtype"] not in _DTYPES:
                return None
        elif isinstance(value, dict):
            return None
        text = json.dumps(plain, allow_nan=False)
        return text if json.loads(text) == plain else None
    return None


def list_parameters(answer: Answer, inputs: Sequence[str], spell: Callable[[str], str] = str) -> list[Parameter]:
    """`inputs` has a name for each declared input, and `spell` makes one for a flag."""
    count = len(inputs) - len(answer.captured)
    if count < 0 or not all(flag.name.isidentifier() for flag in answer.fixed):
        raise BadInput("the result's captured inputs or flags are not valid")
    passed, named = list(map(Parameter, inputs[:count])), []
    for name, text in zip(inputs[count:], answer.captured, strict=True):
        named.append(Parameter(name, parse_default(text) if text else REQUIRED, is_keyword=True))
        if text and not isinstance(named[-1].default, numbers.Real | np.ndarray | np.generic):
            raise BadInput(f"the default of {name} must hold numbers")
    for flag in answer.fixed:
        parameter = Parameter(spell(flag.name), parse_default(flag.value), is_keyword=flag.place is None)
        if flag.place is None:
            named.append(parameter)
        else:
            is_last = flag.place >= len(passed)
            passed.insert(flag.place, parameter if is_last else parameter._replace(default=REQUIRED))
    return passed + named


def with_exact_captured(inputs: Sequence[Any], count: int) -> Sequence[Any]:
    """What the NumPy export does to its `count` captured inputs, for a caller that passes them by position."""
    if not count:
        return inputs
    return [*inputs[:-count], *(exact_beside(each, inputs[:-count]) for each in inputs[-count:])]


def parse_default(text: str) -> Any:
    with suppress(ValueError, TypeError, KeyError, OverflowError, RecursionError):
        value = json.loads(text)
        json.dumps(value, allow_nan=False)
        if not isinstance(value, dict):
            return value
        if value["dtype"] in _DTYPES and np.isfinite(array := np.array(value["entries"], value["dtype"])).all():
            return array[()]
    raise BadInput(f"the default {text[:100]!r} is not valid")


def spell_default(value: Any, module: str) -> str:
    """In Python, where `module` is "np" or "torch"."""
    if not isinstance(value, np.ndarray | np.generic):
        return repr(value)
    return f"{module}.asarray({value.tolist()!r}, dtype={module}.{value.dtype.name})"
