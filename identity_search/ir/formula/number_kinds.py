"""What the form of a formula shows of the numbers in it: whether they are integers, and which inputs reach them."""

from collections.abc import Sequence
from fractions import Fraction
from itertools import combinations

from identity_search.ir.elementary import SIGNIFICANT_BITS
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.quantiles import SELECTING, Quantile
from identity_search.ir.graph import postorder
from identity_search.ir.monoids import SUM

_KEEP_INTEGERS = ("abs", "maximum", "minimum", "conj", "real", "imag", "masked", "nonempty")


def _only_compares(node: Node) -> bool:
    return node.is_condition or (e.is_fold(node) and node.monoid.is_positional)


def inputs_in_values(root: Node) -> set[int]:
    """The inputs that are read outside every comparison: x and not g in `sum(x[g == 1])`."""
    found: dict[Node, set[int]] = {}
    for node in postorder([root]):
        found[node] = set() if _only_compares(node) else set().union(*(found[child] for child in node.children))
        if isinstance(node, e.Entry) and isinstance(node.array, int):
            found[node].add(node.array)
    return found[root]


def casts_in_values(root: Node) -> set[str | None]:
    """The dtypes to which its inputs are last rounded, outside every comparison. None stands for one that is not."""
    found: dict[Node, set[str | None]] = {}
    for node in postorder([root]):
        found[node] = set() if _only_compares(node) else set().union(*(found[child] for child in node.children))
        if isinstance(node, e.Call) and node.function in SIGNIFICANT_BITS:
            found[node] = {node.function}
        elif isinstance(node, e.Entry) and isinstance(node.array, int):
            found[node] = {None}
    return found[root]


def is_integer_valued(root: Node, on_integers: bool) -> bool:
    """On any inputs, as a count is; or only `on_integers`, as `x @ y` is."""
    known: dict[Node, bool] = {}
    for node in postorder([root]):
        of_operands = all(known[child] for child in node.children)
        match node:
            case e.Constant():
                known[node] = node.value.denominator == 1
            case e.Entry(int()):
                known[node] = on_integers
            case e.Entry(e.Noise() as noise):
                known[node] = noise.law == "values" and all(value.denominator == 1 for value in noise.values)
            case e.Reduction(monoid) if monoid != SUM:
                known[node] = known[node.body]
            case Quantile():
                known[node] = node.interpolation in SELECTING and known[node.entries]
            case e.Call():
                known[node] = node.smoothness == "jumps" or (node.function in _KEEP_INTEGERS and of_operands)
            case e.Exponential():
                has_minus = any(each.value < 0 for each in postorder([node.exponent]) if isinstance(each, e.Constant))
                known[node] = of_operands and not node.exponent.has_input and not has_minus
            case _:
                known[node] = of_operands and not (isinstance(node, e.Inverse) or node.pivots)
        known[node] |= _only_compares(node)
    return known[root]


def has_growing_fractions(root: Node) -> bool:
    """Whether a fraction is raised to a position, as in `(9 / 10)**i`. Exact values then get longer with each entry."""
    powers = (node for node in postorder([root]) if isinstance(node, e.Exponential) and node.exponent.free)
    return any(not is_integer_valued(node.base, on_integers=True) for node in powers)


def shift_groups(roots: Sequence[Node]) -> list[tuple[int, ...]]:
    """Groups of up to three inputs to all of which one number can be added, with no effect on any root.

    In `sum(x[j] for j in range(m) if s[j] < t[i])`, that is s with t.
    """
    nodes = postorder(roots)
    free = {node.array for node in nodes if isinstance(node, e.Entry) and isinstance(node.array, int)}
    groups = []
    for count in (1, 2, 3):
        for group in combinations(sorted(free), count):
            if free.issuperset(group) and _ignore_shift(roots, nodes, group):
                groups.append(group)
                free.difference_update(group)
    return groups


def _ignore_shift(roots: Sequence[Node], nodes: Sequence[Node], group: Sequence[int]) -> bool:
    """Each node gets its slope: by how much it grows when the inputs of the group grow by 1."""
    slopes: dict[Node, Fraction] = {}
    for node in nodes:
        below = [slopes[child] for child in node.children]
        match node:
            case e.Entry(int(place)):
                slopes[node] = Fraction(place in group)
            case _ if not any(below):
                slopes[node] = Fraction(0)
            case e.Add() | e.Entry() | e.Array():
                slopes[node] = sum(below, Fraction(0))
            case e.Mul((e.Constant(factor), _)):
                slopes[node] = factor * below[1]
            case e.Comparison() if below[0] == below[1]:
                slopes[node] = Fraction(0)
            case e.Call("maximum" | "minimum") if below[0] == below[1]:
                slopes[node] = below[0]
            case e.Call("masked" | "nonempty") if not below[0]:
                slopes[node] = below[1]
            case e.Reduction(monoid) if monoid.direction:
                slopes[node] = below[-1] if monoid.selects else Fraction(0)
            case _:
                return False
    return not any(slopes[root] for root in roots)
