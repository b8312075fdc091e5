"""The built-in patterns. All are for B3/S23."""

from typing import NamedTuple

import numpy as np

from gpulife.bitmap import Bitmap
from gpulife.patterns.pattern import Pattern


class Entry(NamedTuple):
    description: str
    picture: str  # rows of . and O, split by white space

    def pattern(self) -> Pattern:
        bitmap = Bitmap.pack(np.array([[cell == "O" for cell in row] for row in self.picture.split()]))
        return Pattern(bitmap.box, [bitmap])


CATALOGUE = {
    "block": Entry("still life", "OO OO"),
    "beehive": Entry("still life", ".OO. O..O .OO."),
    "blinker": Entry("oscillator of period 2", "OOO"),
    "toad": Entry("oscillator of period 2", ".OOO OOO."),
    "beacon": Entry("oscillator of period 2", "OO.. O... ...O ..OO"),
    "pulsar": Entry(
        "oscillator of period 3",
        """
        ..OOO...OOO..
        .............
        O....O.O....O
        O....O.O....O
        O....O.O....O
        ..OOO...OOO..
        .............
        ..OOO...OOO..
        O....O.O....O
        O....O.O....O
        O....O.O....O
        .............
        ..OOO...OOO..
        """,
    ),
    "pentadecathlon": Entry("oscillator of period 15", "..O....O.. OO.OOOO.OO ..O....O.."),
    "glider": Entry("spaceship: one cell south-east in 4 generations", ".O. ..O OOO"),
    "lwss": Entry("lightweight spaceship: two cells west in 4 generations", ".O..O O.... O...O OOOO."),
    "mwss": Entry("middleweight spaceship: the same speed", "...O.. .O...O O..... O....O OOOOO."),
    "hwss": Entry("heavyweight spaceship: the same speed", "...OO.. .O....O O...... O.....O OOOOOO."),
    "gosper-gun": Entry(
        "Bill Gosper's gun: a glider every 30 generations",
        """
        ........................O...........
        ......................O.O...........
        ............OO......OO............OO
        ...........O...O....OO............OO
        OO........O.....O...OO..............
        OO........O...O.OO....O.O...........
        ..........O.....O.......O...........
        ...........O...O....................
        ............OO......................
        """,
    ),
    "r-pentomino": Entry("settles at generation 1103, with 116 cells", ".OO OO. .O."),
    "acorn": Entry("settles at generation 5206, with 633 cells", ".O..... ...O... OO..OOO"),
    "diehard": Entry("is gone at generation 130", "......O. OO...... .O...OOO"),
}


def look_up(name: str) -> Entry | None:
    """Case, spaces and hyphens do not matter."""

    def plain(text: str) -> str:
        return text.lower().translate(str.maketrans("", "", " -_"))

    return next((entry for known, entry in CATALOGUE.items() if plain(known) == plain(name)), None)
