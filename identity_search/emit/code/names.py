"""Names for inputs, sizes and intermediate results that collide with nothing."""

import copy
from collections import Counter
from collections.abc import Callable, Iterable

from identity_search.ir.answer import Answer
from identity_search.ir.tree import Tree

LONGEST_DESCRIPTION = 14


class Names:
    def __init__(self, answer: Answer, reserved: Iterable[str], spell: Callable[[str], str] = str) -> None:
        """`spell` makes a declared name legal in the language. Declared names are kept wherever they can be."""
        signature = answer.signature
        self.results = [f"result{at + 1}" for at in range(len(answer.others) + 1)] if answer.others else ["result"]
        self._taken = {*reserved, *self.results}
        declared = [*(each.name for each in signature.inputs), *signature.dims]
        kept = {name for name in declared if spell(name) == name and name not in self._taken}
        self._taken |= kept
        own = {name: name if name in kept else self.claim(spell(name)) for name in declared}
        self.inputs = [own[each.name] for each in signature.inputs]
        self.dims = [own[name] for name in signature.dims]
        self.arguments = signature.as_arguments(self.inputs, self.dims)
        self.renamed = {name: new for name, new in own.items() if new != name}
        self._descriptions: dict[Tree, str | None] = {}
        self._powers: dict[Tree, tuple[Tree, int]] = {}
        self._counts: Counter[str] = Counter()
        self._functions: Counter[str] = Counter()
        self._later_dims = [*self.dims, self.claim("count"), self.claim("height")]

    def claim(self, wanted: str) -> str:
        while wanted in self._taken:
            wanted += "_"
        self._taken.add(wanted)
        return wanted

    def claim_function(self, kind: str) -> str:
        self._functions[kind] += 1
        return self.claim(f"{kind}{self._functions[kind]}")

    def for_routine(self, count: int) -> "Names":
        """For a function with so many results. It has two more sizes, which count chosen entries and rows."""
        names = copy.copy(self)
        names._taken, names._counts = {*self._taken}, Counter(self._counts)
        names._descriptions, names._powers = {}, {}
        names.dims = self._later_dims
        names.results = [names.claim(f"value{at + 1}") for at in range(count)] if count > 1 else [names.claim("value")]
        return names

    def note(self, step: Tree) -> None:
        """Call for every step in order: a step is described in the words for its operands."""
        base, exponent = _as_power(step, self._powers)
        self._powers[step] = (base, exponent) if base.shape == step.shape else (step, 1)
        parts = [self._descriptions[operand] for operand in ((base,) if exponent > 1 else step.children)]
        text = None
        if step.input is not None:
            text = self.inputs[step.input]
        elif step.operation and parts and all(parts) and (exponent == 1 or str(parts[0]).isalpha()):
            text = step.operation.variable_name([f"{part}{exponent if exponent > 1 else ''}" for part in parts])
        self._descriptions[step] = text if text and len(text) <= LONGEST_DESCRIPTION else None

    def note_as(self, step: Tree, other: Tree) -> None:
        """For the result of a loop, which stays in the variable of a step of its body."""
        self._powers[step], self._descriptions[step] = (step, 1), self._descriptions[other]

    def of(self, step: Tree) -> str:
        """What the step is, as in `rows_A2`, if that is short; otherwise its kind and a number."""
        name = self._descriptions[step]
        name = self.numbered_name(step) if name is None or name in self._taken else self.claim(name)
        self._descriptions[step] = name
        return name

    def numbered_name(self, step: Tree) -> str:
        kind = "relation" if step.entries == "relation" else "svMT"[min(len(step.shape), 3)]
        while (name := f"{kind}{self._counts[kind] + 1}") in self._taken:
            self._counts[kind] += 1
        return self.claim(name)


def _as_power(step: Tree, powers: dict[Tree, tuple[Tree, int]]) -> tuple[Tree, int]:
    """The step as an elementwise power of another, given the same for its operands."""
    bases = {powers[operand][0] for operand in step.children}
    exponent = step.operation and step.operation.total_exponent([powers[operand][1] for operand in step.children])
    return (bases.pop(), exponent) if exponent and len(bases) == 1 else (step, 1)
