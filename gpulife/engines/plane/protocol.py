"""What every engine of the infinite plane does."""

from collections.abc import Iterator
from typing import Protocol

from gpulife.engines.protocol import Stepper
from gpulife.geometry import Box
from gpulife.tiles import Tiles


class PlaneEngine(Stepper, Protocol):
    """A plane that starts empty. `step` raises TooLargeError, at a whole generation, if it cannot grow."""

    updates: int  # of one cell by one generation, so far

    @property
    def area(self) -> int:
        """About how many cells the next generation will take."""

    def reserve(self, count: int) -> None:
        """Refuse now if so many more tiles will not fit."""

    def add(self, tiles: Tiles) -> None:
        """Cells that are alive stay alive."""

    def erase(self, box: Box) -> None: ...

    def clear(self, room: int = 0) -> None:
        """Erase all, and `reserve` so many tiles. A refusal leaves the cells as they were."""

    def tiles(self, box: Box | None = None, in_rows: bool = False) -> Iterator[Tiles]:
        """Those with live cells, that meet the box. With `in_rows`, batches are whole rows, from the top."""
