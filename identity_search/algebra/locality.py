"""Where an expansion that ignores a shift of an atom may take a centre for each window or for each group.

Entry i of a rolling variance is the same for any centre, so it can have one of its own, which lies in its window.
Likewise Σ_ij [g[i] = g[j]]·(x[i] − x[j])² is a sum over groups, each of which can have its own.
"""

from collections.abc import Iterator, Sequence

from identity_search.algebra.atoms import Atoms, InGroups, InWindows, Part
from identity_search.algebra.constraints import Region
from identity_search.algebra.orderings import Key, closure, orderings_in
from identity_search.ir.inequalities import Affine
from identity_search.ir.links import Deviation
from identity_search.ops.scan import Span


def local_centre(
    regions: Sequence[Region], label: int, kept: Sequence[int], atoms: Atoms
) -> tuple[int, InWindows | InGroups] | None:
    """The axis of the atom that is cut, and how. `kept` are the axes along which the shift may vary."""
    reads = [(region, nodes) for region in regions for each, nodes in region.edges if each == label]
    axes = range(len(atoms[label].shape))
    places = [{nodes[axis] for _, nodes in reads} for axis in axes]
    mixed = [axis for axis in axes if axis not in kept and (len(places[axis]) > 1 or max(places[axis], default=0) >= 0)]
    if len(mixed) != 1 or not reads or atoms[label].symmetric:
        return None
    [axis] = mixed
    on_axis = [(region, nodes[axis]) for region, nodes in reads]
    kind = _windows(on_axis, atoms) or _groups(on_axis, atoms[label].shape[axis], atoms)
    return kind and (axis, kind)


def _windows(reads: Sequence[tuple[Region, int]], atoms: Atoms) -> InWindows | None:
    """If each read is of one entry beside a free node, or runs over the same window that slides with that node."""
    found: set[InWindows] = set()
    for region, node in reads:
        forms = [form for form in region.forms if node in form.terms and len(form.terms) > 1]
        if node < 0 or any(node in form.terms and _free_partner(form, node) for form in region.equations):
            continue
        lows = [-form.offset for form in forms if form.terms[node] > 0]
        highs = [form.offset + 1 for form in forms if form.terms[node] < 0]
        partners = {_free_partner(form, node) for form in forms}
        if len(lows) != 1 or len(highs) != 1 or len(partners) != 1 or not (free := partners.pop()):
            return None
        if any(node in nodes and _selects(label, atoms) for label, nodes in region.edges):
            return None
        found.add(InWindows(free, Span(lows[0], highs[0])))
    return found.pop() if len(found) == 1 else None


def _free_partner(form: Affine, node: int) -> int | None:
    """The free node that the form takes the distance of this one from."""
    others = [each for each in form.terms if each != node and isinstance(each, int) and each < 0]
    return others[0] if others and sorted(form.terms.values()) == [-1, 1] else None


def _selects(label: int, atoms: Atoms) -> bool:
    """Whether it is a mask or a link, under which an entry of the window may have no part in the sum."""
    definition = atoms.definitions.get(label)
    if isinstance(definition, Part):
        return definition.node.is_condition
    return atoms.link(label) is not None and not isinstance(definition, Deviation)


def _groups(reads: Sequence[tuple[Region, int]], dim: int, atoms: Atoms) -> InGroups | None:
    """By every key that keeps each diagram within one group."""
    facts = (fact for region, _ in reads for fact in orderings_in(atoms, region.edges)[0] if fact.sign == "==")
    keys = sorted({key for fact in facts for key, _ in (fact.low, fact.high) if atoms[key].shape == (dim,)})
    pairs = tuple((key, other) for key in keys if (other := _other_side(key, reads, dim, atoms)) is not None)
    return InGroups(pairs) if pairs else None


def _other_side(key: int, reads: Sequence[tuple[Region, int]], dim: int, atoms: Atoms) -> int | None:
    """The key at a free node that this key equals at every read. Or itself, if each diagram sums over one group."""
    classes = [set(_equal_keys((key, (node,)), region, atoms)) for region, node in reads]
    anchors = [label for label, nodes in set.intersection(*classes) if len(nodes) == 1 and nodes[0] < 0]
    if anchors:
        return min(anchors)
    if any(label >= 0 and atoms[label].centered for region, _ in reads for label, _ in region.edges):
        return None  # its sum over all groups has been dropped, and that of one group is not 0
    for (region, _), equal in zip(reads, classes, strict=True):
        is_whole = all((key, (node,)) in equal for node, own in region.dims.items() if node >= 0 and own == dim)
        if not is_whole or any(node < 0 for _, nodes in equal for node in nodes):
            return None
    return key


def _equal_keys(key: Key, region: Region, atoms: Atoms) -> Iterator[Key]:
    yield key
    facts = [fact for fact in orderings_in(atoms, region.edges)[0] if fact.sign == "=="]
    yield from (high for low, high in closure(facts) if low == key)
