"""The spelling that NumPy and PyTorch share."""

import keyword
from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import reduce

from identity_search.emit import facts
from identity_search.emit.code.arithmetic_kinds import tie_sensitive
from identity_search.emit.code.copying import copy_routines, definitions, names_in
from identity_search.emit.code.dtypes import DtypePrinter
from identity_search.emit.code.excluded import input_checks, result_checks
from identity_search.emit.code.language import SHARED_SPELLINGS, Language, Template, infix
from identity_search.emit.code.names import Names
from identity_search.emit.code.parameters import REQUIRED, Parameter, list_parameters, parse_default, spell_default
from identity_search.emit.code.spelling import Spelled, Speller
from identity_search.emit.code.writer import Writer
from identity_search.ir.answer import Answer
from identity_search.ir.length import Length
from identity_search.ir.operation import within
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
from identity_search.ops.contraction import Rule

_RESERVED = "fast check are_integers is_exact dtype one key_one max map list float int range ValueError _ __debug__"

SHARED_TABLE: dict[str, Template | str] = {
    **SHARED_SPELLINGS,
    "assign": Template("{0} = {1}"),
    "release": Template("del {0}"),
    "loop": Template("for _ in range({0}):"),
    "branch": Template("if {0}:\nelse:"),
    "either": Template("{0} or {1}", COMPARISON),
    "several": Template("{0}"),
    "call": Template("{0}()"),
    "nothing": Template("None"),
    "routine": Template("bind_routine({0}, {1})"),
    "diagonal_windows": "diagonal_windows",
    "lagged_totals": "lagged_totals",
    "lag": Template("({0}, {1}, {2}, {3}, {4})"),
    "reshaped": Template("{0}.reshape({1})", ATOM, ATOM),
    "without_core": Template("{0}", ATOM, ATOM),
    "length_along": Template("{0}.shape[{1}]", ATOM, ATOM),
    "plain_power": Template("{0}**{1}", POWER, ATOM),
    "power": Template("{0}**{1}", POWER, ATOM),
    "add": infix("+", SUM, SUM),
    "matmul": infix("@", MATRIX_PRODUCT, POWER),
    "mod": infix("%", SUM, POWER),
    "floordiv": infix("//", SUM, POWER),
    "divide": infix("/", PRODUCT, POWER),
    "less": infix("<", COMPARISON, SUM),
    "at_most": infix("<=", COMPARISON, SUM),
    "equal": infix("==", COMPARISON, SUM),
    "unequal": infix("!=", COMPARISON, SUM),
    "and": infix("&", COMPARISON, POWER),
    "or": infix("|", COMPARISON, POWER),
    "number": Template("to_numbers({0}, {one})"),
    "factorial": Template("factorials({0}, {one})"),
    "imaginary_unit": Template("{one} * 1j", PRODUCT),
}


class Python(Language):
    module: str
    permute: str
    checking = "with check=True"

    def __init__(self, answer: Answer) -> None:
        own = [*facts.arguments(answer.signature), *(each.name for each in answer.fixed)]
        self._has_own_check = answer.source.kind == "python" and "check" in own
        """Whether the function has a parameter of that name, which then takes the place of the option."""
        reserved = [name for name in _RESERVED.split() if name != "check" or not self._has_own_check]
        names = Names(answer, [*reserved, *keyword.kwlist, *definitions(self.routines)])
        super().__init__(answer, names, Speller(names.dims, "**", "math.factorial", "{:#x}"))
        self.dtypes = DtypePrinter(self)
        dense = [at for at, each in enumerate(answer.signature.inputs) if not each.sparse]
        if tie_sensitive(self.written) and (len(dense) > 1 or self.dtypes.is_wide()):
            self.bits = {at: names.claim(f"{names.inputs[at]}_bits") for at in dense}
        self._flags = {each.name: names.claim(each.name) for each in answer.fixed}

    def source(self) -> str:
        body = Writer(self).body()
        lines = [*self.opening(), *self._converted_inputs(body), *self._checks(), "", *self.wrap_body(body)]
        lines += [*(each.text for each in result_checks(self.answer, self.names)), self.closing()]
        function = [
            f"def fast({self._parameters()}):",
            *(f"    {line}" if line else "" for line in lines),
        ]
        for each in self.subroutines:
            inside = [*each.lines, f"return {', '.join(each.results)}"]
            function += ["", "", f"def {each.name}({', '.join(each.parameters)}):", *(f"    {line}" for line in inside)]
        text = "\n".join(self.header()).replace("\\", "\\\\").replace('"', '\\"')
        needed = copy_routines(self.routines, function)
        imports = sorted((each.source for each in needed if each.is_import), key=lambda line: (line[0] == "f", line))
        top = f'"""{text}\n"""\n\n' + "\n".join(imports)
        return "\n\n\n".join([top, "\n".join(function), *(each.source for each in needed if not each.is_import)]) + "\n"

    def opening(self) -> list[str]:
        """Statements on the arguments as they were passed."""
        lines = []
        for flag in self.answer.fixed:
            name, value = self._flags[flag.name], parse_default(flag.value)
            message = f"this identity holds for {name} = {value!r} only"
            lines += [f"if {name} != {value!r}:", f"    raise ValueError({message!r})"]
        return lines

    def _parameters(self) -> str:
        listed = list_parameters(self.answer, self.names.arguments, self._flags.__getitem__)
        listed += [] if self._has_own_check else [Parameter("check", False, is_keyword=True)]
        texts = [
            each.name if each.default is REQUIRED else f"{each.name}={spell_default(each.default, self.module)}"
            for each in listed
        ]
        count = sum(not each.is_keyword for each in listed)
        return ", ".join([*texts[:count], "*", *texts[count:]] if texts[count:] else texts)

    @abstractmethod
    def conversion(self) -> list[str]:
        """Statements that turn the inputs into arrays, and set `one`."""

    @abstractmethod
    def closing(self) -> str:
        """The return statement."""

    @abstractmethod
    def wrap_body(self, body: list[str]) -> list[str]:
        """The body, with what it needs around it."""

    def _converted_inputs(self, body: list[str]) -> list[str]:
        """The values of a sparse input are converted like any array."""
        before, after = [each.text for each in self.dense_requirements()], []
        for name in self.sparse_inputs():
            stored = self.names.claim(f"stored_{name}")
            before.append(f"{stored}, {name} = {self.spell('sparse_input', name, self.declared[name].binary).text}")
            after.append(f"{name} = sparse_cast({stored}, {name})")
        before += [each.text for each in input_checks(self.answer, self.names)]
        read = set().union(*map(names_in, body))
        bits = [f"{name} = float_bits({self.names.inputs[at]})" for at, name in self.bits.items() if name in read]
        return [*before, *self.dtypes.opening(), *bits, *self._rounded_scalars(), *self.conversion(), *after]

    def _rounded_scalars(self) -> list[str]:
        """A number that is only compared takes the precision of the arrays that are, as it does in the library."""
        compared = {step.input for step in tie_sensitive(self.roots)}
        arrays = [name for at, (name, each) in enumerate(self.declared.items()) if at in compared and each.shape]
        scalars = [name for name in self.inputs("label", "key") if not self.declared[name].shape]
        return [f"{name} = round_beside({name}, [{', '.join(arrays)}])" for name in scalars if arrays]

    def _checks(self) -> list[str]:
        names, shapes, (faults, valid) = self.names, self.shape_checks(), self.size_checks()
        lines = [f'{name} = as_size({name}, "{name}")' for name in self.passed_sizes]
        got = ", ".join(f"{{{name}.shape}}" for name in names.inputs)
        if self.answer.signature.joined_axes():
            got += "".join(f", and {name} = {{{name}}}" for name in self.passed_sizes)
        lines += _refusal(
            shapes.faults,
            f"expected {shapes.expected}, but got the {'shapes' if len(names.inputs) > 1 else 'shape'} {got}",
        )
        if shapes.sizes:
            lines.append(f"{', '.join(shapes.sizes)} = {', '.join(shapes.sizes.values())}")
        sizes = ", ".join(f"{name} = {{{name}}}" for name in names.dims)
        lines += _refusal(faults, f"this identity holds for {valid}, but {sizes}")
        for name, each in self.declared.items():
            if each.layout:
                lines.append(f"{name} = {name}.reshape({self.shape(list(map(self.extent, each.shape)))})")
        lines += [f'{name} = {routine}({name}, "{name}")' for name, routine in self.real_inputs()]
        if not self._has_own_check and (required := self.requirements()):
            lines += ["if check:", *(f"    {each.text}" for each in required)]
        return lines

    def spell(self, function: str, *operands: Code | str | int) -> Code:
        if function in ("multiply", "scalar_multiply"):
            left, right = (each for each in operands if isinstance(each, Code))
            return product(left, "*", right)
        return super().spell(function, *operands)

    def rank_fault(self, name: str, rank: int) -> str:
        return f"{name}.ndim != {rank}"

    def axis_length(self, name: str, axis: int) -> str:
        return f"{name}.shape[{axis}]"

    def name_list(self, names: Sequence[str]) -> str:
        return ", ".join(names)

    def stack_subscripts(self, batch: str, core: str) -> str:
        return batch + core

    def shape(self, extents: Sequence[Code]) -> str:
        listed = ", ".join(each.text for each in extents)
        return f"({listed},)" if len(extents) == 1 else f"({listed})"

    def align_axes(self, value: Code, subscripts: str, target: str, *, in_full: bool = False) -> Code:
        order = [subscripts.index(letter) for letter in target if letter in subscripts]
        if order == [1, 0] and value.text.endswith(".T") and value.level == ATOM:
            value = Code(value.text.removesuffix(".T"))
        elif order != sorted(order):
            is_last_pair = order[:-2] == list(range(len(order) - 2))
            value = value.then(".T" if len(order) == 2 else ".mT" if is_last_pair else f".{self.permute}{tuple(order)}")
        index = [":" if letter in subscripts else "None" for letter in target]
        if not in_full:
            index = index[index.index(":") :] if subscripts else []  # broadcasting supplies the leading axes
        elif not subscripts:
            value = self.spell("scalar_array", value)
        return value.then(f"[{', '.join(index)}]") if "None" in index else value

    def slice_axis(self, value: Code, axis: int, start: Length, step: int, dim: int) -> Code:
        before, first = ":, " * axis, self.length(start).text if start or step < 0 else ""
        if step == 1 and self.is_never_negative(Length.of(dim)):
            return value.then(f"[{before}{first}:{self.length(start + Length.of(dim)).text}]")
        stride = "" if step == 1 else f":{step}"
        return value.then(f"[{before}{first}:{stride}][{before}:{self.extent(dim).text}]")

    def pick_entry(self, value: Code, axis: int, place: Length, subscripts: str) -> Code:
        return value.then(f"[{':, ' * axis}{self.length(place).text}]")

    def bare(self, weight: Spelled) -> Code | None:
        (_, top, bottom), *others = weight.ratios
        return top if not others and bottom == UNIT and weight.bits <= self.plain_bits else None

    def reduce_axes(self, value: Code, subscripts: str, result: str, extent: Callable[[str], Code]) -> Code:
        if len(subscripts) == 2 and subscripts[0] == subscripts[1]:
            return value.then(".diagonal()" if result else ".diagonal().sum()")
        if len(set(subscripts)) < len(subscripts):
            return self.einsum([subscripts], result, [value])
        axes = tuple(axis for axis, letter in enumerate(subscripts) if letter not in result)
        value = (
            self.spell("sum_over", value, str(axes[0] if len(axes) == 1 else axes)) if result else value.then(".sum()")
        )
        return self.align_axes(value, within(subscripts, result), result)

    def contract(self, rule: Rule, left: Code, right: Code, extent: Callable[[str], Code]) -> Code:
        batch, rows, summed, columns = rule.groups
        first, second = rule.operands
        if not rule.result:
            return call(
                "inner_product" if len(first) > 1 else "dot_product", left, self.align_axes(right, second, first)
            )
        if not (rows and columns) and (batch or len(summed) > 1):
            # One pass, with nothing for BLAS to reuse.
            return call("einsum_in_blocks", f'"{first},{second}->{rule.result}"', left, right)
        if rows and columns and rule.result.index(columns[0]) < rule.result.index(rows[0]):
            return self.contract(Rule((second, first), rule.result), right, left, extent)  # stored as it is read
        if not batch and max(len(rows), len(columns)) > 1:
            operands = self.align_axes(left, first, rows + summed), self.align_axes(right, second, summed + columns)
            return self.align_axes(self.spell("tensor_product", *operands, len(summed)), rows + columns, rule.result)
        rows, columns = within(first, rows), within(second, columns)

        def matrices(value: Code, subscripts: str, *groups: str) -> Code:
            value = self.align_axes(value, subscripts, batch + "".join(groups))
            if all(len(group) < 2 for group in groups):
                return value
            merged = [
                reduce(lambda a, b: product(a, "*", b), map(extent, group)) for group in (*batch, *groups) if group
            ]
            return self.spell("reshaped", value, self.shape(merged))

        value = self.spell("matmul", matrices(left, first, rows, summed), matrices(right, second, summed, columns))
        subscripts = batch + rows + columns
        if max(len(rows), len(columns)) > 1:
            value = self.spell("reshaped", value, self.shape([extent(letter) for letter in subscripts]))
        return self.align_axes(value, subscripts, rule.result)

    def einsum(self, subscripts: Sequence[str], result: str, operands: Sequence[Code]) -> Code:
        return call(f"{self.module}.einsum", f'"{",".join(subscripts)}->{result}"', *operands)


def _refusal(faults: list[str], message: str) -> list[str]:
    if not faults:
        return []
    condition = [f"if {' or '.join(faults)}:"]
    if len(condition[0]) > 110:
        condition = ["if (", f"    {faults[0]}", *(f"    or {fault}" for fault in faults[1:]), "):"]
    return [*condition, f'    raise ValueError(f"{message}")']
