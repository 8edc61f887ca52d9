"""The types that the slow side takes and gives. A program computes exact values, and its code puts these around it."""

from typing import Literal, NamedTuple, TypeAlias

from identity_search.ir.signature import MAX_AXES, Signature, Sizes

IntegerDtype: TypeAlias = Literal["bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
FloatDtype: TypeAlias = Literal["float16", "bfloat16", "float32", "float64"]
"""Each stands for its complex type too."""
Dtype: TypeAlias = Literal[IntegerDtype, FloatDtype]
ResultDtype: TypeAlias = Literal[Dtype, "integer", "exact", "default"]
"""An `integer` never wraps, `exact` is whatever the program computes in, and `default` is PyTorch's default float."""
Device: TypeAlias = Literal["cpu", "cuda"]
Container: TypeAlias = Literal["array", "list", "python"]
"""A `list` holds the rows of the array, and `python` is what `tolist` gives."""


class ResultType(NamedTuple):
    """The dtype of a result is looked up under the promoted dtype of the inputs that it `follows`.

    `x.mean()` follows x, and is float64 on integers. A count follows nothing, and is int64 on integers.
    """

    follows: tuple[int, ...] = ()
    on_integers: ResultDtype = "exact"
    """On floats it has their dtype."""
    exceptions: tuple[tuple[Dtype, ResultDtype], ...] = ()
    counted: tuple[int, ...] = ()
    """The inputs whose booleans and small integers promote as int64 does, as those of m do in `x / m.sum()`."""
    unit_axes: tuple[int, ...] = ()
    """The places of the axes of length 1, which the program leaves out."""
    container: Container = "array"
    autocasts: tuple[Device, ...] = ()
    """The devices on which `torch.autocast` gives it half precision in place of float32."""

    @property
    def dtypes(self) -> set[ResultDtype]:
        return {self.on_integers, *(result for _, result in self.exceptions)}


class IntegerLimit(NamedTuple):
    """Where a function stops computing with integers as with real numbers: it wraps, truncates, or takes + for `or`."""

    inputs: tuple[int, ...]
    dtype: IntegerDtype
    """That to which these inputs promote."""
    largest: int
    """The magnitude up to which their entries are safe; 0 if none is."""
    sizes: Sizes | None = None
    """If sums wrap too, so that the limit falls as they get longer: the sizes at which it is `largest`."""


class InputTypes(NamedTuple):
    limits: tuple[IntegerLimit, ...] = ()
    shifted: tuple[tuple[int, ...], ...] = ()
    """Groups of inputs of which only the differences count, so that integers can be measured from any origin."""
    widened: tuple[int, ...] = ()
    """The inputs that are cast to float64 before they are used."""
    unit_axes: tuple[tuple[int, tuple[int, ...]], ...] = ()
    """The inputs that are passed with axes of length 1 beside the declared ones, each with the places of those."""


def types_fit(result: ResultType, inputs: InputTypes, signature: Signature) -> bool:
    """Whether every input, axis and size that they name exists."""
    groups = [result.follows, result.counted, inputs.widened, *inputs.shifted, *(each.inputs for each in inputs.limits)]
    places = [*(place for group in groups for place in group), *(place for place, _ in inputs.unit_axes)]
    if not all(0 <= place < len(signature.inputs) for place in places) or not all(groups[3:]):
        return False
    shapes = [
        (signature.result_layout or signature.result, result.unit_axes),
        *((signature.inputs[at].layout or signature.inputs[at].shape, axes) for at, axes in inputs.unit_axes),
    ]
    have_axes = all(set(axes) <= set(range(min(len(shape) + len(axes), 2 * MAX_AXES))) for shape, axes in shapes)
    sizes = [each.sizes for each in inputs.limits if each.sizes is not None]
    return have_axes and all(len(each) == len(signature.dims) and max(each, default=0) < 2**31 for each in sizes)
