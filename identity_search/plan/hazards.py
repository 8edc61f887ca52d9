"""What can spoil a fast form beside cancellation: a nan, a sign under a root, a large angle, an underflow.

`cos(a - b)` becomes a sum of products of `cos(a)`, `sin(a)` and so on, whose error grows with a and not with a − b.
"""

from collections.abc import Collection, Sequence

from identity_search.ir.graph import postorder
from identity_search.ir.monoids import PROD
from identity_search.ir.tree import ONE, Tree
from identity_search.ops.arithmetic import Combine, Raised, is_constant
from identity_search.ops.entrywise import function_of, is_indicator
from identity_search.ops.folds import ComparedFold
from identity_search.ops.fourier import Fourier
from identity_search.ops.quantiles import BandQuantile
from identity_search.ops.reduction import monoid_of, selects
from identity_search.ops.scan import ChunkedScan
from identity_search.ops.solvers import Solution
from identity_search.plan.contraction import contract
from identity_search.plan.factors import (
    Factor,
    entrywise,
    number,
    on_axes,
    raise_to,
    weighted_sum,
)
from identity_search.plan.rounding import Peak, Region, gauge, product, total

_PERIODIC = ("sin", "cos")
_OF_POSITIVES = ("sqrt", "log", "log2", "log10")
_STEEP = ("exp", "power", "divide")


def nan_witnesses(region: Region, typed: Collection[Tree], is_local: bool) -> list[Tree]:
    """The arrays in which a nan or an infinity may change the formula's value in another way than the fast form's."""
    steps = postorder([region.root])
    others = (child for step in region.steps for child in step.children if child not in region.factors(step))
    keys = [key for other in others if other.entries != "boolean" for key in keys_of(other)]
    dropped = [each for each in typed if each.input is not None and each not in steps]
    atoms = [] if is_local else [each for each in region.atoms if not is_indicator(each)]
    transforms = (step for step in region.steps if isinstance(step.operation, Fourier))
    transformed = [contract([on_axes(step.children[0])], ()).tree for step in transforms]  # a sum is a quick look
    solved = [array for step in region.atoms for array in _of_solution(step, typed)]
    found = [*keys, *sorted(dropped, key=lambda each: each.key), *atoms, *transformed, *solved]
    return list(dict.fromkeys(each for each in found if each.entries == "number" and each.degree))


def _of_solution(step: Tree, typed: Collection[Tree]) -> list[Tree]:
    """It spreads a nan in its own way, and does not read the other triangle of a sum, where inf − inf is not 0."""
    if not isinstance(step.operation, Solution):
        return []
    matrix = step.children[0]
    is_sum = step.operation.triangle and matrix in typed and matrix.operation and not matrix.operation.only_moves
    return [step, matrix] if is_sum else [step]


def nan_unless_finite(arrays: Sequence[Tree]) -> Tree:
    """One number, which is 0 if all their entries are finite."""
    return weighted_sum([(0, Factor(total(gauge("peak", each) for each in arrays), ()))], ()).tree


def fold_keys(root: Tree) -> list[Tree]:
    """What the folds and quantiles below a step compare. A nan has no place among sorted keys."""
    folds = (step for step in postorder([root]) if isinstance(step.operation, ComparedFold | BandQuantile))
    relations = (child for step in folds for child in step.children if child.entries == "relation")
    keys = (key for relation in relations for key in relation.children)
    return list(dict.fromkeys(key for key in keys if key.entries == "number" and key.degree))


def signed_factors(region: Region, typed: Collection[Tree]) -> list[Tree]:
    """The factors under a root or a logarithm that the algebra has taken apart, or has cancelled against a square.

    It took their signs away, and with them the nan that a negative product has as typed.
    """
    steps = set(postorder([region.root]))
    ranks = {(function_of(step), len(step.shape)) for step in steps}
    roots = (step for step in typed if function_of(step) in _OF_POSITIVES)
    factors = [step.children[0] for step in roots if (function_of(step), len(step.shape)) not in ranks]
    found = []
    for each in factors:
        is_multiple = isinstance(each.operation, Combine) and len(each.children) == 1
        is_product = function_of(each) == "divide" or bool(each.rule and each.rule.is_entrywise)
        if each.input is not None or (each in steps and each.operation):
            found.append(each)
        elif is_multiple or (is_product and not region.is_never_negative(each)):
            factors += each.children
    signed = (each for each in set(found) if each.degree and not region.is_never_negative(each))
    return sorted(signed, key=lambda each: each.key)


def keys_of(step: Tree) -> Sequence[Tree]:
    return step.children if step.operation and step.operation.is_discontinuous else ()


def split_arguments(region: Region, typed: Collection[Tree]) -> list[Tree]:
    """The parts of an angle or an exponent that the algebra has split. Their errors are relative ones of a term."""
    found = []
    for atom in region.atoms:
        inner = [each for each in _entrywise_steps(atom) if each not in typed]
        found += [each.children[0] for each in inner if function_of(each) in _PERIODIC]
        found += [each.children[0] for each in inner if function_of(each) == "exp" and _is_imaginary(each)]
    for step in region.steps:
        if step.operation and not step.operation.is_rational(step):
            others = step.children[: 2 if isinstance(step.operation, ChunkedScan) else -1]
            exponents = (each for each in others if each.entries == "number")
            found += map(_unmasked, exponents)
    return list(dict.fromkeys(each for each in found if not _is_exact(each)))


def _unmasked(step: Tree) -> Tree:
    """Without the constant that stands in for the exponents of terms that are left out."""
    while function_of(step) == "where" and is_constant(step.children[2]) and step.children[2].children:
        step = step.children[1]
    return step


def _entrywise_steps(step: Tree) -> list[Tree]:
    """The step, and those that it comes from entry by entry."""
    found = [step]
    for each in found:
        if each.operation and each.operation.is_entrywise:
            found += [child for child in dict.fromkeys(each.children) if child not in found]
    return found


def _is_imaginary(step: Tree) -> bool:
    return any(function_of(each) == "imaginary_unit" for each in postorder([step]))


def _is_exact(step: Tree) -> bool:
    """Whether its entries are those of an input, but for their sign."""
    while step.operation:
        is_negation = isinstance(step.operation, Combine) and [w.as_fraction() for w in step.operation.weights] == [-1]
        if not (is_negation or selects(step) or step.operation.only_moves):
            return False
        step = step.children[-1 if selects(step) else 0]
    return True


def underflow_floor(region: Region, peak: Peak) -> Tree | None:
    """For a form that takes steep functions apart, so that one factor may underflow where the product would not."""
    is_steep = any(function_of(each) in _STEEP or monoid_of(each) == PROD for each in region.atoms)
    multiplies = any(len(summand) > 1 for step in region.steps for summand in region.summands(step))
    if not (is_steep and multiplies):
        return None
    growth: dict[Tree, Tree] = {}
    for step in region.members:
        terms = [product(growth[step.children[at]] for at in summand) for summand in region.summands(step)]
        if isinstance(step.operation, Raised) and terms:
            growth[step] = raise_to(Factor(terms[0], ()), step.operation.exponent).tree
        elif terms:
            growth[step] = total(dict.fromkeys(terms))
        elif step.degree and not is_indicator(step):
            growth[step] = entrywise("maximum", number(1), Factor(gauge(peak, step), ())).tree
        else:
            growth[step] = ONE
    return gauge("underflow_floor", growth[region.root])
