"""Paint what a camera sees, on the host. The window's shader paints the same pixels."""

from fractions import Fraction
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpulife.render.camera import Camera
from gpulife.render.themes import GAP, MARGIN, PAPER, Palette, Theme, levels_of
from gpulife.render.viewport import Render, Shades, Viewport
from gpulife.system.resources import require_host_memory

if TYPE_CHECKING:
    from PIL.Image import Image

ZOOM_KEY = "gpulife pixels per cell"  # in a PNG, so that its cells can be read back
DARK_KEY = "gpulife dark theme"  # so that dead cells are not read as live ones

Entries = NDArray[np.uint8]  # of a palette, one for each pixel


class Frame(NamedTuple):
    entries: Entries
    palette: Palette
    zoom: Fraction
    theme: Theme

    def image(self) -> "Image":
        from PIL import Image

        image = Image.fromarray(self.entries)
        image.putpalette(self.palette.tobytes())
        return image

    def write_png(self, file: BinaryIO) -> None:
        from PIL.PngImagePlugin import PngInfo

        chunks = PngInfo()
        chunks.add_text(ZOOM_KEY, str(self.zoom))
        if self.theme != PAPER:
            chunks.add_text(DARK_KEY, self.theme.name)
        # Higher levels take several times as long on a soup, and gain little.
        self.image().save(file, "PNG", compress_level=3, pnginfo=chunks)


def render_frame(camera: Camera, theme: Theme, render: Render, stretches: bool = True) -> Frame:
    """Paint a frame. If it stretches, its colours are spread over the densities in view."""
    width, height = camera.size
    require_host_memory(f"A {width}x{height} picture", 8 * width * height, "Free some memory.")
    viewport = camera.viewport(glow=bool(theme.glow))
    shades = rendered(viewport, render)
    levels = levels_of(shades) if stretches and theme.stretches(viewport) else None
    palette = theme.palette(viewport.glows, camera.has_gaps, levels)
    return Frame(paint(camera, viewport, shades), palette, camera.zoom, theme)


def rendered(viewport: Viewport, render: Render) -> Shades:
    shades = np.empty(viewport.shape, np.uint8)
    render(viewport, shades)
    return shades


def paint(camera: Camera, viewport: Viewport, shades: Shades, gaps: bool = True) -> Entries:
    """Return each pixel's entry in the palette. The viewport must hold all that the camera sees."""
    across, down = camera.axes
    side = camera.zoom.numerator
    (columns, x_in_block), (rows, y_in_block) = (
        np.divmod(axis.first - side * first_block + np.arange(axis.length), side)
        for axis, first_block in ((across, viewport.blocks.x), (down, viewport.blocks.y))
    )
    entries = np.full(camera.size[::-1], MARGIN, np.uint8)
    on_grid = entries[down.start :, across.start :][: down.length, : across.length]
    widened = shades.take(columns % across.blocks, axis=1)
    on_grid[:] = widened[rows % down.blocks]
    if gaps and camera.has_gaps:
        on_grid[y_in_block == side - 1] = on_grid[:, x_in_block == side - 1] = GAP
    return entries
