"""The stepping of `gpulife run`: for so many generations or until it settles, observed or not."""

import contextlib
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from gpulife.cli.interruptions import Interruptions
from gpulife.cli.output import describe_outgrowing, say
from gpulife.cli.progress import progress_bar

if TYPE_CHECKING:
    from gpulife.analysis.cycles import Cycle
    from gpulife.cli.observing import Observations
    from gpulife.world import World


class Run:
    def __init__(
        self, world: "World", generations: int, until_stable: bool, observations: "Observations | None"
    ) -> None:
        """Compiles and allocates, so that stepping can be timed alone, and a refusal comes before it."""
        self._world, self._generations, self._observations = world, generations, observations
        self.seconds, self.has_outgrown = 0.0, False
        self.cycle: Cycle | None = None
        self._settling = None
        world._prepare(generations)
        if observations:
            observations.check(world)
        if until_stable:
            from gpulife.analysis.stability import Settling

            self._settling = Settling(world, generations)
            self._settling.prepare()

    def go(self, interruptions: Interruptions) -> None:
        try:
            with contextlib.suppress(KeyboardInterrupt), interruptions.stepping():
                self._step()
        except MemoryError as error:
            say(describe_outgrowing(self._world.generation, error))
            self.has_outgrown = True
        if self._observations:
            self.seconds -= self._observations.seconds

    def _step(self) -> None:
        world, settling, observations, generations = (
            self._world,
            self._settling,
            self._observations,
            self._generations,
        )
        cycle = None
        if settling and observations and observations.templates:
            # The search goes past the generation that it finds. Rows can be taken back, but files cannot.
            with self._timed(generations):
                first, cycle = world.generation, settling.run(world.step)
            generations = world.generation - first
            settling.go_to_start()
            settling = None
        step = observations.start(world, generations).step if observations else world.step
        with self._timed(generations):
            if settling:
                cycle = settling.run(step)
            else:
                step(generations)
        self.cycle = cycle

    @contextlib.contextmanager
    def _timed(self, generations: int) -> Iterator[None]:
        with progress_bar(self._world, generations):
            start = time.perf_counter()
            try:
                yield
            finally:
                self.seconds += time.perf_counter() - start
