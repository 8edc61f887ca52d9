"""A gallery: a TOML list of examples, the result file of each, and one page that shows them all."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from identity_search.budget import Budget
from identity_search.emit import facts, text
from identity_search.errors import BadInput
from identity_search.files import read_text, read_toml, require_writable, write_atomically
from identity_search.ir.answer import Answer
from identity_search.ir.signature import MAX_DEGREE, MAX_INPUTS, K
from identity_search.jobs.find.options import MAX_TYPICAL_SIZE, Options
from identity_search.jobs.find.request import Request
from identity_search.jobs.find.route import find_answer
from identity_search.plan.stored_entries import cost_of
from identity_search.store import result_file
from identity_search.store.fields import Field

FORMAT_VERSION = 1
_OPENING = "# Gallery\n\n`identity-search gallery` wrote this page and the result files from a list of examples."
_KEYS = ("about", "formula", "target", "inputs", "k", "size")


class Example(NamedTuple):
    name: str
    about: str
    request: Request
    k: K
    sizes: dict[str, int]


def load_examples(path: Path) -> list[Example]:
    table = read_toml(path)
    if table.pop("format_version", FORMAT_VERSION) != FORMAT_VERSION:
        raise BadInput(f"{path}: this release reads galleries of format_version {FORMAT_VERSION}. Upgrade")
    try:
        return [_example(name, Field(entry, name)) for name, entry in table.items()]
    except BadInput as error:
        raise BadInput(f"{path}: {error}. An example is a table with some of: {', '.join(_KEYS)}") from None


def page_path(folder: Path) -> Path:
    """Refuses a README that is not a gallery's, before any work is done."""
    path = folder / "README.md"
    require_writable(path)
    if path.exists() and read_text(path, result_file.MAX_BYTES).split()[:4] != _OPENING.split()[:4]:
        raise BadInput(f"the gallery would overwrite {path}. Put the list of examples in a folder of its own")
    return path


def solve(example: Example, folder: Path, budget: Budget) -> Answer:
    """Find the answer as `find` would, and save it in the folder."""
    options = Options.choose(sizes=example.sizes)
    answer = find_answer(example.request.open(example.k, options.seed, budget), options, budget)
    write_atomically(folder / f"{example.name}.json", result_file.render(answer).encode())
    return answer


def page(solved: Sequence[tuple[Example, Answer]]) -> str:
    lines = [
        _OPENING,
        "For code or LaTeX, run `identity-search export NAME.json --format numpy` or `--format latex`.",
        "",
        "| Example | As written | Fast form | Terms | Evidence |",
        "| --- | --- | --- | --- | --- |",
    ]
    for example, answer in solved:
        after = cost_of(answer.signature, answer.program).big_o(answer.signature)
        before = answer.source.cost and answer.source.cost.big_o(answer.signature)
        cells = [f"[{example.name}](#{example.name})", before, after, len(answer.terms), answer.evidence]
        lines.append(f"| {' | '.join(map(str, cells))} |")
    for example, answer in solved:
        sizes = ", ".join(f"{name} = {size:,}" for name, size in example.sizes.items())
        about = facts.one_line(example.about)
        if sizes:
            about += f" Planned for {sizes}."
        lines += ["", f"## {example.name}", "", f"{about} [Result file]({example.name}.json).".strip(), ""]
        lines += ["```text", text.render(answer, summary=True).rstrip(), "```"]
    return "\n".join(lines) + "\n"


def _example(name: str, entry: Field) -> Example:
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]*", name):
        raise entry.refuse("names a file, so use lower-case letters, digits, - and _")
    if unknown := [key for key in entry.names() if key not in _KEYS]:
        raise entry.refuse(f"has the unknown key {unknown[0]!r}")
    formula, target, about = (entry[key].text() if entry.has(key) else None for key in ("formula", "target", "about"))
    inputs = [each.text() for each in entry["inputs"].entries(MAX_INPUTS)] if entry.has("inputs") else []
    k: K = None
    if entry.has("k"):
        k = "all" if entry["k"].value == "all" else entry["k"].integer(0, MAX_DEGREE)
    size = entry["size"] if entry.has("size") else Field({})
    sizes = {dim: size[dim].integer(1, MAX_TYPICAL_SIZE) for dim in size.names()}
    return Example(name, about or "", Request(formula, target, inputs=inputs), k, sizes)
