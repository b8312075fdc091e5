"""The options that name the files of `gpulife run`, and which of them can go together."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import typer

from gpulife.cli.advice import about_output
from gpulife.cli.values import parse_count, parse_interval
from gpulife.cli.world_options import refuse_to_replace
from gpulife.errors import InputError, quote_path
from gpulife.system.templates import fits_template, names_each_generation

if TYPE_CHECKING:
    from gpulife.runs.checkpoints import Checkpoint
    from gpulife.runs.outputs import Observations


@dataclass(frozen=True)
class FileOptions:
    output: Annotated[
        list[str] | None,
        typer.Option(
            "-o",
            "--output",
            metavar="FILE",
            help="Save as .rle, .cells, .lif, .mc, .csv (each also .gz), .npy, .png or .h5. May be repeated. "
            "With {generation} in the name, save as it goes.",
        ),
    ] = None
    stats: Annotated[
        str | None,
        typer.Option(metavar="FILE.csv", help="Population, births, deaths and bounding box, as it goes."),
    ] = None
    plot: Annotated[str | None, typer.Option(metavar="FILE.png", help="A plot of the same.")] = None
    every: Annotated[
        str | None, typer.Option(metavar="N", help="Generations between rows, and between files. Default: 1.")
    ] = None
    checkpoint: Annotated[
        str | None,
        typer.Option(
            metavar="FILE.h5", help="Save as it goes. The same command, run again, picks up from there."
        ),
    ] = None
    checkpoint_every: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Between checkpoints: 90s, 10m, 1h. Default: 5m, or more if huge."),
    ] = None

    def final_outputs(self) -> list[str]:
        """Those saved at the end, but for the checkpoint, which is saved then in any case."""
        for advice in filter(None, map(about_output, self.output or [])):
            raise InputError(advice)
        names = [name for name in self.output or [] if not names_each_generation(name)]
        return [name for name in names if not (self.checkpoint and _are_one_file(name, self.checkpoint))]

    def observations(self, pattern: str | None) -> "Observations | None":
        templates = list(filter(names_each_generation, self.output or []))
        if self.stats is None and self.plot is None and not templates:
            if self.every is not None:
                raise InputError(
                    "--every is for --stats, --plot, or an output such as 'frames/{generation}.rle'."
                )
            return None
        from gpulife.runs.outputs import Observations

        for option, name in (("--plot", self.plot), ("--stats", self.stats)):
            refuse_to_replace(pattern, option, name)
            if name is not None and self._may_write(name):
                raise InputError(f"{option} and -o both name {quote_path(name)}.")
        every = 1 if self.every is None else parse_count(self.every, "--every", least=1)
        return Observations(self.stats, self.plot, templates, every, pattern)

    def saver(
        self, pattern: str | None, until_stable: bool, observations: "Observations | None"
    ) -> "Checkpoint | None":
        name, interval = self.checkpoint, self.checkpoint_every
        if name is None:
            if interval is not None:
                raise InputError("--checkpoint-every needs --checkpoint, to name the file.")
            return None
        from gpulife.runs.checkpoints import Checkpoint

        templates = observations.templates if observations else []
        if pattern is not None and _are_one_file(pattern, name):
            raise InputError(
                f"{quote_path(name)} cannot be both the start and the checkpoint. To pick a run up, repeat "
                "its command. To start another from there, name a new checkpoint."
            )
        if pattern is not None and self._may_write(pattern):
            raise InputError(
                f"-o would replace {quote_path(pattern)}, which the run needs in order to be picked up."
            )
        if any(_fits(name, template) for template in templates):
            raise InputError(f"--checkpoint and -o both name {quote_path(name)}.")
        if until_stable and templates:
            raise InputError(
                "With --until-stable, saving each generation takes a second run, which --checkpoint cannot "
                "pick up. Find where it settles first, and then give that as -g."
            )
        seconds = None if interval is None else parse_interval(interval, "--checkpoint-every", "90s or 10m")
        return Checkpoint(name, seconds, until_stable, observations)

    def _may_write(self, name: str) -> bool:
        return any(_fits(name, output) for output in self.output or [])


def _are_one_file(a: str, b: str) -> bool:
    return os.path.realpath(a) == os.path.realpath(b)


def _fits(name: str, template: str) -> bool:
    return fits_template(os.path.realpath(name), os.path.realpath(template))
