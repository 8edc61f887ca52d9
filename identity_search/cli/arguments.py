"""How option values are written: ranges of k, typical sizes and amounts of memory."""

import re

import click

_UNITS = {"k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12}


def degrees(_: click.Context, __: click.Parameter, text: str | None) -> range | None:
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
    found = {}
    for text in texts:
        for part in re.split(r",(?=[^,=]*=)", text):
            match = re.fullmatch(r"\s*(\w+)\s*=\s*(\d(?:_?\d){0,20}(?:\.\d+)?(?:[eE]\+?\d{1,2})?)\s*", part)
            if not match:
                raise click.BadParameter(f"{text!r} is not a size. Write NAME=NUMBER, as in n=100000")
            found[match[1]] = int(float(match[2]))
    return found


def memory(_: click.Context, __: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    match = re.fullmatch(r"\s*(\d+(?:\.\d*)?|\.\d+)\s*(?:([kmgt])(i?)b?)?\s*", text.lower())
    if not match or (not match[2] and float(match[1]) > 4096):
        raise click.BadParameter(f"{text!r} is not an amount of memory. Give a unit, as in 500MB or 8GB")
    unit = match[2] or "g"
    return float(match[1]) * (1024 ** ("kmgt".index(unit) + 1) if match[3] else _UNITS[unit])
