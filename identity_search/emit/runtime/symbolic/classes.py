"""The classes that SymPy lacks. Each prints itself for `lambdify`, and pickles together with its source.

An export holds them as the text `SOURCE`, and runs that as a module which is named after the text.
"""

import sys
from collections.abc import Callable
from functools import cached_property
from operator import methodcaller
from types import ModuleType
from typing import Any

import mpmath
import sympy as sp
from sympy.tensor.array import ArrayComprehension


def register() -> None:
    """The first copy stays, so that an expression equals its unpickled self."""
    module = ModuleType(__name__)
    vars(module).update(globals())
    sys.modules.setdefault(__name__, module)


class ModuleSource:
    """It is unpickled as this module, in any process that has SymPy."""

    def __reduce__(self) -> Any:
        names = {name: globals()[name] for name in ("__name__", "SOURCE")}
        return eval, ("exec(SOURCE, globals()) or __import__(__name__)", names)


MODULE = ModuleSource()


class Portable:
    """A subclass has `code(printer)`, which gives a Python expression."""

    def __reduce_ex__(self: Any, protocol: Any) -> Any:
        return methodcaller(type(self).__name__, *self.args), (MODULE,)

    def _pythoncode(self: Any, printer: Any) -> Any:
        return self.code(printer)

    _numpycode = _mpmathcode = _cmathcode = _lambdacode = _pythoncode


def imported(module: str, name: str) -> str:
    """Code for a name that no argument of a lambdified function can hide."""
    return f"builtins.__import__({module!r}).{name}"


def computed_once(printer: Any, part: Any, code: Callable[[], str]) -> str:
    """The outermost part makes a list of cached functions, one for each part inside it, of the indices free there."""
    if not hasattr(printer, "cached_parts"):
        printer.cached_parts, printer.fixed_symbols = {}, part.free_symbols
        try:
            value, cache = code(), imported("functools", "cache")
            functions = ", ".join(f"{cache}({function})" for function, _ in printer.cached_parts.values())
            return f"(lambda _cached_parts: _cached_parts.extend([{functions}]) or {value})([])"
        finally:
            del printer.cached_parts
    if part not in printer.cached_parts:
        free = [each for each in part.free_symbols - printer.fixed_symbols if isinstance(each, sp.Symbol)]
        indices = ", ".join(sorted(map(printer._print, free)))
        function = f"lambda {indices}: {code()}"
        printer.cached_parts[part] = function, f"_cached_parts[{len(printer.cached_parts)}]({indices})"
    return str(printer.cached_parts[part][1])


class Loop(Portable):
    """SymPy would find the free symbols anew for each loop around this one."""

    @cached_property
    def _free_symbols(self: Any) -> Any:
        return sp.Tuple(*self.args).free_symbols - set(self.variables)

    @property
    def free_symbols(self) -> Any:
        return set(self._free_symbols)


class SharedSum(Loop, sp.Sum):
    """A `Sum` that lambdified code does not compute again in each iteration of the sums around it."""

    def code(self, printer: Any) -> str:
        return computed_once(printer, self, lambda: printer._print_Sum(self))


class Entries(Loop, ArrayComprehension):
    """An array. SymPy's own class cannot be empty, leaves its entries unevaluated, and has no code."""

    @classmethod
    def _check_limits_validity(cls, function: Any, limits: Any) -> Any:
        return [sp.Tuple(*limit) for limit in limits]

    def doit(self, **hints: Any) -> Any:
        return sp.Array(sp.flatten(self.tolist(**hints)), self.shape) if self.is_shape_numeric else self

    def tolist(self, **hints: Any) -> Any:
        (index, _, last), *others = self.limits
        if others:
            return [Entries(self.function.subs(index, at), *others).tolist(**hints) for at in range(last + 1)]
        return [self.function.subs(index, at).doit(**hints) for at in range(last + 1)]

    def diff(self, *symbols: Any, **options: Any) -> Any:
        return Entries(self.function.diff(*symbols, **options), *self.limits)

    def code(self, printer: Any) -> str:
        lists = computed_once(printer, self, lambda: self.code_of_lists(printer))
        if printer.printmethod != "_numpycode":
            return lists
        return f"{imported('numpy', 'array')}({lists}).reshape({', '.join(map(printer._print, self.shape))})"

    def code_of_lists(self, printer: Any) -> str:
        code: str = printer._print(self.function)
        for index, _, last in reversed(self.limits):
            code = f"[{code} for {printer._print(index)} in range({printer._print(last + 1)})]"
        return code


class If(Portable, sp.Function):
    """The value where the condition holds, and 0 elsewhere, even if the value is undefined there.

    `Sum` would fold a `Piecewise` out of the sum that binds it, and NumPy's code for one evaluates every branch.
    """

    is_commutative = True

    @classmethod
    def eval(cls, condition: Any, value: Any) -> Any:
        return {sp.true: value, sp.false: sp.S.Zero}.get(condition)

    def _eval_subs(self, old: Any, new: Any) -> Any:
        condition = self.args[0].subs(old, new)
        return sp.S.Zero if condition is sp.false else If(condition, self.args[1].subs(old, new))

    def doit(self, **hints: Any) -> Any:
        condition = self.args[0].doit(**hints)
        return sp.S.Zero if condition is sp.false else If(condition, self.args[1].doit(**hints))

    def _eval_derivative(self, symbol: Any) -> Any:
        return If(self.args[0], self.args[1].diff(symbol))

    def code(self, printer: Any) -> str:
        return "({1} if {0} else 0)".format(*map(printer._print, self.args))


class Quotient(Portable, sp.Function):
    """Python's //. The code for floor(n / 49) would multiply by the float 1 / 49, and give 0 at n = 49."""

    is_integer = True

    @classmethod
    def eval(cls, top: Any, bottom: Any) -> Any:
        return sp.floor(top / bottom) if top.is_number and bottom.is_number else None

    def code(self, printer: Any) -> str:
        return "(({}) // ({}))".format(*map(printer._print, self.args))


class Constant(Portable, sp.UnevaluatedExpr):
    """Its code is its digits, since an argument named e or pi would hide the constant of that name."""

    is_commutative = True

    def code(self, printer: Any) -> str:
        return f"({printer._print(self.args[0].evalf(50))})"


class OfArrays(Portable, sp.Expr):
    """An entry of a function of whole arrays. It waits until their sizes and all indices around it are numbers."""

    is_commutative = True
    is_number = False

    def __new__(cls, function: Any, operands: Any, indices: Any = ()) -> Any:
        """`function` is a name, perhaps with words after it that are passed last, as in "quantile median"."""
        return sp.Expr.__new__(cls, sp.core.symbol.Str(str(function)), sp.Tuple(*operands), sp.Tuple(*indices))

    def doit(self, **hints: Any) -> Any:
        function, operands, indices = self.args
        has_sizes = all(each.is_shape_numeric for each in operands if isinstance(each, Entries))
        if not has_sizes or any(each.is_integer and each.is_nonnegative for each in self.free_symbols):
            return self
        value = evaluate(function.name, operands)
        if value is None or not all(index.is_Integer for index in indices):
            return self
        for index in indices:
            value = value[index]
        return sp.sympify(value, strict=True)

    def code(self, printer: Any) -> str:
        function, operands, indices = self.args

        def call() -> str:
            given = [
                each.code_of_lists(printer) if isinstance(each, Entries) else printer._print(each) for each in operands
            ]
            is_precise = printer.printmethod == "_mpmathcode"
            return f"{imported(__name__, on_numbers.__name__)}({function.name!r}, [{', '.join(given)}], {is_precise})"

        whole = computed_once(printer, OfArrays(function, operands), call)
        return whole + "".join(f"[{printer._print(index)}]" for index in indices)


@sp.cacheit
def evaluate(function: str, operands: Any) -> Any:
    return apply(function, [each.tolist() if isinstance(each, Entries) else each.doit() for each in operands])


def apply(function: str, operands: Any) -> Any:
    name, *words = function.split()
    return globals()[name](*operands, *words)


def on_numbers(function: str, operands: Any, is_precise: bool) -> Any:
    """A function of SymPy's numbers, for lambdified code. Adding 0 makes a number of a boolean or a 0-d array."""

    def as_number(value: Any) -> Any:
        if isinstance(value, (int, sp.Integer)):
            return int(value)
        number = mpmath.mpc(*sp.N(value, mpmath.mp.dps + 2).as_real_imag()) if is_precise else complex(value)
        return number if number.imag and value is not sp.nan else number.real

    given = each_entry(lambda entry: sp.sympify(entry + 0, strict=True), operands)
    return each_entry(as_number, apply(function, given))


def each_entry(change: Callable[[Any], Any], lists: Any) -> Any:
    return [each_entry(change, each) for each in lists] if isinstance(lists, list) else change(lists)
