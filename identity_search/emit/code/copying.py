"""The source of the routines that an export calls, with all that they in turn depend on."""

import ast
import re
from collections.abc import Callable
from functools import cache, lru_cache, partial
from importlib.resources import files
from typing import NamedTuple, TypeAlias

_ROUTINES = "identity_search.emit.runtime"


class CopiedSource(NamedTuple):
    source: str
    needs: frozenset[str]
    is_import: bool = False


_Definitions: TypeAlias = dict[str, Callable[[], CopiedSource]]
"""Each is made when it is first asked for, since a program needs few of them and every `find` writes code."""


@lru_cache(maxsize=1 << 12)
def names_in(text: str) -> frozenset[str]:
    """The variables and functions in a line of code, without attributes and the insides of strings."""
    return frozenset(re.findall(r"(?<![\w.])[^\W\d]\w*", re.sub(r"\"[^\"]*\"|(?<![\w).\]])'[^']*'", "", text)))


def copy_routines(folder: str, code: list[str]) -> list[CopiedSource]:
    """What these lines rely on from a folder of `emit.runtime`, in the order of its files.

    For "tensors" and `y = sums_before(x, 0, 1, n)`, that is the shared `sums_before` and all that it calls, down to
    PyTorch's `slice_with_zeros` and `import torch`.
    """
    known = definitions(folder)
    needed: set[str] = set()
    waiting = set().union(*map(names_in, code))
    while waiting := (waiting & known.keys()) - needed:
        needed |= waiting
        waiting = set().union(*(known[name]().needs for name in waiting))
    return [definition() for name, definition in known.items() if name in needed]


@cache
def definitions(folder: str) -> _Definitions:
    """Every name that an export may define: the shared algorithms, and over them the folder's own routines.

    The files are read and not imported, so writing PyTorch code does not need PyTorch.
    """
    if folder == "octave":
        return _parse_octave(_read_folder(folder, ".m"))
    if folder == "symbolic":
        return _parse_python(_read_folder(folder, ".py"))
    shared = _read_folder("shared", ".py")
    if folder == "arrays":  # NumPy has one device
        shared = re.sub(r"\bxp\.", "np.", re.sub(r", device=\w+\.device", "", shared))
    else:
        shared = re.sub(r"\bxp\.", "torch.", shared)
    return _parse_python(shared) | _parse_python(_read_folder(folder, ".py"))


def _read_folder(folder: str, suffix: str) -> str:
    in_order = sorted((files(_ROUTINES) / folder).iterdir(), key=lambda file: file.name)
    return "\n".join(file.read_text(encoding="utf-8") for file in in_order if file.name.endswith(suffix))


def _parse_octave(source: str) -> _Definitions:
    functions = re.finditer(r"^function [^(]*?(\w+)\(.*?^end$", source, re.MULTILINE | re.DOTALL)
    return {each[1]: partial(_copy_octave, each[0]) for each in functions}


def _copy_octave(source: str) -> CopiedSource:
    return CopiedSource(source, names_in(re.sub(r"%.*", "", source)))


def _parse_python(source: str) -> _Definitions:
    lines = source.splitlines()
    found: _Definitions = {}
    for node in ast.parse(source).body:
        if isinstance(node, ast.Import):
            for alias in node.names:
                found[alias.asname or alias.name.split(".")[0]] = partial(_copy_import, ast.unparse(node))
        elif isinstance(node, ast.ImportFrom) and not str(node.module).startswith(_ROUTINES):
            for alias in node.names:
                found[alias.name] = partial(_copy_import, f"from {node.module} import {alias.name}")
        elif isinstance(node, ast.FunctionDef | ast.ClassDef | ast.Assign):
            name = ast.unparse(node.targets[0]) if isinstance(node, ast.Assign) else node.name
            found[name] = cache(partial(_copy_python, node, lines))
    return found


def _copy_import(line: str) -> CopiedSource:
    return CopiedSource(line, frozenset(), is_import=True)


def _copy_python(node: ast.stmt, lines: list[str]) -> CopiedSource:
    text = _strip_annotations(node, lines)
    return CopiedSource(text, frozenset(each.id for each in ast.walk(ast.parse(text)) if isinstance(each, ast.Name)))


def _strip_annotations(root: ast.stmt, lines: list[str]) -> str:
    """`def f(x: Array) -> Array:` becomes `def f(x):`, because an export lacks this package's aliases.

    A field of a named tuple has to have an annotation, so it gets `object`.
    """
    kept = dict(enumerate(lines[root.lineno - 1 : root.end_lineno], root.lineno))
    for node in ast.walk(root):
        indent = " " * getattr(node, "col_offset", 0)
        if isinstance(node, ast.FunctionDef):
            for argument in ast.walk(node.args):
                if isinstance(argument, ast.arg):
                    argument.annotation = None
            for number in range(node.lineno + 1, node.body[0].lineno):
                del kept[number]
            kept[node.lineno] = f"{indent}def {node.name}({ast.unparse(node.args)}):"
        elif isinstance(node, ast.AnnAssign):
            field = ": object" if isinstance(root, ast.ClassDef) else ""
            value = f" = {ast.unparse(node.value)}" if node.value else ""
            kept[node.lineno] = f"{indent}{ast.unparse(node.target)}{field}{value}"
    return "\n".join(kept.values())
