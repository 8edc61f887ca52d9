"""The Python interface."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from identity_search.budget import Budget
from identity_search.export import json, latex
from identity_search.export.formats import render
from identity_search.export.numpy import compiled
from identity_search.files import write_atomically
from identity_search.model.answer import Answer
from identity_search.run.find.options import Options
from identity_search.run.find.request import Request
from identity_search.run.long.job import started
from identity_search.search.scorer import Scorer


class Identity:
    """A fast form of a slow sum. `find` and `load` make these; calling one runs the fast form on NumPy arrays."""

    def __init__(self, answer: Answer) -> None:
        self._answer = answer

    def __call__(self, *inputs: Any) -> Any:
        return self._fast(*inputs)

    @property
    def method(self) -> str:
        """`search` or `derive`."""
        return self._answer.method

    @property
    def evidence(self) -> str:
        """`proved` or `checked`."""
        return self._answer.evidence

    @property
    def minimum_sizes(self) -> dict[str, int]:
        """For each dimension, the size from which the identity holds."""
        return dict(zip(self._answer.signature.dims, self._answer.minimum, strict=True))

    def to_latex(self) -> str:
        return render(self._answer, "latex")

    def to_sympy(self) -> Any:
        """A SymPy expression in the declared names."""
        from identity_search.export.sympy import expression

        return expression(self._answer)

    def to_numpy(self) -> str:
        """The source of a standalone module that defines `fast`."""
        return render(self._answer, "numpy")

    def to_torch(self) -> str:
        """The source of a standalone module that defines `fast`."""
        return render(self._answer, "torch")

    def to_matlab(self) -> str:
        """The source of a function file `fast.m`."""
        return render(self._answer, "matlab")

    def to_json(self) -> str:
        return render(self._answer, "json")

    def save(self, path: str | Path) -> None:
        """Write the result as JSON, for `load` and for the commands `export`, `check` and `train`."""
        write_atomically(Path(path), self.to_json().encode())

    def __str__(self) -> str:
        return render(self._answer, "text").rstrip()

    __repr__ = __str__

    def _repr_latex_(self) -> str:
        return latex.for_notebook(self._answer)

    @cached_property
    def _fast(self) -> Callable[..., Any]:
        return compiled(self._answer)


def find(
    slow: str | Callable[..., Any] | None = None,
    inputs: Sequence[str] = (),
    *,
    target: str | Path | None = None,
    k: int | None = None,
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
    """Find a cheaper formula that equals `slow`, a formula or a function, or else the family `target`.

    `inputs` are declarations such as `"A[n,n] symmetric"`, in argument order. The other arguments are the options of
    `identity-search find`, with `timeout` in seconds and `memory` in bytes. Raises `BadInput` or `NotFound`.
    """
    budget = Budget(timeout, memory, jobs)
    formula, function = (None, slow) if callable(slow) else (slow, None)
    request = Request(formula, target, function, inputs, taylor)
    options = Options.choose(method, scorer, model, grammar, size, seed)
    with started(request, options, [k], checkpoint, cluster) as job:
        return Identity(job.answer(job.open(k, options.seed, budget), options, budget))


def load(path: str | Path) -> Identity:
    """Open a saved result. It is read, not checked again: `identity-search check` does that."""
    return Identity(json.load(path))
