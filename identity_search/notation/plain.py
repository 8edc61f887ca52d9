"""Mathematics as plain Unicode text."""

import re
from collections.abc import Sequence
from functools import lru_cache

from identity_search.notation.lines import AT_PRODUCT, AT_SIGN, Token, join_tokens, nest_tokens
from identity_search.notation.maths import (
    COEFFICIENT,
    ENTRYWISE,
    TIGHT,
    Math,
    bracketed_parts,
    infix,
    is_compound,
    is_log_of_abs,
    joined_by,
    times,
)

_SUPERSCRIPTS = str.maketrans("0123456789+−()tks", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁽⁾ᵗᵏˢ")
_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


def plain(node: Math) -> str:
    return join_tokens(tokens(node))


def operator(node: Math) -> str:
    """The sign of a sum, product or mean, with what it runs over."""
    _, below, *above = node.parts
    if node.text == COEFFICIENT:
        return f"[{plain(below)}]"
    limits = ", ".join(re.sub(r" ?([<≤>≥=≠∈∉∼×,+−]) ?", r"\1", plain(row)) for row in joined_by("and", below))
    limits += "".join(f"…{plain(top).replace(' ', '')}" for top in above)
    return f"{node.text}_{limits}" if below.kind == "name" else f"{node.text}_{{{limits}}}"


@lru_cache(maxsize=1 << 10)  # a long polynomial has the same few powers in every term
def tokens(node: Math) -> Sequence[Token]:
    parts = bracketed_parts(node)
    match node.kind:
        case "name" | "number" | "symbol" | "words" | "code":
            return [_token(node.text)]
        case "label":
            return [_token(node.text + "".join(part.text.translate(_SUBSCRIPTS) for part in parts))]
        case "add":
            gap, penalty = ("", AT_PRODUCT) if node.text == TIGHT else (" ", AT_SIGN)
            line = [*tokens(parts[0])]
            for part in parts[1:]:
                sign, term = ("−", bracketed_parts(part)[0]) if part.kind == "minus" else ("+", part)
                line += [_token(gap + sign + gap, penalty), *tokens(term)]
            return line
        case "minus":
            return [_token("−"), *tokens(parts[0])]
        case "times" | "matmul" | "entrywise":
            return _join_with("∘" if node.kind == "entrywise" else "·", parts)
        case "kronecker":
            return _join_with("⊗", parts)
        case "infix" if node.text == "to":
            return _join_with(":", parts)
        case "infix":
            return _join_with(f"{node.text} " if node.text in ",:" else f" {node.text} ", parts)
        case "cases":
            value, condition, otherwise = map(tokens, parts)
            return [*value, _token(" if ", AT_SIGN), *condition, _token(" else ", AT_SIGN), *otherwise]
        case "ratio":
            top, bottom = times([parts[0], *parts[2:]]), parts[1]
            last = top.parts[-1] if top.kind == "times" else top
            plain_tops = ("times",) if bottom.rank else ("times", "matmul")
            is_open = last.kind == "big" or (is_compound(top) and top.kind not in plain_tops)
            above = _in_brackets(top) if is_open else tokens(top)
            below = _in_brackets(bottom) if is_compound(bottom) else tokens(bottom)
            return [*above, _token("/", AT_PRODUCT), *below]
        case "power":
            base, exponent = parts
            mark = "°" if node.text == ENTRYWISE else ""
            if (exponent.kind == "number" and exponent.text.isdigit()) or (exponent.kind, exponent.text) == (
                "name",
                "k",
            ):
                return [*tokens(base), _token(mark + exponent.text.translate(_SUPERSCRIPTS))]
            raised = tokens(exponent) if exponent.kind in ("name", "label") else _in_brackets(exponent)
            return [*tokens(base), _token(mark + "^"), *raised]
        case "transposed":
            return [*tokens(parts[0]), _token("ᵀ")]
        case "inverse":
            return [*tokens(parts[0]), _token(node.text.translate(_SUPERSCRIPTS))]
        case "member":
            return [*tokens(parts[0]), _token(f"({plain(parts[1])})".translate(_SUPERSCRIPTS))]
        case "factorial":
            return [*tokens(parts[0]), _token("!")]
        case "call" if is_log_of_abs(node):
            return [_token(node.text), *tokens(parts[0])]
        case "call":
            return [_token(node.text), *_in_brackets(infix(",", *parts))]
        case "binomial":
            return [_token("C"), *_in_brackets(infix(",", *parts))]
        case "norm":
            return _in_brackets(parts[0], "‖‖")
        case "indexed":
            return [*tokens(parts[0]), _token(f"[{','.join(map(plain, parts[1:]))}]")]
        case "big":
            return [_token(operator(node) + " "), *tokens(parts[0])]
        case "fence":
            return _in_brackets(parts[0], node.text)
    raise ValueError(f"{node.kind} has no plain form")


def _token(text: str, penalty: int | None = None) -> Token:
    return Token(text, len(text), penalty)


def _in_brackets(node: Math, brackets: str = "()") -> list[Token]:
    return [_token(brackets[0]), *nest_tokens(tokens(node)), _token(brackets[1])]


def _join_with(sign: str, parts: list[Math]) -> list[Token]:
    return [token for part in parts for token in (_token(sign, AT_PRODUCT), *tokens(part))][1:]
