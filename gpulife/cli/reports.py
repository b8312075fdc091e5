"""The results of `gpulife run` and `gpulife soups`, as JSON and in words."""

import math
from typing import TYPE_CHECKING, Any

from gpulife.cli.output import print_table
from gpulife.runs.reporting import describe_world, facts_of
from gpulife.system.timing import describe_rate

if TYPE_CHECKING:
    from gpulife.runs.options import RunOptions
    from gpulife.runs.run import RunOutcome
    from gpulife.universes.universe import Universe

_MOST_STATES = 8


def result_of(universe: "Universe", outcome: "RunOutcome", options: "RunOptions") -> dict[str, Any]:
    result = facts_of(universe) | {
        "generation": universe.generation,
        "population": outcome.population,
        "states": outcome.states,
        "bounding_box": outcome.box and outcome.box._asdict(),
        "seconds": outcome.seconds,
        "cell_updates_per_second": outcome.updates / outcome.seconds if outcome.updates else 0.0,
    }
    if options.until_stable:
        stable_at, period, displacement = outcome.cycle or (None, None, None)
        moves = dict(zip("xy", displacement, strict=True)) if displacement else None
        result |= {"stable_at": stable_at, "period": period, "displacement": moves}
    return result | ({"census": outcome.census} if options.census else {})


def print_summary(result: dict[str, Any]) -> None:
    world = describe_world(result)
    box, rate = result["bounding_box"], result["cell_updates_per_second"]
    rows: list[tuple[str, ...]] = [
        ("World", world),
        ("Generation", f"{result['generation']:,}"),
        *([("Settled", _describe_settling(result))] if "stable_at" in result else []),
        ("Population", f"{result['population']:,}"),
        *([("By state", _describe_states(result["states"]))] if len(result["states"]) > 1 else []),
        ("Bounding box", "{width}x{height} at ({x}, {y})".format(**box) if box else "none"),
        ("Engine", f"{result['engine']} ({result['device']})"),
        ("Algorithm", result["algorithm"]),
    ]
    decimals = 3 if result["seconds"] > 0.01 else 6
    if rate and result["algorithm"] == "hashlife":  # which is fast by the cells that it does not update
        rows.append(("Time", f"{result['seconds']:,.{decimals}f} s"))
    elif rate:
        rows.append(("Speed", f"{describe_rate(rate)}, for {result['seconds']:,.{decimals}f} s"))
    print_table(rows)
    if result.get("census") is not None:
        print()
        print_census(result["census"])


def _describe_states(counts: dict[int, int]) -> str:
    present = [f"{count:,} in {state}" for state, count in counts.items() if count]
    more = len(present) - _MOST_STATES
    return (", ".join(present[:_MOST_STATES]) or "none") + f", and {more} more in --json" * (more > 0)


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


def print_report(result: dict[str, Any]) -> None:
    from gpulife.analysis.soups import final_figure

    world = describe_world(result)
    rows: list[tuple[str, ...]] = [
        ("World", world),
        ("Soups", f"{result['count']:,}"),
        ("Unsettled", f"{result['unsettled']:,}, at the limit of {result['limit']:,} generations"),
        ("Engine", f"{result['engine']} ({result['device']})"),
    ]
    if not result["count"]:
        return print_table(rows)
    rates = [describe_rate(result["count"] / result["seconds"], "soups")]
    rates += [describe_rate(rate)] if (rate := result["cell_updates_per_second"]) else []
    print_table([*rows, ("Speed", f"{', '.join(rates)}, for {result['seconds']:,.3f} s")])
    print()
    final = final_figure(on_plane=result["edges"] == "infinite")
    heading = (
        "Density",
        "Soups",
        "Unsettled",
        "Lifetime",
        final.replace("final_", "Final "),
        "Longest",
        "Its seed",
    )
    print_table([heading, *(_density_row(point, final) for point in result["densities"])])
    if "census" in result:
        print()
        many = len(result["densities"]) > 1
        seeds = {
            code: f"{find['seed']}" + f" at {find['density']}" * many
            for code, find in result["finds"].items()
        }
        print_census(result["census"], seeds)
        if result["unsettled"]:
            print(f"The census leaves out the soups that did not settle: {result['unsettled']:,}.")
    return None


def _density_row(point: dict[str, Any], final: str) -> tuple[str, ...]:
    means = (_with_error(point[name], point[f"{name}_error"]) for name in ("lifetime", final))
    longest = (f"{best['stable_at']:,}", str(best["seed"])) if (best := point["longest"]) else ("-", "-")
    return repr(point["density"]), f"{point['count']:,}", f"{point['unsettled']:,}", *means, *longest


def _with_error(mean: float | None, error: float | None) -> str:
    if mean is None or not error:
        return "-" if mean is None else f"{mean:,.6g}"
    decimals = max(0, 1 - math.floor(math.log10(error)))
    return f"{mean:,.{decimals}f} +/- {error:,.{decimals}f}"


def print_census(counts: dict[str, int], seeds: dict[str, str] | None = None) -> None:
    """Print a table of objects. The apgcode comes last, since it can be long."""
    from gpulife.analysis.objects.common_names import COMMON_NAMES

    if not counts:
        return print("No objects were found.")
    total = sum(counts.values())
    rows = [("Count", "One in", "Name", *(["First seed"] if seeds else []), "apgcode")]
    for code, count in counts.items():
        one_in = f"{float(f'{total / count:.3g}'):,.12g}"
        rows.append(
            (f"{count:,}", one_in, COMMON_NAMES.get(code, ""), *([seeds[code]] if seeds else []), code)
        )
    return print_table(rows)
