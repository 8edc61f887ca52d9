"""The cells of a TreeRNN: how a tree's state follows from its rule and its operands' states."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from identity_search.ir.signature import MAX_INPUTS
from identity_search.ops.contraction import Rule
from identity_search.scorers.treernn import AXES, DIMS, WIDTH, TreeRnn

NOISE = 0.1
"""Of the first weights: enough to tell rules apart, while each still hands on most of its operand."""
MEMORY = 96
"""The length of an LSTM's memory. A rule of two operands then has as many weights as a tensor, about 29,000."""
GATES = 5
"""Input, output, update, and a forget gate for each operand."""
GAIN = 0.3
"""The first spread of a gate's argument. At 1, an LSTM gets three times as many held-out trees of degree 4 wrong."""
FORGET_BIAS = 1.0
"""So that a rule starts by handing on most of its operands' memories."""


def untrained_network(rules: Sequence[Rule], cell: str, seed: int) -> TreeRnn:
    network = {"linear": TensorRnn, "relu": TensorRnn, "lstm": TreeLstm}[cell]
    return network(rules, cell, torch.Generator().manual_seed(seed))


class TensorRnn(TreeRnn):
    """An input is a vector, a rule of one operand is a matrix, and a rule of two is a 3-way tensor.

    Each starts at the identity plus noise. `relu` is the paper's cell. `linear` has no ReLU, like the operations
    that it imitates.
    """

    def __init__(self, rules: Sequence[Rule], cell: str, generator: torch.Generator) -> None:
        super().__init__(rules, cell)

        def noise(*shape: int) -> Tensor:
            return NOISE * torch.randn(shape, generator=generator)

        self.leaves = nn.Parameter(1 + 3 * noise(MAX_INPUTS + 1, WIDTH))
        self.axes = nn.Parameter(noise(AXES * DIMS, WIDTH))
        for rule in rules:
            arity = len(rule.operands)
            weight = noise(*[WIDTH + 1] * arity, WIDTH) / WIDTH ** (arity / 2)
            weight[(torch.arange(WIDTH),) * (arity + 1)] += 1
            self.weights.append(nn.Parameter(weight.flatten(1)))

    def _combine(self, rule: Rule | None, left: Tensor, right: Tensor) -> Tensor:
        """A rule that the network has no weights for hands on the sum of its operands."""
        if rule not in self.rules or rule is None:
            return (left + right)[:, :WIDTH]
        raw: Tensor = left @ self.weights[self.rules[rule]]
        return (raw.view(-1, WIDTH + 1, WIDTH) * right[:, :, None]).sum(1) if len(rule.operands) == 2 else raw

    def _activate(self, raw: Tensor, bias: Tensor) -> Tensor:
        return _as_vector((raw + bias).relu() if self.cell == "relu" else raw + bias)


class TreeLstm(TreeRnn):
    """The N-ary Tree-LSTM of Tai, Socher and Manning (2015), with a matrix of gate weights for each rule.

    A state is the vector and then the memory. The output is projected to WIDTH, so all cells feed one classifier.
    """

    def __init__(self, rules: Sequence[Rule], cell: str, generator: torch.Generator) -> None:
        super().__init__(rules, cell)

        def noise(spread: float, *shape: int) -> nn.Parameter:
            return nn.Parameter(spread * torch.randn(shape, generator=generator))

        self.leaves = noise(GAIN, MAX_INPUTS + 1, (GATES + 2) * MEMORY)
        self.axes = noise(NOISE, AXES * DIMS, GATES * MEMORY)
        self.projection = noise(MEMORY**-0.5, MEMORY, WIDTH)
        for rule in rules:
            features = len(rule.operands) * (WIDTH + 1)
            self.weights.append(noise(GAIN * features**-0.5, features, GATES * MEMORY))

    def _combine(self, rule: Rule | None, left: Tensor, right: Tensor) -> Tensor:
        """The gates' arguments, and two memories. A rule that the network has no weights for has arguments of 0."""
        operands = [left, right if rule and len(rule.operands) == 2 else torch.zeros_like(right)]
        if rule not in self.rules or rule is None:
            gates = torch.zeros(len(left), GATES * MEMORY)
        else:
            vectors = [state[:, : WIDTH + 1] for state in operands[: len(rule.operands)]]
            gates = torch.cat(vectors, 1) @ self.weights[self.rules[rule]]
        return torch.cat([gates, *(state[:, WIDTH + 1 :] for state in operands)], 1)

    def _activate(self, raw: Tensor, bias: Tensor) -> Tensor:
        gates, left, right = torch.split(raw, [GATES * MEMORY, MEMORY, MEMORY], 1)
        write, read, update, forget_left, forget_right = (gates + bias).chunk(GATES, 1)
        kept = (forget_left + FORGET_BIAS).sigmoid() * left + (forget_right + FORGET_BIAS).sigmoid() * right
        memory = write.sigmoid() * update.tanh() + kept
        return torch.cat([_as_vector((read.sigmoid() * memory.tanh()) @ self.projection), memory], 1)


def _as_vector(raw: Tensor) -> Tensor:
    """Scaled to unit mean square, so that depth neither blows it up nor fades it.

    A last entry of 1 gives the next matrix or tensor its terms of lower degree.
    """
    return nn.functional.pad(nn.functional.rms_norm(raw, (WIDTH,), eps=1e-6), (0, 1), value=1.0)
