"""An answer as plain text, for a terminal or a message."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import replace

from identity_search.emit import facts
from identity_search.emit.maths.fast.naming import Equation, FastSide, abbreviate, needed_by
from identity_search.emit.maths.legend import legend
from identity_search.emit.maths.slow.reading import plain_reading
from identity_search.ir.answer import Answer
from identity_search.notation.lines import AT_PRODUCT, AT_SIGN, IN_BRACKETS, Token, break_lines
from identity_search.notation.plain import plain, tokens

WIDTH = 100
LONGEST_IN_FULL = 32
"""Lines of formula. A summary of more than these shows only the first few."""
SUMMARY_LINES = 5

_OBVIOUS = ("sum", "vector power")


def render(answer: Answer, summary: bool = False) -> str:
    """With `summary`, a long formula is cut short, and the text says how to see all of it.

    A summary is for a terminal, where the warnings come on standard error, so it lacks those.
    """
    if summary:
        answer = replace(answer, warnings=())
    formula, answers = abbreviate(answer), (answer, *answer.others)
    relation = "  = " if answer.source.taylor is None else "  ≈ "
    results = [indent(relation, tokens(side.value)) for side in formula.results]
    definitions = _definitions(formula.definitions)
    if summary and (length := sum(map(len, results)) + len(definitions)) > LONGEST_IN_FULL:
        extent = f"{length} lines, with {facts.count(len(formula.definitions), 'named part')}"
        results = [_cut(result) for result in results]
        shown = "".join(line for result in results for line in result)
        definitions = _cut(_definitions(needed_by(shown, formula.definitions)))
        pointer = f"the formula has {extent}. To see them all, add `| less` or `> answer.txt` to the command"
        rows = [("Shortened", pointer), *facts.facts(answer)]
    else:
        notation = legend(formula, plain, _OBVIOUS)
        rows = list(facts.facts(answer))
        if notation:
            rows.append(("Notation", notation))
    identities = [
        [
            *_slow_side(
                replace(each, part_names=answer.part_names), side, f"result {number} of " if answer.others else ""
            ),
            *results[number],
        ]
        for number, (each, side) in enumerate(zip(answers, formula.results, strict=True))
    ]
    blocks = [
        [title] if (title := facts.title(answer)) else [],
        *identities,
        ["where", *definitions] if definitions else [],
        [line for heading, sentence in rows for line in wrap(sentence, f"{heading:10}", " " * 10)],
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def _slow_side(answer: Answer, side: FastSide, which: str) -> list[str]:
    entry = f"entry [{','.join(map(plain, side.axes))}] of " if side.axes else ""
    reading = plain_reading(answer)
    read = code("  read as ", facts.one_line(reading)) if reading else []
    return [*code("  ", entry + which + facts.slow_text(answer)), *read]


def _definitions(definitions: list[Equation]) -> list[str]:
    """Short ones share a line."""
    lines: list[str] = []
    has_room = False
    for left, right in definitions:
        own = indent(f"  {plain(left)} = ", tokens(right))
        is_short = len(own) == 1 and len(own[0]) < WIDTH // 3
        if has_room and is_short and len(lines[-1]) + len(own[0]) + 2 <= WIDTH:
            lines[-1] += ", " + own[0]
        else:
            lines += own
        has_room = is_short
    return lines


def indent(opening: str, line: Sequence[Token]) -> list[str]:
    first, *rest = break_lines(line, WIDTH - len(opening), WIDTH - 6) or [""]
    return [opening + first, *(" " * 6 + each for each in rest)]


def code(opening: str, source: str) -> list[str]:
    """Broken at a space: outside as many brackets as it can be, and best before a loop or a condition."""
    words, depth = [], 0
    for word in source.split():
        penalty = IN_BRACKETS * depth + (AT_SIGN if word in ("for", "if", "+", "-") else AT_PRODUCT)
        words.append(Token(" " + word, 1 + len(word), penalty))
        depth += sum(map(word.count, "([")) - sum(map(word.count, ")]"))
    return indent(opening, words)


def _cut(lines: list[str]) -> list[str]:
    return lines if len(lines) <= SUMMARY_LINES + 1 else [*lines[:SUMMARY_LINES], "      …"]


def wrap(text: str, first: str, rest: str) -> list[str]:
    """No line ends inside `n = 5`: those spaces are unbreakable while it is wrapped."""
    tied = re.sub(" ([=≥≠]) ", "\N{NO-BREAK SPACE}\\1\N{NO-BREAK SPACE}", text)
    lines = textwrap.wrap(
        tied, WIDTH, initial_indent=first, subsequent_indent=rest, break_long_words=False, break_on_hyphens=False
    )
    return [line.replace("\N{NO-BREAK SPACE}", " ") for line in lines]
