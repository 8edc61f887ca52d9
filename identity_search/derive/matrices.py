"""The identities of inverses as candidates: each matrix of a part in turn gets the variant that is quickest.

`y @ solve(U @ U.T + diag(d), y)` is rewritten by Woodbury's identity, and the result is derived like any other part.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from identity_search.algebra.atoms import Part
from identity_search.algebra.matrices.scope import MatrixScope
from identity_search.algebra.matrices.variants import Variant, by_inverse, calls_in, variants
from identity_search.algebra.normal_form import PROOF_EFFORT
from identity_search.algebra.ring import NoNormalForm
from identity_search.algebra.scope import IndexScope
from identity_search.derive.as_typed import as_typed
from identity_search.derive.form import Derivation, Setting, Solver, greatest
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.pivots import Pivot
from identity_search.ir.graph import postorder
from identity_search.ir.rewrite import Trace
from identity_search.ir.tree import Tree
from identity_search.plan.solvers import with_shifts

PIVOT_RISK = 2.0
"""An identity that gains less is not worth its test, nor the chance that the test fails."""


class Shortcuts:
    def __init__(self, setting: Setting, solve: Solver, time: Callable[[Tree], float]) -> None:
        self._setting, self._solve, self._time = setting, solve, time
        self._claims = [frozenset[e.Array]()]

    def claim(self, part: Part) -> list[e.Array]:
        """The matrices that the part rewrites. No part inside it tries them, so its test covers all its sums.

        Rules do not look into a function such as a root, so there the claims start anew. Each is followed by `release`.
        """
        calls: list[e.MatrixCall] = []
        with suppress(NoNormalForm):
            calls = [] if self._setting.timer.lowering.inputs else calls_in(part.node, self._scope(part))
        claimed = self._claims[-1] if calls else frozenset()
        typed = [] if any(isinstance(call, Pivot) for call in calls) else [call.operands[0] for call in calls]
        self._claims.append(claimed.union(typed))
        return sorted((each for each in dict.fromkeys(typed) if each not in claimed), key=lambda each: not each.free)

    def release(self) -> None:
        self._claims.pop()

    def best(self, part: Part, matrices: list[e.Array], plain: Derivation) -> Derivation | None:
        """None if no variant is quicker than the `plain` form, which uses no identity."""
        scope, taken, start = self._scope(part), list[Variant](), self._with_shifts(part, plain)
        typed, best, to_beat = part, None if start is plain else start, self._time(start.program)
        for matrix in matrices:
            earlier = taken
            offered = [
                each
                for each in list(variants(part.node, matrix, scope))
                if not any(_is_no_simpler(call, matrix) for call in calls_in(each.node, scope))
            ]
            if part is not typed and not matrix.free:
                offered += by_inverse(part.node, matrix, scope)
            for variant in offered:
                with suppress(NoNormalForm):
                    form = self._with_shifts(typed, self._with_zeros(part._replace(node=variant.node)))
                    if (time := self._time(form.program)) < to_beat:
                        part, best, to_beat = part._replace(node=variant.node), form, time
                        taken = [*earlier, *variant.earlier, variant]
        if best is None or best.program.operation is None:  # an input has no step to carry the test
            return None
        minimum = greatest([best.minimum, *scope.minima])
        for variant in reversed(taken):
            best = replace(best, part=part._replace(node=variant.node)).after(variant.trace)
        return replace(best, minimum=minimum, risk=PIVOT_RISK, cancels=True)

    def _with_shifts(self, part: Part, form: Derivation) -> Derivation:
        """Not where the part has a `pinv`, whose rank is tested on the inverses themselves."""
        if any(node.label == "pinv" for node in postorder([part.node])):
            return form
        return form.with_program(with_shifts(form.program, self._setting.timer, trace := Trace()), trace)

    def _with_zeros(self, part: Part) -> Derivation:
        """A mask on positions stays outermost. Multiplied out, its zeros would be differences that fail the test."""
        is_masked = type(part.node) is e.Where and not part.node.children[0].has_input
        return as_typed(part, self._setting, self._solve) if is_masked else self._solve(part)

    def _scope(self, part: Part) -> MatrixScope:
        setting = self._setting
        return MatrixScope(IndexScope(part.axes, setting.ring()), lambda: setting.ring(PROOF_EFFORT), setting.typical)


def _is_no_simpler(call: e.MatrixCall, typed: e.Array) -> bool:
    """Whether a rule has left as many matrices of the same size to factorise."""
    matrix = call.operands[0]
    return isinstance(call, Pivot) and matrix.shape == typed.shape and matrix.free >= typed.free
