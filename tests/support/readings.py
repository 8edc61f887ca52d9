"""The value of what the reader made, to compare with what Python computes."""

from identity_search.precise.number import rounded
from identity_search.target.reference import reference_value


def is_covered(formula, sizes):
    """Whether the reading claims anything at these sizes."""
    return all(length.at(sizes) >= 0 for length in formula.conditions)


def graph_value(formula, values, sizes):
    """`values` holds the inputs by name."""
    return rounded(reference_value(formula, [values[each.name] for each in formula.signature.inputs], sizes))
