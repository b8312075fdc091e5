"""Each suite runs on tiny grids, turns known times into the right figures, and notices wrong cells."""

import json
import os
import re
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest

import gpulife
from bench import shapes
from bench.suites import (
    analyses,
    arrays,
    hashlife,
    huge,
    larger,
    plane,
    processes,
    searching,
    sleeping,
    states,
    surfaces,
    values,
    viewer,
)
from bench.timing import checks
from bench.timing.case import SEED
from bench.timing.requirements import MissingError
from bench.timing.viewing import Viewing
from gpulife import World
from gpulife.analysis.series import Observer
from gpulife.analysis.stability import StabilitySearch
from gpulife.api.world import universe_of
from gpulife.backends.cpu.halo import CpuHalo
from gpulife.backends.strips import StripEngine
from gpulife.cells.starts import Boards
from gpulife.errors import EngineError
from gpulife.rules.parsing import parse_rule
from gpulife.universes.auto import AutoUniverse
from gpulife.universes.dense import DenseUniverse
from gpulife.viewer.window.canvas import NoWindowError
from tests.bench.support import TINY, FakeClock
from tests.emulator import needs_emulator
from tests.engines import emulator, gpu_is, why_no_gpu
from tests.oracle.golly import needs_golly


def figures(targets):
    return [target.figure for target in targets]


def assert_wrong_cells(targets):
    with pytest.raises(checks.WrongCellsError):
        list(targets)


@needs_golly
@pytest.mark.slow
def test_loading_and_saving(monkeypatch):
    run_process, sizes = processes.whole_process, []

    def with_known_costs(command):
        run_process(command)
        sizes.append(Path(command[-1]).stat().st_size)
        return (6, 10**12) if "bgolly" in command[0] else (3 if "-o" in command else 2, 10**6)

    monkeypatch.setattr(processes, "whole_process", with_known_costs)
    load, save, memory = figures(processes.loading_and_saving(TINY))
    assert (load, save, memory) == (3, 2, 10**6 / (2 * sizes[0] + TINY.file_side**2 // 8))


@needs_golly
def test_a_saved_file_with_other_cells_is_noticed(monkeypatch):
    def write_the_output(command):
        if "-o" in command:
            Path(command[command.index("-o") + 1]).write_text("o$2o!" if "bgolly" in command[0] else "o$o!")
        return 1, 1

    monkeypatch.setattr(processes, "whole_process", write_the_output)
    assert_wrong_cells(processes.loading_and_saving(TINY))


@pytest.mark.skipif(not hasattr(os, "wait4"), reason="needs wait4")
def test_a_command_that_fails_gives_no_timing():
    with pytest.raises(EngineError, match="failed: the cause"):
        processes.whole_process([sys.executable, "-c", "raise SystemExit('the cause')"])


@needs_golly
def test_the_plane_beside_golly(monkeypatch):
    time_quicklife, step = plane.time_quicklife, World.step
    monkeypatch.setattr(plane, "time_quicklife", lambda *arguments: (time_quicklife(*arguments), 6)[1])
    clock = FakeClock(monkeypatch)
    clock.charge(World, "step", 1)
    clock.charge(gpulife, "load", 1000)
    targets = plane.plane_targets("cpu", TINY)
    assert [(target.figure, target.met) for target in targets] == [(3, False), (3, True), (3, True)]
    monkeypatch.setattr(World, "step", lambda world, generations: step(world, generations + 1))
    assert_wrong_cells(plane.plane_targets("cpu", TINY))


@needs_emulator
def test_the_plane_on_a_gpu(monkeypatch):
    scope, step = replace(TINY, peer_side=32), World.step
    FakeClock(monkeypatch).charge(World, "step", lambda world, generations: 3 * (world.engine == "cpu"))
    with gpu_is(emulator()):
        assert figures(plane.plane_targets("gpu", scope)) == [4] * 4
        monkeypatch.setattr(World, "step", lambda world, count: step(world, count * (world.engine == "cpu")))
        assert_wrong_cells(plane.plane_targets("gpu", scope))


@needs_golly
@pytest.mark.slow
def test_hashlife_beside_its_peers(monkeypatch):
    scope = replace(TINY, hashlife_patterns=("catacryst",), hashlife_halvings=10)
    ours, theirs = hashlife._Runs.gpulife, hashlife.golly.seconds_in  # noqa: SLF001
    monkeypatch.setattr(hashlife._Runs, "gpulife", lambda *arguments: (ours(*arguments), 1)[1])  # noqa: SLF001
    monkeypatch.setattr(hashlife.golly, "seconds_in", lambda output: (theirs(output), 2)[1])
    monkeypatch.setattr(hashlife.lifelib, "find_spec", lambda name: None)
    lead, _, auto, mean, *others = hashlife.hashlife_targets(scope)
    assert [(each.figure, each.met) for each in (lead, auto, mean)] == [(2, True), (0.5, True), (2, False)]
    assert figures(others) == [0.5, 0.5]
    monkeypatch.setattr(hashlife.lifelib, "hashlife", lambda *arguments: (1, 7))
    assert_wrong_cells(hashlife.hashlife_targets(scope))


def test_the_search_beside_a_peer(monkeypatch):
    census = gpulife.search(5, root=searching.ROOT).census
    monkeypatch.setattr(searching, "usable_cores", lambda: 2)
    monkeypatch.setattr(searching.lifelib, "census", lambda root, count: (0.5, census))
    FakeClock(monkeypatch).charge(gpulife, "search", lambda count, threads, **others: 3 * (threads == 1))
    assert figures(searching.search_targets("cpu", TINY)) == [2.5, 4]
    census["xs4_33"] += 1
    assert_wrong_cells(searching.search_targets("cpu", TINY))


@needs_emulator
def test_the_search_on_a_gpu(monkeypatch):
    FakeClock(monkeypatch).charge(gpulife, "search", 3)
    with gpu_is(emulator()):
        assert figures(searching.search_targets("gpu", TINY)) == [2 / 4 / 1e6]


def test_the_analyses(monkeypatch):
    monkeypatch.setattr(analyses, "REPLAYED_SOUPS", 1)
    useful = 64 * 64 * gpulife.soups(TINY.soups["cpu"], seed=SEED, engine="cpu").rows["stable_at"].sum()
    clock = FakeClock(monkeypatch)
    clock.charge(Observer, "step", 3)
    clock.charge(StabilitySearch, "run", 1)
    clock.charge(gpulife, "soups", lambda count, census=False, **others: 2 * census)
    stats, each, to_a_limit, settling, soups, census = figures(analyses.analysis_targets("cpu", TINY))
    assert (stats, each, to_a_limit, settling, census) == pytest.approx((1 / 4, 1 / 4, 1 / 2, 1 / 2, 2))
    assert soups == pytest.approx(useful / (128 * 128 * TINY.watched_generations / 2))
    monkeypatch.setattr(Observer, "step", lambda observer, generations: None)
    assert_wrong_cells(analyses.analysis_targets("cpu", TINY))


def test_sleeping(monkeypatch):
    def charge(world, generations=1):
        return (universe_of(world).topology.bounds is not None) * (
            1 + 2 * (type(universe_of(world)) is DenseUniverse)
        )

    step = World.step
    FakeClock(monkeypatch).charge(World, "step", charge)
    assert figures(sleeping.sleeping_targets("cpu", TINY)) == [2, 1, 2, 2, 61 / 21, 2, 2]
    monkeypatch.setattr(
        World, "step", lambda world, count=1: step(world, count + (world.edges == "infinite"))
    )
    assert_wrong_cells(sleeping.sleeping_targets("cpu", TINY))
    monkeypatch.setattr(AutoUniverse, "step", lambda universe, count: universe.engine.set_generation(count))
    with pytest.raises(checks.WrongCellsError, match="dense"):
        next(sleeping.sleeping_targets("cpu", TINY))


@pytest.mark.slow
def test_values(monkeypatch):
    clock = FakeClock(monkeypatch)
    clock.charge(World, "step", 47)
    clock.charge(World, "block_counts", lambda world, side: side - 1)
    clock.charge(Boards, "of", 1)
    targets = list(values.value_targets("cpu", TINY))
    assert figures(targets) == pytest.approx([2, 16, 128, 200, 0.5])
    assert [target.met for target in targets] == [True, True, False, True, True]
    monkeypatch.setattr(World, "distance", lambda world, other: 0)
    assert_wrong_cells(values.value_targets("cpu", TINY))


@pytest.mark.slow
def test_arrays(monkeypatch):
    pytest.importorskip("jax")
    step = gpulife.step
    FakeClock(monkeypatch).charge(gpulife, "step", 1)
    eight, four, sweep, *many = figures(arrays.array_targets(TINY))
    assert [eight, four, *many] == [1 / 101, 1 / 101, 1 / 2, 1 / 2, 1 / 2]
    assert sweep > 0
    monkeypatch.setattr(gpulife, "step", lambda boards, count=1, **others: step(boards, 1, **others))
    assert_wrong_cells(arrays.array_targets(TINY))


def test_filling_and_counting(monkeypatch):
    clock = FakeClock(monkeypatch)
    clock.charge(World, "step", lambda world, generations: generations - 1)
    clock.charge(World, "randomize", 59)
    targets = analyses.filling_and_counting("cpu", TINY)
    assert [(round(target.figure, 6), target.met) for target in targets] == [(60, False), (1, True)]
    monkeypatch.setattr(World, "population", 1)
    assert_wrong_cells(analyses.filling_and_counting("cpu", TINY))


@pytest.mark.parametrize("hardware", ["cpu", pytest.param("gpu", marks=[needs_emulator, pytest.mark.slow])])
def test_stepping_in_place(monkeypatch, hardware):
    FakeClock(monkeypatch).charge(StripEngine, "step", 3)
    with gpu_is(emulator() if hardware == "gpu" else None):
        assert [(target.figure, target.met) for target in huge.in_place(hardware, TINY)] == [(1 / 4, False)]
        monkeypatch.setattr(StripEngine, "step", lambda engine, generations: None)
        assert_wrong_cells(huge.in_place(hardware, TINY))


def test_checkpoints(monkeypatch):
    FakeClock(monkeypatch).charge(World, "save", 3)
    assert figures(huge.checkpoints(TINY))[::2] == [1 / 4, 1 / 4]
    monkeypatch.setattr(gpulife, "load", lambda path, engine: World(width=64, height=64, engine=engine))
    assert_wrong_cells(huge.checkpoints(TINY))


@pytest.mark.slow
def test_ranks_beside_threads(monkeypatch):
    run_process, rates = subprocess.run, {}

    def noting_the_rate(command, **keywords):
        done = run_process(command, **keywords)
        rates["mpiexec" in command[0]] = json.loads(done.stdout)["cell_updates_per_second"]
        return done

    monkeypatch.setattr(huge, "RANK_UPDATES", 10 * 256**2)
    monkeypatch.setattr(subprocess, "run", noting_the_rate)
    try:
        found = figures(huge.ranks_beside_threads(replace(TINY, rank_sides=(256,))))
    except MissingError as error:
        pytest.skip(str(error))
    assert found == [rates[True] / rates[False]]


@needs_emulator
@pytest.mark.slow
def test_the_sweep_of_shapes_runs(monkeypatch, capsys):
    monkeypatch.setattr(shapes, "TILE_KERNELS", 1)
    shapes.sweep(emulator(), 128, seconds_each=1e-9)
    output = capsys.readouterr().out
    assert "march 4x8, blocks" in output
    assert "cp.async, short loop" in output
    assert "* tile, " in output
    ranks = re.findall(r"^128x128, rank (\d+): .* measured, .* predicted", output, re.MULTILINE)
    assert ranks[:3] == ["1", "2", "3"]
    assert output.count("the planner's first") == 1


@needs_emulator
@pytest.mark.slow
def test_the_sweep_of_shapes_runs_a_decision_tree(capsys):
    shapes.sweep(emulator(), 64, seconds_each=1e-9, rule=parse_rule(shapes.MANY_STATES[-1]))
    assert re.search(
        r"^64x64 of LifeHistory, rank 1: .* predicted, walk", capsys.readouterr().out, re.MULTILINE
    )


def no_window(size, vsync):
    raise NoWindowError


@needs_emulator
@pytest.mark.slow
def test_the_viewer(monkeypatch):
    def measure(hardware):
        with gpu_is(emulator()):
            yield from viewer.viewer_targets(hardware, replace(TINY, seconds=0.005))

    next_frame = Viewing.next_frame
    monkeypatch.setattr(Viewing, "next_frame", lambda viewing: (time.sleep(0.02), next_frame(viewing)))
    monkeypatch.setattr("bench.timing.viewing.open_canvas", no_window)
    if why_no_gpu():  # the emulator passes for one, but it is Mesa that draws
        monkeypatch.setenv("EGL_PLATFORM", "surfaceless")
    try:
        on_gpu, on_cpu = list(measure("gpu")), list(measure("cpu"))
    except MissingError as error:
        pytest.skip(str(error))
    assert "OpenGL interop" in on_gpu[0].name
    for running, share_kept, zooming, _ in (on_gpu, on_cpu):
        assert max(running.figure, zooming.figure) < 1 / 0.02
        assert share_kept.figure > 0, "The simulation did not run while it was watched."
    monkeypatch.setattr("gpulife.viewer.window.screen.Screen.upload_from_buffer", lambda *arguments: None)
    assert_wrong_cells(measure("gpu"))


@pytest.mark.slow
def test_a_huge_close_up_and_the_notebook(monkeypatch):
    scope = replace(TINY, seconds=0.002, huge_viewed_side=2048, small_window=(320, 200))
    monkeypatch.setenv("EGL_PLATFORM", "surfaceless")
    monkeypatch.setattr("bench.timing.viewing.open_canvas", no_window)
    try:
        targets = [*viewer.huge_close_up_targets(scope), *viewer.notebook_targets(scope)]
    except MissingError as error:
        pytest.skip(str(error))
    assert len(targets) == 7
    assert all(target.figure > 0 for target in targets)


@needs_golly
@pytest.mark.slow
def test_many_states_beside_life_and_bgolly(monkeypatch):
    clock, theirs = FakeClock(monkeypatch), states.golly.seconds_in
    clock.charge(World, "step", lambda world, generations: {"/2/3": 1, "345/2/4": 3}.get(world.rule, 0))
    monkeypatch.setattr(states.golly, "seconds_in", lambda *output: (theirs(*output), 19)[1])
    found = [(each.figure, each.met) for each in states.state_targets("cpu", replace(TINY, peer_side=40))]
    assert found == [(0.5, True), (1, True), (0.25, False), (1, True), (19, False)]
    monkeypatch.setattr(gpulife, "step", lambda boards, *_, **__: boards)
    assert_wrong_cells(states.state_targets("cpu", TINY))


@needs_golly
@pytest.mark.slow
def test_larger_than_life_beside_bosco_s_rule_and_bgolly(monkeypatch):
    clock, theirs = FakeClock(monkeypatch), larger.golly.seconds_in
    clock.charge(World, "step", lambda world, generations: 3 * world.rule.startswith("R50,"))
    monkeypatch.setattr(larger.golly, "seconds_in", lambda *output: (theirs(*output), 31)[1])
    found = list(larger.larger_targets("cpu", TINY))
    assert [(each.figure, each.met) for each in found if each.low] == [(0.25, False), (31, True)]
    monkeypatch.setattr(gpulife, "step", lambda boards, *_, **__: boards)
    assert_wrong_cells(larger.larger_targets("cpu", TINY))


@needs_golly
@pytest.mark.slow
def test_surfaces_beside_the_torus_and_bgolly(monkeypatch):
    clock, theirs = FakeClock(monkeypatch), surfaces.golly.seconds_in
    clock.charge(World, "step", lambda world, generations: int(world.edges == "klein"))
    monkeypatch.setattr(surfaces.golly, "seconds_in", lambda *output: (theirs(*output), 21)[1])
    found = [(each.figure, each.met) for each in surfaces.surface_targets("cpu", TINY) if each.low]
    assert found == [(0.5, False)] * 2 + [(1, True)] * 2 + [(21, True)] * 2
    monkeypatch.setattr(CpuHalo, "step", lambda halo, stretches: None)
    assert_wrong_cells(surfaces.surface_targets("cpu", TINY))
