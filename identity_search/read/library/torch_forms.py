"""PyTorch's functions, where their arguments or their meaning differ from NumPy's."""

from collections.abc import Callable
from functools import partial

from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Entry, Node
from identity_search.ir.formula.fault import Fault
from identity_search.ir.formula.scalars import HALF, ONE, ZERO, add, multiply, number, subtract
from identity_search.ir.monoids import ARGMAX, ARGMIN, MAX, Monoid
from identity_search.read import notes
from identity_search.read.library import creation, entrywise, folds, matrices, reductions, selections, shapes
from identity_search.read.values import arrays, conditions, contractions, indexing, items
from identity_search.read.values.arrays import Numeric, axes_of, elementwise
from identity_search.read.values.items import AxisNumbers, Boolean, Item, Unknown

TWO = number(2)


def with_correction(statistic: Callable[..., Numeric]) -> Callable[..., Numeric]:
    """`var` or `std`."""

    def function(
        x: Numeric, axis: Item = None, unbiased: bool = True, keepdims: bool = False, *, correction: Node | None = None
    ) -> Numeric:
        if isinstance(axis, Boolean):
            axis, unbiased = None, bool(items.fixed_integer(axis, "unbiased"))
        return statistic(
            x, items.axis_numbers(axis), ddof=correction or number(1 if unbiased else 0), keepdims=keepdims
        )

    return function


def extreme(side: Monoid, x: Numeric, axis: Item = None, keepdims: bool = False) -> Item:
    """Of all entries, of two tensors, or along an axis with the places too."""
    if axis is None:
        return folds.extreme(side, x)
    if scalars.integer_value(axis) is None or items.is_float(axis):
        return elementwise(partial(entrywise.with_tie, side.operator, "halves"), x, items.numeric(axis))
    numbers = items.axis_numbers(axis) or [0]
    values = arrays.reduce_axes(x, numbers, keepdims, partial(folds.extreme_along, side, tie="first"))
    return values, folds.place_of_extreme(ARGMAX if side == MAX else ARGMIN, x, numbers[0], keepdims)


def running_extreme(side: Monoid, x: Numeric, axis: int) -> Item:
    """Of the entries that tie, the last gets the gradient."""

    def extreme_of(part: Numeric) -> Numeric:
        return arrays.reduce_axes(part, None, False, partial(folds.extreme_along, side, tie="last"))

    return folds.running(extreme_of)(x, axis), Unknown(f"the places of a running {side.name} cannot be read")


def norm(x: Numeric, p: Item = "fro", axis: AxisNumbers = None, keepdims: bool = False) -> Numeric:
    return reductions.vector_norm(x, None if p == "fro" else items.scalar(p), axis, keepdims)


def constant(value: Node, *shape: Item) -> Numeric:
    return creation.constant(value, items.unpack_arguments(*shape))


def constant_beside(value: Node, _: Numeric, *shape: Item) -> Numeric:
    return constant(value, *shape)


def size(x: Numeric, axis: int | None = None) -> Item:
    return shapes.shape_of(x) if axis is None else shapes.size_of(x, axis)


def convert_type(x: Numeric, *targets: Item) -> Item:
    """`to` and `type_as`. A device changes nothing."""
    for target in targets:
        if isinstance(target, creation.DataType | Node | arrays.Tensor):
            return (target if isinstance(target, creation.DataType) else creation.DataType.of(target)).cast(x)
    return x


def expand(x: Numeric, *shape: Item) -> Numeric:
    lengths = items.unpack_arguments(*shape)
    return shapes.broadcast_to(x, tuple(ONE if scalars.integer_value(length) == -1 else length for length in lengths))


def expand_as(x: Numeric, other: Numeric) -> Numeric:
    return shapes.broadcast_to(x, shapes.shape_of(other))


def diagonal(x: Numeric, offset: Node = ZERO, dim1: int = 0, dim2: int = 1) -> Numeric:
    return matrices.diagonal(x, offset, dim1, dim2)


def tensordot(x: Numeric, other: Numeric, axis: Item = TWO) -> Numeric:
    """Its keyword `dims` arrives as `axis`."""
    return matrices.tensordot(x, other, axis)


def einsum(subscripts: Item, *operands: Numeric) -> Numeric:
    return matrices.einsum(subscripts, *operands, optimize="greedy")


def adjoint(x: Numeric) -> Numeric:
    return elementwise(entrywise.conj, shapes.matrix_transpose(x))


def covariance(x: Numeric, *, correction: Node = ONE) -> Numeric:
    return matrices.covariance(x, ddof=correction)


def unfold(x: Numeric, dimension: int, size: Node, step: int) -> Numeric:
    (along,) = arrays.axis_numbers(x, [dimension])
    return indexing.subscript(
        shapes.windows(x, size, [along]), [*[indexing.SliceKey()] * along, indexing.SliceKey(step=step)]
    )


def _as_mask(x: Numeric) -> Numeric:
    """PyTorch takes no number for a condition, so an input that serves as one has to be binary."""
    entry = arrays.any_entry(x)
    is_input = isinstance(entry, Entry) and isinstance(entry.array, int)
    if is_input and notes.current().is_function and not conditions.is_flag(entry):
        raise Fault("PyTorch takes only booleans as a mask. Declare this input binary")
    return x


def where(condition: Numeric, x: Numeric | None = None, y: Numeric | None = None) -> Item:
    return selections.where(condition if x is None else _as_mask(condition), x, y)


def masked_fill(x: Numeric, mask: Numeric, value: Node) -> Numeric:
    return entrywise.where(_as_mask(mask), value, x)


def keep_where(x: Numeric, condition: Numeric, other: Numeric) -> Numeric:
    return entrywise.where(_as_mask(condition), x, other)


def device(_: Numeric) -> Item:
    return "cpu"


def clamp(x: Numeric, min: Numeric | None = None, max: Numeric | None = None) -> Numeric:
    """At a bound, the gradient goes to x."""
    raised = x if min is None else elementwise(partial(entrywise.with_tie, "maximum", "first"), x, min)
    return raised if max is None else elementwise(partial(entrywise.with_tie, "minimum", "first"), raised, max)


def clamp_max(x: Numeric, max: Numeric) -> Numeric:
    return clamp(x, None, max)


def elu(x: Numeric, alpha: Node = ONE) -> Numeric:
    def one(value: Node) -> Node:
        return scalars.choice(scalars.less(ZERO, value), value, multiply((alpha, scalars.call("expm1", value))))

    return elementwise(one, x)


def leaky_relu(x: Numeric, negative_slope: Node = scalars.decimal("0.01")) -> Numeric:
    def one(value: Node) -> Node:
        below = entrywise.with_tie("minimum", "first", value, ZERO)
        return add((entrywise.relu(value), multiply((negative_slope, below))))

    return elementwise(one, x)


def softplus(x: Numeric, beta: Node = ONE, threshold: Node = number(20)) -> Numeric:
    def one(value: Node) -> Node:
        scaled = multiply((beta, value))
        smooth = scalars.divide(scalars.call("log1p", entrywise.exp(scaled)), beta)
        return scalars.choice(scalars.less(threshold, scaled), value, smooth)

    return elementwise(one, x)


def normalize(x: Numeric, p: Node = TWO, axis: int = 1, eps: Node = scalars.decimal("1e-12")) -> Numeric:
    return arrays.divide(x, clamp(reductions.vector_norm(x, p, [axis], True), eps))


def cosine_similarity(x: Numeric, other: Numeric, axis: int = 1, eps: Node = scalars.decimal("1e-8")) -> Numeric:
    axes = arrays.broadcast([x, other])
    own = arrays.axis_numbers(arrays.constant_array(axes), [axis])[0] - len(axes)
    if any(len(axes_of(side)) < -own or axes_of(side)[own] is None for side in (x, other)):
        raise Fault("shape mismatch: both tensors need the axis along which their cosine is taken")
    return matrices.vecdot(normalize(x, TWO, own, eps), normalize(other, TWO, own, eps), axis=own)


def masked_select(x: Numeric, mask: Numeric) -> Numeric:
    return shapes.copy(indexing.subscript(x, [shapes.broadcast_to(mask, shapes.shape_of(x))]))


def pad(x: Numeric, pad: Item, *, value: Node = ZERO) -> Numeric:
    """The widths come in pairs, from the last axis backwards."""
    widths = items.items_of(pad) or ()
    pairs = [widths[place : place + 2] for place in range(0, len(widths), 2)][::-1]
    untouched = [(ZERO, ZERO)] * (len(axes_of(x)) - len(pairs))
    return shapes.pad(x, items.numeric((*untouched, *pairs)), constant_values=value)


def conv1d(x: Numeric, weight: Numeric, *, padding: Node = ZERO) -> Numeric:
    if len(axes_of(weight)) != 3:
        raise Fault("shape mismatch: the weight of conv1d has three axes")
    padded = x if scalars.integer_value(padding) == 0 else pad(x, (padding, padding))
    return contractions.einsum("...ctk,ock->...ot", shapes.windows(padded, shapes.size_of(weight, 2), [-1]), weight)


def avg_pool1d(x: Numeric, kernel_size: Node, stride: int) -> Numeric:
    return reductions.mean(unfold(x, -1, kernel_size, stride), [-1])


def linear(x: Numeric, weight: Numeric, bias: Numeric | None = None) -> Numeric:
    found = contractions.matmul(x, arrays.transpose(weight))
    return found if bias is None else arrays.add(found, bias)


def _reduce_losses(losses: Numeric, reduction: Item) -> Numeric:
    if reduction not in ("mean", "sum", "none"):
        raise Fault("the reduction is 'mean', 'sum' or 'none'")
    if reduction == "none":
        return losses
    return reductions.mean(losses) if reduction == "mean" else reductions.total(losses)


def loss(penalty: Callable[[Node], Node]) -> Callable[..., Numeric]:
    def function(x: Numeric, target: Numeric, *, reduction: Item = "mean") -> Numeric:
        return _reduce_losses(elementwise(lambda *pair: penalty(subtract(*pair)), x, target), reduction)

    return function


def huber_loss(x: Numeric, target: Numeric, reduction: Item = "mean", delta: Node = ONE) -> Numeric:
    def penalty(gap: Node) -> Node:
        size = entrywise.absolute(gap)
        far = multiply((delta, subtract(size, multiply((HALF, delta)))))
        return scalars.choice(scalars.less(size, delta), multiply((HALF, scalars.square(gap))), far)

    return loss(penalty)(x, target, reduction=reduction)


def smooth_l1_loss(x: Numeric, target: Numeric, *, reduction: Item = "mean", beta: Node = ONE) -> Numeric:
    def penalty(gap: Node) -> Node:
        size = entrywise.absolute(gap)
        if scalars.integer_value(beta) == 0:
            return size
        near = scalars.divide(multiply((HALF, scalars.square(gap))), beta)
        return scalars.choice(scalars.less(size, beta), near, subtract(size, multiply((HALF, beta))))

    return loss(penalty)(x, target, reduction=reduction)


def margin_ranking_loss(
    x: Numeric, other: Numeric, target: Numeric, margin: Node = ZERO, *, reduction: Item = "mean"
) -> Numeric:
    def hinge(first: Node, second: Node, sign: Node) -> Node:
        return entrywise.with_tie("maximum", "first", subtract(margin, multiply((sign, subtract(first, second)))), ZERO)

    return _reduce_losses(elementwise(hinge, x, other, target), reduction)
