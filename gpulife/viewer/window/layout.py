"""Where the bar and the status line go, below the picture. Sizes are in points."""

from functools import lru_cache

from gpulife.render.camera import Pair

FONT, ITEM_HEIGHT, GAP, PADDING, LINE = 17, 24, 4, 8, 20

# The bar's controls and their widths. A narrow window breaks it between groups.
_GROUPS = (
    {"reset": 52, "back": 48, "play": 58, "step": 48},
    {"speed": 150, "generation": 104},
    {"pan": 44, "draw": 48, "select": 54},
    {"rule": 140, "theme": 58},
    {"patterns": 72, "edit": 44, "help": 48},
)
_BETWEEN_GROUPS = 16
_NARROWEST_BAR, _ONE_LINE_FROM = 280, 800


@lru_cache(maxsize=4)
def bar_places(width: float) -> dict[str, tuple[int, int, int]]:
    """Return each control's x, y and width, in a window so many points wide."""
    places, x, y = dict[str, tuple[int, int, int]](), PADDING, PADDING - 2
    for group in _GROUPS if width >= _NARROWEST_BAR else ():
        if x + sum(group.values()) + GAP * len(group) > width:
            x, y = PADDING, y + ITEM_HEIGHT + GAP
        for name, length in group.items():
            places[name], x = (x, y, length), x + length + GAP
        x += _BETWEEN_GROUPS - GAP
    return places


def bar_height(width: float) -> int:
    return max((y + ITEM_HEIGHT + GAP for _, y, _ in bar_places(width).values()), default=0)


def status_lines(width: float) -> int:
    return 1 if width >= _ONE_LINE_FROM else 2


def height_below(width: float, has_bar: bool = True, has_status: bool = True) -> int:
    return bar_height(width) * has_bar + (LINE * status_lines(width) + GAP) * has_status


def window_for(picture: Pair) -> Pair:
    return picture[0], picture[1] + height_below(picture[0])
