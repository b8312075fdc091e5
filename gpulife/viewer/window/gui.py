"""All that the window draws besides the cells: overlays, the bar, the status line, messages and the help."""

import time

from slimgui import imgui

from gpulife.cells.geometry import Box
from gpulife.render.camera import Pair
from gpulife.viewer.controls import Controls
from gpulife.viewer.keys import Keys
from gpulife.viewer.overlays import Overlay
from gpulife.viewer.status import HINT, Rows
from gpulife.viewer.window import layout, style
from gpulife.viewer.window.bar import Bar
from gpulife.viewer.window.gui_renderer import GuiRenderer

_FIXED = imgui.WindowFlags.NO_TITLE_BAR | imgui.WindowFlags.NO_RESIZE | imgui.WindowFlags.NO_MOVE
_FIXED |= imgui.WindowFlags.NO_NAV | imgui.WindowFlags.NO_FOCUS_ON_APPEARING
_BETWEEN_FIELDS, _HELP_COLUMN, _HELP_LABEL, _MOST_HELP_COLUMNS = 22, 296, 116, 3
_MOST_STATES, _NOWHERE = 12, Box(0, 0, 0, 0)


class Gui:
    def __init__(self, controls: Controls, keys: Keys) -> None:
        self._controls, self._keys, self._context = controls, keys, imgui.create_context()
        self.io = io = imgui.get_io()
        io.ini_filename, io.config_input_text_cursor_blink = None, False
        style.load_font()
        self._renderer = GuiRenderer()
        self.bar = Bar(controls, keys, self._renderer)
        self._styled: object = None
        self._laid_out_at = time.perf_counter()
        self.list_of_states = _NOWHERE  # in pixels

    def close(self) -> None:
        self._renderer.close()
        imgui.destroy_context(self._context)

    def picture_size(self, window: Pair, scale: float) -> Pair:
        below = layout.height_below(window[0] / scale, self._shows_bar, self._controls.shows_status)
        return window[0], max(1, window[1] - round(below * scale))

    @property
    def _shows_bar(self) -> bool:
        return self._controls.shows_bar or self._controls.asks_for_generation or self.bar.is_typing

    def lay_out(self, window: Pair, scale: float, overlays: list[Overlay], status: Rows) -> None:
        """Take the events so far, act on them, and list what is to be drawn."""
        controls, now = self._controls, time.perf_counter()
        self._window, self._scale, self._top = window, scale, self.picture_size(window, scale)[1]
        if self._styled != (controls.theme, scale):
            self._styled = controls.theme, scale
            style.apply(controls.theme, scale)
        self.io.display_size, self.io.delta_time = window, max(now - self._laid_out_at, 1e-6)
        self._laid_out_at = now
        self._renderer.begin_layout()
        imgui.new_frame()
        self._overlays(overlays)
        self._below(status)
        self.list_of_states = _NOWHERE
        if self._shows_bar and controls.state_colours:
            self._states()
        if message := controls.message:
            self._message(message)
        if controls.shows_help:
            self._help()
        imgui.render()
        self._renderer.update_font(imgui.get_draw_data())

    def draw(self) -> None:
        self._renderer.draw(imgui.get_draw_data(), self._window)

    def _overlays(self, overlays: list[Overlay]) -> None:
        drawing = imgui.get_background_draw_list()
        drawing.push_clip_rect((0, 0), (self._window[0], self._top))
        for box, pixels, outline in overlays:
            drawing.add_image(self._renderer.texture_of(pixels), *_corners(box))
            if outline:
                drawing.add_rect(*_corners(box), imgui.get_color_u32(style.shade(outline)))
        drawing.pop_clip_rect()

    def _below(self, status: Rows) -> None:
        (width, height), scale = self._window, self._scale
        imgui.set_next_window_pos((0, self._top))
        imgui.set_next_window_size((width, max(1, height - self._top)))
        # The window has been cleared to the same colour.
        imgui.begin(
            "below",
            flags=_FIXED
            | imgui.WindowFlags.NO_BACKGROUND
            | imgui.WindowFlags.NO_SCROLLBAR
            | imgui.WindowFlags.NO_SCROLL_WITH_MOUSE,
        )
        imgui.get_window_draw_list().push_clip_rect_full_screen()
        if bar_height := layout.bar_height(width / scale) * self._shows_bar:
            self.bar.lay_out(self._top, width / scale, scale)
        else:
            self._controls.asks_for_generation = self.bar.is_typing = self.bar.has_popup = False
        if self._controls.shows_status:
            self._status(status, self._top + round((bar_height + 2) * scale), with_hint=not bar_height)
        imgui.get_window_draw_list().pop_clip_rect()
        imgui.end()

    def _status(self, rows: Rows, y: int, with_hint: bool) -> None:
        (world, view), scale, drawing = rows, self._scale, imgui.get_window_draw_list()
        gap, margin = _BETWEEN_FIELDS * scale, (layout.PADDING + 2) * scale

        def write(fields: tuple[str, ...], x: float, y: float, colour: imgui.Col) -> float:
            for field in fields:
                drawing.add_text((round(x), round(y)), imgui.get_color_u32(colour), field)
                x += imgui.calc_text_size(field)[0] + gap
            return x

        view, end = (*view, HINT) if with_hint else view, write(world, margin, y, imgui.Col.TEXT)
        if layout.status_lines(self._window[0] / scale) > 1:
            write(view, margin, y + layout.LINE * scale, imgui.Col.TEXT_DISABLED)
        else:
            x = self._window[0] - margin + gap
            for field in reversed(view):  # as many as fit
                if (x := x - gap - imgui.calc_text_size(field)[0]) >= end:
                    write((field,), x, y, imgui.Col.TEXT_DISABLED)

    def _message(self, message: str) -> None:
        drawing, inset = imgui.get_background_draw_list(), layout.PADDING * self._scale
        widest = max(1, self._window[0] - 5 * inset)
        width, height = imgui.calc_text_size(message, wrap_width=widest)
        low = inset, round(self._top - height - 2.5 * inset)
        high = round(width + 4 * inset), self._top - inset
        rounding = imgui.get_style().window_rounding
        drawing.add_rect_filled(low, high, imgui.get_color_u32(imgui.Col.POPUP_BG), rounding)
        drawing.add_rect(low, high, imgui.get_color_u32(imgui.Col.BORDER), rounding)
        place = round(2.5 * inset), round(low[1] + 0.75 * inset)
        colour = imgui.get_color_u32(imgui.Col.TEXT)
        drawing.add_text(imgui.get_font(), imgui.get_font_size(), place, colour, message, widest)

    def _states(self) -> None:
        """Offer the states to draw, down the picture's left side: all, or those near the chosen one."""
        controls, scale, colours = self._controls, self._scale, self._controls.state_colours
        inset, side = layout.PADDING * scale, layout.ITEM_HEIGHT * scale
        count = min(len(colours) - 1, _MOST_STATES, max(3, int(self._top / 2 // side)))
        first = min(max(1, controls.state - count // 2), len(colours) - count)
        imgui.set_next_window_pos((inset, inset))
        imgui.begin("states", flags=_FIXED | imgui.WindowFlags.ALWAYS_AUTO_RESIZE)
        imgui.text_disabled("Draw")
        for state in range(first, first + count):
            x, y = imgui.get_cursor_screen_pos()
            if imgui.selectable(
                f"##{state}", state == controls.state, size=(2.2 * side, layout.FONT * scale)
            )[0]:
                controls.take_state(state)
            drawing = imgui.get_window_draw_list()
            square = (x, y), (x + layout.FONT * scale, y + layout.FONT * scale)
            drawing.add_rect_filled(*square, imgui.get_color_u32(style.shade(colours[state])))
            drawing.add_rect(*square, imgui.get_color_u32(imgui.Col.BORDER))
            drawing.add_text((x + side, y), imgui.get_color_u32(imgui.Col.TEXT), str(state))
        if count < len(colours) - 1:
            imgui.text_disabled(f"of {len(colours) - 1}")
        self.list_of_states = Box(*map(round, (*imgui.get_window_pos(), *imgui.get_window_size())))
        imgui.end()

    def _help(self) -> None:
        scale, width = self._scale, self._window[0]
        columns = max(1, min(_MOST_HELP_COLUMNS, int((width / scale - 5 * layout.PADDING) // _HELP_COLUMN)))
        groups = list(self._keys.groups.items())
        imgui.set_next_window_pos((width // 2, self._top // 2), pivot=(0.5, 0.5))
        imgui.set_next_window_size_constraints((0, 0), (width, self._top))
        imgui.begin("help", flags=_FIXED | imgui.WindowFlags.ALWAYS_AUTO_RESIZE)
        for column in range(columns):
            if column:
                imgui.same_line((column * _HELP_COLUMN + 2 * layout.PADDING) * scale)
            imgui.begin_group()
            for task, bindings in groups[column::columns]:
                imgui.text_colored(style.shade(self._controls.theme.accent), task)
                for label, meaning, *_ in bindings:
                    imgui.text(label)
                    imgui.same_line(_HELP_LABEL * scale)
                    imgui.text_disabled(meaning)
                imgui.dummy((0, layout.GAP * scale))
            imgui.end_group()
        imgui.end()


def _corners(box: Box) -> tuple[Pair, Pair]:
    return (box.x, box.y), (box.x + box.width, box.y + box.height)
