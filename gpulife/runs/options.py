"""What a run is asked to do, and which of those things can go together."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from gpulife.errors import InputError, either, quote, quote_path
from gpulife.runs.reporting import Reporter
from gpulife.system.defaults import DEFAULT_GENERATIONS, DEFAULT_LIMIT, STANDARD_OUTPUT
from gpulife.system.templates import fits_template, names_each_generation

_LOG_AXES = ("x", "y", "xy")


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    generations: int | None = None
    until_stable: bool = False
    census: bool = False
    outputs: tuple[str, ...] = ()
    stats: str | None = None
    plot: str | None = None
    log_axes: str | None = None
    every: int | None = None
    checkpoint: str | None = None
    checkpoint_seconds: float | None = None
    input: str | None = None  # the file that the world is read from, which must not be lost

    @property
    def count(self) -> int:
        usual = DEFAULT_LIMIT if self.until_stable else DEFAULT_GENERATIONS
        return usual if self.generations is None else self.generations

    @property
    def templates(self) -> list[str]:
        """The outputs with `{generation}` in their names."""
        return list(filter(names_each_generation, self.outputs))

    @property
    def final_outputs(self) -> list[str]:
        """The outputs that are saved at the end, but for the checkpoint, which is saved then in any case."""
        names = [name for name in self.outputs if not names_each_generation(name)]
        return [name for name in names if not (self.checkpoint and _are_one_file(name, self.checkpoint))]

    @property
    def is_observed(self) -> bool:
        return self.stats is not None or self.plot is not None or bool(self.templates)

    def check(self, reporter: Reporter) -> None:
        """Refuse options that contradict one another, or that would overwrite one another's files."""
        stats, plot, output, every = map(reporter.name_of, ("stats", "plot", "output", "every"))
        if self.every is not None and not self.is_observed:
            raise InputError(
                f"{every} is for {stats}, {plot}, or an output such as 'frames/{{generation}}.rle'."
            )
        for option, name in ((plot, self.plot), (stats, self.stats)):
            refuse_to_replace(self.input, option, name)
            if name is not None and _fits(name, self.outputs):
                raise InputError(f"{option} and {output} both name {quote_path(name)}.")
        check_log_axes(self.log_axes, self.plot is not None, reporter)
        if self.census and not self.until_stable:
            census, until_stable = map(reporter.name_of, ("census", "until_stable"))
            raise InputError(f"{census} counts what a settled world is made of, so it needs {until_stable}.")
        self._check_checkpoint(reporter)

    def _check_checkpoint(self, reporter: Reporter) -> None:
        checkpoint, interval, output = map(reporter.name_of, ("checkpoint", "checkpoint_every", "output"))
        if (name := self.checkpoint) is None:
            if self.checkpoint_seconds is not None:
                raise InputError(f"{interval} needs {checkpoint}, to name the file.")
            return
        if self.checkpoint_seconds is not None and self.checkpoint_seconds < 0:
            raise InputError(f"{interval} cannot be negative.")
        if self.input is not None and _are_one_file(self.input, name):
            raise InputError(
                f"{quote_path(name)} cannot be both the start and the checkpoint. To pick a run up, repeat "
                "its command. To start another from there, name a new checkpoint."
            )
        if self.input is not None and _fits(self.input, self.outputs):
            raise InputError(
                f"{output} would replace {quote_path(self.input)}, which the run needs "
                "in order to be picked up."
            )
        if _fits(name, self.templates):
            raise InputError(f"{checkpoint} and {output} both name {quote_path(name)}.")
        if self.until_stable and self.templates:
            until_stable, generations = map(reporter.name_of, ("until_stable", "generations"))
            raise InputError(
                f"With {until_stable}, saving each generation takes a second run, which {checkpoint} cannot "
                f"pick up. Find where it settles first, and then give that as {generations}."
            )


def check_log_axes(log_axes: object, has_plot: bool, reporter: Reporter) -> None:
    if log_axes is None:
        return
    option, plot = map(reporter.name_of, ("log_axes", "plot"))
    if not isinstance(log_axes, str) or log_axes not in _LOG_AXES:
        raise InputError(f"{option} must be {either(_LOG_AXES)}, not {quote(log_axes)}.")
    if not has_plot:
        raise InputError(f"{option} needs {plot}, to name the file.")


def refuse_to_replace(pattern: str | None, option: str, output: str | Path | None) -> None:
    """Refuse an output that is the input under any name. Only `-o` may save a world over its own file."""
    if pattern is None or output is None:
        return
    try:
        is_input = os.path.samestat(
            os.fstat(0) if pattern == "-" else Path(pattern).stat(), Path(output).stat()
        )
    except (OSError, ValueError):
        return
    if is_input:
        raise InputError(
            f"{option} would replace {quote_path(output)}, which is the input. Name another file."
        )


def _are_one_file(a: str, b: str) -> bool:
    return os.path.realpath(a) == os.path.realpath(b)


def _fits(name: str, templates: Iterable[str]) -> bool:
    files = (os.path.realpath(each) for each in templates if each != STANDARD_OUTPUT)
    return any(fits_template(os.path.realpath(name), each) for each in files)
