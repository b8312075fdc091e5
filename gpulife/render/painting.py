"""Paint what a camera sees, on the host. The window's shader paints the same pixels."""

from fractions import Fraction
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpulife.cells.geometry import Box, ceil_div
from gpulife.cells.topology import Edge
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
        if self.theme.name != PAPER.name or self.theme.shows_states:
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


def blocks_in_view(camera: Camera, viewport: Viewport, shades: Shades) -> tuple[Shades, Box]:
    """Return the shades as they lie in the window, and the pixels that they would cover uncut.

    The viewport must hold all that the camera sees.
    """
    side, spans = camera.zoom.numerator, []
    for n, axis in enumerate(camera.axes):
        first, hidden = divmod(axis.first, side)
        count = ceil_div(hidden + axis.length, side)
        blocks = np.arange(count) + (first - viewport.blocks[n])
        shades = shades.take(blocks % axis.blocks if axis.edge is Edge.PERIODIC else blocks, axis=1 - n)
        spans.append((axis.start - hidden, count * side))
    (x, width), (y, height) = spans
    return shades, Box(x, y, width, height)


def paint(camera: Camera, viewport: Viewport, shades: Shades, gaps: bool = True) -> Entries:
    """Return each pixel's entry in the palette. The viewport must hold all that the camera sees."""
    (blocks, covered), (x, y, width, height) = blocks_in_view(camera, viewport, shades), camera.picture
    (columns, x_in_block), (rows, y_in_block) = (
        np.divmod(hidden + np.arange(length), camera.zoom.numerator)
        for hidden, length in ((x - covered.x, width), (y - covered.y, height))
    )
    entries = np.full(camera.size[::-1], MARGIN, np.uint8)
    on_grid = entries[y:, x:][:height, :width]
    on_grid[:] = blocks.take(columns, axis=1)[rows]
    if gaps and camera.has_gaps:
        last = camera.zoom.numerator - 1
        on_grid[y_in_block == last] = on_grid[:, x_in_block == last] = GAP
    return entries
