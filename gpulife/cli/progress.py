"""A progress bar on standard error, if that is a terminal."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from datetime import timedelta

from gpulife.cli.output import describe_rate

_QUIET_SECONDS = 0.3  # a run shorter than this shows no bar
_YEAR = 365 * 86400


@contextlib.contextmanager
def progress_bar(generations_done: Callable[[], int], generations: int, cells: int) -> Iterator[None]:
    """The bar polls from its own thread, so the run is never cut into pieces for its sake."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console, RenderableType
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.table import Table

    start = time.perf_counter()

    def draw() -> RenderableType:
        done, seconds = generations_done(), time.perf_counter() - start
        if seconds < _QUIET_SECONDS:
            return ""
        text = f"{done:,}/{generations:,}"
        if done:
            left = round(seconds * (generations - done) / done)
            text += f"  {describe_rate(done * cells / seconds)}  "
            text += f"{timedelta(seconds=left)} left" if left < _YEAR else "over a year left"
        row = Table.grid(padding=(0, 1))
        row.add_column(max_width=30)
        row.add_column(no_wrap=True)
        row.add_row(ProgressBar(total=generations, completed=done), text)
        return row

    with Live(get_renderable=draw, console=Console(stderr=True), transient=True, redirect_stdout=False):
        yield
