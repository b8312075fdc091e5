"""A thread that owns the world: it steps by the clock, and between steps draws frames and takes commands.

Whoever shows the frames never touches the engine, and so never waits for a generation.
"""

import contextlib
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from typing import NamedTuple, Self

from gpulife.analysis.watching import Verdict, Watch
from gpulife.errors import EngineError, InputError, TooLargeError, abridged, notices, shorten
from gpulife.universes.universe import Universe
from gpulife.viewer.clock import FRAME_SECONDS, Clock, Pace
from gpulife.viewer.history import History, Progress
from gpulife.viewer.messages import Messages
from gpulife.viewer.scene import Scene

# What a command returns, or the InputError that it raises, is a message for the user.
Command = Callable[[], str | None]

_SLOW_SECONDS = 0.1
_SILENT_WAIT_SECONDS = 0.5
_STEPPING_PER_COUNT = 30
_LONGEST_RULE = 60


class Figures(NamedTuple):
    """They are all of one moment, so that the population is that generation's."""

    generation: int
    population: int
    generations_per_second: float
    pace: Pace
    paused: bool
    verdict: Verdict | None = None


class _Request(NamedTuple):
    render: Callable[[], None]
    version_in_hand: int | None
    outcome: Future[int]


@dataclass
class _Observer:
    """It looks at the world after each change, unless that would take more than a small share of the time."""

    look: Callable[[], None]
    stepping_per_look: float
    version: int = -1
    not_before: float = 0.0


class Simulation:
    def __init__(
        self,
        universe: Universe,
        scene: Scene,
        wake: Callable[[], None] = lambda: None,
        adopt: Callable[[Universe], None] = lambda universe: None,
    ) -> None:
        """Its thread calls `wake` whenever there is news, and `adopt` if the universe is replaced."""
        self.history, self.scene, self.wake, self._adopt = History(universe), scene, wake, adopt
        self.messages = Messages(wake)
        self.outcomes: list[str] = []  # of saves and the like, to be repeated when the picture has gone
        self._stopping = self._abandoned = self._closing = self._is_wanted = False
        self._clock = _clock_for(universe, scene.interval_for(universe))
        self._paused = scene.paused or scene.generations == 0
        self._run: object = None  # it stands for the stepping since the last start
        self._version = 0  # goes up with each change
        self._render_seconds = self._generation_seconds = self._batch_seconds = 0.0
        self._commands: deque[Command] = deque()
        self._request: _Request | None = None
        self._outdated: tuple[_Request | None, float] = None, 0.0  # and until when it is passed over
        self._thread = threading.Thread(target=self._serve, name="gpulife simulation", daemon=True)
        self._failure: BaseException | None = None
        self._poked, self._ended = threading.Event(), threading.Event()
        self.universe, self._watch, self._has_run = universe, Watch(universe), False
        self._observers = [_Observer(self._count, _STEPPING_PER_COUNT, self._version)]
        universe.stats()  # it may compile, which must not put off the next count
        self._count()

    def __enter__(self) -> Self:
        self.start()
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
            self.abandon()
            self.join()
            raise
        finally:
            for outcome in self.outcomes:
                notices.warning("%s", outcome)
        if not exception[0]:
            self.raise_any_failure()

    def start(self) -> None:
        self._thread.start()

    def abandon(self) -> None:
        """Have the thread end as soon as it can, with no more commands."""
        self._closing = self._abandoned = True
        self._poked.set()

    def join(self) -> None:
        self._ended.wait()

    @contextlib.contextmanager
    def lent(self) -> Iterator[None]:
        """Let the calling thread use the universe. If it makes any change, the history starts again there."""
        taken, returned = threading.Event(), threading.Event()

        def wait() -> None:
            before = self.universe.generation, self.universe.edits
            self._is_wanted = False
            taken.set()
            returned.wait()
            if (self.universe.generation, self.universe.edits) != before:
                self.history.forget()
                self._watch = Watch(self.universe)

        self._is_wanted = True
        self.command(wait)
        try:
            while not taken.wait(_SLOW_SECONDS) and not self._ended.is_set():
                pass
            yield
        finally:
            returned.set()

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
        """Whether a batch of generations keeps a moving camera waiting for its frame."""
        return not self._paused and self._batch_seconds > _SLOW_SECONDS

    @property
    def is_paused(self) -> bool:
        return self._paused

    @property
    def last_generation(self) -> int | None:
        """The generation at which `-g` pauses."""
        count = self.scene.generations
        return None if count is None else self.history.beginning.generation + count

    def command(self, command: Command) -> None:
        self._commands.append(command)
        self._poked.set()

    def observe(self, look: Callable[[], None], stepping_per_look: float) -> None:
        """Have the simulation's thread call `look` after changes, and step so many times as long between."""
        self._observers = [*self._observers, _Observer(look, stepping_per_look)]
        self._poked.set()

    def look_again(self) -> None:
        """Call the observers as soon as they may be, though the world has not changed."""
        for observer in self._observers[1:]:
            observer.version = -1
        self._poked.set()

    def stop_everything(self) -> None:
        """Pause, and give up the saves and other long commands that have been asked for so far."""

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
        return self.messages.text

    def say(self, message: str, lasting: bool = False) -> None:
        self.messages.say(message, lasting)

    # These are for the simulation's own thread.

    def pause(self) -> None:
        self._paused = True

    def start_or_stop(self) -> None:
        self._paused, self._run = not self._paused, None

    def stop_or_step(self) -> None:
        if self._paused:
            self.history.step(1)
        self._paused = True

    def faster(self) -> str:
        self._clock.faster(time.perf_counter())
        return str(self._clock.pace)

    def slower(self) -> str:
        self._clock.slower(time.perf_counter())
        return str(self._clock.pace)

    def set_pace(self, pace: Pace) -> None:
        self._clock.pace = pace
        self._clock.restart(time.perf_counter())

    def undo(self) -> None:
        self._travel(self.history.undo)

    def redo(self) -> None:
        self._travel(self.history.redo)

    def go_to(self, generation: int) -> None:
        self._travel(lambda progress: self.history.go_to(generation, progress))

    def step_back(self) -> None:
        self.go_to(self.universe.generation - 1)

    def reset(self) -> None:
        """Go back to the start. As in Golly, what was drawn before the first step is part of it."""
        self.go_to(self.history.beginning.generation)

    def _travel(self, travel: Callable[[Progress], None]) -> None:
        def progress(last: int) -> bool:
            now = self.history.universe.generation
            return may_go_on(f"Going to generation {abridged(last, ',')}: now at {abridged(now, ',')}")

        self._paused, rule = True, self.universe.rule
        self.say("")  # what it said may be about to be undone
        try:
            with self.long_command() as may_go_on:
                travel(progress)
        except (TooLargeError, EngineError) as error:  # the world is whole, wherever it has got to
            raise InputError(f"It cannot go there. {error}") from None
        if self.history.universe.rule != rule:
            self.announce_rule()

    def announce_rule(self) -> None:
        self.say(f"The rule is now {shorten(str(self.history.universe.rule), _LONGEST_RULE)}")

    @contextlib.contextmanager
    def long_command(self) -> Iterator[Callable[[str], bool]]:
        """Give a function that takes the command's progress in words, and tells whether to go on."""
        silent_until, has_spoken = time.perf_counter() + _SILENT_WAIT_SECONDS, False

        def may_go_on(progress: str) -> bool:
            nonlocal has_spoken
            if time.perf_counter() < silent_until:
                return True
            self.say(f"{progress}. Esc stops", lasting=(has_spoken := True))
            self._note_change()
            self.keep_up()
            return not (self._stopping or self._closing or self._is_wanted)

        try:
            yield may_go_on
        finally:
            if has_spoken:
                self.say("")

    def keep_up(self) -> None:
        """Keep the picture and figures true during a long command."""
        self._observe()
        self._render()

    def await_camera(self) -> None:
        """Hold the cells still until a frame is asked for anew, since the camera is about to move."""
        self._outdated = self._request, time.perf_counter() + _SLOW_SECONDS
        self.wake()

    def _serve(self) -> None:
        try:
            with self.messages.showing_notices():
                while not self._abandoned and (self._commands or not self._closing):
                    self._poked.clear()
                    self._run_commands()
                    if not self._closing:
                        self._take_turn()
        except BaseException as error:
            self._failure = error
            self.wake()
        finally:
            self._ended.set()

    def _take_turn(self) -> None:
        self._observe()
        if self._request is self._outdated[0] and time.perf_counter() < self._outdated[1]:
            self._poked.wait(FRAME_SECONDS)
            return
        self._render()
        if not self._step() and not self._commands:
            self._poked.wait(self._idle_seconds())

    def _run_commands(self) -> None:
        deadline = time.perf_counter() + FRAME_SECONDS
        while self._commands and time.perf_counter() < deadline and not self._abandoned:
            try:
                if message := self._commands[0]():
                    self.say(message)
            except InputError as error:
                self.say(str(error))
            except MemoryError as error:
                self._run_out_of_memory(error)
            self._note_change()
            self._commands.popleft()

    def _note_change(self) -> None:
        self._version += 1
        if (universe := self.history.universe) is not self.universe:
            pace, self._clock = self._clock.pace, _clock_for(universe, 0)
            self.universe, self._watch, self._run = universe, Watch(universe), None
            self.set_pace(Pace(pace.interval))
            self._adopt(universe)
            for observer in self._observers:
                observer.not_before = 0

    def _seconds_to_look(self, observer: _Observer) -> float | None:
        if observer.version == self._version:
            return None
        just_changed = (self._paused, self._clock.pace) != (self.figures.paused, self.figures.pace)
        return 0 if just_changed else max(0, observer.not_before - time.perf_counter())

    def _observe(self) -> None:
        for observer in [each for each in self._observers if self._seconds_to_look(each) == 0]:
            start, observer.version = time.perf_counter(), self._version
            with contextlib.suppress(MemoryError):
                observer.look()
            end = time.perf_counter()
            observer.not_before = end + (end - start) * (2 if self._paused else observer.stepping_per_look)

    def _count(self) -> None:
        stats, rate = self.universe.stats(), 0 if self._paused else self._clock.meter.rate
        has_just_stopped, self._has_run = self._paused and self._has_run, self._has_run and not self._paused
        verdict = self._watch.glimpse(stats, self._generation_seconds, has_just_stopped)
        self.figures = Figures(
            self.universe.generation, stats.population, rate, self._clock.pace, self._paused, verdict
        )
        self.wake()

    def _is_due(self, request: _Request | None) -> bool:
        return bool(request and not request.outcome.done() and request.version_in_hand != self._version)

    def _render(self) -> None:
        request = self._request
        if request and self._is_due(request) and request.outcome.set_running_or_notify_cancel():
            start = time.perf_counter()
            request.render()
            # One slow frame, which may have compiled something, must not lengthen the next batch.
            self._render_seconds = min(time.perf_counter() - start, 2 * self._render_seconds + 0.001)
            request.outcome.set_result(self._version)
            self.wake()

    def _step(self) -> bool:
        if self._paused or not self._request:  # the first generation is seen before it changes
            return False
        universe, clock, last = self.universe, self._clock, self.last_generation
        if not self._run:
            universe.prepare(1)
            clock.restart(time.perf_counter())
            self._run = object()
        generations = clock.due(time.perf_counter())
        if last is not None and universe.generation < last:
            generations = min(generations, last - universe.generation)
        if not generations:
            return False
        first = universe.generation

        def has_news() -> bool:
            return bool(
                self._commands or self._closing or self._is_due(self._request) or universe.generation > first
            )

        try:
            self._batch_seconds = self.history.step(
                generations, self._run, has_news if universe.leaps else None
            )
        except MemoryError as error:
            self._run_out_of_memory(error)
            return True
        end, generations = time.perf_counter(), universe.generation - first
        clock.stepped(generations, end - self._batch_seconds, end, self._render_seconds)
        self._generation_seconds = self._batch_seconds / max(generations, 1)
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
        waits = [self._seconds_to_look(each) for each in self._observers]
        if self._request and not self._paused:
            waits.append(self._clock.seconds_to_wait(time.perf_counter()))
        return min((each for each in waits if each is not None), default=None)


def _clock_for(universe: Universe, interval: float) -> Clock:
    return Clock(interval, universe.engine.depth, time.perf_counter(), universe.leaps)
