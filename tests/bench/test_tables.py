"""The benchmark writes the manual's tables, and its default run is the short one."""

import json
import re
from dataclasses import replace
from pathlib import Path

import pytest

from bench import __main__ as benchmark
from bench import sass, tables
from bench.suites import rates
from tests.bench.support import TINY, FakeClock
from tests.emulator import needs_emulator
from tests.engines import emulator, gpu_is


def test_only_the_headline_runs_unless_more_is_asked_for():
    parse = benchmark.parser().parse_args
    assert (parse([]).only, parse(["--all"]).only) == (("size", "single"), benchmark.PARTS)


def test_only_the_marked_tables_are_replaced():
    page = "a\n<!-- table: x -->\nold\n<!-- end -->\nb\n<!-- table: y -->\nkept\n<!-- end -->\n"
    assert tables.with_tables(page, {"x": r"new \1"}) == page.replace("old", r"new \1")


def test_each_part_has_its_place_in_the_manual():
    marked = set(
        re.findall(r"<!-- table: (\S+) -->", "".join(page.read_text("utf-8") for page in tables.PAGES))
    )
    parts = set(benchmark.PARTS) - {*benchmark.SWEEPS, "rates", "gpu-arrays"}
    assert marked == parts | {"machine", "headline", "sizes", "sweeps", "gpu"}


@pytest.mark.slow
def test_a_run_s_figures_reach_the_tables(monkeypatch):
    FakeClock(monkeypatch)
    scope = replace(TINY, sides={"cpu": (64,)}, peer_side=64, seconds=1)
    benchmark.run(scope, ["size", "fill-and-count"], ["cpu"], Path())
    run = json.loads(Path("results.json").read_text())
    (ours,) = (row for row in run["results"] if (row["contender"], row["threads"]) == ("gpulife cpu", 1))
    ours["cell_updates_per_second"]["median"] = 123e9
    found = tables.cpu_tables(run)
    names, _, figures = (line.split("|") for line in found["headline"].splitlines())
    assert figures[names.index(" gpulife, one core ")] == " 123 "
    assert "filling, in generations | 96.0 **(missed)** | at most 50 |" in found["fill-and-count"]
    with pytest.raises(SystemExit, match="one run of `python -m bench --all`"):
        tables.tables_of([run])
    with pytest.raises(SystemExit, match="wrong cells"):
        tables.tables_of([run | {"wrong": ["numba"]}])


@needs_emulator
@pytest.mark.slow
def test_a_gpu_s_rates_stand_beside_the_predictions(monkeypatch):
    try:
        sass.nvrtc(), sass.nvdisasm()
    except sass.MissingError as error:
        pytest.skip(str(error))
    every = rates.cases
    few = "Life", "Bosco's rule, of range 5"
    monkeypatch.setattr(rates, "cases", lambda side: {name: every(side)[name] for name in few})
    FakeClock(monkeypatch)
    with gpu_is(emulator()):
        benchmark.run(TINY, ["rates"], ["gpu"], Path())
    header, _, life, bosco = tables.tables_of([json.loads(Path("results.json").read_text())])[
        "gpu"
    ].splitlines()
    assert header.endswith(f"Measured on {emulator().properties.name} |")
    assert re.fullmatch(r"\| Life \| march \| \d+ \| 9\.\d+ \| 5\d \| 3\.15e-06 \|", life)  # 128 x 128 x 192
    assert "| larger |" in bosco
