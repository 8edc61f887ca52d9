"""The table of nodes of a version 2 result, as one of version 3.

Version 2 names an operation by its class. It has a scan, a window or a convolution as two nodes: a `Band` or a
`Toeplitz`, which is a matrix, and an `Apply` of it. For one,

    {"operation": "Band", "operands": [], "result": "ij", "low": null, "high": {"start": {"1": 1}, "step": 1}, ...}
    {"operation": "Apply", "operands": ["ij", "j"], "result": "i", "of": [1, 0], ...}

become one `scan` of the node 0. What comes out is read and tested like any other table.
"""

from string import ascii_letters
from typing import Any, TypeAlias

from identity_search.store.fields import Field

_Node: TypeAlias = dict[str, Any]

_RENAMED = {
    "Combine": "weighted_sum",
    "Raised": "power",
    "Entrywise": "entrywise",
    "Positions": "positions",
    "Slice": "slice",
    "Gather": "gather",
    "LinearAlgebra": "linear_algebra",
    "Ranking": "ranking",
    "Sorted": "sorted",
}
_RELATIONS = ("Band", "Toeplitz", "Comparison")
_DECAYS = (None, "power", "exponential")
"""By the number of a band's operands."""
_ONE = [{"growth": [], "top": [{"times": "1", "sizes": []}], "bottom": [{"times": "1", "sizes": []}]}]


class Migration:
    def __init__(self, table: Field) -> None:
        self._old, self._new = table.entries(), list[Field]()
        self._places: dict[int, int] = {}
        """The new place of each old node. A band and a Toeplitz matrix have none."""
        for place, entry in enumerate(self._old):
            if (node := self._migrate(entry, place)) is not None:
                self._places[place] = self._add(node, entry)

    @property
    def nodes(self) -> list[Field]:
        """Each keeps the place of its old node, for messages."""
        return self._new

    def place(self, reference: Field) -> Field:
        old = reference.integer(0, len(self._old) - 1)
        if old not in self._places:
            raise reference.refuse("must be the place of an earlier node that holds values")
        return Field(self._places[old], reference.place)

    def _add(self, node: _Node, origin: Field) -> int:
        self._new.append(Field(node, origin.place))
        return len(self._new) - 1

    def _operands(self, entry: Field, first: int = 0) -> list[object]:
        return [self.place(each).value for each in entry["of"].entries()[first:]]

    def _migrate(self, entry: Field, place: int) -> _Node | None:
        node: _Node = {name: entry[name].value for name in entry.names()}
        if entry.has("input"):
            return node
        if entry.has("rule"):
            return node | {"of": self._operands(entry)}
        kind = entry["operation"].choice([*_RENAMED, *_RELATIONS, "Reduce", "Apply", "Chunked"])
        if kind in ("Apply", "Chunked"):
            return self._migrate_sum(entry, place, kind)
        node["of"] = self._operands(entry)
        if kind == "Comparison":  # its decay goes to the sums that apply it
            keys = 2 * len(entry["signs"].entries())
            return node | {"operation": "comparison", "operands": _subscripts(entry)[:keys], "of": node["of"][:keys]}
        if kind == "Reduce":
            function = entry["function"].choice(["max", "min", "centre"])
            return node | (
                {"operation": "centre"} if function == "centre" else {"operation": "reduce", "monoid": function}
            )
        if kind == "Entrywise" and node.get("function") == "whole":
            node["function"] = "integer"
        return None if kind in _RELATIONS else node | {"operation": _RENAMED[kind]}

    def _migrate_sum(self, entry: Field, place: int, kind: str) -> _Node:
        references, subscripts, result = entry["of"].entries(), _subscripts(entry), entry["result"].text()
        if len(references) < 2 or len(references) != len(subscripts):
            raise entry.refuse("must have a relation and its operands")
        relation = self._old[references[0].integer(0, place - 1)]
        relation_kind = relation["operation"].choice(["Band"] if kind == "Chunked" else _RELATIONS)
        rank = len(relation["lags"].entries()) if relation_kind == "Toeplitz" else 1
        axes, (applied, *arrays) = relation["result"].text(), subscripts
        stays, summed = applied[-2 * rank : -rank], applied[-rank:]
        has_one_rank = len(applied) == len(axes) == len(relation["shape"].entries())
        if not (has_one_rank and 0 < 2 * rank <= len(axes) and set(stays) <= set(result)):
            raise entry.refuse("does not fit its relation")
        unused = (letter for letter in ascii_letters if letter not in "".join(subscripts) + result)
        letters = dict(zip("".join(_subscripts(relation)), unused, strict=False)) | dict(
            zip(axes, applied, strict=True)
        )
        own = [each.translate(str.maketrans(letters)) for each in _subscripts(relation)]
        operands, node = self._operands(entry, 1), {"result": result, "shape": entry["shape"].value}
        if relation_kind == "Comparison":
            keys = 2 * len(relation["signs"].entries())
            of = [self.place(references[0]).value, *self._operands(relation, keys), *operands]
            return node | {"operation": "compared_sum", "operands": [applied, *own[keys:], *arrays], "of": of}
        if kind == "Apply" and not arrays[0]:  # the number 1, which has to be an array now
            ones = {"operation": "weighted_sum", "operands": [""], "result": summed, "weights": [_ONE], "of": operands}
            shape = [each.value for each in relation["shape"].entries()[-rank:]]
            arrays, operands = [summed], [self._add(ones | {"shape": shape}, entry)]
        node |= {"operands": [*own, *arrays], "of": [*self._operands(relation), *operands]}
        if relation_kind == "Toeplitz":
            lags = [
                {name: lag[name].value for name in lag.names()}
                | {"result_axis": result.index(i), "operand_axis": arrays[0].find(j)}
                for lag, i, j in zip(relation["lags"].entries(), stays, summed, strict=True)
            ]
            return node | {"operation": "convolution", "lags": lags}
        node |= {"axis": result.index(stays), "span": (span := _span(relation))}
        if kind == "Chunked":
            return node | {"operation": "chunked_scan"}
        if span["low"] is not None and span["high"] is not None:
            return node | {"operation": "window"}
        return node | {"operation": "scan", "decay": _DECAYS[len(relation["of"].entries(2))]}


def _subscripts(entry: Field) -> list[str]:
    return [each.text() for each in entry["operands"].entries()]


def _span(band: Field) -> _Node:
    bounds = {side: band[side] for side in ("low", "high") if band[side].value is not None}
    steps = [bound["step"].value for bound in bounds.values()]
    if not steps or steps[0] != steps[-1]:
        raise band.refuse("is not well formed: it must have one or two bounds, with one step")
    return {"low": None, "high": None, "step": steps[0]} | {side: each["start"].value for side, each in bounds.items()}
