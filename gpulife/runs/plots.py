"""A time series, and a sweep of densities, as pictures."""

import textwrap
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpulife.analysis.series import Row, columns
from gpulife.analysis.soups import final_figure
from gpulife.errors import InputError, quote_path
from gpulife.system.atomic import atomic_write, check_writable

_FORMATS = (".png", ".svg", ".pdf")
_MOST_ROWS = 1 << 14  # far more than a plot has pixels
_FEW_ROWS = 50
_MOST_STATES = 10  # more lines would share colours
_LARGEST_ON_AN_AXIS, _MOST_DIGITS = 10**12, 24
_TITLE_COLUMNS = 80
_FLAT_BOX = 0.05  # a side that changes by less than this share, as on a full torus, is a level line
_COUNTS = (
    ("population", "Population (cells)", "C0"),
    ("births", "Births\nin one step", "C2"),
    ("deaths", "Deaths\nin one step", "C3"),
)
_LARGEST_IN_A_PLOT = 10**150
_MEANS = {
    "lifetime": "Lifetime (generations)",
    "final_density": "Final density",
    "final_population": "Final population (cells)",
}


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
        self._rows, self._last = list(map(Row.of, rows)), list(map(Row.of, last))
        self._seen, self._spacing = seen, spacing

    def state(self) -> tuple[Any, ...]:
        """Return the arguments that make another like it."""
        return *([row.values for row in rows] for rows in (self._rows, self._last)), self._seen, self._spacing

    def add(self, row: Row) -> None:
        self._last = [row]
        if self._seen % self._spacing == 0:
            self._rows.append(self._last.pop())
        self._seen += 1
        if len(self._rows) > _MOST_ROWS:  # an odd factor keeps both phases of the blinkers
            self._rows, self._spacing = self._rows[::3], 3 * self._spacing

    def until(self, generation: int) -> list[Row]:
        return [row for row in self._rows + self._last if row.generation <= generation]


def plot_series(
    path: Path, rows: Sequence[Row], title: str, area: int | None, stable_at: int | None, log_axes: str | None
) -> None:
    """Plot a run's rows. `area` is that of the grid, if there is one."""
    # An axis has floats, which cannot tell large generations apart, or even hold them.
    first = rows[0].generation if rows and rows[-1].generation > _LARGEST_ON_AN_AXIS else 0
    numbers = [(row.generation - first, *row.values[1:]) for row in rows]
    if any(abs(number) > _LARGEST_IN_A_PLOT for row in numbers for number in row):
        raise InputError(f"Cannot write {quote_path(path)}: a plot cannot show numbers over 1e150.")
    names = columns(states := 1 + len(rows[0].states) if rows else 1)
    series = dict(zip(names, np.array(numbers, float).reshape(-1, len(names)).T, strict=True))
    series["births"][:1] = series["deaths"][:1] = np.nan  # the first row has no step behind it
    # Births and deaths are nearly equal, so in one panel the second would hide the first.
    heights = {"population": 2} | ({"states": 2} if states > 1 else {})
    if _varies(series["births"][1:]) or _varies(series["deaths"][1:]):
        heights |= {"births": 1, "deaths": 1}
    if _varies(series["width"], _FLAT_BOX) or _varies(series["height"], _FLAT_BOX):
        heights["box"] = 1
    figure, panels = _figure(title, heights)
    style = {"linewidth": 1, "marker": "." if len(rows) < _FEW_ROWS else ""}
    for name, label, colour in _COUNTS:
        if name in panels:
            panels[name].plot(series["generation"], series[name], color=colour, **style)
            panels[name].set_ylabel(label)
    for state in range(1, min(states, _MOST_STATES + 1)):
        panels["states"].plot(series["generation"], series[f"state_{state}"], label=f"{state}", **style)
        panels["states"].set_ylabel(
            "Cells in each state" + f",\nup to {_MOST_STATES}" * (states > _MOST_STATES + 1)
        )
        panels["states"].legend(loc="best", ncols=_MOST_STATES // 2)
    if "births" in panels:
        panels["deaths"].sharey(panels["births"])
    if "box" in panels:
        for name, line in (("width", "-"), ("height", "--")):
            panels["box"].plot(series["generation"], series[name], line, label=name, **style)
        panels["box"].set_ylabel("Bounding box\n(cells)")
        panels["box"].legend(loc="best")
    _scale(panels, f"Generations after {_abridged(first)}" if first else "Generation", log_axes)
    top = panels["population"]
    if area:
        scales = (lambda cells: cells / area, lambda share: share * area)
        top.secondary_yaxis("right", functions=scales).set_ylabel("Density")
    if stable_at is not None:
        label = f"settles at {_abridged(stable_at)}"
        top.axvline(stable_at - first, color="grey", linestyle=":", label=label)
        top.legend(loc="best")
    _save(figure, path)


def _varies(values: NDArray[Any], share: float = 0) -> bool:
    return bool(len(values) and np.ptp(values) > share * values.max())


def _abridged(number: int) -> str:
    digits = str(number)
    return (
        f"{number:,}"
        if len(digits) <= _MOST_DIGITS
        else f"{digits[:6]}...{digits[-6:]} ({len(digits)} digits)"
    )


def plot_sweep(
    path: Path, points: Sequence[dict[str, Any]], title: str, on_plane: bool, log_axes: str | None
) -> None:
    """Plot an ensemble's means against the density. The points are those of `Point.as_json`."""
    points = sorted(points, key=lambda point: point["density"])
    means = "lifetime", final_figure(on_plane)
    names = "density", "unsettled", *means, *(f"{name}_error" for name in means)
    column = {name: np.array([point[name] for point in points], float) for name in names}
    is_cut = column["unsettled"] > 0
    # If no soup settled, there are no lifetimes.
    figure, panels = _figure(title, {name: 2 for name in means if not np.isnan(column[name]).all()})
    for name, axes in panels.items():
        axes.set_ylabel(_MEANS[name])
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
    _scale(panels, "Starting density", log_axes)
    _save(figure, path)


def _figure(title: str, heights: dict[str, int]) -> tuple[Any, dict[str, Any]]:
    """Make a column of panels with those names and relative heights."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 2 + 1.25 * sum(heights.values())), dpi=110, layout="constrained")
    figure.suptitle(textwrap.fill(title, _TITLE_COLUMNS), parse_math=False, usetex=False)
    panels = figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=list(heights.values()))
    return figure, dict(zip(heights, panels.flat, strict=True))


def _scale(panels: dict[str, Any], x_label: str, log_axes: str | None) -> None:
    """Set the axes of panels that have been drawn. One with no positive value cannot be logarithmic."""
    *_, bottom = panels.values()
    bottom.set_xlabel(x_label)
    if "x" in (log_axes or "") and any(axes.dataLim.x1 > 0 for axes in panels.values()):
        bottom.set_xscale("log", nonpositive="mask")
    for axes in panels.values():
        axes.grid(alpha=0.3)
        sharing = axes.get_shared_y_axes().get_siblings(axes)
        highest = max(each.dataLim.y1 for each in sharing)
        if "y" in (log_axes or "") and highest > 0:
            axes.set_yscale("log", nonpositive="mask")
        else:
            axes.set_ylim(0, 1.08 * highest if highest > 0 else 1)


def _save(figure: Any, path: Path) -> None:
    with atomic_write(path) as file, warnings.catch_warnings():
        # A pattern's name may be in any script, and the font's boxes already show what it lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure.savefig(file, format=path.suffix.lower()[1:])
