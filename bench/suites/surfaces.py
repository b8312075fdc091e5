"""Time the glued surfaces beside the torus and, on the CPU, beside bgolly."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import gpulife
from bench.peers import golly
from bench.reports.results import Target
from bench.timing import checks
from bench.timing.case import DENSITY, ENGINES, SEED
from bench.timing.samples import interleave, seconds_for
from bench.timing.scope import Scope
from gpulife.api.world import universe_of

# Each with the share of the torus's rate that it must keep, if there is one.
SURFACES = {
    "K{0}*,{0}": 0.8,
    "K{0},{0}*": 0.8,
    "T{0}+7,{0}": 0.8,
    "T{0},{0}+7": 0.8,
    "C{0},{0}": None,
    "S{0}": None,
}

_TORUS, _TIMES_BGOLLY = "T{0},{0}", 20
_STEPPED = {"cpu": 384, "gpu": 6144}  # whole passes and whole halos, at any usual depth
_STEPPED_BY_BGOLLY, _CHECKED, _CHECKED_SIDE = 8, 70, 200


def surface_targets(hardware: str, scope: Scope) -> Iterator[Target]:
    side, generations, engine = scope.surface_side, _STEPPED[hardware], ENGINES[hardware]
    worlds = {form: _soup(form, side, engine) for form in (_TORUS, *SURFACES)}
    for form, world in worlds.items():
        _check(form, min(side, _CHECKED_SIDE), engine)
        world.step(generations)  # compiles it
    times = interleave(
        {form: partial(seconds_for, world.step, generations) for form, world in worlds.items()},
        scope.rounds,
        thin_slow=False,
    )
    for form, share in SURFACES.items():
        rate = side**2 * generations / times[form].median
        title = f"{_name_of(worlds[form])}, at {rate / 1e9:.3g}e9 a second: times the torus's"
        yield Target(title, times[_TORUS].over(times[form]), low=share)
    for form in (form for form, share in SURFACES.items() if share is None and hardware == "cpu"):
        name = _name_of(worlds[form])
        yield golly.beside_bgolly(name, worlds[form], "QuickLife", _STEPPED_BY_BGOLLY, scope, _TIMES_BGOLLY)


def _name_of(world: gpulife.World) -> str:
    return f"{world.engine}, {universe_of(world).topology.surface} :{world.surface}"


def _soup(form: str, side: int, engine: str) -> gpulife.World:
    """On the CPU it has one thread, as bgolly has."""
    rule, threads = f"B3/S23:{form.format(side)}", 1 if engine == "cpu" else None
    world = gpulife.World(rule=rule, engine=engine, threads=threads, algorithm="dense")
    world.randomize(DENSITY, SEED)
    return world


def _check(form: str, side: int, engine: str) -> None:
    ours, oracle = (_soup(form, side, each) for each in (engine, "numpy"))
    for world in (ours, oracle):
        world.step(_CHECKED)
    checks.require(np.array_equal(ours.to_numpy(), oracle.to_numpy()), "numpy")
