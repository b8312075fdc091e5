"""The kernels for many states compile for every GPU, and are fast on paper."""

import pytest

from bench import sass, sass_states
from bench.sass_tiles import innermost_loop
from bench.timing import scope
from gpulife.backends.cuda.planning import walk_plan
from gpulife.backends.cuda.planning.march_plan import March, shapes_for, variants
from gpulife.backends.cuda.planning.problem import Problem
from gpulife.backends.cuda.planning.tile_plan import Tiling, rows_for
from gpulife.backends.cuda.planning.walk_plan import TURN_ROWS, Walk
from gpulife.backends.cuda.sources import states_source, stepping_source
from gpulife.cells.topology import Grid
from gpulife.rules.parsing import parse_rule
from gpulife.rules.rule import GenerationsRule
from tests.backends.cuda.test_compiled_code import ARCHITECTURES, TORUS, tools  # noqa: F401
from tests.backends.cuda.test_states import HISTORY, WIREWORLD, random_tree

DEAD = Grid(65537, 65536, "dead")


def spilled(rule, choice, architecture=90):
    return sass.compile_for(stepping_source(rule.by_parity, choice, DEAD), architecture).local_bytes


@pytest.mark.slow
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_every_kernel_compiles_without_warnings_or_spills(architecture):
    assert sass.compile_for(states_source(2, 3), architecture).local_bytes == 0
    for choice in (March(2, 2, async_loads=architecture >= 80), Tiling(2, 8, 8)):
        assert spilled(WIREWORLD, choice, architecture) == 0
    assert spilled(HISTORY, Walk(24, 8), architecture) == 0


def test_brian_s_brain_is_within_budget():
    choice, compiled, loop, ceiling, modelled = sass_states.predict(parse_rule("/2/3"), TORUS)
    assert compiled.local_bytes == 0
    assert 8 * 32 / 31 < loop.alu_per_word <= 10.5
    assert 20e12 <= modelled < ceiling
    assert sass.load_distance(compiled, choice, layers=2) == pytest.approx(choice.load_distance(2), abs=0.15)


@pytest.mark.slow
@pytest.mark.parametrize(("spelling", "budget"), [("WireWorld", 12.3), ("345/2/256", 37)])
def test_more_layers_are_within_budget(spelling, budget):
    _, compiled, loop, ceiling, modelled = sass_states.predict(parse_rule(spelling), TORUS)
    assert compiled.local_bytes == 0
    assert loop.alu_per_word <= budget
    assert ceiling / 2 < modelled < ceiling


@pytest.mark.slow
@pytest.mark.parametrize(
    ("spelling", "count"),
    [
        *((scope.DEAREST_RULE, count) for count in (3, 5, 9, 17, 33, 65, 129, 256)),  # each number of layers
        (scope.ISOTROPIC_RULES[1], 65),
        (scope.RANDOM_MAP_RULE, 256),
    ],
    ids=lambda value: str(value)[:16],
)
def test_the_largest_shapes_on_offer_do_not_spill(spelling, count):
    work = Problem.of(DEAD, sass.H100, rule := GenerationsRule(parse_rule(spelling), count))
    choices = [March(*max(shapes_for(work))), Tiling(rows_for(work)[-1], 8, 32)]
    for choice in choices + variants(work) * (count in (3, 9)):  # those come nearest to the limit
        assert spilled(rule, choice) == 0, choice


@pytest.mark.slow
@pytest.mark.parametrize("rule", [random_tree(8, 4), HISTORY, random_tree(256)], ids=str)
def test_a_walk_has_the_instructions_that_the_model_counts(rule):
    compiled, loop = sass.measure(Walk(24, 8), TORUS, rule)
    assert compiled.local_bytes == 0
    assert loop.instructions["LDG"] == TURN_ROWS * walk_plan.LANE_CELLS * len(rule.tree.lookups)
    assert loop.instructions.total() / TURN_ROWS <= 1.1 * walk_plan.instructions_to_step_a_row(
        rule.tree.shape
    )
    unpacking = innermost_loop(compiled, lambda loop: loop["STS"] and not loop["SHFL"]).total() / TURN_ROWS
    packing = innermost_loop(compiled, lambda loop: loop["STG"]).total()
    assert unpacking + packing <= 1.1 * walk_plan.instructions_to_move_a_row(rule.layers)
