"""A time series, and a sweep of densities, as pictures."""

import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gpulife.analysis.series import Row
from gpulife.analysis.soups import final_figure
from gpulife.errors import InputError, quote_path
from gpulife.system.atomic import atomic_write, check_writable

_FORMATS = (".png", ".svg", ".pdf")
_MOST_ROWS = 1 << 14  # far more than a plot has pixels
_FEW_ROWS = 50
_LARGEST_ON_AN_AXIS, _MOST_DIGITS = 10**12, 24
_TITLE_COLUMNS = 80


def check_plot(path: Path) -> None:
    if path.suffix.lower() not in _FORMATS:
        raise InputError(
            f"Cannot tell a plot's format from the name {quote_path(path)}. End it in .png, .svg or .pdf."
        )
    check_writable(path)


class Sample:
    """Evenly spaced rows of a series, and its last, in memory that does not grow."""

    def __init__(
        self, rows: Iterable[Any] = (), last: Iterable[Any] = (), seen: int = 0, spacing: int = 1
    ) -> None:
        self._rows, self._last = list(map(Row._make, rows)), list(map(Row._make, last))
        self._seen, self._spacing = seen, spacing

    def state(self) -> tuple[Any, ...]:
        """Return the arguments that make another like it."""
        return self._rows, self._last, self._seen, self._spacing

    def add(self, row: Row) -> None:
        self._last = [row]
        if self._seen % self._spacing == 0:
            self._rows.append(self._last.pop())
        self._seen += 1
        if len(self._rows) > _MOST_ROWS:  # an odd factor keeps both phases of the blinkers
            self._rows, self._spacing = self._rows[::3], 3 * self._spacing

    def until(self, generation: int) -> list[Row]:
        return [row for row in self._rows + self._last if row.generation <= generation]


def plot_series(path: Path, rows: Sequence[Row], title: str, area: int | None, stable_at: int | None) -> None:
    """Plot a run's rows. `area` is that of the grid, if there is one."""
    figure, (top, middle, bottom) = _figure(title, 3)
    # An axis has floats, which cannot tell large generations apart, or even hold them.
    first = rows[0].generation if rows and rows[-1].generation > _LARGEST_ON_AN_AXIS else 0
    table = np.array([(row.generation - first, *row[1:]) for row in rows], float)
    series = dict(zip(Row._fields, table.reshape(-1, len(Row._fields)).T, strict=True))
    style = {"linewidth": 1, "marker": "." if len(rows) < _FEW_ROWS else ""}
    top.plot(series["generation"], series["population"], **style)
    top.set_ylabel("Population (cells)")
    if area:
        scales = (lambda cells: cells / area, lambda share: share * area)
        top.secondary_yaxis("right", functions=scales).set_ylabel("Density")
    for name in ("births", "deaths"):  # the first row has no step behind it
        middle.plot(series["generation"][1:], series[name][1:], label=name, alpha=0.8, **style)
    middle.set_ylabel("Cells in one step")
    for name, line in (("width", "-"), ("height", "--")):
        bottom.plot(series["generation"], series[name], line, label=name, **style)
    bottom.set(
        xlabel=f"Generations after {_abridged(first)}" if first else "Generation",
        ylabel="Bounding box (cells)",
    )
    if stable_at is not None:
        top.axvline(
            stable_at - first, color="grey", linestyle=":", label=f"settles at {_abridged(stable_at)}"
        )
        top.legend(loc="best")
    for axes in (middle, bottom):
        axes.legend(loc="best")
    _save(figure, path)


def _abridged(number: int) -> str:
    digits = str(number)
    return (
        f"{number:,}"
        if len(digits) <= _MOST_DIGITS
        else f"{digits[:6]}...{digits[-6:]} ({len(digits)} digits)"
    )


def plot_sweep(path: Path, points: Sequence[dict[str, Any]], title: str, on_plane: bool) -> None:
    """Plot an ensemble's means against the density. The points are those of `Point.as_json`."""
    figure, panels = _figure(title, 2)
    points = sorted(points, key=lambda point: point["density"])
    means = "lifetime", final_figure(on_plane)
    names = "density", "unsettled", *means, *(f"{name}_error" for name in means)
    column = {name: np.array([point[name] for point in points], float) for name in names}
    is_cut = column["unsettled"] > 0
    for axes, name in zip(panels, means, strict=True):
        label = "mean and its standard error"
        axes.errorbar(
            column["density"], column[name], column[f"{name}_error"], fmt=".-", capsize=3, label=label
        )
        if is_cut.any():
            fate = "left out" if name == "lifetime" else "counted there"
            label = f"{column['unsettled'].sum():,.0f} soups reached the limit, and are {fate}"
            axes.plot(
                column["density"][is_cut],
                column[name][is_cut],
                "rs",
                fillstyle="none",
                markersize=9,
                label=label,
            )
        axes.legend(loc="best")
    panels[0].set_ylabel("Lifetime (generations)")
    panels[1].set(
        xlabel="Starting density", ylabel="Final population (cells)" if on_plane else "Final density"
    )
    _save(figure, path)


def _figure(title: str, panels: int) -> tuple[Any, Any]:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 7), dpi=110, layout="constrained")
    figure.suptitle(textwrap.fill(title, _TITLE_COLUMNS), parse_math=False)
    return figure, figure.subplots(panels, sharex=True)


def _save(figure: Any, path: Path) -> None:
    for axes in figure.axes:
        highest = axes.get_ylim()[1]
        axes.set_ylim(0, 1.05 * highest)
        axes.grid(alpha=0.3)
    with atomic_write(path) as file:
        figure.savefig(file, format=path.suffix.lower()[1:])
