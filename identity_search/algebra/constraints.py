"""Linear conditions on positions, as edges: making them, dropping those that others imply, and counting solutions.

Σ_j [j < i]·[j < i + 2] loses its second condition, and then its sum, since it only counts: the result is i.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product

from identity_search.algebra.atoms import Ramp
from identity_search.algebra.ring import Ring, Value, constant
from identity_search.ir.diagram import AT_MOST, EQUAL, LESS, Edge
from identity_search.ir.inequalities import Affine, along, implies, is_impossible
from identity_search.ir.length import Length
from identity_search.ir.links import Constraint, Test, below, nodes_of, on_edge
from identity_search.ir.signature import Atom
from identity_search.ir.weight import Weight


@dataclass(frozen=True)
class Region:
    """A product of edges, summed over the nodes from 0 up, where some forms are not negative and others are zero."""

    dims: Mapping[int, int]
    """Of the summed nodes that are left, and of the free ones."""
    edges: Sequence[Edge]
    inequalities: Sequence[Affine]
    equations: Sequence[Affine]
    weight: Weight

    @property
    def forms(self) -> list[Affine]:
        return [*self.inequalities, *self.equations, *(-form for form in self.equations)]

    def substitute(self, node: int, value: Affine) -> "Region":
        """Without a summed node that no edge touches, and that an equation fixes."""
        inequalities = [form.substitute(node, value) for form in (*self.inequalities, *along(node, self.dims[node]))]
        equations = [form.substitute(node, value) for form in self.equations]
        return replace(self, dims=_without(self.dims, node), inequalities=inequalities, equations=equations)


class Constraints:
    def __init__(self, ring: Ring) -> None:
        self._ring = ring

    def edge(self, form: Affine, test: Test, dims: Mapping[int, int], first: int | None = None) -> Edge:
        """One label serves the same form on any nodes. For `mod`, `first` is the node that wraps."""

        def arrange(form: Affine) -> tuple[tuple[int, ...], Length, tuple[int, ...]]:
            nodes = tuple(sorted(nodes_of(form), key=lambda node: (node != first, form.terms[node], dims[node])))
            return tuple(form.terms[node] for node in nodes), form.offset, nodes

        equivalent = [form] if test == ">=" else [form, -form]
        slopes, offset, nodes = min(map(arrange, equivalent), key=lambda each: each[:2])
        shape = tuple(dims[node] for node in nodes)
        if slopes == (-1, 1) and shape[0] == shape[1] and not offset.slopes:
            usual = {(">=", -1): LESS, (">=", 0): AT_MOST, ("==", 0): EQUAL, ("mod", 0): EQUAL}
            if label := usual.get((test, offset.offset)):
                return label, nodes
        is_symmetric = len(nodes) == 2 and slopes[0] == slopes[1] and shape[0] == shape[1]
        link = Constraint(Affine(dict(enumerate(slopes)), offset), test, shape[0] if test == "mod" else None)
        return self._ring.atoms.label(link, Atom("", shape, is_symmetric, binary=True)), nodes

    def ramp(self, form: Affine, dims: Mapping[int, int]) -> list[tuple[Weight, list[Edge]]]:
        """The value of the form, as summands of a weight and edges. For i + 1, one edge for the array [1, 2, 3, …]."""
        nodes = nodes_of(form)

        def edge(node: int, own: Affine) -> Edge:
            return self._ring.atoms.label(Ramp(own.offset, own.terms[node]), Atom("", (dims[node],))), (node,)

        if len(nodes) == 1:
            return [(Weight.of(1), [edge(nodes[0], form)])]
        slopes = [(Weight.of(form.terms[node]), [edge(node, Affine({node: 1}))]) for node in nodes]
        return [*slopes, (Weight.linear(form.offset), [])]

    def region(self, dims: Sequence[int], edges: Sequence[Edge], free: Mapping[int, int]) -> Region:
        others, forms = [], {">=": list[Affine](), "==": list[Affine]()}
        for label, nodes in edges:
            link = self._ring.atoms.link(label)
            if label in (LESS, AT_MOST):
                forms[">="].append(below(label, nodes))
            elif isinstance(link, Constraint) and link.test != "mod":
                forms[link.test].append(on_edge(link.form, nodes))
            else:
                others.append((label, nodes))
        return Region({**free, **dict(enumerate(dims))}, others, forms[">="], forms["=="], Weight.of(1))

    def value(self, region: Region) -> Value:
        edges, scale = [*region.edges], constant(region.weight)
        edges += [self.edge(form, ">=", region.dims) for form in region.inequalities if form.terms]
        edges += [self.edge(form, "==", region.dims) for form in region.equations if form.terms]
        for form in (form for form in region.forms if not form.terms):
            scale = self._ring.multiply(scale, self._ring.holds(form.offset))
        summed = {node: number for number, node in enumerate(node for node in region.dims if node >= 0)}
        edges = [(label, tuple(summed.get(node, node) for node in nodes)) for label, nodes in edges]
        return self._ring.multiply(self._ring.graph([region.dims[node] for node in summed], edges), scale)

    def simplify(self, region: Region, counts_ranges: bool) -> Value:
        """With no condition that the others imply, and no summed node that conditions alone touch and fix.

        With `counts_ranges`, a node that only runs between two others becomes the length of that range.
        """
        if merged := _merge_twins(region) or self._merge_cyclic_twins(region):
            return self.value(merged)
        pruned = self._drop_implied(region)
        if pruned is None:
            return {}
        touched = {node for _, nodes in pruned.edges for node in nodes}
        bare = [node for node in pruned.dims if node >= 0 and node not in touched]
        for node in bare:
            if solved := self._solve_for(pruned, node, bare):
                return self.simplify(solved, counts_ranges)
        for node in bare:
            if (regions := self._count_range(pruned, node, counts_ranges)) is not None:
                return self._ring.add(*(self.simplify(each, counts_ranges) for each in regions))
        return self.value(pruned)

    def facts(self, region: Region) -> list[Affine]:
        nodes = {node for form in region.forms for node in nodes_of(form)}
        return [*self._ring.known, *(form for node in nodes for form in along(node, region.dims[node]))]

    def _merge_cyclic_twins(self, region: Region) -> Region | None:
        """The same as `_merge_twins`, for j = (t + h) mod n. The node that wraps is the first of its edge."""
        for (_, (label, nodes)), (at, (other, twin)) in combinations(enumerate(region.edges), 2):
            link = self._ring.atoms.link(label) if label == other and nodes[1:] == twin[1:] and nodes[2:] else None
            if isinstance(link, Constraint) and abs(link.form.terms[0]) == 1 and max(nodes[0], twin[0]) >= 0:
                return replace(
                    region, edges=[*region.edges[:at], (EQUAL, (nodes[0], twin[0])), *region.edges[at + 1 :]]
                )
        return None

    def _drop_implied(self, region: Region) -> Region | None:
        """None if the conditions never all hold."""
        facts = self.facts(region)
        self._ring.spend_on_conditions(4 * len(region.forms) * len(facts))
        if is_impossible(facts + region.forms):
            return None
        equations = [form for form in region.equations if form.terms or form.offset]
        inequalities = [_shortest(_divide_by_gcd(form), equations) for form in region.inequalities]
        for form in inequalities:
            if len(form.terms) > 1 and implies([*self._ring.known, *inequalities], -form):
                equations.append(form)
        for listed in (equations, inequalities):
            for form in sorted(listed, key=lambda form: -len(form.terms)):
                listed.remove(form)
                rest = facts + inequalities + equations + [-each for each in equations]
                if not implies(rest, form) or (listed is equations and not implies(rest, -form)):
                    listed.append(form)
        return replace(region, inequalities=inequalities, equations=equations)

    def _solve_for(self, region: Region, node: int, bare: Sequence[int]) -> Region | None:
        """The region without a node that an equation fixes, as j = i + 1 does; or None.

        A loop's own index stays where it only picks slices of longer arrays: nothing outside them is then read.
        """
        own = [form for form in region.forms if node in form.terms]
        for equation in region.equations:
            if abs(slope := equation.terms.get(node, 0)) == 1:
                solved = region.substitute(node, Affine({node: 1}) - equation * slope)
                if len(equation.terms) != 2 or set(equation.terms) <= set(bare):
                    return solved
                is_slicing = all(len(form.terms) == 2 and form not in region.inequalities for form in own)
                pruned = self._drop_implied(solved)
                is_ragged = pruned and any(len(form.terms) == 1 for form in pruned.inequalities)
                if not is_ragged and not (is_slicing and pruned and pruned.equations):
                    return solved
        return None

    def _count_range(self, region: Region, node: int, counts_ranges: bool) -> list[Region] | None:
        own = [form for form in region.inequalities if node in form.terms]
        rest = [form for form in region.inequalities if node not in form.terms]
        if not own or any(node in form.terms for form in region.equations):
            return None
        known = [*self._ring.known, *(f for n in region.dims if n != node for f in along(n, region.dims[n])), *rest]
        for end in along(node, region.dims[node]):
            if not implies(known + own, end):
                own.append(end)
        if sorted(form.terms[node] for form in own) != [-1, 1]:
            return None
        count = own[0] + own[1] + 1
        if count.terms and not counts_ranges:
            return None
        lowered = replace(region, dims=_without(region.dims, node), inequalities=[*rest, count])
        return [
            replace(lowered, edges=[*region.edges, *edges], weight=region.weight * weight)
            for weight, edges in self.ramp(count, region.dims)
            if weight
        ]


def _merge_twins(region: Region) -> Region | None:
    """With j = l in place of l = t + h, beside j = t + h. So the factors of x[t + h]**3 lie on one node."""
    lags = [form for form in region.equations if len(form.terms) > 2]
    for (first, second), sign in product(combinations(lags, 2), (1, -1)):
        gap = first + second * sign
        nodes = nodes_of(gap)
        is_equality = not gap.offset and sorted(gap.terms.values()) == [-1, 1]
        if is_equality and max(nodes) >= 0 and region.dims[nodes[0]] == region.dims[nodes[1]]:
            return replace(region, equations=[gap if form is second else form for form in region.equations])
    return None


def _without(dims: Mapping[int, int], gone: int) -> dict[int, int]:
    return {node: dim for node, dim in dims.items() if node != gone}


def _divide_by_gcd(form: Affine) -> Affine:
    """An inequality divided by the common factor of its slopes."""
    divisor = math.gcd(*form.terms.values(), *form.offset.slopes)
    if divisor < 2:
        return form
    offset = replace(form.offset, slopes=tuple(slope // divisor for slope in form.offset.slopes))
    return Affine(
        {node: slope // divisor for node, slope in form.terms.items()}, replace(offset, offset=offset.offset // divisor)
    )


def _shortest(form: Affine, equations: Sequence[Affine]) -> Affine:
    """The same where the equations hold, on as few nodes as one of them allows: a bound on i − j is one on the lag."""
    others = [form + equation * sign for equation in equations if len(equation.terms) > 2 for sign in (1, -1)]
    return min([form, *others], key=lambda each: len(each.terms))
