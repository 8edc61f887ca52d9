"""What an expansion keeps as atoms, and small rewritings that prepare a part."""

import math
from itertools import product

from identity_search.algebra.atoms import Carrier, Part
from identity_search.algebra.expander import Policy
from identity_search.algebra.guards import Guarded
from identity_search.algebra.ring import NoNormalForm
from identity_search.algebra.scope import Carriers
from identity_search.algebra.tabulation import TABULATIONS
from identity_search.derive.form import Setting
from identity_search.ir.cost import Cost, amount, loops_over
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.expression import Index, Node
from identity_search.ir.formula.linear import inequality, linear_form, node_of, within
from identity_search.ir.formula.scalars import conjunction, rebuild
from identity_search.ir.formula.substitution import substitute, variables_of
from identity_search.ir.graph import postorder
from identity_search.ir.inequalities import Affine
from identity_search.ir.length import Length
from identity_search.ir.rewrite import apply_first
from identity_search.ir.signature import Signature


class SmallSums:
    """Keeps a sum or a selection that is no larger than an input that it reads, such as `x - mean(x)`."""

    def __init__(self, signature: Signature, is_any_size: bool = False) -> None:
        self._signature, self._is_any_size = signature, is_any_size
        self.has_kept = False

    def __call__(self, node: Node, carriers: Carriers) -> bool:
        is_selection = isinstance(node, e.Where) and node.condition.has_input and not isinstance(node, Guarded)
        is_sum = isinstance(node, e.Add) or getattr(node, "function", None) in ("real", "imag")
        if not (is_sum or is_selection) or not node.has_input or node.is_condition:
            return False
        parts = postorder([node])
        if any(isinstance(variable, e.Noise) for variable in node.free):
            return False
        entry = apply_first(TABULATIONS, node, carriers, [])
        if isinstance(entry, e.Entry) and isinstance(entry.array, e.Array):
            shape = [axis.dim for axis in entry.array.axes] + _dims(entry.array, carriers)
        elif all(isinstance(variable, Index) for variable in node.free):
            shape = _dims(node, carriers)
        else:
            return False
        read = {
            self._signature.inputs[part.array].shape
            for part in parts
            if isinstance(part, e.Entry) and isinstance(part.array, int)
        }
        is_small = self._is_any_size or Cost.of([loops_over(shape)]).is_within(Cost.of(map(loops_over, read)))
        self.has_kept |= is_small
        return is_small


def literal_policy(root: Node) -> Policy:
    """Only the outer loops of this sum, their conditions and the product inside them are expanded."""
    loops, node = _outer_sums(root)
    if any(isinstance(loop, e.Noise | e.Shuffle) for loop in loops):
        raise NoNormalForm("it has a sum over noise or permutations of something that is not a polynomial")
    inside = postorder([node])
    bodies = {part.body for part in inside if isinstance(part, e.Array)}
    inner_loops = {part.binder for part in inside if e.is_sum(part)}

    def keeps(node: Node, _: Carriers) -> bool:
        if e.is_sum(node):
            return node.binder in inner_loops
        is_whole = node in bodies and not isinstance(node, e.Entry)
        return node.has_input and not node.is_condition and (is_whole or isinstance(node, e.Add))

    return Policy(keeps, "kept", is_literal=True)


def _outer_sums(node: Node) -> tuple[tuple[e.Binder, ...], Node]:
    """The loops of the sums that are directly inside each other, or under conditions, and what they add up."""
    loops: tuple[e.Binder, ...] = ()
    while True:
        if e.is_sum(node):
            loops, node = (*loops, node.binder), node.body
        elif isinstance(node, e.Where) and not isinstance(node, Guarded):
            node = node.body
        else:
            return loops, node


def relative_windows(node: Node) -> Node:
    """With each outer loop over a window, as `range(i, i + w)` is, counted from the window's start."""
    if isinstance(node, e.Where) and not isinstance(node, Guarded):
        return e.Where(node.condition, relative_windows(node.body))
    if not e.is_sum(node):
        return node
    node = _from_start(node)
    return e.sum_over(node.binder, relative_windows(node.body))


def _from_start(node: e.Reduction) -> e.Reduction:
    if not isinstance(binder := node.binder, e.Range) or not (window := _window(binder)):
        return node
    start, length = window
    step, spanned = (
        Index(length.dim),
        [Affine({binder.index: 1}) - start, start + length - 1 - Affine({binder.index: 1})],
    )
    clipping = [each for each in within(binder) if inequality(each) not in spanned]
    inside = e.Where(conjunction(clipping), node.body) if clipping else node.body
    return e.sum_over(e.Tuples((step,)), _put(inside, binder.index, start + Affine({step: 1})))


def _put(body: Node, index: Index, position: Affine) -> Node:
    """With the position in place of the index, and like terms collected, so that indices that cancel are gone."""
    places = {
        part: node_of(form.substituted(index, position))
        for part in postorder([body])
        if index in part.free and part.free <= body.free and (form := linear_form(part)) is not None
    }
    return substitute(body, places)


def with_lags_shown(root: Node) -> Node:
    """With each weighted sum over lags counted so that its fast routine shows.

    That of g**k * x[i - k] over all lags k runs over the position read, and is a scan. Over a window, it runs over the
    lag, and is a convolution with a short kernel.
    """
    copies: dict[Node, Node] = {}
    for node in postorder([root]):
        is_same = all(copies[child] is child for child in node.children)
        copies[node] = copy = node if is_same else rebuild(node, copies.__getitem__)
        if e.is_sum(copy) and isinstance(binder := copy.binder, e.Range):
            if not _window(binder):
                copies[node] = _over_position(binder, copy.body) or copy
            elif any(_is_kernel(part, binder.index) for part in postorder([copy.body])):
                copies[node] = _from_start(copy)
    return copies[root]


def _is_kernel(node: Node, index: Index) -> bool:
    """Whether it is a function of the distance of this index from another, and no polynomial."""
    if not isinstance(node, e.Exponential | e.Call | e.Inverse) or index not in node.free or len(node.free) < 2:
        return False
    return not any(isinstance(part, e.Entry) and index in part.free for part in postorder(node.children))


def _over_position(binder: e.Range, body: Node) -> Node | None:
    lag, parts = binder.index, [part for part in postorder([body]) if binder.index in part.free]
    reads = [
        linear_form(index) for part in parts if isinstance(part, e.Entry) for index in part.indices if lag in index.free
    ]
    decays = any(isinstance(part, e.Exponential) or getattr(part, "function", None) == "exp" for part in parts)
    read, low, high = next(iter(reads), None), linear_form(binder.low), linear_form(binder.high)
    if not (decays and read and low and high) or any(not each or each.terms != read.terms for each in reads):
        return None
    slope, rest = read.terms[lag], read.substituted(lag, Affine())
    if abs(slope) != 1 or not rest.terms or not body.free.issuperset(rest.terms):
        return None
    ends = (rest + low, rest + high) if slope > 0 else (rest - high + 1, rest - low + 1)
    place = Index(lag.dim if ends[1].terms else ends[1].offset.dim)
    return e.sum_over(e.Range(place, *map(node_of, ends)), _put(body, lag, (Affine({place: 1}) - rest) * slope))


def _window(binder: e.Range) -> tuple[Affine, Length] | None:
    """A start that moves with other indices, and a fixed length within which the range ends."""
    for low, high in product(*(map(linear_form, ends) for ends in e.ends_of(binder))):
        if low and high and low.terms and not (high - low).terms:
            return low, (high - low).offset
    return None


def unwrapped(part: Part) -> Part:
    """The whole of a computed array, as its body."""
    node, axes = part
    while isinstance(node, e.Entry) and isinstance(array := node.array, e.Array):
        pairs = dict(zip(node.indices, array.axes, strict=True))
        is_whole = all(isinstance(index, Index) and Carrier(index, axis.dim) in axes for index, axis in pairs.items())
        if not is_whole or len(pairs) < len(array.axes) or not array.free.isdisjoint(pairs):
            break
        node, axes = array.body, tuple(axis._replace(variable=pairs.get(axis.variable, axis.variable)) for axis in axes)
    return Part(node, axes)


def unscaled(node: Node) -> Node:
    """Without the factors that are functions of the sizes, as a mean has."""
    if isinstance(node, e.Mul):
        match [factor for factor in node.factors if factor.has_input or factor.free]:
            case [factor]:
                return unscaled(factor)
    elif isinstance(node, e.Entry) and isinstance(node.array, e.Array):
        return unscaled(node.array.body)
    return node


def steps_as_typed(part: Part, setting: Setting) -> float:
    """How often the body of the part's outer loops runs, at the typical sizes."""
    loops, _ = _outer_sums(unscaled(part.node))
    if any(isinstance(loop, e.Noise | e.Shuffle) for loop in loops):
        return math.inf
    dims = [*part.shape, *(index.dim for index in variables_of(loops) if isinstance(index, Index))]
    return math.prod(float(amount((dim,), setting.typical)) for dim in dims)


def _dims(node: Node, carriers: Carriers) -> list[int]:
    return [carriers[variable].dim for variable in node.free if isinstance(variable, Index)]
