"""What a function does with each dtype, as small calls show it. So its library's own rules of promotion hold.

For `(A @ A).sum()`, the calls show that the result has the dtype of a float A and is int64 on integers, that on
booleans it is not the value on 0 and 1, and that an int8 A wraps from about 5 on at n = 5.
"""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import combinations, islice
from typing import Any, NamedTuple, cast, get_args

import numpy as np
from numpy.typing import NDArray

from identity_search.budget import Budget
from identity_search.ir.number_types import (
    Container,
    Device,
    Dtype,
    FloatDtype,
    IntegerDtype,
    IntegerLimit,
    ResultDtype,
    ResultType,
)
from identity_search.ir.signature import Signature, Sizes
from identity_search.ir.target import Undefined
from identity_search.modular.draw import Style, styled_inputs
from identity_search.verify.oracles.function.call import Function, result_of
from identity_search.verify.oracles.function.convention import Convention, as_array

_SMALL = (Style("positive", 1, 5, density=0.7), Style("signed", -4, 4, density=0.4))
"""Two samples, since on one a branch may return a bare 0."""
_SCALES = tuple(2.0 ** (power / 4) for power in sorted(range(-32, 33), key=abs))
"""Of further samples, while a sum stays Python's 0. One of their gaps lies in a band such as 0.2 < |a − b| < 0.3."""
_SCALARS, _SHARES = (1.5, 2.0), (0.5, 1.0)
"""A float in which a truncation shows, and an integer. The second pair is for a function that refuses the first."""
_ONLY_IN_NUMPY = ("uint16", "uint32", "uint64")
"""PyTorch has hardly any operation on them."""
_COMMON = ("float64", "float32", "int64", "bool")
_SLOW_SECONDS, _MOST_SECONDS = 0.02, 3.0
"""For the quickest call, and for all. They are a few hundred, and usually take 0.1 s together."""
_TOLERANCE = 1e-2
"""NumPy takes the square root of an int8 in float16. A wrap or a truncation is off by much more."""
_NEAR = 0.85
"""Entries lie within this share of the largest. If they were all equal, differences would be rounding error alone."""
_LARGEST_TRIED = 3 * 2**61
"""It fits in int64, and the sum of two does not."""
_STEPS_A_BIT = 4
"""A limit is found to within 2**(1/4)."""


class Observed(NamedTuple):
    """Of one result of one call."""

    dtype: Dtype
    container: Container
    values: NDArray[Any]


class DtypeProbe:
    def __init__(self, function: Function, signature: Signature, convention: Convention, sizes: Sizes, budget: Budget):
        self._function, self._signature, self._convention = function, signature, convention
        self._sizes, self._budget = sizes, budget
        self._is_torch = any(each.is_tensor for each in convention)
        lacking = _ONLY_IN_NUMPY if self._is_torch else ("bfloat16",)
        self._floats = [each for each in get_args(FloatDtype) if each not in lacking]
        self._integers = [each for each in get_args(IntegerDtype) if each not in lacking]
        self._arrays = [place for place, each in enumerate(signature.inputs) if each.shape and not each.complex]
        self._quickest, self._deadline = math.inf, time.process_time() + _MOST_SECONDS
        self._call = cache(self._call_once)
        self._scalars = _SCALARS
        if not self._call((), _SMALL[0], sizes):
            self._scalars, self._call = _SHARES, cache(self._call_once)

    def result_type(self, position: int, shape: tuple[int, ...]) -> ResultType | None:
        """Of one of the function's results, which the program gives in this shape. None if no call returns."""
        varied = [place for place, each in enumerate(self._convention) if "float" in each.dtype]

        def observe(dtype: str, others: Mapping[int, str] = {}) -> Observed | None:
            dtypes = tuple((dict.fromkeys(varied, dtype) | dict(others)).items())
            calls = (self._call(dtypes, style, self._sizes) for style in _SMALL[: 1 if "u" in dtype else 2])
            found = [results[position] for results in calls if results]
            if "float" in dtype and all(each.container == "python" and not each.values.any() for each in found):
                calls = (self._call(dtypes, _SMALL[0], self._sizes, scale=scale) for scale in _SCALES if found)
                found += islice((each[position] for each in calls if each and each[position].values.any()), 1)
            return max(found, key=lambda each: (each.container != "python", "float" in each.dtype), default=None)

        def has_effect(place: int, own: str, others: str) -> bool:
            if others not in rows:
                return False
            mixed = observe(others, {place: own})
            return mixed.dtype != rows[others].dtype if mixed else own != "bool"

        dtypes = filter(self._may_try, dict.fromkeys((*_COMMON, *self._floats, *self._integers)))
        rows = {cast(Dtype, dtype): found for dtype in dtypes if (found := observe(dtype))}
        usual = rows.get("float64") or rows.get("float32")
        if usual is None:
            return None
        pairs = (("float64", "float32"), ("float32", "int64"))
        follows = [place for place in varied if "float32" not in rows or any(has_effect(place, *p) for p in pairs)]
        may_count = len(follows) > 1 and not self._is_torch
        counted = [place for place in follows if may_count and has_effect(place, "bool", "float32")]
        on_integers: ResultDtype = rows.get("int64", usual).dtype if follows else usual.dtype
        exceptions = [
            (dtype, found.dtype)
            for dtype, found in rows.items()
            if follows and found.dtype != (dtype if dtype in self._floats else on_integers)
        ]
        if self._is_torch and follows and on_integers == _default_dtype() and usual.dtype != on_integers:
            on_integers = "default"
        units = _unit_axes(usual.values.shape, shape)
        usual_type = ResultType(tuple(follows), on_integers, tuple(exceptions), tuple(counted), units, usual.container)
        if not self._is_torch:
            return usual_type
        singles = tuple((place, "float32") for place in varied)
        calls = {device: self._call(singles, _SMALL[0], self._sizes, device) for device in get_args(Device)}
        return usual_type._replace(
            autocasts=tuple(device for device, call in calls.items() if call and call[position].dtype == "bfloat16")
        )

    def limits(self, larger: Sizes, degree: int, wraps_unseen: bool) -> Iterator[IntegerLimit]:
        """`larger` are sizes at which sums have more terms. Products of the `degree` are kept within int64.

        The limit of int64 itself is looked for only if it `wraps_unseen`: with a result that is in range all the same.
        """
        for dtype in self._integers:
            if not self._may_try(dtype):
                yield from (IntegerLimit((place,), dtype, 0) for place in self._arrays)
                continue
            most = 1 if dtype == "bool" else 5
            if dtype[-1] != "l" and np.iinfo(dtype).bits < 64:
                most = max(most, min(np.iinfo(dtype).max, 2 ** (48 // max(degree, 1))))
            elif dtype == "int64" and wraps_unseen and self._agrees(self._arrays, dtype, most, self._sizes):
                most = _LARGEST_TRIED  # a truncation would not show there
            if self._agrees(self._arrays, dtype, most, self._sizes):
                continue
            found: list[set[int]] = []
            groups = [*combinations(self._arrays, 1), *combinations(self._arrays, 2), tuple(self._arrays)]
            for group in dict.fromkeys(groups):
                is_new = not any(each.issubset(group) for each in found)
                if is_new and self._agrees(group, dtype, most, self._sizes) is False:
                    found.append(set(group))
                    yield self._limit(group, dtype, most, larger)

    def refuse_integers(self) -> Iterator[IntegerLimit]:
        return (IntegerLimit((place,), dtype, 0) for dtype in self._integers for place in self._arrays)

    def _limit(self, group: tuple[int, ...], dtype: IntegerDtype, most: int, larger: Sizes) -> IntegerLimit:
        """By bisection. Whatever differs on the smallest numbers is no overflow, and is never safe."""
        if most <= 5 or self._agrees(group, dtype, 3, self._sizes) is False:
            return IntegerLimit(group, dtype, 0)
        safe, wraps = 3, most
        while wraps > max(safe + 1, safe * 2 ** (1 / _STEPS_A_BIT)):
            middle = round((safe * wraps) ** 0.5)
            safe, wraps = (middle, wraps) if self._agrees(group, dtype, middle, self._sizes) else (safe, middle)
        safe = round(safe * _NEAR)  # other entries may be a little worse than the samples
        is_steady = min(larger) >= 2 * min(self._sizes) and self._agrees(group, dtype, safe, larger)
        return IntegerLimit(group, dtype, safe, None if is_steady else self._sizes)

    def _agrees(self, group: Sequence[int], dtype: str, largest: int, sizes: Sizes) -> bool | None:
        """Whether these inputs give the same in this dtype as in their usual one. None if the function refuses it."""
        low = -largest if dtype.startswith("int") else 0
        styles = [Style("any", low, largest), Style("ends", low, largest), Style("high", _NEAR * largest, largest)]
        verdict = None
        for style in styles[: 1 if largest == 1 else None]:
            if own := self._call(tuple((place, dtype) for place in group), style, sizes):
                usual = self._call((), style, sizes)
                if usual and not all(_are_close(*pair) for pair in zip(own, usual, strict=True)):
                    return False
                verdict = True
        return verdict

    def _call_once(
        self,
        dtypes: tuple[tuple[int, str], ...],
        style: Style,
        sizes: Sizes,
        autocast: Device | None = None,
        scale: float = 1,
    ) -> list[Observed] | None:
        """With these inputs in these dtypes. A scalar is Python's, so that it adapts to the arrays."""
        inputs = styled_inputs(self._signature, sizes, np.random.default_rng(0), style)
        if style is _SMALL[1]:  # so that a sample falls where the other rises
            inputs = tuple(np.flip(x).copy() for x in inputs)
        if style.description == "ends":
            inputs = tuple(x if np.iscomplexobj(x) else _towards_ends(x, style) for x in inputs)
        chosen, passed = dict(dtypes), []
        for place, (declared, usual) in enumerate(zip(self._signature.inputs, self._convention, strict=True)):
            dtype = chosen.get(place, usual.dtype)
            number = complex if declared.complex else float if "float" in dtype else int
            passed.append(
                usual._replace(dtype=dtype, container=usual.container if declared.shape or usual.unit_axes else number)
            )
        inputs = tuple(x * scale if "float" in each.dtype else x for x, each in zip(inputs, passed, strict=True))
        scalars = (np.asarray(self._scalars[each.container is not float]) for each in passed)
        inputs = tuple(x if x.ndim or x.dtype.kind == "c" else own for x, own in zip(inputs, scalars, strict=True))
        is_single = [each.dtype in ("float16", "bfloat16", "float32") for each in passed]
        inputs = tuple(
            x.astype(np.complex64) if single and x.dtype.kind == "c" else x
            for x, single in zip(inputs, is_single, strict=True)
        )
        started = time.perf_counter()
        function = self._function
        if autocast:
            from identity_search.verify.oracles.function.autocast import under_autocast

            function = under_autocast(function, autocast)
        try:
            result = result_of(function, self._signature, tuple(passed), inputs, sizes, self._budget)
            return [_observe(each) for each in (result if isinstance(result, tuple) else [result])]
        except (Undefined, ValueError, TypeError, RuntimeError):
            return None
        finally:
            self._quickest = min(self._quickest, time.perf_counter() - started)

    def _may_try(self, dtype: str) -> bool:
        """A function that is slow, or that is compiled anew for each dtype, is called on the commonest only."""
        return dtype in _COMMON or (self._quickest < _SLOW_SECONDS and time.process_time() < self._deadline)


def _default_dtype() -> str:
    """What PyTorch makes of the quotient of two integers."""
    import torch

    return str(torch.get_default_dtype()).removeprefix("torch.")


def _towards_ends(x: NDArray[Any], style: Style) -> NDArray[Any]:
    """Sums and differences are largest where the entries lie at both ends of their range. Flags stay as they are."""
    if np.isin(x, (0, 1)).all():
        return x
    end = np.where(2 * x < style.low + style.high, style.low, style.high)
    is_extreme = (x == x.min()) | (x == x.max())
    return np.where(is_extreme, end, np.round(end + (1 - _NEAR) * (x - end)))


def _observe(result: Any) -> Observed:
    """Raises ValueError if it holds no machine numbers."""
    leaf = result
    while isinstance(leaf, list) and leaf:
        leaf = leaf[-1]
    if hasattr(leaf, "detach"):
        import torch

        tensor = torch.stack(list(map(torch.as_tensor, result))) if isinstance(result, list) else result
        name = str(tensor.dtype.to_real()).removeprefix("torch.")
        values = as_array(tensor if tensor.is_complex() else tensor.double())
    else:
        values = as_array(result)
        name = values.real.dtype.name
    if name not in get_args(Dtype):
        raise ValueError(f"it holds {name}")
    is_python = type(leaf) in (bool, int, float, complex)
    container: Container = "python" if is_python else "list" if isinstance(result, list) else "array"
    return Observed(cast(Dtype, name), container, values)


def _are_close(one: Observed, other: Observed) -> bool:
    if one.values.shape != other.values.shape:
        return False
    with np.errstate(all="ignore"):
        wanted = other.values + np.float64(0)
        noise = 1e-5 * max(1.0, np.abs(wanted[np.isfinite(wanted)]).max(initial=0))  # of sums in float32
        return bool(np.allclose(one.values + np.float64(0), wanted, rtol=_TOLERANCE, atol=noise, equal_nan=True))


def _unit_axes(returned: tuple[int, ...], computed: tuple[int, ...]) -> tuple[int, ...]:
    """The places of the axes that are left over, when those of the program are matched from the left."""
    waiting, units = list(computed), []
    for place, length in enumerate(returned):
        if waiting and length == waiting[0]:
            del waiting[0]
        else:
            units.append(place)
    return () if waiting else tuple(units)
