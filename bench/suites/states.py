"""Time rules of many states beside Life and, on one core, rule tables beside bgolly."""

from collections.abc import Iterator
from functools import partial

import gpulife
from bench.peers import golly
from bench.reports.results import Target
from bench.timing import checks
from bench.timing.case import ENGINES, Case
from bench.timing.requirements import MissingError
from bench.timing.samples import interleave, seconds_for
from bench.timing.scope import Scope
from gpulife.cells.topology import Grid

# Each with the share of Life's rate that it must keep on one core.
CIRCUITS = {"BriansBrain": 1 / 2, "WireWorld": 1 / 2, "StarWars": 1 / 3, "345/2/256": 1 / 10}
H100_RATE = 20e12  # of Brian's Brain

_TIMES_BGOLLY = 20
_STEPPED, _STEPPED_BY_TABLE = 96, 8  # whole passes, at any usual depth


def state_targets(hardware: str, scope: Scope) -> Iterator[Target]:
    side = scope.peer_side if hardware == "cpu" else scope.variant_side[hardware]
    rules = ["B3/S23", *CIRCUITS]
    worlds = {rule: Case(Grid(side, side, "torus"), rule).soup_on(ENGINES[hardware], 1) for rule in rules}
    for world in worlds.values():
        checks.step_against_numpy(world, _STEPPED)
    probes = {rule: partial(seconds_for, world.step, _STEPPED) for rule, world in worlds.items()}
    times = interleave(probes, scope.rounds)
    for rule, share in CIRCUITS.items():
        name, rate = f"{worlds[rule].engine}, {side}x{side}, {rule}", side**2 * _STEPPED / times[rule].median
        title = f"{name}, at {rate / 1e9:.3g}e9 a second: times Life's"
        yield Target(title, times[rules[0]].over(times[rule]), low=share if hardware == "cpu" else None)
        if rule == "BriansBrain" and "H100" in worlds[rule].device:
            yield Target(
                f"H100, {side}x{side}, {rule}: 1e12 cell updates/s", rate / 1e12, low=H100_RATE / 1e12
            )
    if hardware == "cpu":
        yield from map(partial(_table_beside_bgolly, side, scope), scope.tables)


def _table_beside_bgolly(side: int, scope: Scope, name: str) -> Target:
    if not (rule := golly.RULES / f"{name}.rule").exists():
        raise MissingError("Golly's rules are not installed (Debian: golly)")
    world = gpulife.World(width=side, height=side, rule=str(rule), engine="cpu", threads=1)
    title = f"cpu, {side}x{side}, {name}.rule"
    return golly.beside_bgolly(title, world, "RuleLoader", _STEPPED_BY_TABLE, scope, _TIMES_BGOLLY)
