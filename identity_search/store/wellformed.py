"""What the docstrings of the operations promise, as tests on one node. The printers rely on all of it."""

import re
from collections.abc import Iterator

from identity_search.ir.elementary import ELEMENTARY
from identity_search.ir.operations import (
    COMPARISONS,
    ON_WHOLES,
    Combine,
    Entrywise,
    Gather,
    LinearAlgebra,
    Positions,
    Raised,
    Reduce,
    Slice,
    Worded,
)
from identity_search.ir.relations import Apply, Band, Chunked, Comparison, Ranking, Relation, Sorted, Toeplitz
from identity_search.ir.signature import MAX_DEGREE
from identity_search.ir.tree import Tree
from identity_search.ops.contraction import Rule

_OPERANDS = {
    **{name: "n" * each.arity for name, each in ELEMENTARY.items()},
    **dict.fromkeys(("abs", "sign"), "n|w"),
    **dict.fromkeys(("maximum", "minimum", *COMPARISONS), "nn|ww"),
    **dict.fromkeys(ON_WHOLES, "ww"),
    "divide": "nn",
    "power": "n[nw]",
    "factorial": "w",
    "number": "[wt]",
    "whole": "t",
    "and": "tt+",
    "or": "tt+",
    "not": "t",
    "where": "t(nn|ww|tt)",
}
"""For each function of entries, a pattern over the initials of its operands' `Entries`."""
_MATRIX_WORDS = {
    "inv": r"(\w*)(\w)(\w)->\1\3\2",
    "pinv": r"(\w*)(\w)(\w)->\1\3\2",
    "det": r"(\w*)\w\w->\1",
    "solve": r"\w*(\w)(\w),\w*\1(\w?)->\w*\2\3",
}


def fault(tree: Tree) -> str | None:
    """What is wrong with the root's operation, given that its words fit the shapes; None if nothing is."""
    assert tree.operation
    operation = tree.operation
    words = (*operation.operands, operation.result)
    if not re.fullmatch("[A-Za-z]*", "".join(words)):
        return "its words must be made of letters"
    if not isinstance(operation, Rule) and any(len(set(word)) < len(word) for word in words):
        return "only a rule may have a letter twice in a word"
    if not re.fullmatch(_operands(operation), "".join(child.entries[0] for child in tree.children)):
        return f"it does not apply to the operands ({', '.join(child.entries for child in tree.children)})"
    return next((f"it must {promise}" for promise, holds in _promises(tree, operation) if not holds), None)


def _operands(operation: Worded) -> str:
    match operation:
        case Entrywise(function=function):
            return _OPERANDS.get(function, "no such function")
        case Positions():
            return ""
        case Raised() | Reduce():
            return "n"
        case Slice():
            return "[nwt]"
        case Gather():
            return "[nwt]w+"
        case Band():
            return "n{0,2}"
        case Comparison(signs=signs):
            return f"(nn|ww){{{len(signs)}}}(nn)?"
        case Toeplitz():
            return "n"
        case Apply():
            return "rn"
        case Chunked():
            return "rnnn"
        case Ranking():
            return "[nw]"
        case Sorted():
            return "[nwt]w?"
    return "n*"


def _promises(tree: Tree, operation: Worded) -> Iterator[tuple[str, bool]]:
    """Each is tested only if those before it hold."""
    operands, result = operation.operands, operation.result
    is_read = set(result) <= set("".join(operands))
    if isinstance(operation, Combine | Raised | Entrywise | Ranking | Sorted | Band | Comparison):
        yield "keep every axis", not operation.summed
    if isinstance(operation, Raised | Entrywise | Reduce | LinearAlgebra | Apply | Chunked | Ranking | Sorted):
        yield "make no new axis", is_read
    if isinstance(operation, Band | Comparison):
        yield "have two axes", len(result) >= 2
    match operation:
        case Combine(weights=weights):
            yield "have a weight for each operand", len(weights) == len(operands)
        case Raised(exponent=exponent):
            yield f"have an exponent from 2 to {MAX_DEGREE**2}", 2 <= exponent <= MAX_DEGREE**2
        case Positions():
            yield "have at most one axis", len(result) <= 1
        case Slice(axis=axis, step=step):
            yield "cut an axis of its operand", 0 <= axis < len(operands[0])
            others = set(operands[0]) - {operands[0][axis]}
            yield "keep the other axes", others <= set(result) and len(result) == len(others) + bool(step)
        case Gather():
            yield "have positions for each axis", len(operands) == 1 + len(operands[0])
            yield "have the axes of its positions", set(result) == set("".join(operands[1:]))
        case LinearAlgebra(function=function):
            yield f"be one of {', '.join(_MATRIX_WORDS)}", function in _MATRIX_WORDS
            words = f"{','.join(operands)}->{result}"
            yield f"have the words of {function}", bool(re.fullmatch(_MATRIX_WORDS[function], words))
        case Band() | Comparison() | Toeplitz():
            yield from _promises_of_relation(operation)
        case Apply() | Chunked():
            relation = tree.children[0].operation
            count = len(relation.lags) if isinstance(relation, Toeplitz) else 1
            yield "sum over the last axes of its relation", set(operands[0][-count:]) <= set(operation.summed)
            yield "keep the other axes of its relation", set(operands[0][-2 * count : -count]) <= set(result)
            if isinstance(operation, Chunked):
                yield "apply a band with one bound", isinstance(relation, Band) and not (relation.low and relation.high)
        case Ranking() | Sorted():
            yield "have an axis to sort", all(operands)
            is_ranked = all(isinstance(child.operation, Ranking) for child in tree.children[1:])
            yield "take its order from a ranking", is_ranked


def _promises_of_relation(relation: Relation) -> Iterator[tuple[str, bool]]:
    operands, result = relation.operands, relation.result
    match relation:
        case Band(low=low, high=high):
            bounds = [bound for bound in (low, high) if bound]
            yield "have one or two bounds, with one step", len({bound.step for bound in bounds}) == 1
            yield "have one bound of step 1, to decay", not operands or [bound.step for bound in bounds] == [1]
        case Comparison(signs=signs):
            orders = sum(sign != "==" for sign in signs)
            yield "have a sign, and at most two orders", bool(signs) and orders <= 2
            yield "have one order, to decay", len(operands) == 2 * len(signs) or orders == 1
        case Toeplitz(lags=lags):
            batch = len(operands[0]) - len(lags)
            yield "have two axes for each lag", bool(lags) and batch >= 0 and len(result) == batch + 2 * len(lags)
            yield "keep its batch axes", operands[0][:batch] == result[:batch]
            yield "have lags with steps of 1 or -1", all(abs(lag.outer) == abs(lag.inner) == 1 for lag in lags)
