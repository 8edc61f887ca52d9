"""Breaking a long formula into lines, where a reader would."""

from collections.abc import Sequence
from typing import NamedTuple

AT_SIGN = 0
AT_PRODUCT = 4
IN_BRACKETS = 3
"""The penalties of a break: before + or −, within a product, and in addition for each open bracket."""


class Token(NamedTuple):
    text: str
    width: float
    penalty: int | None = None
    """For a break just before it; None forbids one."""
    opening: str | None = None
    """What it becomes at the start of a line, if that differs."""


def nest_tokens(tokens: Sequence[Token]) -> list[Token]:
    """Past a few levels one break is as bad as another, and filling the line matters more."""
    return [
        token._replace(penalty=token.penalty + IN_BRACKETS)
        if token.penalty is not None and token.penalty < 8
        else token
        for token in tokens
    ]


def join_tokens(tokens: Sequence[Token]) -> str:
    return "".join(token.text for token in tokens)


def width_of(tokens: Sequence[Token]) -> float:
    return sum(token.width for token in tokens)


def break_lines(tokens: Sequence[Token], first: float, rest: float) -> list[str]:
    """Lines of at most these widths. Each ends at the best break that fits, and an early one has to be much better."""
    lines: list[str] = []
    start = 0
    while start < len(tokens):
        room = rest if lines else first
        best: tuple[float, int] | None = None
        used = 0.0
        for position in range(start, len(tokens)):
            token = tokens[position]
            if token.penalty is not None and position > start:
                choice = (token.penalty + 8 * (1 - used / room) ** 2, position)
                best = choice if best is None else min(best, choice)
            used += token.width
            if used > room and best:
                end = best[1]
                break
        else:
            end = len(tokens)
        lines.append(((tokens[start].opening or tokens[start].text) + join_tokens(tokens[start + 1 : end])).strip())
        start = end
    return lines
