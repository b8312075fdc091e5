"""Time what huge grids need: stepping in place, checkpoints, and MPI ranks beside threads."""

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
from bench.reports.results import Target
from bench.suites.processes import GPULIFE
from bench.timing import checks
from bench.timing.case import DENSITY, ENGINES, SEED, Case
from bench.timing.requirements import MissingError
from bench.timing.samples import interleave, seconds_for
from bench.timing.scope import Scope
from gpulife.api.world import universe_of, world_of
from gpulife.backends.selection import Hardware
from gpulife.backends.strips import StripEngine, StripRequest
from gpulife.cells.topology import Grid
from gpulife.rules.rule import LIFE
from gpulife.universes.dense import DenseUniverse

_GENERATIONS = 96  # in one timing in place
RANK_UPDATES = 1 << 41  # in one run, so that the first touch of memory is a small part of it
_ASH_SIDE, _ASH_AGE = 1024, 5000


def _soup_in_place(grid: Grid, engine: str) -> gpulife.World:
    """Make a soup that steps in one buffer, even where two would fit."""
    rows = Hardware(engine).backend(engine).row_buffer(StripRequest.in_one_buffer(grid, LIFE))
    world = world_of(DenseUniverse(grid, LIFE, StripEngine(rows)))
    world.randomize(DENSITY, SEED)
    return world


def _require_same(case: Case, ours: gpulife.World, other: gpulife.World, name: str) -> None:
    checks.require(checks.are_same(case.grid, universe_of(ours).bitmap, universe_of(other).bitmap), name)


def in_place(hardware: str, scope: Scope) -> Iterator[Target]:
    engine, side = ENGINES[hardware], scope.in_place_side[hardware]
    case = Case.square(side)
    worlds = {"two": case.soup_on(engine), "one": _soup_in_place(case.grid, engine)}
    steps = {name: partial(seconds_for, world.step, _GENERATIONS) for name, world in worlds.items()}
    for step in steps.values():
        step()
    seconds = interleave(steps, scope.analysis_rounds, thin_slow=False)
    _require_same(case, worlds["one"], worlds["two"], "two buffers")
    yield Target(
        f"{engine}, {side}x{side}: the rate in place, over that in two buffers",
        seconds["two"].over(seconds["one"]),
        low=0.9,
    )


def checkpoints(scope: Scope) -> Iterator[Target]:
    """Time saving and loading, beside a plain write and sync of as many bytes as the packed cells take."""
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
            seconds = interleave(
                {key: partial(seconds_for, each) for key, each in actions.items()},
                scope.analysis_rounds,
                thin_slow=False,
            )
            _require_same(Case.square(side), load(), world, "the world that was saved")
            saving, loading = (len(packed) / seconds[key].median / 1e6 for key in ("save", "load"))
            title = f"checkpoint of {name}, {side}x{side}"
            yield Target(
                f"{title}, loaded at {loading:,.0f} MB/s and saved at {saving:,.0f}, over a plain write",
                seconds["plain"].over(seconds["save"]),
            )
            yield Target(f"{title}: bits a cell", 8 * path.stat().st_size / side**2)
            for y, x in np.ndindex(side // len(cells), side // len(cells)):
                world.place(cells, x=x * len(cells), y=y * len(cells))


def ranks_beside_threads(scope: Scope) -> Iterator[Target]:
    mpiexec = shutil.which(
        "mpiexec", path=os.pathsep.join([os.environ.get("PATH", ""), str(Path(sys.executable).parent)])
    )
    if not mpiexec or not find_spec("mpi4py"):
        raise MissingError("it needs mpiexec and mpi4py")
    for side in scope.rank_sides:
        yield _two_ranks(mpiexec, side, scope)


def _two_ranks(mpiexec: str, side: int, scope: Scope) -> Target:
    generations, populations = RANK_UPDATES // side**2, set()
    run = [
        *GPULIFE,
        *f"run --size {side} --seed {SEED} -g {generations} --engine cpu --algorithm dense --json".split(),
    ]

    def rate(command: list[str]) -> float:
        result = json.loads(
            subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=True).stdout
        )
        populations.add(result["population"])
        return float(result["cell_updates_per_second"])

    commands = {"threads": [*run, "--threads", "2"], "ranks": [mpiexec, "-n", "2", *run, "--threads", "1"]}
    rates = interleave(
        {name: partial(rate, each) for name, each in commands.items()}, scope.analysis_rounds, thin_slow=False
    )
    checks.require(len(populations) == 1, "two threads")
    return Target(
        f"cpu, {side}x{side}: the rate of two ranks, over that of two threads",
        rates["ranks"].over(rates["threads"]),
        low=0.9,
    )
