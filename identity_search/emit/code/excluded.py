"""The calls by which code refuses a nan or an infinity that the function treats in a way of its own."""

from collections.abc import Iterable

from identity_search.emit.code.names import Names
from identity_search.ir.answer import Answer
from identity_search.notation.code import Code, call
from identity_search.ops.entrywise import function_of


def input_checks(answer: Answer, names: Names) -> list[Code]:
    return _checks(names.inputs, excludes(answer, "nan"), excludes(answer, "inf"))


def result_checks(answer: Answer, names: Names) -> list[Code]:
    """A nan may arise on the way, as in `fmax(log(x), 0)`. Beside a sparse input, a result need not be an array."""
    is_dense = not any(each.sparse for each in answer.signature.inputs)
    results = zip(names.results, (answer, *answer.others), strict=True)
    unchecked = [name for name, each in results if function_of(each.program) != "nan_where"]  # that checks the rest
    return _checks(unchecked, is_dense and excludes(answer, "nan"), inf=False)


def excludes(answer: Answer, kind: str) -> bool:
    return any(kind in each.excludes for each in (answer, *answer.others))


def _checks(names: Iterable[str], nan: bool, inf: bool) -> list[Code]:
    return [call("refuse_entries", name, f"'{name}'", int(nan), int(inf)) for name in names if nan or inf]
