"""An answer as LaTeX: a fragment for a document that loads amsmath and amssymb, or a formula for a notebook."""

from dataclasses import replace
from typing import NamedTuple

from identity_search.emit import facts
from identity_search.emit.formats import line_width
from identity_search.emit.maths.fast.naming import Abbreviated, Equation, abbreviate, defined_names
from identity_search.emit.maths.latex_names import spellings
from identity_search.emit.maths.latex_prose import prose
from identity_search.emit.maths.legend import legend
from identity_search.emit.maths.slow.loop_ranges import span
from identity_search.emit.maths.slow.reading import plain_reading
from identity_search.emit.maths.slow.slow_side import by_name, slow_side
from identity_search.emit.maths.typeset import Typesetter
from identity_search.ir.answer import Answer
from identity_search.notation import maths
from identity_search.notation.lines import Token, break_lines, join_tokens, width_of
from identity_search.notation.maths import Math
from identity_search.notation.weights import axis_lengths, declared_names

INDENT = 35
ROWS_A_BLOCK = 60
"""TeX holds a whole `align*` in memory, so a long formula is set as several."""
ROWS_IN_A_NOTEBOOK = 24

_OBVIOUS = ("matrix power", "norm", "⟨⟩", "𝐢")


class _Page(NamedTuple):
    identity: list[str]
    definitions: list[str]
    sentences: list[str]


def render(answer: Answer, width: float | str = "page") -> str:
    """`width` is that of a line: one of `formats.WIDTHS`, or a number of points at a 10 pt font."""
    page = _page(answer, line_width(width))
    comments = [facts.title(answer), "Needs amsmath and amssymb.", *map(": ".join, facts.facts(answer))]
    lines = facts.comment(comments, "%")
    lines += [r"\begingroup\allowdisplaybreaks", *blocks(page.identity)]
    if page.definitions:
        lines += ["where", *blocks(page.definitions)]
    return "\n".join([*lines, r"\endgroup", r"{\raggedright\noindent", *page.sentences, r"\par}"]) + "\n"


def for_notebook(answer: Answer) -> str:
    """For `_repr_latex_`: one display that MathJax and KaTeX both read. A long one is cut short, and says so."""
    page = _page(answer, line_width("page"))
    rows = [*page.identity, r"\text{where}", *page.definitions] if page.definitions else list(page.identity)
    if len(rows) > ROWS_IN_A_NOTEBOOK:
        rest = rf"\qquad \vdots \quad \text{{{len(rows) - ROWS_IN_A_NOTEBOOK + 1} more lines: print it to see them}}"
        rows = [*rows[: ROWS_IN_A_NOTEBOOK - 1], rest]
    rows += [_as_row(sentence) for sentence in page.sentences]
    if renamed := facts.renamed_sizes(answer):
        shown, declared = (", ".join(map(spellings(names).__getitem__, names)) for names in (renamed, renamed.values()))
        rows.append(
            _as_row(f"For the option size, ${shown}$ {'are' if len(renamed) > 1 else 'is'} called ${declared}$.")
        )
    return "$$\\begin{aligned}\n" + " \\\\\n".join(f"& {row}" for row in rows) + "\n\\end{aligned}$$"


def _page(answer: Answer, line: float) -> _Page:
    formula = abbreviate(answer)
    slow = [_slow_side(answer, number, side.axes) for number, side in enumerate(formula.results)]
    names = [node.text for node in maths.walk(slow) if node.kind == "name"]
    setter = Typesetter([*declared_names(answer.shown_signature), *names, *defined_names(formula.definitions)], line)
    relation = "=" if answer.source.taylor is None else r"\approx"
    pairs = zip(slow, formula.results, strict=True)
    identity = [
        row
        for left, side in pairs
        for row in equation_rows(setter.tokens(left), relation, setter.tokens(side.value), line)
    ]
    return _Page(identity, _definitions(formula.definitions, setter), _sentences(answer, formula, setter))


def _slow_side(answer: Answer, number: int, axes: tuple[Math, ...]) -> Math:
    """Of the result with this number."""
    result = replace((answer, *answer.others)[number], part_names=answer.part_names)
    if answer.source.kind == "formula" or plain_reading(result):
        return slow_side(result, axes)
    return by_name(result, (maths.number(number), *axes) if answer.others else axes)


def _definitions(definitions: list[Equation], setter: Typesetter) -> list[str]:
    """Short ones share a row."""
    found: list[str] = []
    used = setter.line
    for definition in definitions:
        left, right = map(setter.tokens, definition)
        rows, needed = equation_rows(left, "=", right, setter.line), width_of(left) + width_of(right) + 30
        if used + needed <= setter.line:
            found[-1] += r", \quad " + rows[0]
            used += needed
        else:
            found += rows
            used = needed
    return found


def equation_rows(left: list[Token], relation: str, right: list[Token], line: float) -> list[str]:
    if width_of(left) + 15 + width_of(right) <= line:
        return [f"{join_tokens(left)} {relation} {join_tokens(right)}"]
    if width_of(left) < line / 5:
        first, *rest = break_lines(right, line - 15 - width_of(left), line - INDENT)
        return [f"{join_tokens(left)} {relation} {first}", *map(_continuation_line, rest)]
    return [*side_rows(left, line), *side_rows(right, line, relation)]


def side_rows(side: list[Token], line: float, relation: str = "") -> list[str]:
    """Of a left side, or of a right side that starts a row with its relation."""
    first, *rest = break_lines(side, line - 25 if relation else line, line - INDENT)
    return [rf"\quad {relation} {first}" if relation else first, *map(_continuation_line, rest)]


def _continuation_line(line: str) -> str:
    """The empty group gives a leading sign its usual spacing."""
    return r"\qquad {} " + line


def blocks(rows: list[str], is_flush: bool = False) -> list[str]:
    """Several blocks are set flush left and with no space between them, to read as one."""
    is_long = is_flush or len(rows) > ROWS_A_BLOCK
    environment = "flalign*" if is_long else "align*"
    skips = [f"\\{side}display{kind}skip=2pt" for side in ("above", "below") for kind in ("", "short")]
    lines = [" ".join(skips)] if is_long else []
    for start in range(0, len(rows), ROWS_A_BLOCK):
        block = " \\\\\n".join(f"& {row} &" if is_long else f"& {row}" for row in rows[start : start + ROWS_A_BLOCK])
        unbroken = block.replace("\n& \\quad ", "*\n& \\quad ")  # no page ends between the two sides
        lines += [f"\\begin{{{environment}}}", unbroken, f"\\end{{{environment}}}"]
    return lines


def _sentences(answer: Answer, formula: Abbreviated, setter: Typesetter) -> list[str]:
    """Text with inline mathematics. All of its words are ours."""
    signature = answer.shown_signature

    def inline(node: Math) -> str:
        return f"${setter.latex(node)}$"

    inputs = []
    for each in signature.inputs:
        space = Math("symbol", text="ℂ" if each.complex else "ℝ")
        if each.shape:
            space = Math("power", (space, maths.infix("×", *axis_lengths(each.shape, each.layout, signature))))
        properties = ", ".join(facts.ASSUMPTIONS.get(name, name) for name in each.properties if name != "complex")
        inputs.append(f"{inline(maths.infix('∈', maths.name(each.name), space))} {properties}".strip())
    naturals = [inline(maths.infix("∈", maths.name(dim), Math("symbol", text="ℕ"))) for dim in signature.dims]
    sizes = ", ".join(map(inline, facts.conditions(answer)))
    sentences = [f"Here {', '.join(signature.as_arguments(inputs, naturals))}{f', for {sizes}' if sizes else ''}."]
    if (axes := formula.results[0].axes) and not answer.others:
        lengths = axis_lengths(signature.result, (), signature)
        ranges = [span(axis, maths.number(0), length, False)[0][0] for axis, length in zip(axes, lengths, strict=False)]
        sentences.append(f"The result has an entry for each {', '.join(map(inline, ranges))}.")
    if provisos := facts.provisos(answer):
        sentences.append(f"It holds {provisos}.")
    for statement in map(facts.statement, facts.identities(answer)):
        sentences.append(prose(f"{statement[0].upper()}{statement[1:]}."))
    if fallback := facts.fallback(answer):
        sentences.append(f"The {fallback}.")
    if notation := legend(formula, inline, _OBVIOUS):
        sentences.append(f"Notation: {notation}.")
    if answer.source.taylor is not None:
        sentences.append(f"This is an approximation: the Taylor expansion to order {answer.source.taylor}.")
    if any(result.evidence == "checked" for result in (answer, *answer.others)):
        sentences.append(
            f"Checked on random inputs at {facts.count(len(answer.check.sizes), 'size')} only, not proved."
        )
    return sentences


def _as_row(sentence: str) -> str:
    pieces = sentence.split("$")
    return "".join(piece if position % 2 else rf"\text{{{piece}}}" for position, piece in enumerate(pieces) if piece)
