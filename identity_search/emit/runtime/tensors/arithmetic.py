"""Weights, and the functions of entries that PyTorch lacks or that need a safer gradient."""

import math
from fractions import Fraction
from typing import Any

import torch
from torch import Tensor

from identity_search.emit.runtime.tensors.conversion import is_float, is_seen

is_complex = torch.is_complex
integer_power = torch.pow


def weight_size(size: int) -> Any:
    """A size for use in weights: exact, or a float64 tensor while compiling, so that one graph serves every size."""
    return torch.ones((), dtype=torch.float64) * size if torch.compiler.is_compiling() else size


def size_factorial(size: Any) -> Any:
    return torch.lgamma(size + 1).exp() if torch.is_tensor(size) else math.factorial(size)


def ratio(top: Any, bottom: Any) -> Any:
    return top / bottom if torch.compiler.is_compiling() else Fraction(top, bottom)


def times_weight(value: Tensor, weight: Any) -> Tensor:
    """Multiply by an exact weight, which may itself be beyond the range of floats."""
    value = value if is_float(value) else value.double()
    if torch.compiler.is_compiling():
        return (value * (weight if torch.is_tensor(weight) else float(weight))).to(value.dtype)
    shift = weight.numerator.bit_length() - weight.denominator.bit_length()
    if abs(shift) < 60:
        return value / float(weight.denominator) if weight.numerator == 1 else value * float(weight)
    result = value * float(weight / Fraction(2) ** shift)
    for left in range(min(abs(shift), 2200), 0, -60):  # in steps that every type can hold
        result = result * (2.0 if shift > 0 else 0.5) ** min(left, 60)
    if is_seen(value.isfinite().all() & ~result.isfinite().all()):
        raise OverflowError(
            f"a weight of about 2**{shift} takes the result beyond the range of {value.dtype}. "
            "Write the formula with mean in place of sum to get the normalised value"
        )
    return result


def to_numbers(integers: Tensor, one: Tensor) -> Tensor:
    return integers.to(one.dtype)


def scalar_array(x: Tensor) -> Tensor:
    return x


def promote_factors(*factors: Tensor) -> list[Tensor]:
    dtype = factors[0].dtype
    for x in factors:
        dtype = torch.promote_types(dtype, x.dtype)
    return [x.to(dtype) for x in factors]


def in_double(x: Tensor) -> Tensor:
    """In floats of 64 bits, on a device that has them."""
    return x.to(torch.promote_types(x.dtype, torch.float32 if x.is_mps else torch.float64))


def column_magnitudes(x: Tensor) -> Tensor:
    return x.detach().abs()


def factorials(integers: Tensor, one: Tensor) -> Tensor:
    table = torch.arange(172, dtype=one.dtype, device=one.device).clamp(min=1).cumprod(0)  # 171! is inf
    return table[integers.clamp(0, 171)]


def imaginary_part(x: Tensor) -> Tensor:
    return x.imag if x.is_complex() else 0 * x


def scale_exponents(b: Tensor) -> Tensor:
    """What to take out of exp(b): the real part, and the least float in place of minus infinity."""
    return b.real.detach().clamp(min=torch.finfo(b.dtype).min)


def round_like_factors(result: Tensor, *factors: Tensor) -> Tensor:
    """Sums of products of integers are integers, which matters where a count is compared with 0."""
    if factors[0].is_complex():
        return result
    are_integers = torch.stack([(x == x.round()).all() for x in factors]).all()
    return result + torch.where(are_integers, result.round() - result, 0).detach()


def square_root(x: Tensor) -> Tensor:
    """The gradient at 0 is 0, as that of PyTorch's `norm` and `cdist` is."""
    return torch.sqrt(torch.where(x == 0, 0, x) if x.requires_grad else x)


def real_power(x: Tensor, exponent: Tensor) -> Tensor:
    """The gradient of a root at 0 is 0, as that of PyTorch's p-norms is."""
    if x.requires_grad and not exponent.is_complex():
        x = torch.where((x == 0) & (exponent > 0) & (exponent < 1), 0, x)
    return x**exponent


def exponential(x: Tensor) -> Tensor:
    """No gradient passes where it overflows, so that the gradient of `1 / (1 + exp(x))` is 0 there, and not nan."""
    if x.requires_grad and x.is_floating_point():
        x = torch.where(x >= math.log(torch.finfo(x.dtype).max), math.inf, x)
    return torch.exp(x)


def cube_root(x: Tensor) -> Tensor:
    return x.sign() * x.abs() ** (1 / 3)


def centre_of(x: Tensor, count: int) -> Tensor:
    """A value amid the entries of the first `count` axes: the median of a sample. The result does not depend on it."""
    if x.is_complex():
        return torch.complex(centre_of(x.real, count), centre_of(x.imag, count))
    x = x.detach().flatten(0, count - 1)
    if not x.numel():
        return x.sum(0)
    sample = x[torch.arange(63, device=x.device) * len(x) // 63]  # their median is within about a sixth of the spread
    is_finite = sample.isfinite()
    middle = (is_finite.sum(0, keepdim=True) - 1).clamp(min=0) // 2
    in_order = torch.where(is_finite, sample, torch.inf).sort(dim=0).values  # CUDA's `nanmedian` is not deterministic
    return in_order.gather(0, middle)[0].nan_to_num(posinf=0)
