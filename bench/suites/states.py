"""Time rules of many states beside Life and, on one core, rule tables beside bgolly."""

import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import gpulife
from bench.peers import golly
from bench.reports.results import Target
from bench.timing import checks
from bench.timing.case import DENSITY, ENGINES, SEED, Case
from bench.timing.requirements import MissingError
from bench.timing.samples import interleave, seconds_for
from bench.timing.scope import Scope
from gpulife.cells.topology import Grid

# Each with the share of Life's rate that it must keep on one core.
CIRCUITS = {"BriansBrain": 1 / 2, "WireWorld": 1 / 2, "StarWars": 1 / 3, "345/2/256": 1 / 10}
H100_RATE = 20e12  # of Brian's Brain

_TIMES_BGOLLY, _MOST_ROUNDS = 20, 3
_STEPPED, _STEPPED_BY_TABLE, _PATCH = 96, 8, 32  # whole passes, at any usual depth


def state_targets(hardware: str, scope: Scope) -> Iterator[Target]:
    side = scope.peer_side if hardware == "cpu" else scope.variant_side[hardware]
    rules = ["B3/S23", *CIRCUITS]
    worlds = {rule: Case(Grid(side, side, "torus"), rule).soup_on(ENGINES[hardware], 1) for rule in rules}
    for world in worlds.values():
        _step_checked(world, _STEPPED)
    probes = {rule: partial(seconds_for, world.step, _STEPPED) for rule, world in worlds.items()}
    times = interleave(probes, scope.rounds)
    for rule, share in CIRCUITS.items():
        name, rate = f"{worlds[rule].engine}, {side}x{side}, {rule}", side**2 * _STEPPED / times[rule].median
        title = f"{name}, at {rate:.3g} cell updates/s: its rate / Life's"
        yield Target(title, times[rules[0]].over(times[rule]), low=share if hardware == "cpu" else None)
        if rule == "BriansBrain" and "H100" in worlds[rule].device:
            yield Target(
                f"H100, {side}x{side}, {rule}: 1e12 cell updates/s", rate / 1e12, low=H100_RATE / 1e12
            )
    if hardware == "cpu":
        yield from map(
            partial(_table_beside_bgolly, side, min(scope.process_rounds, _MOST_ROUNDS)), scope.tables
        )


def _step_checked(world: gpulife.World, generations: int) -> None:
    """Compile the step, and compare a patch across both seams with numpy's."""
    assert world.width
    side = min(_PATCH + 2 * generations, world.width)
    corner, margin = -(side // 2), generations * (side < world.width)
    read = partial(world.read, x=corner, y=corner, width=side, height=side)
    expected = gpulife.step(read(), generations, rule=world.rule, engine="numpy")
    world.step(generations)
    inside = np.s_[margin : side - margin, margin : side - margin]
    checks.require(np.array_equal(read()[inside], expected[inside]), "numpy")


def _table_beside_bgolly(side: int, rounds: int, name: str) -> Target:
    """Each timing starts from the soup, since most tables soon leave it still, and bgolly then speeds up."""
    if not (rule := golly.RULES / f"{name}.rule").exists():
        raise MissingError("Golly's rules are not installed (Debian: golly)")
    world = gpulife.World(width=side, height=side, rule=str(rule), engine="cpu", threads=1)
    with tempfile.TemporaryDirectory() as folder:
        start, end = Path(folder, "soup.rle"), Path(folder, "final.rle")

        def ours() -> float:
            world.randomize(DENSITY, SEED)
            return seconds_for(world.step, _STEPPED_BY_TABLE)

        def theirs() -> float:
            options = f"-a RuleLoader -s {golly.RULES}/ -M 4096 -b -q -m {_STEPPED_BY_TABLE}".split()
            done = subprocess.run(
                [golly.bgolly(), *options, "-o", end, start], capture_output=True, text=True
            )
            return golly.seconds_in(done.stdout, done.stderr)

        world.randomize(DENSITY, SEED)
        world.save(start)
        world.step(_STEPPED_BY_TABLE)
        times = interleave({"ours": ours, "theirs": theirs}, rounds, thin_slow=False)
        expected = gpulife.pattern(end)
    checks.require(world.to_pattern().at_origin() == expected, "bgolly")
    rate, gollys = (side**2 * _STEPPED_BY_TABLE / times[each].median for each in ("ours", "theirs"))
    title = f"cpu, {side}x{side}, {name}.rule, at {rate:.3g} cell updates/s: times bgolly's {gollys:.2g}"
    return Target(title, times["theirs"].over(times["ours"]), low=_TIMES_BGOLLY)
