"""Splitting ash into objects, and naming them."""

from collections import Counter
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpulife
from gpulife.analysis.objects.cell_list import CellList, influence_groups
from gpulife.analysis.objects.common_names import COMMON_NAMES
from gpulife.cells.geometry import Box
from gpulife.cells.topology import Grid
from gpulife.errors import UnavailableError
from gpulife.formats.apgcode import decode, encode
from tests import strategies as some
from tests.analysis.expected import shuttle, soup
from tests.engines import picture, trimmed

PULSAR = "xp3_co9nas0san9oczgoldlo0oldlogz1047210127401"


def census(cells, **arguments):
    return gpulife.until_stable(
        gpulife.World.from_array(cells, engine="cpu", **arguments), census=True
    ).census


def on_torus(cells, x, y, side=40):
    return np.roll(np.pad(cells, ((0, side - len(cells)), (0, side - cells.shape[1]))), (y, x), (0, 1))


def in_phase(code, age, turns=0, is_mirrored=False):
    world = gpulife.load(code, engine="cpu")
    world.step(age)
    return np.rot90(world.to_numpy()[:: -1 if is_mirrored else 1], turns)


def test_each_common_name_s_code_is_canonical_from_any_phase_and_side():
    for number, code in enumerate(COMMON_NAMES):
        assert census(in_phase(code, number, number // 2, number % 2), edges="infinite") == {code: 1}
    for name in (
        "block",
        "beehive",
        "blinker",
        "toad",
        "beacon",
        "pulsar",
        "pentadecathlon",
        "glider",
        "LWSS",
    ):
        (code,) = census(gpulife.pattern(name).to_numpy(), edges="infinite")
        assert COMMON_NAMES[code] == name


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("OO.OO OO.OO", {"xs4_33": 2}),
        ("OO.OO.OO OO.OO.OO", {"xs4_33": 3}),
        ("OO.. OO.. .... OOOO O..O", {"xs10_32qr": 1}),  # a table cannot stand without its block
        ("OO.. O..O ..OO", {"xs6_39c": 1}),
        ("OO.. OO.. .... OO.. OO.. .... OOOO O..O", {"xs10_32qr": 1, "xs4_33": 1}),
        ("..OOO.. ....... O.....O O.....O O.....O ....... ..OOO..", {"xp2_7": 4}),
        ("OO..... O...... ...O.OO ..OO.OO", {"xp2_318c": 1, "xs4_33": 1}),
    ],
)
@pytest.mark.parametrize("place", [None, (5, 5), (-3, 5), (5, -1), (-2, -3)])
def test_what_is_one_object_and_what_is_two(cells, expected, place):
    assert (
        census(on_torus(picture(cells), *place)) if place else census(picture(cells), edges="infinite")
    ) == expected


@pytest.mark.parametrize("code", [PULSAR, "xp15_4r4z4r4", "xp2_318c", "xq4_6frc", "xp30_w33z8kqrqk8zzzx33"])
def test_every_phase_is_one_object_across_the_seams(code):
    for age in range(int(code[2:].partition("_")[0])):
        assert census(on_torus(in_phase(code, age), -4, -3)) == {code: 1}


@pytest.mark.parametrize("edges", ["torus", "infinite"])
def test_a_glider_between_two_pentadecathlons_is_one_oscillator_in_every_phase(edges):
    world, found = shuttle(), []
    for _ in range(0, 60, 7):
        found.append(
            census(on_torus(world.to_numpy(), -20, -3, 60), edges=edges)
            if edges == "torus"
            else census(world.to_numpy(), edges=edges)
        )
        world.step(7)
    ((code, count),) = found[0].items()
    assert (code[:5], count, found) == ("xp60_", 1, found[:1] * len(found))


@given(st.data())
def test_scattered_objects_are_all_found(data):
    codes = data.draw(
        st.lists(st.sampled_from([code for code in COMMON_NAMES if code[1] != "q"]), min_size=6, max_size=6)
    )
    cells = np.zeros((47, 70), np.uint8)
    for place, code in enumerate(codes):
        shape = in_phase(code, *data.draw(st.tuples(st.integers(0, 14), st.integers(0, 3), st.booleans())))
        top, left = 23 * (place // 3) + (23 - len(shape)) // 2, 23 * (place % 3) + (23 - shape.shape[1]) // 2
        cells[top:, left:][: len(shape), : shape.shape[1]] = shape
    assert census(
        np.roll(cells, data.draw(st.tuples(st.integers(0, 46), st.integers(0, 69))), (0, 1))
    ) == Counter(codes)


def test_a_glider_that_brushes_a_block_is_not_part_of_it():
    world = gpulife.load("glider", width=24, height=24, engine="cpu")
    world.place(gpulife.pattern("block"), x=0, y=18)
    for _ in range(96):
        assert census(world.to_numpy()) == {"xq4_153": 1, "xs4_33": 1}
        world.step()


def test_what_needs_the_edge_or_the_whole_torus_is_unidentified():
    assert census(np.pad(picture("OOOO O..O"), ((0, 6), (2, 2))), edges="dead") == {"unidentified": 1}
    assert census(np.tile([[1], [0]], (4, 8))) == {"unidentified": 1}


def test_a_code_keeps_its_side_up_under_a_rule_that_has_no_mirror():
    for seed in range(12):
        world = soup(0.4, seed, "cpu", width=7, height=7, edges="infinite", rule="B2/S34H")
        found = gpulife.until_stable(world, limit=300, census=True)
        for code in found.census if found else ():
            assert gpulife.until_stable(gpulife.load(code, rule="B2/S34H"), census=True).census == {code: 1}


def test_under_a_flashing_rule_a_code_is_of_an_even_generation():
    codes = gpulife.soups(60, width=20, height=20, rule="B0134/S0134", seed=1, census=True, limit=2000).census
    assert len(codes) > 3
    for code in codes.keys() - {"unidentified"}:
        found = gpulife.until_stable(gpulife.load(code, rule="B0134/S0134"), census=True)
        assert (found.stable_at, found.census) == (0, {code: 1})


@pytest.mark.parametrize(("edges", "rule"), [("torus", "B3/S23"), ("dead", "B3/S23"), ("torus", "B36/S125")])
def test_the_sieve_changes_nothing_but_the_speed(edges, rule):
    def run():
        return gpulife.soups(150, width=70, height=33, edges=edges, rule=rule, seed=1, census=True)

    quick = run()
    with patch("gpulife.backends.cpu.islands.best_here", side_effect=UnavailableError):
        slow = run()
    assert (quick.census, quick.first_found) == (slow.census, slow.first_found)


def test_still_lifes_account_for_every_cell_and_a_rare_find_replays():
    ensemble = gpulife.soups(4000, width=32, height=32, seed=1, census=True)
    rare = list(ensemble.census)[-1]
    row = ensemble.rows[ensemble.first_found[rare]]
    assert (
        rare
        in gpulife.until_stable(soup(0.5, int(row["seed"]), "cpu", width=32, height=32), census=True).census
    )
    for seed, _, _, _, population in ensemble.rows[ensemble.rows["period"] == 1][:100].tolist():
        found = gpulife.until_stable(soup(0.5, seed, "cpu", width=32, height=32), census=True).census
        assert sum(count * decode(code).population for code, count in found.items()) == population


@given(st.integers(1, 100), st.integers(1, 23), st.sampled_from([0.02, 0.2, 0.6]), some.seeds)
def test_a_code_spells_its_cells(width, height, density, seed):
    cells = np.pad(soup(density, seed, width=width, height=height).to_numpy(), ((0, 0), (0, 45)))
    cells[0, -1] = 1
    np.testing.assert_array_equal(decode(f"xp2_{encode(trimmed(cells))}").to_numpy(), trimmed(cells))


def test_gaps_have_their_short_spellings():
    gaps = {1: "0", 2: "w", 3: "x", 4: "y0", 39: "yz", 40: "yz0", 43: "yzy0"}
    assert {gap: encode(np.array([[1, *[0] * gap, 1]]))[1:-1] for gap in gaps} == gaps


@settings(max_examples=2 * settings().max_examples)
@given(st.integers(1, 24), st.integers(1, 24), st.booleans(), st.data())
def test_cells_are_grouped_by_their_distances(width, height, wraps, data):
    places = st.tuples(st.integers(0, 1), st.integers(0, width - 1), st.integers(0, height - 1))
    cells = np.array(data.draw(st.lists(places, min_size=1, max_size=40)))
    apart = abs(cells[:, None] - cells)
    apart = np.minimum(apart, (9, width, height) - apart) if wraps else apart
    linked = (apart <= (0, 2, 2)).all(axis=2)
    for _ in range(6):
        linked = linked @ linked
    group = influence_groups(CellList(*cells.T), Box(0, 0, width, height) if wraps else None)
    np.testing.assert_array_equal(group[:, None] == group, linked)


@pytest.mark.parametrize("y", [(0, 19), (19, 0)])
def test_cells_meet_across_a_torus_s_corner(y):
    cells = CellList(np.array([0, 0]), np.array([0, 29]), np.array(y))
    assert influence_groups(cells, Grid(30, 20, "torus")).tolist() == [0, 0]


@pytest.mark.parametrize(
    ("start", "rule", "code", "count"),
    [
        pytest.param(
            "soup:C1:k_a74002", "Life", "xq4_27dee6", 1, id="a ship's loose spark, beside a beehive"
        ),
        pytest.param("soup:C1:k_a103368", "Life", "xq4_6frc", 2, id="two ships' loose sparks"),
        pytest.param("soup:C1:k_r70", "B2-ak/S1", "xq4_255", 1, id="a ship in pieces, beside a period of 4"),
        pytest.param(
            "o2bo2$o2bo20$2o$2o!", "B2ce3ai/S23", "xp2_5", 2, id="oscillators that touch in one phase"
        ),
        pytest.param("soup:C1:k_r237", "B2e3aiknqr/S1ce2cen3iy4jy", "xq2_25", 2, id="ships that brush past"),
        pytest.param(
            "xp4_xg8013z4a", "B2en3aceiknqr4eq/S2aek3aceijkqy4i", "xp4_xg8013z4a", 1, id="parts of period 2"
        ),
        pytest.param(
            "xp4_0i10g8z12", "B2en3eijkr4jnrwz/S2aikn3aceijknqy4rz", "xp4_0i10g8z12", 1, id="three such parts"
        ),
    ],
)
def test_the_census_is_the_same_in_every_phase(start, rule, code, count):
    world = gpulife.load(start, rule=rule, engine="cpu")
    first = gpulife.until_stable(world, census=True).census
    assert first[code] == count
    for _ in range(4):
        world.step()
        assert gpulife.until_stable(world, census=True).census == first
