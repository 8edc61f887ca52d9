"""Which sizes and parts of an answer the function has names for.

After `B, T = x.shape` and `c = x - x.mean()`, the sizes are shown as B and T, and a part that is proved to equal
`x - x.mean()` is shown as c.
"""

import itertools
import math
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from identity_search.budget import Budget
from identity_search.emit.maths.fast.naming import abbreviate
from identity_search.errors import NotFound
from identity_search.ir.answer import Answer, PartName
from identity_search.ir.formula.expression import Formula, Size
from identity_search.ir.graph import postorder, transform
from identity_search.ir.meaning import meaning
from identity_search.ir.signature import MAX_INPUTS, Signature, Sizes, extents
from identity_search.ir.target import OutOfReach, Undefined
from identity_search.ir.tree import Tree, apply, with_children
from identity_search.ir.weight import Weight
from identity_search.modular.draw import POSITIVE, SIGNED, styled_inputs
from identity_search.ops.arithmetic import Addend, add_up
from identity_search.ops.contraction import Rule
from identity_search.ops.reduction import Centre
from identity_search.verify.oracles.reference import reference_value
from identity_search.verify.oracles.reference_work import ReferenceWork
from identity_search.verify.precise.number import to_floats
from identity_search.verify.proof.prove import prove_formulas
from identity_search.verify.values.sizes import at_least

_SIDE = 3
"""On shorter axes, too many different arrays agree."""
_MOST_SECONDS = 0.1
"""The estimated time that one sample of a part may take. A name is not worth more."""


def name_sizes(signature: Signature, variables: Mapping[str, Formula], made_up: Collection[str]) -> tuple[str, ...]:
    """The `Source.size_names`. Only the dimensions whose names were `made_up`, and not by the user, get others."""
    integers = {dim for _, dim in signature.integers}
    free = [dim for dim, name in enumerate(signature.dims) if name in made_up and dim not in integers]
    taken = {name for dim, name in enumerate(signature.dims) if dim not in free}
    taken.update(each.name for each in signature.inputs)
    names: dict[int, str] = {}
    for name, value in variables.items():
        is_number = not (value.axes or value.unit_axes)
        if is_number and isinstance(size := value.body, Size) and size.dim in free and name not in taken:
            names.setdefault(size.dim, name)
    taken.update(variables, signature.dims)
    spare = (name for name in itertools.chain("mpqrs", map("n{}".format, itertools.count(1))) if name not in taken)
    for dim in free:
        if dim not in names and signature.dims[dim] in names.values():  # the function's n is another size than ours
            names[dim] = next(spare)
    shown = tuple(names.get(dim, name) for dim, name in enumerate(signature.dims))
    return () if shown == signature.dims else shown


def name_parts(answer: Answer, variables: Mapping[str, Formula], budget: Budget) -> Answer:
    """With its `part_names`. Samples pick out the pairs of a part and a variable that are worth a proof."""
    taken = {*answer.shown_signature.dims, *(each.name for each in answer.signature.inputs)}
    unused = {name: each for name, each in variables.items() if each.body.has_input and name not in taken}
    if not (unused and answer.check.sizes):
        return answer
    sizes = min(answer.check.sizes, key=lambda sizes: sum(abs(size - _SIDE) for size in sizes))
    least = tuple(map(max, zip(*(each.minimum for each in (answer, *answer.others)), strict=True)))
    sample = cache(lambda formula: _sample(formula, sizes, budget))

    def are_equal(variable: Formula, part: Formula) -> bool:
        if not np.allclose(sample(variable), sample(part), equal_nan=True) or np.isnan(sample(part)).all():
            return False
        proof = prove_formulas(variable, part, budget)
        return proof.holds and at_least(least, proof.minimum or ())

    found = []
    with suppress(NotFound):  # if time runs out, the answer does without
        for step in abbreviate(answer).named_steps:
            alike = [name for name, each in unused.items() if each.signature.result == step.shape]
            is_in_recurrence = any((each.input or 0) >= MAX_INPUTS for each in postorder([step]))
            if alike and not is_in_recurrence:
                part = meaning(transform([step], _centre_as_mean)[0], answer.signature)
                if name := next((name for name in alike if are_equal(unused[name], part)), None):
                    found.append(PartName(name, str(step.key)))
                    del unused[name]
    return replace(answer, part_names=tuple(found))


def _centre_as_mean(step: Tree, children: list[Tree]) -> Tree:
    if not isinstance(centre := step.operation, Centre):
        return with_children(step, children)
    total = apply(Rule(centre.operands, centre.result), *children)
    count = math.prod((Weight.size(step.dims[letter]) for letter in centre.summed), start=Weight.of(1))
    return add_up([Addend(count**-1, total, centre.result)], centre.result, step)


def _sample(formula: Formula, sizes: Sizes, budget: Budget) -> NDArray[Any]:
    """Its values on two inputs, which are the same for all formulas. They are nan where there are none."""
    rng, signature = np.random.default_rng(0), formula.signature
    values = np.full((2, *extents(signature.result, sizes)), math.nan, complex)
    for place, style in enumerate((SIGNED, POSITIVE) if ReferenceWork(formula).seconds(sizes) < _MOST_SECONDS else ()):
        inputs = styled_inputs(signature, sizes, rng, style)
        with suppress(Undefined, OutOfReach):
            values[place] = to_floats(reference_value(formula, inputs, sizes, budget))
    return values
