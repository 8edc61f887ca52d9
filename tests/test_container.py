"""The defaults of a budget, under control groups laid out as Docker, Kubernetes and Slurm lay them out."""

import os
from types import SimpleNamespace

import psutil
import pytest

from identity_search import container
from identity_search.budget import Budget

GB = 10**9
V1 = "4:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc\n2:cpuset:/other\n0::/\n"


def version_1(memory, quota):
    return {
        "memory/memory.limit_in_bytes": memory,
        "cpu,cpuacct/cpu.cfs_quota_us": quota,
        "cpu,cpuacct/cpu.cfs_period_us": 100_000,
    }


@pytest.mark.parametrize(
    ("membership", "files", "memory", "jobs"),
    [
        (None, {}, 3.5 * GB, 64),
        ("0::/\n", {"memory.max": "max", "cpu.max": "max 100000"}, 3.5 * GB, 64),
        ("0::/\n", {"memory.max": 2 * GB, "cpu.max": "250000 100000"}, GB, 3),
        ("0::/\n", {"memory.max": 900 * GB, "cpu.max": "9900000 100000"}, 3.5 * GB, 64),
        (
            "0::/job:7/step\n",
            {"job:7/memory.max": GB, "job:7/step/memory.max": 4 * GB, "job:7/step/cpu.max": "10000 100000"},
            GB / 2,
            1,
        ),
        ("0::/mine\n", {"theirs/memory.max": GB, "theirs/cpu.max": "100000 100000"}, 3.5 * GB, 64),
        (V1, version_1(4 * GB, 200_000), 2 * GB, 2),
        (V1, version_1(2**63 - 4096, -1), 3.5 * GB, 64),
        (V1, {"memory/docker/abc/memory.limit_in_bytes": 2 * GB}, GB, 64),
    ],
)
def test_the_defaults_follow_the_tightest_limit(membership, files, memory, jobs, tmp_path, monkeypatch):
    for name, content in {"membership": membership, **files}.items():
        if content is not None:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(str(content))
    monkeypatch.setattr(container, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(container, "GROUPS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=256 * GB))
    monkeypatch.setattr(psutil.Process, "memory_info", lambda _: SimpleNamespace(rss=GB / 5))
    budget = Budget()
    assert (budget.memory, budget.jobs) == (memory, jobs)
    chosen = Budget(memory=9 * GB, jobs=99)
    assert (chosen.memory, chosen.jobs) == (9 * GB, 99)
