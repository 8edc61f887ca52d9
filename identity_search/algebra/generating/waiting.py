from identity_search.algebra.ring import NoNormalForm
from identity_search.ir.formula.expression import Node


def power_entry(*parts: Node) -> Node:
    raise NoNormalForm("it has a power of a matrix")


power_times = power_entry
