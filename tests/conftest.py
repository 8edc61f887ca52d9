"""Settings that keep the suite quick. They change no result."""

import gc
import os

import pytest

# Each worker has one core, and a second thread of BLAS or PyTorch would only spin on the other's.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(variable, "1")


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
