"""Compiling the integer side of a formula: indices, conditions, and the loops that bind them."""

import math

from identity_search.ir.formula import expression as e
from identity_search.ir.formula.expression import Node
from identity_search.ir.length import extent
from identity_search.ir.signature import Shape, Sizes, extents
from identity_search.ir.target import OutOfReach
from identity_search.verify.oracles.machine.builder import Assembly, Body, Extent, Operand, innermost
from identity_search.verify.oracles.machine.interpreter import Op
from identity_search.verify.oracles.subsets.states import Lookup

MAX_RUNS = 1e15
"""Far past any time limit. Compiling stops here, before the counts of steps overflow a float."""


class Counters:
    def __init__(self, assembly: Assembly, sizes: Sizes, ranged: frozenset[e.Index]) -> None:
        """`ranged` holds the indices that may leave their dimension."""
        self.out, self.sizes = assembly, sizes
        self.bound: dict[e.Variable, Operand] = {}
        """An index's value, a noise's first row, or the number of a shuffle's first register."""
        self._ranged = ranged
        self._can_fail: dict[Node, bool] = {}

    def home(self, node: Node, block: Body) -> Body:
        """The outermost block where a node that is needed in this one can be computed."""
        home = innermost(self.out.zero, *(self.bound[variable] for variable in node.free))
        return block.guard if block.guard and block.guard.depth > home.depth and self.can_fail(node) else home

    def can_fail(self, node: Node) -> bool:
        if node not in self._can_fail:
            match node:
                case e.Entry(indices=indices):
                    risky = not all(map(self._is_plain, indices))
                case e.Image(position=index):
                    risky = not self._is_plain(index)
                case e.Inverse(value=value):
                    risky = not self.constant_value(value)
                case e.Exponential(base=base):
                    risky = not self.constant_value(base)
                case _:
                    risky = isinstance(node, e.Modulo | e.Quotient | e.Factorial)
            self._can_fail[node] = risky or any(map(self.can_fail, node.children))
        return self._can_fail[node]

    def constant_value(self, node: Node) -> int | None:
        """The value of a small sum or product of sizes and integers."""
        if node.has_input or node.free or node.depth > 4:
            return None
        if isinstance(node, e.Size):
            return self.sizes[node.dim]
        if isinstance(node, e.Constant):
            return int(node.value) if node.value.denominator == 1 and abs(node.value) < MAX_RUNS else None
        parts = [value for child in node.children if (value := self.constant_value(child)) is not None]
        if not isinstance(node, e.Add | e.Mul) or len(parts) < len(node.children):
            return None
        return sum(parts) if isinstance(node, e.Add) else math.prod(parts)

    def integer(self, node: Node, block: Body) -> Operand:
        if isinstance(node, e.Index):
            return self.bound[node]
        home = self.home(node, block)
        if (node, int) not in home.known:
            home.known[node, int] = self._integer(node, home)
        return home.known[node, int]

    def index(self, node: Node, dim: int, block: Body) -> Operand:
        """A position on an axis of this dimension, counted from its start."""
        index, size = self.integer(node, block), extent(dim, self.sizes)
        if self._is_plain(node):
            return index
        home = block.guard if block.guard and block.guard.depth > index.block.depth else index.block
        return self.out.calculate(home, Extent.along(size), Op.WRAP, index, self.out.integer(size))

    def strides(self, shape: Shape) -> list[int]:
        return [math.prod(extents(shape[axis + 1 :], self.sizes)) for axis in range(len(shape))]

    def address(self, first: Operand, offsets: list[tuple[Operand, int]]) -> Operand:
        """The row at these indices and strides. Its content may change in a deeper block than its number does."""
        address = Operand(first.register, self.out.top)
        for index, stride in sorted(offsets, key=lambda offset: offset[0].block.depth):
            address = self.out.affine(address, index, self.out.integer(stride))
        return Operand(address.register, innermost(address, first))

    def open(self, binder: e.Range | e.Tuples | e.Shuffle, block: Body) -> Body:
        """Open the loops of a binder, and return the innermost."""
        out = self.out
        if isinstance(binder, e.Range):
            self.bound[binder.index] = out.loop(
                block, self.integer(binder.low, block), self.integer(binder.high, block)
            )
            return self.bound[binder.index].block
        if isinstance(binder, e.Shuffle):
            size = self.sizes[binder.dim]
            pool, items = self._distinct(size, size - 1, block)
            block = items[-1].block if items else out.loop(block, out.integer(0), out.integer(1)).block
            self.bound[binder] = Operand(pool, block)
            return block
        size, count = extent(binder.indices[0].dim, self.sizes), len(binder.indices)
        if count > size:
            items = [out.loop(block, out.integer(0), out.integer(0))] * count
            items[0].block.runs = 0
        elif binder.increasing or count == 1:
            items = self._increasing(size, count, block)
        else:
            items = self._distinct(size, count, block)[1]
        self.bound.update(zip(binder.indices, items, strict=True))
        return items[-1].block

    def _increasing(self, size: int, count: int, block: Body) -> list[Operand]:
        """Each index stops where just enough room is left for the later ones."""
        out, runs, items = self.out, block.runs, list[Operand]()
        for place in range(count):
            low = out.affine(items[-1], out.integer(1), out.integer(1)) if items else out.integer(0)
            steps = _few(math.comb(size - count + place + 1, place + 1))
            items.append(out.loop(block, low, out.integer(size - count + place + 1), runs * steps))
            block = items[-1].block
        return items

    def _distinct(self, size: int, count: int, block: Body) -> tuple[int, list[Operand]]:
        out, items = self.out, []
        pool = out.reserve(size, range(size))
        for place in range(count):
            chosen = out.loop(block, out.integer(place), out.integer(size), _few(block.runs * (size - place)))
            items.append(out.take(out.integer(place), chosen, pool, size))
            block = chosen.block
        return pool, items

    def _is_plain(self, index: Node) -> bool:
        return isinstance(index, e.Image | Lookup) or (isinstance(index, e.Index) and index not in self._ranged)

    def _integer(self, node: Node, block: Body) -> Operand:
        out = self.out
        zero, one = out.integer(0), out.integer(1)
        match node:
            case e.Constant():
                return out.integer(int(node.value))
            case e.Size():
                return out.integer(self.sizes[node.dim])
            case e.Image():
                pool, place = self.bound[node.shuffle], self.index(node.position, node.shuffle.dim, block)
                size = self.sizes[node.shuffle.dim]
                return out.calculate(block, Extent.along(size), Op.LOOK_UP, pool.register, place)
            case Lookup():
                return self._lookup(node, block)
            case e.Not():
                return out.affine(one, self.integer(node.condition, block), out.integer(-1))
            case e.Where() if self.can_fail(node.body):
                result, condition = out.variable(block, Extent.along(1)), self.integer(node.condition, block)
                out.emit(block, Op.AFFINE, result, zero, zero, zero)
                inner = out.open_if(block, condition)
                body = self.integer(node.body, inner)
                out.emit(inner, Op.AFFINE, result, body, zero, zero)
                out.close(inner, block)
                low, high, typical, _ = out.extent(body)
                out.extents[result.register] = Extent(min(low, 0), max(high, 0), typical)
                return result
        parts = [self.integer(child, block) for child in node.children]
        if isinstance(node, e.Add | e.Mul | e.Where | e.Power):
            result, *rest = sorted(parts * getattr(node, "exponent", 1), key=lambda part: part.block.depth)
            for part in rest:
                result = out.affine(result, part, one) if isinstance(node, e.Add) else out.affine(zero, result, part)
            return result
        left, right = map(out.extent, parts)
        op, limits = {
            e.Equal: (Op.EQUAL, Extent(0, 1, 1 / max(left.bound, right.bound, 2))),
            e.Less: (Op.LESS, Extent(0, 1, 0.5)),
            e.Modulo: (Op.MODULO, Extent(min(right.low, 0), max(right.high, 0), right.typical / 2)),
            e.Quotient: (Op.QUOTIENT, Extent(-left.bound, left.bound, left.typical / (right.typical or 1))),
        }[type(node)]
        return out.calculate(block, limits, op, *parts)

    def _lookup(self, node: Lookup, block: Body) -> Operand:
        out, shape = self.out, tuple(index.dim for index in node.indices)
        entries = math.prod(extents(shape, self.sizes))
        first = out.reserve(entries)
        out.lookups.append((first, node.table))
        out.lookup_entries += entries
        offsets = list(zip((self.bound[index] for index in node.indices), self.strides(shape), strict=True))
        return out.calculate(block, Extent.along(node.length), Op.LOOK_UP, first, self.address(out.integer(0), offsets))


def _few(runs: float) -> float:
    if runs > MAX_RUNS:
        raise OutOfReach(f"the loops have over {MAX_RUNS:.0e} steps")
    return runs
