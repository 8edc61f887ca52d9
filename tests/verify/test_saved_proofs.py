"""A saved result is proved from what its program means, and from nothing else."""

import inspect
import sys
from dataclasses import replace

import numpy as np
import pytest
from paths import DATA, ROOT
from released import RESULTS, floats
from tampering import tampered_programs

import identity_search
from identity_search.budget import Budget
from identity_search.emit.numpy import compile_export
from identity_search.jobs import check
from identity_search.read.lower import lower
from identity_search.store.result_file import load
from identity_search.verify.proof.prove import prove_result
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


PAIRS = "for i in range(n) for j in range(n)"


@pytest.mark.parametrize(
    ("text", "change"),
    [
        (f"sum(log(x[i] * y[j]) {PAIRS} if x[i] > 0 and y[j] > 0)", ("* y", "/ y")),
        (f"sum(sqrt(x[i] * y[j]) {PAIRS} if x[i] > 0 and y[j] > 0)", ("x[i] > 0", "x[i] > 1")),
        ("[sum(log(x[i + j] / x[i]) for j in range(w)) for i in range(n - w + 1)]", ("/ x", "* x")),
        (f"sum(min(x[i], y[j]) / max(x[i], y[j]) {PAIRS})", ("min", "max")),
        (f"sum(A[i, j] / sqrt(sum(A[i]) * sum(A[j])) {PAIRS} if A[i, j] != 0)", ("!= 0", "!= 0 and i != j")),
    ],
    ids=["logarithm", "root", "window", "ratio", "degrees"],
)
def test_a_function_that_was_taken_apart_is_proved_equal_to_its_own_formula_only(text, change):
    answer = identity_search.find(text, ["x[n]", "y[n]", "A[n,n] symmetric", "w integer"], method="derive")._answer
    own, other = (lower(each, answer.signature, None) for each in (text, text.replace(*change)))
    total = check._sum_of_terms(answer)
    assert prove_result(own, answer, total, Budget()).holds
    assert not prove_result(other, answer, total, Budget()).holds


TAMPERED = [
    *("autocovariance", "channel_decay", "circular", "clipped_windows", "convolution", "discounted_returns"),
    *("dominance", "exponential_decay", "groups", "retention", "running_sums", "slices", "strides"),
]


def gives(answer, inputs, wanted):
    try:
        return np.allclose(compile_export(answer)(*map(floats, inputs)), wanted)
    except ValueError:  # a slice that runs past the end is too short
        return False


@pytest.mark.parametrize("name", TAMPERED)
def test_a_tampered_program_is_not_proved(name):
    """Its terms stay right. A change that leaves the value as it was, such as b + a for a + b, does not count."""
    answer, sample = load(DATA / "v2" / f"{name}.json"), RESULTS[f"v2/{name}"]
    formula = lower(answer.source.text, answer.signature, answer.source.k)
    inputs, total = sample.inputs(), check._sum_of_terms(answer)
    wanted = np.array(sample.slow(*inputs), float)
    changed = [replace(answer, program=program, repairs=()) for program in tampered_programs(answer.program)]
    wrong = [each for each in changed if not gives(each, inputs, wanted)]
    assert len(wrong) >= 2
    assert not any(prove_result(formula, each, total, Budget()).holds for each in wrong)
