"""The outermost operation of a part, done as it was typed, on operands that are solved in their own right.

For `log(sum(A @ B))`, the sum is handed to the solver, and one `log` step is put on the program that comes back.
"""

from contextlib import suppress
from functools import reduce

from identity_search.algebra.atoms import IndexAxis, Part
from identity_search.algebra.expander import Expander, Policy
from identity_search.algebra.folds import Fold, Separated
from identity_search.algebra.guards import Guarded, Guards
from identity_search.algebra.normal_form import PROOF_EFFORT, as_expansion
from identity_search.algebra.ring import NoNormalForm
from identity_search.algebra.scope import IndexScope
from identity_search.algebra.thresholds import Threshold
from identity_search.derive.enumeration import branch_step, state_step, sum_step
from identity_search.derive.form import Derivation, Setting, Solver, greatest
from identity_search.derive.powers import power_step
from identity_search.derive.quantiles import Operands, quantile_step
from identity_search.derive.states import recurrence_step
from identity_search.derive.windows import fold_from_start
from identity_search.ir.answer import Term
from identity_search.ir.diagram import AT_MOST, LESS
from identity_search.ir.elementary import ELEMENTARY, FILLINGS
from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.called import Called
from identity_search.ir.formula.enumeration import Either, Enumerated, StateEntry
from identity_search.ir.formula.expression import Index, Node
from identity_search.ir.formula.gradients import Detached, Tied
from identity_search.ir.formula.linear import linear_form
from identity_search.ir.formula.powers import Powered
from identity_search.ir.formula.quantiles import Quantile
from identity_search.ir.formula.rounded import Rounded
from identity_search.ir.formula.scalars import conjunction, conjuncts
from identity_search.ir.graph import postorder
from identity_search.ir.inequalities import Affine
from identity_search.ir.length import Length
from identity_search.ir.links import nodes_of
from identity_search.ir.rewrite import Trace
from identity_search.ir.tree import apply, leaf
from identity_search.ir.weight import Weight
from identity_search.ops import rounded
from identity_search.ops.entrywise import Clamp
from identity_search.ops.library import LibraryCall
from identity_search.ops.linear_algebra import FinePseudoInverse, LinearAlgebra
from identity_search.ops.partition import LogPartition
from identity_search.ops.reduction import Reduce
from identity_search.ops.repair import Expanded
from identity_search.ops.series import Series
from identity_search.ops.tensor_algebra import TensorAlgebra
from identity_search.plan.contraction import Contractor, make_rule
from identity_search.plan.factors import (
    UNIT,
    Factor,
    all_nodes,
    apply_operation,
    as_number,
    dims_of,
    entrywise,
    integer_constant,
    number,
    operands_of,
    orient,
    raise_to,
    select_where,
    weighted_sum,
)
from identity_search.plan.peepholes import apply_peepholes
from identity_search.plan.slicing import gather, integer_array, read_at
from identity_search.plan.typed_steps import typed_step

_ON_INTEGERS = {e.Add: "add", e.Mul: "multiply", e.Modulo: "mod", e.Quotient: "floordiv"}

CLEAR_GAIN = 2.0
"""The error of the estimates. A form that gains less than this over a library call may be slower."""


def as_typed(part: Part, setting: Setting, solve: Solver, is_verbatim: bool = False) -> Derivation:
    """For any part but a sum. A condition's program holds booleans. With `is_verbatim`, no peephole is applied."""
    typist = _Typist(part, setting, solve)
    nodes = tuple(typist.scope.dims)[: len(part.axes)]
    value = typist.boolean(part.node) if part.node.is_condition else typist.root(part.node)
    if set(value.nodes) == set(nodes):
        value = orient(value, nodes)
    program = weighted_sum([(1, value if value.nodes == nodes else as_number(value))], nodes, typist.scope.dims).tree
    trace: Trace = []
    program = program if is_verbatim else apply_peepholes(program, trace)
    term = Term(Weight.of(1), (as_number(Factor(program, nodes)).tree,))
    function = part.node.body if isinstance(part.node, Guarded) else e.without_not(part.node)
    is_tie = isinstance(function, e.Call | e.Inverse | e.Exponential | e.Less | e.Equal) and len(function.free) > 1
    ties = (part._replace(node=function),) if is_tie else ()
    is_ordered = any(each.is_ordered for each in typist.operands)
    own = Derivation((term,), program, greatest(typist.minima), is_ordered=is_ordered, ties=ties).after(trace)
    return own.built_on(typist.operands)


class _Typist:
    def __init__(self, part: Part, setting: Setting, solve: Solver) -> None:
        ring = setting.ring()
        self.scope = IndexScope(part.axes, ring)
        self.operands: list[Derivation] = []
        self.minima = [setting.signature.least]
        self._setting, self._solve = setting, solve
        self._guards = Guards(self.scope, follows_order=True)
        self._maker = Contractor(setting.signature.inputs)

    def root(self, node: Node) -> Factor:
        if (weight := self._weight(node)) is not None:
            return number(weight)
        if linear_form(node) is not None or isinstance(node, e.Modulo | e.Quotient | e.Share):
            return as_number(self._integer(node))
        match node:
            case e.Entry():
                return self._entry(node)
            case e.Add():
                parts = [self._product(term) for term in node.terms]
                return weighted_sum(parts, all_nodes(factor for _, factor in parts))
            case e.Mul():
                weight, factor = self._product(node)
                return weighted_sum([(weight, factor)], factor.nodes)
            case e.Power():
                base = self._operand(node.base)
                return self._maker.power(base, node.exponent) if base.nodes else raise_to(base, node.exponent)
            case Guarded():
                guard = self.boolean(node.condition)
                return select_where(guard, self._function(node.body, node.condition, guard))
            case e.Where():
                return self._where(node)
            case e.Reduction() if e.is_fold(node):
                return self._fold(node)
            case Quantile():
                return quantile_step(node, Operands(self.scope, self._over, self._integer))
            case Powered() if found := power_step(node, self._array, self.scope, self._setting.typical):
                return self._read(*found)
            case e.MatrixCall("recurrence", _, indices):
                return self._read(recurrence_step(node, self._array, self.scope), indices)
            case StateEntry(states, indices):
                return self._read(state_step(states, self.scope), indices)
            case Enumerated():
                return sum_step(node, self._operand(node.body), self.scope)
            case Either(test, first, second):
                return branch_step(self.boolean(test), [self._operand(first), self._operand(second)])
            case e.MatrixCall(function, (array,)) if function in e.LOG_PARTITIONS:
                value = self._array(array)
                return apply_operation(LogPartition, [value], value.nodes[: -len(array.axes)], function=function)
            case e.MatrixCall(function) if function in e.SERIES:
                return self._series(node)
            case e.MatrixCall():
                return self._matrix_function(node)
        return self._function(node, scalars.ONE, None)

    def boolean(self, node: Node) -> Factor:
        inner = e.without_not(node)
        if isinstance(inner, e.Less | e.Equal):
            read = self._integer if e.is_position(inner.left) and e.is_position(inner.right) else self._operand
            left, right = read(inner.left), read(inner.right)
            if isinstance(inner, e.Equal):
                return entrywise("equal" if inner is node else "unequal", left, right)
            is_at_most = inner.holds_on_nan if inner.has_input else inner is not node
            test = entrywise("at_most", right, left) if is_at_most else entrywise("less", left, right)
            return entrywise("not", test) if is_at_most == (inner is node) else test
        if inner is not node:
            return entrywise("not", self.boolean(inner))
        if len(parts := conjuncts(node)) > 1:
            guarded = (
                self._guards.add_guards(each, tuple(parts[:place]), is_deep=False) for place, each in enumerate(parts)
            )
            return reduce(lambda *pair: entrywise("and", *pair), map(self.boolean, guarded))
        return entrywise("unequal", self._operand(node), number(0))

    def _operand(self, node: Node) -> Factor:
        return self._over(node, ())

    def _over(self, node: Node, last: tuple[Index, ...]) -> Factor:
        """The node solved as an array over its free indices, which ends with the axes `last`."""
        own = [axis for axis in self.scope.axes if axis.variable in node.free and axis.variable not in last]
        axes = (*own, *(IndexAxis(index, index.dim) for index in last))
        derivation = self._solve(Part(node, axes))
        self.operands.append(derivation)
        apart = (self.scope.new_node(index.dim) for index in last)
        return as_number(Factor(derivation.program, (*(self.scope.node(axis.variable) for axis in own), *apart)))

    def _weight(self, node: Node) -> Weight | None:
        if isinstance(node, e.Constant):
            return Weight.of(node.value)
        if node.has_input or node.free or any(isinstance(part, e.Call) for part in postorder([node])):
            return None
        with suppress(NoNormalForm):
            ring = self._setting.ring(PROOF_EFFORT)
            has_loops = any(e.is_sum(part) for part in postorder([node]))
            value = Expander(Part(node, ()), ring, Policy(order="cancelled" if has_loops else "kept")).run()
            if not any(value):
                self.minima.append(ring.assumptions.minimum(as_expansion(value)))
                return Weight.of(value.get((), 0))
        return None

    def _product(self, node: Node) -> tuple[Weight, Factor]:
        """A weight, and the product of the other factors."""
        weight, above, below = Weight.of(1), [], []
        for factor in node.factors if isinstance(node, e.Mul) else (node,):
            if (known := self._weight(factor)) is not None:
                weight *= known
            elif isinstance(factor, e.Inverse):
                below.append(self._operand(factor.value))
            else:
                above.append(self._operand(factor))
        product = self._maker.product(above, dims_of(above))
        return weight, reduce(lambda *pair: entrywise("divide", *pair), below, product)

    def _fold(self, node: e.Reduction) -> Factor:
        """A nest stays one, so that all the entries that tie share the gradient of its maximum alike."""
        if (in_window := fold_from_start(node)) is not None:
            return self.root(in_window)
        fold = Fold.of(node, self.scope)
        self.scope.axes += (self.scope[fold.along],)
        along, body = self.scope.node(fold.along), self._guards.add_guards(fold.body, fold.tests, is_deep=False)
        is_nest = e.is_fold(body) and body.monoid == fold.monoid and not isinstance(body, Separated)
        arrays = [self.boolean(conjunction(fold.tests))] if fold.tests else []
        terms = self.root(body) if is_nest else self._operand(body)
        arrays.append(weighted_sum([(1, terms)], tuple(dict.fromkeys([*terms.nodes, along])), self.scope.dims))
        nodes = tuple(each for each in all_nodes(arrays) if each != along)
        inner = arrays[0].tree.operation
        if is_nest and fold.tie == "shared" and isinstance(inner, Reduce) and inner.can_split(arrays[0].tree):
            arrays = operands_of(arrays[0])
        value = apply_operation(Reduce, arrays, nodes, monoid=fold.monoid, tie=fold.tie)
        if not fold.monoid.is_positional or not fold.start:
            return value
        return weighted_sum([(1, value), (Weight.linear(fold.start), UNIT)], nodes)

    def _where(self, node: e.Where) -> Factor:
        """A diagonal or a triangle is a rule, which needs no mask."""
        body = self._operand(self._guards.add_guards(node.body, self._guards.inside(node), is_deep=False))
        inner = e.without_not(node.condition)
        if isinstance(inner, e.Less | e.Equal) and isinstance(inner.left, Index) and isinstance(inner.right, Index):
            low, high = pair = self.scope.node(inner.left), self.scope.node(inner.right)
            is_square = self.scope[inner.left][1:] == self.scope[inner.right][1:] and low != high
            if is_square and isinstance(inner, e.Less) and set(pair) <= set(body.nodes):
                edge = (LESS, pair) if inner is node.condition else (AT_MOST, pair[::-1])
                return self._maker.mask(body, edge)
            if is_square and inner is node.condition and isinstance(inner, e.Equal) and body.nodes in ((low,), (high,)):
                return Factor(apply(make_rule([(0,)], (0, 0)), body.tree), tuple(sorted(pair, reverse=True)))
        return select_where(self.boolean(node.condition), body)

    def _function(self, node: Node, condition: Node, guard: Factor | None) -> Factor:
        """Outside its guard, a function gets an argument at which it has a value and a derivative."""

        def argument(child: Node, safe: int | None) -> Factor:
            conditions = tuple(conjuncts(condition)) if guard else ()
            value = self._operand(self._guards.add_guards(child, conditions, is_deep=False))
            return select_where(guard, value, number(safe)) if guard and safe is not None else value

        def count(child: Node) -> Factor:
            value = self._integer(child)
            return select_where(guard, value, integer_constant(Length())) if guard else value

        match node:
            case e.Inverse():
                return entrywise("divide", UNIT, argument(node.value, 1))
            case e.Exponential():
                exponent = count(node.exponent) if e.is_position(node.exponent) else argument(node.exponent, 1)
                return entrywise("power", argument(node.base, 1), exponent)
            case e.Factorial():
                return entrywise("factorial", count(node.position))
            case Rounded(function, (left, right)):
                return typed_step(function, argument(left, None), argument(right, 1 if node.is_partial else None))
            case Threshold(function, arguments, sign):
                pair = [argument(each, None) for each in arguments]
                return apply_operation(rounded.Threshold, pair, all_nodes(pair), function=function, sign=sign)
            case Tied(function, arguments, "first" | "second" as winner):
                pair = [argument(each, None) for each in arguments]
                return apply_operation(Clamp, pair, all_nodes(pair), function=function, winner=winner)
            case e.Call(function, (test, value)) if function in FILLINGS:
                return entrywise(function, self.boolean(test), argument(value, None))
            case e.Call():
                safe = ELEMENTARY[node.function].safe
                return entrywise(node.function, *(argument(each, safe) for each in node.arguments))
        raise NoNormalForm("it has a sum over noise or permutations of something that is not a polynomial")

    def _entry(self, entry: e.Entry) -> Factor:
        if isinstance(entry.array, e.Noise):
            raise NoNormalForm("noise stands inside a function that is not a polynomial")
        if isinstance(entry.array, e.Array):
            return self._read(self._array(entry.array), entry.indices)
        shape = self._setting.signature.inputs[entry.array].shape
        array = Factor(leaf(entry.array, shape), tuple(map(self.scope.new_node, shape)))
        return self._read(entrywise("detach", array) if isinstance(entry, Detached) else array, entry.indices)

    def _array(self, array: e.Array) -> Factor:
        """A library call is made as it was typed, unless its definition has a form that is clearly quicker."""
        definition = self._over(array.body, array.axes)
        if not isinstance(array, Called):
            return definition
        defined, count = self.operands[-1], len(self.operands)
        operands = [definition, *map(self._array, array.operands)]
        call = apply_operation(LibraryCall, operands, definition.nodes, call=array.call)
        time_of = self._setting.timer.nanoseconds
        gains = max(defined.risk, CLEAR_GAIN) * time_of([definition.tree]) < time_of([call.tree])
        is_inexact = any(isinstance(step.operation, Expanded) for step in postorder([definition.tree]))
        # A filter has to see a jump, and the infinite slope of a root at 0 would spread through the fast form.
        if gains or (is_inexact and (array.call.jumps or array.call.has_winner or array.call.is_singular)):
            del self.operands[count:]
            return definition
        self.operands[count - 1] = Derivation(defined.terms, defined.program, defined.minimum, ties=defined.ties)
        return call

    def _read(self, array: Factor, indices: tuple[Node, ...]) -> Factor:
        """The array with its last axes read at these positions."""
        dims, picks = self.scope.dims, {}
        for node, index in zip(array.nodes[len(array.nodes) - len(indices) :], indices, strict=True):
            form = self._form(index)
            if form is None:
                length = Affine({}, Length.of(dims[node]))
                is_cyclic = isinstance(index, e.Modulo) and linear_form(index.right) == length
                picks[node] = self._integer(index.children[0] if is_cyclic else index)  # a gather wraps by itself
            elif any(form == Affine({each: 1}) and dims[each] == dims[node] for each in array.nodes):
                array = self._maker.place(
                    array.tree, tuple(nodes_of(form)[0] if each == node else each for each in array.nodes)
                )
            else:
                array = read_at(array, node, form, dims, self.scope.known)
        return gather(array, picks) if picks else array

    def _series(self, call: e.MatrixCall) -> Factor:
        [degree], operands = call.indices, list(map(self._array, call.operands))
        form, count = linear_form(degree), len(call.operands[0].axes)
        if form is None:
            raise NoNormalForm("it has a power whose exponent is not linear")
        highest, own = self.scope.extreme(form, 1), operands[0].nodes[len(operands[0].nodes) - count :]
        nodes = tuple(node for node in all_nodes(operands) if node not in own)
        nodes += (self.scope.new_node((highest + 1).dim),) if form.terms else ()
        value = apply_operation(Series, operands, nodes, self.scope.dims, function=call.function, highest=highest)
        return self._read(value, call.indices) if form.terms else value

    def _matrix_function(self, call: e.MatrixCall) -> Factor:
        matrix, *sides = map(self._array, call.operands)
        count = len(call.operands[0].axes) // 2
        rows, columns = matrix.nodes[-2 * count : -count], matrix.nodes[-count:]
        last = () if call.function in e.DETERMINANTS else columns + rows
        if sides:
            start = len(sides[0].nodes) - len(call.operands[1].axes)
            further = sides[0].nodes[start + count :]
            sides, last = [Factor(sides[0].tree, (*sides[0].nodes[:start], *rows, *further))], columns + further
        nodes = (*(node for node in all_nodes([matrix, *sides]) if node not in rows + columns + last), *last)
        if call.function.startswith("tensor"):
            result = apply_operation(TensorAlgebra, [matrix, *sides], nodes, function=call.function, factors=count)
        else:
            kind = FinePseudoInverse if isinstance(call, e.FinePinv) else LinearAlgebra
            result = apply_operation(kind, [matrix, *sides], nodes, function=call.function)
        return self._read(result, call.indices)

    def _form(self, position: Node) -> Affine | None:
        """In the nodes."""
        if (form := linear_form(position)) is None:
            return None
        if not all(isinstance(index, Index) for index in form.terms):
            raise NoNormalForm("a permutation stands inside a function that is not a polynomial")
        return self.scope.on_nodes(form)

    def _integer(self, node: Node) -> Factor:
        if (form := self._form(node)) is not None:
            return integer_array(form, self.scope.dims)
        if node.is_condition:
            return entrywise("integer", self.boolean(node))
        if isinstance(node, e.Where):
            return select_where(self.boolean(node.condition), self._integer(node.body), integer_constant(Length()))
        if isinstance(node, e.Call | e.Share):
            function = node.function if isinstance(node, e.Call) else f"float_{node.rounding}"
            return entrywise(function, *map(self._integer, node.arguments))
        operands = [node.base] * node.exponent if isinstance(node, e.Power) else node.children
        function = _ON_INTEGERS.get(type(node), "multiply")
        return reduce(lambda *pair: entrywise(function, *pair), map(self._integer, operands))
