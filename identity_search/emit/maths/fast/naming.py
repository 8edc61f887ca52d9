"""Giving names to the parts of a formula that are repeated or too long to read in place.

The Gini sum reads `x − mean(x)` twice, so that becomes v₁, and is defined once under `where`. If a function
has it as `centred = x - x.mean()`, it is called that.
"""

import re
from collections import Counter
from collections.abc import Container, Mapping, Sequence
from itertools import count
from typing import NamedTuple

from identity_search.derive.identities import identities_among
from identity_search.emit.maths.fast.equations import Transcript, transcript
from identity_search.emit.maths.fast.matrix_notation import as_chain, transposed
from identity_search.ir.answer import Answer
from identity_search.ir.signature import Signature
from identity_search.ir.tree import Tree
from identity_search.notation import maths
from identity_search.notation.maths import ONES, TIGHT, Math
from identity_search.notation.plain import plain
from identity_search.notation.weights import axis_lengths, declared_names

LONGEST_PART = 56
LONGEST_ATOM = 20
"""In characters. A longer one gets a name even if it is used once, so that a formula stays within about a line."""
WORTH_A_LINE = 14
"""A definition costs the reader about as much as this many characters."""
FEWEST_POWER_SUMS = 7
"""Uses of sums of powers. Fewer read better as `sum(x²)` than as `p₂` with its definition."""
_LETTERS = ("stcz", "vuwy", "MGHZ", "TUWY")
_ROUND_LETTERS = "tks"
_POWER_SUM_LETTERS = "pqσπ"
_LABEL = ".′*[₀-₉]+"


class Equation(NamedTuple):
    left: Math
    right: Math


class FastSide(NamedTuple):
    value: Math
    axes: tuple[Math, ...]
    """If there are any, `value` is the entry at these indices."""


class Abbreviated(NamedTuple):
    results: list[FastSide]
    """That of the answer, and those of its `others`."""
    definitions: list[Equation]
    """Each uses only those before it."""
    named_steps: list[Tree]
    """The steps whose values have a definition. A `Centre` in them stands for the mean."""


def abbreviate(answer: Answer) -> Abbreviated:
    """The fast side of an answer."""
    answers, signature = (answer, *answer.others), answer.shown_signature
    typed = re.findall(r"(?<![.\w])\w+", " ".join(each.source.reading or each.source.text for each in answers))
    own = [each.name for each in answer.part_names]
    taken = {name.partition("_")[0] for name in [*declared_names(signature), *typed, *own]}
    counter = maths.name(_free(_ROUND_LETTERS, taken))
    in_chains = any(identities_among(*each.rules) for each in answers)
    written = transcript([each.program for each in answers], signature, counter, in_chains)
    written = written._replace(results=list(map(_as_returned, written.results, answers)))
    taken = taken | {counter.text} if written.recurrences else taken
    namer = _Namer(written, signature, taken, counter, in_chains, _own_names(answer, written))
    results = [_fast_side(namer.shown[result]) for result in written.results]
    definitions = namer.definitions if written.recurrences else _arrays_first(namer.definitions)
    return Abbreviated(results, definitions, [step for step, value in written.values.items() if value in namer.named])


def _own_names(answer: Answer, written: Transcript) -> dict[Math, str]:
    """Those that the formula does not need for an index or a function."""
    if not answer.part_names:
        return {}
    used = {node.text for node in maths.walk([*written.recurrences, *written.results])}
    readings = " ".join(each.source.reading or "" for each in (answer, *answer.others))
    used.update(answer.shown_signature.dims, re.findall(r"\b(\w+)\(", readings))
    values = {str(step.key): value for step, value in written.values.items()}
    return {values[step]: name for name, step in answer.part_names if step in values and name not in used}


def _as_returned(result: Math, answer: Answer) -> Math:
    shape, layout = answer.signature.result, answer.signature.result_layout
    if layout == (2, 2) and (product := _as_kronecker(result)):
        return product
    return maths.reshape(result, axis_lengths(shape, layout, answer.shown_signature)) if layout else result


def _as_kronecker(array: Math) -> Math | None:
    """A⊗B, if entry [i,j,l,q] is A[i,l]·B[j,q]."""
    if array.kind != "array":
        return None
    entry, *axes = array.parts
    factors = maths.factors_of([entry])
    matrices = {each.parts[1:]: each.parts[0] for each in factors if each.kind == "indexed"}
    places = (tuple(axes[::2]), tuple(axes[1::2]))
    if len(factors) != 2 or set(matrices) != set(places):
        return None
    return Math("kronecker", tuple(matrices[place] for place in places), rank=2)


class _Namer:
    def __init__(
        self,
        written: Transcript,
        signature: Signature,
        taken: set[str],
        counter: Math,
        in_chains: bool,
        own_names: Mapping[Math, str],
    ) -> None:
        self.shown: dict[Math, Math] = {}
        """Each node with the named parts replaced by their labels."""
        self.definitions: list[Equation] = []
        self.named: set[Math] = set()
        """The parts that have one value, and a definition."""
        self._taken, self._counts = taken, Counter[int]()

        nodes = maths.walk([*written.recurrences, *written.results])
        uses = _uses(nodes, written.results)
        closed = set(written.values.values())
        loose = _loose(nodes, closed, signature)
        forced = {part for node in nodes for part in _in_need_of_names(node)} - loose
        roots = [*(each.parts[1] for each in written.recurrences), *written.results]
        spine = {node for root in roots for node in _spine(root) if uses[node] == 1}
        inputs = {each.name for each in signature.inputs}
        sources = [node for node in nodes if node.kind == "sequence" or (node.kind == "name" and node.text in inputs)]
        sources += [node for node in closed if node.size > LONGEST_PART]
        nameable = _containing_any(nodes, sources) - loose - spine
        nameable -= {node.parts[0] for node in nodes if maths.is_log_of_abs(node)}
        atoms = set() if in_chains else written.atoms  # an identity is known by its whole shape
        symmetric = set(written.symmetric)
        varying = _containing_any(nodes, [counter])

        for node, exponent in _power_sums(nodes, uses).items():
            self.shown[node] = Math("label", (maths.number(exponent),), _free(_POWER_SUM_LETTERS, taken))
            self.definitions.append(Equation(self.shown[node], node))
        for node in [node for node in nodes if node not in self.shown]:
            value = node.with_parts(self.shown[part] for part in node.parts)
            value = _simplify_inline(as_chain(value, symmetric) if in_chains else value, symmetric)
            if node.kind == "sequence":
                value = self._label(node.rank)
            elif node.kind == "definition":
                self.definitions.append(_definition(*value.parts))
            elif node in forced or (node in nameable and _deserves_a_name(node, value, uses[node], node in atoms)):
                label = maths.name(own_names[node], node.rank) if node in own_names else self._label(node.rank)
                if node in varying:
                    label = Math("member", (label, counter), rank=node.rank)
                else:
                    self.named.add(node)
                self.definitions.append(_definition(label, value))
                value = label
            self.shown[node] = value
            if node in written.symmetric:
                symmetric.add(value)

    def _label(self, rank: int) -> Math:
        kind = min(rank, len(_LETTERS) - 1)
        self._counts[kind] += 1
        return Math("label", (maths.number(self._counts[kind]),), _free(_LETTERS[kind], self._taken), rank)


def needed_by(text: str, definitions: list[Equation]) -> list[Equation]:
    """The definitions that a reader of this excerpt of the plain text needs."""
    names = sorted(defined_names(definitions), key=len, reverse=True)
    labels = re.compile("|".join([_LABEL, *map(re.escape, names)]))
    wanted = set(labels.findall(text))
    found = []
    for definition in reversed(definitions):
        if wanted.intersection(labels.findall(plain(definition.left))):
            found.append(definition)
            wanted.update(labels.findall(plain(definition.right)))
    return found[::-1]


def defined_names(definitions: list[Equation]) -> list[str]:
    """Those that are the function's own."""
    labels = (left.parts[0] if left.kind == "indexed" else left for left, _ in definitions)
    return [label.text for label in labels if label.kind == "name"]


def _fast_side(value: Math) -> FastSide:
    body, *ranges = value.parts if value.kind == "array" else (value,)
    return FastSide(body, tuple(each.parts[0] if each.parts else each for each in ranges))


def _definition(label: Math, value: Math) -> Equation:
    body, axes = _fast_side(value)
    ranges = [each for each in value.parts[1:] if each.parts] if axes else []
    return Equation(
        maths.subscript(label, axes), maths.infix("for", body, maths.infix(",", *ranges)) if ranges else body
    )


def _deserves_a_name(node: Math, value: Math, uses: int, is_atom: bool) -> bool:
    """`value` is the node with its parts abbreviated."""
    if is_atom and node.kind not in ("array", "inverse"):
        return uses > 1 or value.size > LONGEST_ATOM
    saved = (uses - 1) * (value.size + (2 if node.rank else -3))
    return (saved > WORTH_A_LINE or value.size > LONGEST_PART) and not _is_slight(node) and _stands_alone(node)


def _arrays_first(definitions: list[Equation]) -> list[Equation]:
    """As far as their uses allow."""
    late: set[Math] = set()
    for left, right in definitions:
        label = left.parts[0] if left.kind == "indexed" else left
        if not label.rank or not late.isdisjoint(maths.walk([right])):
            late.update((label, left))
    return sorted(definitions, key=lambda definition: definition.left in late)


def _free(letters: str, taken: set[str]) -> str:
    return next(text for primes in count() for each in letters if (text := each + "′" * primes) not in taken)


def _uses(nodes: list[Math], results: list[Math]) -> Counter[Math]:
    uses = Counter(part for node in nodes for part in node.parts) + Counter(results)
    for node in reversed(nodes):
        if _is_slight(node):  # never named, so its base is written out each time that it is
            uses[node.parts[0]] += max(uses[node] - 1, 0)
    return uses


def _in_need_of_names(node: Math) -> list[Math]:
    """The parts that cannot be written in place: an array in index notation, and whatever is indexed."""
    if node.kind == "indexed" and node.parts[0].kind not in ("name", "member"):
        return [node.parts[0]]
    return [part for part in node.parts if part.kind == "array" and node.kind != "definition"]


def _is_slight(node: Math) -> bool:
    """A mark on something else: if that is too long, it is that which gets the name."""
    return node.kind in ("transposed", "inverse", "minus", "power") and not _is_norm(node)


def _is_norm(node: Math) -> bool:
    return node.kind == "power" and node.parts[0].kind == "norm" and node.parts[1].kind == "number"


def _stands_alone(node: Math) -> bool:
    """Terms stay in their sums, and a norm stays with its square."""
    if node.kind == "times" or (node.kind == "ratio" and not node.parts[1].rank):
        return False
    return node.kind not in ("name", "member", "norm", "infix", "array") and node.text != TIGHT


def _spine(root: Math) -> set[Math]:
    """The outermost sum, and the common factor around it."""
    found = {root}
    while root.kind in ("minus", "times", "ratio", "array"):
        root = root.parts[0] if root.kind == "array" else root.parts[-1]
        found.add(root)
    return found


def _containing_any(nodes: list[Math], parts: list[Math]) -> set[Math]:
    """The nodes that are, or hold, one of these parts."""
    found = set(parts)
    for node in nodes:
        if not found.isdisjoint(node.parts):
            found.add(node)
    return found


def _loose(nodes: list[Math], closed: set[Math], signature: Signature) -> set[Math]:
    """The nodes that may depend on an index that is bound further out, and so cannot be named."""
    declared = declared_names(signature)
    loose: set[Math] = set()
    for node in nodes:
        if node not in closed and (
            (node.kind == "name" and node.text not in declared) or loose.intersection(node.parts)
        ):
            loose.add(node)
    return loose


def _power_sums(nodes: list[Math], uses: Counter[Math]) -> dict[Math, int]:
    """The sums of powers of one input vector, by exponent, if they are used so often that all should have names."""
    found: dict[Math, dict[Math, int]] = {}
    for node in nodes:
        if node.kind == "call" and node.text == "sum":
            match list(maths.powers(node.parts[0]).items()):
                case [(base, exponent)] if base.kind == "name" and base.rank == 1:
                    found.setdefault(base, {})[node] = exponent
    busiest = max(found.values(), key=len, default={})
    if sum(uses[node] for node in busiest) < FEWEST_POWER_SUMS or len(busiest) < 2:
        return {}
    return dict(sorted(busiest.items(), key=lambda each: each[1]))


def _is_simpler_transposed(factors: Sequence[Math], symmetric: Container[Math]) -> bool:
    """Whether the transpose of their product is better written as the product of their transposes."""
    marked = [each for each in factors if transposed(each, symmetric).kind == "transposed"]
    return len(marked) < len(factors) and all(each.kind in ("name", "label", "call") for each in marked)


def _simplify_inline(value: Math, symmetric: Container[Math]) -> Math:
    """What can be said more simply now that a part is known to stay unnamed, such as `𝟏ᵀ·A` for `(Aᵀ·𝟏)ᵀ`."""
    if value.kind == "add" and value.text != TIGHT:
        return maths.add([term for part in value.parts for term in (part.parts if part.kind == "add" else [part])])
    match value.kind, value.parts:
        case "transposed", [Math(kind="matmul", parts=[Math(kind="transposed", parts=[matrix]), right])] if (
            right == ONES
        ):
            return maths.matmul(maths.transpose(ONES), matrix, 1)
        case "transposed", [Math(kind="matmul", parts=factors, rank=2)] if _is_simpler_transposed(factors, symmetric):
            return as_chain(value, symmetric)
        case "transposed", [matrix] if matrix in symmetric:
            return matrix
        case "power", [base, Math(kind="number") as exponent] if _is_norm(base):
            return maths.power(base.parts[0], int(base.parts[1].text) * int(exponent.text))
    return value
