"""The sentence that explains the signs in a formula."""

from collections.abc import Callable, Container
from functools import partial

from identity_search.emit.maths.fast.naming import Abbreviated
from identity_search.ir.elementary import ELEMENTARY
from identity_search.notation import functions, maths
from identity_search.notation.maths import ENTRYWISE, IDENTITY, ONES, Math

_M, _U, _V = maths.name("M", 2), maths.name("u", 1), maths.name("v", 1)
_A, _B, _T = maths.name("a"), maths.name("b"), maths.name("T", 3)
_TWO = maths.number(2)
_exp = partial(maths.call, "exp")

_MEANINGS: dict[str, tuple[str, list[Math]]] = {
    "𝟏": ("{} is a vector of ones", [ONES]),
    "𝐈": ("{} is the identity matrix", [IDENTITY]),
    "sum": ("{} adds all entries", [maths.call("sum", _M)]),
    "∘": ("{} multiplies entry by entry", [Math("symbol", text="∘")]),
    "vector power": ("powers of a vector are taken entry by entry", []),
    "entrywise power": ("{} squares each entry, and so on", [maths.power(_M, 2)]),
    "matrix power": ("{} is the matrix product {}", [Math("power", (_M, _TWO)), maths.matmul(_M, _M, 2)]),
    "chain": ("the code multiplies a chain in a cheap order, and forms only the entries that it needs", []),
    "norm": ("{} is the sum of the squared entries", [maths.power(Math("norm", (_M,)), 2)]),
    "⟨⟩": ("{} is the dot product", [maths.fence("⟨⟩", maths.infix(",", _U, _V))]),
    "diag": ("{} is the diagonal of {}", [maths.call("diag", _M), _M]),
    "Diag": ("{} is the diagonal matrix of {}", [maths.call("Diag", _V), _V]),
    **{
        name: (
            f"{{}} is the {half} triangle; {{}} lacks the diagonal",
            [maths.call(name, _M), maths.call(name, _M, maths.number(offset))],
        )
        for name, half, offset in (("triu", "upper", 1), ("tril", "lower", -1))
    },
    "reshape": ("reshape keeps the entries in their order, row by row", []),
    **{
        f"tensor{name}": (f"tensor{name} is {name} of the matrix whose rows are the first half of the axes", [])
        for name in ("inv", "solve", "det")
    },
    "logaddexp": ("{} is {}", [maths.call("logaddexp", _A, _B), maths.call("log", maths.add([_exp(_A), _exp(_B)]))]),
    "logtransfer": (
        "{} is the logarithm of the trace of the product, over i in order, of the matrices with the entries {}",
        [maths.call("logtransfer", _T), _exp(maths.subscript(_T, [maths.name("i"), _A, _B]))],
    ),
    "logdet": (
        "{} is {} if {} is positive definite, and else {}",
        [maths.call("logdet", _M), maths.call("log", maths.call("det", _M)), _M, maths.minus(functions.INFINITY)],
    ),
    "function": ("functions and divisions of arrays act entry by entry", []),
    "member": ("a raised number in brackets counts the rounds of a recurrence", []),
    "+": ("{} is the pseudo-inverse", [functions.inverse(_M, "pinv")]),
    "𝐢": ("{} is the imaginary unit", [functions.IMAGINARY_UNIT]),
    maths.COEFFICIENT: ("a power in square brackets takes its coefficient in the series that follows", []),
    "Σ": ("indices count from 0, and stay within their axes", []),
    "[]": ("a condition in square brackets is 1 if it holds, else 0", []),
}


def legend(formula: Abbreviated, spell: Callable[[Math], str], obvious: Container[str]) -> str:
    """`obvious` has the signs that need no explanation in this format. Empty if no other is used."""
    roots = [*(side.value for side in formula.results), *(right for _, right in formula.definitions)]
    used = set(map(_sign, maths.walk(roots)))
    shown = (meaning for sign, meaning in _MEANINGS.items() if sign in used and sign not in obvious)
    return "; ".join(sentence.format(*map(spell, examples)) for sentence, examples in shown)


def _sign(node: Math) -> str:
    is_function = (node.text in ELEMENTARY and node.text not in _MEANINGS) or node.text in (
        "max",
        "min",
        "Re",
        "Im",
        "||",
    )
    match node.kind:
        case "ratio" if node.rank and node.parts[1].rank:
            return "function"
        case "call" | "fence" if node.rank and is_function:
            return "function"
        case "call" | "fence" | "symbol" | "inverse" | "big":
            return node.text
        case "matmul" if len(node.parts) > 2:
            return "chain"
        case "entrywise":
            return "∘"
        case "power" if node.rank:
            return "vector power" if node.rank == 1 else "entrywise power" if node.text == ENTRYWISE else "matrix power"
    return node.kind
