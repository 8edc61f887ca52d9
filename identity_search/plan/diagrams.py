"""From a sum of diagrams to the terms of an answer, and their program.

The diagram Σ_ijk A[i,j]·B[j,k] gives one term, and the program `(ones @ A) @ (B @ ones)`.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from identity_search.budget import Budget
from identity_search.ir.answer import Term
from identity_search.ir.diagram import Diagram, Expansion, Piece, node_dims
from identity_search.ir.inequalities import Affine
from identity_search.ir.length import MAX_DIMS
from identity_search.ir.rewrite import Trace, rule_names
from identity_search.ir.signature import Signature, Sizes
from identity_search.ir.tree import Tree, leaf
from identity_search.ir.weight import Weight
from identity_search.plan.contraction import Contractor
from identity_search.plan.factors import Factor, weighted_sum
from identity_search.plan.linked_pieces import LinkPlanner
from identity_search.plan.placed_links import Operands, place_link
from identity_search.plan.program import Frame, Summand, as_term, assemble_program
from identity_search.plan.sharing import plan_pieces
from identity_search.plan.timing import Timer

AVERAGED_FROM = 5
"""Where a weight divides by this power of the sizes, sums are divided as they are formed. n⁵ overflows a float32 once
n is in the tens of millions, and lower powers are shorter to read as they are."""


class Plan(NamedTuple):
    terms: tuple[Term, ...]
    program: Tree
    rules: tuple[str, ...] = ()
    """The names of the peepholes that were applied."""


def plan(
    expansion: Expansion,
    signature: Signature,
    typical: Sizes,
    budget: Budget,
    operands: Operands | None = None,
    known: Sequence[Affine] = (),
    timer: Timer | None = None,
) -> Plan:
    """One term for each diagram, at the lowest order of cost for the typical sizes, with work shared between them.

    Without `operands`, the atoms are the inputs. No form in `known` is negative.
    """
    operands = operands or Operands({label: leaf(label, each.shape) for label, each in enumerate(signature.inputs)}, {})
    maker = Contractor(signature.inputs, operands.symmetric)
    pieces = sorted({piece for each in expansion for piece in each})
    planned = _pieces(pieces, operands, signature, timer or Timer(signature, typical), maker, known, budget)
    summands = []
    for diagram in sorted(expansion, key=lambda diagram: (-len(diagram), diagram)):
        budget.tick()
        factors = [factor for piece in diagram for factor in planned.get(piece, ())]
        conditions = tuple(dict.fromkeys(factor for factor in factors if factor.tree.entries == "boolean"))
        frame = Frame(tuple(piece.edges[0] for piece in diagram if piece not in planned), conditions)
        summands.append((diagram, Summand(expansion[diagram], tuple(f for f in factors if f not in conditions), frame)))
    terms = tuple(as_term(summand, signature.result, maker) for _, summand in summands)
    if any(-weight.degree() >= AVERAGED_FROM for weight in expansion.values()):
        summands = [(diagram, _with_means(summand, diagram, planned)) for diagram, summand in summands]
    trace: Trace = []
    program = assemble_program([summand for _, summand in summands], signature.result, trace)
    return Plan(terms, program, rule_names(trace))


def _pieces(
    pieces: Sequence[Piece],
    operands: Operands,
    signature: Signature,
    timer: Timer,
    maker: Contractor,
    known: Sequence[Affine],
    budget: Budget,
) -> dict[Piece, list[Factor]]:
    """Factors for each piece but the diagonals and triangles of the result."""

    def is_plain(label: int) -> bool:
        return label < 0 or (label in operands.trees and operands.trees[label].entries == "number")

    typical = timer.sizes
    sparse = {label for label, tree in operands.trees.items() if timer.lowering.has_pattern(tree)}
    plain = [p for p in pieces if p.dims and all(is_plain(label) and label not in sparse for label, _ in p.edges)]
    planned = {
        piece: [factor]
        for piece, factor in plan_pieces(plain, operands.trees, signature.result, typical, maker, budget).items()
    }
    link_planner = LinkPlanner(maker, timer, known, budget)
    for piece in sorted(pieces, key=lambda piece: -len(piece.dims)):  # small pieces then reuse the steps of large ones
        if piece not in planned and (piece.dims or piece.edges[0][0] >= 0):
            dims = node_dims(piece.dims, signature.result)
            factors = [
                maker.place(operands.trees[label], nodes) for label, nodes in piece.edges if label in operands.trees
            ]
            links = [each for edge in piece.edges if (each := place_link(edge, operands, maker.place))]
            planned[piece] = link_planner.plan(dims, factors, links)
    return planned


def _with_means(summand: Summand, diagram: Diagram, planned: dict[Piece, list[Factor]]) -> Summand:
    weight, means = summand.weight, {}
    for piece in diagram:
        match planned.get(piece):
            case [factor] if (
                factor.tree.entries == "number" and all(dim < MAX_DIMS for dim in piece.dims) and piece.dims
            ):
                count = math.prod(map(Weight.size, piece.dims), start=Weight.of(1))
                weight, means[factor] = weight * count, weighted_sum([(count**-1, factor)], factor.nodes)
    return Summand(weight, tuple(means.get(factor, factor) for factor in summand.factors), summand.frame)
