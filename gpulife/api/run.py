"""`gpulife.run`: the run command's loop, outputs and resuming, for a World."""

import contextlib
import os
import weakref
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from gpulife.analysis.series import checked_every
from gpulife.analysis.stability import Stability
from gpulife.api.world import World, universe_of
from gpulife.errors import GpulifeError, generation_count
from gpulife.formats.records import PathLike
from gpulife.runs.checkpoints import checked_seconds
from gpulife.runs.options import RunOptions
from gpulife.runs.reporting import Reporter
from gpulife.runs.run import Run
from gpulife.system.signals import Interruptions
from gpulife.universes.recipe import Recipe
from gpulife.universes.universe import Universe


@dataclass(frozen=True, kw_only=True)
class RunResult:
    """How a call of `run` ended.

    Attributes:
        generation: The generation that the world has reached.
        population: The number of its live cells.
        seconds: The time that this call spent on stepping, without compiling or writing files.
        stability: The `Stability` that `until_stable` would return, or None if that was not asked for.
    """

    generation: int
    population: int
    seconds: float
    stability: Stability | None

    def __repr__(self) -> str:
        return (
            f"RunResult(generation={self.generation}, population={self.population}, "
            f"seconds={self.seconds:.3g}, stability={self.stability})"
        )


class _Stop(NamedTuple):
    """Where a checkpointed run left a world, and how that run began."""

    state: tuple[str, int, int]  # the checkpoint's path, and the world's generation and edits
    recipe: Recipe


_stops = weakref.WeakKeyDictionary[Universe, _Stop]()


def run(
    world: World,
    generations: int | None = None,
    *,
    until_stable: bool = False,
    census: bool = False,
    output: PathLike | Iterable[PathLike] | None = None,
    stats: PathLike | None = None,
    plot: PathLike | None = None,
    log_axes: str | None = None,
    every: int | None = None,
    checkpoint: PathLike | None = None,
    checkpoint_every: float | None = None,
) -> RunResult:
    """Step a world as `gpulife run` does, write its files as it goes, and return a `RunResult`.

    After Ctrl-C, a lack of memory or a file that cannot be written, it writes all that it still can, and then
    raises the exception.

    Args:
        world: The world to step.
        generations: How many to run. The default is 1,000, or at most 100,000 with `until_stable`.
        until_stable: Stop at the generation where the world settles.
        census: With `until_stable`, count the objects that are left.
        output: A path, or a list of them, to save the world to at the end. One with `{generation}` in it is
            saved as the run goes, and "-" prints RLE.
        stats: A `.csv` file for the rows that `observe` would return.
        plot: A `.png`, `.svg` or `.pdf` file for a plot of those rows.
        log_axes: "x", "y" or "xy", to make those axes of the plot logarithmic.
        every: The generations between rows, and between files. The default is 1.
        checkpoint: An `.h5` file that the run saves itself to. If it exists, the run picks up from there, and
            `generations` still counts from the run's start. The world must be as it was at that start, or as
            the last call with this checkpoint left it.
        checkpoint_every: The seconds between checkpoints. The default is 300, or more for a huge grid.
    """
    universe, errors = universe_of(world), list[Exception]()
    outputs: Iterable[PathLike] = [output] if isinstance(output, str | os.PathLike) else output or ()
    options = RunOptions(
        generations=None if generations is None else generation_count(generations),
        until_stable=bool(until_stable),
        census=bool(census),
        outputs=tuple(os.fspath(path) for path in outputs),
        stats=None if stats is None else os.fspath(stats),
        plot=None if plot is None else os.fspath(plot),
        log_axes=log_axes,
        every=None if every is None else checked_every(every),
        checkpoint=None if checkpoint is None else os.fspath(checkpoint),
        checkpoint_seconds=checked_seconds(checkpoint_every),
        input=universe.input,
    )
    interruptions = Interruptions(heeds_warnings=checkpoint is not None, ends_process=False)
    the_run = Run(options, Reporter(errors.append))
    with the_run, _started(the_run, universe):
        outcome = the_run.execute(universe, interruptions)
    interruptions.pass_on()
    if errors:
        raise errors[0]
    stability = outcome.cycle and Stability(**outcome.cycle._asdict(), census=outcome.census)
    return RunResult(
        generation=universe.generation,
        population=outcome.population,
        seconds=outcome.seconds,
        stability=stability,
    )


@contextlib.contextmanager
def _started(the_run: Run, universe: Universe) -> Iterator[None]:
    """Bring the universe to the run's checkpoint, if there is one, and note afterwards where it stopped."""
    if not (checkpoint := the_run.checkpoint):
        yield
        return

    def state() -> tuple[str, int, int]:
        return os.path.realpath(checkpoint.path), universe.generation, universe.edits

    stop = _stops.get(universe)
    recipe = (
        stop.recipe if stop and stop.state == state() and checkpoint.path.exists() else Recipe.of(universe)
    )
    as_given = replace(recipe, seed=universe.seed)

    def start_from(wanted: Recipe) -> Universe:
        try:
            return universe if wanted is recipe else wanted.applied_to(universe)
        except GpulifeError:  # a damaged checkpoint shows only as its cells are read
            as_given.applied_to(universe)
            raise

    checkpoint.open(recipe, start_from)
    try:
        yield
    finally:
        _stops[universe] = _Stop(state(), checkpoint.recipe)
