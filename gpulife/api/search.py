"""`search`, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from gpulife.analysis.objects.tally import abridged_census
from gpulife.backends.selection import Hardware
from gpulife.errors import InputError, generation_count, quote
from gpulife.formats.records import PathLike
from gpulife.runs.checkpoints import checked_seconds
from gpulife.runs.reporting import Reporter
from gpulife.runs.search import SearchOptions, SearchRun
from gpulife.system.defaults import DEFAULT_RULE, DEFAULT_SYMMETRY
from gpulife.system.signals import Interruptions


@dataclass(frozen=True, kw_only=True)
class SearchResult:
    """What a call of `search` has found.

    Attributes:
        root: The soups' seeds were this text, followed by each number from 0 to `count` - 1.
        symmetry: Catagolue's name for the soups' symmetry.
        rule: The rule, in its canonical spelling.
        count: The number of soups, with those of the earlier runs in the checkpoint.
        seconds: The time spent counting, with that of the earlier runs in the checkpoint.
        census: A dict from each apgcode to how many of it the soups left, commonest first.
        samples: For each of those apgcodes, the seeds of the first three soups that have it.
        engine: The engine that ran.
        device: A description of its hardware.
    """

    root: str
    symmetry: str
    rule: str
    count: int
    seconds: float
    census: dict[str, int]
    samples: dict[str, list[str]]
    engine: str
    device: str

    def __repr__(self) -> str:
        soups = f"{self.count:,} {self.symmetry} soups of {self.rule}"
        return f"<SearchResult: {soups}, root {self.root!r}, census {abridged_census(self.census)}>"


def search(
    count: int,
    *,
    symmetry: str = DEFAULT_SYMMETRY,
    root: str | None = None,
    rule: str = DEFAULT_RULE,
    output: PathLike | None = None,
    checkpoint: PathLike | None = None,
    checkpoint_every: float | None = None,
    on_find: Callable[[str, str], object] | None = None,
    engine: str = "auto",
    threads: int | None = None,
    device: int | None = None,
) -> SearchResult:
    """Count the objects that Catagolue's soups leave on the infinite plane, and return a `SearchResult`.

    The census depends on neither the engine nor the threads. After Ctrl-C or an error, the files are written
    for the soups that are done, and then the exception is raised.

    Args:
        count: How many soups to run.
        symmetry: One of Catagolue's, such as "C1" or "D4_+4".
        root: The seeds are this followed by 0, 1, 2 and so on. The default is the checkpoint's, or a new one.
        rule: Any two-state rule on 3x3 cells, without a grid.
        output: A `.csv` file for the census.
        checkpoint: A `.json` file that the search saves itself to. If it exists, the search picks up from
            there, and `count` includes the soups that it holds.
        checkpoint_every: The seconds between checkpoints. The default is 300.
        on_find: A function that is called with the apgcode and the seed when a rare object is first found.
        engine, threads, device: These are as in `World`.
    """
    if on_find is not None and not callable(on_find):
        raise InputError(f"on_find must be a function of an apgcode and a seed, not {quote(on_find)}.")
    options = SearchOptions(
        count=generation_count(count, "number of soups", low=1),
        symmetry=symmetry,
        root=root,
        rule=rule,
        output=None if output is None else Path(output),
        checkpoint=None if checkpoint is None else Path(checkpoint),
        checkpoint_seconds=checked_seconds(checkpoint_every),
        hardware=Hardware(engine, threads, device),
    )
    errors = list[Exception]()
    run = SearchRun(options, Reporter(errors.append))
    with run.opened(), Interruptions(heeds_warnings=checkpoint is not None, ends_process=False) as signals:
        try:
            run.count(on_find or (lambda code, seed: None), signals)
        finally:
            run.write_files()
    signals.pass_on()
    if errors:
        raise errors[0]
    return SearchResult(**run.result())
