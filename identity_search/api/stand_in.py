"""Calling an identity in the place of its function: guard, and then run the fast form, read again, or fall back."""

import inspect
import sys
import warnings
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from typing import Any, cast

import numpy as np

from identity_search.api.guards import Guard, autocast_state, kinds_of
from identity_search.budget import Budget
from identity_search.emit.code.parameters import with_exact_captured
from identity_search.ir.answer import Answer
from identity_search.ir.signature import Signature, Sizes
from identity_search.jobs.find.again import read_again
from identity_search.jobs.find.case import Case, Solve, find_case
from identity_search.jobs.find.example import bind_example, name_arguments, parameters_of
from identity_search.jobs.find.inputs import Call
from identity_search.read.source.bound import Arguments
from identity_search.read.source.captured import has_hooks, is_module
from identity_search.verify.export.calls import Autocast
from identity_search.verify.oracles.function.probe import require_callable

MOST_READINGS = 8
"""For one kind of arguments. A constant that changes at every call is not read again for ever."""
QUICK_SECONDS = 1e-3
"""A call of the function that takes less is worth neither a new reading nor a warning."""
MOST_SECONDS = 3600.0
"""A function that would take longer is out of reach."""
_HOOKS = "the module has hooks, and those are not read"
_OTHER_PROPORTIONS = 3
"""A narrow win holds while no size has grown this many times more than another."""


def find_stand_in(
    function: Callable[..., Any], example: Any, declarations: Sequence[str], solve: Solve, budget: Budget, reads: bool
) -> tuple[Answer, "StandIn"]:
    if example is None:
        require_callable(function, Signature.parse(declarations))
    arguments = None if example is None else bind_example(function, example, declarations)
    call = Call(
        function, arguments, name_arguments(function, arguments or range(len(declarations)), declarations), declarations
    )
    autocast = autocast_state([*(arguments or {}).values()])
    if is_module(function) and has_hooks(function):  # they may be removed, and `forward` then serves
        case = find_case(call._replace(function=cast(Any, function).forward), solve, autocast, budget, reads=reads)
        case = replace(case, answer=replace(case.answer, mismatch=_HOOKS), obstacle=_HOOKS) if case.answer else case
    else:
        case = find_case(call, solve, autocast, budget, reads=reads)
    assert case.answer
    return case.answer, StandIn(call, case, autocast)


class StandIn:
    def __init__(self, call: Call, case: Case, autocast: Autocast) -> None:
        self._function, self._parameters = call.function, parameters_of(call.function)
        self._call = call._replace(arguments=None)  # the example may be large
        self._first = Guard(case)
        arguments = call.arguments or dict(enumerate(_samples(case)[: len(call.names)]))
        self._guards: dict[Hashable, list[Guard]] = {
            (*arguments, *kinds_of([*arguments.values()])[0], autocast): [self._first]
        }
        self._warned: set[str] = set()

    def __call__(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        check = False
        if keywords:
            check, args, keywords = self._bind(args, keywords)
        arguments: Arguments = dict([*enumerate(args), *keywords.items()])
        values = [*arguments.values()]
        (kinds, is_exact), autocast = kinds_of(values), autocast_state(values)
        key = (*arguments, *kinds, autocast)
        found = _first_that_holds(self._guards.get(key, ()), arguments)
        if found is None and _is_compiling():  # nothing can be read here, but the export takes any dtype and device
            if self._first.has_slots(arguments) and any(each.is_tensor for each in self._first.case.convention):
                found = _first_that_holds([self._first], arguments)
            if found is None:
                return self._function(*args, **keywords)
        elif found is None:
            has_tensor = any(hasattr(value, "detach") for value in values)  # this call may prepare a compilation
            if not (is_exact or check or has_tensor) and self._estimate(arguments) < QUICK_SECONDS:
                with suppress(Exception):  # the fast form may take what the function does not
                    return self._function(*args, **keywords)
            if not self._takes(args, keywords):
                return self._function(*args, **keywords)  # for its own TypeError
            self._read_again(key, arguments, autocast)
            if (found := _first_that_holds(self._guards[key], arguments)) is None:
                return self._fall_back("what it captures keeps changing", arguments, args, keywords)

        case, inputs, sizes = found
        if case.obstacle or case.export is None:
            return self._fall_back(str(case.obstacle), arguments, args, keywords)
        if not _is_compiling():
            if reason := _size_obstacle(case, sizes):
                return self._fall_back(reason, arguments, args, keywords)
            if not (is_exact or check) and _is_function_quicker(case, sizes):
                with suppress(RuntimeError):  # `vmap` refuses a function that reads entries
                    return self._function(*args, **keywords)
        if is_exact:
            inputs = [*with_exact_captured(inputs, len(case.function.live))]
        try:
            result = case.export(*inputs, check=True) if check else case.export(*inputs)
        except (ValueError, TypeError) as error:
            if case.pace is None or (check and _lacks_property(case.export, inputs)):
                raise
            reason = str(error)
        else:
            return result if is_exact or case.wrapper is None or _is_compiling() else case.wrapper(result, inputs)
        return self._fall_back(reason, arguments, args, keywords)

    def _bind(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[bool, tuple[Any, ...], dict[str, Any]]:
        """The option `check`, and the arguments, by position as far as they can be. Declared names serve too."""
        own = self._parameters.parameters if self._parameters else {}
        is_ours = "check" not in own and "check" not in self._call.names.values()
        check = is_ours and bool(keywords.pop("check", False))
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        declared = inspect.Signature([inspect.Parameter(name, kind) for name in self._call.names.values()])
        for parameters in (self._parameters, declared):
            with suppress(TypeError):
                if parameters:
                    bound = parameters.bind(*args, **keywords)
                    return check, bound.args, bound.kwargs
        return check, args, keywords

    def _takes(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> bool:
        with suppress(TypeError):
            return self._parameters is None or bool(self._parameters.bind(*args, **keywords))
        return False

    def _read_again(self, key: Hashable, arguments: Arguments, autocast: Autocast) -> None:
        """On a thread of its own, which the caller's `no_grad`, `vmap` and the like do not reach."""
        if len(self._guards.get(key, ())) >= MOST_READINGS:
            return
        known = [self._first.case, *(guard.case for guards in self._guards.values() for guard in guards)]
        is_unchanged = self._first.covers(arguments)
        with ThreadPoolExecutor(1) as thread:
            case = thread.submit(read_again, self._call, arguments, autocast, known, is_unchanged).result()
        self._guards.setdefault(key, []).append(Guard(case))

    def _estimate(self, arguments: Arguments) -> float:
        """The function's seconds. Where the shapes are new, they count as those of the example."""
        pace, sizes = self._first.case.pace, None
        with suppress(ValueError, TypeError, RuntimeError):
            sizes = self._first.sizes_of(self._first.arguments_among(arguments))
        return pace.at(sizes) if pace and sizes is not None else QUICK_SECONDS

    def _fall_back(self, reason: str, arguments: Arguments, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        case = self._first.case
        if not _is_compiling() and case.answer and case.answer.best_gain != "none":
            seconds, name = self._estimate(arguments), case.function.name
            if seconds > MOST_SECONDS:
                raise OverflowError(f"{name} would take hours here, and its fast form does not apply: {reason}")
            topic = "".join(letter for letter in reason if not letter.isdigit())
            if seconds > QUICK_SECONDS and topic not in self._warned:
                self._warned.add(topic)
                warnings.warn(f"{name} itself is run, which is slower than its fast form: {reason}", stacklevel=4)
        return self._function(*args, **keywords)


def _first_that_holds(guards: Sequence[Guard], arguments: Arguments) -> tuple[Case, list[Any], Sizes] | None:
    for guard in guards:
        inputs = guard.inputs_of(arguments)
        if inputs is not None:
            sizes = guard.sizes_of(inputs) if guard.case.answer else ()
            if sizes is not None:
                return guard.case, inputs, sizes
    return None


def _samples(case: Case) -> list[Any]:
    """Arguments of the kinds that the function was found to take."""
    assert case.answer
    signature = case.answer.signature
    arrays = (np.ones((1,) * len(each.shape), complex if each.complex else float) for each in signature.inputs)
    passed = [passing.of(array) for passing, array in zip(case.convention, arrays, strict=True)]
    return signature.as_arguments(passed, [1] * len(signature.dims))


def _is_compiling() -> bool:
    """Then the fast form runs wherever it can, since the function may not compile."""
    torch = sys.modules.get("torch")
    return torch is not None and torch.compiler.is_compiling()


def _size_obstacle(case: Case, sizes: Sizes) -> str | None:
    if case.odd_at_one and any(sizes[dim] == 1 for dim in case.odd_at_one):
        return "its result has another shape where an axis has length 1"
    if case.compared_to and not _are_within(sizes, case.compared_to):
        return "it is known only by its values, and a number in its code may change its rule at larger sizes"
    return None


def _is_function_quicker(case: Case, sizes: Sizes) -> bool:
    if case.pace is None or case.answer is None:
        return False
    if case.function_wins_to is not None and _are_within(sizes, case.function_wins_to):
        return True
    if case.narrow_win:
        growth = [max(size, 1) / max(won, 1) for size, won in zip(sizes, case.narrow_win, strict=True)]
        return max(growth) > _OTHER_PROPORTIONS * min(growth)
    return case.answer.best_gain == "none"


def _are_within(sizes: Sizes, most: Sizes) -> bool:
    return all(map(int.__le__, map(int, sizes), most))


def _lacks_property(export: Callable[..., Any], inputs: Sequence[Any]) -> bool:
    """Whether it was only `check=True` that refused the inputs."""
    with suppress(ValueError, TypeError):
        export(*inputs)
        return True
    return False
