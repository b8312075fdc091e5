import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench.sass import H100
from gpulife.backends.cuda import tuning
from gpulife.backends.cuda.device import GpuProperties
from gpulife.backends.cuda.planning.march_plan import March, shapes_for
from gpulife.backends.cuda.planning.planner import finalists, ranked
from gpulife.backends.cuda.planning.problem import LAUNCH_SECONDS, Problem
from gpulife.backends.cuda.planning.tile_plan import Tiling
from gpulife.cells.topology import MAX_SIDE, Grid
from tests import strategies as some

DESKTOP = GpuProperties("many gates, less bandwidth", 128, 2.5e9, 1.0e12, 72 << 20, 89)
LAPTOP = GpuProperties("small", 14, 1.3e9, 0.11e12, 1 << 20)
LARGE = Grid(65536, 65536, "torus")
# From before the march had variants.
OLDER_RECORD = json.dumps({"gpu": H100.name, "kernel": "march", "words": 4, "depth": 8, "blocks_per_sm": 2})

sides = st.integers(1, 100) | st.integers(0, 30).flatmap(lambda bits: st.integers(2**bits // 2 + 1, 2**bits))


@pytest.mark.slow
@settings(max_examples=5 * settings().max_examples)
@given(sides, sides, some.edges, st.sampled_from([H100, DESKTOP, LAPTOP]), st.integers(8, 16))
def test_every_plan_is_one_that_the_kernel_can_run(width, height, edges, gpu, gates):
    height = min(height, 2**41 // max(width, 128), MAX_SIDE)
    work = Problem(Grid(width, height, edges), gpu, gates)
    choices = ranked(work)
    for choice in finalists(work) + [choice for choice in choices if isinstance(choice, March)]:
        shorter = *choice.remainder(work, choice.depth - 1), *choice.counting(work, choice.depth)
        for each in (choice, *shorter):
            launches = each.launches(work)
            assert (
                each.seconds(work) * launches[0].blocks / sum(x.blocks for x in launches) < 4 * LAUNCH_SECONDS
            )
            assert sum(launch.blocks for launch in launches) * 128 < 2**31
            if isinstance(each, Tiling):
                assert each.height > 0
                assert each.depth <= 32
            else:
                check_bands(each.bands(work), each.depth, height, 4 if each.async_loads else 2)


def check_bands(plan, depth, height, rows_ahead):
    if plan.interior_rows:
        assert 0 < plan.band_rows <= plan.interior_rows
        assert (plan.band_rows + 2 * depth) % 4 == 0
        assert plan.interior_top >= depth
        assert plan.interior_top + plan.interior_rows + depth + rows_ahead <= height
    assert plan.rim_rows % 2 == plan.interior_top % plan.rim_rows == 0
    assert 0 <= plan.rim_bands * plan.rim_rows + plan.interior_rows - height < 2


def first_choice(grid, gpu):
    return ranked(Problem(grid, gpu, 8))[0]


def test_the_kernel_follows_the_gpu_and_the_grid():
    assert first_choice(LARGE, H100).trial == March(4, 8)
    assert first_choice(LARGE, DESKTOP).trial == March(2, 16)
    assert isinstance(first_choice(Grid(4096, 4096, "torus"), H100), Tiling)
    assert isinstance(first_choice(Grid(4096, 4096, "torus"), LAPTOP), March)


def test_the_variants_are_timed_on_large_grids_and_never_taken_untimed():
    def variants_among(choices):
        marches = [choice for choice in choices if isinstance(choice, March)]
        return [march.trial for march in marches if march.async_loads or march.short_loop]

    work = Problem(LARGE, H100, 8)
    assert variants_among(finalists(work)) == [
        March(4, 8, async_loads=True),
        March(4, 8, async_loads=True, short_loop=True),
    ]
    assert finalists(work)[0].trial == March(4, 8)
    turing = replace(work, gpu=replace(H100, architecture=75))
    assert variants_among(finalists(turing)) == [March(4, 6, short_loop=True)]
    assert variants_among(ranked(work) + finalists(Problem(Grid(4096, 4096, "torus"), H100, 8))) == []


def test_late_loads_cost_a_march_time_that_cp_async_saves():
    plain, ringed = (March(4, 8, 2, loads).seconds(Problem(LARGE, H100, 8)) for loads in (False, True))
    assert 1.05 < plain / ringed < 1.2


def test_a_ragged_torus_is_charged_for_its_ghosts():
    aligned, ragged = (Problem(Grid(width, 4096, "torus"), H100, 8) for width in (4096, 3999))
    assert ragged.with_launches(1e-4, 32) == ragged.with_launches(1e-4, 20) > ragged.with_launches(1e-4, 16)
    assert ragged.with_launches(1e-4, 16) > aligned.with_launches(1e-4, 16)


@pytest.mark.parametrize("side", [4096, 8192, 65536, 1 << 19])
def test_the_gpu_is_kept_full(side):
    work = Problem(Grid(side, side, "torus"), H100, 8)
    choice = ranked(work)[0]
    blocks = choice.blocks(work.grid) if isinstance(choice, Tiling) else choice.bands(work).interior_blocks
    assert blocks / (132 * -(-blocks // 132)) > 0.8


@pytest.mark.parametrize("choice", [March(2, 16), March(4, 6), Tiling(2, 2, 32)], ids=str)
def test_remainders_add_up(choice):
    for generations in range(1, choice.depth):
        passes = choice.remainder(Problem(LARGE, H100, 8), generations)
        assert sum(each.depth for each in passes) == generations
        assert {each.words for each in passes} == {choice.words}


@pytest.mark.parametrize("gates", [8, 15, 20, 60])
def test_a_count_ends_one_pass_or_two_that_keep_a_flashing_rule_in_step(gates):
    work = Problem(LARGE, H100, gates)
    for choice in (*(March(*shape) for shape in shapes_for(work)), Tiling(2, 2, 32)):
        for generations in range(1, choice.depth + 1):
            *others, last = choice.counting(work, generations)
            assert last.counts
            assert sum(each.depth for each in (*others, last)) == generations
            assert [(each.counts, each.depth % 2) for each in others] in ([], [(False, 0)])


class TestRemembering:
    @pytest.fixture(autouse=True)
    def cache(self, monkeypatch, tmp_path):
        monkeypatch.setenv("GPULIFE_CACHE_DIR", str(tmp_path / "cache"))
        self.timings = 0

    def choose(self, gpu=H100, grid=LARGE):
        def last_wins(choices):
            self.timings += 1
            assert 3 <= len(set(choices)) == len(choices) <= 8
            return choices[-1]

        return tuning.remembered(Problem(grid, gpu, 8), last_wins)

    def test_each_gpu_and_size_is_timed_once(self):
        assert self.choose() == self.choose() != first_choice(LARGE, H100)
        assert self.timings == 1
        self.choose(gpu=DESKTOP)
        self.choose(grid=Grid(4096, 4096, "torus"))
        assert self.timings == 3

    @pytest.mark.parametrize(
        "damage",
        ["", "[]", "\xff{", json.dumps({"words": 3, "depth": 999, "blocks_per_sm": 0}), OLDER_RECORD],
    )
    def test_a_damaged_or_older_record_is_replaced(self, tmp_path, damage):
        winner = self.choose()
        (record,) = tmp_path.rglob("*.json")
        record.write_bytes(damage.encode("latin-1"))
        assert self.choose() == self.choose() == winner
        assert self.timings == 2

    def test_a_cache_that_cannot_be_written_is_done_without(self, tmp_path):
        (tmp_path / "cache").write_text("a file, where the folder should be")
        assert self.choose() == self.choose()
        assert self.timings == 2
