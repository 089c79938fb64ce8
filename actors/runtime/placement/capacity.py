"""The CPUs and memory that this machine, or its container, has for a run's Ray actors."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

#: What one Ray worker takes before it does anything.
ACTOR_BYTES = 100_000_000

#: Containers and batch schedulers set their limits on Linux's control groups.
OWN_GROUPS, ALL_GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
#: The limit, the use, and the part of that use which is only cache, in versions 2 and 1.
_MEMORY_NAMES = (
    ("memory.max", "memory.current", "inactive_file"),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
)
_CPU_FILES = (("cpu.max",), ("cpu.cfs_quota_us", "cpu.cfs_period_us"))


def usable_cpus() -> int:
    """How many CPUs this process can keep busy."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for group in _groups("cpu"):
        for files in _CPU_FILES:
            with suppress(OSError, ValueError):  # no such file, or "max"
                quota, period = map(int, " ".join((group / f).read_text() for f in files).split())
                if quota > 0:
                    cpus = min(cpus, max(quota // period, 1))
    return cpus


def free_bytes() -> int:
    """The memory that this machine, or this container, can still give."""
    free = psutil.virtual_memory().available
    for group in _groups("memory"):
        for *files, cache in _MEMORY_NAMES:
            with suppress(OSError, ValueError):
                limit, used = (int((group / file).read_text()) for file in files)
                details = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
                free = min(free, max(limit - used + int(details.get(cache, 0)), 0))
    return free


def shortage(actors: int) -> str | None:
    """Why so many more actors would not fit, or None if they would."""
    free = free_bytes()
    if actors * ACTOR_BYTES <= free:
        return None
    return (
        f"{actors:,} Ray actors need about {actors * ACTOR_BYTES / 1e9:,.1f} GB of memory, and "
        f"{free / 1e9:.1f} GB is free. Use the packed placement with a few hosts, which puts "
        "many agents in each actor"
    )


def _groups(controller: str) -> Iterator[Path]:
    """The folders of this process's group and of those above it, whose limits hold too."""
    for line in OWN_GROUPS.read_text().splitlines() if OWN_GROUPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            for group in (own, *own.parents):
                yield ALL_GROUPS / (controllers and controller) / group
