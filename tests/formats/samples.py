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


def read(content):
    return _opened(open_source, content)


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
