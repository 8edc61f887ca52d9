"""Walking a finished graph of steps, and the savings that show only once it is known which steps are shared."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from identity_search.model.rule import Rule
from identity_search.model.weight import Weight
from identity_search.plan.steps import Combine, Contract, Part, Power, Step


def in_order(result: Step) -> list[Step]:
    """The steps that the result needs, each just before its first use."""
    done: dict[Step, None] = {}
    stack = [(result, iter(result.operands))]
    while stack:
        waiting = next((operand for operand in stack[-1][1] if operand not in done), None)
        if waiting is None:
            done[stack.pop()[0]] = None
        else:
            stack.append((waiting, iter(waiting.operands)))
    return list(done)


def count_uses(steps: Iterable[Step]) -> Counter[Step]:
    return Counter([operand for step in steps for operand in step.operands])


def tightened(result: Step) -> Step:
    """The same value, with no array built only to be summed, and one product for `A @ x + A @ y`."""
    steps = in_order(result)
    uses = count_uses(steps)
    new: dict[Step, Step] = {}
    for step in steps:
        operands = tuple([new[operand] for operand in step.operands])
        alone = {new[operand] for operand in step.operands if uses[operand] == 1}
        if isinstance(step, Contract):
            joined = _joined(step, operands[0]) if len(operands) == len(alone) == 1 else None
            new[step] = joined or Contract(step.shape, step.rule, operands)
        elif isinstance(step, Power):
            new[step] = Power(step.shape, operands[0], step.exponent)
        elif isinstance(step, Combine):
            parts = [Part(weight, operand and new[operand], axes) for weight, operand, axes in step.parts]
            new[step] = Combine(step.shape, tuple(_distributed(parts, alone) if step.shape else parts))
        else:
            new[step] = step
    return new[result]


def _distributed(parts: list[Part], alone: set[Step]) -> list[Part]:
    """Add the other operands first, where they are smaller than the product and their weights are whole multiples."""
    given = {part.operand for part in parts}
    sums: dict[tuple[Part, ...], Step] = {}
    for side in (0, 1):
        groups: dict[object, list[Part]] = defaultdict(list)
        for position, part in enumerate(parts):
            step = part.operand
            if (
                isinstance(step, Contract)
                and step in alone
                and step.rule.summed
                and len(step.operands) == 2
                and len(step.operands[1 - side].shape) < len(step.rule.letters)
            ):
                groups[step.rule, step.operands[side], part.axes].append(part)
            else:
                groups[position].append(part)
        parts = [part for group in groups.values() for part in _as_one_product(group, side, sums)]
        alone = alone | {part.operand for part in parts if part.operand and part.operand not in given}
    return parts


def _as_one_product(group: list[Part], side: int, sums: dict[tuple[Part, ...], Step]) -> list[Part]:
    first = group[0].operand
    if len(group) == 1 or not isinstance(first, Contract):
        return group
    common = Weight.common(part.weight for part in group)
    multiples = [part.weight / common for part in group]
    if any(multiple.as_fraction() is None for multiple in multiples):
        return group
    others = [part.operand.operands[1 - side] for part in group if part.operand]
    axes = tuple(range(len(others[0].shape)))
    summands = tuple(Part(*each, axes) for each in zip(multiples, others, strict=True))
    total = sums.setdefault(summands, Combine(others[0].shape, summands))
    operands = (total, first.operands[1]) if side else (first.operands[0], total)
    return [Part(common, Contract(first.shape, first.rule, operands), group[0].axes)]


def _joined(outer: Contract, inner: Step) -> Contract | None:
    word = outer.rule.operands[0]
    if outer.rule.where or not outer.rule.summed or len(set(word)) < len(word):
        return None
    if isinstance(inner, Power) and inner.exponent == 2:
        return Contract(outer.shape, Rule.parse(f"{word},{word}->{outer.rule.result}"), (inner.base, inner.base))
    if not isinstance(inner, Contract) or inner.rule.where or len(set(inner.rule.result)) < len(word):
        return None
    rename = str.maketrans(word, inner.rule.result)
    if any(letter not in each for letter in outer.rule.summed.translate(rename) for each in inner.rule.operands):
        return None
    rule = Rule.parse(f"{','.join(inner.rule.operands)}->{outer.rule.result.translate(rename)}")
    return Contract(outer.shape, rule, inner.operands)
