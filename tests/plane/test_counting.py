"""The plane's stats and pictures, made where its tiles are, against the oracle's."""

from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpulife
from gpulife.api.world import universe_of
from gpulife.backends.cuda import plane_cells, sources
from gpulife.cells.geometry import Box
from gpulife.cells.tiles import SIDE
from gpulife.errors import EngineError
from gpulife.render.painting import rendered
from gpulife.render.viewport import Viewport
from tests.emulator import Emulator, needs_emulator
from tests.engines import PLANES, gpu_is, picture, world_on

GPUS = PLANES[-2:]
on_each_store = pytest.mark.parametrize("engine", ["cpu", *GPUS])
FEWER = settings(max_examples=settings().max_examples // 4)
origins = st.sampled_from([0, -SIDE * 10**15, SIDE * 2**33, 2**61 - 2000])
SOUP = np.random.default_rng(1).random((150, 200)) < np.linspace(0, 1.1, 200) ** 4


def stamped(engine, *stamps, **arguments):
    """Return an engine's world and the oracle's, with the same cells stamped at each x and y."""
    worlds = world_on(engine, **arguments), world_on("numpy", **arguments)
    for world in worlds:
        for cells, x, y in stamps:
            world.place(cells, x=x, y=y)
    return worlds


def planes(engine, *stamps, **arguments):
    return [universe_of(world) for world in stamped(engine, *stamps, **arguments)]


def assert_same_counts(plane, oracle):
    assert plane.stats() == oracle.stats()
    assert (plane.population(), plane.bounding_box()) == oracle.stats()[:2]


@on_each_store
@FEWER
@given(origins, st.sampled_from(["blinker", "toad", "beacon"]), st.data())
def test_stats_follow_steps_and_edits_among_sleeping_tiles(engine, origin, sleeper, data):
    near = st.integers(-4, 4)
    corner = origin + data.draw(near), data.draw(near) - origin
    far = gpulife.pattern("glider"), origin - 300, 100 - origin
    worlds = stamped(engine, (gpulife.pattern(sleeper), *corner), far)
    plane, oracle = map(universe_of, worlds)
    for _ in range(4):
        for generations in data.draw(st.lists(st.sampled_from([1, 1, 2, 3, 8, 17]), max_size=3)):
            assert plane.step_with_stats(generations) == oracle.step_with_stats(generations)
        stamp = picture(data.draw(st.sampled_from(["O", ".", "... ... ...", "OOO"])))
        x, y = corner[0] + data.draw(near), corner[1] + data.draw(near)
        for world in worlds:
            world.place(stamp, x=x, y=y)
        assert_same_counts(plane, oracle)


@on_each_store
@pytest.mark.parametrize("rule", ["B3/S23", "B/S"])
def test_stats_of_many_tiles_through_a_move_and_down_to_none(engine, rule):
    assert_same_counts(*planes(engine, rule=rule))
    scattered = [(SOUP[:30, -60:-20], 97 * n * n - 5000, -1000 * n) for n in range(15)]
    plane, oracle = planes(engine, (SOUP, -77, -50), *scattered, rule=rule)
    for generations in (1, 2):
        assert_same_counts(plane, oracle)
        plane.engine.reserve(plane.engine.capacity)
        assert plane.step_with_stats(generations) == oracle.step_with_stats(generations)


@on_each_store
def test_the_fingerprint_follows_the_shape_and_not_the_place(engine):
    def fingerprint(cells, x, y):
        return planes(engine, (cells, x, y))[0].stats().fingerprint

    cells = SOUP[:60, -90:]
    assert (
        fingerprint(cells, 0, 0) == fingerprint(cells, -(2**61), 2**60 + 1) != fingerprint(cells[::-1], 0, 0)
    )


@pytest.mark.parametrize("engine", GPUS)
@pytest.mark.parametrize(
    ("side", "glows"), [(1, True), *((side, False) for side in (1, 2, 5, 47, 48, 49, 130, 10**6, 2**63 - 1))]
)
@settings(max_examples=settings().max_examples // 15)
@given(origins, st.integers(-50, 50), st.integers(-3, 60), st.integers(0, 1))
def test_pictures_equal_the_host_s(engine, side, glows, origin, x, cropped_by, generations):
    pair = planes(engine, (SOUP[:100], origin + x, 4 - origin), (SOUP[:9], 999 - origin, -origin))
    left, top = (origin + x + 2 * cropped_by) // side, (cropped_by - origin) // side
    viewport = Viewport(side, Box(left, top, 90 // side + 2, 70 // side + 2), glows)
    for each in pair:
        each.step(generations)
    with patch("gpulife.backends.tiled.host_cells._BLOCKS_AT_A_TIME", 2000):
        found = rendered(viewport, pair[0].render)
    np.testing.assert_array_equal(found, rendered(viewport, pair[1].render))
    assert found.any()


@needs_emulator
def test_only_totals_and_shades_leave_the_gpu():
    class Metered(Emulator):
        downloaded = 0

        def download(self, buffer, array):
            self.downloaded += array.nbytes
            super().download(buffer, array)

    def downloaded_by(action, *arguments):
        action(*arguments)  # a self-check is no part of it
        device.downloaded = 0
        action(*arguments)
        return device.downloaded

    with gpu_is(device := Metered()):
        plane, _ = planes("cuda", (np.tile(np.pad(picture("OOO"), 22), (10, 10)), 0, 0))
    plane.step(8)
    for count in (plane.population, plane.bounding_box, plane.stats):
        assert downloaded_by(count) == 64
    assert downloaded_by(plane.step_with_stats, 1) == 64
    for viewport in (Viewport(1, Box(0, 0, 40, 30)), Viewport(16, Box(0, 0, 40, 30))):
        assert downloaded_by(rendered, viewport, plane.render) == viewport.size


@needs_emulator
@pytest.mark.parametrize(
    ("right", "wrong", "side", "complaint"),
    [
        ("power(2, x)", "power(2, y)", 1, "counts the infinite plane gave wrong figures"),
        pytest.param("cells & ~earlier", "cells", 1, "wrong figures", marks=pytest.mark.slow),
        pytest.param("target[4]", "target[0]", 1, "wrong pixels", marks=pytest.mark.slow),
        ("cells.row[i] & inside", "cells.row[i]", 2, "draw the infinite plane gave wrong pixels"),
    ],
)
def test_a_wrong_kernel_fails_its_self_check(monkeypatch, right, wrong, side, complaint):
    monkeypatch.setattr(
        plane_cells, "plane_cells_source", lambda name: sources.plane_cells_source(name).replace(right, wrong)
    )
    with gpu_is(Emulator()), pytest.raises(EngineError, match=complaint):
        rendered(Viewport(side, Box(0, 0, 9, 9)), universe_of(gpulife.World(engine="cuda")).render)
