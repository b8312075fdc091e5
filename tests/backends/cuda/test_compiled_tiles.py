"""The kernels for a grid's tiles, and those that count and draw the plane, compile and are fast on paper."""

import pytest

from bench import sass, sass_tiles
from bench.timing import scope
from gpulife.backends.cuda.sources import grid_tiles_source, plane_cells_source, waking_source
from gpulife.cells.topology import Grid
from gpulife.rules.parsing import parse_rule
from gpulife.rules.rule import LIFE
from tests.backends.cuda.test_compiled_code import ARCHITECTURES, tools  # noqa: F401


@pytest.mark.slow
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_they_compile_without_warnings_or_spills(architecture):
    sources = [plane_cells_source("plane_stats"), plane_cells_source("plane_render")]
    for words in (2, 4):
        sources.append(waking_source(words))
        sources += [
            grid_tiles_source(LIFE.by_parity, Grid(9, 9, edges), words) for edges in ("torus", "dead")
        ]
    for source in sources:
        compiled = sass.compile_for(source, architecture)
        assert compiled.cubin.startswith(b"\x7fELF")
        assert compiled.local_bytes == 0


@pytest.mark.parametrize(
    ("words", "edges", "budget"),
    [
        (4, "torus", 16),
        pytest.param(4, "dead", 18, marks=pytest.mark.slow),
        pytest.param(2, "torus", 17, marks=pytest.mark.slow),
        pytest.param(2, "dead", 19, marks=pytest.mark.slow),
    ],
)
def test_the_hot_loop_of_a_grid_s_tiles_is_within_budget(words, edges, budget):
    compiled, loop = sass_tiles.measure_grid_tiles(words, edges)
    assert compiled.local_bytes == 0
    assert 8 * 16 / 9 < loop.alu_per_word <= budget


@pytest.mark.slow
@pytest.mark.parametrize(
    "rule",
    [scope.DEAREST_RULE, *scope.ISOTROPIC_RULES, "B03-a/S1c23", scope.RANDOM_MAP_RULE],
    ids=lambda rule: rule[:16],
)
@pytest.mark.parametrize("edges", ["torus", "dead"])
def test_a_grid_s_tiles_do_not_spill_under_other_rules(rule, edges):
    source = grid_tiles_source(parse_rule(rule).by_parity, Grid(9, 9, edges), 4)
    assert sass.compile_for(source, 90).local_bytes == 0


@pytest.mark.parametrize(
    ("job", "budget"), [("counting", 25), ("hashing", 18), ("drawing cells", 17), ("drawing blocks", 14)]
)
def test_the_plane_s_rows_are_read_within_budget(job, budget):
    compiled, per_row = sass_tiles.measure_reading(job)
    assert compiled.local_bytes == 0
    assert 4 < per_row <= budget
