"""A variable that a loop keeps at the largest or the least value so far.

`best = max(best, a)` and `if a > best: best = a` both leave it at the maximum of its first value and all the a.
"""

from collections.abc import Callable
from typing import NamedTuple, cast

from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.folds import Folded, are_same
from identity_search.ir.formula.linear import linear_form
from identity_search.ir.formula.substitution import Clauses, Replacements, are_alike, substitute, variables_of
from identity_search.ir.monoids import ARGMAX, ARGMIN, MAX, MIN, FoldTie, Monoid
from identity_search.read import notes
from identity_search.read.evaluation import copy_loops, evaluate_at
from identity_search.read.values.axes import fold_clauses, span_of
from identity_search.read.values.folds import fold_loops, starting_from


class Rival(NamedTuple):
    """A value that takes the variable's place if it beats it, in the iterations where the conditions hold."""

    conditions: tuple[Node, ...]
    value: Node
    monoid: Monoid
    tie: FoldTie


def rivals_in(effect: Node, is_own: Callable[[Node], bool], unknown: e.LoopState) -> list[Rival] | None:
    """None unless one iteration only lets rivals beat the variable, all in the same direction."""

    def rivals(node: Node, conditions: tuple[Node, ...]) -> list[Rival] | None:
        if is_own(node):
            return []
        if isinstance(node, e.Call) and node.function in (MAX.operator, MIN.operator):
            first, second = node.arguments
            kept, new = (first, second) if unknown in first.free else (second, first)
            tie = _TIES.get((getattr(node, "tie", None), kept is first), "shared")
            return followed(
                kept, conditions, Rival(conditions, new, MAX if node.function == MAX.operator else MIN, tie)
            )
        if not (sides := _sides_of_choice(node)):
            return None
        test, yes, no = sides
        if unknown not in test.free:
            one, other = rivals(yes, (*conditions, test)), rivals(no, (*conditions, scalars.negation(test)))
            return None if one is None or other is None else one + other
        test, new, kept = (test, yes, no) if unknown in no.free else (scalars.negation(test), no, yes)
        others = tuple(each for each in scalars.conjuncts(test) if unknown not in each.free)
        contests = [each for each in scalars.conjuncts(test) if unknown in each.free]
        if len(contests) != 1 or not (contest := _contest(contests[0], new, kept)):
            return None
        notes.current().used.add("skips nan")
        return followed(kept, conditions, Rival((*conditions, *others), new, *contest))

    def followed(kept: Node, conditions: tuple[Node, ...], rival: Rival) -> list[Rival] | None:
        earlier = None if unknown in rival.value.free else rivals(kept, conditions)
        return None if earlier is None else [*earlier, rival]

    found = rivals(effect, ())
    return found if found and len({each.monoid for each in found}) == 1 else None


_TIES: dict[tuple[object, bool], FoldTie] = {
    ("first", True): "first",
    ("first", False): "last",
    ("second", True): "last",
    ("second", False): "first",
}
"""By the argument that wins a tie, and by whether the variable is the first argument."""


def _sides_of_choice(node: Node) -> tuple[Node, Node, Node] | None:
    match e.terms_of(node):
        case e.Where(test, yes), e.Where(rest, no) if are_same(scalars.negation(test), rest):
            return test, yes, no
        case (e.Where(test, yes),):
            return test, yes, scalars.ZERO
    return None


def _contest(test: Node, new: Node, kept: Node) -> tuple[Monoid, FoldTie] | None:
    """If the test tells whether the new value beats the one that is kept."""
    less = e.without_not(test)
    if not isinstance(less, e.Less):
        return None
    low, high = less.children if less is test else less.children[::-1]
    for monoid, pair in ((MAX, (kept, new)), (MIN, (new, kept))):
        if all(map(are_same, (low, high), pair)):
            return monoid, "first" if less is test else "last"
    return None


def extreme_after(first: Node, rivals: list[Rival], loop: Clauses, inside: Replacements) -> Node:
    """The value after a copy of the loop, in which these replacements hold."""
    parts = []
    for conditions, value, monoid, tie in rivals:
        clauses = (*loop, *(evaluate_at(each, inside) for each in conditions))
        parts.append(fold_loops(monoid, clauses, evaluate_at(value, inside), tie))
    return starting_from(first, rivals[0].monoid, parts, rivals[0].tie)


class Leader(NamedTuple):
    """A variable that is kept at an extreme by one rival."""

    first: Node
    own: Node
    rival: Rival


def winner_after(first: Node, effect: Node, own: Node, leader: Leader, loop: Clauses) -> Node | None:
    """For a variable that is set just where the leader is beaten, as j is in `if a > best: best, j = a, i`.

    It ends with its value in the iteration of the first winner. None if it is set in another way.
    """
    sides, (conditions, value, monoid, _) = _sides_of_choice(effect), leader.rival
    if not sides or not are_same(sides[2], own) or not sides[1].free.isdisjoint(own.free | leader.own.free):
        return None
    tests = scalars.conjuncts(sides[0])
    contests = [each for each in tests if _contest(each, value, leader.own) == (monoid, "first")]
    others = tuple(each for each in tests if each not in contests)
    if not contests or not are_alike((others,), (conditions,)) or not span_of(loop):
        return None

    def over_loop(kind: Monoid) -> Folded:
        ((clauses, inside),) = copy_loops([(*loop, *conditions)], {})
        return fold_loops(kind, clauses, evaluate_at(value, inside), "any")

    (best, has_terms), [index] = over_loop(monoid), variables_of(loop)
    winner = over_loop(ARGMAX if monoid == MAX else ARGMIN).value
    if linear_form(sides[1]) is None:
        ((clauses, inside),) = copy_loops([loop], {})
        is_winner = scalars.equal(evaluate_at(cast(Node, index), inside), winner)
        chosen = fold_clauses((*clauses, is_winner), evaluate_at(sides[1], inside))
    else:
        chosen = substitute(sides[1], {index: winner})
    if any(isinstance(each, e.NonFinite) for each in leader.first.free):  # only an infinity like it fails to beat it
        signed = scalars.multiply((scalars.number(monoid.direction), best))
        is_finite = scalars.less(signed, scalars.multiply((scalars.HALF, signed)))  # as `isinf` would mask the entries
        beats = scalars.disjunction([scalars.at_most(scalars.ZERO, signed), is_finite])
    else:
        beats = scalars.less(*(leader.first, best)[:: monoid.direction])
    return scalars.choice(scalars.conjunction([has_terms, beats]), chosen, first)
