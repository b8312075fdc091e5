"""Real ranks, under a real mpiexec."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpulife
from gpulife.backends.strips import routes, strip_tops
from gpulife.cells.topology import Edge
from gpulife.distributed.halo_exchange import _is_cuda_aware
from tests.cli.option_sets import with_each_option
from tests.command import command_line, gpulife_command, invoke, on_linux, report
from tests.emulator import needs_emulator
from tests.huge.launcher import MPIEXEC, mpiexec, needs_mpi

DRIVER = [sys.executable, str(Path(__file__).with_name("ranks.py"))]


@given(st.integers(1, 200), st.integers(1, 70), st.booleans(), st.integers(1, 32))
def test_routes_bring_each_halo_row_once_from_its_owner(height, ranks, wraps, depth):
    tops = strip_tops(height, ranks)
    brought = [
        (receiver, tops[receiver] + received + row, tops[sender] + sent + row)
        for sender, sent, receiver, received, rows in routes(
            tops, Edge.PERIODIC if wraps else Edge.DEAD, depth
        )
        for row in range(rows)
        if 0 <= sent + row < tops[sender + 1] - tops[sender]
    ]
    assert brought == [
        (rank, y, y % height)
        for rank in range(len(tops) - 1)
        for y in (*range(tops[rank] - depth, tops[rank]), *range(tops[rank + 1], tops[rank + 1] + depth))
        if wraps or 0 <= y < height
    ]


@needs_mpi
@pytest.mark.parametrize(
    ("ranks", "engine", "is_cuda_aware"),
    [
        (3, "cpu", ""),
        *(pytest.param(ranks, "cpu", "", marks=pytest.mark.slow) for ranks in (2, 5)),
        pytest.param(3, "emulated:4x8", "0", marks=needs_emulator),
        pytest.param(2, "emulated:tiles", "1", marks=needs_emulator),
        pytest.param(3, "cuda", "", marks=pytest.mark.gpu),
    ],
)
def test_ranks_do_all_that_numpy_does(ranks, engine, is_cuda_aware):
    result = mpiexec(ranks, [*DRIVER, engine], GPULIFE_CUDA_AWARE_MPI=is_cuda_aware)
    assert (result.returncode, result.stdout) == (0, "All agree.\n"), result.stderr


@pytest.mark.slow
@needs_mpi
@pytest.mark.parametrize(
    ("engine", "is_cuda_aware"),
    [
        *(pytest.param("emulated:tiles", is_aware, marks=needs_emulator) for is_aware in "01"),
        pytest.param("cuda", "", marks=pytest.mark.gpu),
    ],
)
def test_ranks_on_gpus_swap_the_halos_of_every_layer(engine, is_cuda_aware):
    result = mpiexec(2, [*DRIVER, engine, "states"], GPULIFE_CUDA_AWARE_MPI=is_cuda_aware)
    assert (result.returncode, result.stdout) == (0, "All agree.\n"), result.stderr


@pytest.mark.slow
@needs_mpi
def test_a_run_handed_from_one_number_of_ranks_to_another_ends_the_same():
    arguments = "acorn --size 150x101 --edges dead --density 0.3 --seed 1 --until-stable --census --every 11"
    outputs = "--stats {0}.csv -o {0}.rle -o {0}.png --json"
    expected = json.loads(invoke(f"run {arguments} {outputs.format('alone')}").stdout)
    for ranks, limit in ((3, 101), (1, 250), (5, 301), (2, 100_000)):
        result = mpiexec(ranks, f"run {arguments} -g {limit} --checkpoint c.h5 {outputs.format('shared')}")
        assert result.returncode == 0, result.stderr
        assert result.stderr.count("Picking up") == (ranks != 3)
    found = json.loads(result.stdout)
    assert found["device"].startswith("2 ranks on CPU")
    for key in ("stable_at", "period", "population", "census"):
        assert found[key] == expected[key]
    for suffix in ("csv", "rle", "png"):
        assert Path(f"shared.{suffix}").read_bytes() == Path(f"alone.{suffix}").read_bytes()


@pytest.mark.slow
@needs_mpi
def test_each_option_prints_and_writes_what_it_does_in_one_process():
    result = mpiexec(2, [*DRIVER, "options"])
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout) == with_each_option()


@needs_mpi
@pytest.mark.slow
def test_soups_are_shared_out():
    arguments = "soups --count 700 --size 24 --density 0.3,0.5 --seed 1 --census --json -o"
    shared, alone = (
        json.loads(each.stdout) for each in (mpiexec(3, f"{arguments} a.csv"), invoke(f"{arguments} b.csv"))
    )
    assert Path("a.csv").read_text() == Path("b.csv").read_text()
    assert (shared["census"], shared["finds"], shared["device"][:7]) == (
        alone["census"],
        alone["finds"],
        "3 ranks",
    )


@needs_mpi
@pytest.mark.parametrize(
    ("command", "status", "words"),
    [
        ("run --size nine", 2, "--size must be"),
        ("run --size 4m --engine cpu", 2, "each of the 2 ranks on this machine has"),
        ("run --size 8 --engine numpy", 2, "runs in one process only"),
        ("run glider -g 4", 0, "rank 0 alone"),
        ([*DRIVER, "fails", "run", "--size", "500"], 1, "Rank 1 on .*: ZeroDivisionError"),
    ],
)
@pytest.mark.slow
def test_a_job_says_once_what_is_wrong_and_ends(command, status, words):
    result = mpiexec(2, command)
    assert (result.returncode, len(re.findall(words, result.stderr))) == (status, 1)
    assert "Traceback" not in result.stderr


@needs_mpi
@pytest.mark.slow
def test_without_mpi4py_nothing_runs_unless_separate_runs_are_asked_for():
    Path("mpi4py.py").write_text("raise ModuleNotFoundError(name='mpi4py')")
    hidden = {"PYTHONPATH": f"{Path.cwd()}{os.pathsep}{os.environ['PYTHONPATH']}"}
    result = mpiexec(3, "run --size 8", **hidden)
    assert (
        result.returncode,
        "Population" in result.stdout,
        result.stderr.count("mpi4py is not installed"),
    ) == (1, False, 1)
    assert (
        mpiexec(2, "run --size 8 --engine numpy", GPULIFE_MPI="0", **hidden).stdout.count("Population") == 2
    )


@needs_mpi
def test_the_launcher_of_another_mpi_library_is_noticed():
    result = gpulife_command("run --size 8", OMPI_COMM_WORLD_RANK="0", OMPI_COMM_WORLD_SIZE="4")
    assert (result.returncode, result.stdout) == (1, "")
    assert "started 4 processes, but MPI sees 1" in result.stderr


@needs_mpi
@on_linux
def test_a_rank_that_is_told_to_end_while_joining_takes_the_job_with_it():
    Path("sitecustomize.py").write_text(
        "import os, signal, sys\n"
        "def hook(event, details):\n"
        "    if event == 'import' and details[0] == 'mpi4py' and os.environ['PMI_RANK'] == '1':\n"
        "        signal.raise_signal(signal.SIGTERM)\n"
        "sys.addaudithook(hook)\n"
    )
    assert mpiexec(
        2, "run --size 8", PYTHONPATH=f"{Path.cwd()}{os.pathsep}{os.environ['PYTHONPATH']}"
    ).returncode


@needs_mpi
@on_linux
@pytest.mark.parametrize("ending", ["SIGTERM to mpiexec", "SIGUSR1 to rank 1", "SIGKILL to rank 1"])
@pytest.mark.slow
def test_the_bar_shows_and_a_signal_ends_the_job(ending):
    terminal, its_end = os.openpty()
    arguments = "--size 700 --seed 1 --engine cpu --checkpoint c.h5"
    job = subprocess.Popen(
        [MPIEXEC, "-n", "2", *command_line(f"run {arguments} -g 1e9")],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=its_end,
        env=os.environ | {"TERM": "xterm", "COLUMNS": "120"},
    )
    os.close(its_end)
    try:
        shown = b""
        while not re.search(rb"/1,000,000,000 .* left", shown):
            shown += os.read(terminal, 4096)
        ranks = {
            each.environ().get("PMI_RANK"): each for each in psutil.Process(job.pid).children(recursive=True)
        }
        (job if "mpiexec" in ending else ranks["1"]).send_signal(getattr(signal, ending.split()[0]))
        assert job.wait(timeout=60) in (range(1, 256) if "KILL" in ending else [130])
    finally:
        job.kill()
        os.close(terminal)
    assert not psutil.wait_procs(list(ranks.values()), timeout=10)[1] or all(
        each.status() == "zombie" for each in ranks.values()
    )
    if "KILL" not in ending:
        saved = gpulife.load("c.h5")
        assert saved.population == report(f"--size 700 --seed 1 -g {saved.generation}")["population"]


@pytest.mark.parametrize(
    ("vendor", "choice", "is_direct"),
    [("Open MPI", "", False), ("Open MPI", "1", True), ("MPICH", "", True), ("MPICH", "0", False)],
)
def test_open_mpi_is_not_believed_about_gpus(monkeypatch, vendor, choice, is_direct):
    monkeypatch.setenv("GPULIFE_CUDA_AWARE_MPI", choice)
    monkeypatch.setattr("ctypes.CDLL", lambda path: SimpleNamespace(MPIX_Query_cuda_support=lambda: 1))
    assert _is_cuda_aware(SimpleNamespace(get_vendor=lambda: (vendor, (5, 0, 1)), __file__="")) == is_direct


@needs_mpi
@needs_emulator
@pytest.mark.parametrize(
    ("options", "gpus"), [("", [0, 1]), ("--device=3 --engine CUDA", [3, 0]), ("--engine cpu", [None, None])]
)
@pytest.mark.slow
def test_each_rank_has_its_gpu_before_mpi_starts_and_asks_for_serialized(options, gpus):
    result = mpiexec(2, [*DRIVER, "starts", "run", "--size", "8", "-g", "0", *options.split()])
    assert result.returncode == 0, result.stderr
    assert [json.loads(Path(f"{rank}.json").read_text()) for rank in (0, 1)] == [[gpu, True] for gpu in gpus]


@needs_mpi
@needs_emulator
def test_ranks_that_share_a_gpu_divide_its_memory():
    result = mpiexec(2, [*DRIVER, "shares"])
    assert result.returncode == 0, result.stderr
    shared, refusal, apart = result.stdout.splitlines()
    assert all(32 < gib < 39 for gib in json.loads(shared))  # in place
    assert "each of the 2 ranks on Emulated GPU of 2 SMs has 39.0 GiB" in refusal
    assert all(64 < gib < 78 for gib in json.loads(apart))  # in two buffers
