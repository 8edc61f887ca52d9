"""The result file: JSON that holds an answer whole, under the names of the fields of `Answer`."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from identity_search.derive.identities import identities_among
from identity_search.errors import BadInput
from identity_search.files import read_text
from identity_search.ir.answer import Answer, Term, can_be_shown
from identity_search.ir.number_types import types_fit
from identity_search.ir.repair import Repair
from identity_search.ir.signature import MAX_AXES, Cut, Signature, layout_of
from identity_search.ir.tree import Tree
from identity_search.ir.weight import Weight
from identity_search.notation.weights import describe_weight
from identity_search.ops.enumeration import free_states
from identity_search.plan.peepholes import with_scans
from identity_search.plan.stored_entries import cost_of
from identity_search.store.codec import Codec
from identity_search.store.fields import Field
from identity_search.store.nodes import StoredNodes, write_nodes

FORMAT_VERSION = 3
MAX_BYTES = 512_000_000
"""More than a million terms. Reading takes about ten times as much memory."""

_LONG_LISTS = ("notes", "warnings", "terms", "others", "nodes")


def render(answer: Answer) -> str:
    signature, codec = answer.signature, Codec(answer.signature.dims)
    answers = (answer, *answer.others)
    roots = [tree for each in answers for term in each.terms for tree in term.factors]
    roots += [each.program for each in answers]
    roots += [repair.typed for each in answers for repair in each.repairs or () if repair.typed]
    nodes = write_nodes(roots, signature, codec)
    position = {tree: number for number, tree in enumerate(nodes)}
    return _lay_out_json(
        {
            "format_version": FORMAT_VERSION,
            "inputs": signature.declarations,
            **_answer_table(answer, position, codec),
            "nodes": list(nodes.values()),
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
            return _read(top, version)
    except BadInput as error:
        raise BadInput(f"{path} is not a valid result: {error}. {fix}") from None
    raise BadInput(
        f"{path} has format_version {version}, and this release reads up to {FORMAT_VERSION}. Upgrade identity-search"
    )


def _answer_table(answer: Answer, position: dict[Tree, int], codec: Codec) -> dict[str, Any]:
    """The keys that end in `_text` are for the eye, and are not read again."""
    signature = answer.signature
    weights = {
        weight: {"weight_text": describe_weight(weight, signature), "weight": codec.write(weight, Weight)}
        for weight in {term.weight for term in answer.terms}
    }
    given = {
        "signature": None,
        "terms": [{**weights[weight], "factors": [position[tree] for tree in trees]} for weight, trees in answer.terms],
        "program": position[answer.program],
        "repairs": answer.repairs and [_repair_table(each, position) for each in answer.repairs],
        "others": [_answer_table(other, position, codec) for other in answer.others],
    }
    record = codec.write_record(answer, given)
    del record["signature"]
    record["source"]["cost_text"] = answer.source.cost and answer.source.cost.big_o(signature)
    cost = cost_of(signature, answer.program).big_o(signature)
    record["identities_text"] = [
        {"name": each.name, "equation": each.equation, "condition": each.condition}
        for each in identities_among(*answer.rules)
    ]
    layout = {"result_layout": list(signature.result_layout)} if signature.result_layout else {}
    cuts = {"result_cuts": list(map(codec.write_record, signature.result_cuts))} if signature.result_cuts else {}
    return {"result": codec.write_shape(signature.result), **layout, **cuts, "cost_text": cost, **record}


def _repair_table(repair: Repair, position: dict[Tree, int]) -> dict[str, Any]:
    trees = {"step": position[repair.step], "typed": repair.typed and position[repair.typed]}
    return {**repair._asdict(), **trees, "atoms": [position[each] for each in repair.atoms]}


def _lay_out_json(table: dict[str, Any]) -> str:
    """The long lists last, with a line for each entry, so that files stay small and differences readable."""

    def value(key: str) -> str:
        if key in _LONG_LISTS and table[key]:
            return "[\n" + ",\n".join(f"    {json.dumps(entry, ensure_ascii=False)}" for entry in table[key]) + "\n  ]"
        return json.dumps(table[key], ensure_ascii=False)

    keys = [*(key for key in table if key not in _LONG_LISTS), *_LONG_LISTS]
    return "{\n" + ",\n".join(f'  "{key}": {value(key)}' for key in keys) + "\n}\n"


def _read(top: Field, version: int) -> Answer:
    declared = Signature.parse([entry.text() for entry in top["inputs"].entries()])
    codec = Codec(declared.dims)
    nodes = StoredNodes(top["nodes"], version, declared, codec)

    def answer(field: Field, others: tuple[Answer, ...] = ()) -> Answer:
        signature = replace(declared, result=codec.read_shape(field["result"], MAX_AXES))
        if field.has("result_layout"):
            counts = [each.integer(1, MAX_AXES) for each in field["result_layout"].entries()]
            if sum(counts) != len(signature.result):
                raise field["result_layout"].refuse("must add up to the number of the result's axes")
            signature = replace(signature, result_layout=layout_of(counts))
        if field.has("result_cuts"):
            cuts = tuple(codec.read_record(each, Cut) for each in field["result_cuts"].entries(MAX_AXES))
            if signature.result_layout or not all(0 <= c.axis < len(signature.result) and c.divisor > 1 for c in cuts):
                raise field["result_cuts"].refuse("must each name an axis of the result, and a divisor above 1")
            signature = replace(signature, result_cuts=cuts)
        terms = tuple(_term(entry, nodes, signature, codec) for entry in field["terms"].entries())
        if version == 1:
            from identity_search.store.version1 import migrate_answer

            return migrate_answer(field, signature, terms, codec)
        program = nodes.tree(field["program"])
        if (program.shape, program.entries) != (signature.result, "number"):
            raise field["program"].refuse("must be a node that holds numbers in the shape of the result")
        if free_states([program])[program]:
            raise field["program"].refuse("reads a state outside the sum over it")
        program = with_scans(program, [])  # version 2 has some running sums as rules
        has_repairs = field.has("repairs") and field["repairs"].value is not None
        repairs = tuple(_repair(entry, nodes, codec) for entry in field["repairs"].entries()) if has_repairs else None
        given = {"signature": signature, "terms": terms, "program": program, "repairs": repairs, "others": others}
        found = codec.read_record(field, Answer, **given)
        if not types_fit(found.result_type, found.input_types, signature):
            raise field.refuse("has types that name an input, an axis or a size that there is not")
        if not _names_fit(found):
            raise field.refuse(
                "must have one of `size_names` for each dimension, and only distinct identifiers as names"
            )
        for name, steps in found.explanation.parts if found.explanation else ():
            if not (steps and re.fullmatch("[fF]_[1-9][0-9]{0,8}", name)):
                raise field["explanation"].refuse("must give each part a name such as f_1, and a first step")
        if version == 2:
            from identity_search.store.old_formulas import respell_formula

            return respell_formula(found)
        return found

    return answer(top, tuple(map(answer, top["others"].entries())) if version > 1 else ())


def _names_fit(answer: Answer) -> bool:
    own = [*answer.source.size_names, *(each.name for each in answer.part_names)]
    names = [*own, *(each.name for each in answer.signature.inputs)]
    is_complete = len(answer.shown_signature.dims) == len(answer.signature.dims)
    return is_complete and all(map(can_be_shown, own)) and len(set(names)) == len(names)


def _repair(field: Field, nodes: StoredNodes, codec: Codec) -> Repair:
    step, typed = nodes.tree(field["step"]), None if field["typed"].value is None else nodes.tree(field["typed"])
    if any((each.shape, each.entries) != (step.shape, "number") for each in (step, typed) if each):
        raise field.refuse("must name two nodes that hold numbers in one shape")
    return codec.read_record(
        field, Repair, step=step, typed=typed, atoms=tuple(map(nodes.tree, field["atoms"].entries()))
    )


def _term(field: Field, nodes: StoredNodes, signature: Signature, codec: Codec) -> Term:
    factors = nodes.factors(field["factors"])
    shapes = [tree.shape for tree in factors] or [()]
    if any(shapes[:-1]) or shapes[-1] != signature.result or any(tree.entries == "relation" for tree in factors):
        raise field["factors"].refuse("must be scalars and then, for an array result, one node of its shape")
    return Term(codec.read(field["weight"], Weight), factors)
