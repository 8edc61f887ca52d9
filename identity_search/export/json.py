"""The stored result: JSON that holds an answer whole. Dimensions and inputs appear under their names."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, replace
from fractions import Fraction
from pathlib import Path
from typing import Any, Literal

from flint import fmpz

from identity_search.errors import BadInput
from identity_search.export.fields import Field
from identity_search.export.written.notation import describe_weight
from identity_search.files import read_text
from identity_search.model.answer import Answer, Check, Source, Stats, Term
from identity_search.model.rule import Rule
from identity_search.model.signature import MAX_AXES, MAX_DEGREE, MAX_INPUTS, Shape, Signature, Sizes
from identity_search.model.tree import ONE, Tree, apply, leaf, postorder
from identity_search.model.weight import FACTORIAL, Polynomial, Superpolynomial, Weight
from identity_search.plan.program import program_of

FORMAT_VERSION = 1
MAX_BYTES = 64_000_000
MAX_ENTRIES = 500_000
"""Of nodes, and of terms."""
MAX_NODE_AXES = 12
MAX_UNFOLDED = 40 * MAX_DEGREE
"""The nodes of one term with nothing shared. A table of a few lines could otherwise stand for 2^100 of them."""
MAX_SIZE = 10_000
MAX_MONOMIALS = 5_000
MAX_WEIGHT_DEGREE = 2 * MAX_DEGREE
MAX_GROWTH_BITS = 1 << 20
"""The length of a factor such as 2^(n·m) when every size is 16."""

_RATIONAL = re.compile(r"(-?[0-9]{1,20000})(?:/([1-9][0-9]{0,19999}))?")
_METHODS: tuple[Literal["search", "derive"], ...] = ("search", "derive")
_EVIDENCE: tuple[Literal["proved", "checked"], ...] = ("proved", "checked")
_KINDS: tuple[Literal["formula", "python"], ...] = ("formula", "python")


def render(answer: Answer) -> str:
    signature = answer.signature
    nodes = postorder(tree for term in answer.terms for tree in term.factors)
    position = {tree: number for number, tree in enumerate(nodes)}

    def names(shape: Shape) -> list[str]:
        return [signature.dims[dim] for dim in shape]

    def by_name(sizes: Sizes) -> dict[str, int]:
        return dict(zip(signature.dims, sizes, strict=True))

    def node(tree: Tree) -> dict[str, Any]:
        if tree.rule is None:
            return {"input": None if tree.input is None else signature.inputs[tree.input].name}
        return {"rule": str(tree.rule), "of": [position[child] for child in tree.children], "shape": names(tree.shape)}

    def monomials(polynomial: Polynomial) -> list[dict[str, Any]]:
        return [{"times": _digits(value), "sizes": names(monomial)} for monomial, value in polynomial.items()]

    def term(weight: Weight, factors: Sequence[Tree]) -> dict[str, Any]:
        parts = [
            {
                "growth": [{"base": b or "factorial", "sizes": names(dims), "times": e} for b, dims, e in growth],
                "top": monomials(top),
                "bottom": monomials(bottom),
            }
            for growth, top, bottom in weight.parts()
        ]
        text = describe_weight(weight, signature)
        return {"weight_text": text, "factors": [position[tree] for tree in factors], "weight": parts}

    return _laid_out(
        {
            "format_version": FORMAT_VERSION,
            "source": {**asdict(answer.source), "cost": answer.source.cost and answer.source.cost.big_o(signature)},
            "inputs": signature.declarations,
            "result": names(signature.result),
            "minimum": by_name(answer.minimum),
            "method": answer.method,
            "evidence": answer.evidence,
            "grammar": answer.grammar,
            "scorer": answer.scorer,
            "check": {**asdict(answer.check), "sizes": [by_name(sizes) for sizes in answer.check.sizes]},
            "stats": asdict(answer.stats),
            "notes": list(answer.notes),
            "terms": [term(*each) for each in answer.terms],
            "nodes": [node(tree) for tree in nodes],
        }
    )


def load(path: str | Path) -> Answer:
    """Read a result file. This checks its form, not its truth: `identity-search check` does that."""
    return parse(read_text(Path(path), MAX_BYTES), path)


def parse(text: str, path: str | Path) -> Answer:
    """`path` says where the text came from, for messages."""
    fix = "Save it again with `identity-search find ... --out FILE`"
    try:
        top = Field(json.loads(text))
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path} is not a whole JSON file: {error}. {fix}") from None
    try:
        version = top["format_version"].integer(1)
        if version <= FORMAT_VERSION:
            return _answer(top)
    except BadInput as error:
        raise BadInput(f"{path} is not a valid result: {error}. {fix}") from None
    raise BadInput(
        f"{path} has format_version {version}, and this release reads up to {FORMAT_VERSION}. Upgrade identity-search"
    )


def _digits(value: Fraction) -> str:
    """Through FLINT, because Python refuses to convert integers of more than 4,300 digits."""
    return str(fmpz(value.numerator)) + (f"/{fmpz(value.denominator)}" if value.denominator > 1 else "")


def _laid_out(table: dict[str, Any]) -> str:
    """One line for each key, term, node and note, so that files stay small and differences readable."""

    def value(key: str) -> str:
        if key in ("notes", "terms", "nodes") and table[key]:
            return "[\n" + ",\n".join(f"    {json.dumps(entry, ensure_ascii=False)}" for entry in table[key]) + "\n  ]"
        return json.dumps(table[key], ensure_ascii=False)

    return "{\n" + ",\n".join(f'  "{key}": {value(key)}' for key in table) + "\n}\n"


def _answer(top: Field) -> Answer:
    signature = Signature.parse([entry.text() for entry in top["inputs"].entries(MAX_INPUTS)])
    signature = replace(signature, result=_shape(top["result"], signature, MAX_AXES))
    nodes = _nodes(top["nodes"], signature)
    terms = tuple(_term(entry, nodes, signature) for entry in top["terms"].entries(MAX_ENTRIES))
    source, check, stats = top["source"], top["check"], top["stats"]
    return Answer(
        signature,
        Source(
            source["kind"].choice(_KINDS),
            source["text"].text(),
            source["name"].optional(Field.text),
            source["k"].optional(lambda field: field.integer(-(2**63))),
            source["taylor"].optional(lambda field: field.integer(0, MAX_DEGREE)),
        ),
        terms,
        program_of(terms, signature),
        _sizes(top["minimum"], signature),
        top["method"].choice(_METHODS),
        top["evidence"].choice(_EVIDENCE),
        Check(
            tuple(_sizes(entry, signature) for entry in check["sizes"].entries(MAX_SIZE)),
            check["prime"].integer(),
            check["samples"].integer(),
            check["error_bound"].optional(lambda field: field.number(1)),
        ),
        Stats(stats["candidates"].integer(), stats["seconds"].number(), stats["resumed_samples"].integer()),
        top["grammar"].optional(Field.text),
        top["scorer"].optional(Field.text),
        tuple(entry.text() for entry in top["notes"].entries(100)),
    )


def _shape(field: Field, signature: Signature, most: int) -> Shape:
    return tuple(signature.dims.index(entry.choice(signature.dims)) for entry in field.entries(most))


def _sizes(field: Field, signature: Signature) -> Sizes:
    return tuple(field[name].integer(0, MAX_SIZE) for name in signature.dims)


def _nodes(field: Field, signature: Signature) -> list[tuple[Tree, int]]:
    """Each tree, with its number of nodes when nothing is shared."""
    leaves = {each.name: leaf(position, each.shape) for position, each in enumerate(signature.inputs)}
    nodes: list[tuple[Tree, int]] = []
    for entry in field.entries(MAX_ENTRIES):
        if entry.has("input"):
            name = entry["input"].optional(lambda field: field.choice(list(leaves)))
            nodes.append((ONE if name is None else leaves[name], 1))
            continue
        text, shape = entry["rule"].text(100), _shape(entry["shape"], signature, MAX_NODE_AXES)
        children, count = _picked(entry["of"], nodes, 2)
        try:
            nodes.append((apply(Rule.parse(text), *children, shape=shape), count + 1))
        except ValueError:
            raise entry.refuse(f"has the rule {text!r}, which does not fit its operands and its shape") from None
    return nodes


def _picked(field: Field, nodes: Sequence[tuple[Tree, int]], most: int) -> tuple[tuple[Tree, ...], int]:
    picked = [nodes[entry.integer(0, len(nodes) - 1)] for entry in field.entries(most)]
    count = sum(count for _, count in picked)
    if sum(tree.degree for tree, _ in picked) > MAX_DEGREE or count > MAX_UNFOLDED:
        raise field.refuse(f"is too large: the limits are degree {MAX_DEGREE} and {MAX_UNFOLDED:,} operations")
    return tuple(tree for tree, _ in picked), count


def _term(field: Field, nodes: Sequence[tuple[Tree, int]], signature: Signature) -> Term:
    factors, _ = _picked(field["factors"], nodes, MAX_DEGREE + 1)
    shapes = [tree.shape for tree in factors] or [()]
    if any(shapes[:-1]) or shapes[-1] != signature.result:
        raise field["factors"].refuse("must be scalars and then, for an array result, one node of its shape")
    weight = Weight.of(0)
    for part in field["weight"].entries(100):
        bottom = _polynomial(part["bottom"], signature)
        if not bottom:
            raise part["bottom"].refuse("is zero")
        growth = Weight.growing(_fast(entry, signature) for entry in part["growth"].entries(32))
        weight += growth * _polynomial(part["top"], signature) / bottom
    return Term(weight, factors)


def _polynomial(field: Field, signature: Signature) -> Weight:
    coefficients: Polynomial = {}
    for entry in field.entries(MAX_MONOMIALS):
        match = _RATIONAL.fullmatch(entry["times"].text())
        if not match:
            raise entry["times"].refuse('must be an integer or a fraction in digits, such as "-3/4"')
        monomial = tuple(sorted(_shape(entry["sizes"], signature, MAX_WEIGHT_DEGREE)))
        if monomial in coefficients:
            raise entry.refuse("repeats a monomial")
        coefficients[monomial] = Fraction(int(fmpz(match[1])), int(fmpz(match[2] or "1")))
    return Weight.polynomial(coefficients)


def _fast(field: Field, signature: Signature) -> Superpolynomial:
    dims = tuple(sorted(_shape(field["sizes"], signature, 4)))
    exponent = field["times"].integer(-MAX_GROWTH_BITS, MAX_GROWTH_BITS)
    if field["base"].value == "factorial":
        base, bits, valid = FACTORIAL, 4, len(dims) == 1
    else:
        base = field["base"].integer(-1)
        bits, valid = base.bit_length(), bool(dims) and (base == -1 or bool(fmpz(base).is_prime()))
    if not valid:
        raise field.refuse("must be a power of a prime or of -1 with sizes in the exponent, or one size's factorial")
    if abs(exponent) * bits * 16 ** len(dims) > MAX_GROWTH_BITS:
        raise field.refuse("grows too fast to evaluate")
    return Superpolynomial(base, dims, exponent)
