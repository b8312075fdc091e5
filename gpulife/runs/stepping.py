"""The run loop: so far or until the universe settles, observed and saved as it goes."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from gpulife.errors import notices
from gpulife.runs.options import RunOptions
from gpulife.runs.reporting import Reporter, outgrown
from gpulife.system.signals import Interruptions
from gpulife.universes.universe import Universe

if TYPE_CHECKING:
    from gpulife.analysis.cycles import Cycle
    from gpulife.analysis.stability import StabilitySearch
    from gpulife.runs.checkpoints import Checkpoint
    from gpulife.runs.outputs import Observations

Step = Callable[[int], None]

_MOST_UPDATES_TO_REPEAT = 1 << 37  # a second or so


class _OutputError(Exception):
    """An output has failed. To go on would only take the run further from its last checkpoint."""


class Stepping:
    def __init__(
        self,
        universe: Universe,
        options: RunOptions,
        reporter: Reporter,
        interruptions: Interruptions,
        observations: "Observations | None",
        checkpoint: "Checkpoint | None",
    ) -> None:
        """Compile and allocate, so that stepping can be timed alone, and a refusal comes before it."""
        self._universe, self._reporter, self._interruptions = universe, reporter, interruptions
        self._observations, self._checkpoint = observations, checkpoint
        self._first = checkpoint.recipe.generation if checkpoint else universe.generation
        self.cycle: Cycle | None = checkpoint.cycle if checkpoint else None
        self._last = universe.generation if self.cycle else self._first + options.count
        self.seconds, self.has_gone_back = 0.0, False
        universe.prepare(self._left)
        if observations:
            observations.check(universe, self._left)
        self._search = self._new_search() if options.until_stable and not self.cycle else None

    @property
    def _left(self) -> int:
        return self._last - self._universe.generation

    def _new_search(self) -> "StabilitySearch":
        from gpulife.analysis.stability import StabilitySearch

        search = StabilitySearch(self._universe, self._left)
        search.prepare()
        return search

    def go(self) -> None:
        interruptions = self._interruptions
        try:
            # With a checkpoint it stops only at a pause, where the world and its rows agree.
            with contextlib.nullcontext() if self._checkpoint else interruptions.stepping():
                self._step()
        except KeyboardInterrupt:
            if interruptions.count > 1 or self.has_gone_back:  # that world is not worth saving
                raise
        except _OutputError:
            pass
        except MemoryError as error:
            self._reporter.fail(outgrown(self._universe.generation, error))
        self._search = None  # frees its copies
        if self._observations:
            self.seconds -= self._observations.seconds

    def _step(self) -> None:
        universe, observations, cycle = self._universe, self._observations, self.cycle
        if self._search and observations and observations.templates:
            # The search goes past the generation that it finds. Rows can be taken back, but files cannot.
            notices.warning("Finding where it settles first. The files are written on a second run to there.")
            with self._timed():
                cycle = self._search.run(universe.step)
            self._last = universe.generation
            self._search.go_to_start()
            self._search = None
        step = self._paced(observations.start(universe, self._left).step if observations else universe.step)
        if self._search:
            cycle = self._settle(step)
        else:
            with self._timed():
                step(self._left)
        self.cycle = cycle

    def _settle(self, step: Step) -> "Cycle | None":
        universe, picked_up_at = self._universe, self._universe.generation
        assert self._search
        with self._timed():
            cycle = self._search.run(step)
        if not self._checkpoint or picked_up_at == self._first:
            return cycle
        # A cycle that began before the checkpoint can be traced only from the start. One that is longer than
        # all that was left has not even been seen, but only small worlds have such.
        is_small = universe.area * (self._last - self._first) <= _MOST_UPDATES_TO_REPEAT
        if self._search.first_repeated == picked_up_at or (cycle is None and is_small):
            if cycle is None:
                self._checkpoint.save(universe)
            notices.warning("Running it again from the start, to find exactly where it settles, if it does.")
            self.has_gone_back, self._search = True, None
            self._checkpoint.recipe.applied_to(universe)
            self._search = self._new_search()
            with self._timed():
                cycle = self._search.run(self._paced(universe.step))
            self.has_gone_back = False
        return cycle

    def _paced(self, step: Step) -> Step:
        if not (checkpoint := self._checkpoint):
            return step
        universe, saved_at = self._universe, None

        def pause() -> None:
            nonlocal saved_at
            if self._interruptions.count:
                raise KeyboardInterrupt
            if self._observations and not self._observations.all_written:
                raise _OutputError
            if checkpoint.is_due and not self.has_gone_back and universe.generation != saved_at:
                start, saved_at = time.perf_counter(), universe.generation
                checkpoint.save(universe)
                self.seconds -= time.perf_counter() - start

        return lambda generations: universe.step_pausing(generations, pause, step)

    @contextlib.contextmanager
    def _timed(self) -> Iterator[None]:
        with self._reporter.progress(self._universe, self._left):
            start = time.perf_counter()
            try:
                yield
            finally:
                self.seconds += time.perf_counter() - start
