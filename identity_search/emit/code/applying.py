"""Relations as calls of routines, which have the summed axis first, then batch axes, then the weights' own."""

from collections.abc import Mapping

from identity_search.emit.code.arithmetic_kinds import decay_of
from identity_search.emit.code.expressions import StepPrinter, last_two
from identity_search.emit.code.language import within, without
from identity_search.ir.length import Length
from identity_search.ir.relations import Apply, Band, Chunked, Comparison, Toeplitz
from identity_search.ir.tree import ONE, Tree
from identity_search.notation.code import Code, product

_PREPARE = ("equal_groups", "one_order", "two_orders")
_APPLY = ("group", "order", "dominance")
"""Both by the number of orders."""


def is_count(tree: Tree) -> bool:
    """Whether it applies a relation that holds only 0 and 1 to `ONE`."""
    if not isinstance(tree.operation, Apply) or tree.children[1] is not ONE:
        return False
    return not isinstance(tree.children[0].operation, Toeplitz) and not decay_of(tree.children[0])


def has_plain_orders(tree: Tree) -> bool:
    """Whether it is a comparison with no equality, on keys that are vectors."""
    operation = tree.operation
    if not isinstance(operation, Comparison) or "==" in operation.signs:
        return False
    return all(
        word == operation.result[-1 - at % 2] for at, word in enumerate(operation.operands[: 2 * len(operation.signs)])
    )


def operands_of(tree: Tree) -> tuple[Tree, ...]:
    """The values that a step's code reads. Only the keys of a comparison are read where the relation is made."""
    if tree.entries == "relation":
        return tree.children[: len(tree.children) - len(decay_of(tree))]
    if isinstance(tree.operation, Apply | Chunked):
        return (*tree.children, *decay_of(tree.children[0]))
    return tree.children


def _key_batch(operation: Comparison) -> str:
    return within(operation.result[:-2], "".join(operation.operands[: 2 * len(operation.signs)]))


class RelationPrinter(StepPrinter):
    def prepared(self, is_weighted: bool, presorted: Mapping[Tree, Code]) -> Code:
        """A comparison, for all that apply it. Some keys may have been sorted for several comparisons."""
        operation = self.tree.operation
        assert isinstance(operation, Comparison)
        batch, (stays, summed) = _key_batch(operation), last_two(self.result)
        arguments: list[Code | str | int] = []
        for at, sign in sorted(enumerate(operation.signs), key=lambda each: each[1] == "=="):
            arguments += [f"'{sign}'"] * (sign != "==")
            for place, letter in ((2 * at, summed), (2 * at + 1, stays)):
                key = presorted.get(self.tree.children[place]) if has_plain_orders(self.tree) else None
                arguments.append(key or self._leading(self.operands[place], self.words[place], letter, batch))
        orders = sum(sign != "==" for sign in operation.signs)
        return self.spell(_PREPARE[orders], *[int(is_weighted)] * (orders == 2), *arguments)

    def applied(self) -> Code:
        if isinstance(self.tree.operation, Chunked):
            return self._chunked()
        relation, word = self.tree.children[0], self.words[0]
        operation = relation.operation
        rank = len(operation.lags) if isinstance(operation, Toeplitz) else 1
        batch, stays, summed = word[: -2 * rank], word[-2 * rank : -rank], word[-rank:]
        if isinstance(operation, Comparison):
            batch = self._renamed(_key_batch(operation))
        elif isinstance(operation, Band):
            batch = ""
        decay = self._decay()
        present = self.words[1] + "".join(own for _, own in decay)
        rest = batch + without(within(self.result, present), batch + stays)
        x = self._leading(self.operands[1], self.words[1], summed, rest)
        if isinstance(operation, Toeplitz):
            value = self._lagged(operation, x, stays, rest)
        else:
            leads = ["", stays + summed][len(decay) // 2] or [""]
            factors = [
                self._leading(code, own, lead, rest) if own or lead else code
                for (code, own), lead in zip(decay, leads, strict=False)
            ]
            if isinstance(operation, Band):
                value = self._banded(operation, x, self.extent(stays), factors)
            else:
                value = self.spell(
                    f"{self._kind()}_{'exponentials' if decay else 'sums'}", self.operands[0], x, *factors
                )
        return self.spread(value, stays + rest, self.result)

    def counts(self) -> Code:
        """As wholes."""
        operation, (stays, summed) = self.tree.children[0].operation, last_two(self.words[0])
        if isinstance(operation, Comparison):
            counts = self.spell(f"{self._kind()}_counts", self.operands[0])
            return self.spread(counts, stays + self._renamed(_key_batch(operation)), self.result)
        assert isinstance(operation, Band)
        bounds = [bound and self.language.length(bound.start) for bound in (operation.low, operation.high)]
        [step] = {bound.step for bound in (operation.low, operation.high) if bound}
        name = "band_counts" if all(bounds) else "counts_from" if operation.low else "counts_before"
        counts = self.spell(name, self.extent(summed), *filter(None, bounds), step, self.extent(stays))
        return self.spread(counts, stays, self.result)

    def _kind(self) -> str:
        operation = self.tree.children[0].operation
        assert isinstance(operation, Comparison)
        return _APPLY[sum(sign != "==" for sign in operation.signs)]

    def _renamed(self, word: str) -> str:
        """A word of the relation's own step, in this step's letters."""
        relation = self.tree.children[0].operation
        assert relation
        return word.translate(str.maketrans(relation.result, self.words[0]))

    def _decay(self) -> list[tuple[Code, str]]:
        relation = self.tree.children[0]
        assert relation.operation
        pairs = zip(reversed(decay_of(relation)), reversed(relation.operation.operands), strict=False)
        return [(self.codes[child], self._renamed(word)) for child, word in pairs][::-1]

    def _leading(self, value: Code, word: str, first: str, rest: str) -> Code:
        """With the `first` axes at their whole length, and with every axis of `rest`, if only of length 1."""
        own = first + within(rest, word)
        if not set(first) <= set(word):
            value, word = self.spread(value, word, own), own
        return self.arranged(value, word, first + rest, in_full=True)

    def _banded(self, band: Band, x: Code, count: Code, factors: list[Code]) -> Code:
        length = self.language.length
        if band.low and band.high:
            return self.spell("window_sums", x, length(band.low.start), length(band.high.start), band.low.step, count)
        bound, side = band.low or band.high, "from" if band.low else "before"
        assert bound
        if not factors:
            return self.spell(f"sums_{side}", x, length(bound.start), bound.step, count)
        name = "decayed" if len(factors) == 1 else "exponentials"
        return self.spell(f"{name}_{side}", x, length(bound.start), count, *factors)

    def _lagged(self, operation: Toeplitz, x: Code, stays: str, rest: str) -> Code:
        [own], rank = operation.operands, len(operation.lags)
        axes = "0123456789"[:rank]
        c = self._leading(self.codes[self.tree.children[0].children[0]], self._renamed(own[:-rank]) + axes, axes, rest)
        lags = [
            self.spell(
                "lag", self.language.length(lag.start), lag.outer, lag.inner, int(lag.is_cyclic), self.extent(letter)
            )
            for lag, letter in zip(operation.lags, stays, strict=True)
        ]
        return self.spell("lagged_sums", c, x, *lags)

    def _chunked(self) -> Code:
        band, language = self.tree.children[0].operation, self.language
        assert isinstance(band, Band) and self.tree.operation
        relation, of_q, of_k, of_v = self.words
        stays, summed = last_two(relation)
        inner = without(self.tree.operation.summed, summed)
        outer = without(of_v, relation + of_q + of_k)
        decay = self._decay()
        present = of_q + of_k + of_v + "".join(own for _, own in decay)
        batch = without(within(self.result, present), stays + outer)
        operands = [
            self._stacked(code, word, batch, position, features)
            for code, word, position, features in zip(
                self.operands[1:], self.words[1:], (stays, summed, summed), (inner, inner, outer), strict=True
            )
        ]
        bound = band.high or band.low
        assert bound
        direction, gap = (1 if band.high else -1), int((bound.start == Length()) == bool(band.high))
        factors = [self.arranged(code, own, batch) for code, own in decay]
        value = self.spell("chunked_products", *operands, direction, gap, *factors)
        word = language.paged(batch, stays + (outer or "."))
        if len(outer) > 1:
            value = self.spell("reshaped", value, language.shape([self.extent(letter) for letter in word]))
        own = word.replace(".", "")
        return self.spread(self.without_units(value, word, own), own, self.result)

    def _stacked(self, value: Code, word: str, batch: str, position: str, features: str) -> Code:
        """As matrices with a row for each position, and one column for each combination of the features."""
        paged = self.language.paged
        if position not in word:
            value, word = self.spread(value, word, position + word), position + word
        value = self.arranged(value, word, paged(batch, position + (features or ".")), in_full=True)
        if len(features) < 2:
            return value
        merged = self.extent(features[0])
        for letter in features[1:]:
            merged = product(merged, "*", self.extent(letter))
        extents = {letter: self.extent(letter) if letter in word else Code("1") for letter in batch + position}
        shape = [extents.get(letter, merged) for letter in paged(batch, position + ".")]
        return self.spell("reshaped", value, self.language.shape(shape))
