"""Written mathematics, before it becomes plain text or LaTeX: one node type, its constructors, and its brackets."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Literal
from weakref import WeakValueDictionary

from flint import fmpz

MathKind = Literal[
    "name",  # the user's, or an index
    "label",  # ours: a letter, with the one part as its subscript
    "number",
    "symbol",  # a fixed sign, such as the vector of ones
    "words",  # ours, never the user's
    "code",  # the user's, shown as typed
    "add",  # set without spaces if its text is TIGHT
    "minus",
    "times",  # scalars, and at most one array
    "matmul",
    "entrywise",
    "kronecker",
    "ratio",  # top, bottom, and perhaps what they multiply
    "power",  # of each entry, if its text is ENTRYWISE
    "transposed",
    "inverse",  # the text is its mark
    "factorial",
    "binomial",
    "call",
    "norm",
    "indexed",  # the array, then its indices
    "array",  # an entry, then each index that runs over the array, or `index < length`; printed only as a definition
    "cases",  # a value, the condition for it, and the value otherwise
    "sequence",  # defined by a recurrence; it always gets a label
    "member",  # a sequence, and the round
    "definition",  # a member, and its value
    "big",  # the body, what stands below the sign, and perhaps what stands above
    "infix",  # a relation, or a list
    "fence",  # the text is the two brackets
]
TIGHT = "tight"
ENTRYWISE = "∘"
COEFFICIENT = "coefficient"
"""The text of a `big` sign such as [tᵏ], which has the monomial in the place of its limits."""


class Math:
    """Immutable and interned: nodes share parts and can be hundreds deep, so equal ones are the same object."""

    __slots__ = ("__weakref__", "kind", "parts", "rank", "size", "text")
    kind: MathKind
    parts: tuple["Math", ...]
    text: str
    rank: int
    """The number of axes."""
    size: int
    """About how many characters it takes, with nothing abbreviated."""

    def __new__(cls, kind: MathKind, parts: tuple["Math", ...] = (), text: str = "", rank: int = 0) -> "Math":
        if node := _interned.get((kind, parts, text, rank)):
            return node
        node = super().__new__(cls)
        node.kind, node.parts, node.text, node.rank = kind, parts, text, rank
        own, joint = (0, 1 if text == TIGHT else 3) if kind == "add" else (len(text), kind != "transposed")
        node.size = own + sum([joint + part.size for part in parts])
        return _interned.setdefault((kind, parts, text, rank), node)

    def with_parts(self, parts: Iterable["Math"]) -> "Math":
        return Math(self.kind, tuple(parts), self.text, self.rank)


_interned: WeakValueDictionary[tuple[object, ...], Math] = WeakValueDictionary()

ONES = Math("symbol", text="𝟏", rank=1)
IDENTITY = Math("symbol", text="𝐈", rank=2)


def name(text: str, rank: int = 0) -> Math:
    return Math("name", text=text, rank=rank)


@lru_cache(maxsize=1 << 10)
def number(value: int) -> Math:
    digits = Math("number", text=str(fmpz(abs(value))))  # Python's own `str` stops at 4,300 digits
    return minus(digits) if value < 0 else digits


def minus(value: Math) -> Math:
    return value.parts[0] if value.kind == "minus" else Math("minus", (value,), rank=value.rank)


def add(terms: Sequence[Math], style: str = "") -> Math:
    if len(terms) < 2:
        return terms[0] if terms else number(0)
    return Math("add", tuple(terms), style, max(term.rank for term in terms))


def factors_of(products: Iterable[Math]) -> list[Math]:
    return [part for each in products for part in (each.parts if each.kind == "times" else (each,))]


def times(factors: Iterable[Math]) -> Math:
    kept = [factor for factor in factors_of(factors) if (factor.kind, factor.text) != ("number", "1")]
    if len(kept) < 2:
        return kept[0] if kept else number(1)
    return Math("times", tuple(kept), rank=max(factor.rank for factor in kept))


def product(factors: Iterable[Math]) -> Math:
    """As `times`, but with one sign in front, and with one fraction line for all scalars."""
    above, below, is_negative = [], [], False
    for factor in factors:
        if factor.kind == "minus":
            factor, is_negative = factor.parts[0], not is_negative
        if factor.kind == "ratio" and not factor.parts[1].rank:
            above += [factor.parts[0], *factor.parts[2:]]
            below.append(factor.parts[1])
        else:
            above.append(factor)
    above = factors_of(above)
    for factor in list(below):
        if factor in above:
            above.remove(factor)
            below.remove(factor)
    top = times(above)
    value = Math("ratio", (top, gather_powers(below)), rank=top.rank) if below else top
    return minus(value) if is_negative else value


def gather_powers(scalars: Iterable[Math]) -> Math:
    """Their product, with equal factors as one power."""
    exponents = powers(*factors_of(scalars))
    return times(power(base, exponent) for base, exponent in exponents.items() if base != number(1))


def over(top: Math, bottom: Math) -> Math:
    """Entry by entry."""
    if bottom.rank:
        return Math("ratio", (top, bottom), rank=bottom.rank)
    if bottom.kind == "ratio":
        return product([top, Math("ratio", (bottom.parts[1], times([bottom.parts[0], *bottom.parts[2:]])))])
    return product([top, Math("ratio", (number(1), bottom))])


def cases(value: Math, condition: Math, otherwise: Math) -> Math:
    return Math("cases", (value, condition, otherwise), rank=max(value.rank, otherwise.rank))


def power(base: Math, exponent: int) -> Math:
    """Of each entry."""
    if exponent == 1:
        return base
    if base.kind == "ratio" and not base.rank and base.parts[:-1] == (number(1),):
        return Math("ratio", (number(1), power(base.parts[1], exponent)))
    return Math("power", (base, number(exponent)), ENTRYWISE if base.rank > 1 else "", base.rank)


def powers(*values: Math) -> Counter[Math]:
    """The exponent of each factor of their entrywise product."""
    found: Counter[Math] = Counter()
    for factor in (part for each in values for part in (each.parts if each.kind == "entrywise" else (each,))):
        is_fixed = factor.kind == "power" and factor.parts[1].kind == "number"
        if is_fixed and (factor.rank < 2 or factor.text == ENTRYWISE):
            found[factor.parts[0]] += int(factor.parts[1].text)
        else:
            found[factor] += 1
    return found


def simplicity(value: Math) -> tuple[int, str]:
    """An order for things that commute: short before long, and then by their first names."""
    first = value
    while first.parts:
        first = first.parts[0]
    return value.size, first.text


def entrywise(exponents: Counter[Math]) -> Math:
    factors = tuple(power(*each) for each in sorted(exponents.items(), key=lambda each: simplicity(each[0])))
    return Math("entrywise", factors, rank=factors[0].rank) if len(factors) > 1 else factors[0]


def transpose(value: Math) -> Math:
    return value.parts[0] if value.kind == "transposed" else Math("transposed", (value,), rank=value.rank)


def matmul(left: Math, right: Math, rank: int) -> Math:
    return Math("matmul", (left, right), rank=rank)


def call(function: str, *arguments: Math, rank: int = 0) -> Math:
    return Math("call", arguments, function, rank)


def reshape(array: Math, lengths: Sequence[Math]) -> Math:
    return call("reshape", array, *lengths, rank=len(lengths))


def subscript(array: Math, indices: Sequence[Math]) -> Math:
    return Math("indexed", (array, *indices), rank=max(array.rank - len(indices), 0)) if indices else array


def infix(sign: str, *parts: Math) -> Math:
    return Math("infix", parts, sign) if len(parts) > 1 else parts[0]


def fence(brackets: str, inside: Math, rank: int = 0) -> Math:
    return Math("fence", (inside,), brackets, rank)


def sum_over(body: Math, below: Sequence[Math]) -> Math:
    return Math("big", (body, infix(",", *below)), "Σ") if below else body


def joined_by(sign: str, node: Math) -> Sequence[Math]:
    """The parts that `infix` joined with this sign."""
    return node.parts if (node.kind, node.text) == ("infix", sign) else [node]


def is_compound(node: Math) -> bool:
    """Whether it needs brackets after a slash."""
    return node.kind in _PRODUCTS


def is_log_of_abs(node: Math) -> bool:
    """It is written `log|x|`, with no further brackets."""
    return (node.kind, node.text) == ("call", "log") and [each.text for each in node.parts] == ["||"]


def bracketed_parts(parent: Math) -> list[Math]:
    """The parts of a node that is written on one level, each in brackets if it could be misread without."""
    return [
        fence("()", part, part.rank) if _needs_brackets(parent, position) else part
        for position, part in enumerate(parent.parts)
    ]


def walk(roots: Iterable[Math]) -> list[Math]:
    """Each distinct node once, parts first."""
    done: dict[Math, None] = {}
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        node, finished = stack.pop()
        if finished:
            done[node] = None
        elif node not in done:
            stack += [(node, True), *((part, False) for part in reversed(node.parts))]
    return list(done)


_LOOSE = ("add", "minus", "infix", "cases")
_PRODUCTS = (*_LOOSE, "big", "times", "matmul", "entrywise", "kronecker", "ratio")
_SCRIPTED = (*_PRODUCTS, "power", "transposed", "inverse", "factorial")


def _needs_brackets(parent: Math, position: int) -> bool:
    part = parent.parts[position]
    last = position == len(parent.parts) - 1
    match parent.kind:
        case "add":
            return part.kind in ("add", "infix", "cases")
        case "cases":
            return part.kind == "cases" and not last
        case "minus":
            return part.kind in _LOOSE
        case "big":
            return position == 0 and part.kind in _LOOSE
        case "times" if part.kind == "matmul":
            return not last or any(other.kind == "matmul" for other in parent.parts[:-1])
        case "times" if part.kind == "big":
            return not last
        case "times" | "matmul" | "entrywise" | "kronecker":
            return part.kind in _PRODUCTS
        case "power" | "transposed" | "inverse" | "factorial" | "indexed":
            return position == 0 and (part.kind in _SCRIPTED or is_log_of_abs(part))
        case "infix":
            if parent.text == "for":
                return False
            return part.kind == "cases" or (part.kind == "infix" and _binding(part.text) < _binding(parent.text))
    return False


def _binding(sign: str) -> int:
    return {"or": 1, "and": 2, ",": 3, "mod": 4, "to": 4}.get(sign, 3)
