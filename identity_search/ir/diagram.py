"""Diagrams: indices are nodes, and entries of atoms are edges. Trees with the same diagram are equal.

A node numbered from 0 up is summed over, within its piece. A negative node is free: `~axis` is that axis of the
result. An edge's label is the place of an atom in a list that begins with the inputs or, if negative, a relation
between its nodes.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, reduce
from itertools import groupby, permutations, product
from operator import or_
from typing import Any, NamedTuple, TypeAlias

from identity_search.ir.signature import Atom, Shape
from identity_search.ir.tree import Tree
from identity_search.ir.weight import Weight

EQUAL = -1
LESS = -2
AT_MOST = -3
"""Labels below this one are for callers' own markers, which `canonical_diagram` treats as plain directed edges."""

Edge: TypeAlias = tuple[int, tuple[int, ...]]


class Piece(NamedTuple):
    """Edges joined through summed nodes, canonically numbered. An edge with no summed node is a piece by itself."""

    dims: Shape
    """The dimension of each summed node."""
    edges: tuple[Edge, ...]


Diagram: TypeAlias = tuple[Piece, ...]
"""A sorted product of pieces. Free nodes that are equal appear as the highest of them, plus EQUAL edges from it."""
Expansion: TypeAlias = dict[Diagram, Weight]

_FEW_NODES = 5
"""Up to here, trying the orders of the nodes is quick, and small problems need not wait for igraph to load."""


def canonical_diagram(
    atoms: Sequence[Atom], dims: Sequence[int], edges: Iterable[Edge]
) -> tuple[Shape, Diagram] | None:
    """The canonical form of a sum of a product, or None if it is zero.

    The first part holds the dimensions of the summed nodes that no edge touches: their sizes multiply the diagram.
    """
    listed = list(edges)
    merged = merged_nodes([nodes for label, nodes in listed if label == EQUAL])
    summed = [node for node in range(len(dims)) if node not in merged]
    number = {node: place for place, node in enumerate(summed)}
    number.update({node: number.get(root, root) for node, root in merged.items()})
    kept: list[Edge] = [(EQUAL, (root, node)) for node, root in merged.items() if node < 0]
    once: set[Edge] = set()
    centred = []
    for label, nodes in listed:
        if label == EQUAL:
            continue
        if merged:
            nodes = tuple(map(number.get, nodes, nodes))
        if label >= 0:
            declared = atoms[label]
            if declared.hollow and nodes[0] == nodes[1]:
                return None
            if declared.symmetric and nodes[0] > nodes[1]:
                nodes = nodes[::-1]
            if declared.centered and nodes[0] >= 0:
                centred.append(nodes[0])
            idempotent = declared.binary
        elif (idempotent := label >= AT_MOST) and nodes[0] == nodes[1]:
            if label == LESS:
                return None
            continue
        (once.add if idempotent else kept.append)((label, nodes))
    kept += once
    if any(sum(nodes.count(node) for _, nodes in kept) == 1 for node in set(centred)):
        return None
    return _in_pieces(tuple([dims[node] for node in summed]), sorted(kept), _symmetric_labels(atoms))


def node_dims(summed: Iterable[int], shape: Shape) -> dict[int, int]:
    """The dimension of each node, from those of the summed nodes and the shape of the result."""
    return dict(enumerate(summed)) | {~axis: dim for axis, dim in enumerate(shape)}


def labels_of(diagrams: Iterable[Diagram]) -> set[int]:
    return {label for diagram in diagrams for piece in diagram for label, _ in piece.edges}


def flatten_pieces(pieces: Iterable[Piece]) -> tuple[list[int], list[Edge]]:
    """The pieces as one graph, with their summed nodes numbered in sequence: the arguments of `canonical_diagram`."""
    dims: list[int] = []
    edges: list[Edge] = []
    for piece in pieces:
        start = len(dims)
        dims += piece.dims
        edges += [_shift_nodes(edge, start) for edge in piece.edges] if start else piece.edges
    return dims, edges


def symmetries(atoms: Sequence[Atom], piece: Piece) -> list[list[int]]:
    """Generators of the group that maps a piece to itself, each as the image of every summed node."""
    undirected = _symmetric_labels(atoms)
    if len(piece.dims) <= _FEW_NODES:
        orders = _orders(*piece, undirected)
        images = ([image for _, image in sorted(zip(orders[0], order, strict=True))] for order in orders[1:])
        return [image for image in images if _renumber_nodes(piece.edges, image, undirected) == piece.edges]
    graph, colours = _bliss_graph(*piece, undirected)
    return [image[: len(piece.dims)] for image in graph.automorphism_group(color=colours)]


def tree_diagrams(atoms: Sequence[Atom], trees: Sequence[Tree]) -> dict[Tree, tuple[Shape, Diagram] | None]:
    """What `canonical_diagram` gives for each tree."""
    return {tree: canonical_diagram(atoms, *_graph(tree)) for tree in dict.fromkeys(trees)}


def expand_terms(atoms: Sequence[Atom], terms: Iterable[tuple[Weight, Sequence[Tree]]]) -> Expansion:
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


@lru_cache(maxsize=1 << 14)
def _shift_nodes(edge: Edge, start: int) -> Edge:
    return edge[0], tuple([node + start if node >= 0 else node for node in edge[1]])


def _symmetric_labels(atoms: Sequence[Atom]) -> tuple[int, ...]:
    return tuple([position for position, declared in enumerate(atoms) if declared.symmetric])


def _is_flag(atoms: Sequence[Atom], label: int) -> bool:
    return label >= 0 and atoms[label].binary


def _graph(root: Tree) -> tuple[list[int], list[Edge]]:
    """A tree as arguments of `canonical_diagram`. From the root down, so that each edge is made only once."""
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


def members(mask: int) -> Iterator[int]:
    """The nodes in a set that is held as a bit mask."""
    while mask:
        low = mask & -mask
        yield low.bit_length() - 1
        mask ^= low


def _in_pieces(dims: Shape, edges: list[Edge], undirected: tuple[int, ...]) -> tuple[Shape, Diagram]:
    """The dimensions of the nodes that no edge touches, and the connected components. A set of nodes is a bit mask."""
    masks = [_mask(nodes) for _, nodes in edges]
    components, unreached = [], set(masks) - {0}
    while unreached:
        component = unreached.pop()
        while touching := [mask for mask in unreached if mask & component]:
            component = reduce(or_, touching, component)
            unreached.difference_update(touching)
        components.append(component)
    if components == [(1 << len(dims)) - 1] and all(masks):
        return (), (_canonical(dims, tuple(edges), undirected),)
    pieces = [Piece((), (edge,)) for edge, mask in zip(edges, masks, strict=True) if not mask]
    for component in components:
        nodes = list(members(component))
        own = [edge for edge, mask in zip(edges, masks, strict=True) if mask & component]
        pieces.append(_canonical(tuple([dims[node] for node in nodes]), _renumber_nodes(own, nodes, ()), undirected))
    untouched = members((1 << len(dims)) - 1 - sum(components))
    return tuple(sorted([dims[node] for node in untouched])), tuple(sorted(pieces))


@lru_cache(maxsize=1 << 14)
def _mask(nodes: tuple[int, ...]) -> int:
    return sum({1 << node for node in nodes if node >= 0})


@lru_cache(maxsize=1 << 11)
def _canonical(dims: Shape, edges: tuple[Edge, ...], undirected: tuple[int, ...]) -> Piece:
    if len(dims) <= _FEW_NODES:
        orders = _orders(dims, edges, undirected)
    else:
        graph, colours = _bliss_graph(dims, edges, undirected)
        orders = [[vertex for vertex in graph.canonical_permutation(color=colours) if vertex < len(dims)]]
    least = min([_renumber_nodes(edges, order, undirected) for order in orders])
    return _piece(tuple([dims[node] for node in orders[0]]), least)


@lru_cache(maxsize=1 << 16)
def _piece(dims: Shape, edges: tuple[Edge, ...]) -> Piece:
    """Equal pieces and edges are the same object, so that they take little memory and compare at once."""
    return Piece(dims, tuple(map(_edge, edges)))


@lru_cache(maxsize=1 << 14)
def _edge(edge: Edge) -> Edge:
    return edge


def _renumber_nodes(edges: Sequence[Edge], order: Sequence[int], undirected: tuple[int, ...]) -> tuple[Edge, ...]:
    number = {node: position for position, node in enumerate(order)}.get
    renamed = [(label, tuple(map(number, nodes, nodes))) for label, nodes in edges]
    if undirected:
        renamed = [(label, tuple(sorted(nodes)) if label in undirected else nodes) for label, nodes in renamed]
    return tuple(sorted(renamed))


def _orders(dims: Shape, edges: tuple[Edge, ...], undirected: tuple[int, ...]) -> list[list[int]]:
    """Every order of the nodes that sorts them by their dimensions and the roles that they have in edges."""
    roles: list[list[str]] = [[] for _ in dims]
    for edge in edges:
        for node, role in _roles(edge, undirected):
            roles[node].append(role)
    colour = [(dim, sorted(each)) for dim, each in zip(dims, roles, strict=True)].__getitem__
    ties = [list(tie) for _, tie in groupby(sorted(range(len(dims)), key=colour), colour)]
    return [[node for tie in choice for node in tie] for choice in product(*map(permutations, ties))]


@lru_cache(maxsize=1 << 14)
def _roles(edge: Edge, undirected: tuple[int, ...]) -> list[tuple[int, str]]:
    """How each summed node sees the edge: its label, and its ends as 1 (itself), 0 (another) or a free node.

    A role is a string, since that is quick to compare and to hash.
    """
    label, ends = edge
    views = {node: [1 if end == node else min(end, 0) for end in ends] for node in ends if node >= 0}
    return [(node, str((label, sorted(view) if label in undirected else view))) for node, view in views.items()]


def _bliss_graph(dims: Shape, edges: tuple[Edge, ...], undirected: tuple[int, ...]) -> tuple[Any, list[int]]:
    """An equivalent directed graph and its colours. The nodes come first."""
    import igraph  # slow to import

    vertices = list(map(str, dims))
    links: list[tuple[int, int]] = []
    for edge, copies in Counter(edges).items():
        more_vertices, more_links = _gadget(edge, copies, len(vertices), undirected)
        vertices += more_vertices
        links += more_links
    rank = {colour: number for number, colour in enumerate(sorted(set(vertices)))}
    return igraph.GraphBase(len(vertices), links, directed=True), [rank[colour] for colour in vertices]


@lru_cache(maxsize=1 << 14)
def _gadget(
    edge: Edge, copies: int, start: int, undirected: tuple[int, ...]
) -> tuple[list[str], list[tuple[int, int]]]:
    """New vertices from `start` on, coloured by roles, and their arcs. The fewer they are, the quicker BLISS is."""
    ends = sorted(_roles(edge, undirected), key=lambda end: end[1])
    colours = [f"{role} * {copies}" for _, role in ends]
    if len(ends) == 2 and colours[0] != colours[1]:
        return [" to ".join(colours)], [(ends[0][0], start), (start, ends[1][0])]
    ports = range(start, start + len(ends))
    return colours, [*((node, port) for (node, _), port in zip(ends, ports, strict=True)), *permutations(ports, 2)]
