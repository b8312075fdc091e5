"""The options that say what a world runs on."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import typer

from gpulife.cli import options
from gpulife.cli.output import say
from gpulife.cli.progress import activity
from gpulife.errors import InputError
from gpulife.system.values import parse_memory, parse_whole

if TYPE_CHECKING:
    from gpulife.backends.selection import Hardware
    from gpulife.universes.recipe import Recipe
    from gpulife.universes.universe import Universe

Threads = Annotated[str | None, typer.Option(metavar="N", help="CPU threads. Default: all usable cores.")]
Device = Annotated[str | None, typer.Option(metavar="N", help="Which GPU, from 0. Default: the first.")]
Algorithm = Annotated[
    str,
    options.choice(
        "auto|dense|tiled|hashlife",
        "dense steps every cell, tiled lets settled areas sleep, and hashlife leaps over what repeats. "
        "auto takes the fastest.",
    ),
]
Memory = Annotated[
    str | None,
    typer.Option(metavar="SIZE", help="The most for HashLife's tables: 2G. Default: half of what is free."),
]


def build(recipe: "Recipe", hardware: "Hardware") -> "Universe":
    from gpulife.distributed.engine import open_across_ranks

    topology = recipe.topology
    if hardware.memory and (why := _why_not_hashlife(recipe, hardware)):
        say(f"--memory has no effect: it is for HashLife, which {why}.")
    with activity(lambda: f"Preparing a {topology} grid" if topology.bounds else f"Preparing the {topology}"):
        return recipe.applied_to(open_across_ranks(topology, recipe.rule, hardware))


def _why_not_hashlife(recipe: "Recipe", hardware: "Hardware") -> str | None:
    from gpulife.rules.rule import LargerRule, TwoStateRule

    if hardware.algorithm == "hashlife":  # it runs, or is refused
        return None
    if recipe.topology.edges != "infinite":
        return "runs only the infinite plane"
    if isinstance(recipe.rule, LargerRule):
        return "runs no Larger than Life rule"
    is_tiled = hardware.algorithm == "tiled" and isinstance(recipe.rule, TwoStateRule)
    return "this algorithm or engine rules out" if is_tiled or hardware.engine in ("cuda", "numpy") else None


@dataclass(frozen=True)
class HardwareOptions:
    engine: Annotated[
        str, options.choice("auto|cuda|cpu|numpy", "auto takes the GPU if it can, except for a small grid.")
    ] = "auto"
    threads: Threads = None
    device: Device = None

    def parsed(
        self, algorithm: str = "auto", has_census: bool = False, memory: str | None = None
    ) -> "Hardware":
        """Return the hardware, and say which options have no effect. A census takes threads on any engine."""
        from gpulife.backends.selection import Hardware

        engine = self.engine.lower()
        if self.device is not None and self.device.lower().startswith(("cuda", "gpu", "cpu")):
            raise InputError("--device is a GPU's number, such as 0. To run on cuda or cpu, use --engine.")
        threads = None if self.threads is None else parse_whole(self.threads, "--threads")
        device = None if self.device is None else parse_whole(self.device, "--device")
        if threads is not None and (engine == "numpy" or (engine == "cuda" and not has_census)):
            say(f"--threads has no effect with --engine {engine}.")
        if device is not None and engine in ("cpu", "numpy"):
            say(f"--device has no effect with --engine {engine}.")
        most_bytes = None if memory is None else parse_memory(memory)
        return Hardware(engine, threads, device, algorithm=algorithm.lower(), memory=most_bytes)
