"""A real Dask scheduler and two worker processes on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, closing, contextmanager

import numpy as np
import pytest

import identity_search
from identity_search.budget import Budget
from identity_search.errors import BadInput, NotFound
from identity_search.ir.target import Undefined
from identity_search.jobs.find.request import Request
from identity_search.jobs.long import cluster as clusters
from identity_search.verify.oracles.function.file import load_function

distributed = pytest.importorskip("distributed", reason='needs Dask: pip install ".[cluster]"')

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
SLOW = """
import itertools, os, pathlib
from cube_of_the_user import cube

FOLDER = pathlib.Path(__file__).parent
HOME = os.getpid()

def gaps(x):
    if os.getpid() != HOME:
        with (FOLDER / "calls").open("a") as log:
            print(os.getpid(), file=log)
        if len((FOLDER / "calls").read_text().split()) > 60:
            try:
                (FOLDER / "fuse").unlink()
            except FileNotFoundError:
                pass
            else:
                os.kill(os.getpid(), 9)
    return sum(cube(a - b) * a for a, b in itertools.permutations(x, 2))
"""


@contextmanager
def dask(folder, *arguments):
    command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK, "--scheduler-file", "scheduler.json"]
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dask")
    with (
        dask(folder, "scheduler", "--port", "0"),
        distributed.Client(scheduler_file=str(folder / "scheduler.json"), timeout=300, set_as_default=False) as client,
    ):
        yield folder, client


@pytest.fixture
def workers(scheduler, monkeypatch):
    """The address, and two fresh workers."""
    monkeypatch.setattr(clusters, "CONNECT_SECONDS", 120)
    folder, client = scheduler
    with ExitStack() as stack:
        options = ["--no-nanny", "--nthreads", "1", "--local-directory", "."]
        processes = [stack.enter_context(dask(folder, "worker", *options)) for _ in range(2)]
        client.wait_for_workers(2, timeout=300)
        yield client.scheduler.address, processes
    while client.nthreads():
        time.sleep(0.02)


def formula_of(identity):
    result = json.loads(identity.to_json())
    return result["terms"], result["nodes"], identity.minimum_sizes


def test_a_function_gives_the_local_answer_also_when_a_worker_is_killed(workers, tmp_path, monkeypatch):
    address, processes = workers
    monkeypatch.setattr("sys.path", list(sys.path))
    (tmp_path / "slow.py").write_text(SLOW)
    (tmp_path / "cube_of_the_user.py").write_text("def cube(a):\n    return a * a * a\n")
    gaps = load_function(f"{tmp_path / 'slow.py'}:gaps")
    (tmp_path / "slow.py").unlink()
    (tmp_path / "cube_of_the_user.py").unlink()
    local = formula_of(identity_search.find(gaps, ["x[n]"]))

    (tmp_path / "fuse").touch()
    assert formula_of(identity_search.find(gaps, ["x[n]"], cluster=address, checkpoint=tmp_path / "run.db")) == local
    assert set(map(int, (tmp_path / "calls").read_text().split())) == {process.pid for process in processes}
    assert sum(process.poll() is not None for process in processes) == 1


class SlowToSend:
    """Takes a second to leave its worker, each time that it is asked for."""

    def __init__(self, number):
        self.number = number

    def __reduce__(self):
        time.sleep(1)
        return int, (self.number,)


def test_formulas_and_sweeps_are_spread_and_errors_come_back(workers, monkeypatch):
    monkeypatch.setattr(clusters, "TASK_SECONDS", 1e-12)
    target = Request("mean(x[i] * x[j] for i, j in permutations(range(n), 2))", inputs=["x[n]"]).open(None, 0, Budget())
    with closing(clusters.Cluster(workers[0])) as cluster:
        spread = clusters.SpreadSamples(target.target, cluster)
        got, wanted = (each.sample((5,), 4_000_037, 0, range(2, 9), Budget()) for each in (spread, target.target))
        assert np.array_equal(got.values, wanted.values) and np.array_equal(got.inputs, wanted.inputs)
        with pytest.raises(Undefined):
            spread.sample((1,), 4_000_037, 0, range(4), Budget())

        swept = cluster.map(lambda k: (k * k, os.getpid()), range(20), Budget())
        assert [square for square, _ in swept] == [k * k for k in range(20)]
        assert os.getpid() not in {pid for _, pid in swept}
        assert cluster.map(SlowToSend, [7], Budget(timeout=60)) == [7]
        with pytest.raises(ZeroDivisionError):
            cluster.map(lambda k: 1 / k, range(3), Budget())
        with socket.socket() as unsendable, pytest.raises(BadInput, match="cannot be sent"):
            cluster.map(lambda _: unsendable.fileno(), range(3), Budget())
        with pytest.raises(NotFound, match="time ran out"):
            cluster.map(time.sleep, [1000, 1000], Budget(timeout=0.2))


def test_a_cluster_without_workers_is_refused(scheduler, monkeypatch):
    monkeypatch.setattr(clusters, "CONNECT_SECONDS", 120)
    monkeypatch.setattr(clusters, "WORKER_SECONDS", 0.2)
    with pytest.raises(BadInput, match="no workers"):
        clusters.Cluster(scheduler[1].scheduler.address)


@pytest.mark.parametrize("listens", [False, True])
def test_an_address_without_a_scheduler_is_refused(listens, monkeypatch):
    monkeypatch.setattr(clusters, "CONNECT_SECONDS", 0.3)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        if listens:
            reserved.listen()
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(BadInput, match=f"no Dask scheduler answers at {address}"):
            identity_search.find(target="rbm1", k=2, cluster=address)


@pytest.mark.parametrize("address", ["", "tcp://", "two words"])
def test_what_is_no_address_is_refused(address):
    with pytest.raises(BadInput, match="tcp://HOST:8786"):
        clusters.Cluster(address)


def test_without_dask_the_install_command_is_given(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(BadInput, match=r'pip install "\.\[cluster\]"'):
        clusters.Cluster("")
