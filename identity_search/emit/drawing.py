"""An answer as a picture: the slow tree beside the fast one, and below them a diagram for each term."""

import io
import math
import warnings
from collections import defaultdict
from itertools import islice

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Circle, FancyArrowPatch

from identity_search.emit import facts
from identity_search.emit.maths.fast.naming import abbreviate, needed_by
from identity_search.emit.maths.slow.slow_side import slow_side
from identity_search.emit.sketch import Label, Layout, Spot, boxes, layout
from identity_search.ir.answer import Answer, Term
from identity_search.ir.diagram import EQUAL, expand_terms
from identity_search.ir.graph import postorder
from identity_search.ir.length import MAX_DIMS
from identity_search.ir.signature import Signature
from identity_search.ir.tree import is_of_rules
from identity_search.notation import maths
from identity_search.notation.lines import Token, break_lines
from identity_search.notation.plain import plain
from identity_search.notation.weights import RELATIONS, describe_weight, free_indices
from identity_search.plan.stored_entries import cost_of

MOST_TERMS = 12
MOST_DEFINITIONS = 12
MOST_EDGES = 200
"""More would merge into a ring, and take seconds to draw."""
MOST_LABELLED = 24
"""A diagram with more edges is drawn without their names."""

CHARACTER, LEVEL, LINE, CELL, MARGIN = 0.075, 0.5, 0.2, (2.6, 1.9), 0.3
"""In inches."""
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7f7f7f", "#000000")
_STYLE = {
    "font.family": ["DejaVu Sans", "STIXGeneral"],
    "font.size": 9,
    "text.parse_math": False,
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "identity-search",
}


def draw(answer: Answer, format: str) -> bytes:
    """The contents of an `svg` or a `png` file."""
    data = io.BytesIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a name in a script that the fonts lack
        _figure(answer).savefig(data, format=format, dpi=130, metadata={"Date": None} if format == "svg" else None)
    return data.getvalue()


def _figure(answer: Answer) -> Figure:
    """One set of axes, measured in inches from the top left."""
    signature, formula = answer.shown_signature, abbreviate(answer)
    figure = Figure()
    page = figure.add_axes((0, 0, 1, 1))
    page.set_axis_off()

    before = f": {answer.source.cost.big_o(signature)}" if answer.source.cost else ""
    after = cost_of(signature, answer.program).big_o(signature)
    value, axes = formula.results[0]
    entry = ", result 0" if answer.others else ""
    if axes:
        entry += f", entry [{','.join(map(plain, axes))}]"
    fast = "Fast" if answer.source.taylor is None else f"Taylor approximation to order {answer.source.taylor}"
    middle, low = _tree(page, f"Slow{before}", boxes(slow_side(answer, axes)), MARGIN, "#fde8d8")
    page.text(middle + 0.3, 0.9, "=" if answer.source.taylor is None else "≈", size=20, ha="center", va="center")
    tree = boxes(value)
    width, lower = _tree(page, f"{fast}: {after}{entry}", tree, middle + 0.6, "#dcefe4")
    width = max(width, MARGIN + 3 * CELL[0])

    valid = ", ".join(map(plain, facts.conditions(answer)))
    caption = [facts.title(answer), *signature.declarations, valid, answer.evidence]
    y = _paragraph(page, [each for each in caption if each], max(low, lower), width)
    needed = needed_by(" ".join(box.label for box in tree), formula.definitions)
    defined = [f"{plain(left)} = {plain(right)}" for left, right in needed[:MOST_DEFINITIONS]]
    if hidden := len(needed) - len(defined):
        defined.append(f"and {hidden:,} more")
    y = _paragraph(page, defined, y, width) + LINE
    height = _terms(page, answer, y, width) + MARGIN

    figure.set_size_inches(width + MARGIN, height)
    page.set(xlim=(0, width + MARGIN), ylim=(height, 0))
    return figure


def _tree(page: Axes, heading: str, tree: list[Label], left: float, colour: str) -> Spot:
    """Returns its bottom right corner."""
    width = max(2 * tree[0].x * CHARACTER, len(heading) * 1.4 * CHARACTER)
    page.text(left + width / 2, 0.4, heading, size=11, weight="bold", ha="center")
    points = [(left + width / 2 + (box.x - tree[0].x) * CHARACTER, 0.9 + box.depth * LEVEL) for box in tree]
    for box, point in zip(tree, points, strict=True):
        if box.parent is not None:
            _line(page, points[box.parent], point, "#999999")
        frame = {"boxstyle": "round,pad=0.3", "facecolor": "white" if box.is_leaf else colour, "edgecolor": "#777777"}
        page.text(*point, _printable(box.label), ha="center", va="center", bbox=frame)
    return left + width, max(y for _, y in points) + LEVEL


def _printable(text: str) -> str:
    """In the fonts that come with matplotlib, the bold 1 looks like an I."""
    return facts.one_line(text).replace("𝟏", "𝟙")


def _paragraph(page: Axes, items: list[str], y: float, width: float) -> float:
    words = ";  ".join(items).split(" ") if items else []
    room = width / CHARACTER
    for line in break_lines([Token(" " + word, 1 + len(word), 4 * bool(word)) for word in words], room, room)[:12]:
        page.text(MARGIN, y, _printable(line), va="center")
        y += LINE
    return y


def _terms(page: Axes, answer: Answer, y: float, width: float) -> float:
    """Returns where they end."""
    signature = answer.shown_signature
    drawn = list(islice(filter(_has_diagram, answer.terms), MOST_TERMS))
    terms = list(expand_terms(signature.inputs, drawn).items())
    if not terms:
        return y
    which = "The first " if drawn == list(answer.terms[: len(drawn)]) else ""
    shown = "The terms" if len(drawn) == len(answer.terms) else f"{which}{len(drawn)} of {len(answer.terms):,} terms"
    page.text(MARGIN, y, shown, size=11, weight="bold", va="center")
    key = "A dot is an index, summed unless it is open. A line is an entry of a matrix, from row to column."
    page.text(MARGIN, y + 1.2 * LINE, key, va="center", color="#555555")
    x, y = MARGIN, y + 2.2 * LINE
    for dim, name in enumerate(signature.dims):
        page.add_patch(Circle((x + 0.06, y), 0.06, color=_colour(dim)))
        page.text(x + 0.18, y, f"runs over {name}", va="center", color="#555555")
        x += (len(name) + 15) * CHARACTER
    columns = int((width - MARGIN) / CELL[0] + 1e-9)
    for number, (diagram, weight) in enumerate(terms):
        row, column = divmod(number, columns)
        centre = (MARGIN + (column + 0.5) * CELL[0], y + LINE + (row + 0.55) * CELL[1])
        text = describe_weight(weight, signature)
        text = text if text.startswith("−") else f"+{text}"
        text = text if len(text) <= 36 else text[:35] + "…"
        page.text(centre[0], centre[1] - 0.45 * CELL[1], text, ha="center", va="center")
        _diagram(page, layout(diagram, len(signature.result)), centre, signature)
    return y + LINE + math.ceil(len(terms) / columns) * CELL[1]


def _has_diagram(term: Term) -> bool:
    dims = (dim for tree in postorder(term.factors) for dim in tree.shape)
    is_small = sum(tree.degree for tree in term.factors) <= MOST_EDGES
    return is_small and all(map(is_of_rules, term.factors)) and all(dim < MAX_DIMS for dim in dims)


def _diagram(page: Axes, shape: Layout, centre: Spot, signature: Signature) -> None:
    at = _fit_to_box(shape.nodes, centre)
    is_small = len(shape.edges) <= MOST_LABELLED
    radius = 0.06 if is_small else 0.015
    marks: dict[int | None, list[str]] = defaultdict(list)
    links: dict[frozenset[int], list[tuple[str, tuple[int, ...], bool]]] = defaultdict(list)
    for (label, nodes), repeats in shape.edges.items():
        name = RELATIONS[label] if label < 0 else signature.inputs[label].name
        is_diagonal = len(nodes) > 1 and len(set(nodes)) == 1
        name = f"diag({name})" if is_diagonal else name
        text = plain(maths.power(maths.name(name), repeats)) if is_small else ""
        if len(set(nodes)) < 2:
            marks[nodes[0] if nodes else None].append(text)
        else:
            has_direction = label != EQUAL and (label < 0 or not signature.inputs[label].symmetric)
            links[frozenset(nodes)].append((text, nodes, has_direction and is_small))
    for parallel in links.values():
        for position, (text, nodes, has_direction) in enumerate(parallel):
            offset = position - (len(parallel) - 1) / 2
            if len(nodes) > 2:
                _hub(page, [at[node] for node in nodes], offset, text)
            else:
                _link(
                    page, at[nodes[0]], at[nodes[1]], offset * (1 if nodes[0] < nodes[1] else -1), text, has_direction
                )
    letters = free_indices(signature)
    for node, (x, y) in at.items():
        colour = _colour(shape.dims[node] if node >= 0 else signature.result[~node])
        face = colour if node >= 0 else "white"
        page.add_patch(Circle((x, y), radius if node >= 0 else 0.09, facecolor=face, edgecolor=colour, zorder=4))
        if node < 0:
            page.text(x, y, letters[~node].text, size=8, ha="center", va="center", zorder=5)
        if marks[node]:
            page.text(x, y - 0.12, "·".join(marks[node]), size=8, ha="center", va="bottom", zorder=5)
    if marks[None]:
        page.text(centre[0], centre[1] - 0.35 * CELL[1], "× " + "·".join(marks[None]), ha="center", va="center")


def _colour(dim: int) -> str:
    return _COLOURS[dim % len(_COLOURS)]


def _fit_to_box(nodes: dict[int, Spot], centre: Spot) -> dict[int, Spot]:
    xs, ys = zip(*nodes.values(), strict=True) if nodes else ((0.0,), (0.0,))
    scale = min(0.75, 0.8 * CELL[0] / (max(xs) - min(xs) or 1), 0.55 * CELL[1] / (max(ys) - min(ys) or 1))
    x0, y0 = (max(xs) + min(xs)) / 2, (max(ys) + min(ys)) / 2
    return {node: (centre[0] + (x - x0) * scale, centre[1] + (y - y0) * scale) for node, (x, y) in nodes.items()}


def _link(page: Axes, start: Spot, end: Spot, offset: float, text: str, has_direction: bool) -> None:
    """Parallel entries bend apart, by `offset`."""
    bend, gap = 0.8 * offset, 5 if text else 0
    style = {"arrowstyle": "-|>" if has_direction else "-", "connectionstyle": f"arc3,rad={bend}", "color": "#444444"}
    page.add_patch(FancyArrowPatch(start, end, mutation_scale=8, shrinkA=gap, shrinkB=gap, **style))  # type: ignore[arg-type]
    dx, dy = end[0] - start[0], end[1] - start[1]
    _tag(page, (start[0] + dx / 2 - bend * dy / 2, start[1] + dy / 2 + bend * dx / 2), text)


def _hub(page: Axes, ends: list[Spot], offset: float, text: str) -> None:
    """An entry with three indices: its spokes are numbered by axis."""
    x, y = (sum(values) / len(ends) + 0.25 * offset for values in zip(*ends, strict=True))
    for axis, end in enumerate(ends):
        _line(page, (x, y), end, "#444444")
        page.text(0.4 * x + 0.6 * end[0], 0.4 * y + 0.6 * end[1], str(axis), size=6, color="#555555", va="bottom")
    _tag(page, (x, y), text)


def _tag(page: Axes, point: Spot, text: str) -> None:
    frame = {"boxstyle": "round,pad=0.08", "facecolor": "white", "edgecolor": "none"}
    page.text(*point, text, size=8, ha="center", va="center", bbox=frame)


def _line(page: Axes, start: Spot, end: Spot, colour: str) -> None:
    page.add_line(Line2D(*zip(start, end, strict=True), color=colour, linewidth=0.9, zorder=1))
