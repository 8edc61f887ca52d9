"""Which names a function's statements assign to, write into and loop over, from their syntax alone."""

import ast
from collections.abc import Iterator, Sequence


def own_nodes(nodes: Sequence[ast.AST]) -> Iterator[ast.AST]:
    """Like `ast.walk`, without the insides of nested functions and the variables of comprehensions."""
    for node in nodes:
        yield node
        if isinstance(node, ast.comprehension):
            yield from own_nodes([node.iter, *node.ifs])
        elif not isinstance(node, ast.FunctionDef | ast.Lambda):
            yield from own_nodes(list(ast.iter_child_nodes(node)))


def assigned_names(nodes: Sequence[ast.AST]) -> set[str]:
    names = {node.name for node in own_nodes(nodes) if isinstance(node, ast.FunctionDef)}
    imported = [node for node in own_nodes(nodes) if isinstance(node, ast.alias)]
    names |= {alias.asname or alias.name.partition(".")[0] for alias in imported}
    return names | {n.id for n in own_nodes(nodes) if isinstance(n, ast.Name) and not isinstance(n.ctx, ast.Load)}


def root_name(node: ast.AST) -> str | None:
    """The `out` of `out[i][j]`."""
    while isinstance(node, ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else None


def indexed_names(nodes: Sequence[ast.AST]) -> set[str]:
    """The names whose entries are assigned to."""
    stores = (node for node in own_nodes(nodes) if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store))
    return set(filter(None, map(root_name, stores)))


def changed_names(nodes: Sequence[ast.AST]) -> set[str]:
    """The names that these statements may assign to or write into. A call on its own may write into what it names."""
    calls = [n.value for n in own_nodes(nodes) if isinstance(n, ast.Expr) and isinstance(n.value, ast.Call)]
    named = [part for call in calls for part in (getattr(call.func, "value", call), *call.args[:1])]
    return assigned_names(nodes) | indexed_names(nodes) | set(filter(None, map(root_name, named)))


def looped_names(node: ast.AST) -> set[str]:
    """The names whose contents, and not just whose shapes, a loop over this expression reads."""
    match node:
        case ast.Call(func=ast.Name(id="len" | "range")) | ast.Attribute(attr="shape" | "size"):
            return set()
        case ast.Name():
            return {node.id}
    return set().union(*map(looped_names, ast.iter_child_nodes(node)))
