"""The term of a sum as a few products, in which each factor reads only a few of the summed indices."""

import itertools
import math
from typing import TypeAlias

from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Formula, Node
from identity_search.ir.graph import postorder

Product: TypeAlias = tuple[Node, ...]

MAX_READ = 4
"""A factor is tabulated over the summed indices that it reads, so it may read only this many."""
MAX_PRODUCTS = 64
"""Each has its own tables, and its nodes are built again at every size."""
_MAX_FACTORS = 1000
"""Of one product. Powers of powers would give any number."""

_IMAGINARY_UNIT = e.Call("imaginary_unit", ())


class NoProducts(Exception):
    """A part reads many indices and does not come apart, or it gives too many products."""


class Splitter:
    def __init__(self, formula: Formula, indices: tuple[e.Index, ...]) -> None:
        self._signature, self._indices = formula.signature, frozenset(indices)
        binders = (node.binder for node in postorder([formula.body]) if isinstance(node, e.Reduction))
        self._ranged = {binder.index for binder in binders if isinstance(binder, e.Range)}

    def products(self, node: Node) -> list[Product]:
        """They add up to the node. `c * (x[i] + ... + x[l])` gives (c, x[i]), ..., (c, x[l])."""
        if len(node.free & self._indices) <= MAX_READ:
            return [(node,)]
        match node:
            case e.Add(terms):
                found = [product for term in terms for product in self.products(term)]
                _require_few(len(found))
                return found
            case e.Mul(factors):
                return _multiply_out([self.products(factor) for factor in factors])
            case e.Power(base, exponent):
                return _multiply_out([self.products(base)] * exponent)
            case e.Inverse(value) if len(divisors := self.products(value)) == 1:
                return [tuple(map(e.Inverse, divisors[0]))]
            case e.Where(condition, body):
                guarded = [tuple(self._guard(condition, each) for each in product) for product in self.products(body)]
                return _multiply_out([self.products(condition), guarded])
            case e.Call("exp", (exponent,)):
                return [self._exponentials(exponent, scalars.ONE)]
            case e.Call("cos" | "sin" as function, (angle,)):
                units = _IMAGINARY_UNIT, scalars.minus(_IMAGINARY_UNIT)
                weights = (scalars.ONE, scalars.ONE) if function == "cos" else units[::-1]
                pairs = zip(weights, units, strict=True)
                return [(scalars.HALF, weight, *self._exponentials(angle, unit)) for weight, unit in pairs]
        raise NoProducts

    def _exponentials(self, exponent: Node, scale: Node) -> Product:
        terms = [scalars.multiply((scale, *product)) for product in self.products(exponent)]
        return tuple(self._require_narrow(e.Call("exp", (term,))) for term in terms)

    def _guard(self, condition: Node, factor: Node) -> Node:
        """A factor that may have no value keeps the condition that it was typed under."""
        if any(map(self._may_fail, postorder([factor]))):
            return self._require_narrow(e.Where(condition, factor))
        return factor

    def _may_fail(self, node: Node) -> bool:
        """An overflow of `exp` does not count: it costs one sample at worst."""
        if isinstance(node, e.Entry):
            reads = zip(node.indices, node.shape_in(self._signature), strict=True)
            return not all(isinstance(at, e.Index) and at.dim == dim and at not in self._ranged for at, dim in reads)
        return isinstance(node, e.Image) or (node.is_partial and node.label != "exp")

    def _require_narrow(self, factor: Node) -> Node:
        if len(factor.free & self._indices) > MAX_READ:
            raise NoProducts
        return factor


def _multiply_out(sums: list[list[Product]]) -> list[Product]:
    _require_few(math.prod(map(len, sums)))
    if sum(len(products[0]) for products in sums) > _MAX_FACTORS:
        raise NoProducts
    return [tuple(itertools.chain(*choice)) for choice in itertools.product(*sums)]


def _require_few(count: int) -> None:
    if count > MAX_PRODUCTS:
        raise NoProducts
