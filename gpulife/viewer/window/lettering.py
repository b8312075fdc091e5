"""The window's text, as pictures. Sizes are in points, which a dense screen makes several pixels."""

from functools import cache, lru_cache
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from gpulife.render.camera import Pair
from gpulife.render.themes import Theme
from gpulife.viewer.status import HINT, Rows

Picture = NDArray[np.uint8]

_FONT_POINTS, _ROW_POINTS, _PADDING_POINTS, _GUTTER_POINTS = 13, 18, 4, 20
_ONE_ROW_FROM_POINTS = 1200
_SMALLEST_SCALE = 0.5


def with_status(picture: Pair) -> Pair:
    """Return the size in points of a window that holds a picture and the status line."""
    return picture[0], picture[1] + _status_height(picture[0], 1)


def above_status(window: Pair, scale: float) -> Pair:
    """Return the size in pixels of the picture that a window has room for."""
    return window[0], max(1, window[1] - _status_height(window[0], scale))


def _status_height(width: int, scale: float) -> int:
    return _height(1 if _fits_one_row(width, scale) else 2, scale)


@lru_cache(maxsize=1)
def status_bar(rows: Rows, width: int, scale: float, theme: Theme) -> Picture:
    image = Image.new("RGB", (width, _status_height(width, scale)), theme.margin)
    for row, fields in enumerate([rows[0] + rows[1]] if _fits_one_row(width, scale) else rows):
        x = 2.0 * _PADDING_POINTS * scale
        for field in fields:
            x += _write(image, field, x, row, scale, theme) + _GUTTER_POINTS * scale
        hint_x = width - 2 * _PADDING_POINTS * scale - _font(scale).getlength(HINT)
        if row == 0 and x <= hint_x:
            _write(image, HINT, hint_x, row, scale, theme)
    return np.asarray(image)


@lru_cache(maxsize=3)
def panel(rows: Rows, scale: float, theme: Theme) -> Picture:
    """Draw a table in a frame."""
    gutter = _GUTTER_POINTS * scale
    widths = [max(map(_font(scale).getlength, column)) + gutter for column in zip(*rows, strict=True)]
    image = Image.new("RGB", (round(sum(widths)), _height(len(rows), scale)), theme.margin)
    ImageDraw.Draw(image).rectangle((0, 0, image.width - 1, image.height - 1), outline=theme.text)
    for row, fields in enumerate(rows):
        for field, x in zip(fields, accumulate(widths, initial=gutter / 2), strict=False):
            _write(image, field, x, row, scale, theme)
    return np.asarray(image)


def panel_within(rows: Rows, size: Pair, scale: float, theme: Theme) -> Picture:
    """Draw a table that fits the size, in smaller letters if need be."""
    height, width, _ = (picture := panel(rows, scale, theme)).shape
    room = min(size[0] / width, size[1] / height)
    return picture if room >= 1 else panel(rows, max(scale * int(20 * room) / 20, _SMALLEST_SCALE), theme)


def _fits_one_row(width: int, scale: float) -> bool:
    return width >= _ONE_ROW_FROM_POINTS * scale


def _height(rows: int, scale: float) -> int:
    return round((rows * _ROW_POINTS + 2 * _PADDING_POINTS) * scale)


def _write(image: Image.Image, text: str, x: float, row: int, scale: float, theme: Theme) -> int:
    """Draw the text, and return its width."""
    mask = _mask(text, scale)
    image.paste(theme.text, (round(x), round((_PADDING_POINTS + row * _ROW_POINTS) * scale)), mask)
    return mask.width


@lru_cache(maxsize=64)
def _mask(text: str, scale: float) -> Image.Image:
    mask = Image.new("L", (1 + round(_font(scale).getlength(text)), round(_ROW_POINTS * scale)))
    ImageDraw.Draw(mask).text((0, scale), text, fill=255, font=_font(scale))
    return mask


@cache
def _font(scale: float) -> Any:
    return ImageFont.load_default(_FONT_POINTS * scale)
