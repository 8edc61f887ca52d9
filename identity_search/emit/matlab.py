"""A MATLAB function file, `fast.m`, which also runs in Octave. Vectors are columns."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from identity_search.emit.code.copying import copy_routines, definitions
from identity_search.emit.code.excluded import input_checks, result_checks
from identity_search.emit.code.language import SHARED_SPELLINGS, Language, Subroutine, Template, infix
from identity_search.emit.code.names import Names
from identity_search.emit.code.parameters import REQUIRED, list_parameters
from identity_search.emit.code.spelling import Spelled, Speller
from identity_search.emit.code.writer import Writer
from identity_search.ir.answer import Answer
from identity_search.ir.elementary import ELEMENTARY
from identity_search.ir.length import Length
from identity_search.ir.signature import Input, Layout, Shape, grouped
from identity_search.notation.code import (
    ATOM,
    COMPARISON,
    MATRIX_PRODUCT,
    POWER,
    PRODUCT,
    SUM,
    UNIT,
    Code,
    call,
    product,
)
from identity_search.ops.contraction import LETTERS, Rule
from identity_search.ops.entrywise import COMPARISONS

_LONGEST_NAME = 56
_RESERVED = """
    break case catch classdef continue do else elseif end end_try_catch end_unwind_protect endarguments endclassdef
    endenumeration endevents endfor endfunction endif endmethods endparfor endproperties endspmd endswitch endwhile
    for function global if otherwise parfor persistent return spmd switch try until unwind_protect
    unwind_protect_cleanup while arguments enumeration events methods properties varargin varargout nargin nargout ans
    fast one key_one check pass clear diag double error factorial full isscalar isvector max min mod
    ndims numel permute reshape size sum trace tril triu Inf logical round single struct
"""
_SIGNS = {"less": "<", "at_most": "<=", "equal": "==", "unequal": "~="}
_INVERSES = {name: name.replace("arc", "a") for name in ELEMENTARY if name.startswith("arc")}

_TABLE: dict[str, Template | str] = {
    **SHARED_SPELLINGS,
    **_INVERSES,
    "fine_pinv": "matrix_pinv",
    **{name: infix(sign, COMPARISON, SUM) for name, sign in _SIGNS.items()},
    **{f"numbers_{name}": infix(sign, COMPARISON, SUM) for name, sign in _SIGNS.items()},
    "assign": Template("{0} = {1};"),
    "release": Template("clear {0}"),
    "loop": Template("for pass = 1:{0}\nend"),
    "branch": Template("if {0}\nelse\nend"),
    "either": Template("{0} || {1}", COMPARISON),
    "several": Template("[{0}]"),
    "call": "feval",
    "nothing": Template("[]"),
    "handle": Template("@{0}"),
    "routine": Template("bind_routine(@{0}, {1})"),
    "lag": Template("[{0}, {1}, {2}, {3}, {4}]"),
    "pi": Template("pi * {one}", PRODUCT),
    "imaginary_unit": Template("1i * {one}", PRODUCT),
    **{name: Template(f"real_valued(@{name}, {{0}})") for name in ("sqrt", "log", "log2", "log10", "log1p")},
    **{
        name: Template(f"real_valued(@{_INVERSES[name]}, {{0}})") for name in ("arcsin", "arccos", "arccosh", "arctanh")
    },
    "one_order_in_groups": "one_order",
    "two_orders_in_groups": "two_orders",
    "cbrt": "cube_root",
    "maximum": "larger",
    "minimum": "smaller",
    **dict.fromkeys(("power_by_squaring", "plain_power", "integer_power"), Template("{0}.^{1}", POWER, ATOM)),
    "power": Template("real_valued(@power, {0}, {1})"),
    "add": infix("+", SUM, SUM),
    "multiply": infix(".*", PRODUCT, POWER),
    "scalar_multiply": infix("*", PRODUCT, POWER),
    "divide": infix("./", PRODUCT, POWER),
    "floordiv": Template("floor({0} ./ {1})", ATOM, POWER),
    "and": infix("&", COMPARISON, POWER),
    "or": infix("|", COMPARISON, POWER),
    "not": Template("~{0}", COMPARISON, ATOM),
    "factorial": Template("{one} * factorial(max({0}, 0))", PRODUCT),
    "number": Template("{one} * {0}", PRODUCT, POWER),
    "integer": "double",
    "one_integer": Template("{0}", ATOM, ATOM),
    "positions": Template("(0:{0} - 1).'", POWER),
    "where": "choose_where",
    "where_scalars": "choose_where",
    "where_constant": "choose_where",
    "ramp": Template("({0}:{2}:{1} - ({2})).'", POWER),
    "fraction": Template("{0} / {1}", PRODUCT),
    "ratio": infix("/", PRODUCT, POWER),
    "repeated": "repeat_to",
    "length_along": Template("size({0}, {1} + 1)"),
    "reshaped": "reshape",
    "diagonal_matrix": Template("full(diag({0}))"),  # Octave's own diagonal type does not broadcast
    "copy": Template("{0}"),
    "scalar_copy": Template("{0}"),
}


def render(answer: Answer) -> str:
    return Matlab(answer).source()


def _ascii_name(name: str) -> str:
    """A name of ASCII letters, digits and underscores that begins with a letter: α becomes alpha."""

    def in_ascii(letter: re.Match[str]) -> str:
        plain = unicodedata.normalize("NFKD", letter[0])[0]
        spelling = (
            plain if plain.isascii() else unicodedata.name(plain, "u").split()[-1].lower().replace("lamda", "lambda")
        )
        return re.sub(r"\W", "", spelling.capitalize() if letter[0].isupper() else spelling)

    name = re.sub(r"[^\x00-\x7f]", in_ascii, name)
    return (name if name[:1].isalpha() else f"x{name}")[:_LONGEST_NAME]


class Matlab(Language):
    table, routines, plain_bits = _TABLE, "octave", 1000
    numbers = "floats keep their class, integers become double, and conditions are logical. Save this file as fast.m"
    checking = "if a last argument, check, is true"
    takes_bare_numbers = frozenset({*COMPARISONS, "where", "divide", "power", "maximum", "minimum"})

    def __init__(self, answer: Answer) -> None:
        reserved = [*_RESERVED.split(), *definitions(self.routines), *ELEMENTARY, *_INVERSES.values(), "power"]
        names = Names(answer, reserved, _ascii_name)
        super().__init__(answer, names, Speller(names.dims, "^", "factorial", "Inf"))

    def source(self) -> str:
        names, code = self.names, [*self._checks(), "", *Writer(self).body(), *self._typed_results()]
        code += [f"{each.text};" for each in result_checks(self.answer, self.names)]
        comment = [f"% {line}".rstrip() for line in self.header()]
        lines = "\n".join(f"    {line}" if line else "" for line in [*comment, "", *code])
        results = f"[{', '.join(names.results)}]" if self.answer.others else names.results[0]
        function = f"function {results} = fast({', '.join(names.arguments)}, check)\n{lines}\nend"
        functions = [function, *map(_function_text, self.subroutines)]
        code += [line for each in self.subroutines for line in each.lines]
        return "\n\n".join([*functions, *(each.source for each in copy_routines(self.routines, code))]) + "\n"

    def _checks(self) -> list[str]:
        names, shapes, (faults, valid) = self.names, self.shape_checks(), self.size_checks()
        lines = [
            *self._defaults(),
            *(f"{each.text};" for each in (*self.dense_requirements(), *input_checks(self.answer, self.names))),
        ]
        lines += self._typed_inputs()
        lines += [f"{name} = as_float({name});" for name in self.inputs("number", "key")]
        lines += [f"{name} = as_size({name}, '{name}');" for name in self.passed_sizes]
        lines.append(f"one = unit_of({', '.join(self.inputs('number'))});")
        if self.inputs("key"):
            lines.append("key_one = 1;")
        lines += _refusal(shapes.faults, "shape", f"the shapes do not fit {shapes.expected}")
        lines += [f"{name} = {length};" for name, length in shapes.sizes.items()]
        lines += [f"{name} = {name}(:);" for name, each in self.declared.items() if len(each.shape) == 1]
        lines += _refusal(faults, "size", f"this identity holds only for {valid}")
        lines += [f"{name} = {self._split(name, each).text};" for name, each in self.declared.items() if each.layout]
        lines += [f"{routine}({name}, '{name}');" for name, routine in self.real_inputs()]
        if required := self.requirements():
            lines += [
                f"if nargin > {len(names.arguments)} && check",
                *(f"    {each.text};" for each in required),
                "end",
            ]
        return lines + [f"{name} = sparse_input({name}, one);" for name in self.sparse_inputs()]

    def _split(self, name: str, declared: Input) -> Code:
        """With an axis for each factor of a product."""
        stored = _as_stored(declared.shape, declared.layout)
        extents = [self.extent(declared.shape[LETTERS.index(letter)]) for letter in stored]
        return self.align_axes(call("reshape", name, self.shape(extents)), stored, LETTERS[: len(stored)])

    def _defaults(self) -> list[str]:
        """Of what the function captured. MATLAB stores the first axis innermost."""
        lines = []
        for place, each in enumerate(list_parameters(replace(self.answer, fixed=()), self.names.arguments), 1):
            if each.default is not REQUIRED:
                array = np.array(each.default, float)
                entries = " ".join(map(repr, array.ravel("F").tolist()))
                value = f"reshape([{entries}], {[*array.shape, 1]})" if array.ndim else entries
                lines += [f"if nargin < {place}", f"    {each.name} = {value};", "end"]
        return lines

    def _typed_inputs(self) -> list[str]:
        types, names = self.answer.input_types, self.names.inputs
        lines = [
            f"{names[at]} = without_unit_axes({names[at]}, {[a + 1 for a in axes]});" for at, axes in types.unit_axes
        ]
        for group in dict.fromkeys(limit.inputs for limit in types.limits):
            limits = (f"'{each.dtype}', {each.largest}" for each in types.limits if each.inputs == group)
            lines.append(f"require_unwrapped({{{', '.join(names[at] for at in group)}}}, struct({', '.join(limits)}));")
        for group in types.shifted:
            listed = ", ".join(names[at] for at in group)
            lines.append(f"[{listed}] = from_origin({listed});")
        return lines + [f"{names[at]} = double({names[at]});" for at in types.widened]

    def _typed_results(self) -> list[str]:
        """A condition is logical. A count is a double, as MATLAB's own are."""
        lines = []
        for name, result in zip(self.names.results, (self.answer, *self.answer.others), strict=True):
            kind = result.result_type
            if not kind.follows and kind.on_integers != "exact":
                casts = {"bool": "logical({})", "float32": "single({})", "float64": "double({})"}
                cast = casts.get(kind.on_integers, "round(double({}))" if "int" in kind.on_integers else "{}")
                lines.append(f"{name} = {cast.format(name)};")
            shape, layout = result.signature.result, result.signature.result_layout
            if layout or (kind.unit_axes and shape):
                value = self.align_axes(Code(name), LETTERS[: len(shape)], _as_stored(shape, layout))
                extents = self.joined_shape(shape, layout)
                for axis in kind.unit_axes:
                    extents.insert(axis, UNIT)
                lines.append(f"{name} = reshape({value.text}, {self.shape(extents)});")
            for cut in result.signature.result_cuts:
                axis = sorted(set(range(len(shape) + len(kind.unit_axes))) - set(kind.unit_axes))[cut.axis]
                lines.append(f"{name} = along({name}, {axis + 1}, 1:({self.length(cut.length).text}) / {cut.divisor});")
        return lines

    def rank_fault(self, name: str, rank: int) -> str:
        return f"ndims({name}) > {rank}" if rank > 1 else f"~is{'vector' if rank else 'scalar'}({name})"

    def axis_length(self, name: str, axis: int) -> str:
        return f"size({name}, {axis + 1})" if self.declared[name].passed_rank > 1 else f"numel({name})"

    def name_list(self, names: Sequence[str]) -> str:
        return " ".join(names)

    def stack_subscripts(self, batch: str, core: str) -> str:
        return core + batch

    def shape(self, extents: Sequence[Code]) -> str:
        listed = ", ".join(each.text for each in extents)
        return f"[{listed}, 1]" if len(extents) == 1 else f"[{listed}]"

    def align_axes(self, value: Code, subscripts: str, target: str, *, in_full: bool = False) -> Code:
        """A letter that the target lacks must stand for an axis of length 1."""
        if not set(subscripts) & set(target):
            return value
        count = max(len(subscripts), len(target), 2)
        spare = iter(axis for axis in range(count) if axis >= len(subscripts) or subscripts[axis] not in target)
        order = [subscripts.index(letter) if letter in subscripts else next(spare) for letter in target]
        order += spare
        if order == sorted(order):
            return value
        return (
            Code(f"{value.at(POWER)}.'", POWER)
            if count == 2
            else call("permute", value, f"[{' '.join(str(a + 1) for a in order)}]")
        )

    def slice_axis(self, value: Code, axis: int, start: Length, step: int, dim: int) -> Code:
        last = start + (Length.of(dim) - 1) * step + 1
        stride = "" if step == 1 else f":{step}"
        if not step:
            return call(
                "along", value, axis + 1, f"repeat_to({self.length(start + 1).text}, [{self.extent(dim).text}, 1])"
            )
        return call("along", value, axis + 1, f"{self.length(start + 1).text}{stride}:{self.length(last).text}")

    def pick_entry(self, value: Code, axis: int, place: Length, subscripts: str) -> Code:
        value = call("along", value, axis + 1, self.length(place + 1))
        letters = LETTERS[: len(subscripts)]
        return self.align_axes(value, letters, letters.replace(letters[axis], ""))

    def bare(self, weight: Spelled) -> Code | None:
        (_, top, bottom), *others = weight.ratios
        return None if others or weight.bits > self.plain_bits else top if bottom == UNIT else product(top, "/", bottom)

    def times_ratio(self, value: Code, top: Code, bottom: Code) -> Code:
        return product(value if top == UNIT else product(top, "*", value), "/", bottom)

    def reduce_axes(self, value: Code, subscripts: str, result: str, extent: Callable[[str], Code]) -> Code:
        if len(subscripts) == 2 and subscripts[0] == subscripts[1]:
            return call("reshape", call("diag", value), "[]", 1) if result else call("sum", call("diag", value))
        axes = "".join(x if subscripts.index(x) == axis else LETTERS[-1 - axis] for axis, x in enumerate(subscripts))
        for letter, own in zip(subscripts, axes, strict=True):
            if own != letter:
                ramps = (self.align_axes(self.spell("positions", extent(letter)), each, axes) for each in (letter, own))
                value = call("choose_where", self.spell("equal", *ramps), value, 0)
        for axis, letter in enumerate(axes, 1):
            if letter not in result:
                value = call("sum", value, axis)
        return self.align_axes(value, axes, result)

    def contract(self, rule: Rule, left: Code, right: Code, extent: Callable[[str], Code]) -> Code:
        batch, rows, summed, columns = rule.groups
        (first, second), result = rule.operands, rule.result
        if not (rows and columns) and (batch or len(summed) > 1):
            subscripts = max(first, second, key=len)
            both = product(self.align_axes(left, first, subscripts), ".*", self.align_axes(right, second, subscripts))
            return self.reduce_axes(both, subscripts, result, extent)
        if not rows and columns:  # a column comes out with no further transpose
            left, right, first, second, rows, columns = right, left, second, first, columns, rows

        def matrices(value: Code, subscripts: str, *groups: str) -> Code:
            if not batch and all(len(group) < 2 for group in groups):
                return self.align_axes(value, subscripts, "".join(group or "." for group in groups))
            extents = [" * ".join(extent(x).at(ATOM) for x in group) or "1" for group in (*groups, batch)]
            return call(
                "reshape", self.align_axes(value, subscripts, "".join(groups) + batch), *extents[: 2 + bool(batch)]
            )

        left, right = matrices(left, first, rows, summed), matrices(right, second, summed, columns)
        value = call("pages", left, right) if batch else product(left, "*", right, MATRIX_PRODUCT)
        subscripts = rows + columns + batch
        if max(len(rows), len(columns), len(batch)) > 1:
            value = call("reshape", value, *map(extent, subscripts))
        return self.align_axes(value, subscripts, result)


def _as_stored(shape: Shape, layout: Layout) -> str:
    """The subscripts of an array with joined axes. In a product the last factor runs fastest, and here the first."""
    return "".join(letter for run in grouped(LETTERS[: len(shape)], layout) for letter in reversed(run))


def _function_text(routine: Subroutine) -> str:
    results = f"[{', '.join(routine.results)}]" if len(routine.results) > 1 else routine.results[0]
    head = f"function {results} = {routine.name}({', '.join(routine.parameters)}, varargin)"
    return "\n".join([head, *(f"    {line}" for line in routine.lines), "end"])


def _refusal(faults: list[str], kind: str, message: str) -> list[str]:
    return [f"if {' || '.join(faults)}", f"    error('fast:{kind}', '{message}');", "end"] if faults else []
