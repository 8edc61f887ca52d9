"""From text to a syntax tree that holds only what the language allows.

"A.T @ x" gives Python's tree for it. "A' @ x" raises `BadInput`, with a caret under the ' and the advice to write .T.
"""

import ast
import re
import warnings

from identity_search.errors import BadInput
from identity_search.ir.formula.fault import Fault, source_lines, underlined_error

MAX_LENGTH = 10_000
MAX_NESTING = 40
OPERATORS_PER_LEVEL = 5
"""A long sum nests to the left, and is cheaper to read than calls inside calls."""

_ALLOWED = (
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Call, ast.Attribute, ast.Subscript, ast.Slice),
    *(ast.Name, ast.Constant, ast.Tuple, ast.List, ast.Set, ast.GeneratorExp, ast.ListComp, ast.Starred),
)
_OUTSIDE: dict[type, str] = {
    ast.LShift: "<< is not part of the language. Multiply by a power of 2",
    ast.RShift: ">> is not part of the language. Divide by a power of 2",
    ast.Is: "`is` is not part of the language. Write ==",
    ast.IsNot: "`is not` is not part of the language. Write !=",
    ast.Lambda: "a lambda is not part of the language. Write its body, or pass a function with --python",
    ast.NamedExpr: ":= is not part of the language. Name a value with `for y in [value]`",
}
_CLOSING = {"(": ")", "[": "]"}
_SLIPS = (
    (r"(?<=[\w)\]])['′’]", "' is not a transpose in Python. Write .T, as in A.T"),
    (r"ᵀ", "write a transpose as .T"),
    (r"\.[*/^]", "* and / already act entry by entry, and the power is **. Drop the dot"),
    (r"[⁰¹²³⁴⁵⁶⁷⁸⁹]+", "write a power with **, as in x**2"),
    (r"[×·∘⋅]", "write * for a product entry by entry, and @ for a matrix product"),
    (r"[−–]", "this is not the minus sign of a keyboard. Write -"),
    (r"[“”‘]", "write plain quotes"),
    (r"\b(import|def|return)\b|;", "a formula is one expression, with no statements. For code, use --python"),
    (r"\blambda\b", "lambda is a Python keyword. Name the input lambda_"),
    (r"(?<![\w.])\d+(?![eE][-+]?\d)(?=[^\W\d]|\()", "a product needs its sign, as in 2 * x"),
    (r"(?<![=!<>])(?<!axis)(?<!repeat)=(?!=)", "give the right-hand side only, and compare with =="),
)


def clean_text(text: str) -> str:
    """Without a byte order mark, and with plain spaces for those that come from a web page."""
    return re.sub(r"[^\S\r\n]", " ", re.sub("[\ufeff\u200b]", "", text)).strip()


def parse_formula(text: str, longest: int = MAX_LENGTH) -> ast.expr:
    """The tree, if it holds only the kinds of expression that the language has."""
    if not isinstance(text, str):
        raise BadInput('a formula is text, as in "sum(A @ B)"')
    if len(text) > longest:
        raise BadInput(f"the formula has {len(text):,} characters, and the limit is {longest:,}. Use loops in it")
    text = clean_text(text)
    if not text:
        raise BadInput('the formula is empty. Write one such as "sum(A @ B)"')
    tree = _parse_text(text)
    try:
        _check_nesting(tree)
        for node in ast.walk(tree):
            _check_node(node)
    except Fault as fault:
        raise fault.shown_in(text) from None
    return tree


def _parse_text(text: str) -> ast.expr:
    lines = source_lines(text)
    if unreadable := re.search("[\0\ud800-\udfff]", text):
        raise BadInput(f"the formula holds {unreadable[0]!r}, which is not text. Type it again")
    _check_brackets(lines[1:-1])
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse("\n".join(lines), mode="eval").body
    except (RecursionError, MemoryError):
        raise BadInput(f"the formula nests deeper than the limit of {MAX_NESTING} levels. Flatten it") from None
    except SyntaxError as error:
        raise _syntax_error(error, lines) from None
    if tree.lineno == 1:  # a bare tuple or generator has taken our brackets for its own
        raise underlined_error(
            "a formula is one value. Put a loop inside sum(...) or [...]", lines[1], 0, len(lines[1])
        )
    return tree


def _check_brackets(lines: list[str]) -> None:
    unclosed = []
    for line in lines:
        for match in re.finditer(r"[()\[\]]", line.partition("#")[0]):
            if match[0] in _CLOSING:
                unclosed.append((line, match))
            elif not unclosed or _CLOSING[unclosed.pop()[1][0]] != match[0]:
                raise underlined_error(f"this {match[0]} has no partner. Check the brackets", line, *match.span())
            if len(unclosed) > MAX_NESTING:
                message = f"the formula nests deeper than the limit of {MAX_NESTING} levels. Flatten it"
                raise underlined_error(message, line, *match.span())
    if unclosed:
        line, match = unclosed[-1]
        raise underlined_error(f"this {match[0]} is never closed. Check the brackets", line, *match.span())


def _syntax_error(error: SyntaxError, lines: list[str]) -> BadInput:
    for pattern, advice in _SLIPS:
        for line in lines:
            code = re.sub(r"""(?<=\()\s*(['"])[\w\s,>.-]*\1|#.*""", lambda skipped: " " * len(skipped[0]), line)
            if match := re.search(pattern, code):
                return underlined_error(advice, line, *match.span())
    number = min(max(error.lineno or 2, 2), len(lines) - 1)
    line = lines[number - 1]
    start = min((error.offset or 1) - 1, len(line)) if error.lineno == number else len(line)
    cause = error.msg.partition(". Perhaps")[0].partition(";")[0]
    return underlined_error(f"{cause}. A formula is a Python expression, such as sum(A @ B)", line, start, start + 1)


def _check_nesting(tree: ast.expr) -> None:
    stack: list[tuple[ast.AST, int]] = [(tree, 0)]
    while stack:
        node, depth = stack.pop()
        if isinstance(node, ast.expr):
            depth += 1 if isinstance(node, ast.BinOp) else OPERATORS_PER_LEVEL + len(getattr(node, "generators", ()))
            if depth > MAX_NESTING * OPERATORS_PER_LEVEL:
                raise Fault(f"the formula nests deeper than the limit of {MAX_NESTING} levels. Flatten it", node)
        stack.extend((child, depth) for child in ast.iter_child_nodes(node))


def _check_node(node: ast.AST) -> None:
    if not isinstance(node, ast.expr):
        return
    for part in (node, getattr(node, "op", None), *getattr(node, "ops", ())):
        if type(part) in _OUTSIDE:
            raise Fault(_OUTSIDE[type(part)], node)
    if not isinstance(node, _ALLOWED) or any(loop.is_async for loop in getattr(node, "generators", ())):
        raise Fault("this is not part of the formula language. For general code, use --python", node)
    if isinstance(node, ast.Call) and len({keyword.arg for keyword in node.keywords}) < len(node.keywords):
        raise Fault("an argument is given twice. Drop one", node)
