"""What the engines that hold the plane as a quadtree have in common, which is everything but stepping."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator

from gpulife.backends.engine import Pause, Stats, carry_on
from gpulife.backends.tree_cells import TreeCells
from gpulife.cells.bitmap import Mode
from gpulife.cells.forest import Forest
from gpulife.cells.geometry import Box
from gpulife.cells.quadtree import Quadtree
from gpulife.cells.tiles import SIDE, Tiles
from gpulife.cells.tree_algebra import combined, tree_of_tiles, without


class TreePlane(ABC):
    algorithm = "hashlife"

    def __init__(self, forest: Forest) -> None:
        self.pause: Pause = carry_on
        # One attribute, so that Ctrl-C cannot come between the cells and their generation.
        self._present = 0, Quadtree(forest)

    @property
    def generation(self) -> int:
        return self._present[0]

    @property
    def progress(self) -> int:
        return self.generation

    @property
    def tree(self) -> Quadtree:
        return self._present[1]

    @property
    def forest(self) -> Forest:
        return self.tree.forest

    @property
    def cells(self) -> TreeCells:
        return TreeCells(self.tree)

    @property
    def tile_count(self) -> int:
        return self.tree.fewest_tiles()

    @property
    def area(self) -> int:
        return self.tile_count * SIDE**2

    def set_tree(self, make: Callable[[], Quadtree], generation: int) -> None:
        self._present = generation, self._made(lambda: make().copied_to(self.forest))

    def _made(self, make: Callable[[], Quadtree]) -> Quadtree:
        """Call something that adds nodes."""
        return make()

    def reserve(self, count: int) -> None:  # noqa: B027
        """Equal tiles take no room, so nothing can be refused beforehand."""

    def add(self, tiles: Tiles, mode: Mode = "or") -> None:
        operation = "or" if mode == "replace" else mode
        self.set_tree(
            lambda: combined(self.tree, tree_of_tiles([tiles], self.forest), operation), self.generation
        )

    def erase(self, box: Box) -> None:
        self.set_tree(lambda: without(self.tree, box), self.generation)

    def clear(self, generation: int, room: int = 0) -> None:
        self._present = generation, Quadtree(self.forest)

    def tiles(self, box: Box | None = None, in_rows: bool = False) -> Iterator[Tiles]:
        return self.cells.tiles(box)

    def prepare(self, generations: int) -> None:  # noqa: B027
        """There is nothing to compile, unless a subclass has some."""

    @abstractmethod
    def step(self, generations: int) -> None: ...

    def step_with_stats(self, generations: int) -> Stats:
        self.step(generations - 1)
        before = self.tree
        self.step(1)
        try:
            now, kept = self.tree, self._made(lambda: combined(self.tree, before, "and")).population()
        except MemoryError:  # whoever takes over must step that generation again, to count its changes
            self._present = self.generation - 1, before
            raise
        births, deaths = now.population() - kept, before.population() - kept
        return Stats(now.population(), self.cells.bounding_box(), births, deaths, fingerprint=0)
