"""What the reading of a function took for granted."""

from typing import Any

from identity_search.emit.runtime.tensors.conversion import as_tensor, is_seen


def refuse_entries(given: Any, name: str, nan: bool, inf: bool) -> None:
    x = as_tensor(given, None)
    may_hold = is_seen(~x.detach().sum().isfinite())  # a sum is the quickest look at floats
    if may_hold and ((nan and is_seen(x.isnan())) or (inf and is_seen(x.isinf()))):
        raise ValueError(f"{name} holds nan or inf, which the function treats in a way of its own")
