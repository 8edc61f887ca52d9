"""Declarations and typical sizes from sample arguments.

Only types and shapes are looked at. That a sample happens to be symmetric, or holds only zeros and ones, says nothing
of the next one.
"""

import inspect
import itertools
import numbers
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from identity_search.budget import Budget
from identity_search.errors import BadInput
from identity_search.ir.cost import DEFAULT_SIZE
from identity_search.ir.graph import postorder
from identity_search.ir.signature import Signature
from identity_search.read.source.bound import Arguments, Slot
from identity_search.read.source.captured import is_module
from identity_search.read.source.function import Unreadable
from identity_search.verify.oracles.function.convention import Convention, Passing, conventions
from identity_search.verify.reading import ConfirmedReading, confirmed_reading, formulas_of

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
    convention: Convention | None
    """None if no example shows it."""
    reading: ConfirmedReading | None = None
    """Of the function with these declarations, if one was made on the way."""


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
    arguments = bind_example(function, given, declarations)
    if any(isinstance(slot, str) for slot in arguments):
        raise BadInput("the example must give the first of the function's arguments, and skip none")
    names = name_arguments(function, arguments, declarations)
    return describe_call(function, {names[slot]: value for slot, value in arguments.items()}, {}, declarations, budget)


def describe_call(
    function: Callable[..., Any] | None,
    passed: Mapping[str, Any] | None,
    captured: Mapping[str, Any],
    declarations: Sequence[str],
    budget: Budget,
) -> ExampleFacts:
    """The function takes the `captured` values after the `passed` ones, which the `declarations` are of."""
    values = {**(passed or {}), **captured}
    arguments = _describe_arguments(values)
    count, reading = len(arguments) - len(captured), None
    if function is not None and not declarations:
        declarations, reading = _most_general(function, list(values), arguments, budget)
        squeezed = list(map(_without_unit_axes, arguments))
        if squeezed != arguments and not _is_readable(function, declarations, arguments):
            others, other_reading = _most_general(function, list(values), squeezed, budget)
            if _is_readable(function, others, squeezed):
                declarations, arguments, reading = others, squeezed, other_reading
    elif function is not None and captured:
        known = _example_sizes(declarations, arguments[:count]) if passed else {}
        declarations = _declare_captured(
            function, declarations, known, dict(zip(captured, arguments[count:], strict=True))
        )
    integers = {place for place, _ in Signature.parse(declarations).integers}
    if passed is None:
        sizes = _example_sizes(declarations[len(declarations) - len(captured) :], arguments) if captured else {}
        convention = _beside_captured(len(declarations) - len(integers), arguments)
        return ExampleFacts(list(declarations), sizes, convention)
    convention = tuple(each.passing for place, each in enumerate(arguments) if place not in integers)
    return ExampleFacts(list(declarations), _typical_sizes(declarations, arguments, count), convention, reading)


def bind_example(function: Callable[..., Any] | None, given: Any, declarations: Sequence[str]) -> Arguments:
    """By position as far as they can be."""
    is_vector = isinstance(given, list) and given != [] and all(isinstance(each, numbers.Number) for each in given)
    values = tuple(given) if isinstance(given, tuple | list) and not is_vector else (given,)
    args, keywords = ((), dict(given)) if isinstance(given, Mapping) else (values, {})
    if not (args or keywords):
        raise BadInput("the example has no arguments. Give those of one call, as in example=(X, y)")
    if declarations:
        names = _declared_names(declarations)
        if (count := len(args) + len(keywords)) != len(names):
            raise BadInput(f"the example has {count} arguments, but {len(names)} inputs are declared")
        if keywords and set(keywords) != set(names):
            raise BadInput(f"the example must give the arguments {', '.join(names)}, and skip none")
        return dict(enumerate(args or map(keywords.get, names)))
    if parameters := parameters_of(function):
        try:
            bound = parameters.bind(*args, **keywords)
        except TypeError as error:
            raise BadInput(f"the function cannot be called with the example: {error}") from None
        args, keywords = bound.args, bound.kwargs
    return {**dict(enumerate(args)), **keywords}


def name_arguments(function: Any, slots: Iterable[Slot], declarations: Sequence[str] = ()) -> dict[Slot, str]:
    parameters = found.parameters.values() if (found := parameters_of(function)) else ()
    own = [each.name for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]
    names = dict(enumerate(_declared_names(declarations) if declarations else own))
    return {slot: slot if isinstance(slot, str) else names.get(slot, f"x{slot + 1}") for slot in slots}


def parameters_of(function: Any) -> inspect.Signature | None:
    """A compiled function does not say."""
    with suppress(ValueError, TypeError):
        return inspect.signature(function.forward if is_module(function) else function)
    return None


def is_input(value: Any) -> bool:
    """Whether it is a number or an array of numbers, and no flag or other object."""
    is_record = isinstance(value, tuple) and (not value or hasattr(value, "_fields"))
    if is_record or isinstance(value, bool | np.bool_ | str | dict):
        return False
    if hasattr(type(value), "detach") or hasattr(type(value), "toarray"):
        return True
    try:
        array = np.asarray(value)
    except ValueError:  # its rows differ in length, which is an error to explain
        return isinstance(value, list)
    except (TypeError, RuntimeError):
        return False
    return array.dtype.kind in "biufc" or all(isinstance(entry, numbers.Number) for entry in array.flat)


def fits_declarations(values: Iterable[Any], declarations: Sequence[str]) -> bool:
    """In their shapes, and in being sparse or complex only where that is declared."""
    with suppress(BadInput, ValueError):
        arguments = _describe_arguments({str(place): value for place, value in enumerate(values)})
        _example_sizes(declarations, arguments)
        pairs = zip(arguments, Signature.parse(declarations).declarations, strict=True)
        return all({"sparse", "complex"}.intersection(each.properties) <= set(text.split()) for each, text in pairs)
    return False


def exact_convention(signature: Signature, values: Sequence[Any], guessed: Convention) -> Convention:
    """With a number's own type too, since Python's adapt to float32 and NumPy's do not. None stands for no example."""
    found = []
    for each, value, labels, guess in zip(signature.inputs, values, number_labels(values), guessed, strict=True):
        if value is None:
            found.append(guess if each.shape or guess.unit_axes else Passing(complex if each.complex else float))
        elif isinstance(value, np.generic | np.ndarray) and not value.ndim and value.dtype != object:
            found.append(Passing(dtype=value.dtype.name))
        elif isinstance(value, numbers.Number):
            kind = next((own for own in (int, complex) if isinstance(value, own)), float)
            found.append(Passing(kind, np.dtype(kind).name))
        else:
            found.append(
                _describe_argument(each.name, value).passing._replace(labels=labels, unit_axes=guess.unit_axes)
            )
    return tuple(found)


def number_labels(values: Iterable[Any]) -> list[tuple[int, ...]]:
    """The `Passing.labels` of each."""
    seen: list[Any] = []

    def number(labels: Any) -> int:
        if labels.dtype.kind == "i" and labels.equals(sys.modules["pandas"].RangeIndex(len(labels))):
            return 0
        seen.append(labels)
        return next(place for place, each in enumerate(seen, 1) if each.equals(labels))

    return [tuple(map(number, value.axes)) if hasattr(type(value), "iloc") else () for value in values]


def _declared_names(declarations: Sequence[str]) -> list[str]:
    signature = Signature.parse(declarations)
    return signature.as_arguments([each.name for each in signature.inputs], signature.dims)


def _describe_arguments(values: Mapping[str, Any]) -> list[_Argument]:
    pairs = zip(map(_describe_argument, values, values.values()), number_labels(values.values()), strict=True)
    return [each._replace(passing=each.passing._replace(labels=labels)) for each, labels in pairs]


def _describe_argument(name: str, value: Any) -> _Argument:
    if isinstance(value, numbers.Integral) and not isinstance(value, bool) and int(value) >= 0:
        return _Argument((), Passing(), integer=int(value))
    if hasattr(value, "detach"):
        import torch

        dtype, is_dense = str(value.dtype).removeprefix("torch."), value.layout == torch.strided
        device, layout = "cpu" if value.is_meta else str(value.device), None if is_dense else value.layout
        passing = Passing(torch.Tensor, dtype, (), device, layout, value.requires_grad)
        return _Argument(tuple(value.shape), passing, stored=None if is_dense else value._nnz())
    if hasattr(value, "toarray"):
        return _Argument(value.shape, Passing(type(value), value.dtype.name), stored=int(value.nnz))
    try:
        array = np.asarray(value)
    except ValueError:
        raise BadInput(f"in the example, the rows of {name} differ in length") from None
    if not is_input(value):
        raise BadInput(
            f"in the example, {name} is a {type(value).__name__}, and not a number or an array of numbers. Leave it to "
            "its default, or fix it with functools.partial"
        )
    if not array.ndim:
        return _Argument((), Passing(dtype="complex128" if array.dtype.kind == "c" else "float64"))
    container = list if isinstance(value, range) else None if type(value) is np.ndarray else type(value)
    return _Argument(array.shape, Passing(container, "float64" if array.dtype == object else array.dtype.name))


def _without_unit_axes(argument: _Argument) -> _Argument:
    """A column as a vector that is passed as a column, which then broadcasts and can be squeezed."""
    if argument.stored is not None or argument.passing.labels or argument.passing.container in (list, tuple):
        return argument
    units = tuple(axis for axis, length in enumerate(argument.shape) if length == 1)
    shape = tuple(length for length in argument.shape if length != 1)
    return argument._replace(shape=shape, passing=argument.passing._replace(unit_axes=units))


def _is_readable(function: Callable[..., Any], declarations: Sequence[str], arguments: list[_Argument]) -> bool:
    with suppress(BadInput):
        convention = tuple(each.passing for each in arguments if each.integer is None)
        return bool(formulas_of(function, Signature.parse(declarations), convention))
    return False


def _most_general(
    function: Callable[..., Any], names: list[str], arguments: list[_Argument], budget: Budget
) -> tuple[list[str], ConfirmedReading | None]:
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
            return general, confirmed_reading(function, Signature.parse(general), convention, 0, budget)
    return _declarations(names, arguments, list(by_length.values())), None


def _declare_captured(
    function: Callable[..., Any],
    declarations: Sequence[str],
    known: Mapping[str, int],
    captured: Mapping[str, _Argument],
) -> list[str]:
    """Each length gets a dimension of its own, or else a declared one with which the function can be read."""
    declared = Signature.parse(declarations)
    taken = {*declared.dims, *_declared_names(declarations), *captured}
    fresh = (name for name in _dimension_names(_LATER_AXES + _FIRST_AXES) if name not in taken)
    axes = [declared.dims[dim] for dim in sorted({dim for each in declared.inputs for dim in each.shape})]
    lengths = list(dict.fromkeys(length for each in captured.values() for length in each.shape))
    choices = [[next(fresh), *(dim for dim in axes if known.get(dim, length) == length)] for length in lengths]
    tried = []
    for chosen in itertools.islice(itertools.product(*choices), _MOST_READINGS):
        if len(set(chosen)) == len(chosen):
            dims = dict(zip(lengths, chosen, strict=True))
            tried.append(
                [
                    *declarations,
                    *(_declaration(name, [dims[n] for n in each.shape], each) for name, each in captured.items()),
                ]
            )
            with suppress(BadInput):
                signature = Signature.parse(tried[-1])
                convention = _beside_captured(len(signature.inputs), [*captured.values()])
                formulas_of(function, signature, conventions(function, signature, convention)[0])
                return tried[-1]
    return tried[0]


def _beside_captured(count: int, captured: Sequence[_Argument]) -> Convention | None:
    """A function that captures a tensor takes tensors."""
    tensors = [each.passing.container for each in captured if each.passing.is_tensor]
    return (Passing(tensors[0]),) * count if tensors else None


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
        name = next(each for each in _dimension_names(letters) if each not in taken)
        taken.add(name)
        dims.update(dict.fromkeys(group, name))
    return [
        _declaration(name, [dims[place, axis] for axis in range(len(argument.shape))], argument)
        for place, (name, argument) in enumerate(zip(names, arguments, strict=True))
    ]


def _dimension_names(letters: str) -> Iterator[str]:
    return itertools.chain(letters, (f"n{number}" for number in itertools.count(1)))


def _declaration(name: str, dims: Sequence[str], argument: _Argument) -> str:
    return " ".join([f"{name}[{','.join(dims)}]" if dims else name, *argument.properties])


def _example_sizes(declarations: Sequence[str], arguments: Sequence[_Argument]) -> dict[str, int]:
    signature = Signature.parse(declarations)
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
    return sizes


def _typical_sizes(declarations: Sequence[str], arguments: list[_Argument], passed: int) -> dict[str, int]:
    """The arguments after the first `passed` are captured. Their sizes, and the integers, are as they will be."""
    signature, sizes = Signature.parse(declarations), _example_sizes(declarations, arguments)
    longest = max([1, *(length for argument in arguments[:passed] for length in argument.shape)])
    scale = DEFAULT_SIZE / longest if longest < _SMALL else 1
    shapes = signature.as_arguments([each.shape for each in signature.inputs], [()] * len(signature.dims))
    settled = [*(dim for _, dim in signature.integers), *(dim for shape in shapes[passed:] for dim in shape)]
    names = {signature.dims[dim] for dim in settled}
    return {name: max(size if name in names else round(size * scale), 1) for name, size in sizes.items()}
