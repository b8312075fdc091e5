import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench.sass import H100
from gpulife.engines.cuda import tuning
from gpulife.engines.cuda.device import Card
from gpulife.engines.cuda.planner import LAUNCH_SECONDS, Planner, Shape, split_generations
from gpulife.geometry import MAX_SIDE, Grid
from tests import strategies as some

DESKTOP = Card("many gates, less bandwidth", 128, 2.5e9, 1.0e12, 72 << 20)
LAPTOP = Card("small", 14, 1.3e9, 0.11e12, 1 << 20)
LARGE = Grid(65536, 65536, "torus")

sides = st.integers(1, 100) | st.integers(0, 30).flatmap(lambda bits: st.integers(2**bits // 2 + 1, 2**bits))


@settings(max_examples=5 * settings().max_examples)
@given(sides, sides, some.edges, st.sampled_from([H100, DESKTOP, LAPTOP]), st.integers(8, 16))
def test_every_plan_is_one_that_the_kernel_can_run(width, height, edges, card, gates):
    height = min(height, 2**41 // max(width, 128), MAX_SIDE)
    planner = Planner(Grid(width, height, edges), card, gates)
    remainders = [planner.best_for(Shape(words, depth)) for words in (2, 4) for depth in (1, 2)]
    for choice in planner.ranked() + remainders:
        plan, depth = planner.plan(choice), choice.shape.depth
        if plan.interior_rows:
            assert 0 < plan.band_rows <= plan.interior_rows
            assert (plan.band_rows + 2 * depth) % 4 == 0
            assert plan.interior_top >= depth
            assert plan.interior_top + plan.interior_rows + depth + 2 <= height
        assert plan.rim_rows % 2 == plan.interior_top % plan.rim_rows == 0
        assert 0 <= plan.rim_bands * plan.rim_rows + plan.interior_rows - height < 2
        assert plan.blocks * 128 < 2**31
        launch_seconds = planner.seconds(plan) * planner.blocks_per_launch(plan) / plan.blocks
        assert launch_seconds < 4 * LAUNCH_SECONDS


def test_the_shape_follows_the_card():
    assert Planner(LARGE, H100, 8).ranked()[0].shape == Shape(4, 8)
    assert Planner(LARGE, DESKTOP, 8).ranked()[0].shape == Shape(2, 16)


@pytest.mark.parametrize("side", [4096, 8192, 65536, 1 << 19])
def test_the_card_is_kept_full(side):
    planner = Planner(Grid(side, side, "torus"), H100, 8)
    blocks = planner.plan(planner.ranked()[0]).interior_blocks
    assert blocks / (132 * -(-blocks // 132)) > 0.8


@given(st.integers(0, 10**20), st.integers(1, 16))
def test_passes_add_up(generations, depth):
    passes = split_generations(generations, depth)
    assert sum(deep * count for deep, count in passes) == generations
    assert all(0 < deep <= depth and count > 0 for deep, count in passes)


class TestRemembering:
    @pytest.fixture(autouse=True)
    def cache(self, monkeypatch, tmp_path):
        monkeypatch.setenv("GPULIFE_CACHE_DIR", str(tmp_path / "cache"))
        self.timings = 0

    def choose(self, card=H100, grid=LARGE):
        def last_wins(finalists):
            self.timings += 1
            assert len(set(finalists)) == 4
            return finalists[-1]

        return tuning.remembered(Planner(grid, card, 8), last_wins)

    def test_each_card_and_size_is_timed_once(self):
        assert self.choose() == self.choose() != Planner(LARGE, H100, 8).ranked()[0]
        assert self.timings == 1
        self.choose(card=DESKTOP)
        self.choose(grid=Grid(4096, 4096, "torus"))
        assert self.timings == 3

    @pytest.mark.parametrize(
        "damage", ["", "[]", "\xff{", json.dumps({"words": 3, "depth": 999, "blocks_per_sm": 0})]
    )
    def test_a_damaged_record_is_replaced(self, tmp_path, damage):
        winner = self.choose()
        (record,) = tmp_path.rglob("*.json")
        record.write_bytes(damage.encode("latin-1"))
        assert self.choose() == self.choose() == winner
        assert self.timings == 2

    def test_a_cache_that_cannot_be_written_is_done_without(self, tmp_path):
        (tmp_path / "cache").write_text("a file, where the folder should be")
        assert self.choose() == self.choose()
        assert self.timings == 2
