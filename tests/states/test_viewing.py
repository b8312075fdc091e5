"""Colours, and drawing and undoing, with many states."""

import numpy as np
import pytest
from PIL import Image

import gpulife
from gpulife.render.themes import DENSITY, PAPER, THEMES, state_colours
from gpulife.rules.parsing import parse_rule
from tests.states.rules import states_soup, table_text
from tests.viewer.driving import using


def recorded(world, **options):
    world.record("frame.png", generations=0, zoom=2, **options)
    return np.asarray(Image.open("frame-0000.png").convert("RGB"))[::2, ::2]


@pytest.mark.parametrize("theme", THEMES[:3], ids=lambda theme: theme.name)
@pytest.mark.parametrize("edges", ["torus", "infinite"])
def test_each_cell_has_its_states_colour(theme, edges):
    cells = states_soup(21, 40, 30)
    cells[[0, -1], [0, -1]] = 1
    world, colours = (
        gpulife.World.from_array(cells, rule="2/13/21", edges=edges),
        state_colours(parse_rule("2/13/21"), theme),
    )
    assert len(set(colours)) == 21
    np.testing.assert_array_equal(
        recorded(world, theme=theme.name, window=(80, 60)), np.array(colours)[cells]
    )


def test_a_rules_own_colours_are_used_and_stay_visible_on_paper(tmp_path):
    (path := tmp_path / "Mixer.rule").write_text(table_text(4) + "@COLORS\n0 9 9 9\n2 255 255 255 white\n")
    dark, light = (state_colours(parse_rule(path), theme) for theme in (DENSITY, PAPER))
    assert (dark[0], dark[2], light[0], light[2]) == (
        (9, 9, 9),
        (255, 255, 255),
        (255, 255, 255),
        (190, 190, 190),
    )
    cells = states_soup(4, 20, 10)
    np.testing.assert_array_equal(recorded(gpulife.World.from_array(cells, rule=path)), np.array(dark)[cells])


def test_the_activity_theme_sees_a_signal_on_a_wire():
    cells = np.zeros((9, 40), np.uint8)
    cells[2], cells[6], cells[6, :2] = 3, 3, (2, 1)
    pixels = recorded(gpulife.World.from_array(cells, rule="WireWorld"), theme="activity")
    assert (pixels[2] == pixels[2, 0]).all()
    assert (pixels[6, 4] != pixels[2, 4]).any()


@pytest.mark.parametrize("edges", ["torus", "infinite"])
def test_drawing_pasting_and_filling_keep_states_and_are_undone(edges):
    start = np.maximum(states_soup(4, 40, 30), 1)
    world = gpulife.World.from_array(start, rule="WireWorld", edges=edges)
    with using(world, zoom=10) as user:
        seen = [start]

        def now_has(cells):
            user.sees(cells)
            seen.append(cells)

        assert user.press(".", ".", ".", ",") == "Drawing state 2"
        x, y = np.argwhere(start.T == 3)[20]
        user.click((10 * x + 5, 10 * y + 5))
        now_has(drawn := np.where(((y, x) == np.indices(start.shape).T).all(axis=2).T, 2, start))
        user.click((10 * x + 5, 10 * y + 5))
        now_has(cells := np.where(drawn != start, 0, start))
        user.paste("x = 3, y = 1, rule = WireWorld\nB.C!")
        user.click((105, 105))
        cells = cells.copy()
        cells[10, [9, 11]] = 2, 3
        now_has(cells)
        user.press("ctrl-a", "ctrl-c", "ctrl-5")
        np.testing.assert_array_equal(gpulife.pattern(user.clipboard.text).to_numpy(), cells)
        assert set(user.cells.ravel().tolist()) == {0, 1, 2, 3}
        for cells in reversed(seen):
            user.press("ctrl-z")
            user.sees(cells)


def test_a_rule_or_a_paste_with_too_few_states_changes_nothing():
    with using(gpulife.World.from_array(cells := states_soup(3, 40, 30), rule="/2/3")) as user:
        assert "has cells in state 3, but the rule '/2/3'" in user.paste("x = 1, y = 1, rule = WireWorld\nC!")
        user.controls.change_rule("Life")
        assert "The rule is unchanged. The world has cells in state 2" in user.wait()
        user.controls.change_rule("StarWars")
        assert user.wait() == "The rule is now 345/2/4"
        user.sees(cells)
