"""A polynomial formula in which order does not matter, as its unique sum of diagrams over the inputs.

`trace(A @ B)` and `sum(A * B.T)` both give the one diagram Σ_ij A[i,j]·B[j,i], with the weight 1.
"""

from typing import NamedTuple

from identity_search.algebra.atoms import Atoms, IndexAxis, Part
from identity_search.algebra.expander import Expander, Policy
from identity_search.algebra.ring import NoNormalForm, Ring, Value
from identity_search.algebra.workings import Stage
from identity_search.budget import Budget
from identity_search.ir.diagram import EQUAL, Expansion, labels_of
from identity_search.ir.formula.expression import Formula
from identity_search.ir.signature import Sizes
from identity_search.ir.weight import Weight

__all__ = ["PROOF_EFFORT", "NoNormalForm", "NormalForm", "as_expansion", "formula_as_part", "normal_form"]

PROOF_EFFORT = 400_000
"""A few seconds of work."""


class NormalForm(NamedTuple):
    expansion: Expansion
    minimum: Sizes
    """From these sizes on, the expansion equals the formula wherever none of its weights divides by zero."""
    stage: Stage | None = None
    """How a formula came to it."""


def normal_form(formula: Formula, budget: Budget, effort: int | None = None) -> NormalForm:
    """Raises `NoNormalForm` if there is none, or after `effort` units of work, which are the same in every run."""
    ring = Ring(Atoms(formula.signature), budget, effort, formula.conditions)
    expander = Expander(formula_as_part(formula), ring, Policy())
    value = expander.run()
    labels = labels_of(value)
    if any(label >= 0 and label in ring.atoms.definitions and not ring.atoms.link(label) for label in labels):
        raise NoNormalForm(
            "it is not a polynomial with weights made of polynomials, powers and factorials of the sizes"
        )
    if not labels <= {EQUAL, *range(len(formula.signature.inputs))}:
        raise NoNormalForm("its conditions on positions or values do not cancel, so the order matters")
    expansion = as_expansion(value)
    return NormalForm(expansion, ring.assumptions.minimum(expansion), expander.stage(value))


def formula_as_part(formula: Formula) -> Part:
    return Part(formula.body, tuple(IndexAxis(axis, axis.dim) for axis in formula.axes))


def as_expansion(value: Value) -> Expansion:
    return {diagram: Weight.of(value[diagram]) for diagram in sorted(value)}
