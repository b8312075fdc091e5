"""The benchmark's own honesty, on grids too small for its figures to mean anything. No speed is asserted."""

import json
import re
import shutil
import sys
from dataclasses import replace
from functools import partial
from importlib.util import find_spec

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench import analyses, checks, files, huge, limits, plane, plot, shapes, sweeps
from bench.__main__ import run
from bench.case import Case, MissingError
from bench.heats import Bench
from bench.ours import Gpulife
from bench.peers import arrays, packed
from bench.peers.arrays import CupyRoll, NumbaStencil, NumpyRoll
from bench.peers.golly import QuickLife
from bench.peers.kernels import ByteKernel, PackedKernel
from bench.peers.packed import PackedC
from bench.race import Samples, race, warm_up
from bench.results import Findings, Result, Target
from bench.scope import SHORT
from bench.targets import targets_for
from gpulife import World
from gpulife.backends.cpu.target import optimise, runnable_here
from gpulife.backends.cuda.cupy_device import open_gpu
from gpulife.cells.topology import Grid
from gpulife.viewer.window.canvas import NoWindowError
from tests import strategies as some
from tests.emulator import needs_emulator
from tests.engines import emulator, gpu_is, why_no_gpu
from tests.oracle.golly import needs_golly

TINY = replace(
    SHORT,
    rounds=2,
    seconds=1e-5,
    copied_bytes=1 << 14,
    peer_side=128,
    sides={"cpu": (64, 128), "gpu": (64, 128)},
    variant_side={"cpu": 128, "gpu": 128},
    single_sides=(64,),
    rules=("B36/S23",),
    golly_generations=16,
    viewed_side={"cpu": 300, "gpu": 300},
    close_up_sides=(64, 128),
    window=(100, 80),
    file_side=200,
    soups={"cpu": 5, "gpu": 2},
    settling_side={"cpu": 24, "gpu": 24},
    watched_generations=200,
    analysis_rounds=1,
    in_place_side={"cpu": 300, "gpu": 300},
    checkpoint_side=64,
    plane_generations={"soup": 20, "breeder": 300, "gosper-gun": 3000},
)
PARTS = [*sweeps.SWEEPS, "chores"]
GPU = pytest.mark.gpu


def needs(present, name):
    return pytest.mark.skipif(not present, reason=f"{name} is not installed")


CONTENDERS = [
    pytest.param(partial(Gpulife, engine="cpu"), id="gpulife"),
    pytest.param(NumpyRoll, id="numpy"),
    pytest.param(NumbaStencil, id="numba", marks=needs(find_spec("numba"), "numba")),
    pytest.param(PackedC, id="C", marks=needs(shutil.which("cc"), "cc")),
    pytest.param(partial(QuickLife, generations=7, unbounded=False), id="golly", marks=needs_golly),
    pytest.param(partial(QuickLife, generations=7, unbounded=True), id="golly-plane", marks=needs_golly),
    pytest.param(lambda case: ByteKernel(case, emulator()), id="bytes-emulated", marks=needs_emulator),
    pytest.param(lambda case: PackedKernel(case, emulator()), id="packed-emulated", marks=needs_emulator),
    pytest.param(lambda case: ByteKernel(case, open_gpu(0)), id="bytes-gpu", marks=GPU),
    pytest.param(lambda case: PackedKernel(case, open_gpu(0)), id="packed-gpu", marks=GPU),
    pytest.param(CupyRoll, id="cupy", marks=GPU),
]


@pytest.mark.parametrize("make", CONTENDERS)
@pytest.mark.parametrize(("width", "height"), [(64, 20), (192, 36), (1216, 44)])
def test_every_contender_is_right_and_its_check_can_fail(make, width, height):
    contender = make(Case(Grid(width, height, "torus")))
    assert contender.run(7) > 0
    assert contender.run(7) > 0
    assert "the cpu engine" in contender.check(7)
    with pytest.raises(checks.WrongCellsError):
        contender.check(8)


@settings(max_examples=10)
@given(st.integers(600, 700), some.edges, st.integers(0, 40), st.booleans())
def test_numpy_patches_notice_one_wrong_cell(width, edges, generations, in_corner):
    case = Case(Grid(width, 500, edges), rule=some.PARITY)
    world = case.soup_on("cpu")
    world.step(generations)
    assert checks.against_numpy(case, generations, world) == "numpy, in patches"
    x, y = (0, 0) if in_corner else (width // 2, 250)
    world.place(1 - world.read(x=x, y=y, width=1, height=1), x=x, y=y)
    with pytest.raises(checks.WrongCellsError):
        checks.against_numpy(case, generations, world)


def test_one_wrong_cell_voids_its_heat(monkeypatch, tmp_path, capsys):
    step = NumpyRoll.step

    def flawed(self, generations):
        step(self, generations)
        self._cells[-1, -1] ^= self.case.grid.width == 128

    monkeypatch.setattr(NumpyRoll, "step", flawed)
    assert run(TINY, ["size"], ["cpu"], tmp_path) == 1
    found = json.loads((tmp_path / "results.json").read_text())
    assert {result["width"] for result in found["results"]} == {64}
    assert found["wrong"] == ["numpy roll on 128x128 torus: its cells differ from those of the cpu engine"]
    assert "WRONG CELLS" in capsys.readouterr().out


def test_a_wrong_cell_far_from_the_patches_is_noticed():
    contender = Gpulife(Case.square(1024), "cpu")
    contender.run(96)
    contender.world.place(1 - contender.world.read(x=200, y=800, width=1, height=1), x=200, y=800)
    with pytest.raises(checks.WrongCellsError, match="a generation at a time"):
        contender.check(96)


def test_skipped_generations_do_not_hide_in_settled_ash():
    class Lazy(NumpyRoll):
        unit = most = 2400

        def step(self, generations):
            super().step(generations // 2)

    case, bench = Case(Grid(64, 16, "torus")), Bench(TINY, gpu=None)
    lazy = Lazy(case)
    lazy.run(2400)
    assert lazy.check(2400)
    assert bench.heat("size", [("lazy", partial(Lazy, case))]) == []
    assert bench.findings.wrong


def test_a_cold_first_run_does_not_set_the_length():
    contender, delays = NumpyRoll(Case.square(64)), iter([1.0])
    contender.run = lambda generations: next(delays, 0) + generations * 1e-3
    assert 60 <= warm_up(contender, seconds=0.1) <= 100


def test_a_broken_bgolly_is_skipped(monkeypatch, tmp_path):
    (tmp_path / "bgolly").write_text("#!/bin/sh\necho no libraries >&2; exit 127")
    (tmp_path / "bgolly").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(MissingError, match="no libraries"):
        QuickLife(Case.square(64), 8, unbounded=True)


def test_what_is_not_installed_is_listed_as_skipped(monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("PATH", "")
    for name in ("numba", "matplotlib.figure"):
        monkeypatch.setitem(sys.modules, name, None)
    arrays._compiled_stencil.cache_clear()
    packed._library.cache_clear()
    assert run(TINY, ["size"], ["cpu"], tmp_path) == 0
    found = json.loads((tmp_path / "results.json").read_text())
    assert set(found["skipped"]) == {"numba stencil", "packed C", "bgolly", "the plot"}
    assert {result["contender"] for result in found["results"]} == {"gpulife cpu", "numpy roll"}
    assert capsys.readouterr().out.count("Skipped") == 4
    assert [path.name for path in tmp_path.iterdir()] == ["results.json"]


def test_ctrl_c_keeps_the_finished_heats(monkeypatch, tmp_path):
    def interrupted(bench, hardware):
        raise KeyboardInterrupt

    monkeypatch.setitem(sweeps.SWEEPS, "edges", ("Edges", interrupted))
    (tmp_path / "results.json").write_text("an earlier run")
    with pytest.raises(KeyboardInterrupt):
        run(TINY, ["rule", "edges"], ["cpu"], tmp_path)
    assert (tmp_path / "results.json").read_text() == "an earlier run"
    found = json.loads((tmp_path / "partial.json").read_text())
    assert not found["complete"]
    assert [result["rule"] for result in found["results"]] == ["B3/S23", "B36/S23"]


@needs_emulator
def test_a_whole_run_on_both_kinds_of_hardware(monkeypatch, tmp_path):
    def no_arrays(self, case):
        raise MissingError("the emulator runs kernels only")

    monkeypatch.setattr(CupyRoll, "__init__", no_arrays)
    with gpu_is(emulator()):
        run(TINY, PARTS, ["gpu", "cpu"], tmp_path)
    found = json.loads((tmp_path / "results.json").read_text())
    assert found["wrong"] == []
    assert found["machine"]["gpu"]["multiprocessors"] == 2
    assert found["versions"]["numpy"] == np.__version__
    for sweep in ("size", "one generation a call", "rule", "edges"):
        names = {result["contender"] for result in found["results"] if result["sweep"] == sweep}
        assert {"gpulife cpu", "gpulife cuda"} <= names
    for result in found["results"]:
        rate = result["cell_updates_per_second"]
        assert 0 < rate["low"] <= rate["median"] <= rate["high"]
        assert min(result["share_of_gate_limit"], result["share_of_memory_limit"]) > 0
    assert sum("auto / the fastest" in target["name"] for target in found["targets"]) == 1
    if find_spec("matplotlib"):
        assert (tmp_path / "results.png").read_bytes().startswith(b"\x89PNG")


@needs_golly
def test_the_files_part_runs_and_notices_other_cells(monkeypatch):
    assert [target.figure > 0 for target in files.loading_and_saving(TINY)] == [True] * 3
    monkeypatch.setattr(checks, "_rows_of", lambda path: [path])
    monkeypatch.setattr(files, "whole_process", lambda command: (1, 1))
    with pytest.raises(checks.WrongCellsError):
        list(files.loading_and_saving(TINY))


@needs_golly
@needs_emulator
def test_the_plane_s_part_runs_and_notices_other_cells(monkeypatch):
    with gpu_is(emulator()):
        targets = [*plane.beside_golly(TINY), *plane.on_the_gpu(replace(TINY, peer_side=32))]
    assert [target.low for target in targets] == [10, 1, 1, *[None] * 4]
    step = World.step
    monkeypatch.setattr(World, "step", lambda world, generations: step(world, generations + 1))
    with pytest.raises(checks.WrongCellsError):
        list(plane.beside_golly(TINY))


def test_the_analyses_part_runs_and_notices_other_figures(monkeypatch):
    monkeypatch.setattr(analyses, "_REPLAYED", 1)
    targets = analyses.analysis_targets("cpu", TINY)
    assert [target.low or target.high for target in targets] == [0.9, 0.7, 0.7, 0.334, 1]
    monkeypatch.setattr("gpulife.analysis.series.Observer.step", lambda observer, generations: None)
    with pytest.raises(checks.WrongCellsError):
        list(analyses.analysis_targets("cpu", TINY))


@needs_emulator
def test_the_parts_on_huge_grids_run_and_notice_other_cells(monkeypatch):
    with gpu_is(emulator()):
        targets = [*huge.in_place("cpu", TINY), *huge.in_place("gpu", TINY), *huge.checkpoints(TINY)]
    assert [target.low for target in targets] == [0.9, 0.9, *[None] * 4]
    monkeypatch.setattr(huge._InPlace, "step", lambda world, generations: None)
    with pytest.raises(checks.WrongCellsError):
        list(huge.in_place("cpu", TINY))


@needs_emulator
def test_the_sweep_of_shapes_runs(monkeypatch, capsys):
    monkeypatch.setattr(shapes, "_TILE_KERNELS", 1)
    shapes.sweep(emulator(), 128, seconds_each=1e-9)
    output = capsys.readouterr().out
    assert "March(words=4, depth=8" in output
    assert "* Tiling(" in output
    ranks = re.findall(r"^128x128, rank (\d+): .* measured, .* predicted", output, re.MULTILINE)
    assert ranks[:3] == ["1", "2", "3"]
    assert output.count("the planner's first") == 1


@needs_emulator
def test_the_viewers_part_runs_and_notices_wrong_pixels(monkeypatch, tmp_path):
    def no_window(size, vsync):
        raise NoWindowError

    def findings():
        with gpu_is(emulator()):
            run(TINY, ["view"], ["gpu", "cpu"], tmp_path)
        return json.loads((tmp_path / "results.json").read_text())

    monkeypatch.setattr("bench.watching.open_canvas", no_window)
    if why_no_gpu():  # the emulator passes for one, but it is Mesa that draws
        monkeypatch.setenv("EGL_PLATFORM", "surfaceless")
    if reason := (found := findings())["skipped"].get("view"):
        pytest.skip(reason)
    assert (found["wrong"], len(found["targets"])) == ([], 8)
    assert all(target["figure"] >= 0 for target in found["targets"])
    assert "OpenGL interop" in found["targets"][0]["name"]
    monkeypatch.setattr("gpulife.viewer.window.screen.Screen.upload_from_buffer", lambda *arguments: None)
    assert len(findings()["wrong"]) == 1


def test_repeats_are_interleaved_and_ratios_are_paired():
    order = []
    speeds = {"a": iter([1, 10, 100]), "b": iter([2, 20, 1000])}

    def probe(name):
        order.append(name)
        return next(speeds[name])

    samples = race({name: partial(probe, name) for name in speeds}, rounds=3)
    assert "".join(order) == "abbaab"
    assert samples["b"].over(samples["a"]) == 2
    summary = {"median": 10, "low": 1, "high": 100, "samples": [1, 10, 100], "rounds": [0, 1, 2]}
    assert samples["a"].summary() == summary


@pytest.mark.parametrize(("has_rounds", "share"), [(True, 25), (False, 62.5)])
def test_the_plot_pairs_a_slow_rule_with_life_in_the_same_rounds(has_rounds, share):
    rows = []
    for rule, by_round in {"B3/S23": {0: 4, 1: 4, 2: 4, 3: 16}, "B2/S": {0: 1, 3: 4}}.items():
        rate = Samples(by_round).summary()
        if not has_rounds:  # such a file still draws, paired by position
            del rate["rounds"]
        rows.append({"sweep": "rule", "hardware": "cpu", "height": 8, "rule": rule, plot._RATE: rate})
    axes = pytest.importorskip("matplotlib.figure").Figure().subplots()
    plot._variants(axes, rows)
    assert [bar.get_width() for bar in axes.patches] == [share]


def test_targets_use_the_better_of_gollys_figures_and_can_be_missed():
    def result(name, side, rate, hardware="cpu"):
        rates, limit = Samples({0: rate}), Samples({0: 200})
        return Result("size", name, (hardware, 1), Case.square(side), 1, rates, 0, "numpy", limit, limit)

    results = [
        result("gpulife cpu", 4096, 120),
        result("bgolly torus", 4096, 1),
        result("bgolly unbounded", 4096, 5),
    ]
    results += [result("gpulife cuda", side, rate, "gpu") for side, rate in ((4096, 3e13), (65536, 4e13))]
    targets = list(targets_for(results, SHORT, "NVIDIA H100"))
    assert [(target.figure, target.met) for target in targets] == [
        (0.6, True),
        (24, False),
        (40, False),
        (0.75, True),
    ]
    assert [Findings(targets=[Target("", figure, high=20)]).exit_status for figure in (20, 21)] == [0, 3]


def test_the_gate_limit_counts_the_instructions_that_it_runs():
    isa = runnable_here()[0]
    limits.cpu_gates(threads=1, seconds=0)()  # sets LLVM up
    module, machine = optimise(limits.generate_gates(), isa, f"{isa.architecture}-linux-gnu")
    assembly = machine.emit_assembly(module)
    assert sum(map(assembly.count, ("vpternlog", "xor\t", "xorps", "eor\t"))) == limits.CHAINS
