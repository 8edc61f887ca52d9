"""A program under construction: registers, rows, nested blocks, and an estimate of the work."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

from identity_search.ir.target import OutOfReach
from identity_search.verify.oracles.machine.interpreter import OPERANDS, Op
from identity_search.verify.oracles.subsets.states import Table

MAX_INTEGER = 2**62


@dataclass(eq=False)
class Body:
    """The body of a loop or of a condition. It joins its parent's code when it is closed, so that whatever is hoisted
    into the parent meanwhile comes first."""

    parent: "Body | None"
    runs: float
    depth: int = 0
    guard: "Body | None" = None
    """The innermost block, this one included, that may be skipped. Nothing that can fail is hoisted out of it."""
    header: tuple[int, ...] = ()
    footer: list[tuple[int, ...]] = field(default_factory=list)
    code: list[tuple[int, ...]] = field(default_factory=list)
    known: dict[object, "Operand"] = field(default_factory=dict)


class Operand(NamedTuple):
    """A register, holding an integer or the number of a row, and the outermost block where its meaning is fixed."""

    register: int
    block: Body


class Extent(NamedTuple):
    """What is known of an integer register before the run."""

    low: int
    high: int
    typical: float
    rank: int = 0
    """The length of the chain of loop counters behind it, each bounded by the last."""

    @classmethod
    def along(cls, size: int) -> "Extent":
        return cls(0, size - 1, (size - 1) / 2)

    @property
    def bound(self) -> int:
        return max(-self.low, self.high)

    @property
    def constant(self) -> int | None:
        return self.low if self.low == self.high else None


def innermost(*operands: Operand) -> Body:
    return max((operand.block for operand in operands), key=lambda block: block.depth)


class Assembly:
    def __init__(self) -> None:
        self.top = Body(None, 1.0)
        self.registers = 1
        self.rows = 0
        self.presets: list[tuple[int, Sequence[int]]] = []
        self.lookups: list[tuple[int, Callable[[], Table]]] = []
        """Presets that are built only for a run."""
        self.lookup_entries = 0
        self.constants: list[tuple[int, Fraction]] = []
        self.steps = 0.0
        """Instructions that are run."""
        self.sweeps = 0.0
        """Passes over a row, where a product with its reduction counts 1."""
        self.extents: dict[int, Extent] = {}
        self._integers: dict[int, Operand] = {}
        self._numbers: dict[Fraction, Operand] = {}
        self.zero, self.one = self.number(Fraction(0)), self.number(Fraction(1))

    def reserve(self, count: int, preset: Sequence[int] = ()) -> int:
        """The first of `count` new registers."""
        self.registers += count
        if preset:
            self.presets.append((self.registers - count, preset))
        return self.registers - count

    def variable(self, block: Body, extent: Extent, preset: Sequence[int] = ()) -> Operand:
        if extent.bound > MAX_INTEGER:
            raise OutOfReach("an index or a size in the formula passes 2^62")
        register = self.reserve(1, preset)
        self.extents[register] = extent
        return Operand(register, block)

    def integer(self, value: int) -> Operand:
        if value not in self._integers:
            self._integers[value] = self.variable(self.top, Extent(value, value, value), (value,))
        return self._integers[value]

    def extent(self, operand: Operand) -> Extent:
        return self.extents[operand.register]

    def allocate(self, count: int, block: Body) -> Operand:
        """The first of `count` new rows."""
        self.rows += count
        return Operand(self.integer(self.rows - count).register, block)

    def table(self, values: Sequence[Fraction]) -> Operand:
        self.constants.extend(enumerate(values, self.rows))
        return self.allocate(len(values), self.top)

    def number(self, value: Fraction) -> Operand:
        if value not in self._numbers:
            self._numbers[value] = self.table((value,))
        return self._numbers[value]

    def emit(self, block: Body, op: Op, *operands: Operand | int, sweeps: float = 0) -> None:
        block.code.append(_instruction(op, *operands))
        self.steps += block.runs
        self.sweeps += block.runs * sweeps

    def calculate(self, block: Body, extent: Extent, op: Op, *operands: Operand | int) -> Operand:
        """An integer, computed once in the block however often it is asked for."""
        key = _instruction(op, *operands)
        if key not in block.known:
            block.known[key] = self.variable(block, extent)
            self.emit(block, op, block.known[key], *operands)
        return block.known[key]

    def sweep(self, block: Body, op: Op, *operands: Operand | int, sweeps: float = 1) -> Operand:
        """The same for a row."""
        key = _instruction(op, *operands)
        if key not in block.known:
            block.known[key] = self.allocate(1, block)
            self.emit(block, op, block.known[key], *operands, sweeps=sweeps)
        return block.known[key]

    def affine(self, start: Operand, left: Operand, right: Operand) -> Operand:
        """start + left * right"""
        block = innermost(start, left, right)
        a, b, c = map(self.extent, (start, left, right))
        corners = b.low * c.low, b.low * c.high, b.high * c.low, b.high * c.high
        low, high = a.low + min(corners), a.high + max(corners)
        if low == high:
            return Operand(self.integer(low).register, block)
        if a.constant == 0 and 1 in (b.constant, c.constant):
            return Operand((right if b.constant == 1 else left).register, block)
        extent = Extent(low, high, a.typical + b.typical * c.typical, max(a.rank, b.rank, c.rank))
        return self.calculate(block, extent, Op.AFFINE, start, left, right)

    def loop(self, parent: Body, low: Operand, high: Operand, runs: float | None = None) -> Operand:
        """Open a block, and return its counter. With `runs`, its total number of steps, it is never empty."""
        start, stop = self.extent(low), self.extent(high)
        block = Body(parent, runs or parent.runs * max(stop.typical - start.typical, 0.5), parent.depth + 1)
        block.guard = parent.guard if runs or start.high < stop.low else block
        rank = 1 + max(start.rank, stop.rank)
        gap = (stop.typical - start.typical - rank) / (rank + 1)  # r sorted indices cut a range into r + 1 like parts
        typical = start.typical + gap if start.rank >= stop.rank else stop.typical - 1 - gap
        counter = self.variable(block, Extent(start.low, max(start.low, stop.high - 1), typical, rank))
        block.header = _instruction(Op.START, counter, low, high)
        block.footer = [_instruction(Op.NEXT, counter, 0, high)]
        self.steps += parent.runs + block.runs
        return counter

    def take(self, place: Operand, chosen: Operand, pool: int, size: int) -> Operand:
        """For one step of `chosen`'s loop, swap that item of a pool of indices into `place`, and return it."""
        block = chosen.block
        item = self.variable(block, Extent.along(size))
        self.emit(block, Op.SWAP, item, pool, place, chosen)
        block.footer.insert(0, block.code[-1])
        self.steps += block.runs
        return item

    def open_if(self, parent: Body, condition: Operand) -> Body:
        """Open a block that runs if the condition is 1."""
        block = Body(parent, parent.runs * min(max(self.extent(condition).typical, 0.01), 1), parent.depth + 1)
        block.guard = block
        block.header = _instruction(Op.START, self.reserve(1), self.integer(0), condition)
        self.steps += parent.runs
        return block

    def close(self, block: Body, outer: Body) -> None:
        """Close every block from this one out to, but not including, `outer`."""
        while block is not outer:
            assert block.parent
            body = block.code + block.footer
            if block.footer:
                body[-1] = _jumping(body[-1], len(body) - 1)
            block.parent.code += [_jumping(block.header, len(body)), *body]
            block = block.parent


def _instruction(op: Op, *operands: Operand | int) -> tuple[int, ...]:
    numbers = [operand if isinstance(operand, int) else operand.register for operand in operands]
    return (op.value, *numbers, *[0] * (OPERANDS - len(numbers)))


def _jumping(instruction: tuple[int, ...], distance: int) -> tuple[int, ...]:
    return (*instruction[:4], distance, *instruction[5:])
