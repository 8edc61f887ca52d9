"""Model files: safetensors, with a JSON header that holds the version, the grammar and the trees learned from."""

import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError

from identity_search.errors import BadInput
from identity_search.files import read_bytes, write_atomically
from identity_search.ir.graph import postorder
from identity_search.ir.tree import ONE, Tree, apply, leaf
from identity_search.ops.contraction import Rule
from identity_search.ops.grammar import Grammar

FORMAT_VERSION = 2
"""A file of version 1 is read in the same way. It is never an LSTM."""
MAX_BYTES = 50_000_000
"""Far above any model that training writes, so a wrong file is refused before it is read."""
HEADER_KEY = "identity_search"
"""The only key of the metadata: safetensors writes several in a random order, so that files would not repeat."""


@dataclass(frozen=True)
class Model:
    """A learned scorer as data."""

    kind: str
    trees: tuple[Tree, ...]
    settings: Mapping[str, Any]
    arrays: Mapping[str, NDArray[np.float32]] = field(default_factory=dict)


def save_model(model: Model, grammar: Grammar, path: Path) -> None:
    content = {
        "kind": model.kind,
        "grammar": grammar.name,
        "rules": sorted(map(str, grammar.rules)),
        "settings": dict(model.settings),
        **_table(model.trees),
    }
    header = {"format_version": FORMAT_VERSION, "checksum": _checksum(content, model.arrays), **content}
    metadata = {HEADER_KEY: json.dumps(header, separators=(",", ":"))}
    write_atomically(path, safetensors.numpy.save(dict(model.arrays), metadata))


def load_model(path: Path, grammar: Grammar | None) -> Model:
    """Given a grammar, refuse a model that was trained for other rules."""
    data = read_bytes(path, MAX_BYTES)
    try:
        arrays = safetensors.numpy.load(data)
        length = int.from_bytes(data[:8], "little")  # the library reads metadata from files only, not from bytes
        header = json.loads(json.loads(data[8 : 8 + length])["__metadata__"][HEADER_KEY])
        version = header["format_version"]
        if version in (1, FORMAT_VERSION):
            del header["format_version"]
            if header.pop("checksum") != _checksum(header, arrays):
                raise ValueError("wrong checksum")
            if not all(np.isfinite(array).all() for array in arrays.values()):
                raise ValueError("a weight is not finite")
            model = Model(str(header["kind"]), _trees(header), dict(header["settings"]), arrays)
            trained_for, rules = str(header["grammar"]), set(header["rules"])
    except (SafetensorError, ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError):
        raise damaged_error(path) from None
    if version not in (1, FORMAT_VERSION):
        raise BadInput(
            f"{path} has format_version {str(version)[:20]}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade identity-search, or train the model again"
        )
    if grammar and rules != set(map(str, grammar.rules)):
        raise BadInput(
            f"{path} was trained for the grammar {trained_for[:80]!r}, whose rules differ from those of the grammar "
            f"{grammar.name!r} in use. Give the same --grammar to `train` and to `find`"
        )
    return model


def damaged_error(path: Path) -> BadInput:
    return BadInput(f"{path} is truncated, damaged or not a model. Make it again with `identity-search train`")


def _checksum(content: Mapping[str, Any], arrays: Mapping[str, NDArray[np.float32]]) -> int:
    checksum = zlib.crc32(json.dumps(content, sort_keys=True).encode())
    for name in sorted(arrays):
        checksum = zlib.crc32(arrays[name].tobytes(), checksum)
    return checksum


def _table(trees: Sequence[Tree]) -> dict[str, Any]:
    """Each node is its rule (at a leaf, the input's position), its shape, and the rows of its children."""
    rows = {tree: row for row, tree in enumerate(postorder(trees))}
    nodes = [[str(t.rule) if t.rule else t.input, t.shape, *(rows[child] for child in t.children)] for t in rows]
    return {"nodes": nodes, "trees": [rows[tree] for tree in trees]}


def _trees(header: Mapping[str, Any]) -> tuple[Tree, ...]:
    nodes: list[Tree] = []
    for label, dims, *rows in header["nodes"]:
        shape = tuple(map(int, dims))
        if isinstance(label, str):
            nodes.append(apply(Rule.parse(label), *(nodes[row] for row in rows), shape=shape))
        else:
            nodes.append(ONE if label is None else leaf(int(label), shape))
    return tuple(nodes[row] for row in header["trees"])
