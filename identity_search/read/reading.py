"""Evaluating one Python expression on symbolic values. A formula is one; a function's statements are made of them.

The tree of `x[1:] - 1` gives a `Tensor` with one axis of length n − 1, whose entry i is the node x[i + 1] − 1.
"""

import ast
import math
from collections import ChainMap
from collections.abc import Callable, Iterator, MutableMapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

from identity_search.ir.cost import Order
from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.fault import Fault
from identity_search.ir.formula.substitution import Clauses
from identity_search.read import notes
from identity_search.read.ledger import Ledger, mark_paid, steps_in
from identity_search.read.library.calls import LibraryName, call_library, look_up_name, member
from identity_search.read.library.creation import DataType
from identity_search.read.library.spellings import SPELLINGS
from identity_search.read.missing import as_selection
from identity_search.read.values import arrays, conditions, items, operators
from identity_search.read.values import axes as ax
from identity_search.read.values.arrays import Tensor
from identity_search.read.values.items import Boolean, Item, Stream, numeric
from identity_search.read.values.subscripts import slice_key, subscript_item

_LOOP_HAS_ENDED = items.Unknown("this is read when the loop that sets it has moved on. Pass it in as an argument")
"""What a lambda or a generator that outlives its iteration of a comprehension finds in the loop's variables."""


@dataclass(frozen=True)
class Scope:
    names: MutableMapping[str, Item]
    outside: Callable[[str], Item]
    """Finds every other name, or raises a `Fault`."""
    loops: Order = ()

    def within(self, clauses: Clauses) -> "Scope":
        """The scope inside these loops, whose variables hide those outside."""
        return replace(self, names=ChainMap({}, self.names), loops=self.loops + steps_in(clauses))


@contextmanager
def locate_faults(node: ast.expr | ast.stmt) -> Iterator[None]:
    """Point a `Fault` that is raised inside at this node of the source, unless it points at one already."""
    try:
        yield
    except Fault as fault:
        fault.node = fault.node or node
        raise


class ExpressionReader:
    methods = "numpy.ndarray"
    """The rows of the table that are the methods of an array."""

    def __init__(self) -> None:
        self.ledger = Ledger()

    def read(self, node: ast.expr, scope: Scope) -> Item:
        with locate_faults(node):
            value = self.value(node, scope)
            self.ledger.count(1 + len(value) if isinstance(value, tuple) and isinstance(node, ast.Call) else 1)
            if not isinstance(node, ast.Name):
                self.book(value, scope)
            elif isinstance(value, Node):
                mark_paid(value)
            if isinstance(node, ast.Call) and isinstance(value, tuple):  # as `meshgrid` returns
                for array in (each for each in value if isinstance(each, Tensor)):
                    self.book(array, scope)
            self.ledger.pay(scope.loops)
        return value

    def book(self, value: Item, scope: Scope) -> None:
        if isinstance(value, Node | Tensor | Boolean):
            self.ledger.enter(numeric(value), scope.loops)

    def value(self, node: ast.expr, scope: Scope) -> Item:
        match node:
            case ast.Constant():
                return literal(node.value)
            case ast.Name():
                return items.require_known(scope.names[node.id] if node.id in scope.names else scope.outside(node.id))
            case ast.Tuple():
                return tuple(self.read_items(node.elts, scope))
            case ast.List():
                return items.list_of(self.read_items(node.elts, scope))
            case ast.BinOp():
                return operators.binary(type(node.op), self.read(node.left, scope), self.read(node.right, scope))
            case ast.UnaryOp(op=ast.Not()):
                return Boolean(self.read_condition(node, scope))
            case ast.UnaryOp():
                return operators.unary(node.op, self.read(node.operand, scope))
            case ast.Compare():
                return self._comparison(node, scope)
            case ast.BoolOp():
                return self._connective(node, scope)
            case ast.IfExp():
                return self._choice(node, scope)
            case ast.Attribute():
                return self.attribute(self.read(node.value, scope), node.attr, is_called=False)
            case ast.Subscript():
                return subscript_item(self.read(node.value, scope), self.read(node.slice, scope))
            case ast.Slice():
                ends = [None if end is None else self.read(end, scope) for end in (node.lower, node.upper, node.step)]
                return slice_key(*ends)
            case ast.Call():
                function = self.callee(node.func, scope)
                return self.call(function, self.read_items(node.args, scope), self.keywords(node, scope), scope)
            case ast.GeneratorExp():
                return Stream(self._branches(node.elt, node.generators, scope))
            case ast.ListComp():
                return self.comprehension(Stream(self._branches(node.elt, node.generators, scope), is_list=True))
            case ast.Set():
                return items.Members(tuple(self.read_items(node.elts, scope)))
        raise Fault("this kind of expression cannot be read")

    def keywords(self, node: ast.Call, scope: Scope) -> dict[str, Item]:
        return {keyword.arg or "**": self.read(keyword.value, scope) for keyword in node.keywords}

    def read_items(self, nodes: Sequence[ast.expr], scope: Scope) -> list[Item]:
        found: list[Item] = []
        for node in nodes:
            if not isinstance(node, ast.Starred):
                found.append(self.read(node, scope))
            elif (parts := items.items_of(self.open_iterable(self.read(node.value, scope)))) is not None:
                found += parts
            else:
                raise Fault("only a tuple or list of fixed length can be unpacked with *", node)
        return found

    def comprehension(self, stream: Stream) -> Item:
        """What a list comprehension with these items stands for."""
        return stream

    def callee(self, node: ast.expr, scope: Scope) -> Item:
        with locate_faults(node):
            if isinstance(node, ast.Attribute):
                return self.attribute(self.read(node.value, scope), node.attr, is_called=True)
            return self.read(node, scope)

    def call(self, function: Item, arguments: list[Item], keywords: dict[str, Item], scope: Scope) -> Item:
        if isinstance(function, DataType) or (isinstance(function, LibraryName) and function.name in SPELLINGS):
            return call_library(function, arguments, keywords)
        raise Fault("this is not a function. For a product, write *")

    def attribute(self, value: Item, name: str, *, is_called: bool) -> Item:
        if isinstance(value, LibraryName):
            return look_up_name(value.name, name)
        row = member(self.methods, name, is_called=is_called)
        return LibraryName(row, (value,)) if is_called else call_library(LibraryName(row), [value], {})

    def read_condition(self, node: ast.expr, scope: Scope) -> Node:
        """As in Python, what `and` and `or` do not reach is never evaluated."""
        with locate_faults(node):
            match node:
                case ast.UnaryOp(op=ast.Not()):
                    return scalars.negation(self.read_condition(node.operand, scope))
                case ast.BoolOp():
                    return _join_conditions(
                        node.op, [partial(self.read_condition, part, scope) for part in node.values]
                    )
            return as_selection(conditions.as_condition(self.read(node, scope)))

    def _connective(self, node: ast.BoolOp, scope: Scope) -> Boolean:
        """Outside an `if`, `2 and 3` is 3, so only booleans may be joined."""
        parts: list[Boolean] = []

        def condition(part: ast.expr) -> Node:
            if not isinstance(value := self.read(part, scope), Boolean):
                raise Fault("outside an `if`, `and` and `or` join comparisons only. On arrays, write & and |", part)
            parts.append(value)
            return value.condition

        found = _join_conditions(node.op, [partial(condition, part) for part in node.values])
        if len({part.is_numpy for part in parts}) > 1:
            notes.current().used.update(("python number", "numpy position"))
        return Boolean(found, parts[-1].is_numpy)

    def _comparison(self, node: ast.Compare, scope: Scope) -> Item:
        sides, links = [self.read(node.left, scope)], list[Boolean | Tensor]()
        for operator, side in zip(node.ops, node.comparators, strict=True):
            sides.append(self.open_iterable(self.read(side, scope)))
            links.append(conditions.compare_items(operator, *sides[-2:]))
            if isinstance(links[-1], Boolean) and scalars.integer_value(links[-1].condition) == 0:
                break
        if len(links) == 1:
            return links[0]
        return conditions.entrywise(lambda *tests: scalars.conjunction(tests), *map(numeric, links))

    def _choice(self, node: ast.IfExp, scope: Scope) -> Item:
        test = self.read_condition(node.test, scope)
        if isinstance(test, e.Constant):
            return self.read(node.body if test.value else node.orelse, scope)
        with notes.under_guards(test):
            yes = self.read(node.body, scope)
        with notes.under_guards(scalars.negation(test)):
            no = self.read(node.orelse, scope)
        return self.choose(node, test, yes, no)

    def choose(self, node: ast.IfExp, test: Node, yes: Item, no: Item) -> Item:
        return choose_item(test, yes, no)

    def _branches(self, item: ast.expr, loops: Sequence[ast.comprehension], scope: Scope) -> list[items.Branch]:
        loop, *inner = loops
        with locate_faults(loop.iter):
            source = items.branches(self.open_iterable(self.read(loop.iter, scope)))
        found: list[items.Branch] = []
        for clauses, value in source:
            self.ledger.count(1 + len(clauses))
            here = scope.within(clauses)
            here.names.update(variables := unpack_target(loop.target, value))
            with notes.under_guards(*ax.guards_of(clauses)):
                test = _join_conditions(ast.And(), [partial(self.read_condition, part, here) for part in loop.ifs])
                if scalars.integer_value(test) == 0:
                    continue
                with notes.under_guards(test):
                    value = items.Nested(self._branches(item, inner, here)) if inner else self.read(item, here)
            here.names.update(dict.fromkeys(variables, _LOOP_HAS_ENDED))
            found.append((clauses if isinstance(test, e.Constant) else (*clauses, test), value))
        return found

    def open_iterable(self, source: Item) -> Item:
        """The items that a loop over this gets. In a function, that uses an iterator up."""
        return source


def _join_conditions(operator: ast.boolop, parts: Sequence[Callable[[], Node]]) -> Node:
    """`and` or `or`. Each part is read knowing that the ones before it have not decided."""
    as_conjunct: Callable[[Node], Node] = (lambda test: test) if isinstance(operator, ast.And) else scalars.negation
    tests: list[Node] = []
    for part in parts:
        with notes.under_guards(*tests):
            tests.append(as_conjunct(part()))
        if scalars.integer_value(tests[-1]) == 0:
            break
    return as_conjunct(scalars.conjunction(tests))


def choose_item(test: Node, yes: Item, no: Item) -> Item:
    """`yes if test else no`."""
    if isinstance(yes, tuple) and isinstance(no, tuple) and len(yes) == len(no):
        return tuple(choose_item(test, *pair) for pair in zip(yes, no, strict=True))
    sides = numeric(yes), numeric(no)
    found = arrays.elementwise(partial(scalars.choice, test), *sides)
    if isinstance(found, Tensor):  # it is one of the two, and no copy
        found = replace(found, memory=found.memory.union(*(getattr(side, "memory", ()) for side in (yes, no))))
    if items.is_boolean(yes) and items.is_boolean(no):
        return items.as_boolean(found, is_numpy=getattr(yes, "is_numpy", True))
    return found


def literal(value: object) -> Item:
    if isinstance(value, bool):
        return Boolean(scalars.number(int(value)))
    if isinstance(value, complex):
        imaginary = scalars.multiply((items.scalar(literal(value.imag)), scalars.call("imaginary_unit")))
        return scalars.add((items.scalar(literal(value.real)), imaginary))
    if isinstance(value, float):
        if not math.isfinite(value):
            raise Fault("this number is too large for a decimal. Write it as a power, as in 10**400")
        return items.as_float(scalars.decimal(repr(value)))
    if isinstance(value, bytes):
        raise Fault("bytes are not part of the language")
    if isinstance(value, int):
        return scalars.number(value)
    return value if value is None or value is ... else str(value)


def unpack_target(target: ast.expr, value: Item) -> dict[str, Item]:
    if isinstance(target, ast.Name):
        return {target.id: value}
    if isinstance(target, ast.Starred):
        return unpack_target(target.value, value)
    if not isinstance(target, ast.Tuple | ast.List):
        raise Fault("a loop variable must be a name", target)
    pairs = zip(target.elts, parts_for(target, value), strict=True)
    return {name: each for part, item in pairs for name, each in unpack_target(part, item).items()}


def parts_for(target: ast.Tuple | ast.List, value: Item) -> tuple[Item, ...]:
    """A starred name gets the list of the items that the others leave."""
    listed = items.items_of(items.require_known(value))
    star = next((place for place, each in enumerate(target.elts) if isinstance(each, ast.Starred)), None)
    if listed is not None and star is not None and (end := star + len(listed) - len(target.elts) + 1) >= star:
        listed = (*listed[:star], items.list_of(listed[star:end]), *listed[end:])
    if listed is None or len(listed) != len(target.elts):
        given = "is not a tuple of fixed length" if listed is None else f"has {len(listed)}"
        raise Fault(f"there are {len(target.elts)} names here, but each item {given}. Match them", target)
    return listed
