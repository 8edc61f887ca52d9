"""What the rules know of the matrices of one part, and what they have made of them."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache

from identity_search.algebra.atoms import IndexAxis
from identity_search.algebra.matrices import arrays
from identity_search.algebra.matrices.structure import Structure
from identity_search.algebra.ring import NoNormalForm, Ring
from identity_search.algebra.scope import IndexScope
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.expression import Index, Node
from identity_search.ir.graph import postorder
from identity_search.ir.signature import Sizes


class MatrixScope:
    def __init__(self, indices: IndexScope, new_ring: Callable[[], Ring], sizes: Sizes) -> None:
        """`sizes` tell what is thin. They never affect whether a rule's result is right."""
        self.indices, self.sizes, self.new_ring = indices, sizes, new_ring
        self.minima: list[Sizes] = []
        """The least sizes of the expansions that rules have looked at."""
        self.bases: set[e.Array] = set()
        """The matrices that rules have brought in, and that further rules may take apart."""
        self.has_many_fits = False
        """Whether a rule has taken a batch of least-squares fits by their normal equations."""
        self.structure = cache(self._structure)

    def inverse(self, base: e.Array) -> e.Array:
        self.bases.add(base)
        return arrays.inverse(base)

    def determinant(self, base: e.Array) -> Node:
        self.bases.add(base)
        return arrays.determinant(base)

    def batch_of(self, matrix: e.Array) -> list[IndexAxis] | None:
        """The axes of its free variables. None unless they are all indices."""
        if not all(isinstance(each, Index) for each in matrix.free):
            return None
        return [
            self.indices[each] for each in postorder([matrix.body]) if isinstance(each, Index) and each in matrix.free
        ]

    def _structure(self, matrix: e.Array) -> Structure | None:
        if len(matrix.axes) != 2 or (batch := self.batch_of(matrix)) is None:
            return None
        with suppress(NoNormalForm):
            found = Structure(matrix, batch, self.new_ring(), self.sizes)
            self.minima.append(found.minimum)
            return found
        return None
