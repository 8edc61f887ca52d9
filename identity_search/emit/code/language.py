"""What differs between the languages of exported code: a table of spellings, and the layout of arrays.

An array's *subscripts* have a letter for each of its axes, as in `einsum`.
"""

import copy
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from typing import NamedTuple, Self

from identity_search.emit import facts
from identity_search.emit.code.arithmetic_kinds import roles_of
from identity_search.emit.code.excluded import excludes
from identity_search.emit.code.filtered import filtered_programs, route_for_small_sizes
from identity_search.emit.code.names import Names
from identity_search.emit.code.spelling import Spelled, Speller
from identity_search.emit.validity import Domain
from identity_search.ir.answer import Answer
from identity_search.ir.elementary import SIGNIFICANT_BITS
from identity_search.ir.length import MAX_DIMS, Length
from identity_search.ir.operation import Role
from identity_search.ir.signature import Layout, Shape, grouped
from identity_search.ir.tree import Tree
from identity_search.ir.weight import Weight
from identity_search.notation.code import ATOM, PRODUCT, SUM, UNIT, Code, call, product, signed_sum
from identity_search.ops.contraction import Rule
from identity_search.plan.stored_entries import on_stored_entries

_HEADER_WIDTH = 114
"""With the indent and the mark of a MATLAB comment, a line has 120 characters."""


class Template(NamedTuple):
    text: str
    """With `{0}` and so on for the operands, and `{one}` for the number 1."""
    level: int = ATOM
    operands: int = 0
    """An operand that binds less tightly than this gets brackets."""


SHARED_SPELLINGS: dict[str, Template | str] = {
    **{name: Template(f"round_to({{0}}, '{name}', {{one}})") for name in SIGNIFICANT_BITS},
    "isnan": Template("is_nan({0}, {one})"),
    "isinf": Template("is_infinite({0}, {one})"),
    "handle": Template("{0}"),
    "masked": "masked_entries",
    "nonempty": "nonempty",
    "nan_where": "nan_where",
    "inf_where": Template("infinity_where({0}, {1}, 1)"),
    "minus_inf_where": Template("infinity_where({0}, {1}, -1)"),
}
"""Of routines that are called alike in every language."""


class ShapeChecks(NamedTuple):
    faults: list[str]
    """Conditions, each of which shows that the shapes do not fit the declarations."""
    expected: str
    sizes: dict[str, str]
    """For each size that is not passed, the code that reads it."""


class Subroutine(NamedTuple):
    name: str
    parameters: list[str]
    lines: list[str]
    results: list[str]


class Language(ABC):
    table: Mapping[str, Template | str]
    """The spelling of each function, or just its name. One that is not here is a routine, and has its own name.

    Some only save time, and are left out unless they are here: `update`, `in_place`, `presort_key`,
    `distinct_keys`, `short_axis_first`, `clip`, `count`, `cyclic_slice`, `identity` and `narrow_integers`.
    """
    typed_spellings: Mapping[str, Template] = {}
    """For the formula as typed: the library's own, where a quicker routine rounds in another order."""
    routines: str
    """The folder in `emit.runtime`."""
    calls: frozenset[str] = frozenset()
    """The library calls that it makes as they were typed. For any other it computes the definition."""
    takes_bare_numbers: frozenset[str]
    """The functions to which a constant such as 0 may be passed beside an array, whose type it then takes."""
    plain_bits: int
    """An integer of up to this length can multiply an array of any type."""
    numbers: str
    checking: str
    """What the header says of number types, and of how to have the declared properties checked."""
    one = Code("one")
    """The number 1, in the type that a step computes in."""
    has_gradients = False
    keeps_ties = False
    """Whether to divide last: at t = 90, `7 * t / 10` is 63, and `0.7 * t` is less."""

    def __init__(self, answer: Answer, names: Names, speller: Speller) -> None:
        self.answer, self.names, self.speller = answer, names, speller
        self.domain = Domain.of(answer)
        self.roots = on_stored_entries([each.program for each in (answer, *answer.others)], answer.signature)
        self.written = on_stored_entries(filtered_programs(answer, self.has_gradients), answer.signature)
        """The same programs, with their filters."""
        self.written_roles = roles_of(self.written)
        self.roles = roles_of(self.roots)
        read = {tree.input: role for tree, role in self.roles.items()}
        inputs = enumerate(answer.signature.inputs)
        self.input_roles = ["number" if each.sparse else read.get(at, "number") for at, each in inputs]
        self.declared = dict(zip(names.inputs, answer.signature.inputs, strict=True))
        """Each input, by its name in the code."""
        self.passed_sizes = [names.dims[dim] for _, dim in answer.signature.integers]
        self.assumes_real = any(each.assumes_real for each in (answer, *answer.others))
        self.key_one = Code("key_one") if self.inputs("key") else self.one
        """The number 1 for arithmetic whose value is only compared."""
        self.bits: dict[int, str] = {}
        """Where precisions may mix, the variable that holds that of each input as it was passed."""
        self.small_sizes = route_for_small_sizes(answer)
        self.subroutines: list[Subroutine] = []
        self.has_dense_copies = False
        """Whether the sparse inputs have been made dense, as they are for the formula as typed."""

    def for_routine(self, roots: Sequence[Tree], *, is_wide: bool) -> Self:
        """If the routine `is_wide`, its `one` is, and its keys keep the precision that they have here."""
        language = copy.copy(self)
        language.written, language.written_roles, language.names = (
            list(roots),
            roles_of(roots),
            self.names.for_routine(len(roots)),
        )
        language.domain = self.small_sizes[1] if self.small_sizes else self.domain
        language.keeps_ties, language.one, language.has_dense_copies = False, Language.one, not is_wide
        language.small_sizes, language.table = None, self.table if is_wide else {**self.table, **self.typed_spellings}
        language.key_one, language.bits = (Code("key_one"), {}) if is_wide else (self.key_one, self.bits)
        return language

    def wrap_routine(self, body: list[str]) -> list[str]:
        """The body of a routine, with what it needs before it."""
        return body

    def keeping_ties(self, role: Role) -> Self:
        """For a step whose value goes on to be compared. If it is only compared, it has the precision of the keys."""
        language = copy.copy(self)
        language.keeps_ties = True
        language.one = self.key_one if role != "number" else self.one
        return language

    def header(self) -> list[str]:
        """Lines of printable text. The caller still has to make a comment or a string of them."""
        source = self.answer.source
        target = source.text if source.kind == "formula" else f"the Python function {source.text}"
        growth = "a weight outgrows floats at large sizes. The same formula with mean in place of sum is normalised"
        rows = [
            ("Target", f"{target}, at k = {source.k}" if isinstance(source.k, int) else target),
            ("Renamed", ", ".join(f"{name} is {new} here" for name, new in self.names.renamed.items())),
            *facts.facts(self.answer),
            ("Checks", f"the declared properties are checked only {self.checking}" if self.requirements() else ""),
            ("Numbers", self.numbers),
            ("Range", growth if self.domain.grows else ""),
        ]
        lines = ["A fast form, written by identity-search.", ""]
        for label, text in rows:
            opening, indent = f"{label}:".ljust(13), " " * 13
            lines += textwrap.wrap(
                facts.one_line(text), _HEADER_WIDTH, initial_indent=opening, subsequent_indent=indent
            )
        return lines

    def spell(self, function: str, *operands: Code | str | int) -> Code:
        form = self.table.get(function, function)
        if isinstance(form, str):
            return call(form, *operands)
        texts = [each.at(form.operands) if isinstance(each, Code) else each for each in operands]
        return Code(form.text.format(*texts, one=self.one.text), form.level)

    @property
    def refuses_nan(self) -> bool:
        return excludes(self.answer, "nan")

    def inputs(self, *roles: Role) -> list[str]:
        return [name for name, role in zip(self.names.inputs, self.input_roles, strict=True) if role in roles]

    def real_inputs(self) -> list[tuple[str, str]]:
        """Those that must be refused if they are complex, each with the routine that does so."""
        real = [name for name, each in self.declared.items() if self.assumes_real and not each.complex]
        return [(name, "sparse_require_real" if self.declared[name].sparse else "require_real") for name in real]

    def sparse_inputs(self) -> list[str]:
        return [name for name, each in self.declared.items() if each.sparse]

    def dense_requirements(self) -> list[Code]:
        """A call for each matrix that is not declared sparse, which fails if it is."""
        declarations = dict(zip(self.names.arguments, self.answer.signature.declarations, strict=True))
        dense = [name for name, each in self.declared.items() if each.passed_rank == 2 and not each.sparse]
        return [call("require_dense", name, f"'{declarations[name]} sparse'") for name in dense]

    def requirements(self) -> list[Code]:
        """A call for each declared property, which fails if the input lacks it."""
        return [
            call("sparse_require_property" if each.sparse else "require_property", name, f"'{name}'", f"'{trait}'")
            for name, each in self.declared.items()
            for trait in each.properties
            if trait in facts.ASSUMPTIONS
        ]

    def shape_checks(self) -> ShapeChecks:
        signature, dims = self.answer.signature, self.names.dims
        faults = [self.rank_fault(name, each.passed_rank) for name, each in self.declared.items()]
        first = {name: name for name in self.passed_sizes}
        for name, each in self.declared.items():
            for axis, (dim, *others) in enumerate(grouped(each.shape, each.layout)):
                if not others and first.setdefault(dims[dim], length := self.axis_length(name, axis)) != length:
                    faults.append(self.spell("unequal", length, first[dims[dim]]).text)

        def length_of(factors: Iterable[int]) -> Code:
            texts = (first[dims[dim]] if dim < MAX_DIMS else self.extent(dim).text for dim in factors)
            return Code(" * ".join(texts), PRODUCT)

        for place, axis, factors, gives in signature.joined_axes():
            length = self.axis_length(self.names.inputs[place], axis)
            if gives is not None:
                divisor = call("max", 1, length_of(dim for dim in factors if dim != gives))
                first[dims[gives]] = self.spell("floordiv", Code(length), divisor).at(ATOM)
            faults.append(self.spell("unequal", length, length_of(factors)).text)
        arrays = list(map(signature.with_axes, signature.inputs))
        expected = ", ".join(signature.as_arguments(arrays, [f"{name} integer" for name in signature.dims]))
        return ShapeChecks(faults, expected, {name: first[name] for name in dims if name not in self.passed_sizes})

    def size_checks(self, domain: Domain | None = None) -> tuple[list[str], str]:
        """Conditions, each of which puts the sizes outside a domain; and that domain, for a message.

        By default it is where the code has a value, be that from the formula as typed.
        """
        domain = domain or (self.small_sizes[1] if self.small_sizes else self.domain)
        bounds = [*zip(self.names.dims, domain.minimum, strict=True)]
        bounds += [(self.length(length).text, 0) for length in domain.conditions]
        poles = [self.speller.vocabulary.polynomial(pole).text for pole in domain.poles]
        faults = [f"{size} < {low}" for size, low in bounds] + [f"{pole} == 0" for pole in poles]
        return faults, ", ".join([f"{size} >= {low}" for size, low in bounds] + [f"{pole} != 0" for pole in poles])

    def weight(self, weight: Weight) -> Spelled:
        return self.speller.weight(weight)

    def scale(self, value: Code, weight: Spelled) -> Code:
        """Times the weight, but for its sign."""
        (_, top, bottom), *others = weight.ratios
        if others or weight.bits > self.plain_bits:
            ratios = [(sign, up if low == UNIT else self.spell("ratio", up, low)) for sign, up, low in weight.ratios]
            return call("times_weight", value, signed_sum(ratios))
        if top != UNIT and (bottom == UNIT or self.keeps_ties):
            value, top = product(top, "*", value), UNIT
        return value if bottom == UNIT else self.times_ratio(value, top, bottom)

    def length(self, length: Length) -> Code:
        text = length.as_python(tuple(self.names.dims))
        return Code(text, ATOM if text.isidentifier() or text.isdigit() else SUM)

    def extent(self, dim: int) -> Code:
        length = Length.of(dim)
        return self.length(length) if self.is_never_negative(length) else call("max", 0, self.length(length))

    def joined_shape(self, shape: Shape, layout: Layout) -> list[Code]:
        """The length of each axis, as an array is passed or returned."""
        runs = grouped(list(map(self.extent, shape)), layout)
        return [reduce(lambda left, right: product(left, "*", right), run) for run in runs]

    def is_never_negative(self, length: Length) -> bool:
        """At the sizes that the code accepts."""
        rests = [length - known for known in (Length(), *self.domain.conditions)]
        return any(min(rest.slopes, default=0) >= 0 and rest.at(self.domain.minimum) >= 0 for rest in rests)

    @abstractmethod
    def align_axes(self, value: Code, subscripts: str, target: str, *, in_full: bool = False) -> Code:
        """A view that broadcasts against an array whose subscripts are `target`; `in_full`, it has as many axes."""

    @abstractmethod
    def stack_subscripts(self, batch: str, core: str) -> str:
        """The subscripts of a stack of matrices."""

    @abstractmethod
    def name_list(self, names: Sequence[str]) -> str: ...

    @abstractmethod
    def shape(self, extents: Sequence[Code]) -> str: ...

    @abstractmethod
    def slice_axis(self, value: Code, axis: int, start: Length, step: int, dim: int) -> Code: ...

    @abstractmethod
    def pick_entry(self, value: Code, axis: int, place: Length, subscripts: str) -> Code:
        """One entry along the axis, which is dropped."""

    @abstractmethod
    def bare(self, weight: Spelled) -> Code | None:
        """The weight but for its sign, if it can be added to an array as it stands."""

    @abstractmethod
    def times_ratio(self, value: Code, top: Code, bottom: Code) -> Code:
        """Both are integers of `plain_bits` at most."""

    @abstractmethod
    def rank_fault(self, name: str, rank: int) -> str:
        """The condition that an input does not have this many axes."""

    @abstractmethod
    def axis_length(self, name: str, axis: int) -> str:
        """Of an input, as it was passed."""

    @abstractmethod
    def reduce_axes(self, value: Code, subscripts: str, result: str, extent: Callable[[str], Code]) -> Code:
        """Diagonals where the subscripts have a letter twice, and sums over the letters that the result lacks."""

    @abstractmethod
    def contract(self, rule: Rule, left: Code, right: Code, extent: Callable[[str], Code]) -> Code:
        """No operand has a letter twice, and both have every summed letter, of which there is at least one."""


def infix(symbol: str, level: int, operands: int) -> Template:
    return Template(f"{{0}} {symbol} {{1}}", level, operands)
