"""The look of the controls, from a theme."""

from importlib.resources import files

from slimgui import imgui

from gpulife.render.themes import Colour, Theme
from gpulife.viewer.window import layout

Shade = tuple[float, float, float, float]


def load_font() -> None:
    font = files("vispy.util.fonts") / "data" / "OpenSans-Regular.ttf"
    imgui.get_io().fonts.add_font_from_memory_ttf(font.read_bytes(), layout.FONT)


def shade(colour: Colour, towards: Colour = (0, 0, 0), share: float = 0) -> Shade:
    red, green, blue = (
        (ours + share * (theirs - ours)) / 255 for ours, theirs in zip(colour, towards, strict=True)
    )
    return red, green, blue, 1


def apply(theme: Theme, scale: float) -> None:
    style, margin, text, accent = imgui.get_style(), theme.margin, theme.text, theme.accent
    for names, colour in {
        "TEXT INPUT_TEXT_CURSOR": shade(text),
        "TEXT_DISABLED": shade(text, margin, 0.35),
        "WINDOW_BG POPUP_BG SCROLLBAR_BG": shade(margin),
        "BORDER SEPARATOR SCROLLBAR_GRAB": shade(margin, text, 0.25),
        "BUTTON": shade(margin, text, 0.12),
        "FRAME_BG": shade(theme.ramp[0]),
        "BUTTON_HOVERED FRAME_BG_HOVERED HEADER_HOVERED": shade(margin, text, 0.22),
        "BUTTON_ACTIVE HEADER HEADER_ACTIVE TEXT_SELECTED_BG": shade(margin, accent, 0.35),
        "FRAME_BG_ACTIVE": shade(margin, text, 0.12),
        "NAV_CURSOR": shade(accent),
    }.items():
        for name in names.split():
            style.colors[imgui.Col[name]] = colour
    style.font_scale_main = scale
    style.window_padding = (1.5 * layout.PADDING * scale, layout.PADDING * scale)
    style.frame_padding = (6 * scale, (layout.ITEM_HEIGHT - layout.FONT) / 2 * scale)
    style.item_spacing = (layout.PADDING * scale, layout.GAP * scale)
    style.window_rounding = style.popup_rounding = 6 * scale
    style.frame_rounding = 4 * scale
    style.window_min_size = (1, 1)
