"""The memory and cores that this process may really use: the machine's, or less inside a container or a batch job.

On Linux such limits are set on control groups. A process is bound by its own group and by every group above it.
"""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

MEMBERSHIP = Path("/proc/self/cgroup")
GROUPS = Path("/sys/fs/cgroup")


def usable_memory() -> float:
    """In bytes."""
    limits = [psutil.virtual_memory().total]
    for group in _groups("memory"):
        limits += _numbers(group / "memory.max")  # cgroup v2
        limits += _numbers(group / "memory.limit_in_bytes")  # cgroup v1
    return min(limits)


def usable_cores() -> int:
    """A quota of processor time in each period counts as that share of cores, rounded up."""
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for group in _groups("cpu"):
        version_2 = _numbers(group / "cpu.max")
        version_1 = _numbers(group / "cpu.cfs_quota_us") + _numbers(group / "cpu.cfs_period_us")
        match version_2 or version_1:
            case [quota, period] if quota > 0:
                limits.append(math.ceil(quota / period))
    return min(limits)


def _groups(controller: str) -> Iterator[Path]:
    """The folders of the process's group and its ancestors. In a container, only the topmost may exist."""
    for line in _text(MEMBERSHIP).splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):  # cgroup v2 has one tree for all controllers
            group = PurePosixPath(name.lstrip("/"))
            for each in (group, *group.parents):
                yield GROUPS / controllers / each


def _numbers(path: Path) -> list[int]:
    """Empty if the file is missing, or says "max", which means no limit."""
    with suppress(ValueError):
        return [int(word) for word in _text(path).split()]
    return []


def _text(path: Path) -> str:
    with suppress(OSError):
        return os.fsdecode(path.read_bytes())
    return ""
