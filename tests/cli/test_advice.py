"""Wrong and half-remembered commands get a way out, and the shell can complete the right ones."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from gpulife.formats.catalogue import CATALOGUE
from tests.command import gpulife_command, invoke

ADVICE = {
    "help run": "Try: gpulife --help",
    "-V": "Try: gpulife --version",
    "rnu glider": "Did you mean run?",
    "acorn.rle": "put run, view or info before it",
    "show glider": "Try: gpulife view PATTERN",
    "convert a.rle b.mc": "gpulife run FILE -g 0 -o NEW_FILE",
    "--size 64": "put run, view or soups before '--size'",
    "run --steps 10": "Did you mean --generations N?",
    "run --generatoins=10": "Did you mean --generations N?",
    "run --until": "Did you mean --until-stable?",
    "run --width 64 --height 32": "Did you mean --size WxH?",
    "run --size 64 32": "as in --size 40x30",
    "run --gpu": "Did you mean --engine auto|cuda|cpu|numpy?",
    "run --pattern glider": "Give the pattern by itself",
    "run --record a.gif": "It goes with view.",
    "run --xyzzy": "gpulife run --help lists them",
    "run '--\x1b[2J'": r"no option '--\x1b[2J'",
    "run glider 100": "unexpected extra argument",
    "run glider --stats": "'--stats' requires an argument",
    "run glider -g --json": "-g must be a whole number",
    "run glider --stats --json": ".csv",
    "--verison": "Did you mean --version?",
    "run glider -o a.gif": "use gpulife view with --record",
    "run glider -o - --json": "both write to standard output",
    "run --device cuda:0": "To run on cuda or cpu, use --engine",
    "run --seed abc": "--seed must be a whole number, not 'abc'",
    "run 4096": "For a grid's size use --size",
    "run random": "For a random soup, give no pattern",
    "run glider-gun": "Did you mean gosper-gun, simkin-gun or glider?",
    "run https://example.org/glider.rle": "Download it first",
    "run 3o": "end it with !",
    "view glider -o a.gif": "Did you mean --record FILE?",
    "view --fps 30": "Did you mean --interval TIME?",
    "soups -n 100": "Did you mean --count N?",
}


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(("arguments", "advice"), ADVICE.items(), ids=ascii)
def test_a_wrong_command_gets_advice(tmp_path, arguments, advice):
    result = invoke(arguments)
    assert (result.exit_code, result.stdout, list(tmp_path.iterdir())) == (2, "", [])
    assert advice in result.stderr.splitlines()[-1]


def test_unusual_but_right_commands_get_none():
    for name in ("32", "-odd.rle"):
        Path(name).write_text("3o!")
    for arguments in ("-g4 --size=9 32", "-g 4 --size 9 32", "-g4 -osaved.rle --seed 1_0 ./-odd.rle"):
        assert json.loads(invoke(f"run {arguments} --json").stdout)["population"] == 3
    assert invoke("info -- -odd.rle").exit_code == invoke("run one two --help").exit_code == 0


@pytest.mark.parametrize(
    ("arguments", "option"),
    [
        ("run glider --engine numpy --threads 2", "--threads"),
        ("soups --count 1 --size 8 --engine cpu --device 0", "--device"),
        ("view glider -g 0 --terminal --zoom 4", "--zoom"),
        ("run glider -g 0 --size 8 --engine numpy --memory 1G", "--memory"),
        ("run glider -g 0 --algorithm tiled --memory 1G", "--memory"),
        ("run bug -g 0 --memory 1G", "--memory"),
        ("run glider -g 0 --rule B3/S23:T0,16 --size 99x16", "--size"),
        ("info glider --rule B3/S23:K8*,8", "--rule"),
    ],
)
def test_an_option_that_does_nothing_is_pointed_out(arguments, option):
    result = invoke(arguments)
    assert result.exit_code == 0
    assert result.stderr.count(f"{option} has no effect") == 1


def test_a_folder_of_rules_that_the_variable_cannot_hold_is_refused(tmp_path):
    (tmp_path / f"a{os.pathsep}b").mkdir()
    assert "give --rule the file's path" in invoke(f"info glider --rules-dir 'a{os.pathsep}b'").stderr


@pytest.mark.skipif(sys.platform == "win32" or not shutil.which("bash"), reason="needs bash")
@pytest.mark.slow
def test_bash_completes_commands_options_and_values():
    Path("bin").mkdir()
    Path("bin/gpulife").write_text(f'#!/bin/sh\nexec "{sys.executable}" -m gpulife "$@"\n')
    Path("bin/gpulife").chmod(0o755)
    for name in ("glint.rle", "2c5+eater.rle", "gl $(touch ran).rle"):
        Path(name).touch()
    offers = {
        "so": "soups",
        "run --che": "--checkpoint --checkpoint-every",
        "view --edges d": "dead",
        "info gl": "glider glint.rle",
        "info ": " ".join([*CATALOGUE, *sorted(["2c5+eater.rle", "bin/", "glint.rle"])]),
        "run glin": "",  # which leaves files to the shell
    }
    asks = "".join(
        f"COMP_WORDS=(gpulife {typed}); COMP_CWORD={len(typed.split(' '))}; _gpulife_completion gpulife\n"
        'echo "${COMPREPLY[*]}"\n'
        for typed in offers
    )
    result = subprocess.run(
        ["bash", "-c", f'eval "$(gpulife --show-completion; exit)"\n{asks}'],
        env=os.environ | {"PATH": f"{Path('bin').resolve()}:{os.environ['PATH']}"},
        capture_output=True,
        text=True,
        timeout=100,
    )
    assert result.stdout.splitlines() == list(offers.values()), result.stderr


def test_a_name_that_the_output_cannot_encode_is_escaped():
    result = gpulife_command("view glider -g 0 --record \u0436.gif", PYTHONIOENCODING="cp1252")
    assert (result.returncode, result.stdout.split()[-1]) == (0, r"'\u0436.gif'")
