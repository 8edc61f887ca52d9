import itertools
import random

import pytest

from identity_search.ir.diagram import canonical_diagram
from identity_search.ir.signature import Signature

INPUTS = Signature.parse(["A[n,n]", "S[n,n] symmetric", "x[n]", "T[n,n,n]"]).inputs


def random_graph(rng, nodes, edges):
    labels = rng.choices(range(4), weights=[6, 6, 1, 1], k=edges)
    return [(label, tuple(rng.randrange(-1, nodes) for _ in INPUTS[label].shape)) for label in labels]


def renamed(edges, permutation):
    moved = [(label, tuple(permutation[n] if n >= 0 else n for n in nodes)) for label, nodes in edges]
    return sorted((label, tuple(sorted(nodes)) if label == 1 else nodes) for label, nodes in moved)


def test_forms_are_equal_exactly_when_graphs_are_isomorphic():
    rng = random.Random(0)
    by_form, by_brute_force = {}, {}
    for number in range(3000):
        edges = random_graph(rng, 4, rng.randint(2, 4))
        smallest = tuple(min(renamed(edges, p) for p in itertools.permutations(range(4))))
        form = canonical_diagram(INPUTS, [0] * 4, edges)
        assert by_form.setdefault(form, number) == by_brute_force.setdefault(smallest, number)


@pytest.mark.parametrize("label", [0, 1])
def test_regular_graphs_keep_their_form_under_renaming(label):
    rng = random.Random(1)
    for _ in range(100):
        edges = [(label, (a, b)) for _ in range(2) for a, b in enumerate(rng.sample(range(9), 9))]
        assert canonical_diagram(INPUTS, [0] * 9, edges) == canonical_diagram(
            INPUTS, [0] * 9, renamed(edges, rng.sample(range(9), 9))
        )


def test_properties_reduce():
    inputs = Signature.parse(["H[n,n] hollow binary", "c[n] centered"]).inputs
    assert canonical_diagram(inputs, [0], [(0, (0, 0))]) is None
    assert canonical_diagram(inputs, [0], [(1, (0,))]) is None
    assert canonical_diagram(inputs, [0], [(1, (0,)), (1, (0,))]) is not None
    assert canonical_diagram(inputs, [0, 0], [(0, (0, 1))] * 2) == canonical_diagram(inputs, [0, 0], [(0, (1, 0))])
