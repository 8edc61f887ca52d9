"""The text of each step, and the names of the parts that the steps share.

The entry inv(M)[i, j], for M = XᵀX, is written `inv(F_1)[i, j]`, and F_1 gets a definition.
"""

import ast
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import count
from typing import TypeGuard

from identity_search.algebra.atoms import IndexAxis, Part
from identity_search.algebra.term_nodes import as_array
from identity_search.algebra.thresholds import exact_form
from identity_search.ir.explanation import NamedPart, Step
from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.enumeration import Either, Enumerated, StateEntry
from identity_search.ir.formula.expression import Formula, Index, Node
from identity_search.ir.formula.linear import node_of
from identity_search.ir.formula.powers import Powered
from identity_search.ir.formula.substitution import substitute
from identity_search.ir.graph import postorder, transform
from identity_search.ir.inequalities import Affine
from identity_search.ir.length import Length
from identity_search.ir.signature import Shape
from identity_search.notation.weights import declared_names
from identity_search.read.printing import InScope, Printer, formula_text

_NOISE_LOOP = re.compile(
    r"for (\w+) in (?:(?:binary|signs|normal|bernoulli)\(|(?:permutations|combinations)\(range\(\w+\)(?:, k)?\))"
)
_LAWS = {(0, 1): "binary", (-1, 1): "signs"}


@dataclass(frozen=True, eq=False)
class Named(Node):
    """An entry of a named part."""

    name: str
    indices: tuple[Node, ...]

    def _reads_input(self) -> bool:
        return True


def places_in(part: Part) -> tuple[Node, ...]:
    """Where its variables stand in its array."""
    return tuple(node_of(Affine({axis.variable: 1}, -axis.start)) for axis in part.axes)


class Texts:
    def __init__(self, formula: Formula) -> None:
        self._formula, self.parts = formula, list[NamedPart]()
        bound = (each for node in reversed(postorder([formula.body])) for each in node.bound)
        noises = dict.fromkeys(each for each in bound if isinstance(each, e.Noise | e.Shuffle))
        typed = dict(zip(_NOISE_LOOP.findall(formula.text), map(_shape_of, noises), strict=False))
        self._printer, self._has_noise = partial(_StepPrinter, typed=typed), bool(noises)

    def text(self, part: Part, is_result: bool = False) -> str:
        """Raises a `Fault` if it has none."""
        array, signature = as_array(part), self._formula.signature
        if not is_result:
            signature = replace(signature, result=part.shape, result_layout=(), result_cuts=())
        body = _as_plain_sums(exact_form(array.body))
        body = self._tidy(_without_deltas(body) if self._has_noise else body)
        return formula_text(replace(self._formula, signature=signature, axes=array.axes, body=body), by=self._printer)

    def name(self, steps: Sequence[Step], is_matrix: bool = False) -> str:
        """Of the part that has these steps."""
        taken = {*declared_names(self._formula.signature), *(each.name for each in self.parts)}
        for each in self.parts:
            if each.steps == tuple(steps):
                return each.name
        name = next(name for number in count(1) if (name := f"{'F' if is_matrix else 'f'}_{number}") not in taken)
        self.parts.append(NamedPart(name, tuple(steps)))
        return name

    def parts_of(self, steps: Sequence[Step]) -> tuple[NamedPart, ...]:
        """Without the definitions that only a step had which was left out."""
        texts, kept = [step.formula for step in steps], []
        for part in reversed(self.parts):
            if len(part.steps) > 1 or any(re.search(rf"\b{part.name}\b", text) for text in texts):
                texts += (step.formula for step in part.steps)
                kept.append(part)
        return tuple(reversed(kept))

    def named(self, part: Part, is_matrix: bool = False) -> Node:
        return Named(self.name([Step(self.text(part))], is_matrix), places_in(part))

    def _tidy(self, root: Node) -> Node:
        """With equal factors as powers, and a name for each matrix under an inverse, and each array that is shifted."""
        ranged = _ranged(root)

        @cache
        def with_name(array: e.Array) -> e.Array:
            batch = [each for each in postorder([array.body]) if isinstance(each, Index) and each in array.free]
            is_plain = isinstance(array.body, e.Entry | Named) and array.body.indices == array.axes
            if (is_plain and not isinstance(getattr(array.body, "array", 0), e.Array)) or ranged & array.free:
                return array
            if len(batch) < len(array.free):
                return array
            axes = tuple(IndexAxis(each, each.dim) for each in (*batch, *array.axes))
            return e.Array(array.axes, self.named(Part(array.body, axes), len(array.axes) > 1))

        @cache
        def tidy(node: Node) -> Node:
            if _is_whole_sum(node):
                return _in_order_of_use(node, tidy)
            if not ranged and (nested := _nested_sum(node)):  # from the outside in, or each copy is copied again
                return tidy(nested)
            node = scalars.rebuild(node, tidy)
            match node:
                case e.Mul((e.Equal(Index(), Index()) as test, entry)) if len(entry.free & test.free) == 1:
                    return e.Where(test, entry)  # which is shown as a diagonal matrix
                case e.Mul(factors):
                    return scalars.multiply(_powers(factors))
                case Powered(_, (matrix, terms, start)):
                    return replace(
                        node, operands=(with_name(matrix), terms, start if _unit(start) else with_name(start))
                    )
                case e.MatrixCall() if node.function not in e.SERIES:
                    return replace(node, operands=tuple(map(with_name, node.operands)))
                case e.Entry(e.Array(_, Named()), _):
                    return node
                case e.Entry(e.Array() as array, at) if not all(isinstance(each, Index) for each in at):
                    return replace(node, array=with_name(array))
            return _nested_sum(node) or node

        return tidy(root)


def _shape_of(variable: e.Noise | e.Shuffle) -> Shape:
    return variable.shape if isinstance(variable, e.Noise) else (variable.dim,)


def _as_plain_sums(root: Node) -> Node:
    """With each enumeration as the sum over noise that it is."""
    noise_of = cache(lambda states: e.Noise(states.shape, "values", states.values))

    def change(node: Node, children: list[Node]) -> Node:
        match node:
            case StateEntry(states):
                return e.Entry(noise_of(states), tuple(children))
            case Enumerated(states, _, is_log):
                total = e.sum_over(noise_of(states), scalars.call("exp", *children) if is_log else children[0])
                return scalars.call("log", total) if is_log else total
            case Either():
                return scalars.choice(*children)
        return e.with_children(node, children)

    return transform([root], change)[0]


def _ranged(root: Node) -> set[e.Variable]:
    """The indices that need not stay within their dimensions."""
    loops = (node for node in postorder([root]) if isinstance(node, e.Reduction) and isinstance(node.binder, e.Range))
    return {index for node in loops for index in node.bound}


def _without_deltas(root: Node) -> Node:
    """With Σ_j [j = i]·x[j] as x[i]. That is how the slopes of a form in noise come."""
    ranged = _ranged(root)

    def at_delta(term: Node, index: e.Variable) -> Node | None:
        factors = term.children if isinstance(term, e.Mul | e.Where) else ()
        for test in (each for each in factors if isinstance(each, e.Equal) and index in each.children):
            other = test.right if test.left is index else test.left
            if isinstance(other, Index) and other not in {index, *ranged} and other.dim == getattr(index, "dim", None):
                return substitute(scalars.multiply(each for each in factors if each is not test), {index: other})
        return None

    def change(node: Node, children: list[Node]) -> Node:
        node = e.with_children(node, children)
        terms = [at_delta(term, node.bound[0]) for term in e.terms_of(node.body)] if _is_whole_sum(node) else [None]
        return scalars.add(filter(None, terms)) if all(terms) else node

    return transform([root], change)[0]


def _nested_sum(node: Node) -> Node | None:
    """The entry of an array of sums, written in place, so that nested sums share a sign."""
    match node:
        case e.Entry(e.Array(axes, body), at) if e.is_sum(body) and all(isinstance(each, Index) for each in at):
            return substitute(body, dict(zip(axes, at, strict=True)))
    return None


def _unit(vector: e.Array) -> Node | None:
    """The place of its 1, if it is a column of the identity."""
    is_unit = isinstance(vector.body, e.Equal) and vector.body.children[0] is vector.axes[0]
    return vector.body.children[1] if is_unit and vector.axes[0] not in vector.body.children[1].free else None


def _is_whole_sum(node: Node) -> TypeGuard[e.Reduction]:
    return e.is_sum(node) and isinstance(node.binder, e.Tuples) and len(node.bound) == 1


def _in_order_of_use(body: Node, tidy: Callable[[Node], Node]) -> Node:
    """Of a nest of sums, so that Σ_j Σ_i A[i,j] gets the names that Σ_i Σ_j A[i,j] has. `tidy` is for its summand."""
    binders: dict[object, e.Binder] = {}
    while _is_whole_sum(body) or _is_whole_sum(body := tidy(body)):
        binders[body.bound[0]], body = body.binder, body.body
    for index in reversed(dict.fromkeys([*(each for each in postorder([body]) if each in binders), *binders])):
        body = e.sum_over(binders[index], body)
    return body


def _powers(factors: Sequence[Node]) -> list[Node]:
    bases, exponents = dict[object, Node](), Counter[object]()
    for factor in factors:
        base, times = (factor.base, factor.exponent) if isinstance(factor, e.Power) else (factor, 1)
        key = (getattr(base, "name", base.label), base.indices) if isinstance(base, e.Entry | Named) else base
        bases.setdefault(key, base)
        exponents[key] += times
    return [bases[key] if times == 1 else e.Power(bases[key], times) for key, times in exponents.items()]


class _StepPrinter(Printer):
    """It names nothing by itself, and uses the indices that an answer is shown with."""

    def __init__(self, root: Node, names_arrays: bool, typed: Mapping[str, Shape]) -> None:
        """`typed` has the user's names for noise and permutations, with their shapes."""
        super().__init__(root, names_arrays)
        self._shared.clear()
        self._typed = typed
        self.index_names = [each for each in "ijlqrabcegh" if each not in typed]

    def value(self, node: Node, scope: InScope) -> ast.expr:
        match node:
            case Named(name, indices):
                return self._subscript(ast.Name(name), indices, scope)
            case Powered(_, (matrix, _, start), (times, row)):
                power = ast.Call(ast.Name("matrix_power"), [self.value(each, scope) for each in (matrix, times)], [])
                if column := _unit(start):
                    return self._subscript(power, [row, column], scope)
                return self._subscript(ast.BinOp(power, ast.MatMult(), self.value(start, scope)), [row], scope)
            case e.MatrixCall("subsets", (e.Array((index,), e.Constant(1)),), (degree,)):
                sides = (node_of(Length.of(index.dim)), degree)
                return ast.Call(ast.Name("comb"), [self.value(each, scope) for each in sides], [])
            case e.MatrixCall(function, (first, *others)) if function in e.SERIES:  # its term is shown, so it is a list
                node = replace(node, operands=(e.Array(first.axes, e.Mul((first.body,))), *others))
        return super().value(node, scope)

    def array(self, node: e.Array, scope: InScope) -> ast.expr:
        if isinstance(body := node.body, Named) and node.axes:
            batch, own = body.indices[: -len(node.axes)], body.indices[-len(node.axes) :]
            if own == node.axes and all(each.free.isdisjoint(own) for each in batch):
                return self._subscript(ast.Name(body.name), batch, scope)
        return super().array(node, scope)

    def _clause(self, binder: e.Binder, scope: InScope) -> ast.comprehension:
        if isinstance(binder, e.Noise | e.Shuffle):
            self.noise_names = [*(name for name, shape in self._typed.items() if shape == _shape_of(binder)), *"zp"]
        return super()._clause(binder, scope)

    def _law(self, noise: e.Noise) -> str | None:
        return _LAWS.get(tuple(sorted(noise.values))) if noise.values else noise.law  # type: ignore[arg-type]

    def _end_of(self, index: Node, dim: int) -> Node | None:
        return None
