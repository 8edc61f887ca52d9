"""How arguments are written: formulas, ranges of k, typical sizes and amounts of memory."""

import math
import re
from collections.abc import Sequence

import click

from identity_search.ir.signature import K

_PREFIXES = "kmgt"
_MOST_BARE_GIGABYTES = 4096
"""A number with no unit is in gigabytes. A larger one than this was surely meant in another unit."""
_SIZE = re.compile(
    r"""\s* (?P<name> \w+ ) \s* = \s*
    (?P<number>
        \d{1,3} (?: ,\d{3} ){1,6}                              # 2,000,000
      | \d (?: _?\d ){0,20} (?: \.\d+ )? (?: [eE]\+?\d{1,2} )?  # 2000000, 2_000_000 or 2e6
    ) \s*""",
    re.VERBOSE,
)


class FormulaCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """A formula that starts with a minus sign is not an option. A space in front tells click so."""
        return super().parse_args(ctx, [f" {arg}" if re.match(r"-(?!-).*[(*@+/]", arg) else arg for arg in args])


def degrees_or_all(context: click.Context, option: click.Parameter, text: str | None) -> Sequence[K]:
    return ["all"] if text and text.strip().lower() == "all" else degrees(context, option, text) or [None]


def degree_or_all(context: click.Context, option: click.Parameter, text: str | None) -> K:
    k, *others = degrees_or_all(context, option, text)
    if others:
        raise click.BadParameter(f"{text!r} is a range. Give one k, or all")
    return k


def degrees(_: click.Context, __: click.Parameter, text: str | None) -> range | None:
    """The values of k, from 3 or 1..8."""
    if text is None:
        return None
    match = re.fullmatch(r"\s*(-?\d{1,9})\s*(?:\.\.\s*(\d{1,9})\s*)?", text)
    if not match:
        raise click.BadParameter(f"{text!r} is neither a whole number, such as 3, nor a range, such as 1..8")
    first, last = int(match[1]), int(match[2] or match[1])
    if first < 1:
        raise click.BadParameter(f"k must be at least 1, not {first}")
    if last < first:
        raise click.BadParameter(f"the range {text} is empty. Write the lower end first")
    return range(first, last + 1)


def sizes(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> dict[str, int]:
    """By name: a dimension's length, an integer input's value, or the stored entries of a sparse input."""
    found = {}
    for text in texts:
        for part in re.split(r",(?=[^,=]*=)", text):  # as in n=100,d=3
            match = _SIZE.fullmatch(part)
            if not match:
                raise click.BadParameter(f"{text!r} is not a size. Write NAME=NUMBER, as in n=100000")
            found[match["name"]] = int(float(match["number"].replace(",", "")))
    return found


def memory(_: click.Context, __: click.Parameter, text: str | None) -> float | None:
    """In bytes, from 500MB, 8GiB or the like."""
    if text is None:
        return None
    match = re.fullmatch(r"\s*(?P<number>\d+\.?\d*|\.\d+)\s*(?:(?P<prefix>[kmgt])(?P<binary>i?)b?)?\s*", text.lower())
    if not match or (not match["prefix"] and float(match["number"]) > _MOST_BARE_GIGABYTES):
        raise click.BadParameter(f"{text!r} is not an amount of memory. Give a unit, as in 500MB or 8GB")
    base = 1024.0 if match["binary"] else 1000.0
    power = 1 + _PREFIXES.index(match["prefix"] or "g")
    return float(match["number"]) * math.pow(base, power)
