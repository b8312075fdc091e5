"""The words of the status line."""

from gpulife.analysis.watching import Verdict
from gpulife.cells.topology import has_plain_edges
from gpulife.errors import abridged, shorten
from gpulife.rules.grids import surface_of
from gpulife.system.timing import describe_rate
from gpulife.universes.universe import Universe
from gpulife.viewer.controls import Controls

Rows = tuple[tuple[str, ...], ...]

HINT = "? for keys"
_LONGEST_RULE = 21  # any that counts neighbours is shown whole


def describe_number(number: int) -> str:
    return abridged(number, ",")


def heading(universe: Universe) -> str:
    """Return the line that goes with a printed frame. Its numbers are in full."""
    fields = _describe_world(universe, f"{universe.generation:,}", f"{universe.population():,}")
    return "  ".join(fields) + f":{surface_of(universe.topology)}" * (not has_plain_edges(universe.topology))


def _describe_world(universe: Universe, generation: str, population: str) -> list[str]:
    return [
        f"Generation {generation}",
        f"Population {population}",
        shorten(str(universe.rule), _LONGEST_RULE),
    ]


def status_rows(controls: Controls, engine: str) -> Rows:
    """Return the fields about the world, and those about the view. A wide window puts them on one line."""
    figures, camera = controls.simulation.figures, controls.camera
    world = _describe_world(controls.universe, *map(describe_number, figures[:2]))
    if controls.shows_bar:  # which has the rule
        world.pop()
    world.append(
        "Paused" if figures.paused else describe_rate(_steady(figures.generations_per_second), "generations")
    )
    if not has_plain_edges(camera.topology):
        world.append(camera.topology.surface.capitalize())
    if figures.verdict:
        world.append(_describe_verdict(figures.verdict, figures.population))
    view = []
    if box := controls.selection:
        view.append("Selected {} x {}".format(*map(describe_number, box[2:])))
    if cell := controls.pointer and camera.cell_at(controls.pointer):
        view.append("x {}  y {}".format(*map(describe_number, cell)))
    zoom = f"1/{describe_number(camera.zoom.denominator)}" if camera.zoom < 1 else camera.zoom
    return tuple(world), (*view, f"Zoom {zoom}", engine)


def _steady(rate: float) -> float:
    """Round a rate to two digits, so that it does not flicker."""
    return float(f"{rate:.2g}")


def _describe_verdict(verdict: Verdict, population: int) -> str:
    if not population or verdict.period is None:
        return "Settled" if population else "Died out"
    is_ship = verdict.displacement not in (None, (0, 0))
    return f"{'Spaceship' if is_ship else 'Settled'}, period {verdict.period:,}"
