"""Rewriting a tree with the rules of one grammar.

A grammar that lacks 'ij,kj->ik' gets that step as 'ij,jk->ik' on a transpose, if it has those two.
"""

import heapq
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import count, permutations
from typing import NamedTuple

from identity_search.ir.graph import postorder
from identity_search.ir.tree import ONE, Tree, apply
from identity_search.ops.contraction import LETTERS, Rule
from identity_search.ops.grammar import Grammar

LOOP_COST = 32
"""How much more a rule costs for each index in its cost. Large enough that the order of cost decides first."""
_IDENTITY = Rule.parse("->ii")


class _Composition(NamedTuple):
    """An array on the way to a step's value: a product of some of its parts, summed over the letters it has lost."""

    parts: int
    """A bit mask: the step's operands, then an identity matrix for each diagonal that it fills, then its condition."""
    subscripts: str
    """The step's letter for each axis. Where a letter occurs twice, only that diagonal matters."""
    rule: Rule | None = None
    """None for an operand, or for the number 1 if there are no parts."""
    operands: tuple["_Composition", ...] = ()


def express(tree: Tree, grammar: Grammar) -> Tree | None:
    """The same value, with each step as the cheapest composition of the grammar's rules; None if a step has none."""
    costs = tuple((rule, LOOP_COST ** len(letters)) for rule, letters in grammar.costs.items())
    done: dict[Tree, Tree] = {}
    for node in postorder([tree]):
        children = [done[child] for child in node.children]
        if node.rule is None:
            done[node] = node
        elif node.rule in grammar.costs:
            done[node] = _apply_rule(node.rule, children, node.shape)
        elif recipe := _cheapest(node.rule, costs):
            dims = node.dims | dict(zip(_distinct(node.rule.result), node.shape, strict=True))
            done[node] = _follow_recipe(recipe, children, dims)
        else:
            return None
    return done[tree]


def _follow_recipe(recipe: _Composition, children: Sequence[Tree], dims: dict[str, int]) -> Tree:
    if recipe.rule is None:
        return children[recipe.parts.bit_length() - 1] if recipe.parts else ONE
    operands = [_follow_recipe(operand, children, dims) for operand in recipe.operands]
    return _apply_rule(recipe.rule, operands, tuple(dims[letter] for letter in recipe.subscripts))


def _apply_rule(rule: Rule, children: Sequence[Tree], shape: tuple[int, ...]) -> Tree:
    """Two swaps of the same axes cancel."""
    [subscripts, *others], result = rule.operands, rule.result
    swaps = not others and rule.is_plain and set(subscripts) == set(result)
    if swaps and children[0].rule == rule and result.translate(str.maketrans(subscripts, result)) == subscripts:
        return children[0].children[0]
    return apply(rule, *children, shape=shape)


def _distinct(result: str) -> str:
    return "".join(x if result.index(x) == axis else LETTERS[-1 - axis] for axis, x in enumerate(result))


@lru_cache(maxsize=1024)
def _cheapest(step: Rule, costs: tuple[tuple[Rule, int], ...]) -> _Composition | None:
    """Best first, over the arrays that the rules can make from the step's parts. There are only finitely many."""
    goal = _Goal(step)
    sources = [_Composition(0, ""), *(_Composition(1 << at, subscripts) for at, subscripts in enumerate(step.operands))]
    if _IDENTITY in dict(costs):
        fills = enumerate(goal.fills, len(step.operands))
        sources += [_Composition(1 << at, pair, _IDENTITY, (sources[0],)) for at, pair in fills]
    order = count()
    queue = [(0, next(order), source) for source in sources]
    settled: dict[tuple[int, str], tuple[int, _Composition]] = {}
    while queue:
        cost, _, recipe = heapq.heappop(queue)
        if recipe[:2] in settled:
            continue
        if recipe[:2] == (goal.everything, goal.subscripts):
            return recipe
        settled[recipe[:2]] = cost, recipe
        choices: list[tuple[int, tuple[_Composition, ...]]] = [(cost, (recipe,))]
        for more, other in settled.values():
            if not other.parts & recipe.parts:
                choices += [(cost + more, (recipe, other)), (cost + more, (other, recipe))]
        for rule, price in costs:
            ranks = list(map(len, rule.operands))
            for spent, operands in choices:
                if ranks == [len(operand.subscripts) for operand in operands]:
                    for made in goal.applications(rule, operands):
                        heapq.heappush(queue, (spent + price, next(order), made))
    return None


class _Goal:
    def __init__(self, step: Rule) -> None:
        self.step = step
        self.subscripts = _distinct(step.result)
        self.fills = [first + own for first, own in zip(step.result, self.subscripts, strict=True) if first != own]
        parts = [*step.operands, *self.fills, *([step.where[0] + step.where[2]] if step.where else [])]
        self.everything = (1 << len(parts)) - 1
        self.owners = {
            letter: sum(1 << at for at, subscripts in enumerate(parts) if letter in subscripts)
            for letter in dict.fromkeys(step.letters + self.subscripts)
        }

    def applications(self, rule: Rule, operands: Sequence[_Composition]) -> Iterator[_Composition]:
        """The ways in which a rule of the grammar takes these arrays closer to the step's value."""
        if len(set(rule.result)) < len(rule.result):
            return
        meaning: dict[str, str] = {}
        for subscripts, operand in zip(rule.operands, operands, strict=True):
            pairs = zip(subscripts, operand.subscripts, strict=True)
            if any(meaning.setdefault(x, letter) != letter for x, letter in pairs):
                return
        present = "".join(meaning.values())
        lost = {
            x
            for each in operands
            for x, owners in self.owners.items()
            if owners & each.parts and x not in each.subscripts
        }
        if lost.intersection(present):
            return
        unused = [letter for letter in self.owners if letter not in present and letter not in lost]
        for new in permutations(unused, len(rule.new)):
            meaning.update(zip(rule.new, new, strict=True))
            parts = sum(operand.parts for operand in operands)
            if rule.where:
                low, relation, high = rule.where
                condition = (self.everything + 1) // 2
                if self.step.where != (meaning[low], relation, meaning[high]) or parts & condition:
                    continue
                parts |= condition
            summed = [meaning[letter] for letter in rule.summed]
            if all(x in self.step.summed and present.count(x) == 1 and not self.owners[x] & ~parts for x in summed):
                subscripts = "".join(meaning[letter] for letter in rule.result)
                most_axes = max(len(operand.subscripts) for operand in operands)
                if len(set(subscripts)) == len(subscripts) or len(subscripts) <= most_axes:
                    yield _Composition(parts, subscripts, rule, tuple(operands))
