"""Making arrays, and changing their types."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, get_args

from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Constant, LoopState, Node, NonFinite, Reduction
from identity_search.ir.formula.fault import Fault
from identity_search.ir.formula.number_kinds import inputs_in_values
from identity_search.ir.formula.rounded import typed
from identity_search.ir.graph import postorder
from identity_search.ir.number_types import FloatDtype
from identity_search.read import notes, positions
from identity_search.read.casts import round_constant
from identity_search.read.library import entrywise, index_sets, matrices, shapes
from identity_search.read.values import arrays, conditions, contractions, items
from identity_search.read.values import axes as ax
from identity_search.read.values.arrays import Numeric, Tensor, axes_of
from identity_search.read.values.items import Item, Special, numeric


@dataclass(frozen=True)
class DataType(Special):
    """The widths of integers are not told apart."""

    kind: Literal["bool", "int", "float", "complex"]
    precision: FloatDtype | None = None
    """Of a float. None if it is that of the inputs, so that a cast to it changes nothing."""
    is_inferred: bool = False
    """Whether it is `int` only because the entries are integers. Those of `floor(x)` are, and they are floats."""

    @staticmethod
    def of(value: Item) -> "DataType":
        if items.is_boolean(value):
            return DataType("bool")
        sample, dtype = arrays.any_entry(numeric(value)), getattr(value, "dtype", None)
        if dtype == "complex" or sample.is_complex:
            return DataType("complex")
        is_integer = dtype == "int" or (dtype != "float" and scalars.is_integer(sample))
        stored, kind = _stored_type(value), "int" if is_integer else "float"
        if stored and stored.kind == kind:
            return stored
        return DataType("int", is_inferred=True) if is_integer else DataType("float")

    def cast(self, value: Numeric) -> Item:
        if self.kind == "bool":
            return value if items.is_boolean(value) else conditions.entrywise(conditions.nonzero, value)
        sample = arrays.any_entry(value)
        if self.kind != "complex" and sample.is_complex:
            raise Fault("this drops the imaginary part of a complex number. Write real(...)")
        if self.kind == "complex" and sample.has_input and not sample.is_complex:  # its log and sqrt now have values
            value = arrays.add(value, scalars.multiply((scalars.ZERO, scalars.call("imaginary_unit"))))
        if self.kind != "int":
            return self._stored(arrays.with_dtype(self._in_precision(value), self.kind), value)
        if scalars.is_integer(sample) and (sample.has_input or not sample.spelling):
            return self._stored(arrays.with_dtype(value, None), value)
        if self.is_inferred:
            raise Fault("the array may hold integers, and would cut this value to one. Make it with dtype=float")
        return self._stored(arrays.elementwise(entrywise.truncate, value), value)

    def _in_precision(self, value: Numeric) -> Numeric:
        """A narrowing cast rounds. A widening one has the inputs that it reads directly computed with in float64."""
        sample = arrays.any_entry(value)
        if self.precision == "float64":
            if not any(isinstance(part, Reduction) for part in postorder([sample])):
                notes.current().widened.update(inputs_in_values(sample))
        elif self.precision and _stored_type(value) != self and _is_rounded_by(sample, self.precision):
            return arrays.elementwise(partial(_round_to, self.precision), value)
        return value

    def _stored(self, value: Numeric, original: Numeric) -> Numeric:
        """It may share memory with the original, since a cast to the dtype that an array has makes no copy."""
        if not (isinstance(value, Tensor) and isinstance(original, Tensor)):
            return value
        memory = {token for token in original.memory if not isinstance(token, _Storage)}
        is_narrow = self.precision not in (None, "float64") or (self.kind == "int" and not self.is_inferred)
        memory |= {_Storage(self)} if is_narrow else set()
        return value if memory == value.memory else replace(value, memory=frozenset(memory))


_BY_NAME = {
    **{name: DataType("float", name) for name in get_args(FloatDtype)},
    "float": DataType("float", "float64"),
    **dict.fromkeys(("int", "int64", "int32"), DataType("int")),
    "bool": DataType("bool"),
}


@dataclass(frozen=True, eq=False)
class _Storage:
    """A token of memory that holds integers or narrow floats, so that whatever is written into it is cast."""

    dtype: DataType


def _stored_type(value: Item) -> DataType | None:
    return next((token.dtype for token in getattr(value, "memory", ()) if isinstance(token, _Storage)), None)


def _is_rounded_by(sample: Node, precision: FloatDtype) -> bool:
    """In float32, the rounding of a count, a position or the state of a loop is that of any other step."""
    if isinstance(sample, Constant):
        return round_constant(sample.value, precision) != sample.value
    is_pending = any(isinstance(variable, LoopState | NonFinite) for variable in sample.free)
    is_harmless = precision == "float32" and (is_pending or not inputs_in_values(sample))
    return not (is_harmless or conditions.is_zero_or_one(sample))


def _round_to(precision: FloatDtype, value: Node) -> Node:
    if isinstance(value, Constant):
        return scalars.number(round_constant(value.value, precision))
    return scalars.call(precision, value)


def to_array(x: Numeric) -> Numeric:
    """As `np.asarray`, which copies a list only."""
    return shapes.copy(x) if items.is_list(x) else x


def as_array(x: Item) -> Item:
    """A boolean stays one, and is NumPy's."""
    return items.Boolean(x.condition, is_numpy=True) if isinstance(x, items.Boolean) else to_array(numeric(x))


def python_number(x: Item) -> Item:
    notes.current().used.add("python number")
    number = items.scalar(shapes.squeeze(numeric(x)))
    return items.Boolean(number) if items.is_boolean(x) else number


def as_nested_list(x: Item) -> Item:
    if not axes_of(numeric(x)):
        return python_number(x)
    return items.Stream([(clauses, as_nested_list(row)) for clauses, row in items.branches(x)], is_list=True)


def as_data_type(dtype: Item) -> DataType:
    """It may be given by its name, as in `astype("float32")`."""
    if found := dtype if isinstance(dtype, DataType) else _BY_NAME.get(dtype if isinstance(dtype, str) else ""):
        return found
    raise Fault("a type is needed here, such as float or int")


def as_type(x: Numeric, dtype: Item, *, copy: bool = True) -> Item:
    return as_data_type(dtype).cast(shapes.copy(x) if copy else x)


def from_iterable(x: Numeric, dtype: Item, count: Item = None) -> Item:
    if count is not None and not positions.are_equal(items.scalar(count), shapes.size_of(x)):
        raise Fault("fromiter is read only if it takes all the items. Drop the count")
    return as_type(x, dtype)


def constant(value: Node, shape: Item) -> Numeric:
    return arrays.with_dtype(full(shape, value), "float")


def full(shape: Item, fill_value: Node) -> Numeric:
    return arrays.constant_array(shapes.axes_for(shape), fill_value)


def constant_like(value: Node, x: Numeric) -> Item:
    return full_like(x, value)


def full_like(x: Numeric, fill_value: Node) -> Item:
    return DataType.of(x).cast(arrays.constant_array(axes_of(x), fill_value))


def eye(n: Node, m: Node | None = None, k: Node = scalars.ZERO) -> Numeric:
    return arrays.with_dtype(contractions.identity(ax.of_length(n), ax.of_length(m or n), k), "float")


def tri(n: Node, m: Node | None = None, k: Node = scalars.ZERO) -> Numeric:
    return arrays.with_dtype(matrices.triangle(True, full((n, m or n), scalars.ONE), k), "float")


def arange(start: Node, stop: Node | None = None, step: int = 1) -> Numeric:
    notes.current().used.add("numpy position")
    if isinstance(numbers := index_sets.span(start, stop, step), items.Listing):
        return arrays.view((numbers.axis,), lambda at: items.scalar(numbers.item(at[0])))
    return numeric(numbers)


def linspace(start: Node, stop: Node, num: Node, endpoint: bool = True, *, dtype: Item = None) -> Numeric:
    if dtype is not None and getattr(dtype, "kind", None) not in ("float", "complex"):
        raise Fault("the libraries differ in how linspace rounds. Write floor(linspace(...))")
    gaps = positions.plus(num, -1 if endpoint else 0)
    step = scalars.where(conditions.nonzero(gaps), typed("divide", typed("subtract", stop, start), gaps))
    return arrays.new_array((ax.of_length(num),), lambda at: typed("add", start, typed("multiply", step, at[0])))
