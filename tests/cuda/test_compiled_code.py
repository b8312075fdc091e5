"""The kernels compile for every card, and are fast on paper."""

import pytest

from bench import sass
from gpulife.engines.cuda.layout import KERNEL_FILES
from gpulife.engines.cuda.planner import Planner, Shape
from gpulife.engines.cuda.sources import helper_source, march_source
from gpulife.geometry import Grid
from gpulife.rules.circuit import circuit_for
from gpulife.rules.rule import LIFE, parse_rule

ARCHITECTURES = (75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121)
TORUS = sass.LARGE_GRIDS["torus"]
DEAREST_RULE = parse_rule("B1368/S013568")


@pytest.fixture(autouse=True)
def tools():
    try:
        sass.nvrtc(), sass.nvdisasm()
    except sass.MissingToolError as error:
        pytest.skip(str(error))


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_every_kernel_compiles_without_warnings_or_spills(architecture):
    sources = [helper_source(file, words) for file in set(KERNEL_FILES.values()) for words in (2, 4)]
    sources += [
        march_source(circuit_for(LIFE), Shape(4, 8), TORUS),
        march_source(circuit_for(LIFE), Shape(2, 16), Grid(1001, 1001, "dead")),
        march_source(circuit_for(DEAREST_RULE), Shape(4, 1), Grid(1002, 1001, "dead")),
    ]
    for source in sources:
        compiled = sass.compile_for(source, architecture)
        assert compiled.cubin.startswith(b"\x7fELF")
        assert compiled.local_bytes == 0


def test_the_hot_loop_for_life_is_within_budget():
    shape = Planner(TORUS, sass.H100, 8).ranked()[0].shape
    compiled, loop = sass.measure(shape, TORUS)
    assert compiled.local_bytes == 0
    assert loop.instructions["LOP3"] == 8 * 4 * shape.words * shape.depth
    assert 8 * 32 / 31 < loop.alu_per_word <= 9.2
    assert sass.alu_per_word_of_grid(TORUS, sass.H100) <= 9.5


@pytest.mark.parametrize("width", [65537, 65538, 65539, 65600, 65663])
@pytest.mark.parametrize("edges", ["torus", "dead"])
def test_dead_edges_and_ragged_widths_cost_little(width, edges):
    cost = sass.alu_per_word_of_grid(Grid(width, 65536, edges), sass.H100)
    assert cost <= 1.1 * sass.alu_per_word_of_grid(TORUS, sass.H100)


@pytest.mark.parametrize(
    ("rule", "shape"),
    [
        (rule, shape)
        for rule in (LIFE, DEAREST_RULE)
        for shape in Planner(TORUS, sass.H100, circuit_for(rule).gates_per_word).shapes
    ],
    ids=str,
)
def test_no_shape_on_offer_spills(rule, shape):
    torus, dead = (sass.measure(shape, sass.LARGE_GRIDS[name], rule) for name in ("torus", "dead edges"))
    assert torus[0].local_bytes == dead[0].local_bytes == 0
    assert dead[1].alu_per_word <= 1.1 * torus[1].alu_per_word
