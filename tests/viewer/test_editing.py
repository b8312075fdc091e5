"""Editing through the controller, as a user would: clicks, drags and keys."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpulife
from gpulife.api.world import universe_of, world_of
from gpulife.cells.geometry import Box
from gpulife.formats.catalogue import CATALOGUE
from gpulife.render.themes import GREEN
from gpulife.system import resources
from gpulife.viewer.overlays import thumbnail
from tests.command import invoke
from tests.engines import world_on
from tests.viewer.driving import using, watch
from tests.viewer.expected import eventually, soup

GLIDER = gpulife.pattern("glider").to_numpy()


def board(density=0.3, edges="torus", engine="cpu"):
    """In the usual window, a cell of it is 10 pixels."""
    (world := world_on(engine, width=40, height=30, edges=edges)).randomize(density, seed=1)
    return world


def select(user, x, y, width, height):
    user.press("f4")
    user.drag((10 * x + 5, 10 * y + 5), (10 * (x + width) - 5, 10 * (y + height) - 5))


def test_a_click_toggles_a_cell_only_if_paused_and_not_dragged():
    with using(world := board(), interval=600) as user:
        cells, camera = world.to_numpy(), user.controls.camera
        user.drag((55, 25), (57, 23))
        cells[2, 5] ^= 1
        user.sees(cells)
        user.mouse.press("left", shifted=False, takes_focus=True)
        user.mouse.release("left")
        assert user.controls.camera == camera
        user.drag((55, 25), (75, 25))
        assert user.controls.camera == camera.panned(-20, 0)
        user.press("enter")
        assert "Pause first" in user.click((55, 25))
        user.sees(cells)


def test_a_stroke_is_undone_and_redone_whole():
    with using(board(0)) as user:
        user.press("f2")
        user.mouse.move((5, 5))
        user.mouse.press("left", shifted=False)
        for position in ((95, 5), (95, 45), (95, 5)):
            user.mouse.move(position)
        user.mouse.release("left")
        user.wait()
        drawn = user.cells
        assert drawn.sum() == 14
        user.press("ctrl-z")
        assert not user.cells.any()
        assert user.press("ctrl-z") == "There is nothing to undo."
        user.press("ctrl-Z")
        user.sees(drawn)


@pytest.mark.parametrize("roll", [0, 17])
def test_copy_cut_clear_and_fill_touch_only_the_selection_even_across_a_seam(roll):
    with using(world := board()) as user:
        user.controls.navigator.pan(10 * roll, 10 * roll)
        start, box = world.to_numpy(), np.s_[3:20, 10:30]

        def seen():
            return np.roll(user.cells, (-roll, -roll), (0, 1))

        outside = seen()
        inside, outside[box] = outside[box].copy(), 0
        select(user, 10, 3, 20, 17)
        user.press("ctrl-c")
        assert user.clipboard.text == gpulife.pattern(inside).rle()
        for key in ("ctrl-x", "delete"):
            user.press(key)
            np.testing.assert_array_equal(seen(), outside)
            user.press("ctrl-z")
            user.sees(start)
        user.press("ctrl-5")
        filled = seen()
        assert 50 < filled[box].sum() < 160 and (filled[box] != inside).sum() > 80
        assert (filled[box] < inside).any()
        filled[box] = 0
        np.testing.assert_array_equal(filled, outside)
        user.press("ctrl-z")
        user.sees(start)


@given(
    st.sampled_from(["numpy", "cpu"]),
    st.sampled_from(["torus", "infinite"]),
    st.builds(Box, st.integers(-99, 99), st.integers(-99, 99), st.integers(1, 130), st.integers(1, 70)),
)
def test_the_cells_in_a_box_are_those_that_are_read_there(engine, edges, box):
    (world := world_on(engine, width=130, height=70, edges=edges)).randomize(0.1, seed=1)
    expected = np.argwhere(world.read(**box._asdict()))[:, ::-1] + box[:2]
    np.testing.assert_array_equal(universe_of(world).cells_in(box, len(expected)).coordinates(), expected)
    assert not len(expected) or universe_of(world).cells_in(box, len(expected) - 1) is None


@pytest.mark.parametrize(
    ("keys", "change"),
    [
        ((), lambda cells: cells),
        ((">",), lambda cells: np.rot90(cells, -1)),
        (("<",), np.rot90),
        (("x",), np.fliplr),
        (("y", ">"), lambda cells: np.rot90(np.flipud(cells), -1)),
    ],
)
def test_a_paste_lands_where_its_preview_is_and_leaves_other_cells_alive(keys, change):
    acorn = gpulife.pattern("acorn")
    with using(world := board()) as user:
        cells, shape = world.to_numpy(), change(acorn.to_numpy())
        user.mouse.move((205, 105))
        assert "Click to place it" in user.paste(acorn.rle())
        user.press(*keys, "m")
        _, (box, pixels, _) = user.controls.overlays()
        np.testing.assert_array_equal(pixels[..., 3] > 0, shape)
        user.sees(cells)
        user.click((205, 105))
        cells[box.y // 10 :, box.x // 10 :][: len(shape), : shape.shape[1]] |= shape
        user.sees(cells)
        assert not user.controls.overlays()


def test_shift_keeps_a_paste_in_hand_and_so_does_a_dead_edge_until_escape():
    with using(world := board(0, "dead")) as user:
        user.controls.pick_up("glider")
        user.wait()
        for pixel in ((55, 55), (155, 55)):
            user.click(pixel, shifted=True)
        assert "crosses a dead edge" in user.click((5, 5))
        assert (world.population, bool(user.controls.pasting)) == (10, True)
        user.press("escape")
        assert not user.controls.pasting


@pytest.mark.parametrize(
    "text",
    [
        "#N Glider\r\n#C www\r\nx = 3, y = 3, rule = B3/S23\r\nbob$2bo$3o!\r\n",
        "  x = 3, y = 3, rule = B3/S23\n  bo$2bo$3o!",
        "\ufeffx\xa0=\xa03, y = 3\nbo$2bo$3o!",
        "bo$2bo$3o!",
        ".O.\n..O\nOOO",
        " glider\n",
    ],
)
def test_a_glider_pastes_as_people_copy_it(text):
    with using(board(0)) as user:
        assert user.paste(text).startswith("Click")
        np.testing.assert_array_equal(user.controls.pasting.to_numpy(), GLIDER)


VAST = "[M2] (golly)\n*$\n4 1 1 1 1\n" + "".join(
    f"{n + 4} {n + 1} {n + 1} {n + 1} {n + 1}\n" for n in range(1, 40)
)


@pytest.mark.parametrize(
    ("edges", "text", "words"),
    [
        ("torus", "", "holds no text"),
        ("torus", "Dear all, %s see you\0 on Monday.", "The clipboard"),
        ("torus", "-", "no live cells"),
        ("torus", __file__, "The clipboard"),
        ("torus", "x = 3, y = 1\n3b!", "no live cells"),
        ("torus", "x = 41, y = 1\n41o!", "41x1, which does not fit the 40x30 grid"),
        ("infinite", "x = 99999999, y = 1\n99999999o!", "the limit is 4,194,304"),
        ("infinite", VAST, "the limit is 4,194,304"),
    ],
    ids=lambda value: repr(value[:12]),
)
def test_pasting_nonsense_or_too_much_gives_a_message_and_changes_nothing(edges, text, words):
    with using(world := board(edges=edges)) as user:
        cells, message = world.to_numpy(), user.paste(text)
        assert message.startswith("Not pasted. ") and words in message
        assert not user.controls.pasting and not user.simulation.history.can_undo
        user.sees(cells)


def test_a_paste_says_what_rule_it_is_for_and_what_was_left_out(caplog):
    with using(board(0)) as user:
        assert "meant for the rule 'B36/S23'" in user.paste("replicator")
        assert "is taken as a title" in user.paste("My glider\n.O.\n..O\nOOO")
    assert not caplog.text


def test_a_selection_too_large_to_work_on_is_refused():
    with using(world := gpulife.load("glider", width=20_000, height=20_000, engine="cpu")) as user:
        user.controls.selection = Box(0, 0, 20_000, 20_000)
        for key in ("ctrl-c", "ctrl-x", "delete", "ctrl-5", "i"):
            assert "the limit is" in user.press(key)
    assert world.population == 5


def test_a_rule_is_changed_in_the_world_and_a_wrong_one_changes_nothing(monkeypatch):
    oracle = gpulife.World.from_array(soup(40, 30, 1), rule="B36/S23", engine="numpy")
    oracle.step()
    with using(world := board()) as user:
        user.press(" ")
        for spelling, words in (("B9/Sx", "'B9/Sx'"), ("B3/S23:T9,9", "another grid")):
            user.controls.change_rule(spelling)
            assert user.wait().startswith("The rule is unchanged") and words in user.wait()
        with monkeypatch.context() as short:
            short.setattr(
                "gpulife.viewer.history.copy_of",
                lambda *_: resources.require_host_memory("It", 1 << 40),
            )
            user.controls.change_rule("HighLife")
            assert user.wait().startswith("The rule is unchanged")
        user.controls.change_rule("HighLife")
        user.press(" ")
        assert (world.rule, world.generation, world.distance(oracle)) == ("B36/S23", 2, 0)
        assert user.press("ctrl-z", "ctrl-z") == "The rule is now B3/S23"
        assert (world.rule, world.generation) == ("B3/S23", 1)


def test_opening_a_file_and_a_new_soup_can_be_undone(tmp_path):
    (path := tmp_path / "a.rle").write_text("#N Mine\nx = 3, y = 3, rule = B36/S23\nbo$2bo$3o!")
    with using(world := board()) as user:
        user.press(" ")
        select(user, 1, 1, 5, 5)
        user.controls.open(str(tmp_path / "none.rle"))
        assert user.wait().startswith("Not opened")
        user.controls.open(str(path))
        assert user.wait() == "Opened Mine."
        assert (world.edges, world.rule, user.controls.camera.zoom) == ("infinite", "B36/S23", 16)
        assert not user.controls.selection
        user.press("n", "ctrl-n", "ctrl-z", "ctrl-z")
        user.sees(GLIDER)
        assert universe_of(world).notes.name == "Mine"
        user.press("ctrl-z")
        user.sees(soup(40, 30, 1))
        assert (world.seed, user.controls.camera.zoom) == (1, 10)


@pytest.mark.parametrize(
    ("options", "side"),
    [("--size 100 --density 0", 100), ("acorn", 128), ("--edit", 128), ("--edges infinite --density 0", 128)],
)
def test_a_new_soup_is_never_empty_nor_vast_and_its_message_says_how_to_make_it_again(
    monkeypatch, options, side
):
    shown = []
    monkeypatch.setattr("gpulife.viewer.showing.show", lambda universe, *_: shown.append(world_of(universe)))
    assert invoke(f"view {options}").exit_code == 0
    with using(shown[0]) as user:
        seed = int(user.press("n").split()[-1])
        user.sees(soup(side, side, seed=seed))


def test_going_to_a_generation_and_stepping_back():
    with using(world := board()) as user:
        for text, generation in (("1,000", 1000), ("-990", 10), (" +5", 15), ("1e1", 10)):
            user.controls.go_to(text)
            user.wait()
            assert world.generation == generation
        user.press("backspace")
        user.sees(soup(40, 30, 9))
        for text, words in (("soon", "must be a whole number"), ("-10", "starts at generation 0")):
            user.controls.go_to(text)
            assert words in user.wait()
        user.sees(soup(40, 30, 9))


def test_a_long_way_shows_its_progress_and_escape_stops_it():
    with using(world := board(engine="numpy")) as user:
        user.controls.go_to("1e15")
        watch(user.simulation, lambda: "Going to generation 1,000,000,000,000,000" in user.controls.message)
        assert user.press("escape") == ""
        assert eventually(lambda: 0 < user.simulation.figures.generation == world.generation)


def test_the_selection_is_identified_alone_and_without_one_the_whole_world():
    world = board(0)
    world.place(gpulife.pattern("glider"), x=2, y=2)
    world.place(gpulife.pattern("pulsar"), x=20, y=2)
    with using(world) as user:
        select(user, 0, 0, 9, 9)
        assert user.press("i") == "glider: spaceship, period 4, c/4 diagonal, xq4_153"
        user.press("delete")
        assert user.press("i") == "Not identified. There are no live cells there."
        assert user.press("ctrl-k", "i").startswith("pulsar: oscillator, period 3")
        user.press("ctrl-a")
        assert (user.controls.selection, world.generation) == ((20, 2, 13, 13), 0)


@pytest.mark.parametrize("name", CATALOGUE)
def test_a_thumbnail_shows_every_cell_of_its_pattern(name):
    pixels, cells = thumbnail(name, GREEN, 76), gpulife.pattern(name).to_numpy()
    rows, columns = np.nonzero(is_alive := (pixels[..., :3] != GREEN.ramp[0]).any(axis=2))
    zoom = -(-(np.ptp(columns) + 1) // cells.shape[1])
    np.testing.assert_array_equal(
        is_alive[rows.min() :: zoom, columns.min() :: zoom][: len(cells), : cells.shape[1]], cells > 0
    )
