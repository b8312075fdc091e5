"""Settle between the planner's best choices by timing them, and remember the winner for this card."""

import contextlib
import hashlib
import json
import math
import os
import time
from collections.abc import Callable
from pathlib import Path

from gpulife.atomic import atomic_write
from gpulife.engines.cuda.device import Buffer, Device
from gpulife.engines.cuda.layout import Layout
from gpulife.engines.cuda.march import checked_pass
from gpulife.engines.cuda.planner import SHAPES, Choice, Planner
from gpulife.engines.cuda.sources import march_source
from gpulife.engines.soup import Soup
from gpulife.rules.circuit import circuit_for
from gpulife.rules.rule import LIFE, Rule

# Below this a pass is mostly the cost of its launch, and a timing would measure noise.
SMALLEST_TIMED_GRID = 1 << 22
_FINALISTS = 4
_ROUNDS = 3
_SECONDS_PER_TIMING = 0.005


def choose(device: Device, rule: Rule, planner: Planner, buffers: tuple[Buffer, Buffer]) -> Choice:
    """The choice to run with. It may leave anything in the buffers."""
    if planner.grid.width * planner.grid.height < SMALLEST_TIMED_GRID:
        return planner.ranked()[0]
    return remembered(planner, lambda finalists: _fastest(device, rule, planner, finalists, buffers))


def finalists_of(planner: Planner) -> list[Choice]:
    """The best choice of each of the best shapes, and the runner-up of the best one."""
    ranked = planner.ranked()
    by_shape = sorted((planner.best_for(shape) for shape in planner.shapes), key=ranked.index)[
        : _FINALISTS - 1
    ]
    return [*by_shape, next(choice for choice in ranked[1:] if choice.shape == ranked[0].shape)]


def remembered(planner: Planner, time_them: Callable[[list[Choice]], Choice]) -> Choice:
    finalists, path = finalists_of(planner), _record_path(planner)
    with contextlib.suppress(OSError, ValueError):
        record = json.loads(path.read_text())
        for choice in finalists:
            if record == _record(planner, choice):
                return choice
    winner = time_them(finalists)
    with contextlib.suppress(OSError):  # a cache that cannot be written must not stop a run
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as file:
            file.write(json.dumps(_record(planner, winner)).encode())
    return winner


def _record(planner: Planner, choice: Choice) -> dict[str, object]:
    return {"card": planner.card.name, **choice.shape._asdict(), "blocks_per_sm": choice.blocks_per_sm}


def _record_path(planner: Planner) -> Path:
    """One file for each card, kernel, cost of rule, and size to the nearest power of two."""
    grid = planner.grid
    kernel = march_source(circuit_for(LIFE), SHAPES[0], grid)
    size = [round(math.log2(side)) for side in (grid.width, grid.height)]
    key = hashlib.sha256(repr((planner.card, kernel, planner.gates_per_word, size)).encode()).hexdigest()
    folder = os.environ.get("GPULIFE_CACHE_DIR")
    if not folder:
        import platformdirs

        folder = platformdirs.user_cache_dir("gpulife", appauthor=False)
    return Path(folder) / "tuning" / f"{key[:32]}.json"


def _fastest(
    device: Device, rule: Rule, planner: Planner, finalists: list[Choice], buffers: tuple[Buffer, Buffer]
) -> Choice:
    passes = {choice: checked_pass(device, rule, planner, choice) for choice in finalists}
    # A card draws less power on zeros, and may then run faster than it will on cells. Any layout will do.
    Layout(device, planner.grid, finalists[0].shape.words).fill(buffers[0], Soup.of(density=0.5, seed=1))
    best = dict.fromkeys(finalists, math.inf)
    for _ in range(_ROUNDS):  # interleaved, so that a clock still rising favours nobody
        for choice, one_pass in passes.items():
            repeats = math.ceil(_SECONDS_PER_TIMING / one_pass.seconds)
            start = time.perf_counter()
            for _ in range(repeats):
                one_pass.run(*buffers)
            device.synchronize()
            best[choice] = min(best[choice], (time.perf_counter() - start) / (repeats * choice.shape.depth))
    return min(finalists, key=best.__getitem__)
