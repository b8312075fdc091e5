"""`--checkpoint`: a run that is stopped in any way ends as an unbroken one does."""

import json
import os
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from unittest.mock import patch

import h5py
import pytest

import gpulife
from gpulife.runs import stepping
from tests.analysis.expected import soup
from tests.command import command_line, gpulife_command, invoke, is_writing_in, on_linux, report
from tests.emulator import needs_emulator
from tests.engines import assert_same, using

SAME = ("generation", "population", "bounding_box", "seed", "stable_at", "period", "displacement", "census")


def files():
    return {
        path.name: path.read_bytes() for path in Path().iterdir() if path.is_file() and path.suffix != ".lock"
    }


def outcome(arguments):
    result = report(f"{arguments} --stats s.csv -o end.rle")
    return [result.get(key) for key in SAME], Path("s.csv").read_text(), Path("end.rle").read_text()


@pytest.mark.slow
@on_linux
def test_kill_9_at_any_point_of_a_save_loses_nothing():
    arguments = (
        "run --size 40x30 --seed 1 -g 30 --engine numpy --stats s.csv --every 4 -o end.rle --checkpoint c.h5"
    )
    driver = [
        sys.executable,
        Path(__file__).with_name("crashing.py"),
        "2",
        *arguments.split(),
        "--checkpoint-every",
        "0",
    ]
    errors = subprocess.run(driver, capture_output=True, text=True, check=True, timeout=200).stderr
    unbroken, generations = Path("at-2"), set()
    assert errors.count("Killed with ['c.h5',") > 10
    assert "Error" not in errors
    for folder in Path().glob("at[0-9]*"):
        for name in ("s.csv", "end.rle"):
            assert (folder / name).read_text() == (unbroken / name).read_text()
        assert not list(folder.glob("*.part"))
        if (folder / "left.h5").exists():
            left, plain = gpulife.load(folder / "left.h5", engine="numpy"), soup(0.3, 1, width=40, height=30)
            plain.step(left.generation)
            assert_same(left, plain)
            generations.add(left.generation)
    assert len(generations) > 2


def size_of(name):
    try:
        return Path(name).stat().st_size
    except FileNotFoundError:
        return 0


def started(arguments, is_ready):
    process = subprocess.Popen(
        command_line(arguments), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )
    while process.poll() is None and not is_ready(process):
        time.sleep(0.001)
    return process


@pytest.mark.slow
@on_linux
def test_signals_save_and_a_second_run_is_kept_out():
    world, last = "--size 3000x2000 --rule B2/S --every 50 --engine cpu", 0
    arguments = f"run {world} -g 1e9 --stats s.csv --checkpoint c.h5 --json"
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGKILL):
        is_killed = number == signal.SIGKILL
        if is_killed:
            process = started(f"{arguments} --checkpoint-every 0", partial(is_writing_in, Path.cwd()))
        else:
            process = started(arguments, lambda _, size=size_of("s.csv"): size_of("s.csv") > size + 200)  # noqa: B008
        if number == signal.SIGTERM:
            intruder = invoke(arguments.replace("s.csv", "other.csv"))
            assert (intruder.exit_code, "Another run is using 'c.h5'" in intruder.stderr) == (2, True)
        process.send_signal(number)
        output = process.communicate(timeout=60)[0]
        if not is_killed:
            assert process.returncode == 130
            assert json.loads(output)["generation"] == gpulife.load("c.h5").generation > last
        last = gpulife.load("c.h5").generation
    resumed = outcome(f"{world} -g {last + 120} --checkpoint c.h5")
    assert resumed == outcome(f"{world} -g {last + 120} --seed {resumed[0][3]}")


@pytest.mark.slow
@on_linux
def test_a_full_disk_leaves_the_last_checkpoint_whole():
    import resource

    report("acorn --size 900 --density 0.3 -g 5 --checkpoint c.h5")
    before = files()
    for room in (0, 300, 5000, len(before["c.h5"]) // 2):
        limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))  # noqa: B023, E731
        result = gpulife_command(
            "run acorn --size 900 --density 0.3 -g 6 --checkpoint c.h5 --engine numpy", before=limit
        )
        assert (result.returncode, result.stderr.splitlines()[-1]) == (1, "Error: File too large ('c.h5').")
        assert files() == before


@pytest.mark.parametrize(
    "engines",
    [
        ("numpy", "cpu"),
        pytest.param(("cpu", "emulated:tiles"), marks=needs_emulator),
        pytest.param(("cuda", "cpu"), marks=pytest.mark.gpu),
    ],
)
@pytest.mark.parametrize("world", ["--size 70x50 --seed 3 --rule B0246/S1357 --edges dead", "acorn"])
def test_it_picks_up_on_any_engine_and_a_finished_run_stays_finished(engines, world):
    for engine, generations in zip(engines, (33, 70), strict=True):
        with using(engine) as name:
            resumed = outcome(f"{world} --every 7 -g {generations} --engine {name} --checkpoint c.h5")
    assert (
        outcome(f"{world} --every 7 -g 70 --checkpoint c.h5")
        == resumed
        == outcome(f"{world} --every 7 -g 70")
    )


@pytest.mark.parametrize("is_small", [True, False])
@pytest.mark.parametrize(
    ("world", "stops"),
    [
        ("diehard --size 64", (100, 130, 131, 200)),
        ("r-pentomino", (700, 1104, 1150)),
        ("glider --size 30x31 -g 4000", (1, 200)),
    ],
)
def test_a_search_that_is_picked_up_finds_the_same_beginning(world, stops, is_small):
    arguments = f"{world} --until-stable --census --every 9"
    unbroken = outcome(arguments)
    for stop in stops:
        Path("c.h5").unlink(missing_ok=True)
        # It is stopped there, before the search has seen that it is in a cycle.
        with patch(
            "gpulife.analysis.stability.StabilitySearch.run", lambda self, step, stop=stop: step(stop)
        ):
            assert outcome(f"{arguments} --checkpoint c.h5")[0][0] == stop
        with patch.object(stepping, "_MOST_UPDATES_TO_REPEAT", 2**60 * is_small):
            assert (
                outcome(f"{arguments} --checkpoint c.h5")
                == outcome(f"{arguments} --checkpoint c.h5")
                == unbroken
            )


def test_a_period_longer_than_the_rest_of_the_limit_is_still_found():
    arguments = "glider --size 30x31 --until-stable"
    assert report(f"{arguments} -g 3000 --checkpoint c.h5")["period"] is None
    assert report(f"{arguments} -g 3720 --checkpoint c.h5")["period"] == 3720


def test_the_plot_of_a_resumed_run_has_all_its_rows():
    with patch("gpulife.runs.outputs.plot_series") as plot:
        for generations in (20, 50):
            report(f"acorn -g {generations} --every 10 --plot p.png --checkpoint c.h5")
    assert [row.generation for row in plot.call_args.args[1]] == [0, 10, 20, 30, 40, 50]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("--size 65", "the size ('64x64' there, '65x65' here)"),
        ("--edges dead", "the edges"),
        ("--rule HighLife", "the rule"),
        ("--density 0.4", "the density"),
        ("--seed 2", "the seed"),
        ("--until-stable", "--until-stable"),
        ("--every 3", "--every (5 there, 3 here)"),
        ("-o ./p.rle", "would replace"),
        ("--stats other.csv", "does not have the rows"),
        ("-g 19", "has reached generation 20"),
        ("--checkpoint plain.h5", "holds a world but no run"),
        ("--checkpoint text.h5", "is not a checkpoint"),
        ("--checkpoint cut.h5", "damaged checkpoint"),
        ("--checkpoint flipped.h5", "damaged checkpoint"),
        ("--checkpoint s.csv", "must end in .h5"),
        ("--checkpoint-every 5", "must have a unit"),
        ("--until-stable -o '{generation}.rle'", "second run"),
        ("-o 'c{generation}.h5' --checkpoint c7.h5", "both name"),
        ("other pattern", "the pattern's cells"),
    ],
)
def test_what_cannot_be_picked_up_is_refused_and_nothing_is_touched(change, words):
    arguments = "p.rle --size 64 --density 0.3 --seed 1 -g 20 --stats s.csv --every 5 --checkpoint c.h5"
    Path("p.rle").write_text("3o$o!")
    report(f"{arguments} -o plain.h5")
    good = Path("c.h5").read_bytes()
    with h5py.File("c.h5") as file:
        place = file["cells"].id.get_chunk_info(0).byte_offset
    Path("flipped.h5").write_bytes(good[:place] + bytes([good[place] ^ 1]) + good[place + 1 :])
    Path("cut.h5").write_bytes(good[:-50])
    Path("text.h5").write_text("3o!")
    Path("other.csv").write_text(Path("s.csv").read_text().replace("\n5,", "\n6,"))
    if change == "other pattern":
        change = Path("p.rle").write_text("3o$2bo!") and ""
    before, result = files(), invoke(f"run {arguments} {change}")
    assert (result.exit_code, result.stdout, files()) == (2, "", before)
    assert words in result.stderr


def test_stats_cannot_be_dropped_by_mistake():
    report("glider --stats s.csv --plot p.svg -g 3 --checkpoint c.h5")
    for options, words in (("--plot p.svg", "in --stats"), ("", "in their outputs")):
        assert words in invoke(f"run glider {options} --checkpoint c.h5").stderr


@pytest.mark.filterwarnings("error::ResourceWarning", "error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize(
    "failing", ["gpulife.runs.csv_stream.CsvStream.flush", "gpulife.runs.outputs.write_file"]
)
def test_rows_and_frames_that_could_not_be_written_are_made_up_for(failing):
    arguments = "acorn --size 64 --every 5 -o 'f/{generation}.rle'"
    outcome(f"{arguments} -g 10 --checkpoint c.h5")
    with patch(failing, side_effect=OSError(28, "No space left on device")):
        assert invoke(f"run {arguments} -g 1e18 --stats s.csv --checkpoint c.h5").exit_code == 1
    resumed = outcome(f"{arguments} -g 30 --checkpoint c.h5")
    assert len(list(Path("f").iterdir())) == 7
    assert resumed == outcome(f"{arguments} -g 30")


def test_rows_are_not_cut_back_until_the_checkpoint_is():
    arguments = "glider --size 30x31 --until-stable --every 1000"
    outcome(f"{arguments} -g 3000 --checkpoint c.h5")
    with patch("gpulife.runs.checkpoints.write_file", side_effect=OSError(28, "No space left on device")):
        assert invoke(f"run {arguments} --stats s.csv --checkpoint c.h5").exit_code == 1
    assert outcome(f"{arguments} --checkpoint c.h5") == outcome(arguments)


def test_a_checkpoint_cannot_be_its_own_start():
    report("glider --size 8 --checkpoint c.h5 -o c.h5")
    assert "cannot be both" in invoke(f"run c.h5 --checkpoint {os.path.abspath('c.h5')}").stderr  # noqa: PTH100
    assert report("c.h5 --checkpoint next.h5 -g 5")["generation"] == 1005
    assert report("c.h5 --checkpoint next.h5 -g 9")["generation"] == 1009
