"""Rules that count a sum's loop in another way, so that the planner sees a window, a convolution or a scan.

Σ_{i ≤ j < i + w} x[j] becomes Σ_{0 ≤ k < w} x[i + k], whose loop has w iterations and not n.
"""

from dataclasses import replace
from itertools import product

from identity_search.algebra.folds import change_index, inline_arrays, largest_positions, shifts_exponents
from identity_search.algebra.guards import Guarded
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.expression import Index, Node
from identity_search.ir.formula.folds import span_of, tests_of
from identity_search.ir.formula.linear import inequality, linear_form, node_of, within
from identity_search.ir.formula.scalars import add, conjunction
from identity_search.ir.formula.substitution import rewrite_nodes
from identity_search.ir.graph import postorder
from identity_search.ir.inequalities import Affine
from identity_search.ir.length import Length
from identity_search.ir.monoids import PROD
from identity_search.ir.rewrite import Trace, apply_first, rewrite


def show_windows(node: Node, trace: Trace) -> Node:
    """With each outer loop over a window counted from the window's start.

    `sum(x[j] for j in range(i, i + w))` becomes `sum(x[i + k] for k in range(w))`.
    """
    if isinstance(node, e.Where) and not isinstance(node, Guarded):
        return e.Where(node.condition, show_windows(node.body, trace))
    node = apply_first(WINDOWS, node, None, trace) or node
    return e.sum_over(node.binder, show_windows(node.body, trace)) if e.is_sum(node) else node


def fold_from_start(fold: e.Reduction) -> Node | None:
    """The same for a fold over a window. None for any other."""
    if not isinstance(binder := fold.binder, e.Range) or not (window := _window(binder)):
        return None
    start, length = window
    step, offset = Index(length.dim), Affine({binder.index: 1}) - start
    clipping = [each for each in within(binder) if inequality(each) not in (offset, -offset + length - 1)]
    body, *tests = change_index([fold.body, *clipping, *tests_of(fold)], binder.index, start + Affine({step: 1}))
    moved = replace(fold, binder=e.Tuples((step,)), body=body, condition=conjunction(tests) if tests else None)
    return add((moved, node_of(start))) if fold.monoid.is_positional else moved


def show_lags(root: Node, trace: Trace) -> Node:
    """With each weighted sum over lags counted so that its fast routine shows.

    `sum(g**k * x[i - k] for k in range(i + 1))` becomes `sum(g**(i - j) * x[j] for j in range(i + 1))`, a scan. Over a
    window it is the other way round, since that is a convolution with a short kernel.
    """
    return rewrite_nodes(root, LAGS, None, trace)


@rewrite("window from its start", "Σ_{i ≤ j < i + w} f(j) = Σ_{0 ≤ k < w} f(i + k)", "w depends on the sizes only")
def window_from_start(node: Node, _: None) -> Node | None:
    """An end that clips the window becomes a condition."""
    if not e.is_sum(node) or not isinstance(binder := node.binder, e.Range) or not (window := _window(binder)):
        return None
    start, length = window
    step, offset = Index(length.dim), Affine({binder.index: 1}) - start
    clipping = [each for each in within(binder) if inequality(each) not in (offset, -offset + length - 1)]
    inside = e.Where(conjunction(clipping), node.body) if clipping else node.body
    return e.sum_over(e.Tuples((step,)), *change_index([inside], binder.index, start + Affine({step: 1})))


@rewrite(
    "window over lags",
    "Σ_{i − w < j ≤ i} f(i − j)·x[j] = Σ_{0 ≤ k < w} f(w − 1 − k)·x[i − w + 1 + k]",
    "w depends on the sizes only, and f is no polynomial",
)
def window_over_lags(node: Node, _: None) -> Node | None:
    if not e.is_sum(node) or not isinstance(binder := node.binder, e.Range):
        return None
    has_kernel = _window(binder) and any(_is_kernel(part, binder.index) for part in postorder([node.body]))
    return window_from_start.attempt(node, None) if has_kernel else None


@rewrite(
    "decay over positions",
    "Σ_{0 ≤ k ≤ i} g^k·x[i − k] = Σ_{0 ≤ j ≤ i} g^(i − j)·x[j]",
    "the range is no window, and every array is read at the same lag",
)
def decay_over_positions(node: Node, _: None) -> Node | None:
    if not e.is_sum(node) or not isinstance(binder := node.binder, e.Range) or _window(binder):
        return None
    lag, body = binder.index, node.body
    parts = [part for part in postorder([body]) if lag in part.free]
    places = (place for part in parts if isinstance(part, e.Entry) for place in part.indices)
    reads = [linear_form(place) for place in places if lag in place.free]
    decays = any(isinstance(part, e.Exponential) or part.label == "exp" or _is_product(part) for part in parts)
    read, low, high = next(iter(reads), None), linear_form(binder.low), linear_form(binder.high)
    if not (decays and read and low and high) or any(not each or each.terms != read.terms for each in reads):
        return None
    slope, rest = read.terms.get(lag, 0), read.substitute(lag, Affine())
    if abs(slope) != 1 or not rest.terms or not body.free.issuperset(rest.terms):
        return None
    ends = (rest + low, rest + high) if slope > 0 else (rest - high + 1, rest - low + 1)
    index = Index(lag.dim if ends[1].terms else ends[1].offset.dim)
    return e.sum_over(
        e.Range(index, *map(node_of, ends)), *change_index([body], lag, (Affine({index: 1}) - rest) * slope)
    )


@rewrite(
    "window over positions",
    "Σ_{0 ≤ k < w} exp(x[i + k] − c[i]) = Σ_{i ≤ j < i + w} exp(x[j] − c[i])",
    "k stands only in positions at the same lag, and c holds an extreme or x is compared with it",
)
def window_over_positions(node: Node, _: None) -> Node | None:
    if not e.is_sum(node) or not isinstance(node.binder, e.Range | e.Tuples) or len(node.bound) > 1:
        return None
    binder = span_of(node.binder)
    lag, low, high = binder.index, linear_form(binder.low), linear_form(binder.high)
    is_shifted = isinstance(node.binder, e.Tuples) and shifts_exponents(node.body)
    if not (low and high and (is_shifted or any(_ranks(part, lag) for part in postorder([node.body])))):
        return None
    body = inline_arrays(node.body, lag)
    reads = list(map(linear_form, largest_positions(body, lag)))
    if not reads or not (read := reads[0]) or any(not each or each.terms != read.terms for each in reads):
        return None
    start, index = read.substitute(lag, Affine()), Index(lag.dim)
    if abs(slope := read.terms.get(lag, 0)) != 1 or not start.terms:
        return None
    ends = (start + low, start + high) if slope > 0 else (start - high + 1, start - low + 1)
    span = e.Range(index, *map(node_of, ends))
    return e.sum_over(span, *change_index([body], lag, (Affine({index: 1}) - start) * slope))


WINDOWS = (window_from_start,)
LAGS = (window_over_lags, decay_over_positions, window_over_positions)


def _window(binder: e.Range) -> tuple[Affine, Length] | None:
    """A start that moves with other indices, and a fixed length within which the range ends."""
    for low, high in product(*(map(linear_form, ends) for ends in e.ends_of(binder))):
        if low and high and low.terms and not (high - low).terms:
            return low, (high - low).offset
    return None


def _ranks(node: Node, lag: Index) -> bool:
    """Whether it compares values at this lag with others that move, but not with the lag."""
    sides = [side for side in node.children if side.has_input and side.free]
    return isinstance(node, e.Less) and len(sides) == 2 and sum(lag in side.free for side in sides) == 1


def _is_product(node: Node) -> bool:
    return isinstance(node, e.Reduction) and node.monoid == PROD


def _is_kernel(node: Node, index: Index) -> bool:
    """Whether it is a function of the distance of this index from another, and no polynomial."""
    if not isinstance(node, e.Exponential | e.Call | e.Inverse) or index not in node.free or len(node.free) < 2:
        return False
    return not any(isinstance(part, e.Entry) and index in part.free for part in postorder(node.children))
