"""Positions as linear forms, simplified by what the loops and conditions around them prove."""

import itertools
from collections.abc import Hashable, Iterable, Sequence

from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Index, Node
from identity_search.ir.inequalities import Affine, is_impossible
from identity_search.ir.length import MAX_SLOPE, Length
from identity_search.read import notes

MAX_CASES = 64
"""Each `max`, `min` and `!=` doubles the cases of a proof. Past this many, further facts are left out."""

_Disjunction = list[list[Affine]]
"""In one of these lists, no form is negative."""


def counter(low: Node, high: Node, dim: int) -> Index:
    """A new index, for a binder that keeps it in `range(low, high)`."""
    index = Index(dim)
    notes.current().ranges[index] = (low, high)
    return index


def form(node: Node) -> Affine:
    """Its variables are nodes: indices, and one node for each part that is not linear."""
    forms = notes.current().forms
    if node not in forms:
        forms[node] = _form(node)
    return forms[node]


def _form(node: Node) -> Affine:
    match node:
        case e.Constant() if node.value.denominator == 1:
            return Affine() + int(node.value)
        case e.Size():
            return Affine({}, Length.of(node.dim))
        case e.Add():
            return sum(map(form, node.terms), Affine())
        case e.Mul((first, *rest)) if (times := scalars.whole(first)) is not None:
            return form(scalars.multiply(rest)) * times
        case e.Index():
            return Affine({node: 1})
    if not e.is_position(node):
        return Affine({node: 1})
    parts = tuple((frozenset(each.terms.items()), each.offset) for each in map(form, node.children))
    label = [vars(node).get(name) for name in ("function", "shuffle", "exponent")]
    return Affine({notes.current().terms.setdefault((type(node).__name__, *label, parts), node): 1})


def _terms(linear: Affine) -> list[tuple[Node, int]]:
    return [(term, times) for term, times in linear.terms.items() if isinstance(term, Node)]


def node_of(linear: Affine | Length) -> Node:
    if isinstance(linear, Length):
        linear = Affine({}, linear)
    sizes = [(e.Size(dim), slope) for dim, slope in enumerate(linear.offset.slopes) if slope]
    parts = sorted([*_terms(linear), *sizes], key=lambda part: part[1] < 0)
    terms = [term if times == 1 else scalars.multiply((scalars.number(times), term)) for term, times in parts]
    return scalars.add([*terms, scalars.number(linear.offset.offset)] if linear.offset.offset else terms)


def plus(*terms: Node | int) -> Node:
    return tidied(scalars.add(scalars.number(term) if isinstance(term, int) else term for term in terms))


def minus(left: Node, right: Node) -> Node:
    return tidied(left if scalars.whole(right) == 0 else node_of(form(left) - form(right)))


def tidied(node: Node) -> Node:
    """With like terms collected, and each `max`, `min` and condition resolved where that can be proved."""
    if not node.children:
        return node
    linear = form(node)
    for term, _ in _terms(linear):
        if (simpler := _resolved(term)) is not None:
            return tidied(node_of(linear.substituted(term, form(simpler))))
    return node_of(linear)


def _resolved(term: Node) -> Node | None:
    match term:
        case e.Call("maximum" | "minimum", (first, second)):
            for winner, loser in ((first, second), (second, first)):
                if is_at_least(winner, loser) if term.function == "maximum" else is_at_least(loser, winner):
                    return winner
        case e.Where(condition, body) if (known := _decided(condition)) is not None:
            return body if known else scalars.ZERO
    return None


def length_of(node: Node) -> Length | None:
    """The position as a length, if it is linear in the sizes and holds no index."""
    linear = form(tidied(node))
    return None if linear.terms or any(abs(slope) >= MAX_SLOPE for slope in linear.offset.slopes) else linear.offset


def floored(length: Node) -> Node:
    """max(length, 0)."""
    if is_at_least(length):
        return length
    return scalars.where(scalars.negation(scalars.less(length, scalars.ZERO)), length)


def unfloored(length: Node) -> Node:
    """Undoes `floored`, for the length of a loop or an axis, where a negative one means empty."""
    match length, isinstance(length, e.Where) and scalars.negated(length.condition):
        case e.Where(_, body), e.Less(inner, e.Constant(0)) if inner is body:
            return body
    return length


def wrapped(position: Node, length: Node) -> Node:
    """As in Python, a negative position counts from the end."""
    return plus(position, scalars.where(scalars.less(position, scalars.ZERO), length))


def within(position: Node, low: Node, high: Node) -> Node:
    """The condition `low <= position < high`, without the parts that are known."""
    sides = [scalars.negation(scalars.less(position, low)), scalars.less(position, high)]
    return scalars.conjunction(map(settled, sides))


def settled(condition: Node) -> Node:
    """The condition, or its value if that is known."""
    known = _decided(condition)
    return condition if known is None else scalars.number(int(known))


def _decided(condition: Node) -> bool | None:
    if isinstance(condition, e.Constant):
        return bool(condition.value)
    return False if excludes([condition]) else True if excludes([scalars.negation(condition)]) else None


def _proves(claim: Affine) -> bool:
    """Whether it is never negative here. False means only that this could not be shown."""
    if not claim.terms and not claim.offset.slopes:
        return claim.offset.offset >= 0
    return _is_impossible([[[-claim - 1]]])


def is_at_least(position: Node, least: Node = scalars.ZERO) -> bool:
    """Whether that can be shown here."""
    return _proves(form(position) - form(least))


def are_equal(first: Node, second: Node) -> bool:
    return is_at_least(first, second) and is_at_least(second, first)


def excludes(conditions: Iterable[Node]) -> bool:
    """Whether the conditions never all hold here."""
    facts = [cases for condition in conditions for cases in _implied(condition)]
    return bool(facts) and _is_impossible(facts)


def require(position: Node) -> bool:
    """Make sure that it is not negative, if need be by a condition on the sizes. False if none will do."""
    claim, known = form(position), notes.current()
    if _proves(claim):
        return True
    while claim.terms:
        term, times = max(_terms(claim), key=lambda pair: _nesting(pair[0]))
        if not isinstance(term, Index) or term not in known.ranges:
            return False
        low, high = known.ranges[term]
        claim = claim.substituted(term, form(low) if times > 0 else form(high) - 1)
    if _proves(-claim - 1):
        return False
    known.conditions.append(claim.offset)
    return True


def _nesting(term: Node) -> int:
    ends = notes.current().ranges.get(term, ()) if isinstance(term, Index) else ()
    return 1 + max((_nesting(index) for end in ends for index in end.free if isinstance(index, Index)), default=0)


def _is_impossible(claims: Sequence[_Disjunction]) -> bool:
    known = notes.current()
    always = [Affine({}, length) for length in known.conditions]
    always += [Affine({}, Length.of(dim) - 1) for dim, least in enumerate(known.signature.least) if least]
    facts = list(claims)
    for guard in known.guards:
        facts += [_definition(guard)] if isinstance(guard, Index) else _implied(guard)
    seen: set[Hashable] = set()
    kept, count = [], 1
    for cases in facts:  # the list grows, as each new term brings its definition
        if count * len(cases) <= MAX_CASES:
            kept.append(cases)
            count *= len(cases)
            for term, _ in (pair for case in cases for linear in case for pair in _terms(linear)):
                if term not in seen:
                    seen.add(term)
                    facts.append(_definition(term))
    return all(is_impossible(itertools.chain(always, *choice)) for choice in itertools.product(*kept))


def _implied(condition: Node) -> list[_Disjunction]:
    """Some facts that follow from a condition."""
    inner = scalars.negated(condition) or condition
    if isinstance(condition, e.Where):
        return _implied(condition.condition) + _implied(condition.body)
    if isinstance(condition, e.Constant):
        return [] if condition.value else [[[Affine() - 1]]]
    if not isinstance(inner, e.Less | e.Equal) or not e.is_position(inner):
        return []
    gap = form(inner.right) - form(inner.left)
    if isinstance(inner, e.Less):
        return [[[gap - 1]]] if inner is condition else [[[-gap]]]
    return [[[gap, -gap]]] if inner is condition else [[[gap - 1], [-gap - 1]]]


def _definition(term: Node) -> _Disjunction:
    own = Affine({term: 1})

    def equals(value: Affine) -> list[Affine]:
        return [own - value, value - own]

    def given(condition: Node) -> list[Affine]:
        return [linear for cases in _implied(condition) if len(cases) == 1 for linear in cases[0]]

    match term:
        case Index() if term in notes.current().ranges:
            low, high = map(form, notes.current().ranges[term])
            return [[own - low, high - own - 1]]
        case e.Image():
            return [[own, -own + Length.of(term.shuffle.dim) - 1]]
        case e.Call("maximum" | "minimum", (first, second)):
            lead = (form(first) - form(second)) * (1 if term.function == "maximum" else -1)
            return [[lead, *equals(form(first))], [-lead, *equals(form(second))]]
        case e.Call("abs", (inner,)) if e.is_position(inner):
            return [[own, *equals(form(inner))], [own, *equals(-form(inner))]]
        case e.Where(condition, body):
            return [[*given(condition), *equals(form(body))], [*given(scalars.negation(condition)), *equals(Affine())]]
        case e.Quotient(left, right) if (divisor := scalars.whole(right) or 0) > 0:
            return [[form(left) - own * divisor, own * divisor + divisor - 1 - form(left)]]
        case e.Modulo(_, right) if _is_always_positive(form(right)):
            return [[own, form(right) - own - 1]]
    return [[]]


def _is_always_positive(linear: Affine) -> bool:
    least = notes.current().signature.least
    return not linear.terms and min(linear.offset.slopes, default=0) >= 0 and linear.offset.at(least) > 0
