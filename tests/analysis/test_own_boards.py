"""`soups` on a user's own boards, against `until_stable` on each alone."""

from collections import Counter
from unittest.mock import patch

import numpy as np
import pytest

import gpulife
from gpulife.analysis.runners import Alone
from tests.engines import MOSTLY_SLOW_CPUS, PLANES, slow, using

ON_A_GPU = [slow(PLANES[-2]), PLANES[-1]]


def boards_of(width, height, count):
    """Soups of several densities after an empty board, a glider and a pentadecathlon's parent."""
    chance = np.random.default_rng(width)
    boards = chance.random((count, height, width)) < chance.random((count, 1, 1))
    boards[:3] = False
    boards[1, -3:, -3:] = gpulife.pattern("glider").to_numpy()
    boards[2, height // 2, 3:13] = True
    return boards


def assert_each_is_as_alone(engine, boards, limit, **arguments):
    with using(engine) as name:
        found = gpulife.soups(boards, limit=limit, census=True, engine=name, **arguments)
    expected, census, first_found = [], Counter(), {}
    for place, board in enumerate(boards):
        world = gpulife.World.from_array(board, engine="cpu", **arguments)
        stability = gpulife.until_stable(world, limit=limit, census=True)
        ending = (stability.stable_at, stability.period) if stability else (-1, 0)
        expected.append((place, board.mean(), *ending, world.population))
        census.update(objects := stability.census if stability else {})
        first_found = dict.fromkeys(objects, place) | first_found
    assert found.rows.tolist() == expected
    assert (found.census, found.first_found, found.seed) == (census, first_found, None)
    assert {0, 1} <= set(found.rows["period"].tolist())


@pytest.mark.parametrize("engine", [*MOSTLY_SLOW_CPUS, *ON_A_GPU])
@pytest.mark.parametrize(
    ("width", "height", "edges"), [(16, 19, "torus"), pytest.param(70, 21, "dead", marks=pytest.mark.slow)]
)
def test_boards_in_batches(engine, width, height, edges):
    with patch.object(Alone, "_step", side_effect=AssertionError("It left the batch.")):
        assert_each_is_as_alone(engine, boards_of(width, height, 20), 120, edges=edges)


def test_boards_one_at_a_time():
    assert_each_is_as_alone("numpy", boards_of(13, 5, 6).astype(float), 21)


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["cpu", *ON_A_GPU])
def test_boards_on_the_plane(engine):
    assert_each_is_as_alone(engine, boards_of(50, 7, 20), 150, edges="infinite")
    with using(engine) as name:
        empty = gpulife.soups(np.zeros((2, 3, 3)), edges="infinite", census=True, engine=name)
    assert empty.rows.tolist() == [(0, 0, 0, 1, 0), (1, 0, 0, 1, 0)]


def test_boards_may_be_strided_or_lists_and_a_count_may_still_be_numpy_s():
    def rows(boards, **arguments):
        return gpulife.soups(boards, limit=3, engine="numpy", **arguments).rows.tolist()

    boards = boards_of(16, 8, 5)
    with patch("gpulife.cells.starts._CELLS_AT_A_TIME", 300):
        packed_in_parts = rows(np.asfortranarray(boards[::-1])[::-1], width=16)
    assert packed_in_parts == rows(boards.tolist()) == rows(list(boards))
    assert rows(np.array(2), seed=1) == rows(2, seed=1)


@pytest.mark.parametrize(
    ("boards", "arguments", "words"),
    [
        (np.zeros((4, 4)), {}, r"\(count, height, width\)"),
        (np.zeros((0, 4, 4)), {}, "none of them 0"),
        (np.zeros((1, 4, 4), complex), {}, "complex"),
        ([[[0, 1]], [[1, 2]]], {}, "board 1, the cell at row 0, column 1 is 2"),
        ([[[np.nan]]], {}, "is nan"),
        ([[[0, 1]], [[1]]], {}, "cannot be read as an array"),
        ([[[1]]], {"seed": 1}, "for random soups"),
        ([[[1]]], {"density": 0.2}, "for random soups"),
        ([[[1, 1]]], {"width": 1, "height": 2}, "are 2x1"),
        ([[[1]]], {"rule": "B3/S23:T8,8"}, "names a 8x8 grid"),
    ],
)
def test_wrong_boards_are_refused(boards, arguments, words):
    with pytest.raises(ValueError, match=words):
        gpulife.soups(boards, **arguments)


def test_too_many_boards_are_refused_before_they_are_packed():
    with pytest.raises(MemoryError, match="1,000,000,000,000 boards"):
        gpulife.soups(np.broadcast_to(True, (10**12, 64, 64)))
