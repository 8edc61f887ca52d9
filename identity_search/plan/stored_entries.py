"""A program on the stored entries of its sparse inputs.

An array that is zero outside a sparse pattern is computed only there: the pattern is pushed down its tree, through
every operation on entries, until it meets a vector, a matrix product or another sparse matrix. What cannot be done so
is done on dense arrays, so every program has such a form.

For a sparse X, `sum(X * exp(U @ V.T))` takes one dot product of a row of U and a row of V for each stored entry.
"""

from collections.abc import Sequence
from dataclasses import fields
from fractions import Fraction
from functools import cache

from identity_search.ir.cost import Cost
from identity_search.ir.graph import postorder
from identity_search.ir.rewrite import Trace, apply_first
from identity_search.ir.signature import Signature
from identity_search.ir.tree import ONE, Tree, leaf, with_children
from identity_search.ops.indexing import Slice
from identity_search.ops.powers import MatrixPower
from identity_search.ops.reduction import Reduce
from identity_search.ops.sparse import SparsePower, sparse_cost
from identity_search.plan.backgrounds import Background, is_sparse, of_entries
from identity_search.plan.contraction import contract
from identity_search.plan.factors import (
    Factor,
    Nodes,
    all_nodes,
    dims_of,
    is_entrywise,
    is_identity,
    on_axes,
    operands_of,
    positions,
    reapply,
    weighted_sum,
)
from identity_search.plan.sparse_forms import SPARSE_FORMS, is_plain_sum, on_operands
from identity_search.plan.sparsity import ENTRY, Patterns, leading, sparse_step


def on_stored_entries(programs: Sequence[Tree], signature: Signature) -> list[Tree]:
    """The same programs, if no input is sparse."""
    lowering = SparseLowering(signature)
    return [lowering.result(program) for program in programs]


def cost_of(signature: Signature, *programs: Tree) -> Cost:
    return sparse_cost(on_stored_entries(programs, signature))


def _place_pattern(pattern: Factor, nodes: Nodes) -> Factor:
    """From the axes of an array to the nodes that they lie on."""
    return Factor(pattern.tree, tuple(nodes[axis] for axis in pattern.nodes))


class SparseLowering:
    def __init__(self, signature: Signature) -> None:
        inputs = {leaf(position, each.shape): each for position, each in enumerate(signature.inputs) if each.sparse}
        self.inputs = list(inputs)
        self._patterns = Patterns(tree for tree, each in inputs.items() if each.symmetric)
        self._backgrounds: dict[Tree, Background | None] = {}
        self._dense: dict[Tree, Tree] = {}
        self._matrices = {tree: on_axes(tree) for tree in inputs}
        """The sparse matrix that a tree is, where that is an input or a product and has values of its own."""
        self._restated: dict[Tree, Tree] = {}
        self.trace: Trace = []
        self._sampled = cache(self._sample)

    def result(self, program: Tree) -> Tree:
        """A sparse matrix stays one."""
        if not self.inputs:
            return program
        step = on_axes(program)
        pattern = self.pattern(step)
        if pattern is None or len(program.shape) > 2 or not self._reads_sparse(program) or program.entries != "number":
            return self.dense(step).tree
        inputs = [Factor(tree, (2 * at + 2, 2 * at + 3)) for at, tree in enumerate(self.inputs)]
        return sparse_step("result", [self._matrix(step, 0), *inputs], step.nodes).tree

    def needed_trees(self, factors: Sequence[Factor]) -> list[Tree]:
        """What is computed of each factor of a product: no more than its values under the sparsest of them."""
        if not self.inputs:
            return [factor.tree for factor in factors]
        patterns = sorted(filter(None, map(self.pattern, factors)), key=lambda each: self._patterns.depth(each.tree))
        over = (next((each for each in patterns if {*each.nodes} <= {*factor.nodes}), None) for factor in factors)
        return [(self.at(p, each) if p else self.dense(each)).tree for p, each in zip(over, factors, strict=True)]

    def has_pattern(self, tree: Tree) -> bool:
        return bool(self.inputs) and self.pattern(on_axes(tree)) is not None

    def _reads_sparse(self, tree: Tree) -> bool:
        return not set(self.inputs).isdisjoint(postorder([tree]))

    def pattern(self, array: Factor) -> Factor | None:
        """A sparse matrix on two of its nodes, outside whose entries it is zero."""
        background = self._background(array)
        return background.pattern if background and is_sparse(background) else None

    def dense(self, array: Factor) -> Factor:
        self._add(array.tree)
        return Factor(self._dense[array.tree], array.nodes)

    def at(self, pattern: Factor, array: Factor) -> Factor:
        """The array at the pattern's entries: on the node ENTRY, in place of those that the two share."""
        self._add(array.tree)
        if set(pattern.nodes).isdisjoint(array.nodes):
            return self.dense(array)
        rest = [node for node in array.nodes if node not in pattern.nodes]
        nodes = [*pattern.nodes, *rest]
        value = self._sampled(pattern.tree, Factor(array.tree, tuple(map(nodes.index, array.nodes))))
        return Factor(value.tree, tuple(node if node == ENTRY else nodes[node] for node in value.nodes))

    def _add(self, root: Tree) -> None:
        """Operands first, so that a deep program needs little recursion."""
        for tree in () if root in self._dense else postorder([root]):
            if tree not in self._dense:
                self._lower(tree)

    def _lower(self, tree: Tree) -> None:
        step = on_axes(tree)
        operands = operands_of(step)
        if other := apply_first(SPARSE_FORMS, tree, self._background, self.trace):
            self._restated[tree], self._dense[tree] = other, self.dense(on_axes(other)).tree
            self._backgrounds[tree] = self._backgrounds[other]
            return
        if matrix := self._matrices.get(tree) or self._product(step, operands):
            self._matrices[tree], self._backgrounds[tree] = matrix, Background(Fraction(0), matrix)
        else:
            self._backgrounds[tree] = self._infer_background(step, operands)
        self._dense[tree] = with_children(tree, [self._dense[child] for child in tree.children])
        background = self._backgrounds[tree]
        if background and background.pattern and is_sparse(background):
            if tree.entries == "number":
                matrix = self._matrix(step, background.pattern.nodes[0])
                self._dense[tree] = leading(sparse_step("to_dense", [matrix], matrix.nodes), *step.nodes).tree
        elif reduced := self._reduce_sparse(step, operands):
            self._dense[tree] = weighted_sum([(1, reduced)], step.nodes, dims_of([step])).tree

    def _background(self, array: Factor) -> Background | None:
        self._add(array.tree)
        background = self._backgrounds[array.tree]
        if background is None or background.pattern is None:
            return background
        pattern = _place_pattern(background.pattern, array.nodes)
        return background._replace(pattern=pattern) if len(set(pattern.nodes)) == 2 else None

    def _infer_background(self, step: Factor, operands: Sequence[Factor]) -> Background | None:
        tree, rule = step.tree, step.tree.rule
        if tree is ONE:
            return Background(Fraction(1))
        if is_identity(tree):
            return Background(Fraction(0), self._patterns.identity(tree.shape[0]))
        backgrounds = list(map(self._background, operands))
        if is_entrywise(tree):
            return of_entries(tree, backgrounds, self._patterns)
        if rule and is_plain_sum(tree):  # over other axes than the pattern's
            kept = (each for each in backgrounds if each and each.pattern and set(each.pattern.nodes) <= {*step.nodes})
            return next(filter(is_sparse, kept), None)
        return None

    def _matrix(self, array: Factor, row: int) -> Factor:
        """An array that has a pattern, as a sparse matrix with its rows on this node."""
        pattern = self.pattern(array)
        assert pattern
        return self._patterns.with_values(self.at(pattern, array), pattern, row)

    def _product(self, step: Factor, operands: Sequence[Factor]) -> Factor | None:
        """A product of two sparse matrices. Slicing one is a product with a selection."""
        operation, patterns = step.tree.operation, self._patterns
        if len(step.nodes) != 2 or not operands or len(operands[0].nodes) != 2 or step.tree.entries != "number":
            return None
        first, last = operands[0], operands[-1]
        if not (pattern := self.pattern(first)):
            return None
        depth = patterns.depth(pattern.tree)
        if isinstance(operation, Slice) and len(gone := set(first.nodes) - set(step.nodes)) == 1:
            [inner], [new] = gone, set(step.nodes) - set(first.nodes)
            places = positions(new, dims_of([step])[new], operation.start, operation.step)
            selection = patterns.selection(places, inner, dims_of([first])[inner])
            return patterns.product(selection, self._matrix(first, inner), depth)
        other, shared = self.pattern(last), set(first.nodes) & set(last.nodes)
        if not (is_plain_sum(step.tree) and other and len(last.nodes) == 2 and len(shared) == 1):
            return None
        if {*first.nodes} ^ {*last.nodes} != {*step.nodes}:
            return None
        if 0 not in first.nodes:
            first, last = last, first
        return patterns.product(self._matrix(first, 0), self._matrix(last, *shared), depth + patterns.depth(other.tree))

    def _reduce_sparse(self, step: Factor, operands: Sequence[Factor]) -> Factor | None:
        """A sum, a maximum or a diagonal along an axis of a sparse operand."""
        tree, operation = step.tree, step.tree.operation
        if tree.rule and str(tree.rule) in ("ii->i", "ii->"):
            matrix = on_axes(tree.children[0])
            identity = self._patterns.identity(matrix.tree.shape[0])
            return self._sum_on_pattern(identity, [matrix], step.nodes)
        sparse = [(pattern, each) for each in operands if (pattern := self.pattern(each))]
        if not sparse:
            return None
        pattern, array = min(sparse, key=lambda pair: self._patterns.depth(pair[0].tree))
        if isinstance(operation, Reduce) and operation.monoid.selects and len(operands) == 1 and len(array.nodes) == 2:
            row = (step.nodes or array.nodes)[0]
            rows = sparse_step(f"row_{operation.monoid.name}", [self._matrix(array, row)], (row,))
            return rows if step.nodes else reapply(operation, [rows], ())
        if isinstance(operation, MatrixPower):
            return self._power(operation, step, operands)
        if not is_plain_sum(tree):
            return None
        staying = [node for node in pattern.nodes if node in step.nodes]
        other = operands[-1] if operands[0] == array else operands[0]
        if len(operands) == 2 and len(array.nodes) == 2 and len(staying) == 1:
            [row], [column] = staying, set(pattern.nodes) - set(staying)
            if set(other.nodes) - set(step.nodes) == {column} and row not in other.nodes:
                x = leading(self.dense(other), column)
                return sparse_step("times_dense", [self._matrix(array, row), x], (row, *x.nodes[1:]))
        return self._sum_on_pattern(pattern, operands, step.nodes)

    def _power(self, power: MatrixPower, step: Factor, operands: Sequence[Factor]) -> Factor | None:
        """Times a start. A whole power fills in, and is dense."""
        *factors, start = operands
        marks = "".join(str(int(self.pattern(each) is not None)) for each in factors)
        if power.form != "times" or "1" not in marks or any(len(each.nodes) > 2 for each in operands):
            return None
        arrays = [self._matrix(each, each.nodes[0]) if self.pattern(each) else self.dense(each) for each in factors]
        sparse = SparsePower(**{each.name: getattr(power, each.name) for each in fields(power)}, marks=marks)
        return reapply(sparse, [*arrays, self.dense(start)], step.nodes, dims_of([step]))

    def _sum_on_pattern(self, pattern: Factor, operands: Sequence[Factor], nodes: Nodes) -> Factor:
        """The product of the operands at the pattern's entries, summed over all nodes but these."""
        values = [self.at(pattern, each) for each in operands]
        rest = tuple(node for node in nodes if node in dims_of(values))
        row = next((node for node in pattern.nodes if node in nodes), None)
        if row is None:
            return _contract(values, rest)
        matrix = self._patterns.with_values(_contract(values, (ENTRY, *rest)), pattern, row)
        return sparse_step("row_sums", [matrix], (row, *matrix.nodes[2:]))

    def _sample(self, matrix: Tree, array: Factor) -> Factor:
        """`at`, for a pattern on the nodes 0 and 1, and an array whose other nodes count from 2."""
        pattern, patterns, tree = Factor(matrix, (0, 1)), self._patterns, array.tree
        rest = tuple(sorted(node for node in array.nodes if node > 1))
        if len(array.nodes) - len(rest) == 1:
            row = min(array.nodes)
            return self._gather_entries(
                "at_rows", leading(self.dense(array), row, *rest), patterns.by_rows(pattern, row)
            )
        if tree in self._restated:
            return self.at(pattern, Factor(self._restated[tree], array.nodes))
        if tree in self._matrices:
            own = _place_pattern(self._matrices[tree], array.nodes)
            if patterns.is_same(own, pattern):
                return patterns.on_entries("values", [], pattern)
            return patterns.on_entries("lookup", [patterns.with_rows_on(own, 0)], pattern)
        value = self._push_into_operands(pattern, array)
        if value is None:
            return self._gather_entries("at_entries", leading(self.dense(array), 0, 1, *rest), pattern)
        dims = dims_of([array])
        if ENTRY not in value.nodes:  # it only repeats along the pattern's axes
            return self._gather_entries("at_rows", weighted_sum([(1, value)], (0, *rest), dims), pattern)
        return weighted_sum([(1, value)], (ENTRY, *rest), dims)

    def _gather_entries(self, function: str, array: Factor, pattern: Factor) -> Factor:
        rest = tuple(node for node in array.nodes if node not in pattern.nodes)
        return self._patterns.on_entries(function, [array], pattern, rest)

    def _push_into_operands(self, pattern: Factor, array: Factor) -> Factor | None:
        """The array's own operation, on its operands at the pattern's entries. None if it cannot be done so."""
        tree, operation = array.tree, array.tree.operation
        operands = operands_of(array)
        if is_plain_sum(tree):
            inner = (self.pattern(each) for each in operands)
            if any(each and not set(each.nodes) <= set(array.nodes) for each in inner):
                return None
            first, last = sorted((operands[0], operands[-1]), key=lambda each: 1 in each.nodes)
            if len(array.nodes) == 2 and (sorted(first.nodes), sorted(last.nodes)) == ([0, 2], [1, 2]):
                rows = [leading(self.dense(each), node) for node, each in enumerate((first, last))]
                return self._patterns.on_entries("row_products", rows, pattern)
            values = [self.at(pattern, each) for each in operands]
            return _contract(values, tuple(n for n in all_nodes(values) if n == ENTRY or n in array.nodes))
        if operation is None or not is_entrywise(tree):
            return None
        return on_operands(operation, [self.at(pattern, each) for each in operands])


def _contract(values: Sequence[Factor], nodes: Nodes) -> Factor:
    """The product of one or two arrays, summed over all nodes but these."""
    is_batched = len({frozenset(each.nodes) for each in values}) > 1 and any(len(each.nodes) > 2 for each in values)
    if is_batched and set(nodes) != set(all_nodes(values)):
        values = [_contract(values, all_nodes(values))]
    if len(values) == 1 and set(values[0].nodes) == set(nodes):
        return weighted_sum([(1, values[0])], nodes)
    return contract(values, nodes)
