"""The one comparison of two sides by their values, over many sizes. It serves `find` and `check` alike."""

from collections.abc import Iterable, Iterator
from functools import partial

from identity_search.budget import Budget
from identity_search.errors import NotFound
from identity_search.ir.answer import Check
from identity_search.ir.signature import Sizes
from identity_search.ir.target import Arithmetic, Side, Target
from identity_search.verify.values.sizes import USUAL_SIZE, SizeChooser, ValidSizes, at_least
from identity_search.verify.values.trials import Outcome, Trials, Witness

ALLOWANCE = 0.06
"""The estimated seconds that one size may usually take."""
REQUIRED_SECONDS = 30.0
"""For a size without which the comparison would mean nothing."""
_ABOVE_SECONDS = 5.0
"""For one size above the least at which all loops run. That is enough for a cosine of 12 distinct angles."""
_GUESS_SHARE = 20
"""A size that a constant in a function points to may take this many times the allowance."""
_SPARE_SHARE = 1 / 6
"""At one size, samples beyond the necessary ones are taken while they cost less than this share of the allowance."""
_SECOND_SHARE = 0.25
"""Of the allowance, for a second arithmetic at one size."""
_LARGEST_ON_FLOATS = 3000
"""Past the blocks and batches that a function usually works in."""
_SECOND_OPINIONS = 4
"""At this many of the sizes, a second arithmetic is tried too."""


class ValueCheck:
    """Polynomials are compared modulo a prime, and all else on precise numbers. Other arithmetics then look for what
    that one cannot see: a function's branch on a value, or a fault in the exported code."""

    def __init__(
        self,
        first: Target,
        second: Side,
        region: ValidSizes,
        prime: int,
        budget: Budget,
        is_proved: bool = False,
        allowance: float = ALLOWANCE,
    ) -> None:
        assert first.opacity or not second.opacity
        self.trials = Trials(first, second, prime, is_proved, allowance * _SPARE_SHARE, budget)
        self.region, self._is_proved, self._allowance = region, is_proved, allowance
        is_modular = first.is_modular and second.is_modular and not second.opacity
        self.arithmetic: Arithmetic = "modular" if is_modular else "precise"
        self.outcomes: dict[Sizes, Outcome] = {}
        self._on_floats: list[Sizes] = []

    @property
    def agreed(self) -> list[Sizes]:
        exactly = (sizes for sizes, outcome in self.outcomes.items() if outcome.samples and sizes in self.region)
        return sorted({*exactly, *self._on_floats})

    def record(self, degree: int) -> Check:
        """What was compared. `degree` bounds that of the difference between two polynomials."""
        samples = min((outcome.samples for outcome in self.outcomes.values() if outcome.samples), default=0)
        if self.arithmetic != "modular":
            return Check(tuple(self.agreed), None, samples)
        bound = (max(degree, 1) / self.trials.prime) ** samples if self.trials.first.generic else None
        return Check(tuple(self.agreed), self.trials.prime, samples, bound)

    def at(self, sizes: Sizes) -> Outcome:
        if sizes not in self.outcomes:
            self.outcomes[sizes] = self.trials.run(sizes, self.arithmetic)
        return self.outcomes[sizes]

    def seconds(self, sizes: Sizes) -> float:
        return self.trials.seconds(sizes, self.arithmetic)

    def chooser(self, arithmetic: Arithmetic | None = None) -> SizeChooser:
        seconds = partial(self.trials.seconds, arithmetic=arithmetic or self.arithmetic)
        return SizeChooser(self.region, seconds, self._allowance)

    def usual_sizes(self) -> Sizes:
        smallest = tuple(map(max, self.trials.first.smallest, self.trials.second.smallest))
        return self.chooser().usual(smallest, USUAL_SIZE)

    def first_witness(self, candidates: Iterable[Sizes]) -> Witness | None:
        return next(filter(None, (self.at(sizes).witness for sizes in candidates)), None)

    def witness(self, around: Sizes) -> Witness | None:
        """Compare below and above these sizes. Raises NotFound if a size that matters is out of reach."""
        return self.first_witness(self._sizes(around)) or next(filter(None, self._second_opinions(around)), None)

    def shrink_sizes(self, witness: Witness) -> Witness:
        """A witness at sizes that are as small as lowering one dimension at a time can make them."""
        while True:
            outcomes = (self.trials.run(sizes, witness.arithmetic) for sizes in self.region.below(witness.sizes))
            if not (smaller := next(filter(None, (outcome.witness for outcome in outcomes)), None)):
                return witness
            witness = smaller

    def _sizes(self, around: Sizes) -> Iterator[Sizes]:
        """Small and large ones, the least at which every loop runs, those near thresholds, and scattered ones."""
        chooser = self.chooser()
        yield from chooser.small(around)
        yield from chooser.large(around)
        if not (self._is_proved and self.arithmetic == "modular"):  # the kernels have no chunks
            yield from chooser.long(around)
        larger = [around, tuple(size + 1 for size in around)]
        for sizes in self.region.move_inside(larger):
            if not any(at_least(each, around) for each in self.agreed) and chooser.seconds(sizes) <= REQUIRED_SECONDS:
                yield sizes
        yield from self._above_smallest(chooser)
        sides = (self.trials.first, self.trials.second)
        for side in sides:
            is_required = not (self._is_proved or side.opacity)
            for sizes in chooser.near(side.thresholds, around):
                if chooser.seconds(sizes) <= (REQUIRED_SECONDS if is_required else self._allowance * 2):
                    yield sizes
                elif is_required:
                    where = side.signature.describe(sizes)
                    raise NotFound("time", f"the formula may change its rule near {where}, which is too large to check")
        if not self.trials.first.opacity:
            yield from chooser.past(self.trials.first.thresholds, around, lambda sizes: self.at(sizes).samples > 0)
        if not self._is_proved:
            yield from chooser.scattered_sizes(sorted({mark for side in sides for mark in side.thresholds}))

    def _above_smallest(self, chooser: SizeChooser) -> list[Sizes]:
        """At n = k a loop over k distinct indices leaves none out, and a wrong weight in n - k would not show."""
        above = tuple(size + 1 if size > USUAL_SIZE else size for size in self.trials.first.smallest)
        if any(at_least(sizes, above) for sizes in self.agreed) or max(above, default=0) <= USUAL_SIZE:
            return []
        return chooser.affordable([above], _ABOVE_SECONDS / self._allowance)

    def _second_opinions(self, around: Sizes) -> Iterator[Witness | None]:
        first, second = self.trials.first, self.trials.second
        if self.arithmetic == "modular":
            chooser = self.chooser("precise")
            is_small = (
                self.agreed and second.seconds(self.region.least, 1, "precise") <= _SECOND_SHARE * self._allowance
            )
            quick = chooser.affordable(self.agreed, _SECOND_SHARE) if is_small else []
            if first.opacity and not quick:  # a function has to meet zeros and ties somewhere
                quick = chooser.affordable([around], _GUESS_SHARE)
            for sizes in _spread(quick):
                yield self.trials.run(sizes, "precise").witness
        chooser = self.chooser("float")
        if first.opacity:
            thresholds = sorted({*first.thresholds, *second.thresholds})
            chosen = chooser.growing(around, _LARGEST_ON_FLOATS)
            chosen += chooser.affordable(chooser.near(thresholds, around), _GUESS_SHARE)
        else:
            has_own_path = self.arithmetic == "precise" or any(each.sparse for each in first.signature.inputs)
            chosen = _spread(chooser.affordable(self.agreed, 2)) if has_own_path else []
        for sizes in dict.fromkeys(chosen):
            outcome = self.trials.run(sizes, "float")
            if outcome.samples:
                self._on_floats.append(sizes)
            yield outcome.witness


def _spread(sizes: list[Sizes]) -> list[Sizes]:
    """A few of these, the largest among them."""
    return sorted(sizes, key=sum, reverse=True)[:: 1 + len(sizes) // _SECOND_OPINIONS]
