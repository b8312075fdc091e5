"""The .h5 format."""

import gzip
import pickle
import shutil
from pathlib import Path
from unittest.mock import patch

import h5py
import numpy as np
import psutil
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import gpulife
from gpulife.formats import hdf5
from tests import ROOT
from tests import strategies as some
from tests.analysis.expected import live_cells, soup
from tests.command import invoke, report
from tests.engines import assert_same

STORED = ROOT / "tests" / "stored"


@settings(max_examples=settings().max_examples // 2)
@given(
    some.widths,
    some.heights,
    some.edges | st.just("infinite"),
    st.sampled_from(["B3/S23", "B0246/S1357"]),
    some.densities,
    st.integers(0, 3),
)
def test_a_world_comes_back_whole(width, height, edges, rule, density, generations):
    world = soup(density, 1, "cpu", width=width, height=height, edges=edges, rule=rule)
    world.step(generations)
    with patch.multiple(hdf5, _WIDEST_CHUNK=128, BAND_CELLS=128 * 9):
        world.save("w.h5")
    again = gpulife.load("w.h5", engine="numpy")
    assert_same(again, world)
    assert (again.rule, again.edges, again.width, again.height) == (rule, edges, world.width, world.height)
    if world.width:
        with h5py.File("w.h5") as file:
            cells = np.unpackbits(file["cells"][:], axis=1, bitorder="little")
        np.testing.assert_array_equal(cells[:, :width], world.to_numpy())


@given(st.binary(min_size=1, max_size=5000))
@example(b"\xff" * 4096)
@example(b"\xff\xff")
@example(bytes(7))
def test_the_checksum_is_hdf5_s(data):
    with h5py.File("memory", "w", driver="core", backing_store=False) as file:
        dataset = file.create_dataset(
            "d", data=np.frombuffer(data, np.uint8), chunks=len(data), fletcher32=True
        )
        assert dataset.id.read_direct_chunk((0,))[1] == data + hdf5.fletcher32(data)


def test_ash_is_compressed_and_empty_space_is_left_out():
    world = soup(0.5, 1, "cpu", width=1024, height=1024)
    world.step(5000)
    world.save("ash.h5")
    assert Path("ash.h5").stat().st_size < 0.3 * 1024**2 / 8
    gpulife.load("glider", width=1 << 20, height=200, engine="cpu").save("glider.h5")
    assert Path("glider.h5").stat().st_size < 20_000


def test_words_far_places_and_vast_generations_are_kept():
    Path("in.rle").write_text(
        f"#N Zoë\n#O Me\n#C a\n#CXRLE Pos={-(10**17)},5 Gen={10**25}\nx = 3, y = 1\n3o!"
    )
    report("in.rle -g 0 -o direct.rle -o w.h5")
    Path("packed").write_bytes(gzip.compress(Path("w.h5").read_bytes()))
    for name in ("w.h5", "packed"):
        report(f"{name} -g 0 -o again.rle")
        assert Path("again.rle").read_text() == Path("direct.rle").read_text()
    assert gpulife.load("w.h5", width=9, height=9).population == 3
    assert "checkpoint" in invoke("info w.h5").stdout


@pytest.mark.parametrize("edges", ["dead", "infinite"])
def test_a_changed_byte_or_a_lost_end_is_refused_or_does_no_harm(edges):
    world = soup(0.1, 1, "cpu", width=70, height=60, edges=edges)
    world.save("good.h5")
    good, refusals, cells = Path("good.h5").read_bytes(), 0, live_cells(world)
    places = np.flatnonzero(np.frombuffer(good, np.uint8))[::7].tolist()
    damaged = [good[:place] + bytes([good[place] ^ 1 << place % 8]) + good[place + 1 :] for place in places]
    for data in (*damaged, *(good[:size] for size in range(9, len(good), 499))):
        Path("bad.h5").unlink(missing_ok=True)
        Path("bad.h5").write_bytes(data)
        try:
            again = gpulife.load("bad.h5", engine="cpu")
        except ValueError:
            refusals += 1
        else:
            assert (live_cells(again), again.generation, again.rule, again.edges) == (
                cells,
                0,
                "B3/S23",
                edges,
            )
    assert refusals > len(damaged) * 0.9


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda file: file.attrs.update(version=99), "version 99, from a newer gpulife"),
        (lambda file: file.attrs.pop("format"), "not a checkpoint of gpulife's"),
        (lambda file: file.attrs.update(population=4), "it has 5 of its 4 cells"),
        (lambda file: file.attrs.update(bounding_box=[0, 0, 3, 3]), "outside its bounding box"),
        (lambda file: file.attrs.update(width=2**40), "damaged"),
        (lambda file: file.attrs.update(rule=np.bytes_("B9\x1b")), "damaged"),
        (
            lambda file: file.pop("cells") and file.update(cells=h5py.ExternalLink("good.h5", "cells")),
            "has no cells",
        ),
    ],
)
def test_a_file_that_will_not_do_is_refused_with_the_reason(change, words):
    report("glider --size 20 -g 0 -o good.h5 -o bad.h5")
    with h5py.File("bad.h5", "r+") as file:
        change(file)
    result = invoke("run bad.h5 --engine cpu")
    assert (result.exit_code, words in result.stderr, "\x1b" in result.stderr) == (2, True, False)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("version-1.h5", "acorn --size 90x70 --edges dead --density 0.2 --every 10 --plot p.svg"),
        ("version-1-plane.h5", "acorn"),
    ],
)
def test_a_run_that_a_release_stored_is_picked_up(name, arguments):
    shutil.copy(STORED / name, "c.h5")
    result = invoke(f"run {arguments} -g 60 --checkpoint c.h5 -o resumed.rle")
    assert "Picking up from generation 33" in result.stderr
    report(f"{arguments} -g 60 --seed 1 -o unbroken.rle")
    assert Path("resumed.rle").read_text() == Path("unbroken.rle").read_text()


@pytest.mark.parametrize("size", [{}, {"width": 40, "height": 30}])
def test_h5py_can_have_the_file_open_too_and_a_pattern_lets_go_of_it(size):
    gpulife.load("acorn", **size).save("a.h5")
    with h5py.File("a.h5"):
        pattern = gpulife.pattern("a.h5")
    assert not [each for each in psutil.Process().open_files() if each.path.endswith("a.h5")]
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(pattern)).to_numpy(), gpulife.pattern("acorn").to_numpy()
    )
