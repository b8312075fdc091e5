"""The kernels for stacks of boards compile for every GPU, and are fast on paper."""

import numpy as np
import pytest

from bench import sass, sass_boards
from bench.sass_boards import BOARD, BYTES
from bench.timing import scope
from gpulife.backends.cuda.sources import large_boards_source, packing_source, small_boards_source
from gpulife.backends.cuda.stacks import Access
from gpulife.cells.elements import element_of
from gpulife.cells.topology import Grid
from gpulife.rules.parsing import parse_rule
from gpulife.rules.rule import LIFE
from tests.backends.cuda.test_compiled_code import ARCHITECTURES, tools  # noqa: F401


def access(dtype, vector, is_listed=False):
    return Access(element_of(np.dtype(dtype)), vector, is_listed)


def assert_compiles(source, architecture=90):
    compiled = sass.compile_for(source, architecture)
    assert compiled.cubin.startswith(b"\x7fELF")
    assert compiled.local_bytes == 0


@pytest.mark.slow
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_they_compile_without_warnings_or_spills(architecture):
    assert_compiles(small_boards_source(None, BOARD, BYTES), architecture)
    assert_compiles(large_boards_source(LIFE.by_parity, "dead"), architecture)
    assert_compiles(packing_source(BYTES), architecture)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("grid", "rule", "elements"),
    [
        (Grid(1, 1, "torus"), "B3/S23", access("bool", 1)),
        (Grid(25, 25, "dead"), "B013568/S01", access("float16", 2, is_listed=True)),
        (Grid(100, 100, "torus"), "B3/S23", access("float64", 16)),
        (Grid(4096, 31, "dead"), scope.RANDOM_MAP_RULE, access("float32", 16)),
    ],
    ids=lambda value: str(value)[:12],
)
def test_other_sizes_rules_and_elements_do_not_spill(grid, rule, elements):
    assert_compiles(small_boards_source(parse_rule(rule).by_parity, grid, elements))
    assert_compiles(packing_source(elements))


def test_one_generation_of_small_boards_is_predicted_to_wait_for_memory():
    compiled, kernel = sass_boards.one_generation()
    assert compiled.local_bytes == 0
    assert kernel.instructions["LDG"] == kernel.instructions["STG"] == 8  # of 16 bytes, for 128 cells
    assert kernel.all_per_word <= 190
    assert sass_boards.predicted_shares(kernel).overlapped >= 0.7


@pytest.mark.slow
@pytest.mark.parametrize(
    ("side", "rules", "budget"), [(32, LIFE.by_parity, 14), (256, None, 33), (4096, LIFE.by_parity, 12)]
)
def test_the_loop_of_generations_is_within_budget(side, rules, budget):
    compiled, loop = sass_boards.stepping(rules, Grid(side, side, "torus"))
    assert compiled.local_bytes == 0
    assert 8 < loop.alu_per_word <= budget
