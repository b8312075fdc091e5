"""Larger than Life rules for tests, and soups that stay alive under them."""

import numpy as np
from hypothesis import strategies as st

from gpulife.rules.larger import size_of
from tests.engines import world_on

BOSCO = "R5,C0,M1,S34..58,B34..45,NM"
# Any soup stays a soup under these. The first has four states, and the second a background that flashes.
LIVELY = f"R6,C4,S10-60,B{','.join(map(str, range(5, 100, 2)))},NC"
FLASHING = "R2,C0,S6-11,B0-3,9-12"


@st.composite
def gollys_rules(draw, ranges=st.integers(1, 9), shapes="MNC", states=st.sampled_from([0, 0, 2, 3, 6, 255])):  # noqa: B008
    """bgolly 3.3 runs these. Their intervals lie where a soup's counts do."""
    radius, shape, middle = draw(ranges), draw(st.sampled_from(shapes)), draw(st.integers(0, 1))
    size = size_of(radius, shape) - 1 + middle
    low, high = st.integers(max(1, size // 5), size // 2), st.integers(size // 2, size)
    counts = f"S{draw(low)}..{draw(high)},B{draw(low)}..{draw(high)}"
    return f"R{radius},C{draw(states)},M{middle},{counts},N{shape}"


@st.composite
def hrot_rules(draw, ranges=st.integers(1, 9), b0=st.booleans()):  # noqa: B008
    """These have lists of counts, and some have B0, with a background that flashes or stays alive."""
    radius, shape, has_b0 = draw(ranges), draw(st.sampled_from("MNC2")), draw(b0)
    size = size_of(radius, shape) - 1

    def listed(lowest):
        ends = sorted(draw(st.lists(st.integers(lowest, size), max_size=12)))
        return [f"{low}-{high}" for low, high in zip(ends[::2], ends[1::2], strict=False)]

    survivals = listed(0) + [f"{size}"] * draw(st.booleans())
    states = 0 if has_b0 else draw(st.sampled_from([0, 3, 4, 18]))
    return f"R{radius},C{states},S{','.join(survivals)},B{','.join(['0'] * has_b0 + listed(1))},N{shape}"


def uneven_soup(width, height, states=2, seed=0):
    """Its density changes from place to place, so that even a large neighbourhood meets many counts."""
    random = np.random.default_rng(seed)
    x, y = np.linspace(0, 7, width) + seed, np.linspace(0, 5, height)[:, None]
    cells = (random.random((height, width)) < 0.4 + 0.3 * np.sin(x) * np.cos(y)).astype(np.uint8)
    older = random.integers(0, states, cells.shape, np.uint8, endpoint=False)
    return np.where(random.random(cells.shape) < 0.1, older, cells)


def world_with(cells, engine, in_place=False, **arguments):
    world = world_on(engine, in_place, width=cells.shape[1], height=cells.shape[0], **arguments)
    world.place(cells, x=0, y=0)
    return world
