"""Arenas, on every kind of hardware, count and trace soups as the exact path does."""

import hashlib
from functools import cache
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpulife
from gpulife.analysis.arenas import counting
from gpulife.analysis.arenas.counting import LONGEST, ArenaCounter
from gpulife.analysis.arenas.shapes import KnownShapes
from gpulife.analysis.batching import SoupKind
from gpulife.analysis.objects.bodies import Conditions, trimmed
from gpulife.analysis.objects.cell_list import CellList, influence_groups
from gpulife.analysis.objects.clusters import cut_out
from gpulife.analysis.objects.identifying import codes_in
from gpulife.analysis.objects.tally import Find, counts_of
from gpulife.analysis.search.exact import ExactCensus
from gpulife.backends.arenas import COUNTED, HANDED_BACK, UNFINISHED, Budget
from gpulife.backends.cuda import arenas as cuda_arenas
from gpulife.backends.cuda.device import ints
from gpulife.backends.cuda.sources import seeds_source
from gpulife.backends.selection import Hardware, open_arenas
from gpulife.cells.catagolue import CatagolueSoups
from gpulife.cells.geometry import Box
from gpulife.cells.starts import Boards
from gpulife.cells.topology import Plane
from gpulife.errors import EngineError
from gpulife.rules.parsing import parse_rule
from gpulife.rules.rule import LIFE
from tests.emulator import needs_emulator
from tests.engines import BEST_CPU, MOSTLY_SLOW_CPUS, emulator, gpu_is, slow, using

AMPLE = Budget(LONGEST, 10**4, LONGEST)
GPUS = [pytest.param("emulated", marks=needs_emulator), pytest.param("cuda", marks=pytest.mark.gpu)]
GLIDER, LWSS, BLOCK, BLINKER = "xq4_153", "xq4_6frc", "xs4_33", "xp2_7"
# Ships of other periods; a background that stays alive, and one that flashes; a rule with fewer symmetries.
OTHER_RULES = ["B36/S125", "B3/S2-i34q", "B368/S245", "B0123478/S01234678", "B01245/S0125", "B2/S34H"]


def arenas_on(engine, box, rule=LIFE, traces=False):
    with using(engine) as name:
        return open_arenas(Hardware(name, 2), box, rule, 1, traces=traces)


def exact_census(box, rule=LIFE):
    return ExactCensus(SoupKind(Plane(box[2:]), rule, 100_000, True, Hardware("cpu"), 1))


@cache
def exact_tally(count, symmetry, rule):
    soups = CatagolueSoups("k_arena", symmetry, np.arange(count))
    return exact_census(soups.box, parse_rule(rule)).count(soups)


def counted_in_arenas(engine, count, symmetry="C1", rule="B3/S23"):
    """Return the tally, and the share of the soups that the first arenas counted by themselves."""
    soups, rule = CatagolueSoups("k_arena", symmetry, np.arange(count)), parse_rule(rule)
    first, exact = arenas_on(engine, soups.box, rule), exact_census(soups.box, rule)
    on_host = first if first.name == "cpu" else arenas_on("cpu", soups.box, rule)
    counter = ArenaCounter(first, on_host, rule, AMPLE)
    tally, outcomes = counter.count(soups, lambda some, places: exact.count(some))
    return tally, np.mean(outcomes["fate"] == COUNTED)


@pytest.mark.parametrize("engine", MOSTLY_SLOW_CPUS)
def test_the_census_and_its_samples_are_the_exact_ones(engine):
    tally, share = counted_in_arenas(engine, 600)
    assert tally == exact_tally(600, "C1", "B3/S23")
    assert share > 0.8


@pytest.mark.slow
def test_a_search_of_many_batches_with_a_switch_engine():
    result = gpulife.search(10_000, root="k_a", engine="cpu")
    soups = CatagolueSoups("k_a", "C1", np.arange(10_000))
    exact = exact_census(soups.box).count(soups)
    assert result.census == counts_of(exact)
    assert result.samples == {code: [f"k_a{each}" for each in exact[code].first_owners] for code in exact}
    assert any(code.startswith("yl144_") for code in exact)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("symmetry", "rule"),
    [*((each, "B3/S23") for each in ("D8_1", "D2_+1", "1x256")), *(("C1", each) for each in OTHER_RULES)],
)
def test_other_symmetries_and_rules(symmetry, rule):
    tally, share = counted_in_arenas(BEST_CPU, 300, symmetry, rule)
    assert tally == exact_tally(300, symmetry, rule)
    assert share > 0.05


@pytest.mark.parametrize("engine", GPUS)
@pytest.mark.parametrize(
    ("count", "symmetry", "rule"),
    [
        (48, "C1", "B3/S23"),
        *(
            slow(pytest.param(*each))
            for each in [(300, "C1", "B3/S23"), (32, "D4_x4", "B3/S23"), (32, "1x256", "B3/S23")]
        ),
        *(slow(pytest.param(64, "C1", each)) for each in OTHER_RULES[1::3]),
    ],
)
def test_a_gpu_s_census_is_the_exact_one(engine, count, symmetry, rule):
    tally, share = counted_in_arenas(engine, count, symmetry, rule)
    assert tally == exact_tally(count, symmetry, rule)
    assert share > (0.7 if count == 300 else 0)


@pytest.mark.parametrize("engine", GPUS)
def test_a_gpu_hashes_seeds_of_every_length(engine):
    with using(engine) as name:
        gpu = Hardware(name).backend(name).gpu
    kernel, numbers = gpu.compile(seeds_source(), "seeds"), [0, 9, 10, 123456, 10**14 - 1, 10**14, 2**63 - 1]
    for length in (0, 36, 37, 49, 50, 54, 55, 56, 63, 64, 118, 119, 800):
        root, hashes = bytes(128 + n % 127 for n in range(length)), np.empty((len(numbers), 8), np.uint32)
        seeds = gpu.send(np.frombuffer(root + b"\0", np.uint8)), *ints(length), gpu.send(np.uint64(numbers))
        kernel(1, (*seeds, *ints(len(numbers)), out := gpu.allocate(hashes.nbytes)))
        gpu.download(out, hashes)
        expected = [hashlib.sha256(root + b"%d" % number).digest() for number in numbers]
        assert hashes.astype(">u4").tobytes() == b"".join(expected)


@needs_emulator
@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("cells[place + PITCH] << TILE", "0", "wrong cells"),
        ("counts + arena.spare[index], 1ull", "counts + arena.spare[index], 2ull", "differs from the CPU's"),
    ],
)
def test_a_faulty_gpu_is_noticed(monkeypatch, old, new, complaint):
    source = cuda_arenas.arena_source
    monkeypatch.setattr(cuda_arenas, "arena_source", lambda rules: source(rules).replace(old, new))
    with pytest.raises(EngineError, match=complaint):
        counted_in_arenas("emulated", 48)


def knowing(*codes):
    shapes = KnownShapes(LIFE)
    clusters = [trimmed(gpulife.pattern(code).to_numpy()).shape for code in codes]
    shapes.learn({code: Find(3, (0, 1, 2)) for code in codes}, clusters)
    return shapes


def board_of(*objects):
    """Each object is its name, its quarter turns anticlockwise, x and y. A glider starts out south-east."""
    board = np.zeros((256, 256), np.uint8)
    for name, turns, x, y in objects:
        cells = np.rot90(gpulife.pattern(name).to_numpy(), turns)
        board[y : y + len(cells), x : x + cells.shape[1]] |= cells
    return board


@cache
def tracing_arenas():
    return arenas_on("cpu", Box(0, 0, 256, 256), traces=True), knowing(
        GLIDER, LWSS, BLOCK, BLINKER, "xs6_696"
    )


def assert_traced_as_alone(board):
    """Return the board's fate."""
    arenas, shapes = tracing_arenas()
    found = arenas.run(Boards.of(board[None]), shapes.table(), AMPLE, lambda: None)
    (fate, period, stable_at, population), world = (
        found.outcomes[0],
        gpulife.World.from_array(board, edges="infinite"),
    )
    if fate != UNFINISHED:
        alone = gpulife.until_stable(world, census=True)
        assert (stable_at, period, population) == (alone.stable_at, alone.period, world.population)
        assert fate == HANDED_BACK or counts_of(shapes.tally(found.counts)) == alone.census
        assert np.bitwise_count(found.pieces["rows"]).any() == (fate == HANDED_BACK)
    return fate


@pytest.mark.parametrize(
    "objects",
    [
        pytest.param([], id="nothing"),
        pytest.param([("block", 0, 9 + 3 * n, 9) for n in range(7)], id="a cluster that is wide"),
        pytest.param([("glider", 0, 9, 9), ("LWSS", 1, 200, 9)], id="ships alone"),
        pytest.param([("glider", 0, 0, 0), ("block", 0, 250, 250)], id="a lifted glider comes to a block"),
        pytest.param([("glider", 0, 0, 0), ("block", 0, 250, 243)], id="and passes it"),
        pytest.param([("glider", 0, 0, 0), ("glider", 2, 250, 251)], id="gliders meet head on"),
        pytest.param([("glider", 0, 0, 0), ("glider", 1, 1, 250)], id="gliders meet from the side"),
        pytest.param([("block", 0, 9, 9), ("block", 0, 12, 9), ("blinker", 0, 99, 9)], id="a cluster of two"),
    ],
)
@pytest.mark.parametrize("engine", ["cpu", *GPUS])
def test_ships_are_lifted_and_dropped_with_no_effect(engine, objects):
    assert assert_counted_as_alone(engine, board_of(*objects))


def assert_counted_as_alone(engine, board):
    """Return whether a board was counted. A GPU takes only soups, so one bit of a hash gives its cells."""
    if engine == "cpu":
        return assert_traced_as_alone(board) == COUNTED
    arenas, shapes = gpu_arenas(engine), tracing_arenas()[1]
    assert hashlib.sha256(b"k0").digest()[0] >> 7
    with patch.object(CatagolueSoups, "sources", (board.astype(np.int16) - 1)[..., None]):
        found = arenas.run(CatagolueSoups("k", "C1", np.arange(1)), shapes.table(), AMPLE, lambda: None)
    if is_counted := found.outcomes["fate"][0] == COUNTED:
        alone = gpulife.until_stable(gpulife.World.from_array(board, edges="infinite"), census=True)
        assert counts_of(shapes.tally(found.counts)) == alone.census
    return is_counted


@cache
def gpu_arenas(engine):
    return arenas_on(engine, Box(0, 0, 256, 256))


@pytest.mark.parametrize("engine", ["cpu", *GPUS])
@pytest.mark.parametrize(
    ("age", "dx", "dy", "is_lifted"),
    [(0, 4, 4, True), (3, -4, 4, True), (1, -5, 0, False), (3, 0, 5, False), (3, 5, 1, False)],
)
def test_gliders_in_close_company_are_lifted_unless_they_come_within_two_cells(
    engine, age, dx, dy, is_lifted
):
    leader, board = gpulife.load("glider"), board_of(("glider", 0, 99, 99))
    leader.step(age)
    board[99 + dy :, 99 + dx :][:3, :3] |= leader.to_numpy()
    assert assert_counted_as_alone(engine, board) == is_lifted


@pytest.mark.parametrize("engine", ["cpu", *GPUS])
def test_an_object_of_period_4_is_not_counted_as_its_parts(engine):
    """In the phase that an arena sleeps in, it is a block and two oscillators of period 2."""
    rule, soups = (
        parse_rule("B2en3aceiknqr4eq/S2aek3aceijkqy4i"),
        CatagolueSoups("k_r", "C1", np.array([1288])),
    )
    world, shapes = gpulife.load("soup:C1:k_r1288", rule=str(rule)), KnownShapes(rule)
    world.step(1000)
    x, y = world.to_pattern().coordinates().T
    cells = CellList(0 * x, x, y)
    clusters = cut_out(cells, influence_groups(cells)).shapes
    codes = [codes_in(shape, Conditions(rule, 0, 2)) for shape in clusters]
    assert all(codes)
    shapes.learn({code: Find(3, (0, 1, 2)) for some in codes for code in some}, clusters)
    found = arenas_on(engine, soups.box, rule).run(soups, shapes.table(), AMPLE, lambda: None)
    assert found.outcomes["fate"][0] != COUNTED


def test_islands_that_lean_on_one_another_are_not_counted_apart():
    """An aircraft carrier is two of these. Alone, each would become a block."""
    shapes, starts = knowing(BLOCK), Boards.of(board_of(("xs6_39c", 0, 99, 99))[None])
    with patch("gpulife.analysis.arenas.shapes.codes_in", return_value=(BLOCK,)):
        shapes.learn({}, [trimmed(np.uint8([[1, 1], [1, 0]])).shape])
    found = arenas_on("cpu", starts.box).run(starts, shapes.table(), AMPLE, lambda: None)
    assert found.outcomes["fate"].tolist() == [HANDED_BACK]


@settings(max_examples=40)
@given(
    st.lists(
        st.tuples(st.sampled_from(["glider", "LWSS"]), st.integers(0, 3), *[st.integers(-6, 6)] * 2),
        max_size=4,
    ),
    st.sampled_from(["block", "blinker", "r-pentomino"]),
)
def test_ships_that_come_from_afar_to_one_place(ships, target):
    objects = [(target, 0, 126, 126)]
    for name, turns, dx, dy in ships:
        world = gpulife.World.from_array(board_of((name, turns, 126, 126)), edges="infinite")
        before = world.bounding_box
        world.step(4)
        x, y = np.sign(np.subtract(before[:2], world.bounding_box[:2])) * 110 + (126 + dx, 126 + dy)
        objects.append((name, turns, x, y))
    assert_traced_as_alone(board_of(*objects))


@pytest.mark.parametrize(
    ("name", "budget", "fate"),
    [
        ("block", AMPLE, COUNTED),
        ("block", AMPLE._replace(cells=3), UNFINISHED),
        ("beehive", AMPLE, HANDED_BACK),
        ("pulsar", AMPLE, HANDED_BACK),
        ("MWSS", AMPLE, HANDED_BACK),
        ("diehard", AMPLE, COUNTED),
        ("diehard", AMPLE._replace(dying=129), UNFINISHED),
        ("diehard", AMPLE._replace(generations=128), UNFINISHED),
    ],
)
def test_what_is_handed_back_or_left_unfinished(name, budget, fate):
    starts = Boards.of(board_of((name, 0, 99, 99))[None])
    found = arenas_on("cpu", starts.box).run(starts, knowing(BLOCK).table(), budget, lambda: None)
    assert found.outcomes["fate"].tolist() == [fate]


def test_a_shape_is_not_taught_until_its_objects_have_their_samples():
    shapes, block = KnownShapes(LIFE), trimmed(np.ones((2, 2), np.uint8)).shape
    for sightings in range(1, 4):
        shapes.learn({BLOCK: Find(5, (0,)), GLIDER: Find(5, (0,))}, [block])
        assert bool(shapes.table().size) == (sightings == 3)


def soups_both_ways(count, **arguments):
    found = []
    for fewest in (0, count + 1):
        with patch.object(counting, "_FEWEST_SOUPS", fewest):
            result = gpulife.soups(count, edges="infinite", seed=5, engine="cpu", **arguments)
        found.append((result.rows.tolist(), result.census, result.first_found))
    return found


@pytest.mark.parametrize(
    "arguments",
    [
        {"census": True},
        {"limit": 300, "census": True},
        slow(pytest.param({"width": 70, "height": 33, "density": 0.3})),
        *(slow(pytest.param({"rule": each, "limit": 2000, "census": True})) for each in OTHER_RULES),
    ],
    ids=str,
)
def test_soups_on_the_plane_have_the_same_rows_in_arenas(arguments):
    with patch.object(ArenaCounter, "count", autospec=True, side_effect=ArenaCounter.count) as count:
        in_arenas, exact = soups_both_ways(300, **arguments)
    assert count.called
    assert in_arenas == exact


@needs_emulator
def test_a_search_takes_a_gpu_when_asked(monkeypatch):
    monkeypatch.setattr(counting, "_FEWEST_SOUPS", 0)
    with gpu_is(emulator()):
        result = gpulife.search(24, root="k_arena", engine="cuda")
    assert (result.engine, result.census) == ("cuda", counts_of(exact_tally(24, "C1", "B3/S23")))
