import tracemalloc

import pytest

from gpulife import World
from gpulife.system import resources


def tree(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text + "\n")
    return root


def test_cgroup_v2_limits_come_from_every_ancestor(tmp_path):
    root = tree(
        tmp_path,
        {
            "proc/self/cgroup": "0::/job/step",
            "sys/fs/cgroup/job/step/memory.max": "max",
            "sys/fs/cgroup/job/step/memory.current": "100",
            "sys/fs/cgroup/job/step/cpu.max": "max 100000",
            "sys/fs/cgroup/job/memory.max": "1000",
            "sys/fs/cgroup/job/memory.current": "700",
            "sys/fs/cgroup/job/memory.stat": "anon 500\ninactive_file 150\nactive_file 50",
            "sys/fs/cgroup/job/cpu.max": "150000 100000",
        },
    )
    assert list(resources.memory_headroom(root)) == [500]
    assert list(resources.cpu_quotas(root)) == [1.5]


def test_cgroup_v1_limits_inside_a_container(tmp_path):
    root = tree(
        tmp_path,
        {
            "proc/self/cgroup": "5:memory:/docker/1f\n3:cpu,cpuacct:/docker/1f\n2:cpuset:/",
            "sys/fs/cgroup/memory/memory.limit_in_bytes": "1000",
            "sys/fs/cgroup/memory/memory.usage_in_bytes": "700",
            "sys/fs/cgroup/memory/memory.stat": "inactive_file 1\ntotal_inactive_file 100",
            "sys/fs/cgroup/cpu/cpu.cfs_quota_us": "-1",
            "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000",
        },
    )
    assert list(resources.memory_headroom(root)) == [400]
    assert list(resources.cpu_quotas(root)) == list(resources.memory_headroom(tmp_path / "nowhere")) == []


def test_a_quota_limits_the_threads(monkeypatch):
    monkeypatch.setattr(resources, "cpu_quotas", lambda: [0.5, 64])
    assert resources.usable_cores.__wrapped__() == 1


@pytest.mark.parametrize("engine", ["cpu", "numpy"])
def test_a_grid_over_the_container_s_limit_is_refused_before_allocating(monkeypatch, engine):
    World(width=1, height=1, engine=engine)
    monkeypatch.setattr(resources, "memory_headroom", lambda: [100 << 20])
    tracemalloc.start()
    try:
        with pytest.raises(
            MemoryError, match=r"needs .* bytes\), but the container's .* \(104,857,600 bytes\) free"
        ):
            World(width=32768, height=32768, engine=engine)
        assert tracemalloc.get_traced_memory()[1] < 10 << 20
    finally:
        tracemalloc.stop()


def test_unpacking_more_than_fits_is_refused(monkeypatch):
    world = World(width=16384, height=16384, engine="cpu")
    monkeypatch.setattr(resources, "memory_headroom", lambda: [100 << 20])
    with pytest.raises(MemoryError, match="Read a smaller rectangle"):
        world.to_numpy()
    assert world.read(width=100, height=100).shape == (100, 100)
