"""The kernels compile for every GPU, and are fast on paper."""

import math
from dataclasses import replace

import pytest

from bench import sass, sass_larger
from bench.peers.kernels import kernel_source
from bench.suites import larger
from bench.timing import limits, scope
from gpulife.backends.cuda.layout import KERNEL_FILES
from gpulife.backends.cuda.planning.larger_plan import Sums
from gpulife.backends.cuda.planning.march_plan import SHAPES, March, shapes_for, variants
from gpulife.backends.cuda.planning.planner import ranked
from gpulife.backends.cuda.planning.problem import INSTRUCTIONS_TO_COUNT_A_WORD, Problem
from gpulife.backends.cuda.planning.tile_plan import ROWS, Tiling, rows_for
from gpulife.backends.cuda.rendering import TRIALS
from gpulife.backends.cuda.sources import (
    arena_source,
    batch_source,
    drawing_source,
    helper_source,
    plane_source,
    seeds_source,
    stepping_source,
)
from gpulife.cells.topology import Grid
from gpulife.rules.parsing import parse_rule
from gpulife.rules.rule import LIFE
from tests import strategies as some

ARCHITECTURES = (75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121)
TORUS = sass.LARGE_GRIDS["torus"]
DEAREST_RULE = parse_rule(scope.DEAREST_RULE)


@pytest.fixture(autouse=True)
def tools():
    try:
        sass.nvrtc(), sass.nvdisasm()
    except sass.MissingError as error:
        pytest.skip(str(error))


@pytest.mark.slow
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_every_kernel_compiles_without_warnings_or_spills(architecture):
    sources = [helper_source(file, words) for file in set(KERNEL_FILES.values()) for words in (2, 4)]
    sources += [
        helper_source("table", 2),
        *(helper_source("halo", words) for words in (2, 4)),
        plane_source(LIFE.by_parity),
        seeds_source(),
        arena_source(LIFE.by_parity),
        batch_source(LIFE.by_parity, Grid(64, 64, "torus")),
        batch_source(LIFE.by_parity, Grid(20, 50, "dead")),
        batch_source(LIFE.by_parity, Grid(100, 70, "dead"), takes_boards=True),
        *(drawing_source(name, words) for name in (*TRIALS, "count_blocks") for words in (2, 4)),
        stepping_source(LIFE.by_parity, March(4, 8), TORUS),
        stepping_source(LIFE.by_parity, March(4, 8, async_loads=True), TORUS),
        stepping_source(LIFE.by_parity, March(2, 12, async_loads=True, short_loop=True), TORUS),
        stepping_source(LIFE.by_parity, March(4, 6, short_loop=True), TORUS),
        stepping_source(LIFE.by_parity, March(4, 6, counts=True), Grid(1001, 1001, "dead")),
        stepping_source(LIFE.by_parity, Tiling(ROWS[-1], 8, 32, counts=True), Grid(1001, 1001, "dead")),
        stepping_source(LIFE.by_parity, March(2, 16), Grid(1001, 1001, "dead")),
        stepping_source(DEAREST_RULE.by_parity, March(4, 1), Grid(1002, 1001, "dead")),
        stepping_source(DEAREST_RULE.by_parity, Tiling(ROWS[-1], 8, 32), Grid(1001, 1001, "dead")),
        stepping_source(parse_rule("Bosco").by_parity, Sums(4), Grid(1001, 1001, "torus")),
        stepping_source(parse_rule("R7,C5,S9-30,B20,NC").by_parity, Sums(2), Grid(1001, 1001, "dead")),
    ]
    for source in sources:
        compiled = sass.compile_for(source, architecture)
        assert compiled.cubin.startswith(b"\x7fELF")
        assert compiled.local_bytes == 0


def test_the_hot_loop_for_life_is_within_budget():
    shape = ranked(Problem(TORUS, sass.H100, 8))[0]
    compiled, loop = sass.measure(shape, TORUS)
    assert compiled.local_bytes == 0
    assert loop.instructions["LOP3"] == 8 * 4 * shape.words * shape.depth
    assert 8 * 32 / 31 < loop.alu_per_word <= 9.2
    assert sass.alu_per_word_of_grid(TORUS, sass.H100) <= 9.5


@pytest.mark.parametrize(
    ("short_loop", "largest"), [pytest.param(False, 20 << 10, marks=pytest.mark.slow), (True, 12 << 10)]
)
def test_the_variants_hot_loops_are_within_budget(short_loop, largest):
    march = March(4, 8, async_loads=True, short_loop=short_loop)
    compiled, loop = sass.measure(march, TORUS)
    assert compiled.local_bytes == 0
    assert (loop.instructions["LDGSTS"], loop.instructions["LDG"]) == (march.turn_rows, 0)
    assert 8 * 32 / 31 < loop.alu_per_word <= 9.2
    assert loop.size <= largest
    assert sass.load_distance(compiled, march) == pytest.approx(march.load_distance(), abs=0.1)


@pytest.mark.parametrize(
    "shape", [SHAPES[0], *(pytest.param(shape, marks=pytest.mark.slow) for shape in SHAPES[1:])], ids=str
)
def test_the_model_s_load_distance_is_the_disassembly_s(shape):
    march = March(*shape)
    distance = sass.load_distance(sass.measure(march, TORUS)[0], march)
    assert distance == pytest.approx(march.load_distance(), abs=0.1)


def test_counting_is_within_budget():
    (compiled, counting), (_, bare) = (sass.measure(March(4, 4, counts=on), TORUS) for on in (True, False))
    assert compiled.local_bytes == 0
    assert counting.instructions["POPC"] == 3 * 4 * 4
    assert 4 * (counting.alu_per_word - bare.alu_per_word) <= 1.1 * INSTRUCTIONS_TO_COUNT_A_WORD


@pytest.mark.slow
@pytest.mark.parametrize(
    "spelling",
    ["B3/S23", scope.DEAREST_RULE, "B013568/S01", scope.ISOTROPIC_RULES[1], scope.RANDOM_MAP_RULE],
    ids=lambda value: value[:16],
)
def test_no_variant_or_counting_kernel_on_offer_spills(spelling):
    rule, grid = parse_rule(spelling), Grid(65537, 65536, "dead")
    work = Problem.of(grid, sass.H100, rule)
    choices = {Tiling(rows_for(work)[-1], 8, 32, counts=True)}
    choices |= {*variants(replace(work, gpu=replace(sass.H100, architecture=75)))}
    for words, depth in dict(sorted(shapes_for(work))).items():  # the deepest of each layout
        choices |= {March(words, depth, async_loads=True, short_loop=is_short) for is_short in (False, True)}
        endings = [March(words, depth).counting(work, count + 1)[-1] for count in range(depth)]
        choices.add(max(endings, key=lambda march: march.depth))
    for choice in choices:
        assert sass.compile_for(stepping_source(rule.by_parity, choice, grid), 90).local_bytes == 0, choice


@pytest.mark.parametrize("width", [65537, 65538, 65539, 65600, 65663])
@pytest.mark.parametrize("edges", ["torus", "dead"])
@pytest.mark.slow
def test_dead_edges_and_ragged_widths_cost_little(width, edges):
    cost = sass.alu_per_word_of_grid(Grid(width, 65536, edges), sass.H100)
    assert cost <= 1.1 * sass.alu_per_word_of_grid(TORUS, sass.H100)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rule", "shape"),
    [
        (rule, shape)
        for rule in (LIFE, DEAREST_RULE)
        for shape in shapes_for(Problem.of(TORUS, sass.H100, rule))
    ],
    ids=str,
)
def test_no_shape_on_offer_spills(rule, shape):
    torus, dead = (
        sass.measure(March(*shape), sass.LARGE_GRIDS[name], rule) for name in ("torus", "dead edges")
    )
    assert torus[0].local_bytes == dead[0].local_bytes == 0
    assert dead[1].alu_per_word <= 1.1 * torus[1].alu_per_word


@pytest.mark.parametrize(
    ("spelling", "share"),
    [
        *((rule, 1 / 4) for rule in ("B2/S013V", "B013568/S01", *scope.ISOTROPIC_RULES, "B03-a/S1c23")),
        (scope.RANDOM_MAP_RULE, 1 / 10),
        (some.random_rule("MAP", seed=2), 1 / 10),
    ],
    ids=lambda value: str(value)[:16],
)
@pytest.mark.slow
def test_other_families_of_rules_do_not_spill_and_keep_their_share_of_life_s_rate(spelling, share):
    rule, grid = parse_rule(spelling), Grid(65537, 65536, "dead")
    work = Problem.of(grid, sass.H100, rule)
    compiled, loop = sass.measure(March(*max(shapes_for(work), key=math.prod)), grid, rule)
    tiles = sass.compile_for(stepping_source(rule.by_parity, Tiling(rows_for(work)[-1], 8, 32), grid), 90)
    plane = sass.compile_for(plane_source(rule.by_parity), 90)
    assert compiled.local_bytes == tiles.local_bytes == plane.local_bytes == 0
    assert share * loop.alu_per_word <= sass.measure(March(4, 8), TORUS)[1].alu_per_word


@pytest.mark.slow
@pytest.mark.parametrize(("radius", "shape"), [(5, "M"), (16, "M"), (5, "N"), (16, "C")])
def test_larger_than_life_is_within_budget(radius, shape):
    compiled, alu, planned, rate = sass_larger.predict(parse_rule(larger.rule_of(radius, shape)))
    assert compiled.local_bytes == 0
    assert planned == pytest.approx(alu, rel=0.15)
    assert rate >= larger.H100_RATE


def test_the_plane_s_hot_loop_is_within_budget():
    compiled, loop = sass.measure_plane()
    assert compiled.local_bytes == 0
    assert 8 * 16 / 9 < loop.alu_per_word <= 19


def test_a_small_soup_s_generation_is_within_budget():
    compiled, loop = sass.measure_batch()
    assert compiled.local_bytes == 0
    assert 8 < loop.alu_per_word <= 21


def test_a_pass_over_an_arena_s_tile_is_within_budget():
    compiled, loop = sass.measure_arena()
    assert compiled.local_bytes == 0
    assert 4 * 8 < loop.instructions.total() <= 140


@pytest.mark.parametrize("rows", ROWS)
@pytest.mark.slow
def test_tiles_spend_little_beside_their_gates(rows):
    compiled, loop = sass.measure(Tiling(rows, 8, 32), TORUS)
    assert compiled.local_bytes == 0
    assert loop.instructions["BAR"] == 1
    assert 9 <= loop.alu_per_word <= 9 + 4 / rows


@pytest.mark.parametrize("architecture", [75, 90, 120])
def test_the_benchmarks_kernels_compile_and_its_gates_are_all_there(architecture):
    for name in ("bytes", "packed"):
        assert sass.compile_for(kernel_source(name), architecture).local_bytes == 0
    listing = sass.disassemble(sass.compile_for(limits.gpu_source(), architecture))
    assert 0 <= listing.count("LOP3") - limits.CHAINS * limits.ROUNDS <= 4
