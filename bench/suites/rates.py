"""Time on a GPU the rules and grids whose rates the manual predicts."""

from collections.abc import Iterator
from functools import partial

from bench.reports.results import Target
from bench.suites.larger import rule_of
from bench.timing import checks
from bench.timing.case import Case
from bench.timing.samples import interleave, seconds_for
from bench.timing.scope import Scope
from gpulife.api.world import universe_of
from gpulife.cells.topology import Grid

_STEPPED, _CHECKED = 192, 24  # cells of reach, which are whole passes at any usual depth


def cases(side: int) -> dict[str, Case]:
    """Return each case by its name in the manual."""
    rules = {
        "Life": "B3/S23",
        "HighLife": "HighLife",
        "tlife, an isotropic rule": "B3/S2-i34q",
        "Brian's Brain": "BriansBrain",
        "Wireworld": "WireWorld",
        "Generations, 256 states": "345/2/256",
        "LifeHistory, a decision tree": "LifeHistory",
        "Bosco's rule, of range 5": "Bosco",
        "A square of range 16": rule_of(16),
        "A circle of range 16": rule_of(16, "C"),
        "A square of range 50": rule_of(50),
    }
    smaller = {f"Life on {each}x{each}": Case.square(each) for each in (side // 4, side // 16)}
    life, *others = ((name, Case(Grid(side, side, "torus"), rule)) for name, rule in rules.items())
    return dict([life, *smaller.items(), *others])


def rate_targets(hardware: str, scope: Scope) -> Iterator[Target]:
    """Each figure is in 1e12 cell updates a second. One world at a time is on the GPU."""
    for name, case in cases(scope.variant_side["gpu"]).items() if hardware == "gpu" else ():
        world = case.soup_on("cuda")
        radius = universe_of(world).rule.radius
        checks.step_against_numpy(world, max(1, _CHECKED // radius), radius)
        generations = max(1, _STEPPED // radius) * (scope.variant_side["gpu"] // case.grid.width) ** 2
        step = partial(seconds_for, world.step, generations)
        step()
        seconds = interleave({name: step}, scope.analysis_rounds, thin_slow=False)[name].median
        yield Target(name, case.cells * generations / seconds / 1e12)
