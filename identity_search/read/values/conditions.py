"""Comparisons and booleans, as nodes whose value is 0 or 1: `a <= b` becomes `Not(Less(b, a))`."""

import ast
from collections.abc import Callable

from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.fault import Fault
from identity_search.read import notes, positions
from identity_search.read.evaluation import evaluate_at
from identity_search.read.values import arrays, items, loops
from identity_search.read.values import axes as ax
from identity_search.read.values.arrays import Numeric, Tensor
from identity_search.read.values.items import Boolean, Item, Listing, Special, Stream, numeric


def equal(left: Node, right: Node) -> Node:
    for entry, other in ((left, right), (right, left)):
        if is_flag(entry) and scalars.integer_value(other) in (0, 1):
            return entry if scalars.integer_value(other) else scalars.negation(entry)
        if isinstance(entry, e.Entry) and entry.free and (label := scalars.integer_value(other)) is not None:
            notes.current().labels.add(label)
    return _all_tests_hold(left, right) or scalars.equal(left, right)


def less(left: Node, right: Node) -> Node:
    is_full = _all_tests_hold(left, right)
    return scalars.negation(is_full) if is_full else scalars.less(left, right)


def at_least(left: Node, right: Node) -> Node:
    return _all_tests_hold(left, right) or scalars.at_most(right, left)


def nonzero(value: Node) -> Node:
    match value:
        case e.Entry(e.Array(axes, e.Equal() as body), indices) if all(isinstance(each, e.Index) for each in indices):
            return evaluate_at(body, dict(zip(axes, indices, strict=True)))
    return value if is_zero_or_one(value) else scalars.negation(equal(value, scalars.ZERO))


def is_flag(node: Node) -> bool:
    """Whether this is an entry that is 0 or 1."""
    if not isinstance(node, e.Entry) or isinstance(node.array, e.Array):
        return False
    if isinstance(node.array, e.Noise):
        return node.array.law != "normal" and set(node.array.values) <= {0, 1}
    return notes.current().signature.inputs[node.array].binary


def is_zero_or_one(node: Node) -> bool:
    """Whether it is plainly so: a condition, in which entries of binary inputs may take part."""
    inner = scalars.complement(node) or node
    if isinstance(inner, e.Where | e.Mul):
        return all(map(is_zero_or_one, inner.children))
    return isinstance(inner, e.Equal | e.Less) or is_flag(inner) or scalars.integer_value(inner) in (0, 1)


COMPARISONS: dict[type, Callable[[Node, Node], Node]] = {
    ast.Eq: equal,
    ast.NotEq: lambda left, right: scalars.negation(equal(left, right)),
    ast.Lt: less,
    ast.Gt: lambda left, right: scalars.less(right, left),
    ast.LtE: scalars.at_most,
    ast.GtE: at_least,
}
CONNECTIVES: dict[type, Callable[[Node, Node], Node]] = {
    ast.BitAnd: scalars.where,
    ast.BitOr: lambda left, right: scalars.disjunction((left, right)),
    ast.BitXor: lambda left, right: scalars.choice(left, scalars.negation(right), right),
}


def entrywise(test: Callable[..., Node], *values: Numeric) -> Boolean | Tensor:
    """The test on each entry, with broadcasting. It is not stored in an `Array`, so it can guard what it selects."""
    found = arrays.view(arrays.broadcast(values), lambda at: test(*(arrays.entry(value, at) for value in values)))
    return items.as_boolean(found, is_numpy=arrays.any_entry(found).has_input)


def as_condition(value: Item) -> Node:
    """The condition that `if value:` tests."""
    if isinstance(items.require_known(value), Stream | Listing | tuple):
        return nonzero(loops.count(loops.stream_of(value)))
    if isinstance(value, Special):
        raise Fault("this cannot be read as a condition")
    if value is None or isinstance(value, str):
        return scalars.number(int(bool(value)))
    if isinstance(value, Tensor):
        raise Fault(f"this condition is an array, {arrays.describe(value)}. Use & and | on arrays, or any and all")
    return value.condition if isinstance(value, Boolean) else nonzero(items.scalar(value))


def compare_items(operator: ast.cmpop, left: Item, right: Item) -> Boolean | Tensor:
    """One link of a chain of comparisons."""
    if isinstance(operator, ast.In | ast.NotIn):
        holds = _is_member(left, right)
    elif isinstance(operator, ast.Is | ast.IsNot):
        if left is not None and right is not None:
            raise Fault("`is` is read only in `is None`. Write ==")
        holds = scalars.number(int(items.require_known(left) is items.require_known(right)))
    elif isinstance(left, Tensor) or isinstance(right, Tensor) or _are_numbers(left, right):
        return entrywise(COMPARISONS[type(operator)], numeric(left), numeric(right))
    elif isinstance(operator, ast.Eq | ast.NotEq):
        holds = _are_equal(left, right)
    else:
        raise Fault("only numbers and arrays can be put in order. Compare the items one by one")
    return Boolean(scalars.negation(holds) if isinstance(operator, ast.NotIn | ast.IsNot | ast.NotEq) else holds)


def _are_numbers(*values: Item) -> bool:
    return all(isinstance(items.require_known(value), Node | Boolean) for value in values)


def _are_equal(left: Item, right: Item) -> Node:
    if any(value is None or isinstance(value, str) for value in (left, right)):
        return scalars.number(int(left == right))
    if isinstance(left, tuple) and isinstance(right, tuple):
        return scalars.conjunction(map(_are_equal, left, right)) if len(left) == len(right) else scalars.ZERO
    return equal(items.scalar(left), items.scalar(right))


def _is_member(value: Item, others: Item) -> Node:
    if (listed := others.values if isinstance(others, items.Members) else items.items_of(others)) is not None:
        return scalars.disjunction(_are_equal(value, item) for item in listed)
    if isinstance(others, Listing) and others.is_range and e.is_position(index := items.scalar(value)):
        axis = ax.as_interval(others.axis)
        return scalars.conjunction((scalars.negation(scalars.less(index, axis.start)), scalars.less(index, axis.stop)))
    matches = Stream([(clauses, _are_equal(value, item)) for clauses, item in items.branches(others)])
    return positions.settle_condition(scalars.less(scalars.ZERO, items.scalar(loops.total(matches))))


def size_of(members: items.Members) -> Node:
    """Each item counts if it differs from all before it."""
    counts = [
        scalars.conjunction(scalars.negation(_are_equal(other, item)) for other in members.values[:place])
        for place, item in enumerate(members.values)
    ]
    tests = [count for count in counts if not isinstance(count, e.Constant)]
    certain = scalars.add(count for count in counts if isinstance(count, e.Constant))
    return e.Add((*tests, certain)) if tests else certain  # not flattened, so that `_all_tests_hold` sees each test


def _all_tests_hold(total: Node, most: Node) -> Node | None:
    """If the total counts conditions and can be no more than this, as in `len({i, j, l}) == 3`: that they all hold."""
    *tests, constant = e.terms_of(total)
    if not (tests and isinstance(constant, e.Constant) and isinstance(most, e.Constant)):
        return None
    is_reached_by_all = constant.value + len(tests) == most.value
    return scalars.conjunction(tests) if is_reached_by_all and all(map(is_zero_or_one, tests)) else None


def require_boolean(value: Item, sign: str) -> Numeric:
    """An operand of & | ^ ~."""
    if not items.is_boolean(value) and not is_flag(arrays.any_entry(numeric(value))):
        if sign == "^":
            raise Fault("^ is not a power in Python. Write ** for a power, and .T for a transpose")
        raise Fault(
            f"{sign} joins conditions only. Put each in brackets, as in (x > 0) & (x < 1), or declare inputs binary"
        )
    return numeric(value)
