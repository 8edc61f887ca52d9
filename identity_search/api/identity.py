"""The object that `find` and `load` return."""

import inspect
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from identity_search.emit import latex
from identity_search.emit.formats import render
from identity_search.emit.maths.fast.naming import abbreviate
from identity_search.emit.numpy import compile_export
from identity_search.files import write_atomically
from identity_search.ir.answer import Answer, Term
from identity_search.notation.plain import plain
from identity_search.plan.program import program_of
from identity_search.plan.stored_entries import cost_of
from identity_search.store import result_file


class Identity:
    """A fast form of a slow sum, as made by `find` and `load`.

    Call it as you would call the slow form. Print it to see the formula, where it holds and how far it is proved; a
    notebook shows it as mathematics. The `to_` methods export it, and it can be saved or pickled.
    """

    def __init__(self, answer: Answer) -> None:
        self._answer = answer

    def __call__(self, /, *inputs: Any, **named: Any) -> Any:
        """Run the fast form on inputs given in their declared order, or by name.

        Arrays, lists and numbers run on NumPy, and exactly if they hold integers or Fractions. If any input is a torch
        tensor, the result is a differentiable tensor. A function with several results gives a tuple.

        With `check=True`, an input that lacks a declared property, such as `symmetric`, raises ValueError.
        """
        options = {}
        if "check" in named and "check" not in self._parameters.parameters:
            options["check"] = named.pop("check")
        try:
            arguments = self._parameters.bind(*inputs, **named).args
        except TypeError as error:
            raise TypeError(f"{error}. The inputs are: {', '.join(self.inputs)}") from None
        torch = sys.modules.get("torch")  # whoever has a tensor has imported it
        has_tensor = torch is not None and any(map(torch.is_tensor, arguments))
        return (self._on_tensors if has_tensor else self._on_arrays)(*arguments, **options)

    @property
    def inputs(self) -> tuple[str, ...]:
        """The declaration of each input, in argument order, as in `("A[n,n] symmetric", "x[n]")`."""
        return tuple(self._answer.signature.declarations)

    @property
    def cost(self) -> str:
        """How the fast form's work grows with the sizes, as in `"O(n·d²)"`."""
        return cost_of(self._answer.signature, *(each.program for each in self._results)).big_o(self._answer.signature)

    @cached_property
    def terms(self) -> tuple[str, ...]:
        """The summands of the fast form, each as a line of text. With several results, one follows another."""
        return tuple(_as_text(term, answer) for answer in self._results for term in answer.terms)

    @property
    def method(self) -> str:
        """`"search"` if it was fitted to the slow form's values, `"derive"` if it came from the formula by algebra."""
        return self._answer.method

    @property
    def evidence(self) -> str:
        """`"proved"` if it holds at all valid sizes, `"checked"` if it was only compared at some."""
        return "proved" if all(each.evidence == "proved" for each in self._results) else "checked"

    @property
    def minimum_sizes(self) -> dict[str, int]:
        """For each dimension, the size from which the identity holds."""
        dims = enumerate(self._answer.signature.dims)
        return {name: max(each.minimum[dim] for each in self._results) for dim, name in dims}

    def to_latex(self, width: float | str = "page") -> str:
        """The identity as LaTeX, for a document that loads `amsmath`. `width` is "page", "column" or in points."""
        return render(self._answer, "latex", width)

    def to_sympy(self) -> Any:
        """The fast form as a SymPy expression in the declared names."""
        from identity_search.emit.sympy import expression

        return expression(self._answer)

    def to_numpy(self) -> str:
        """The source of a standalone Python module that defines `fast`, on NumPy arrays."""
        return render(self._answer, "numpy")

    def to_torch(self) -> str:
        """The source of a standalone Python module that defines `fast`, on torch tensors."""
        return render(self._answer, "torch")

    def to_matlab(self) -> str:
        """The source of a function file `fast.m`, for MATLAB or Octave."""
        return render(self._answer, "matlab")

    def to_json(self) -> str:
        """The whole result, as `save` writes it."""
        return render(self._answer, "json")

    def save(self, path: str | Path) -> None:
        """Write the result as JSON, for `load` and `train`, and for the commands `export`, `check` and `train`."""
        write_atomically(Path(path), self.to_json().encode())

    def __str__(self) -> str:
        return render(self._answer, "text").rstrip()

    __repr__ = __str__

    def _repr_latex_(self) -> str:
        return latex.for_notebook(self._answer)

    def __getstate__(self) -> str:
        """A pickle holds the JSON, so it opens in later releases as a saved result does."""
        return self.to_json()

    def __setstate__(self, text: str) -> None:
        self._answer = result_file.parse(text, "the pickled identity")

    @property
    def _results(self) -> tuple[Answer, ...]:
        return (self._answer, *self._answer.others)

    @cached_property
    def _parameters(self) -> inspect.Signature:
        signature = self._answer.signature
        names = signature.as_arguments([each.name for each in signature.inputs], signature.dims)
        return inspect.Signature([inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in names])

    @cached_property
    def _on_arrays(self) -> Callable[..., Any]:
        return compile_export(self._answer)

    @cached_property
    def _on_tensors(self) -> Callable[..., Any]:
        return compile_export(self._answer, "torch")


Identity.__module__ = "identity_search"  # pickles name the class, and only its public place is promised to stay


def _as_text(term: Term, answer: Answer) -> str:
    formula = abbreviate(replace(answer, terms=(term,), program=program_of([term], answer.signature), others=()))
    definitions = ", ".join(f"{plain(left)} = {plain(right)}" for left, right in formula.definitions)
    return plain(formula.results[0].value) + (f" where {definitions}" if definitions else "")
