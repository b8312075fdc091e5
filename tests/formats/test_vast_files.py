"""Small files of vast patterns, and bombs. Each runs in a process that has 1 GiB."""

import contextlib
import gzip
import json
import random
import re
import struct
import sys
import zlib

import pytest

from gpulife.errors import InputError
from tests.formats.samples import SHAPE, capped, doubling_states, doubling_tree, npy, png, read

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs ulimit")


@pytest.mark.parametrize(
    "content",
    [
        f"x = 1, y = 1\no{10**9}${10**9}bo!",
        f"#Life 1.05\n#P -7 0\n*\n#P {10**9 - 7} {10**9}\n*\n",
        f"#Life 1.06\n{10**9} 0\n0 {-(10**9)}\n",
        f"x = 1, y = 1, rule = /2/256\nB{10**9}${10**9}.yO!",
        f"#MCell 4\n#RULE /2/3\n#L B{10**9}${10**9}.A",
    ],
    ids=["RLE", "Life 1.05", "Life 1.06", "many states", "MCell"],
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


WITH_RULE = "x = 1, y = 1, rule = Bomb\nA!\n@RULE Bomb\n"


def table(states, symmetries, lines):
    variables = [f"var {name}={{{','.join(map(str, range(states)))}}}" for name in "abcde"]
    settings = f"@TABLE\nn_states:{states}\nneighborhood:Moore\nsymmetries:{symmetries}"
    return WITH_RULE + "\n".join([settings, *variables, *lines])


def tangle(states, count):
    """Transitions on random halves of the states, which leave different ones open after any cells."""
    chance = random.Random(1)
    halves = [
        f"var v{n}={{{','.join(map(str, chance.sample(range(states), states // 2)))}}}" for n in range(90)
    ]
    cells = ([f"v{10 * place + chance.randrange(10)}" for place in range(9)] for _ in range(count))
    return halves + [",".join([*row, str(chance.randrange(states))]) for row in cells]


BOMBS = {
    "a count": (lambda: f"x = 1, y = 1\n{10**30}o!", "more than 12 digits"),
    "a tree": (lambda: doubling_tree(60), "does not fit"),
    "gzipped cells": (lambda: repeated(b"x = 1, y = 1\n", b"ob", 8000), "expands more than 250 times"),
    "gzipped comments": (lambda: repeated(b"", b"#C\n", 400), "lines or .* characters that hold no cells"),
    "gzipped blank lines": (lambda: repeated(b"", b"\n", 400), "that hold no cells"),
    "gzipped pictures": (lambda: repeated(b"#Life 1.05\n", b"#P\n*\n", 400), "1,000,000 #P lines"),
    "a gzipped line": (lambda: repeated(b"!x\n", b".", 400), "line has more than"),
    "gzipped nodes": (lambda: repeated(b"[M2]\n", b"$\n", 400), "The tree .* needs"),
    "a tree of states": (lambda: doubling_states(60), "does not fit"),
    "gzipped prefixes": (
        lambda: repeated(b"x = 1, y = 1, rule = /2/256\n", b"p", 400),
        "A letter from p to y",
    ),
    "gzipped MCell": (lambda: repeated(b"#MCell 4\n", b"#L 9A\n", 400), "200,000 lines"),
    "a gzipped rule": (lambda: repeated(WITH_RULE.encode(), b"words\n", 400), "limit of 16 MiB"),
    "a rule's lines": (lambda: repeated(WITH_RULE.encode(), b"a\n", 12), "fewer than 1,048,576 lines"),
    "bound variables": (lambda: table(256, "permute", ["a,a,b,b,c,c,d,d,e,e"]), "262,144 transitions"),
    "orders": (lambda: table(256, "permute", ["a,1,2,3,4,5,6,7,8,a"]), "262,144 transitions"),
    "variables": (lambda: table(256, "none", ["var f={a,b,c,d,e}"] * 10**5), "variables pass the limit"),
    "wide branches": (lambda: table(16, "none", tangle(16, 200_000)), "decision tree would pass the limit"),
    "many branches": (lambda: table(16, "none", tangle(16, 4000)), "decision tree would pass the limit"),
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
