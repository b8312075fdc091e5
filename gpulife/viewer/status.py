"""The words of the status line."""

from gpulife.analysis.watching import Verdict
from gpulife.errors import shorten
from gpulife.system.timing import describe_rate
from gpulife.universes.universe import Universe
from gpulife.viewer.clock import Pace
from gpulife.viewer.simulation import Figures

Rows = tuple[tuple[str, ...], ...]

HINT = "? for keys"
_LONGEST_RULE = 21  # any that counts neighbours is shown whole


def heading(universe: Universe) -> str:
    """Return the line that goes with a printed frame."""
    return "  ".join(_describe_world(universe, universe.generation, universe.population()))


def _describe_world(universe: Universe, generation: int, population: int) -> list[str]:
    return [
        f"Generation {generation:,}",
        f"Population {population:,}",
        shorten(str(universe.rule), _LONGEST_RULE),
    ]


def status_rows(universe: Universe, figures: Figures, engine: str, frames_per_second: float) -> Rows:
    """Return two rows of fields. A wide window puts them on one line."""
    rate = figures.generations_per_second
    state = _describe_world(universe, figures.generation, figures.population)
    speeds = [
        describe_rate(rate, "generations"),
        describe_rate(figures.updates_per_second),
        describe_rate(round(frames_per_second, 0 if frames_per_second >= 10 else 1), "frames"),
    ]
    pace = "Paused" if figures.paused else _describe_pace(figures.pace)
    settled = [_describe_verdict(figures.verdict, figures.population)] if figures.verdict else []
    return (*state, pace, *settled), (engine, *speeds)


def _describe_verdict(verdict: Verdict, population: int) -> str:
    if not population or verdict.period is None:
        return "Settled" if population else "Died out"
    is_ship = verdict.displacement not in (None, (0, 0))
    return f"{'Spaceship' if is_ship else 'Settled'}, period {verdict.period:,}"


def _describe_pace(pace: Pace) -> str:
    if not (interval := pace.interval):
        return "Full speed" if pace == Pace(0) else f"Full speed, {pace.frame_seconds:g} s a frame"
    return f"Every {interval:g} s" if interval >= 1 else f"Every {interval * 1000:g} ms"
