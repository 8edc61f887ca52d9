"""Which of a function's arguments and captured values become inputs, and which are fixed.

A captured array or float is an input if the function can be read that way. Otherwise it is a constant of the formula,
as flags, integers and exponents always are, and a change of it calls for a new reading.
"""

import copy
import itertools
import keyword
import math
import numbers
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from types import FunctionType
from typing import Any, NamedTuple

from identity_search.budget import Budget
from identity_search.emit.code.parameters import as_default, parse_default
from identity_search.emit.facts import arguments as arguments_of
from identity_search.errors import BadInput
from identity_search.ir.answer import Answer
from identity_search.ir.formula import expression as e
from identity_search.ir.graph import postorder
from identity_search.ir.signature import MAX_NAME, Signature
from identity_search.jobs.find.example import ExampleFacts, describe_call, is_input
from identity_search.read.source.bound import Arguments, BoundFunction, Slot
from identity_search.read.source.captured import Lookup, find_lookups
from identity_search.read.source.outside import MAX_CONSTANTS
from identity_search.verify.oracles.function.call import name_of
from identity_search.verify.oracles.function.convention import conventions
from identity_search.verify.reading import confirmed_reading, formulas_of


class Call(NamedTuple):
    """One way to call a function."""

    function: Callable[..., Any]
    arguments: Arguments | None
    """None if there are only the declarations."""
    names: dict[Slot, str]
    declarations: Sequence[str] = ()


class Choice(NamedTuple):
    function: BoundFunction
    facts: ExampleFacts


def choose_inputs(
    call: Call, budget: Budget, varying: Collection[Hashable] = (), reads: bool = True
) -> Iterator[Choice]:
    """Choices under which the function can be read, with ever fewer inputs. The last may have only its values.

    `varying` are the places of captured integers that have been seen to change.
    """
    whole = bind_call(call)
    places = {each.place: each for each in whole.lookups if is_live(each) or each.place in varying}
    found = sorted(places.values(), key=lambda each: as_default(each.value) is not None)  # defaults come last
    required = [each for each in found if _cannot_be_constant(each.value)]
    floats = [each for each in found if each in required or isinstance(each.value, numbers.Number)]
    levels = list(dict.fromkeys(map(tuple, (found, floats, required))))
    bindings = [whole, *([] if call.declarations else [_with_fixed_integers(whole, call)])]
    options = [replace(bound, live=level) for bound in dict.fromkeys(bindings) for level in levels]
    tried = set()
    for option in options if reads and (len(options) > 1 or required) else ():
        with suppress(BadInput):
            choice = _without_needless_inputs(option, call, budget)
            if (inputs := (choice.function.slots, choice.function.live)) not in tried:
                tried.add(inputs)
                bound, facts = choice
                signature = Signature.parse(facts.declarations)
                reading = facts.reading or confirmed_reading(bound, signature, facts.convention, 0, budget)
                yield Choice(bound, facts._replace(reading=reading))
    yield _apart_from_user(_describe(options[-1], call, budget))


def bind_call(call: Call) -> BoundFunction:
    """With every numeric argument as an input, and nothing that is captured."""
    given = call.arguments or {}
    fixed = {slot: value for slot, value in given.items() if not call.declarations and not is_input(value)}
    slots = tuple(slot for slot in call.names if slot not in fixed)
    return BoundFunction(
        call.function, name_of(call.function), slots, fixed, find_lookups([call.function, *fixed.values()])
    )


def bind_as_in(answer: Answer, function: Callable[..., Any]) -> Callable[..., Any]:
    """The function with the flags and the captured inputs that a saved result has."""
    if not (answer.captured or answer.fixed):
        return function
    names = arguments_of(answer.signature)
    count, lookups = len(names) - len(answer.captured), find_lookups([function])
    fixed = {flag.name if flag.place is None else flag.place: parse_default(flag.value) for flag in answer.fixed}
    slots = tuple(itertools.islice((place for place in itertools.count() if place not in fixed), count))
    numeric = {each.place: each for each in lookups if each.way != "state" and is_input(each.value)}
    named = _name_inputs([*numeric.values()], names[:count])
    if missing := [name for name in names[count:] if name not in named]:
        raise BadInput(f"the result has the captured input {missing[0]}, and {name_of(function)} captures none such")
    return BoundFunction(
        function, name_of(function), slots, fixed, lookups, tuple(named[name] for name in names[count:])
    )


def is_live(lookup: Lookup) -> bool:
    """A float in a tuple or a list is one of a table of constants, and a default is an argument that was not given."""
    value = lookup.value
    if lookup.way == "state":
        return False
    if isinstance(value, numbers.Real) and not isinstance(value, numbers.Rational):
        is_named = lookup.way != "item" or (isinstance(lookup.key, str) and lookup.name != lookup.key)
        return is_named and math.isfinite(value) and value not in (math.pi, math.e, math.tau)
    is_array = hasattr(type(value), "shape") and not isinstance(value, numbers.Number)
    return is_array and is_input(value) and getattr(value, "dtype", None) != "object"


def _cannot_be_constant(value: Any) -> bool:
    return getattr(value, "requires_grad", False) or math.prod(getattr(value, "shape", ())) > MAX_CONSTANTS


def _with_fixed_integers(bound: BoundFunction, call: Call) -> BoundFunction:
    """An argument such as `axis` steers the reading."""
    integers = {slot: x for slot, x in (call.arguments or {}).items() if isinstance(x, numbers.Integral)}
    slots = tuple(slot for slot in bound.slots if slot not in integers)
    return bound if slots in (bound.slots, ()) else replace(bound, slots=slots, fixed={**bound.fixed, **integers})


def _describe(bound: BoundFunction, call: Call, budget: Budget) -> Choice:
    passed = {call.names[slot]: call.arguments[slot] for slot in bound.slots} if call.arguments else None
    taken = {*call.names.values(), *(Signature.parse(call.declarations).dims if call.declarations else ())}
    captured = {name: each.value for name, each in _name_inputs(bound.live, taken).items()}
    return Choice(bound, describe_call(bound, passed, captured, call.declarations, budget))


def _name_inputs(lookups: Sequence[Lookup], taken: Collection[str]) -> dict[str, Lookup]:
    named: dict[str, Lookup] = {}
    for lookup in lookups:
        name = lookup.name if lookup.name.isidentifier() and len(lookup.name) < MAX_NAME // 2 else "captured"
        spellings = itertools.chain([name], (f"{name}{number}" for number in itertools.count(2)))
        free = (each for each in spellings if each not in taken and each not in named and not keyword.iskeyword(each))
        named[next(free)] = lookup
    return named


def _read(choice: Choice) -> tuple[e.Formula, ...]:
    signature = Signature.parse(choice.facts.declarations)
    return formulas_of(choice.function, signature, conventions(choice.function, signature, choice.facts.convention)[0])


def _without_needless_inputs(bound: BoundFunction, call: Call, budget: Budget) -> Choice:
    """An exponent has to be known for a power to be multiplied out, and a branch that is not taken reads nothing."""
    choice = _describe(bound, call, budget)
    if not bound.live:
        return choice
    formulas = _read(choice)
    nodes, signature = postorder(formula.body for formula in formulas), formulas[0].signature
    places = signature.as_arguments(range(len(signature.inputs)), [-1] * len(signature.dims))[len(bound.slots) :]
    powers = [node for node in nodes if isinstance(node, e.Exponential) and node.base.free and not node.exponent.free]
    exponents, used = _inputs_in(postorder(node.exponent for node in powers)), _inputs_in(nodes)
    for lookup, place in zip(bound.live, places, strict=True):
        others = tuple(each for each in choice.function.live if each is not lookup)
        with suppress(BadInput):
            if place in exponents and not _cannot_be_constant(lookup.value):
                fewer = replace(choice.function, live=others)
            elif place not in used:
                fewer = replace(choice.function, live=others, unused=(*choice.function.unused, lookup))
            else:
                continue
            _read(described := _describe(fewer, call, budget))
            choice = described
    return choice


def _inputs_in(nodes: Sequence[e.Node]) -> set[int]:
    return {node.array for node in nodes if isinstance(node, e.Entry) and isinstance(node.array, int)}


def _apart_from_user(choice: Choice) -> Choice:
    """A method that cannot be read may change its object, as a batch norm does. So it is called on a copy of that."""
    bound = choice.function
    if bound.live or isinstance(bound.function, FunctionType | partial):
        return choice
    with suppress(BadInput):
        _read(choice)
        return choice
    with suppress(Exception):  # it may hold a lock or an open file
        bound = replace(bound, function=copy.deepcopy(bound.function))
    return Choice(bound, choice.facts)
