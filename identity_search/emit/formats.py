"""The text formats by name. Each is a module with `render(answer)`, loaded only when it is asked for."""

import math
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING

from identity_search.errors import BadInput

if TYPE_CHECKING:
    from identity_search.ir.answer import Answer

PROSE = ("text", "latex")
CODE = ("sympy", "numpy", "torch", "matlab")
FORMATS = (*PROSE, "json", *CODE)
PICTURES = ("svg", "png")
WIDTHS: dict[object, float] = {"page": 330, "column": 200}
"""Of LaTeX. They fit the standard classes at 10 to 12 pt, and a column of a two-column paper at 10 or 11 pt."""
NARROWEST = 150


def render(answer: "Answer", form: str, width: float | str | None = None, explains: bool = False) -> str:
    """`width` is for LaTeX only. With `explains`, the derivation follows."""
    if explains:
        require_prose(form)
        from identity_search.emit import explain

        steps = explain.as_text(answer) if form == "text" else explain.as_latex(answer, width or "page")
        return f"{render(answer, form, width)}\n{steps}"
    if answer.mismatch and form in CODE:
        raise BadInput(f"no code is written for this function, because {answer.mismatch}")
    options = {} if width is None else {"width": width}
    module = "identity_search.store.result_file" if form == "json" else f"{__package__}.{form}"
    return str(import_module(module).render(answer, **options)).rstrip("\n") + "\n"


def require_prose(form: str) -> None:
    """For a derivation."""
    if form not in PROSE:
        held = " The JSON always holds its steps, under `explanation`." if form == "json" else ""
        raise BadInput(f"a derivation cannot be shown as {form!r}.{held} Ask for the format text or latex")


def line_width(width: float | str) -> float:
    """In points at a 10 pt font."""
    with suppress(ValueError, TypeError):
        points = WIDTHS[width] if width in WIDTHS else float(str(width).removesuffix("pt"))
        if NARROWEST <= points < math.inf:
            return points
    raise BadInput(
        f"the width must be {', '.join(map(str, WIDTHS))}, or a number of points from {NARROWEST} on, not {width!r}"
    )
