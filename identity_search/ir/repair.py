"""What an answer keeps of each part that it computes in another way than as typed."""

from typing import NamedTuple

from identity_search.ir.graph import postorder
from identity_search.ir.tree import Tree


class Repair(NamedTuple):
    """Enough to test a step of a program for lost digits, and to compute any of its entries as typed."""

    step: Tree
    typed: Tree | None
    """A program for the same array, with no algebra. None for a sum over noise or permutations."""
    atoms: tuple[Tree, ...] = ()
    """The steps below it that the algebra did not look into, so that they are rounded as typed."""
    squares: bool = True
    """Whether the part multiplies a sum by itself. The terms of that product may cancel although they have one sign."""
    skips: bool = False
    """Whether the part leaves terms out only by its loops, and never by a factor of 0 or by `!=`."""
    folds: bool = False
    """Whether the part is a fold. Its fast form subtracts nothing that the part does not."""
    is_inner: bool = False
    """Whether it is no known part. Its lost entries then become nan, which the repair of the whole result meets."""
    pivots: bool = False
    """Whether it inverts a matrix that the part does not, or one that has errors of its own."""

    @property
    def typed_steps(self) -> set[Tree]:
        return set(postorder([self.typed] if self.typed else []))
