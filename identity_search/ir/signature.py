"""The inputs of a target and the shape of its result.

Past this module, inputs and dimensions are known by position only, so nothing depends on their names.
"""

import keyword
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from identity_search.errors import BadInput
from identity_search.ir.length import MAX_DIMS, Length, extent

T = TypeVar("T")

Shape = tuple[int, ...]
"""For each axis, the position of its dimension in `Signature.dims`, or the `Length.dim` of another length."""
Sizes = tuple[int, ...]
"""The size of each declared dimension."""
Degree = tuple[int, ...]
"""The degree in each input."""

PROPERTIES = ("symmetric", "hollow", "binary", "centered", "complex", "distinct", "sparse")
MAX_AXES = 6
MAX_INPUTS = 16
MAX_DEGREE = 2048
MAX_UNFOLDED = 40 * MAX_DEGREE
"""The nodes of one term with nothing shared. The highest degree needs far fewer, but shared ones can stand for 2¹⁰⁰."""
MAX_NAME = 64


@dataclass(frozen=True)
class Atom:
    """An array whose entries are the edges of diagrams, with what is known of it. Only an input has a name."""

    name: str
    shape: Shape
    symmetric: bool = False
    hollow: bool = False
    binary: bool = False
    centered: bool = False
    complex: bool = False


@dataclass(frozen=True)
class Input(Atom):
    distinct: bool = False
    sparse: bool = False

    @property
    def properties(self) -> tuple[str, ...]:
        return tuple(name for name in PROPERTIES if getattr(self, name))


@dataclass(frozen=True)
class Signature:
    dims: tuple[str, ...]
    """In order of first appearance. An `integer` input is a dimension whose size is passed, and may be 0."""
    inputs: tuple[Input, ...]
    result: Shape = ()
    integers: tuple[tuple[int, int], ...] = ()
    """For each `integer` input, its place among the arguments and its dimension. These are not in `inputs`."""

    @classmethod
    def parse(cls, declarations: Sequence[str]) -> "Signature":
        """Read declarations such as `A[n,n] symmetric hollow`. The result is left scalar."""
        is_list = isinstance(declarations, Collection) and not isinstance(declarations, str | Mapping)
        if not (is_list and all(isinstance(text, str) for text in declarations)):
            raise BadInput('inputs are a list of declarations, as in ["A[n,m]", "x[m]"]')
        if not 0 < len(declarations) <= MAX_INPUTS:
            raise BadInput(f'declare from 1 to {MAX_INPUTS} inputs, in argument order, as in -i "A[n,m]" -i "x[m]"')
        dims: list[str] = []
        parsed = [_parse_input(text, dims) for text in declarations]
        inputs = tuple(each for each in parsed if isinstance(each, Input))
        integers = tuple((place, each) for place, each in enumerate(parsed) if isinstance(each, int))
        if not inputs:
            raise BadInput('declare an input that is not an integer, as in -i "x[n]"')
        if len(dims) > MAX_DIMS:
            raise BadInput(f"the inputs have {len(dims)} dimensions, and the limit is {MAX_DIMS}")
        axes = {dims[dim] for each in inputs for dim in each.shape}
        names = [*axes, *(dims[dim] for _, dim in integers), *(each.name for each in inputs)]
        for name in sorted(names):
            if names.count(name) > 1:
                raise BadInput(f"{name} is declared twice. Give each input and dimension its own name")
        return cls(tuple(dims), inputs, integers=integers)

    @property
    def declarations(self) -> list[str]:
        texts = [" ".join([each.name + self.brackets(each.shape), *each.properties]) for each in self.inputs]
        return self.as_arguments(texts, [f"{name} integer" for name in self.dims])

    @property
    def least(self) -> Sizes:
        """The smallest size that each dimension can have."""
        integers = {dim for _, dim in self.integers}
        return tuple(int(dim not in integers) for dim in range(len(self.dims)))

    def as_arguments(self, inputs: Sequence[T], sizes: Sequence[T]) -> list[T]:
        """Something for each input and something for each dimension, in the order in which a caller passes them."""
        arguments = list(inputs)
        for place, dim in self.integers:
            arguments.insert(place, sizes[dim])
        return arguments

    def brackets(self, shape: Shape) -> str:
        return f"[{','.join(Length.of(dim).as_python(self.dims) for dim in shape)}]" if shape else ""

    def describe(self, sizes: Sizes) -> str:
        return ", ".join(f"{name} = {size}" for name, size in zip(self.dims, sizes, strict=True))


def extents(shape: Shape, sizes: Sizes) -> tuple[int, ...]:
    """The NumPy shape of an array at these sizes."""
    return tuple([extent(dim, sizes) for dim in shape])


def _parse_input(text: str, dims: list[str]) -> Input | int:
    """An `integer` input is given as its dimension. New dimensions are added to `dims`."""

    def refuse(cause: str) -> BadInput:
        return BadInput(f"input {text[:200]!r}: {cause}")

    cleaned = unicodedata.normalize("NFKC", text).lstrip("\ufeff").strip()  # as Python normalises names
    match = re.fullmatch(r"(\w++)\s*+(?:\[([^\[\]]*)\])?([\w\s,]*)", cleaned)
    if not match:
        raise refuse('write NAME[dim,dim] and then any properties, as in "A[n,n] symmetric", one input at a time')
    name, axes, rest = match.groups()
    names = [word.strip() for word in axes.strip().removesuffix(",").split(",")] if axes and axes.strip() else []
    for word in (name, *names):
        if not word.isidentifier() or len(word) > MAX_NAME:
            raise refuse(f"{word[:MAX_NAME]!r} is not a name. Dimensions are names such as n; --size gives a number")
        if keyword.iskeyword(word):
            raise refuse(f"{word} is a Python keyword. Write {word}_")
    if len(names) > MAX_AXES:
        raise refuse(f"an input has at most {MAX_AXES} axes")
    properties = set(rest.replace(",", " ").split())
    if unknown := sorted(properties - {*PROPERTIES, "integer"}):
        raise refuse(f"unknown property {unknown[0]!r}. Choose from {', '.join(PROPERTIES)}, integer")
    if "integer" in properties:
        if names or len(properties) > 1:
            raise refuse(f"an integer input is one whole number, as in {name} integer. Labels need no declaration")
        if name not in dims:
            dims.append(name)
        return dims.index(name)
    if "sparse" in properties and (len(names) != 2 or "distinct" in properties):
        raise refuse(f"only a matrix, such as {name}[n,m], can be sparse, and its zeros are not distinct")
    if "distinct" in properties and (not names or len(properties) > 1):
        raise refuse("distinct needs an axis, and does not combine with other properties")
    if {"binary", "complex"} <= properties:
        raise refuse("an input cannot be both binary and complex")
    if properties & {"symmetric", "hollow"} and (len(names) != 2 or names[0] != names[1]):
        raise refuse(f"only a square matrix, such as {name}[n,n], can be symmetric or hollow")
    if "centered" in properties and (len(properties) > 1 or not names):
        raise refuse("centered needs an axis, and does not combine with other properties")
    dims.extend(dim for dim in dict.fromkeys(names) if dim not in dims)
    return Input(name, tuple(map(dims.index, names)), **dict.fromkeys(properties, True))
