"""Where a viewing began, and so where reset goes and `-g` ends."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from gpulife.errors import TooLargeError

if TYPE_CHECKING:
    from gpulife.world import World


class Start:
    def __init__(self, world: "World", generations: int | None) -> None:
        self._world, self._generations, self._generation = world, generations, world.generation
        self.last_generation = None if generations is None else world.generation + generations
        self._restore: Callable[[], str | None] = lambda: None

    def anew(self) -> "Start":
        """For a world that has been filled again."""
        return Start(self._world, self._generations)

    def leave(self) -> None:
        """Call it before stepping. As in Golly, what is drawn before the first step is part of the start."""
        if self._world.generation == self._generation:
            self._restore = lambda: None  # frees the last copy first
            try:
                self._restore = self._world._remember()
            except TooLargeError as error:
                excuse = f"The start was not kept. {error}"
                self._restore = lambda: excuse

    def go_back(self) -> str | None:
        """Returns why not, if it cannot."""
        return self._restore() if self._world.generation != self._generation else None
