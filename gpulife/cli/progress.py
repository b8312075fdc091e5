"""A line on standard error that shows what is going on, if that is a terminal."""

import contextlib
import math
import sys
import time
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import TYPE_CHECKING

from gpulife.cli.output import describe_error, say
from gpulife.distributed.launch import launch, launcher_has_a_terminal
from gpulife.errors import abridged
from gpulife.runs.reporting import Reporter
from gpulife.system.timing import describe_rate

if TYPE_CHECKING:
    from rich.console import RenderableType

    from gpulife.universes.universe import Universe

_QUIET_SECONDS = 0.3  # anything quicker shows nothing
_YEAR = 365 * 86400
_ROOM_FOR_CTRL_C = 4  # the terminal's echo of it must not wrap the line, or the line is never erased


@contextlib.contextmanager
def _live_line(draw: Callable[[float, int], "RenderableType"]) -> Iterator[None]:
    """Call `draw(seconds, columns)` from another thread, so the work is never cut up for its sake."""
    is_relayed = bool(launch()) and launcher_has_a_terminal()
    if not sys.stderr.isatty() and not is_relayed:
        yield
        return
    from rich.console import Console
    from rich.live import Live

    # With soft wrapping, a notice that is printed meanwhile can be copied as one line.
    console = Console(stderr=True, force_terminal=is_relayed or None, soft_wrap=True)
    start = time.perf_counter()

    def line() -> "RenderableType":
        seconds = time.perf_counter() - start
        return "" if seconds < _QUIET_SECONDS else draw(seconds, console.width - _ROOM_FOR_CTRL_C)

    with Live(get_renderable=line, console=console, transient=True, redirect_stdout=False):
        yield


def activity(describe: Callable[[], str]) -> contextlib.AbstractContextManager[None]:
    """Show a line for work whose length is not known."""

    def draw(seconds: float, columns: int) -> "RenderableType":
        from rich.text import Text

        return Text(f"{describe()} ({seconds:.0f} s)"[:columns])

    return _live_line(draw)


def counting_bar(
    count_done: Callable[[], int],
    total: int,
    count_work: Callable[[], int],
    unit: str = "cell updates",
    is_leaping: Callable[[], bool] = lambda: False,
) -> contextlib.AbstractContextManager[None]:
    def draw(seconds: float, columns: int) -> "RenderableType":
        from rich.progress_bar import ProgressBar
        from rich.table import Table

        done = count_done()
        text, share = f"{abridged(done, ',')}/{abridged(total, ',')}", done / total if total else 1.0
        if done and is_leaping():  # its pace says nothing of the time left, and its doublings are the measure
            text, share = f"{text}  HashLife, {seconds:.0f} s", math.log(done + 1) / math.log(total + 1)
        elif done:
            rate = count_work() / seconds
            left = round(seconds * min((total - done) * 1000 // done, 1000 * _YEAR**2) / 1000)
            time_left = f"{timedelta(seconds=left)} left" if left < _YEAR else "over a year left"
            text += f"  {describe_rate(rate, unit)}  {time_left}"
            if len(text) > columns - 10:
                text = f"{share:.0%}  {rate:.2g} {unit.replace(' update', '')}/s  {time_left}"
        bar = ProgressBar(total=1, completed=share, width=max(1, min(30, columns - len(text) - 1)))
        row = Table.grid(padding=(0, 1))
        row.add_row(bar, text[: columns - 2])
        return row

    return _live_line(draw)


class TerminalReporter(Reporter):
    """It prints failures as they come, shows progress, and spells options as flags."""

    def __init__(self) -> None:
        super().__init__(lambda error: say(describe_error(error)))

    def name_of(self, option: str) -> str:
        return {"output": "-o", "generations": "-g"}.get(option, f"--{option.replace('_', '-')}")

    def activity(self, describe: Callable[[], str]) -> contextlib.AbstractContextManager[None]:
        return activity(describe)

    def progress(self, universe: "Universe", generations: int) -> contextlib.AbstractContextManager[None]:
        first, updates_before = universe.generation, universe.updates
        return counting_bar(
            lambda: min(universe.progress - first, generations),
            generations,
            lambda: universe.updates - updates_before,
            is_leaping=lambda: universe.algorithm == "hashlife",
        )
