"""Small files of vast patterns, and bombs. Each runs in a process that has 1 GiB."""

import contextlib
import gzip
import json
import re
import struct
import sys
import zlib

import pytest

from gpulife.errors import InputError
from tests.formats.samples import SHAPE, capped, doubling_tree, npy, png, read

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs ulimit")


@pytest.mark.parametrize(
    "content",
    [
        f"x = 1, y = 1\no{10**9}${10**9}bo!",
        f"#Life 1.05\n#P -7 0\n*\n#P {10**9 - 7} {10**9}\n*\n",
        f"#Life 1.06\n{10**9} 0\n0 {-(10**9)}\n",
    ],
    ids=["RLE", "Life 1.05", "Life 1.06"],
)
def test_two_cells_far_apart_are_a_small_pattern(tmp_path, content):
    facts = json.loads(capped(tmp_path, content).stdout)
    assert (facts["population"], facts["size"]) == (2, {"width": 10**9 + 1, "height": 10**9 + 1})


@pytest.mark.parametrize("level", [4, 31, 32, 34, 35, 64, 500])
def test_a_tree_is_measured_exactly_without_being_expanded(level):
    source = read(doubling_tree(level))
    assert (source.pattern.population, source.pattern.width) == (4 ** (level - 3), 2**level - 7)
    assert source.corner == (-(2 ** (level - 1)), 1 - 2 ** (level - 1))
    with pytest.raises(MemoryError):
        read(doubling_tree(max(level, 30))).pattern.to_numpy()


@pytest.mark.parametrize(
    "line", ["#P 1{}z", "#CXRLE Pos=1{}z", "#r B3/{}S23", "x = 3, y = 3{}z", "[M2]\n{}z"]
)
def test_a_long_run_of_spaces_is_no_trap(line):
    """A pattern that backtracked over them would take hours."""
    with contextlib.suppress(InputError):
        assert read(line.format(" " * 10**6) + "\n3o!").pattern.population == 3


def repeated(start, piece, times):
    return gzip.compress(start) + gzip.compress(piece * ((1 << 22) // len(piece))) * (times // 4)


def vast_png():
    header = b"IHDR" + struct.pack(">IIBBBBB", 10**6, 10**6, 8, 0, 0, 0, 0)
    return png()[:12] + header + struct.pack(">I", zlib.crc32(header)) + png()[33:]


BOMBS = {
    "a count": (lambda: f"x = 1, y = 1\n{10**30}o!", "more than 12 digits"),
    "a tree": (lambda: doubling_tree(60), "does not fit"),
    "gzipped cells": (lambda: repeated(b"x = 1, y = 1\n", b"ob", 8000), "expands more than 250 times"),
    "gzipped comments": (lambda: repeated(b"", b"#C\n", 400), "lines or .* characters that hold no cells"),
    "gzipped blank lines": (lambda: repeated(b"", b"\n", 400), "that hold no cells"),
    "gzipped pictures": (lambda: repeated(b"#Life 1.05\n", b"#P\n*\n", 400), "1,000,000 #P lines"),
    "a gzipped line": (lambda: repeated(b"!x\n", b".", 400), "line has more than"),
    "gzipped nodes": (lambda: repeated(b"[M2]\n", b"$\n", 400), "The tree .* needs"),
    "a picture": (vast_png, "a PNG may have"),
    "an array": (lambda: npy(SHAPE).replace(b"(4, 14), }" + b" " * 11, b"(1000000, 1000000), }"), "needs"),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", BOMBS)
def test_a_bomb_is_refused_in_one_line(tmp_path, name):
    content, cause = BOMBS[name]
    result = capped(tmp_path, content(), "run --size 64 --engine numpy")
    assert result.returncode == 2
    (line,) = result.stderr.splitlines()
    assert re.search(cause, line)
