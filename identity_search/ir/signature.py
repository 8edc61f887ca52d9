"""The inputs of a target and the shape of its result.

Past this module, inputs and dimensions are known by position only, so nothing depends on their names.
"""

import keyword
import math
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal, NamedTuple, TypeVar

from identity_search.errors import BadInput
from identity_search.ir.length import MAX_DIMS, Length, extent

T = TypeVar("T")

Shape = tuple[int, ...]
"""For each axis, the position of its dimension in `Signature.dims`, or the `Length.dim` of another length."""
Layout = tuple[int, ...]
"""For each axis of an array as it is passed, how many axes of its shape are joined in it. Empty if none are joined.

`v[m*q]` has the shape (m, q) and the layout (2,). A program sees the shape, and its code reshapes at the boundary.
"""
Sizes = tuple[int, ...]
"""The size of each declared dimension."""
Degree = tuple[int, ...]
"""The degree in each input."""

K = int | Literal["all"] | None
"""The parameter of a family. With `all`, it is a symbol: the last dimension, which is passed as the last argument."""

PROPERTIES = ("symmetric", "hollow", "binary", "centered", "complex", "distinct", "sparse")
MAX_AXES = 6
MAX_INPUTS = 16
MAX_DEGREE = 2048
MAX_UNFOLDED = 40 * MAX_DEGREE
"""The nodes of one term with nothing shared. The highest degree needs far fewer, but shared ones can stand for 2¹⁰⁰."""
MAX_NAME = 64
_FIXED_FACTOR = re.compile("[2-9]|[1-9][0-9]{1,8}")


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
    layout: Layout = ()

    @property
    def passed_rank(self) -> int:
        return len(self.layout or self.shape)

    @property
    def properties(self) -> tuple[str, ...]:
        return tuple(name for name in PROPERTIES if getattr(self, name))


class Cut(NamedTuple):
    """Of this axis of a result, the first `length // divisor` entries are returned. A program has zeros after them."""

    axis: int
    length: Length
    divisor: int

    def as_python(self, names: tuple[str, ...]) -> str:
        whole, rest = divmod(self.length.offset, self.divisor)
        top = Length(self.length.slopes, rest).as_python(names)
        quotient = f"{top if top.isidentifier() else f'({top})'} // {self.divisor}"
        return f"{quotient} {'+' if whole > 0 else '-'} {abs(whole)}" if whole else quotient


class JoinedAxis(NamedTuple):
    """An axis of an input, as it is passed, whose length is a product."""

    place: int
    axis: int
    factors: Shape
    gives: int | None
    """The dimension whose size follows from that length, if there is one."""

    def fit(self, length: int, sizes: list[int]) -> bool:
        """Set the size that it gives. False if the length is not the product."""
        if self.gives is not None:
            others = math.prod([extent(dim, tuple(sizes)) for dim in self.factors if dim != self.gives])
            sizes[self.gives] = length // max(others, 1)
        return math.prod(extents(self.factors, tuple(sizes))) == length


@dataclass(frozen=True)
class Signature:
    dims: tuple[str, ...]
    """In order of first appearance. An `integer` input is a dimension whose size is passed, and may be 0."""
    inputs: tuple[Input, ...]
    result: Shape = ()
    integers: tuple[tuple[int, int], ...] = ()
    """For each `integer` input, its place among the arguments and its dimension. These are not in `inputs`."""
    result_layout: Layout = ()
    result_cuts: tuple[Cut, ...] = ()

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
        passed = [dim for _, dim in integers]
        axes = _plain_dims(inputs).union(set(range(len(dims))) - set(passed))
        names = [*(dims[dim] for dim in (*axes, *passed)), *(each.name for each in inputs)]
        for name in sorted(names):
            if names.count(name) > 1:
                raise BadInput(f"{name} is declared twice. Give each input and dimension its own name")
        signature = cls(tuple(dims), inputs, integers=integers)
        signature.joined_axes()
        return signature

    @property
    def declarations(self) -> list[str]:
        texts = [" ".join([self.with_axes(each), *each.properties]) for each in self.inputs]
        return self.as_arguments(texts, [f"{name} integer" for name in self.dims])

    @property
    def least(self) -> Sizes:
        """The smallest size that each dimension can have."""
        integers = {dim for _, dim in self.integers}.difference(*(each.shape for each in self.inputs))
        return tuple(int(dim not in integers) for dim in range(len(self.dims)))

    def with_k(self) -> "Signature":
        """With `k integer` as its last input, unless that is so already."""
        if self.declarations[-1] == "k integer" and self.dims[-1] == "k":
            return self
        if "k" in (*self.dims, *(each.name for each in self.inputs)):
            raise BadInput("with --k all, k is the parameter. Give the input or the dimension k another name")
        return Signature.parse([*self.declarations, "k integer"])

    def as_arguments(self, inputs: Sequence[T], sizes: Sequence[T]) -> list[T]:
        """Something for each input and something for each dimension, in the order in which a caller passes them."""
        arguments = list(inputs)
        for place, dim in self.integers:
            arguments.insert(place, sizes[dim])
        return arguments

    def joined_axes(self) -> list[JoinedAxis]:
        """In an order in which each has at most one factor whose size is not known yet."""
        known = _plain_dims(self.inputs) | {dim for _, dim in self.integers}
        waiting = [
            JoinedAxis(place, axis, factors, None)
            for place, each in enumerate(self.inputs)
            for axis, factors in enumerate(grouped(each.shape, each.layout))
            if len(factors) > 1
        ]

        def unknown(joined: JoinedAxis) -> list[int]:
            return [dim for dim in joined.factors if dim < MAX_DIMS and dim not in known]

        found = []
        while waiting:
            waiting.remove(first := min(waiting, key=lambda each: len(unknown(each))))
            if len(dims := unknown(first)) > 1:
                raise BadInput(
                    f"the shape of {self.with_axes(self.inputs[first.place])} does not tell its factors. All but one "
                    f'must be axes of other inputs, or be passed, as in -i "{self.dims[dims[0]]} integer"'
                )
            found.append(first._replace(gives=dims[0] if dims else None))
            known.update(dims)
        return found

    def sizes_of(self, shapes: Sequence[Sequence[int]], integers: Sequence[int]) -> Sizes:
        """From the shapes in which the inputs are passed, and the `integer` inputs. Whether they fit is not tested."""
        sizes = [0] * len(self.dims)
        for (_, dim), value in zip(self.integers, integers, strict=True):
            sizes[dim] = value
        for each, shape in zip(self.inputs, shapes, strict=True):
            for factors, length in zip(grouped(each.shape, each.layout), shape, strict=True):
                if len(factors) == 1:
                    sizes[factors[0]] = sizes[factors[0]] or length
        for joined in self.joined_axes():
            joined.fit(shapes[joined.place][joined.axis], sizes)
        return tuple(sizes)

    def brackets(self, shape: Shape, layout: Layout = ()) -> str:
        lengths = [Length.of(dim).as_python(self.dims) for dim in shape]
        axes = [
            "*".join(f"({each})" if " " in each and len(factors) > 1 else each for each in factors)
            for factors in grouped(lengths, layout)
        ]
        return f"[{','.join(axes)}]" if shape else ""

    def with_axes(self, declared: Input) -> str:
        return declared.name + self.brackets(declared.shape, declared.layout)

    @property
    def result_brackets(self) -> str:
        if not self.result_cuts:
            return self.brackets(self.result, self.result_layout)
        cuts = {cut.axis: cut.as_python(self.dims) for cut in self.result_cuts}
        lengths = (cuts.get(axis) or Length.of(dim).as_python(self.dims) for axis, dim in enumerate(self.result))
        return f"[{','.join(lengths)}]"

    def kept_lengths(self, sizes: Sizes) -> tuple[int, ...]:
        """Of the result's axes, once they are cut."""
        cuts = {cut.axis: cut.length.at(sizes) // cut.divisor for cut in self.result_cuts}
        return tuple(cuts.get(axis, length) for axis, length in enumerate(extents(self.result, sizes)))

    def describe(self, sizes: Sizes) -> str:
        return ", ".join(f"{name} = {size}" for name, size in zip(self.dims, sizes, strict=True))


def extents(shape: Shape, sizes: Sizes) -> tuple[int, ...]:
    """The NumPy shape of an array at these sizes."""
    return tuple([extent(dim, sizes) for dim in shape])


def grouped(items: Sequence[T], layout: Layout) -> list[tuple[T, ...]]:
    """Something for each axis of a shape, gathered by the axes that are passed."""
    counts = layout or (1,) * len(items)
    return [tuple(items[stop - count : stop]) for count, stop in zip(counts, accumulate(counts), strict=True)]


def joined_lengths(lengths: Sequence[int], layout: Layout) -> tuple[int, ...]:
    """The NumPy shape in which an array is passed."""
    return tuple(map(math.prod, grouped(lengths, layout)))


def layout_of(counts: Sequence[int]) -> Layout:
    return tuple(counts) if max(counts, default=1) > 1 else ()


def _plain_dims(inputs: Sequence[Input]) -> set[int]:
    """Those that are the whole length of some axis."""
    return {factors[0] for each in inputs for factors in grouped(each.shape, each.layout) if len(factors) == 1}


def _parse_input(text: str, dims: list[str]) -> Input | int:
    """An `integer` input is given as its dimension. New dimensions are added to `dims`."""

    def refuse(cause: str) -> BadInput:
        return BadInput(f"input {text[:200]!r}: {cause}")

    cleaned = unicodedata.normalize("NFKC", text).lstrip("\ufeff").strip()  # as Python normalises names
    match = re.fullmatch(r"(\w++)\s*+(?:\[([^\[\]]*)\])?([\w\s,]*)", cleaned)
    if not match:
        raise refuse('write NAME[dim,dim] and then any properties, as in "A[n,n] symmetric", one input at a time')
    name, axes, rest = match.groups()
    products = [each.split("*") for each in axes.strip().removesuffix(",").split(",")] if axes and axes.strip() else []
    names, layout = [word.strip() for each in products for word in each], layout_of(list(map(len, products)))
    fixed = {word: Length(offset=int(word)).dim for word in names if _FIXED_FACTOR.fullmatch(word)}
    bare = [each[0] for each in grouped(names, layout) if fixed.keys() >= set(each)]  # a number needs a name beside it
    for word in (name, *bare, *(word for word in names if word not in fixed)):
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
    if layout and (lacking := sorted(properties - {"binary", "complex", "distinct"})):
        raise refuse(f"an input with an axis that is a product cannot be {lacking[0]}")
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
    dims.extend(dim for dim in dict.fromkeys(names) if dim not in dims and dim not in fixed)
    shape = tuple(fixed[word] if word in fixed else dims.index(word) for word in names)
    return Input(name, shape, layout=layout, **dict.fromkeys(properties, True))
