"""A thread that owns the world: it steps by the clock, and between steps draws frames and takes commands.

Whoever shows the frames never touches the engine, and so never waits for a generation.
"""

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import NamedTuple, Self

from gpulife.analysis.watching import Verdict, Watch
from gpulife.cells.geometry import Box
from gpulife.errors import TooLargeError, notices
from gpulife.universes.universe import Universe
from gpulife.viewer.clock import FRAME_SECONDS, Clock, Pace
from gpulife.viewer.scene import Scene

# What a command returns is a message for the user.
Command = Callable[[], str | None]

_MESSAGE_SECONDS = 4
_SLOW_SECONDS = 0.1
_SILENT_WAIT_SECONDS = 0.5
_STEPPING_PER_COUNT = 30  # counting a huge population is put off until it is a small share of the time


class Figures(NamedTuple):
    """They are all of one moment, so that the population is that generation's."""

    generation: int
    population: int
    generations_per_second: float
    updates_per_second: float
    pace: Pace
    paused: bool
    live_box: Box | None  # on the infinite plane
    verdict: Verdict | None = None


class _Request(NamedTuple):
    render: Callable[[], None]
    version_in_hand: int | None
    outcome: Future[int]


class Simulation:
    def __init__(self, universe: Universe, scene: Scene, wake: Callable[[], None] = lambda: None) -> None:
        """`wake` is called, from the simulation's thread, whenever there is news."""
        self.universe, self._wake = universe, wake
        self.start = Start(universe, scene.generations)
        self._message = ("", 0.0)  # and until when it shows
        self.outcomes: list[str] = []  # of saves and the like, to be repeated when the picture has gone
        self._stopping = self._abandoned = False
        self._clock = Clock(scene.interval_for(universe), universe.engine.depth, time.perf_counter())
        self._paused = scene.paused or scene.generations == 0
        self._version = self._counted_version = 0  # goes up with each change
        self._count_after = self._render_seconds = self._generation_seconds = self._generation_updates = 0.0
        self._commands: deque[Command] = deque()
        self._request: _Request | None = None
        self._failure: BaseException | None = None
        self._closing, self._started = False, False
        self._poked, self._ended = threading.Event(), threading.Event()
        self._watch, self._has_run = Watch(universe), False
        universe.stats()  # it may compile, which must not put off the next count
        self._count()

    def __enter__(self) -> Self:
        threading.Thread(target=self._serve, name="gpulife simulation", daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        """Commands already given, such as a save, are carried out, unless the program is being ended."""
        self._closing, self._abandoned = True, exception[0] is SystemExit
        self._poked.set()
        try:
            if not self._ended.wait(_SILENT_WAIT_SECONDS) and self._commands and not self._abandoned:
                notices.warning("Finishing what was asked, such as a save. Ctrl-C gives up.")
            while not self._ended.wait(_SILENT_WAIT_SECONDS):  # on Windows, Ctrl-C does not end a wait
                pass
        except BaseException:
            self._abandoned = True
            self._ended.wait()
            raise
        finally:
            for outcome in self.outcomes:
                notices.warning("%s", outcome)
        if not exception[0]:
            self.raise_any_failure()

    def raise_any_failure(self) -> None:
        if self._failure:
            raise self._failure

    @property
    def backlog(self) -> int:
        """The number of commands that are not yet finished."""
        return len(self._commands)

    @property
    def gives_up_saving(self) -> bool:
        return self._stopping or self._abandoned

    @property
    def is_slow(self) -> bool:
        """Whether the pace or a single generation keeps a moving camera waiting for its frame."""
        seconds = max(self._generation_seconds, self._clock.pace.frame_seconds)
        return not self._paused and seconds > _SLOW_SECONDS

    def command(self, command: Command) -> None:
        self._commands.append(command)
        self._poked.set()

    def stop_everything(self) -> None:
        """Pause, and give up the saves that have been asked for so far."""

        def stop() -> None:
            self.pause()
            self._stopping = False

        self._stopping = True
        self.command(stop)

    def request_frame(self, render: Callable[[], None], version_in_hand: int | None) -> Future[int]:
        """Call `render` as soon as the world is at another version, and answer with that version.

        There is one request at a time: the last must be done or cancelled.
        """
        self._request = request = _Request(render, version_in_hand, Future())
        self._poked.set()
        return request.outcome

    @property
    def message(self) -> str:
        text, until = self._message
        return text if time.perf_counter() < until else ""

    def say(self, message: str, lasting: bool = False) -> None:
        self._message = message, math.inf if lasting else time.perf_counter() + _MESSAGE_SECONDS
        self._wake()

    # These are commands, for the simulation's own thread.

    def pause(self) -> None:
        self._paused = True

    def start_or_stop(self) -> None:
        self._paused, self._started = not self._paused, False

    def stop_or_step(self) -> None:
        if self._paused:
            self.start.leave()
            self.universe.step()
        self._paused = True

    def faster(self) -> None:
        self._clock.faster(time.perf_counter())

    def slower(self) -> None:
        self._clock.slower(time.perf_counter())

    def reset(self) -> str | None:
        self._paused = True
        return self.start.go_back()

    def reseed(self) -> str:
        self.universe.randomize(self.universe.density)
        self.start, self._started = self.start.anew(), False
        return f"A new soup, from seed {self.universe.seed}"

    def clear(self) -> None:
        self.universe.clear()
        self.start, self._paused = self.start.anew(), True

    def keep_up(self) -> None:
        """Keep the picture and figures true during a long command that leaves the cells alone."""
        if self._counted_version != self._version:
            self._count()
        self._render()

    def _serve(self) -> None:
        try:
            while not self._abandoned and (self._commands or not self._closing):
                self._poked.clear()
                self._run_commands()
                if self._closing:
                    continue
                if self._seconds_to_count() == 0:
                    self._count()
                self._render()
                if not self._step() and not self._commands:
                    self._poked.wait(self._idle_seconds())
        except BaseException as error:
            self._failure = error
            self._wake()
        finally:
            self._ended.set()

    def _run_commands(self) -> None:
        deadline = time.perf_counter() + FRAME_SECONDS
        while self._commands and time.perf_counter() < deadline:
            try:
                if message := self._commands[0]():
                    self.say(message)
            except MemoryError as error:
                self._run_out_of_memory(error)
            self._commands.popleft()
            self._version += 1

    def _seconds_to_count(self) -> float | None:
        if self._counted_version == self._version:
            return None
        just_changed = (self._paused, self._clock.pace) != (self.figures.paused, self.figures.pace)
        return 0 if just_changed else max(0, self._count_after - time.perf_counter())

    def _count(self) -> None:
        universe, start = self.universe, time.perf_counter()
        stats = universe.stats()
        has_just_stopped, self._has_run = self._paused and self._has_run, self._has_run and not self._paused
        end, rate = time.perf_counter(), 0 if self._paused else self._clock.meter.rate
        self._count_after = end + (end - start) * (2 if self._paused else _STEPPING_PER_COUNT)
        self._counted_version = self._version
        live, verdict = (
            None if universe.topology.bounds else stats.box,
            self._watch.glimpse(stats, self._generation_seconds, has_just_stopped),
        )
        self.figures = Figures(
            universe.generation,
            stats.population,
            rate,
            rate * self._generation_updates,
            self._clock.pace,
            self._paused,
            live,
            verdict,
        )
        self._wake()

    def _render(self) -> None:
        request = self._request
        if not request or request.outcome.done() or request.version_in_hand == self._version:
            return
        if request.outcome.set_running_or_notify_cancel():
            start = time.perf_counter()
            request.render()
            # One slow frame, which may have compiled something, must not lengthen the next batch.
            self._render_seconds = min(time.perf_counter() - start, 2 * self._render_seconds + 0.001)
            request.outcome.set_result(self._version)
            self._wake()

    def _step(self) -> bool:
        if self._paused or not self._request:  # the first generation is seen before it changes
            return False
        universe, clock, last = self.universe, self._clock, self.start.last_generation
        if not self._started:
            universe.prepare(1)
            clock.restart(time.perf_counter())
            self._started = True
        generations = clock.due(time.perf_counter())
        if last is not None and universe.generation < last:
            generations = min(generations, last - universe.generation)
        if not generations:
            return False
        self.start.leave()
        universe.prepare(generations)
        start, updates = time.perf_counter(), universe.updates
        try:
            universe.step(generations)
        except MemoryError as error:
            self._run_out_of_memory(error)
            return True
        end = time.perf_counter()
        clock.stepped(generations, start, end, self._render_seconds)
        self._generation_seconds = (end - start) / generations
        self._generation_updates = (universe.updates - updates) / generations
        self._paused, self._has_run = universe.generation == last, True
        self._version += 1
        return True

    def _run_out_of_memory(self, error: MemoryError) -> None:
        """Pause. The universe is whole, and can still be looked at and saved."""
        self._paused, self._version = True, self._version + 1
        self.say("Paused: the pattern has outgrown memory", lasting=True)
        self.outcomes.append(
            f"The pattern outgrew memory at generation {self.universe.generation:,}. {error}"
        )

    def _idle_seconds(self) -> float | None:
        stepping = (
            None if self._paused or not self._request else self._clock.seconds_to_wait(time.perf_counter())
        )
        return min((each for each in (stepping, self._seconds_to_count()) if each is not None), default=None)


class Start:
    """Where a viewing began, and so where reset goes and `-g` ends."""

    def __init__(self, universe: Universe, generations: int | None) -> None:
        self._universe, self._generations, self._generation = universe, generations, universe.generation
        self.last_generation = None if generations is None else universe.generation + generations
        self._restore: Callable[[], str | None] = lambda: None

    def anew(self) -> "Start":
        """Return the start of a universe that has been filled again."""
        return Start(self._universe, self._generations)

    def leave(self) -> None:
        """Call it before stepping. As in Golly, what is drawn before the first step is part of the start."""
        if self._universe.generation == self._generation:
            self._restore = lambda: None  # frees the last copy first
            try:
                self._restore = self._universe.bookmark()
            except TooLargeError as error:
                excuse = f"The start was not kept. {error}"
                self._restore = lambda: excuse

    def go_back(self) -> str | None:
        """Go back to the start, or return the reason why that cannot be done."""
        return self._restore() if self._universe.generation != self._generation else None
