"""A MATLAB function file, `fast.m`, which also runs in Octave. Vectors are columns."""

import re
import unicodedata
from collections.abc import Sequence

from identity_search.export.code.names import Names
from identity_search.export.code.source import ATOM, MATRIX_PRODUCT, POWER, Code, call, product, signed_sum
from identity_search.export.code.spelling import UNIT, Spelled, Speller
from identity_search.export.code.writer import Writer, roles
from identity_search.model.answer import Answer
from identity_search.model.rule import LETTERS
from identity_search.model.signature import Shape
from identity_search.plan.steps import Contract

_NUMBERS = "single and double keep their type; integers and logicals become double. Save this file as fast.m"
_LONGEST_NAME = 56
_RESERVED = """
    break case catch classdef continue do else elseif end end_try_catch end_unwind_protect endarguments endclassdef
    endenumeration endevents endfor endfunction endif endmethods endparfor endproperties endspmd endswitch endwhile
    for function global if otherwise parfor persistent return spmd switch try until unwind_protect
    unwind_protect_cleanup while arguments enumeration events methods properties varargin varargout nargin nargout ans
    fast result floating pages in_range circshift class clear cumsum diag error factorial flip full isscalar isvector
    ndims numel ones permute reshape size sum trace tril triu Inf
"""

_FLOATING = """\
function x = floating(x)
    % Integer types would saturate.
    if ~isfloat(x)
        x = double(x);
    end
end"""

_PAGES = """\
function c = pages(a, b)
    % The matrix product of each page of a with the same page of b.
    c = zeros(size(a, 1), size(b, 2), size(a, 3), class(a));
    for page = 1:size(a, 3)
        c(:, :, page) = a(:, :, page) * b(:, :, page);
    end
end"""

_IN_RANGE = """\
function result = in_range(value, weight)
    % The product, or an error if the weight makes it overflow.
    result = weight * value;
    if all(isfinite(value(:))) && ~all(isfinite(result(:)))
        error('fast:overflow', ['a weight takes the result beyond the range of floats. ', ...
            'Write the formula with mean in place of sum to get the normalised value']);
    end
end"""


def render(answer: Answer) -> str:
    writer = _Matlab(answer)
    body = writer.body()
    comment = [f"% {line}".rstrip() for line in writer.header(_NUMBERS)]
    lines = "\n".join(f"    {line}" if line else "" for line in [*comment, "", *writer.checks(), "", *body])
    function = f"function result = fast({', '.join(writer.names.inputs)})\n{lines}\nend"
    return "\n\n".join([function, _FLOATING, *sorted(writer.helpers)]) + "\n"


def _spelled(name: str) -> str:
    """A name of ASCII letters, digits and underscores that begins with a letter: α becomes alpha."""

    def in_ascii(letter: re.Match[str]) -> str:
        plain = unicodedata.normalize("NFKD", letter[0])[0]
        word = plain if plain.isascii() else unicodedata.name(plain, "u").split()[-1].lower().replace("lamda", "lambda")
        return re.sub(r"\W", "", word.capitalize() if letter[0].isupper() else word)

    name = re.sub(r"[^\x00-\x7f]", in_ascii, name)
    return (name if name[:1].isalpha() else f"x{name}")[:_LONGEST_NAME]


class _Matlab(Writer):
    def __init__(self, answer: Answer) -> None:
        names = Names(answer.signature, _RESERVED.split(), _spelled)
        super().__init__(answer, names, Speller(names.dims, "^", "factorial", "Inf"))
        self.helpers: set[str] = set()

    def checks(self) -> list[str]:
        names = self.names
        lines, faults, wanted = [], [], []
        first: dict[int, str] = {}
        for name, each in zip(names.inputs, self.answer.signature.inputs, strict=True):
            rank = len(each.shape)
            lines.append(f"{name} = floating({name});")
            faults.append(f"ndims({name}) > {rank}" if rank > 1 else f"~is{'vector' if rank else 'scalar'}({name})")
            wanted.append(name + f"[{','.join(self.extents(each.shape))}]" * bool(rank))
            for axis, dim in enumerate(each.shape, 1):
                extent = f"size({name}, {axis})" if rank > 1 else f"numel({name})"
                if first.setdefault(dim, extent) != extent:
                    faults.append(f"{extent} ~= {first[dim]}")
        lines += _refusal(faults, "shape", f"the shapes do not fit {', '.join(wanted)}")
        lines += [f"{names.dims[dim]} = {first[dim]};" for dim in sorted(first)]
        vectors = [
            name for name, each in zip(names.inputs, self.answer.signature.inputs, strict=True) if len(each.shape) == 1
        ]
        lines += [f"{name} = {name}(:);" for name in vectors]
        faults = [f"{name} < {low}" for name, low in zip(names.dims, self.domain.minimum, strict=True) if low]
        faults += [f"{self.speller.polynomial(pole).text} == 0" for pole in self.domain.poles]
        return lines + _refusal(faults, "size", f"this identity holds only for {self.domain.describe(self.speller)}")

    def statement(self, name: str, text: str) -> str:
        return f"{name} = {text};"

    def release(self, names: Sequence[str]) -> str:
        return f"clear {' '.join(names)}"

    def one(self) -> Code:
        return call("ones", 1, call("class", self.names.inputs[0]))

    def copy(self, value: Code) -> Code:
        return value

    def arranged(self, value: Code, word: str, target: str) -> Code:
        """A letter that the target lacks must stand for an axis of length 1."""
        if not set(word) & set(target):
            return value
        count = max(len(word), len(target), 2)
        spare = iter(axis for axis in range(count) if axis >= len(word) or word[axis] not in target)
        order = [word.index(letter) if letter in word else next(spare) for letter in target]
        order += spare
        if order == sorted(order):
            return value
        return value.then(".'") if count == 2 else call("permute", value, f"[{' '.join(str(a + 1) for a in order)}]")

    def repeated(self, value: Code, shape: Shape) -> Code:
        return product(value, ".*", call("ones", *self.extents(shape), *[1] * (len(shape) == 1)))

    def number(self, weight: Spelled) -> Code | None:
        (_, top, bottom), *others = weight.ratios
        return None if others or weight.bits > 1000 else top if bottom == UNIT else product(top, "/", bottom)

    def scaled(self, value: Code, weight: Spelled) -> Code:
        _, top, bottom = weight.ratios[0]
        if not self.number(weight):
            self.helpers.add(_IN_RANGE)
            ratios = [(sign, top if low == UNIT else product(top, "/", low)) for sign, top, low in weight.ratios]
            return call("in_range", value, signed_sum(ratios))
        value = value if top == UNIT else product(top, "*", value)
        return value if bottom == UNIT else product(value, "/", bottom)

    def power(self, value: Code, exponent: int, axes: int) -> Code:
        return Code(f"{value.at(ATOM)}{'.^' if axes else '^'}{exponent}", POWER)

    def times(self, left: Code, right: Code, scalar: bool) -> Code:
        return product(left, "*" if scalar else ".*", right)

    def reduced(self, value: Code, word: str, result: str, size: dict[str, str]) -> Code:
        if word == "ii":
            return call("diag" if result else "trace", value)
        axes = "".join(x if word.index(x) == axis else LETTERS[-1 - axis] for axis, x in enumerate(word))
        for letter, own in zip(word, axes, strict=True):
            if own != letter:
                value = self.kept(value, self.compared(size[letter], letter, "==", own, axes))
        for axis, letter in enumerate(axes, 1):
            if letter not in result:
                value = call("sum", value, axis) if len(axes) > 1 else call("sum", value)
        return self.arranged(value, axes, result)

    def contracted(self, step: Contract, operands: Sequence[Code], size: dict[str, str]) -> Code:
        batch, rows, summed, columns = roles(step)
        (left, right), (first, second), result = operands, step.rule.operands, step.rule.result
        if not (rows and columns) and (batch or len(summed) > 1):
            word = max(first, second, key=len)
            both = product(self.arranged(left, first, word), ".*", self.arranged(right, second, word))
            return self.reduced(both, word, result, size)
        if not rows and columns:  # a column comes out with no further transpose
            left, right, first, second, rows, columns = right, left, second, first, columns, rows

        def matrices(value: Code, word: str, *groups: str) -> Code:
            if not batch and all(len(group) < 2 for group in groups):
                return self.arranged(value, word, "".join(group or "." for group in groups))
            extents = [" * ".join(map(size.__getitem__, group)) or "1" for group in (*groups, batch)]
            return call("reshape", self.arranged(value, word, "".join(groups) + batch), *extents[: 2 + bool(batch)])

        left, right = matrices(left, first, rows, summed), matrices(right, second, summed, columns)
        if batch:
            self.helpers.add(_PAGES)
        value = call("pages", left, right) if batch else product(left, "*", right, MATRIX_PRODUCT)
        word = rows + columns + batch
        if max(len(rows), len(columns), len(batch)) > 1:
            value = call("reshape", value, *map(size.__getitem__, word))
        return self.arranged(value, word, result)

    def positions(self, size: str) -> Code:
        return Code(f"(0:{size} - 1).'")

    def kept(self, value: Code, condition: Code) -> Code:
        return product(value, ".*", condition)

    def triangle(self, value: Code, upper: bool, strict: bool) -> Code:
        return call("triu" if upper else "tril", value, *[1 if upper else -1] * strict)

    def diagonal_matrix(self, value: Code) -> Code:
        return call("full", call("diag", value))  # Octave's own diagonal type does not broadcast

    def cumulative(self, value: Code, axis: int) -> Code:
        return call("cumsum", value, axis + 1)

    def flipped(self, value: Code, axis: int) -> Code:
        return call("flip", value, axis + 1)

    def rolled(self, value: Code, shift: int, axis: int) -> Code:
        return call("circshift", value, shift, axis + 1)


def _refusal(faults: list[str], kind: str, message: str) -> list[str]:
    return [f"if {' || '.join(faults)}", f"    error('fast:{kind}', '{message}');", "end"] if faults else []
