"""From a formula's graph to a program for given sizes.

Each node is computed once, in the outermost block that binds its variables. Sums and products take their operands from
the outside in, so that partial results are hoisted too. The formula is a polynomial, so every reduction is a sum.
"""

import math
from fractions import Fraction

from identity_search.ir import monoids
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.expression import Formula, Node
from identity_search.ir.graph import postorder
from identity_search.ir.length import extent
from identity_search.ir.signature import Shape, Sizes, extents
from identity_search.modular.field import MAX_PRODUCTS
from identity_search.verify.oracles.machine.builder import Assembly, Body, Extent, Operand, innermost
from identity_search.verify.oracles.machine.counters import Counters
from identity_search.verify.oracles.machine.executable import Executable
from identity_search.verify.oracles.machine.interpreter import Op
from identity_search.verify.oracles.outcomes import outcomes

DOT_SWEEPS = 0.6
"""What one product in a dot costs, with no reduction or store of its own."""
INVERSE_SWEEPS = 40
"""An inverse is the power p - 2: up to two products for each bit of the prime."""


def compile_formula(formula: Formula, sizes: Sizes) -> Executable:
    """For a polynomial. Raises `OutOfReach` if the loops are far too long."""
    compiler = _Compiler(formula, sizes)
    out = compiler.out
    result = compiler.value(formula.result, out.top)
    out.emit(out.top, Op.HALT)
    starts = [out.extent(first).bound for first in compiler.inputs]
    return Executable(out, starts, out.extent(result).bound, extents(formula.signature.result, sizes))


class _Compiler:
    def __init__(self, formula: Formula, sizes: Sizes) -> None:
        self.out, self.sizes = Assembly(), sizes
        binders = [node.binder for node in postorder([formula.body]) if isinstance(node, e.Reduction)]
        self.positions = Counters(self.out, sizes, frozenset(b.index for b in binders if isinstance(b, e.Range)))
        self._changed: dict[Operand, int] = {}
        """For a vector of noise, the register that holds its last entry to have changed."""
        self.shapes = [declared.shape for declared in formula.signature.inputs]
        self.inputs = [self.out.allocate(self._entries(shape), self.out.top) for shape in self.shapes]

    def value(self, node: Node, block: Body) -> Operand:
        """The row that holds a node; for an array, the first of its rows."""
        home = self.positions.home(node, block)
        if node not in home.known:
            home.known[node] = self._value(node, home)
        return home.known[node]

    def _value(self, node: Node, block: Body) -> Operand:
        out = self.out
        match node:
            case e.Constant():
                return out.number(node.value)
            case e.Entry():
                return self._row_and_stride(node, None, block)[0]
            case e.Array():
                return self._array(node, block)
            case e.Add() | e.Mul() if (known := self.positions.constant_value(node)) is not None:
                return out.number(Fraction(known))
            case e.Inverse() if known := self.positions.constant_value(node.value):
                return out.number(Fraction(1, known))
            case e.Add():
                pairs = [self._pair(term, block) for term in node.terms]
                total = out.zero
                for left, right in sorted(pairs, key=lambda pair: (innermost(*pair).depth, pair[0] != out.one)):
                    total = self._multiply_add(left, right, total)
                return total
            case e.Mul() | e.Power(exponent=2):
                return self._multiply_add(*self._pair(node, block), out.zero)
            case e.Power():
                sweeps = node.exponent.bit_length() + node.exponent.bit_count() - 1.5
                return out.sweep(
                    block, Op.POWER, self.value(node.base, block), out.integer(node.exponent), sweeps=sweeps
                )
            case e.Inverse():
                return out.sweep(block, Op.POWER, self.value(node.value, block), out.integer(-1), sweeps=INVERSE_SWEEPS)
            case e.Exponential():
                base, exponent = self.value(node.base, block), self.positions.integer(node.exponent, block)
                return out.sweep(block, Op.POWER, base, exponent, sweeps=2 * out.extent(exponent).bound.bit_length())
            case e.Factorial():
                top = self.positions.integer(node.position, block)
                out.steps += block.runs * abs(out.extent(top).typical)
                return out.sweep(block, Op.FACTORIAL, top)
            case e.Reduction() if dot := self._dot(node, block):
                return dot
            case e.Reduction() | e.Where():
                total = out.allocate(1, block)
                self._write(total, out.zero, out.zero, out.zero, block)
                self._spread(node, total, block)
                return total
        return out.sweep(block, Op.NUMBER, self.positions.integer(node, block))

    def _entries(self, shape: Shape) -> int:
        return math.prod(extents(shape, self.sizes))

    def _multiply_add(self, left: Operand, right: Operand, addend: Operand) -> Operand:
        if left == self.out.one and addend == self.out.zero:
            return right
        return self.out.sweep(innermost(left, right, addend), Op.MULTIPLY_ADD, left, right, addend)

    def _write(self, row: Operand, left: Operand, right: Operand, addend: Operand, block: Body) -> None:
        self.out.emit(block, Op.MULTIPLY_ADD, row, left, right, addend, sweeps=1)

    def _pair(self, node: Node, block: Body) -> tuple[Operand, Operand]:
        """Two rows whose product is the node, so that the last multiplication can join an addition."""
        if isinstance(node, e.Mul):
            return self._product([self.value(factor, block) for factor in node.factors])
        if isinstance(node, e.Power) and node.exponent == 2:
            return self.value(node.base, block), self.value(node.base, block)
        return self.out.one, self.value(node, block)

    def _product(self, factors: list[Operand]) -> tuple[Operand, Operand]:
        *outer, last = sorted(factors, key=lambda factor: factor.block.depth)
        product = self.out.one
        for factor in outer:
            product = self._multiply_add(product, factor, self.out.zero)
        return product, last

    def _row_and_stride(self, node: e.Entry, along: e.Index | None, block: Body) -> tuple[Operand, int]:
        """The row of an entry where `along` is 0, and the distance to the next."""
        array = node.array
        if isinstance(array, e.Array):
            first, shape = self.value(array, block), array.shape
        elif isinstance(array, e.Noise):
            first, shape = self.positions.bound[array], array.shape
        else:
            first, shape = self.inputs[array], self.shapes[array]
        axes = list(zip(node.indices, shape, self.positions.strides(shape), strict=True))
        offsets = [(self.positions.index(index, dim, block), step) for index, dim, step in axes if index is not along]
        return self.positions.address(first, offsets), sum(step for index, _, step in axes if index is along)

    def _dot(self, node: e.Reduction, block: Body) -> Operand | None:
        if not (parts := _dot_parts(node)):
            return None
        along, entries, others = parts
        out, count = self.out, extent(along.dim, self.sizes)
        sides = [self._row_and_stride(entry, along, block) for entry in entries] + [(out.one, 0)]
        (left, left_step), (right, right_step) = sorted(sides[:2], key=lambda side: side[0].block.depth)
        home = right.block
        if right in self._changed and right_step == 1 and left.block is not home and count <= MAX_PRODUCTS:
            dot = out.allocate(count + 1, home)  # most steps of an odometer leave most partial sums as they are
            out.emit(home, Op.TAILS, dot, left, right, left_step, self._changed[right], sweeps=2)
        else:
            out.steps += home.runs * count / 4
            dot = out.sweep(home, Op.DOT, left, right, left_step, right_step, count, sweeps=1 + count * DOT_SWEEPS)
        return self._multiply_add(*self._product([dot, *(self.value(x, block) for x in others)]), self.out.zero)

    def _array(self, node: e.Array, block: Body) -> Operand:
        first = self.out.allocate(self._entries(node.shape), block)
        inner, row = self._over_axes(node.axes, first, block)
        if _sums_whole_arrays(node):
            self._write(row, self.out.zero, self.out.zero, self.out.zero, inner)
            self.out.close(inner, block)
            self._accumulate(node.body, first, block, node.axes)
        else:
            self._write(row, *self._pair(node.body, inner), self.out.zero, inner)
            self.out.close(inner, block)
        return first

    def _over_axes(self, axes: tuple[e.Index, ...], first: Operand, block: Body) -> tuple[Body, Operand]:
        for axis in axes:
            block = self.positions.open(e.Tuples((axis,)), block)
        strides = self.positions.strides(tuple(axis.dim for axis in axes))
        offsets = [(self.positions.bound[axis], stride) for axis, stride in zip(axes, strides, strict=True)]
        return block, self.positions.address(first, offsets)

    def _accumulate(
        self, node: Node, total: Operand, block: Body, axes: tuple[e.Index, ...] = (), weight: Operand | None = None
    ) -> None:
        """Add the node, times any weight, to a row, or at every value of `axes` to the rows of an array."""
        if isinstance(node, e.Reduction | e.Where) and not _dot_parts(node):
            if axes:
                opens = all(part.free.isdisjoint(axes) for part in node.children[:-1])
            else:
                opens = self.positions.home(node, block) is block
            if opens:
                self._spread(node, total, block, axes, weight)
                return
        inner, row = self._over_axes(axes, total, block)
        pair = self._pair(node, inner)
        self._write(row, *(self._product([*pair, weight]) if weight else pair), row, inner)
        self.out.close(inner, block)

    def _spread(
        self,
        node: e.Reduction | e.Where,
        total: Operand,
        block: Body,
        axes: tuple[e.Index, ...] = (),
        weight: Operand | None = None,
    ) -> None:
        """Open the node's own loops or condition, and accumulate its body inside."""
        if isinstance(node, e.Where):
            inner = self.out.open_if(block, self.positions.integer(node.condition, block))
        elif isinstance(node.binder, e.Noise):
            inner, own = self._draw(node.binder, node.body, block)
            weight = self._multiply_add(weight, own, self.out.zero) if weight and own else weight or own
        else:
            inner = self.positions.open(node.binder, block)
        if inner.runs:
            self._accumulate(node.body, total, inner, axes, weight)
        self.out.close(inner, block)

    def _draw(self, noise: e.Noise, body: Node, block: Body) -> tuple[Body, Operand | None]:
        """Open the loop over the outcomes of noise. Returns its block, and the row of the outcome's weight if any."""
        out, entries = self.out, self._entries(noise.shape)
        found = outcomes(noise, body, entries)
        weights = out.allocate(len(found.weights), block)
        for kind, weight in enumerate(found.weights):
            row = self.positions.address(weights, [(out.integer(kind), 1)])
            self._write(row, *self._pair(weight, block), out.zero, block)
        odometer = out.reserve(2 * entries + 3, (len(found.values), out.extent(out.table(found.values)).bound))
        out.reserve(len(found.moves), found.moves)
        outcome = out.loop(block, out.integer(0), out.integer(found.count))
        inner = outcome.block
        self.positions.bound[noise] = first = out.allocate(entries, inner)
        drawn = out.variable(inner, Extent.along(len(found.moves)))
        changed = out.reserve(1)
        if len(noise.shape) == 1:
            self._changed[first] = changed
        out.emit(inner, Op.DRAW, drawn, first, outcome, entries, odometer, sweeps=2)
        out.steps += inner.runs * (2 + (entries / 4 if found.weights else 0))
        return inner, self.positions.address(weights, [(drawn, 1)]) if found.weights else None


def _dot_parts(node: Node) -> tuple[e.Index, list[e.Entry], list[Node]] | None:
    """For a sum over a dimension of one or two entries at that index: the index, the entries and the other factors."""
    match node:
        case e.Reduction(monoids.SUM, e.Tuples((along,)), e.Mul(factors)):
            pass
        case e.Reduction(monoids.SUM, e.Tuples((along,)), e.Power(base, 2)):
            factors = (base, base)
        case e.Reduction(monoids.SUM, e.Tuples((along,)), body):
            factors = (body,)
        case _:
            return None
    moving = [factor for factor in factors if along in factor.free]
    entries = [
        x for x in moving if isinstance(x, e.Entry) and all(p is along or along not in p.free for p in x.children)
    ]
    if len(entries) not in (1, 2) or len(entries) != len(moving):
        return None
    return along, entries, [factor for factor in factors if along not in factor.free]


def _sums_whole_arrays(array: e.Array) -> bool:
    """Whether the sums in the body belong outside the axes: their body holds a loop that only they move, and none
    that only the axes move."""
    body, summed = array.body, set[e.Variable]()
    while isinstance(body, e.Reduction | e.Where) and not _dot_parts(body):
        summed.update(e.bound_by(body.binder) if isinstance(body, e.Reduction) else ())
        body = body.body
    if not summed or not array.axes:
        return False
    loops = (node for node in postorder([body]) if isinstance(node, e.Reduction | e.Array))
    moved = {(not node.free.isdisjoint(summed), not node.free.isdisjoint(array.axes)) for node in loops}
    return (True, False) in moved and (False, True) not in moved
