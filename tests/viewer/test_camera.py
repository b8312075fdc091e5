from fractions import Fraction

import numpy as np
from hypothesis import assume, given
from hypothesis import strategies as st

from gpulife.api.world import universe_of
from gpulife.cells.geometry import Box
from gpulife.cells.topology import Grid
from gpulife.render.camera import MAX_ZOOM, Camera
from gpulife.render.painting import render_frame
from gpulife.render.themes import GREEN, THEMES
from gpulife.render.viewport import FULL, GLOW_LEVELS, Viewport
from tests import strategies as some
from tests.engines import world_on
from tests.viewer.driving import distances, zooms
from tests.viewer.expected import picture_of

sides = st.integers(1, 300) | st.integers(1, 1 << 30)
grids = st.builds(Grid, sides, sides, some.edges)
sizes = st.tuples(st.integers(1, 2000), st.integers(1, 2000))
cameras = st.builds(Camera.panned, st.builds(Camera, grids, sizes, zooms), distances, distances)


def pixel_on(data, camera):
    return tuple(axis.start + data.draw(st.integers(0, axis.length - 1)) for axis in camera.axes)


@given(grids, sizes)
def test_a_fitted_grid_is_whole_centred_and_as_large_as_can_be(grid, size):
    camera = Camera.fitting(grid, size)
    pixels, cells = camera.zoom.as_integer_ratio()
    for axis, window in zip(camera.axes, size, strict=True):
        assert (axis.first, axis.length) == (0, axis.blocks * pixels)
        assert window - axis.length - 2 * axis.start in (0, 1)
    closer = Fraction(pixels + 1) if cells == 1 else Fraction(1, cells - 1)
    assert pixels == MAX_ZOOM or grid.width * closer > size[0] or grid.height * closer > size[1]


@given(cameras, zooms, st.data())
def test_zooming_keeps_the_cell_under_the_pointer(camera, zoom, data):
    pixel = pixel_on(data, camera)
    after = camera.zoomed_to(zoom, pixel)
    # Not so where a grid is held in view, or a torus is centred away from the pointer.
    assume(all(axis.length > 32 for axis in after.axes) and after.cell_at(pixel))
    sides = camera.topology.width, camera.topology.height
    for old, new, side in zip(camera.cell_at(pixel), after.cell_at(pixel), sides, strict=True):
        if old + camera.zoom.denominator <= side:  # a block that is cut short ends in no cell at all
            assert old < new + zoom.denominator
            assert new < old + camera.zoom.denominator


def test_zooming_far_out_and_back_returns_to_the_same_pixel():
    camera = Camera(Grid(65536, 65536, "torus"), (1920, 1080), Fraction(16)).panned(12345, -54321)
    far = camera.zoomed_by(-16, (700, 300))
    assert far.zoom == Fraction(1, 32)
    assert far.zoomed_by(16, (700, 300)) == camera
    assert camera.zoomed_by(99).zoom == MAX_ZOOM
    assert camera.zoomed_by(-99).zoom == Fraction(1, 192)


@given(cameras, st.sampled_from([0, 0.5]), st.data())
def test_the_viewport_holds_what_is_seen_and_little_else(camera, border, data):
    side, box, _ = camera.viewport(border)
    cell, spans = camera.cell_at(pixel_on(data, camera)), ((box.x, box.width), (box.y, box.height))
    for position, (start, length), axis, window in zip(cell, spans, camera.axes, camera.size, strict=True):
        assert 0 <= start < axis.blocks >= length
        assert (position // side - start) % axis.blocks < length
        assert length <= (1 + 2 * border) * window / camera.zoom.numerator + 2
        assert camera.topology.edges == "torus" or start + length <= axis.blocks


@given(st.integers(1, 30), st.integers(1, 30), some.edges, st.integers(1, 12), distances, distances)
def test_cells_are_exact_squares(width, height, edges, zoom, right, down):
    world = world_on("numpy", width=width, height=height, edges=edges)
    world.randomize(seed=1)
    moved = (right, down) if edges == "torus" else (right % 20, -(down % 10))
    camera = Camera(universe_of(world).topology, (150, 101), Fraction(zoom)).panned(-moved[0], -moved[1])
    expected = picture_of(world.to_numpy(), zoom, camera.size, moved=moved, wraps=edges == "torus")
    np.testing.assert_array_equal(
        render_frame(camera, GREEN, universe_of(world).render).image().convert("RGB"), expected
    )


def test_every_theme_sets_any_life_well_apart_from_none():
    def distance(palette, dead, alive):
        return np.abs(palette[dead, None].astype(int) - palette[alive]).max(axis=2).min()

    for theme in THEMES:
        for side in (1, 2, 8, 64, 4096):
            assert distance(theme.palette(Viewport(side, Box(0, 0, 1, 1))), [0], range(1, FULL + 1)) >= 75
        glowing = theme.palette(Viewport(1, Box(0, 0, 1, 1), glows=True))
        assert distance(glowing, range(GLOW_LEVELS), range(GLOW_LEVELS, FULL)) >= 75
