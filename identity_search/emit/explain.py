"""The derivation of an answer, in text and in LaTeX. It follows the answer, whose names its last step uses."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from identity_search.emit import facts, latex, text
from identity_search.emit.formats import line_width
from identity_search.emit.maths.derivation import READING, Row, ShownDerivation, shown_derivation
from identity_search.emit.maths.fast.naming import abbreviate
from identity_search.emit.maths.latex_prose import prose
from identity_search.emit.maths.slow.reading import shown_reading
from identity_search.emit.maths.slow.slow_side import slow_side
from identity_search.emit.maths.typeset import Typesetter
from identity_search.ir.answer import Answer
from identity_search.ir.explanation import Reason
from identity_search.notation import maths
from identity_search.notation.plain import plain, tokens
from identity_search.notation.weights import declared_names

_NO_STEPS = "This result was saved without its steps. Find it again to see them."
_NOTATION = "Indices count from 0 and stay within their axes. A condition in square brackets is 1 if it holds, else 0."


def as_text(answer: Answer) -> str:
    blocks, stated = [], set[Reason]()

    def lines(openings: Iterable[str], rows: Iterable[Row]) -> Iterator[str]:
        for opening, row in zip(openings, rows, strict=False):
            yield from text.indent(opening, tokens(row.value))
            yield from because(row.reasons)

    def because(reasons: Iterable[Reason]) -> Iterator[str]:
        for sentence in _sentences(reasons, stated):
            yield from text.wrap(sentence, " " * 10, " " * 13)

    for title, result, shown in _derivations(answer):
        entry = f"entry [{','.join(map(plain, shown.axes))}] of " if shown.axes else ""
        start = text.code("  ", entry + facts.slow_text(result))
        if reading := shown_reading(result):
            start += [*text.code("  = " + entry, facts.one_line(reading)), *because([READING])]
        relations = ["  = " if result.source.taylor is None else "  ≈ ", *["  = "] * len(shown.rows)]
        blocks += [[title], [*start, *lines(relations, shown.rows)]]
        for number, (left, rows) in enumerate(shown.parts):
            own = lines([f"  {plain(left)} = ", *["  = "] * len(rows)], rows)
            blocks.append([*own] if number else ["with", *own])
    blocks.append(text.wrap(_NOTATION if answer.explanation else _NO_STEPS, "", ""))
    return "\n\n".join(map("\n".join, blocks)) + "\n"


def as_latex(answer: Answer, width: float | str = "page") -> str:
    line, lines, stated = line_width(width), [r"\begingroup\allowdisplaybreaks"], set[Reason]()

    def because(reasons: Iterable[Reason]) -> list[str]:
        box = rf"\qquad \parbox[t]{{{line - latex.INDENT:g}pt}}{{\raggedright\footnotesize "
        return [box + prose(sentence) + "}" for sentence in _sentences(reasons, stated)]

    for title, result, shown in _derivations(answer):
        chains = [(slow_side(result, shown.axes), shown.rows), *shown.parts]
        nodes = maths.walk(node for left, rows in chains for node in (left, *(row.value for row in rows)))
        names = [*declared_names(result.shown_signature), *(node.text for node in nodes if node.kind == "name")]
        setter = Typesetter(names, line)
        lines.append(rf"\par\medskip\noindent\textbf{{{title}}}")
        for number, (left, rows) in enumerate(chains):
            written = (
                latex.equation_rows(setter.tokens(left), "=", setter.tokens(rows[0].value), line) if number else []
            )
            if not number:
                written = latex.side_rows(setter.tokens(left), line)
                written += because([READING] if result.source.reading else [])
            for place, row in enumerate(rows[1:] if number else rows):
                relation = r"\approx" if result.source.taylor is not None and not (number or place) else "="
                written += [*latex.side_rows(setter.tokens(row.value), line, relation), *because(row.reasons)]
            lines += [*(["with"] if number == 1 else []), *latex.blocks(written, is_flush=True)]
    closing = _NOTATION if answer.explanation else _NO_STEPS
    return "\n".join([*lines, r"\endgroup", rf"{{\raggedright\noindent {closing}\par}}"]) + "\n"


def _derivations(answer: Answer) -> Iterator[tuple[str, Answer, ShownDerivation]]:
    for number, (each, side) in enumerate(zip((answer, *answer.others), abbreviate(answer).results, strict=True)):
        each = replace(each, part_names=answer.part_names, others=())
        yield "Derivation" + (f" of result {number}" if answer.others else ""), each, shown_derivation(each, side)


def _sentences(reasons: Iterable[Reason], stated: set[Reason]) -> Iterator[str]:
    """A rule's equation is given at its first use, and its condition at each."""
    for place, reason in enumerate(reasons):
        equation = f": {reason.equation}" if reason.equation and reason not in stated else ""
        condition = f". Condition: {reason.condition}" if reason.condition else ""
        stated.add(reason)
        yield facts.one_line(f"{'and' if place else 'by'} {reason.name}{equation}{condition}")
