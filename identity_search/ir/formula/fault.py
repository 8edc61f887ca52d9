"""Refusals of a formula. Inner code states the fault; the boundary shows where it is."""

import ast
import unicodedata

from identity_search.errors import BadInput

CONTEXT = 50
"""Characters shown on each side of a fault."""


class Fault(Exception):
    """With no `node`, the fault lies in the innermost expression that is being read."""

    def __init__(self, message: str, node: ast.expr | ast.stmt | None = None) -> None:
        super().__init__(message)
        self.node = node

    def shown_in(self, text: str) -> BadInput:
        if self.node is None:
            return BadInput(str(self))
        node = self.node
        line = source_lines(text)[node.lineno - 1].encode()
        stop = node.end_col_offset if node.end_lineno == node.lineno else None
        return underlined_error(
            str(self), line.decode(), len(line[: node.col_offset].decode()), len(line[:stop].decode())
        )


def source_lines(text: str) -> list[str]:
    """What the parser reads. The brackets, on lines of their own, let a formula run over several lines."""
    return ["(", *text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), ")"]


def underlined_error(message: str, line: str, start: int, stop: int) -> BadInput:
    line = "".join(letter if letter.isprintable() else " " for letter in line)
    stop = min(stop, start + CONTEXT)
    before = ("..." if start > CONTEXT else "") + line[max(0, start - CONTEXT) : start]
    after = line[stop : stop + CONTEXT] + ("..." if len(line) > stop + CONTEXT else "")
    before, fault = before.lstrip(), line[start:stop]
    return BadInput(f"{message}\n  {before}{fault}{after}\n  {' ' * _columns(before)}{'^' * max(1, _columns(fault))}")


def _columns(text: str) -> int:
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)
