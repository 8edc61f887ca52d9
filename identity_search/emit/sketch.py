"""Where the boxes of an expression tree go, and the dots and lines of a diagram. `drawing` puts them on paper."""

import math
from collections import Counter
from typing import NamedTuple

import networkx as nx
import numpy as np

from identity_search.ir.diagram import Diagram, Edge, flatten_pieces
from identity_search.notation.maths import ENTRYWISE, Math
from identity_search.notation.plain import operator, plain

MOST_BOXES = 45
MOST_BRANCHES = 6
DEEPEST = 8
SHORT = 9
"""A part of this size is one box."""
LONGEST_LABEL = 44
GAP = 0.7
MOST_SPRUNG = 14
"""A piece with more nodes is laid on a circle."""

Spot = tuple[float, float]


class Label(NamedTuple):
    label: str
    x: float
    """Its centre, in characters from the left."""
    depth: int
    parent: int | None
    is_leaf: bool


def boxes(root: Math) -> list[Label]:
    """The top of the tree, breadth first; what does not fit is left as text."""
    labels, depths, queue = [""], [0], [(0, root)]
    children: list[list[int]] = [[]]
    for number, node in queue:
        label, parts = _label_and_operands(node)
        shown = parts if len(parts) <= MOST_BRANCHES else parts[: MOST_BRANCHES - 1]
        is_short = node.size <= SHORT and node.kind != "big" and number > 0
        if not parts or is_short or depths[number] == DEEPEST or len(labels) + len(shown) > MOST_BOXES:
            labels[number] = _truncate(plain(node), LONGEST_LABEL // 2)
            continue
        labels[number] = _truncate(label, LONGEST_LABEL)
        queue += enumerate(shown, len(labels))
        added = [""] * len(shown)
        if len(shown) < len(parts):
            added.append(f"{len(parts) - len(shown):,} more")
        children[number] = list(range(len(labels), len(labels) + len(added)))
        labels += added
        depths += [depths[number] + 1] * len(added)
        children += [[] for _ in added]

    widths = [len(label) + 3.0 for label in labels]
    for number in reversed(range(len(labels))):
        widths[number] = max(widths[number], sum(widths[child] for child in children[number]))
    placed = {0: Label(labels[0], widths[0] / 2, 0, None, not children[0])}
    for number, below in enumerate(children):
        left = placed[number].x - sum(widths[child] for child in below) / 2
        for child in below:
            placed[child] = Label(labels[child], left + widths[child] / 2, depths[child], number, not children[child])
            left += widths[child]
    return list(placed.values())


def _label_and_operands(node: Math) -> tuple[str, tuple[Math, ...]]:
    """The label of an operation, and its operands."""
    match node.kind, node.parts:
        case "big", [body, *_]:
            return operator(node), (body,)
        case "power", [Math(kind="norm", parts=inside), exponent]:
            return plain(Math("power", (Math("symbol", text="‖·‖"), exponent))), inside
        case "power", [base, exponent] if base.parts:
            mark = node.text if node.text == ENTRYWISE and exponent.kind == "number" else ""
            return plain(Math("power", (Math("symbol", text="(·)"), exponent), mark)), (base,)
        case "ratio", [top, bottom, body]:
            return f"× {plain(Math('ratio', (top, bottom)))}", (body,)
        case "indexed", [Math(kind="fence", parts=inside), *ranges]:
            return "for " + ", ".join(map(plain, ranges)), inside
        case "fence", [Math(kind="infix", text=",", parts=items)]:
            return f"{node.text[0]}·, ·{node.text[1]}", items
        case "cases", [value, condition, otherwise]:
            return f"if {plain(condition)}", (value, otherwise)
        case "fence", [inside] if node.text != "[]":
            return f"{node.text[0]}·{node.text[1]}", (inside,)
        case "call", arguments:
            return node.text, arguments
    signs = {"add": "+", "minus": "−", "times": "×", "matmul": "@", "entrywise": "∘", "ratio": "÷", "transposed": "ᵀ"}
    return (signs[node.kind], node.parts) if node.kind in signs else ("", ())


def _truncate(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - 1] + "…"


class Layout(NamedTuple):
    dims: list[int]
    """Of the summed nodes."""
    edges: Counter[Edge]
    nodes: dict[int, Spot]
    """Neighbours are about 1 apart."""


def layout(diagram: Diagram, free: int) -> Layout:
    """The connected parts in rows, each lying along its long axis."""
    dims, edges = flatten_pieces(diagram)
    graph = nx.Graph()
    graph.add_nodes_from([*(~axis for axis in range(free)), *range(len(dims))])
    for _, nodes in edges:
        graph.add_edges_from((a, b) for a in nodes for b in nodes if a < b)
    parts = []
    for component in nx.connected_components(graph):
        order = list(nx.dfs_preorder_nodes(graph, min(component, key=lambda node: (graph.degree[node], node))))
        points = _spread(graph.subgraph(order), order)
        parts.append((order, points - points.min(0), np.ptp(points, axis=0) + GAP))
    widest = max(4.0, math.sqrt(2 * sum(extent.prod() for _, _, extent in parts)))
    places: dict[int, Spot] = {}
    left = top = bottom = 0.0
    for order, points, (width, height) in parts:
        if left and left + width > widest:
            left, top = 0.0, bottom
        places.update({node: (left + x, top + y) for node, (x, y) in zip(order, points, strict=True)})
        left, bottom = left + width, max(bottom, top + height)
    return Layout(dims, Counter(edges), places)


def _spread(graph: "nx.Graph", order: list[int]) -> np.ndarray:
    angles = np.arange(len(order)) * 1.7 * math.pi / len(order)  # with a gap, so that a path stays open
    points = np.column_stack([np.cos(angles), np.sin(angles)])
    if len(order) == 1:
        return np.zeros((1, 2))
    if len(order) <= MOST_SPRUNG:
        sprung = nx.spring_layout(graph, pos=dict(zip(order, points, strict=True)), iterations=200, seed=0)
        points = np.array([sprung[node] for node in order])
        points = (points - points.mean(0)) @ np.linalg.svd(points - points.mean(0))[2].T
        points[:, 0] *= 1 if points[0, 0] <= 0 else -1
    at = dict(zip(order, points, strict=True))
    return np.asarray(points / np.median([math.dist(at[a], at[b]) for a, b in graph.edges]))
