"""Terms that a grammar cannot build, judged from the signatures of its rules.

For trace(A) and a grammar in which no rule takes a diagonal, the term Σ_i A[i,i] comes back.

Different diagrams are linearly independent, so a sum of trees equals a target only if each diagram of the target is
the diagram of a product of trees.
"""

from collections import defaultdict

from identity_search.ir.diagram import EQUAL, Diagram, Expansion, flatten_pieces
from identity_search.ir.signature import Signature
from identity_search.ops.grammar import Grammar


def beyond_grammar(expansion: Expansion, signature: Signature, grammar: Grammar) -> Diagram | None:
    """The smallest term that is provably out of reach. None does not promise that every term is within it."""
    if any(rule.where for rule in grammar.rules):
        return None  # trees with conditions on order are not independent, so the argument above fails
    # The indices of each step of a tree are the bags of a tree decomposition of its diagram.
    steps = [len(rule.letters) for rule in grammar.rules] + [len(declared.shape) for declared in signature.inputs]
    width = max(steps) - 1
    # Only a letter that is repeated within one array makes two indices of an array equal.
    diagonals = any(len(set(axes)) < len(axes) for rule in grammar.rules for axes in (*rule.operands, rule.result))
    for diagram in sorted(expansion, key=lambda diagram: (sum(len(piece.edges) for piece in diagram), diagram)):
        if (not diagonals and _has_diagonal(diagram)) or _is_wider(diagram, len(signature.result), width):
            return diagram
    return None


def _has_diagonal(diagram: Diagram) -> bool:
    return any(label == EQUAL or len(set(nodes)) < len(nodes) for piece in diagram for label, nodes in piece.edges)


def _is_wider(diagram: Diagram, axes: int, width: int) -> bool:
    """Whether some minor has only degrees above `width`, which proves a higher treewidth. Exact up to width 2."""
    neighbours: dict[int, set[int]] = defaultdict(set)
    for clique in [tuple(~axis for axis in range(axes)), *(nodes for _, nodes in flatten_pieces(diagram)[1])]:
        for node in clique:
            neighbours[node] |= set(clique) - {node}
    while neighbours:
        node = min(neighbours, key=lambda node: len(neighbours[node]))
        around = neighbours.pop(node)
        if len(around) > width:
            return True
        for other in around:
            neighbours[other].remove(node)
        if around:
            heir = min(around, key=lambda other: len(neighbours[other] & around))
            for other in around - {heir}:
                neighbours[other].add(heir)
                neighbours[heir].add(other)
    return False
