"""Functions of Kronecker products, written by their factors before a proof.

A product is invertible exactly where its factors are, so the formula keeps its value wherever it had one.
"""

from dataclasses import replace

from identity_search.algebra.atoms import Atoms
from identity_search.algebra.matrices.kronecker import RULES
from identity_search.algebra.matrices.scope import MatrixScope
from identity_search.algebra.matrices.variants import call_under, rewrite_calls
from identity_search.algebra.normal_form import formula_as_part
from identity_search.algebra.ring import NoNormalForm, Ring
from identity_search.algebra.scope import IndexScope
from identity_search.budget import Budget
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.expression import Formula, Node
from identity_search.ir.graph import postorder, transform
from identity_search.ir.rewrite import apply_first


def split_kronecker_calls(formula: Formula, budget: Budget, effort: int) -> Formula:
    """The formula as it is, unless the rules hold at all sizes."""
    nodes, least = postorder([formula.body]), formula.signature.least
    if not any(isinstance(node, e.MatrixCall) and node.function.startswith("tensor") for node in nodes):
        return formula

    def new_ring() -> Ring:
        return Ring(Atoms(formula.signature), budget, effort, formula.conditions)

    def change(node: Node, children: list[Node]) -> Node:
        if (call := call_under(node)) and call is not node:  # a logarithm or a sign is split too
            return rewrite_calls(node, call.operands[0], RULES, scope, [])
        copy = e.with_children(node, children)
        return apply_first(RULES, copy, scope, []) or copy

    scope = MatrixScope(IndexScope(formula_as_part(formula).axes, new_ring()), new_ring, least)
    try:
        for node in reversed(nodes):
            if isinstance(node, e.Reduction):
                scope.indices.enter(node.binder)
    except NoNormalForm:
        return formula
    [body] = transform([formula.body], change)
    return replace(formula, body=body) if all(each == least for each in scope.minima) else formula
