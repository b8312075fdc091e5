"""The bar of controls, with its menus. Dear ImGui lays it out anew each time that something changes."""

from collections.abc import Callable
from functools import partial

from slimgui import imgui

from gpulife.formats.catalogue import CATALOGUE
from gpulife.render.themes import THEMES
from gpulife.viewer.clock import PACES, nearest_pace
from gpulife.viewer.controls import Controls
from gpulife.viewer.keys import BUTTONS, EDIT_MENU, Keys
from gpulife.viewer.overlays import thumbnail
from gpulife.viewer.window import layout
from gpulife.viewer.window.gui_renderer import GuiRenderer

_THUMBNAIL, _PATTERN_WIDTH, _MOST_COLUMNS = 76, 96, 6
_PICKER_COLUMN, _PICKER_EDGES, _THEMES_WIDTH, _MENU_WIDTH = _PATTERN_WIDTH + layout.PADDING, 36, 80, 240
_PARTS_OF_A_SLIDER = [each for each in imgui.Col if each.name.startswith(("FRAME_BG", "SLIDER_GRAB"))]
_ON_ENTER = imgui.InputTextFlags.ENTER_RETURNS_TRUE | imgui.InputTextFlags.AUTO_SELECT_ALL


class Bar:
    def __init__(self, controls: Controls, keys: Keys, renderer: GuiRenderer) -> None:
        self._controls, self._keys, self._renderer = controls, keys, renderer
        self.is_typing = self.has_popup = self.closes_popup = False

    def lay_out(self, top: int, width: float, scale: float) -> None:
        """Fill the present window, which starts `top` pixels down and is `width` points wide."""
        self._top, self._places, self._scale = top, layout.bar_places(width), scale
        self.is_typing = self.has_popup = False
        controls, is_paused = self._controls, self._controls.simulation.figures.paused
        for name, (key, hint) in BUTTONS.items():
            title = "Pause" if name == "play" and not is_paused else name.title()
            is_on = name == controls.tool or (name == "help" and controls.shows_help)
            if self._button(name, title, hint, is_on):
                self._keys.press(key)
        self._speed()
        if controls.asks_for_generation:
            controls.asks_for_generation = False
            imgui.set_keyboard_focus_here()
        self._field("generation", "", "Go to...", "Type a generation, or +100 or -100 (g)", controls.go_to)
        rule = str(controls.universe.rule)
        self._field("rule", rule, "Rule", "Type a rule, such as B36/S23 or HighLife", controls.change_rule)
        columns = min(_MOST_COLUMNS, int(width - _PICKER_EDGES) // _PICKER_COLUMN)
        picker = columns * _PICKER_COLUMN + _PICKER_EDGES, partial(self._patterns, columns)
        self._popup("theme", "The colours (b)", _THEMES_WIDTH, self._themes)
        self._popup("patterns", "Pick one, and click to place it", *picker)
        self._popup("edit", "Undo, the clipboard, and saving", _MENU_WIDTH, self._edit_menu)
        self.closes_popup = False

    def _go_to_place(self, name: str) -> float:
        x, y, width = (round(each * self._scale) for each in self._places[name])
        imgui.set_cursor_pos((x, y))
        imgui.set_next_item_width(width)
        return width

    def _button(self, name: str, title: str, hint: str, is_on: bool = False) -> bool:
        colour = imgui.get_style().colors[imgui.Col.BUTTON_ACTIVE]
        for each in (imgui.Col.BUTTON, imgui.Col.BUTTON_HOVERED) * is_on:
            imgui.push_style_color(each, colour)
        is_pressed = imgui.button(f"{title}###{name}", (self._go_to_place(name), 0))
        imgui.pop_style_color(2 * is_on)
        self._hint(hint)
        return is_pressed

    def _hint(self, text: str, is_in_bar: bool = True) -> None:
        """Explain the last control, above it. For the bar, that is where it hides no other."""
        if imgui.is_item_hovered() and not imgui.is_item_active():
            width, height = (each + 3 * layout.PADDING * self._scale for each in imgui.calc_text_size(text))
            self._open_above(width, self._top if is_in_bar else max(height, imgui.get_item_rect_min()[1]))
            imgui.set_tooltip(text)

    def _open_above(self, width: float, y: float) -> None:
        x = max(0, min(imgui.get_item_rect_min()[0], imgui.get_io().display_size[0] - width))
        imgui.set_next_window_pos((x, y - layout.GAP * self._scale), pivot=(0, 1))

    def _speed(self) -> None:
        simulation = self._controls.simulation
        pace = simulation.figures.pace
        width, (x, y) = self._go_to_place("speed"), imgui.get_cursor_screen_pos()
        # It is drawn as a level, since a knob would lie under the words.
        for share, colour in (
            (1, imgui.Col.FRAME_BG),
            ((nearest_pace(pace) + 1) / len(PACES), imgui.Col.HEADER),
        ):
            end = x + share * width, y + imgui.get_frame_height()
            rounding = imgui.get_style().frame_rounding
            imgui.get_window_draw_list().add_rect_filled((x, y), end, imgui.get_color_u32(colour), rounding)
        for colour in _PARTS_OF_A_SLIDER:
            imgui.push_style_color(colour, 0)
        flags = imgui.SliderFlags.NO_INPUT
        has_moved, index = imgui.slider_int(
            "##speed", nearest_pace(pace), 0, len(PACES) - 1, str(pace), flags
        )
        imgui.pop_style_color(len(_PARTS_OF_A_SLIDER))
        if has_moved:
            simulation.command(partial(simulation.set_pace, PACES[index]))
        self._hint("The speed (+ and -)")

    def _field(self, name: str, text: str, prompt: str, hint: str, take: Callable[[str], None]) -> None:
        self._go_to_place(name)
        is_entered, typed = imgui.input_text_with_hint(f"##{name}", prompt, text, _ON_ENTER)
        self.is_typing |= imgui.is_item_active()
        if is_entered and typed.strip():
            take(typed)
        self._hint(hint)

    def _popup(self, name: str, hint: str, width: int, fill: Callable[[], None]) -> None:
        if self._button(name, name.title(), hint, imgui.is_popup_open(name)):
            imgui.open_popup(name)
        if imgui.is_popup_open(name):
            self._open_above(width * self._scale, self._top)
            largest = imgui.get_io().display_size[0], self._top - 2 * layout.GAP * self._scale
            imgui.set_next_window_size_constraints((0, 0), largest)
        if imgui.begin_popup(name):
            self.has_popup = True
            fill()
            if self.closes_popup:
                imgui.close_current_popup()
            imgui.end_popup()

    def _themes(self) -> None:
        for theme in THEMES:
            if imgui.selectable(theme.name.title(), theme is self._controls.theme)[0]:
                self._controls.theme = theme

    def _edit_menu(self) -> None:
        for number, group in enumerate(EDIT_MENU):
            if number:
                imgui.separator()
            for title, label, key in group:
                if imgui.menu_item(title, label, enabled=self._controls.can(key))[0]:
                    self._keys.press(key)

    def _patterns(self, columns: int) -> None:
        scale, drawing = self._scale, imgui.get_window_draw_list()
        size = _PATTERN_WIDTH * scale, (_THUMBNAIL + layout.LINE + layout.GAP) * scale
        for number, (name, entry) in enumerate(CATALOGUE.items()):
            if number % columns:
                imgui.same_line()
            x, y = imgui.get_cursor_screen_pos()
            if imgui.selectable(f"##{name}", size=size)[0]:
                self._controls.pick_up(name)
            self._hint(entry.description, is_in_bar=False)
            pixels = thumbnail(name, self._controls.theme, round(_THUMBNAIL * scale))
            left, top = round(x + (size[0] - len(pixels)) / 2), round(y + 2 * scale)
            drawing.add_image(
                self._renderer.texture_of(pixels), (left, top), (left + len(pixels), top + len(pixels))
            )
            place = round(x + (size[0] - imgui.calc_text_size(name)[0]) / 2), top + len(pixels) + 2 * scale
            drawing.add_text(place, imgui.get_color_u32(imgui.Col.TEXT), name)
