"""The object that `find` and `load` return."""

import inspect
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from identity_search.emit import facts, latex
from identity_search.emit.code.parameters import list_parameters, parse_default, with_exact_captured
from identity_search.emit.empty import compile_for_empty
from identity_search.emit.formats import render
from identity_search.emit.maths.fast.naming import abbreviate
from identity_search.emit.numpy import compile_export
from identity_search.errors import BadInput
from identity_search.files import write_atomically
from identity_search.ir.answer import Answer, Gain, Term
from identity_search.notation.plain import plain
from identity_search.plan.program import program_of
from identity_search.plan.stored_entries import cost_of
from identity_search.store import result_file

if TYPE_CHECKING:
    from identity_search.api.stand_in import StandIn


class Identity:
    """A fast form of a slow sum, as made by `find` and `load`.

    Call it as you would call the slow form. Print it to see the formula, where it holds and how far it is proved; a
    notebook shows it as mathematics. The `to_` methods export it, and it can be saved or pickled.
    """

    def __init__(self, answer: Answer, stand_in: "StandIn | None" = None) -> None:
        self._answer, self._stand_in = answer, stand_in

    def __call__(self, /, *inputs: Any, **named: Any) -> Any:
        """What the slow form gives. Where the fast form does not cover the arguments, a function is run itself.

        For a formula, and once loaded or unpickled, give the inputs in their declared order, or by name. Arrays, lists
        and numbers run on NumPy. If any input is a torch tensor, the result is a differentiable tensor.

        With `check=True`, an input that lacks a declared property, such as `symmetric`, raises ValueError.
        """
        if self._stand_in is not None:
            return self._stand_in(inputs, named)
        options = {}
        if "check" in named and "check" not in self._parameters.parameters:
            options["check"] = named.pop("check")
        try:
            bound = self._parameters.bind(*inputs, **named)
        except TypeError as error:
            raise TypeError(f"{error}. The inputs are: {', '.join(self._answer.signature.declarations)}") from None
        bound.apply_defaults()
        answer = self._answer
        if answer.mismatch:
            raise BadInput(f"this identity cannot run without its function, because {answer.mismatch}")
        for flag in answer.fixed:
            if bound.arguments[flag.name] != (value := parse_default(flag.value)):
                raise ValueError(f"this identity holds for {flag.name} = {value!r} only")
        arguments = [bound.arguments[name] for name in facts.arguments(answer.signature)]
        torch = sys.modules.get("torch")  # whoever has a tensor has imported it
        on_tensors = torch is not None and any(map(torch.is_tensor, arguments))
        arguments = arguments if on_tensors else [*with_exact_captured(arguments, len(answer.captured))]
        try:
            return (self._on_tensors if on_tensors else self._on_arrays)(*arguments, **options)
        except ValueError:
            is_empty = any(0 in np.shape(each) for each in arguments if hasattr(each, "shape") or each == [])
            if not (is_empty and (typed := compile_for_empty(answer, on_tensors))):
                raise
        return typed(*arguments, **options)

    @property
    def inputs(self) -> tuple[str, ...]:
        """The declaration of each argument that is an input, in order, as in `("A[n,n] symmetric", "x[n]")`."""
        declarations = self._answer.signature.declarations
        return tuple(declarations[: len(declarations) - len(self._answer.captured)])

    @property
    def gain(self) -> Gain:
        """`"order"` for a lower order of cost, `"constant"` for less time at the typical sizes, or `"none"`."""
        return self._answer.best_gain or "none"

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

    def explain(self, format: str = "text", width: float | str = "page") -> str:
        """The identity, and the chain of equations that leads to it, as "text" or "latex". `width` is of LaTeX."""
        return render(self._answer, format, width if format == "latex" else None, explains=True)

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
        self._answer, self._stand_in = result_file.parse(text, "the pickled identity"), None

    def __deepcopy__(self, _: object = None) -> "Identity":
        """As of a function, a copy is the same object. So it keeps its function, where a pickle does not."""
        return self

    __copy__ = __deepcopy__

    @property
    def _results(self) -> tuple[Answer, ...]:
        return (self._answer, *self._answer.others)

    @cached_property
    def _parameters(self) -> inspect.Signature:
        kinds = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
        listed = list_parameters(self._answer, facts.arguments(self._answer.signature))
        try:
            return inspect.Signature(
                [inspect.Parameter(each.name, kinds[each.is_keyword], default=each.default) for each in listed]
            )
        except ValueError as error:
            raise BadInput(f"the result's arguments are not valid: {error}") from None

    @cached_property
    def _on_arrays(self) -> Callable[..., Any]:
        return compile_export(self._answer)

    @cached_property
    def _on_tensors(self) -> Callable[..., Any]:
        return compile_export(self._answer, "torch")


Identity.__module__ = "identity_search"  # pickles name the class, and only its public place is promised to stay


def _as_text(term: Term, answer: Answer) -> str:
    """In the declared names, as `inputs` and `cost` are."""
    answer = replace(answer, source=replace(answer.source, size_names=()), part_names=(), others=())
    formula = abbreviate(replace(answer, terms=(term,), program=program_of([term], answer.signature)))
    definitions = ", ".join(f"{plain(left)} = {plain(right)}" for left, right in formula.definitions)
    return plain(formula.results[0].value) + (f" where {definitions}" if definitions else "")
