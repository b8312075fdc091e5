"""The stepping of `gpulife run`: so far or until it settles, observed and saved as it goes."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from gpulife.cli.output import describe_outgrowing, say
from gpulife.cli.progress import progress_bar
from gpulife.system.signals import Interruptions

if TYPE_CHECKING:
    from gpulife.analysis.cycles import Cycle
    from gpulife.analysis.stability import StabilitySearch
    from gpulife.api.world import World
    from gpulife.runs.checkpoints import Checkpoint
    from gpulife.runs.outputs import Observations

Step = Callable[[int], None]

_MOST_UPDATES_TO_REPEAT = 1 << 37  # a second or so


class _OutputError(Exception):
    """It has been reported. To go on would only take the run further from its last checkpoint."""


class Run:
    def __init__(
        self,
        world: "World",
        generations: int,
        until_stable: bool,
        observations: "Observations | None",
        checkpoint: "Checkpoint | None" = None,
    ) -> None:
        """Compiles and allocates, so that stepping can be timed alone, and a refusal comes before it."""
        self._world, self._observations, self._checkpoint = world, observations, checkpoint
        self._first = checkpoint.first if checkpoint else world.generation
        self.cycle: Cycle | None = checkpoint.cycle if checkpoint else None
        self._last = world.generation if self.cycle else self._first + generations
        self.seconds, self.has_outgrown, self.has_gone_back = 0.0, False, False
        world._prepare(self._left)
        if observations:
            observations.check(world, self._left)
        self._settling = self._new_settling() if until_stable and not self.cycle else None

    @property
    def _left(self) -> int:
        return self._last - self._world.generation

    def _new_settling(self) -> "StabilitySearch":
        from gpulife.analysis.stability import StabilitySearch

        settling = StabilitySearch(self._world, self._left)
        settling.prepare()
        return settling

    def go(self, interruptions: Interruptions) -> None:
        self._interruptions = interruptions
        try:
            # With a checkpoint it stops only between stretches, where the world and its rows agree.
            with contextlib.nullcontext() if self._checkpoint else interruptions.stepping():
                self._step()
        except KeyboardInterrupt:
            if interruptions.count > 1 or self.has_gone_back:  # that world is not worth saving
                raise
        except _OutputError:
            pass
        except MemoryError as error:
            say(describe_outgrowing(self._world.generation, error))
            self.has_outgrown = True
        self._settling = None  # frees its copies
        if self._observations:
            self.seconds -= self._observations.seconds

    def _step(self) -> None:
        world, observations, cycle = self._world, self._observations, self.cycle
        if self._settling and observations and observations.templates:
            # The search goes past the generation that it finds. Rows can be taken back, but files cannot.
            say("Finding where it settles first. The files are written on a second run to there.")
            with self._timed():
                cycle = self._settling.run(world.step)
            self._last = world.generation
            self._settling.go_to_start()
            self._settling = None
        step = self._paced(observations.start(world, self._left).step if observations else world.step)
        if self._settling:
            cycle = self._settle(step)
        else:
            with self._timed():
                step(self._left)
        self.cycle = cycle

    def _settle(self, step: Step) -> "Cycle | None":
        world, picked_up_at = self._world, self._world.generation
        assert self._settling
        with self._timed():
            cycle = self._settling.run(step)
        if not self._checkpoint or picked_up_at == self._first:
            return cycle
        # A cycle that began before the checkpoint can be traced only from the start. One that is longer than
        # all that was left has not even been seen, but only small worlds have such.
        is_small = world._space.area * (self._last - self._first) <= _MOST_UPDATES_TO_REPEAT
        if self._settling.first_repeated == picked_up_at or (cycle is None and is_small):
            if cycle is None:
                self._checkpoint.save(world)
            say("Running it again from the start, to find exactly where it settles, if it does.")
            self.has_gone_back, self._settling = True, None
            self._checkpoint.recipe.start_again(world)
            self._settling = self._new_settling()
            with self._timed():
                cycle = self._settling.run(self._paced(world.step))
            self.has_gone_back = False
        return cycle

    def _paced(self, step: Step) -> Step:
        if not (checkpoint := self._checkpoint):
            return step
        from gpulife.system.timing import Pacer

        pacer = Pacer(self._world._engine.depth)

        def paced(generations: int) -> None:
            for stretch in pacer.stretches(generations):
                if self._interruptions.count:
                    raise KeyboardInterrupt
                if self._observations and not self._observations.all_written:
                    raise _OutputError
                if checkpoint.is_due and not self.has_gone_back:
                    start = time.perf_counter()
                    checkpoint.save(self._world)
                    self.seconds -= time.perf_counter() - start
                    pacer.restart_the_clock()
                step(stretch)

        return paced

    @contextlib.contextmanager
    def _timed(self) -> Iterator[None]:
        with progress_bar(self._world, self._left):
            start = time.perf_counter()
            try:
                yield
            finally:
                self.seconds += time.perf_counter() - start
