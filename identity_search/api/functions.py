"""The public functions. Each runs the same job as the command of its name."""

import numbers
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from identity_search.api.identity import Identity
from identity_search.api.notebook import shown_in_notebook
from identity_search.budget import Budget
from identity_search.errors import BadInput, NotFound
from identity_search.ir.answer import Answer
from identity_search.ir.signature import K
from identity_search.jobs.check import compare_requests
from identity_search.jobs.find.example import ExampleFacts, from_example
from identity_search.jobs.find.options import Options, valid_seed
from identity_search.jobs.find.request import Request, Slow
from identity_search.jobs.long.job import start_job
from identity_search.jobs.train.course import Curriculum, train_model
from identity_search.jobs.train.training import Recipe
from identity_search.search.scorer import Scorer
from identity_search.store import result_file
from identity_search.verify.verdict import render


@dataclass(frozen=True, repr=False)
class Equality:
    """What `check` found. It is true if the sides are equal, and prints as the reason."""

    equal: bool
    evidence: str | None
    """`"proved"` or `"checked"` if they are equal."""
    reason: str

    def __bool__(self) -> bool:
        return self.equal

    def __repr__(self) -> str:
        return self.reason


def find(
    slow: str | Callable[..., Any] | None = None,
    inputs: Sequence[str] = (),
    *,
    example: Any = None,
    target: str | Path | None = None,
    k: K = None,
    taylor: int | None = None,
    size: Mapping[str, int] | None = None,
    method: str = "auto",
    scorer: str | Scorer | None = None,
    model: str | Path | None = None,
    grammar: str | Path | None = None,
    seed: int = 0,
    timeout: float | None = None,
    memory: float | None = None,
    jobs: int | None = None,
    checkpoint: str | Path | None = None,
    cluster: str | None = None,
) -> Identity:
    """Find a cheaper formula that exactly equals a slow one.

    >>> identity = find("sum(A @ B)", ["A[n,m]", "B[m,p]"])
    >>> identity([[1, 2]], [[3], [4]])
    11
    >>> identity = find(lambda A, B: np.trace(A @ B), example=(np.ones((500, 8)), np.ones((8, 500))))

    Args:
        slow: A formula in Python's syntax, or a function, method or torch module. A function's source is read, and
            the answer is proved equal to what was read. If it cannot be read, its values are used.
        inputs: A declaration for each input, in argument order: its name, its dimensions and any properties, as in
            `"A[n,n] symmetric"`. The properties are `symmetric`, `hollow`, `binary`, `centered`, `complex`,
            `distinct` and `sparse`. `"p"` is a number, and `"w integer"` an integer that may stand in ranges.
        example: Sample arguments of the function, as a tuple or by name. Their shapes and types give the typical sizes
            and, unless `inputs` are given too, the declarations. No property of their values is assumed. The function
            and its fast form are timed on copies of them.
        target: In place of `slow` and `inputs`, the name of a built-in family, such as `"sym"`, or a TOML file.
        k: The value of the parameter `k` in the formula or the family. `"all"` gives one identity for every k,
            which takes k as its last argument.
        taylor: Expand `exp` and the like to this order. The answer is then an approximation.
        size: Typical sizes by dimension, as in `{"n": 10**6, "d": 64}`. They decide between forms such as n²·d and
            n·d². Each defaults to 1000.
        method: `"search"` fits the slow form's values, `"derive"` uses algebra, and `"auto"` chooses.
        scorer: What guides the search: `"naive"`, `"ngram"`, `"rnn"`, a plug-in's name, or a `Scorer`.
        model: A file written by `train`.
        grammar: The name or file of the operations that the answer may use. Naming a scorer, a model or a grammar
            means `method="search"`.
        seed: The same seed gives the same answer.
        timeout: Seconds after which to give up.
        memory: The most bytes that the process may use.
        jobs: The number of cores to use. The default is all.
        checkpoint: A file that keeps the progress, so that the same call resumes after an interruption.
        cluster: The address of a Dask scheduler, whose workers take the samples.

    Raises:
        BadInput: The request cannot be served. The message names the cause and the fix.
        NotFound: Time, memory or the grammar ran out, as its `reason` says.

    Warns:
        UserWarning: The fast form can lose digits, or the formula does not mean what Python would compute.
    """
    budget, k = Budget(timeout, memory, jobs), _plain(k)
    if not isinstance(size or {}, Mapping):
        raise BadInput(f'size gives each dimension by name, as in size={{"n": 100_000}}, and is not {size!r:.100}')

    def solve(request: Request, sizes: Mapping[str, int]) -> tuple[Slow, Answer]:
        request = replace(request, family=target, taylor=_plain(taylor))
        options = Options.choose(method, scorer, model, grammar, {**sizes, **(size or {})}, seed)
        with start_job(request, options, [k], checkpoint, cluster) as job:
            opened = job.open(k, options.seed, budget)
            return opened, job.answer(opened, options, budget)

    with shown_in_notebook(budget):
        if callable(slow):
            from identity_search.api.stand_in import find_stand_in  # a formula need not load the reader of functions

            reads = method != "search" and (scorer, model, grammar) == (None, None, None)
            answer, stand_in = find_stand_in(slow, example, inputs, solve, budget, reads)
        else:
            sample = None if example is None else from_example(slow, example, inputs, budget)
            answer, stand_in = solve(_request(slow, inputs, sample, target), sample.sizes if sample else {})[1], None
    _warn(each for result in (answer, *answer.others) for each in result.warnings)
    return Identity(answer, stand_in)


def check(
    first: str | Callable[..., Any],
    second: str | Callable[..., Any],
    inputs: Sequence[str] = (),
    *,
    example: Any = None,
    k: K = None,
    seed: int = 0,
    timeout: float | None = None,
) -> Equality:
    """Tell whether two formulas or functions are equal on all inputs.

    >>> verdict = check("trace(A @ B)", "sum(A * B.T)", ["A[n,m]", "B[m,n]"])
    >>> bool(verdict), verdict.evidence
    (True, 'proved')

    The result is true if they are equal, and its `evidence` is then `"proved"` or `"checked"`. Printing it gives the
    grounds, or inputs on which the two differ.

    Args:
        first, second: Each a formula or a function, as for `find`.
        inputs: A declaration for each input, in argument order, as in `"A[n,n] symmetric"`.
        example: Sample arguments, in place of `inputs`, if a side is a function.
        k: The value of the parameter `k`, in the formulas that have it.
        seed: The same seed gives the same samples.
        timeout: Seconds after which to give up.

    Raises:
        BadInput: A side cannot be used. The message names the cause and the fix.
        NotFound: It could not be told whether they are equal.
    """
    budget = Budget(timeout)
    with shown_in_notebook(budget):
        named_by = first if callable(first) else second
        sample = None if example is None else from_example(named_by, example, inputs, budget)
        one, other = (_request(side, inputs, sample) for side in (first, second))
        verdict = compare_requests(one, other, _plain(k), valid_seed(seed), budget)
    _warn(verdict.warnings)
    if not verdict.equal and not verdict.different:
        raise NotFound("grammar", render(verdict).rstrip())
    evidence = "proved" if verdict.proof.holds else "checked"
    return Equality(verdict.equal, evidence if verdict.equal else None, render(verdict).rstrip())


def train(
    results: Iterable[Identity | str | Path] = (),
    *,
    out: str | Path,
    target: str | Path | None = None,
    k: int | Iterable[int] | None = None,
    scorer: str = "ngram",
    depth: int | None = None,
    cell: str | None = None,
    grammar: str | Path | None = None,
    seed: int = 0,
    timeout: float | None = None,
) -> Path:
    """Teach a scorer from solved targets, so that the search reaches harder ones. Returns the path of the model.

    >>> model = train(target="sum_aat", k=range(1, 9), out="chains.model")
    >>> identity = find(target="sum_aat", k=30, model=model)

    Args:
        results: Solutions to learn from: identities, saved results, or folders of those.
        out: The model file to write.
        target: In place of `results`, the name or TOML file of a family. Each `k` is solved with what the earlier
            ones taught.
        k: The values of the family's parameter.
        scorer: `"ngram"`, or `"rnn"`, which needs torch.
        depth: For `"ngram"`, the deepest subtree that is counted, from 1 to 5.
        cell: For `"rnn"`, `"linear"`, `"relu"` or `"lstm"`.
        grammar: The name or file of the grammar that `find` will use with this model.
        seed: The same seed gives the same model.
        timeout: Seconds after which to give up.

    Raises:
        BadInput: The request cannot be served. The message names the cause and the fix.
        NotFound: Some `k` was not solved. Nothing is written.
    """
    budget = Budget(timeout)
    given = _as_list(results)
    if not all(isinstance(each, Identity | str | Path) for each in given):
        raise BadInput("results are identities, or the paths of saved ones")
    solved = [each._answer if isinstance(each, Identity) else Path(each) for each in given]
    course = Curriculum(solved, target, None if k is None else list(map(_plain, _as_list(k))))
    with shown_in_notebook(budget):
        train_model(course, Recipe.choose(scorer, grammar, seed, depth, cell), Path(out), budget)
    return Path(out)


def load(path: str | Path) -> Identity:
    """Open a result that `Identity.save` or `identity-search find --out` wrote.

    The file is read, not checked again: the command `identity-search check` does that. Raises BadInput if it is no
    result.
    """
    return Identity(result_file.load(path))


def _request(
    slow: str | Callable[..., Any] | None,
    inputs: Sequence[str],
    sample: ExampleFacts | None,
    family: str | Path | None = None,
) -> Request:
    formula, function = (None, slow) if callable(slow) else (slow, None)
    if sample is None:
        return Request(formula, family, function, inputs)
    return Request(formula, family, function, sample.declarations, shown=sample.convention)


def _warn(sentences: Iterable[str]) -> None:
    """At the line that called the public function."""
    for sentence in dict.fromkeys(sentences):
        warnings.warn(sentence, stacklevel=3)


def _plain(number: Any) -> Any:
    """NumPy's integers become Python's, which can be stored. Anything else is left to be refused by name."""
    return int(number) if isinstance(number, numbers.Integral) and not isinstance(number, bool) else number


def _as_list(given: Any) -> list[Any]:
    """One item stands for a list of one."""
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
