"""What the plots show, read from their figures."""

from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest

import gpulife
from gpulife.runs import plots
from tests.command import invoke

NUMPY = "--engine numpy --plot p.svg"


@pytest.fixture
def figures():
    """Keep each figure instead of drawing it, which is most of a plot's time."""
    kept = []
    with patch.object(plots, "_save", lambda figure, path: kept.append(figure)):
        yield kept


def labels(figure):
    return [axes.get_ylabel().split()[0] for axes in figure.axes]


def scales(figure):
    return {(axes.get_xscale(), axes.get_yscale()) for axes in figure.axes}


@pytest.mark.slow
def test_panels_that_say_nothing_are_left_out(figures):
    for start in ("acorn", "--size 64 --seed 1", "glider"):
        assert invoke(f"run {start} -g 12 {NUMPY}").exit_code == 0
    assert invoke(f"soups --count 2 --seed 1 -g 3 {NUMPY}").exit_code == 0
    assert list(map(labels, figures)) == [
        ["Population", "Births", "Deaths", "Bounding"],
        ["Population", "Births", "Deaths"],
        ["Population"],
        ["Final"],
    ]
    assert [figure.get_suptitle()[:12] for figure in figures[:2]] == ["acorn: infin", "64x64 torus,"]
    series, (_, births, deaths) = gpulife.observe(gpulife.load("acorn"), 12), figures[0].axes[:3]
    for axes, name in ((births, "births"), (deaths, "deaths")):
        np.testing.assert_array_equal(axes.lines[0].get_ydata(), [np.nan, *series[name][1:]])
        assert axes.get_ylim() == (0, 1.08 * max(series["births"].max(), series["deaths"].max()))


@pytest.mark.slow
def test_log_axes_on_request(figures):
    assert invoke(f"run acorn -g 3 {NUMPY} --log-axes x").exit_code == 0
    gpulife.run(gpulife.load("acorn", engine="numpy"), 3, plot="p.png", log_axes="y")
    sweep = {"width": 6, "height": 6, "density": [0.3, 0.5], "seed": 1, "limit": 30}
    assert (
        invoke(f"soups --count 3 --size 6 --density .3,.5 --seed 1 -g 30 {NUMPY} --log-axes xy").exit_code
        == 0
    )
    gpulife.soups(3, **sweep, engine="numpy", plot="p.png")
    kinds = ("log", "linear"), ("linear", "log"), ("log", "log"), ("linear", "linear")
    assert list(map(scales, figures)) == [{kind} for kind in kinds]
    command, python = ([axes.lines[0].get_xydata().tolist() for axes in each.axes] for each in figures[2:])
    assert command == python


def test_log_axes_are_checked_first():
    world = gpulife.load("glider", engine="numpy")
    with pytest.raises(ValueError, match="`log_axes` must be x, y or xy"):
        gpulife.run(world, 1, plot="p.png", log_axes=True)
    with pytest.raises(ValueError, match="`log_axes` needs `plot`"):
        gpulife.soups(1, log_axes="x")
    for command in ("run", "soups"):
        result = invoke(f"{command} --log-axes x")
        assert (result.exit_code, result.stderr) == (2, "Error: --log-axes needs --plot, to name the file.\n")
    assert world.generation == 0


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "command",
    [
        *("run glider -g 0", "run --size 8 --density 0 -g 3", "run block --until-stable"),
        *("run diehard --until-stable", "soups --count 1 --size 4 --density 0"),
    ],
)
def test_log_axes_with_zeros(command):
    result = invoke(f"{command} {NUMPY} --log-axes xy")
    assert (result.exit_code, result.stderr) == (0, "")


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("header", "name"), [("#N $\\frac{$ <b> \u9ad8\n", "$\\frac{$ &lt;b&gt; \u9ad8"), ("", "a$_$.rle")]
)
def test_the_title_has_the_pattern_s_name_or_its_file_s_as_text(header, name):
    Path("a$_$.rle").write_text(f"{header}x = 3, y = 1\n3o!", "utf-8")
    gpulife.run(gpulife.load("a$_$.rle", engine="numpy"), 2, plot="p.svg")
    assert f"{name}: infinite plane" in Path("p.svg").read_text("utf-8")
