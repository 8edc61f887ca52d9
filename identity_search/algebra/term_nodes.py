"""The way back from diagrams to the nodes of a formula."""

from collections.abc import Callable, Mapping, Sequence

from identity_search.algebra.atoms import Atoms, Conjugate, Part, Ramp, Stopped
from identity_search.algebra.ring import NoNormalForm
from identity_search.ir.diagram import AT_MOST, EQUAL, LESS, Piece
from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Index, Node
from identity_search.ir.formula.gradients import Detached
from identity_search.ir.formula.linear import node_of
from identity_search.ir.formula.substitution import substitute
from identity_search.ir.inequalities import Affine
from identity_search.ir.links import Constraint, Ordering


class TermNodes:
    def __init__(self, atoms: Atoms) -> None:
        self.atoms = atoms
        self._arrays: dict[Part, e.Array] = {}

    def piece(self, piece: Piece, free: Mapping[int, Node]) -> Node:
        """`free` has the position of each free node. Raises `NoNormalForm` at a link that is no plain condition."""
        summed = list(map(Index, piece.dims))
        places = {**free, **dict(enumerate(summed))}
        body = self.product([self.edge(label, [places[node] for node in nodes]) for label, nodes in piece.edges])
        for index in summed:
            body = e.sum_over(e.Tuples((index,)), body)
        return body

    def product(self, factors: Sequence[Node]) -> Node:
        return scalars.multiply(factors)

    def edge(self, label: int, places: Sequence[Node]) -> Node:
        if label in (EQUAL, LESS, AT_MOST):
            return compare({EQUAL: "==", LESS: "<", AT_MOST: "<="}[label], *places)
        atoms = self.atoms
        match atoms.definitions.get(label):
            case None if label >= 0:
                return e.Entry(label, tuple(places), atoms[label].complex)
            case Stopped(of):
                return Detached(of, tuple(places), atoms[label].complex)
            case Conjugate(of):
                return scalars.call("conj", self.edge(of, places))
            case Part() as part:
                if part not in self._arrays:
                    self._arrays[part] = as_array(part)
                array = self._arrays[part]
                return e.Entry(array, tuple(places)) if places else array.body
            case Ramp(start, step):
                return node_of(Affine({places[0]: step}, start))
            case Ordering(sign, left, right) if sign in ("==", "<", "<="):
                count = len(atoms[left].shape)
                return compare(sign, self.edge(left, places[:count]), self.edge(right, places[count:]))
            case Constraint(form, "==" | ">=" as test):
                return compare(test.replace(">", "<"), scalars.ZERO, form_at(form, places))
        raise NoNormalForm("a term of the matrix is no product of arrays and plain conditions")


def as_array(part: Part) -> e.Array:
    """With axes of its own, which count from 0."""
    axes = tuple(map(Index, part.shape))
    places = {old.variable: node_of(Affine({new: 1}, old.start)) for old, new in zip(part.axes, axes, strict=True)}
    return e.Array(axes, substitute(part.node, places))


def form_at(form: Affine, places: Sequence[Node]) -> Node:
    """Its variables count the places."""
    terms = (
        scalars.multiply((scalars.number(form.terms[at]), each)) for at, each in enumerate(places) if at in form.terms
    )
    return scalars.add([*terms, node_of(form.offset)])


def compare(sign: str, left: Node, right: Node) -> Node:
    tests: dict[str, Callable[[Node, Node], Node]] = {"==": scalars.equal, "<": scalars.less, "<=": scalars.at_most}
    return tests[sign](left, right)
