"""A maximum or a minimum over a range that moves, by a running extreme, by blocks, by a sort or by groups.

max_{j ≥ i} x[j] is an n×n array as typed, and one `SpanExtreme` here.
"""

from identity_search.algebra.atoms import IndexAxis, Part
from identity_search.algebra.expander import Expander, Policy
from identity_search.algebra.extremes import EXTREMES, Extreme
from identity_search.algebra.normal_form import PROOF_EFFORT
from identity_search.algebra.ring import NoNormalForm
from identity_search.algebra.scope import IndexScope
from identity_search.derive.form import Derivation, Setting, Solver
from identity_search.derive.solved_atoms import SolvedAtoms
from identity_search.ir.answer import Term
from identity_search.ir.diagram import flatten_pieces, labels_of, node_dims
from identity_search.ir.formula.scalars import conjunction
from identity_search.ir.rewrite import Trace, apply_first
from identity_search.ir.weight import Weight
from identity_search.plan.contraction import Contractor
from identity_search.plan.factors import Factor, as_number, weighted_sum
from identity_search.plan.fast_sums import extreme_through_links
from identity_search.plan.placed_links import Operands, link_nodes, place_link


def fast_extreme(part: Part, setting: Setting, solve: Solver) -> Derivation | None:
    """None if the part is no extreme, or if no routine takes it."""
    if not (extreme := Extreme.of(part.node)):
        return None
    trace: Trace = []
    try:
        if (simpler := apply_first(EXTREMES, part.node, IndexScope(part.axes, setting.ring()), trace)) is not None:
            return solve(part._replace(node=simpler)).after(trace)
        return _through_links(extreme, part, setting, solve) if extreme.tests else None
    except NoNormalForm:
        return None


def _through_links(extreme: Extreme, part: Part, setting: Setting, solve: Solver) -> Derivation | None:
    ring, axes = setting.ring(PROOF_EFFORT), (*part.axes, IndexAxis(extreme.along, extreme.along.dim))
    tests = Part(conjunction(extreme.tests), axes)
    value = Expander(tests, ring, Policy(order="kept")).run()
    if list(map(Weight.of, value.values())) != [Weight.of(1)]:
        return None
    summed, edges = flatten_pieces(*value)
    solved, dims = SolvedAtoms(ring, solve), node_dims((), tests.shape)
    for label in sorted(labels_of(value)):
        solved.add(label)
    operands, maker = Operands(solved.trees, solved.links), Contractor(setting.signature.inputs)
    links = [link for edge in edges if (link := place_link(edge, operands, maker.place))]
    own = {node: axis for node, axis in zip(dims, axes, strict=True) if axis.variable in extreme.body.free}
    *nodes, along = dims
    if summed or len(links) < len(edges) or along not in own:
        return None
    body = solve(Part(extreme.body, tuple(own.values())))
    terms = as_number(Factor(body.program, tuple(own)))
    for stays in sorted({node for link in links for node in link_nodes(link)} - set(own)):
        if found := extreme_through_links(along, stays, links, terms, dims, extreme.monoid):
            program = weighted_sum([(1, found)], tuple(nodes), dims).tree
            form = Derivation((Term(Weight.of(1), (program,)),), program, ring.assumptions.minimum({}))
            return form.built_on([body, *solved.parts.values()])
    return None
