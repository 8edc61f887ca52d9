"""Keeping track of the parts that were expanded, until the program is finished and each can get its `Repair`."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from identity_search.algebra.atoms import Part
from identity_search.algebra.guards import Guarded
from identity_search.algebra.normal_form import formula_as_part
from identity_search.algebra.ring import NoNormalForm
from identity_search.derive.dense import Dense
from identity_search.derive.form import Derivation, Setting
from identity_search.derive.policies import outer_dims
from identity_search.ir.answer import Term
from identity_search.ir.cost import Cost, loops_over, step_orders
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.quantiles import Quantile
from identity_search.ir.formula.rounded import spell_out_jumps
from identity_search.ir.formula.scalars import conjunction, conjuncts
from identity_search.ir.graph import postorder, transform
from identity_search.ir.repair import Repair
from identity_search.ir.tree import Tree, with_children
from identity_search.ops.comparison import Sorted
from identity_search.ops.repair import Expanded
from identity_search.plan.factors import apply_operation, as_number, on_axes
from identity_search.plan.rounding import Region


class _Site(NamedTuple):
    part: Part
    atoms: tuple[Tree, ...]
    is_literal: bool = False
    pivots: bool = False


class Sites:
    def __init__(self, setting: Setting) -> None:
        self._setting, self._dense = setting, Dense(setting)
        self._numbers: dict[Tree, int] = {}
        self._sites: list[_Site] = []

    def mark(self, part: Part, form: Derivation, is_literal: bool = False) -> Derivation:
        """`is_literal` tells that only the order of its sums may differ from the part's."""
        if form.program.entries != "number" or form.program.operation is None:
            return form
        if is_literal and e.is_sum(part.node) and self._is_dense(part, form) and not self._multiplies_mask(part, form):
            return form
        if form.program not in self._numbers or (e.is_fold(part.node) and not is_literal):  # it outranks its own parts
            self._numbers[form.program] = len(self._sites)
            self._sites.append(_Site(part, form.atoms, is_literal))
        number = self._numbers[form.program]
        if self._setting.timer.lowering.inputs:  # a mark would hide which entries are stored
            return form
        value = on_axes(form.program)
        return replace(form, program=apply_operation(Expanded, [value], value.nodes, site=number).tree)

    def mark_pivots(self, part: Part, form: Derivation) -> Derivation:
        """For a form that is tested whole, since it has inverses."""
        if form.program.entries != "number" or form.program.operation is None or self._setting.timer.lowering.inputs:
            return form
        self._sites.append(_Site(part, (), pivots=True))
        value = on_axes(form.program)
        return replace(form, program=apply_operation(Expanded, [value], value.nodes, site=len(self._sites) - 1).tree)

    def _is_dense(self, part: Part, form: Derivation) -> bool:
        """Whether it visits every term, so that it differs from the part as typed only in the order of its sums."""
        steps = Region(form.program, form.atoms, self._setting.signature.inputs).steps
        own = Cost.of(order for step in steps for order in step_orders(step))
        return not form.cancels and Cost.of([loops_over(outer_dims(part))]).is_within(own)

    def _multiplies_mask(self, part: Part, form: Derivation) -> bool:
        """Whether a test that leaves terms out has become a matrix of 0 and 1, whose 0 would let a nan in."""
        tests = (node.condition for node in postorder([part.node]) if isinstance(node, e.Where))
        region = Region(form.program, form.atoms, self._setting.signature.inputs)
        return region.has_mask and any(test.has_input and len(test.free) > 1 for test in tests)

    def settle(self, form: Derivation) -> Derivation:
        """Without its marks, and with a repair for each."""
        sites: dict[Tree, _Site] = {}
        with_pivots: dict[Tree, _Site] = {}

        def unmark(step: Tree, children: list[Tree]) -> Tree:
            is_mark = isinstance(step.operation, Expanded)
            copy = children[0] if is_mark else with_children(step, children)
            number = step.operation.site if isinstance(step.operation, Expanded) else self._numbers.get(step)
            if number is not None and (is_mark or self._setting.timer.lowering.inputs):
                site = self._sites[number]
                if site.pivots:
                    with_pivots[copy] = site
                else:
                    sites[copy] = site if e.is_fold(site.part.node) and not site.is_literal else sites.get(copy, site)
            return copy

        [program] = transform([form.program], unmark)
        factors = iter(_without(Expanded, [tree for term in form.terms for tree in term.factors]))
        terms = tuple(Term(term.weight, tuple(next(factors) for _ in term.factors)) for term in form.terms)
        repairs = (self._repair(step, site) for step, site in [*sites.items(), *with_pivots.items()])
        return replace(form, program=program, terms=terms, repairs=tuple(repairs))

    def _repair(self, step: Tree, site: _Site) -> Repair:
        typed = _typed(_without_outer_guards(site.part), self._dense)
        if site.pivots:
            return _describe(step, typed, (), site.part)._replace(pivots=True)
        if e.is_fold(site.part.node) or isinstance(site.part.node, Quantile):
            return _describe(step, typed, (), site.part)._replace(folds=True, skips=site.is_literal)
        below = postorder(step.children)
        given = set(_without(Expanded | Sorted, site.atoms))  # the planner sorts below the atoms too
        atoms = (each for each, key in zip(below, _without(Sorted, below), strict=True) if key in given)
        return _describe(step, typed, tuple(each for each in atoms if each.operation), site.part)


def without_marks(program: Tree) -> Tree:
    return _without(Expanded, [program])[0]


def repairs_of_whole(program: Tree, formula: e.Formula | None, setting: Setting) -> list[Repair]:
    """For a program that was not derived part by part. Only its result can be computed as typed."""
    if formula is None:
        return [Repair(program, None, squares=program.degree > 1)]
    part = _typed_part(formula)
    whole = _describe(program, _typed(part, Dense(setting)), (), part)
    seen, inner = set(), []
    for step in reversed(postorder([program])) if whole.typed else ():
        if step not in seen and step.entries == "number":
            region = Region(step, (), setting.signature.inputs)
            seen.update(region.steps)
            if region.depth[step] and step is not program:
                inner.append(whole._replace(step=step, typed=None, is_inner=True))
    return [*inner, whole]


def formula_as_typed(formula: e.Formula, setting: Setting) -> Derivation | None:
    return _typed(_typed_part(formula), Dense(setting))


def _typed_part(formula: e.Formula) -> Part:
    return formula_as_part(replace(formula, body=spell_out_jumps(formula.body)))


def _without_outer_guards(part: Part) -> Part:
    """The part at every entry. A fast form may ignore what guards it, and its step then serves other readers too."""
    axes = {axis.variable for axis in part.axes}

    def change(node: e.Node, children: list[e.Node]) -> e.Node:
        if not isinstance(node, Guarded):
            return e.with_children(node, children)
        inner = [each for each in conjuncts(children[0]) if not each.free <= axes]
        return Guarded(conjunction(inner), children[1]) if inner else children[1]

    return part._replace(node=transform([part.node], change)[0])


def _typed(part: Part, dense: Dense) -> Derivation | None:
    try:
        return dense.solve(part)
    except NoNormalForm:
        return None


def _describe(step: Tree, typed: Derivation | None, atoms: tuple[Tree, ...], part: Part) -> Repair:
    nodes = postorder([part.node])
    program = as_number(on_axes(typed.program)).tree if typed else None
    return Repair(step, program, atoms, any(map(_squares_a_sum, nodes)), not any(_hides_terms(n, part) for n in nodes))


def _without(kind: type | object, trees: Sequence[Tree]) -> list[Tree]:
    """With each step of this kind replaced by its first operand."""

    def change(step: Tree, children: list[Tree]) -> Tree:
        is_dropped = isinstance(step.operation, kind) and children[0].shape == step.shape  # type: ignore[arg-type]
        return children[0] if is_dropped else with_children(step, children)

    return transform(trees, change)


def _squares_a_sum(node: e.Node) -> bool:
    if isinstance(node, e.Exponential) and e.is_position(node.exponent):  # by the binomial theorem
        return len(node.base.free) > 1
    repeated: Iterable[e.Node] = ()
    if isinstance(node, e.Power):
        repeated = [node.base]
    elif isinstance(node, e.Mul):
        arrays = [each.array if isinstance(each, e.Entry) else each for each in node.factors]
        repeated = [each for each in arrays if isinstance(each, e.Node) and arrays.count(each) > 1]
    return any(e.is_sum(each) for each in postorder(repeated))


def _hides_terms(node: e.Node, part: Part) -> bool:
    """Whether a nan would spread further than the fast form takes it, or less far."""
    if isinstance(node, e.Not):
        return isinstance(node.condition, e.Equal)
    if isinstance(node, e.Reduction):
        return len(node.bound) > 1 and bool(part.axes)
    is_product = isinstance(node, e.Mul) and sum(each.has_input for each in node.factors) > 0
    return is_product and any(map(_is_masked, node.children))


def _is_masked(node: e.Node) -> bool:
    if isinstance(node, e.Where) or node.is_condition:
        return True
    return not isinstance(node, e.Reduction) and node.label != "masked" and any(map(_is_masked, node.children))
