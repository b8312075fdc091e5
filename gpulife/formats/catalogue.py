"""The built-in patterns. Credits and figures are as the Life Lexicon and LifeWiki give them.

Those of many states were drawn, or found in small soups, for gpulife. Some are so simple that many have.
"""

import difflib
from functools import partial
from typing import NamedTuple

import numpy as np

from gpulife.cells.bitmap import Bitmap
from gpulife.cells.pattern import PackedPattern
from gpulife.rules.rule import Rule
from gpulife.system.defaults import DEFAULT_RULE

_STATES = {".": 0, "O": 1, "A": 1, "B": 2, "C": 3}
_BRIANS_BRAIN, _STAR_WARS, _WIREWORLD = "/2/3", "345/2/4", "WireWorld"


class Entry(NamedTuple):
    description: str
    picture: str  # rows of . and O, or of RLE's letters for states, split by white space
    discoverer: str | None = None
    rule: str | None = None

    def pattern(self) -> PackedPattern:
        bitmap = Bitmap.of_states(
            np.array([[_STATES[cell] for cell in row] for row in self.picture.split()], np.uint8)
        )
        return PackedPattern(bitmap.box, (bitmap,))


CATALOGUE = {
    "block": Entry("still life", "OO OO"),
    "beehive": Entry("still life", ".OO. O..O .OO."),
    "blinker": Entry("oscillator of period 2", "OOO", "John Conway"),
    "toad": Entry("oscillator of period 2", ".OOO OOO.", "Simon Norton"),
    "beacon": Entry("oscillator of period 2", "OO.. O... ...O ..OO", "John Conway"),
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
        "John Conway",
    ),
    "pentadecathlon": Entry("oscillator of period 15", "..O....O.. OO.OOOO.OO ..O....O..", "John Conway"),
    "glider": Entry("spaceship: one cell south-east in 4 generations", ".O. ..O OOO", "Richard Guy"),
    "lwss": Entry(
        "lightweight spaceship: two cells west in 4 generations", ".O..O O.... O...O OOOO.", "John Conway"
    ),
    "mwss": Entry(
        "middleweight spaceship: the same speed", "...O.. .O...O O..... O....O OOOOO.", "John Conway"
    ),
    "hwss": Entry(
        "heavyweight spaceship: the same speed", "...OO.. .O....O O...... O.....O OOOOOO.", "John Conway"
    ),
    "loafer": Entry(
        "spaceship: one cell west in 7 generations",
        ".OO..O.OO O..O..OO. .O.O..... ..O...... ........O ......OOO .....O... ......O.. .......OO",
        "Josh Ball",
    ),
    "copperhead": Entry(
        "spaceship: one cell north in 10 generations",
        ".OOOO. ...... .O..O. O.OO.O O....O ...... O....O OO..OO OOOOOO .O..O. ..OO.. ..OO..",
        "zdr",
    ),
    "puffer": Entry(
        "the puffer train: goes north at half the speed of light, and leaves debris",
        ".OOO...........OOO O..O..........O..O ...O....OOO......O ...O....O..O.....O ..O....O........O.",
        "Bill Gosper",
    ),
    "gosper-gun": Entry(
        "fires a glider every 30 generations",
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
        "Bill Gosper",
    ),
    "simkin-gun": Entry(
        "fires a glider every 120 generations",
        """
        OO.....OO........................
        OO.....OO........................
        .................................
        ....OO...........................
        ....OO...........................
        .................................
        .................................
        .................................
        .................................
        ......................OO.OO......
        .....................O.....O.....
        .....................O......O..OO
        .....................OOO...O...OO
        ..........................O......
        .................................
        .................................
        .................................
        ....................OO...........
        ....................O............
        .....................OOO.........
        .......................O.........
        """,
        "Michael Simkin",
    ),
    "r-pentomino": Entry("settles at generation 1103, with 116 cells", ".OO OO. .O.", "John Conway"),
    "acorn": Entry(
        "settles at generation 5206, with 633 cells", ".O..... ...O... OO..OOO", "Charles Corderman"
    ),
    "rabbits": Entry(
        "settles at generation 17331, with 1744 cells", "O...OOO OOO..O. .O.....", "Andrew Trevorrow"
    ),
    "diehard": Entry("is gone at generation 130", "......O. OO...... .O...OOO"),
    "garden-of-eden": Entry(
        "has no parent: it can only be generation 0",
        """
        .O.OOO.O..
        ..O.O.O..O
        O.OOO..OO.
        .O.OOOOO.O
        O..O..OOOO
        OOOO..O..O
        O.OOOOO.O.
        .OO..OOO.O
        O..O.O.O..
        ..O.OOO.O.
        """,
        "Marijn Heule, Christiaan Hartman, Kees Kwekkeboom and Alain Noels",
    ),
    "replicator": Entry(
        "in HighLife, becomes two copies of itself in 12 generations",
        "..OOO .O..O O...O O..O. OOO..",
        "Nathan Thompson",
        rule="B36/S23",
    ),
    "brain-ship": Entry("in Brian's Brain, goes east at the speed of light", "BA BA", rule=_BRIANS_BRAIN),
    "brain-pinwheel": Entry(
        "in Brian's Brain, an oscillator of period 3", "..A. ABB. .BBA .A..", rule=_BRIANS_BRAIN
    ),
    "star-wars-ship": Entry("in Star Wars, goes east at the speed of light", "CBA CBA", rule=_STAR_WARS),
    "star-wars-orbit": Entry(
        "in Star Wars, a spark that circles a cross in 12 generations", "..A. .A.B AAAC .A..", rule=_STAR_WARS
    ),
    "wire-clock": Entry(
        "in Wireworld, sends an electron along a wire every 8 generations",
        ".BAC.......... C...CCCCCCCCCC .CCC..........",
        rule=_WIREWORLD,
    ),
    "wire-diodes": Entry(
        "in Wireworld, the upper diode passes electrons, and the lower stops them",
        """
        .BAC....CC.....
        C...CCCCC.CCCCC
        .CCC....CC.....
        ...............
        .BAC....CC.....
        C...CCCC.CCCCCC
        .CCC....CC.....
        """,
        rule=_WIREWORLD,
    ),
    "wire-xor": Entry(
        "in Wireworld, the exclusive or of clocks of periods 12 and 18",
        """
        ...CCCBA.............
        ..C.....CCCCC........
        ...CCCCC.....C.......
        ............CCCC.....
        ............C..CCCCCC
        ............CCCC.....
        .CCCCCCCC....C.......
        C........CCCC........
        .CCCCCBAC............
        """,
        rule=_WIREWORLD,
    ),
    "bug": Entry(
        "in Bosco's rule, goes five cells west in 6 generations",
        """
        ....OOO....
        ..OOOOOOO..
        OOOOOOOOOO.
        OOOOO....O.
        OOOOO....OO
        OOOOO....OO
        OOOOO....O.
        OOOOOOOOOO.
        ..OOOOOOO..
        ....OOO....
        """,
        rule="R5,C0,M1,S34..58,B34..45,NM",
    ),
}
_OTHER_NAMES = {
    "gosper-glider-gun": "gosper-gun",
    "simkin-glider-gun": "simkin-gun",
    "puffer-train": "puffer",
    "lightweight-spaceship": "lwss",
    "middleweight-spaceship": "mwss",
    "heavyweight-spaceship": "hwss",
}


def _plain(name: str) -> str:
    return name.lower().translate(str.maketrans("", "", " -_"))


_BY_PLAIN_NAME = {_plain(name): _OTHER_NAMES.get(name, name) for name in (*CATALOGUE, *_OTHER_NAMES)}


def look_up(name: str) -> str | None:
    """Return the catalogue's own name for a pattern. Case, spaces and hyphens do not matter."""
    return _BY_PLAIN_NAME.get(_plain(name))


def name_of(pattern: PackedPattern, rule: Rule) -> str | None:
    """Return the name of the built-in pattern with these cells and this rule, however it is turned."""
    for name, entry in CATALOGUE.items():
        population = sum(map(entry.picture.count, "OABC"))
        if population == pattern.population and (entry.rule or DEFAULT_RULE) == str(rule):
            known = entry.pattern().to_numpy()
            if sorted(known.shape) == sorted((pattern.width, pattern.height)):
                views = (np.rot90(side, turns) for side in (known, known.T) for turns in range(4))
                if any(map(partial(np.array_equal, pattern.to_numpy()), views)):
                    return name
    return None


def nearest_names(name: str) -> list[str]:
    plain = _plain(name)
    close = [known for known in _BY_PLAIN_NAME if len(plain) > 2 and plain in known]
    close += difflib.get_close_matches(plain, _BY_PLAIN_NAME, cutoff=0.7)
    return list(dict.fromkeys(map(_BY_PLAIN_NAME.__getitem__, close)))[:3]
