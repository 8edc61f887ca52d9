"""The statements that give NumPy and PyTorch code the types of the slow side.

For `x.mean()`, they are `result_type = result_dtype([x], "float64")` before the inputs are converted, and
`as_result(result, result_type)` at the end.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from identity_search.emit.code.arithmetic_kinds import tie_sensitive
from identity_search.emit.code.growth import Growth, growth_of
from identity_search.emit.code.language import Language
from identity_search.ir.number_types import IntegerLimit
from identity_search.ir.signature import Sizes, grouped
from identity_search.ir.tree import Tree

_EXACT_BITS = {"float32": 22, "float64": 51}
"""Below 2 to this power, a few roundings in that dtype still leave a value nearest to the right integer."""


class DtypePrinter:
    def __init__(self, language: Language) -> None:
        self._language, self._names = language, language.names
        answer = language.answer
        self.inputs = answer.input_types
        self.results = [each.result_type for each in (answer, *answer.others)]
        self.variables = [language.names.claim(f"{name}_type") for name in language.names.results]
        """Those that hold the name of each result's dtype."""
        triples = zip(self.variables, language.roots, self.results, strict=True)
        self._integers = [(name, root) for name, root, each in triples if any("int" in dtype for dtype in each.dtypes)]
        """The variable and the program of each result that has an integer type on some inputs."""

    def opening(self) -> list[str]:
        """They read the inputs as they were passed."""
        lines = []
        for place, axes in self.inputs.unit_axes:
            name = self._names.inputs[place]
            lines.append(f'{name} = without_unit_axes({name}, {axes}, "{name}")')
        for variable, result in zip(self.variables, self.results, strict=True):
            arguments = [self._listed(result.follows), _quoted(result.on_integers)]
            arguments += [_quoted(dict(result.exceptions))] if result.exceptions else []
            arguments += [f"counted={self._listed(result.counted)}"] if result.counted else []
            value = f"result_dtype({', '.join(arguments)})" if result.follows else arguments[1]
            lines.append(f"{variable} = {value}")
        widest = [each for each in self.inputs.limits if each.dtype == "int64" and each.largest]
        lines += self._requirements([each for each in self.inputs.limits if each not in widest])
        for group in self.inputs.shifted:
            if not self._has_sparse(group):
                lines.append(f"{self._listed(group)} = from_origin({self._listed(group)[1:-1]})")
        if widest:  # the limit errs on the safe side, and with no function to run the exact value serves best
            lines += ["if HAS_FUNCTION:", *(f"    {line}" for line in self._requirements(widest))]
        return lines + [f"{name} = as_double({name})" for name in self._named(self.inputs.widened)]

    def _requirements(self, limits: Iterable[IntegerLimit]) -> Iterator[str]:
        groups: dict[tuple[tuple[int, ...], Sizes | None], list[IntegerLimit]] = defaultdict(list)
        for limit in limits:
            groups[limit.inputs, limit.sizes].append(limit)
        for (places, sizes), own in groups.items():
            largest = _quoted({limit.dtype: limit.largest for limit in own})
            yield f"require_unwrapped({self._listed(places)}, {largest}{self._falling(sizes) if sizes else ''})"

    def is_integer(self) -> str:
        """The condition that some result has an integer type. It is empty if none can."""
        return " or ".join(f'"int" in {name}' for name, _ in self._integers)

    def fits(self, dtype: str) -> str:
        """The condition that floats of this dtype compute exactly every result that may be an integer."""
        if self._language.sparse_inputs():
            return "False"
        return self._fit_in_floats([root for _, root in self._integers], self._language.inputs("number"), dtype)

    def keys_fit(self) -> str:
        """The condition that float64 holds all arithmetic on integer keys exactly."""
        steps = [step for step, role in self._language.roles.items() if role != "number"]
        return self._fit_in_floats(steps, self._language.inputs("key"), "float64")

    def is_wide(self) -> str:
        """The condition that float32 is too short: for a float64 result, or for a large count. It may be empty.

        An input that is compared keeps its precision, since 0.1 is rounded to that before it meets the input.
        """
        language = self._language
        compared = {step.input for step in tie_sensitive(language.roots)}
        keeps_precision = any(at in compared and role == "number" for at, role in enumerate(language.input_roles))
        tests = [
            f'{name} == "float64"'
            for name, result in zip(self.variables, self.results, strict=True)
            if not keeps_precision and (not result.follows or result.exceptions or result.counted)
        ]
        if self._integers:
            tests.append(f"({self.is_integer()}) and not {self.fits('float32')}")
        return " or ".join(tests)

    def _fit_in_floats(self, roots: Sequence[Tree], inputs: Sequence[str], dtype: str) -> str:
        growth = growth_of(roots, len(self._names.dims))
        if growth is None:
            return "False"
        factors = [str(2**growth.bits)]
        factors += [
            f"float({self._names.dims[dim]})**{growth.powers[dim]}" for dim in self._passed if growth.powers[dim]
        ]
        arguments = [_EXACT_BITS[dtype], growth.degree, " * ".join(factors), self._lengths(growth.powers)]
        return f"fit_in_floats([{', '.join(inputs)}], {', '.join(map(str, arguments))})"

    def closing(self, arguments: str) -> str:
        """The return statement. `arguments` are the last ones of `as_result`."""
        language, values = self._language, []
        answers = (language.answer, *language.answer.others)
        for name, variable, answer in zip(self._names.results, self.variables, answers, strict=True):
            result, shape, layout = answer.result_type, answer.signature.result, answer.signature.result_layout
            for cut in answer.signature.result_cuts:
                name += f"[{':, ' * cut.axis}: {cut.as_python(tuple(self._names.dims))}]"
            if layout:
                name = f"{name}.reshape({language.shape(language.joined_shape(shape, layout))})"
            if result.unit_axes:
                rank = len(layout or shape) + len(result.unit_axes)
                axes = ", ".join("None" if axis in result.unit_axes else ":" for axis in range(rank))
                name = f"scalar_array({name})[{axes}]"
            value = f"as_result({name}, {variable}{arguments})"
            if result.container == "python":
                value = f"as_python({value})"
            values.append(f"list({value})" if result.container == "list" else value)
        return f"return {', '.join(values)}"

    @property
    def _passed(self) -> list[int]:
        return [dim for _, dim in self._language.answer.signature.integers]

    def _has_sparse(self, places: Iterable[int]) -> bool:
        return not set(self._named(places)).isdisjoint(self._language.sparse_inputs())

    def _falling(self, sizes: Sizes) -> str:
        """The arguments by which a limit at these sizes falls: as the program's sums grow, to the inverse degree."""
        growth = growth_of(self._language.roots, len(sizes)) or Growth(0, 1, (2,) * len(sizes))
        powers = [
            0 if dim in self._passed else power / max(growth.degree, 1) for dim, power in enumerate(growth.powers)
        ]
        usual = math.prod(max(size, 1) ** power for size, power in zip(sizes, powers, strict=True))
        return f", {self._lengths(powers)}, {usual:.3g}"

    def _lengths(self, powers: Sequence[float]) -> str:
        """Each power beside the first axis that has its dimension. A product takes the highest of its factors."""
        left, pairs = dict(enumerate(powers)), []
        for name, declared in self._language.declared.items():
            runs = grouped(declared.shape, declared.layout)
            own = [round(max([left.pop(dim, 0) for dim in run]), 3) for run in runs]
            if any(own):
                pairs.append(f"({name}, {tuple(own)})")
        return f"[{', '.join(pairs)}]"

    def _named(self, places: Iterable[int]) -> list[str]:
        return [self._names.inputs[place] for place in places]

    def _listed(self, places: Iterable[int]) -> str:
        return f"[{', '.join(self._named(places))}]"


def _quoted(value: object) -> str:
    return repr(value).replace("'", '"')
