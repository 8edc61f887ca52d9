"""A run's costly results on disk, so that the same command can go on after Ctrl-C or a kill.

The search is repeatable, so a resumed run starts from the top and is handed what it had already paid for. A formula's
samples are kept in slices. For a function it is each call, probes included.

The file is not taken at its word. Samples and calls are spot-checked, and a kept answer only spares the search.
"""

import hashlib
import inspect
import io
import json
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import partial

import numpy as np

from identity_search.budget import Budget
from identity_search.errors import BadInput
from identity_search.ir.answer import Answer
from identity_search.ir.signature import Sizes
from identity_search.ir.target import Residues, Samples, Target
from identity_search.jobs.long.journal import Journal, Kept
from identity_search.jobs.long.relay import Relay, join_samples
from identity_search.read.source.bound import BoundFunction
from identity_search.store import result_file
from identity_search.verify.oracles.function.call import CallOutcome, Done, Function, Invocation, Runner
from identity_search.verify.oracles.function.convention import Passing
from identity_search.verify.oracles.function.watch import Branching

SLICE_SECONDS = 1.0
"""About the most sampling that a kill can lose."""
_MOST_GROWTH = 4
"""From one slice to the next, so that one quick slice cannot lead to a very long one."""
_INSTANT = 1e-9
"""Seconds, in place of zero in a divisor."""
_TOLERANCE = 1e-9
"""Relative. Floats may round differently on the machine that resumes."""


def kept_answer(journal: Journal, key: str) -> Answer | None:
    """The finished answer under this key, if it can be read. All the samples that it took count as resumed."""
    for entry in journal.get(f"answer {key}", bytes.decode):
        with suppress(BadInput):
            answer = result_file.parse(entry.value, journal.path)
            return replace(answer, stats=replace(answer.stats, resumed_samples=len(entry.span)))
    return None


def keep_answer(journal: Journal, key: str, answer: Answer, samples: int) -> None:
    journal.put(f"answer {key}", range(samples), result_file.render(answer).encode())
    journal.save()


def source_digest(function: Function) -> str:
    """Stands for the function's name and the whole file that defines it, so that its helpers count too."""
    function = function.function if isinstance(function, BoundFunction) else function
    try:
        lines, _ = inspect.findsource(inspect.unwrap(function))
    except (OSError, TypeError):  # compiled, or typed at a prompt
        lines = []
    return hashlib.sha256(repr((getattr(function, "__qualname__", None), lines)).encode()).hexdigest()


class KeptSamples(Relay):
    """A target that takes only the samples that are not in the journal yet."""

    def __init__(self, target: Target, journal: Journal, key: str) -> None:
        super().__init__(target)
        self.resumed = 0
        self.taken = 0
        self._journal = journal
        self._key = key

    def sample(self, sizes: Sizes, prime: int, stream: int, span: range, budget: Budget) -> Samples:
        if not span:
            return self.target.sample(sizes, prime, stream, span, budget)
        key = f"samples {self._key} {tuple(map(int, sizes))} {prime} {stream}"
        take = partial(self.target.sample, sizes, prime, stream, budget=budget)
        entries = self._journal.get(key, _unpack_samples)
        if resumed := [entry for entry in entries if entry.resumed]:
            if _pass_spot_check(resumed, take):
                self.resumed += sum(len(entry.span) for entry in resumed)
            else:
                self._journal.forget(key)
                entries = []

        length = max(SLICE_SECONDS / max(self.work(sizes), _INSTANT), 1)
        parts = []
        start = span.start
        while start < span.stop:
            if entry := next((entry for entry in entries if start in entry.span), None):
                stop = min(entry.span.stop, span.stop)
                parts.append(_slice_samples(entry.value, start - entry.span.start, stop - entry.span.start))
            else:
                later = [entry.span.start for entry in entries if entry.span.start > start]
                stop = min(start + int(length), span.stop, *later)
                began = time.monotonic()
                parts.append(take(range(start, stop)))
                self._journal.put(key, range(start, stop), _pack_samples(parts[-1]))
                self.taken += stop - start
                # More cores, or a cluster, fit more into a slice than the estimate says.
                room = SLICE_SECONDS / max(time.monotonic() - began, _INSTANT)
                length *= min(max(room, 1), _MOST_GROWTH)
            start = stop
        return join_samples(parts)


class KeptCalls:
    """A runner that makes only the calls that are not in the journal yet."""

    def __init__(self, runner: Runner, journal: Journal) -> None:
        self.resumed = 0
        self._runner = runner
        self._journal = journal
        self._verified = False

    def __call__(self, function: Function, calls: Sequence[Invocation], done: Done, budget: Budget) -> None:
        keys = list(map(_call_key, calls))
        missing = []
        for position, key in enumerate(keys):
            budget.tick()
            if entries := self._journal.get(key, _decode_outcome):
                outcome = entries[0].value
                if entries[0].resumed:
                    self.resumed += 1
                    self._verify(function, calls[position], outcome, budget)
                done(position, outcome)
            else:
                missing.append(position)

        def keep(index: int, outcome: CallOutcome) -> None:
            self._journal.put(keys[missing[index]], range(1), _encode_outcome(outcome))
            done(missing[index], outcome)

        if missing:
            self._runner(function, [calls[position] for position in missing], keep, budget)

    def _verify(self, function: Function, call: Invocation, stored: CallOutcome, budget: Budget) -> None:
        """The source says nothing of other files or of a closure, so the first value that is not zero is made again."""

        def compare(_: int, fresh: CallOutcome) -> None:
            slack = _TOLERANCE * np.abs(stored.values).max(initial=0)
            if fresh.values.shape != stored.values.shape or (np.abs(fresh.values - stored.values) > slack).any():
                raise self._journal.foreign("a function that gave other values")

        if not self._verified and not call.exact and stored.values.any():
            self._verified = True
            self._runner(function, [call], compare, budget)


def _pass_spot_check(entries: Sequence[Kept[Samples]], take: Callable[[range], Samples]) -> bool:
    """Whether the first sample comes out the same when it is taken again, and all have its shapes."""
    first = entries[0]
    fresh = _arrays(take(first.span[:1]))
    for entry in entries:
        wanted = [(*array.shape[:-1], len(entry.span)) for array in fresh]
        if [array.shape for array in _arrays(entry.value)] != wanted:
            return False
    return all(map(np.array_equal, fresh, _arrays(_slice_samples(first.value, 0, 1))))


def _arrays(samples: Samples) -> tuple[Residues, ...]:
    return (*samples.inputs, samples.values)


def _slice_samples(samples: Samples, start: int, stop: int) -> Samples:
    *inputs, values = (array[..., start:stop] for array in _arrays(samples))
    return Samples(tuple(inputs), values)


def _pack_samples(samples: Samples) -> bytes:
    file = io.BytesIO()
    for array in _arrays(samples):
        np.save(file, array.astype(np.int32), allow_pickle=False)
    return file.getvalue()


def _unpack_samples(data: bytes) -> Samples:
    file = io.BytesIO(data)
    arrays = []
    while file.tell() < len(data):
        arrays.append(np.load(file, allow_pickle=False).astype(np.float64))
    *inputs, values = arrays
    return Samples(tuple(inputs), values)


def _call_key(call: Invocation) -> str:
    layouts = [(array.shape, array.dtype.name) for array in call.inputs]
    digest = hashlib.sha256(repr((call.exact, call.repeat, layouts)).encode())
    if call.watched is not None:
        digest.update(b"watched")
    if any(each != Passing() for each in call.convention):
        digest.update(repr(call.convention).encode())
    for array in call.inputs:
        digest.update(array.tobytes())
    return f"call {digest.hexdigest()[:32]}"


def _encode_outcome(outcome: CallOutcome) -> bytes:
    """Exact values are written in hexadecimal, which Python converts at any length."""
    values = outcome.values
    entries = values.ravel().tolist()
    if values.dtype == object:
        entries = [[hex(entry.numerator), hex(entry.denominator)] for entry in entries]
    elif values.dtype.kind == "c":
        entries = list(map(str, entries))
    return json.dumps({**vars(outcome), "values": [values.dtype.name, values.shape, entries]}).encode()


def _decode_outcome(data: bytes) -> CallOutcome:
    fields = json.loads(data)
    kind, shape, entries = fields.pop("values")
    fields.pop("wall", None)  # the first release stored a second clock
    branchings = tuple(Branching(*each) for each in fields.get("branchings", ()))
    fields.update(processor=float(fields["processor"]), steps=int(fields.get("steps", 0)), branchings=branchings)
    if kind == "object":
        entries = [Fraction(int(top, 16), int(bottom, 16)) for top, bottom in entries]
    return CallOutcome(np.array(entries, dtype=kind).reshape(shape), **fields)
