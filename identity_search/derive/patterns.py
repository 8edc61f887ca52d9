"""Where comparisons form a cycle, the search looks for a sum of trees that equals them, and the algebra proves it.

The count of i < j < l with x[i] < x[l] < x[j] is a triangle, which takes n² steps. No expansion shows that it is also
a difference of trees, each of which takes n·log n. Even-Zohar and Leng count permutation patterns in this way.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress

from identity_search.algebra.normal_form import PROOF_EFFORT
from identity_search.algebra.ring import NoNormalForm, Ring, Value, constant
from identity_search.algebra.total_orders import is_zero_in_every_order
from identity_search.derive.comparisons import MAX_ORDERS_APPLIED, Comparisons
from identity_search.derive.form import Setting
from identity_search.errors import NotFound
from identity_search.ir.answer import Term
from identity_search.ir.diagram import AT_MOST, LESS, Diagram, flatten_pieces, labels_of, merged_nodes
from identity_search.ir.length import MAX_DIMS
from identity_search.ir.links import Ordering
from identity_search.ir.signature import Shape, Sizes
from identity_search.ir.target import Mismatch
from identity_search.ir.weight import Weight
from identity_search.ops.grammar import Grammar
from identity_search.search.sampler import OutOfEffort
from identity_search.search.scheduler import Effort, Problem, Scheduler
from identity_search.search.scorer import Naive

EFFORT = Effort(candidates=200_000, terms=3000, sampling=5.0)
"""A second or two. That is enough for 4 points with two keys and ties, and for 5 with no ties."""
_MOST_POINTS = 6
"""The proof tries every order of the points: for seven, that takes minutes."""
_PROOF_EFFORT = 10 * PROOF_EFFORT
"""A fit is almost surely right and lowers the order of cost, so its proof is worth more than a guess."""


class PatternSearch:
    def __init__(self, grammar: Grammar, primes: Iterator[int], seed: int, is_required: bool = False) -> None:
        """With `is_required`, it also searches where the diagrams are trees already."""
        self.grammar, self.is_required = grammar, is_required
        self.candidates = 0
        self._primes, self._seed = primes, seed

    def remove_cycles(self, value: Value, shape: Shape, ring: Ring, setting: Setting) -> Value | None:
        """The same value with no cycle, proved. None if none was found within a fixed amount of work."""
        groups: dict[tuple[int, ...], Value] = defaultdict(dict)
        total: Value = {}
        for diagram, coefficient in value.items():
            if _is_pattern(diagram, shape, ring):
                factors = (
                    label for label, _ in flatten_pieces(diagram)[1] if label >= 0 and not ring.atoms.link(label)
                )
                groups[tuple(sorted(factors))][diagram] = coefficient
            elif has_cycle({diagram: 1}, ring):
                return None
            else:
                total[diagram] = coefficient
        is_changed = False
        for group in groups.values():
            is_comparing = any(map(ring.atoms.link, labels_of(group)))
            if is_comparing and (self.is_required or has_cycle(group, ring)):
                if (found := self._search_group(group, shape, ring, setting)) is None:
                    return None
                group, is_changed = found, True
            ring.add_to(total, group)
        return total if is_changed else None

    def _search_group(self, value: Value, shape: Shape, ring: Ring, setting: Setting) -> Value | None:
        """For diagrams that have the same atoms as factors."""
        common = Weight.common(map(Weight.of, value.values()))
        value = ring.multiply(value, constant(common**-1))
        comparisons = Comparisons(value, shape, ring, setting, self.grammar.relations)
        if (target := comparisons.target()) is None:
            return None

        def accept(terms: list[Term], fitted: Sizes) -> Value:
            found = comparisons.restore_atoms(terms)
            prover = Ring(ring.atoms, setting.budget, _PROOF_EFFORT)
            with setting.budget.phase("algebra"):
                if not is_zero_in_every_order(ring.subtract(value, found), shape, prover):
                    raise Mismatch(tuple(size + 1 for size in fitted))
            return ring.multiply(found, constant(common))

        problem = Problem(
            target, self.grammar, Naive(), setting.typical, self._seed, is_grammar_binding=True, price=comparisons.price
        )
        scheduler, found = Scheduler(problem, self._primes, accept, setting.budget), None
        with suppress(OutOfEffort, NotFound, NoNormalForm):
            found = scheduler.run(EFFORT)
        setting.budget.tick()
        self.candidates += scheduler.candidates
        return found


def has_cycle(value: Value, ring: Ring) -> bool:
    """Whether the comparisons of some diagram form a cycle, or put more orders on two nodes than a routine applies."""
    for diagram in value:
        orders: Counter[frozenset[int]] = Counter()
        for label, nodes in flatten_pieces(diagram)[1]:
            link = ring.atoms.link(label)
            if (label in (LESS, AT_MOST) or isinstance(link, Ordering)) and len(set(nodes)) == 2:
                orders[frozenset(nodes)] += not (isinstance(link, Ordering) and link.sign == "==")
        is_forest = len(merged_nodes(map(tuple, orders))) == len(orders)
        if not is_forest or max(orders.values(), default=0) > MAX_ORDERS_APPLIED:
            return True
    return False


def _is_pattern(diagram: Diagram, shape: Shape, ring: Ring) -> bool:
    """Whether it has only a few nodes, atoms with at most one axis, and comparisons of positions or of vectors."""
    atoms = ring.atoms

    def is_known(label: int) -> bool:
        if isinstance(link := atoms.link(label), Ordering):
            return len(atoms[link.left].shape) == len(atoms[link.right].shape) == 1
        return label in (LESS, AT_MOST) or (label >= 0 and not link and len(atoms[label].shape) <= 1)

    dims, edges = flatten_pieces(diagram)
    is_small = len(shape) <= 1 and len(shape) + len(dims) <= _MOST_POINTS
    return is_small and all(dim < MAX_DIMS for dim in (*dims, *shape)) and all(is_known(label) for label, _ in edges)
