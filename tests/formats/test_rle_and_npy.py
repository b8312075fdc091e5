import os
import pickle
import tempfile
import threading
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpulife
from tests import strategies as some
from tests.engines import assert_same, world_on
from tests.formats.samples import SHAPE, STORED, load, npy, read

HEADER, BODY = "x = 14, y = 4, rule = B36/S23", "12obo2$2bobo$o!"
CLEAN = f"#N Sample\n#C A comment with ! and 3o$ in it\n{HEADER}\n{BODY}\n"

AS_PEOPLE_SAVE_IT = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "utf-8 with a mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 big-endian, no mark": CLEAN.encode("utf-16-be"),
    "utf-16 little-endian, no mark": CLEAN.encode("utf-16-le"),
    "latin-1": f"#O J\xfcrgen\n{CLEAN}".encode("latin-1"),
    "upper case": CLEAN.upper(),
    "blank lines and indentation": "\n\n  " + CLEAN.replace("\n", " \n\n\t"),
    "no-break spaces": CLEAN.replace(" ", "\xa0").replace("$", "$\xa0"),
    "a title": f"Bob's pattern\n\n{CLEAN}",
    "a title that looks like cells": f"Boo!\n{CLEAN}",
    "forum tags": f"[code]{HEADER}\n{BODY[:-1]}[/code]",
    "no end mark": CLEAN.replace("o!", "o"),
    "text after the end": CLEAN + "Found in 1971. 3o$\n",
    "a split count": CLEAN.replace("12o", "1\n2\no"),
    "a comment among the cells": CLEAN.replace("2$", "2$\n#C Not the end!\n"),
    "a tight header": CLEAN.replace(HEADER, "x=14,y=4,rule=23/36"),
    "the rule in a comment": f"#r 23/36\nx = 14, y = 4\n{BODY}",
    "the rule below the header": f"x = 14, y = 4\n\n#r 23/36\n{BODY}",
    "line breaks lost": f"{HEADER} 12obo2$ 2bobo$o!",
    "no header": f"#r B36/S23\n{BODY}",
    "dots and As": f"{HEADER}\n12A.A2$2.A.A$A!",
    "spelled-out dead cells": f"{HEADER}\n12obo$14b$2bobo9b$o13b$!",
    "a very long comment": f"#C {'o' * 200_000}\n{CLEAN}",
}


@pytest.mark.parametrize("form", AS_PEOPLE_SAVE_IT)
def test_files_as_people_save_them(form):
    world = load(AS_PEOPLE_SAVE_IT[form], width=20, height=10)
    assert world.rule == "B36/S23"
    np.testing.assert_array_equal(world.to_numpy(), np.pad(SHAPE, 3))


@pytest.mark.parametrize("chunk", range(40, 75))
def test_a_chunk_can_end_anywhere(chunk):
    text = f"{HEADER}\n{' ' * 35}1\n2obo\n#C Not the end!\n2$2bobo$o[/code]\n"
    with patch("gpulife.formats.text._CHUNK", chunk):
        np.testing.assert_array_equal(load(text, width=14, height=4).to_numpy(), SHAPE)
        with pytest.raises(ValueError, match="line 6: 'z'"):
            load(text.replace("[/code]", "") + "z", width=14, height=4)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no pattern"),
        ("#C only a comment\n", "holds no pattern"),
        ("#C\nx = three, y = 3\n3o!", "line 2: Expected a header"),
        ("#C\n\nhello\n", "line 3: Expected an RLE header"),
        ("y = 1, x = 3, rule = B2/S\n3o!", "line 1: Expected an RLE header"),
        ("x = 3, y = 3\n3o$\n\nbqo!", "line 4: 'q' is not RLE"),
        ("x = 3, y = 3\n3o$\x1b[2J!", r"line 2: '\\x1b' is not RLE"),
        ("x = 3, y = 3\nAC!", "more than two states"),
        ("x = 3, y = 3\n3o$\n2\n\n", "line 3: The file is cut short"),
        ("x = 3, y = 3\n", "line 1: The file is cut short"),
        (f"x = 3, y = 3\no$\n{10**30}o!", "line 3: A run's count has more than 12 digits"),
        (f"x = 3, y = 3\n{10**11}o!", "100000000000x1, which does not fit the 20x20 grid"),
        (f"x = 3, y = 3\no{10**9}${10**9}bo!", "1000000001x1000000001, which does not fit"),
        ("#C\nx = 3, y = 1, rule = B3/S2x\n3o!", "line 2: 'B3/S2x' is not a rule"),
        ("x = 3, y = 1, rule = B3/S23:K8*,8*\n3o!", "line 1: The grid ':K8.,8.' has two twists"),
        ("#CXRLE Pos=1.5,2\nx = 3, y = 1\n3o!", "line 1: Expected a line such as"),
        (npy(np.zeros(4)), "2-D array"),
        (npy(np.zeros((0, 4))), "2-D array"),
        (npy(np.array([[0, 1], [0, 255]])), "row 1, column 1 is 255"),
        (npy(np.asfortranarray([[0, np.nan], [0, 1]])), "row 0, column 1 is nan"),
        (npy(np.array([["a"]])), "not of type"),
        (npy(np.ones((9, 9)))[:-1], "cut short"),
        (npy(np.ones((9, 9)))[:30], "header is damaged"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_bad_files_are_refused_with_the_cause(content, message):
    with pytest.raises(ValueError, match=message):
        load(content, width=20, height=20)


def test_a_file_that_may_be_cut_short_loads_with_a_notice(caplog):
    assert load(CLEAN.replace("o!", "o"), width=20, height=20).population == 16
    assert caplog.text == ""
    assert load(CLEAN.replace("$o!", ""), width=20, height=20).population == 15
    assert "line 4: The file may be cut short: it has no final !, and has 3 of its 4 rows." in caplog.text
    assert load(CLEAN.replace("o!\n", "o"), width=20, height=20).population == 16
    assert "stops inside a line" in caplog.text


def test_an_npy_with_more_after_its_array_loads_with_a_notice(caplog):
    assert load(npy(SHAPE)).population == 16
    assert caplog.text == ""
    assert load(npy(SHAPE) * 2).population == 16
    assert "goes on past its 14x4 array" in caplog.text


@pytest.mark.skipif(os.name != "posix", reason="needs named pipes and /dev/zero")
def test_streams_that_are_slow_or_endless(tmp_path):
    def trickle():
        with (tmp_path / "pipe").open("wb", buffering=0) as pipe:
            for byte in npy(SHAPE):
                pipe.write(bytes([byte]))
                time.sleep(0.001)

    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=trickle, daemon=True).start()
    np.testing.assert_array_equal(gpulife.pattern(tmp_path / "pipe").to_numpy(), SHAPE)
    with pytest.raises(ValueError, match="line 1: Expected an RLE header"):
        gpulife.pattern("/dev/zero")


class Trap:
    def __reduce__(self):
        return pytest.fail, ("the file was unpickled",)


def test_npy_is_never_unpickled():
    for content in (npy(np.array([[Trap()]])), pickle.dumps(Trap())):
        with pytest.raises(ValueError, match=r"not of type object|Expected an RLE header"):
            load(content)


@pytest.mark.parametrize("dtype", ["?", "u1", "i1", ">i4", "<u8", "f4", ">f8"])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("version", [(1, 0), (3, 0)])
def test_npy_of_any_number_type_sets_the_size(dtype, order, version):
    cells = np.pad(SHAPE, ((1, 2), (70, 0)))
    with patch("gpulife.formats.npy.BAND_CELLS", 64):
        world = load(npy(cells.astype(dtype, order), version=version))
    np.testing.assert_array_equal(world.to_numpy(), cells)


@given(
    some.widths,
    some.heights,
    some.edges,
    some.counting_rules,
    some.densities | st.just(0.0005),
    st.booleans(),
)
def test_a_saved_world_comes_back_whole(width, height, edges, rule, density, small_pieces):
    world = world_on(
        "numpy", width=width, height=min(height, 9) if small_pieces else height, edges=edges, rule=rule
    )
    world.randomize(density, seed=width)
    world.step(height % 3)
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patches:
        if small_pieces:
            patches.setattr("gpulife.universes.dense.CELLS_OF_RUNS_AT_A_TIME", 256)
            patches.setattr("gpulife.formats.records._RUNS_AT_A_TIME", 7)
            patches.setattr("gpulife.formats.text._CHUNK", 101)
        rle, array = Path(folder, "a.rle"), Path(folder, "a.NPY")
        world.save(rle)
        world.save(array)
        back = gpulife.load(rle, engine="numpy")
        assert all(
            0 < len(line) <= 70 and not line[-1].isdigit() for line in rle.read_text().splitlines()[2:]
        )
        assert np.load(array).dtype == np.uint8
        np.testing.assert_array_equal(np.load(array), world.to_numpy())
        np.testing.assert_array_equal(gpulife.load(array, engine="numpy").to_numpy(), world.to_numpy())
    assert (back.rule, back.edges) == (rule, edges)
    assert_same(back, world)


@settings(max_examples=5 * settings().max_examples)
@given(
    st.lists(
        st.tuples(st.sampled_from(["", "", "", "0", "2", "9", "10", "063", "130"]), st.sampled_from("bboo$"))
    ),
    st.sampled_from([0, 1000]),
    st.integers(20, 200),
)
def test_any_tokens_give_the_cells_that_a_plain_loop_gives(tokens, busy_up_to, chunk):
    live, x, y = set(), 0, 0
    for digits, tag in tokens:
        count = int(digits or 1) or 1
        live |= {(x + step, y) for step in range(count) if tag == "o"}
        x, y = (0, y + count) if tag == "$" else (x + count, y)
    with (
        patch("gpulife.formats.rle_tokens._MOST_CELLS_PER_CHARACTER", busy_up_to),
        patch("gpulife.formats.text._CHUNK", chunk),
    ):
        source = read(f"x = 0, y = 0\n{''.join(map(''.join, tokens))}!")
    cells = np.argwhere(source.pattern.to_numpy())[:, ::-1] + source.corner
    assert set(map(tuple, cells.tolist())) == live
    assert source.pattern.population == len(live)


def test_a_row_longer_than_a_band_comes_back(tmp_path):
    width = (1 << 24) + 100
    world = load(f"x = {width}, y = 2, rule = B3/S23:P{width},2\nb{width - 2}o${width - 1}bo!")
    world.save(tmp_path / "wide.rle")
    back = gpulife.load(tmp_path / "wide.rle", engine="cpu")
    assert (back.population, back.bounding_box) == (width - 1, (1, 0, width - 1, 2))


def test_the_first_release_s_files_still_open(tmp_path):
    expected = np.pad(SHAPE, ((1, 4), (5, 2)))
    world = gpulife.load(STORED / "version-1.rle", engine="numpy")
    assert (world.rule, world.edges, world.generation) == ("B36/S23", "dead", 2**33)
    np.testing.assert_array_equal(world.to_numpy(), expected)
    np.testing.assert_array_equal(gpulife.load(STORED / "version-1.npy", engine="numpy").to_numpy(), expected)
    world.save(tmp_path / "again.rle")
    assert (tmp_path / "again.rle").read_bytes().splitlines() == (
        STORED / "version-1.rle"
    ).read_bytes().splitlines()


class TestWriting:
    @pytest.fixture
    def world(self):
        return gpulife.load("glider", width=8, height=8, engine="numpy")

    @pytest.mark.parametrize("fault", [OSError(28, "No space left on device"), KeyboardInterrupt()])
    def test_a_failed_save_leaves_the_old_file_and_nothing_else(self, world, tmp_path, fault):
        path = tmp_path / "kept.rle"
        path.write_text("old")
        with patch("os.fsync", side_effect=fault), pytest.raises(type(fault)):
            world.save(path)
        assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "old")]

    @pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
    def test_a_link_and_a_mode_survive(self, world, tmp_path):
        real, link = tmp_path / "real.rle", tmp_path / "link.rle"
        real.touch(0o600)
        link.symlink_to(real)
        world.save(link)
        assert link.is_symlink()
        assert real.stat().st_mode & 0o777 == 0o600
        assert "bo$2bo$3o!" in real.read_text()
