"""Catagolue's soups, against published cells and the populations that lifelib's soups have."""

import hashlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpulife
from gpulife.cells.bitmap import Bitmap
from gpulife.cells.catagolue import SYMMETRIES, CatagolueSoups, soup_of

# The seed and its cells are in Golly's moving-crystallographic-defects.rle.
PUBLISHED_SEED = "k_pzG6NuYMwAv54020"
PUBLISHED_CELLS = """x = 16, y = 16
ob2ob2o2b4o2bo$o2b3ob3obo$ob2o2b6o3bo$2b2o2bo5bob2o$ob2obo3b2obob2o$4o2bo3b2o2bo$2bob7obobo$bob2o3b4obobo$
4b4ob3ob3o$2b3ob3o2b2obo$5bobob5obo$o2b2obobo4b3o$ob2o2bo3b2o$ob2obobobo3b2o$bo3b3o2b2o$obobobob3obo2bo!
"""
P46_SEED = "n_GcpqZ62YqD3310086454"  # from lifelib's tests
POPULATIONS = """
    C1 138/44      8x32 138/86    4x64 138/108   2x128 138/196  1x256 138/84   C2_1 275/68    C2_2 276/62
    C2_4 276/110   C4_1 537/228   C4_4 552/236   D2_+1 268/80   D2_+2 276/96   D2_x 140/68    D4_+1 521/80
    D4_+2 536/260  D4_+4 552/260  D4_x1 537/124  D4_x4 552/220  D8_1 529/152   D8_4 560/284
""".split()  # noqa: SIM905


def cells(symmetry, seed):
    return gpulife.pattern(f"soup:{symmetry}:{seed}").to_numpy()


def test_the_published_seed_gives_the_published_cells(tmp_path):
    (path := tmp_path / "published.rle").write_text(PUBLISHED_CELLS)
    np.testing.assert_array_equal(cells("C1", PUBLISHED_SEED), gpulife.pattern(path).to_numpy())


@pytest.mark.parametrize(
    ("symmetry", "expected"), list(zip(POPULATIONS[::2], POPULATIONS[1::2], strict=True))
)
def test_populations_at_generations_0_and_20(symmetry, expected):
    start = np.pad(cells(symmetry, P46_SEED), 21)
    assert f"{start.sum()}/{gpulife.step(start, 20, engine='numpy').sum()}" == expected


def test_every_symmetry_has_its_populations_checked():
    assert sorted(POPULATIONS[::2]) == sorted(SYMMETRIES)


@given(
    root=st.text("kl_%d:é7", max_size=6),
    symmetry=st.sampled_from([*SYMMETRIES, "iC1", "iiD2_x", "i1x256"]),
    numbers=st.lists(st.integers(0, 10**14), max_size=4),
)
def test_a_batch_holds_the_bits_that_its_sources_name(root, symmetry, numbers):
    soups = CatagolueSoups(root, symmetry, np.array(numbers, np.int64))
    packed = soups.packed(soups.box)
    assert len(packed) == len(soups) == len(numbers)
    for place, number in enumerate(numbers):
        digest = hashlib.sha256(f"{root}{number}".encode()).hexdigest()
        bits = np.array([*map(int, f"{int(digest, 16):0256b}"), 0])
        expected = Bitmap.pack(bits[soups.sources].any(axis=2)).words
        np.testing.assert_array_equal(packed[place], expected)
        np.testing.assert_array_equal(next(soups.bitmaps(place)).words, expected)
        np.testing.assert_array_equal(soup_of(symmetry, f"{root}{number}").words, expected)


def test_a_long_batch_is_the_same_in_parts():
    soups = CatagolueSoups("k_", "D8_1", np.arange(700))
    some = np.array([0, 300, 699])
    np.testing.assert_array_equal(soups.packed(soups.box)[some], soups[some].packed(soups.box))


def test_old_seeds_are_not_transposed_in_c2_2():
    for seed, turn in (("l_abc1", np.asarray), ("k_abc1", np.transpose)):
        unmirrored, quarter = (soup_of(each, seed).unpack()[:, ::-1] for each in ("C2_2", "C1"))
        np.testing.assert_array_equal(unmirrored[-16:, -16:], turn(quarter))


def test_other_names_of_symmetries():
    np.testing.assert_array_equal(cells("G2_4", "k_1"), cells("C2_4", "k_1"))
    np.testing.assert_array_equal(cells("H4_+1", "k_1"), cells("D4_+1", "k_1"))
    np.testing.assert_array_equal(cells("iiG1", "k_1"), np.kron(cells("C1", "k_1"), np.ones((4, 4))))


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("soup:k_abc42", "soup:SYMMETRY:SEED"),
        ("soup:C1:", "soup:SYMMETRY:SEED"),
        ("soup:C3:k_1", "no symmetry named 'C3'.*D8_4"),
        ("soup:iiiiC1:k_1", "at most 3"),
        ("soup:C1:k\x1b[2J", "printable"),
        ("soup:C1:k\udcff", "printable"),
        ("soup:C1:" + "k" * 221, "at most 220"),
    ],
)
def test_a_bad_name_is_explained(name, cause):
    with pytest.raises(ValueError, match=cause):
        gpulife.pattern(name)
