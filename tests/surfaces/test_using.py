"""Every feature either works on a surface or says why it does not."""

import json
import pickle
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpulife
from gpulife.cells.geometry import Box
from gpulife.errors import InputError
from gpulife.render.painting import rendered
from gpulife.render.viewport import Viewport
from gpulife.rules.grids import parse_grid
from tests.command import invoke, report
from tests.engines import assert_same, world_on
from tests.formats.samples import STORED
from tests.huge.launcher import mpiexec, needs_mpi
from tests.states.rules import states_soup
from tests.surfaces.suffixes import ENDLESS_EXAMPLES, EXAMPLES

ALL = [*EXAMPLES, *ENDLESS_EXAMPLES]
SOME = ["T70-9,38", "K70*+1,38", "T0,21", "P37,0"]


def world_of(suffix, rule="B3/S23", engine="numpy", generations=7):
    """On a tube, its cells lie far from the origin."""
    world = gpulife.World(rule=f"{rule}:{suffix}", engine=engine)
    cells = states_soup(world.states, world.width or 30, world.height or 30)
    world.place(cells, x=0 if world.width else -70_000, y=0 if world.height else 90_000)
    world.step(generations)
    return world


def assert_equal_worlds(ours, theirs):
    assert (ours.surface, ours.edges, ours.rule) == (theirs.surface, theirs.edges, theirs.rule)
    assert_same(ours, theirs)


@pytest.mark.parametrize(
    ("suffix", "complaint"),
    [
        ("Q10", "not one that can be read"),
        ("T10*,8", "twisted edges of a Klein bottle"),
        ("K10*,8*", "two twists"),
        ("K0,8", "needs both its sides"),
        ("S10,8", "must be square"),
        ("C10+1,8", "only a bounded torus or a Klein bottle"),
        ("T0,8+1", "only a bounded torus or a Klein bottle"),
        ("K10+1,8", "the side with no twist"),
        ("T10+1,8+1", "two shifts"),
        ("T0,2000000000", "at most 1,073,741,824"),
    ],
)
def test_a_wrong_suffix_is_explained(suffix, complaint):
    with pytest.raises(InputError, match=complaint):
        parse_grid(f"B3/S23:{suffix}")


def test_edges_and_sizes_meet_a_rule_s_or_a_file_s_surface():
    def surface(text=None, **arguments):
        if size := arguments.pop("size", None):
            arguments.update(width=size[0], height=size[1])
        text = text and f"x = 1, y = 1, rule = B3/S23:{text}\no!"
        return (gpulife.load(text, **arguments) if text else gpulife.World(**arguments)).surface

    assert [surface(size=(8, 8), edges=each) for each in ("klein", "cross-surface", "sphere")] == [
        "K8,8*",
        "C8,8",
        "S8",
    ]
    assert surface(size=(8, 6), edges="klein", rule="B3/S23:K8*,6") == "K8*,6"
    assert surface("K8*+1,6", size=(10, 4), edges="klein") == "K10*+1,4"
    assert (surface("K8*+1,6", size=(9, 4)), surface("T9+4,6", size=(4, 4))) == ("K9*,4", "T4,4")
    assert (surface("T9+4,6", edges="torus"), surface("P0,6", size=(9, 4))) == ("T9,6", "P9,4")
    assert surface("S5", edges="infinite") is None
    for arguments, complaint in (
        ({"size": (8, 6), "edges": "sphere"}, "must be square"),
        ({"size": (8, 6), "edges": "tube"}, "as in B3/S23:T0,20"),
        ({"edges": "torus", "rule": "B3/S23:T8+1,6"}, "names a 8x6 grid with shifted-torus edges"),
        ({"size": (8, 7), "rule": "B3/S23:T0,6"}, "names a tube of height 6"),
        ({"text": "T0,6", "edges": "torus"}, "has no size of its own"),
        ({"rule": "B3/S23:K1073741824,1"}, "to leave a halo"),
    ):
        with pytest.raises(InputError, match=complaint):
            surface(**arguments)


@pytest.mark.parametrize("rule", ["B3/S23", pytest.param("345/2/4", marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "suffix", [each if each in SOME else pytest.param(each, marks=pytest.mark.slow) for each in ALL]
)
def test_files_pickles_and_copies_keep_the_surface(suffix, rule):
    world = world_of(suffix, rule)
    for name in ("a.rle", "a.mc", "a.h5"):
        world.save(name)
        assert_equal_worlds(gpulife.load(name, engine="numpy"), world)
    for twin in (pickle.loads(pickle.dumps(world)), world.copy()):
        assert_equal_worlds(twin, world)
    if world.states == 2:
        world.save("a.lif")
        assert (back := gpulife.load("a.lif", engine="numpy")).surface == suffix.replace(
            "-9", "+1" if "K" in suffix else "-9"
        )
        assert back.distance(world) == 0


@pytest.mark.parametrize("name", ["a.rle", "a.mc", "a.h5", "a.npy", "a.png"])
def test_an_empty_tube_is_saved(name):
    gpulife.World(rule="B3/S23:T0,9", engine="numpy").save(name)
    assert ((back := gpulife.load(name, engine="numpy")).height, back.population) == (9, 0)


@pytest.mark.parametrize("name", ["a.npy", "a.png", "a.csv", "a.cells"])
@pytest.mark.parametrize("suffix", ["K70*,38", "T0,21"])
def test_a_format_with_no_surface_says_so(suffix, name, caplog):
    (world := world_of(suffix)).save(name)
    assert "cannot hold" in caplog.text
    back = gpulife.load(name, rule=f"B3/S23:{suffix}", engine="numpy")
    assert back.to_pattern().at_origin() == world.to_pattern().at_origin()
    if name in ("a.npy", "a.png"):
        np.testing.assert_array_equal(back.to_numpy(), world.to_numpy())


def test_only_a_new_surface_takes_a_new_version_of_checkpoint():
    for suffix, version in (("T9,9", 1), ("P9,9", 1), ("T9+1,9", 4), ("T0,9", 4)):
        world_of(suffix).save("a.h5")
        with h5py.File("a.h5") as file:
            assert file.attrs["version"] == version
    with h5py.File("a.h5", "r+") as file:
        file.attrs["surface"] = np.bytes_("K9,9")
    with pytest.raises(InputError, match="its surface does not have its edges"):
        gpulife.load("a.h5")


@pytest.mark.parametrize(
    ("name", "suffix", "rule"), [("klein", "K70*+1,38", "B3/S23"), ("tube", "T0,21", "345/2/4")]
)
def test_stored_checkpoints_still_open(name, suffix, rule):
    assert_equal_worlds(gpulife.load(STORED / f"version-4-{name}.h5", engine="numpy"), world_of(suffix, rule))


@pytest.mark.parametrize(("suffix", "other"), [("K40*,20", "K40,20*"), ("T0,20", "T0,21")])
def test_a_run_is_picked_up_only_on_its_own_surface(suffix, other):
    start = "--seed 1 --engine numpy --rule B3/S23:"
    report(f"{start}{suffix} -g 5 --checkpoint a.h5")
    resumed, unbroken = (
        report(f"{start}{suffix} -g 9 {each}") for each in ("--checkpoint a.h5 -o a.rle", "-o b.rle")
    )
    assert (resumed["surface"], Path("a.rle").read_text()) == (unbroken["surface"], Path("b.rle").read_text())
    assert "they differ in the surface" in invoke(f"run {start}{other} -g 12 --checkpoint a.h5").stderr


def test_reports_name_the_surface():
    assert (
        "8x6 Klein bottle (:K8,6*)"
        in invoke("run --size 8x6 --edges klein -g 1 -o a.rle --engine numpy").stdout
    )
    assert "8x6 Klein bottle (:K8,6*)" in invoke("info a.rle").stdout
    assert (
        "strip of width 9 (:P9,0)"
        in invoke("run glider --rule B3/S23:P9,0 -g 1 -o a.rle --engine numpy").stdout
    )
    facts = json.loads(invoke("info a.rle --json").stdout)
    assert (facts["grid"], facts["surface"]) == ({"edges": "strip", "width": 9, "height": None}, "P9,0")


@pytest.mark.parametrize("suffix", SOME)
def test_statistics_equal_a_count_of_each_generation(suffix):
    world, twin = world_of(suffix, engine="cpu"), world_of(suffix)
    for row in gpulife.observe(world, 9, every=3)[1:]:
        twin.step(2)
        before = twin.to_pattern()
        twin.step(1)
        now = twin.to_pattern()
        expected = now.population, (now - before).population, (before - now).population, *twin.bounding_box
        assert tuple(row[["population", "births", "deaths", "x", "y", "width", "height"]]) == expected


@pytest.mark.parametrize("engine", ["numpy", "cpu"])
@pytest.mark.parametrize(
    ("suffix", "period", "displacement"),
    [
        ("T8,8", 32, (0, 0)),
        ("T8+4,8", 64, (0, 0)),
        ("K8*,8", 64, (0, 0)),
        ("T0,9", 36, (9, 0)),
        ("T7,0", 28, (0, 7)),
    ],
)
def test_a_glider_s_cycle_follows_the_surface(engine, suffix, period, displacement):
    world = gpulife.load("glider", rule=f"B3/S23:{suffix}", engine=engine)
    assert gpulife.until_stable(world) == gpulife.Stability(
        stable_at=0, period=period, displacement=displacement
    )


@pytest.mark.parametrize("suffix", ["S9", "T9+2,8"])
def test_each_soup_settles_as_it_would_alone(suffix):
    for row in gpulife.soups(3, rule=f"B3/S23:{suffix}", seed=1).rows:
        world = gpulife.World(rule=f"B3/S23:{suffix}", engine="numpy")
        world.randomize(0.5, int(row["seed"]))
        found = gpulife.until_stable(world)
        assert (found.stable_at, found.period, world.population) == tuple(
            row[["stable_at", "period", "population"]]
        )


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("run --size 9 --edges klein --until-stable --census", "A census cannot be taken on a Klein bottle"),
        ("run glider --rule B3/S23:T0,9 --until-stable --census", "A census cannot be taken on a tube"),
        ("soups --edges sphere --census", "A census cannot be taken on a sphere"),
        ("soups --rule B3/S23:P0,9", "Soups cannot be run on a strip"),
        ("search --rule B3/S23:T0,9", "grid"),
        ("run glider --rule B3/S23:T0,9 --algorithm hashlife", "this is a tube of height 9"),
        ("run gosper-gun --rule B3/S23:T0,8", "does not fit the tube of height 8"),
    ],
)
def test_what_cannot_work_is_refused_with_the_reason(arguments, complaint):
    result = invoke(arguments)
    assert (result.exit_code, complaint in " ".join(result.stderr.split())) == (2, True), result.stderr


def test_a_census_and_a_surface_too_large_for_two_buffers_are_refused():
    with pytest.raises(InputError, match="census cannot be taken on a cross-surface"):
        gpulife.until_stable(world := world_of("C9,9", generations=0), census=True)
    assert world.generation == 0
    with pytest.raises(MemoryError, match="cannot be stepped in place"):
        world_on("cpu", in_place=True, rule="B3/S23:K64")


@pytest.mark.slow
@needs_mpi
def test_ranks_refuse_a_glued_surface_and_leave_a_tube_to_rank_0():
    refused = mpiexec(2, "run --size 64 --edges sphere")
    assert (refused.returncode, refused.stderr.count("Ranks cannot share a sphere")) == (2, 1)
    alone = mpiexec(2, "run glider --rule B3/S23:T0,9 -g 36 --json")
    assert ("tube runs on rank 0 alone" in alone.stderr, json.loads(alone.stdout)["population"]) == (True, 5)


def test_tiles_sleep_on_a_tube_but_not_on_a_glued_surface(caplog):
    assert gpulife.World(rule="B3/S23:K64", algorithm="tiled").algorithm == "dense"
    assert "tiles do not wake one another round a Klein bottle" in caplog.text
    worlds = [
        gpulife.load("r-pentomino", rule="B3/S23:T0,150", algorithm=each) for each in ("tiled", "dense")
    ]
    for world in worlds:
        world.step(3000)
    assert_same(*worlds)
    assert worlds[0].algorithm == "tiled"
    assert worlds[0].bounding_box.width > 600  # so its section has been replaced


@pytest.mark.parametrize(
    ("suffix", "wraps", "stops"), [("K9*,8", "x", "y"), ("T9,8+1", "y", "x"), ("T0,8", "y", None)]
)
def test_a_rectangle_crosses_only_an_edge_that_goes_straight_on(suffix, wraps, stops):
    world, cells = gpulife.World(rule=f"B3/S23:{suffix}", engine="numpy"), np.tri(3, dtype=np.uint8)
    world.place(cells, **{wraps: -1})
    np.testing.assert_array_equal(world.read(width=3, height=3, **{wraps: -1}), cells)
    np.testing.assert_array_equal(
        world.read(width=2, height=2), cells[:2, 1:] if wraps == "x" else cells[1:, :2]
    )
    for action in (world.place, lambda _, **corner: world.read(width=3, height=3, **corner)) if stops else ():
        with pytest.raises(InputError, match="do not go straight on"):
            action(cells, **{stops: -1})


def test_a_strip_keeps_far_cells_and_refuses_what_it_cannot_hold():
    world = gpulife.World(rule="B3/S23:P0,8", engine="numpy")
    for x in (2**40, 2**40 + 5000):
        world.place(gpulife.pattern("block"), x=x, y=3)
    for corner, error, complaint in (
        ({"y": 7}, InputError, "crosses a dead edge of the strip of height 8"),
        ({"x": 2**62}, InputError, "more than 2\\^61"),
        ({"x": 0}, MemoryError, "holds every cell between"),
    ):
        with pytest.raises(error, match=complaint):
            world.place(gpulife.pattern("block"), **corner)
    assert (world.bounding_box, world.to_numpy().shape) == ((2**40, 3, 5002, 2), (8, 5002))
    assert (world.block_counts(4000).tolist(), world.read(x=2**40 + 4999).shape) == ([[4, 4]], (8, 3))
    with pytest.raises(InputError, match="the other is the infinite plane"):
        world.distance(gpulife.World())


@given(
    st.sampled_from(ENDLESS_EXAMPLES),
    st.sampled_from([1, 2, 5, 16, 300]),
    st.integers(0, 40),
    st.booleans(),
    st.sampled_from([2, 4]),
)
def test_a_tube_is_drawn_as_a_long_grid_would_be(suffix, side, roll, glows, states):
    rule = {2: "B3/S23", 4: "345/2/4"}[states]
    grid = gpulife.World(rule=f"{rule}:{suffix.replace('0', '1200')}", engine="numpy")
    tube = gpulife.World(rule=f"{rule}:{suffix}", engine="numpy")
    ordered, girth = tube.__wrapped__.topology.ordered, tube.width or tube.height
    x, y = ordered(283 + roll, 0)
    for world in (tube, grid):
        world.place(states_soup(states, *ordered(50, girth)), x=x, y=y)
    across = -(-girth // side)
    first = roll % across if tube.edges == "tube" else 0
    view = Viewport(side, Box(*ordered(1, first), *ordered(900 // side, across)), glows and side == 1)
    np.testing.assert_array_equal(*(rendered(view, each.__wrapped__.render) for each in (tube, grid)))


@pytest.mark.parametrize(
    "rules", ["B3/S23", "B0134/S0246", "345/2/4", ["B36/S23", "B2/S34H", "B2/S"]], ids=str
)
@pytest.mark.parametrize("edges", ["klein", "sphere"])
def test_boards_end_as_worlds_would(edges, rules):
    boards = np.stack([states_soup(2, 12, 12, seed) for seed in range(3)])
    history = gpulife.step(boards, 4, rule=rules, edges=edges, history=True, engine="numpy")
    for generations in (4, 30):  # in one world, and then each in its own
        after = gpulife.step(boards, generations, rule=rules, edges=edges, engine="numpy")
        for board, found, rule in zip(boards, after, np.broadcast_to(rules, 3).tolist(), strict=True):
            world = gpulife.World.from_array(board, rule=rule, edges=edges, engine="numpy")
            world.step(generations)
            np.testing.assert_array_equal(found, world.to_numpy())
        assert generations > 4 or np.array_equal(after, history[-1])


def test_boards_are_refused_on_a_tube():
    with pytest.raises(InputError, match="For the tube, use a World"):
        gpulife.step(np.zeros((4, 4), bool), rule="B3/S23:T0,4")
