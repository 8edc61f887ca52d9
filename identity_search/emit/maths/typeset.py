"""Mathematics as LaTeX. Widths are generous estimates, in points at a 10 pt font.

Brackets have fixed sizes, because `\\left` and `\\right` cannot span a line break.
"""

import re
from collections.abc import Iterable, Sequence

from identity_search.emit.maths.latex_names import literal, spellings, verbatim
from identity_search.notation.lines import AT_PRODUCT, AT_SIGN, Token, join_tokens, nest_tokens, width_of
from identity_search.notation.maths import (
    COEFFICIENT,
    ENTRYWISE,
    TIGHT,
    Math,
    bracketed_parts,
    factors_of,
    fence,
    infix,
    is_compound,
    is_log_of_abs,
    joined_by,
    number,
    times,
)

WIDEST_FRACTION = 0.6
WIDEST_LIMITS = 0.3
WIDEST_SCRIPT = 0.35
"""As shares of a line. None of these can be broken, so what is wider is set in another way."""
_SCRIPT = 0.75
_SHORT = 16
"""In characters. Indices this short share the subscript of a label, and a fraction this short fits any line."""
_DIGITS_A_PIECE = 15

_SYMBOLS = {
    "𝟏": r"\mathbf{1}",
    "𝐈": r"\mathbf{I}",
    "ℝ": r"\mathbb{R}",
    "𝒩": r"\mathcal{N}",
    "𝔖": r"\mathfrak{S}",
    "ℂ": r"\mathbb{C}",
    "ℕ": r"\mathbb{N}",
    "π": r"\pi ",
    "∞": r"\infty ",
    "𝐢": r"\mathrm{i}",
    "∘": r"\circ ",
}
_SIGNS = {
    "≤": r"\le ",
    "≥": r"\ge ",
    "≠": r"\ne ",
    "∈": r"\in ",
    "∉": r"\notin ",
    "∼": r"\sim ",
    "×": r"\times ",
    "mod": r"\bmod ",
    "and": r"\wedge ",
    "or": r"\vee ",
    "for": r"\quad\text{for }",
    "to": "{:}",
    ":": r"\,:\,",
    "…": r"\dots ",
}
_BIG = {
    "Σ": r"\sum",
    "Π": r"\prod",
    "E": r"\mathop{\mathbb{E}}",
    "max": r"\max",
    "min": r"\min",
    **{name: rf"\operatorname*{{{name}}}" for name in ("argmax", "argmin")},
}
_COVERS = {"sqrt": r"\sqrt", "conj": r"\overline"}
_BRACKETS = {
    "{": r"\{",
    "}": r"\}",
    "⌊": r"\lfloor ",
    "⌋": r"\rfloor ",
    "⟨": r"\langle ",
    "⟩": r"\rangle ",
    "⌈": r"\lceil ",
    "⌉": r"\rceil ",
}


class Typesetter:
    def __init__(self, names: Iterable[str], line: float) -> None:
        """`line` is the width of a line."""
        self.names, self.line = spellings(names), line

    def latex(self, node: Math) -> str:
        return join_tokens(self.tokens(node))

    def tokens(self, node: Math) -> list[Token]:
        parts = bracketed_parts(node)
        match node.kind:
            case "name" | "label":
                spelled = self.names.get(node.text) or spellings([node.text])[node.text]
                return self._add_script([Token(spelled, _name_width(spelled))], "_", parts)
            case "number":
                pieces = [node.text[at : at + _DIGITS_A_PIECE] for at in range(0, len(node.text), _DIGITS_A_PIECE)]
                rest = [Token(piece, 5 * len(piece), 30, rf"\hookrightarrow {piece}") for piece in pieces[1:]]
                return [Token(pieces[0], 5 * len(pieces[0])), *rest]
            case "symbol":
                return [Token(_SYMBOLS.get(node.text) or _SIGNS[node.text], 12 if node.text == "…" else 8)]
            case "words":
                return [Token(rf"\text{{{node.text}}}", 5 * len(node.text))]
            case "code":
                return [Token(verbatim(node.text), 7 * len(node.text))]
            case "add":
                line = self.tokens(parts[0])
                for part in parts[1:]:
                    sign, term = ("-", bracketed_parts(part)[0]) if part.kind == "minus" else ("+", part)
                    line += [Token(f" {sign} ", 13, AT_PRODUCT if node.text == TIGHT else AT_SIGN), *self.tokens(term)]
                return line
            case "minus":
                return [Token("-", 8), *self.tokens(parts[0])]
            case "times" | "matmul":
                return _juxtapose([self._factor(*pair) for pair in zip(node.parts, parts, strict=True)])
            case "entrywise":
                return self._join_with(Token(r" \circ ", 10, AT_PRODUCT), parts)
            case "kronecker":
                return self._join_with(Token(r" \otimes ", 13, AT_PRODUCT), parts)
            case "infix" if node.text == ",":
                return self._comma_list(parts)
            case "infix":
                penalty = AT_SIGN if node.text in ("for", "and", "or") else AT_PRODUCT
                joint = Token(f" {_SIGNS.get(node.text, node.text)} ", 10 + 6 * len(node.text), penalty)
                return self._join_with(joint, parts)
            case "cases":
                value, condition, otherwise = map(self.tokens, parts)
                words = [Token(rf" \;\text{{ {word} }}\; ", 13 + 4 * len(word), 1) for word in ("if", "else")]
                return [*value, words[0], *condition, words[1], *otherwise]
            case "ratio":
                return self._ratio(*parts)
            case "binomial":
                top, bottom = map(self.tokens, parts)
                return [
                    Token(
                        rf"\binom{{{join_tokens(top)}}}{{{join_tokens(bottom)}}}",
                        16 + max(width_of(top), width_of(bottom)),
                    )
                ]
            case "power":
                mark = [Token(r"\circ ", 5)] if node.text == ENTRYWISE else []
                base, exponent = self.tokens(parts[0]), self.tokens(parts[1])
                if _SCRIPT * width_of(exponent) > WIDEST_SCRIPT * self.line:
                    return [*base, Token(r" \mathbin{\uparrow} ", 10), *self._in_brackets(parts[1], "(", ")")]
                return _with_script(base, "^", mark + exponent)
            case "inverse":
                return _with_script(self.tokens(parts[0]), "^", [Token(node.text.replace("−", "-"), 13)])
            case "transposed":
                return _with_script(self.tokens(parts[0]), "^", [Token(r"\top", 9)])
            case "member":
                member = _with_script(self.tokens(parts[0]), "^", self.tokens(fence("()", parts[1])))
                return [Token(f"{{{join_tokens(member)}}}", width_of(member))]
            case "factorial":
                return [*self.tokens(parts[0]), Token("!", 3)]
            case "call" if is_log_of_abs(node):
                return [Token(r"\log ", 16), *self.tokens(parts[0])]
            case "call":
                return self._call(node.text, infix(",", *parts))
            case "norm":
                inside = self._in_brackets(parts[0], r"\lVert ", r"\rVert ")
                return _with_script(inside, "_", [Token("F", 3)]) if parts[0].rank > 1 else inside
            case "indexed" if parts[0].kind == "label" and node.size - parts[0].size <= _SHORT:
                letter, joint = self.tokens(parts[0].with_parts(())), Token(",", 4)
                return _with_script(letter, "_", [*self.tokens(parts[0].parts[0]), joint, *self._indices(parts[1:])])
            case "indexed":
                array = parts[0]
                has_subscript = array.kind in ("label", "member", "indexed") or "_{" in self.names.get(array.text, "")
                return self._add_script(self.tokens(fence("()", array) if has_subscript else array), "_", parts[1:])
            case "big" if node.text == COEFFICIENT:
                return [*self._in_brackets(parts[1], "[", "]"), Token(r"\,", 2), *self.tokens(parts[0])]
            case "big":
                return [self._operator(node), *self.tokens(parts[0])]
            case "fence" if node.text == "||":
                return self._in_brackets(parts[0], r"\lvert ", r"\rvert ")
            case "fence":
                return self._in_brackets(parts[0], *(_BRACKETS.get(each, each) for each in node.text))
        raise ValueError(f"{node.kind} has no LaTeX form")

    def _call(self, function: str, arguments: Math) -> list[Token]:
        inside = self.tokens(arguments) if function in _COVERS else []
        if inside and width_of(inside) < WIDEST_SCRIPT * self.line:
            return [Token(f"{_COVERS[function]}{{{join_tokens(inside)}}}", 9 * (function == "sqrt") + width_of(inside))]
        name = literal(function, "operatorname")
        return [Token(name, 2 + _name_width(name)), *self._in_brackets(arguments, "(", ")")]

    def _add_script(self, base: list[Token], place: str, parts: Sequence[Math]) -> list[Token]:
        listed = self._indices(parts)
        if _SCRIPT * width_of(listed) > WIDEST_SCRIPT * self.line:
            return [*base, Token("[", 3), *nest_tokens(listed), Token("]", 3)]
        return _with_script(base, place, listed)

    def _indices(self, parts: Sequence[Math]) -> list[Token]:
        """Single letters need no commas."""
        if all(part.kind == "name" and len(part.text) == 1 for part in parts):
            return [token for part in parts for token in self.tokens(part)]
        return self._comma_list(parts)

    def _join_with(self, sign: Token, parts: Sequence[Math]) -> list[Token]:
        return [token for part in parts for token in (sign, *self.tokens(part))][1:]

    def _comma_list(self, parts: Sequence[Math]) -> list[Token]:
        line = self.tokens(parts[0])
        for part in parts[1:]:
            line += [Token(",", 5), Token("", 0, AT_PRODUCT), *self.tokens(part)]
        return line

    def _factor(self, bare: Math, enclosed: Math) -> list[Token]:
        """A fraction that is set with a line needs no brackets."""
        is_fraction = bare.kind == "ratio" and len(bare.parts) == 2 and bare.size <= _SHORT
        return self.tokens(bare if is_fraction else enclosed)

    def _ratio(self, top: Math, bottom: Math, body: Math | None = None) -> list[Token]:
        if body and top == number(1) and width_of(self.tokens(body)) < 80 and not _is_tall(self.tokens(body)):
            top, body = body, None
        above, below = self.tokens(top), self.tokens(bottom)
        if max(width_of(above), width_of(below)) > WIDEST_FRACTION * self.line:
            numerator = times([top, body]) if body else top
            slash = Token(r"\big/", 6, AT_PRODUCT)
            sides = [
                self._in_brackets(side, "(", ")") if is_compound(side) else self.tokens(side)
                for side in (numerator, bottom)
            ]
            return [*sides[0], slash, *sides[1]]
        fraction = Token(
            rf"\frac{{{join_tokens(above)}}}{{{join_tokens(below)}}}", 3 + max(width_of(above), width_of(below))
        )
        if body is None:
            return [fraction]
        factors = factors_of([body])
        return _juxtapose([[fraction], *map(self.tokens, bracketed_parts(Math("times", (number(1), *factors)))[1:])])

    def _operator(self, node: Math) -> Token:
        """The limits below go on several rows if they are long."""
        _, below, *above = node.parts
        rows: list[list[Token]] = []
        for condition in joined_by("and", below):
            rows.append([])
            for token in self.tokens(condition):
                if token.penalty is not None and width_of(rows[-1]) * _SCRIPT > WIDEST_LIMITS * self.line:
                    rows.append([])
                rows[-1].append(token)
        stacked = r" \\ ".join("{" + join_tokens(row) + "}" for row in rows)
        sign = _BIG.get(node.text, rf"\operatorname*{{{node.text}}}")
        text = sign + (rf"_{{\substack{{{stacked}}}}}" if len(rows) > 1 else f"_{stacked}")
        top = self.tokens(above[0]) if above else []
        widest = max(width_of(row) for row in [*rows, top]) * _SCRIPT
        return Token(text + (f"^{{{join_tokens(top)}}} " if top else " "), 4 + max(widest, 15, 6 * len(node.text)))

    def _in_brackets(self, node: Math, opening: str, closing: str) -> list[Token]:
        inside = self.tokens(node)
        text = join_tokens(inside)
        size = "Big" if _is_tall(inside) else "big" if "(" in text or "Vert" in text else ""
        if "\\Big" in text:
            size = "bigg"
        left, right = (f"\\{size}l", f"\\{size}r") if size else ("", "")
        room = {"": 4, "big": 4.8, "Big": 6.2, "bigg": 7.6}[size] + (opening != "(")
        return [Token(left + opening, room), *nest_tokens(inside), Token(right + closing, room)]


def _with_script(base: list[Token], place: str, script: list[Token]) -> list[Token]:
    return (
        [*base, Token(f"{place}{{{join_tokens(script).strip()}}}", 1 + _SCRIPT * width_of(script))] if script else base
    )


def _juxtapose(factors: Sequence[list[Token]]) -> list[Token]:
    """A dot is written only where two factors would otherwise run together."""
    line = list(factors[0])
    for factor in factors[1:]:
        text = factor[0].text
        if text[0].isdigit() or text.startswith(r"\frac"):
            line.append(Token(r" \cdot ", 8, AT_PRODUCT))
        elif r"\mathit" in text or r"\mathit" in line[-1].text:
            line.append(Token(r" \, ", 2, AT_PRODUCT, r"\cdot "))
        else:
            line.append(Token(" ", 1, AT_PRODUCT, r"\cdot "))
        line += factor
    return line


def _is_tall(tokens: Sequence[Token]) -> bool:
    return any(token.text.startswith((r"\frac", r"\binom", *_BIG.values())) for token in tokens)


def _name_width(spelled: str) -> float:
    glyphs = re.sub(r"\\[A-Za-z]+", "a", re.sub(r"\\(mathit|mathrm|operatorname)|[{}_ ]", "", spelled))
    return sum(11 if glyph in "MW" else 9 if glyph.isupper() or glyph in "mw" else 6 for glyph in glyphs)
