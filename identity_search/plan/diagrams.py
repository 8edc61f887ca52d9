"""From a sum of diagrams to the terms of an answer, and their program."""

from typing import NamedTuple

from identity_search.budget import Budget
from identity_search.model.answer import Term
from identity_search.model.diagram import Expansion
from identity_search.model.signature import Signature, Sizes
from identity_search.model.tree import Tree, leaf
from identity_search.plan.contraction import Contractor
from identity_search.plan.program import Frame, Summand, as_term, assembled
from identity_search.plan.sharing import plan_pieces


class Plan(NamedTuple):
    terms: tuple[Term, ...]
    program: Tree


def plan(expansion: Expansion, signature: Signature, typical: Sizes, budget: Budget) -> Plan:
    """One term for each diagram, at the lowest order of cost for the typical sizes, with work shared between them."""
    maker = Contractor(signature.inputs)
    pieces = {piece for diagram in expansion for piece in diagram}
    planned = plan_pieces([piece for piece in pieces if piece.dims], signature, typical, maker, budget)
    for piece in pieces:
        label, nodes = piece.edges[0]
        if not piece.dims and label >= 0:
            planned[piece] = maker.place(leaf(label, signature.inputs[label].shape), nodes)
    summands = []
    for diagram in sorted(expansion, key=lambda diagram: (-len(diagram), diagram)):
        budget.tick()
        factors = tuple(planned[piece] for piece in diagram if piece in planned)
        frame = Frame(tuple(piece.edges[0] for piece in diagram if piece not in planned))
        summands.append(Summand(expansion[diagram], factors, frame))
    terms = tuple(as_term(summand, signature.result, maker) for summand in summands)
    return Plan(terms, assembled(summands, signature.result))
