"""What can be read off a formula's graph without evaluating it."""

import functools
import math
import operator
from collections import Counter
from collections.abc import Callable, Mapping
from fractions import Fraction

from identity_search.ir.elementary import ELEMENTARY
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.expression import Formula, Node
from identity_search.ir.graph import postorder
from identity_search.ir.length import MAX_DIMS, Length, is_fixed
from identity_search.ir.signature import Signature

Span = tuple[int, int]
Origin = int | e.Noise

FEW_ROOTS = 4
"""Any check covers more sizes than this."""
_NEAR_STEPS = 2
"""Any check goes this far past a threshold."""
UNBOUNDED = 10**18
"""The degree of what is not a polynomial."""


def is_polynomial(formula: Formula) -> bool:
    """Whether it is a polynomial in real inputs, on declared dimensions: the kind that has values modulo a prime."""
    has_fixed_axis = any(dim >= MAX_DIMS for each in formula.signature.inputs for dim in each.shape)
    if formula.signature.integers or formula.conditions or has_fixed_axis:
        return False
    nodes = postorder([formula.body])
    indices = [*formula.axes, *(each for node in nodes for each in node.bound if isinstance(each, e.Index))]
    ranged = {node.binder.index for node in nodes if isinstance(node, e.Reduction) and isinstance(node.binder, e.Range)}
    reads = [pair for node in nodes if isinstance(node, e.Entry) for pair in _read_along(node, formula.signature)]
    is_at_home = all(index.dim == dim or index in ranged for index, dim in reads)
    return is_at_home and all(map(_is_polynomial_step, nodes)) and all(index.dim < MAX_DIMS for index in indices)


def _read_along(node: e.Entry, signature: Signature) -> list[tuple[e.Index, int]]:
    """Each plain index, with the dimension of the axis that it reads."""
    pairs = zip(node.indices, node.shape_in(signature), strict=True)
    return [(index, dim) for index, dim in pairs if isinstance(index, e.Index)]


def _is_polynomial_step(node: Node) -> bool:
    match node:
        case e.Call() | e.Share() | e.Entry(of_complex=True):
            return False
        case e.Inverse():
            return not node.has_input
        case e.Exponential():
            return not node.has_input and e.is_position(node.exponent)
        case e.Equal() | e.Less():
            return e.is_position(node)
        case e.Where():
            return e.is_position(node.condition)
    return node.is_arithmetic or node.makes_position or isinstance(node, e.Factorial)


def degree_span(root: Node, counted: Callable[[Origin], bool]) -> Span:
    """Bounds on the degrees of the monomials, in the inputs or noise that are counted."""
    spans: dict[Node, Span] = {}
    for node in postorder([root]):
        spans[node] = own_degree(node, spans, counted)
        if spans[node][1] and not node.is_arithmetic:
            spans[node] = 0, UNBOUNDED
    return spans[root]


def own_degree(node: Node, spans: Mapping[Node, Span], counted: Callable[[Origin], bool]) -> Span:
    """One step of `degree_span`, given the spans of the children."""
    if not node.has_input:
        return 0, 0
    if isinstance(node, e.Entry) and not isinstance(node.array, e.Array):
        if counted(node.array):
            return 1, 1
        if isinstance(node.array, e.Noise) and node.array.chance is not None:  # in the mean, a draw becomes its chance
            return 0, spans.get(node.array.chance, (0, 0))[1]
        return 0, 0
    if e.is_sum(node):
        return spans[node.body]
    if not node.is_arithmetic:  # it counts as one factor
        return 0, int(any(spans[child][1] for child in node.children))
    lows, highs = zip(*(spans[child] for child in node.children), strict=True)
    if isinstance(node, e.Add):
        return min(lows), max(highs)
    times = node.exponent if isinstance(node, e.Power) else 1
    return sum(lows) * times, sum(highs) * times


def tuple_lengths(root: Node, dims: int) -> tuple[int, ...]:
    """For each dimension, the most distinct indices that one loop takes. Below that size, the loop is empty."""
    sets = [
        node.binder for node in postorder([root]) if isinstance(node, e.Reduction) and isinstance(node.binder, e.Tuples)
    ]
    return tuple(max((len(s.indices) for s in sets if s.indices[0].dim == dim), default=1) for dim in range(dims))


def nested_indices(root: Node) -> Counter[int]:
    """For each dimension, the most indices that are bound around any one point of the formula."""
    nested: dict[Node, Counter[int]] = {}
    for node in postorder([root]):
        below = functools.reduce(operator.or_, (nested[child] for child in node.children), Counter[int]())
        nested[node] = below + Counter(variable.dim for variable in node.bound if isinstance(variable, e.Index))
    return nested[root]


def index_count(root: Node) -> int:
    """A bound on the number of summed indices in one monomial."""
    counts: dict[Node, int] = {}
    for node in postorder([root]):
        below = [counts[child] for child in node.children]
        counts[node] = max(below) if isinstance(node, e.Add) else sum(below)
        if isinstance(node, e.Power):
            counts[node] *= node.exponent
        elif isinstance(node, e.Reduction):
            counts[node] += len(node.bound)
    return counts[root]


def _root_count(root: Node) -> int:
    """The most factors in sizes or positions that a term has: `comb(n, 30)` hides its term at 30 sizes."""
    counts: dict[Node, int] = {}
    for node in postorder([root]):
        below = [counts[child] for child in node.children]
        if isinstance(node, e.Add | e.Mul | e.Power | e.Reduction | e.Array | e.Where):
            counts[node] = sum(below) if isinstance(node, e.Mul) else max(below)
        elif isinstance(node, e.Entry) and isinstance(node.array, e.Array):
            counts[node] = counts[node.array]
        else:
            is_factor = isinstance(node, e.Size | e.Index | e.Modulo | e.Quotient | e.Call) and not node.has_input
            counts[node] = int(is_factor)
    return counts[root]


def thresholds(root: Node) -> tuple[int, ...]:
    """The numbers that positions are compared with, divided by or offset by: past them, a formula may change."""
    marks: set[int] = set()
    offsets: dict[Node, int] = {}
    strides: dict[Node, int] = {}
    for node in postorder([root]):
        below = [offsets[child] for child in node.children]
        strides[node] = max((strides[child] for child in node.children), default=1)
        offsets[node] = 0
        match node:
            case e.Constant():
                offsets[node] = math.ceil(abs(node.value))
            case e.Index() if is_fixed(node.dim):
                offsets[node] = Length.of(node.dim).offset
            case e.Not():
                offsets[node] = 1
            case e.Add():
                offsets[node] = sum(below)
            case e.Mul() if not node.has_input:
                offsets[node] = min(math.prod(filter(None, below)), UNBOUNDED) if any(below) else 0
            case e.Power():
                offsets[node] = min(below[0] ** node.exponent, UNBOUNDED)
            case e.Modulo() | e.Quotient():
                marks.add(sum(below) * strides[node])
                if isinstance(node, e.Quotient):
                    strides[node] *= max(below[1], 1)
            case e.Equal() | e.Less() | e.Factorial() if not node.has_input:
                marks.add(sum(below) * strides[node])
                strides[node] = 1
            case e.Reduction(binder=e.Range()):
                marks.add(sum(below[:2]) * strides[node])
            case e.Call() if not node.has_input:
                offsets[node] = sum(below)
                marks.add(sum(below) * strides[node])
            case e.Entry() | e.Image():
                marks.update(offsets[child] * strides[child] for child in node.children)
    marks = {mark for mark in marks if mark > 1}
    # Factors and nested loops each need one more step of a position before a term shows, as in comb(n // 2 - 9, 70).
    roots, stride = _root_count(root), max(strides.values())
    steps = (roots + (max(nested_indices(root).values(), default=0) if marks else 0)) * stride
    if steps > (_NEAR_STEPS if marks else FEW_ROOTS):
        marks.add(max(marks, default=0) + steps)
    return tuple(sorted(marks))


def compared_constants(root: Node) -> tuple[Fraction, ...]:
    """The numbers in a comparison of values or in a function of entries, with both signs, and their neighbours."""
    found: set[Fraction] = set()
    inside: set[Node] = set()
    for node in reversed(postorder([root])):
        if node in inside or (node.has_input and _is_piecewise(node)):
            inside.update(node.children)
            if isinstance(node, e.Constant):
                found.update(sign * node.value + step for sign in (1, -1) for step in (-1, 0, 1))
    return tuple(sorted(found))


def _is_piecewise(node: Node) -> bool:
    return isinstance(node, e.Equal | e.Less) or (isinstance(node, e.Call) and ELEMENTARY[node.function].is_rational)
