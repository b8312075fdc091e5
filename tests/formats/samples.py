"""One pattern in every format, written out literally, and the helpers that tests of files share."""

import io
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

import gpulife
from gpulife.formats.reading import open_source
from gpulife.formats.records import Notes
from tests.engines import picture

SHAPE = picture("OOOOOOOOOOOO.O .............. ..O.O......... O.............")
NOTES = Notes("Sample", "Ren\xe9e", ("A comment with ! and 3o$ in it",))
STORED = Path(__file__).parents[1] / "stored"

_WORDS = "{}Sample\n{}Ren\xe9e\n{}A comment with ! and 3o$ in it\n".format
_COORDINATES = "".join(f"{x - 7} {y - 2}\n" for y, x in np.argwhere(SHAPE)[::-1])
TEXTS = {
    "RLE": _WORDS("#N ", "#O ", "#C ") + "x = 14, y = 4, rule = B3/S23\n12obo2$2bobo$o!\n",
    "plaintext": _WORDS("!Name: ", "!Author: ", "!") + "OOOOOOOOOOOO.O\n\n..O.O\nO\n",
    "Life 1.05": "#Life 1.05\n"
    + _WORDS("#D Name: ", "#D Author: ", "#D ")
    + "#N\n#P -7 -2\n********\n.\n..*\n*\n#P -3 -2\n********.*\n.\n*\n",
    "Life 1.06": "#Life 1.06\n" + _WORDS("#D Name: ", "#D Author: ", "#D ") + _COORDINATES,
    "macrocell": "[M2] (by hand)\n#R B3/S23\n"
    + _WORDS("#N ", "#O ", "#C ")
    + "$$$$$.*******$$...*.*$\n$$$$$*****.*$\n.*$\n4 1 2 3 0\n",
    "dblife": _WORDS("!Name: ", "!Author: ", "!") + "12O.O\n\n2.O.O\nO\n",
    "matrix": _WORDS("#N ", "#O ", "#C ") + "".join(",".join(map(str, row)) + "\n" for row in SHAPE),
    "apgcode": _WORDS("#N ", "#O ", "#C ") + "xp1_91515111111101\n",
}

STATES = np.array([[1] * 12 + [0, 255], [0] * 14, [0, 0, 2, 24, 25, 25] + [0] * 8, [49] + [0] * 13], np.uint8)
STATES_RULE = "345/2/256"
STATE_TEXTS = {
    "RLE": "#C Words\nx = 14, y = 4, rule = 345/2/256\n12A.yO2$2.BX2pA$qA!\n",
    "macrocell": "[M2]\n#R 345/2/256\n#C Words\n1 1 1 0 0\n1 0 0 49 0\n1 2 24 0 0\n2 1 1 2 3\n1 25 25 0 0\n"
    "2 1 1 5 0\n3 4 6 0 0\n2 1 1 0 0\n1 0 255 0 0\n2 9 0 0 0\n3 8 10 0 0\n4 7 11 0 0\n",
    "MCell": "#MCell 4.20\n#GAME Generations\n#RULE 345/2/256\n#SPEED 20\n#D Words\n"
    "#L 12A.jO2$\n#L ..BX2aA$bA\n",
    "matrix": "# Words\n" + "".join(",".join(map(str, row)) + "\n" for row in STATES),
}
# A spark (1) runs east along a wire (2).
SPARK = """@RULE Spark
It has a description.
@TABLE
n_states:3
neighborhood:vonNeumann
symmetries:none
var a={0,1,2}
var b={a}
var c={a}
var d={a}
1,a,b,c,d,2  # and a comment
2,a,b,c,1,1
@COLORS
1 255 200 0
"""


def npy(array, **arguments):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, **arguments)
    return file.getvalue()


def png(cells=SHAPE, mode="L", **arguments):
    file = io.BytesIO()
    Image.fromarray(255 - 255 * cells).convert(mode).save(file, "PNG", **arguments)
    return file.getvalue()


def _opened(opener, content, **arguments):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "sample")
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return opener(path, **arguments)


def load(content, **arguments):
    return _opened(gpulife.load, content, engine="numpy", **arguments)


def read(content, rule=None):
    return _opened(open_source, content, rule=rule)


_PATCHES = [
    b"9" * 7,
    b"9" * 30,
    b"#P",
    b"#R ",
    b"#G",
    b"x=",
    b"[code]",
    *(bytes([c]) for c in b"\n -#!$*.0yz(\0"),
]


def damaged(content, random, patches=()):
    for _ in range(random.randint(1, 3)):
        at = random.randint(0, len(content))
        added = random.choice([b"", random.randbytes(1), *random.sample([*_PATCHES, *patches], 3)])
        content = content[:at] + added + content[at + random.choice([0, 0, 1, 1, 3, 30, 1000]) :]
    return content


def saved(world, name):
    with tempfile.TemporaryDirectory() as folder:
        world.save(Path(folder, name))
        return Path(folder, name).read_bytes()


def capped(tmp_path, content, command="info --json"):
    """Run a command on a file, in a process that has 1 GiB."""
    (path := tmp_path / "file").write_bytes(content.encode() if isinstance(content, str) else content)
    script = f'ulimit -v 1048576; OPENBLAS_NUM_THREADS=1 exec "$0" -m gpulife {command} "$1"'
    return subprocess.run(
        ["sh", "-c", script, sys.executable, path], capture_output=True, text=True, timeout=100
    )


def doubling_tree(top):
    return "[M2]\n*$\n" + "".join(f"{n + 3} {n} {n} {n} {n}\n" for n in range(1, top - 2))


def doubling_states(top):
    return "[M2]\n#R WireWorld\n1 3 0 0 2\n" + "".join(f"{n + 1} {n} {n} {n} {n}\n" for n in range(1, top))
