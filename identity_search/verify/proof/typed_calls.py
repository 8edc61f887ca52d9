"""What the library calls of a stored program mean: each is read again, as if a function had made it.

A program's own meaning has only their definitions. That the call is the same is for the proof to show.
"""

import ast
from collections.abc import Callable, Sequence
from functools import partial

from identity_search.ir.formula import expression as e
from identity_search.ir.formula.expression import Formula
from identity_search.ir.formula.fault import Fault
from identity_search.ir.tree import Tree
from identity_search.ops.library import LibraryCall
from identity_search.read import notes
from identity_search.read.infinities import without_infinities
from identity_search.read.lower import FormulaReader
from identity_search.read.reading import Scope
from identity_search.read.values import arrays, items
from identity_search.read.values import axes as ax


def read_call(formula: Formula, step: Tree, array_of: Callable[[Tree], e.Array]) -> e.Array | None:
    """None if the step is no call. Raises a `Fault` if the call does not fit its operands."""
    if not isinstance(step.operation, LibraryCall):
        return None
    function, arguments, part = step.operation.call
    reader = FormulaReader(None)
    reader.methods = "torch.Tensor" if function.startswith("torch") else "numpy.ndarray"
    with notes.use_notes(notes.Notes(formula.signature, conditions=[*formula.conditions], is_function=True)):
        names: dict[str, items.Item] = {
            f"operand{place}": arrays.view(tuple(map(ax.of_dimension, each.shape)), partial(_entry, array_of(each)))
            for place, each in enumerate(step.children[1:])
        }
        tree = ast.parse(f"{function}({arguments.format(*names)}){part}", mode="eval").body
        value = items.numeric(reader.read(tree, Scope(names, reader.outside)))
        indices = arrays.fresh_indices(arrays.axes_of(value))
        axes = tuple(each for each in indices if isinstance(each, e.Index))
        array = e.Array(axes, without_infinities(arrays.entry(value, indices)))
    if len(axes) < len(indices) or array.shape != step.shape:
        raise Fault(f"{function} does not return the shape of its definition")
    return array


def _entry(array: e.Array, indices: Sequence[e.Node]) -> e.Node:
    return e.Entry(array, tuple(indices)) if array.axes else array.body
