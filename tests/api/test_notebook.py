"""In a real Jupyter kernel."""

import pytest

CELL = """
import time
import numpy as np
import identity_search

def pair_distances(X):
    total = 0.0
    for a in X:
        for b in X:
            total += np.sum((a - b) ** 2)
    return total
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    manager = pytest.importorskip("jupyter_client.manager")
    folder = tmp_path_factory.mktemp("kernel")
    kernel = manager.KernelManager(transport="ipc", ip=str(folder / "socket"))
    kernel.start_kernel()
    client = kernel.client()
    client.start_channels()

    def outputs(code):
        messages = []
        reply = client.execute_interactive(code, output_hook=messages.append, timeout=300)
        assert reply["content"]["status"] == "ok", reply["content"]
        return [(each["msg_type"], each["content"]["data"]) for each in messages if "data" in each["content"]]

    try:
        client.wait_for_ready(60)
        outputs(CELL)
        yield outputs
    finally:
        client.stop_channels()
        kernel.shutdown_kernel(now=True)


def test_a_function_from_a_cell_is_read_and_its_answer_displayed(run):
    kind, shown = run("identity_search.find(pair_distances, example=np.ones((500, 3)))")[-1]
    assert kind == "execute_result"
    assert r"(X_{il} - X_{jl})^{2}" in shown["text/latex"]
    assert "proved for all" in shown["text/plain"]
    assert "O(n·d) instead of O(n²·d)" in shown["text/plain"]


def test_a_lambda_from_a_cell_is_read(run):
    _, shown = run("identity_search.find(lambda x: np.outer(x, x).sum(), example=np.ones(9)).evidence")[-1]
    assert shown["text/plain"] == "'proved'"


def test_progress_is_shown_and_then_cleared(run):
    code = """
try:
    identity_search.find(lambda x: time.sleep(0.1), ["x[n]"], timeout=1.5)
except identity_search.IdentitySearchError:
    pass
"""
    lines = [shown["text/plain"] for kind, shown in run(code) if kind == "update_display_data"]
    assert " s: " in lines[0]
    assert lines[-1] == ""
