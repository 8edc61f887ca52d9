"""From an answer to the trees that a scorer is trained on: one for each connected product in it.

sum(A @ B) gives one tree in the grammar's rules, which sums one index at a time from an end of the chain.
An answer's own trees are planned to share work, so similar products can come out quite unlike. Here each is built by
itself and in one manner, whether it was searched for or derived.
"""

from collections import Counter
from functools import reduce

from identity_search.budget import Budget
from identity_search.ir.answer import Answer
from identity_search.ir.diagram import Piece, expand_terms, members, node_dims
from identity_search.ir.graph import postorder
from identity_search.ir.signature import Signature
from identity_search.ir.tree import Tree, is_of_rules, leaf
from identity_search.ir.weight import Weight
from identity_search.ops.grammar import Grammar
from identity_search.plan.contraction import Contractor
from identity_search.plan.elimination import Graph
from identity_search.plan.express import express

MAX_TERMS = 200
"""Of a longer answer, this many terms are taken, evenly spaced."""
MAX_STARTS = 6
"""How many indices are tried as the first to sum. A chain has two ends, and in a cycle all are much alike."""


def lesson(answer: Answer, grammar: Grammar, budget: Budget) -> list[Tree]:
    """The trees to learn from an answer. Those that the grammar cannot express are left out."""
    signature = answer.signature
    maker = Contractor(signature.inputs)
    terms = answer.terms[:: 1 + len(answer.terms) // (MAX_TERMS + 1)]
    trees = []
    for tree in filter(is_of_rules, dict.fromkeys(tree for term in terms for tree in term.factors)):
        budget.tick()
        pieces = [piece for diagram in expand_terms(signature.inputs, [(Weight.of(1), [tree])]) for piece in diagram]
        for spellings in [_spellings(piece, signature, maker) for piece in pieces if piece.dims] or [[tree]]:
            if expressed := [each for spelling in spellings if (each := express(spelling, grammar))]:
                trees.append(min(expressed, key=_length))
    return [tree for tree in trees if tree.rule]


def _length(tree: Tree) -> tuple[int, int, int]:
    parts = postorder([tree])
    return len(parts), sum(part.degree for part in parts), tree.key


def _spellings(piece: Piece, signature: Signature, maker: Contractor) -> list[Tree]:
    starts = _cheapest(Graph.of(piece, len(signature.result)))
    starts = starts[:: 1 + len(starts) // (MAX_STARTS + 1)]
    return [_spell_piece(piece, signature, maker, start, way) for start in starts for way in (1, -1)]


def _cheapest(graph: Graph) -> list[int]:
    loops = {node: graph.loops(node).bit_count() for node in members(graph.left)}
    fewest = min(loops.values())
    return [node for node, count in loops.items() if count == fewest]


def _spell_piece(piece: Piece, signature: Signature, maker: Contractor, start: int, way: int) -> Tree:
    """Sum the cheapest node each time, the one met last, so that one operand grows at one end. `way` breaks ties."""
    dims = node_dims(piece.dims, signature.result)
    entries = Counter(
        maker.place(leaf(label, signature.inputs[label].shape), nodes) for label, nodes in piece.edges if label >= 0
    )
    factors = [reduce(lambda *pair: maker.product(pair, dims), [entry] * count) for entry, count in entries.items()]
    relations = [edge for edge in piece.edges if edge[0] < 0]
    graph, met = Graph.of(piece, len(signature.result)), {start: 1}
    while graph.left:
        node = max(_cheapest(graph), key=lambda node: met.get(node, 0))
        touching = [factor for factor in factors if node in factor.nodes]
        summed = maker.eliminate(node, touching, [edge for edge in relations if node in edge[1]], dims)
        factors = [*(factor for factor in factors if node not in factor.nodes), summed]
        relations = [edge for edge in relations if node not in edge[1]]
        for other in list(members(graph.near[node] | graph.ordered[node]))[::way]:
            met.setdefault(other, len(met) + 1)
        graph = graph.without(node)
    return maker.product(factors, dims).tree
