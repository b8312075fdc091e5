"""`gpulife.step` on arrays in the host's memory, against worlds on numpy."""

import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpulife
from gpulife.api import host_arrays
from gpulife.backends.cpu import boards as cpu_boards
from gpulife.rules import totalistic
from gpulife.rules.parsing import parse_rule
from tests import strategies as some
from tests.engines import MOSTLY_SLOW_CPUS, using

ENGINES = ["numpy", *MOSTLY_SLOW_CPUS]


def random_boards(*shape, dtype=np.uint8):
    return (np.random.default_rng(1).random(shape) < 0.4).astype(dtype)


def as_worlds(boards, generations, rule="B3/S23", edges="torus"):
    """Return every generation of each board, stepped alone on the numpy engine."""
    stack, films = np.reshape(boards, (-1, *boards.shape[-2:])), []
    for board, own in zip(stack, np.broadcast_to(np.ravel(rule), len(stack)), strict=True):
        world = gpulife.World.from_array(board, rule=str(own), edges=edges, engine="numpy")
        films.append([board, *((world.step(), world.to_numpy())[1] for _ in range(generations))])
    return np.swapaxes(films, 0, 1).reshape(generations + 1, *boards.shape).astype(boards.dtype)


def step_on(engine, *arguments, **keywords):
    with using(engine) as name:
        return gpulife.step(*arguments, engine=name, **keywords)


def assert_identical(found, expected):
    np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("engine", ENGINES)
@settings(max_examples=settings().max_examples // 2)
@given(
    st.sampled_from([(), (1,), (3,), (2, 2), (11,)]),
    st.integers(1, 40),
    st.integers(1, 200) | st.sampled_from([32, 63, 64, 65, 128]),
    some.edges,
    st.integers(0, 5),
    st.booleans(),
    st.data(),
)
def test_any_stack_with_a_totalistic_rule_each(
    engine, stack, height, width, edges, generations, history, data
):
    boards = random_boards(*stack, height, width)
    numbers = data.draw(st.lists(st.integers(0, 2**18 - 1), min_size=11, max_size=11))[
        : boards[..., 0, 0].size
    ]
    rules = [str(totalistic.rule_of(number)) for number in numbers]
    expected = as_worlds(boards, generations, rules, edges)
    found = step_on(engine, boards, generations, rule=rules, edges=edges, history=history)
    assert_identical(found, expected if history else expected[-1])


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("rule", ["B3/S23", "HighLife", "B03/S23", "B01-c3/S2-i34q", "B2/S34H"])
def test_one_rule_of_any_family(engine, rule):
    boards = random_boards(5, 21, 70)
    assert_identical(step_on(engine, boards, 5, rule=rule, history=True), as_worlds(boards, 5, rule))


@pytest.mark.parametrize("engine", ["numpy", "cpu"])
def test_rules_of_every_family_and_spelling_may_be_mixed_and_nested(engine):
    rules = [["Life", "B2/S34H", "B2/S34H"], ["23/36", "B03/S23", "B01-c3/S2-i34q"]]
    boards = np.broadcast_to(random_boards(21, 70), (2, 3, 21, 70))
    for given_as in (rules, np.array(rules), tuple(np.ravel(rules))):
        assert_identical(
            gpulife.step(boards, 3, rule=given_as, engine=engine), as_worlds(boards, 3, rules)[-1]
        )


def test_a_sweep_of_totalistic_rules_compiles_nothing_for_each():
    boards = random_boards(2, 21, 70)
    gpulife.step(boards, rule=["B2/S", "B3/S"])
    with patch("gpulife.backends.cpu.target.compile_here", side_effect=AssertionError):
        for rule in ("B38/S15", "B014/S8", ["B5/S67", "Maze"]):
            assert_identical(gpulife.step(boards, 2, rule=rule), as_worlds(boards, 2, rule)[-1])


@given(st.integers(0, 2**18 - 1))
def test_a_rule_s_bits_say_the_same_as_its_table(bits):
    rule = totalistic.rule_of(bits)
    assert totalistic.bits_of(parse_rule(str(rule))) == bits
    stand_ins = totalistic.by_parity(np.array([bits], np.uint32))[0].tolist()
    assert list(map(totalistic.rule_of, stand_ins)) == [rule.by_parity[0], rule.by_parity[-1]]


@pytest.mark.parametrize("engine", ["numpy", "cpu"])
@pytest.mark.parametrize("dtype", ["?", "i1", ">u2", "f2", "i4", "f4", "i8", "f8"])
def test_every_dtype_comes_back_as_it_went(engine, dtype):
    boards = random_boards(2 if dtype in ("?", "f4") else 5, 9, 24, dtype=dtype)
    expected = as_worlds(boards, 2)[-1]
    if boards.dtype.kind == "f":
        boards[boards == 0] = -0.0
    assert_identical(gpulife.step(boards, 2, engine=engine), expected)


VIEWS = {
    "all": lambda cells: cells,
    "cropped": lambda cells: cells[:, 1:, 2:, 3:],
    "backwards": lambda cells: cells[::-1, ::-1, ::-1],
    "mirrored": lambda cells: cells[..., ::-1],
    "transposed": lambda cells: cells.transpose(1, 0, 3, 2),
}


@pytest.mark.parametrize("engine", ["numpy", "cpu"])
@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_strided_boards_and_out_which_may_be_the_boards(engine, view):
    whole, canvas = random_boards(3, 3, 24, 24), np.full((3, 3, 24, 24), 7, np.uint8)
    boards, expected = view(whole), as_worlds(view(whole), 2)[-1]
    out = view(canvas)
    assert gpulife.step(boards, 2, out=out, engine=engine) is out
    assert_identical(out, expected)
    assert np.count_nonzero(canvas == 7) == canvas.size - out.size
    assert_identical(whole, random_boards(3, 3, 24, 24))
    gpulife.step(boards, 2, out=boards, engine=engine)
    assert_identical(boards, expected)


@pytest.mark.parametrize("engine", ["numpy", "cpu"])
def test_out_may_overlap_the_boards_in_any_way(engine):
    film = random_boards(5, 3, 9, 24)
    expected = as_worlds(film[0], 4)
    gpulife.step(film[0], 4, history=True, out=film, engine=engine)
    assert_identical(film, expected)
    stack = random_boards(9, 9, 24)
    expected = as_worlds(stack[:-1], 1)[-1]
    assert_identical(gpulife.step(stack[:-1], out=stack[1:], engine=engine), expected)


def test_lists_and_empty_stacks():
    assert gpulife.step([[0, 1, 0]] * 3, edges="dead").tolist() == [[0, 0, 0], [1, 1, 1], [0, 0, 0]]
    assert gpulife.step(np.zeros((0, 4, 5), bool), 2, history=True).shape == (3, 0, 4, 5)
    assert gpulife.step(np.zeros((0, 4, 5), bool), rule=[]).shape == (0, 4, 5)


@pytest.mark.parametrize("count", [3, 19])
@pytest.mark.parametrize("history", [False, True])
def test_work_is_cut_among_threads_and_calls(history, count):
    boards = random_boards(count, 21, 70)
    expected = as_worlds(boards, 7, "B03/S23")
    for work in (1, 3000, 100_000):
        cpu_boards._plan.cache_clear()  # noqa: SLF001
        with patch.multiple(
            cpu_boards, _WORK_PER_CALL=work, _WORK_WORTH_A_THREAD=1, _USUAL_SCRATCH_BYTES=work // 2
        ):
            found = gpulife.step(boards, 7, rule="B03/S23", history=history, threads=3)
        assert_identical(found, expected if history else expected[-1])


def test_large_boards_that_run_long_go_through_a_world():
    boards = random_boards(2, 50, 70, dtype="f4")
    limits = {"_LARGE_BOARD": 1, "_UPDATES_WORTH_A_WORLD": 1, "_GENERATIONS_WORTH_A_WORLD": 1}
    with patch.multiple(host_arrays, **limits, step_boards=None):
        assert_identical(gpulife.step(boards, 5, rule="B03/S23"), as_worlds(boards, 5, "B03/S23")[-1])
        boards[1, 2, 3] = 2
        with pytest.raises(ValueError, match=r"\(1, 2, 3\) is 2.0"):
            gpulife.step(boards, 5)


def test_many_threads_may_call_it_at_once():
    stacks = [random_boards(200 + count, 21, 70) for count in range(8)]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda boards: gpulife.step(boards, 300), stacks))
    for boards, result in zip(stacks, found, strict=True):
        assert_identical(result, gpulife.step(boards, 300))


@pytest.mark.parametrize("engine", ["numpy", "cpu"])
@pytest.mark.parametrize("rule", ["Life", ["Life", "B2/S34H", "Life"]], ids=["one", "several"])
@pytest.mark.parametrize(
    ("dtype", "value"), [("u1", 2), ("i1", -1), ("i1", -128), ("f4", 0.5), ("f8", np.nan)]
)
def test_another_value_is_named_and_leaves_the_boards_as_they_were(engine, rule, dtype, value):
    boards = random_boards(3, 9, 24, dtype=dtype)
    boards[2, 8, 23] = value
    before = boards.copy()
    for out in (None, boards):
        with pytest.raises(ValueError, match=rf"at \(2, 8, 23\) is {value}, not 0 or 1"):
            gpulife.step(boards, rule=rule, out=out, engine=engine)
        assert_identical(boards, before)


BOARDS = random_boards(2, 4, 5)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"boards": np.zeros(5)}, r"shape \(..., height, width\), not \(5,\)"),
        ({"boards": np.zeros((2, 0, 5))}, r"not \(2, 0, 5\)"),
        ({"boards": np.zeros((3, 3), complex)}, "not of type complex"),
        ({"boards": "glider"}, "takes an array"),
        ({"boards": [[0, 1], [0]]}, "cannot be read as an array"),
        ({"generations": -1}, "at least 0"),
        ({"generations": 1.5}, "whole number"),
        ({"rule": ["Life"]}, "one for each of the 2 boards, not 1 rule"),
        ({"rule": None}, "one rule as text"),
        ({"rule": ["Life", 5]}, "must be text"),
        ({"rule": ["Life", "B9/S"]}, "B9/S"),
        ({"rule": "B3/S23:T9,9"}, "names a 9x9 grid"),
        ({"rule": ["B3/S23:T5,4", "B3/S23:P5,4"]}, "different edges"),
        ({"rule": ["B3/S23:P5,4", "B3/S23"]}, "different edges"),
        (
            {
                "out": np.lib.stride_tricks.sliding_window_view(
                    np.zeros((5, 5), np.uint8), 4, 0, writeable=True
                ).mT
            },
            "overlaps itself",
        ),
        ({"edges": "infinite"}, "use a World"),
        ({"edges": "round"}, "'round'"),
        ({"out": np.zeros((2, 5, 4), np.uint8)}, r"shape \(2, 5, 4\), but the result has \(2, 4, 5\)"),
        ({"out": BOARDS, "history": True}, r"the result has \(2, 2, 4, 5\)"),
        ({"out": np.zeros((2, 4, 5), bool)}, "of type bool"),
        ({"out": np.frombuffer(bytes(40), np.uint8).reshape(2, 4, 5)}, "read-only"),
        ({"out": np.lib.stride_tricks.as_strided(np.zeros(20, np.uint8), (2, 4, 5), (0, 5, 1))}, "broadcast"),
        ({"out": BOARDS.tolist()}, "must be an array, not a list"),
    ],
)
def test_a_wrong_argument_is_named(arguments, words):
    with pytest.raises(ValueError, match=words):
        gpulife.step(**{"boards": BOARDS} | arguments)
    assert_identical(BOARDS, random_boards(2, 4, 5))


def test_a_result_that_will_not_fit_is_refused_at_once():
    with pytest.raises(MemoryError, match=r"shape \(1000000000000001, 2, 4, 5\), needs"):
        gpulife.step(BOARDS, 10**15, history=True)


@pytest.mark.skipif(sys.platform == "win32", reason="needs setitimer")
@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_stops_a_long_step(threads):
    gpulife.step(BOARDS)
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(
                signal.ITIMER_REAL, 0.02, 0.2
            )  # again, if one is lost in a callback of the collector
            gpulife.step(BOARDS, 10**15, threads=threads)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
