"""The value of a polynomial program modulo a prime, on the kernel that evaluates the search's trees.

A weight becomes one more scalar input, a weighted sum becomes products and additions, and a power repeated squares.
"""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from identity_search.budget import Budget
from identity_search.ir.graph import postorder
from identity_search.ir.signature import Sizes
from identity_search.ir.target import OutOfReach, Residues
from identity_search.ir.tree import ONE, Tree
from identity_search.ir.weight import Weight
from identity_search.modular.evaluate import SECONDS_PER_PRODUCT, WIDTH, Evaluator, Steps
from identity_search.modular.field import balanced_residues, residue
from identity_search.modular.layout import Addition, SizedRule
from identity_search.ops.arithmetic import Combine, Raised
from identity_search.ops.contraction import Rule

_UNIT, _NOTHING = Weight.of(1), Weight.of(0)
_SECONDS_PER_BYTE = 1e-9
"""A rough cost of clearing and filling the working memory."""


class ModularProgram:
    def __init__(self, program: Tree, inputs: int) -> None:
        """`inputs` is their number. The program has only steps that are `is_modular`."""
        trees = postorder([program])
        leaves = {tree: (tree.input, tree.shape) for tree in trees if tree.input is not None}
        listed = (weight for tree in trees if isinstance(tree.operation, Combine) for weight in tree.operation.weights)
        self._weights = {weight: 1 + len(leaves) + at for at, weight in enumerate(dict.fromkeys([_NOTHING, *listed]))}
        self._nodes = {tree: node for node, tree in enumerate([ONE, *leaves])}
        self._first_step = len(self._nodes) + len(self._weights)
        self._operations: dict[SizedRule | Addition, int] = {}
        self._code: list[tuple[int, int, int]] = []
        for tree in trees:
            if tree.operation:
                self._nodes[tree] = self._translate(tree)
        scalars = [(inputs + at, ()) for at in range(len(self._weights))]
        code, roots = np.array(self._code, np.int64).reshape(-1, 3), np.array([self._nodes[program]], np.int64)
        self._evaluator = Evaluator(Steps([*leaves.values(), *scalars], list(self._operations), code, roots))

    def seconds(self, sizes: Sizes, samples: int) -> float:
        """Up to `WIDTH` samples take as long as one."""
        sweeps = max(1, samples / WIDTH) * self._evaluator.products(sizes) * SECONDS_PER_PRODUCT
        return sweeps + self._evaluator.footprint(sizes) * _SECONDS_PER_BYTE

    def run(self, inputs: Sequence[Residues], sizes: Sizes, prime: int, budget: Budget) -> Residues:
        """Raises ZeroDivisionError at a pole of a weight."""
        values = [weight.at(sizes) for weight in self._weights]
        if any(value.denominator % prime == 0 for value in values):
            raise OutOfReach(f"the prime {prime} divides the denominator of a weight")
        budget.reserve(self._evaluator.footprint(sizes), "the check")
        weights = np.outer([residue(value, prime) for value in values], np.ones(inputs[0].shape[-1]))
        return balanced_residues(self._evaluator.run([*inputs, *weights], sizes, prime, budget)[0], prime)

    def _translate(self, tree: Tree) -> int:
        operation, operands = tree.operation, [self._nodes[child] for child in tree.children]
        if isinstance(operation, Combine):
            parts = [
                self._scale_operand(tree, *part)
                for part in zip(operation.operands, operands, operation.weights, strict=True)
            ]
            total = reduce(lambda left, right: self._step(Addition(tree.shape), left, right), parts) if parts else None
            return self._scale_operand(tree, "", 0, _NOTHING) if total is None else total
        if isinstance(operation, Raised):
            product = Rule((operation.result,) * 2, operation.result)
            power = base = self._scale_operand(tree, operation.operands[0], operands[0], _UNIT)
            for bit in f"{operation.exponent:b}"[1:]:
                power = self._apply_rule(tree, product, power, power)
                power = self._apply_rule(tree, product, power, base) if bit == "1" else power
            return power
        rule = operation.as_rule(tree) if operation else None
        assert rule
        return self._apply_rule(tree, rule, *operands)

    def _scale_operand(self, tree: Tree, subscripts: str, node: int, weight: Weight) -> int:
        """An operand times a weight, in the shape of the tree."""
        assert tree.operation
        if weight == _UNIT and subscripts == tree.operation.result:
            return node
        return self._apply_rule(tree, Rule((subscripts, ""), tree.operation.result), node, self._weights.get(weight, 0))

    def _apply_rule(self, tree: Tree, rule: Rule, left: int, right: int = 0) -> int:
        return self._step(SizedRule(rule, tuple(map(tree.dims.__getitem__, rule.letters))), left, right)

    def _step(self, operation: SizedRule | Addition, left: int, right: int) -> int:
        self._code.append((self._operations.setdefault(operation, len(self._operations)), left, right))
        return self._first_step + len(self._code) - 1
