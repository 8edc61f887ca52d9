"""The text formats by name. Each is a module here with `render(answer)`, loaded only when it is asked for."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from identity_search.model.answer import Answer

PROSE = ("text", "latex")
CODE = ("sympy", "numpy", "torch", "matlab")
FORMATS = (*PROSE, "json", *CODE)
PICTURES = ("svg", "png")


def render(answer: "Answer", form: str) -> str:
    return str(import_module(f"{__package__}.{form}").render(answer)).rstrip("\n") + "\n"
