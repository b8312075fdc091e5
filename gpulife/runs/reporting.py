"""How a run tells its user what is going on, and the words for a world."""

import contextlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from gpulife.errors import GpulifeError, InputError, TooLargeError

if TYPE_CHECKING:  # `--help` imports this file
    from gpulife.cells.topology import Topology
    from gpulife.universes.universe import Universe


class Reporter:
    """It shows no progress, and hands failures to a function. The command line has a subclass that prints."""

    def __init__(self, on_failure: Callable[[Exception], None]) -> None:
        self._on_failure, self.has_failed = on_failure, False

    def name_of(self, option: str) -> str:
        """Spell the keyword of `gpulife.run` as this user would have given it."""
        return f"`{option}`"

    def activity(self, describe: Callable[[], str]) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()

    def progress(self, universe: "Universe", generations: int) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()

    def fail(self, error: Exception) -> None:
        self.has_failed = True
        self._on_failure(error)

    def attempt(self, write: Callable[[], None]) -> bool:
        """Tell whether the call worked. One output that fails must not cost the others."""
        try:
            write()
        except (OSError, InputError, MemoryError) as error:
            self.fail(error)
            return False
        return True


def outgrown(generation: int, error: MemoryError) -> TooLargeError:
    figures = f" {error}" if isinstance(error, GpulifeError) else ""
    return TooLargeError(f"Stopped at generation {generation:,}, where the pattern outgrew memory.{figures}")


def facts_of(universe: "Universe") -> dict[str, Any]:
    """Return the keys of a run's JSON that say what was run, and on what."""
    hardware = {
        "engine": universe.engine.name,
        "device": universe.engine.device,
        "algorithm": universe.algorithm,
    }
    return {**hardware, "rule": str(universe.rule), **shape_of(universe.topology), "seed": universe.seed}


def shape_of(topology: "Topology") -> dict[str, Any]:
    """Return the keys of the JSON that describe a topology. An endless side is None."""
    from gpulife.rules.grids import surface_of

    width, height = (axis.length or None for axis in topology.axes)
    return {"edges": topology.edges, "width": width, "height": height, "surface": surface_of(topology)}


def describe_grid(width: int | None, height: int | None, edges: str, surface: str | None) -> str:
    from gpulife.rules.grids import parse_grid

    if edges in ("torus", "dead"):
        return f"{width}x{height} {'torus' if edges == 'torus' else 'with dead edges'}"
    if not (grid := parse_grid(f":{surface or ''}")):
        return "infinite plane"
    return f"{f'{grid} {grid.surface}' if grid.bounds else grid} (:{surface})"


def describe_world(facts: dict[str, Any]) -> str:
    """Describe the world of a result. On the infinite plane, a size is that of a soup."""
    width, height, edges, rule, seed = (facts[key] for key in ("width", "height", "edges", "rule", "seed"))
    soup = f"{width}x{height} on the " if width and edges == "infinite" else ""
    grid = describe_grid(width, height, edges, facts["surface"])
    return f"{soup}{grid}, {rule}{'' if seed is None else f', seed {seed}'}"
