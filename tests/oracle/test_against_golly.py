"""The oracle's own oracle: bgolly."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpulife
from gpulife.api.world import universe_of
from gpulife.formats.reading import open_source
from gpulife.formats.records import Notes
from gpulife.rules.parsing import parse_rule
from tests import strategies as some
from tests.engines import trimmed, world_on
from tests.formats.samples import SHAPE, TEXTS, read, saved
from tests.oracle.golly import GOLLYS_PATTERNS, golly_output, golly_result, needs_golly, plain_rle


@needs_golly
@given(st.lists(st.lists(st.tuples(st.sampled_from(["", "2", "13"]), st.sampled_from(".O"))), max_size=6))
def test_david_bell_s_format_lands_where_golly_puts_it(rows):
    lines = ["".join(map("".join, row)) for row in rows]
    content = "\n".join(["! A title", "3k2h@!", "O", *lines, "! More words", "2.O", ""])
    ours, theirs = read(content), read("\n".join(golly_output(content, 0, "in.l", "out.mc")))
    np.testing.assert_array_equal(ours.pattern.to_numpy(), theirs.pattern.to_numpy())
    assert ours.corner_on_plane == theirs.corner_on_plane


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
@pytest.mark.parametrize("name", ["a.rle", "a.rle.gz", "a.lif", "a.mc"])
@given(st.integers(12, 31), st.integers(12, 31), some.edges, st.integers(0, 7), st.integers(0, 7))
def test_golly_carries_on_from_a_saved_world(name, width, height, edges, x, y):
    """Growth that meets the edges shows any error in grid or position, and -m any in the generation."""
    world = world_on("numpy", width=width, height=height, edges=edges, rule="B13/S012")
    universe_of(world).notes = Notes("Gen", "Rule", ("R B2/S", "P 1 1", "\u674e" * 20_000))
    world.place(gpulife.pattern("r-pentomino"), x=x, y=y)
    world.step(2)
    content = saved(world, name)
    world.step(30)
    theirs = golly_result(content, 30 if name == "a.lif" else 32, name)
    np.testing.assert_array_equal(trimmed(world.to_numpy()), theirs)


@needs_golly
@pytest.mark.parametrize("name", ["a.rle", "a.cells", "a.lif", "a.mc"])
@pytest.mark.parametrize("density", [0, 0.4])
def test_golly_reads_a_soup_or_nothing_in_every_format(name, density):
    world = world_on("numpy", width=2100, height=30)
    world.randomize(density, seed=1)
    np.testing.assert_array_equal(trimmed(world.to_numpy()), golly_result(saved(world, name), 0, name))


@needs_golly
@pytest.mark.parametrize("form", [form for form in TEXTS if form not in ("apgcode", "matrix")])
def test_golly_agrees_with_the_samples(form):
    np.testing.assert_array_equal(golly_result(TEXTS[form], 0, "a.mc" if form == "macrocell" else "a"), SHAPE)


@pytest.mark.skipif(not GOLLYS_PATTERNS.is_dir(), reason="Golly's patterns are not installed (Debian: golly)")
def test_gollys_own_collection_runs_as_in_golly():
    paths = [
        path
        for form in ("Non-Totalistic/**/*.rle", "Life-Like/*.rle", "**/*.lif", "HashLife/*.mc")
        for path in GOLLYS_PATTERNS.glob(form)
    ]
    small = [path for path in paths if (each := gpulife.pattern(path)).width * each.height < 500_000]
    assert len(small) > 25
    for path in small:
        source = open_source(path)
        world = gpulife.load(path, engine="numpy") if ":" in (source.rule or "") else None
        if world is None:
            cells = np.pad(source.pattern.to_numpy(), 5)
            world = gpulife.World.from_array(cells, rule=source.rule or "Life", edges="dead", engine="numpy")
        world.step(5)
        theirs = golly_result(path.read_bytes(), source.generation + 5, path.name)
        np.testing.assert_array_equal(trimmed(world.to_numpy()), theirs, err_msg=path.name)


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
