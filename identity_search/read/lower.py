"""From a formula's text to its graph.

With `A[n,m]` and `x[m]`, "A @ x" becomes a `Formula` with one axis i, whose body is Σ_j A[i,j]·x[j] and whose cost as
written is O(n·m).
"""

import ast
import difflib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from identity_search.errors import BadInput
from identity_search.ir.cost import Cost, loops_over
from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Formula, Node
from identity_search.ir.formula.fault import Fault
from identity_search.ir.graph import postorder
from identity_search.ir.length import Length
from identity_search.ir.signature import MAX_AXES, MAX_DEGREE, Input, K, Signature, grouped, layout_of
from identity_search.read import notes
from identity_search.read.casts import settle_casts
from identity_search.read.cuts import pad_to_dimensions
from identity_search.read.ledger import Ledger, mark_paid
from identity_search.read.library.calls import LibraryName, look_up_name
from identity_search.read.library.quantiles import UNSPECIFIED
from identity_search.read.library.reductions import is_list_of_arrays
from identity_search.read.library.shapes import squeeze
from identity_search.read.library.spectra import spectra_as_traces
from identity_search.read.library.spellings import CONSTANTS, SPELLINGS
from identity_search.read.matrix_powers import apply_powers
from identity_search.read.missing import mask_missing
from identity_search.read.non_finite import lift_non_finite
from identity_search.read.reading import ExpressionReader, Scope, locate_faults
from identity_search.read.residues import read_by_residues
from identity_search.read.syntax import clean_text, parse_formula
from identity_search.read.unrolling import read_keeping_loops
from identity_search.read.values import arrays, distinct, items
from identity_search.read.values import axes as ax
from identity_search.read.values.items import Item, Stream, numeric

_MODULES = {"np": "numpy", **{name: name for name in ("numpy", "math", "itertools", "scipy", "torch")}}


def lower(
    text: str, signature: Signature, k: K = None, taylor: int | None = None, unrolled: int = notes.SHORT_LOOP
) -> Formula:
    """Loops of a fixed length up to `unrolled` are written out. Raises `BadInput`, with a caret under the fault."""
    signature = signature.with_k() if k == "all" else signature
    for option, value in (("k", None if k == "all" else k), ("taylor", taylor)):
        if value is not None and (type(value) is not int or not 1 <= value <= MAX_DEGREE):
            raise BadInput(f"--{option} must be an integer from 1 to {MAX_DEGREE}, not {value!r}")
    tree = parse_formula(text)

    def read() -> Formula:
        reader, known = FormulaReader(k), notes.current()
        with locate_faults(tree):
            result = read_by_residues(partial(reader.read, tree, Scope(reader.declared_names, reader.outside)))
            formula = build_formula(clean_text(text), result, reader.ledger)
        if k is not None and "k" not in known.used:
            raise BadInput("--k is given, but the formula has no parameter k. Drop --k, or use k in the formula")
        return replace(formula, k=k, taylor=taylor if "series" in known.used else None)

    try:
        return read_keeping_loops(read, partial(new_notes, signature, k, taylor, unrolled))
    except Fault as fault:
        raise fault.shown_in(clean_text(text)) from None


def new_notes(signature: Signature, k: K, taylor: int | None = None, unrolled: int = notes.SHORT_LOOP) -> notes.Notes:
    known = notes.Notes(signature, taylor=taylor, longest_unrolled=unrolled, has_every_k=k == "all")
    if known.has_every_k:
        known.conditions.append(Length.of(len(signature.dims) - 1) - 1)
    return known


def input_arrays() -> list[arrays.Numeric]:
    """Each declared input that is not an integer."""

    def entry(place: int, is_complex: bool, indices: Sequence[Node]) -> Node:
        return e.Entry(place, tuple(indices), is_complex)

    def array(place: int, declared: Input) -> arrays.Numeric:
        axes = tuple(map(ax.of_dimension, declared.shape))
        passed = tuple(ax.Product(run) if len(run) > 1 else run[0] for run in grouped(axes, declared.layout))
        return arrays.join_axes(arrays.view(axes, partial(entry, place, declared.complex), wraps=True), passed)

    return [mark_paid(array(*pair)) for pair in enumerate(notes.current().signature.inputs)]


def build_formula(text: str, result: Item, ledger: Ledger) -> Formula:
    """The formula whose value is the result of the present reading."""
    shaped, known = numeric(result), notes.current()
    value = arrays.split_axes(squeeze(shaped))
    layout = layout_of([len(ax.split_axes([axis])) for axis in arrays.axes_of(shaped) if axis])
    is_plain = not layout and not any(each.sparse for each in known.signature.inputs)
    value, cuts = pad_to_dimensions(value) if is_plain else (value, ())
    axes = [ax.without_clipping(axis) for axis in arrays.axes_of(value) if isinstance(axis, ax.Interval)]
    rank = len(arrays.axes_of(value))
    if rank > MAX_AXES or len(axes) < rank or any(axis.dim is None for axis in axes):
        raise Fault(
            f"the result is {arrays.describe(squeeze(shaped))}. It may have up to {MAX_AXES} axes or factors of axes, "
            "each with a length such as n, n - w + 1 or n // 2"
        )
    if layout and any(each.sparse for each in known.signature.inputs):
        raise Fault("beside a sparse input, an axis of the result cannot be a product")
    indices = tuple(index for index in arrays.fresh_indices(tuple(axes)) if isinstance(index, e.Index))
    body = spectra_as_traces(arrays.entry(value, indices))
    body = mask_missing(settle_casts(lift_non_finite(body), bool(known.widened)))
    if UNSPECIFIED.state in body.free:
        raise Fault("partition leaves the other entries in an order of its own. Read it only at kth, or write sort")
    if not body.free <= set(indices):
        raise Fault("the result depends on the variable of a loop that has ended")
    if known.is_function and any(map(distinct.earlier_repeats, postorder([body]))):
        known.used.add("skips nan")  # `np.unique` takes every nan for one value
    ledger.enter(e.Array(indices, body), None)
    ledger.pay(loops_over(index.dim for index in indices))
    body = apply_powers(body)
    return Formula(
        text,
        replace(known.signature, result=tuple(index.dim for index in indices), result_layout=layout, result_cuts=cuts),
        indices,
        body,
        Cost.of(ledger.orders),
        conditions=tuple(known.conditions),
        orders=tuple(ledger.orders),
        assumes_real=known.assumes_real or any(map(_needs_real_values, postorder([body]))),
        warnings=tuple(known.warnings),
        is_boolean=items.is_boolean(result) or items.is_boolean(shaped),
        unit_axes=tuple(place for place, axis in enumerate(arrays.axes_of(shaped)) if axis is None),
        widened=tuple(sorted(known.widened)),
        has_spectrum="spectrum" in known.used,
    )


def _needs_real_values(node: Node) -> bool:
    return node.needs_real and any(child.has_input and not child.is_complex for child in node.children)


class FormulaReader(ExpressionReader):
    def __init__(self, k: K) -> None:
        super().__init__()
        self._k = k

    @property
    def declared_names(self) -> dict[str, Item]:
        signature = notes.current().signature
        sizes: dict[str, Item] = {name: e.Size(dim) for dim, name in enumerate(signature.dims)}
        if self._k == "all":
            del sizes["k"]  # so that its use is noted
        return sizes | {each.name: array for each, array in zip(signature.inputs, input_arrays(), strict=True)}

    def comprehension(self, stream: Stream) -> Item:
        """An array. One over full dimensions is stored at once, so that all its uses share it."""
        match list(items.leaves(stream)):
            case [((e.Tuples(indices=(_,)),), Node() | arrays.Tensor() as item)] if not items.is_boolean(item):
                is_full = all(axis is None or getattr(axis, "is_full", False) for axis in arrays.axes_of(item))
                if is_full and getattr(item, "dtype", None) != "rows":
                    holds_arrays = isinstance(item, arrays.Tensor) and not items.is_list(item)
                    return arrays.with_dtype(numeric(stream), "rows" if holds_arrays else "list")
        return replace(stream, is_array=True)

    def value(self, node: ast.expr, scope: Scope) -> Item:
        """What NumPy makes of a list is an array, as `array(L)` and `L.T` are."""
        found = super().value(node, scope)
        is_numpys = isinstance(node, ast.Call | ast.Attribute | ast.UnaryOp)
        return items.without_list_type(found) if is_numpys and isinstance(found, arrays.Tensor) else found

    def choose(self, node: ast.IfExp, test: Node, yes: Item, no: Item) -> Item:
        """Python keeps the shape of the side that it takes, and a formula has one shape. A 0 fits any."""
        if isinstance(yes, tuple) and isinstance(no, tuple) and len(yes) == len(no):
            return tuple(self.choose(node, test, *pair) for pair in zip(yes, no, strict=True))
        sides = [side for side in map(numeric, (yes, no)) if scalars.integer_value(side) != 0]
        if len(sides) == 2 and not arrays.have_same_shape(*sides):
            shapes = " and ".join(map(arrays.describe, sides))
            raise Fault(f"shape mismatch: the two sides are {shapes}. To broadcast them, write where(c, a, b)")
        found = super().choose(node, test, yes, no)
        if isinstance(found, arrays.Tensor) and items.is_list(yes) and items.is_list(no):
            return arrays.with_dtype(found, "rows" if is_list_of_arrays(yes) else "list")
        return found

    def callee(self, node: ast.expr, scope: Scope) -> Item:
        """An input may have the name of a function."""
        if not isinstance(node, ast.Name):
            return super().callee(node, scope)
        with locate_faults(node):
            if node.id in scope.names and f"formula.{node.id}" not in SPELLINGS:
                raise Fault(
                    f"{node.id} is not a function. Index with brackets, as in {node.id}[i], and multiply with *"
                )
            return look_up_name("formula", node.id)

    def outside(self, name: str) -> Item:
        if name == "k":
            if self._k is None:
                raise Fault("k has no value. Give it one, as in --k 3, or ask for --k all")
            notes.current().used.add("k")
            return e.Size(len(notes.current().signature.dims) - 1) if self._k == "all" else scalars.number(self._k)
        if name in _MODULES:
            return LibraryName(_MODULES[name])
        if f"formula.{name}" in CONSTANTS:
            return CONSTANTS[f"formula.{name}"]
        names = list(self.declared_names)
        if name.endswith("T") and name[:-1] in names:
            raise Fault(f"{name} is not declared. For a transpose, write {name[:-1]}.T")
        if f"formula.{name}" in SPELLINGS:
            raise Fault(f"{name} is a function. Call it, as in {name}(...)")
        close = [other for other in names if other.lower() == name.lower()] or difflib.get_close_matches(name, names, 1)
        raise Fault(
            f"{name} is not declared. {f'Did you mean {close[0]}? ' if close else ''}If it is an input, add it with "
            f'its axes, as in -i "{name}[n]". Declared: {", ".join(notes.current().signature.declarations)}'
        )
