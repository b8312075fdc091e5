"""Every engine shades blocks as numpy does, and numpy as the definition says."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpulife
from gpulife.api.world import universe_of
from gpulife.backends.cuda import rendering
from gpulife.cells.geometry import Box, ceil_div
from gpulife.errors import EngineError
from gpulife.render.viewport import FULL, GLOW_LEVELS, Viewport
from tests import strategies as some
from tests.emulator import Emulator, needs_emulator
from tests.engines import ALL, FAST, gpu_is, soup_pair, world_on

# The CPU's planes and loads, and the CUDA kernel's groups and teams.
block_sides = st.integers(1, 9) | some.around((16, 56, 64, 128, 256)) | st.integers(1, 1200)


def whole(world, side):
    return Viewport(side, Box(0, 0, ceil_div(world.width, side), ceil_div(world.height, side)))


def any_viewport(data, world, side):
    _, _, columns, rows = whole(world, side).blocks
    corner = [data.draw(st.integers(0, count - 1)) for count in (columns, rows)]
    size = [data.draw(st.just(count) | st.integers(1, count)) for count in (columns, rows)]
    return Viewport(side, Box(*corner, *size))


def rendered(world, viewport):
    shades = np.full(viewport.shape, 255, np.uint8)
    universe_of(world).render(viewport, shades)
    return shades


@given(st.integers(1, 40), st.integers(1, 40), st.integers(1, 12), some.densities, st.data())
def test_numpy_shades_each_block_by_its_density(width, height, side, density, data):
    world = world_on("numpy", width=width, height=height)
    world.randomize(density, seed=1)
    cells, viewport = world.to_numpy(), any_viewport(data, world, side)
    (x, y, _, _), (_, _, columns, rows) = viewport.blocks, whole(world, side).blocks
    for (row, column), shade in np.ndenumerate(rendered(world, viewport)):
        block = cells[(y + row) % rows * side :, (x + column) % columns * side :][:side, :side]
        alive = int(block.sum())
        assert shade == (1 + math.isqrt((FULL - 1) ** 2 * alive // block.size) if alive else 0)


@pytest.mark.parametrize("engine", FAST)
@given(some.widths, some.heights | st.integers(1, 600), some.edges, some.densities, block_sides, st.data())
def test_any_viewport_is_shaded_as_on_numpy(engine, width, height, edges, density, side, data):
    worlds = soup_pair(engine, density, width=width, height=height, edges=edges, rule=some.PARITY)
    generations, viewport = data.draw(st.integers(0, 2)), any_viewport(data, worlds[0], side)
    for world in worlds:
        world.step(generations)  # leaves junk in the padding
    np.testing.assert_array_equal(*(rendered(world, viewport) for world in worlds))


@pytest.mark.parametrize("engine", ALL)
@given(st.integers(1, 12) | some.around((64, 128)), st.integers(1, 30), some.edges, some.densities, st.data())
def test_glow_is_the_weighted_count_of_nearby_cells(engine, width, height, edges, density, data):
    world = world_on(engine, width=width, height=height, edges=edges, rule=some.PARITY)
    world.randomize(density, seed=1)
    world.step(data.draw(st.integers(0, 1)))
    box = any_viewport(data, world, 1).blocks
    if edges == "dead":
        box = box._replace(width=min(box.width, width - box.x), height=min(box.height, height - box.y))
    cells = world.to_numpy().astype(int)
    padded = np.pad(cells, 4, "wrap" if edges == "torus" else "constant")
    weights = np.outer(*[[1, 2, 3, 4, 5, 4, 3, 2, 1]] * 2)
    heat = sum(weight * padded[y : y + height, x : x + width] for (y, x), weight in np.ndenumerate(weights))
    expected = np.roll(np.minimum(heat // 2, GLOW_LEVELS - 1) + GLOW_LEVELS * cells, (-box.y, -box.x), (0, 1))
    np.testing.assert_array_equal(
        rendered(world, Viewport(1, box, True)), expected[: box.height, : box.width]
    )


@pytest.mark.parametrize("engine", FAST)
@pytest.mark.parametrize("side", [3, 63, 1000, 40_000, 1 << 30])
def test_long_rows_and_many_tasks(engine, side):
    worlds = soup_pair(engine, 0.1, width=70_001, height=130, threads=3)
    viewport = whole(worlds[0], side)
    viewport = viewport._replace(blocks=viewport.blocks._replace(x=viewport.blocks.width // 3))
    np.testing.assert_array_equal(*(rendered(world, viewport) for world in worlds))


@pytest.mark.parametrize("engine", ALL)
def test_a_lone_glider_shows_at_every_scale_and_a_full_block_is_full(engine):
    world = world_on(engine, width=3000, height=1001)
    world.place(gpulife.pattern("glider"), x=2997, y=998)
    for side in (2, 5, 64, 257, 3000):
        assert rendered(world, whole(world, side))[-1, -1] > 0
    world.randomize(1.0)
    assert (rendered(world, whole(world, 7)) == FULL).all()


def test_counts_past_32_bits():
    world = world_on("cpu", width=65600, height=65600)
    world.randomize(1.0)
    assert rendered(world, whole(world, 65600)).tolist() == [[FULL]]


@needs_emulator
@pytest.mark.parametrize(
    ("glows", "right", "wrong"), [(False, "y < bottom", "y < top"), (True, "heat / 2", "heat / 3")]
)
def test_a_kernel_that_shades_wrongly_is_refused(monkeypatch, glows, right, wrong):
    source = rendering.drawing_source
    monkeypatch.setattr(rendering, "drawing_source", lambda *which: source(*which).replace(right, wrong))
    with gpu_is(Emulator()):
        world = gpulife.World(width=8, height=8, engine="cuda")
    with pytest.raises(EngineError, match="wrong pixels"):
        rendered(world, whole(world, 1)._replace(glows=glows))
