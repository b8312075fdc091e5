"""The viewer marks how the edges join, and shows and edits every surface."""

from fractions import Fraction

import numpy as np
import pytest
from PIL import Image

import gpulife
from gpulife.api.world import universe_of
from gpulife.render.camera import Camera
from gpulife.render.themes import GREEN
from gpulife.rules.grids import parse_grid
from gpulife.viewer.edge_marks import edge_marks
from gpulife.viewer.notebook.stream import Stream
from gpulife.viewer.terminal.characters import edge_arrows, plain_lines
from tests.command import invoke
from tests.viewer.desktop import Viewer, needs_desktop, virtual_screen
from tests.viewer.driving import scene, using
from tests.viewer.expected import eventually
from tests.viewer.test_terminal import Terminal, needs_pty

# Each is 6x6 cells, with a character for every cell of a row and for every two rows.
DIAGRAMS = {
    "T6,6": "........ ........ ........ ........ ........",
    "P0,6": "........ ........ ........ ........ ........",
    "T6+1,6": "...>.... ........ v......v v......v ..>.....",
    "K6*,6": "...>.... ........ v......v v......v ....<...",
    "C6,6": "...>.... ........ ^......v ^......v ....<...",
    "S6": "...>.... ........ v......v .......v ...>>...",
    "T0,6": "....>... ........ ........ ........ ....>...",
}


@pytest.mark.parametrize("suffix", DIAGRAMS)
def test_arrows_lie_on_one_another_when_the_edges_are_joined(suffix):
    camera = Camera(parse_grid(f":{suffix}"), (8, 10), Fraction(1))
    lines = plain_lines(np.zeros((10, 8), np.uint8), zoomed_out=False, blocks=True, marks=edge_arrows(camera))
    assert [line.replace(" ", ".") for line in lines] == DIAGRAMS[suffix].split()


def test_marks_move_with_the_cells_and_leave_with_their_edges():
    camera = Camera(parse_grid(":C90,90"), (100, 100), Fraction(10))
    assert not list(edge_marks(camera))
    (top,) = edge_marks(camera.panned(-100, -420))
    assert (top.line, top.arrow, top.outwards) == ((0, 20, 100, 1), (5, 20), (0, -1))


def test_a_notebook_is_sent_the_marks():
    sent = []
    world = gpulife.World(rule="B3/S23:S9", engine="numpy")
    stream = Stream(universe_of(world), scene(paused=True), print, lambda *message: sent.append(message))
    with stream.simulation:
        stream.receive({"kind": "opened"}, [])
        stream._events.put(stream._update)  # noqa: SLF001
        stream.receive({"kind": "key", "key": "q"}, [])
        stream.serve()
    frame, pictures = sent[-1]
    assert (len(frame["overlays"]), len(pictures) >= 8, "Sphere" in frame["status"][0]) == (8, True, True)


@pytest.mark.parametrize("suffix", ["K40*,30", "T0,30", "P40,0"])
def test_editing_and_undoing(suffix):
    world = gpulife.load("glider", rule=f"B3/S23:{suffix}", engine="numpy")
    start = world.to_pattern()
    with using(world) as user:
        user.controls.take_tool("draw")
        user.drag((120, 100), (160, 100))
        drawn = world.population
        user.paste("2o$2o!")
        user.click((260, 200))
        assert (drawn > 5, world.population) == (True, drawn + 4)
        user.press("ctrl-a", "ctrl-x")
        assert not world.population
        user.press("ctrl-z", "ctrl-z", "ctrl-z")
        user.controls.change_rule(f"B36/S23:{suffix}")
        user.wait()
    assert (world.rule, world.surface, world.to_pattern().to_numpy().tolist()) == (
        "B36/S23",
        suffix,
        start.to_numpy().tolist(),
    )


@pytest.mark.parametrize("suffix", ["T0,30", "P30,0"])
def test_a_tube_refuses_a_paste_that_is_too_broad(suffix):
    with using(gpulife.World(rule=f"B3/S23:{suffix}", engine="numpy")) as user:
        assert "41x41, which does not fit the" in user.paste("41o40$o!")
        assert not user.controls.pasting


@pytest.mark.parametrize("suffix", ["T0,30", "P30,0"])
def test_an_edit_far_along_a_tube_is_refused_rather_than_holding_all_between(suffix):
    world = gpulife.load("block", rule=f"B3/S23:{suffix}")
    with using(world) as user:
        for along, is_refused in ((9000, False), (2_000_000, True), (-2_000_000, True)):
            user.controls.navigator.centre_on(universe_of(world).topology.between(along, 1))
            message = user.click((200, 150))
            assert ("too far from the live cells" in message, world.population) == (is_refused, 5)
        user.press("ctrl-n")
        user.controls.navigator.centre_on(universe_of(world).topology.between(2_000_000, 1))
        user.click((200, 150))
        assert world.population == 1


def test_a_recording_follows_a_ship_along_a_tube_and_never_rolls_it(tmp_path):
    world, twin = (gpulife.load("glider", rule="B3/S23:T0,12", engine="numpy") for _ in range(2))
    world.record(tmp_path / "a.png", generations=500, every=100, zoom=1, window=(40, 16), theme="green")
    paths = sorted(tmp_path.glob("a*.png"))
    for path in paths:
        is_alive = np.asarray(Image.open(path).convert("RGB"))[2:14, :, 1] > 200
        np.testing.assert_array_equal(is_alive.sum(axis=1), twin.to_numpy().sum(axis=1))
        twin.step(100)
    assert len(paths) == 6


def test_frames_in_a_pipe_name_the_surface():
    assert (
        "B3/S23:C8,6\n"
        in invoke("view --size 8x6 --edges cross-surface --terminal -g 0 --engine numpy").stdout
    )


@pytest.mark.slow
@needs_pty
def test_a_terminal_shows_the_arrows(tmp_path):
    terminal = Terminal("view --rule B3/S23:K20*,16 --terminal --paused --engine numpy", tmp_path)
    try:
        terminal.says("Klein bottle")
        assert ["".join(terminal.lines()[:-2]).count(each) for each in "><v"] == [1, 1, 4]
    finally:
        terminal.close()


@pytest.mark.slow
@needs_desktop
def test_a_window_shows_the_marks(tmp_path):
    with virtual_screen() as environment:
        viewer = Viewer(
            environment, tmp_path, "view --rule B3/S23:K40*,20 --theme green --paused --window 400x300"
        )
        try:
            viewer.wait_for_window()

            def marked_rows():
                return np.flatnonzero(
                    (viewer.pixels((400, 300)) == GREEN.accent).all(axis=2).mean(axis=1) > 0.9
                ).tolist()

            assert eventually(lambda: marked_rows() == [48, 49, 250, 251]), marked_rows()
        finally:
            viewer.process.kill()
            viewer.process.communicate()
