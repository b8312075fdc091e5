"""Placing, reading, files, pictures and the command line, on the plane."""

import json
import subprocess
import sys
from fractions import Fraction
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import gpulife
from gpulife.api.world import universe_of
from gpulife.cells.geometry import Box
from gpulife.cells.topology import Plane
from gpulife.render.camera import Camera
from gpulife.render.painting import rendered
from gpulife.render.viewport import Viewport
from gpulife.viewer.framing import Opening
from tests import strategies as some
from tests.command import invoke
from tests.engines import assert_same, world_on
from tests.formats.samples import SHAPE, TEXTS, capped, doubling_tree, load, npy, read, saved
from tests.oracle.golly import GOLLYS_PATTERNS, golly_result, needs_golly

GLIDER = gpulife.pattern("glider")
places = st.integers(-100, 100)
origins = st.sampled_from([0, 10**9, -(10**17)])
engines = st.sampled_from(["cpu", "numpy"])


def report(arguments):
    return json.loads(invoke(f"run --json {arguments}").stdout)


@given(
    engines, origins, st.lists(st.tuples(places, places, st.integers(1, 99), st.integers(1, 99)), max_size=4)
)
def test_stamps_and_reads_equal_an_array_s(engine, origin, stamps):
    world, cells = world_on(engine), np.zeros((300, 300), np.uint8)
    for seed, (x, y, width, height) in enumerate(stamps):
        stamp = np.random.default_rng(seed).random((height, width)) < (0.5, 0.01)[seed % 2]
        world.place(stamp, x=origin + x, y=y - origin)
        cells[100 + y :, 100 + x :][:height, :width] = stamp
    np.testing.assert_array_equal(world.read(x=origin - 100, y=-100 - origin, width=300, height=300), cells)
    grid = gpulife.World.from_array(cells, engine="numpy")
    assert world.population == grid.population
    if box := grid.bounding_box:
        assert world.bounding_box == (box.x + origin - 100, box.y - 100 - origin, *box[2:])
        np.testing.assert_array_equal(world.to_numpy(), grid.read(**box._asdict()))


def test_a_world_with_no_size_is_the_plane():
    world = gpulife.World()
    assert (world.width, world.height, world.edges, world.bounding_box) == (None, None, "infinite", None)
    assert world.to_numpy().shape == world.read().shape == (0, 0)
    assert repr(world) == "<World infinite plane, B3/S23, generation 0, on cpu>"
    world.place(GLIDER, x=-1, y=5)
    assert world.read().shape == (8, 2)
    with pytest.raises(ValueError, match=r"more than 2\^61"):
        gpulife.World(algorithm="tiled").place(GLIDER, x=2**61)
    assert gpulife.World.from_array(SHAPE, edges="infinite").bounding_box == (0, 0, 14, 4)


@pytest.mark.parametrize(
    ("form", "corner"),
    [
        ("RLE", (0, 0)),
        ("plaintext", (0, 0)),
        ("Life 1.05", (-7, -2)),
        ("Life 1.06", (-7, -2)),
        ("macrocell", (-7, -2)),
    ],
)
def test_a_file_lands_where_golly_puts_it(form, corner):
    world = load(TEXTS[form])
    assert world.bounding_box == (*corner, 14, 4)
    np.testing.assert_array_equal(world.to_numpy(), SHAPE)


def test_a_file_with_a_grid_goes_to_the_plane_if_asked(caplog):
    assert load(npy(np.pad(SHAPE, 2)), edges="infinite").bounding_box == (2, 2, 14, 4)
    assert load("#CXRLE Pos=-4,1\nx=1,y=1,rule=B3/S23:T9\no!", edges="infinite").bounding_box == (-4, 1, 1, 1)
    assert load(f"#CXRLE Pos={10**25},1\n3o!").bounding_box == (-1, 0, 3, 1)
    assert "centred instead" in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize("suffix", [".rle", ".lif", ".mc"])
@given(engines, origins, places, places, st.sampled_from([70, 10**9]), some.seeds)
def test_position_and_generation_are_kept(suffix, engine, origin, x, y, apart, seed):
    with (
        patch("gpulife.backends.tiled.reading._TILES_AT_A_TIME", 2),
        patch("gpulife.cells.run_lengths._WORDS_AT_A_TIME", 64),
        patch("gpulife.formats.macrocell._LEAVES_AT_A_TIME", 9),
        patch("gpulife.formats.macrocell._PLANE_SQUARE_LEVEL", 5),
    ):
        world = world_on(engine, rule="B36/S23")
        world.place(np.random.default_rng(seed).random((60, 110)) < 0.4, x=origin + x, y=y - origin)
        world.place(np.ones((2, 150), bool), x=origin + x + apart, y=y - origin - apart)
        world.step(3)
        back = load(saved(world, "a" + suffix))
    assert (back.rule, back.edges, back.bounding_box) == ("B36/S23", "infinite", world.bounding_box)
    assert back.generation == (0 if suffix == ".lif" else 3)
    assert saved(back, "a.lif") == saved(world, "a.lif")


@pytest.mark.parametrize("name", ["a.cells", "a.npy", "a.png", "a.rle", "a.mc", "a.lif"])
def test_every_format_holds_the_live_cells_or_nothing(name):
    world = world_on("cpu")
    assert read(saved(world, name)).pattern.population == 0
    world.place(SHAPE, x=-50, y=10**12)
    np.testing.assert_array_equal(read(saved(world, name)).pattern.to_numpy(), SHAPE)


@pytest.mark.parametrize(
    ("apart", "name", "others"),
    [
        (10**6, "a.npy", ".rle or .mc"),
        (10**6, "a.cells", ".rle or .mc"),
        (10**13, "a.rle", ".mc"),
        (2 * 10**18, "a.lif", ".mc"),
    ],
)
def test_what_a_format_cannot_hold_is_refused_with_one_that_can(tmp_path, apart, name, others):
    world = world_on("cpu")
    for place in (0, apart):
        world.place(GLIDER, x=place, y=place)
    with pytest.raises(ValueError, match=f"Use {others}.$"):
        world.save(tmp_path / name)
    assert list(tmp_path.iterdir()) == []
    assert load(saved(world, "a.mc")).bounding_box == world.bounding_box
    world.save(tmp_path / "a.png")
    assert np.count_nonzero(Image.open(tmp_path / "a.png")) in range(2, 9)


@given(
    engines,
    st.sampled_from([1, 1, 2, 5, 47, 48, 49, 130]),
    st.booleans(),
    st.integers(0, 3),
    st.sampled_from([0, -(10**15)]),
)
def test_a_picture_of_the_plane_is_that_of_a_grid(engine, side, glows, cropped_by, origin):
    blocks, glows = 300 // side + 2, glows and side == 1
    cells = np.zeros((blocks * side,) * 2, bool)
    cells[5:290, 9:280] = np.random.default_rng(side).random((285, 271)) < np.linspace(0, 1, 271) ** 4
    grid, plane = gpulife.World.from_array(cells, edges="dead", engine="numpy"), world_on(engine)
    plane.place(cells, x=(origin - 3) * side, y=-origin * side)
    box = Box(cropped_by, cropped_by // 2, blocks - cropped_by, blocks - cropped_by)
    moved = box._replace(x=box.x + origin - 3, y=box.y - origin)
    np.testing.assert_array_equal(
        rendered(Viewport(side, moved, glows), universe_of(plane).render),
        rendered(Viewport(side, box, glows), universe_of(grid).render),
    )


@given(origins, places, st.sampled_from([1, 3, 500, 10**9]), st.integers(-9, 6))
def test_the_camera_fits_follows_and_zooms_about_a_cell(origin, x, side, steps):
    live = Box(origin + x, -origin, side, side)
    camera = Opening(Plane(), live).camera((200, 100))
    assert camera.following(live, may_zoom=True) is camera
    for moved in (live._replace(x=live.x - 99 * side), live._replace(height=40 * side)):
        zoom, (left, top, width, height), _ = camera.following(moved, may_zoom=True).viewport()
        assert left * zoom <= moved.x and moved.x + moved.width <= (left + width) * zoom
        assert top * zoom <= moved.y and moved.y + moved.height <= (top + height) * zoom
    close = camera.zoomed_to(Fraction(32))
    assert close.following(live._replace(width=10**6), may_zoom=False) is close
    assert close.zoomed_by(steps, (30, 70)).zoomed_by(-steps, (30, 70)).cell_at((30, 70)) == close.cell_at(
        (30, 70)
    )


def test_there_is_no_cell_to_draw_past_the_plane_s_end():
    camera = Camera(Plane(), (200, 100), Fraction(1)).panned(2**61, 0)
    assert (camera.cell_at((99, 50)), camera.cell_at((100, 50))) == ((2**61 - 1, 0), None)


def test_published_values_need_no_size():
    for name, generations, population in (
        ("r-pentomino", 1103, 116),
        ("acorn", 5206, 633),
        ("diehard", 130, 0),
    ):
        facts = report(f"{name} -g {generations}")
        assert (facts["population"], facts["edges"], facts["width"], facts["height"]) == (
            population,
            "infinite",
            None,
            None,
        )
    assert "infinite plane, B3/S23" in invoke("run glider").stdout


def test_an_allocation_that_fails_before_the_first_pass_keeps_the_outputs(tmp_path):
    with patch("gpulife.backends.tiled.engine.TiledPlane._wake", side_effect=MemoryError):
        result = invoke(f"run glider --engine cpu --algorithm tiled -o {tmp_path}/a.rle")
    assert result.exit_code == 1
    assert "Stopped at generation 0" in result.stderr
    assert gpulife.pattern(tmp_path / "a.rle").population == 5


def test_a_soup_on_the_plane_is_the_grid_s():
    plane, grid = (
        report(f"glider --density 0.3 --size 99x70 --seed 1 -g 0 --edges {edges}")
        for edges in ("infinite", "dead")
    )
    assert (plane["population"], plane["bounding_box"]) == (grid["population"], grid["bounding_box"])
    assert "--size has no effect" in invoke("run glider --size 9 --edges infinite").stderr


@needs_golly
@pytest.mark.parametrize(
    ("name", "generations"),
    [
        ("Life/Breeders/breeder.lif", 2001),
        ("Life/Signal-Circuitry/Turing-Machine-3-state.rle", 5000),
        ("Life-Like/p168-knightship.rle", 1001),
    ],
)
def test_large_patterns_equal_golly(name, generations):
    world = gpulife.load(GOLLYS_PATTERNS / name, engine="cpu")
    world.step(generations)
    theirs = golly_result((GOLLYS_PATTERNS / name).read_bytes(), world.generation)
    np.testing.assert_array_equal(world.to_numpy(), theirs)


@needs_golly
@pytest.mark.parametrize("name", ["a.rle", "a.mc", "a.lif"])
def test_golly_keeps_our_position(name, tmp_path):
    world = world_on("cpu")
    world.place(gpulife.pattern("acorn"), x=-1234, y=567)
    world.save(tmp_path / name)
    subprocess.run(
        ["bgolly", "-a", "HashLife", "-m", "100", "-o", "b.mc", name],
        cwd=tmp_path,
        check=True,
        capture_output=True,
    )
    world.step(100)
    assert_same(gpulife.load(tmp_path / "b.mc"), world)


@pytest.mark.skipif(sys.platform != "linux", reason="needs ulimit")
class TestInOneGibibyte:
    @pytest.mark.parametrize(
        ("content", "algorithm"),
        [(doubling_tree(40), "tiled"), ("999999999999o!", "auto"), ("999999999999o!", "hashlife")],
        ids=["tree", "run", "run on a tree"],
    )
    def test_a_vast_pattern_is_refused(self, tmp_path, content, algorithm):
        result = capped(tmp_path, content, f"run --engine cpu --algorithm {algorithm}")
        assert result.returncode == 2
        assert "The pattern is too large" in result.stderr

    def test_outgrowing_it_stops_the_run_and_keeps_the_outputs(self, tmp_path):
        outputs = " ".join(f"-o {tmp_path}/a.{suffix}" for suffix in ("png", "rle", "mc"))
        far_apart = "".join(f"{999 * n} 0\n" for n in range(9000))
        result = capped(
            tmp_path,
            far_apart,
            f"run --engine cpu --algorithm tiled --threads 1 --rule B1/S -g 1e6 --json {outputs}",
        )
        facts = json.loads(result.stdout)
        assert result.returncode == 1
        assert (
            f"Stopped at generation {facts['generation']:,}, where the pattern outgrew memory"
            in result.stderr
        )
        assert facts["bounding_box"]["height"] == 2 * facts["generation"] + 1 > 1
        assert (tmp_path / "a.png").exists()
        for name in ("a.rle", "a.mc"):
            assert gpulife.pattern(tmp_path / name).population == facts["population"]


@pytest.mark.parametrize("engine", ["cpu", "numpy"])
def test_a_soup_that_is_refused_leaves_the_cells_as_they_were(engine):
    world = gpulife.World(width=1 << 30, height=1 << 30, edges="infinite", engine=engine)
    world.place(gpulife.pattern("glider"))
    world.step(4)
    with pytest.raises(MemoryError):
        world.randomize()
    world.step(4)
    assert (world.generation, world.bounding_box, world.seed) == (8, (2, 2, 3, 3), None)
