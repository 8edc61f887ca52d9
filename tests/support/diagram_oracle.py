"""The value of an expansion by plain loops, and random formulas that are rich in what the algebra has to undo."""

import itertools
import math

import numpy as np

from identity_search.ir.diagram import EQUAL
from identity_search.ir.signature import extents


def expansion_value(expansion, signature, arrays, sizes):
    def edge_value(label, places):
        return int(places[0] == places[1]) if label == EQUAL else np.asarray(arrays[label], dtype=object)[places]

    def piece_value(piece, entry):
        return sum(
            math.prod(edge_value(label, tuple(at[n] if n >= 0 else entry[~n] for n in ns)) for label, ns in piece.edges)
            for at in itertools.product(*(range(sizes[dim]) for dim in piece.dims))
        )

    weights = {diagram: weight.at(sizes) for diagram, weight in expansion.items()}
    result = np.zeros(extents(signature.result, sizes), dtype=object)
    for entry in np.ndindex(result.shape):
        values = {piece: piece_value(piece, entry) for piece in {piece for diagram in weights for piece in diagram}}
        result[entry] = sum(weight * math.prod(map(values.get, diagram)) for diagram, weight in weights.items())
    return result


MATRICES = ["", "symmetric", "hollow", "binary", "centered", "symmetric hollow", "symmetric hollow binary"]
VECTORS = ["", "", "binary", "centered"]


def random_loops(rng):
    """Declarations, and a formula in loops over one dimension. The order matters in many, but not in most."""
    inputs = [f"A[n,n] {rng.choice(MATRICES)}", f"x[n] {rng.choice(VECTORS)}", f"p {rng.choice(['', 'binary'])}"]
    names = iter("ijlqrstuvw")
    outer = [next(names) for _ in range(rng.choice([0, 0, 0, 1, 1, 2]))]
    source = rng.choice([None] * 6 + ["binary(n)", "signs(n)", "bernoulli(p, n)", "permutations(range(n))"])

    def factor(indices):
        i, j = rng.choice(indices), rng.choice(indices)
        plain = [f"x[{i}]", f"A[{i}, {j}]", f"A[{i}, {j}]", f"(x[{i}] - 2 * A[{j}, {i}])", f"(p + x[{j}])"]
        if source is None or rng.random() < 0.4:
            return rng.choice(plain)
        if source.startswith("perm"):
            return rng.choice([f"x[z[{i}]]", f"A[z[{i}], z[{j}]]", f"A[{i}, z[{j}]]", f"x[z[z[{i}]]]"])
        return rng.choice([f"z[{i}]", f"z[{i}] * z[{j}]", f"(z[{i}] + x[{j}])"])

    def condition(indices):
        i, j, l = (rng.choice(indices) for _ in range(3))
        return rng.choice([f"{i} != {j}", f"{i} != {j}", f"{i} not in ({j}, {l})", f"{i} == {j} or {j} != {l}"])

    own = [next(names) for _ in range(rng.randint(1, 3 - len(outer) // 2 - bool(source)))]
    listed, count, everyone = ", ".join(own) + ",", len(own), outer + own
    body = " * ".join(factor(everyone) for _ in range(rng.randint(1, 3)))
    kind = rng.randrange(7)
    if kind < 2:
        loops = f"for {listed} in {['permutations(range(n), ', 'product(range(n), repeat='][kind]}{count})"
    else:
        if kind == 2:
            loops = f"for {listed} in combinations(range(n), {count})"
        elif kind == 3:
            lows = ["0", *(f"{index} + 1" for index in own)]
            loops = " ".join(
                f"for {i} in range({lows[t]}, n - {rng.randint(0, count - 1 - t)})" for t, i in enumerate(own)
            )
        elif kind == 4:
            highs = ["n", *(index + rng.choice(["", "", " + 1"]) for index in own)]
            loops = " ".join(f"for {i} in range({rng.choice([0, 0, 1])}, {highs[t]})" for t, i in enumerate(own))
        else:
            loops = " ".join(f"for {index} in range(n)" for index in own)
            loops += "".join(f" if {i} {rng.choice(['<', '<', '>', '<='])} {j}" for i, j in itertools.pairwise(own))
        if rng.random() < 0.9:  # the same for every order of the indices
            orders = (str.maketrans("".join(own), "".join(order)) for order in itertools.permutations(own))
            body = " + ".join(body.translate(order) for order in orders)
    if rng.random() < 0.4:
        apart = outer and kind >= 2
        loops += f" if {outer[0]} not in ({listed})" if apart else f" if {condition(everyone)}"
    text = f"{rng.choice(['sum', 'sum', 'mean'])}({body} {loops})"
    if count < 3 and len(body) < 50 and rng.random() < 0.3:
        text += "**2"
    if source:
        text = f"{'mean' if source.startswith('bern') else rng.choice(['sum', 'mean'])}({text} for z in {source})"
    for index in outer:
        text = f"[{text} for {index} in range(n)]"
    return inputs, text
