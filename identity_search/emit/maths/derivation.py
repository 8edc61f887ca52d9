"""A stored explanation as rows of mathematics, for text and LaTeX alike.

The step `sum(A[i, j] for i in range(n) for j in range(m) if i < j)` is set as Σ_{i,j: i<j} A[i,j].
"""

import ast
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

from identity_search.derive.explain.chains import FIT, SUMMATION
from identity_search.emit import facts
from identity_search.emit.maths.fast.naming import FastSide
from identity_search.emit.maths.fast.series import series_coefficient
from identity_search.emit.maths.slow.reading import InMatrices, rename_sizes
from identity_search.emit.maths.slow.slow_side import Renamings, Setter, call_of
from identity_search.errors import BadInput
from identity_search.ir.answer import Answer
from identity_search.ir.explanation import MORE_TERMS, Explanation, Reason, Step
from identity_search.ir.formula.expression import SERIES
from identity_search.ir.graph import postorder
from identity_search.ir.signature import Signature
from identity_search.notation import maths
from identity_search.notation.maths import TIGHT, Math
from identity_search.notation.plain import plain
from identity_search.notation.weights import indices, series_variable
from identity_search.plan import peepholes, solvers
from identity_search.read.printing import unparse
from identity_search.read.ranks import ranks
from identity_search.read.syntax import parse_formula

LONGEST_STEP = 100_000
"""Characters. The printer of steps stops well before that."""
LONGEST_SUM = 260
"""Characters of a sum that is shown, which is about three lines."""

_OF_MATRICES = re.compile(r"\b(inv|pinv|solve|det|matrix_power)\(")

NOTATION = Reason("a change of notation")
READING = Reason("reading the function's source")
_OF_LAYOUT = (
    peepholes.move_without_contracting,
    peepholes.merge_contractions,
    peepholes.merge_reductions,
    peepholes.merge_branches,
)
"""They change no sum that a reader sees."""


class Row(NamedTuple):
    value: Math
    reasons: tuple[Reason, ...] = ()


class Chain(NamedTuple):
    left: Math
    rows: list[Row]


class ShownDerivation(NamedTuple):
    axes: Sequence[Math]
    """The indices of the entry that the rows give."""
    rows: list[Row]
    """After the slow side. The last is the answer."""
    parts: list[Chain]


def shown_derivation(answer: Answer, side: FastSide) -> ShownDerivation:
    signature, stored = answer.shown_signature, answer.explanation or Explanation(())
    is_entrywise = stored.steps and not (signature.result_layout or signature.result_cuts)
    axes = side.axes or (indices(signature, len(signature.result)) if is_entrywise else ())
    steps = _Steps(answer, stored)
    parts = []
    for name, own in stored.parts:
        at = indices(signature, max(map(_list_depth, steps.trees(own))))
        parts.append(Chain(maths.subscript(steps.labels[name], at), steps.rows(own, at)))
    rows = steps.rows(stored.steps, axes)
    value = side.value if side.axes or not axes else maths.subscript(_enclosed(side.value), axes)
    last = Row(_shorten(value), _closing(answer, stored))
    if rows and plain(rows[-1].value) == plain(last.value):
        last = Row(last.value, (*rows.pop().reasons, *(each for each in last.reasons if each != NOTATION)))
    return ShownDerivation(axes, [*rows, last], parts)


def _closing(answer: Answer, stored: Explanation) -> tuple[Reason, ...]:
    """All that lies between the last step and the program."""
    steps = (*stored.steps, *(step for part in stored.parts for step in part.steps))
    named = {each.name for step in steps for each in step.reasons} | {each.name for each in stored.closing}
    named.update(rule.name for rule in _OF_LAYOUT)
    known: dict[str, Any] = {rule.name: rule for rule in (*peepholes.RULES, *solvers.RULES, *facts.identities(answer))}
    reasons = list(stored.closing)
    if answer.explanation is None and answer.method == "search":
        proof = "and the fit was proved" if answer.evidence == "proved" else "and the fit is only checked"
        reasons.append(Reason(FIT, f"trees were fitted to values of the slow side, {proof}"))
    elif answer.explanation is None:
        reasons.append(Reason("algebra"))
    for name in (each for each in answer.rules if each not in named):
        reasons.append(Reason(name, known[name].equation, known[name].condition) if name in known else Reason(name))
    program = postorder([answer.program])
    sums = [step for step in program if step.rule and step.rule.summed]
    if any(each.shape for each in set(sums).intersection(postorder(child for step in sums for child in step.children))):
        reasons.append(SUMMATION)
    methods = dict.fromkeys(
        step.operation.method for step in program if step.operation and not step.operation.is_centre
    )
    reasons += (Reason("a fast routine", method.use) for method in methods if method)
    return tuple(reasons) or (NOTATION,)


class _Steps:
    def __init__(self, answer: Answer, stored: Explanation) -> None:
        self._answer = answer
        self.labels = {name: _label(name) for name, _ in stored.parts}
        steps = (*stored.steps, *(step for part in stored.parts for step in part.steps))
        self._has_inverses = any(_OF_MATRICES.search(step.formula) for step in steps)
        self._tree = cache(self._parse)
        self._definitions = [
            ast.comprehension(
                ast.Name(name, ast.Store()), ast.parse(f"[array({unparse(tree)})]", mode="eval").body, [], 0
            )
            for name, own in stored.parts
            if self._has_inverses and (tree := self._tree(own[0].formula))
        ]

    def trees(self, steps: Sequence[Step]) -> list[ast.expr | None]:
        return [self._tree(step.formula) for step in steps]

    def _parse(self, text: str) -> ast.expr | None:
        """None if it is no formula. Beside inverses, it gets its matrix products back."""
        with suppress(BadInput, RecursionError):
            rename_sizes(tree := parse_formula(text, LONGEST_STEP), self._answer)
            if self._has_inverses:
                return parse_formula(unparse(InMatrices(self._answer.shown_signature.dims).rewrite(tree)), LONGEST_STEP)
            return tree
        return None

    def rows(self, steps: Sequence[Step], axes: Sequence[Math]) -> list[Row]:
        """A step that reads as the one before it only adds its reasons."""
        rows: list[Row] = []
        for step, tree in zip(steps, self.trees(steps), strict=True):
            value = _shorten(self._math(tree, axes)) if tree else Math("words", text="(this step cannot be shown)")
            if rows and rows[-1].value == value:
                rows[-1] = Row(value, (*rows[-1].reasons, *step.reasons))
            else:
                rows.append(Row(value, step.reasons))
        return rows

    def _math(self, tree: ast.expr, axes: Sequence[Math]) -> Math:
        signature, known = self._answer.shown_signature, dict[ast.expr, int]()
        if self._has_inverses:
            total = ast.Call(ast.Name("sum"), [ast.GeneratorExp(tree, self._definitions)], [])
            known = dict(ranks(ast.fix_missing_locations(total) if self._definitions else tree, signature, None))
        return _StepSetter(known, axes, signature).entry(tree, axes, self.labels)


class _StepSetter(Setter):
    """As an answer is set: one sign for a nest of sums, and no range where an index runs along an axis."""

    def __init__(self, ranks: Mapping[ast.expr, int], axes: Sequence[Math], signature: Signature) -> None:
        super().__init__(ranks, axes)
        self._signature = signature

    def _math_without_rank(self, node: ast.expr, scope: Renamings) -> Math:
        match node:
            case ast.IfExp(test, body, ast.Constant(0)):
                return maths.product([maths.fence("[]", self._math(test, scope)), self._number(body, scope)])
            case ast.Subscript(ast.Name(name), ast.Constant(int(count))) if name == MORE_TERMS:
                return Math("words", text=str(count))
            case ast.Subscript(ast.Call(ast.Name(name), [ast.ListComp() as terms, *others]), degree) if name in SERIES:
                if len(others) % 2 == 1 if name == "moments" else not others:
                    return self._series(name, terms, others, degree, scope)
            case ast.BinOp(left, ast.Div(), right) if not self._ranks.get(node):
                return maths.over(self._number(left, scope), self._number(right, scope))
            case ast.BinOp(left, ast.Mult(), right) if not self._ranks.get(node):
                return maths.product([self._number(left, scope), self._number(right, scope)])
        return super()._math_without_rank(node, scope)

    def _loops(self, sign: str, node: ast.ListComp | ast.GeneratorExp, scope: Renamings) -> Math:
        if any(call_of(loop.iter)[0] != "range" for loop in node.generators):
            first, *rest = node.generators
            inner = ast.Call(ast.Name("sum"), [ast.GeneratorExp(node.elt, rest)], []) if rest else node.elt
            is_nest = sign == "Σ" and call_of(first.iter)[0] != "range"
            return super()._loops(sign, ast.GeneratorExp(inner, [first]) if is_nest else node, scope)
        names, conditions = [], []
        for loop in node.generators:
            scope, below, _ = self._binder(loop, scope, with_limits=False)
            names.append(self._math(loop.target, scope))
            conditions += below[1:] if self._is_along_axis(loop, node) else below
        listed = maths.infix(",", *names)
        limits = maths.infix(":", listed, maths.infix(",", *conditions)) if conditions else listed
        if len(names) == 1 and not self._is_along_axis(node.generators[0], node):
            limits = maths.infix(",", *conditions)
        return Math("big", (self._number(node.elt, scope), limits), sign)

    def _series(
        self, name: str, terms: ast.expr, others: Sequence[ast.expr], degree: ast.expr, outer: Renamings
    ) -> Math:
        scope, names, ranges = outer, [], []
        while isinstance(terms, ast.ListComp):
            [loop, *_] = terms.generators
            scope, below, _ = self._binder(loop, scope, with_limits=False)
            names.append(self._math(loop.target, scope))
            ranges.append(names[-1] if self._is_along_axis(loop, terms) else below[0])
            terms = terms.elt
        limits = maths.infix("≥", names[-1], maths.number(1)) if name == "cumulants" else maths.infix(",", *ranges)
        operands = [self._number(terms, scope), *(self._number(each, outer) for each in others)]
        power, t = self._number(degree, outer), series_variable(self._signature)
        return series_coefficient(
            name, power, t, operands, lambda sign, term: Math("big", (term, limits), sign), names[-1]
        )

    def _array(self, node: ast.ListComp | ast.GeneratorExp, scope: Renamings) -> Math:
        if isinstance(node.elt, ast.ListComp):
            return self._array(ast.ListComp(node.elt.elt, [*node.generators, *node.elt.generators]), scope)
        return super()._array(node, scope)

    def _is_along_axis(self, loop: ast.comprehension, node: ast.expr) -> bool:
        """Whether it runs over a declared dimension, and is by itself an index of some array."""
        ends = list(map(ast.unparse, call_of(loop.iter)[1]))
        keys = (each.slice for each in ast.walk(node) if isinstance(each, ast.Subscript))
        places = (place for key in keys for place in (key.elts if isinstance(key, ast.Tuple) else [key]))
        name = getattr(loop.target, "id", "")
        return (
            len(ends) == 1
            and ends[0] in self._signature.dims
            and any(getattr(each, "id", None) == name for each in places)
        )


def _shorten(node: Math) -> Math:
    """With each long sum cut to its first terms."""
    if node.kind != "add" or node.text == TIGHT:
        return node.with_parts(map(_shorten, node.parts)) if node.size > LONGEST_SUM else node
    terms, missing = list(node.parts), 0
    if terms[-1].kind == "words" and terms[-1].text.isdigit():
        missing = int(terms.pop().text)
    kept = len(terms)
    while kept > 2 and sum(each.size for each in terms[:kept]) > LONGEST_SUM:
        kept -= 1
    if not missing and len(terms) - kept < 3:
        kept = len(terms)
    more = [Math("words", text=f"… and {facts.count(missing + len(terms) - kept, 'more term')}")]
    return node.with_parts([*map(_shorten, terms[:kept]), *(more if missing or kept < len(terms) else ())])


def _enclosed(value: Math) -> Math:
    return maths.fence("()", value, value.rank) if value.kind == "indexed" else value


def _label(name: str) -> Math:
    letter, _, number = name.partition("_")
    return Math("label", (maths.number(int(number)),), letter)


def _list_depth(tree: ast.expr | None) -> int:
    return 1 + _list_depth(tree.elt) if isinstance(tree, ast.ListComp) else 0
