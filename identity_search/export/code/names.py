"""Names for inputs, sizes and intermediate results that collide with nothing."""

from collections import Counter
from collections.abc import Callable, Iterable

from identity_search.model.signature import Signature
from identity_search.plan.steps import Contract, Power, Read, Step

LONGEST_DESCRIPTION = 14


class Names:
    def __init__(self, signature: Signature, reserved: Iterable[str], spell: Callable[[str], str] = str) -> None:
        """`spell` makes a declared name legal in the language. Declared names are kept wherever they can be."""
        self._taken = set(reserved)
        declared = [*(each.name for each in signature.inputs), *signature.dims]
        kept = {name for name in declared if spell(name) == name and name not in self._taken}
        self._taken |= kept
        own = {name: name if name in kept else self.claim(spell(name)) for name in declared}
        self.inputs = [own[each.name] for each in signature.inputs]
        self.dims = [own[name] for name in signature.dims]
        self.renamed = {name: new for name, new in own.items() if new != name}
        self._descriptions: dict[Step, str | None] = {}
        self._powers: dict[Step, tuple[Step, int]] = {}
        self._counts: Counter[str] = Counter()

    def claim(self, wanted: str) -> str:
        while wanted in self._taken:
            wanted += "_"
        self._taken.add(wanted)
        return wanted

    def note(self, step: Step) -> None:
        """Call for every step in order: a step is described in the words for its operands."""
        base, exponent = _as_power(step, self._powers)
        self._powers[step] = (base, exponent) if base.shape == step.shape else (step, 1)
        words = [self._descriptions[operand] for operand in ((base,) if exponent > 1 else step.operands)]
        text = None
        if isinstance(step, Read):
            text = self.inputs[step.input]
        elif all(words) and (exponent == 1 or str(words[0]).isalpha()):
            text = _described(step, [f"{word}{exponent if exponent > 1 else ''}" for word in words])
        self._descriptions[step] = text if text and len(text) <= LONGEST_DESCRIPTION else None

    def of(self, step: Step) -> str:
        """What the step is, as in `rows_A2`, if that is short; otherwise its kind and a number."""
        name = self._descriptions[step]
        while name is None or name in self._taken:
            kind = "svMT"[min(len(step.shape), 3)]
            self._counts[kind] += 1
            name = f"{kind}{self._counts[kind]}"
        self._descriptions[step] = name
        return self.claim(name)


def _described(step: Step, words: list[str]) -> str | None:
    if isinstance(step, Power):
        return words[0]
    if not isinstance(step, Contract) or step.rule.where:
        return None
    first, last, result = step.rule.operands[0], step.rule.operands[-1], step.rule.result
    if len(words) == 1 and first == "ii":
        return f"{'diag' if result else 'trace'}_{words[0]}"
    if first == last:
        prefix = "" if result == first else {"": "sum_", "i": "rows_", "j": "cols_"}.get(result)
        return None if prefix is None or "_" in "".join(words) else prefix + "_".join(words)
    if len(step.rule.summed) == 1 and len(first) == len(last) == len(result) == 2 and "".join(words).isalpha():
        return words[0] + "t" * (first[0] == step.rule.summed) + words[1] + "t" * (last[1] == step.rule.summed)
    return None


def _as_power(step: Step, powers: dict[Step, tuple[Step, int]]) -> tuple[Step, int]:
    """The step as an elementwise power of another, given the same for its operands."""
    if isinstance(step, Power):
        base, exponent = powers[step.base]
        return base, exponent * step.exponent
    if isinstance(step, Contract) and len(step.operands) == 2 and len(set(step.rule.operands)) == 1:
        (base, low), (other, high) = (powers[operand] for operand in step.operands)
        if base is other:
            return base, low + high
    return step, 1
