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

    A grid's top-left cell is (0, 0); x grows east and y south. Arrays are indexed `[row, column]`. A world is
    for one thread at a time, and the engines release the GIL while they step it.

    `numpy.asarray(world, dtype)` returns what `to_numpy` does, in any type. The cells are packed, so
    `copy=False` is refused. In a notebook, a world at the end of a cell shows as a picture.

    A pickle holds the same twin that `copy` makes, and every later release can load it. If the twin's engine
    cannot run where it is loaded, or has no room, it takes "auto", with a notice.

    Args:
        width, height: The size in cells. Leave them out for the infinite plane, or if the rule names a grid.
            With infinite edges they are the size of the soup that `randomize` makes, by default 4096x4096.
        rule: A rule as Golly spells it, such as "B36/S23", "345/2/4" or "R5,C0,M1,S34..58,B34..45,NM", a name
            such as "WireWorld" or "Bosco", or the path of a `.rule` file. A grid may follow a colon, as in
            `B3/S23:K30*,20`, and then sets the size and the edges.
        edges: What lies past the edge: "torus", "dead", "infinite", "klein" (a Klein bottle, whose left and
            right edges are joined with a twist), "cross-surface" or "sphere" (which must be square). The
            default is what the rule's grid says, or else a torus if there is a size and infinite if there is
            none. Only a rule's grid can give a "shifted-torus" (`:T30+7,20`), or a "tube" (`:T0,20`) or
            "strip" (`:P0,20`), which are endless in one direction. A Larger than Life rule takes only
            "torus", "dead" and "infinite".
        engine: "cuda", "cpu", "numpy", or "auto" for the first of those that works. Unless `device` is given,
            "auto" leaves grids of up to 1024x1024 cells to the CPU, and the plane while it is quiet.
        threads: How many threads the cpu engine uses. The default is one for each usable core.
        device: The number of the GPU that the cuda engine uses. The default is 0.
        algorithm: "dense" steps every cell, "tiled" lets settled areas sleep, "hashlife" leaps over what
            repeats, and "auto" uses whichever is faster as the run goes on. All give the same cells. The
            infinite plane cannot be dense. HashLife runs only the plane, and no Larger than Life rule.
        memory: The most bytes that HashLife's tables may take. The default is half of what is free.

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
        """Make a world with the size and the cells of a 2-D array. The other arguments are those of `World`.

        Args:
            cells: The states, indexed `[row, column]`: a numpy or CuPy array, nested lists, or anything with
                DLPack. They are copied. Under a two-state rule, an array on a GPU stays there if the world is
                a grid on that GPU. Any other passes through the host.
        """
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
        """The width in cells, or None if the world is endless from west to east."""
        return self.__wrapped__.topology.axes[0].length or None

    @property
    def height(self) -> int | None:
        """The height in cells, or None if the world is endless from north to south."""
        return self.__wrapped__.topology.axes[1].length or None

    @property
    def edges(self) -> str:
        """The kind of edges, such as "torus", "klein", "tube" or "infinite"."""
        return self.__wrapped__.topology.edges

    @property
    def surface(self) -> str | None:
        """The grid as Golly writes it after a rule's colon, such as `K40*,20`. It is None on the plane."""
        return surface_of(self.__wrapped__.topology)

    @property
    def rule(self) -> str:
        """The rule in its canonical spelling, without a grid."""
        return str(self.__wrapped__.rule)

    @property
    def states(self) -> int:
        """The number of states that the rule has. A cell in any state but 0 counts as alive."""
        return self.__wrapped__.rule.states

    @property
    def engine(self) -> str:
        """The engine in use: "cuda", "cpu" or "numpy"."""
        return self.__wrapped__.engine.name

    @property
    def algorithm(self) -> str:
        """The algorithm in use: "dense", "tiled" or "hashlife". Under "auto", a step may change it."""
        return self.__wrapped__.algorithm

    @property
    def device(self) -> str:
        """A description of the hardware in use, such as "NVIDIA H100"."""
        return self.__wrapped__.engine.device

    @property
    def seed(self) -> int | None:
        """The seed of the last soup that `randomize` made, or None if there was none."""
        return self.__wrapped__.seed

    @property
    def generation(self) -> int:
        """The number of the present generation. Any thread may read it during `step`, to show progress."""
        return self.__wrapped__.generation

    @property
    def population(self) -> int:
        """The number of live cells. They are counted each time that it is read."""
        return self.__wrapped__.population()

    @property
    def bounding_box(self) -> Box | None:
        """The smallest box round the live cells, or None if there are none.

        It is a named tuple of `x`, `y`, `width` and `height`, and never crosses edges that are joined.
        """
        return self.__wrapped__.bounding_box()

    def randomize(self, density: float = DEFAULT_DENSITY, seed: int | None = None) -> None:
        """Start again at generation 0 from a random soup. On the plane, its top-left cell is (0, 0).

        The same seed and density give the same cells on every engine and machine, in every release.

        Args:
            density: The chance that a cell is alive, from 0 to 1.
            seed: A number from 0 to 2^64 - 1. Without one, a seed is drawn and kept in `world.seed`.
        """
        self.__wrapped__.randomize(density, seed)

    def place(self, pattern: Pattern | Any, *, x: int = 0, y: int = 0, mode: Mode = "replace") -> None:
        """Stamp a pattern or an array on the world.

        It wraps round a torus. It is refused if it is larger than the grid, or would cross an edge that is
        dead or is joined with a shift, a twist or a turn.

        Args:
            pattern: A `Pattern`, or a 2-D array of states such as `from_array` takes.
            x, y: Where its top-left corner goes. A pattern's own `x` and `y` are added, so use its
                `at_origin` to put the corner at a chosen cell.
            mode: "replace" writes the dead cells of its box too, so it can erase part of a close neighbour.
                The others touch only the cells under its live ones: "or" brings those to life, "xor" flips
                them, and "erase" kills them. A cell that is brought to life takes the pattern's state.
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
        """Run the world, and return when it is done.

        One long step is several times faster than many single ones. After Ctrl-C, or a `MemoryError` from a
        pattern that outgrows memory, the world is whole, at whatever `generation` says, and can go on.

        Args:
            generations: How many to run. Here and wherever generations are counted, a whole float such as
                `1e6` will do, up to `1e18`. An int may be larger.
        """
        self.__wrapped__.step(generation_count(generations))

    def read(self, *, x: int = 0, y: int = 0, width: int | None = None, height: int | None = None) -> Cells:
        """Return a rectangle as a new `uint8` array, indexed `[row, column]`, without unpacking the rest.

        It wraps round a torus, and is refused where `place` would refuse a pattern of its size.

        Args:
            x, y: The rectangle's top-left corner.
            width, height: Its size. By default it reaches the grid's edges or, in a direction that has no
                end, the last live cell.
        """
        x, y = whole_number("x", x), whole_number("y", y)
        rest = self.__wrapped__.rest_from(x, y) if width is None or height is None else (0, 0)
        width = rest[0] if width is None else whole_number("width", width, 0)
        height = rest[1] if height is None else whole_number("height", height, 0)
        return self.__wrapped__.read(Box(x, y, width, height))

    def to_numpy(self) -> Cells:
        """Return the whole grid, or the plane's `bounding_box`, as a new `uint8` array.

        For a tube or a strip, it is the stretch that holds the live cells, from edge to edge.
        """
        return self.__wrapped__.read(self.__wrapped__.frame())

    def to_pattern(self) -> Pattern:
        """Return the live cells as a `Pattern`, with their position and the rule, but not the edges."""
        return pattern_of(self.__wrapped__)

    def copy(self) -> Self:
        """Return an independent twin, as `copy.copy` and `copy.deepcopy` also do.

        It has the same cells, generation, rule, edges, seed and file comments, and asks for the same
        `engine`, `threads`, `device`, `algorithm` and `memory`. The cells stay packed. A grid's stay on its
        GPU, unless they are a small pattern on a large grid. The plane's pass through the host.
        """
        return self.__copy__()

    def distance(self, other: "World") -> int:
        """Count the cells that differ from those of another world.

        The cells stay packed. They pass through the host only on the plane, or between different engines,
        GPUs or layouts on a GPU. A layout can differ with the rule and the edges.

        Args:
            other: A world of the same `width` and `height`. So both may be the plane, where cells are
                compared by their absolute positions. The engines, rules, edges and generations may differ.
        """
        return self.__wrapped__.distance(universe_of(other))

    def block_counts(self, side: int) -> Numbers:
        """Count the live cells in each square block, as an `int64` array indexed `[row, column]`.

        The blocks start at the top-left corner of what `to_numpy` returns, and the last row and column of
        them may be cut short. So on the plane they move with the pattern, and an empty plane gives a shape of
        (0, 0). A grid is counted on its engine, without being unpacked. Where a count could pass 2^63, all
        are Python's integers.

        Args:
            side: The width and height of a block, from 1 up.
        """
        return self.__wrapped__.block_counts(whole_number("side of a block", side, 1))

    def state_counts(self) -> dict[int, int]:
        """Return a dict from each of the rule's states, from 1 on, to the number of cells in it."""
        return dict(enumerate(self.__wrapped__.state_counts(), 1))

    def to_cupy(self) -> Any:
        """Return what `to_numpy` does, as a CuPy array.

        A grid on a GPU is unpacked there. Any other world is copied to CuPy's current GPU.
        """
        from gpulife.api.gpu_worlds import read_to_gpu

        return read_to_gpu(self.__wrapped__, self.__wrapped__.frame())

    def save(self, path: PathLike) -> None:
        """Write the world to a file, with any name, author and comments that were loaded with it.

        Args:
            path: Its suffix gives the format: `.rle`, `.cells`, `.lif`, `.mc` or `.csv` (each also with
                `.gz`), `.npy`, `.png` or `.h5`. An older file is replaced whole or not at all.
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
        """Open the viewer on the world, and return when the window is closed.

        The world stays as it was left there, even with another rule, or the grid of a file that was dropped
        on the window. The viewer runs its own event loop, so a Qt or Tk program that calls it waits too. On
        macOS, call it from the main thread. With no display, it runs in the terminal.

        In a notebook it returns at once, and leaves a live view, paused, in the cell. That needs the
        `notebook` extra, without which the view is a still picture.

        Args:
            generations: After this many, a window pauses and the terminal's animation ends.
            interval: The seconds for each generation, or 0 for full speed. The default is 0.05, or full speed
                where the live cells span more than 1024x1024.
            zoom: The pixels for each cell, such as 20 or 1 / 64. The default fits the grid or the pattern,
                but is a close-up of a large soup.
            window: The picture's size in pixels, as `(width, height)`.
            theme: The colours: "density", "green", "paper" or "activity".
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
        """Step the world and record it, as `gpulife view --record` does. It needs no display.

        After Ctrl-C or a lack of memory, the frames so far are written, and then the exception is raised. In
        a notebook, a GIF or an MP4 of up to 20 MiB also shows in the cell.

        Args:
            path: A `.gif`, an `.mp4` (which needs the `video` extra), or a `.png` for a numbered file of
                each frame.
            generations: How many to run.
            every: The generations from one frame to the next. The default is 1, or more if `interval` is
                too short to show them all.
            interval, zoom, window, theme: These are as in `show`.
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
    """Make a `World` from a file or a named pattern. The other arguments are those of `World`.

    The file's grid, rule, position and generation hold wherever the arguments say nothing. With no grid from
    either, the world is the infinite plane.

    Args:
        path: A file in any format, a built-in pattern's name such as "glider", an apgcode, the name of one of
            Catagolue's soups such as "soup:C1:k_abc42", or a pattern's text.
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
