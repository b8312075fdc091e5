"""Targets for stepping in place, for checkpoints, and for ranks beside threads."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import gpulife
from bench import checks
from bench.case import DENSITY, SEED, Case, MissingError, seconds_for
from bench.commands import GPULIFE
from bench.race import race
from bench.results import Target
from bench.scope import Scope
from gpulife.backends.cpu.strip import CpuStrip
from gpulife.backends.cuda import cupy_device
from gpulife.backends.cuda.strip import CudaStrip
from gpulife.backends.protocol import Engine
from gpulife.backends.selection import checked_options
from gpulife.backends.strips import Share
from gpulife.cells.geometry import bands
from gpulife.cells.topology import Grid

# Of a run of ranks: enough that the first touch of memory is a small part.
_GENERATIONS, _UPDATES = 96, 1 << 41
_ASH_SIDE, _ASH_AGE = 1024, 5000


class _InPlace(gpulife.World):
    """Even where two buffers would fit."""

    def _open_engine(self, name: str, grid: Grid, threads: int | None, device: int | None) -> Engine:
        share, (threads, device) = Share((0, grid.height)), checked_options(name, threads, device)
        if name == "cuda":
            return CudaStrip(grid, self._rule, cupy_device.open_gpu(device), share, in_place=True)
        return CpuStrip(grid, self._rule, threads, share, in_place=True)


def _require_same(ours: gpulife.World, other: gpulife.World, name: str) -> None:
    assert isinstance(ours._grid, Grid)
    pairs = ((ours._space.bitmap(box), other._space.bitmap(box)) for box in bands(ours._grid.box))
    checks.require(all(np.array_equal(a.words, b.words) for a, b in pairs), name)


def in_place(hardware: str, scope: Scope) -> Iterator[Target]:
    engine, side = "cuda" if hardware == "gpu" else "cpu", scope.in_place_side[hardware]
    worlds = {
        "two": Case.square(side).soup_on(engine),
        "one": _InPlace(width=side, height=side, engine=engine),
    }
    worlds["one"].randomize(DENSITY, SEED)
    steps = {name: partial(seconds_for, world.step, _GENERATIONS) for name, world in worlds.items()}
    for step in steps.values():
        step()
    seconds = race(steps, scope.analysis_rounds, thins_slow_ones=False)
    _require_same(worlds["one"], worlds["two"], "two buffers")
    yield Target(
        f"{engine}, {side}x{side}: in place / two buffers", seconds["two"].over(seconds["one"]), low=0.9
    )


def checkpoints(scope: Scope) -> Iterator[Target]:
    """Beside writing and syncing as many bytes as the packed cells take."""
    side = scope.checkpoint_side
    world, ash = Case.square(side).soup_on("cpu"), Case.square(min(side, _ASH_SIDE)).soup_on("cpu")
    ash.step(_ASH_AGE)
    cells, packed = ash.to_numpy(), os.urandom(side * side // 8)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "c.h5")

        def write_plainly() -> None:
            with Path(folder, "plain").open("wb") as file:
                file.write(packed)
                os.fsync(file.fileno())

        for name in ("a fresh soup", "ash"):
            load = partial(gpulife.load, path, engine="cpu")
            actions: dict[str, Callable[[], object]] = {
                "save": partial(world.save, path),
                "plain": write_plainly,
                "load": load,
            }
            world.save(path)
            seconds = race(
                {key: partial(seconds_for, each) for key, each in actions.items()},
                scope.analysis_rounds,
                False,
            )
            _require_same(load(), world, "the world that was saved")
            saving, loading = (len(packed) / seconds[key].median / 1e6 for key in ("save", "load"))
            title = f"checkpoint of {name}, {side}x{side}"
            yield Target(
                f"{title}: saved at {saving:,.0f} MB/s, loaded at {loading:,.0f}; saving / a plain write",
                seconds["plain"].over(seconds["save"]),
            )
            yield Target(f"{title}: bits a cell", 8 * path.stat().st_size / side**2)
            for y, x in np.ndindex(side // len(cells), side // len(cells)):
                world.place(cells, x=x * len(cells), y=y * len(cells))


def ranks_beside_threads(side: int, scope: Scope) -> Iterator[Target]:
    mpiexec = shutil.which(
        "mpiexec", path=os.pathsep.join([os.environ.get("PATH", ""), str(Path(sys.executable).parent)])
    )
    if not mpiexec or not find_spec("mpi4py"):
        raise MissingError("it needs mpiexec and mpi4py")
    generations, populations = _UPDATES // side**2, set()
    run = [
        *GPULIFE,
        *f"run --size {side} --seed {SEED} -g {generations} --engine cpu --json".split(),
    ]

    def rate(command: list[str]) -> float:
        result = json.loads(
            subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=True).stdout
        )
        populations.add(result["population"])
        return float(result["cell_updates_per_second"])

    commands = {"threads": [*run, "--threads", "2"], "ranks": [mpiexec, "-n", "2", *run, "--threads", "1"]}
    rates = race({name: partial(rate, each) for name, each in commands.items()}, scope.analysis_rounds, False)
    checks.require(len(populations) == 1, "two threads")
    yield Target(
        f"cpu, {side}x{side}: two ranks / two threads", rates["ranks"].over(rates["threads"]), low=0.9
    )
