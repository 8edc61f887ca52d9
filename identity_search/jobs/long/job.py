"""One request, over its values of k, with the checkpoint and the cluster that it may use."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from identity_search.budget import Budget
from identity_search.errors import BadInput, NotFound
from identity_search.ir.answer import Answer
from identity_search.ir.signature import K, Signature
from identity_search.ir.target import Mismatch
from identity_search.jobs.find.options import Options
from identity_search.jobs.find.remarks import unavoidable_cost
from identity_search.jobs.find.request import Request, Slow, naming_cause
from identity_search.jobs.find.result_types import with_types
from identity_search.jobs.find.route import find_answer
from identity_search.jobs.long.checkpoint import KeptCalls, KeptSamples, keep_answer, kept_answer, source_digest
from identity_search.jobs.long.cluster import Cluster, SpreadSamples
from identity_search.jobs.long.journal import Journal
from identity_search.modular.field import primes
from identity_search.plan.stored_entries import cost_of
from identity_search.read.target_file import load_family
from identity_search.search.sampler import OutOfEffort
from identity_search.verify.answer import verify_answer
from identity_search.verify.oracles.function.call import Runner, run_here


class Job:
    """Opens and answers each k of a request. `start_job` makes one."""

    def __init__(self, request: Request, method: str, journal: Journal | None, cluster: Cluster | None) -> None:
        self._request = request
        self._method = method
        self._journal = journal
        self._cluster = cluster
        self._runner: Runner = cluster.run_calls if cluster else run_here
        self._calls = KeptCalls(self._runner, journal) if journal else None
        self.has_opened = False

    def open(self, k: K, seed: int, budget: Budget) -> Slow:
        slow = self._request.open(k, seed, budget, self._calls or self._runner, self._method)
        self.has_opened = True
        return slow

    def answer(self, slow: Slow, options: Options, budget: Budget) -> Answer:
        function = None if self._request.function is None else self._request.loaded_function
        dims = slow.target.signature.dims
        declared = {own: dim for own, dim in zip(slow.source.size_names, dims, strict=False) if own not in dims}
        options = replace(options, sizes={declared.get(name, name): size for name, size in options.sizes.items()})
        with naming_cause(slow.unread):
            answer = with_types(self._all_results(slow, options, budget), slow, function, budget)
        if not slow.variables:
            return answer
        from identity_search.jobs.find.own_names import name_parts  # a formula need not load the proofs

        return name_parts(answer, slow.variables, budget)

    def _all_results(self, slow: Slow, options: Options, budget: Budget) -> Answer:
        """Each is solved by itself. Their programs share steps, since trees are interned."""
        is_read = slow.source.reading is not None
        if is_read and options.method == "auto" and not slow.others and not slow.target.is_modular:
            return self._better_answer(slow, options, budget)
        first, *others = (self._answer(each, options, budget, at) for at, each in enumerate((slow, *slow.others)))
        return replace(first, others=tuple(others))

    def _better_answer(self, slow: Slow, options: Options, budget: Budget) -> Answer:
        """A function's values may show a polynomial that its text hides, as `max(a, b) + min(a, b)` does."""
        try:
            read = self._answer(slow, options, budget)
        except (BadInput, NotFound):
            if fitted := self._from_values(slow, options, budget):
                return fitted
            raise
        cost = cost_of(read.signature, read.program)
        if cost.is_within(unavoidable_cost(read.signature)):
            return read
        fitted = self._from_values(slow, replace(options, is_brief=True), budget)
        return fitted if fitted and not cost.is_within(cost_of(read.signature, fitted.program)) else read

    def _from_values(self, read: Slow, options: Options, budget: Budget) -> Answer | None:
        """The reading shows branches that samples can miss.

        So they have to be watched, and the fit has to meet it too.
        """
        from identity_search.verify.reading import branches_on_values  # a formula need not load the reader of functions

        assert read.formula
        with suppress(BadInput, NotFound, OutOfEffort, Mismatch):
            slow = self._request.open(None, options.seed, budget, self._calls or self._runner, "search")
            is_blind = slow.function and not slow.function.shows_branches and branches_on_values(read.formula)
            if not is_blind and slow.target.signature == read.target.signature:
                slow = replace(slow, source=replace(slow.source, size_names=read.source.size_names))
                fitted = self._answer(slow, options, budget)
                verify_answer(fitted, read.target, next(primes(options.seed ^ read.salt)), budget)
                return fitted
        return None

    def _answer(self, slow: Slow, options: Options, budget: Budget, position: int = 0) -> Answer:
        """`position` is among the results of a function."""
        if slow.formula and self._cluster:
            slow = replace(slow, target=SpreadSamples(slow.target, self._cluster))
        if self._journal is None:
            return find_answer(slow, options, budget)
        if slow.function and self._calls:
            answer = find_answer(slow, options, budget)
            return _with_resumed(answer, self._calls.resumed)
        key = _answer_key(slow, options) + (f" result {position}" if position else "")
        which = f" {slow.source.reading}" if slow.source.reading else ""  # a closure can change under the same source
        samples = KeptSamples(slow.target, self._journal, f"k={slow.source.k}{which}")
        answer = find_answer(replace(slow, target=samples), options, budget, kept_answer(self._journal, key))
        resumed = max(answer.stats.resumed_samples, samples.resumed)
        if answer.method == "search":
            keep_answer(self._journal, key, answer, resumed + samples.taken)
        return _with_resumed(answer, resumed)


@contextmanager
def start_job(
    request: Request,
    options: Options,
    degrees: Sequence[K],
    checkpoint: str | Path | None,
    address: str | None,
) -> Iterator[Job]:
    """Open the checkpoint and connect to the cluster at `address`, where they are given."""
    journal = job = None
    is_new = checkpoint is not None and not os.path.lexists(checkpoint)
    try:
        with ExitStack() as stack:
            if checkpoint is not None:
                journal = stack.enter_context(closing(Journal(Path(checkpoint), _purpose(request, options, degrees))))
            cluster = None if address is None else stack.enter_context(closing(Cluster(address)))
            yield (job := Job(request, options.method, journal, cluster))
    except BadInput:
        # The checkpoint of a target that was refused would only stand in the way of the corrected command.
        if journal and is_new and not (job and job.has_opened):
            journal.path.unlink(missing_ok=True)
        raise


def _purpose(request: Request, options: Options, degrees: Sequence[K]) -> dict[str, str]:
    """What has to be the same for a checkpoint to be used again, by the name that a refusal gives it."""
    slow, inputs = request.formula, request.inputs
    if request.family is not None:
        family = load_family(request.family)
        slow, inputs = family.formula, family.inputs
    elif request.function is not None:
        slow = source_digest(request.loaded_function)
    return {
        "target": repr((slow, Signature.parse(inputs).declarations, request.taylor)),
        "k": repr((degrees[0], degrees[-1])),
        "seed": repr(options.seed),
    }


def _answer_key(slow: Slow, options: Options) -> str:
    """Samples serve any method, scorer, grammar and typical size. A finished answer does not."""
    key = repr((slow.source.k, options.method, type(options.scorer).__name__, sorted(options.sizes.items())))
    if options.is_grammar_named:
        key += repr(sorted((str(rule), cost) for rule, cost in options.grammar.costs.items()))
    return key


def _with_resumed(answer: Answer, samples: int) -> Answer:
    return replace(answer, stats=replace(answer.stats, resumed_samples=samples))
