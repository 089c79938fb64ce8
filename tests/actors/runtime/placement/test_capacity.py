"""Hosts are sized by what the nodes and their containers really have."""

import os

import pytest

from comity.actors.runtime.placement import capacity
from comity.actors.runtime.placement.choice import Placement

VERSION_2 = {
    "own": "0::/job/step\n",
    "all/job/cpu.max": "350000 100000\n",
    "all/job/step/cpu.max": "max 100000\n",
    "all/job/memory.max": "9000\n",
    "all/job/memory.current": "5000\n",
    "all/job/memory.stat": "anon 4000\ninactive_file 1000\n",
    "all/job/step/memory.max": "max\n",
}
# A container sees its own group as the root, whatever that is called outside.
VERSION_1 = {
    "own": "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n",
    "all/cpu/cpu.cfs_quota_us": "300000\n",
    "all/cpu/cpu.cfs_period_us": "100000\n",
    "all/memory/memory.limit_in_bytes": "9000\n",
    "all/memory/memory.usage_in_bytes": "5000\n",
    "all/memory/memory.stat": "total_inactive_file 1000\n",
}


@pytest.mark.parametrize("files", [VERSION_1, VERSION_2])
def test_a_containers_limits_count_and_not_its_machines(files, tmp_path, monkeypatch):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(capacity, "OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(capacity, "ALL_GROUPS", tmp_path / "all")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert (capacity.usable_cpus(), capacity.free_bytes()) == (3, 5000)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(2))
    assert capacity.usable_cpus() == 2


@pytest.mark.parametrize(
    ("participants", "cpus", "hosts"),
    [(100_000, [64, 16, 1], 81), (500, [64], 8), (3, [4, 4], 3), (50, [0], 1), (50, [0.5, 2], 3)],
)
def test_there_is_a_packed_host_for_each_cpu_that_the_run_can_use(participants, cpus, hosts):
    assert Placement("packed").packed_hosts(participants, cpus) == hosts
