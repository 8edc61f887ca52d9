"""Diagrams: indices are nodes, and entries of atoms are edges. Trees with the same diagram are equal.

A node numbered from 0 up is summed over, within its piece. A negative node is free: `~axis` is that axis of the
result. An edge's label is the place of an atom in a list that begins with the inputs or, if negative, a relation
between its nodes.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import groupby, permutations, product
from typing import Any, NamedTuple, TypeAlias

from identity_search.model.signature import Atom, Shape
from identity_search.model.tree import Tree
from identity_search.model.weight import Weight

EQUAL = -1
LESS = -2
AT_MOST = -3
"""Labels below this one are for callers' own markers, which `reduced` treats as plain directed edges."""

Edge: TypeAlias = tuple[int, tuple[int, ...]]


class Piece(NamedTuple):
    """Edges joined through summed nodes, canonically numbered. An edge with no summed node is a piece by itself."""

    dims: Shape
    """The dimension of each summed node."""
    edges: tuple[Edge, ...]


Diagram: TypeAlias = tuple[Piece, ...]
"""A sorted product of pieces. Free nodes that are equal appear as the highest of them, plus EQUAL edges from it."""
Expansion: TypeAlias = dict[Diagram, Weight]

_Colour: TypeAlias = tuple[int, tuple[tuple[int, ...], ...]]
_Joint: TypeAlias = list[tuple[int, tuple[int, ...]]]
_FEW_NODES = 4


def reduced(atoms: Sequence[Atom], dims: Sequence[int], edges: Iterable[Edge]) -> tuple[Shape, Diagram] | None:
    """The canonical form of a sum of a product, or None if it is zero.

    The first part holds the dimensions of the summed nodes that no edge touches: their sizes multiply the diagram.
    """
    listed = list(edges)
    merged = merged_nodes(nodes for label, nodes in listed if label == EQUAL)
    kept: list[Edge] = [(EQUAL, (root, node)) for node, root in merged.items() if node < 0]
    once: set[Edge] = set()
    for label, nodes in listed:
        if label == EQUAL:
            continue
        if merged:
            nodes = tuple([merged.get(node, node) for node in nodes])
        if label >= 0:
            declared = atoms[label]
            if declared.hollow and nodes[0] == nodes[1]:
                return None
            if declared.symmetric and nodes[0] > nodes[1]:
                nodes = nodes[::-1]
            idempotent = declared.binary
        elif (idempotent := label >= AT_MOST) and nodes[0] == nodes[1]:
            if label == LESS:
                return None
            continue
        (once.add if idempotent else kept.append)((label, nodes))
    kept += once

    touches = [node for _, nodes in kept for node in nodes if node >= 0]
    if any(touches.count(nodes[0]) == 1 for label, nodes in kept if label >= 0 and atoms[label].centered):
        return None
    undirected = _undirected(atoms)
    pieces = [_canonical(*_renumbered(dims, group), undirected) for group in _connected(kept)]
    untouched = set(range(len(dims))).difference(touches, merged)
    return tuple(sorted([dims[node] for node in untouched])), tuple(sorted(pieces))


def flattened(pieces: Iterable[Piece]) -> tuple[list[int], list[Edge]]:
    """The pieces as one graph, with their summed nodes numbered in sequence: the arguments of `reduced`."""
    dims: list[int] = []
    edges: list[Edge] = []
    for piece in pieces:
        start = len(dims)
        dims += piece.dims
        edges += [(label, tuple([n + start if n >= 0 else n for n in nodes])) for label, nodes in piece.edges]
    return dims, edges


def symmetries(atoms: Sequence[Atom], piece: Piece) -> list[list[int]]:
    """Generators of the group that maps a piece to itself, each as the image of every summed node."""
    undirected = _undirected(atoms)
    colours, joints = _colours(*piece, undirected)
    if orders := _few_orders(colours):
        images = ([image for _, image in sorted(zip(orders[0], order, strict=True))] for order in orders[1:])
        return [image for image in images if _reordered(piece.edges, image, undirected) == piece.edges]
    graph, ranks = _bliss_graph(colours, joints)
    return [image[: len(piece.dims)] for image in graph.automorphism_group(color=ranks)]


def tree_diagrams(atoms: Sequence[Atom], trees: Sequence[Tree]) -> dict[Tree, tuple[Shape, Diagram] | None]:
    """What `reduced` gives for each tree."""
    return {tree: reduced(atoms, *_graph(tree)) for tree in dict.fromkeys(trees)}


def expanded(atoms: Sequence[Atom], terms: Iterable[tuple[Weight, Sequence[Tree]]]) -> Expansion:
    """A weighted sum of products of trees, as diagrams. At most one factor of a product is not a scalar."""
    listed = list(terms)
    forms = tree_diagrams(atoms, [tree for _, factors in listed for tree in factors])
    total: Expansion = {}
    for weight, factors in listed:
        parts = [form for tree in factors if (form := forms[tree])]
        if len(parts) == len(factors):
            sizes = tuple(sorted(dim for untouched, _ in parts for dim in untouched))
            pieces = [piece for _, diagram in parts for piece in diagram]
            flags = {piece for piece in pieces if not piece.dims and _is_flag(atoms, piece.edges[0][0])}
            diagram = tuple(sorted([*flags, *(piece for piece in pieces if piece not in flags)]))
            total[diagram] = weight * Weight.polynomial({sizes: 1}) + total.get(diagram, 0)
    return {diagram: weight for diagram, weight in total.items() if weight}


def _undirected(atoms: Sequence[Atom]) -> tuple[int, ...]:
    return tuple([position for position, declared in enumerate(atoms) if declared.symmetric])


def _is_flag(atoms: Sequence[Atom], label: int) -> bool:
    return label >= 0 and atoms[label].binary


def _graph(root: Tree) -> tuple[list[int], list[Edge]]:
    """The arguments of `reduced` for a tree. From the root down, so that each edge is made once however deep it is."""
    dims: list[int] = []
    edges: list[Edge] = []
    stack = [(root, tuple([~axis for axis in range(len(root.shape))]))]
    while stack:
        tree, ends = stack.pop()
        if tree.input is not None:
            edges.append((tree.input, ends))
        elif rule := tree.rule:
            node: dict[str, int] = {}
            for letter, end in zip(rule.result, ends, strict=True):
                if node.setdefault(letter, end) != end:
                    edges.append((EQUAL, (node[letter], end)))
            for letter in rule.summed:
                node[letter] = len(dims)
                dims.append(tree.dims[letter])
            if rule.where:
                low, relation, high = rule.where
                edges.append((LESS if relation == "<" else AT_MOST, (node[low], node[high])))
            for child, letters in zip(tree.children, rule.operands, strict=True):
                stack.append((child, tuple([node[letter] for letter in letters])))
    return dims, edges


def merged_nodes(groups: Iterable[Sequence[int]]) -> dict[int, int]:
    """For each node that is joined to another, the one that stands for it: the highest free node, if there is one."""
    parent: dict[int, int] = {}

    def root(node: int) -> int:
        while node in parent:
            node = parent[node]
        return node

    for group in groups:
        for node in group[1:]:
            first, second = root(group[0]), root(node)
            if first != second:
                is_first_kept = first > second if first < 0 and second < 0 else first < second
                parent[second if is_first_kept else first] = first if is_first_kept else second
    return {node: root(node) for node in parent}


def _connected(edges: list[Edge]) -> list[list[Edge]]:
    summed = [[node for node in nodes if node >= 0] for _, nodes in edges]
    roots = merged_nodes(nodes for nodes in summed if len(nodes) > 1)
    groups: dict[int, list[Edge]] = defaultdict(list)
    for position, (edge, nodes) in enumerate(zip(edges, summed, strict=True)):
        groups[roots.get(nodes[0], nodes[0]) if nodes else ~position].append(edge)
    return list(groups.values())


def _renumbered(dims: Sequence[int], edges: list[Edge]) -> tuple[Shape, tuple[Edge, ...]]:
    number: dict[int, int] = {}
    renamed = [(k, tuple([n if n < 0 else number.setdefault(n, len(number)) for n in ns])) for k, ns in sorted(edges)]
    return tuple([dims[node] for node in number]), tuple(renamed)


@lru_cache(maxsize=1 << 16)
def _canonical(dims: Shape, edges: tuple[Edge, ...], undirected: tuple[int, ...]) -> Piece:
    orders: list[Sequence[int]] = [range(len(dims))]
    if len(dims) > 1:
        colours, joints = _colours(dims, edges, undirected)
        if not (orders := _few_orders(colours)):
            graph, ranks = _bliss_graph(colours, joints)
            orders = [[vertex for vertex in graph.canonical_permutation(color=ranks) if vertex < len(dims)]]
    least = min(_reordered(edges, order, undirected) for order in orders)
    return Piece(tuple([dims[node] for node in orders[0]]), least)


def _reordered(edges: tuple[Edge, ...], order: Sequence[int], undirected: tuple[int, ...]) -> tuple[Edge, ...]:
    number = {node: position for position, node in enumerate(order)}
    renamed = []
    for label, nodes in edges:
        moved = [number.get(node, node) for node in nodes]
        renamed.append((label, tuple(sorted(moved) if label in undirected else moved)))
    return tuple(sorted(renamed))


def _colours(dims: Shape, edges: tuple[Edge, ...], undirected: tuple[int, ...]) -> tuple[list[_Colour], list[_Joint]]:
    """What touches each node, and the edges that join several nodes."""
    around: list[list[tuple[int, ...]]] = [[(dim,)] for dim in dims]
    joints = []
    for (label, nodes), count in Counter(edges).items():
        ends = []
        for node in {node for node in nodes if node >= 0}:
            view = [1 if other == node else min(other, 0) for other in nodes]
            role = (label, count, *(sorted(view) if label in undirected else view))
            around[node].append(role)
            ends.append((node, role))
        if len(ends) > 1:
            joints.append(ends)
    return [(dim, tuple(sorted(roles))) for dim, roles in zip(dims, around, strict=True)], joints


def _few_orders(colours: list[_Colour]) -> list[Sequence[int]]:
    """Every order of the nodes by colour, unless ties allow many. Small problems then never import igraph."""
    ties = [list(tie) for _, tie in groupby(sorted(range(len(colours)), key=colours.__getitem__), colours.__getitem__)]
    if math.prod([math.factorial(len(tie)) for tie in ties]) > 2 and len(colours) > _FEW_NODES:
        return []
    return [[node for tie in choice for node in tie] for choice in product(*map(permutations, ties))]


def _bliss_graph(colours: list[_Colour], joints: list[_Joint]) -> tuple[Any, list[int]]:
    """An equivalent simple graph and its colours. The nodes come first, then a vertex for each end of a joint."""
    import igraph  # slow to import

    vertices: list[tuple[int, object]] = list(colours)
    links = []
    for ends in joints:
        start = len(vertices)
        for node, role in ends:
            links += [(node, len(vertices)), *((port, len(vertices)) for port in range(start, len(vertices)))]
            vertices.append((-1, role))
    rank = {colour: number for number, colour in enumerate(sorted(set(vertices)))}
    return igraph.GraphBase(len(vertices), links), [rank[colour] for colour in vertices]
