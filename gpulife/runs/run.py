"""One run from start to finish: check its files, step, and then write everything that it was asked for."""

import contextlib
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from gpulife.cells.geometry import Box
from gpulife.cells.topology import Topology
from gpulife.errors import notices, quote
from gpulife.formats.writing import check_output, write_file
from gpulife.rules.rule import LIFE, Rule
from gpulife.runs.options import RunOptions
from gpulife.runs.reporting import Reporter
from gpulife.runs.stepping import Stepping
from gpulife.system.defaults import STANDARD_OUTPUT
from gpulife.system.signals import Interruptions
from gpulife.universes.universe import Universe

if TYPE_CHECKING:  # a plain run imports none of these
    from gpulife.analysis.cycles import Cycle
    from gpulife.runs.checkpoints import Checkpoint
    from gpulife.runs.outputs import Observations


class RunOutcome(NamedTuple):
    population: int
    box: Box | None
    seconds: float  # of stepping alone
    updates: int
    cycle: "Cycle | None"
    census: dict[str, int] | None
    states: dict[int, int]


class Run(contextlib.AbstractContextManager["Run"]):
    """Its block holds its files. If it has a checkpoint, the universe must be opened through that."""

    def __init__(self, options: RunOptions, reporter: Reporter) -> None:
        """Check all that can be checked without a universe, and write nothing."""
        self._options, self._reporter = options, reporter
        self._observations: Observations | None = None
        self.checkpoint: Checkpoint | None = None
        options.check(reporter)
        if options.is_observed:
            from gpulife.runs import outputs

            self._observations = outputs.Observations(options, reporter)
        if options.checkpoint is not None:
            from gpulife.runs import checkpoints

            self.checkpoint = checkpoints.Checkpoint(
                options.checkpoint, options, self._observations, reporter
            )
        self.check_outputs()

    def __exit__(self, *exception: object) -> None:
        if self._observations:
            self._observations.release()
        if self.checkpoint:
            self.checkpoint.release()

    def check_outputs(self, topology: Topology | None = None, rule: Rule = LIFE) -> None:
        for path in self._options.final_outputs:
            check_output(path, topology, rule)

    def execute(self, universe: Universe, interruptions: Interruptions) -> RunOutcome:
        """Step and write. Failures from here on go to the reporter, so that they cost no other output."""
        options, observations, checkpoint = self._options, self._observations, self.checkpoint
        self.check_outputs(universe.topology, universe.rule)
        if options.census:
            from gpulife.analysis.objects.census import require_a_census

            require_a_census(universe.rule, universe.topology)
        with interruptions:
            stepping = Stepping(universe, options, self._reporter, interruptions, observations, checkpoint)
            stepping.go()
            if interruptions.count:
                notices.warning("Interrupted at generation %s.", f"{universe.generation:,}")
            cycle, census = stepping.cycle, None
            is_saved = not checkpoint or (not stepping.has_gone_back and checkpoint.save(universe, cycle))
            states = dict(enumerate(universe.state_counts(), 1))
            figures = sum(states.values()), universe.bounding_box(), stepping.seconds, universe.updates
            for path in options.final_outputs:
                self._reporter.attempt(partial(self._save, universe, path, interruptions))
            if observations:
                observations.finish(cycle.stable_at if cycle else None, may_cut=is_saved)
            if cycle and options.census:
                census = self._census(universe, cycle.period, interruptions)
        return RunOutcome(*figures, cycle, census, states)

    def _save(self, universe: Universe, path: str, interruptions: Interruptions) -> None:
        def describe() -> str:
            return (
                f"{'Press Ctrl-C again to give up saving' if interruptions.count else 'Saving'} {quote(path)}"
            )

        # A line of progress would be drawn among printed cells. Their reader may leave, as `head` does.
        is_printed = path == STANDARD_OUTPUT
        with contextlib.suppress(BrokenPipeError) if is_printed else self._reporter.activity(describe):
            write_file(path, universe.export())

    def _census(self, universe: Universe, period: int, interruptions: Interruptions) -> dict[str, int] | None:
        from gpulife.analysis.wide_objects import census_of_world

        try:
            with interruptions.stepping(), self._reporter.activity(lambda: "Counting the objects"):
                return census_of_world(universe, period)
        except KeyboardInterrupt:
            pass
        except MemoryError as error:
            self._reporter.fail(error)
        return None
