"""The oracle's own oracles: bgolly, and published values."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpulife
from gpulife.patterns.catalogue import CATALOGUE
from gpulife.rules.parsing import parse_rule
from tests import strategies as some
from tests.engines import trimmed, world_on

needs_golly = pytest.mark.skipif(not shutil.which("bgolly"), reason="bgolly is not installed (Debian: golly)")


def plain_rle(cells):
    return "$\n".join("".join("bo"[cell] for cell in row) for row in cells) + "!\n"


def golly_output(text, generation):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in.rle").write_text(text)
        command = ["bgolly", "-q", "-q", "-m", str(generation), "-o", "out.rle", "in.rle"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        return Path(folder, "out.rle").read_text().splitlines()


def golly_result(text, generation):
    """bgolly's cells at that generation, cut to their bounding box, read with none of gpulife's code."""
    header, *lines = golly_output(text, generation)
    width, height = map(int, re.findall(r"[xy] = (\d+)", header))
    body = re.sub(r"(\d+)(.)", lambda run: run[2] * int(run[1]), "".join(lines).rstrip("!"))
    cells = np.zeros((height, width), np.uint8)
    for y, row in enumerate(body.split("$") if body else []):
        cells[y, : len(row)] = [cell == "o" for cell in row]
    return cells


@needs_golly
@given(
    st.integers(1, 70),
    st.integers(1, 70),
    some.edges,
    some.counting_rules | st.just("B3/S23"),
    st.integers(1, 40),
)
def test_numpy_equals_golly(width, height, edges, rule, generations):
    world = world_on("numpy", width=width, height=height, edges=edges, rule=rule)
    world.randomize(0.35, seed=generations)
    grid = f"{'T' if edges == 'torus' else 'P'}{width},{height}"
    text = f"x = {width}, y = {height}, rule = {rule}:{grid}\n{plain_rle(world.to_numpy())}"
    world.step(generations)
    np.testing.assert_array_equal(trimmed(world.to_numpy()), golly_result(text, generations))


@needs_golly
@pytest.mark.parametrize("family", some.FAMILIES)
@given(seed=st.integers(0, 2**32), edges=some.edges, start=st.integers(0, 3), generations=st.integers(1, 12))
def test_random_rules_of_each_family_equal_golly(family, seed, edges, start, generations):
    """The start matters to a B0 rule. The rule goes to bgolly as it was drawn, not as gpulife spells it."""
    cells = np.random.default_rng(seed).random((23, 30)) < 0.45
    rule = f"{some.random_rule(family, seed)}:{'T' if edges == 'torus' else 'P'}30,23"
    text = f"#CXRLE Pos=-15,-11 Gen={start}\nx = 30, y = 23, rule = {rule}\n{plain_rle(cells.astype(int))}"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "soup.rle").write_text(text)
        world = gpulife.load(Path(folder, "soup.rle"), engine="numpy")
    world.step(generations)
    np.testing.assert_array_equal(trimmed(world.to_numpy()), golly_result(text, start + generations))


@needs_golly
@pytest.mark.parametrize("family", ["isotropic", "one-dimensional", "hexagonal MAP", "MAP"])
def test_rules_are_spelled_as_golly_spells_them(family):
    for seed in range(8):
        rule = some.random_rule(family, seed)
        assert golly_output(f"x = 1, y = 1, rule = {rule}\no!\n", 0)[0].endswith(f"= {parse_rule(rule)}")


@needs_golly
@given(st.integers(12, 31), st.integers(12, 31), some.edges, st.integers(0, 7), st.integers(0, 7))
def test_golly_carries_on_from_a_saved_world(width, height, edges, x, y):
    """Growth that meets the edges shows any error in grid or position, and -m any in the generation."""
    world = world_on("numpy", width=width, height=height, edges=edges, rule="B13/S012")
    world.place(gpulife.pattern("r-pentomino"), x=x, y=y)
    world.step(2)
    with tempfile.TemporaryDirectory() as folder:
        world.save(Path(folder, "saved.rle"))
        text = Path(folder, "saved.rle").read_text()
    world.step(30)
    np.testing.assert_array_equal(trimmed(world.to_numpy()), golly_result(text, 32))


@needs_golly
@pytest.mark.parametrize("size", ["x = 3, y = 3", "x = 6, y = 9", "x = 2, y = 2"])
@pytest.mark.parametrize("grid", ["P13,12", "P12,13"])
@pytest.mark.parametrize("body", ["b2o$2o$bo!", "$2b2o$b1\n0b$0ob2o0$o!"])
def test_a_file_with_no_position_lands_where_golly_puts_it(tmp_path, size, grid, body):
    text = f"{size}, rule = B13/S012:{grid}\n{body}\n"
    (tmp_path / "in.rle").write_text(text)
    world = gpulife.load(tmp_path / "in.rle", engine="numpy")
    world.step(25)
    np.testing.assert_array_equal(trimmed(world.to_numpy()), golly_result(text, 25))


def populations(name, side, engine, generations):
    world = gpulife.load(name, width=side, height=side, edges="dead", engine=engine)
    found = []
    for generation in generations:
        world.step(generation - world.generation)
        found.append(world.population)
    return found


@pytest.mark.parametrize("engine", ["numpy", "cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_r_pentomino_and_diehard(engine):
    assert populations("r-pentomino", 600, engine, [1102, 1103, 1104]) == [118, 116, 116]
    assert populations("diehard", 64, engine, [129, 130]) == [2, 0]


@pytest.mark.parametrize("engine", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_acorn_and_the_density_of_ash(engine):
    assert populations("acorn", 2800, engine, [5206]) == [633]
    world = gpulife.World(width=2048, height=2048, engine=engine)
    world.randomize(0.5, seed=1)
    world.step(20_000)
    assert world.population / 2048**2 == pytest.approx(0.0287, abs=0.0005)


PERIODS_AND_MOVES = {
    "block": (1, 0, 0),
    "beehive": (1, 0, 0),
    "blinker": (2, 0, 0),
    "toad": (2, 0, 0),
    "beacon": (2, 0, 0),
    "pulsar": (3, 0, 0),
    "pentadecathlon": (15, 0, 0),
    "glider": (4, 1, 1),
    "lwss": (4, -2, 0),
    "mwss": (4, -2, 0),
    "hwss": (4, -2, 0),
}


@pytest.mark.parametrize("name", sorted(CATALOGUE.keys() - {"gosper-gun", "r-pentomino", "acorn", "diehard"}))
def test_built_in_patterns_repeat_as_described(name):
    period, dx, dy = PERIODS_AND_MOVES[name]
    world = gpulife.load(name, width=32, height=32, engine="numpy")
    moved = np.roll(world.to_numpy(), (dy, dx), (0, 1))
    for generation in range(1, period + 1):
        world.step()
        assert np.array_equal(world.to_numpy(), moved) == (generation == period)


def test_the_gun_fires_a_glider_every_30_generations():
    assert populations("gosper-gun", 128, "numpy", [0, 30, 60, 90]) == [36, 41, 46, 51]
