import gzip
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpulife
from gpulife.formats.records import Notes
from gpulife.formats.registry import FORMATS
from tests import strategies as some
from tests.engines import trimmed, world_on
from tests.formats.samples import NOTES, SHAPE, STORED, TEXTS, load, read, saved

SUFFIXES = (".rle", ".cells", ".lif", ".mc")


@pytest.mark.parametrize("suffix", SUFFIXES)
@given(
    some.widths,
    some.heights,
    some.edges,
    some.rules_of_any_family,
    some.densities | st.just(0.0005),
    st.booleans(),
)
def test_a_saved_world_comes_back_with_all_that_its_format_holds(
    suffix, width, height, edges, rule, density, packed
):
    world = world_on("numpy", width=min(width, 2100), height=min(height, 40), edges=edges, rule=rule)
    world.randomize(density, seed=width)
    world.step(height % 3)
    with (
        patch("gpulife.formats.macrocell._SQUARE_LEVEL", 7),
        patch("gpulife.formats.macrocell._LEAVES_AT_A_TIME", 200),
        patch("gpulife.formats.text._CHUNK", 3001),
    ):
        content = saved(world, f"a{suffix}.GZ" if packed else f"a{suffix}")
        assert content.startswith(b"\x1f\x8b") == packed
        if suffix == ".cells":
            np.testing.assert_array_equal(read(content).pattern.to_numpy(), trimmed(world.to_numpy()))
            return
        back = load(content)
    np.testing.assert_array_equal(back.to_numpy(), world.to_numpy())
    assert (back.rule, back.edges) == (world.rule, edges)
    assert back.generation == (0 if suffix == ".lif" else world.generation)


@pytest.mark.parametrize(
    "writer", [each.writer for each in FORMATS if each.writer], ids=lambda w: w.suffixes[0]
)
def test_every_listed_writer_holds_what_it_says_that_it_does(writer):
    world = load("#CXRLE Gen=6\n" + TEXTS["RLE"], width=20, height=20)
    for suffix in writer.suffixes:
        back = read(saved(world, "a" + suffix))
        np.testing.assert_array_equal(back.pattern.to_numpy(), SHAPE)
        assert (back.notes == NOTES, back.generation == 6) == (writer.holds_notes, writer.holds_generation)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("form", TEXTS)
def test_words_survive_a_conversion(form, suffix):
    assert read(saved(load(TEXTS[form], width=20, height=20), "a" + suffix)).notes == NOTES


@pytest.mark.parametrize("suffix", SUFFIXES)
@given(st.text(max_size=8), st.lists(st.text("#!NOPRGCXLE x=3o$[]\n\r\x85", max_size=8), max_size=3))
def test_no_words_can_change_the_cells(suffix, name, comments):
    notes = Notes(name, "x = 1, y = 1\no!", tuple(comments))
    world = load(notes.encoded("#N ", "#O ", "#C ") + b"x = 14, y = 4\n12obo2$2bobo$o!", width=20, height=20)
    back = read(saved(world, "a" + suffix))
    np.testing.assert_array_equal(back.pattern.to_numpy(), SHAPE)
    assert (back.corner, back.generation, back.notes) == ((-7, -2), 0, notes)


def test_a_comment_too_long_for_golly_is_cut_into_lines():
    world = load(f"#C {'o' * 5000}\n3o!", width=9, height=9)
    assert read(saved(world, "a.rle")).notes.comments == ("o" * 2000, "o" * 2000, "o" * 1000)


def test_a_new_soup_forgets_the_words():
    world = load(TEXTS["RLE"], width=20, height=20)
    world.randomize(seed=1)
    assert read(saved(world, "a.rle")).notes == Notes()


@pytest.mark.parametrize("suffix", [*SUFFIXES, ".csv"])
@pytest.mark.parametrize("rule", ["Life", "B03/S23"])
@pytest.mark.parametrize("edges", ["torus", "dead", "infinite"])
def test_a_text_file_gives_a_notice_just_when_it_would_run_otherwise(suffix, rule, edges, caplog):
    world = world_on("numpy", width=8, height=8, rule=rule, edges=edges)
    world.randomize(seed=1)
    world.step()
    back = load(saved(world, "a" + suffix))
    assert ("a rule" in caplog.text, "a grid" in caplog.text) == (
        back.rule != world.rule,
        back.edges != edges,
    )
    assert ("the generation" in caplog.text) == (suffix == ".lif" and rule != "Life")


def test_macrocell_merges_equal_squares():
    world = gpulife.World.from_array(np.tile(np.eye(8, dtype=bool), (512, 512)), engine="cpu")
    assert len(saved(world, "a.mc")) < 2000


@pytest.mark.parametrize("name", ["a.cells.gz", "a.csv.gz"])
def test_what_packs_best_still_opens_but_is_a_bomb_when_packed_harder(name):
    cells = np.zeros((16, 1 << 19), bool)
    cells[0, 0] = cells[-1, -1] = True
    content = saved(gpulife.World.from_array(cells, engine="cpu"), name)
    assert len(content) < cells.size // 40
    with patch("gpulife.formats.compression._ANY_FACTOR_UP_TO", 2 << 20):
        assert read(content).pattern.population == 2
        with pytest.raises(MemoryError, match="expands more than 250 times"):
            read(gzip.compress(gzip.decompress(content)))


@pytest.mark.parametrize("name", ["version-1.cells", "version-1.lif", "version-1.mc", "version-1.rle.gz"])
def test_stored_files_still_open(name):
    source = read((STORED / name).read_bytes())
    np.testing.assert_array_equal(source.pattern.to_numpy(), SHAPE)
    assert source.notes == NOTES
    if name != "version-1.cells":
        assert (source.rule, source.corner) == ("B2-a/S12:P21,9", (-7, -2))
        assert source.generation == (0 if name.endswith(".lif") else 3)


def test_the_stored_matrix_still_opens():
    np.testing.assert_array_equal(load((STORED / "version-1.csv").read_bytes()).to_numpy(), SHAPE)
