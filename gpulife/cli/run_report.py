"""The result of `gpulife run`: its JSON, and the same in words."""

from typing import TYPE_CHECKING, Any

from gpulife.cli.output import WORLD_KEYS, describe_world, print_table
from gpulife.cli.soup_report import print_census
from gpulife.rates import describe_rate

if TYPE_CHECKING:
    from gpulife.analysis.cycles import Cycle
    from gpulife.world import World


def result_of(world: "World", seconds: float) -> dict[str, Any]:
    box = world.bounding_box
    return {
        "engine": world.engine,
        "device": world.device,
        "rule": world.rule,
        "edges": world.edges,
        "width": world.width,
        "height": world.height,
        "seed": world.seed,
        "generation": world.generation,
        "population": world.population,
        "bounding_box": box._asdict() if box else None,
        "seconds": seconds,
        "cell_updates_per_second": world._space.updates / seconds if world._space.updates else 0.0,
    }


def stability_of(cycle: "Cycle | None") -> dict[str, Any]:
    stable_at, period, displacement = cycle or (None, None, None)
    moves = dict(zip("xy", displacement, strict=True)) if displacement else None
    return {"stable_at": stable_at, "period": period, "displacement": moves}


def print_summary(result: dict[str, Any]) -> None:
    world = describe_world(*(result[key] for key in WORLD_KEYS))
    box, rate = result["bounding_box"], result["cell_updates_per_second"]
    rows: list[tuple[str, ...]] = [
        ("World", world),
        ("Generation", f"{result['generation']:,}"),
        *([("Settled", _describe_settling(result))] if "stable_at" in result else []),
        ("Population", f"{result['population']:,}"),
        ("Bounding box", "{width}x{height} at ({x}, {y})".format(**box) if box else "none"),
        ("Engine", f"{result['engine']} ({result['device']})"),
    ]
    if rate:
        decimals = 3 if result["seconds"] > 0.01 else 6
        rows.append(("Speed", f"{describe_rate(rate)}, for {result['seconds']:,.{decimals}f} s"))
    print_table(rows)
    if result.get("census") is not None:
        print()
        print_census(result["census"])


def _describe_settling(result: dict[str, Any]) -> str:
    if result["stable_at"] is None:
        return "not by this generation"
    if not result["population"]:
        return "yes: it has died out"
    period, moves = f"yes, with period {result['period']:,}", result["displacement"]
    if moves is None:
        return f"{period}, and ships that escape"
    return (
        f"{period}, as a spaceship that moves by ({moves['x']}, {moves['y']})"
        if any(moves.values())
        else period
    )
