"""A standalone PyTorch module with one function, `fast`. Writing it does not need PyTorch."""

from identity_search.export.code.python import Library, PythonWriter
from identity_search.export.code.source import Code, call
from identity_search.model.answer import Answer
from identity_search.model.signature import Shape

_NUMBERS = "the result has the inputs' dtype and device, and is differentiable; integers and booleans become float64"

_ARRAYS = '''\
def _arrays(*inputs):
    """The inputs as tensors of one floating type, on one device."""
    tensors = sorted((x for x in inputs if torch.is_tensor(x)), key=lambda x: -x.ndim)
    dtype, *others = [x.dtype for x in tensors if x.is_floating_point() or x.is_complex()] or [torch.float64]
    for other in others:
        dtype = torch.promote_types(dtype, other)
    return [torch.as_tensor(x, dtype=dtype, device=tensors[0].device if tensors else None) for x in inputs]'''

_TIMES = '''\
def _times(value, weight):
    """Multiply by an exact weight, which may itself be beyond the range of floats."""
    shift = weight.numerator.bit_length() - weight.denominator.bit_length()
    if abs(shift) < 60:
        return value * float(weight)
    result = value * float(weight / Fraction(2) ** shift)
    for left in range(min(abs(shift), 2200), 0, -60):  # in steps that every type can hold
        result = result * (2.0 if shift > 0 else 0.5) ** min(left, 60)
    if shift > 0 and not result.isfinite().all() and value.isfinite().all():
        raise OverflowError(
            f"a weight of about 2**{shift} takes the result beyond the range of {value.dtype}. "
            "Write the formula with mean in place of sum to get the normalised value"
        )
    return result'''


class _Torch(PythonWriter):
    def unit(self) -> str:
        return f"{self.like}.new_ones(())"

    def copy(self, value: Code) -> Code:
        return value.then(".clone()")

    def repeated(self, value: Code, shape: Shape) -> Code:
        return value.then(f".expand({', '.join(self.extents(shape))}).clone()")

    def positions(self, size: str) -> Code:
        return call("torch.arange", size, f"device={self.like}.device")


def render(answer: Answer) -> str:
    writer = _Torch(answer, Library("torch", "dim", "permute", plain_bits=62))
    finish = [*writer.body(), "return result"]
    names = ", ".join(writer.names.inputs)
    helpers = [_ARRAYS, *[_TIMES] * ("_times" in writer.needs)]
    return writer.module(_NUMBERS, "import torch", f"[{names}] = _arrays({names})", finish, helpers)
