"""Time Larger than Life at several ranges and, on one core, Bosco's rule beside bgolly."""

from collections.abc import Iterator
from functools import partial

from bench.peers import golly
from bench.reports.results import Target
from bench.timing import checks
from bench.timing.case import ENGINES, Case
from bench.timing.samples import interleave, seconds_for
from bench.timing.scope import Scope
from gpulife.cells.topology import Grid
from gpulife.rules.larger import size_of

H100_RATE, LONGEST_RANGE_AT_THAT_RATE = 1e12, 16

_SHAPES = {"M": "square", "N": "diamond", "C": "circle"}
_TIMED = (5, "M"), (16, "M"), (50, "M"), (5, "N"), (16, "N"), (5, "C"), (16, "C")
_SHARES = {(50, "M"): 1 / 3}  # of the first one's rate, on one core
_TIMES_BGOLLY, _STEPPED = 30, 16


def rule_of(radius: int, shape: str = "M") -> str:
    """Return Bosco's rule, with its counts scaled to another neighbourhood."""
    lowest, birth, survival = (count * size_of(radius, shape) // 121 for count in (34, 45, 58))
    return f"R{radius},C0,M1,S{lowest}..{survival},B{lowest}..{birth},N{shape}"


def larger_targets(hardware: str, scope: Scope) -> Iterator[Target]:
    side = scope.peer_side if hardware == "cpu" else scope.variant_side[hardware]
    worlds = {
        each: Case(Grid(side, side, "torus"), rule_of(*each)).soup_on(ENGINES[hardware], 1) for each in _TIMED
    }
    for (radius, _), world in worlds.items():
        checks.step_against_numpy(world, 2, radius)
    probes = {each: partial(seconds_for, world.step, _STEPPED) for each, world in worlds.items()}
    times = interleave(probes, scope.rounds)
    for (radius, shape), world in worlds.items():
        name = f"{side}x{side}, a {_SHAPES[shape]} of range {radius}"
        rate = side**2 * _STEPPED / times[radius, shape].median
        yield Target(
            f"{world.engine}, {name}, at {rate / 1e9:.3g}e9 a second: times Bosco's rule",
            times[_TIMED[0]].over(times[radius, shape]),
            low=_SHARES.get((radius, shape)) if hardware == "cpu" else None,
        )
        if radius <= LONGEST_RANGE_AT_THAT_RATE and "H100" in world.device:
            yield Target(f"H100, {name}: 1e12 cell updates/s", rate / 1e12, low=H100_RATE / 1e12)
    if hardware == "cpu":
        name, bosco = f"cpu, {side}x{side}, Bosco's rule", worlds[_TIMED[0]]
        yield golly.beside_bgolly(name, bosco, "Larger than Life", _STEPPED, scope, _TIMES_BGOLLY)
