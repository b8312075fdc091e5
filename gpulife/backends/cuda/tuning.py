"""Settle between the planner's best choices by timing them, and remember the winner for this GPU."""

import contextlib
import hashlib
import json
import math
import os
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from gpulife.backends.cuda.cells import cells_in
from gpulife.backends.cuda.device import Buffer, Device
from gpulife.backends.cuda.layout import Layout
from gpulife.backends.cuda.passes import checked_pass
from gpulife.backends.cuda.planning import planner
from gpulife.backends.cuda.planning.planner import Choice
from gpulife.backends.cuda.planning.problem import Problem, needs_ghosts, passes_per_refresh
from gpulife.backends.cuda.sources import stepping_source
from gpulife.cells.soup import Soup
from gpulife.rules.rule import LIFE, Rule
from gpulife.system.atomic import atomic_write

# Below this a pass is mostly the cost of its launch, and a timing would measure noise.
SMALLEST_TIMED_GRID = 1 << 22
_ROUNDS = 3
_SECONDS_PER_TIMING = 0.005


def choose(device: Device, rule: Rule, problem: Problem, buffers: tuple[Buffer, Buffer]) -> Choice:
    """Return the choice to run with. Timing may leave anything in the buffers."""
    if problem.grid.width * problem.grid.height < SMALLEST_TIMED_GRID:
        return planner.ranked(problem)[0]
    return remembered(problem, lambda finalists: _fastest(device, rule, problem, finalists, buffers))


def remembered(problem: Problem, time_them: Callable[[list[Choice]], Choice]) -> Choice:
    finalists = planner.finalists(problem)
    path = _record_path(problem, finalists[0])
    with contextlib.suppress(OSError, ValueError):
        record = json.loads(path.read_text())
        for choice in finalists:
            if record == _record(problem, choice):
                return choice
    winner = time_them(finalists)
    with contextlib.suppress(OSError):  # a cache that cannot be written must not stop a run
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as file:
            file.write(json.dumps(_record(problem, winner)).encode())
    return winner


def _record(problem: Problem, choice: Choice) -> dict[str, object]:
    return {"gpu": problem.gpu.name, "kernel": choice.kernel, **asdict(choice)}


def _record_path(problem: Problem, favourite: Choice) -> Path:
    """Name one file for each GPU, kernel, cost of rule, kind of edge, and size to a power of two."""
    grid = problem.grid
    kernel = stepping_source(LIFE.by_parity, favourite, grid)
    size = [round(math.log2(side)) for side in (grid.width, grid.height)]
    facts = {**vars(problem), "grid": (size, needs_ghosts(grid))}, kernel
    key = hashlib.sha256(repr(facts).encode()).hexdigest()
    folder = os.environ.get("GPULIFE_CACHE_DIR")
    if not folder:
        import platformdirs

        folder = platformdirs.user_cache_dir("gpulife", appauthor=False)
    return Path(folder) / "tuning" / f"{key[:32]}.json"


def _fastest(
    device: Device,
    rule: Rule,
    problem: Problem,
    finalists: list[Choice],
    buffers: tuple[Buffer, Buffer],
) -> Choice:
    passes = {each: checked_pass(device, rule.by_parity[: each.depth], problem, each) for each in finalists}
    # A GPU draws less power on zeros, and may then run faster than it will on cells. Any layout will do.
    cells = cells_in(Layout(device, problem.grid, finalists[0].words), buffers[0], rule.layers)
    cells.fill(Soup.of(density=0.5, seed=1, states=rule.soup_states))
    best = dict.fromkeys(finalists, math.inf)
    for _ in range(_ROUNDS):  # interleaved, so that a clock still rising favours nobody
        for choice, one_pass in passes.items():
            repeats = math.ceil(_SECONDS_PER_TIMING / one_pass.seconds)
            start = time.perf_counter()
            for turn in range(repeats):
                if needs_ghosts(problem.grid) and turn % passes_per_refresh(choice.depth) == 0:
                    cells.refresh_ghosts()
                one_pass.run(*buffers)
            device.synchronize()
            best[choice] = min(best[choice], (time.perf_counter() - start) / (repeats * choice.depth))
    return min(finalists, key=best.__getitem__)
