"""A program as statements: which steps get a name, which are loops, and when an array is released.

For `sum(exp(A @ B) * (A @ B))`, the product is read twice, so it gets a name: `AB = A @ B`, and then
`result = inner_product(AB, np.exp(AB))`. Each operation writes its own expression.
"""

import copy
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import partial, reduce
from typing import NamedTuple

from identity_search.emit.code.arithmetic_kinds import complex_sources, roles_of, tie_sensitive
from identity_search.emit.code.copying import names_in
from identity_search.emit.code.language import Language
from identity_search.emit.code.library_calls import to_library_calls
from identity_search.emit.code.precision import Precisions, Sources
from identity_search.emit.code.step import StepPrinter
from identity_search.emit.code.subroutines import write_routine
from identity_search.emit.repeats import Repeat, roll_repeats
from identity_search.ir.graph import count_uses, postorder
from identity_search.ir.tree import ONE, Tree
from identity_search.notation.code import COMPARISON, Code
from identity_search.ops.arithmetic import is_constant
from identity_search.ops.repair import Routine

LONGEST_INLINE = 48
"""Characters. A longer expression gets a variable, so that two of them still fit on a line."""


class Statement(NamedTuple):
    lines: list[str]
    allocates: bool
    """Whether it may make an array, so that it is worth releasing others before it."""
    variable: str | None = None
    """The one that it sets, if it does nothing else."""


class Writer:
    def __init__(self, language: Language, given: Mapping[Tree, Code] = {}) -> None:
        """`given` has the parameters of a routine."""
        self.language, self.names = language, language.names
        self.roots = to_library_calls(language, [])
        self._uses = count_uses(postorder(self.roots)) + Counter(self.roots)
        self._items = roll_repeats(self.roots)
        loops = [item for item in self._items if isinstance(item, Repeat)]
        pairs = [pair for loop in loops for pair in (*loop.carried.items(), *loop.results.items())]
        self._handed_on = {*self.roots, *(tree for pair in pairs for tree in pair)}
        """The steps whose values go elsewhere than to their own users: to the caller, or into or out of a loop."""
        self._given, self._codes = given, dict(given)
        self._glances: dict[Tree, list[Tree]] = defaultdict(list)
        """For each array, the steps that only look at it."""
        for step in postorder(self.roots):
            if step.operation and step.operation.is_glance:
                self._glances[step.children[0]].append(step)
        inputs = language.answer.signature.inputs
        maybe_complex = {at for at, each in enumerate(inputs) if each.complex or not language.assumes_real}
        self.complex_sources = complex_sources(self.roots, maybe_complex)
        self._roles, self._tie_sensitive = roles_of(self.roots), tie_sensitive(self.roots)
        self._precisions = Precisions(self.roots, self._roles, language.input_roles)
        self._has_sparse = any(each.sparse for each in inputs)
        self._statements: list[Statement] = []
        self._large: set[str] = set()
        # Beside an input that is a matrix, vectors take too little memory to be worth a line.
        self._fewest_axes = min(2, max(1, *(len(each.shape) for each in inputs)))

    def body(self) -> list[str]:
        """Statements that leave the values in the variables `names.results`."""
        for item in self._items:
            if isinstance(item, Repeat):
                self._loop(item)
            elif item in self._given:
                self.names.note(item)
            elif item not in self._codes:
                self._step(item)
                for glance in self._glances[item] if item.operation and item.shape else ():
                    self._step(glance, needs_name=True)
        for name, root in zip(self.names.results, self.roots, strict=True):
            code = self._codes[root]
            if self._may_share_memory(root):
                code = self.language.spell("copy" if root.shape else "scalar_copy", code)
            self.assign(name, code, root)
        return self._for_every_size(self._lines_with_releases())

    def _for_every_size(self, lines: list[str]) -> list[str]:
        """With the formula as typed at the sizes that the fast form leaves out."""
        language = self.language
        if not language.small_sizes:
            return lines
        allowed = language.size_checks()[0]
        faults = [Code(each, COMPARISON) for each in language.size_checks(language.domain)[0] if each not in allowed]
        call = language.spell("call", self.subroutine(language.small_sizes[0], []))
        typed = language.spell("assign", language.spell("several", ", ".join(self.names.results)), call).text
        opening, middle, *closing = language.spell(
            "branch", reduce(partial(language.spell, "either"), faults)
        ).text.split("\n")
        return [opening, f"    {typed}", middle, *(f"    {line}" for line in lines), *closing]

    def _step(self, tree: Tree, *, needs_name: bool = False) -> None:
        self.names.note(tree)
        if tree.operation is None:
            self._codes[tree] = self.language.one if tree.input is None else Code(self.names.inputs[tree.input])
            return
        language = self.language.keeping_ties(self._roles[tree]) if tree in self._tie_sensitive else self.language
        operands = [language.one if child is ONE else self._codes[child] for child in tree.children]
        operands = list(map(self._in_precision, operands, self._precisions.of_operands(tree)))
        if sources := self._precisions.of_constants(tree):
            language = copy.copy(language)
            language.one = self._in_precision(language.one, sources)
        printer = StepPrinter(self, language, tree, operands)
        code, name = tree.operation.code(printer), printer.variable
        if language.bits and self._precisions.is_narrow_number(tree):
            code, name = language.spell("as_wide_as", code, self.language.one), None
        is_last = self._uses[tree] == 1 and tree in self.roots
        is_shared = self._uses[tree] > 1 and not is_constant(tree)
        if needs_name or is_shared or tree.entries == "relation" or (len(code.text) > LONGEST_INLINE and not is_last):
            name = name or self.names.of(tree)
        self._codes[tree] = self.assign(name, code, tree) if name else code

    def _in_precision(self, code: Code, sources: Sources) -> Code:
        bits = self.language.bits
        if not (sources and sources <= bits.keys()):
            return code
        return self.language.spell("in_precision", code, *(bits[each] for each in sorted(sources)))

    def subroutine(self, routine: Routine, captured: Sequence[Code]) -> Code:
        return write_routine(routine, captured, self.language, lambda language, given: Writer(language, given).body())

    def add_line(self, line: str, allocates: bool) -> None:
        self._statements.append(Statement([line], allocates))

    def may_update(self, tree: Tree) -> bool:
        is_plain = bool(tree.shape) and self._roles[tree] == "number" and not self._has_sparse
        return is_plain and "update" in self.language.table

    def is_spare(self, tree: Tree, readers: int = 1) -> bool:
        """Whether it is a new array that only so many steps read."""
        is_new = tree.operation is not None and tree.operation.memory(tree) == "new"
        is_own = self._uses[tree] - len(self._glances[tree]) == readers and tree not in self._handed_on
        return is_new and is_own and bool(tree.shape) and not self._has_sparse

    def _may_share_memory(self, tree: Tree) -> bool:
        """With an input, or with another result."""
        while tree.shape and not (self.language.answer.others and self._uses[tree] > 1):
            memory = tree.operation.memory(tree) if tree.operation else "shared"
            if memory != "view":
                return memory == "shared"
            tree = tree.children[0]
        return bool(tree.shape) or tree.input is not None or bool(tree.operation and tree.operation.only_moves)

    def _loop(self, repeat: Repeat) -> None:
        read = {operand for tree in repeat.body for operand in tree.children}
        for tree in sorted(read - {*repeat.body, *repeat.carried}, key=lambda tree: tree.key):
            if tree.operation and not self._codes[tree].text.isidentifier() and self._uses[tree] == 1:
                self._codes[tree] = self.assign(self.names.of(tree), self._codes[tree], tree)
        before = {tree: self._codes[tree] for tree in repeat.carried}
        for tree, code in before.items():
            self._codes[tree] = self.assign(self.names.numbered_name(tree), code, tree)
        outside, self._statements = self._statements, []
        for tree in repeat.body:
            self._step(tree, needs_name=tree in repeat.results.values() or tree in repeat.carried.values())
        for old, new in repeat.carried.items():
            self.assign(self._codes[old].text, self._codes[new], old)
        inside = [f"    {line}" for statement in self._statements for line in statement.lines]
        opening, *closing = self.language.spell("loop", repeat.rounds).text.split("\n")
        self._statements = [*outside, Statement([opening, *inside, *closing], True)]
        self._codes.update(before)
        for last, first in repeat.results.items():
            self._codes[last] = self._codes[first]
            self.names.note_as(last, first)

    def assign(self, name: str, code: Code, tree: Tree) -> Code:
        if code.text != name:
            allocates = any(each.shape for each in (tree, *tree.children)) or not self._is_scalar(code)
            self._statements.append(Statement([self.language.spell("assign", name, code).text], allocates, name))
        if len(tree.shape) >= self._fewest_axes and name not in self.names.results:
            self._large.add(name)
        return Code(name)

    def _is_scalar(self, code: Code) -> bool:
        return not names_in(code.text) & {*self._large, *self.names.inputs}

    def _lines_with_releases(self) -> list[str]:
        """The lines, with each array released after its last use, and without the values that nothing reads."""
        live, read = set[str](), set(self.names.results)
        lines: list[str] = []
        is_worthwhile = False
        for statement in reversed(self._statements):
            if statement.variable and statement.variable not in read:
                continue
            read |= (names := _names(statement.lines))
            last = (self._large & names) - live
            live |= last
            if last and is_worthwhile:
                lines.append(self.language.spell("release", self.language.name_list(sorted(last))).text)
            lines += statement.lines[::-1]
            is_worthwhile |= statement.allocates
        return lines[::-1]


def _names(lines: Iterable[str]) -> set[str]:
    return set().union(*map(names_in, lines))
