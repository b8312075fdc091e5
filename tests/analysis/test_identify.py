"""`identify` against published values and a history of every generation, and wide objects among ships."""

import json
import runpy
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpulife
from gpulife.analysis.convoys import ConvoySearch
from gpulife.analysis.identification import speed_in_words
from tests import ROOT
from tests.command import invoke, report

GLIDER, BLOCK, GUN = map(gpulife.pattern, ("glider", "block", "gosper-gun"))
# Aidan F. Pierce's, with two engines.
CORDERSHIP = gpulife.pattern(
    "12bo$12bo5b3o$11bobo3b2o2bo$12bo3bo5bo$12bo3bo$17bo2b2o$18b2o11b2o$31b2o7$b3o35b2o$b3o21bo13b2o$2bo1"
    "2b2o9b2o$3b2o9bob3o8b2o$4bo9bo3bo10bo$3bo11b2obo5b5o$16bo10bo3$b2o$b2o$2bo$2bo$bobo$o$bo2b2o$2bo3bo$"
    "4b2o$4bo7$6b2o$6b2o$19bo$19b3o$20b2o$20bo2$18b2obo$18b4o$20b2o!"
)
BLOCK_LAYER = gpulife.pattern("6bo$4bob2o$4bobo$4bo$2bo$obo!")  # ten cells that become a switch engine
GLIDER_MAKER = gpulife.pattern(
    "bo11b2o$obo4bo6bo$7bo4bo$2bo2bo3bo2bo$2b2o6bo$3bo!"
)  # Doug Petrie's time bomb


def shuttle(laps):
    """A glider that goes back and forth between two pentadecathlons, with period 60 + 120 * laps."""
    end = gpulife.pattern("pentadecathlon")
    return end | gpulife.pattern("o$b2o$2o!").shift(x=16, y=3) | end.shift(x=25 + 15 * laps, y=4 + 15 * laps)


@pytest.mark.parametrize(
    ("name", "kind", "period", "speed", "heat", "volatility", "populations"),
    [
        ("beehive", "still life", 1, None, 0, 0, (6, 6)),
        ("blinker", "oscillator", 2, None, 4, 0.8, (3, 3)),
        ("pulsar", "oscillator", 3, None, 42.67, 0.73, (48, 72)),
        ("pentadecathlon", "oscillator", 15, None, 22.4, 1, (12, 40)),
        ("glider", "spaceship", 4, "c/4 diagonal", 4, None, (5, 5)),
        ("LWSS", "spaceship", 4, "c/2 orthogonal", 11, None, (9, 12)),
    ],
)
def test_published_figures(name, kind, period, speed, heat, volatility, populations):
    pattern = gpulife.pattern(name).advance(1).rotate(1)
    found = pattern.identify()
    assert (found.name, found.kind, found.period, found.speed) == (name, kind, period, speed)
    assert (found.heat, found.volatility) == pytest.approx((heat, volatility), abs=0.005)
    assert (found.min_population, found.max_population, found.inferred) == (*populations, False)
    assert pattern.advance(period) == pattern.shift(x=found.displacement[0], y=found.displacement[1])
    assert gpulife.pattern(found.apgcode).identify().apgcode == found.apgcode


def test_speeds_as_people_write_them():
    motions = (5, (0, -2)), (96, (8, -8)), (12, (-2, 4)), (1, (1, 0)), (2, (2, 2))
    words = ["2c/5 orthogonal", "c/12 diagonal", "(2,1)c/6 oblique", "c orthogonal", "c diagonal"]
    assert [speed_in_words(*motion) for motion in motions] == words


def test_methuselahs():
    found = gpulife.pattern("r-pentomino").flip("y").identify()
    assert (found.kind, found.name, found.stable_at, found.final_population) == (
        "settles",
        "r-pentomino",
        1103,
        116,
    )
    assert (found.census["xq4_153"], found.apgcode, found.heat) == (6, None, None)
    diehard = gpulife.pattern("diehard")
    assert (diehard.identify().kind, diehard.advance(100).identify().stable_at) == ("dies", 30)
    assert gpulife.pattern("acorn").identify(limit=4000).kind == "unknown"
    assert [GLIDER.identify(limit=limit).kind for limit in (0, 3, 4)] == ["unknown", "unknown", "spaceship"]


@settings(max_examples=40)
@given(st.integers(0, 2**20 - 1), st.sampled_from(["B3/S23", "B013/S2"]))
def test_against_a_history_of_every_generation(bits, rule):
    cells, limit = (bits >> np.arange(20).reshape(4, 5)) & 1, 100
    world, seen, history = (
        gpulife.World.from_array(cells, edges="infinite", rule=rule, engine="numpy"),
        {},
        [],
    )
    found, unit = gpulife.pattern(cells).identify(rule=rule, limit=limit), 1 + rule.startswith("B0")
    for age in range(limit + 1):
        history.append(world.to_pattern())
        if (first := seen.setdefault((history[-1].at_origin(), age % unit), age)) < age:
            break
        world.step()
    else:
        assert found.kind == "unknown" or found.displacement is None or found.inferred
        return
    assert found.stable_at == first
    if not history[-1]:
        assert found.kind == "dies"
        return
    moves = history[-1].x - history[first].x, history[-1].y - history[first].y
    assert (found.period, found.displacement, found.kind == "settles") == (age - first, moves, first > 0)


@pytest.mark.parametrize(
    ("pattern", "kind", "period", "speed"),
    [
        (GUN.rotate(1), "gun", 30, None),
        (gpulife.pattern("simkin-gun"), "gun", 120, None),
        (GUN | gpulife.pattern("lwss").shift(x=-30) | GUN.rotate(2).shift(y=-30), "gun", 30, None),
        (BLOCK_LAYER, "puffer", 288, "c/12 diagonal"),
        (GLIDER_MAKER, "puffer", 384, "c/12 diagonal"),
        pytest.param(gpulife.pattern("puffer"), "puffer", 140, "c/2 orthogonal", marks=pytest.mark.slow),
    ],
)
def test_guns_and_puffers_are_proved(pattern, kind, period, speed):
    found = pattern.identify()
    assert (found.kind, found.period, found.speed, found.inferred) == (kind, period, speed, False)


def test_guns_whose_streams_will_cross_are_not_proved():
    guns = GUN | GUN.flip("x").shift(x=600)
    early, late = guns.identify(limit=1000), guns.identify()
    assert early.kind == "unknown" or early.inferred
    assert (late.kind, late.period, late.stable_at > 1000) == ("settles", 60, True)


def test_a_gun_whose_stream_is_eaten_far_away_settles():
    eater = gpulife.pattern("xs7_178c").rotate(2).at_origin().shift(x=316, y=302)
    found = (GUN | eater).identify()
    assert (found.kind, found.period, found.stable_at > 1000) == ("settles", 30, True)


@pytest.mark.slow
def test_growth_that_is_no_gun_or_puffer():
    both = (GUN | BLOCK_LAYER.shift(x=-200, y=-100)).identify()
    assert (both.kind, both.period) == ("grows", None)


@pytest.mark.parametrize("rule", ["B2/S", pytest.param("B1/S1V", marks=pytest.mark.slow)])
def test_an_explosion_is_stopped_early(rule):
    explosion = gpulife.pattern("acorn").identify(rule=rule)
    assert (explosion.kind, explosion.inferred) == ("grows", True)


def settled(pattern, **options):
    world = gpulife.World(engine="cpu")
    world.place(pattern)
    return gpulife.until_stable(world, **options), world.to_pattern()


def test_a_cordership_is_one_object_even_beside_others():
    alone = CORDERSHIP.identify()
    assert (alone.kind, alone.period, alone.speed) == ("spaceship", 96, "c/12 diagonal")
    pattern = CORDERSHIP | gpulife.pattern("diehard").shift(x=200, y=-100) | BLOCK.shift(x=-100, y=200)
    found, cells = settled(pattern, census=True)
    assert (found.stable_at, found.period, found.displacement, cells) == (130, 1, None, pattern.advance(130))
    assert found.census == {alone.apgcode: 1, "xs4_33": 1}
    assert settled(CORDERSHIP, census=True)[0].census == {alone.apgcode: 1}


def test_a_cordership_that_is_heading_for_a_block_has_not_settled():
    ahead = CORDERSHIP.advance(96 * 300).components()[0]
    assert (
        settled(CORDERSHIP | BLOCK.shift(x=ahead.x, y=ahead.y) | GLIDER.shift(x=300), limit=1300)[0] is None
    )


def test_a_wide_loop_is_one_object_even_with_an_escaping_glider():
    loop = shuttle(10)
    assert (loop.identify().kind, loop.identify().period) == ("oscillator", 1260)
    found, _ = settled(loop | GLIDER.rotate(3).shift(x=100, y=-100), census=True)
    assert (found.stable_at, found.period, found.census) == (0, 1260, {"ov_p1260": 1, "xq4_153": 1})


def soup(seed):
    world = gpulife.World(width=10, height=10, edges="infinite", engine="numpy")
    world.randomize(0.5, seed)
    return world.to_pattern()


# The sparks of the two touch for a moment, and both go on as if they had not.
BRUSH = gpulife.pattern("lwss") | gpulife.pattern("pentadecathlon").advance(2).shift(x=-30, y=9)


@pytest.mark.parametrize("pattern", [*map(soup, (8, 10, 11, 12, 20, 32, 42, 49, 54)), BRUSH])
def test_convoys_settle_where_the_usual_proof_does(pattern):
    world = gpulife.World(engine="cpu")
    world.place(pattern)
    twin, universe = world.copy(), world.__wrapped__
    expected, search = gpulife.until_stable(twin), ConvoySearch(universe, universe.tiles())
    assert expected.displacement is None
    while not (cycle := search.look(insist=False)):
        assert world.generation < 30_000
        world.step(120)
    assert cycle == (expected.stable_at, expected.period, None)
    assert world.to_pattern() == twin.to_pattern()


def test_the_command():
    result = json.loads(invoke("identify replicator --rule Life --json").stdout)
    expected = asdict(gpulife.pattern("replicator").identify(rule="Life"))
    assert result == expected | {"displacement": {"x": 0, "y": 0}}
    assert "c/4 diagonal, by (1, 1)" in invoke("identify 'bo$2bo$3o!'").stdout
    assert "inferred" in invoke("identify gosper-gun -g 1000").stdout
    assert "inferred" not in invoke("identify gosper-gun").stdout
    assert "unknown" in invoke("identify acorn -g 100").stdout
    assert "gpulife identify" in invoke("info acorn").stderr
    assert invoke("identify glider --rule B3/S23:T8").exit_code == 2
    report("glider --size 8 -g 1 -o torus.rle")
    assert "is left out" in invoke("identify torus.rle").stderr
    Path("cordership.rle").write_text((CORDERSHIP | BLOCK.shift(x=-100, y=200)).rle())
    assert len(report("cordership.rle --until-stable --census")["census"]) == 2


def test_the_example_of_glider_collisions(capsys):
    """The numbers are those of the Life Lexicon's entries for 2-glider collision and 2-glider mess."""
    example = runpy.run_path(str(ROOT / "examples" / "glider_collisions.py"), run_name="__main__")
    lines = capsys.readouterr().out.splitlines()
    assert len(example["results"]) == 71
    assert all(result.stable_at for result in example["results"])
    published = ["28 leave nothing", " 6 leave 1 block", " 5 leave 4 beehive", " 1 leave 1 eater 1"]
    assert set(lines) >= {*published, " 1 leave 8 blinker, 4 glider, 4 block, 1 ship, 1 beehive"}
