"""The chain of equations for a derivation or a fit, and one for each part to which something happened.

`sqrt(sum(A @ B))` has one such part, so its chain goes on under the root. A quotient of two sums names them f_1 and
f_2, and each has a chain of its own.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

from identity_search.algebra.atoms import IndexAxis, Part
from identity_search.algebra.normal_form import formula_as_part
from identity_search.algebra.term_nodes import as_array
from identity_search.algebra.workings import MULTIPLYING_OUT, Stage
from identity_search.derive.explain.expansions import ExpansionLines, Line, rewritten_lines, swap
from identity_search.derive.explain.terms import weighted_sum
from identity_search.derive.explain.texts import Named, Texts, places_in
from identity_search.derive.form import Derivation
from identity_search.errors import BadInput
from identity_search.ir.answer import Term
from identity_search.ir.cost import Cost
from identity_search.ir.diagram import Piece, tree_diagrams
from identity_search.ir.explanation import Explanation, Reason, Step
from identity_search.ir.formula.expression import Formula, Index, Node
from identity_search.ir.formula.fault import Fault
from identity_search.ir.formula.powers import Powered
from identity_search.ir.formula.scalars import ONE, multiply
from identity_search.ir.formula.substitution import substitute
from identity_search.ir.graph import postorder
from identity_search.ir.meaning import meaning
from identity_search.ir.signature import Signature

LONGEST_ATOM = 4
"""Nodes other than indices, so that 1/x[i] stays and exp(𝐢·h·x[i]) does not. A longer atom gets a name."""
LONGEST_BETWEEN = 3000
"""Characters. Nobody follows a longer step, so it is left out unless it ends an expansion."""

TAYLOR = Reason("the Taylor expansion", "it is cut off, so this step is the approximation")
POWERS = Reason("reading a product of repeated factors as a power of a matrix")
PARTS = Reason("naming the parts")
FIT = "the search"
SUMMATION = Reason("the order of summation", "Σ_{i,j} a[i]·B[i,j] = Σ_i a[i]·Σ_j B[i,j], for each sum in turn")
_NORMAL_FORM = Reason("so the normal form is reached", "equal sums have the same one")
_FITTED = "these trees were fitted to values of the slow side"
_BY_NORMAL_FORM = f"{_FITTED}. They multiply out to its normal form, term for term, which proves the fit"
_BY_DIFFERENCE = f"{_FITTED}. The algebra then reduced the difference to 0, which proves the fit"
_ONLY_CHECKED = f"{_FITTED}. This step is only checked on random inputs, and not proved"

_NO_TEXT = (Fault, BadInput, ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)
"""A step that cannot be written is left out, and the next names its rules. No answer is lost for that."""


def explain_derivation(formula: Formula, derivation: Derivation) -> Explanation:
    chains = _Chains(formula)
    return chains.explanation(lambda: chains.lines(replace(derivation, part=formula_as_part(formula))))


def explain_fit(
    formula: Formula | None, signature: Signature, fit: Sequence[Term], normal_form: Stage | None, is_proved: bool
) -> Explanation:
    """A fit is proved by the normal form if there is one."""
    whole = Part(ONE, tuple(IndexAxis(Index(dim), dim) for dim in signature.result))
    array_of = cache(lambda tree: meaning(tree, signature).result)
    lines = ExpansionLines(normal_form, {}, _itself).lines(is_wanted=True) if normal_form else []
    if normal_form:
        lines[-1], fit = lines[-1]._replace(reasons=(*lines[-1].reasons, _NORMAL_FORM)), _as_diagrams(fit, signature)

    def product(term: Term) -> Node:
        arrays, places = map(array_of, term.factors), places_in(whole)
        return multiply(substitute(each.body, dict(zip(each.axes, places, strict=False))) for each in arrays)

    def total() -> Part:
        return whole._replace(node=weighted_sum([(term.weight, partial(product, term)) for term in fit]))

    how = _BY_NORMAL_FORM if normal_form else _BY_DIFFERENCE if is_proved else _ONLY_CHECKED
    chains = _Chains(formula or Formula("", signature, (), ONE, Cost.of([])))
    return chains.explanation(lambda: [*lines, Line((Reason(FIT, how),), total, True)])


def _as_diagrams(fit: Sequence[Term], signature: Signature) -> list[Term]:
    """In the order of the normal form, so that the two can be compared term for term."""
    forms = tree_diagrams(signature.inputs, [tree for term in fit for tree in term.factors])
    pieces = {tree: form[1] if form else () for tree, form in forms.items()}

    def place(term: Term) -> tuple[int, list[Piece]]:
        diagram = sorted(piece for tree in term.factors for piece in pieces[tree])
        return -len(diagram), diagram

    return [Term(weight, tuple(sorted(trees, key=pieces.__getitem__))) for weight, trees in sorted(fit, key=place)]


class _Chains:
    def __init__(self, formula: Formula) -> None:
        self._formula, self._texts = formula, Texts(formula)
        self._has_inverses = any(node.pivots for node in postorder([formula.body]))
        self._closing: list[Reason] = []
        self._told: dict[int, bool] = {}
        self._names: dict[int, Node] = {}
        """By the identity of a derivation."""

    def explanation(self, lines: Callable[[], list[Line]]) -> Explanation:
        first = [Line((TAYLOR,), partial(formula_as_part, self._formula))] if self._formula.taylor else []
        if any(isinstance(node, Powered) for node in postorder([self._formula.body])):
            first.append(Line((POWERS,)))
        steps: list[Step] = []
        with suppress(*_NO_TEXT):
            steps = self._steps([*first, *lines()], is_result=True)
        return Explanation(tuple(steps), tuple(dict.fromkeys(self._closing)), self._texts.parts_of(steps))

    def lines(self, form: Derivation) -> list[Line]:
        """Those after the part itself."""
        told = self._told_parts(form)
        has_expansion = any(ExpansionLines(each, {}, _itself).lines() for each in form.stages if each.value is not None)
        last = _last_part(form)
        if len(told) == 1 and not has_expansion:
            [only] = told
            if swap(last.node, self._swaps(form, lambda _: ONE)) is not last.node:
                inner = self.lines(only)
                outer = (
                    line._replace(make=line.make and partial(self._around, form, last, line.make)) for line in inner
                )
                return [*self._own_lines(form, {}), *outer]
        names = {id(each): self._name(each) for each in told}
        swaps = self._swaps(form, lambda each: names[id(each)])
        lines = self._own_lines(form, swaps)
        if not has_expansion and (named := swap(last.node, swaps)) is not last.node:
            lines.append(Line((PARTS,), lambda: last._replace(node=named)))
        return lines

    def _own_lines(self, form: Derivation, swaps: dict[Node, Node]) -> list[Line]:
        @cache
        def show(atom: Part) -> Node:
            shown = atom._replace(node=swap(atom.node, swaps))
            size = sum(not isinstance(node, Index) for node in postorder([shown.node]))
            is_long = size > LONGEST_ATOM and atom.node.has_input and atom.node.label != "inv"
            return self._texts.named(shown) if is_long else shown.node

        lines, before = list[Line](), form.part
        for stage in form.stages:
            if stage.value is not None:
                lines += ExpansionLines(stage, swaps, show).lines()
            elif stage.reasons:
                lines += rewritten_lines(before, stage) if before else [Line(stage.reasons)]
            before = stage.part or before
        return lines

    def _is_told(self, form: Derivation) -> bool:
        """Whether it has steps. Beside inverses, a matrix that is only multiplied out reads better as it was."""
        if id(form) not in self._told:
            lines = [line for line in self._own_lines(form, {}) if line.make] if form.part else []
            is_matrix = self._has_inverses and form.part is not None and len(form.part.axes) > 1
            self._told[id(form)] = any(not is_matrix or line.reasons != (MULTIPLYING_OUT,) for line in lines)
        return self._told[id(form)]

    def _told_parts(self, form: Derivation) -> list[Derivation]:
        """The nearest below it that have steps of their own. The rules of the others show only in the answer."""
        found, seen, waiting = [], set[int](), list(form.parts)
        for each in waiting:
            if id(each) not in seen:
                seen.add(id(each))
                if self._is_told(each):
                    found.append(each)
                else:
                    self._closing += (reason for line in self._own_lines(each, {}) for reason in line.reasons)
                    waiting += each.parts
        return found

    def _swaps(self, form: Derivation, value: Callable[[Derivation], Node]) -> dict[Node, Node]:
        """For each part of it that has steps, or holds one that has: the part with their values put in."""
        known: dict[int, Node] = {}

        def shown(each: Derivation) -> Node:
            assert each.part
            if id(each) not in known and self._is_told(each):
                known[id(each)] = value(each)
            elif id(each) not in known:
                last = _last_part(each)
                node = swap(last.node, below(each))
                known[id(each)] = (
                    each.part.node if node is last.node else _in_place_of(each.part, last._replace(node=node))
                )
            return known[id(each)]

        def below(outer: Derivation) -> dict[Node, Node]:
            pairs = ((each.part.node, shown(each)) for each in outer.parts if each.part)
            return {old: new for old, new in pairs if new is not old}

        return below(form) if self._told_parts(form) else {}

    def _around(self, form: Derivation, outer: Part, make: Callable[[], Part]) -> Part:
        swaps = self._swaps(form, lambda each: _in_place_of(each.part or outer, make()))
        return outer._replace(node=swap(outer.node, swaps))

    def _name(self, form: Derivation) -> Node:
        part = form.part
        assert part
        if id(form) not in self._names:
            self._names[id(form)] = part.node
            with suppress(*_NO_TEXT):
                steps = [Step(self._texts.text(part)), *self._steps(self.lines(form))]
                self._names[id(form)] = Named(self._texts.name(steps), places_in(part))
        return self._names[id(form)]

    def _steps(self, lines: Sequence[Line], is_result: bool = False) -> list[Step]:
        steps, reasons = list[Step](), list[Reason]()
        for line in lines:
            reasons += line.reasons
            with suppress(*_NO_TEXT):
                text = self._texts.text(line.make(), is_result) if line.make else ""
                if text and (len(text) <= LONGEST_BETWEEN or line.is_kept):
                    steps.append(Step(text, tuple(dict.fromkeys(reasons))))
                    reasons = []
        self._closing += reasons
        return steps


def _itself(atom: Part) -> Node:
    return atom.node


def _last_part(form: Derivation) -> Part:
    """The last formula that its part became."""
    assert form.part
    return next((stage.part for stage in reversed(form.stages) if stage.part), form.part)


def _in_place_of(old: Part, new: Part) -> Node:
    """An equal part, in the variables of the old one."""
    array = as_array(new)
    return substitute(array.body, dict(zip(array.axes, places_in(old), strict=True)))
