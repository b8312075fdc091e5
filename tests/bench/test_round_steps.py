"""The round's steps name things that exist, and run on the emulator or with a script in place of ncu."""

import contextlib
import re
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec
from types import SimpleNamespace

import pytest

from bench import headline, ncu
from bench.__main__ import parser as bench_parser
from bench.round import SKIPPED_EXIT_STATUS, pytest_plugin, readers, steps
from bench.round.report import Status
from bench.timing.checks import WrongCellsError
from bench.timing.contenders import Gpulife
from tests import ROOT
from tests.bench.support import TINY, flip_a_cell, real_step
from tests.emulator import Emulator, needs_emulator
from tests.engines import emulator, gpu_is, using

# These are a few columns of what Nsight Compute 2025.3 prints for its sample report sobelFloat.ncu-rep.
COLUMNS = [
    ("Kernel Name", "", "void Sobel<float>(uchar4 *, uchar4 *, int, int)"),
    ("Grid Size", "", "(64, 64, 1)"),
    ("FBSP.TriageSCG.dramc__read_throughput.avg.pct_of_peak_sustained_elapsed", "%", ""),
    ("gpu__time_duration.sum", "ns", "31872"),
    ("smsp__average_warps_issue_stalled_long_scoreboard_per_issue_active.ratio", "inst", "2.49"),
    ("smsp__average_warps_issue_stalled_not_selected_per_issue_active.ratio", "inst", "3.36"),
    ("smsp__average_warps_issue_stalled_selected_per_issue_active.ratio", "inst", "1.00"),
]
TABLE = "\n".join(",".join(f'"{cell}"' for cell in row) for row in zip(*COLUMNS, strict=True))
WORKING_NCU = f"""
case "$*" in
  "--clock-control none --profile-from-start off "*) while [ $1 != --export ]; do shift; done; : >$2 ;;
  --import*) echo '{TABLE}' ;;
  *) exit 1 ;;
esac"""


def after(flag, command):
    return command[command.index(flag) + 1]


def test_the_test_files_and_functions_that_the_round_names_exist():
    assert "pytest.mark.gpu" in (ROOT / readers.INTEROP_TESTS).read_text("utf-8")
    for path, name, _ in steps.SANITIZED:
        assert f"def {name}" in (ROOT / path).read_text("utf-8"), f"{path} has no {name}"


def test_the_sanitizers_command_selects_each_of_its_tests(tmp_path):
    command = real_step("memcheck", tmp_path).command
    (tmp_path / "records").mkdir()
    pytest_command = [*command[command.index(sys.executable) :], "--collect-only"]
    listing = subprocess.run(pytest_command, cwd=ROOT, capture_output=True, text=True).stdout
    assert [name for path, name, _ in steps.SANITIZED if f"{path}::{name}" not in listing] == [], listing


@needs_emulator
@pytest.mark.slow
def test_the_sanitizers_tests_launch_every_kernel(tmp_path):
    command = real_step("memcheck", tmp_path).command
    (tmp_path / "records").mkdir()
    emulated = [*command[command.index(sys.executable) :], "-p", "tests.bench.emulated_gpu"]
    done = subprocess.run(emulated, cwd=ROOT, capture_output=True, text=True)
    shipped = {
        f"{path.name} {name}"
        for path in (ROOT / "gpulife/backends/cuda/kernels").iterdir()
        for name in re.findall(r"__global__ void (?:__launch_bounds__\(.*?\) )?(\w+)", path.read_text())
    }
    assert set((tmp_path / "records" / "kernels.txt").read_text().splitlines()) == shipped
    assert done.returncode == 0, done.stdout


def test_each_step_runs_a_module_that_exists_with_parts_that_the_benchmark_has(tmp_path):
    for step in [steps.unpacking(tmp_path, tmp_path), *steps.measurements(tmp_path, needs_interop=True)]:
        module = after("-m", step.command)
        assert find_spec(module), step.name
        if module == "bench":
            bench_parser().parse_args(step.command[3:])


@needs_emulator
def test_the_rounds_own_scripts_reach_the_gpu(tmp_path, monkeypatch, capsys):
    gpu = Emulator()
    monkeypatch.setattr(gpu, "free_bytes", lambda: 3 << 30)
    with gpu_is(gpu):
        exec(after("-c", steps.FIND_GPU.command), {})
        assert gpu.properties.name in capsys.readouterr().out
        exec(after("-c", real_step("memcheck", tmp_path).probe), {})
        assert "allocate" in gpu.calls
        assert pytest_plugin.pytest_xdist_auto_num_workers() == 1


@needs_emulator
def test_the_headline_names_the_gpu_and_can_miss_its_target(tmp_path, capsys):
    gpu = Emulator()
    gpu.properties = replace(gpu.properties, name="An H100")
    with gpu_is(gpu):
        assert headline.measure(TINY) == 3
    _, lines = real_step("headline", tmp_path).read(Status.MISSED, capsys.readouterr().out.splitlines())
    assert lines[0].endswith("on An H100: Life, 128x128 torus, right cells (target 50e12: MISSED)")
    assert "the cpu engine; numpy" in lines[1]


@needs_emulator
def test_wrong_cells_give_no_headline(monkeypatch, capsys):
    def flawed(self, generations):
        self.world.step(generations)
        flip_a_cell(self.world, 5, 5)

    monkeypatch.setattr(Gpulife, "step", flawed)
    with gpu_is(emulator()), pytest.raises(WrongCellsError):
        headline.measure(TINY)
    assert not capsys.readouterr().out


@needs_emulator
def test_only_a_pass_over_the_whole_grid_is_profiled(monkeypatch):
    launched = []

    @contextlib.contextmanager
    def profiling():
        before = len(emulator().calls)
        yield
        launched.extend(call for call in emulator().calls[before:] if call != "synchronize")

    monkeypatch.setitem(sys.modules, "cupyx.profiler", SimpleNamespace(profile=profiling))
    with using("emulated:4x8"):
        exec(ncu.PROFILED_SCRIPT.format(256), {})
    assert launched == ["march"]  # a self-check would also allocate, fill and count


@pytest.mark.skipif(sys.platform == "win32", reason="needs a shell")
@pytest.mark.parametrize(
    ("script", "status", "words"),
    [
        (WORKING_NCU, 0, "(64, 64, 1) blocks: 31.9 microseconds\nStall reasons, of 6.85 warp cycles"),
        (WORKING_NCU, 0, "not_selected 49%, long_scoreboard 36%, selected 15%"),
        (WORKING_NCU.replace("stalled", "other"), SKIPPED_EXIT_STATUS, "no stall reasons"),
        ("echo ==ERROR== No counters; exit 1", SKIPPED_EXIT_STATUS, "ncu failed: No counters"),
        ("exit 0", SKIPPED_EXIT_STATUS, "profiled no kernel"),
        (None, SKIPPED_EXIT_STATUS, "not on the PATH"),
    ],
    ids=["figures", "stalls", "no stalls", "failing", "no kernel", "missing"],
)
def test_the_profile_gives_stall_reasons_or_says_why_not(
    tmp_path, monkeypatch, capsys, script, status, words
):
    if script:
        (tmp_path / "ncu").write_text(f"#!/bin/sh\n{script}")
        (tmp_path / "ncu").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert ncu.main(tmp_path) == status
    _, lines = real_step("ncu", tmp_path).read(Status.PASSED, capsys.readouterr().out.splitlines())
    assert words in "\n".join(lines)
