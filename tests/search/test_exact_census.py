"""The census of a search, against `soups`, published codes, and every generation of small patterns."""

import hashlib
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpulife
from gpulife.analysis.batching import SoupKind
from gpulife.analysis.objects.tally import Find, counts_of, merged, renumbered
from gpulife.analysis.search import history, monitor, names
from gpulife.analysis.search.exact import ExactCensus
from gpulife.api.world import universe_of
from gpulife.backends.selection import Hardware
from gpulife.cells.bitmap import Bitmap
from gpulife.cells.catagolue import SYMMETRIES, CatagolueSoups
from gpulife.cells.starts import Boards
from gpulife.cells.topology import Plane
from gpulife.rules.parsing import parse_rule
from tests.engines import picture

BLOCK_LAYER = "yl144_1_16_afb5f3db909e60548f086e22ee3353ac"
GLIDER_PRODUCER = "yl384_1_59_7aeb1999980c43b4945fb7fcdb023326"
# Paul Callahan's patterns, which become one block-laying switch engine, and two.
TEN_CELLS = picture("......O. ....O.OO ....O.O. ....O... ..O..... O.O.....")
ONE_ROW = picture("OOOOOOOO.OOOOO...OOO......OOOOOOO.OOOOO")
SWITCH_ENGINE = picture(".O.O.. O..... .O..O. ...OOO")
DEBRIS = picture("OO...OO. OO.O.O.. .O.OOO.. .....OO. .O.O..O. O.O..O.O ...OO.O. O.O...O.")
QUEEN_BEE_SHUTTLE = "xp30_w33z8kqrqk8zzzx33"


def board(*things):
    """Lay out some (pattern, x, y), where a pattern is an array or a name."""
    arrays = [
        (gpulife.pattern(each).to_numpy() if isinstance(each, str) else each, x, y) for each, x, y in things
    ]
    cells = np.zeros(np.max([np.add(each.shape, (y, x)) for each, x, y in arrays], axis=0), np.uint8)
    for each, x, y in arrays:
        cells[y : y + len(each), x : x + each.shape[1]] = each
    return cells


def census_for(starts, rule="B3/S23", engine="cpu", limit=100_000):
    return ExactCensus(SoupKind(Plane(starts.box[2:]), parse_rule(rule), limit, True, Hardware(engine), 1))


def objects_of(cells, **arguments):
    starts = Boards.of(np.asarray(cells)[None])
    return counts_of(census_for(starts, **arguments).count(starts))


@settings(max_examples=12)
@given(
    symmetry=st.sampled_from(list(SYMMETRIES)),
    rule=st.sampled_from(["B3/S23", "B36/S125", "B013/S23"]),
    first=st.integers(0, 10**6),
    count=st.integers(1, 5),
)
def test_soups_that_settle_get_the_census_of_soups(symmetry, rule, first, count):
    starts = CatagolueSoups("k_test", symmetry, first + np.arange(count))
    boards = [Bitmap(starts.box, words).unpack() for words in starts.packed(starts.box)]
    expected = gpulife.soups(boards, rule=rule, edges="infinite", census=True)
    tally = census_for(starts, rule).count(starts)
    assert counts_of(tally) == expected.census
    assert {code: find.first_owners[0] for code, find in tally.items()} == expected.first_found


def test_the_published_twin_bees():
    starts = CatagolueSoups("n_GcpqZ62YqD33", "C1", np.array([10086454]))
    found = counts_of(census_for(starts).count(starts))
    whole = gpulife.load("xp46_033y133zzzckgsxsgkczydciczy4ccy0222")
    assert found == gpulife.until_stable(whole, census=True).census
    assert any(code.startswith("xp46_") for code in found)


@pytest.mark.parametrize(
    ("cells", "growth"),
    [
        (TEN_CELLS, {BLOCK_LAYER: 1}),
        (ONE_ROW, {BLOCK_LAYER: 2}),
        (board((SWITCH_ENGINE, 0, 0), (DEBRIS, 23, 3)), {GLIDER_PRODUCER: 1}),
    ],
)
def test_switch_engines_get_their_published_codes(cells, growth):
    found = objects_of(cells)
    assert {code: count for code, count in found.items() if code[0] != "x"} == growth
    assert found["xs4_33"] > 10


def test_the_ash_beside_a_gun_is_counted_and_its_own_blocks_are_not():
    ash = [("beehive", 10, 13), ("pulsar", 50, 0), (QUEEN_BEE_SHUTTLE, 80, 0), ("lwss", 0, 30)]
    found = objects_of(board(("gosper-gun", 0, 0), *ash))
    (gun,) = (code for code in found if code.startswith("yl30_1_5_"))
    expected = gpulife.until_stable(
        gpulife.World.from_array(board(*ash), edges="infinite"), census=True
    ).census
    assert found == {gun: 1, **expected}


def test_a_gun_that_is_shot_down_later_has_settled():
    cells = board(("gosper-gun", 0, 0), ("lwss", 1500, 2))
    expected = gpulife.soups(cells[None], edges="infinite", census=True)
    assert expected.rows["stable_at"][0] > 2900
    assert objects_of(cells) == expected.census


@pytest.mark.slow
def test_a_gun_s_ash_is_not_counted_while_a_ship_is_heading_for_it():
    crash = [("block", 0, 1), ("lwss", 3600, 0)]
    expected = gpulife.soups(board(*crash)[None], edges="infinite", census=True).census
    assert "xq4_6frc" not in expected
    found = objects_of(board(*crash, ("gosper-gun", 200, 100)))
    assert {code: count for code, count in found.items() if code[0] == "x" and code != "xq4_153"} == {
        code: count for code, count in expected.items() if code != "xq4_153"
    }


def test_a_soup_s_objects_do_not_depend_on_its_batch():
    boards = (np.random.default_rng(3).random((7, 16, 16)) < 0.5).astype(np.uint8)
    boards[[1, 5]] = np.pad(TEN_CELLS, ((0, 10), (0, 8)))
    starts = Boards.of(boards)
    census = census_for(starts)
    alone = merged(renumbered(census.count(starts[[place]]), [place]) for place in range(7))
    assert alone[BLOCK_LAYER] == Find(2, (1, 5))
    assert census.count(starts) == alone
    census.most = 4
    with patch("gpulife.analysis.search.exact._MOST_TILES_IN_A_BATCH", 8):
        assert census.count(starts) == alone


@pytest.mark.parametrize("rule", ["B2/S", "B34/S34", "B026/S1"])
def test_an_explosion_stops_at_its_budget_and_is_one_object(rule, monkeypatch):
    monkeypatch.setattr(monitor, "MOST_CELLS", 3000)
    starts = CatagolueSoups("k_a", "D8_1", np.arange(3))
    tally = (census := census_for(starts, rule)).count(starts)
    growth = [find for code, find in tally.items() if code.startswith("zz_")]
    assert (
        sum(find.number for find in growth)
        == len({each for find in growth for each in find.first_owners})
        > 0
    )
    assert tally == merged(renumbered(census.count(starts[[place]]), [place]) for place in range(3))


def test_numpy_names_an_explosion_as_the_cpu_does(monkeypatch):
    monkeypatch.setattr(monitor, "MOST_CELLS", 300)
    monkeypatch.setattr(history, "_MOST_TILES", 20)
    monkeypatch.setattr("gpulife.analysis.search.growth._MOST_ACTIVE_PARTS", 0)
    cells = board((picture("OO O."), 0, 0), (DEBRIS, 3, 0))
    found = objects_of(cells, rule="B34/S34")
    assert any(code.startswith("zz_") for code in found)
    assert objects_of(cells, rule="B34/S34", engine="numpy") == found


def test_a_replicator_is_named_when_its_tiles_run_over_budget(monkeypatch):
    monkeypatch.setattr(monitor, "MOST_TILE_GENERATIONS", 1 << 16)
    cells = board(("replicator", 0, 0), ("beehive", 60, 0))
    assert objects_of(cells, rule="HighLife") == {"xs6_696": 1, "zz_REPLICATOR": 1}


def test_what_is_still_active_at_the_limit_is_pathological():
    blocks = [("block", 400 + 10 * x, 10 * y) for x in range(30) for y in range(30)]
    found = objects_of(board(("rabbits", 0, 0), *blocks), limit=2400)
    assert (found["PATHOLOGICAL"], found["xs4_33"] >= 900) == (1, True)
    # Beside linear growth it is left out, and the growth is named although it was never shown to last.
    found = objects_of(board(("acorn", 0, 0), ("gosper-gun", 400, 0)), limit=480)
    assert [code[:9] for code in found if code[0] != "x"] == ["yl30_1_5_"]


def test_life_alone_notes_whole_soups(monkeypatch):
    blocks = board(*(("block", 4 * x, 4 * y) for x in range(30) for y in range(25)))
    assert objects_of(blocks) == {"xs4_33": 750, "megasized_30h": 1}
    assert objects_of(blocks, rule="HighLife") == {"xs4_33": 750}
    monkeypatch.setattr(names, "_METHUSELAH", 5000)
    assert objects_of(board(("acorn", 0, 0)))["methuselah_5k"] == 1


def test_the_bounds_of_the_notes():
    stable_at, population = np.array(
        [(24_999, 2999), (25_000, 1), (499, 0), (500, 0), (31_999, 3099), (599, 0)]
    ).T
    assert names.notes_on_life(stable_at, population, 10 + np.arange(6)) == {
        "methuselah_25k": Find(1, (11,)),
        "methuselah_31k": Find(1, (14,)),
        "messless_5h": Find(2, (13, 15)),
        "megasized_30h": Find(1, (14,)),
    }


@pytest.mark.parametrize(
    ("power", "name"),
    [
        (0, "PATHOLOGICAL"),
        (0.585, "zz_REPLICATOR"),
        (1, "zz_LINEAR"),
        (1.585, "zz_EXPLOSIVE"),
        (2, "zz_QUADRATIC"),
    ],
)
@pytest.mark.parametrize("count", [8, 833])
def test_irregular_growth_is_named_by_its_power(power, name, count):
    assert names.irregular_growth_name([int(100 * time**power) for time in range(1, count + 1)]) == name


def test_a_puffer_whose_trail_oscillates_has_two_periods_in_its_code():
    # Each 6 generations it lays a thing of 3 cells in even generations, and 5 in odd ones.
    time = np.arange(6000)
    populations = time // 6 * (3 + 2 * (time % 2))
    assert names.growth_period(populations) == 6
    digest = hashlib.md5(f"{3**2 + 5**2}#{3**3 + 5**3}".encode()).hexdigest()
    assert names.linear_growth_code(populations, 6) == f"yl6_2_8_{digest}"
    assert names.linear_growth_code(time % 6, 6) is None
    populations[4801] += 1
    assert names.growth_period(populations) is None


@settings(max_examples=6)
@given(seed=st.integers(0, 1000), rule=st.sampled_from(["B3/S23", "B013/S23"]), start=st.integers(0, 1))
def test_copies_stepped_together_give_every_generation(seed, rule, start):
    cells = np.random.default_rng(seed).random((12, 12)) < 0.5
    world, oracle = (
        gpulife.World.from_array(cells, rule=rule, edges="infinite", algorithm="tiled") for _ in range(2)
    )
    for each in (world, oracle):
        each.step(start)
    visited, populations = set(), []
    for age in range(240):
        populations.append(oracle.population)
        visited |= set(zip(*universe_of(oracle).tiles().cells(), strict=True)) if age <= 48 else set()
        oracle.step()
    plane = universe_of(world)
    beginning = plane.snapshot()
    assert set(zip(*history.envelope(plane, 48).cells(), strict=True)) == visited
    assert (plane.generation, plane.population()) == (start + 48, populations[48])
    plane.restore(beginning)
    assert history.populations(plane, 240).tolist() == populations


@pytest.mark.parametrize(
    ("code", "rule", "symmetry", "is_rare"),
    [
        ("xs30_1", "Life", "8x32", True),
        ("xs29_1", "Life", "C1", False),
        ("xs30_1", "Life", "H8_1", False),
        ("xs30_1", "HighLife", "C1", False),
        ("xp2_1", "Life", "C1", False),
        ("xp20_1", "Life", "C1", True),
        ("xq4_6frc", "Life", "C1", False),
        (BLOCK_LAYER, "Life", "D8_1", True),
    ],
)
def test_what_is_rare(code, rule, symmetry, is_rare):
    assert names.is_rare(code, parse_rule(rule), symmetry) == is_rare
