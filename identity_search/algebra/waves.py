"""The kernels of discrete Fourier transforms: exp, cos and sin of 2π times a product of two positions over a period.

`exp(-2j * pi * j * k / n)` becomes a `Wave` link on j and k, through which the planner sums by FFT.
`cos(pi * (j + 1 / 2) * k / n)` is first split into waves of the period 2n, and functions of k alone.
"""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import product
from typing import NamedTuple

from identity_search.algebra.atoms import Atoms
from identity_search.algebra.guards import Guarded
from identity_search.algebra.scope import FormulaRule, IndexScope
from identity_search.algebra.summands import MAX_SUMMANDS
from identity_search.ir.diagram import Edge
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.expression import Call, Index, Node
from identity_search.ir.formula.linear import gap, linear_form
from identity_search.ir.formula.scalars import MINUS_ONE, add, minus, multiply
from identity_search.ir.graph import postorder
from identity_search.ir.inequalities import Affine
from identity_search.ir.length import MAX_SLOPE, Length
from identity_search.ir.links import Oscillation, Wave, nodes_of
from identity_search.ir.rewrite import rewrite
from identity_search.ir.signature import Atom
from identity_search.ir.weight import Weight

_FUNCTIONS: dict[Hashable, Oscillation] = {"exp": "exp", "cos": "cos", "sin": "sin"}

_Product = Sequence[Node]


class _Angle(NamedTuple):
    """The argument of exp, cos or sin. Its term `own` is 2π·step/period times two positions, and times i for exp."""

    function: Oscillation
    step: int
    period: Length
    positions: tuple[Affine, ...]
    own: Node
    rest: list[Node]
    """The other terms, but for whole turns."""


def wave_edge(node: Node, atoms: Atoms, scope: IndexScope) -> Edge | None:
    """None unless the node is a wave, which needs no guard. Equal waves get one label, whichever index comes first."""
    if (angle := _angle_of(node.body if isinstance(node, Guarded) else node, scope)) is None or angle.rest:
        return None
    step, ends = angle.step, []
    for form in map(scope.on_nodes, angle.positions):
        [end] = nodes_of(form)
        step *= form.terms[end]
        ends.append((form.offset * form.terms[end], scope.dims[end], end))
    starts, dims, nodes = zip(*sorted(ends), strict=True)
    step = abs(step) if angle.function == "cos" else step
    link = Wave(angle.function, step, angle.period, *(Affine({0: 1}, start) for start in starts))
    atom = Atom("", dims, symmetric=ends[0][:2] == ends[1][:2], complex=angle.function == "exp")
    return atoms.label(link, atom), nodes


def is_transform(node: Node, scope: IndexScope) -> bool:
    """Whether it is a sum whose terms have a factor with a wave in it."""
    if not (e.is_sum(node) and node.free and node.has_input and _has_pi(node)):
        return False
    body = scope.inline_entry(node.body)
    factors = body.factors if isinstance(body, e.Mul) else ()
    kernels = (each for each in factors if not each.has_input and len(each.free) > 1 and each.free & set(node.bound))
    return any(_angle_of(part, scope) or power_of_root.attempt(part, scope) for part in postorder(kernels))


@rewrite("power of a root of unity", "exp(2πi/n)^(j·k) = exp(2πi·j·k/n)", "j and k are integers")
def power_of_root(node: Node, scope: IndexScope) -> Node | None:
    exponents = []
    while isinstance(node, e.Exponential) and e.is_position(exponent := scope.inline_entry(node.exponent)):
        exponents.append(exponent)
        node = scope.inline_entry(node.base)
    if not exponents or node.label != "exp":
        return None
    power = Call("exp", (multiply((*node.children, *exponents)),))
    return power if _angle_of(power, scope) else None


@rewrite(
    "phase of a wave",
    "exp(θ + φ) = exp(θ)·exp(φ), and likewise cos and sin by their addition theorems",
    "θ is 2π·j·k/n for two indices, times i in exp",
)
def phase_of_wave(node: Node, scope: IndexScope) -> Node | None:
    if (angle := _angle_of(node, scope)) is None or not angle.rest:
        return None

    def times(of_wave: str, of_phase: str) -> Node:
        return multiply((Call(of_wave, (angle.own,)), Call(of_phase, (add(angle.rest),))))

    if angle.function == "cos":
        return add((times("cos", "cos"), minus(times("sin", "sin"))))
    return times("exp", "exp") if angle.function == "exp" else add((times("sin", "cos"), times("cos", "sin")))


WAVES: tuple[FormulaRule, ...] = (power_of_root, phase_of_wave)


def _angle_of(node: Node, scope: IndexScope) -> _Angle | None:
    if not isinstance(node, Call) or (function := _FUNCTIONS.get(node.label)) is None or len(node.free) < 2:
        return None
    if not _has_pi(node):
        return None
    terms = [each for each in _products(node.arguments[0], scope) if not _is_whole_turns(each, function)]
    for term in terms:
        positions = [form for each in term if each.free and (form := _moving_position(each))]
        is_bilinear = len(positions) == sum(bool(each.free) for each in term) == len(multiply(term).free) == 2
        turns = _turns([each for each in term if not each.free], function) if is_bilinear else None
        if turns and (ratio := _step_and_period(turns)):
            rest = [multiply(each) for each in terms if each is not term]
            return _Angle(function, *ratio, tuple(positions), multiply(term), rest)
    return None


def _has_pi(node: Node) -> bool:
    return any(part.label == "pi" for part in postorder([node]))


def _products(node: Node, scope: IndexScope) -> list[_Product]:
    """The terms of the node, multiplied out down to positions such as j + 1 and to factors with no index."""
    node = scope.inline_entry(node)
    match node:
        case e.Mul(factors):
            choices = [_products(each, scope) for each in factors]
            if math.prod(map(len, choices)) <= MAX_SUMMANDS:
                return [[factor for each in choice for factor in each] for choice in product(*choices)]
        case e.Add(terms) if node.free and not _moving_position(node):
            return [each for term in terms for each in _products(term, scope)]
        case e.Where(e.Not(e.Equal() as test), body) if (form := linear_form(gap(test))) and scope.proves(-form - 1):
            return _products(body, scope)  # as in the step of `linspace`
        case e.Modulo(left, right) if node.free and not right.free:
            return [*_products(left, scope), [MINUS_ONE, right, e.Quotient(left, right)]]
    return [[node]]


def _moving_position(node: Node) -> Affine | None:
    """If it is one index, or minus one, plus a length."""
    form = linear_form(node)
    is_plain = form and [(isinstance(index, Index), abs(slope)) for index, slope in form.terms.items()] == [(True, 1)]
    return form if is_plain else None


def _is_whole_turns(term: _Product, function: Oscillation) -> bool:
    """As the multiple of n is that `j * k % n` takes away."""
    if not all(e.is_position(each) for each in term if each.free):
        return False
    turns = _turns([each for each in term if not each.free], function)
    count = turns.as_fraction() if turns else None
    return count is not None and count.denominator == 1


def _turns(factors: _Product, function: Oscillation) -> Weight | None:
    """Their product over 2π, or 2πi for exp, if that is a function of the sizes. A sampling rate may cancel."""
    weight, others = Weight.of(1) / 2, Counter[Hashable]()
    waiting = [(each, 1) for each in factors]
    for factor, power in waiting:
        match factor:
            case e.Mul(inner):
                waiting += [(each, power) for each in inner]
            case e.Inverse(value):
                waiting.append((value, -power))
            case e.Constant(value) if value:
                weight *= value**power
            case Call(_, ()) | e.Entry(int(), ()):
                others[factor.label] += power
            case _ if (form := linear_form(factor)) and form.offset:
                weight *= Weight.linear(form.offset) ** power
            case _:
                return None
    return weight if others == Counter(pi=1, imaginary_unit=int(function == "exp")) else None


def _step_and_period(turns: Weight) -> tuple[int, Length] | None:
    """An integer and a length whose quotient this is. The length is positive at large sizes."""
    terms = (turns**-1).as_polynomial()
    if not terms or any(len(dims) > 1 for dims in terms):
        return None
    step = math.lcm(*(each.denominator for each in terms.values())) * (1 if terms[max(terms)] > 0 else -1)
    if any(abs(each * step) >= MAX_SLOPE for dims, each in terms.items() if dims) or abs(step) >= MAX_SLOPE:
        return None
    parts = ((Length.of(dims[0]) if dims else Length(offset=1)) * int(each * step) for dims, each in terms.items())
    period = sum(parts, Length())
    return (step, period) if abs(period.offset) < 2**31 else None
