import json
import os
import re
import signal
import subprocess
import sys

import numpy as np
import pytest

import gpulife
from gpulife.backends.cpu.engine import CpuEngine
from gpulife.system.values import parse_count, parse_density, parse_size
from tests.command import command_line, gpulife_command, invoke, on_linux, report
from tests.engines import assert_same, world_on


def test_values_as_people_type_them():
    sizes = {"4096": (4096, 4096), "64k": (65536, 65536), "40X30": (40, 30), "1mx2K": (2**20, 2048)}
    assert {text: parse_size(text) for text in sizes} == sizes
    assert {parse_density(text) for text in ("0.3", ".3", "30%", "30 %", "3e-1")} == {0.3}
    assert {parse_count(text) for text in ("1e6", "1_000_000", "1000000", "0.1E7")} == {10**6}
    assert parse_count("123456789012345678") == 123456789012345678


def test_json_has_the_fixed_keys():
    result = report("glider --size 40x30 --edges dead -g 4 --engine cpu --threads 1")
    seconds, rate, device = (result.pop(key) for key in ("seconds", "cell_updates_per_second", "device"))
    assert rate == pytest.approx(40 * 30 * 4 / seconds)
    assert device.endswith(", 1 thread")
    assert result == {
        **{"engine": "cpu", "rule": "B3/S23", "edges": "dead", "width": 40, "height": 30, "seed": None},
        **{"algorithm": "dense", "states": {"1": 5}, "surface": "P40,30"},
        **{"generation": 4, "population": 5, "bounding_box": {"x": 20, "y": 15, "width": 3, "height": 3}},
    }
    assert report("diehard --size 64 -g 130")["bounding_box"] is None


def test_the_defaults_and_a_replayed_seed():
    first = report("")
    assert (first["width"], first["height"], first["edges"], first["generation"]) == (
        4096,
        4096,
        "torus",
        1000,
    )
    assert report(f"--seed {first['seed']} --density 30%")["population"] == first["population"]


def test_the_summary():
    output = invoke("run r-pentomino --size 600 --edges dead -g 1103 --engine cpu").stdout
    for line in (
        "World +600x600 with dead edges, B3/S23",
        "Generation +1,103",
        "Population +116",
        "Speed .*/s",
    ):
        assert re.search(line, output)


def test_a_run_carries_on_from_its_own_output():
    report("--size 70x50 --edges dead --rule B36/S23 --seed 4 -g 30 -o half.rle -o half.npy")
    assert report("half.rle -g 12 -o a.npy")["generation"] == 42
    report("half.npy --edges dead --rule 23/36 -g 12 -o b.npy")
    world = world_on("numpy", width=70, height=50, edges="dead", rule="B36/S23")
    world.randomize(0.3, seed=4)
    world.step(42)
    for name in ("a.npy", "b.npy"):
        np.testing.assert_array_equal(np.load(name), world.to_numpy())


def test_a_pattern_is_stamped_over_a_soup():
    assert report("glider --size 10 --density 1 -g 0")["population"] == 96
    assert report("glider --density 0 -g 0")["width"] == 4096
    assert "--seed has no effect" in invoke("run glider --size 10 --seed 1").stderr


def test_info(tmp_path):
    (tmp_path / "a").write_text(
        "#N A\x1b[2J\n#O \u674e\n#C [red]\n#C two\n#CXRLE Gen=4\nx=0,y=0,rule=23/36:P9,8\n3o!"
    )
    assert json.loads(invoke("info a --json").stdout) == {
        "format": "RLE",
        "rule": "B36/S23",
        "grid": {"width": 9, "height": 8, "edges": "dead"},
        "surface": "P9,8",
        "size": {"width": 3, "height": 1},
        "population": 3,
        "generation": 4,
        "name": "A\ufffd[2J",
        "author": "\u674e",
        "comments": ["[red]", "two"],
    }
    assert invoke("info a").stdout.splitlines() == [
        "Name        A\ufffd[2J",
        "Author      \u674e",
        "Format      RLE",
        "Rule        B36/S23",
        "Grid        9x8 with dead edges",
        "Size        3x1",
        "Population  3",
        "Generation  4",
        "Comments    [red]",
        "            two",
    ]
    assert json.loads(invoke("info acorn --json").stdout)["author"] == "Charles Corderman"
    assert json.loads(gpulife_command("info - --json", stdin=".O\nO\n").stdout)["format"] == "plaintext"


def test_standard_input():
    result = gpulife_command("run - --size 9 -g 1 --json --engine numpy", stdin="x = 3, y = 1\n3o!")
    assert json.loads(result.stdout)["bounding_box"] == {"x": 4, "y": 3, "width": 1, "height": 3}
    assert result.stderr == ""


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--size 0", "width must be at least 1"),
        ("--size -5", "--size must be"),
        ("--size 4x4x4", "--size must be"),
        ("--size 9999999999999", "at most 1,073,741,824"),
        ("--size 1000m --engine cpu", r"needs .* bytes\), but .* bytes\) free"),
        ("--density 30", "percentage"),
        ("--density nan", "--density must be"),
        ("-g -1", "-g must be"),
        ("-g 1.5", "-g must be"),
        ("-g 1e999999999", "-g must be"),
        ("--seed -1", "seed must be at least 0"),
        ("--rule B9", "only 8"),
        ("--rule JvN29", "built into Golly"),
        ("--rule B3/S23:K8*,8*", "two twists"),
        ("--edges round", "sphere or infinite"),
        ("glider --edges infinite --rule B3/S23:T8", "the edges cannot be infinite"),
        ("--engine gpu", "auto, cuda, cpu or numpy"),
        ("--threads 0", "at least 1"),
        (
            "glider --edges dead",
            "3x3 pattern with no grid of its own, and dead edges need one. Give it one with --size",
        ),
        ("pulsar --size 12", "13x13, which does not fit the 12x12 grid"),
        ("missing.rle", "no file or built-in pattern named 'missing.rle'"),
        ("'\x1b[31m[red].rle'", r"'\\x1b\[31m\[red\].rle'"),
        ("''", "no file or built-in pattern named ''"),
        (".", "Cannot read '.'"),
        ("-o out.txt", ".rle, .mc, .lif, .csv or .cells, with or without .gz, or in .npy, .png or .h5"),
        ("-o out.npy.gz", "Cannot tell a format"),
        ("--size 17mx1 -o out.cells", "16,777,216 cells wide"),
        ("glidr", "Did you mean glider"),
        ("-o ok.rle -o missing/out.rle", "folder does not exist"),
        ("-o folder.rle", "folder or a device"),
        (f"-o {'n' * 300}.rle", "Cannot write"),
        ("--size 1000m -o out.npy", "its disk has"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_bad_input_is_one_line_and_status_2_before_any_run(tmp_path, arguments, cause):
    (tmp_path / "folder.rle").mkdir()
    result = invoke(f"run -g 1e18 {arguments}")
    assert (result.exit_code, result.stdout) == (2, "")
    (line,) = result.stderr.splitlines()
    assert re.search(cause, line)
    assert [path.name for path in tmp_path.iterdir()] == ["folder.rle"]


@on_linux
def test_an_address_space_limit_is_respected():
    import resource

    result = gpulife_command(
        "run --size 128k --engine cpu",
        before=lambda: resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30)),
        OPENBLAS_NUM_THREADS="1",
    )
    assert result.returncode == 2
    assert "ulimit -v" in result.stderr


@on_linux
def test_one_failed_output_costs_neither_the_others_nor_the_old_file(tmp_path):
    import resource

    (tmp_path / "big.npy").write_text("old")
    result = gpulife_command(
        "run glider --size 2000 -g 4 --engine cpu -o big.npy -o small.rle --json",
        before=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20)),
    )
    assert (result.returncode, result.stderr) == (1, "Error: File too large ('big.npy').\n")
    assert json.loads(result.stdout)["population"] == gpulife.pattern("small.rle").population == 5
    assert (tmp_path / "big.npy").read_text() == "old"
    assert len(list(tmp_path.iterdir())) == 2


@on_linux
@pytest.mark.parametrize("engine", ["numpy", "cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_the_bar_shows_on_a_terminal_and_ctrl_c_keeps_the_result(engine):
    terminal, its_end = os.openpty()
    process = subprocess.Popen(
        command_line(
            f"run --size 1500 --seed 2 -g 1e9 --engine {engine} --algorithm dense -o out.rle --json"
        ),
        stdout=subprocess.PIPE,
        stderr=its_end,
        env=os.environ | {"TERM": "xterm", "COLUMNS": "120"},
    )
    os.close(its_end)
    try:
        shown = b""
        while not re.search(rb"/1,000,000,000 .*cell updates/s .* left", shown):
            shown += os.read(terminal, 4096)
        process.send_signal(signal.SIGINT)
        result = json.loads(process.communicate(timeout=60)[0])
    finally:
        process.kill()
        os.close(terminal)
    assert process.returncode == 130
    assert 0 < result["generation"] < 10**9
    unbroken = world_on("cpu" if engine == "numpy" else engine, width=1500, height=1500)
    unbroken.randomize(seed=2)
    unbroken.step(result["generation"])
    assert_same(gpulife.load("out.rle", engine="cpu"), unbroken)


@on_linux
@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_when_the_reader_of_both_streams_has_gone(tmp_path, signal_number):
    """As under `2>&1 | tee`. Ctrl-C saves and SIGTERM does not; neither leaves a temporary file."""
    script = f"""
import os, signal, gpulife, gpulife.__main__
from gpulife.universes.universe import Universe
step, fsync = Universe.step, os.fsync
Universe.step = lambda self, n: (step(self, 4), {signal_number} == 2 and signal.raise_signal(2))
os.fsync = lambda file: signal.raise_signal(15) if {signal_number} == 15 else fsync(file)
gpulife.__main__.main()
"""
    reader, writer = os.pipe()
    os.close(reader)
    command = [
        sys.executable,
        "-c",
        script,
        "run",
        "glider",
        "--size",
        "9",
        "--engine",
        "numpy",
        "-o",
        "out.rle",
    ]
    assert subprocess.run(command, stdout=writer, stderr=writer, timeout=60).returncode == 128 + signal_number
    os.close(writer)
    saved = [gpulife.load(path, engine="numpy").generation for path in tmp_path.iterdir()]
    assert saved == ([4] if signal_number == signal.SIGINT else [])


@on_linux
def test_closed_streams_do_no_harm():
    arguments = "run glider --size 8 --seed 1 --json --engine numpy"
    assert json.loads(gpulife_command(arguments, before=lambda: os.close(2)).stdout)["population"] == 5
    assert gpulife_command(arguments, before=lambda: os.close(1)).returncode == 0


def test_ctrl_c_while_saving_lets_the_save_finish(monkeypatch):
    monkeypatch.setattr("os.fsync", lambda file: signal.raise_signal(signal.SIGINT))
    previous = signal.getsignal(signal.SIGINT)
    try:
        assert invoke("run glider --size 8 -o out.rle").exit_code == 130
    finally:
        signal.signal(signal.SIGINT, previous)
    assert gpulife.pattern("out.rle").population == 5


def test_help_imports_nothing_heavy():
    result = gpulife_command("run --help", PYTHONPROFILEIMPORTTIME="1")
    assert "--generations" in result.stdout
    assert re.search(r"\| +typer$", result.stderr, re.MULTILINE)
    assert not re.search(r"\| +(numpy|llvmlite|cupy|psutil)$", result.stderr, re.MULTILINE)


def test_patterns_lists_them_all():
    names = [line.split()[0] for line in invoke("patterns").stdout.splitlines()[1:]]
    assert " ".join(names) == (
        "block beehive blinker toad beacon pulsar pentadecathlon glider lwss mwss hwss "
        "loafer copperhead puffer "
        "gosper-gun simkin-gun r-pentomino acorn rabbits diehard garden-of-eden replicator "
        "brain-ship brain-pinwheel star-wars-ship star-wars-orbit wire-clock wire-diodes wire-xor "
        "bug"
    )


def test_doctor_checks_and_times_each_engine():
    result = invoke("doctor --json")
    engines = json.loads(result.stdout)["engines"]
    assert result.exit_code == 0
    assert engines["cuda"]["status"] == "ok" or engines["cuda"]["reason"]
    for name in ("cpu", "numpy"):
        assert engines[name]["status"] == "ok"
        assert engines[name]["cell_updates_per_second"] > 0


def test_doctor_fails_on_a_wrong_engine(monkeypatch):
    step = CpuEngine.step
    monkeypatch.setattr(CpuEngine, "step", lambda engine, generations: step(engine, generations - 1))
    result = invoke("doctor")
    assert result.exit_code == 1
    assert re.search("cpu +failed +Its cells differ from numpy's", result.stdout)


def test_a_small_grid_has_no_word_about_gpus():
    result = gpulife_command("run --size 1024 -g 1", CUDA_VISIBLE_DEVICES="")
    assert (result.returncode, result.stderr) == (0, "")
