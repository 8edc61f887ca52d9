"""A saved result is proved from what its program means, and from nothing else."""

import inspect
import sys

import pytest
from paths import DATA, ROOT

from identity_search.budget import Budget
from identity_search.jobs import check
from identity_search.store.result_file import load
from identity_search.verify.values.sizes import at_least

FILES = [
    path
    for path in sorted([*DATA.glob("v*/*.json"), *ROOT.glob("results/*.json")])
    if '"evidence": "proved"' in path.read_text(encoding="utf-8")
]


def refuse(*_, **__):
    raise AssertionError("the planner was called")


def disable_planner(monkeypatch):
    """The code of each function is replaced, so that it raises under whatever name it was imported."""
    for name, module in list(sys.modules.items()):
        if name.startswith(("identity_search.plan.", "identity_search.derive.")):
            classes = [each for each in vars(module).values() if inspect.isclass(each)]
            for function in (each for owner in (module, *classes) for each in vars(owner).values()):
                if inspect.isfunction(function) and function.__module__ == name and not function.__closure__:
                    monkeypatch.setattr(function, "__code__", refuse.__code__)


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_saved_result_is_proved_without_the_planner(path, monkeypatch):
    answer = load(path)  # a file of version 1 has no program, and gets one here
    disable_planner(monkeypatch)
    monkeypatch.setattr(check, "load", lambda _: answer)
    monkeypatch.setattr(check, "with_values", lambda verdict, *_: verdict)
    proof = check.compare_result(path, None, 0, Budget()).proof
    assert proof.holds
    assert at_least(answer.minimum, proof.minimum)
