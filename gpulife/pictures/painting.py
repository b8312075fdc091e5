"""What a camera sees, painted on the host. The window's shader paints the same pixels."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from gpulife.memory import require_host_memory
from gpulife.pictures.camera import Camera
from gpulife.pictures.themes import GAP, MARGIN, Theme
from gpulife.viewport import Shades, Viewport

if TYPE_CHECKING:
    from PIL.Image import Image

Entries = NDArray[np.uint8]  # of a theme's palette, one for each pixel
Render = Callable[[Viewport, Shades], None]


def photograph(camera: Camera, render: Render, gaps: bool = True) -> Entries:
    width, height = camera.size
    require_host_memory(f"A {width}x{height} picture", 4 * width * height, "Free some memory.")
    viewport = camera.viewport()
    shades = np.empty(viewport.shape, np.uint8)
    render(viewport, shades)
    return paint(camera, viewport, shades, gaps)


def paint(camera: Camera, viewport: Viewport, shades: Shades, gaps: bool = True) -> Entries:
    """The viewport must hold all that the camera sees."""
    across, down = camera.axes
    side = camera.zoom.numerator
    (columns, x_in_block), (rows, y_in_block) = (
        np.divmod(axis.first + np.arange(axis.length), side) for axis in (across, down)
    )
    entries = np.full(camera.size[::-1], MARGIN, np.uint8)
    on_grid = entries[down.start :, across.start :][: down.length, : across.length]
    widened = shades.take((columns - viewport.blocks.x) % across.blocks, axis=1)
    on_grid[:] = widened[(rows - viewport.blocks.y) % down.blocks]
    if gaps and camera.has_gaps:
        on_grid[y_in_block == side - 1] = on_grid[:, x_in_block == side - 1] = GAP
    return entries


def as_image(entries: Entries, theme: Theme) -> "Image":
    from PIL import Image

    image = Image.fromarray(entries)
    image.putpalette(theme.palette.tobytes())
    return image
