"""Sums over all ways to choose k items, where k is no fixed number.

A product with a factor for each item is the coefficient of a series. One with a factor for each two neighbours is a
power of a transfer matrix. A polynomial in sums over the items is a mean over permutations, which the ring expands.
"""

from collections.abc import Callable

from identity_search.algebra.generating.linearity import is_beyond_ring
from identity_search.algebra.generating.sequences import Factors, factors_along, inline_items, items_in, span_of
from identity_search.algebra.scope import IndexScope
from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Index, Node
from identity_search.ir.formula.linear import node_of
from identity_search.ir.formula.powers import power_entry, power_times
from identity_search.ir.formula.scalars import ONE, ZERO, add, multiply, number
from identity_search.ir.formula.series import coefficient
from identity_search.ir.formula.substitution import are_alike, substitute
from identity_search.ir.graph import postorder
from identity_search.ir.length import Length
from identity_search.ir.rewrite import rewrite

_UNIT = scalars.call("imaginary_unit")


def _choice_of(node: Node) -> e.Choice | None:
    return node.binder if is_beyond_ring(node) and isinstance(node.binder, e.Choice) else None


def _factors_of(node: Node, scope: IndexScope) -> tuple[e.Choice, Factors] | None:
    choice = _choice_of(node)
    factors = choice and factors_along(node.children[-1], choice, scope)
    return (choice, factors) if choice and factors else None


def _vector(dim: int, entry: Callable[[Node], Node]) -> e.Array:
    return e.Array((index := Index(dim),), entry(index))


def _total(dim: int, entry: Callable[[Node], Node]) -> Node:
    return e.sum_over(e.Tuples((index := Index(dim),)), entry(index))


@rewrite(
    "generating function of choices",
    "Σ_{|S|=k} Π_{i∈S} x[i] = [tᵏ] Π_i (1 + t·x[i]), and with repeats [tᵏ] Π_i 1/(1 − t·x[i])",
)
def product_of_items(node: Node, scope: IndexScope) -> Node | None:
    if not (found := _factors_of(node, scope)) or found[1].has_order or found[1].by_parity:
        return None
    choice, factors = found
    count, weight = node_of(choice.count), lambda at: factors.item(at, ZERO)
    if choice.order == "any":
        return scalars.power(_total(choice.dim, weight), count)
    unordered = coefficient(
        "multisets" if choice.order == "not falling" else "subsets", count, _vector(choice.dim, weight)
    )
    return multiply((scalars.factorial(count), unordered)) if choice.order == "distinct" else unordered


@rewrite(
    "transfer matrix of a path",
    "Σ_p Π_t T[p[t], p[t+1]] = 𝟏ᵀ·Tᵏ·𝟏, or tr(Tᵏ) on a ring",
    "T is 0 where two neighbours are out of order",
)
def product_of_neighbours(node: Node, scope: IndexScope) -> Node | None:
    if not (found := _factors_of(node, scope)) or not found[1].has_order or found[1].by_parity:
        return None
    choice, factors = found
    if choice.order == "distinct" or (factors.is_ring and choice.order != "any"):
        return None
    a, b = Index(choice.dim), Index(choice.dim)
    follows = {"increasing": scalars.less(a, b), "not falling": scalars.negation(scalars.less(b, a))}.get(
        choice.order, ONE
    )
    matrix = e.Array((a, b), scalars.where(follows, multiply((factors.link(a, b), factors.item(b, ZERO)))))
    if factors.is_ring:
        count = node_of(choice.count)
        return _total(choice.dim, lambda at: multiply((factors.first(at), power_entry(matrix, count, at, at))))
    links, end = node_of(choice.count - 1), _vector(choice.dim, factors.last)
    return _total(
        choice.dim,
        lambda at: multiply((factors.first(at), factors.item(at, ZERO), power_times(matrix, links, end, at))),
    )


@rewrite("cosine as a real part", "cos(u) + i·sin(u) = exp(i·u)", "u is real")
def phase_of_angle(node: Node, scope: IndexScope) -> Node | None:
    if not (choice := _choice_of(node)):
        return None
    body = scope.inline_entry(node.children[-1])
    if body.label not in ("cos", "sin") or body.is_complex:
        return None
    phase = scalars.call("exp", multiply((_UNIT, body.children[0])))
    return scalars.call("real" if body.label == "cos" else "imag", e.sum_over(choice, phase))


@rewrite(
    "items of two kinds",
    "Σ_p Π_{t even} x[p[t]]·Π_{t odd} y[p[t]] = a!·b!·[sᵃ·tᵏ] Π_i (1 + t·(s·x[i] + y[i]))",
    "the k items are distinct, a of their places are even and b odd, and [sᵃ] is a mean over roots of unity",
)
def items_by_parity(node: Node, scope: IndexScope) -> Node | None:
    """Only on complex terms, since the roots would round fractions."""
    if not (found := _factors_of(node, scope)) or found[1].has_order or not node.is_complex:
        return None
    choice, factors = found
    if choice.order != "distinct":
        return None
    count, roots = node_of(choice.count), choice.count + 1
    evens, odds = (scalars.quotient(node_of(each), number(2)) for each in (roots, choice.count))

    def root(turns: Node) -> Node:
        angle = multiply((number(2), scalars.call("pi"), turns, scalars.inverse(node_of(roots))))
        return scalars.call("exp", multiply((_UNIT, angle)))

    def term(turn: Node) -> Node:
        both = _vector(
            choice.dim, lambda at: add((multiply((root(turn), factors.item(at, ZERO))), factors.item(at, ONE)))
        )
        return multiply((root(scalars.minus(multiply((evens, turn)))), coefficient("subsets", count, both)))

    scale = multiply((scalars.factorial(evens), scalars.factorial(odds), scalars.inverse(node_of(roots))))
    return multiply((scale, _total(roots.dim, term)))


def _as_sample(node: Node, scope: IndexScope) -> Node | None:
    """The mean of a polynomial over a choice, as that over the first items of all permutations."""
    if not (choice := _choice_of(node)) or choice.order not in ("distinct", "increasing"):
        return None
    body = inline_items(node.children[-1], choice, scope)
    reading = [each for each in postorder([body]) if choice in each.free]
    is_polynomial = all(each.is_arithmetic or _is_of_one_item(each, choice) for each in reading)
    if not (reading and is_polynomial and (choice.order == "distinct" or _is_symmetric(body, choice))):
        return None
    total = e.sum_over(shuffle := e.Shuffle(choice.dim), substitute(body, {choice: shuffle}))
    return multiply((total, scalars.inverse(scalars.factorial(e.Size(choice.dim)))))


def _is_of_one_item(node: Node, choice: e.Choice) -> bool:
    places = {item.position for item in items_in(node, choice)}
    return len(places) == 1 and places.pop().free <= node.free


def _is_symmetric(body: Node, choice: e.Choice) -> bool:
    """Whether it reads the items only in sums over all their places, and reads nothing else at those."""
    nodes = postorder([body])
    loops = (each for each in nodes if e.is_sum(each) and span_of(each.binder) == (Length(), choice.count))
    places = {index for each in loops if len(each.bound) == 1 for index in each.bound}
    read = {item.position for item in items_in(body, choice)}
    others = (each for each in nodes if not isinstance(each, e.Image))
    return read <= places and not any(read.intersection(each.children) for each in others)


@rewrite("mean over a sample", "mean_{|S|=k} f(S) = mean_p f(p[0], …, p[k−1])", "f is a polynomial in sums over S")
def mean_over_sample(node: Node, scope: IndexScope) -> Node | None:
    """The number of choices cancels before it can overflow."""
    factors = list(map(scope.inline_entry, node.factors)) if isinstance(node, e.Mul) else []
    for total in filter(_choice_of, factors):
        assert isinstance(total, e.Reduction)
        divisor = e.Inverse(e.sum_over(total.binder, ONE))
        count = next((each for each in factors if are_alike(((each,),), ((divisor,),))), None)
        if count and (mean := _as_sample(total, scope)):
            return multiply(mean if each is total else each for each in factors if each is not count)
    return None


@rewrite("sum over a sample", "Σ_{|S|=k} f(S) = C(n, k)·mean_p f(p[0], …, p[k−1])", "f is a polynomial in sums over S")
def sum_over_sample(node: Node, scope: IndexScope) -> Node | None:
    choice, mean = _choice_of(node), _as_sample(node, scope)
    return multiply((e.sum_over(choice, ONE), mean)) if choice and mean else None


CHOICES = (product_of_items, product_of_neighbours, phase_of_angle, items_by_parity, mean_over_sample, sum_over_sample)
