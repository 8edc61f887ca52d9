"""A standalone NumPy module with one function, `fast`."""

from collections.abc import Callable
from typing import Any

from identity_search.export.code.python import Library, PythonWriter
from identity_search.export.code.source import Code, call
from identity_search.model.answer import Answer
from identity_search.model.signature import Shape

_NUMBERS = "floats and complex numbers keep their type; integers, booleans and arrays of Fraction are exact, and slower"

_ARRAYS = '''\
def _arrays(*inputs):
    """The inputs in one type, and whether all were integers. Those become Python's, which never overflow."""
    arrays = [np.asarray(x) for x in inputs]
    for at, x in enumerate(inputs):
        if isinstance(x, (list, tuple)) and arrays[at].dtype == float and arrays[at].size:
            entries = np.array(x, object)  # NumPy makes floats of [2**63, -1]
            arrays[at] = entries if all(isinstance(entry, int) for entry in entries.flat) else arrays[at]
    if any(a.dtype.kind not in "biufcO" for a in arrays):
        raise ValueError("the inputs must hold numbers")
    if all(a.dtype.kind in "biu" for a in arrays):
        return [(a.astype(np.int8) if a.dtype == bool else a).astype(object)VIEW for a in arrays], True
    dtype = np.result_type(*(x if np.isscalar(x) and a.dtype != object else a for x, a in zip(inputs, arrays)))
    return [a.astype(np.promote_types(dtype, np.float32), copy=False) for a in arrays], False'''

_PLAIN = '''\
def _plain(exact):
    """The result for integer inputs: int64 or int where it is whole and fits, and Fraction otherwise."""
    array = np.array(exact, object)
    if all(x.denominator == 1 for x in array.flat):
        if not array.ndim:
            return int(array[()])
        if abs(array).max(initial=0) < 2**63:
            return array.astype(np.int64)
    return array[()]'''

_TIMES = '''\
def _times(value, weight):
    """Multiply by an exact weight, which may itself be beyond the range of floats."""
    if np.asarray(value).dtype.kind not in "fc":
        return value * weight
    shift = weight.numerator.bit_length() - weight.denominator.bit_length()
    if abs(shift) < 60:
        return value * float(weight)
    with np.errstate(over="ignore", invalid="ignore"):
        result = value * float(weight / Fraction(2) ** shift)
        for left in range(min(abs(shift), 33000), 0, -60):  # in steps that every type can hold
            result = result * (2.0 if shift > 0 else 0.5) ** min(left, 60)
    if np.isfinite(value).all() and not np.isfinite(result).all():
        raise OverflowError(
            f"a weight of about 2**{shift} takes the result beyond the range of floats. Write the formula with "
            "mean in place of sum to get the normalised value, or pass integers or Fractions to get the exact one"
        )
    return result'''

_INTEGERS = '''\
class _Integers(np.ndarray):
    """Python integers, whose matrix products go through BLAS whenever floats hold every partial sum exactly."""

    def __matmul__(self, other):
        a, b = np.asarray(self), np.asarray(other)
        if min(a.ndim, b.ndim) > 1 and abs(a).max(initial=1) * abs(b).max(initial=1) * a.shape[-1] < 2**53:
            return (a.astype(float) @ b.astype(float)).astype(np.int64).astype(object).view(_Integers)
        return np.matmul(self, other)'''


class _NumPy(PythonWriter):
    def unit(self) -> str:
        return f"np.ones((), {self.like}.dtype)[()]"

    def copy(self, value: Code) -> Code:
        return value.then(".copy()" if self.answer.signature.result else "[()]")

    def repeated(self, value: Code, shape: Shape) -> Code:
        extents = self.extents(shape)
        return call("np.full", f"({', '.join(extents)})" if extents[1:] else extents[0], value, f"{self.like}.dtype")

    def positions(self, size: str) -> Code:
        return call("np.arange", size)


def render(answer: Answer) -> str:
    writer = _NumPy(answer, Library("np", "axis", "transpose", plain_bits=126))
    finish = [*writer.body(), "return _plain(result) if whole else result"]
    blas = "@" in writer.needs
    helpers = [_ARRAYS.replace("VIEW", ".view(_Integers)" * blas), _PLAIN]
    helpers += [_TIMES] * ("_times" in writer.needs) + [_INTEGERS] * blas
    names = ", ".join(writer.names.inputs)
    return writer.module(_NUMBERS, "import numpy as np", f"[{names}], whole = _arrays({names})", finish, helpers)


def compiled(answer: Answer) -> Callable[..., Any]:
    """The exported `fast`, ready to call. The text run here is our own: of the user's it has only checked names."""
    module: dict[str, Any] = {"__name__": "identity"}
    exec(compile(render(answer), "<identity>", "exec"), module)
    fast: Callable[..., Any] = module["fast"]
    return fast
