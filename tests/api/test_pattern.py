"""Patterns as values, against Python's sets of coordinates and the numpy engine."""

import copy
import io
import pickle
import pickletools
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from PIL import Image

import gpulife
from tests import ROOT
from tests.command import gpulife_command, invoke, report
from tests.strategies import around

GLIDER = gpulife.pattern("glider")
FLASHING = "B03/S23"
FAR = 10**15

places = st.integers(-4, 4) | around((-96, -48, 48, 64, 96))
near_cells = st.frozensets(st.tuples(places, places), max_size=40)
any_cells = near_cells | st.frozensets(st.tuples(*[places | around((-FAR, FAR))] * 2), max_size=12)


def made(cells):
    if not cells:
        return gpulife.pattern([[0]])
    text = "#Life 1.06\n" + "".join(f"{x} {y}\n" for x, y in cells)
    return gpulife.pattern(text).shift(x=min(x for x, _ in cells), y=min(y for _, y in cells))


def check(pattern, cells):
    assert pattern.coordinates().tolist() == [[x, y] for y, x in sorted((y, x) for x, y in cells)]
    xs, ys = zip(*cells, strict=True) if cells else ([0], [0])
    size = (max(xs) - min(xs) + 1, max(ys) - min(ys) + 1) if cells else (0, 0)
    assert (pattern.x, pattern.y, pattern.width, pattern.height) == (min(xs), min(ys), *size)
    assert (pattern.population, bool(pattern)) == (len(cells), bool(cells))
    assert pattern == made(cells)
    assert hash(pattern) == hash(made(cells))


def vast_macrocell():
    """A full square of 2^70 cells a side."""
    return "[M2]\n" + "********$" * 8 + "\n" + "".join(f"{n + 3} {n} {n} {n} {n}\n" for n in range(1, 68))


@given(any_cells, any_cells, st.booleans())
def test_operators_are_those_of_sets(a, b, overlaps):
    b |= set(sorted(a)[::2] * overlaps)
    for name in ("__or__", "__and__", "__xor__", "__sub__"):
        check(getattr(made(a), name)(made(b)), getattr(a, name)(b))
    assert (made(a) == made(b)) == (a == b)


@given(any_cells, st.integers(-5, 5), places, places)
def test_turning_mirroring_and_shifting(cells, turns, dx, dy):
    pattern, turned = made(cells), cells
    for _ in range(turns % 4):
        turned = {(-y, x) for x, y in turned}
    check(pattern.rotate(turns), turned)
    check(pattern.flip("x"), {(-x, y) for x, y in cells})
    check(pattern.flip("y"), {(x, -y) for x, y in cells})
    check(pattern.shift(x=dx, y=dy), {(x + dx, y + dy) for x, y in cells})
    check(pickle.loads(pickle.dumps(pattern.rotate(turns))), turned)
    check(pickle.loads(pickle.dumps(pattern)), cells)


def test_a_large_array_turns_as_numpy_turns_it():
    cells = np.random.default_rng(0).random((3300, 3000)) < 0.5  # more tiles than go in one batch
    pattern = gpulife.pattern(np.pad(cells, 3))
    np.testing.assert_array_equal(pattern.rotate(1), np.rot90(cells, -1))
    assert (pattern.x, pattern.y, np.asarray(pattern, float).dtype) == (0, 0, float)


def test_shapes_with_one_box_and_population_are_told_apart():
    views = {view.rotate(turns).at_origin() for view in (GLIDER, GLIDER.flip("x")) for turns in range(4)}
    assert len(views) == len(set(map(hash, views))) == 8
    assert GLIDER not in (GLIDER.shift(x=1), GLIDER.flip("x").at_origin(), "glider")


@given(any_cells, st.sampled_from([1, 2, 3, 50]))
@example({(1, 0), (0, 1), (2, 1)}, 1)
def test_components(cells, reach):
    expected, left = [], sorted(cells, key=lambda cell: cell[::-1])
    while left:
        part = [left.pop(0)]
        for x, y in part:
            part += [(u, v) for u, v in left if max(abs(u - x), abs(v - y)) <= reach]
            left = [cell for cell in left if cell not in part]
        expected.append(made(part))
    assert made(cells).components(reach=reach) == expected


@settings(max_examples=25)
@given(near_cells, st.sampled_from(["B3/S23", FLASHING]), st.integers(0, 12), st.integers(0, 12))
def test_advancing_in_two_parts_is_stepping_a_world(cells, rule, first, second):
    pattern = made(cells) | GLIDER.shift(x=-2)
    world = gpulife.World(rule=rule, engine="numpy")
    for x, y in pattern.coordinates().tolist():
        world.place([[1]], x=x, y=y)
    world.step(first + second)
    halfway = pattern.advance(first, rule=rule)
    again = gpulife.pattern(halfway.rle()).shift(x=halfway.x, y=halfway.y)
    for each in (halfway, again, pickle.loads(pickle.dumps(halfway))):
        after = each.advance(second)
        assert (after.x, after.y, after.width, after.height) == (world.bounding_box or (0, 0, 0, 0))
        np.testing.assert_array_equal(after, world)
        assert after == world.to_pattern()


def test_a_pattern_keeps_the_rule_that_it_came_with():
    replicator = gpulife.pattern("replicator")
    assert (replicator.rule, GLIDER.rule, (GLIDER | replicator.rotate(1)).rule) == (
        "B36/S23",
        "B3/S23",
        "B36/S23",
    )
    assert replicator.advance(12).population == 24 != replicator.advance(12, rule="Life").population
    assert gpulife.pattern("x = 1, y = 1, rule = LeapLife:T9,9\no!").rule == "B2n3/S23-q"
    unknown = gpulife.pattern("x = 3, y = 1, rule = Unheard\n3o!")
    assert unknown.advance(2, rule="Life") == unknown
    with pytest.raises(ValueError, match="'Unheard' is not a rule"):
        unknown.advance(2)


@pytest.mark.parametrize("grid", [{}, {"width": 70, "height": 60, "edges": "dead"}])
def test_two_gliders_whose_boxes_overlap_are_both_placed(grid):
    both = GLIDER | GLIDER.rotate(2).shift(x=4, y=1)
    world, other = gpulife.World(**grid), gpulife.World(**grid)
    world.place(both, x=45, y=46)
    other.place(GLIDER, x=45, y=46)
    other.place(GLIDER.rotate(2).shift(x=4, y=1), x=45, y=46, mode="or")
    assert (world.population, world.bounding_box) == (10, (45, 45, 5, 4))
    assert world.to_pattern() == other.to_pattern() == both.shift(x=45, y=46)


@pytest.mark.parametrize("suffix", ["rle", "cells", "lif", "mc", "csv", "npy", "png", "h5"])
def test_what_is_saved_reads_back_as_a_file_and_as_text(suffix):
    pattern = gpulife.pattern("acorn").advance(50).shift(x=-70, y=9)
    pattern.save(path := Path(f"a.{suffix}"))
    assert gpulife.pattern(path) == pattern.at_origin()
    if suffix in ("rle", "lif", "mc", "h5"):
        assert gpulife.load(path).to_pattern() == pattern
    if suffix not in ("npy", "png", "h5"):
        assert gpulife.pattern(path.read_text()) == pattern.at_origin()


@pytest.mark.parametrize(
    "text",
    [
        "bo$2bo$3o!",
        " bo$2bo$3o ",
        "2$3bo$4bo$2b3o!\r\n",
        "x = 3, y = 3, rule = B3/S23 bo$2bo$3o!",
        "\n    .O.\n    ..O\n    OOO\n    ",
        "[code]x = 3, y = 3\r\nbo$2bo$3o![/code]",
    ],
)
def test_text_as_people_type_it(text, caplog):
    assert (gpulife.pattern(text), caplog.text) == (GLIDER, "")


def test_rle_is_ready_to_paste():
    assert GLIDER.shift(x=7).rle() == "x = 3, y = 3, rule = B3/S23\nbo$2bo$3o!\n"
    assert gpulife.pattern("OOO").rle(rule="HighLife") == "x = 3, y = 1, rule = B36/S23\n3o!\n"
    empty = GLIDER - GLIDER
    assert gpulife.pattern(empty.rle()) == gpulife.pattern(np.asarray(empty)) == empty.advance(3) == empty


def test_a_notebook_s_picture_has_the_cells():
    pattern = gpulife.pattern("gosper-gun").rotate(1).shift(x=2**70)
    Path("a.png").write_bytes(picture := pattern._repr_png_())
    assert 300 < Image.open(io.BytesIO(picture)).height <= 640
    assert gpulife.pattern("a.png") == pattern.at_origin()


def test_a_vast_pattern_is_a_value_but_is_never_expanded():
    vast = gpulife.pattern(vast_macrocell())
    assert {vast: 1}[copy.deepcopy(vast).shift(x=1).at_origin()] == 1
    assert pickle.loads(pickle.dumps(vast)).population == 2**140
    assert vast._repr_png_().startswith(b"\x89PNG")
    for work in (vast.coordinates, vast.components, vast.rle):
        with pytest.raises((ValueError, MemoryError), match=r"2\^6|needs|12 digits"):
            work()


def test_patterns_that_a_release_pickled_still_load():
    stored = (ROOT / "tests/stored/version-1-patterns.pickle").read_bytes()
    bitmap, runs, tiles, quadtree, odd, empty = pickle.loads(stored)
    check(bitmap, {(1, 0), (2, 1), (0, 2), (1, 2), (2, 2)})
    check(runs, {(-5, 0), (10**6, 7)})
    check(tiles, {(0, -5), (-7, 10**6)})
    assert (quadtree.population, bitmap.rule, empty.population) == (2**140, "B3/S23", 0)
    assert odd.advance(1) == GLIDER.advance(2, rule=FLASHING)
    words = [word for _, word, _ in pickletools.genops(pickle.dumps(odd, 2)) if "gpulife" in str(word)]
    assert words == ["gpulife _unpickle_pattern"]


def test_a_later_release_s_pickle_is_refused():
    unpickle, (version, facts) = GLIDER.__reduce__()
    with pytest.raises(ValueError, match="Upgrade"):
        unpickle(version + 2, facts)


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        (lambda: gpulife.pattern("bo$2bq$3o!"), ValueError, "line 1: 'q' is not RLE"),
        (lambda: gpulife.pattern("costs$5.rle"), FileNotFoundError, "no file"),
        (lambda: gpulife.pattern(None), ValueError, "a name, a path, text or a 2-D array"),
        (lambda: gpulife.pattern([[0, 256]]), ValueError, "row 0, column 1 is 256"),
        (lambda: GLIDER.rotate(90), ValueError, "not degrees"),
        (lambda: GLIDER.flip("z"), ValueError, "'x' to swap east and west"),
        (lambda: GLIDER.shift(x=0.5), ValueError, "whole number"),
        (lambda: GLIDER.advance(-1), ValueError, "at least 0"),
        (lambda: GLIDER.advance(1, rule="B3/S23:T9"), ValueError, "names a grid"),
        (lambda: GLIDER.components(reach=0), ValueError, "at least 1"),
        (lambda: GLIDER | np.ones((3, 3), int), TypeError, "gpulife.pattern"),
        (lambda: (GLIDER | GLIDER.shift(x=2**63)).components(), ValueError, r"2\^62"),
        (lambda: (GLIDER | GLIDER.shift(x=FAR)).rle(), ValueError, "12 digits"),
        (lambda: np.asarray(GLIDER | GLIDER.shift(x=FAR)), MemoryError, "needs"),
        (lambda: (odd := GLIDER.advance(1, rule=FLASHING)) | odd.advance(1), ValueError, "flashes"),
    ],
)
def test_mistakes_are_explained(mistake, error, words):
    with pytest.raises(error, match=words):
        mistake()


def test_rle_as_an_argument_and_on_standard_output():
    result = invoke("run 'bo$2bo$3o!' -g 4 -o - -o a.rle")
    assert result.stdout == Path("a.rle").read_text() == "#CXRLE Pos=1,1 Gen=4\n" + GLIDER.rle()
    assert "Population" in result.stderr
    piped = gpulife_command("run - -g 4 -o - --checkpoint a.h5", stdin=result.stdout)
    assert piped.stdout == "#CXRLE Pos=2,2 Gen=8\n" + GLIDER.rle()
    assert not Path("-").exists()
    Path("3o!").write_text("o!")
    assert report("3o! -g 0")["population"] == 1  # a file wins
