"""From a sum of diagrams to the terms of an answer."""

from identity_search.budget import Budget
from identity_search.model.answer import Term
from identity_search.model.diagram import EQUAL, Edge, Expansion
from identity_search.model.signature import Shape, Signature, Sizes
from identity_search.model.tree import Tree, apply, leaf
from identity_search.plan.contraction import Contractor, Factor, make_rule
from identity_search.plan.sharing import plan_pieces


def plan_terms(expansion: Expansion, signature: Signature, typical: Sizes, budget: Budget) -> tuple[Term, ...]:
    """One term for each diagram, at the lowest order of cost for the typical sizes, with work shared between them."""
    maker = Contractor(signature.inputs)
    pieces = {piece for diagram in expansion for piece in diagram}
    planned = plan_pieces([piece for piece in pieces if piece.dims], signature, typical, maker, budget)
    for piece in pieces:
        label, nodes = piece.edges[0]
        if not piece.dims and label >= 0:
            planned[piece] = maker.place(leaf(label, signature.inputs[label].shape), nodes)

    terms = []
    for diagram in sorted(expansion, key=lambda diagram: (-len(diagram), diagram)):
        budget.tick()
        factors = [planned[piece] for piece in diagram if piece in planned]
        trees = [factor.tree for factor in factors if not factor.nodes]
        if signature.result:
            relations = [piece.edges[0] for piece in diagram if piece not in planned]
            trees.append(_array([factor for factor in factors if factor.nodes], relations, signature.result, maker))
        terms.append(Term(expansion[diagram], tuple(trees)))
    return tuple(terms)


def _array(factors: list[Factor], relations: list[Edge], shape: Shape, maker: Contractor) -> Tree:
    """The product of factors on the result's axes, masked, repeated and put on diagonals as the relations say."""
    dims = {~axis: dim for axis, dim in enumerate(shape)}
    roots = {nodes[1]: nodes[0] for label, nodes in relations if label == EQUAL}

    def spread(factor: Factor, nodes: tuple[int, ...]) -> Factor:
        if factor.nodes == nodes:
            return factor
        return Factor(
            apply(make_rule([factor.nodes], nodes), factor.tree, shape=tuple(map(dims.__getitem__, nodes))), nodes
        )

    whole = maker.product(factors, dims)
    for label, pair in relations:
        if label != EQUAL:
            whole = maker.mask(spread(whole, tuple(dict.fromkeys(whole.nodes + pair))), (label, pair))
    return spread(whole, tuple(roots.get(node, node) for node in dims)).tree
