"""Which inverses a proof may rely on.

One that a side always computes exists wherever that side has a value. So does, for the purpose, that of a matrix which
is invertible for almost all inputs at every size: an identity of rational functions holds in the limit too. XᵀX is no
such matrix, since it is singular for every X with fewer rows than columns.
"""

from functools import cache

from identity_search.algebra.atoms import Atoms, Part
from identity_search.algebra.matrices.structure import COLUMN, ROW
from identity_search.algebra.ring import Ring
from identity_search.ir.diagram import EQUAL, Diagram, flatten_pieces, labels_of
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.expression import Index, Node
from identity_search.ir.inequalities import Affine, implies
from identity_search.ir.length import Length
from identity_search.ir.weight import Weight
from identity_search.verify.proof.inverses.squares import Square

_STRICT = e.Add | e.Mul | e.Power | e.Inverse | e.Exponential | e.Call | e.MatrixCall
"""These have a value only if all their operands do."""


def inverts(node: Node) -> bool:
    return isinstance(node, e.MatrixCall) and node.function in ("inv", "solve")


def calls_and_reciprocals(result: e.Array, ring: Ring) -> dict[Node, bool]:
    """Those in plain loops, and whether each is computed at all sizes and inputs, for every place in its batch."""
    found: dict[Node, bool] = {}

    @cache
    def visit(node: Node, whole: frozenset[Index], needed: frozenset[Index] | None) -> None:
        """The indices `whole` take all their values together.

        Those that are `needed` may have none, and then the node is not read. None, if a condition may skip it.
        """
        needed = needed if needed is not None and needed <= node.free else None
        match node:
            case e.Array(axes, body) | e.Reduction(_, e.Tuples((_,) as axes), body, None):
                unsure = {each for each in axes if not implies(ring.known, Affine({}, Length.of(each.dim) - 1))}
                visit(body, whole.union(axes) & body.free, None if needed is None else needed | unsure)
            case e.Entry(e.Array() as array, indices):
                pairs = zip(indices, array.axes, strict=True)
                axis_at = {index: axis for index, axis in pairs if isinstance(index, Index) and index.dim == axis.dim}
                inside = {each: each if each in array.free else axis_at.get(each) for each in whole}
                kept = {index: axis for index, axis in inside.items() if axis}
                own = frozenset(map(kept.__getitem__, needed)) if needed is not None and needed <= {*kept} else None
                visit(array.body, frozenset(kept.values()), own)
            case e.Where(_, body):
                visit(body, whole & body.free, None)
            case _ if isinstance(node, _STRICT):
                if isinstance(node, e.MatrixCall | e.Inverse):
                    is_always = needed is not None and needed <= node.children[0].free <= whole
                    found[node] = is_always or found.get(node, False)
                for child in node.children:
                    visit(child, whole & child.free, needed)

    visit(result, frozenset(), frozenset())
    return found


def is_almost_always_invertible(square: Square, ring: Ring) -> bool:
    """Whether one term is, and all others can be made zero beside it, as in σ·I + XᵀX and A + U·V."""
    atoms = ring.atoms
    if max(labels_of(square.value) - atoms.definitions.keys(), default=0) >= len(atoms.signature.inputs):
        return False  # an inverse or a determinant, which depends on the other atoms
    for diagram, weight in square.value.items():
        others = [labels_of([each]) - labels_of([diagram]) for each in square.value if each != diagram]
        can_vanish = all(any(_is_free(label, atoms) for label in each) for each in others)
        if can_vanish and _is_scaled_atom(diagram, square.dim, atoms):
            ring.assumptions.inverse(Weight.of(weight))
            return True
    return False


def _is_scaled_atom(diagram: Diagram, dim: int | None, atoms: Atoms) -> bool:
    """Whether it is a product of free entries, and as a matrix, I or one atom between two diagonals."""
    dims, edges = flatten_pieces(diagram)
    joining = [nodes for _, nodes in edges if ROW in nodes and COLUMN in nodes]
    are_free = all(_is_free(edge[0], atoms) or edge == (EQUAL, (ROW, COLUMN)) for edge in edges)
    return not dims and are_free and len(joining) == (dim is not None)


def _is_free(label: int, atoms: Atoms) -> bool:
    """Whether the algebra assumes nothing of its entries, but perhaps symmetry. It does not look into a function."""
    part = atoms.definitions.get(label)
    is_function = isinstance(part, Part) and isinstance(part.node, e.Call | e.Exponential) and not part.node.is_complex
    if not (0 <= label < len(atoms.signature.inputs) or is_function):
        return False
    return not (atoms[label].binary or atoms[label].hollow or atoms[label].centered)
