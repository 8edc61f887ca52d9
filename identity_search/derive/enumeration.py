"""The steps for a sum over all states, and for the choice between two such sums, given the programs of their parts."""

import math
from collections.abc import Sequence
from dataclasses import replace

from identity_search.algebra.ring import NoNormalForm
from identity_search.algebra.scope import IndexScope
from identity_search.ir.cost import Cost
from identity_search.ir.formula.enumeration import Enumerated, States
from identity_search.ir.graph import postorder, transform
from identity_search.ir.length import MAX_DIMS, Length
from identity_search.ir.tree import Tree, apply, with_children
from identity_search.ops.enumeration import Branch, OverStates, State, state_of
from identity_search.ops.repair import Expanded
from identity_search.plan.factors import Factor, all_nodes, apply_operation, dims_of, is_well_formed, weighted_sum


def state_step(states: States, scope: IndexScope) -> Factor:
    denominator = math.lcm(*(each.denominator for each in states.values))
    numerators = tuple(int(each * denominator) for each in states.values)
    nodes = tuple(map(scope.new_node, states.shape))
    state = apply_operation(
        State, [], nodes, scope.dims, numerators=numerators, denominator=denominator, level=states.level
    )
    has_spare_dimension = len(scope.least) < MAX_DIMS
    if not (is_well_formed(state.tree) and has_spare_dimension):
        raise NoNormalForm("the states of its noise cannot be listed")
    return state


def sum_step(node: Enumerated, body: Factor, scope: IndexScope) -> Factor:
    """The body is as typed, and gets no filter."""

    def unmark(step: Tree, children: list[Tree]) -> Tree:
        return children[0] if isinstance(step.operation, Expanded) else with_children(step, children)

    body = body._replace(tree=transform([body.tree], unmark)[0])
    return apply_operation(OverStates, [state_step(node.states, scope), body], body.nodes, is_log=node.is_log)


def branch_step(test: Factor, sides: Sequence[Factor]) -> Factor:
    nodes = all_nodes(sides)
    first, second = (weighted_sum([(1, each)], nodes, dims_of(sides)) for each in sides)
    pair = [Factor(_with_rival(one.tree, other.tree), nodes) for one, other in ((first, second), (second, first))]
    return apply_operation(Branch, [test, *pair], nodes)


def _with_rival(side: Tree, other: Tree) -> Tree:
    """If each side runs over one vector, and both have as many values, the cost is that of the shorter."""
    own, rivals = ([step for step in postorder([each]) if _lacks_rival(step)] for each in (side, other))
    shapes, other_shapes = ({step.children[0].shape for step in each} for each in (own, rivals))
    counts = {len(state_of(step.children[0]).numerators) for step in (*own, *rivals)}
    if len(counts) != 1 or any([len(shape) for shape in each] != [1] for each in (shapes, other_shapes)):
        return side
    rival = Length.of(other_shapes.pop()[0])

    def change(step: Tree, children: list[Tree]) -> Tree:
        if step in own and isinstance(step.operation, OverStates):
            return apply(replace(step.operation, rival=rival), *children, shape=step.shape)
        return with_children(step, children)

    return transform([side], change)[0]


def _lacks_rival(step: Tree) -> bool:
    return isinstance(step.operation, OverStates) and step.operation.rival is None


def noises_visited(cost: Cost) -> int:
    """The most whose states one term of the cost runs over together."""
    return max((sum("exponential" in scale.kind for scale in order) for order in cost.orders), default=0)
