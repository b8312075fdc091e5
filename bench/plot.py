"""Draw a run's results. It reads the JSON, so a machine without matplotlib can leave this to another.

python -m bench.plot RESULTS.json
"""

import argparse
import json
import statistics
import sys
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bench.timing.limits import CELLS_PER_BYTE_MOVED
from bench.timing.requirements import MissingError, optional_module
from bench.timing.samples import Samples
from gpulife.errors import GpulifeError, shorten
from gpulife.system.atomic import atomic_write

Row = dict[str, Any]

_RATE = "cell_updates_per_second"
_COLOURS = {
    "gpulife cpu": "#0072B2",
    "gpulife cuda": "#009E73",
    "gpulife numpy": "#BBBBBB",
    "packed C": "#D55E00",
    "packed kernel": "#7A3E9D",
    "numba stencil": "#E69F00",
    "byte kernel": "#CC79A7",
    "numpy roll": "#888888",
    "CuPy roll": "#56B4E9",
    "bgolly unbounded": "#8C564B",
    "bgolly torus": "#C9A227",
}


def draw(run: dict[str, Any], path: Path) -> None:
    figure = optional_module("matplotlib.figure").Figure(figsize=(13, 11), layout="constrained")
    machine, sweeps = run["machine"], _grouped(run["results"], lambda row: row["sweep"])
    gpu = f", {machine['gpu']['name']}" if machine["gpu"] else ""
    cores = f"{machine['cores']} core{'s' * (machine['cores'] > 1)}"
    title = f"gpulife on {machine['processor']}, {cores}{gpu}: medians and ranges"
    figure.suptitle(title, parse_math=False)
    (sizes, singles), (variants, threads) = figure.subplots(2, 2, height_ratios=(4, 3))
    singles.sharey(sizes)
    _by_size(sizes, sweeps["size"], "Life on a torus")
    _limits(sizes, sweeps["size"], run["bandwidth"])
    _by_size(singles, sweeps["one generation a call"], "One generation a call")
    _variants(variants, sweeps["rule"] + sweeps["edges"])
    _threads(threads, sweeps["threads"])
    for axes in figure.axes:
        if not axes.has_data():
            axes.set_visible(False)
        elif axes.get_legend_handles_labels()[0]:
            axes.legend(
                fontsize=8,
                handlelength=3.5,
                ncols=3,
                loc="upper center",
                bbox_to_anchor=(0.5, -0.11 if axes in (sizes, singles) else -0.15),
            )
    with atomic_write(path) as file:
        figure.savefig(file, format="png", dpi=100)


def _grouped(rows: list[Row], key: Callable[[Row], Any]) -> dict[Any, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups


def _rates(rows: list[Row], unit: float = 1) -> tuple[list[float], list[list[float]]]:
    """Return the medians, and how far each range reaches below and above its median."""
    rates = [row[_RATE] for row in rows]
    reach = [[abs(rate[end] - rate["median"]) / unit for rate in rates] for end in ("low", "high")]
    return [rate["median"] / unit for rate in rates], reach


def _by_size(axes: Any, rows: list[Row], title: str) -> None:
    for (name, threads), line in _grouped(rows, lambda row: (row["contender"], row["threads"])).items():
        line.sort(key=lambda row: row["width"])
        axes.errorbar(
            [row["width"] for row in line],
            *_rates(line),
            label=name + f", {threads} threads" * (threads > 1),
            color=_COLOURS.get(name, "black"),
            marker="s" if threads > 1 else "o",
            markersize=4,
            linestyle="--" if threads > 1 else "-",
            capsize=2,
        )
    axes.set(title=title, xlabel="Side of the grid", ylabel="Cell updates/s", yscale="log")
    axes.set_xscale("log", base=2)
    sides = sorted({row["width"] for row in rows})
    axes.set_xticks(sides, [f"{side // 1024}k" if side >= 1024 else str(side) for side in sides])
    axes.grid(alpha=0.3)


def _limits(axes: Any, rows: list[Row], bandwidths: list[Row]) -> None:
    alone = _grouped([row for row in rows if row["threads"] == 1], lambda row: row["hardware"])
    for bandwidth in bandwidths:
        if bandwidth["threads"] == 1 and (found := alone[bandwidth["hardware"]]):
            where, colour = ("GPU", "#009E73") if bandwidth["hardware"] == "gpu" else ("one core", "#444444")
            gates = statistics.median(row["gate_limit"]["median"] for row in found)
            memory = CELLS_PER_BYTE_MOVED * bandwidth["bytes_per_second"]["median"]
            axes.axhline(gates, color=colour, linestyle=":", label=f"gate limit, {where}")
            axes.axhline(memory, color=colour, linestyle="-.", linewidth=0.8, label=f"memory limit, {where}")


def shares_of_life(rows: list[Row]) -> tuple[list[str], list[float]]:
    """Name each rule or kind of edge, and give its rate as a percentage of Life's in the same trial."""
    names, shares = [], []
    for first, *others in _grouped(rows, lambda row: (row["sweep"], row["hardware"], row["height"])).values():
        for row in others:
            change = (
                shorten(row["rule"], 16)
                if row["sweep"] == "rule"
                else f"{row['width']}x{row['height']} {row['edges']}"
            )
            names.append(f"{row['hardware']}: {change}")
            shares.append(100 * Samples.from_summary(row[_RATE]).over(Samples.from_summary(first[_RATE])))
    return names, shares


def _variants(axes: Any, rows: list[Row]) -> None:
    names, shares = shares_of_life(rows)
    if names:
        axes.bar_label(axes.barh(names, shares, color=_COLOURS["gpulife cpu"]), fmt=" %.0f%%", fontsize=8)
        axes.set(
            title="Rules and edges",
            xlabel="% of Life on the aligned torus",
            xlim=(0, 1.15 * max(100, *shares)),
        )
        axes.invert_yaxis()


def _threads(axes: Any, rows: list[Row]) -> None:
    if rows:
        counts, (rates, reach) = [row["threads"] for row in rows], _rates(rows, 1e9)
        axes.errorbar(
            counts, rates, reach, marker="o", capsize=2, color=_COLOURS["gpulife cpu"], label="measured"
        )
        axes.plot(counts, [rates[0] * count for count in counts], ":", color="#444444", label="in proportion")
        size = f"{rows[0]['width']}x{rows[0]['height']}"
        axes.set(title=f"Threads, on {size}", xlabel="Threads", ylabel="1e9 cell updates/s", xticks=counts)
        axes.set_ylim(bottom=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    path = parser.parse_args().results
    try:
        draw(json.loads(path.read_text()), path.with_suffix(".png"))
    except (OSError, MissingError, GpulifeError) as error:
        sys.exit(str(error))
    except (ValueError, KeyError, TypeError):
        sys.exit(f"{path} is not a results.json written by `python -m bench`.")
    print(f"Wrote {path.with_suffix('.png')}")


if __name__ == "__main__":
    main()
