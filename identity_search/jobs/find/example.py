"""Declarations and typical sizes from sample arguments.

Only types and shapes are looked at. That a sample happens to be symmetric, or holds only zeros and ones, says nothing
of the next one.
"""

import inspect
import itertools
import numbers
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from identity_search.budget import Budget
from identity_search.errors import BadInput
from identity_search.ir.cost import DEFAULT_SIZE
from identity_search.ir.graph import postorder
from identity_search.ir.signature import Signature
from identity_search.read.source.function import Unreadable
from identity_search.verify.oracles.function.convention import Convention, Passing
from identity_search.verify.reading import confirmed_reading, formulas_of

_FIRST_AXES = "nmpqrstuvw"
_LATER_AXES = "dhgfcba"
_MOST_READINGS = 300
"""For telling apart the axes of equal length. One takes milliseconds."""
_SMALL = 256
"""An example whose axes are all shorter is small because the function is slow. On so few entries the form with the
fewest calls would win whatever its order, so only the proportions are kept."""

ArgumentAxis: TypeAlias = tuple[int, int]
"""The position of an argument, and of one of its axes."""


class ExampleFacts(NamedTuple):
    declarations: list[str]
    sizes: dict[str, int]
    convention: Convention
    warnings: list[str]


class _Argument(NamedTuple):
    shape: tuple[int, ...]
    passing: Passing
    integer: int | None = None
    stored: int | None = None
    """The entries of a sparse matrix."""
    is_mask: bool = False

    @property
    def properties(self) -> list[str]:
        found = {
            "integer": self.integer is not None,
            "binary": self.is_mask,
            "complex": "complex" in self.passing.dtype,
            "sparse": self.stored is not None,
        }
        return [name for name, holds in found.items() if holds]


def from_example(slow: object, given: Any, declarations: Sequence[str], budget: Budget) -> ExampleFacts:
    """`given` holds the arguments by position or by name, or is the only one. Any `declarations` are kept."""
    function = slow if callable(slow) else None
    if function is None and not declarations:
        raise BadInput("a formula names its dimensions, so declare its inputs. The example then gives the sizes")
    values = _bind_arguments(function, given, declarations)
    arguments = [_describe_argument(name, value) for name, value in values.items()]
    if function is not None and not declarations:
        declarations = _most_general(function, list(values), arguments, budget)
    signature = Signature.parse(declarations)
    integers = {place for place, _ in signature.integers}
    convention = tuple(each.passing for place, each in enumerate(arguments) if place not in integers)
    warnings = [
        f"{name} has an index other than 0, 1, 2, ... The answer takes it by position, and neither looks up nor aligns "
        "labels. Call reset_index(drop=True) first if the function does"
        for name, value in values.items()
        if function is not None and hasattr(value, "iloc") and list(value.index) != list(range(len(value)))
    ]
    return ExampleFacts(list(declarations), _typical_sizes(signature, arguments), convention, warnings)


def _bind_arguments(function: Callable[..., Any] | None, given: Any, declarations: Sequence[str]) -> dict[str, Any]:
    """The arguments in their order."""
    if declarations:
        signature = Signature.parse(declarations)
        names = signature.as_arguments([each.name for each in signature.inputs], signature.dims)
    else:
        names = _parameter_names(function)
    if isinstance(given, Mapping):
        if set(given) != set(names[: len(given)]):
            raise BadInput(f"the example must give the first of the arguments {', '.join(names)}, and skip none")
        given = tuple(given[name] for name in names[: len(given)])
    is_vector = isinstance(given, list) and given != [] and all(isinstance(each, numbers.Number) for each in given)
    values = list(given) if isinstance(given, tuple | list) and not is_vector else [given]
    if not values:
        raise BadInput("the example has no arguments. Give those of one call, as in example=(X, y)")
    if declarations and len(values) != len(names):
        raise BadInput(f"the example has {len(values)} arguments, but {len(names)} inputs are declared")
    names += [f"x{place + 1}" for place in range(len(names), len(values))]
    return dict(zip(names, values, strict=False))


def _parameter_names(function: Any) -> list[str]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (ValueError, TypeError):  # a compiled function does not say
        return []
    return [each.name for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]


def _describe_argument(name: str, value: Any) -> _Argument:
    if isinstance(value, numbers.Integral) and not isinstance(value, bool) and int(value) >= 0:
        return _Argument((), Passing(), integer=int(value))
    if hasattr(value, "detach"):
        import torch

        passing = Passing(torch.Tensor, str(value.dtype).removeprefix("torch."))
        is_dense = value.layout == torch.strided
        return _Argument(tuple(value.shape), passing, stored=None if is_dense else value._nnz())
    if hasattr(value, "toarray"):
        return _Argument(value.shape, Passing(type(value), value.dtype.name), stored=int(value.nnz))
    try:
        array = np.asarray(value)
    except ValueError:
        raise BadInput(f"in the example, the rows of {name} differ in length") from None
    is_numeric = array.dtype.kind in "biufc" or all(isinstance(entry, numbers.Number) for entry in array.flat)
    if isinstance(value, bool) or not is_numeric:
        raise BadInput(
            f"in the example, {name} is a {type(value).__name__}, and not a number or an array of numbers. Leave it to "
            "its default, or fix it with functools.partial"
        )
    if not array.ndim:
        return _Argument((), Passing(dtype="complex128" if array.dtype.kind == "c" else "float64"))
    container = list if isinstance(value, range) else None if type(value) is np.ndarray else type(value)
    return _Argument(array.shape, Passing(container, array.dtype.name))


def _most_general(
    function: Callable[..., Any], names: list[str], arguments: list[_Argument], budget: Budget
) -> list[str]:
    """Axes of equal length share a dimension, unless the function reads the same when they do not."""
    by_length: dict[int, list[ArgumentAxis]] = {}
    for place, argument in enumerate(arguments):
        for axis, length in enumerate(argument.shape):
            by_length.setdefault(length, []).append((place, axis))
    convention = tuple(each.passing for each in arguments if each.integer is None)

    def outline(groups: list[list[ArgumentAxis]]) -> list[tuple[int, int]] | None:
        """A reading that has to allow for unequal lengths, as for `zip`, has more nodes or conditions."""
        budget.tick()
        try:
            formulas = formulas_of(function, Signature.parse(_declarations(names, arguments, groups)), convention)
        except BadInput:
            return None
        return [(len(postorder([formula.body])), len(formula.conditions)) for formula in formulas]

    groups = list(by_length.values())
    if (merged := outline(groups)) is None:  # booleans may serve as masks, which numbers cannot
        arguments = [each._replace(is_mask=each.passing.dtype == "bool") for each in arguments]
        merged = outline(groups)
    while merged is not None:
        candidates = itertools.islice(_splits(groups), _MOST_READINGS)
        finer = next((each for each in candidates if outline(each) == merged), None)
        if finer is None:
            break
        groups = finer
    if len(groups) > len(by_length):
        general = _declarations(names, arguments, groups)
        with suppress(Unreadable):
            confirmed_reading(function, Signature.parse(general), convention, 0, budget)
            return general
    return _declarations(names, arguments, list(by_length.values()))


def _splits(groups: list[list[ArgumentAxis]]) -> Iterator[list[list[ArgumentAxis]]]:
    """Each way to take some axes out of one group, the fewest first."""
    for count in range(1, max(map(len, groups), default=0) // 2 + 1):
        for group in groups:
            others = [other for other in groups if other is not group]
            for part in itertools.combinations(group, count) if 2 * count <= len(group) else ():
                yield [*others, list(part), [axis for axis in group if axis not in part]]


def _declarations(names: list[str], arguments: list[_Argument], groups: list[list[ArgumentAxis]]) -> list[str]:
    taken = set(names)
    dims: dict[ArgumentAxis, str] = {}
    for group in sorted(groups):
        letters = _LATER_AXES + _FIRST_AXES if group[0][1] else _FIRST_AXES + _LATER_AXES
        numbered = (f"n{number}" for number in itertools.count(1))
        name = next(each for each in itertools.chain(letters, numbered) if each not in taken)
        taken.add(name)
        dims.update(dict.fromkeys(group, name))
    declarations = []
    for place, (name, argument) in enumerate(zip(names, arguments, strict=True)):
        axes = ",".join(dims[place, axis] for axis in range(len(argument.shape)))
        declarations.append(" ".join([f"{name}[{axes}]" if axes else name, *argument.properties]))
    return declarations


def _typical_sizes(signature: Signature, arguments: list[_Argument]) -> dict[str, int]:
    sizes: dict[str, int] = {}
    declared = signature.as_arguments(list[Any](signature.inputs), signature.dims)
    for each, argument, text in zip(declared, arguments, signature.declarations, strict=True):
        if isinstance(each, str):
            fits = argument.integer is not None
            sizes[each] = argument.integer or 1
        else:
            lengths = zip(each.shape, argument.shape, strict=False)
            fits = all(sizes.setdefault(signature.dims[dim], length) == length for dim, length in lengths)
            fits &= len(each.shape) == len(argument.shape)
            if each.sparse and argument.stored is not None:
                sizes[each.name] = argument.stored
        if not fits:
            raise BadInput(f"the example for {text} does not fit: it has the shape {argument.shape}")
    longest = max([1, *(length for argument in arguments for length in argument.shape)])
    scale = DEFAULT_SIZE / longest if longest < _SMALL else 1
    integers = {signature.dims[dim] for _, dim in signature.integers}
    return {name: max(size if name in integers else round(size * scale), 1) for name, size in sizes.items()}
