"""Programs that differ from a given one in one detail of one step."""

from contextlib import suppress
from dataclasses import fields, replace

from identity_search.ir.graph import postorder
from identity_search.ir.length import Length
from identity_search.ir.tree import apply, with_children
from identity_search.ir.weight import Weight
from identity_search.ops.arithmetic import Raised

_NEIGHBOURS = [
    ("<", "<="),
    (">", ">="),
    ("==", "<="),
    ("less", "at_most"),
    ("maximum", "minimum"),
    ("equal", "at_most"),
]


def changed_values(value):
    """An end moved by one, a flipped comparison, or a weight with another sign or size."""
    if isinstance(value, Length):
        yield from (value + 1, value - 1)
    elif isinstance(value, Weight):
        yield from (value * -1, value * 2)
    elif isinstance(value, str):
        yield from (pair[pair[0] == value] for pair in _NEIGHBOURS if value in pair)
    elif isinstance(value, tuple):
        for place, part in enumerate(value):
            for other in changed_values(part):
                parts = (*value[:place], other, *value[place + 1 :])
                yield value._make(parts) if hasattr(value, "_make") else parts


def changed_steps(step):
    """Also with two operands swapped, or with one squared, such as the factor of a decay."""
    operation, children = step.operation, step.children
    options = [
        ({field.name: value}, children)
        for field in fields(operation)
        for value in changed_values(getattr(operation, field.name))
    ]
    options += [({}, (children[1], children[0], *children[2:]))] if len(children) > 1 else []
    if getattr(operation, "decay", None):
        letters = "ijkl"[: len(children[1].shape)]
        options.append(({}, (children[0], apply(Raised((letters,), letters, 2), children[1]), *children[2:])))
    for changes, operands in options:
        with suppress(ValueError):
            other = apply(replace(operation, **changes), *operands, shape=step.shape)
            is_alike = [each.entries for each in operands] == [each.entries for each in children]
            if other is not step and is_alike and all(holds for _, holds in other.operation.requirements(other)):
                yield other


def tampered_programs(program):
    steps = postorder([program])
    for step in steps:
        for other in changed_steps(step) if step.operation else ():
            copies = {}
            for each in steps:
                copies[each] = other if each is step else with_children(each, map(copies.get, each.children))
            yield copies[program]
