"""Each rule on inverses by itself: the formula after it is compared with the one before, on exact numbers."""

from dataclasses import replace

import numpy as np
import pytest
from matrix_cases import INPUTS, OF_MATRICES, TYPICAL

from identity_search.algebra.matrices import cancellation
from identity_search.algebra.matrices.scope import MatrixScope
from identity_search.algebra.matrices.variants import calls_in, rewrite_calls
from identity_search.algebra.normal_form import formula_as_part
from identity_search.algebra.scope import IndexScope
from identity_search.budget import Budget
from identity_search.derive.choice import Chooser
from identity_search.derive.form import Setting
from identity_search.ir.formula import expression as e
from identity_search.ir.graph import transform
from identity_search.ir.meaning import meaning
from identity_search.ir.signature import Signature, extents
from identity_search.read.lower import lower
from identity_search.verify.oracles.reference import reference_value
from identity_search.verify.precise.number import is_same, precise

SIGNATURE = Signature.parse(INPUTS)
SIZES = [(1, 1, 2), (2, 1, 2), (3, 2, 3)]


def rewritten(formula, rule):
    setting, trace = Setting(SIGNATURE, TYPICAL, Budget()), []
    if rule is cancellation.push_through:  # it works on diagrams
        form = Chooser(formula, (100, 3, 1), Budget()).derive()
        return meaning(form.program, SIGNATURE), set(form.rules)
    scope = MatrixScope(IndexScope(formula_as_part(formula).axes, setting.ring()), setting.ring, TYPICAL)
    body = rewrite_calls(formula.body, calls_in(formula.body, scope)[0].operands[0], [rule], scope, trace)
    [body] = transform(
        [body], lambda node, own: e.Inverse(*own) if isinstance(node, e.Inverse) else e.with_children(node, own)
    )
    return replace(formula, body=body), {each.rule.name for each in trace}


@pytest.mark.parametrize(("rule", "text"), [(rule, text) for rule, texts in OF_MATRICES.items() for text in texts])
def test_a_rule_keeps_the_value(rule, text):
    before, rng = lower(text, SIGNATURE), np.random.default_rng(0)
    after, names = rewritten(before, rule)
    assert rule.name in names
    for sizes in SIZES:
        drawn = [rng.integers(-500, 500, (2, *extents(each.shape, sizes))) / 64 for each in SIGNATURE.inputs]
        inputs = [
            precise(a + 1j * b if each.complex else a) for (a, b), each in zip(drawn, SIGNATURE.inputs, strict=True)
        ]
        values = [reference_value(each, inputs, sizes, Budget()).ravel() for each in (before, after)]
        assert all(each.is_finite for each in values[0])
        assert all(map(is_same, *values))
