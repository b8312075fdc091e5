import numpy as np
import pytest

import gpulife
from gpulife import World
from tests.engines import picture, world_on

GLIDER = picture(".O. ..O OOO")


def small(**arguments):
    return world_on("numpy", **{"width": 8, "height": 6} | arguments)


def test_x_is_the_column_and_y_the_row():
    world = small()
    world.place(gpulife.pattern("glider"), x=4, y=1)
    np.testing.assert_array_equal(world.to_numpy(), np.pad(GLIDER, ((1, 2), (4, 1))))
    assert world.bounding_box._asdict() == {"x": 4, "y": 1, "width": 3, "height": 3}
    np.testing.assert_array_equal(world.read(x=4, y=1), np.pad(GLIDER, ((0, 2), (0, 1))))
    assert world.read(width=0).shape == (6, 0)


def test_place_and_read_wrap_on_a_torus():
    world = small()
    world.place(gpulife.pattern("glider"), x=-1, y=6 * 10**20 + 4)
    np.testing.assert_array_equal(
        world.to_numpy(), np.roll(np.pad(GLIDER, ((0, 3), (0, 5))), (4, -1), (0, 1))
    )
    np.testing.assert_array_equal(world.read(x=7, y=-2, width=3, height=3), GLIDER)


def test_a_stamp_replaces_its_rectangle_and_nothing_else():
    world = small()
    world.randomize(1.0)
    world.place(gpulife.pattern("glider"), x=1, y=1)
    np.testing.assert_array_equal(world.to_numpy(), np.pad(GLIDER, ((1, 2), (1, 4)), constant_values=1))


@pytest.mark.parametrize(
    ("edges", "action", "cause"),
    [
        ("dead", lambda world: world.place(GLIDER, x=6), "crosses a dead edge"),
        ("dead", lambda world: world.place(GLIDER, y=-1), "crosses a dead edge"),
        ("dead", lambda world: world.read(x=5, width=4), "crosses a dead edge"),
        (
            "torus",
            lambda world: world.place(gpulife.pattern("pulsar")),
            "13x13, which does not fit the 8x6 grid",
        ),
        ("torus", lambda world: world.place([[0, 2]]), "column 1 is 2"),
        ("torus", lambda world: world.place("glider"), "gpulife.pattern"),
        ("torus", lambda world: world.place(GLIDER, x=0.5), "x must be a whole number"),
        ("torus", lambda world: world.read(width=9), "does not fit"),
        ("torus", lambda world: world.step(-1), "at least 0"),
        ("torus", lambda world: world.step(1.5), "whole number"),
        ("torus", lambda world: world.randomize(30), "from 0 to 1"),
        ("torus", lambda world: world.randomize(float("nan")), "from 0 to 1"),
        ("torus", lambda world: world.randomize(seed=-1), "seed must be at least 0"),
        ("torus", lambda world: world.randomize(seed=2**64), "seed must be at most"),
        ("torus", lambda world: world.save("world.txt"), "End it in .rle, .mc"),
    ],
)
def test_a_refused_call_changes_nothing(edges, action, cause):
    world = small(edges=edges)
    world.randomize(seed=1)
    before = world.to_numpy()
    with pytest.raises(ValueError, match=cause):
        action(world)
    np.testing.assert_array_equal(world.to_numpy(), before)
    assert (world.generation, world.seed) == (0, 1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"edges": "dead"}, "dead edges need one"),
        ({"width": 4}, "both a width and a height"),
        ({"width": 0, "height": 4}, "width must be at least 1"),
        ({"width": 4, "height": 2**30 + 1}, "height must be at most"),
        ({"width": 4.0, "height": 4}, "whole number"),
        ({"rule": "B3/S23:T4", "edges": "round"}, "torus, dead, klein, cross-surface, sphere or infinite"),
        ({"rule": "B3/S23:T4", "edges": "dead"}, "names a 4x4 grid with torus edges"),
        ({"rule": "B3/S23:T4", "width": 5, "height": 4}, "ask for 5x4"),
        ({"width": 0, "height": 1, "edges": "infinite"}, "at least 1"),
        ({"rule": "B3/S23:T4", "engine": "gpu"}, "auto, cuda, cpu or numpy"),
        ({"rule": "B3/S23:T4", "threads": 0}, "threads must be at least 1"),
        ({"rule": "B3/S23:T4", "device": -1}, "device must be at least 0"),
    ],
)
def test_wrong_arguments(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        World(**arguments)


def test_a_drawn_seed_replays_and_a_new_soup_starts_at_generation_0():
    world, replay = small(width=64), small(width=64)
    world.step(3)
    world.randomize()
    replay.randomize(0.3, world.seed)
    np.testing.assert_array_equal(world.to_numpy(), replay.to_numpy())
    assert world.generation == 0
    replay.randomize()
    assert replay.seed != world.seed


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@pytest.mark.parametrize(
    "form", [np.array, np.asfortranarray, np.ndarray.tolist, OnlyDLPack, lambda a: a > 0]
)
def test_from_array_copies_any_array(form):
    cells = np.random.default_rng(0).integers(2, size=(5, 70))
    expected = cells.copy()
    world = World.from_array(form(cells), edges="dead", engine="cpu")
    cells[:] = world.to_numpy()[:] = 1
    assert (world.width, world.height, world.edges) == (70, 5, "dead")
    np.testing.assert_array_equal(world.to_numpy(), expected)


def test_patterns_by_name():
    gun = gpulife.pattern("Gosper Gun")
    assert (gun.width, gun.height, gun.population) == (36, 9, 36)
    np.testing.assert_array_equal(gpulife.pattern("glider").to_numpy(), GLIDER)
    with pytest.raises(FileNotFoundError, match="no file or built-in pattern named 'glidr'"):
        gpulife.pattern("glidr")


class TestArgumentsWinOverTheFile:
    @pytest.fixture
    def load(self, tmp_path):
        def load(rule="B36/S23:P20,10", position="-10,-5", **arguments):
            (tmp_path / "a.rle").write_text(f"#CXRLE Pos={position} Gen=7\nx = 3, y = 1, rule = {rule}\n3o!")
            world = gpulife.load(tmp_path / "a.rle", engine="numpy", **arguments)
            assert world.generation == 7
            return world.width, world.height, world.edges, world.rule, world.bounding_box[:2]

        return load

    def test_one_at_a_time(self, load):
        assert load() == (20, 10, "dead", "B36/S23", (0, 0))
        assert load(edges="torus") == (20, 10, "torus", "B36/S23", (0, 0))
        assert load(width=30, height=30) == (30, 30, "dead", "B36/S23", (5, 10))

    def test_a_rule_keeps_the_grid_unless_it_has_its_own(self, tmp_path):
        (tmp_path / "a.rle").write_text("x = 3, y = 1, rule = B2-a/S12:P20,10\n3o!")
        worlds = [gpulife.load(tmp_path / "a.rle", rule=rule, engine="numpy") for rule in ("B2", "B2:T9")]
        assert [(w.rule, w.width, w.edges) for w in worlds] == [("B2/S", 20, "dead"), ("B2/S", 9, "torus")]

    def test_a_position_off_the_grid_is_centred_with_a_notice(self, load, caplog):
        assert load("B3/S23", "5000,0", width=9, height=9) == (9, 9, "torus", "B3/S23", (3, 4))
        assert "centred instead" in caplog.text
