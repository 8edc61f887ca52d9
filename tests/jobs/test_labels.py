"""Statistics by label are one pass over the data, however the loop over the labels is written."""

import numpy as np
import pytest
from readings import function_of_lines

import identity_search
from identity_search.ir.graph import postorder
from identity_search.ir.signature import Signature
from identity_search.read.lower import lower

SIGNATURE = Signature.parse(["x[n]", "g[n]"])
RNG = np.random.default_rng(0)
X, LABELS = RNG.standard_normal(3000), RNG.integers(0, 5, 3000)


def exported(source):
    module = {}
    exec(source, module)
    return module["fast"]


def test_a_short_loop_over_labels_is_grouped():
    function = function_of_lines("x, g", "return np.array([x[g == c].mean() for c in range(5)])")
    identity = identity_search.find(function, example=(X, LABELS), jobs=1)
    assert identity.evidence == "proved"
    assert "group_sums(" in identity.to_numpy()
    assert exported(identity.to_numpy())(X, LABELS) == pytest.approx(function(X, LABELS))


def test_labels_that_no_loop_runs_over_leave_other_loops_written_out():
    formula = lower("sum(x[g == 1]) + sum(x[g == 2]) * sum(x[g == 3]) + sum(x[c] for c in range(4))", SIGNATURE)
    assert sum(type(node).__name__ == "Reduction" for node in postorder([formula.body])) == 3


def test_an_absent_label_beside_exact_numbers_is_nan():
    identity = identity_search.find("[mean(x[g == 0]), mean(x[g == 7]), sum(x)]", ["x[n]", "g[n]"], jobs=1)
    found = identity(np.array([1, 2], object), np.array([0, 0]))
    assert np.array_equal(np.array(found, float), [1.5, np.nan, 3], equal_nan=True)
