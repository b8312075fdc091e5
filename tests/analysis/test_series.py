"""What the engines count, and the series made of it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpulife
from gpulife.analysis.series import Row
from gpulife.api.world import universe_of
from gpulife.runs.plots import Sample
from tests import strategies as some
from tests.analysis.expected import live_cells, soup
from tests.engines import ALL, PLANES, assert_same, mostly_slow, soup_pair, world_on

FEWER = settings(max_examples=settings().max_examples // 3)


def rows_by_counting(world, generations, every):
    rows, before = [], live_cells(world)
    for age in range(generations + 1):
        now, box = live_cells(world), world.bounding_box or (0, 0, 0, 0)
        area = (world.width or box[2]) * (world.height or box[3])
        if age % every == 0:
            rows.append(
                (
                    world.generation,
                    len(now),
                    len(now) / (area or 1),
                    len(now - before),
                    len(before - now),
                    *box,
                )
            )
        before = now
        world.step(age < generations)
    return rows


@pytest.mark.parametrize("engine", mostly_slow(ALL))
@FEWER
@given(some.widths, st.integers(1, 12), some.edges, st.just(some.PARITY), some.densities, st.integers(1, 4))
def test_a_grid_s_series_is_what_counting_its_cells_gives(engine, width, height, edges, rule, density, every):
    world, oracle = soup_pair(engine, density, width=width, height=height, edges=edges, rule=rule)
    assert gpulife.observe(world, 11, every=every).tolist() == rows_by_counting(oracle, 11, every)
    assert_same(world, oracle)


@pytest.mark.parametrize("engine", ["numpy", *PLANES])
@pytest.mark.parametrize(("rule", "density"), [("B3/S23", 0.4), ("B3/S23", 0.03), ("B013568/S01", 0.5)])
def test_the_plane_s_series_is_what_counting_its_cells_gives(engine, rule, density):
    worlds = soup_pair(engine, density, width=47, height=49, edges="infinite", rule=rule)
    for world in worlds:
        world.step()
    assert gpulife.observe(worlds[0], 20, every=3).tolist() == rows_by_counting(worlds[1], 20, 3)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(("width", "height"), [(4100, 4200), (140_000, 70)])
def test_a_grid_of_many_tasks_is_counted_whole(width, height, threads):
    world = soup(0.3, 1, "cpu", width=width, height=height, threads=threads, edges="dead")
    world.step(8)
    before = world.to_numpy()
    row, now = gpulife.observe(world, 1)[1], world.to_numpy()
    counts = [np.count_nonzero(cells) for cells in (now, now > before, now < before)]
    assert [row["population"], row["births"], row["deaths"]] == counts
    world.randomize(0)
    for x, y in ((width - 70, 5), (70, height - 9), (width // 2, height // 2)):
        world.place(gpulife.pattern("block"), x=x, y=y)
    assert (
        gpulife.observe(world, 1)[["x", "y", "width", "height"]].tolist()
        == [(70, 5, width - 138, height - 12)] * 2
    )


@pytest.mark.parametrize("engine", ALL)
@FEWER
@given(some.widths, some.heights, some.edges, st.data())
def test_one_cell_changes_the_hash_and_a_copy_brings_it_back(engine, width, height, edges, data):
    world, oracle = soup_pair(engine, width=width, height=height, edges=edges, rule=some.PARITY)
    universe = universe_of(world)
    copy, fingerprint = universe.snapshot(), universe.stats().fingerprint
    x, y = (data.draw(st.sampled_from([0, side - 1]) | st.integers(0, side - 1)) for side in (width, height))
    world.place(1 - world.read(x=x, y=y, width=1, height=1), x=x, y=y)
    assert not universe.matches(copy)
    assert universe.stats().fingerprint != fingerprint
    world.step(9)
    world.place(oracle.to_numpy())  # the same cells, with other junk in the padding
    assert universe.matches(copy)
    assert universe.stats().fingerprint == fingerprint
    world.step(9)
    universe.restore(copy)
    for each in (world, oracle):
        each.step(9)
    assert_same(world, oracle)


@given(st.integers(-(2**60), 2**60) | st.integers(-99, 99), st.integers(-99, 99), some.seeds)
def test_the_plane_s_hash_follows_the_cells_wherever_they_lie(x, y, seed):
    cells = soup(0.5, seed, width=70, height=60).to_numpy()
    here, there = gpulife.World(engine="cpu"), gpulife.World(engine="cpu")
    here.place(cells)
    there.place(cells, x=x, y=y)
    assert universe_of(here).stats().fingerprint == universe_of(there).stats().fingerprint
    assert universe_of(here).matches(universe_of(there).snapshot())
    there.place(cells[::-1], x=x, y=y)
    assert universe_of(here).stats().fingerprint != universe_of(there).stats().fingerprint
    assert not universe_of(here).matches(universe_of(there).snapshot())


def test_a_plot_s_sample_stays_small_and_even_and_keeps_the_last_row():
    sample = Sample()
    for generation in range(200_000):
        sample.add(Row(generation, *[0] * 8))
    *spaced, last = (row.generation for row in sample.until(10**6))
    assert (spaced, last) == (list(range(0, 200_000, 27)), 199_999)


@pytest.mark.parametrize(
    ("arguments", "error"),
    [({"every": 0}, ValueError), ({"generations": -1}, ValueError), ({"generations": 10**15}, MemoryError)],
)
def test_observe_refuses_before_it_steps(arguments, error):
    world = world_on("numpy", width=8, height=8)
    with pytest.raises(error):
        gpulife.observe(world, **{"generations": 5} | arguments)
    assert world.generation == 0
