"""No command destroys its input or another run's results, and what is written can be read back."""

import os
import subprocess
import sys
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest

import gpulife
from gpulife.api.world import universe_of
from gpulife.formats.reading import open_source
from gpulife.formats.records import Notes
from tests.command import command_line, gpulife_command, invoke, is_writing_in, on_linux, report

GLIDER = "x = 3, y = 3\nbo$2bo$3o!\n"


def files():
    return {str(path): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def wait_until(is_so):
    deadline = time.monotonic() + 60
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@on_linux
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("run a.png --plot a.png", "--plot would replace 'a.png', which is the input"),
        ("run a.csv --stats ./a.csv", "--stats would replace './a.csv', which is the input"),
        ("run a.csv --stats link.csv", "--stats would replace 'link.csv'"),
        ("view a.gif --record a.gif -g 1", "--record would replace 'a.gif'"),
        ("run 6.cells -g 9 --every 3 -o {generation}.cells", "at generation 6, would replace '6.cells'"),
        ("run glider --stats a.csv -o a.csv", "--stats and -o both name"),
        ("run glider --stats 4.csv -o {generation}.csv", "--stats and -o both name"),
    ],
)
def test_an_output_may_not_replace_the_input_or_another_output(arguments, words):
    for name in ("a.png", "a.csv", "a.gif", "6.cells"):
        Path(name).write_text(GLIDER)
    Path("link.csv").symlink_to("a.csv")
    before, result = files(), invoke(arguments)
    assert (result.exit_code, files()) == (2, before)
    assert words in result.stderr


@on_linux
def test_nor_the_file_behind_standard_input():
    Path("a.csv").write_text(GLIDER)
    with Path("a.csv").open() as file:
        result = subprocess.run(command_line("run - --stats a.csv"), stdin=file, capture_output=True)
    assert (result.returncode, Path("a.csv").read_text()) == (2, GLIDER)


def test_a_world_may_be_saved_over_its_own_file():
    Path("0.rle").write_text(GLIDER)
    assert report("0.rle -g 2 -o {generation}.rle")["generation"] == 2
    report("2.rle -g 2 -o 2.rle")
    assert gpulife.load("2.rle").generation == 4


@pytest.mark.parametrize("command", ["run glider -g 3 --stats", "soups --count 3 --size 8 -o"])
def test_replacing_a_table_s_rows_is_said(command):
    first, second = (invoke(f"{command} a.csv") for _ in range(2))
    assert (first.stderr, second.stderr) == ("", "Replacing the rows that 'a.csv' already has.\n")


@on_linux
def test_a_table_that_another_run_is_writing_is_refused():
    command = command_line("run --size 32 --engine numpy -g 1e9 --stats a.csv")
    with subprocess.Popen(command) as first:
        try:
            wait_until(lambda: Path("a.csv").exists() and Path("a.csv").read_text().count("\n") > 2)
            rows = Path("a.csv").read_text()
            for second in map(invoke, ("run glider --stats a.csv", "soups --count 1 -o a.csv")):
                assert (second.exit_code, "Another run is writing 'a.csv'" in second.stderr) == (2, True)
            assert Path("a.csv").read_text().startswith(rows)
        finally:
            first.kill()
    assert invoke("run glider -g 1 --stats a.csv").exit_code == 0


WRITING = """
import pathlib, sys, time
from gpulife.system import atomic
if sys.argv[1] == "named":
    atomic._nameless_in = lambda folder: None
with atomic.atomic_write(pathlib.Path("a.rle")) as file:
    file.write(b"new")
    file.flush()
    time.sleep(60)
"""


@on_linux
@pytest.mark.parametrize("kind", ["nameless", "named"])
def test_a_killed_writer_leaves_nothing_for_good_and_a_live_one_is_left_alone(tmp_path, kind):
    def save_another():
        assert gpulife_command("run glider -g 0 -o b.rle --engine numpy").returncode == 0
        return sorted(path.suffix for path in tmp_path.iterdir())

    if kind == "nameless":
        try:
            os.close(os.open(tmp_path, os.O_TMPFILE | os.O_WRONLY))
        except OSError:
            pytest.skip("this file system has no nameless files")
    Path("a.rle").write_text("old")
    with subprocess.Popen([sys.executable, "-c", WRITING, kind]) as writer:
        try:
            wait_until(lambda: is_writing_in(tmp_path, writer))
            assert save_another() == [".part"] * (kind == "named") + [".rle", ".rle"]
        finally:
            writer.kill()
    assert len(files()) == 2 + (kind == "named")
    assert (save_another(), Path("a.rle").read_text()) == ([".rle", ".rle"], "old")


def test_another_machine_s_temporary_file_is_kept_for_a_day():
    for name, hours in (("fresh", 23), ("stale", 25)):
        (path := Path(f".gpulife-{name}.part")).write_text("cells")
        os.utime(path, (then := time.time() - 3600 * hours, then))
    gpulife.load("glider").save("a.rle")
    assert sorted(files()) == [".gpulife-fresh.part", "a.rle"]


@pytest.mark.parametrize("suffix", [".h5", ".rle", ".mc", ".cells", ".csv", ".npy", ".png"])
@pytest.mark.parametrize(("corner", "turns"), [(2**61 - 3, 0), (-(2**61), 2)])
def test_a_glider_that_has_flown_past_2_to_the_61_reads_back(suffix, corner, turns, caplog):
    world = gpulife.World(engine="cpu")
    world.place(np.rot90(gpulife.pattern("glider").to_numpy(), turns), x=corner, y=corner)
    world.step(400)
    world.save(f"a{suffix}")
    back = gpulife.load(f"a{suffix}", engine="cpu")
    np.testing.assert_array_equal(back.to_numpy(), world.to_numpy())
    assert (back.bounding_box == world.bounding_box, caplog.text) == (suffix in (".h5", ".rle", ".mc"), "")


def test_its_run_is_picked_up():
    Path("a.rle").write_text(f"#CXRLE Pos={2**61 - 3},0\n{GLIDER}")
    report("a.rle -g 400 --checkpoint c.h5")
    assert report("a.rle -g 800 --checkpoint c.h5")["bounding_box"]["x"] == 2**61 + 197


@pytest.mark.parametrize("suffix", [".h5", ".rle", ".mc"])
@pytest.mark.parametrize(
    ("extension", "words"),
    [(f"Pos={3 * 2**60 - 3},0 Gen={2**60}", "past the plane's end"), (f"Gen={'9' * 4000}", "4,000 digits")],
    ids=["position", "generation"],
)
def test_what_would_not_read_back_is_not_written(suffix, extension, words):
    Path("a.rle").write_text(f"#CXRLE {extension}\n{GLIDER}")
    world = gpulife.load("a.rle", engine="cpu", algorithm="tiled")
    world.save(f"b{suffix}")
    world.step(8)
    with pytest.raises(ValueError, match=words):
        world.save(f"b{suffix}")
    assert gpulife.load(f"b{suffix}", engine="cpu").generation == world.generation - 8


@pytest.mark.parametrize("suffix", [".rle", ".cells", ".lif", ".mc"])
def test_no_more_comments_are_written_than_can_be_read(suffix, caplog):
    world = gpulife.load("glider", engine="numpy")
    universe_of(world).notes = Notes("Name", "Author", ("word",) * 50)
    with (
        patch("gpulife.formats.header.MOST_COMMENT_LINES", 50),
        patch("gpulife.formats.writing.MOST_COMMENT_LINES", 50),
    ):
        world.save(f"a{suffix}")
        assert open_source(f"a{suffix}").notes == Notes("Name", "Author", ("word",) * 44)
    assert "cannot hold all the comments" in caplog.text


@pytest.mark.parametrize(
    ("generation", "label"),
    [(10**17, "100,000,000,000,000,000"), (10**309 + 7, "100000...000007 (310 digits)")],
    ids=["18 digits", "310 digits"],
)
def test_a_plot_counts_from_a_generation_too_large_for_an_axis(generation, label):
    Path("a.rle").write_text(f"#CXRLE Gen={generation}\nx = 3, y = 2\n3o$o!")
    report("a.rle --until-stable --plot a.svg --stats a.csv")
    assert f"Generations after {label}" in Path("a.svg").read_text()
