"""Every command and snippet in the manual and in `--help` runs, at a size that a test can afford."""

import contextlib
import re
import shlex
from pathlib import Path

import pytest

from bench.__main__ import parser as bench_parser
from bench.round.__main__ import parser as round_parser
from bench.round.gather import parser as gather_parser
from tests import PROJECT, ROOT
from tests.command import invoke
from tests.emulator import needs_emulator
from tests.engines import emulator, gpu_is, why_no_gpu
from tests.huge.launcher import mpiexec, needs_mpi

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
SMALLER = {
    r"--size (16k|64k|512k|1m)\b": "--size 300",
    r"-g 1e[5-8]\b": "-g 2000",
    r"--count (1e\d|200)\b": "--count 20",
}
# In the output that a page shows, these lines depend on the machine.
VARYING = "...", "Engine ", "Algorithm ", "Speed  "


def name_of(page):
    return page.relative_to(ROOT).as_posix()


@pytest.fixture(autouse=True)
def quick_doctor(monkeypatch):
    monkeypatch.setattr("gpulife.api.doctor._TIMED_SECONDS", 0)


def run_line(line):
    """Return what a gpulife command prints."""
    for large, small in SMALLER.items():
        line = re.sub(large, small, line)
    words = shlex.split(line, comments=True)
    match words:
        case []:
            pass
        case ["gpulife", "view", *options] if "--record" not in options:
            options = ["--paused" if each == "--edit" else each for each in options]  # which needs a mouse
            assert invoke(shlex.join(["view", *options, "--terminal", "-g", "2"])).exit_code == 0, line
        case ["gpulife", *arguments] | ["srun", _, "gpulife", *arguments]:
            with gpu_is(emulator()) if "cuda" in arguments and why_no_gpu() else contextlib.nullcontext():
                result = invoke(shlex.join(arguments))
            assert result.exit_code == 0, line
            return result.stderr + result.stdout
        case ["mpiexec", "-n", _, "gpulife", *arguments]:
            result = mpiexec(2, shlex.join(arguments))
            assert result.returncode == 0, result.stderr
        case ["python", "-m", "bench", *arguments]:  # test_bench runs its parts
            bench_parser().parse_args(arguments)
        case ["python", "-m", "bench.round.gather", *arguments]:  # it needs the network
            gather_parser().parse_args(arguments)
        case ["bench/gpu_round.sh", *arguments]:  # it needs a GPU, and test_round runs its parts
            round_parser().parse_args(arguments)
        case ["pip", "install", extra]:
            assert re.fullmatch(r"\.\[(\w+)\]", extra)[1] in PROJECT["optional-dependencies"]
        case _:  # .ci/run runs these two
            assert line.startswith("python3 -m venv"), f"No test runs this: {line}"
    return ""


def marks_for(page):
    text = page.read_text("utf-8")
    return [needs_mpi] * ("\nmpiexec" in text) + [needs_emulator] * ("--engine cuda --" in text)


@pytest.mark.parametrize(
    "page",
    [pytest.param(page, marks=marks_for(page)) for page in PAGES],
    ids=name_of,
)
@pytest.mark.slow
def test_examples(page, capsys):
    text = page.read_text("utf-8")
    blocks = r"^```(\w*)\n(.*?)^```(?:\n\n```text\n(.*?)^```)?"
    for language, block, shown in re.findall(blocks, text, re.DOTALL | re.MULTILINE):
        assert language in ("python", "sh", "text")
        if language == "python":
            exec(block, {})
        printed = "".join(map(run_line, block.splitlines())) if language == "sh" else capsys.readouterr().out
        promised = [line for line in shown.splitlines() if not line.startswith(VARYING)]
        assert [line for line in promised if line not in printed.splitlines()] == [], printed
    for line in re.findall(r"`(python -m bench(?: [^`]*)?)`", text):
        run_line(line)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_to_a_file_and_a_heading(page):
    for name, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_the_index_leads_to_every_page():
    index = (ROOT / "docs" / "README.md").read_text("utf-8")
    pages = (page.relative_to(ROOT / "docs").as_posix() for page in ROOT.glob("docs/**/*.md"))
    assert [page for page in pages if f"]({page})" not in index] == ["README.md"]


@pytest.mark.parametrize(
    "command", ["", "run", "view", "soups", "search", "identify", "info", "patterns", "doctor"]
)
@pytest.mark.slow
def test_the_examples_in_the_help(command):
    examples = re.findall(r"^ +(gpulife .*)", invoke(f"{command} --help").stdout, re.MULTILINE)
    assert len(examples) >= 2
    for line in examples:
        run_line(line)


def test_the_architecture_page_names_every_module_at_the_top():
    page = (ROOT / "docs" / "architecture.md").read_text("utf-8")
    names = [
        each.stem
        for each in Path(ROOT, "gpulife").iterdir()
        if each.stem[0] != "_" and each.name != "py.typed"
    ]
    assert [name for name in names if not re.search(rf"^{name}(/|\.py) ", page, re.MULTILINE)] == []
