"""Whole runs of the benchmark report honestly, on grids too small for their figures to mean anything."""

import json
import sys
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest

from bench import plot
from bench.__main__ import run
from bench.peers import arrays, packed
from bench.peers.arrays import CupyRoll, NumpyRoll
from bench.reports.results import Findings, Processor, Result, Target
from bench.suites import sweeps
from bench.suites.sweep_targets import targets_for
from bench.timing.case import Case
from bench.timing.requirements import MissingError
from bench.timing.samples import Samples
from bench.timing.scope import SHORT
from tests.bench.support import TINY
from tests.emulator import needs_emulator
from tests.engines import emulator, gpu_is


@pytest.mark.slow
def test_one_wrong_cell_voids_its_trial(monkeypatch, tmp_path, capsys):
    class Flawed(NumpyRoll):
        def step(self, generations):
            super().step(generations)
            self._cells[-1, -1] ^= self.case.grid.width == 128

    monkeypatch.setattr(sweeps, "NumpyRoll", Flawed)
    assert run(TINY, ["size"], ["cpu"], tmp_path) == 1
    found = json.loads((tmp_path / "results.json").read_text())
    assert {result["width"] for result in found["results"]} == {64}
    assert found["wrong"] == ["numpy roll on 128x128 torus: its cells differ from those of the cpu engine"]
    assert "WRONG CELLS" in capsys.readouterr().out


def test_what_is_not_installed_is_listed_as_skipped(monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("PATH", "")
    for name in ("numba", "matplotlib.figure"):
        monkeypatch.setitem(sys.modules, name, None)
    arrays.compiled_stencil.cache_clear()
    packed.compiled_library.cache_clear()
    assert run(replace(TINY, sides={"cpu": (128,)}), ["size"], ["cpu"], tmp_path) == 0
    found = json.loads((tmp_path / "results.json").read_text())
    assert set(found["skipped"]) == {"numba stencil", "packed C", "bgolly", "the plot"}
    assert {result["contender"] for result in found["results"]} == {"gpulife cpu", "numpy roll"}
    assert capsys.readouterr().out.count("Skipped") == 4
    assert [path.name for path in tmp_path.iterdir()] == ["results.json"]


def test_ctrl_c_keeps_the_finished_trials(monkeypatch, tmp_path):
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
@pytest.mark.slow
def test_a_whole_run_on_both_kinds_of_hardware(monkeypatch, tmp_path):
    def no_arrays(self, case):
        raise MissingError("the emulator runs kernels only")

    monkeypatch.setattr(CupyRoll, "__init__", no_arrays)
    with gpu_is(emulator()):
        run(TINY, [*sweeps.SWEEPS, "fill-and-count"], ["gpu", "cpu"], tmp_path)
    found = json.loads((tmp_path / "results.json").read_text())
    assert found["wrong"] == []
    assert found["machine"]["gpu"]["multiprocessors"] == 2
    assert found["versions"]["numpy"] == np.__version__
    for sweep in ("size", "one generation a call", "rule", "edges"):
        names = {result["contender"] for result in found["results"] if result["sweep"] == sweep}
        assert {"gpulife cpu", "gpulife cuda"} <= names
    bandwidths = {
        (each["hardware"], each["threads"]): each["bytes_per_second"] for each in found["bandwidth"]
    }
    for result in found["results"]:
        rate, bandwidth = result["cell_updates_per_second"], bandwidths[result["hardware"], result["threads"]]
        # A cell update reads one bit and writes one.
        assert result["share_of_memory_limit"] == pytest.approx(rate["median"] * 2 / 8 / bandwidth["median"])
    assert sum(target["name"].endswith("in generations") for target in found["targets"]) == 4
    assert sum("over the fastest other" in target["name"] for target in found["targets"]) == 1
    if find_spec("matplotlib"):
        assert (tmp_path / "results.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(("has_rounds", "share"), [(True, 25), (False, 62.5)])
def test_the_plot_pairs_a_slow_rule_with_life_in_the_same_rounds(has_rounds, share):
    rows = []
    for rule, by_round in {"B3/S23": {0: 4, 1: 4, 2: 4, 3: 16}, "B2/S": {0: 1, 3: 4}}.items():
        rate = Samples(by_round).summary()
        if not has_rounds:  # such a file still draws, paired by position
            del rate["rounds"]
        rows.append(
            {"sweep": "rule", "hardware": "cpu", "height": 8, "rule": rule, "cell_updates_per_second": rate}
        )
    assert plot.shares_of_life(rows) == (["cpu: B2/S"], [share])


def test_targets_use_the_better_of_gollys_figures_and_can_be_missed():
    def result(name, side, rate, hardware="cpu"):
        processor, rates, limit = Processor(hardware, 1), Samples({0: rate}), Samples({0: 200})
        return Result("size", name, processor, Case.square(side), 1, rates, 0, "numpy", limit, limit)

    results = [
        result("gpulife cpu", 4096, 120),
        result("gpulife cpu", 16384, 140),
        result("gpulife cpu", 64, 35),
        result("packed C", 64, 70),
        result("bgolly torus", 4096, 1),
        result("bgolly unbounded", 4096, 5),
    ]
    results += [result("gpulife cuda", side, rate, "gpu") for side, rate in ((4096, 3e13), (65536, 4e13))]
    targets = list(targets_for(results, SHORT, "NVIDIA H100"))
    assert [(target.figure, target.met) for target in targets] == [
        (0.6, False),
        (0.7, True),
        (0.25, False),
        (24, False),
        (0.5, False),
        (40, False),
        (0.75, True),
    ]
    assert [Findings(targets=[Target("", figure, high=20)]).exit_status for figure in (20, 21)] == [0, 3]
