"""Settings that keep the suite quick."""

import gc
import os
from functools import partial

import pytest

# Each worker has one core, and a second thread of BLAS or PyTorch would only spin on the other's.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(variable, "1")

BRIEFLY_CHECKED = ("derive", "emit", "jobs", "plan", "read")
"""Folders whose tests compare answers with oracles of their own. All others run `find` just as a user does."""
FULLY_CHECKED = (
    "test_wrong_answers",
    "test_checkpoint",
    "test_cluster",
    "test_random_answers",
    "test_random_stand_ins",
)
"""Files in those folders that rest on the product's own comparison, or count its calls."""


def pytest_collection_finish():
    """As in the command: a find makes many tuples and few cycles, and the libraries' objects all stay."""
    gc.freeze()
    gc.set_threshold(100_000)


@pytest.fixture(autouse=True)
def _survivors_frozen():
    """The answers that tests share stay too. A full collection that walked through them all would take seconds."""
    yield
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def _brief_comparisons(request, monkeypatch):
    """`find` compares a proved answer, and the reading of a function, at smaller sizes. A fit keeps them all."""
    folder = request.path.parent.name
    if folder not in BRIEFLY_CHECKED or request.path.stem in FULLY_CHECKED:
        return
    from identity_search.verify.values.comparison import ALLOWANCE, ValueCheck

    def value_check(target, program, region, prime, budget, is_proved):
        return ValueCheck(target, program, region, prime, budget, is_proved, ALLOWANCE / 4 if is_proved else ALLOWANCE)

    monkeypatch.setattr("identity_search.verify.answer.ValueCheck", value_check)
    if folder != "read":
        monkeypatch.setattr("identity_search.verify.reading._ALLOWANCE", 0.005)


def _in_one_block(test, /, **fixtures):
    """CPython keeps frames in blocks of 16 KB, and each call across the end of one maps and unmaps the next.

    That takes 9 µs in place of 0.02. A frame of just over 1 MB gets a block of 2 MB, whose rest holds all deeper ones.
    """
    return test(**fixtures)


_in_one_block.__code__ = _in_one_block.__code__.replace(co_stacksize=1 << 17)


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call(pyfuncitem):
    test, pyfuncitem.obj = pyfuncitem.obj, partial(_in_one_block, pyfuncitem.obj)
    try:
        return (yield)
    finally:
        pyfuncitem.obj = test
