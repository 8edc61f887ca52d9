"""A program as statements: which steps get a name, which are loops, and when an array is released."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from identity_search.emit.code.applying import RelationPrinter, has_plain_orders, is_count, operands_of
from identity_search.emit.code.arithmetic_kinds import complex_sources, is_rational, only_moves
from identity_search.emit.code.copying import names_in
from identity_search.emit.code.expressions import StepPrinter, is_constant
from identity_search.emit.code.language import Language
from identity_search.emit.code.spelling import UNIT
from identity_search.emit.repeats import Repeat, rolled
from identity_search.ir.graph import postorder
from identity_search.ir.operations import COMPARISONS, Combine, Entrywise, Gather, LinearAlgebra
from identity_search.ir.relations import Apply, Band, Chunked, Comparison, Sorted
from identity_search.ir.tree import Tree
from identity_search.notation.code import Code, product, signed_sum

LONGEST_INLINE = 48
LONGEST_SUM = 90


class Statement(NamedTuple):
    lines: list[str]
    allocates: bool
    """Whether it may make an array, so that it is worth releasing others before it."""
    variable: str | None = None
    """The one that it sets, if it does nothing else."""


class Writer:
    def __init__(self, language: Language) -> None:
        self.language, self.names = language, language.names
        self.roots = language.roots
        self._uses = Counter(self.roots)
        self._users: dict[Tree, list[Tree]] = defaultdict(list)
        for tree in postorder(self.roots):
            self._uses.update(operands_of(tree))
            for child in tree.children:
                self._users[child].append(tree)
        self._items = rolled(self.roots)
        loops = [item for item in self._items if isinstance(item, Repeat)]
        pairs = [pair for loop in loops for pair in (*loop.carried.items(), *loop.results.items())]
        self._handed_on = {*self.roots, *(tree for pair in pairs for tree in pair)}
        """The steps whose values go elsewhere than to their own users: to the caller, or into or out of a loop."""
        self._in_loops = {tree for loop in loops for tree in loop.body}
        self._codes: dict[Tree, Code] = {}
        self._presorted: dict[Tree, Code] = {}
        inputs = language.answer.signature.inputs
        maybe_complex = {at for at, each in enumerate(inputs) if each.complex or not language.assumes_real}
        self._roles, self._sources = language.roles, complex_sources(self.roots, maybe_complex)
        self._has_sparse = any(each.sparse for each in inputs)
        self._squares = set(filter(self._is_square_of_sum, postorder(self.roots)))
        self._uses.subtract(square.children[0] for square in self._squares)
        self._statements: list[Statement] = []
        self._large: set[str] = set()
        # Beside an input that is a matrix, vectors take too little memory to be worth a line.
        self._fewest_axes = min(2, max(1, *(len(each.shape) for each in inputs)))

    def body(self) -> list[str]:
        """Statements that leave the values in the variables `names.results`."""
        for item in self._items:
            if isinstance(item, Repeat):
                self._loop(item)
            else:
                self._step(item)
        for name, root in zip(self.names.results, self.roots, strict=True):
            code = self._codes[root]
            if self._may_share_memory(root):
                code = self.language.spell("copy" if root.shape else "scalar_copy", code)
            self._assign(name, code, root)
        return self._released()

    def _step(self, tree: Tree, *, needs_name: bool = False) -> None:
        self.names.note(tree)
        if tree.operation is None:
            self._codes[tree] = self.language.one if tree.input is None else Code(self.names.inputs[tree.input])
            return
        if tree.entries == "relation" and not isinstance(tree.operation, Comparison):
            self._codes[tree] = Code("")  # it prepares nothing
            return
        code, name = self._expression(tree)
        is_last = self._uses[tree] == 1 and tree in self.roots
        is_shared = self._uses[tree] > 1 and not is_constant(tree)
        if needs_name or is_shared or tree.entries == "relation" or (len(code.text) > LONGEST_INLINE and not is_last):
            name = name or self.names.of(tree)
        self._codes[tree] = self._assign(name, code, tree) if name else code

    def _expression(self, tree: Tree) -> tuple[Code, str | None]:
        """With the name that it must get, if earlier statements began it."""
        language, operation = self.language.for_step(tree), tree.operation
        if isinstance(operation, Comparison):
            is_weighted = not all(map(is_count, self._users[tree]))
            self._presort(tree)
            return RelationPrinter(language, tree, self._codes).prepared(is_weighted, self._presorted), None
        if is_count(tree):
            counts = RelationPrinter(language, tree, self._codes).counts()
            return counts if self._is_only_summed(tree) else language.spell("number", counts), None
        if isinstance(operation, Apply | Chunked):
            return RelationPrinter(language, tree, self._codes).applied(), None
        if determinant := self._determinant_under_log(tree):
            return StepPrinter(language, determinant, self._codes).linear_algebra("log_abs_det"), None
        printer = StepPrinter(language, tree, self._codes)
        if self._is_only_summed(tree) or self._is_only_matched(tree):
            return language.arranged(printer.operands[0], printer.words[0], printer.result), None
        if tree in self._squares:
            return language.spell("square", printer.operands[0]), None
        if any(map(self._is_only_summed, tree.children)):
            is_tally = "count" in language.table and not tree.shape and not is_count(tree.children[0])
            total = language.spell("count", *printer.operands) if is_tally else printer.expression()
            return language.spell("number", total), None
        can_overwrite = "in_place" in language.table and len(tree.children) == 1 and self._is_spare(tree.children[0])
        if can_overwrite and isinstance(operation, Entrywise) and not is_rational(tree):
            value = language.spell("in_place", operation.function, printer.operands[0])
            return language.arranged(value, printer.words[0], printer.result), None
        if can_overwrite and self._roles[tree] == "number" and (name := self._divided_in_place(printer)):
            return Code(name), name
        return self._sum(printer) if isinstance(operation, Combine) else (printer.expression(), None)

    def _determinant_under_log(self, tree: Tree) -> Tree | None:
        """Of `log(abs(det(A)))`, which is in range long after the determinant has overflowed."""
        if "matrix_log_abs_det" not in self.language.table or self._roles[tree] != "number":
            return None
        for function in ("log", "abs"):
            step = tree.operation
            if not isinstance(step, Entrywise) or (step.function, step.operands) != (function, (step.result,)):
                return None
            tree = tree.children[0]
        is_determinant = isinstance(tree.operation, LinearAlgebra) and tree.operation.function == "det"
        return tree if is_determinant and tree not in self._in_loops else None

    def _divided_in_place(self, printer: StepPrinter) -> str | None:
        """The variable of a spare operand, if the step only divides it. An operator reuses no array that has a name."""
        operation, name = printer.tree.operation, printer.operands[0].text
        if not isinstance(operation, Combine) or operation.operands != (operation.result,) or not name.isidentifier():
            return None
        language, weight = self.language, self.language.weight(operation.weights[0])
        (_, top, bottom), *others = weight.ratios
        if others or (weight.sign, top) != (1, UNIT) or bottom == UNIT or weight.bits > language.plain_bits:
            return None
        update = language.spell("update", name, "/", product(language.one, "*", bottom))
        self._statements.append(Statement([update.text], False))
        return name

    def _sum(self, printer: StepPrinter) -> tuple[Code, str | None]:
        """A long sum is built up in one variable over several lines, in place where that is safe."""
        tree, (first, *others) = printer.tree, printer.summands()
        line, updatable = [first], self._updatable(tree)
        is_reused = bool(others) and updatable == 1 and first[0] > 0 and first[1].text.isidentifier()
        name = first[1].text if is_reused else None  # an operator reuses no array that has a name
        for at, (sign, summand) in enumerate(others, 1):
            is_long = sum(len(code.text) + 3 for _, code in line) + len(summand.text) > LONGEST_SUM
            # An operator reuses a temporary only if the other operand is a scalar or has the same shape.
            is_broadcast = 0 < len(printer.words[at]) < len(printer.result)
            if is_long or (at >= updatable and (is_broadcast or name)):
                name = name or self.names.of(tree)
                line = [(1, self._assign(name, signed_sum(line), tree))]
            if name and at >= updatable:
                update = self.language.spell("update", name, "+" if sign > 0 else "-", summand)
                self._statements.append(Statement([update.text], True))
            else:
                line.append((sign, summand))
        return printer.filled(signed_sum(line), "".join(printer.words), printer.result), name

    def _updatable(self, tree: Tree) -> int:
        """After how many summands the partial sum is an array of its own, with the shape and the type of the whole."""
        operation, first = tree.operation, tree.children[:1]
        assert isinstance(operation, Combine)
        if "update" in self.language.table and tree.shape and self._roles[tree] == "number" and not self._has_sparse:
            is_spare = any(map(self._is_spare, first))
            letters, sources = set[str](), frozenset[Tree]()
            for count, (word, child) in enumerate(zip(operation.operands, tree.children, strict=True), 1):
                letters, sources = letters | set(word), sources | self._sources[child]
                is_own = count > 1 or is_spare or operation.weights[0].as_fraction() != 1
                if is_own and len(letters) == len(tree.shape) and sources == self._sources[tree]:
                    return count
        return len(tree.children)

    def _is_square_of_sum(self, tree: Tree) -> bool:
        """Whether it can be written as `(x + y)**2`, which needs no array beside that of the sum."""
        if not tree.rule or tree.rule.where or tree.rule.operands != (tree.rule.result,) * 2 or not tree.shape:
            return False
        base, other = tree.children
        is_sum = base is other and isinstance(base.operation, Combine) and not only_moves(base)
        is_own = self._uses[base] == 2 and base not in self._handed_on and tree not in self._in_loops
        is_plain = "square" in self.language.table and self._roles[tree] == "number" and not self._has_sparse
        return is_sum and is_own and is_plain

    def _is_spare(self, tree: Tree) -> bool:
        """Whether it is a new array that only one step reads."""
        operation = tree.operation
        is_sum = isinstance(operation, Combine) and not only_moves(tree)
        is_new = is_sum or isinstance(operation, Gather) or bool(tree.rule and len(tree.children) == 2)
        is_new |= isinstance(operation, Entrywise) and (operation.function == "where" or not is_rational(tree))
        is_new |= isinstance(operation, Apply) and isinstance(tree.children[0].operation, Band)
        is_own = self._uses[tree] == 1 and tree not in self._handed_on
        return is_new and is_own and bool(tree.shape) and not self._has_sparse

    def _presort(self, relation: Tree) -> None:
        """Sort each of its keys that other comparisons would sort again."""
        if "presorted" in self.language.table and has_plain_orders(relation) and relation not in self._in_loops:
            for key in dict.fromkeys(operands_of(relation)):
                users = {user for user in self._users[key] if has_plain_orders(user)}
                if len(users) > 1 and key not in self._presorted and key not in self._handed_on:
                    name = self.names.claim(f"{self._codes[key].text}_in_order")
                    self._presorted[key] = self._assign(name, self.language.spell("presorted", self._codes[key]), key)

    def _may_share_memory(self, tree: Tree) -> bool:
        """With an input, or with another result."""
        while tree.shape and not (self.language.answer.others and self._uses[tree] > 1):
            operation = tree.operation
            function = operation.function if isinstance(operation, Entrywise) else None
            if operation is None or function == "imag":
                return True
            if function not in ("real", "conj") and (not only_moves(tree) or isinstance(operation, Gather | Sorted)):
                return False
            tree = tree.children[0]
        return bool(tree.shape) or tree.input is not None or only_moves(tree)

    def _is_only_summed(self, tree: Tree) -> bool:
        """Whether it holds counts or conditions that can be added up as integers, which is exact and quick."""
        is_whole = _is_indicator(tree) or is_count(tree)
        return is_whole and tree not in self._handed_on and all(map(_is_sum, self._users[tree]))

    def _is_only_matched(self, tree: Tree) -> bool:
        """Whether it holds conditions that are only compared with others, as in `(x > 0) == (y > 0)`."""
        return _is_indicator(tree) and tree not in self._handed_on and all(map(_compares_indicators, self._users[tree]))

    def _loop(self, repeat: Repeat) -> None:
        read = {operand for tree in repeat.body for operand in operands_of(tree)}
        for tree in sorted(read - {*repeat.body, *repeat.carried}, key=lambda tree: tree.key):
            if tree.operation and not self._codes[tree].text.isidentifier() and self._uses[tree] == 1:
                self._codes[tree] = self._assign(self.names.of(tree), self._codes[tree], tree)
        before = {tree: self._codes[tree] for tree in repeat.carried}
        for tree, code in before.items():
            self._codes[tree] = self._assign(self.names.numbered(tree), code, tree)
        outside, self._statements = self._statements, []
        for tree in repeat.body:
            self._step(tree, needs_name=tree in repeat.results.values() or tree in repeat.carried.values())
        for old, new in repeat.carried.items():
            self._assign(self._codes[old].text, self._codes[new], old)
        inside = [f"    {line}" for statement in self._statements for line in statement.lines]
        opening, *closing = self.language.spell("loop", repeat.rounds).text.split("\n")
        self._statements = [*outside, Statement([opening, *inside, *closing], True)]
        self._codes.update(before)
        for last, first in repeat.results.items():
            self._codes[last] = self._codes[first]
            self.names.note_as(last, first)

    def _assign(self, name: str, code: Code, tree: Tree) -> Code:
        if code.text != name:
            allocates = any(each.shape for each in (tree, *tree.children)) or not self._is_scalar(code)
            self._statements.append(Statement([self.language.spell("assign", name, code).text], allocates, name))
        if len(tree.shape) >= self._fewest_axes and name not in self.names.results:
            self._large.add(name)
        return Code(name)

    def _is_scalar(self, code: Code) -> bool:
        return not names_in(code.text) & {*self._large, *self.names.inputs}

    def _released(self) -> list[str]:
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
                lines.append(self.language.spell("release", self.language.listed(sorted(last))).text)
            lines += statement.lines[::-1]
            is_worthwhile |= statement.allocates
        return lines[::-1]


def _names(lines: Iterable[str]) -> set[str]:
    return set().union(*map(names_in, lines))


def _is_indicator(tree: Tree) -> bool:
    return tree.entries == "number" and [child.entries for child in tree.children] == ["truth"]


def _compares_indicators(tree: Tree) -> bool:
    is_comparison = isinstance(tree.operation, Entrywise) and tree.operation.function in COMPARISONS
    return is_comparison and all(_is_indicator(child) and child.shape for child in tree.children)


def _is_sum(tree: Tree) -> bool:
    """Whether it only sums one array along some axes."""
    rule = tree.rule
    if not rule or len(rule.operands) > 1 or rule.where or not rule.summed:
        return False
    return len(rule.operands[0]) == len(rule.letters) == len(rule.result + rule.summed)
