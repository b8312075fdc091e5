"""Time the infinite plane: one core beside bgolly's QuickLife, and a GPU beside all the cores."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import gpulife
from bench.peers.golly import PATTERNS, time_quicklife
from bench.reports.results import Target
from bench.timing import checks
from bench.timing.case import DENSITY, SEED
from bench.timing.requirements import MissingError
from bench.timing.samples import interleave, seconds_for
from bench.timing.scope import Scope
from gpulife.api.world import universe_of

_GOLLYS_PATTERNS = PATTERNS / "Life"
_FILES = {
    "breeder": _GOLLYS_PATTERNS / "Breeders" / "breeder.lif",
    "Turing machine": _GOLLYS_PATTERNS / "Signal-Circuitry" / "Turing-Machine-3-state.rle",
}


def plane_targets(hardware: str, scope: Scope) -> Iterator[Target]:
    return _on_the_gpu(scope) if hardware == "gpu" else _beside_golly(scope)


def _beside_golly(scope: Scope) -> Iterator[Target]:
    for name, generations in scope.plane_generations.items():
        with tempfile.TemporaryDirectory() as folder:
            label = f"{scope.peer_side}x{scope.peer_side} soup" if name == "soup" else name
            _start(name, scope.peer_side).save(Path(folder, "start.rle"))
            ours, lead = _compare(Path(folder), generations, scope.process_rounds)
        title = f"one core, {label}, {generations:,} generations in {ours:.2f} s: times bgolly"
        yield Target(title, lead, low=10 if name == "soup" else 1)


def _start(name: str, soup_side: int, engine: str = "cpu") -> gpulife.World:
    if name == "soup":
        world = gpulife.World(
            width=soup_side, height=soup_side, edges="infinite", engine=engine, algorithm="tiled"
        )
        world.randomize(DENSITY, SEED)
        return world
    if name in _FILES and not _FILES[name].exists():
        raise MissingError("Golly's patterns are not installed (Debian: golly)")
    return gpulife.load(_FILES.get(name, name), engine=engine)


def _compare(folder: Path, generations: int, rounds: int) -> tuple[float, float]:
    """Return gpulife's seconds, and the ratio of bgolly's to them."""
    start = folder / "start.rle"
    worlds: list[gpulife.World] = []

    def ours() -> float:
        worlds[:] = [gpulife.load(start, engine="cpu", threads=1, algorithm="tiled")]
        return seconds_for(worlds[0].step, generations)

    times = interleave(
        {"ours": ours, "theirs": partial(time_quicklife, start, folder / "end.rle", generations)}, rounds
    )
    worlds[0].save(folder / "ours.rle")
    checks.require_same_rle(folder / "ours.rle", folder / "end.rle")
    return times["ours"].median, times["theirs"].over(times["ours"])


def _on_the_gpu(scope: Scope) -> Iterator[Target]:
    """Time soups of several sizes. The smaller ones show where `auto` should change engines."""
    generations = scope.plane_generations["soup"]
    for side in (scope.peer_side // 4, scope.peer_side // 2, scope.peer_side, scope.peer_side * 4):
        gpu, cores = (_start("soup", side, engine) for engine in ("cuda", "cpu"))
        on_gpu, on_cores = (seconds_for(world.step, generations) for world in (gpu, cores))
        checks.require(np.array_equal(gpu.to_numpy(), cores.to_numpy()), "the cpu engine")
        rate = universe_of(gpu).updates / on_gpu / 1e9
        yield Target(
            f"plane, {side}x{side} soup, {rate:,.0f}e9 a second: the GPU's rate over all the cores'",
            on_cores / on_gpu,
        )
