"""Code for inputs with no entries, which no fast form claims: the formula as typed."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from identity_search.emit.code.filtered import answer_as_typed
from identity_search.emit.numpy import NumPy, run_module
from identity_search.emit.torch import Torch
from identity_search.ir.answer import Answer


def compile_for_empty(answer: Answer, on_tensors: bool) -> Callable[..., Any] | None:
    """It is called as `compile_export`'s is. None if there is no such formula."""
    typed = answer_as_typed(replace(answer, captured=(), fixed=()))
    if typed is None:
        return None
    language = Torch(typed) if on_tensors else NumPy(typed)
    language.domain = language.domain._replace(minimum=(0,) * len(answer.signature.dims), poles=[])
    return run_module(language.source())
