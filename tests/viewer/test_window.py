"""The real window, under Xvfb with Mesa. Its pixels are compared exactly with the cells."""

import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from PIL import Image

import gpulife
from gpulife.render.themes import DENSITY, state_colours
from gpulife.rules.parsing import parse_rule
from gpulife.viewer.window.layout import bar_places
from tests.command import command_line
from tests.viewer.desktop import Viewer, needs_desktop, virtual_screen, without_display
from tests.viewer.expected import PAPER, eventually, picture_of, soup

pytestmark = needs_desktop

BOARD = "view --size 40x30 --seed 1 --theme green --window 400x300"
SIZE = (400, 300)


@pytest.fixture(scope="module")
def screen():
    with virtual_screen() as environment:
        yield environment


@pytest.fixture
def view(screen, tmp_path):
    viewers = []

    def start(command, environment=screen):
        viewers.append(viewer := Viewer(environment, tmp_path, command))
        viewer.wait_for_window()
        return viewer

    yield start
    for viewer in viewers:
        viewer.process.kill()
        viewer.process.communicate()


def script(text):
    return [sys.executable, "-c", f"import gpulife\n{text}"]


def test_the_classroom_scene_runs_to_its_last_generation_and_stays(view):
    viewer = view(
        "view glider --size 40x30 --edges dead --density 25% --interval 150ms --zoom 20 --window 800x600 "
        "--theme green --seed 1 -g 5"
    )
    world = gpulife.World(width=40, height=30, edges="dead", engine="numpy")
    world.randomize(0.25, seed=1)
    world.place(gpulife.pattern("glider"), x=19, y=14)
    world.step(5)
    viewer.shows(picture_of(world.to_numpy(), 20))
    viewer.pauses_at(5)
    assert viewer.title.endswith(f"population {world.population}")
    assert len(np.unique(viewer.pixels(viewer.size)[600:])) > 20  # lettering, under the board
    viewer.do("key q")
    viewer.ends()


def test_keys(view):
    viewer, start = view(f"{BOARD} --paused -g 40 --interval 2s"), picture_of(soup(40, 30), 10)
    viewer.shows(start)
    viewer.do("key space space space")
    viewer.shows(picture_of(soup(40, 30, 3), 10))
    viewer.do("key ctrl+alt+n space")  # as Windows reports AltGr, which must not clear the grid
    viewer.shows(picture_of(soup(40, 30, 4), 10))
    viewer.do("key ctrl+r")
    viewer.shows(start)
    viewer.do("key question")
    assert eventually(lambda: not np.array_equal(viewer.pixels(SIZE), start))
    viewer.do("key Escape")
    viewer.shows(start)
    viewer.do("key" + " plus" * 6 + " Return")  # at the first pace, 40 generations would outlast the wait
    viewer.pauses_at(40)
    viewer.do("key b 4")
    viewer.shows(picture_of(soup(40, 30, 40), 4, SIZE, colours=PAPER))
    viewer.do("key f Right Up")
    viewer.shows(picture_of(soup(40, 30, 40), 10, moved=(-30, 30), wraps=True, colours=PAPER))
    viewer.do("key ctrl+n m")
    viewer.pauses_at(0)
    assert viewer.title.endswith("population 0")
    viewer.do("key ctrl+5")
    assert eventually(lambda: not viewer.title.endswith("population 0"))
    viewer.do("key ctrl+q")
    viewer.ends()


@pytest.mark.parametrize("edges", ["torus", "dead"])
def test_drag_wheel_and_resize(view, edges):
    viewer, cells, wraps = view(f"{BOARD} --paused --edges {edges}"), soup(40, 30), edges == "torus"
    viewer.drag((100, 100), (137, 89))
    viewer.shows(picture_of(cells, 10, SIZE, moved=(37, -11), wraps=wraps))
    viewer.do("key f mousemove 52 72 click 4 click 4")
    # At 10 pixels a cell, that pixel's middle is (5.25, 7.25) cells in. It stays there at 16.
    viewer.shows(picture_of(cells, 16, SIZE, moved=(52 - 84 + 120, 72 - 116 + 90), wraps=wraps))
    viewer.do("key f semicolon apostrophe")
    viewer.resize(701, 333)
    viewer.shows(picture_of(cells, 11, (701, 333)))


def test_a_torus_pans_round_and_round(view):
    viewer = view(f"{BOARD} --paused --zoom 13")
    for _ in range(5):
        viewer.drag((390, 290), (10, 10))
    viewer.shows(picture_of(soup(40, 30), 13, SIZE, moved=(-5 * 380, -5 * 280), wraps=True))


def test_drawing_erasing_and_saving(view, tmp_path):
    (tmp_path / "gpulife-0.rle").write_text("precious")
    viewer, cells = view(f"{BOARD} --paused --density 0"), np.zeros((30, 40), np.uint8)
    viewer.drag((55, 25), (155, 25), button=3)
    viewer.do("keydown shift")
    viewer.drag((75, 25), (95, 25))
    viewer.do("keyup shift")
    cells[2, [5, 6, *range(10, 16)]] = 1
    viewer.shows(picture_of(cells, 10))
    viewer.do("key space r F2 mousemove 305 105 click 1 key ctrl+s p p q")  # the drawing is part of the start
    _, said = viewer.ends()
    cells[10, 30] = 1
    assert (tmp_path / "gpulife-0.rle").read_text() == "precious"
    assert "Saved 'gpulife-0-2.rle'" in said
    np.testing.assert_array_equal(gpulife.load(tmp_path / "gpulife-0-2.rle").to_numpy(), cells)
    for name in ("gpulife-0.png", "gpulife-0-2.png"):
        np.testing.assert_array_equal(Image.open(tmp_path / name).convert("RGB"), picture_of(cells, 10))


def press(viewer, name):
    x, y, width = bar_places(viewer.size[0])[name]
    viewer.do(f"mousemove {x + width // 2} {SIZE[1] + y + 9} click 1 mousemove 1 1")  # or a hint would stay


@pytest.mark.slow
def test_the_bar(view):
    viewer = view(f"{BOARD} --paused -g 30 --interval 2s")
    for name in ("step", "step", "step", "back"):
        press(viewer, name)
    viewer.shows(picture_of(soup(40, 30, 2), 10))
    x, y, width = bar_places(SIZE[0])["speed"]
    viewer.do(f"mousemove {x + width - 9} {SIZE[1] + y + 9} click 1")
    press(viewer, "play")
    viewer.pauses_at(30)
    viewer.do("key g type 123")
    viewer.do("key BackSpace Return")
    viewer.pauses_at(12)
    for rule in ("quit now", "HighLife"):  # as keys, the first would quit
        press(viewer, "rule")
        viewer.do("key ctrl+a")
        viewer.type(rule)
        viewer.do("key Return")
    assert eventually(lambda: "40x30 B36/S23, paused at generation 12" in viewer.title)
    press(viewer, "reset")
    press(viewer, "theme")
    viewer.do(f"mousemove {bar_places(SIZE[0])['theme'][0] + 20} {SIZE[1] - 42} click 1")
    viewer.shows(picture_of(soup(40, 30), 10, colours=PAPER))
    viewer.do("key ctrl+n")
    press(viewer, "patterns")
    viewer.do("mousemove 60 50 click 1 sleep 0.3 mousemove 205 105")  # the first is a block
    assert eventually(
        lambda: (
            tuple(viewer.pixels(SIZE)[105, 205]) != (255, 255, 255)
            and viewer.pixels(SIZE)[50, 205].min() == 255
        )
    )
    viewer.do("click 1")
    cells = np.zeros((30, 40), np.uint8)
    cells[9:11, 19:21] = 1
    viewer.shows(picture_of(cells, 10, colours=PAPER))
    press(viewer, "edit")
    viewer.do("key Escape mousemove 5 5 click 1")
    cells[0, 0] = 1
    viewer.shows(picture_of(cells, 10, colours=PAPER))


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("setxkbmap"), reason="needs setxkbmap")
def test_shortcuts_in_a_text_field_follow_the_keyboards_layout(view):
    with virtual_screen() as screen:
        # X takes the layout of xdotool's keyboard when that first types, so it must type before the change.
        subprocess.run(["xdotool", "key", "shift"], env=screen, check=True)
        subprocess.run(["setxkbmap", "us", "-variant", "dvorak"], env=screen, check=True)
        viewer = view(f"{BOARD} --paused", screen)
        viewer.pauses_at(0)
        viewer.do("key g 1 ctrl+a ctrl+c End ctrl+v Return")
        viewer.pauses_at(11)
        viewer.do("key ctrl+q")
        viewer.ends()


@pytest.mark.skipif(not shutil.which("xclip"), reason="needs xclip")
def test_the_system_clipboard_both_ways_and_undo(view, screen):
    def clipboard(*options, **how):
        return subprocess.run(["xclip", "-selection", "clipboard", *options], env=screen, timeout=30, **how)

    viewer, cells = (
        view("view --edit --size 40x30 --theme green --window 400x300"),
        np.zeros((30, 40), np.uint8),
    )
    viewer.shows(empty := picture_of(cells, 10))
    viewer.do("mousemove 205 105 key ctrl+v")  # the clipboard is empty
    clipboard(
        input=b"#C caf\xe9\r\nx = 3, y = 3\r\nbo$2bo$3o!",
        stderr=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
    )
    viewer.do("key ctrl+v")
    assert eventually(lambda: viewer.pixels(SIZE)[115, 205].any())
    viewer.do("key greater click 1")
    cells[9:12, 19:22] = glider = np.rot90(gpulife.pattern("glider").to_numpy(), -1)
    viewer.shows(picture_of(cells, 10))
    viewer.do("key F4")
    viewer.drag((150, 50), (250, 150))
    viewer.do("key ctrl+x ctrl+k")
    assert eventually(
        lambda: clipboard("-o", capture_output=True).stdout == gpulife.pattern(glider).rle().encode()
    )
    viewer.shows(empty[:200])  # above the message
    viewer.do("key ctrl+z")
    viewer.shows(picture_of(cells, 10)[:200])
    viewer.do("key ctrl+shift+z")
    viewer.shows(empty[:200])


def test_a_dropped_file_is_opened_and_show_leaves_it_in_the_world(view, tmp_path):
    (path := tmp_path / "caf\xe9 100%.rle").write_text("x = 3, y = 1, rule = B36/S23:T8,8\n3o!")
    viewer = view(
        script("""
world = gpulife.World(width=40, height=30)
world.show(theme="green", window=(400, 300), paused=True)
print(world.width, world.rule, world.population)
""")
    )
    viewer.drop(f"file://{tmp_path}/%FF.rle")
    viewer.drop(path.as_uri())
    assert eventually(lambda: "8x8 B36/S23" in viewer.title)
    viewer.shows(picture_of(gpulife.load(path).to_numpy(), 37, SIZE)[:200])
    viewer.do("key q")
    assert viewer.ends()[0] == "8 B36/S23 3\n"


def test_editing_with_no_display_is_refused_with_the_reason():
    result = subprocess.run(
        command_line("view --edit"), env=without_display(), capture_output=True, text=True, timeout=60
    )
    assert (result.returncode, "Editing needs a window" in result.stderr) == (1, True)


def test_a_lone_glider_shows_on_a_large_grid_and_can_be_found(view):
    viewer = view("view glider --size 16k --engine cpu --paused --theme green --window 256x256")
    assert eventually(lambda: 1 <= np.count_nonzero(viewer.pixels((256, 256))) <= 4)
    assert viewer.pixels((256, 256)).max() > 90
    viewer.do("key F o")
    viewer.shows(picture_of(np.pad(gpulife.pattern("glider").to_numpy(), 1), 85, (256, 256)))


def test_a_dense_screen_has_the_same_scene_in_more_pixels(view):
    with virtual_screen() as dense:
        resources = ["-f", "RESOURCE_MANAGER", "8s", "-set", "RESOURCE_MANAGER", "Xft.dpi: 192"]
        subprocess.run(["xprop", "-root", *resources], env=dense, check=True)
        viewer, cells = view(f"{BOARD} --paused --zoom 9", dense), soup(40, 30)
        viewer.shows(picture_of(cells, 18, (800, 600)))
        viewer.do(f"mousemove {40 + 18 * 7 + 5} {30 + 18 * 20 + 5} click 3")
        cells[20, 7] ^= 1
        viewer.shows(picture_of(cells, 18, (800, 600)))


def test_panning_and_zooming_do_not_wait_for_a_generation(view, tmp_path):
    viewer = view(
        script("""
import pathlib, time
world = gpulife.World(width=40, height=30, engine="numpy")
world.randomize(seed=1)
world.__wrapped__.engine.step = lambda *_: (pathlib.Path("stepping").touch(), time.sleep(600))
world.show(theme="green", window=(400, 300), interval=0)
""")
    )
    assert eventually((tmp_path / "stepping").exists)
    viewer.drag((100, 100), (150, 125))
    viewer.shows(picture_of(soup(40, 30), 10, moved=(50, 25), wraps=True))
    viewer.do("key m 6")
    viewer.shows(picture_of(soup(40, 30), 16, SIZE))


def test_show_returns_the_world_as_it_was_left_and_can_be_called_again(view):
    viewer = view(
        script("""
world = gpulife.World(width=40, height=30)
world.randomize(seed=1)
for generations in (7, 2):
    world.show(theme="paper", window=(400, 300), generations=generations, interval=0.001)
    print(world.generation, flush=True)
""")
    )
    for generation in (7, 9):
        viewer.wait_for_window()
        viewer.shows(picture_of(soup(40, 30, generation), 10, colours=PAPER))
        viewer.do("key q")
        assert viewer.process.stdout.readline() == f"{generation}\n"
    viewer.ends()


@pytest.mark.slow
def test_bare_view_shows_single_cells_rests_when_paused_and_ends_on_ctrl_c(view):
    viewer = view("view")
    viewer.do("key Return")
    assert eventually(lambda: "4096x4096 B3/S23, paused" in viewer.title)
    assert eventually(lambda: tuple(viewer.pixels((1280, 720))[11, 1200]) == DENSITY.text)  # the map's edge
    picture = viewer.pixels((1100, 720))
    assert np.array_equal(picture, picture[::4, ::4].repeat(4, 0).repeat(4, 1))
    assert len(np.unique(picture[..., 0])) > 50

    def is_at_rest():
        before = sum(psutil.Process(viewer.process.pid).cpu_times()[:2])
        time.sleep(0.5)
        return sum(psutil.Process(viewer.process.pid).cpu_times()[:2]) - before < 0.05

    assert eventually(is_at_rest)
    viewer.process.send_signal(signal.SIGINT)
    assert "seed is" in viewer.ends(130)[1]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM], ids=["SIGINT", "SIGTERM"])
@pytest.mark.slow
def test_a_signal_is_not_lost_among_the_pointers_events(view, stop):
    viewer = view(f"{BOARD} --paused")
    viewer.shows(picture_of(soup(40, 30), 10))
    with ThreadPoolExecutor() as pool:
        pool.submit(viewer.do, "mousemove 9 9 sleep 0.02 mousemove 7 7 sleep 0.02 " * 20)
        time.sleep(0.3)
        viewer.process.send_signal(stop)
        viewer.ends(128 + stop)


@pytest.mark.slow
def test_quitting_waits_for_a_save_until_ctrl_c(view, tmp_path):
    viewer = view("view --size 32k --engine cpu --paused --window 200x200")
    viewer.do("key s q")
    assert any("Ctrl-C gives up" in line for line in viewer.process.stderr)
    viewer.process.send_signal(signal.SIGINT)
    assert "Not saved" in viewer.ends(130)[1]
    assert list(tmp_path.iterdir()) == []


def test_a_display_with_no_opengl_falls_back_to_text():
    with virtual_screen("-extension", "GLX") as environment:
        command = command_line("view glider --size 8 -g 1 --engine cpu")
        result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)
    (line,) = result.stderr.splitlines()
    assert line.startswith("No window can be opened (GLX")
    assert (result.returncode, result.stdout.count("Population 5")) == (0, 2)


@pytest.mark.slow
def test_states_have_their_colours_and_are_chosen_from_a_list_to_draw(view):
    viewer = view("view --edit --rule StarWars --size 60x45 --zoom 7 --window 420x315")
    colours = state_colours(parse_rule("StarWars"), DENSITY)

    def swatch():
        return np.argwhere((viewer.pixels((100, 150)) == colours[3]).all(axis=2)).tolist()

    y, x = eventually(swatch)[0]
    viewer.do(f"mousemove {x + 5} {y + 5} sleep 0.3 click 1 sleep 0.3 mousemove 283 143 click 1")
    viewer.do("sleep 0.3 key comma mousemove 290 143 click 1")
    assert eventually(
        lambda: np.array_equal(viewer.pixels((420, 315))[143, [283, 290]], [colours[3], colours[2]])
    )
    assert eventually(lambda: viewer.title.endswith("population 2"))  # the click on the list drew nothing
