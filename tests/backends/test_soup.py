"""The soup's definition, spelled out again a cell at a time."""

import numpy as np
import pytest
from hypothesis import given

from tests import strategies as some
from tests.engines import world_on


def splitmix64(seed, index):
    z = (seed + index * 0x9E3779B97F4A7C15) % 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return z ^ z >> 31


def is_alive(seed, density, x, y):
    row_key = splitmix64(splitmix64(seed, 1), y + 1)
    digits = [splitmix64(row_key, 32 * (x // 64) + digit + 1) >> x % 64 & 1 for digit in range(32)]
    return int("".join(map(str, digits)), 2) < round(density * 2**32)


def soup(width, height, density, seed):
    world = world_on("numpy", width=width, height=height)
    world.randomize(density, seed)
    return world.to_numpy()


@given(some.seeds, some.densities)
def test_soup_follows_its_definition(seed, density):
    expected = [[is_alive(seed, density, x, y) for x in range(131)] for y in range(2)]
    np.testing.assert_array_equal(soup(131, 2, density, seed), expected)


@pytest.mark.parametrize("density", [0.001, 0.3, 0.5, 0.97])
def test_cells_are_independent_at_the_density_asked_for(density):
    cells = soup(1000, 1000, density, seed=1)
    others = [np.roll(cells, shift, (0, 1)) for shift in ((0, 1), (1, 0), (0, 64))] + [
        soup(1000, 1000, density, 2)
    ]
    for sample, share in [(cells, density), *((cells & other, density**2) for other in others)]:
        assert abs(sample.mean() - share) < 6 * (share * (1 - share) / sample.size) ** 0.5
