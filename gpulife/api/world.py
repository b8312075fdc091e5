"""World: the one object that users hold.

Some of its private members are for the rest of the package to use. `pyproject.toml` lists them, for ruff.
"""

import io
import os
from collections.abc import Callable
from functools import cache, partial
from typing import Any, Self

from gpulife.api.pattern import Pattern
from gpulife.backends.old_plane import open_plane
from gpulife.backends.protocol import Copy, Engine, Stepper
from gpulife.backends.selection import open_engine
from gpulife.cells.bitmap import Cells, bitmaps_of, host_array
from gpulife.cells.geometry import Box
from gpulife.cells.pattern import PackedPattern
from gpulife.cells.soup import Soup, fresh_seed
from gpulife.cells.topology import Grid
from gpulife.errors import InputError, whole_number
from gpulife.formats import png
from gpulife.formats.records import Export, Notes, PathLike, Source
from gpulife.formats.writing import write_file
from gpulife.rules.parsing import parse_rule
from gpulife.system.defaults import DEFAULT_DENSITY, DEFAULT_RULE
from gpulife.system.signals import deferred_signals
from gpulife.universes.dense import NO_SOUP, BoundedSpace
from gpulife.universes.plane import PlaneSpace
from gpulife.universes.recipe import resolve_grid

_NOTEBOOK_PIXELS = 640


class World:
    """A grid or the infinite plane, and the rule that steps its cells. It starts empty, at generation 0.

    A grid's top-left cell is (0, 0); x grows east and y south. A world is for one thread at a time.

    Args:
        width, height: The size in cells. They may be left out if the rule names a grid ("B3/S23:T30,20").
            With infinite edges they are the size of a soup, by default 4096x4096.
        rule: Any two-state rule as Golly spells it, or a name such as "HighLife".
        edges: "torus", "dead" or "infinite". The default is what the rule's grid says, or else a torus
            if there is a size and infinite if there is none.
        engine: "cuda", "cpu", "numpy", or "auto" for the first of those that works. Unless `device` is
            given, "auto" leaves grids of up to 1024x1024 cells to the CPU, and the plane while it is quiet.
        threads: For the cpu engine. The default is every usable core.
        device: Which GPU, for the cuda engine. The default is the first.

    Raises:
        ValueError: An argument is wrong.
        MemoryError: The grid does not fit. Nothing has been allocated.
        RuntimeError: The engine asked for cannot run here.
    """

    def __init__(
        self,
        *,
        width: int | None = None,
        height: int | None = None,
        rule: str = DEFAULT_RULE,
        edges: str | None = None,
        engine: str = "auto",
        threads: int | None = None,
        device: int | None = None,
    ) -> None:
        self._rule = parse_rule(rule)
        self._grid = resolve_grid(width, height, edges, rule)
        self._engine: Stepper
        self._space: BoundedSpace | PlaneSpace
        if isinstance(self._grid, Grid):
            self._engine = bounded = self._open_engine(engine, self._grid, threads, device)
            self._space = BoundedSpace(self._grid, bounded)
        else:
            self._engine = endless = open_plane(engine, self._rule, threads, device)
            self._space = PlaneSpace(self._grid, endless)
        self._generation_offset = 0
        self._edits = 0  # how often cells have changed other than by stepping
        self._seed: int | None = None
        self._density = DEFAULT_DENSITY
        self._notes = Notes()  # of the file that the cells came from

    @classmethod
    def from_array(
        cls,
        cells: Any,
        *,
        rule: str = DEFAULT_RULE,
        edges: str | None = None,
        engine: str = "auto",
        threads: int | None = None,
        device: int | None = None,
    ) -> Self:
        """Copy a 2-D array of 0 and 1, indexed [row, column]: numpy, CuPy, or anything with DLPack."""
        array = host_array(cells)
        height, width = array.shape
        world = cls(
            width=width, height=height, rule=rule, edges=edges, engine=engine, threads=threads, device=device
        )
        world._space.add(bitmaps_of(array))
        return world

    def __repr__(self) -> str:
        surface = self._grid if (not self._grid.bounds) else f"{self._grid} {self.edges}"
        return f"<World {surface}, {self.rule}, generation {self.generation}, on {self.engine}>"

    def __reduce__(self) -> Any:
        # A copy would share its engine, or the addresses of its buffers, with the original.
        raise TypeError("A World cannot be pickled or copied. Use save() and load(), or to_numpy().")

    @property
    def width(self) -> int | None:
        """None on the infinite plane, like `height`."""
        return self._grid.width if isinstance(self._grid, Grid) else None

    @property
    def height(self) -> int | None:
        return self._grid.height if isinstance(self._grid, Grid) else None

    @property
    def edges(self) -> str:
        return self._grid.edges

    @property
    def rule(self) -> str:
        """The rule in its canonical spelling, without a grid."""
        return str(self._rule)

    @property
    def engine(self) -> str:
        """The engine in use: never "auto"."""
        return self._engine.name

    @property
    def device(self) -> str:
        """The hardware in use, in words."""
        return self._engine.device

    @property
    def seed(self) -> int | None:
        """The seed of the last `randomize`."""
        return self._seed

    @property
    def generation(self) -> int:
        """Another thread may read this during `step`, to show progress."""
        return self._generation_offset + self._engine.generation

    @property
    def population(self) -> int:
        return self._space.population()

    @property
    def bounding_box(self) -> Box | None:
        """(x, y, width, height) around the live cells, never across a seam. None if there are none."""
        return self._space.bounding_box()

    def randomize(self, density: float = DEFAULT_DENSITY, seed: int | None = None) -> None:
        """Start again at generation 0 from a random soup. With no seed, one is drawn and kept in `seed`.

        The same seed and density give the same cells on every engine and machine, in every release.
        On the plane, the soup's top-left cell is (0, 0).
        """
        if seed is None:
            seed = fresh_seed()
        self._edits += 1
        self._space.fill(Soup.of(density, seed))
        self._seed, self._density, self._generation_offset = int(seed), density, -self._engine.generation
        self._notes = Notes()

    def place(self, pattern: Any, *, x: int = 0, y: int = 0) -> None:
        """Stamp a pattern or a 2-D array, dead cells included, with its top-left corner at (x, y).

        It wraps on a torus. A pattern that would cross a dead edge or overlap itself is refused.
        """
        if isinstance(pattern, str | os.PathLike):
            raise InputError("place() takes a pattern, not its name: pass gpulife.pattern(name).")
        if isinstance(pattern, Pattern):
            pattern = pattern.__wrapped__
        elif not isinstance(pattern, PackedPattern):
            array = host_array(pattern)
            pattern = PackedPattern(Box(0, 0, array.shape[1], array.shape[0]), tuple(bitmaps_of(array)))
        box = Box(whole_number("x", x), whole_number("y", y), pattern.width, pattern.height)
        if (not self._grid.bounds) and not self._grid.holds(box, self.generation):
            raise InputError(
                "The pattern reaches more than 2^61 cells from the origin, past the plane's end."
            )
        self._edits += 1
        self._space.place(pattern, box)

    def step(self, generations: int = 1) -> None:
        """Run that many generations.

        After Ctrl-C, or a MemoryError from a pattern that outgrows memory, the world is whole, at whatever
        `generation` says.
        """
        self._engine.step(whole_number("number of generations", generations, 0), self.generation % 2 == 1)

    def read(self, *, x: int = 0, y: int = 0, width: int | None = None, height: int | None = None) -> Cells:
        """A rectangle as a new uint8 array, indexed [row, column], without unpacking the rest.

        It wraps on a torus. With no width or height it reaches the grid's edge, or the last live cell.
        """
        x, y = whole_number("x", x), whole_number("y", y)
        rest = self._space.rest_from(x, y) if width is None or height is None else (0, 0)
        width = rest[0] if width is None else whole_number("width", width, 0)
        height = rest[1] if height is None else whole_number("height", height, 0)
        return self._space.read(Box(x, y, width, height))

    def to_numpy(self) -> Cells:
        """The whole grid, or the plane's `bounding_box`, as a new uint8 array, indexed [row, column]."""
        if isinstance(self._grid, Grid):
            return self.read()
        return self._space.read(self.bounding_box or Box(0, 0, 0, 0))

    def save(self, path: PathLike) -> None:
        """Write `.rle`, `.cells`, `.lif`, `.mc` or `.csv` (each also `.gz`), `.npy`, `.png` or `.h5`.

        The name gives the format. An older file is replaced whole or not at all.
        """
        write_file(path, self._snapshot())

    def show(
        self,
        *,
        generations: int | None = None,
        interval: float | None = None,
        zoom: float | None = None,
        window: tuple[int, int] | None = None,
        theme: str = "density",
        terminal: bool = False,
        paused: bool = False,
    ) -> None:
        """Watch the world run, and return when the window is closed. The world stays as it was left there.

        With no display it runs in the terminal. In a notebook it shows a still picture, and does not step.

        Args:
            generations: After this many, a window pauses and the terminal's animation ends.
            interval: Seconds for each generation, or 0 for full speed. The default is 0.05, or full speed
                where the live cells span more than 1024x1024.
            zoom: Pixels for each cell, such as 20 or 1 / 64. The default fits the grid, or the live cells.
            window: The picture's width and height.
            theme: "density", "green" or "paper".
            terminal: Use the terminal even if there is a display.
            paused: Wait for a key before stepping.
        """
        from gpulife.viewer.scene import Scene
        from gpulife.viewer.showing import show

        show(self, Scene.checked(generations, interval, zoom, window, theme, paused), terminal)

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        png.write_within(picture, self._snapshot(), _NOTEBOOK_PIXELS)
        return picture.getvalue()

    def _open_engine(self, name: str, grid: Grid, threads: int | None, device: int | None) -> Engine:
        return open_engine(name, grid, self._rule, threads, device)

    def _prepare(self, generations: int) -> None:
        """Compile what `step` will need, so that it can be timed alone."""
        self._engine.prepare(generations, self.generation % 2 == 1)

    def _snapshot(self) -> Export:
        space, facts = self._space, (self._grid, self._rule, self.generation, self._notes)
        tiles = partial(space.tiles, in_rows=True) if isinstance(space, PlaneSpace) else None
        return Export(*facts, cache(space.bounding_box), space.bitmap, space.render, space.runs, tiles)

    def _clear(self) -> None:
        self._edits += 1
        self._space.fill(NO_SOUP)
        self._seed, self._notes, self._generation_offset = None, Notes(), -self._engine.generation

    def _carry_on_from(self, source: Source) -> None:
        """Take the generation and notes of the file that the cells are about to come from."""
        self._generation_offset += source.generation
        self._notes = source.notes

    def _credit_seed(self, seed: int | None) -> None:
        """For cells that came from a checkpoint of that seed's soup."""
        self._seed = seed

    def _rewind(self, copy: Copy, generation: int) -> None:
        with deferred_signals():
            self._space.restore(copy)
            self._generation_offset = generation - self._engine.generation

    def _remember(self) -> Callable[[], None]:
        """A function that brings back these cells and this generation."""
        restore_cells, generation = self._space.remember(), self.generation

        def restore() -> None:
            with deferred_signals():
                self._edits += 1
                restore_cells()
                self._generation_offset = generation - self._engine.generation

        return restore
