from fractions import Fraction

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from gpulife.api.world import universe_of
from gpulife.cells.topology import Grid
from gpulife.render.camera import MAX_ZOOM, Camera
from gpulife.render.painting import render_frame, rendered
from gpulife.render.themes import GAP, GREEN, THEMES, levels_of
from gpulife.render.viewport import FULL, GLOW_LEVELS
from gpulife.render.viewport import moved as shades_moved
from tests import strategies as some
from tests.engines import world_on
from tests.viewer.driving import distances, fitted, zooms
from tests.viewer.expected import picture_of

sides = st.integers(1, 300) | st.integers(1, 1 << 30)
grids = st.builds(Grid, sides, sides, some.edges)
sizes = st.tuples(st.integers(1, 2000), st.integers(1, 2000))
cameras = st.builds(Camera.panned, st.builds(Camera, grids, sizes, zooms), distances, distances)


def pixel_on(data, camera):
    return tuple(axis.start + data.draw(st.integers(0, axis.length - 1)) for axis in camera.axes)


@given(grids, sizes)
def test_a_fitted_grid_is_whole_centred_and_as_large_as_can_be(grid, size):
    camera = fitted(grid, size)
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


@given(cameras, st.data())
def test_a_dragged_box_is_drawn_over_the_pixels_that_were_dragged_over(camera, data):
    corners = pixel_on(data, camera), pixel_on(data, camera)
    cells = camera.cells_under(*corners)
    for x, y in corners:
        assert any(
            0 <= x - box.x < box.width and 0 <= y - box.y < box.height for box in camera.pixels_of(cells)
        )
    for length, (a, b) in zip(cells[2:], zip(*corners, strict=True), strict=True):
        assert 0 < length <= (abs(a - b) // camera.zoom.numerator + 2) * camera.zoom.denominator


@given(some.edges | st.just("infinite"), zooms, st.integers(-60, 60), st.integers(-60, 60))
def test_shades_that_are_moved_to_another_viewport_are_right_or_marked_missing(edges, zoom, right, down):
    (world := world_on("numpy", width=90, height=70, edges=edges)).randomize(seed=1)
    universe = universe_of(world)
    camera = Camera(universe.topology, (50, 40), zoom).panned(31, 17)
    held, wanted = camera.viewport(0.25), camera.panned(right, down).viewport()
    found = shades_moved(rendered(held, universe.render), held, wanted, universe.topology, 255)
    assert ((found == rendered(wanted, universe.render)) | (found == 255)).all()
    assert (found != 255).all() or max(abs(right), abs(down)) > 10


def luminance(colours):
    """As the Web Content Accessibility Guidelines define it, plus the 0.05 of their contrast ratio."""
    levels = np.asarray(colours) / 255
    linear = np.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)
    return linear @ (0.2126, 0.7152, 0.0722) + 0.05


def least_contrast(these, those):
    ratios = np.divide.outer(luminance(these), luminance(those))
    return np.maximum(ratios, 1 / ratios).min()


@pytest.mark.parametrize("theme", THEMES, ids=lambda theme: theme.name)
def test_from_8_pixels_a_cell_alive_and_dead_are_unmistakable_and_the_grid_shows(theme):
    palette = theme.palette(glows=bool(theme.glow), has_gaps=True)
    dead, alive = np.split(palette[:FULL], [GLOW_LEVELS]) if theme.glow else (palette[:1], palette[[FULL]])
    assert least_contrast(dead, alive) >= 4.5
    assert least_contrast(palette[:1], palette[[GAP]]) >= 1.35


@pytest.mark.parametrize("theme", THEMES, ids=lambda theme: theme.name)
def test_from_afar_any_life_shows(theme):
    palette = theme.palette().astype(int)
    assert np.abs(palette[1 : FULL + 1] - palette[0]).max(axis=1).min() >= 55


@pytest.mark.parametrize("generations", [0, 1500])
def test_from_afar_colours_are_spread_over_the_densities_in_view(generations):
    (world := world_on("cpu", width=1024, height=1024)).randomize(seed=1)
    world.step(generations)
    frame = render_frame(fitted(universe_of(world).topology, (32, 32)), GREEN, universe_of(world).render)
    assert frame.entries.max() - frame.entries.min() < 120
    assert np.ptp(frame.palette[frame.entries][..., 1]) > 170


def test_a_lone_glider_is_bright_and_an_empty_view_has_levels():
    shades = np.zeros((2000, 2000), np.uint8)
    assert levels_of(shades) == (1, FULL)
    shades[1, 1] = 2
    assert GREEN.palette(levels=levels_of(shades))[2, 1] > 200
