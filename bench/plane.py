"""Targets for the infinite plane: one core beside bgolly's QuickLife, and a GPU beside the cores."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import gpulife
from bench import checks
from bench.case import DENSITY, SEED, MissingError, seconds_for
from bench.peers.golly import time_quicklife
from bench.race import race
from bench.results import Target
from bench.scope import Scope
from gpulife.api.world import universe_of

_GOLLYS_PATTERNS = Path("/usr/share/golly/Patterns/Life")
_FILES = {
    "breeder": _GOLLYS_PATTERNS / "Breeders" / "breeder.lif",
    "Turing machine": _GOLLYS_PATTERNS / "Signal-Circuitry" / "Turing-Machine-3-state.rle",
}


def beside_golly(scope: Scope) -> Iterator[Target]:
    for name, generations in scope.plane_generations.items():
        with tempfile.TemporaryDirectory() as folder:
            label = f"{scope.peer_side}x{scope.peer_side} soup" if name == "soup" else name
            _start(name, scope.peer_side).save(Path(folder, "start.rle"))
            ours, theirs = _race(Path(folder), generations, scope.process_rounds)
        title = f"plane, one core, {label}, {generations:,} generations in {ours:.2f} s: times bgolly"
        yield Target(title, theirs, low=10 if name == "soup" else 1)


def _start(name: str, soup_side: int, engine: str = "cpu") -> gpulife.World:
    if name == "soup":
        world = gpulife.World(width=soup_side, height=soup_side, edges="infinite", engine=engine)
        world.randomize(DENSITY, SEED)
        return world
    if name in _FILES and not _FILES[name].exists():
        raise MissingError("Golly's patterns are not installed (Debian: golly)")
    return gpulife.load(_FILES.get(name, name), engine=engine)


def _race(folder: Path, generations: int, rounds: int) -> tuple[float, float]:
    """Our seconds, and bgolly's over ours."""
    start = folder / "start.rle"
    worlds: list[gpulife.World] = []

    def ours() -> float:
        worlds[:] = [gpulife.load(start, engine="cpu", threads=1)]
        return seconds_for(worlds[0].step, generations)

    times = race(
        {"ours": ours, "theirs": partial(time_quicklife, start, folder / "end.rle", generations)}, rounds
    )
    worlds[0].save(folder / "ours.rle")
    checks.require_same_rle(folder / "ours.rle", folder / "end.rle")
    return times["ours"].median, times["theirs"].over(times["ours"])


def on_the_gpu(scope: Scope) -> Iterator[Target]:
    """The smaller sides show where `auto` should change engines."""
    generations = scope.plane_generations["soup"]
    for side in (scope.peer_side // 4, scope.peer_side // 2, scope.peer_side, scope.peer_side * 4):
        gpu, cores = (_start("soup", side, engine) for engine in ("cuda", "cpu"))
        on_gpu, on_cores = (seconds_for(world.step, generations) for world in (gpu, cores))
        checks.require((gpu.to_numpy() == cores.to_numpy()).all().item(), "the cpu engine")
        rate = universe_of(gpu).updates / on_gpu / 1e9
        yield Target(f"plane, {side}x{side} soup, {rate:,.0f}e9 a second: GPU / all cores", on_cores / on_gpu)
