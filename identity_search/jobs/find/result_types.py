"""The types that an answer takes and gives: a formula's follow from its form, and a function's from its calls."""

import ast
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, Final, cast, get_args

from identity_search.budget import Budget
from identity_search.ir.answer import Answer
from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Formula
from identity_search.ir.formula.linear import linear_form
from identity_search.ir.formula.number_kinds import (
    casts_in_values,
    has_growing_fractions,
    inputs_in_values,
    is_integer_valued,
    shift_groups,
)
from identity_search.ir.graph import postorder
from identity_search.ir.length import Length
from identity_search.ir.number_types import FloatDtype, InputTypes, IntegerDtype, ResultDtype, ResultType
from identity_search.ir.signature import Sizes, joined_lengths
from identity_search.jobs.find.request import Slow
from identity_search.read.syntax import parse_formula
from identity_search.verify.values.sizes import SizeChooser, ValidSizes

_SIDE, _LARGER_SIDE = 5, 15
"""The length of each axis in the calls that show dtypes, and in those that show whether sums wrap."""
_CALL_SECONDS = 0.05
"""What the oracle would take at those sizes. A call takes far less."""
_LONGEST_WINDOW = 10**5
"""The calls are made on axes longer than a window of a fixed length, up to this one."""
_IN_DOUBLE: Final = (("float16", "float64"), ("bfloat16", "float64"), ("float32", "float64"))
"""NumPy divides a count in float64."""


def with_types(answer: Answer, slow: Slow, function: Callable[..., Any] | None, budget: Budget) -> Answer:
    formulas = [each.formula for each in (slow, *slow.others) if each.formula]
    widened = tuple(sorted({place for formula in formulas for place in formula.widened}))
    inputs = InputTypes(shifted=tuple(shift_groups([formula.body for formula in formulas])), widened=widened)
    if function is None:
        return replace(
            answer,
            result_type=_type_of_formula(formulas[0])._replace(unit_axes=formulas[0].unit_axes),
            input_types=inputs,
        )
    from identity_search.verify.oracles.function.dtypes import DtypeProbe

    results = (answer, *answer.others)
    sizes, larger = (_probed_sizes(answer, slow, side) for side in (_SIDE, _LARGER_SIDE))
    probe = DtypeProbe(function, answer.signature, slow.convention, sizes, budget)
    typed = []
    for position, result in enumerate(results):
        shape = joined_lengths(result.signature.kept_lengths(sizes), result.signature.result_layout)
        found = probe.result_type(position, shape) or ResultType()
        typed.append(replace(result, result_type=_made_safe(found, formulas[position]) if formulas else found))
    units = tuple((place, each.unit_axes) for place, each in enumerate(slow.convention) if each.unit_axes)
    degree = max(step.degree for step in postorder([each.program for each in results]))
    is_modular = all(each.result_type.on_integers == "int64" for each in typed) and all(map(_is_polynomial, formulas))
    limits = tuple(probe.limits(larger, degree, not is_modular))
    if any(map(_has_python_median, formulas)):
        longer = DtypeProbe(function, answer.signature, slow.convention, tuple(n + 1 for n in sizes), budget)
        kinds = [each.result_type(at, ()) for each in (probe, longer) for at in range(len(results))]
        if any(kind and kind.on_integers == "int64" for kind in kinds):
            limits = tuple(probe.refuse_integers())
    inputs = inputs._replace(limits=limits, unit_axes=units)
    return replace(typed[0], input_types=inputs, others=tuple(typed[1:]))


def _has_python_median(formula: Formula) -> bool:
    """`statistics.median` gives an integer for an odd number of integers, and a float for an even one."""
    return formula.skips_nan and any(node.label == ("Quantile", "median") for node in postorder([formula.body]))


def _is_polynomial(formula: Formula) -> bool:
    """In its inputs and in functions of bare entries. Whatever wraps on the way, a result in range is then right."""
    for node in postorder([formula.body]):
        is_plain = isinstance(node, e.Entry | e.Array | e.Add | e.Mul | e.Power | e.Where | e.Not) or e.is_sum(node)
        is_plain |= node.label == "masked"
        is_bare = all(isinstance(getattr(each, "array", None), int) or not each.has_input for each in node.children)
        if node.has_input and not (is_plain or is_bare):
            return False
    return True


def _probed_sizes(answer: Answer, slow: Slow, side: int) -> Sizes:
    """An `integer` input is less than the axes, so that there are several windows."""
    results = (answer, *answer.others)
    least = tuple(map(max, zip(slow.target.smallest, *(each.minimum for each in results), strict=True)))
    region = ValidSizes(least, tuple(condition for each in results for condition in each.conditions))
    cube = SizeChooser(region, lambda sizes: slow.target.seconds(sizes, 1, "float"), _CALL_SECONDS).usual(least, side)
    integers = {dim for _, dim in answer.signature.integers}
    sizes = (region.move_inside([tuple(n // 2 if dim in integers else n for dim, n in enumerate(cube))]) or [cube])[0]
    formulas = [each.formula for each in (slow, *slow.others) if each.formula]
    empty = [
        length for formula in formulas for length in _loop_lengths(formula) if -_LONGEST_WINDOW < length.at(sizes) < 1
    ]
    roomy = replace(region, conditions=(*region.conditions, *(length - side // 2 for length in empty)))
    return (roomy.move_inside([sizes]) or [sizes])[0]


def _loop_lengths(formula: Formula) -> Iterator[Length]:
    """Of its loops and axes that grow with the sizes, such as n - 499. While one is empty, a call shows other types."""
    lengths = [Length.of(axis.dim) for axis in formula.axes]
    for node in postorder([formula.body]):
        if isinstance(node, e.Reduction) and isinstance(span := node.binder, e.Range):
            form = linear_form(scalars.subtract(span.high, span.low))
            lengths += [form.offset] if form and not form.terms else []
        else:
            lengths += [Length.of(each.dim) for each in node.bound if isinstance(each, e.Index)]
    return (length for length in lengths if max(length.slopes, default=0) > 0)


def _type_of_formula(formula: Formula) -> ResultType:
    """Integers stay exact, unless they meet a decimal constant or would give an array of fractions."""
    body, follows = formula.body, tuple(sorted(inputs_in_values(formula.body)))
    has_decimal = any(map(_is_float, _outside_conditions(parse_formula(formula.text))))
    is_integer = is_integer_valued(body, on_integers=True) and not has_decimal
    if is_integer and not follows:
        return ResultType(on_integers="bool" if formula.is_boolean else "integer")
    if set(follows) & set(formula.widened):
        return ResultType(on_integers="float64")
    if len(casts := casts_in_values(body)) == 1 and None not in casts:
        return ResultType(on_integers=cast(FloatDtype, casts.pop()))
    has_fractions = has_decimal or bool(formula.axes) or has_growing_fractions(body)
    on_integers: ResultDtype = "integer" if is_integer else "float64" if has_fractions else "exact"
    if follows:
        return ResultType(follows, on_integers)
    return ResultType(tuple(range(len(formula.signature.inputs))), on_integers, _IN_DOUBLE)


def _outside_conditions(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    if not isinstance(node, ast.Compare | ast.comprehension):
        for child in ast.iter_child_nodes(node):
            yield from _outside_conditions(child)


def _is_float(node: ast.AST) -> bool:
    name = getattr(node, "id", None) or getattr(node, "attr", "")
    return name.startswith("float") or (isinstance(node, ast.Constant) and isinstance(node.value, float | complex))


def _made_safe(found: ResultType, formula: Formula) -> ResultType:
    """A branch that returns a bare 0 can make calls show an integer type. Only what is an integer is rounded to one."""
    if is_integer_valued(formula.body, on_integers=False):
        return found
    integers, keeps_integers = get_args(IntegerDtype), is_integer_valued(formula.body, on_integers=True)
    exceptions = tuple(
        (dtype, result)
        for dtype, result in found.exceptions
        if result not in integers or (keeps_integers and dtype in integers)
    )
    if found.on_integers not in integers:
        return found._replace(exceptions=exceptions)
    follows = tuple(sorted(inputs_in_values(formula.body).union(found.follows)))
    return found._replace(
        follows=follows, on_integers=found.on_integers if keeps_integers else "float64", exceptions=exceptions
    )
