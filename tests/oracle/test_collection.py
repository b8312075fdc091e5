"""Every file in Golly's collection either runs as in bgolly, or is refused by name."""

import gzip
import re

import numpy as np
import pytest

import gpulife
from tests.engines import trimmed
from tests.formats.samples import saved
from tests.oracle.golly import GOLLYS_PATTERNS, GOLLYS_RULES, Squares, golly_output, golly_result, needs_golly

pytestmark = [needs_golly, pytest.mark.slow]

PATHS = sorted(path for path in GOLLYS_PATTERNS.rglob("*") if path.is_file())
REFUSED = {".zip": "is a zip", ".lua": "is a Lua or Python script", ".py": "is a Lua or Python script"}
GENERATIONS = 100


def algorithm_for(rule):
    """Choose bgolly's from the file's own words, with none of gpulife's code."""
    if re.match(r"R\d+,C", rule):
        return "Larger than Life"
    if (GOLLYS_RULES / f"{rule}.rule").is_file():
        return "RuleLoader"
    if re.fullmatch(r"[^/]*/[^/]*/\d+", rule):
        return "Generations"
    return "QuickLife" if re.match(r"B0|\d*/0", rule, re.IGNORECASE) else "HashLife"


@pytest.mark.skipif(not GOLLYS_PATTERNS.is_dir(), reason="Golly's patterns are not installed (Debian: golly)")
def test_the_collection_is_there():
    assert len(PATHS) > 300


@pytest.mark.parametrize("path", PATHS, ids=lambda path: path.name)
def test_a_file_of_golly_s(path):
    content = path.read_bytes()
    content = gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
    found = re.search(rb"(?m)^(?:x ?=.*rule ?= ?|#R |#RULE |#GOLLY )([^\s:]+)", content)
    rule = found[1].decode("latin-1") if found else ""
    is_von_neumann = rule in ("JvN29", "Nobili32", "Hutton32")
    if refusal := REFUSED.get(path.suffix, is_von_neumann and f"'{rule}' is one of the von Neumann rules"):
        with pytest.raises(ValueError, match=refusal):
            gpulife.load(path)
        return
    world, algorithm = gpulife.load(path, rule=rule if rule == "LifeHistory" else None), algorithm_for(rule)
    world.step(3 if rule.startswith("R500") else GENERATIONS)
    if algorithm in ("Larger than Life", "QuickLife"):  # which cannot write macrocell
        theirs = golly_result(content, world.generation, algorithm=algorithm)
        np.testing.assert_array_equal(trimmed(world.to_numpy()), theirs)
    else:  # in that, cells are compared in place however many they are
        theirs, squares = (
            golly_output(content, world.generation, output="a.mc", algorithm=algorithm),
            Squares(),
        )
        assert squares.root_of(saved(world, "a.mc").decode().splitlines()) == squares.root_of(theirs)
