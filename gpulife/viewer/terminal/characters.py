"""Pixels as text: a character is two of them, one above the other."""

from functools import lru_cache

import numpy as np
from rich.color import Color, ColorSystem

from gpulife.cells.geometry import ceil_div
from gpulife.render.camera import Camera
from gpulife.render.painting import Entries
from gpulife.render.themes import MARGIN, TEXT, Palette
from gpulife.render.viewport import FULL
from gpulife.viewer.edge_marks import edge_marks

Marks = dict[tuple[int, int], str]  # characters, by row and column

_ARROWS = {(1, 0): ">", (-1, 0): "<", (0, 1): "v", (0, -1): "^"}
_PLAIN = "\x1b[0m"

# Neither pixel, the upper, the lower, both; then four densities.
_BLOCKS, _ASCII = " ▀▄█░▒▓█", " '.:-+*#"
_DENSER_FROM = (1, 60, 100, 160)


def has_blocks(encoding: str | None) -> bool:
    try:
        _BLOCKS.encode(encoding or "utf-8")
    except UnicodeEncodeError:
        return False
    return True


def edge_arrows(camera: Camera) -> Marks:
    """Return the arrows that show how edges join. They go in the margin, if there is one."""
    marks, columns, rows = Marks(), camera.size[0], ceil_div(camera.size[1], 2)
    for pair, _, (dx, dy), arrow, heading in edge_marks(camera):
        if not arrow:
            continue
        for behind in range(pair + 1):
            column, row = arrow[0] + dx + behind * abs(dy), arrow[1] // 2 + dy + behind * abs(dx)
            marks[max(0, min(row, rows - 1)), max(0, min(column, columns - 1))] = _ARROWS[heading]
    return marks


def plain_lines(entries: Entries, zoomed_out: bool, blocks: bool, marks: Marks | None = None) -> list[str]:
    upper, lower = (np.where(half > FULL, 0, half) for half in _halves(entries))
    if zoomed_out:
        density = np.digitize(np.hypot(upper, lower, dtype=float) / 2**0.5 + 0.5, _DENSER_FROM)
        choices = np.where(density, 3 + density, 0)
    else:
        choices = (upper > 0) + 2 * (lower > 0)
    characters = np.array(list(_BLOCKS if blocks else _ASCII))[choices]
    for place, mark in (marks or {}).items():
        characters[place] = mark
    return ["".join(row) for row in characters.tolist()]


def coloured_lines(
    entries: Entries, palette: Palette, system: ColorSystem, marks: Marks | None = None
) -> list[str]:
    """Draw two pixels to a character. The fuller is the foreground, so shapes survive a copy as text."""
    foregrounds, backgrounds = _codes(palette.tobytes(), system)
    lines: list[str] = []
    for uppers, lowers in zip(*(half.tolist() for half in _halves(entries)), strict=True):
        parts, ink, paper = [], -1, -1
        for column, (upper, lower) in enumerate(zip(uppers, lowers, strict=True)):
            upper_fill, lower_fill = upper * (upper <= FULL), lower * (lower <= FULL)
            if marks and (mark := marks.get((len(lines), column))):
                character, front, back = mark, TEXT, MARGIN
            elif not upper_fill and not lower_fill:
                character, front, back = " ", ink, min(upper, lower)
            elif upper == lower:
                character, front, back = "█", upper, paper
            elif upper_fill >= lower_fill:
                character, front, back = "▀", upper, lower
            else:
                character, front, back = "▄", lower, upper
            if front != ink:
                parts.append(foregrounds[front])
            if back != paper:
                parts.append(backgrounds[back])
            parts.append(character)
            ink, paper = front, back
        lines.append("".join(parts) + _PLAIN)
    return lines


def _halves(entries: Entries) -> tuple[Entries, Entries]:
    even = np.pad(entries, ((0, len(entries) % 2), (0, 0)), constant_values=MARGIN)
    return even[::2], even[1::2]


@lru_cache(maxsize=4)
def _codes(palette: bytes, system: ColorSystem) -> tuple[list[str], list[str]]:
    colours = [Color.from_rgb(*palette[at : at + 3]).downgrade(system) for at in range(0, len(palette), 3)]
    front, back = (
        [f"\x1b[{';'.join(each.get_ansi_codes(side))}m" for each in colours] for side in (True, False)
    )
    return front, back
