"""The sums that an expansion keeps whole, since multiplying them out gains nothing."""

from collections.abc import Sequence

from identity_search.algebra.guards import Guarded
from identity_search.algebra.scope import IndexScope
from identity_search.algebra.tabulation import TABULATIONS
from identity_search.algebra.waves import is_transform
from identity_search.ir.cost import Cost, loops_over
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.called import Called
from identity_search.ir.formula.expression import Index, Node
from identity_search.ir.formula.scalars import conjuncts
from identity_search.ir.graph import postorder
from identity_search.ir.rewrite import apply_first
from identity_search.ir.signature import Shape, Signature


class SmallSums:
    """Keeps a sum, a selection or a call that is no larger than an input that it reads, such as `x - mean(x)`.

    So it does a Fourier transform with no more axes than an input has: its squared modulus then takes one FFT.
    """

    def __init__(self, signature: Signature, is_any_size: bool = False) -> None:
        self._signature, self._is_any_size = signature, is_any_size
        self.has_kept = False

    def __call__(self, node: Node, scope: IndexScope) -> bool:
        if isinstance(node, Called):
            return self._keeps(node, node.shape)
        if is_transform(node, scope):
            is_small = len(node.free) <= max(map(len, self._shapes_read(node)), default=0)
            self.has_kept |= is_small
            return is_small and all(isinstance(variable, Index) for variable in node.free)
        is_selection = isinstance(node, e.Where) and node.condition.has_input and not isinstance(node, Guarded)
        is_sum = isinstance(node, e.Add) or getattr(node, "function", None) in ("real", "imag")
        if not (is_sum or is_selection) or not node.has_input or node.is_condition:
            return False
        if isinstance(node, e.Where) and not self._is_any_size and any(map(_is_grouping, conjuncts(node.condition))):
            return False
        if any(isinstance(variable, e.Noise) for variable in node.free):
            return False
        entry = apply_first(TABULATIONS, node, scope, [])
        if isinstance(entry, e.Entry) and isinstance(entry.array, e.Array):
            shape = [axis.dim for axis in entry.array.axes] + _dims(entry.array, scope)
        elif all(isinstance(variable, Index) for variable in node.free):
            shape = _dims(node, scope)
        else:
            return False
        return self._keeps(node, shape)

    def _shapes_read(self, node: Node) -> set[Shape]:
        return {
            self._signature.inputs[part.array].shape
            for part in postorder([node])
            if isinstance(part, e.Entry) and isinstance(part.array, int)
        }

    def _keeps(self, node: Node, shape: Sequence[int]) -> bool:
        read = self._shapes_read(node)
        is_small = self._is_any_size or Cost.of([loops_over(shape)]).is_within(Cost.of(map(loops_over, read)))
        self.has_kept |= is_small
        return is_small


def _is_grouping(condition: Node) -> bool:
    """As `g[j] == c` is. With a fixed number of labels its matrix is of the inputs' order, and still far slower."""
    if not (isinstance(condition, e.Equal) and condition.has_input):
        return False
    return not (condition.left.free <= condition.right.free or condition.right.free <= condition.left.free)


def _dims(node: Node, scope: IndexScope) -> list[int]:
    return [scope[variable].dim for variable in node.free if isinstance(variable, Index)]
