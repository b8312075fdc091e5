"""Drawing with OpenGL, in whichever context is current."""

from fractions import Fraction
from importlib.resources import files
from types import SimpleNamespace
from typing import Any

import numpy as np
from vispy import gloo
from vispy.gloo import gl

from gpulife.cells.geometry import ceil_div, round_up
from gpulife.cells.topology import Grid
from gpulife.render.camera import Camera, Pair
from gpulife.render.themes import GAP, PAPER, Palette, Theme
from gpulife.render.viewport import Shades, Viewport

PIXEL_UNPACK_BUFFER = 0x88EC  # gloo names only what OpenGL ES 2 has

_FAR = 1 << 20  # texels: beyond any frame, and still exact to a half in single precision


class Screen:
    def __init__(self, canvas: Any) -> None:
        self._context = canvas.context
        self.largest_texture = int(gl.glGetParameter(gl.GL_MAX_TEXTURE_SIZE))
        self._cells = _program()
        self._shades = gloo.Texture2D(np.zeros((1, 1), np.uint8))
        self._palette = gloo.Texture2D(np.zeros((1, 256, 3), np.uint8))
        self._cells["shades"], self._cells["palette"] = self._shades, self._palette
        self._cells["gap_entry"] = GAP
        self._palette_held: Palette | None = None
        self._height = 0
        gl.glDisable(gl.GL_DITHER)

    def upload(self, shades: Shades) -> None:
        self._fill_texture(shades)

    def upload_from_buffer(self, name: int, shape: Pair) -> None:
        # With a buffer bound, the pointer is an offset into it. gloo takes only arrays, so this poses as one.
        at_start = SimpleNamespace(flags={"C_CONTIGUOUS": True}, ctypes=SimpleNamespace(data=0), shape=shape)
        self._fill_texture(at_start, name)

    def _fill_texture(self, shades: Any, buffer: int = 0) -> None:
        sides = list(zip(shades.shape, self._shades.shape, strict=False))
        if any(needed > held for needed, held in sides):
            self._shades.resize(tuple(max(round_up(needed, 256), held) for needed, held in sides))
        self._context.glir.associate(self._shades.glir)
        self._context.flush_commands()
        gl.glBindTexture(gl.GL_TEXTURE_2D, self._context.shared.parser.get_object(self._shades.id).handle)
        gl.glBindBuffer(PIXEL_UNPACK_BUFFER, buffer)
        gl.glPixelStorei(gl.GL_UNPACK_ALIGNMENT, 1)
        gl.glTexSubImage2D(gl.GL_TEXTURE_2D, 0, 0, 0, gl.GL_LUMINANCE, gl.GL_UNSIGNED_BYTE, shades)
        gl.glPixelStorei(gl.GL_UNPACK_ALIGNMENT, 4)  # what gloo assumes
        gl.glBindBuffer(PIXEL_UNPACK_BUFFER, 0)

    def clear(self, height: int, theme: Theme) -> None:
        """Begin a frame in a window of that height."""
        self._height = height
        gl.glClearColor(*(level / 255 for level in theme.margin), 1)
        gl.glClear(gl.GL_COLOR_BUFFER_BIT)

    def draw_cells(self, camera: Camera, palette: Palette, frame: Viewport) -> None:
        """`frame` is the viewport of the shades last uploaded."""
        if palette is not self._palette_held:
            self._palette.set_data(palette[np.newaxis])
            self._palette_held = palette
        side, (across, down) = camera.zoom.numerator, camera.axes
        ratio, offsets, periods = Fraction(camera.zoom.denominator, frame.cells_per_block), [], []
        for n, (axis, start) in enumerate(((across, frame.blocks.x), (down, frame.blocks.y))):
            offset, period = axis.first // side * ratio - start, _FAR
            if ring := camera.topology.axes[n].period:
                period = ceil_div(ring, frame.cells_per_block)
                offset = (offset + period // 2) % period - period // 2
            offsets.append(_within(offset, _FAR // 2))
            periods.append(min(period, _FAR))
        uniforms = {
            "corner": (across.start - across.first % side, self._height - down.start + down.first % side),
            "texture_size": self._shades.shape[1::-1],
            "frame_size": frame.shape[::-1],
            "side": side,
            "gap_from": side - (camera.has_gaps and frame.cells_per_block == 1),
            "ratio": _within(ratio, _FAR),
            "offset": offsets,
            "period": periods,
        }
        for name, value in uniforms.items():
            self._cells[name] = value
        gl.glViewport(across.start, self._height - down.start - down.length, across.length, down.length)
        self._cells.draw("triangle_strip", check_error=False)


def _within(number: Fraction, most: int) -> float:
    return float(min(max(number, Fraction(-most)), Fraction(most)))


def try_drawing(canvas: Any) -> None:
    """Draw once, so that a driver that cannot run the shaders raises an error now."""
    screen, camera = Screen(canvas), Camera(Grid(1, 1, "dead"), (1, 1), Fraction(1))
    screen.upload(np.zeros((1, 1), np.uint8))
    screen.clear(1, PAPER)
    screen.draw_cells(camera, PAPER.palette(), camera.viewport())
    gl.check_error()


def _program() -> Any:
    folder = files(__package__) / "shaders"
    program = gloo.Program(*((folder / file).read_text("ascii") for file in ("rectangle.vert", "cells.frag")))
    program["position"] = np.array([(-1, -1), (1, -1), (-1, 1), (1, 1)], np.float32)
    return program
