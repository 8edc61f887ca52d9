"""From a formula's text to its graph."""

import ast
import difflib
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial

from identity_search.errors import BadInput
from identity_search.formula import arrays, conditions, functions, loops, scalars, series
from identity_search.formula import expression as e
from identity_search.formula.arrays import Axis, Tensor
from identity_search.formula.expression import Formula, Node
from identity_search.formula.fault import Fault
from identity_search.formula.ledger import Ledger, along, steps_of
from identity_search.formula.loops import Item, numeric
from identity_search.formula.syntax import cleaned, parse
from identity_search.model.cost import Cost, Order
from identity_search.model.signature import MAX_AXES, MAX_DEGREE, Signature

_OPERATORS: dict[type, Callable[[Node, Node], Node]] = {
    ast.Add: lambda left, right: scalars.add((left, right)),
    ast.Sub: scalars.subtract,
    ast.Mult: lambda left, right: scalars.multiply((left, right)),
    ast.Div: scalars.divide,
    ast.Pow: scalars.power,
    ast.Mod: scalars.modulo,
    ast.FloorDiv: scalars.quotient,
}
_NOT_POLYNOMIAL = {
    *("abs", "absolute", "fabs", "sign", "sqrt", "max", "min", "maximum", "minimum", "relu", "round", "floor", "ceil"),
    *("log", "log2", "tan", "sigmoid", "softmax", "inv", "pinv", "solve", "det", "std", "median", "sort", "sorted"),
}


def lower(text: str, signature: Signature, k: int | None = None, taylor: int | None = None) -> Formula:
    """Raises `BadInput`, with a caret under the fault."""
    for option, value in (("k", k), ("taylor", taylor)):
        if value is not None and (type(value) is not int or not 1 <= value <= MAX_DEGREE):
            raise BadInput(f"--{option} must be a whole number from 1 to {MAX_DEGREE}, not {value!r}")
    tree = parse(text)
    reader = _Reader(signature, k, taylor)
    try:
        axes, body = reader.result(tree)
    except Fault as fault:
        fault.node = fault.node or tree
        raise fault.shown_in(cleaned(text)) from None
    if k is not None and not reader.used_k:
        raise BadInput("--k is given, but the formula has no parameter k. Drop --k, or use k in the formula")
    shaped = replace(signature, result=tuple(axis.dim for axis in axes))
    written = Cost.of(reader.ledger.orders)
    return Formula(cleaned(text), shaped, axes, body, written, k, taylor if reader.used_series else None)


@dataclass(frozen=True)
class _Scope:
    names: Mapping[str, Item]
    loops: Order = ()


class _Reader:
    def __init__(self, signature: Signature, k: int | None, taylor: int | None) -> None:
        self.signature, self.k, self.taylor = signature, k, taylor
        self.used_k = self.used_series = False
        self.ledger = Ledger()
        self.functions = functions.Functions(signature.dims)

    def result(self, tree: ast.expr) -> tuple[tuple[e.Index, ...], Node]:
        dims = self.signature.dims
        names: dict[str, Item] = {name: e.Size(dim) for dim, name in enumerate(dims)}
        for place, declared in enumerate(self.signature.inputs):
            axes = tuple(Axis(dim, dims[dim]) for dim in declared.shape)
            names[declared.name] = arrays.view(axes, partial(_input_entry, place))
        value = numeric(self.read(tree, _Scope(names)))
        if len(arrays.axes_of(value)) > MAX_AXES or None in arrays.axes_of(value):
            raise Fault(f"the result is {arrays.describe(value)}. It may have up to {MAX_AXES} axes, each a dimension")
        indices = tuple(e.Index(axis.dim) for axis in arrays.axes_of(value) if axis)
        self.ledger.orders.add(along(indices))
        return indices, arrays.entry(value, indices)

    def read(self, node: ast.expr, scope: _Scope) -> Item:
        try:
            value = self._value(node, scope)
            self.ledger.count(1 + len(value) if isinstance(value, tuple) and isinstance(node, ast.Call) else 1)
            if isinstance(value, Node | Tensor) and not isinstance(node, ast.Name):
                self.ledger.enter(arrays.entry(value, arrays.fresh(arrays.axes_of(value))), scope.loops)
        except Fault as fault:
            fault.node = fault.node or node
            raise
        return value

    def _value(self, node: ast.expr, scope: _Scope) -> Item:
        match node:
            case ast.Constant():
                return _literal(node.value)
            case ast.Name():
                return self._name(node.id, scope)
            case ast.Tuple() | ast.List():
                return tuple(self.read(item, scope) for item in node.elts)
            case ast.BinOp(left=ast.Call(func=ast.Name(id="norm"), args=[_] | [_, _]) as norm, op=ast.Pow()):
                return self._even_power_of_norm(norm, node.right, scope)
            case ast.BinOp():
                return _operation(node, numeric(self.read(node.left, scope)), numeric(self.read(node.right, scope)))
            case ast.UnaryOp(op=ast.USub()):
                return arrays.elementwise(scalars.subtract, scalars.ZERO, numeric(self.read(node.operand, scope)))
            case ast.UnaryOp(op=ast.UAdd()):
                return numeric(self.read(node.operand, scope))
            case ast.UnaryOp() | ast.Compare() | ast.BoolOp():
                return self._conditions(scope).as_number(node)
            case ast.IfExp():
                return self._choice(node, scope)
            case ast.Attribute():
                return _attribute(numeric(self.read(node.value, scope)), node.attr)
            case ast.Subscript():
                return self._subscript(self.read(node.value, scope), node.slice, scope)
            case ast.Call(func=ast.Name(id=name)):
                return self._call(name, node, scope)
            case ast.GeneratorExp():
                return loops.Stream(self._branches(node.elt, node.generators, scope))
            case ast.ListComp():
                return loops.stacked(
                    loops.Stream(self._branches(node.elt, node.generators, scope)), self.signature.dims
                )
        raise Fault("a set can only follow `in`, and a slice can only be an index. Write a list")

    def _conditions(self, scope: _Scope) -> conditions.Conditions:
        return conditions.Conditions(self.signature, lambda node: self.read(node, scope))

    def _name(self, name: str, scope: _Scope) -> Item:
        if name in scope.names:
            return scope.names[name]
        if name == "k":
            if self.k is None:
                raise Fault("k has no value. Give it one, as in --k 3")
            self.used_k = True
            return scalars.number(self.k)
        if name.endswith("T") and name[:-1] in scope.names:
            raise Fault(f"{name} is not declared. For a transpose, write {name[:-1]}.T")
        if name in functions.NAMES:
            raise Fault(f"{name} is a function. Call it, as in {name}(...)")
        raise Fault(
            f"{name} is not declared. {_nearest(name, list(scope.names))}If it is an input, add it with its axes, "
            f'as in -i "{name}[n]". Declared: {", ".join(self.signature.declarations)}'
        )

    def _choice(self, node: ast.IfExp, scope: _Scope) -> Item:
        test = self._conditions(scope).truth(node.test)
        if isinstance(test, e.Constant):
            return self.read(node.body if test.value else node.orelse, scope)
        sides = [numeric(self.read(side, scope)) for side in (node.body, node.orelse)]
        return arrays.elementwise(
            lambda yes, no: scalars.add((scalars.where(test, yes), scalars.where(scalars.negation(test), no))), *sides
        )

    def _subscript(self, value: Item, key: ast.expr, scope: _Scope) -> Item:
        if (items := loops.items_of(value)) is not None:
            if isinstance(key, ast.Slice):
                ends = (key.lower, key.upper, key.step)
                start, stop, step = (loops.fixed(self.read(end, scope), "a slice") if end else None for end in ends)
                if step == 0:
                    raise Fault("the step of a slice cannot be 0")
                return items[start:stop:step]
            place = loops.fixed(self.read(key, scope), "an index into a tuple or list")
            if not -len(items) <= place < len(items):
                raise Fault(f"index {place} is out of range for {len(items)} items. Indices count from 0")
            return items[place]
        keys: list[arrays.Numeric | slice | None] = []
        bounds: list[Node | None] = []
        for part in key.elts if isinstance(key, ast.Tuple) else (key,):
            if not isinstance(part, ast.Slice):
                index = self.read(part, scope)
                whole_key = (
                    index if isinstance(index, tuple) and isinstance(part, ast.Name) and part is key else (index,)
                )
                keys.extend(None if each is None else loops.key(each) for each in whole_key)
                continue
            if part.lower or part.upper or part.step:
                if part.step or not all(isinstance(each, Node) for each in keys):
                    raise Fault(
                        "a slice with bounds takes no step, and follows only single indices. Write a loop", part
                    )
                bounds = [loops.scalar(self.read(end, scope)) if end else None for end in (part.lower, part.upper)]
            keys.append(slice(None))
        whole = arrays.subscript(numeric(value), keys, self.signature.dims)
        return loops.sliced(whole, *bounds) if bounds else whole

    def _call(self, name: str, node: ast.Call, scope: _Scope) -> Item:
        if name in series.SERIES:
            return self._series(name, node, scope)
        if name not in functions.NAMES:
            raise Fault(_unknown_function(name, scope), node.func)
        arguments = [self.read(argument, scope) for argument in node.args]
        keywords = {keyword.arg or "**": self.read(keyword.value, scope) for keyword in node.keywords}
        return functions.call(self.functions, name, arguments, keywords)

    def _series(self, name: str, node: ast.Call, scope: _Scope) -> Item:
        if self.taylor is None:
            raise Fault(f"{name} is not a polynomial. {scalars.AS_INPUT}, or expand it with --taylor K")
        if len(node.args) != 1 or node.keywords:
            raise Fault(f"{name} takes one argument")
        self.used_series = True
        terms = series.coefficients(name, self.taylor)
        return arrays.elementwise(partial(series.expanded, terms), numeric(self.read(node.args[0], scope)))

    def _even_power_of_norm(self, norm: ast.Call, power: ast.expr, scope: _Scope) -> Item:
        half, odd = divmod(loops.fixed(self.read(power, scope), "the power of a norm"), 2)
        array, *rest = (self.read(argument, scope) for argument in norm.args)
        named = {keyword.arg: self.read(keyword.value, scope) for keyword in norm.keywords}
        order, axis = rest[0] if rest else named.pop("ord", None), named.pop("axis", None)
        if odd or named:
            raise Fault(_unknown_function("norm", scope))
        total = self.functions.sum(arrays.elementwise(scalars.power, numeric(array), scalars.number(2)), axis)
        summed = len(arrays.axes_of(numeric(array))) - len(arrays.axes_of(numeric(total)))
        if order is not None and (summed, scalars.whole(order) or order) not in ((1, 2), (2, "fro")):
            raise Fault(f"only the 2-norm of a vector and the 'fro' norm of a matrix are allowed. {scalars.AS_INPUT}")
        return arrays.elementwise(scalars.power, numeric(total), scalars.number(half))

    def _branches(self, item: ast.expr, clauses: Sequence[ast.comprehension], scope: _Scope) -> list[loops.Branch]:
        clause, *inner = clauses
        try:
            source = loops.branches(self.read(clause.iter, scope))
        except Fault as fault:
            fault.node = fault.node or clause.iter
            raise
        found: list[loops.Branch] = []
        for steps, value in source:
            self.ledger.count(1 + len(steps))
            added = (factor for step in steps if not isinstance(step, Node) for factor in steps_of(step))
            here = _Scope({**scope.names, **_bound(clause.target, value)}, (*scope.loops, *added))
            test = self._conditions(here).all_of(clause.ifs)
            if not isinstance(test, e.Constant):
                steps = (*steps, test)
            elif not test.value:
                continue
            found.append((steps, loops.Nested(self._branches(item, inner, here)) if inner else self.read(item, here)))
        return found


def _input_entry(place: int, indices: Sequence[Node]) -> Node:
    return e.Entry(place, tuple(indices))


def _literal(value: object) -> Item:
    if isinstance(value, float):
        if not math.isfinite(value):
            raise Fault("this number is too large for a decimal. Write it as a power, as in 10**400")
        return scalars.number(Fraction(repr(value)))
    return scalars.number(value) if isinstance(value, int) else None if value is None else str(value)


def _operation(node: ast.BinOp, left: arrays.Numeric, right: arrays.Numeric) -> Item:
    if not isinstance(node.op, ast.MatMult):
        return arrays.elementwise(_OPERATORS[type(node.op)], left, right)
    if vars(node).get("spelled") == "dot" and len(arrays.axes_of(right)) > 2:
        raise Fault("dot is ambiguous on three axes. Write @ or einsum")
    return arrays.matmul(left, right)


def _attribute(value: arrays.Numeric, name: str) -> Item:
    lengths = tuple(map(arrays.length, arrays.axes_of(value)))
    return arrays.transpose(value) if name == "T" else lengths if name == "shape" else scalars.multiply(lengths)


def _bound(target: ast.expr, value: Item) -> dict[str, Item]:
    if isinstance(target, ast.Name):
        if loops.holds_variables(value):
            raise Fault("a filtered list or a generator cannot be given a name. Write it where it is used", target)
        return {target.id: value}
    items = loops.items_of(value)
    if not isinstance(target, ast.Tuple | ast.List):
        raise Fault("a loop variable must be a name", target)
    if items is None or len(items) != len(target.elts):
        given = "is not a tuple of fixed length" if items is None else f"has {len(items)}"
        raise Fault(f"there are {len(target.elts)} names here, but each item {given}. Match them", target)
    return {
        name: each for part, item in zip(target.elts, items, strict=True) for name, each in _bound(part, item).items()
    }


def _nearest(name: str, known: Sequence[str]) -> str:
    close = [other for other in known if other.lower() == name.lower()] or difflib.get_close_matches(name, known, 1)
    return f"Did you mean {close[0]}? " if close else ""


def _unknown_function(name: str, scope: _Scope) -> str:
    if name in scope.names:
        return f"{name} is not a function. Index with brackets, as in {name}[i], and multiply with *"
    if name == "norm":
        return f"a norm is a polynomial only to an even power, as in norm(x)**2. {scalars.AS_INPUT}"
    if name in _NOT_POLYNOMIAL:
        advice = ", or write log1p and use --taylor K" if name == "log" else ""
        return f"{name} is not a polynomial of fixed degree. {scalars.AS_INPUT}{advice}"
    hint = "Did you mean trace? " if name.lower() == "tr" else _nearest(name, [*functions.NAMES, *series.SERIES])
    return f"{name} is not a function of the language. {hint}The functions are: {', '.join(sorted(functions.NAMES))}"
