"""An answer as LaTeX: a fragment for a document that loads amsmath and amssymb, or a formula for a notebook."""

import textwrap
from typing import NamedTuple

from identity_search.export.written import facts, maths
from identity_search.export.written.lines import Token, broken, joined, width
from identity_search.export.written.maths import Math
from identity_search.export.written.naming import Abbreviated, abbreviated
from identity_search.export.written.notation import declared_names
from identity_search.export.written.slow_side import slow_side
from identity_search.export.written.typeset import Typesetter
from identity_search.model.answer import Answer

WIDTH = 330
"""In points at a 10 pt font: within the text of the standard classes at 10, 11 and 12 pt."""
INDENT = 35
ROWS_A_BLOCK = 60
"""TeX holds a whole `align*` in memory, so a long formula is set as several."""
ROWS_IN_A_NOTEBOOK = 24

_LEGEND = {
    "𝟏": r"$\mathbf{1}$ is a vector of ones",
    "𝐈": r"$\mathbf{I}$ is the identity matrix",
    "sum": r"$\operatorname{sum}$ adds all entries",
    "∘": r"$\circ$ multiplies entry by entry",
    "vector power": "powers of a vector are taken entry by entry",
    "entrywise power": r"$M^{\circ r}$ raises each entry to the power $r$",
    "diag": r"$\operatorname{diag}(M)$ is the diagonal of $M$",
    "Diag": r"$\operatorname{Diag}(v)$ is the diagonal matrix of $v$",
    "triu": r"$\operatorname{triu}(M)$ is the upper triangle; $\operatorname{triu}(M,1)$ lacks the diagonal",
    "tril": r"$\operatorname{tril}(M)$ is the lower triangle; $\operatorname{tril}(M,-1)$ lacks the diagonal",
    "[]": "a condition in square brackets is 1 if it holds, else 0",
}
_PROPERTIES = {"hollow": "zero diagonal", "binary": "entries 0 or 1", "centered": "sums to zero along its first axis"}


class _Page(NamedTuple):
    identity: list[str]
    definitions: list[str]
    sentences: list[str]


def render(answer: Answer) -> str:
    page = _page(answer)
    comments = [facts.title(answer), "Needs amsmath and amssymb.", *map(": ".join, facts.facts(answer))]
    lines = [
        line for text in comments for line in textwrap.wrap(text, 110, initial_indent="% ", subsequent_indent="%   ")
    ]
    lines += [r"\begingroup\allowdisplaybreaks", *_blocks(page.identity)]
    if page.definitions:
        lines += ["where", *_blocks(page.definitions)]
    return "\n".join([*lines, r"\endgroup", r"{\raggedright\noindent", *page.sentences, r"\par}"]) + "\n"


def for_notebook(answer: Answer) -> str:
    """For `_repr_latex_`: one display that MathJax and KaTeX both read. A long one is cut short, and says so."""
    page = _page(answer)
    rows = [*page.identity, *[r"\text{where}"] * bool(page.definitions), *page.definitions]
    if len(rows) > ROWS_IN_A_NOTEBOOK:
        rest = rf"\qquad \vdots \quad \text{{{len(rows) - ROWS_IN_A_NOTEBOOK + 1} more lines: print it to see them}}"
        rows = [*rows[: ROWS_IN_A_NOTEBOOK - 1], rest]
    rows += [_as_row(sentence) for sentence in page.sentences]
    return "$$\\begin{aligned}\n" + " \\\\\n".join(f"& {row}" for row in rows) + "\n\\end{aligned}$$"


def _page(answer: Answer) -> _Page:
    formula = abbreviated(answer)
    slow = slow_side(answer)
    names = [node.text for node in maths.walk([slow]) if node.kind == "name"]
    setter = Typesetter([*declared_names(answer.signature), *names])
    if formula.axes:
        slow = maths.indexed(slow if slow.kind == "call" else maths.fence("()", slow), formula.axes)
    relation = "=" if answer.source.taylor is None else r"\approx"
    identity = _rows(setter.tokens(slow), relation, setter.tokens(formula.result))
    definitions: list[str] = []
    used = float(WIDTH)
    for left, right in formula.definitions:
        sides = setter.tokens(left), setter.tokens(right)
        rows, needed = _rows(sides[0], "=", sides[1]), width(sides[0]) + width(sides[1]) + 30
        if used + needed <= WIDTH:
            definitions[-1] += r", \quad " + rows[0]
            used += needed
        else:
            definitions += rows
            used = needed
    return _Page(identity, definitions, _sentences(answer, formula, setter))


def _rows(left: list[Token], relation: str, right: list[Token]) -> list[str]:
    if width(left) + 15 + width(right) <= WIDTH:
        return [f"{joined(left)} {relation} {joined(right)}"]
    if width(left) < 2 * INDENT:
        first, *rest = broken(right, WIDTH - 15 - width(left), WIDTH - INDENT)
        return [f"{joined(left)} {relation} {first}", *map(_continued, rest)]
    top, *more = broken(left, WIDTH, WIDTH - INDENT)
    first, *rest = broken(right, WIDTH - 25, WIDTH - INDENT)
    return [top, *map(_continued, more), rf"\quad {relation} {first}", *map(_continued, rest)]


def _continued(line: str) -> str:
    """The empty group gives a leading sign its usual spacing."""
    return r"\qquad {} " + line


def _blocks(rows: list[str]) -> list[str]:
    """Several blocks are set flush left and with no space between them, to read as one."""
    is_long = len(rows) > ROWS_A_BLOCK
    environment = "flalign*" if is_long else "align*"
    skips = [f"\\{side}display{kind}skip=2pt" for side in ("above", "below") for kind in ("", "short")]
    lines = [" ".join(skips)] * is_long
    for start in range(0, len(rows), ROWS_A_BLOCK):
        block = " \\\\\n".join(f"& {row}" + " &" * is_long for row in rows[start : start + ROWS_A_BLOCK])
        unbroken = block.replace("\n& \\quad ", "*\n& \\quad ")  # no page ends between the two sides
        lines += [f"\\begin{{{environment}}}", unbroken, f"\\end{{{environment}}}"]
    return lines


def _sentences(answer: Answer, formula: Abbreviated, setter: Typesetter) -> list[str]:
    """Text with inline mathematics. All of its words are ours."""
    signature = answer.signature
    inputs = []
    for each in signature.inputs:
        space = Math("symbol", text="ℝ")
        if each.shape:
            space = Math("power", (space, maths.infix("×", *(maths.name(signature.dims[dim]) for dim in each.shape))))
        declared = f"${setter.latex(maths.infix('∈', maths.name(each.name), space))}$"
        properties = ", ".join(_PROPERTIES.get(name, name) for name in each.properties)
        inputs.append(declared + f" ({properties})" * bool(properties))
    sizes = ", ".join(f"${setter.latex(condition)}$" for condition in facts.conditions(answer))
    sentences = [f"Here {', '.join(inputs)}{f', for {sizes}' if sizes else ''}."]
    used = facts.signs_used(formula)
    if legend := "; ".join(sentence for sign, sentence in _LEGEND.items() if sign in used):
        sentences.append(f"Notation: {legend}.")
    if answer.source.taylor is not None:
        sentences.append(f"This is an approximation: the Taylor expansion to order {answer.source.taylor}.")
    if answer.evidence == "checked":
        sentences.append("Checked on random inputs, not proved.")
    return sentences


def _as_row(sentence: str) -> str:
    pieces = sentence.split("$")
    return "".join(piece if position % 2 else rf"\text{{{piece}}}" for position, piece in enumerate(pieces) if piece)
