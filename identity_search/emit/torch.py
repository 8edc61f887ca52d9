"""A standalone PyTorch module with one function, `fast`. Writing it does not need PyTorch."""

from collections.abc import Callable, Sequence

from identity_search.emit.code.arithmetic_kinds import degree_of_keys, keys_stay_integers
from identity_search.emit.code.copying import names_in
from identity_search.emit.code.language import Template
from identity_search.emit.code.python import SHARED_TABLE, Python
from identity_search.emit.code.spelling import Spelled
from identity_search.ir.answer import Answer
from identity_search.ir.elementary import ELEMENTARY
from identity_search.ir.length import Length
from identity_search.ir.library import TORCH_CALLS
from identity_search.ir.weight import Weight
from identity_search.notation.code import ATOM, PRODUCT, Code, call, product
from identity_search.ops.contraction import Rule

_TABLE: dict[str, Template | str] = {
    **{name: f"torch.{name}" for name in (*ELEMENTARY, "where", "triu", "tril")},
    **SHARED_TABLE,
    "pi": Template("torch.pi * {one}", PRODUCT),
    "sign": "torch.sgn",
    "conj": "torch.conj_physical",
    "imag": "imaginary_part",
    "sparse_input": Template("sparse_input({0})"),
    "cbrt": "cube_root",
    "detach": Template("{0}.detach()", ATOM, ATOM),
    "clamp_maximum": "torch.clamp_min",
    "clamp_minimum": "torch.clamp_max",
    "power": "real_power",
    "sqrt": "square_root",
    "exp": "exponential",
    "not": "torch.logical_not",
    "numbers_less": Template("torch.lt(*comparison_sides({0}, {1}))"),
    "numbers_at_most": Template("torch.le(*comparison_sides({0}, {1}))"),
    "numbers_equal": Template("torch.eq(*comparison_sides({0}, {1}))"),
    "numbers_unequal": Template("torch.ne(*comparison_sides({0}, {1}))"),
    "where_scalars": "torch.where",
    "integer": Template("{0}.long()", ATOM, ATOM),
    **dict.fromkeys(("power_by_squaring", "integer_power"), SHARED_TABLE["power"]),
    "one_integer": Template("torch.full((), {0}, device=one.device)"),
    "where_constant": "torch.where",
    "tensor_product": Template("torch.tensordot(*promote_factors({0}, {1}), {2})"),
    "ramp": Template("torch.arange({0}, {1}, {2}, device=one.device)"),
    "positions": Template("torch.arange({0}, device=one.device)"),
    "counts_before": Template("counts_before({0}, {1}, {2}, {3}, one)"),
    "counts_from": Template("counts_from({0}, {1}, {2}, {3}, one)"),
    "window_counts": Template("window_counts({0}, {1}, {2}, {3}, {4}, one)"),
    "fraction": Template("{0} / {1}", PRODUCT),
    "repeated": Template("{0}.expand({1}).clone()", ATOM, ATOM),
    "scalar_array": Template("{0}", ATOM, ATOM),
    "sum_over": Template("{0}.sum(dim={1})", ATOM, ATOM),
    "diagonal_matrix": "torch.diag",
    "copy": Template("{0}.clone()", ATOM, ATOM),
    "scalar_copy": Template("{0}.clone()", ATOM, ATOM),
    "matrix_inv": "torch.linalg.inv",
    **dict.fromkeys(("matrix_pinv", "fine_pinv"), "torch.linalg.pinv"),
    "matrix_det": "torch.linalg.det",
    "matrix_det_sign": Template("torch.linalg.slogdet({0})[0]"),
    "matrix_log_abs_det": Template("torch.linalg.slogdet({0})[1]"),
}


class Torch(Python):
    module, routines, permute, plain_bits = "torch", "tensors", "permute", 62
    calls = TORCH_CALLS
    has_gradients = True
    takes_bare_numbers = frozenset({"less", "at_most", "equal", "unequal", "where", "divide"})
    numbers = "results have the target's dtypes and the inputs' device, and are differentiable"

    def __init__(self, answer: Answer) -> None:
        super().__init__(answer)
        has_unit = any(step.operation and step.operation.field == "complex" for step in self.roles)
        has_complex = has_unit or any(each.complex for each in answer.signature.inputs)
        self._mixes = has_complex or "key" in self.input_roles
        """Whether operands may differ in dtype, which PyTorch's products refuse."""
        mixed_product = Template("torch.matmul(*promote_factors({0}, {1}))")
        self.table = _TABLE | {"matmul": mixed_product} if self._mixes else _TABLE
        self._exact = self.speller._replace(
            dims=[self.names.claim(f"{name}_") for name in self.names.dims], factorial="size_factorial"
        )

    def conversion(self) -> list[str]:
        numbers, compared = ", ".join(self.inputs("number")), self.inputs("label", "key")
        options = ", keep_real=True" if self._mixes or self.assumes_real else ""
        if compared:
            options += f", beside=[{', '.join(compared)}]"
        options += f", wide={is_wide}" if (is_wide := self.dtypes.is_wide()) else ""
        lines = (
            [f"is_exact = not ({test}) or {self.dtypes.fits('float64')}"] if (test := self._rounds_integers()) else []
        )
        lines.append(f"[{numbers}], one, dtype = as_numbers([{numbers}]{options})")
        lines += [f"{name} = as_label({name}, one)" for name in self.inputs("label")]
        if keys := ", ".join(self.inputs("key")):
            kind = f"{degree_of_keys(self.roles)}, one, keep_integers={keys_stay_integers(self.roles)}"
            lines.append(f"[{keys}], key_one = as_keys([{keys}], {kind})")
        return lines

    def wrap_body(self, body: list[str]) -> list[str]:
        lines = [
            f"{name} = autocast_dtype({name}, {list(result.autocasts)}, one)".replace("'", '"')
            for name, result in zip(self.dtypes.variables, self.dtypes.results, strict=True)
            if result.autocasts
        ]
        return self.wrap_routine([*lines, "with without_autocast(one):", *(f"    {line}" for line in body)])

    def wrap_routine(self, body: list[str]) -> list[str]:
        used = set().union(*map(names_in, body))
        pairs = zip(self._exact.dims, self.names.dims, strict=False)
        return [f"{exact} = weight_size({name})" for exact, name in pairs if exact in used] + body

    def closing(self) -> str:
        return self.dtypes.closing(", dtype, is_exact" if self._rounds_integers() else ", dtype")

    def _rounds_integers(self) -> str:
        """The condition that integers have to come out of floats. A count does so as far as floats reach."""
        return self.dtypes.is_integer() if any(each.follows for each in self.dtypes.results) else ""

    def weight(self, weight: Weight) -> Spelled:
        """One that is not a small integer is written in sizes that `torch.compile` can leave open."""
        spelled = self.speller.weight(weight)
        return spelled if self.bare(spelled) else self._exact.weight(weight)

    def times_ratio(self, value: Code, top: Code, bottom: Code) -> Code:
        return (
            product(value, "/", bottom) if self.keeps_ties else call("times_weight", value, call("ratio", top, bottom))
        )

    def align_axes(self, value: Code, subscripts: str, target: str, *, in_full: bool = False) -> Code:
        """`torch.cond` would take an input's `.T` for a second input, and refuses two that share their memory."""
        order = [subscripts.index(letter) for letter in target if letter in subscripts]
        if self.has_dense_copies and value.text in self.names.inputs and order != sorted(order):
            value, subscripts = value.then(f".permute{tuple(order)}"), "".join(subscripts[axis] for axis in order)
        return super().align_axes(value, subscripts, target, in_full=in_full)

    def slice_axis(self, value: Code, axis: int, start: Length, step: int, dim: int) -> Code:
        if step > 0:
            return super().slice_axis(value, axis, start, step, dim)
        backwards = value.then(f"[{':, ' * axis}:{self.length(start + 1).text}].flip({axis})")
        return super().slice_axis(backwards, axis, Length(), -step, dim)

    def contract(self, rule: Rule, left: Code, right: Code, extent: Callable[[str], Code]) -> Code:
        if str(rule) == "ij,ij->i" and left == right and not self.keeps_ties:
            return call("row_squares", left)
        return super().contract(rule, left, right, extent)

    def einsum(self, subscripts: Sequence[str], result: str, operands: Sequence[Code]) -> Code:
        """PyTorch would take the dot products of rows as a batch of tiny matrix products, in twice the time."""
        if len(subscripts) == 2 and set(subscripts[0]) == set(subscripts[1]) and result:
            first, second = subscripts
            terms = product(operands[0], "*", self.align_axes(operands[1], second, first))
            return self.reduce_axes(terms, first, result, Code)
        if self._mixes and len(operands) > 1:
            operands = [Code(f"*{call('promote_factors', *operands).text}")]
        return super().einsum(subscripts, result, operands)


def render(answer: Answer) -> str:
    return Torch(answer).source()
