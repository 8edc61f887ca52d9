"""A fold over a range that moves, by a scan, by blocks, by a sort or by groups.

max_{j ≥ i} x[j] is an n×n array as typed, and one `SpanFold` here.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from identity_search.algebra.atoms import IndexAxis, Part
from identity_search.algebra.expander import Expander, Policy
from identity_search.algebra.folds import Fold
from identity_search.algebra.guards import Guards
from identity_search.algebra.normal_form import PROOF_EFFORT
from identity_search.algebra.ring import NoNormalForm
from identity_search.algebra.scope import IndexScope
from identity_search.derive.form import Derivation, Setting, Solver
from identity_search.derive.gated_folds import gated_fold
from identity_search.derive.solved_atoms import SolvedAtoms
from identity_search.ir.answer import Term
from identity_search.ir.diagram import flatten_pieces, labels_of, node_dims
from identity_search.ir.formula.expression import Index, Node
from identity_search.ir.formula.scalars import conjunction
from identity_search.ir.weight import Weight
from identity_search.plan.contraction import Contractor
from identity_search.plan.factors import Factor, as_boolean, as_number, weighted_sum
from identity_search.plan.fast_sums import fold_through_links
from identity_search.plan.placed_links import Operands, PlacedLink, place_link


class LinkedLoop(NamedTuple):
    along: Index
    tests: Sequence[Node]
    body: Node
    routine: Callable[[int, int, Sequence[PlacedLink], Sequence[Factor], Mapping[int, int]], Factor | None]
    """It gets the node of the loop, the node that stays, the links, perhaps a mask and the terms, and the dims."""


def fast_fold(part: Part, setting: Setting, solve: Solver) -> Derivation | None:
    """For a fold to which no law applies. None if no routine takes it."""
    scope = IndexScope(part.axes, setting.ring())
    fold = Fold.of(part.node, scope)
    routine = partial(fold_through_links, monoid=fold.monoid, tie=fold.tie)
    loop = LinkedLoop(fold.along, fold.tests, fold.body, routine)
    return by_routine(loop, scope, setting, solve) or gated_fold(fold, scope, setting, solve)


def by_routine(loop: LinkedLoop, scope: IndexScope, setting: Setting, solve: Solver) -> Derivation | None:
    """Along the first index that the tests read and the body does not, for which the routine takes them."""
    for axis in scope.axes:
        if axis.variable not in loop.body.free and any(axis.variable in test.free for test in loop.tests):
            try:
                if found := _through_links(loop, axis.variable, scope, setting, solve):
                    return found
            except NoNormalForm:
                continue
    return None


def _through_links(
    loop: LinkedLoop, stays: Index, scope: IndexScope, setting: Setting, solve: Solver
) -> Derivation | None:
    """The tests on the index that stays become links, and the others a mask."""
    ring, axes = setting.ring(PROOF_EFFORT), (*scope.axes, IndexAxis(loop.along, loop.along.dim))
    tests = Part(conjunction(test for test in loop.tests if stays in test.free), axes)
    value = Expander(tests, ring, Policy(order="kept")).run()
    if list(map(Weight.of, value.values())) != [Weight.of(1)]:
        return None
    summed, edges = flatten_pieces(*value)
    solved, dims = SolvedAtoms(ring, solve), node_dims((), tests.shape)
    for label in sorted(labels_of(value)):
        solved.add(label)
    operands, maker = Operands(solved.trees, solved.links), Contractor(setting.signature.inputs)
    links = [link for edge in edges if (link := place_link(edge, operands, maker.place))]
    if summed or len(links) < len(edges):
        return None
    nodes, forms = dict(zip((axis.variable for axis in axes), dims, strict=True)), []

    def operand(node: Node) -> Factor:
        own = [axis for axis in axes if axis.variable in node.free or axis.variable is loop.along]
        forms.append(solve(Part(node, tuple(own))))
        return Factor(forms[-1].program, tuple(nodes[axis.variable] for axis in own))

    masks = tuple(test for test in loop.tests if stays not in test.free)
    arrays = [as_boolean(operand(conjunction(masks)))] if masks else []
    arrays.append(as_number(operand(Guards(scope, follows_order=True).add_guards(loop.body, masks, is_deep=False))))
    if not (found := loop.routine(nodes[loop.along], nodes[stays], links, arrays, dims)):
        return None
    program = weighted_sum([(1, found)], tuple(dims)[:-1], dims).tree
    form = Derivation((Term(Weight.of(1), (program,)),), program, ring.assumptions.minimum({}))
    return form.built_on([*forms, *solved.parts.values()])
