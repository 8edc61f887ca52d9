"""A standalone NumPy module with one function, `fast`."""

import copy
import marshal
import re
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from types import MappingProxyType
from typing import Any

from identity_search.emit import formats
from identity_search.emit.code.arithmetic_kinds import compares_fractions, is_rational, is_slow_if_exact
from identity_search.emit.code.language import Template
from identity_search.emit.code.python import SHARED_TABLE, Python
from identity_search.emit.code.writer import Writer
from identity_search.ir.answer import Answer
from identity_search.ir.elementary import ELEMENTARY
from identity_search.ir.library import EXACT_CALLS, NUMPY_CALLS
from identity_search.notation.code import ATOM, PRODUCT, UNIT, Code, product
from identity_search.ops.entrywise import COMPARISONS
from identity_search.ops.library import library_calls_in

_TABLE: dict[str, Template | str] = {
    **{name: f"np.{name}" for name in (*ELEMENTARY, "where", "triu", "tril")},
    **SHARED_TABLE,
    "pi": Template("np.pi * {one}", PRODUCT),
    "sparse_input": Template("sparse_input({0}, is_binary={1})"),
    "real": "real_part",
    "imag": "imaginary_part",
    "not": "np.logical_not",
    "numbers_less": Template("np.less(*comparison_sides({0}, {1}))"),
    "numbers_at_most": Template("np.less_equal(*comparison_sides({0}, {1}))"),
    "numbers_equal": Template("np.equal(*comparison_sides({0}, {1}))"),
    "numbers_unequal": Template("np.not_equal(*comparison_sides({0}, {1}))"),
    "where_scalars": "choose_where",
    "integer": Template("np.asarray({0}, int)"),
    "one_integer": "np.int64",
    "positions": "np.arange",
    "ramp": "np.arange",
    "presort_key": "presort_key",
    "distinct_keys": "distinct_keys",
    "in_place": Template("in_place(np.{0}, {1})"),
    "short_axis_first": "short_axis_first",
    "clip": "np.clip",
    "count": "np.count_nonzero",
    "cyclic_slice": "cyclic_slice",
    "identity": Template("identity_matrix({0}, {one})"),
    "narrow_integers": "narrow_integers",
    "where_constant": "keep_where",
    "update": Template("{0} {1}= {2}"),
    "fraction": "Fraction",
    "ratio": "Fraction",
    "repeated": "repeat_to",
    "diagonal_matrix": "np.diag",
    "matrix_det_sign": "matrix_det_sign",
    "matrix_log_abs_det": "matrix_log_abs_det",
    "copy": Template("{0}.copy()", ATOM, ATOM),
    "scalar_copy": Template("np.copy({0})[()]"),
}


class NumPy(Python):
    module, routines, permute, plain_bits = "np", "arrays", "transpose", 126
    calls = EXACT_CALLS
    typed_spellings = MappingProxyType(
        {
            "sum_over": Template("{0}.sum({1})", ATOM, ATOM),
            "matrix_det": Template("det_of_minors({0})"),
            "matrix_log_abs_det": Template("log_abs_det_of_minors({0})"),
        }
    )
    takes_bare_numbers = frozenset({*COMPARISONS, "where", "divide", "maximum", "minimum"})

    def __init__(self, answer: Answer) -> None:
        super().__init__(answer)
        self._is_exact = all(map(is_rational, self.roles))
        self.table = _TABLE | {"divide": Template("{0} / divisor({1})", PRODUCT, PRODUCT)} if self._is_exact else _TABLE
        self.numbers = "results have the target's dtypes" + "; arrays of Fraction stay exact" * self._is_exact

    def opening(self) -> list[str]:
        passed = self.names.arguments[: len(self.names.arguments) - len(self.answer.captured)]
        captured = [name for name in self.names.inputs if name not in passed and self._is_exact]
        return super().opening() + [f"{name} = exact_beside({name}, [{', '.join(passed)}])" for name in captured]

    def conversion(self) -> list[str]:
        numbers, compared, keys = ", ".join(self.inputs("number")), self.inputs("label", "key"), self.inputs("key")
        lines = [f"{name} = as_label({name})" for name in compared]
        if self._is_exact:
            has_fractions = f'promoted_dtype([{", ".join(self.names.inputs)}], ()) == "exact"'
            for name, result in zip(self.dtypes.variables, self.dtypes.results, strict=True):
                if not result.follows and "float" in result.on_integers:  # also where the function makes floats of them
                    lines.append(f'{name} = "exact" if {has_fractions} else {name}')
            lines.append(f"is_exact = {self._needs_exact_numbers()}")
        if numbers:
            options = f", exact={'is_exact' if self._is_exact else False}"
            options += f", wide={is_wide}" if (is_wide := self.dtypes.is_wide()) else ""
            lines.append(f"[{numbers}], one, are_integers = as_numbers({numbers}{options})")
        elif self._is_exact:
            is_slow = any(is_slow_if_exact(tree) for tree, role in self.roles.items() if role == "number")
            lines.append(
                f"one, are_integers = counting_unit({', '.join(compared)}, exact={not is_slow and 'is_exact'})"
            )
        else:
            lines.append("one = np.float64(1)")
        if keys:
            lines.append(f"[{', '.join(keys)}], key_one = as_keys([{', '.join(keys)}], {self.dtypes.keys_fit()}, one)")
        return lines

    def _needs_exact_numbers(self) -> str:
        """The condition under which integers are computed with as Python's own, which is far slower than floats."""
        dtypes, is_integer = self.dtypes, self.dtypes.is_integer()
        if self.answer.source.kind == "formula" and compares_fractions(self.roots):
            return " or ".join(f'"float" not in {name}' for name in dtypes.variables)
        tests = [f'{name} == "exact"' for name in dtypes.variables]
        return " or ".join([*tests, f"({is_integer}) and not {dtypes.fits('float64')}"] if is_integer else tests)

    def _with_float_calls(self, body: list[str]) -> list[str]:
        """With a second body for floats, if there are library calls that do not take exact numbers."""
        if not any(call.function in NUMPY_CALLS - EXACT_CALLS for call in library_calls_in(self.roots)):
            return body
        on_floats = copy.copy(self)
        on_floats.calls = NUMPY_CALLS
        called, defined = ([f"    {line}" for line in each] for each in (Writer(on_floats).body(), body))
        return ['if np.asarray(one).dtype.kind != "O":', *called, "else:  # exact numbers", *defined]

    def wrap_body(self, body: list[str]) -> list[str]:
        body = self._with_float_calls(body)
        if any(step.operation and step.operation.discards for step in self.written_roles):
            quiet = 'with np.errstate(all="ignore"):  # entries that are discarded may overflow or be undefined'
            body = [quiet, *(f"    {line}" for line in body)]
        dense = [name for name in self.inputs("number") if name not in self.sparse_inputs()]
        matrices = ", ".join(name for name in dense if len(self.declared[name].shape) > 1)
        if matrices and self._is_exact and any(step.rule and step.rule.multiplies_matrices for step in self.roles):
            return ["if are_integers:", f"    [{matrices}] = map(with_blas, [{matrices}])", *body]
        return body

    def closing(self) -> str:
        return self.dtypes.closing(", are_integers" * self._is_exact)

    def times_ratio(self, value: Code, top: Code, bottom: Code) -> Code:
        """By an operator, which can reuse the memory of a temporary."""
        one = self.one
        if top == UNIT:
            return product(value, "/", bottom if value == one else product(one, "*", bottom))
        ratio = product(product(one, "*", top), "/", bottom)
        return ratio if value == one else product(value, "*", ratio)


def render(answer: Answer) -> str:
    return NumPy(answer).source()


def compile_export(answer: Answer, form: str = "numpy") -> Callable[..., Any]:
    """The exported `fast`, ready to call with every input by position, and no flags.

    The text run here is our own: of the user's it has only checked names.
    """
    answer = replace(answer, captured=(), fixed=(), mismatch=None)
    return run_module(formats.render(answer, form))


def run_module(source: str) -> Callable[..., Any]:
    module: dict[str, Any] = {}  # with a `__name__`, `torch.compile` would try to import it
    for definition in re.split(r"\n\n\n(?=def |class )", source):
        exec(marshal.loads(_bytecode(definition)), module)
    fast: Callable[..., Any] = module["fast"]
    return fast


@lru_cache(maxsize=1 << 10)
def _bytecode(definition: str) -> bytes:
    """Most of an export is routines that others have too. Each gets its own copy, since `torch.compile` marks code."""
    return marshal.dumps(compile(definition, "<identity>", "exec"))
