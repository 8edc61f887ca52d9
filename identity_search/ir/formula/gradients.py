"""What a formula says of its gradient beside its value: where that is stopped, and who gets it at a tie."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias, cast

from identity_search.ir.formula import expression as e
from identity_search.ir.formula.called import Called
from identity_search.ir.formula.expression import Formula, Node
from identity_search.ir.formula.fault import Fault
from identity_search.ir.graph import transform

Tie: TypeAlias = Literal["first", "second", "halves"]


class Detached(e.Entry):
    """An entry of an input, through which no gradient flows. The algebra takes it for one of another array."""

    is_arithmetic = False

    @property
    def label(self) -> Hashable:
        return "Detached", self.array


@dataclass(frozen=True, eq=False)
class Tied(e.Call):
    """A `maximum` or a `minimum` that says which argument gets the gradient where the two are equal."""

    tie: Tie

    @property
    def label(self) -> Hashable:
        return self.function, self.tie


def stop_gradient(node: Node, copies: dict[Node, Node]) -> Node:
    """The same value, with each entry of an input `Detached`. `copies` has the nodes that have been done before.

    `sum(x[i] * y[i] for i in range(n) if x[i] > 0)` becomes `sum(detach(x)[i] * detach(y)[i] ... if x[i] > 0)`: the
    algebra can still take the sum apart, and a comparison has no gradient to stop.
    """
    if node not in copies:
        if not node.has_input or node.is_condition or node.smoothness == "jumps" or isinstance(node, Detached):
            copies[node] = node
        elif isinstance(node, e.Previous):
            raise Fault("this stops the gradient of a value that a loop carries on, which cannot be read")
        elif isinstance(node, e.Entry) and isinstance(node.array, int):
            copies[node] = Detached(node.array, node.indices, node.of_complex)
        elif isinstance(node, Called):
            operands = tuple(stop_gradient(each, copies) for each in node.operands)
            copies[node] = replace(node, body=stop_gradient(node.body, copies), operands=cast(Any, operands))
        else:
            copies[node] = e.with_children(node, [stop_gradient(child, copies) for child in node.children])
    return copies[node]


def values_only(formula: Formula) -> Formula:
    """Without all that only matters to a gradient or to floats, so that a proof sees `x - detach(x)` as 0."""

    def change(node: Node, children: list[Node]) -> Node:
        node = e.with_children(node, children)
        if isinstance(node, Called):
            return e.Array(node.axes, node.body)
        if isinstance(node, Detached):
            return e.Entry(node.array, node.indices, node.of_complex)
        if e.is_fold(node) and node.tie != "shared":
            return replace(node, tie="shared")
        if node.label == "nonempty":
            return children[1]
        return e.Call(node.function, node.arguments) if isinstance(node, Tied) else node

    [body] = transform([formula.body], change)
    return formula if body is formula.body else replace(formula, body=body)
