"""Random targets of many shapes, for the shipped models to learn from and for benchmarks to set."""

import itertools
import random
import string
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

Shapes: TypeAlias = Mapping[str, str]
"""For each input, a letter for the dimension of each axis."""

_LEAST_INPUTS, _LEAST_FACTORS = 3, 5
"""No built-in family has three inputs, and the published identities that do have fewer factors. So none is taught."""
_MOST_FACTORS = 12
"""Enough to show a motif of three steps four times."""
_NEWEST = 4
"""A new factor joins one of this many of the latest indices, which makes long branches as well as stars."""
_FREE, _ELEMENTWISE = 1 / 4, 1 / 5
"""The chances that an end is left unsummed, and that a step has two matrices. Both are the exception in real sums."""
_SUMS, _SUMMED_FACTORS = 10, range(_LEAST_FACTORS, _MOST_FACTORS + 1)
_SMALL_FACTOR, _WEIGHTS = 3, (-2, -1, 1, 3, 4)
"""The size of the smaller tree in a product, and the weights of a sum. Any would do."""
_LETTERS = string.ascii_lowercase[::-1].translate(str.maketrans("", "", "knmpxyz")) + string.ascii_uppercase
"""For indices. The others name dimensions, vectors and the degree."""


class Contraction(NamedTuple):
    """A product of entries, summed over the indices that the result lacks."""

    shapes: Shapes
    factors: list[tuple[str, str]]
    """Each an input and its indices."""
    result: str = ""
    is_increasing: bool = False
    """Whether the indices, which then have one dimension, run in increasing order only."""

    @property
    def names(self) -> list[str]:
        return sorted({name for name, _ in self.factors})

    @property
    def inputs(self) -> list[str]:
        return [f"{name}[{','.join(self.shapes[name])}]" for name in self.names]

    @property
    def subscripts(self) -> str:
        return f"{','.join(indices for _, indices in self.factors)}->{self.result}"

    @property
    def formula(self) -> str:
        if not self.is_increasing:
            return f"einsum('{self.subscripts}', {', '.join(name for name, _ in self.factors)})"
        product = " * ".join(f"{name}[{', '.join(indices)}]" for name, indices in self.factors)
        letters = dict.fromkeys("".join(indices for _, indices in self.factors))
        return f"sum({product} for {', '.join(letters)} in combinations(range(n), {len(letters)}))"


class WeightedSum(NamedTuple):
    """Of contractions in the same inputs."""

    terms: list[tuple[int, Contraction]]
    is_increasing: bool = False

    @property
    def names(self) -> list[str]:
        return sorted({name for _, term in self.terms for name in term.names})

    @property
    def inputs(self) -> list[str]:
        return sorted({declared for _, term in self.terms for declared in term.inputs})

    @property
    def formula(self) -> str:
        return " + ".join(f"{weight} * {term.formula}" for weight, term in self.terms)


_Generator: TypeAlias = Callable[[random.Random], Contraction]
"""What it gives may be too small or too large, and is then drawn again."""


def syllabus() -> Iterator[Contraction | WeightedSum]:
    """Always the same. The counts keep the rebuilding of the n-gram model within some seconds."""
    rng = random.Random("syllabus")
    draws: list[_Generator] = [*[_tree] * 30, *[_with_cycles] * 10, *[_increasing] * 3]
    draws += [_increasing_walk] * 3
    for period, count in ((1, 6), (2, 14), (3, 8)):
        draws += [partial(_periodic, period, False)] * count
    draws += [partial(_periodic, period, True) for period in (2, 2, 3, 3, 3, 4)]
    yield from (_draw_until_accepted(draw, rng) for draw in draws)
    drawn = (weighted_sum(rng, _shapes(rng), rng.sample(_SUMMED_FACTORS, rng.randint(2, 3))) for _ in itertools.count())
    yield from itertools.islice((each for each in drawn if len(each.names) >= _LEAST_INPUTS), _SUMS)


def branching(rng: random.Random, shapes: Shapes, count: int) -> Contraction:
    """A diagram that is a tree with this many factors. A matrix is thrice as likely as a vector to fill a place."""
    dims, factors = [rng.choice("".join(shapes.values()))], []
    for _ in range(count):
        index = rng.choice(range(len(dims))[-_NEWEST:])
        ends = _ends(shapes, dims[index])
        [(name, axis)] = rng.choices(ends, [2 * len(shapes[name]) - 1 for name, _ in ends])
        factors.append(_attach_factor(shapes, name, axis, index, dims))
    return Contraction(shapes, factors)


def weighted_sum(rng: random.Random, shapes: Shapes, counts: Sequence[int]) -> WeightedSum:
    """Of trees with so many factors each. Of several, the first is a product of two trees."""
    terms = [branching(rng, shapes, count) for count in counts]
    if len(terms) > 1:
        large, small = branching(rng, shapes, counts[0] - _SMALL_FACTOR), branching(rng, shapes, _SMALL_FACTOR)
        apart = str.maketrans(_LETTERS, _LETTERS[::-1])
        terms[0] = Contraction(shapes, large.factors + [(name, at.translate(apart)) for name, at in small.factors])
    return WeightedSum([(rng.choice(_WEIGHTS), term) for term in terms])


def _draw_until_accepted(draw: _Generator, rng: random.Random) -> Contraction:
    while True:
        drawn = draw(rng)
        if len(drawn.names) >= _LEAST_INPUTS and _LEAST_FACTORS <= len(drawn.factors) <= _MOST_FACTORS:
            return drawn


def _shapes(rng: random.Random) -> Shapes:
    dims = "nmp"[: rng.randint(1, 3)]
    matrices = {name: rng.choice(dims) + rng.choice(dims) for name in "ABCD"[: rng.randint(1, 4)]}
    return matrices | {name: rng.choice("".join(matrices.values())) for name in "xyz"[: rng.randint(0, 3)]}


def _ends(shapes: Shapes, dim: str) -> list[tuple[str, int]]:
    return [(name, axis) for name, shape in shapes.items() for axis, each in enumerate(shape) if each == dim]


def _attach_factor(shapes: Shapes, name: str, axis: int, index: int, dims: list[str]) -> tuple[str, str]:
    """A factor with this index on this axis. A new index on its other axis, if any, is added to `dims`."""
    if len(shapes[name]) == 1:
        return name, _LETTERS[index]
    dims.append(shapes[name][1 - axis])
    pair = _LETTERS[index] + _LETTERS[len(dims) - 1]
    return name, pair[::-1] if axis else pair


def _tree(rng: random.Random) -> Contraction:
    tree = branching(rng, _shapes(rng), rng.randint(_LEAST_FACTORS, _MOST_FACTORS))
    return tree._replace(result=_LETTERS[0]) if rng.random() < _FREE else tree


def _with_cycles(rng: random.Random) -> Contraction:
    """A tree, and one more matrix between two of its indices. Beside another matrix, that is an elementwise product."""
    tree = branching(rng, _shapes(rng), rng.randint(_LEAST_FACTORS, _MOST_FACTORS) - 1)
    dims = {index: dim for name, indices in tree.factors for index, dim in zip(indices, tree.shapes[name], strict=True)}
    pairs = [first + second for first in dims for second in dims if first != second]
    closing = [
        (name, pair) for pair in pairs for name, shape in tree.shapes.items() if shape == dims[pair[0]] + dims[pair[1]]
    ]
    return tree._replace(factors=[*tree.factors, rng.choice(closing)] if closing else [])


def _periodic(period: int, is_trace: bool, rng: random.Random) -> Contraction:
    """A walk that repeats a motif of this many steps. It closes, or ends in vectors, sums or free indices."""
    shapes = _shapes(rng)
    dims = [rng.choice("".join(shapes.values()))]
    motif, dim = [], dims[0]
    for _ in range(period):
        name, axis = rng.choice(_ends(shapes, dim))
        twins = [other for other in shapes if shapes[other] == shapes[name] and len(shapes[name]) == 2]
        motif.append(([name, rng.choice(twins)] if twins and rng.random() < _ELEMENTWISE else [name], axis))
        dim = shapes[name][axis - 1]
    if dim != dims[0]:
        return Contraction(shapes, [])
    factors = []
    for names, axis in motif * rng.randint(3, _MOST_FACTORS // period):
        _, indices = _attach_factor(shapes, names[0], axis, len(dims) - 1, dims)
        factors += [(name, indices) for name in names]
    first, last = _LETTERS[0], _LETTERS[len(dims) - 1]
    if is_trace:
        return Contraction(shapes, [(name, indices.replace(last, first)) for name, indices in factors])
    result = ""
    for index in dict.fromkeys([first, last]):
        if vectors := [name for name, shape in shapes.items() if shape == dim]:
            factors.append((rng.choice(vectors), index))
        elif rng.random() < _FREE:
            result += index
    return Contraction(shapes, factors, result)


def _increasing(rng: random.Random) -> Contraction:
    """Vectors on three increasing indices, which the exhaustive search finds at once."""
    shapes = dict.fromkeys("xyz", "n")
    indices = sorted([*_LETTERS[:3], *rng.choices(_LETTERS[:3], k=2)])
    return Contraction(shapes, [(rng.choice("xyz"), index) for index in indices], is_increasing=True)


def _increasing_walk(rng: random.Random) -> Contraction:
    """Matrices between two vectors, on four increasing indices."""
    indices = _LETTERS[:4]
    steps = [(rng.choice("AAB"), first + second) for first, second in itertools.pairwise(indices)]
    factors = [("x", indices[0]), *steps, (rng.choice("xy"), indices[-1])]
    return Contraction({"A": "nn", "B": "nn", "x": "n", "y": "n"}, factors, is_increasing=True)
