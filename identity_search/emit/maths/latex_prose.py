"""A rule's equation or condition in LaTeX: `no entry of d is 0` becomes `no entry of $d$ is $0$`."""

import re
import unicodedata
from itertools import groupby

from identity_search.emit.maths.latex_names import literal

_WORD = re.compile(r"([A-Za-z][a-z]+([-–'][A-Za-z]+)*|[A-Z]{3,})[,.;:]?")
_OPERATORS = ("det", "diag", "Diag", "tr", "vec", "log", "exp", "cos", "sin", "mod")
_PIECE = re.compile(
    r"(?P<raised>[⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻ᵀᴴᵃⁱʲᵏᵐⁿᵖ]+)|(?P<lowered>[₀-₉ᵢⱼₖₙ₋]+)|(?P<script>[_^](\([^()]*\)|\{[^{}]*\}|[A-Za-z0-9]))"
    r"|(?P<operator>[A-Za-z][a-z]+)|."
)
_SIGNS = {
    " ": " ",
    "·": r"\,",
    "−": "-",
    "Σ": r"\sum ",
    "Π": r"\prod ",
    "⊗": r"\otimes ",
    "∘": r"\circ ",
    "×": r"\times ",
    "≠": r"\ne ",
    "≤": r"\le ",
    "≥": r"\ge ",
    "‖": r"\Vert ",
    "…": r"\dots ",
    "√": r"\surd ",
    "∈": r"\in ",
    "⟨": r"\langle ",
    "⟩": r"\rangle ",
    "𝟏": r"\mathbf{1}",
    **{sign: sign for sign in "+=<>/,:()[]|!"},
}


def prose(text: str) -> str:
    """Whatever is not a word is mathematics."""
    pieces = text.replace("`", "").split()
    is_word = [bool(_WORD.fullmatch(piece)) and piece not in _OPERATORS for piece in pieces]
    for at, piece in enumerate(pieces[:-1]):
        is_word[at] |= piece == "a" and is_word[at + 1]
    runs = []
    for are_words, places in groupby(range(len(pieces)), is_word.__getitem__):
        run = " ".join(pieces[at] for at in places)
        bare = run.rstrip(",.;:")
        runs.append(run.replace("–", "--") if are_words else f"${_mathematics(bare)}${run[len(bare) :]}")
    return " ".join(runs)


def _mathematics(text: str) -> str:
    return _PIECE.sub(_piece, text)


def _piece(found: re.Match[str]) -> str:
    text = found[0]
    if found["raised"] or found["lowered"]:
        script = unicodedata.normalize("NFKC", text).replace("−", "-").replace("T", r"\top ").strip()
        return f"{'^' if found['raised'] else '_'}{{{script}}}"
    if found["script"]:
        return f"{text[0]}{{{_mathematics(text[2:-1] or text[1:])}}}"
    if found["operator"]:
        return literal(text, "operatorname")
    return _SIGNS.get(text) or (text if text.isascii() and text.isalnum() else literal(text, "mathnormal"))
