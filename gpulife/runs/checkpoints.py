"""`--checkpoint`: one file that one run saves itself to, and picks up from."""

import contextlib
import os
import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from gpulife.analysis.cycles import Cycle
from gpulife.api.loading import Recipe
from gpulife.cells.geometry import Box
from gpulife.cells.tiles import PRIME, remainder
from gpulife.cells.topology import Grid
from gpulife.cli.output import attempt, say
from gpulife.cli.progress import activity
from gpulife.errors import InputError, quote_path
from gpulife.formats import hdf5
from gpulife.formats.reading import open_source
from gpulife.formats.writing import write_file
from gpulife.system.atomic import check_writable

if TYPE_CHECKING:
    from gpulife.api.world import World
    from gpulife.cli.hardware import Hardware
    from gpulife.runs.outputs import Observations

_DEFAULT_SECONDS = 300
_RUNNING_PER_SAVING = 10  # by default, so that a huge grid is not for ever being saved


class Checkpoint(contextlib.AbstractContextManager["Checkpoint"]):
    """Inside the block, no other run can use the file."""

    def __init__(
        self, name: str, seconds: float | None, until_stable: bool, observations: "Observations | None"
    ) -> None:
        self.path, self._seconds, self._observations = Path(name), seconds, observations
        self._name, self._until_stable = quote_path(name), until_stable
        if self.path.suffix.lower() not in hdf5.SUFFIXES:
            raise InputError(f"A checkpoint is an HDF5 file, so {self._name} must end in .h5.")
        if seconds is not None and seconds < 0:
            raise InputError("--checkpoint-every cannot be negative.")
        check_writable(self.path)
        self.cycle: Cycle | None = None  # if the run had settled before

    def __enter__(self) -> Self:
        import filelock

        self._lock = filelock.FileLock(f"{os.path.realpath(self.path)}.lock", timeout=0)
        try:
            self._lock.acquire()
        except filelock.Timeout:
            raise InputError(
                f"Another run is using {self._name}. Let it end, or name another file."
            ) from None
        return self

    def __exit__(self, *exception: object) -> None:
        self._lock.release()

    def open_world(self, recipe: Recipe, generations: int, hardware: "Hardware") -> "World":
        """Where the file left off, or else at the start. A file that will not do is left as it is."""
        self.first = recipe.source.generation if recipe.source else 0
        self._identity = _identity(recipe) | {"--until-stable": self._until_stable}
        self._identity |= (
            self._observations.options if self._observations else {"--every": None, "--stats": False}
        )
        if self.path.exists():
            world = self._resumed(recipe, self.first + generations, hardware)
            say(f"Picking up from generation {world.generation:,} in {self._name}.")
        else:
            world = hardware.build(recipe)
            self._identity["pattern's cells"] = _digest(recipe)
        self.recipe = replace(recipe, seed=world.seed)
        self._due = time.monotonic() + (_DEFAULT_SECONDS if self._seconds is None else self._seconds)
        return world

    def _resumed(self, recipe: Recipe, last: int, hardware: "Hardware") -> "World":
        saved = open_source(self.path)
        if saved.format != hdf5.NAME or not saved.run:
            kind = "holds a world but no run" if saved.format == hdf5.NAME else "is not a checkpoint"
            raise InputError(
                f"{self._name} {kind}. Give it as the pattern, and name another file for --checkpoint."
            )
        try:
            start, seed, cycle, observed = (saved.run[key] for key in ("start", "seed", "cycle", "observed"))
            self._require_same(
                self._identity | ({"seed": recipe.seed} if None not in (seed, recipe.seed) else {}),
                start | {"seed": seed},
            )
            self._identity["pattern's cells"] = _digest(recipe)  # only now, since it may take a while
            self._require_same(self._identity, start)
            if cycle:
                self.cycle = Cycle(cycle[0], cycle[1], cycle[2] and tuple(cycle[2]))
            reached = saved.generation + (self.cycle.period if self.cycle else 0)
            if reached > last:
                raise InputError(
                    f"{self._name} has reached generation {reached:,}, and this run ends at {last:,}."
                )
            if self._observations:
                self._observations.resume(observed, self.first, saved.generation, self._name)
        except (KeyError, TypeError, IndexError):
            raise InputError(
                f"{self._name} is a damaged checkpoint: its record of the run makes no sense."
            ) from None
        world = hardware.build(Recipe(recipe.grid, recipe.rule, saved))
        world._credit_seed(seed)
        return world

    def _require_same(self, ours: dict[str, Any], theirs: dict[str, Any]) -> None:
        for what, value in ours.items():
            if theirs[what] != value:
                values = "" if what.startswith("pattern") else f" ({theirs[what]!a} there, {value!a} here)"
                what = what if what.startswith("-") else f"the {what}"
                raise InputError(
                    f"{self._name} is from a different run: they differ in {what}{values}. "
                    "Repeat that run's options, or name another file."
                )

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def save(self, world: "World", cycle: Cycle | None = None) -> bool:
        """A failure is reported, and leaves the last checkpoint as it was."""
        if self._observations and not self._observations.all_written:
            say(f"{self._name} is left as it was, so that the same command can write what is missing.")
            return False

        def write() -> None:
            observed = self._observations and self._observations.record(world)
            run = {"start": self._identity, "seed": world.seed, "cycle": cycle, "observed": observed}
            with activity(lambda: f"Saving {self._name}"):
                write_file(self.path, replace(world._snapshot(), run=run), is_only_writer=True)

        start, is_saved = time.monotonic(), attempt(write)
        usual = max(_DEFAULT_SECONDS, _RUNNING_PER_SAVING * (time.monotonic() - start))
        self._due = time.monotonic() + (usual if self._seconds is None else self._seconds)
        return is_saved


def _identity(recipe: Recipe) -> dict[str, Any]:
    """The keys and values are stored, and so can never change."""
    grid, source = recipe.grid, recipe.source
    size = grid.box[2:] if isinstance(grid, Grid) else None if recipe.density is None else grid.soup_size
    pattern = source and [
        source.generation,
        *recipe.corner,
        source.pattern.width,
        source.pattern.height,
        source.pattern.population,
    ]
    return {
        "edges": grid.edges,
        "size": size and "{}x{}".format(*size),
        "rule": recipe.rule,
        "density": recipe.density,
        "pattern": pattern,
    }


def _digest(recipe: Recipe) -> int:
    batches = recipe.source.pattern.tiles_at(0, 0) if recipe.source else ()
    return sum(remainder(tiles, Box(0, 0, 0, 0)) for tiles in batches) % PRIME
