"""`run`'s analyses, `soups`, and the examples, as people use them."""

import csv
import json
import os
import re
import runpy
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import gpulife
from tests import ROOT
from tests.analysis.expected import live_cells, soup
from tests.command import command_line, gpulife_command, invoke, on_linux, report

EXAMPLES = ROOT / "examples"


def table(path):
    with Path(path).open() as file:
        return list(csv.DictReader(file))


def soups(arguments):
    result = invoke(f"soups {arguments} --json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def test_stats_are_the_rows_that_python_gets_and_the_plot_is_labelled():
    result = report("--size 90x70 --seed 3 -g 25 --every 10 --stats s.csv --plot s.svg")
    assert (
        Path("s.csv").read_text().startswith("generation,population,density,births,deaths,x,y,width,height\n")
    )
    world = soup(0.3, 3, width=90, height=70)
    expected = gpulife.observe(world, 25, every=10).tolist()
    np.testing.assert_allclose(np.loadtxt("s.csv", delimiter=",", skiprows=1), expected, rtol=1e-8)
    assert (result["generation"], result["population"], len(expected)) == (25, world.population, 3)
    for words in ("Generation", "Population", "Density", "Births", "Deaths", "seed 3"):
        assert words in Path("s.svg").read_text()


@pytest.mark.parametrize(
    "arguments", ["glider -g 0", "--size 8 --density 0 -g 3", "diehard --until-stable --every 999"]
)
def test_a_plot_of_next_to_nothing(arguments):
    assert invoke(f"run {arguments} --plot p.png").exit_code == 0
    assert np.asarray(Image.open("p.png")).std() > 5


def test_each_generation_is_saved_under_its_number_from_where_the_file_stands():
    report("acorn -g 7 -o start.rle")
    report("start.rle -g 25 --every 10 -o 'frames/{generation}.rle' -o 'g{generation:03}/x.mc' -o end.rle")
    assert sorted(map(str, Path().glob("*/*"))) == [
        *("frames/17.rle", "frames/27.rle", "frames/7.rle", "g007/x.mc", "g017/x.mc", "g027/x.mc")
    ]
    world = gpulife.load("start.rle")
    world.step(20)
    assert live_cells(gpulife.load("frames/27.rle")) == live_cells(world)
    assert gpulife.load("end.rle").generation == 32


def test_until_stable_in_json_and_in_words():
    def settling(arguments):
        result = report(f"{arguments} --until-stable")
        return [result[key] for key in ("generation", "stable_at", "period", "displacement")]

    assert settling("glider --size 8") == [0, 0, 32, {"x": 0, "y": 0}]
    assert settling("glider --size 8 -g 31") == [31, None, None, None]
    assert settling("lwss") == [0, 0, 4, {"x": -2, "y": 0}]
    assert settling("acorn") == [5206, 5206, 2, None]
    assert report("gosper-gun --until-stable --census -g 50")["census"] is None
    for arguments, words in {
        "diehard": "died out",
        "glider": "period 4, as a spaceship that moves by (1, 1)",
        "r-pentomino --census": "period 2, and ships that escape",
        "r-pentomino -g 9": "not by this generation",
    }.items():
        assert words in invoke(f"run {arguments} --until-stable").stdout
    assert re.search(
        r"\n6 +4.17 +glider +xq4_153\n", invoke("run r-pentomino --until-stable --census").stdout
    )


@pytest.mark.parametrize("frames", ["", "-o 'f/{generation}.rle'"])
@pytest.mark.parametrize(
    ("world", "last"), [("r-pentomino", 1103), ("diehard --size 64", 130), ("acorn -g 400", 400)]
)
def test_what_is_observed_ends_where_the_run_does(world, last, frames):
    assert report(f"{world} --until-stable --every 13 --stats s.csv {frames}")["generation"] == last
    report(f"{world} -g {last} --every 13 --stats plain.csv")
    assert Path("s.csv").read_text() == Path("plain.csv").read_text()
    assert sorted(int(path.stem) for path in Path().glob("f/*")) == list(range(0, last + 1, 13)) * bool(
        frames
    )


@pytest.mark.parametrize(
    "world",
    ["--size 20x17 -g 150", "--size 20 --edges dead --rule B36/S23", "--size 16 --edges infinite -g 500"],
)
def test_each_row_replays_alone(world):
    result = soups(f"{world} --count 6 --density 35%,0.123456789012 --seed 9 -o s.csv")
    assert Path("s.csv").read_text().startswith("seed,density,stable_at,period,population\n")
    rows = table("s.csv")
    assert len(rows) == result["count"] == 12
    assert result["unsettled"] == sum(not row["period"] for row in rows) >= ("-g" in world)
    for row in rows:
        again = report(f"{world} --seed {row['seed']} --density {row['density']} --until-stable")
        assert [row[key] for key in ("stable_at", "period", "population")] == [
            "" if again[key] is None else str(again[key]) for key in ("stable_at", "period", "population")
        ]


def test_a_sweep_has_the_means_of_its_rows_and_the_seeds_of_its_finds():
    result = soups("--count 300 --size 32 --density 0.4,0.1 -g 900 --seed 1 --census -o s.csv --plot s.svg")
    rows = np.genfromtxt("s.csv", delimiter=",", skip_header=1).reshape(2, 300, 5)
    for point, (seeds, _, lifetimes, _, populations) in zip(
        result["densities"], rows.transpose(0, 2, 1), strict=True
    ):
        settled = lifetimes[~np.isnan(lifetimes)]
        assert (point["count"], point["unsettled"]) == (300, 300 - len(settled))
        assert point["longest"] == {"seed": seeds[np.nanargmax(lifetimes)], "stable_at": settled.max()}
        for name, values in (("lifetime", settled), ("final_density", populations / 32**2)):
            error = values.std(ddof=1) / len(values) ** 0.5
            assert (point[name], point[f"{name}_error"]) == pytest.approx((values.mean(), error))
    assert result["unsettled"] > 0
    for words in ("Starting density", "Lifetime", "Final density", "standard error", "reached the limit"):
        assert words in Path("s.svg").read_text()
    assert result["finds"]["xs4_33"]["name"] == "block"
    for code, find in list(result["finds"].items())[-3:]:
        assert (
            code
            in report(f"--size 32 --seed {find['seed']} --density {find['density']} --until-stable --census")[
                "census"
            ]
        )


@pytest.mark.parametrize("arguments", ["--count 50", "--count 1 -g 0", "--count 2 --density 0,1"])
def test_the_report_in_words(arguments):
    output = invoke(f"soups {arguments} --seed 1 --census --plot p.png").stdout
    assert re.search(
        r"64x64 torus, B3/S23, seed 1\n.*soups/s.*Lifetime.*(blinker +\d+ +xp2_7|No objects)",
        output,
        re.DOTALL,
    )
    assert Image.open("p.png").width > 500


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("run --every 5", "--every is for"),
        ("run --stats s.csv --every 0", "--every must be"),
        ("run --stats kept.rle", "must end in .csv"),
        ("run --stats no/s.csv", "folder does not exist"),
        ("run --stats kept.csv --plot p.jpg", "plot's format"),
        ("run --stats kept.csv --rule B9", "B9"),
        ("run --plot p.png -o ./p.png", "both name"),
        ("run -o 'f/{generation}.txt'", "Cannot tell a format"),
        ("run --size 8 --stats kept.csv -o 'kept.rle/{generation}.rle'", "Cannot make the folder"),
        ("run --census", "needs --until-stable"),
        ("soups --count 0", "--count must be"),
        ("soups --count 1e18", "at most"),
        ("soups --density 0.1,,0.2", "--density must be"),
        ("soups --density 0.5,50%", "none twice"),
        ("soups -o kept.rle", "must end in .csv"),
        ("soups -o kept.csv --edges round", "edges must be"),
        ("soups -o kept.csv --size 1m", "needs"),
        ("soups -o kept.csv --seed -1", "seed must be"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(arguments, words):
    for name in ("kept.rle", "kept.csv"):
        Path(name).write_text("mine")
    result = invoke(arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert words in result.stderr
    assert {path.name: path.read_text() for path in Path().iterdir()} == {
        "kept.rle": "mine",
        "kept.csv": "mine",
    }


def interrupted(arguments, is_ready):
    process = subprocess.Popen(
        command_line(f"{arguments} --json"), stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    try:
        while process.poll() is None and not (Path("s.csv").exists() and is_ready(table("s.csv"))):
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        output, errors = process.communicate(timeout=60)
    finally:
        process.kill()
    assert (process.returncode, b"Traceback" in errors) == (130, False)
    return json.loads(output)


@on_linux
def test_rows_can_be_read_during_a_run_and_ctrl_c_keeps_them():
    result = interrupted(
        "run --size 300 --rule B2/S -g 1e15 --every 1000 --stats s.csv --until-stable",
        lambda rows: len(rows) > 2,
    )
    generations = [int(row["generation"]) for row in table("s.csv")]
    assert generations == list(range(0, 1000 * len(generations), 1000))
    assert (result["stable_at"], 0 <= result["generation"] - generations[-1] <= 1000) == (None, True)

    Path("s.csv").unlink()
    result = interrupted(
        "soups --count 1e9 --size 32 --seed 1 --census -o s.csv", lambda rows: len(rows) > 100
    )
    unbroken = soups(f"--count {result['count']} --size 32 --seed 1 --census -o unbroken.csv")
    assert Path("s.csv").read_text() == Path("unbroken.csv").read_text()
    assert (result["census"], result["densities"]) == (unbroken["census"], unbroken["densities"])


@on_linux
def test_ctrl_c_stops_a_soup_that_would_never_end():
    assert interrupted("soups --rule B2/S -g 1e18 -o s.csv", lambda rows: not time.sleep(0.3))["count"] == 0


@on_linux
@pytest.mark.parametrize(
    "arguments", ["run --size 32 -g 3000 -o end.rle --stats", "soups --size 16 --count 9000 -o"]
)
def test_a_full_disk_leaves_whole_rows_and_the_other_results(arguments):
    import resource

    result = gpulife_command(
        f"{arguments} s.csv --json", before=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9999, 9999))
    )
    assert (result.returncode, result.stderr.count("Error: File too large")) == (1, 1)
    assert Path("s.csv").read_text().endswith("\n")
    done = json.loads(result.stdout)
    assert (
        done["count"] == len(table("s.csv")) > 0
        if "count" in done
        else gpulife.load("end.rle").generation == 3000
    )


@on_linux
def test_soups_show_a_bar_on_a_terminal():
    terminal, its_end = os.openpty()
    process = subprocess.Popen(
        command_line("soups --count 1e9"), stderr=its_end, env=os.environ | {"TERM": "xterm"}
    )
    os.close(its_end)
    try:
        shown = b""
        while not re.search(rb"/1,000,000,000 .* soups/s .* left", shown):
            shown += os.read(terminal, 4096)
    finally:
        process.kill()
        os.close(terminal)
    assert process.wait() == -signal.SIGKILL


def test_the_example_of_growth_and_decay(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["example"])
    runpy.run_path(str(EXAMPLES / "growth_and_decay.py"), run_name="__main__")
    fates = dict(re.findall(r"(\d+)%: .* (grows|shrinks)", capsys.readouterr().out))
    assert (fates["5"], fates["20"], fates["50"]) == ("shrinks", "grows", "shrinks")
    assert Image.open("growth_and_decay.png").width > 500


@pytest.mark.slow
def test_the_example_of_damage_spreading(capsys):
    runpy.run_path(str(EXAMPLES / "damage_spreading.py"), run_name="__main__")
    assert int(re.search(r"([\d,]+) cells differ", capsys.readouterr().out)[1].replace(",", "")) > 1000
    assert Image.open("damage_spreading.png").width > 500


def test_the_example_of_a_hunt(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["example", "300"])
    runpy.run_path(str(EXAMPLES / "long_lived_soups.py"), run_name="__main__")
    lifetime = int(re.search(r"settles at (\d+)", capsys.readouterr().out)[1])
    assert report("methuselah.rle --until-stable")["stable_at"] == lifetime > 2000


def test_exploding_soups_are_named_once_and_still_run():
    result = invoke("soups --edges infinite --count 3 --rule B2/S --seed 1 -g 700 --engine cpu --json")
    (line,) = result.stderr.splitlines()
    assert re.match(r"Soups are exploding under B2/S: .* Give a lower limit", line)
    assert json.loads(result.stdout)["unsettled"] == 3


def test_on_the_plane_soups_end_with_a_population_and_not_a_density():
    command = "soups --edges infinite --count 5 --seed 1 --engine cpu"
    (point,) = json.loads(invoke(f"{command} --json -o a.csv --plot a.svg").stdout)["densities"]
    mean = np.loadtxt("a.csv", delimiter=",", skiprows=1)[:, -1].mean()
    assert (point["final_population"], point["final_density"]) == pytest.approx((mean, mean / 256))
    for text in (invoke(command).stdout, Path("a.svg").read_text()):
        assert ("Final population" in text, "Final density" in text) == (True, False)
