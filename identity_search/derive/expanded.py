"""The derivation that an expansion gives: its atoms are solved in turn, and its diagrams are planned over them.

For sum(exp(x))², the atom exp(x) gets its own program first, and the plan then sums that array and squares the sum.
"""

from dataclasses import replace

from identity_search.algebra.atoms import Part, Ramp
from identity_search.algebra.centring import Centring
from identity_search.algebra.normal_form import as_expansion
from identity_search.algebra.ring import Ring, Value, has_both_signs
from identity_search.derive.form import Derivation, Setting, Solver, greatest
from identity_search.derive.solved_atoms import SolvedAtoms
from identity_search.errors import InternalError
from identity_search.ir.diagram import EQUAL, Expansion, labels_of
from identity_search.ir.inequalities import Affine
from identity_search.ir.length import Length
from identity_search.ir.links import Constraint, Decay, Gates
from identity_search.ir.signature import Shape
from identity_search.ir.tree import Tree
from identity_search.plan.diagrams import plan
from identity_search.plan.placed_links import Operands

LEAST_RISK = 1.1
"""An expansion that gains less than this is not worth being another form than the one typed."""


def cancelling_risk(terms: int) -> float:
    """Terms of both signs lose digits about in proportion to their number. A form 6 times as fast is taken anyway."""
    return min(1.4 + terms / 10, 6.0)


def is_ordered(value: Value, ring: Ring) -> bool:
    definitions = ring.atoms.definitions
    return any(
        label < EQUAL or isinstance(definitions.get(label), Constraint | Ramp | Decay | Gates)
        for label in labels_of(value)
    )


def centred_program(expansion: Expansion, setting: Setting) -> Tree | None:
    """The program for an expansion over the inputs, if centring changes it."""
    ring, shape = setting.ring(), setting.signature.result
    value = Centring(ring, shape).centre_atoms(dict(expansion))
    return None if value == expansion else plan_expansion(value, shape, ring, setting, no_parts).program


def no_parts(part: Part) -> Derivation:
    raise InternalError("an expansion over the inputs has an atom that is a part of a formula")


def plan_expansion(value: Value, shape: Shape, ring: Ring, setting: Setting, solve: Solver) -> Derivation:
    solved = SolvedAtoms(ring, solve)
    for label in sorted(labels_of(value)):
        solved.add(label)
    expansion, signature = as_expansion(value), replace(setting.signature, result=shape)
    symmetric = frozenset(tree for label, tree in solved.trees.items() if ring.atoms[label].symmetric)
    minimum = greatest([ring.assumptions.minimum(expansion), *(each.minimum for each in solved.parts.values())])
    known = [*ring.known, *(Affine({}, Length.of(dim) - size) for dim, size in enumerate(minimum))]
    with setting.budget.phase("plan"):
        terms, program, rules = plan(
            expansion,
            signature,
            setting.typical,
            setting.budget,
            Operands(solved.trees, solved.links, symmetric),
            known,
            setting.timer,
        )
    cancels = has_both_signs(value)
    risk = cancelling_risk(len(value)) if cancels else LEAST_RISK
    has_order = is_ordered(value, ring) or any(each.is_ordered for each in solved.parts.values())
    own = Derivation(terms, program, minimum, risk, cancels, has_order, rules=rules)
    return replace(own, atoms=tuple(solved.trees.values())).built_on(solved.parts.values())
