"""Declarations and typical sizes from sample arguments.

Only types and shapes are looked at. That a sample happens to be symmetric, or holds only zeros and ones, says nothing
of the next one.
"""

import inspect
import itertools
import math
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
from identity_search.ir.length import MAX_DIMS, Length, extent
from identity_search.ir.signature import Layout, Signature, Sizes, extents, grouped, joined_lengths, layout_of
from identity_search.read.notes import Split
from identity_search.read.source.bound import Arguments, Slot
from identity_search.read.source.captured import is_module
from identity_search.read.source.function import Unreadable
from identity_search.verify.oracles.function.convention import Convention, Passing, as_declared, conventions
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
_Groups: TypeAlias = list[list[ArgumentAxis]]
"""The axes that share each dimension."""
_Outline: TypeAlias = list[tuple[int, int]]
"""The nodes and the conditions of each result. A reading that allows for unequal lengths, as for `zip`, has more."""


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
    layout: Layout = ()
    """With one, `shape` has the length of each factor."""
    spelled: tuple[tuple[int, str], ...] = ()
    """The factors that are integer arguments or numbers, each with its place in `shape`."""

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
    return as_declared(tuple(found), signature)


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
    convention = tuple(each.passing for each in arguments if each.integer is None)

    def read(arguments: list[_Argument], groups: _Groups) -> _Outline | Unreadable:
        budget.tick()
        try:
            formulas = formulas_of(function, Signature.parse(_declarations(names, arguments, groups)), convention)
        except BadInput as error:
            return error if isinstance(error, Unreadable) else Unreadable(str(error))
        return [(len(postorder([formula.body])), len(formula.conditions)) for formula in formulas]

    merged = read(arguments, _by_length(arguments))
    if isinstance(merged, Unreadable) and merged.splits:
        arguments, merged = _with_products(names, arguments, merged, read)
    if isinstance(merged, Unreadable):  # booleans may serve as masks, which numbers cannot
        arguments = [each._replace(is_mask=each.passing.dtype == "bool") for each in arguments]
        merged = read(arguments, _by_length(arguments))
    groups = by_length = _by_length(arguments)
    while not isinstance(merged, Unreadable):
        candidates = itertools.islice(_splits(groups), _MOST_READINGS)
        finer = next((each for each in candidates if read(arguments, each) == merged), None)
        if finer is None:
            break
        groups = finer
    if len(groups) > len(by_length):
        general = _declarations(names, arguments, groups)
        with suppress(Unreadable):
            return general, confirmed_reading(function, Signature.parse(general), convention, 0, budget)
    return _declarations(names, arguments, by_length), None


def _by_length(arguments: Sequence[_Argument]) -> _Groups:
    groups: dict[int, list[ArgumentAxis]] = {}
    for place, argument in enumerate(arguments):
        for axis, length in enumerate(argument.shape):
            if axis not in dict(argument.spelled):
                groups.setdefault(length, []).append((place, axis))
    return list(groups.values())


def _with_products(
    names: list[str],
    arguments: list[_Argument],
    failure: Unreadable,
    read: Callable[[list[_Argument], _Groups], _Outline | Unreadable],
) -> tuple[list[_Argument], _Outline | Unreadable]:
    """With the fewest axes split, as the failed readings suggest, for the function to be read. Else as they are."""
    failures, seen = [(arguments, failure)], set[tuple[_Argument, ...]]()
    while failures:
        options = (tuple(option) for each in failures for option in _split_one_axis(names, *each))
        fresh = [option for option in dict.fromkeys(options) if option not in seen][: _MOST_READINGS - len(seen)]
        seen.update(fresh)
        readings = [(list(option), read(list(option), _by_length(option))) for option in fresh]
        if found := [(option, outline) for option, outline in readings if isinstance(outline, list)]:
            return min(found, key=lambda pair: pair[1])
        failures = [(option, error) for option, error in readings if isinstance(error, Unreadable) and error.splits]
    return arguments, failure


def _split_one_axis(names: list[str], arguments: list[_Argument], failure: Unreadable) -> Iterator[list[_Argument]]:
    """Each way to split one axis as the failure suggests, where the example's lengths allow it."""
    signature = Signature.parse(_declarations(names, arguments, _by_length(arguments)))
    shapes = [joined_lengths(each.shape, each.layout) for each in arguments if each.integer is None]
    sizes = signature.sizes_of(shapes, [each.integer for each in arguments if each.integer is not None])
    declared = signature.as_arguments([each.shape for each in signature.inputs], [()] * len(signature.dims))
    for split, (place, shape) in itertools.product(failure.splits, enumerate(declared)):
        for axis in (axis for axis, dim in enumerate(shape) if dim == split.dim):
            if found := _split_axis(arguments[place], axis, split, signature, sizes):
                yield [*arguments[:place], found, *arguments[place + 1 :]]


def _split_axis(argument: _Argument, axis: int, split: Split, signature: Signature, sizes: Sizes) -> _Argument | None:
    length, known = argument.shape[axis], math.prod(extent(dim, sizes) for dim in split.factors if dim is not None)
    lengths = [length // max(known, 1) if dim is None else extent(dim, sizes) for dim in split.factors]
    if not length or math.prod(lengths) != length or axis in dict(argument.spelled):
        return None
    added, integers = len(lengths) - 1, {dim for _, dim in signature.integers}
    spelled = [(place + added * (place > axis), name) for place, name in argument.spelled]
    for place, dim in enumerate(split.factors, axis):
        if dim is not None and (dim in integers or dim >= MAX_DIMS):
            spelled.append((place, Length.of(dim).as_python(signature.dims)))
    counts = [len(run) + added * (axis in run) for run in grouped(range(len(argument.shape)), argument.layout)]
    shape = (*argument.shape[:axis], *lengths, *argument.shape[axis + 1 :])
    return argument._replace(shape=shape, layout=layout_of(counts), spelled=tuple(sorted(spelled)))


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
    axes = [
        declared.dims[dim] for dim in sorted({dim for each in declared.inputs for dim in each.shape if dim < MAX_DIMS})
    ]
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
    dims = {(place, axis): name for place, each in enumerate(arguments) for axis, name in each.spelled}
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
    axes = map("*".join, grouped(dims, argument.layout))
    return " ".join([f"{name}[{','.join(axes)}]" if dims else name, *argument.properties])


def _example_sizes(declarations: Sequence[str], arguments: Sequence[_Argument]) -> dict[str, int]:
    signature = Signature.parse(declarations)
    declared = signature.as_arguments(list[Any](signature.inputs), signature.dims)
    rows = list(zip(declared, arguments, signature.declarations, strict=True))
    inputs = [(each, argument, text) for each, argument, text in rows if not isinstance(each, str)]

    def misfit(argument: _Argument, text: str) -> BadInput:
        return BadInput(f"the example for {text} does not fit: it has the shape {argument.shape}")

    for each, argument, text in rows:
        if argument.integer is None if isinstance(each, str) else len(argument.shape) != each.passed_rank:
            raise misfit(argument, text)
    integers = [arguments[place].integer or 1 for place, _ in signature.integers]
    sizes = signature.sizes_of([argument.shape for _, argument, _ in inputs], integers)
    for each, argument, text in inputs:
        if joined_lengths(extents(each.shape, sizes), each.layout) != argument.shape:
            raise misfit(argument, text)
    stored = {each.name: argument.stored for each, argument, _ in inputs if each.sparse and argument.stored is not None}
    return dict(zip(signature.dims, sizes, strict=True)) | stored


def _typical_sizes(declarations: Sequence[str], arguments: list[_Argument], passed: int) -> dict[str, int]:
    """The arguments after the first `passed` are captured. Their sizes, and the integers, are as they will be."""
    signature, sizes = Signature.parse(declarations), _example_sizes(declarations, arguments)
    shapes = signature.as_arguments([each.shape for each in signature.inputs], [()] * len(signature.dims))
    lengths = tuple(sizes[name] for name in signature.dims)
    longest = max([1, *(length for shape in shapes[:passed] for length in extents(shape, lengths))])
    scale = DEFAULT_SIZE / longest if longest < _SMALL else 1
    settled = [*(dim for _, dim in signature.integers), *(dim for shape in shapes[passed:] for dim in shape)]
    names = {signature.dims[dim] for dim in settled if dim < MAX_DIMS}
    return {name: max(size if name in names else round(size * scale), 1) for name, size in sizes.items()}
