"""Sentences on the cost of an answer: what sets it, and whether other sizes would favour another form."""

import math
import re
import textwrap
from collections.abc import Callable, Container, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product

from identity_search.algebra.atoms import Part
from identity_search.algebra.matrices.variants import is_call
from identity_search.algebra.ring import NoNormalForm
from identity_search.budget import Budget
from identity_search.derive.choice import Chooser
from identity_search.derive.identities import identities_among
from identity_search.ir.answer import Answer, Term
from identity_search.ir.cost import DEFAULT_SIZE, Cost, Order, amount, loops_over, program_cost, step_orders
from identity_search.ir.diagram import Diagram, tree_diagrams
from identity_search.ir.formula.expression import Add, Call, Exponential, Formula, Index, is_position, is_sum
from identity_search.ir.formula.fault import Fault
from identity_search.ir.formula.linear import node_of
from identity_search.ir.formula.substitution import substitute
from identity_search.ir.graph import postorder
from identity_search.ir.inequalities import Affine
from identity_search.ir.length import MAX_DIMS, Length
from identity_search.ir.signature import Signature, Sizes
from identity_search.ir.tree import Tree, leaf
from identity_search.ir.weight import Weight
from identity_search.notation.weights import describe_diagram
from identity_search.ops.sparse import MAKING_MATRICES, sparse_function
from identity_search.plan.diagrams import plan
from identity_search.plan.stored_entries import cost_of
from identity_search.plan.timing import Timer
from identity_search.read.printing import formula_text
from identity_search.read.series import SERIES
from identity_search.verify.values.sizes import with_size

TREES_TRIED = 3
"""Of the simplest that hold the costliest step. Each is planned again by itself."""
MOST_EDGES = 16
"""Larger diagrams take too long to plan again, and too long to read."""
THIN_SIZE = DEFAULT_SIZE // 100
OTHER_SIZES = (100 * DEFAULT_SIZE, THIN_SIZE)
MOST_ALTERNATIVES = 2
LONGEST_TIE = 200
"""Characters: two lines of a note."""
NOTABLE_DENSE, NOTABLE_FILL = 2, 50
"""An array is worth a note at this multiple of the inputs' entries. Anyone expects A·A to store ten times as many."""


def tie_notes(ties: Sequence[Part], formula: Formula, program: Tree) -> tuple[str, ...]:
    """Names a function of several indices that had to be computed for all of them, where that sets the cost."""
    signature = formula.signature
    for tie in ties:
        if tie.node.is_condition and not tie.node.has_input:  # an identity matrix, or another mask of positions
            continue
        if isinstance(tie.node, Exponential) and is_position(tie.node.exponent) and len(tie.node.base.free) < 2:
            continue  # a table of powers
        cost = Cost.of([loops_over(tie.shape)])
        if not cost.is_within(unavoidable_cost(signature)) and cost.is_within(cost_of(signature, program)):
            with suppress(Fault):
                axes = tuple(Index(axis.dim) for axis in tie.axes)
                starts = {
                    old.variable: node_of(Affine({new: 1}, old.start)) for old, new in zip(tie.axes, axes, strict=True)
                }
                text = formula_text(replace(formula, axes=axes, body=substitute(tie.node, starts)), names_arrays=False)
                has_series = any(isinstance(part, Call) and part.function in SERIES for part in postorder([tie.node]))
                advice = " Where its argument is small, --taylor K gives a cheaper approximation." if has_series else ""
                shown = textwrap.shorten(text, LONGEST_TIE, placeholder=" …")
                return (
                    f"{shown} ties its indices together: no exact way to split it was found, "
                    f"so it costs {cost.big_o(signature)}.{advice}",
                )
    return ()


def size_notes(program: Tree, signature: Signature, timer: Timer) -> tuple[str, ...]:
    """Beside a sparse input: the largest array that is far larger than the inputs are as they are stored."""
    steps = postorder([timer.lowering.result(program)])
    sizes = timer.counts.sizes_for(steps)

    def is_sparse(tree: Tree) -> bool:
        return tree in timer.lowering.inputs or sparse_function(tree) in MAKING_MATRICES

    def entries(tree: Tree) -> float:
        return (
            timer.counts.stored_count(tree) * amount(tree.shape[2:], sizes)
            if is_sparse(tree)
            else amount(tree.shape, sizes)
        )

    given = sum(entries(leaf(position, each.shape)) for position, each in enumerate(signature.inputs))
    largest = max((tree for tree in steps if tree.entries != "relation"), key=entries)
    count, where = entries(largest), signature.describe(timer.sizes)
    size = f"about {count:.2g} entries ({_in_bytes(8 * count)} in float64) at {where}"
    size = re.sub(r"e\+0?", "e", size)
    if is_sparse(largest):
        return (f"A product of sparse matrices fills in: it stores {size}.",) if count > NOTABLE_FILL * given else ()
    axes = ",".join("nnz" if dim < 0 else Length.of(dim).as_python(signature.dims) for dim in largest.shape)
    what = "The result is a dense array" if largest is steps[-1] else "No way was found around a dense array"
    return (f"{what} [{axes}], which has {size}.",) if count > NOTABLE_DENSE * given else ()


def _in_bytes(count: float) -> str:
    power = min(int(math.log(max(count, 1), 1000)), 5)
    return f"{count / 1000**power:,.3g} {['bytes', 'kB', 'MB', 'GB', 'TB', 'PB'][power]}"


def unavoidable_cost(signature: Signature) -> Cost:
    """Of reading the inputs and writing the result."""
    return Cost.of(map(loops_over, (signature.result, *(each.shape for each in signature.inputs))))


def cost_notes(terms: Sequence[Term], signature: Signature, typical: Sizes | None, budget: Budget) -> tuple[str, ...]:
    """`typical` is None if the user gave no sizes. There is nothing to say of a cost that reading the inputs has."""
    sizes = typical or (DEFAULT_SIZE,) * len(signature.dims)
    factors = list(dict.fromkeys(tree for term in terms for tree in term.factors))
    nodes = postorder(factors)
    if not all(node.rule or not node.operation for node in nodes):
        return ()
    orders = {node: step_orders(node)[0] for node in nodes}
    unavoidable = unavoidable_cost(signature).orders
    extra = [order for order in Cost.of({*orders.values(), *unavoidable}).orders if order not in unavoidable]
    if not extra:
        return ()
    worst = max(extra, key=lambda order: _steps(order, sizes))
    costly: set[Tree] = set()
    for node in nodes:
        if orders[node] == worst or not costly.isdisjoint(node.children):
            costly.add(node)
    count = sum(not costly.isdisjoint(term.factors) for term in terms)
    simplest = sorted(costly.intersection(factors), key=lambda tree: (tree.degree, tree.key))[:TREES_TRIED]
    for tree, form in tree_diagrams(signature.inputs, simplest).items():
        for piece in dict.fromkeys(form[1] if form else ()):
            if not piece.dims or len(piece.edges) > MOST_EDGES:
                continue
            own = replace(signature, result=tree.shape)
            cost_at = partial(_planned_cost, (piece,), own, budget)
            # A cheap part may have borrowed a costly product that another part needs anyway.
            if max(_steps(order, sizes) for order in cost_at(sizes)) >= _steps(worst, sizes):
                share = f" ({count:,} of the {len(terms):,} terms have this cost)" if 1 < count < len(terms) else ""
                cause = (
                    f"The cost {Cost((worst,)).big_o(signature)} comes from "
                    f"{describe_diagram((piece,), own)}, "
                    f"for which no cheaper order of summation was found{share}."
                )
                return (cause, *([] if typical else _alternatives(cost_at, program_cost(tree).orders, own, sizes)))
    return ()


def identity_notes(formula: Formula, answer: Answer, given: Container[str], budget: Budget) -> tuple[str, ...]:
    """Names a size, of those that the user has not `given`, at which an identity of inverses would lower the cost."""
    signature = formula.signature
    if identities_among(*answer.rules) or not answer.typical:
        return ()
    now = cost_of(signature, answer.program)
    for dim in [each for each in _ranks_of_terms(formula) if signature.dims[each] not in given][:MOST_ALTERNATIVES]:
        sizes = with_size(answer.typical, dim, THIN_SIZE)
        with suppress(NoNormalForm):
            form = Chooser(formula, sizes, budget).derive()
            cost = cost_of(signature, form.program)
            if (used := identities_among(*form.rules)) and not now.is_within(cost):
                return (
                    f"The best form depends on the sizes: with `--size {signature.dims[dim]}={THIN_SIZE}`, "
                    f"the {used[0].name} gives {cost.big_o(answer.shown_signature)}.",
                )
    return ()


def _ranks_of_terms(formula: Formula) -> list[int]:
    """The dimensions that are summed over in a sum of matrices that is inverted, as k is in `inv(A + U @ V)`."""
    found = []
    for call in filter(is_call, postorder([formula.body])):
        matrix = call.operands[0]
        parts = postorder([matrix.body])
        if any(isinstance(part, Add) for part in parts):
            summed = (index for part in parts if is_sum(part) for index in part.bound if isinstance(index, Index))
            found += [index.dim for index in summed if index.dim < MAX_DIMS and index.dim not in matrix.shape]
    return list(dict.fromkeys(found))


def _planned_cost(piece: Diagram, signature: Signature, budget: Budget, sizes: Sizes) -> tuple[Order, ...]:
    [term] = plan({piece: Weight.of(1)}, signature, sizes, budget).terms
    return program_cost(*term.factors).orders


def _alternatives(
    cost_at: Callable[[Sizes], tuple[Order, ...]], now: tuple[Order, ...], signature: Signature, sizes: Sizes
) -> list[str]:
    """The forms that are at least twice as cheap once one size is far from the others."""
    found: dict[tuple[Order, ...], str] = {}
    dims = sorted({scale.dims[0] for order in now for scale in order}) if len(sizes) > 1 else []
    for size, dim in product(OTHER_SIZES, dims):
        other = cost_at(skewed := with_size(sizes, dim, size))
        if 2 * sum(_steps(order, skewed) for order in other) <= sum(_steps(order, skewed) for order in now):
            found.setdefault(other, f"--size {signature.dims[dim]}={size}")
    choices = [f"{Cost(other).big_o(signature)} with `{option}`" for other, option in found.items()]
    listed = ", or ".join(choices[:MOST_ALTERNATIVES])
    return [f"The best form depends on the sizes: that part costs {listed}."] if found else []


def _steps(order: Order, sizes: Sizes) -> int:
    return amount(tuple(scale.dims[0] for scale in order if scale.kind == "dimension"), sizes)
