"""World, the one object that users hold, and `load`, which makes one from a file."""

import copy
import os
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpulife.api.pattern import Pattern, pattern_of
from gpulife.backends.selection import Hardware
from gpulife.cells.bitmap import MODES, Cells, Mode, Numbers, bitmaps_of, host_array
from gpulife.cells.dlpack import gpu_holding
from gpulife.cells.geometry import Box
from gpulife.cells.pattern import PackedPattern
from gpulife.errors import InputError, either, generation_count, quote, whole_number
from gpulife.formats import png
from gpulife.formats.reading import open_source
from gpulife.formats.records import PathLike
from gpulife.formats.writing import write_file
from gpulife.rules.grids import surface_of
from gpulife.rules.parsing import parse_rule
from gpulife.runs.options import refuse_to_replace
from gpulife.system.defaults import DEFAULT_DENSITY, DEFAULT_GENERATIONS, DEFAULT_RULE
from gpulife.system.resources import require_converted_array
from gpulife.system.signals import Interruptions
from gpulife.universes.pickling import pickled, unpickled
from gpulife.universes.recipe import Recipe, copy_of, open_universe, resolve_rule, resolve_topology
from gpulife.universes.universe import Universe


class World:
    """A grid or the infinite plane, and the rule that steps its cells. It starts empty, at generation 0.

    A grid's top-left cell is (0, 0); x grows east and y south. A world is for one thread at a time.

    Args:
        width, height: The size in cells. They may be left out if the rule names a grid ("B3/S23:T30,20").
            With infinite edges they are the size of a soup, by default 4096x4096.
        rule: A rule as Golly spells it, such as "B36/S23" or "345/2/4", a name such as "WireWorld", or the
            path of a .rule file.
        edges: "torus", "dead", "infinite", "klein", "cross-surface" or "sphere". The default is what the
            rule's grid says, or else a torus if there is a size and infinite if there is none. Only a rule's
            grid can give a "shifted-torus", a "tube" or a "strip".
        engine: "cuda", "cpu", "numpy", or "auto" for the first of those that works. Unless `device` is
            given, "auto" leaves grids of up to 1024x1024 cells to the CPU, and the plane while it is quiet.
        threads: For the cpu engine. The default is every usable core.
        device: Which GPU, for the cuda engine. The default is the first.
        algorithm: "dense" steps every cell, "tiled" lets settled areas sleep, "hashlife" leaps over what
            repeats, and "auto" uses whichever is faster as the run goes on. All give the same cells. Only
            a grid can be dense, and only the infinite plane can use HashLife.
        memory: The most bytes for HashLife's tables. The default is half of what is free.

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
        algorithm: str = "auto",
        memory: int | None = None,
    ) -> None:
        parsed_rule, topology = parse_rule(rule), resolve_topology(width, height, edges, rule)
        hardware = Hardware(engine, threads, device, algorithm=algorithm, memory=memory)
        self.__wrapped__ = open_universe(topology, parsed_rule, hardware)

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
        algorithm: str = "auto",
        memory: int | None = None,
    ) -> Self:
        """Copy a 2-D array of states, indexed [row, column]: numpy, CuPy, or anything with DLPack."""
        is_on_a_gpu = gpu_holding(cells) is not None and len(getattr(cells, "shape", ())) == 2
        array = cells if is_on_a_gpu and min(cells.shape) else host_array(cells)
        height, width = array.shape
        world = cls(
            width=width,
            height=height,
            rule=rule,
            edges=edges,
            engine=engine,
            threads=threads,
            device=device,
            algorithm=algorithm,
            memory=memory,
        )
        if not _placed_on_a_gpu(world.__wrapped__, array, 0, 0, "or"):
            world.__wrapped__.add(bitmaps_of(host_array(array), world.states))
        return world

    def __repr__(self) -> str:
        return repr(self.__wrapped__)

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), __wrapped__=copy_of(self.__wrapped__))
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        memo[id(self)] = twin = self.__copy__()
        vars(twin).update(copy.deepcopy(_own_attributes(self), memo))
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        subclass = () if type(self) is World else (type(self),)
        return _unpickle_world, (*pickled(self.__wrapped__), *subclass), _own_attributes(self) or None

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise InputError("A world's cells are packed, so they cannot be had as an array without a copy.")
        frame, kind = self.__wrapped__.frame(), np.dtype(np.uint8 if dtype is None else dtype)
        if kind != np.uint8:
            require_converted_array(frame.width, frame.height, kind.name, kind.itemsize)
        return self.__wrapped__.read(frame).astype(kind, copy=False)

    @property
    def width(self) -> int | None:
        """The grid's width. Like `height`, it is None where there is no end in that direction."""
        return self.__wrapped__.topology.axes[0].length or None

    @property
    def height(self) -> int | None:
        return self.__wrapped__.topology.axes[1].length or None

    @property
    def edges(self) -> str:
        return self.__wrapped__.topology.edges

    @property
    def surface(self) -> str | None:
        """The grid as Golly writes it after a rule's colon, such as "K40*,20". It is None on the plane."""
        return surface_of(self.__wrapped__.topology)

    @property
    def rule(self) -> str:
        """The rule in its canonical spelling, without a grid."""
        return str(self.__wrapped__.rule)

    @property
    def states(self) -> int:
        """How many states the rule has. A cell in any but state 0 counts as alive."""
        return self.__wrapped__.rule.states

    @property
    def engine(self) -> str:
        """The name of the engine in use, which is never "auto"."""
        return self.__wrapped__.engine.name

    @property
    def algorithm(self) -> str:
        """The name of the algorithm in use, which is never "auto" and may change as the world is stepped."""
        return self.__wrapped__.algorithm

    @property
    def device(self) -> str:
        """A description of the hardware in use, such as "NVIDIA H100"."""
        return self.__wrapped__.engine.device

    @property
    def seed(self) -> int | None:
        """The seed of the last `randomize`."""
        return self.__wrapped__.seed

    @property
    def generation(self) -> int:
        """Another thread may read this during `step`, to show progress."""
        return self.__wrapped__.generation

    @property
    def population(self) -> int:
        return self.__wrapped__.population()

    @property
    def bounding_box(self) -> Box | None:
        """The (x, y, width, height) around the live cells, never across a seam, or None if there are none."""
        return self.__wrapped__.bounding_box()

    def randomize(self, density: float = DEFAULT_DENSITY, seed: int | None = None) -> None:
        """Start again at generation 0 from a random soup. With no seed, one is drawn and kept in `seed`.

        The same seed and density give the same cells on every engine and machine, in every release.
        On the plane, the soup's top-left cell is (0, 0).
        """
        self.__wrapped__.randomize(density, seed)

    def place(self, pattern: Pattern | Any, *, x: int = 0, y: int = 0, mode: Mode = "replace") -> None:
        """Stamp a pattern or a 2-D array with its top-left corner at (x, y), plus a pattern's own x and y.

        The mode "replace" writes its dead cells too. The others touch only the cells under its live ones:
        "or" brings those to life, "xor" flips them, and "erase" kills them. A cell that is brought to life
        takes the pattern's state.

        It wraps on a torus. A pattern that would overlap itself, or cross an edge that is dead or is joined
        with a shift, a twist or a turn, is refused.
        """
        if not isinstance(mode, str) or mode not in MODES:
            raise InputError(f"The mode must be {either(MODES)}, not {quote(mode)}.")
        if isinstance(pattern, str | os.PathLike):
            raise InputError("place() takes a pattern, not its name: pass gpulife.pattern(name).")
        x, y = whole_number("x", x), whole_number("y", y)
        if _placed_on_a_gpu(self.__wrapped__, pattern, x, y, mode):
            return
        if isinstance(pattern, Pattern):
            packed: PackedPattern = pattern.__wrapped__
            x, y = x + pattern.x, y + pattern.y
        else:
            array = host_array(pattern)
            packed = PackedPattern(
                Box(0, 0, array.shape[1], array.shape[0]), tuple(bitmaps_of(array, self.states))
            )
        self.__wrapped__.place(packed, x, y, mode)

    def step(self, generations: int = 1) -> None:
        """Run that many generations.

        After Ctrl-C, or a MemoryError from a pattern that outgrows memory, the world is whole, at whatever
        `generation` says.
        """
        self.__wrapped__.step(generation_count(generations))

    def read(self, *, x: int = 0, y: int = 0, width: int | None = None, height: int | None = None) -> Cells:
        """Return a rectangle as a new uint8 array, indexed [row, column], without unpacking the rest.

        It wraps on a torus. With no width or height it reaches the grid's edge, or the last live cell.
        """
        x, y = whole_number("x", x), whole_number("y", y)
        rest = self.__wrapped__.rest_from(x, y) if width is None or height is None else (0, 0)
        width = rest[0] if width is None else whole_number("width", width, 0)
        height = rest[1] if height is None else whole_number("height", height, 0)
        return self.__wrapped__.read(Box(x, y, width, height))

    def to_numpy(self) -> Cells:
        """Return the whole grid, or the plane's `bounding_box`, as a uint8 array indexed [row, column]."""
        return self.__wrapped__.read(self.__wrapped__.frame())

    def to_pattern(self) -> Pattern:
        """Return a copy of the live cells, with their position and this world's rule, but not its edges."""
        return pattern_of(self.__wrapped__)

    def copy(self) -> Self:
        """Return an independent twin, with the same cells, generation, rule, seed and choice of engine."""
        return self.__copy__()

    def distance(self, other: "World") -> int:
        """Count the cells that differ from those of a grid of the same size, or of another plane.

        The engines, rules and edges may differ. On the plane, cells are compared where they lie.
        """
        return self.__wrapped__.distance(universe_of(other))

    def block_counts(self, side: int) -> Numbers:
        """Count the live cells in each square of that side, as an int64 array indexed [row, column].

        The blocks start at the corner of what `to_numpy` returns, and the last ones may be cut short.
        """
        return self.__wrapped__.block_counts(whole_number("side of a block", side, 1))

    def state_counts(self) -> dict[int, int]:
        """Count the cells in each of the rule's states, from 1 on."""
        return dict(enumerate(self.__wrapped__.state_counts(), 1))

    def to_cupy(self) -> Any:
        """Return what `to_numpy` does as a CuPy array. A grid on a GPU is unpacked there."""
        from gpulife.api.gpu_worlds import read_to_gpu

        return read_to_gpu(self.__wrapped__, self.__wrapped__.frame())

    def save(self, path: PathLike) -> None:
        """Write `.rle`, `.cells`, `.lif`, `.mc` or `.csv` (each also `.gz`), `.npy`, `.png` or `.h5`.

        The name gives the format. An older file is replaced whole or not at all.
        """
        write_file(path, self.__wrapped__.export())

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

        With no display it runs in the terminal. In a notebook it returns at once, and leaves a live view,
        paused, in the cell. That needs the `notebook` extra, without which the view is a still picture.

        Args:
            generations: After this many, a window pauses and the terminal's animation ends.
            interval: Seconds for each generation, or 0 for full speed. The default is 0.05, or full speed
                where the live cells span more than 1024x1024.
            zoom: Pixels for each cell, such as 20 or 1 / 64. The default fits the grid or the pattern, but
                is a close-up of a large soup.
            window: The picture's width and height.
            theme: "density", "green", "paper" or "activity".
            terminal: Use the terminal even if there is a display.
            paused: Wait for a key before stepping.
        """
        from gpulife.viewer.scene import Scene
        from gpulife.viewer.showing import show

        scene = Scene.checked(generations, interval, zoom, window, theme, paused)
        show(self.__wrapped__, scene, terminal, adopt=partial(setattr, self, "__wrapped__"))

    def record(
        self,
        path: PathLike,
        *,
        generations: int = DEFAULT_GENERATIONS,
        every: int | None = None,
        interval: float | None = None,
        zoom: float | None = None,
        window: tuple[int, int] | None = None,
        theme: str = "density",
    ) -> None:
        """Step the world, and record it as a `.gif`, an `.mp4` or numbered `.png` files, with no display.

        There is a frame for each `every` generations, and the other arguments are those of `show`. After
        Ctrl-C or a lack of memory, the frames so far are written before the exception is raised.
        In a notebook, a GIF or an MP4 also shows in the cell.
        """
        from gpulife.render.recording import check_recording
        from gpulife.viewer.scene import Scene
        from gpulife.viewer.showing import record, show_recording

        universe, count = self.__wrapped__, generation_count(generations)
        scene = Scene.checked(count, interval, zoom, window, theme, paused=False)
        every = None if every is None else generation_count(every, "number of generations between frames", 1)
        check_recording(Path(path))
        refuse_to_replace(universe.input, "The recording", Path(path))
        with Interruptions(ends_process=False) as interruptions:
            *_, lack_of_memory = record(universe, scene, Path(path), count, every, interruptions.stepping)
        interruptions.pass_on()
        if lack_of_memory:
            raise lack_of_memory
        show_recording(Path(path))

    def _repr_png_(self) -> bytes:
        return png.for_a_notebook(self.__wrapped__.export())


def _placed_on_a_gpu(universe: Universe, array: Any, x: int, y: int, mode: Mode) -> bool:
    if universe.engine.name != "cuda" or universe.rule.layers > 1 or (number := gpu_holding(array)) is None:
        return False
    from gpulife.api.gpu_worlds import place_from_gpu

    return place_from_gpu(universe, array, number, x, y, mode)


def load(
    path: PathLike,
    *,
    width: int | None = None,
    height: int | None = None,
    rule: str | None = None,
    edges: str | None = None,
    engine: str = "auto",
    threads: int | None = None,
    device: int | None = None,
    algorithm: str = "auto",
    memory: int | None = None,
) -> World:
    """Make a world from a file in any format, a built-in pattern's name, an apgcode or a pattern's text.

    The file's grid, rule, position and generation hold wherever the arguments, which are those of `World`,
    say nothing. With no grid from either, the world is the infinite plane.
    """
    source = open_source(path, rule)
    parsed_rule, topology = resolve_rule(rule, source), resolve_topology(width, height, edges, rule, source)
    recipe = Recipe(topology, parsed_rule).with_source(source)
    hardware = Hardware(engine, threads, device, algorithm=algorithm, memory=memory)
    universe = recipe.applied_to(open_universe(topology, parsed_rule, hardware))
    universe.input = os.path.realpath(path) if os.path.isfile(path) else None  # noqa: PTH113
    return world_of(universe)


def _own_attributes(world: World) -> dict[str, Any]:
    """Return what a user, or a subclass, has put on a world."""
    return {name: value for name, value in vars(world).items() if name != "__wrapped__"}


def _unpickle_world(checkpoint: bytes, facts: dict[str, Any], kind: type[World] = World) -> World:
    """Stored pickles call this as `gpulife._unpickle_world`, so its name and arguments can never change."""
    return world_of(unpickled(checkpoint, facts), kind)


_unpickle_world.__module__ = "gpulife"


def world_of(universe: Universe, kind: type[World] = World) -> World:
    world = object.__new__(kind)
    world.__wrapped__ = universe
    return world


def universe_of(world: World) -> Universe:
    """Return what a World delegates to. It lies in `__wrapped__`, Python's own name for such a thing."""
    if not isinstance(world, World):
        raise TypeError(f"This takes a World, such as gpulife.load(name) gives, not {quote(world)}.")
    return world.__wrapped__
