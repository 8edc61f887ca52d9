"""The sums, means and products of the items of a loop.

`sum(a for a in x if a > 0)` becomes Σ_i (x[i] if 0 < x[i] else 0).
"""

from collections.abc import Callable, Sequence

from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Binder, Node
from identity_search.ir.formula.fault import Fault
from identity_search.ir.formula.substitution import variables_of
from identity_search.read.values import arrays, items
from identity_search.read.values import axes as ax
from identity_search.read.values.arrays import Numeric
from identity_search.read.values.folds import product_over
from identity_search.read.values.items import Item, Nested, Stream, numeric


def stream_of(value: Item) -> Stream:
    return value if isinstance(value, Stream) else Stream(items.branches(value))


def total(value: Item, *, mean: bool = False, all_entries: bool = False) -> Numeric:
    """The sum or mean of the items, or with `all_entries` of their entries."""
    stream = stream_of(value)
    leaves = list(items.leaves(stream))
    weighted = any(isinstance(step, e.Noise) and step.law != "values" for steps, _ in leaves for step in steps)
    if weighted and (stream.is_array or not mean):
        raise Fault("bernoulli and normal are drawn only in a generator under mean, as in mean(... for z in normal(n))")
    terms = {
        id(item): _entries(item, mean) if all_entries else arrays.detach_axes(numeric(item), variables_of(clauses))
        for clauses, item in leaves
    }
    result = arrays.new_array(
        arrays.broadcast(list(terms.values())),
        lambda at: _fold_stream(stream, lambda item: arrays.entry(terms[id(item)], at), ax.sum_loop),
        is_costly=any(clauses for clauses, _ in leaves),
    )
    return arrays.divide(result, count(stream)) if mean else result


def count(stream: Stream) -> Node:
    return _fold_stream(stream, lambda _: scalars.ONE, ax.closed_form_sum)


def _entries(item: Item, mean: bool) -> Numeric:
    if isinstance(item, tuple | Stream):
        return total(item, mean=mean, all_entries=True)
    return arrays.reduce_axes(numeric(item), None, False, arrays.mean_along if mean else ax.sum_along)


def _fold_stream(stream: Stream, leaf: Callable[[Item], Node], sum_loop: Callable[[Binder, Node], Node]) -> Node:
    def term(item: Item) -> Node:
        return _fold_stream(item, leaf, sum_loop) if isinstance(item, Nested) else leaf(items.require_known(item))

    return scalars.add(ax.fold_clauses(clauses, term(item), sum_loop) for clauses, item in stream.branches)


def product(value: Item) -> Numeric:
    """The product of the items."""
    flat = [(clauses, numeric(item)) for clauses, item in items.branches(value)]

    def at(indices: Sequence[Node]) -> Node:
        return scalars.multiply(product_over(clauses, arrays.entry(item, indices)) for clauses, item in flat)

    shape = arrays.broadcast([arrays.detach_axes(item, variables_of(clauses)) for clauses, item in flat])
    return arrays.new_array(shape, at, is_costly=any(variables_of(clauses) for clauses, _ in flat))
