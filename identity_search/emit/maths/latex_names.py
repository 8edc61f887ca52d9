"""Any identifier in LaTeX's math mode, in ASCII and with no package beyond amsmath."""

import unicodedata
from collections import Counter
from collections.abc import Iterable

_GREEK_NAMES = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi chi psi "
    "omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
_GREEK = dict(zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ", _GREEK_NAMES.split(), strict=True))
_ACCENTS = {
    "\u0300": "grave",
    "\u0301": "acute",
    "\u0302": "hat",
    "\u0303": "tilde",
    "\u0304": "bar",
    "\u0306": "breve",
    "\u0307": "dot",
    "\u0308": "ddot",
    "\u030a": "mathring",
    "\u030c": "check",
}


def spellings(names: Iterable[str]) -> dict[str, str]:
    """Different names never look alike: where `alpha` and `α` would, both are spelled literally."""
    pretty = {name: _pretty(name) for name in names}
    taken = Counter(pretty.values())
    return {name: spelled if taken[spelled] == 1 else literal(name, "mathit") for name, spelled in pretty.items()}


def literal(text: str, font: str) -> str:
    return f"\\{font}{{{''.join(map(_character, _clusters(text)))}}}"


def verbatim(text: str) -> str:
    """A scrap of code, such as the subscripts of an `einsum`."""
    return literal(text.replace(" ", ""), "mathtt").replace("{-}{>}", r"{\to}")


def _pretty(name: str) -> str:
    """`x_1` has a subscript, `lambda_` is Greek, and a longer word is set as one."""
    stem, _, subscript = name.removesuffix("_").partition("_")
    if not stem:
        return literal(name, "mathit")
    return _word(stem) + (f"_{{{_word(subscript)}}}" if subscript else "")


def _word(text: str) -> str:
    bare = text.rstrip("′")
    if bare in _GREEK.values():
        spelled = f"\\{bare} "
    elif len(_clusters(bare)) == 1 or (bare.isascii() and bare.isdigit()):
        spelled = "".join(map(_character, _clusters(bare)))
    else:
        spelled = literal(bare, "mathit")
    return spelled if bare == text else "{" + spelled + "'" * (len(text) - len(bare)) + "}"


def _clusters(text: str) -> list[str]:
    """Each letter with its accents."""
    clusters: list[str] = []
    for character in unicodedata.normalize("NFD", text):
        if clusters and character in _ACCENTS:
            clusters[-1] += character
        else:
            clusters.append(character)
    return clusters


def _character(cluster: str) -> str:
    letter, accents = cluster[0], cluster[1:]
    if letter.isascii() and letter.isalnum():
        spelled = letter
    elif letter in ",.:+-*/=<>()[]":
        spelled = f"{{{letter}}}"
    elif letter in "_$&%#{} ":
        spelled = f"\\{letter}"
    elif letter in _GREEK:
        spelled = f"\\{_GREEK[letter]} "
    else:  # pdflatex has no glyph for it
        spelled = f"{{\\langle\\mathrm{{{ord(letter):04X}}}\\rangle}}"
    for accent in accents:
        spelled = f"\\{_ACCENTS[accent]}{{{spelled}}}"
    return spelled
