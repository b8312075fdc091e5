"""The viewer in a notebook: in IPython without a page, and in JupyterLab in a real browser."""

import base64
import io
import queue
import threading

import numpy as np
import pytest
from PIL import Image

import gpulife
from bench.timing.notebook import open_notebook, why_no_notebook
from gpulife.api.world import universe_of
from gpulife.render.themes import DENSITY, state_colours
from gpulife.rules.parsing import parse_rule
from gpulife.system.packages import install_command
from gpulife.viewer.notebook.stream import Stream
from tests.viewer.driving import scene
from tests.viewer.expected import PAPER, eventually, picture_of, soup


def pixels_of(data):
    data = base64.b64decode(data) if isinstance(data, str) else data
    return np.asarray(Image.open(io.BytesIO(data)).convert("RGB"))


@pytest.fixture
def shell(monkeypatch, tmp_path):
    shell = pytest.importorskip("IPython.core.interactiveshell").InteractiveShell.instance()
    monkeypatch.setattr(shell, "kernel", None, raising=False)
    monkeypatch.chdir(tmp_path)
    return shell


def displayed_by(action):
    from IPython.utils.capture import capture_output

    with capture_output() as captured:
        action()
    return [each.data for each in captured.outputs]


def test_without_the_extra_there_is_a_still_picture_and_the_extra_is_named(shell, monkeypatch, caplog):
    monkeypatch.setattr("gpulife.viewer.notebook.cell.find_spec", lambda name: None)
    world = gpulife.World.from_array(soup(40, 30))
    (shown,) = displayed_by(lambda: world.show(theme="green", zoom=3))
    np.testing.assert_array_equal(pixels_of(shown["image/png"]), picture_of(soup(40, 30), 3))
    echoed = shell.display_formatter.format(world)[0]["image/png"]
    np.testing.assert_array_equal(pixels_of(echoed), picture_of(soup(40, 30), 16, colours=PAPER))
    assert (world.generation, install_command("notebook") in caplog.text) == (0, True)


def test_a_recording_shows_in_the_cell_unless_it_is_large(shell, monkeypatch, caplog, tmp_path):
    world = gpulife.load("glider")
    (shown,) = displayed_by(lambda: world.record("a.gif", generations=3))
    assert base64.b64decode(shown["image/gif"]) == (tmp_path / "a.gif").read_bytes()
    assert not displayed_by(lambda: world.record("a.png", generations=1))
    monkeypatch.setattr("gpulife.viewer.notebook.cell._LARGEST_RECORDING", 10)
    assert not displayed_by(lambda: world.record("a.gif", generations=3))
    assert "too much to show" in caplog.text


def test_frames_wait_for_the_page_and_a_page_that_has_gone_pauses_the_world(monkeypatch):
    monkeypatch.setattr("gpulife.viewer.notebook.stream._SILENCE_SECONDS", 0.3)
    sent, world = queue.Queue(), gpulife.World.from_array(soup(40, 30))
    stream = Stream(universe_of(world), scene(), print, lambda message, buffers: sent.put(message))
    with stream.simulation:
        stream.receive({"kind": "opened"}, [])
        (thread := threading.Thread(target=stream.serve, daemon=True)).start()
        assert eventually(lambda: stream.simulation.is_paused)
        assert [sent.get()["kind"] for _ in range(sent.qsize())] == ["description"] + ["frame"] * 6
        stream.receive({"kind": "drawn", "count": 3}, [])
        assert eventually(lambda: sent.get(timeout=30)["paused"])
        stream.receive({"kind": "key", "key": "q"}, [])
        thread.join(30)
        assert not thread.is_alive()


class Page:
    """A live view in the browser, of a board whose cells are 10 pixels."""

    def __init__(self, notebook, code):
        self.notebook, self.output = notebook, notebook.run(code)
        self.view = notebook.find(".gpulife[data-frames]", self.output)
        self.canvas = self.find("canvas")

    def find(self, selector):
        return self.notebook.find(selector, self.view)

    def actions(self):
        from selenium.webdriver import ActionChains

        return ActionChains(self.notebook.browser, duration=0)

    def at(self, x, y):
        size = self.canvas.size
        return self.actions().move_to_element_with_offset(
            self.canvas, x - size["width"] // 2, y - size["height"] // 2
        )

    def shows(self, expected):
        def pixels():
            address = self.notebook.browser.execute_script("return arguments[0].toDataURL()", self.canvas)
            return pixels_of(address.partition(",")[2])

        if not eventually(lambda: np.array_equal(pixels(), expected)):
            np.testing.assert_array_equal(pixels(), expected)

    def says(self, words):
        assert eventually(lambda: words in self.view.get_property("innerText")), self.view.text


BOARD = """import gpulife, threading
world = gpulife.World(width=60, height=30); world.randomize(seed=1)
world.show(theme="green", window=(600, 300), generations=40, interval=0.001)"""


@pytest.fixture(scope="module")
def notebook(tmp_path_factory):
    if why := why_no_notebook():
        pytest.skip(why)
    with open_notebook(tmp_path_factory.mktemp("notebook"), (1200, 1500)) as notebook:
        yield notebook
        addresses = notebook.browser.execute_script(
            "return performance.getEntries().map((each) => each.name)"
        )
        assert {each.split("/")[2].split(":")[0] for each in addresses if each.startswith("http")} == {
            "127.0.0.1"
        }


@pytest.mark.slow
def test_a_live_view_plays_pans_zooms_draws_and_shares_the_world_with_the_cells(notebook):
    from selenium.webdriver.common.actions.wheel_input import ScrollOrigin

    page = Page(notebook, BOARD)
    page.shows(picture_of(soup(60, 30), 10))
    page.at(5, 5).click().perform()  # it only takes the focus
    assert notebook.run("%%capture\nprint(1)").text == ""
    assert notebook.run("print(world.generation, world.population)").text == f"0 {soup(60, 30).sum()}"
    page.find("[name=play]").click()
    page.says("Generation 40")
    page.shows(picture_of(cells := soup(60, 30, 40), 10))
    page.at(55, 25).click().perform()
    cells[2, 5] ^= 1
    page.shows(picture_of(cells, 10))
    page.at(100, 100).click_and_hold().move_by_offset(37, -11).release().perform()
    page.shows(picture_of(cells, 10, moved=(37, -11), wraps=True))
    count = len(notebook.browser.find_elements("css selector", ".jp-Cell"))
    page.actions().send_keys("fb4").perform()  # the notebook itself would take b for a new cell
    page.shows(picture_of(cells, 4, (600, 300), colours=PAPER))
    assert len(notebook.browser.find_elements("css selector", ".jp-Cell")) == count
    wheel = page.at(300, 150)
    wheel.scroll_from_origin(ScrollOrigin.from_element(page.canvas), 0, -100).perform()
    page.says("Zoom 6")
    page.actions().send_keys("f").perform()
    assert notebook.run("print(world.population); world.randomize(seed=2)").text == str(cells.sum())
    page.shows(picture_of(soup(60, 30, seed=2), 10, colours=PAPER))

    Page(notebook, "world.step(); world.show(window=(600, 300))").says("Generation 1")
    still = notebook.find("img", page.output).get_attribute("src")
    np.testing.assert_array_equal(
        pixels_of(still.partition(",")[2]), picture_of(soup(60, 30, seed=2), 10, colours=PAPER)
    )


@pytest.mark.slow
def test_a_live_view_has_the_bar_and_the_browsers_clipboard(notebook):
    from selenium.webdriver import Keys

    def control(letter):
        page.actions().key_down(Keys.CONTROL).send_keys(letter).key_up(Keys.CONTROL).perform()

    notebook.browser.execute_cdp_cmd(
        "Browser.grantPermissions", {"permissions": ["clipboardReadWrite", "clipboardSanitizedWrite"]}
    )
    page, cells = Page(notebook, BOARD.replace("seed=1", "0")), np.zeros((30, 60), np.uint8)
    for name in ("patterns", "glider"):
        page.find(f"[name={name}]").click()
    page.says("Click to place it")
    page.at(55, 55).click().perform()
    page.says("Population 5")
    control("a")
    page.says("Selected 3 x 3")
    control("x")
    read = "return navigator.clipboard.readText()"
    assert eventually(lambda: notebook.browser.execute_script(read) == gpulife.pattern("glider").rle())
    # Over plain HTTP, a page has no such function.
    notebook.browser.execute_script(
        "return navigator.clipboard.writeText('').then(() => { navigator.clipboard.writeText = null })"
    )
    for letter in "zac":
        control(letter)
        page.says({"z": "Population 5", "a": "Selected", "c": "Copied"}[letter])
    assert eventually(lambda: notebook.browser.execute_script(read) == gpulife.pattern("glider").rle())
    notebook.browser.execute_script("delete navigator.clipboard.writeText")
    control("y")
    for text, words in (("<b>hello</b>", "Not pasted"), ("2o$2o!", "Click to place it")):
        notebook.browser.execute_script("return navigator.clipboard.writeText(arguments[0])", text)
        control("v")
        page.says(words)
    page.at(105, 105).click().perform()
    control("k")
    cells[9:11, 9:11] = 1
    page.shows(picture_of(cells, 10))
    for name, text, words in (
        ("rule", "<i>", "'<i>' is not a rule"),
        ("rule", "B2/S", "The rule is now"),
        ("generation", "1", "Population 8"),
    ):
        page.actions().click(page.find(f"[name={name}]")).perform()
        control("a")
        page.actions().send_keys(text, Keys.ENTER).perform()
        page.says(words)
    assert notebook.run("print(world.rule, world.generation)").text == "B2/S 1"
    threads = "print(sum(each.name == 'gpulife notebook' for each in threading.enumerate()))"
    before = int(notebook.run(threads).text)
    page.view.send_keys("q")
    notebook.find("img[src^='data:']", page.output)
    assert int(notebook.run(threads).text) == before - 1


@pytest.mark.slow
def test_recordings_play_in_the_browser(notebook):
    pytest.importorskip("av")
    output = notebook.run(
        "import gpulife\nfor name in 'a.gif', 'a.mp4': gpulife.load('glider').record(name, generations=9)"
    )
    assert eventually(lambda: notebook.find("img", output).get_property("naturalWidth") == 640)
    assert eventually(lambda: notebook.find("video", output).get_property("videoWidth") == 1280)


@pytest.mark.slow
def test_loops_callbacks_and_later_changes_get_still_pictures_and_few_views_live_at_once(notebook):
    def count(selector):
        return len(output.find_elements("css selector", selector))

    small = "window=(99, 99)"
    output = notebook.run(
        f"import gpulife\nworld = gpulife.load('acorn')\nfor _ in 'abc': world.show({small}); world.step()"
    )
    assert (count("img"), count(".gpulife")) == (3, 0)
    output = notebook.run(
        "from ipywidgets import interact\n"
        "interact(lambda later=False: gpulife.load('acorn').show(window=(99 + later, 99)));"
    )
    notebook.find("[type=checkbox]", output).click()
    width = "return arguments[0].querySelector('img, canvas')?.width"  # in one call, as it is being replaced
    assert eventually(lambda: output.parent.execute_script(width, output) == 100)
    notebook.run(
        "from IPython.display import clear_output\n"
        f"for _ in range(20): gpulife.load('acorn').show({small}); clear_output()"
    )
    threads = (
        "import threading; print(sum(each.name == 'gpulife notebook' for each in threading.enumerate()))"
    )
    assert 0 < int(notebook.run(threads).text) <= 8


@pytest.mark.slow
def test_a_state_is_chosen_in_the_bar_and_drawn_in_its_colour(notebook):
    from selenium.webdriver.support.select import Select

    page = Page(
        notebook,
        "import gpulife\nworld = gpulife.World.from_array([[1, 2, 3] * 40] * 60, rule='WireWorld')\n"
        "world.show(window=(600, 300))",
    )
    cells, colours = (
        np.array([[1, 2, 3] * 40] * 60),
        np.array(state_colours(parse_rule("WireWorld"), DENSITY)),
    )
    page.shows(colours[cells].repeat(5, 0).repeat(5, 1))
    Select(page.find("[name=state]")).select_by_visible_text("State 3")
    page.says("Drawing state 3")
    page.at(17, 12).click().perform()
    cells[2, 3] = 3
    page.shows(colours[cells].repeat(5, 0).repeat(5, 1))
