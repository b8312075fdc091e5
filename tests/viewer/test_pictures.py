"""Recordings, PNG output, notebooks, and bad arguments."""

import signal
import subprocess
import tracemalloc

import numpy as np
import pytest
from PIL import Image, ImageSequence

import gpulife
from gpulife.system.packages import install_command
from tests.command import command_line, gpulife_command, invoke, is_writing_in
from tests.viewer.expected import PAPER, eventually, picture_of, soup

BOARD = "view --size 40x30 --seed 1 --theme green --engine cpu"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def frames_of(path):
    with Image.open(path) as image:
        assert image.info["loop"] == 0
        return [
            (np.asarray(each.convert("RGB")), each.info["duration"]) for each in ImageSequence.Iterator(image)
        ]


@pytest.mark.parametrize(
    ("options", "generations", "delays"),
    [
        ("-g 3 --interval 150ms", [0, 1, 2, 3], [150] * 4),
        ("-g 3 --interval 25ms", [0, 1, 2, 3], [20, 30, 30, 20]),
        ("-g 9 --interval 5ms", [0, 4, 8, 9], [20] * 4),
        ("-g 2001 --every 1000", [0, 1000, 2000, 2001], [50] * 4),
        ("-g 0", [0], [50]),
    ],
)
def test_a_gif_has_the_first_and_last_generations_at_the_pace_asked(options, generations, delays):
    result = invoke(f"{BOARD} --zoom 9 --window 401x233 --record a.gif {options}")
    assert result.stdout.startswith(f"Recorded generations 0 to {generations[-1]:,} in {len(delays)} frame")
    frames = frames_of("a.gif")
    assert [delay for _, delay in frames] == delays
    for (frame, _), generation in zip(frames, generations, strict=True):
        np.testing.assert_array_equal(frame, picture_of(soup(40, 30, generation), 9, (401, 233)))


def test_a_still_life_keeps_its_length_and_memory_does_not_grow():
    invoke("view block --size 4 -g 1 --record a.gif")
    tracemalloc.start()
    invoke("view block --size 4 --zoom 180 -g 99 --record a.gif")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert Image.open("a.gif").n_frames == 99
    assert peak < 10 * 720 * 720


def test_numbered_pngs_carry_on_from_a_files_generation_and_match_the_gif(tmp_path):
    invoke("run --size 40x30 --seed 1 -g 9999 -o start.rle")
    for name in ("a.png", "b{generation}c.png", "a.gif"):
        assert invoke(f"view start.rle -g 1 --zoom 24 --record {name}").exit_code == 0
    names = ["a-09999.png", "a-10000.png", "b09999c.png", "b10000c.png"]
    assert sorted(path.name for path in tmp_path.glob("*.png")) == names
    for name, (frame, _) in zip(names, 2 * frames_of("a.gif"), strict=True):
        np.testing.assert_array_equal(Image.open(name).convert("RGB"), frame)
    np.testing.assert_array_equal(frame[::24, ::24].max(axis=2) > 150, soup(40, 30, 10000))


@pytest.mark.parametrize(("name", "old"), [("a.png", "a-0002.png"), ("7{generation}.png", "70002.png")])
def test_numbered_pngs_replace_nothing(tmp_path, name, old):
    (tmp_path / old).write_text("precious")
    refused = invoke(f"{BOARD} -g 2 --record {name}")
    assert (refused.exit_code, old in refused.stderr, len(list(tmp_path.iterdir()))) == (2, True, 1)
    assert invoke(f"{BOARD} -g 1 --record {name}").exit_code == 0
    assert (tmp_path / old).read_text() == "precious"


@pytest.mark.parametrize(("zoom", "size"), [(50, (2000, 1500)), (200, (1280, 720))])
def test_a_zoom_records_the_whole_grid_or_says_that_it_does_not(zoom, size):
    result = invoke(f"{BOARD} -g 0 --zoom {zoom} --record a.png")
    assert (Image.open("a-0000.png").size, "only the grid's middle" in result.stderr) == (size, zoom == 200)


@pytest.mark.parametrize("name", ["a.gif", "a.mp4"])
def test_a_full_disk_is_one_line_and_leaves_nothing(tmp_path, name):
    resource = pytest.importorskip("resource")
    if name == "a.mp4":
        pytest.importorskip("av")
    result = gpulife_command(
        f"view --size 200 --seed 1 --engine numpy -g 60 --record {name}",
        before=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)),
    )
    assert (result.returncode, result.stderr) == (1, f"Error: File too large ('{name}').\n")
    assert list(tmp_path.iterdir()) == []


def test_an_mp4_of_an_odd_size_plays_every_generation():
    av = pytest.importorskip("av")
    assert invoke(f"{BOARD} --zoom 10 --window 401x301 -g 5 --interval 150ms --record a.mp4").exit_code == 0
    with av.open("a.mp4") as container:
        frames = list(container.decode(video=0))
    assert [frame.time for frame in frames] == pytest.approx(0.15 * np.arange(6))
    for generation, frame in enumerate(frames):
        middles = frame.to_ndarray(format="rgb24")[4:300:10, 4:400:10, 1]
        np.testing.assert_array_equal(middles > 127, soup(40, 30, generation))


def test_an_mp4_names_its_extra(monkeypatch):
    monkeypatch.setattr("gpulife.render.recording.find_spec", lambda name: None)
    result = invoke(f"{BOARD} --record a.mp4")
    assert (result.exit_code, install_command("video") in result.stderr) == (1, True)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM], ids=["SIGINT", "SIGTERM"])
def test_ctrl_c_keeps_the_frames_so_far_and_sigterm_keeps_the_old_file(tmp_path, stop):
    (tmp_path / "a.gif").write_text("old")
    command = command_line(f"{BOARD} --zoom 2 -g 1e9 --record a.gif")
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        eventually(lambda: is_writing_in(tmp_path, process))
        process.send_signal(stop)
        printed = process.communicate()[0]
    assert (process.returncode, [path.name for path in tmp_path.iterdir()]) == (128 + stop, ["a.gif"])
    if stop == signal.SIGTERM:
        assert (tmp_path / "a.gif").read_text() == "old"
    else:
        frames = frames_of("a.gif")
        assert f"0 to {len(frames) - 1:,} in" in printed
        np.testing.assert_array_equal(frames[-1][0], picture_of(soup(40, 30, len(frames) - 1), 2))


@pytest.mark.parametrize(("width", "height", "zoom"), [(40, 30, 25), (5, 3, 32), (700, 9, 1), (8192, 3, 1)])
def test_run_draws_a_pixel_a_cell_or_more(width, height, zoom):
    assert invoke(f"run --size {width}x{height} --seed 1 -g 2 -o a.png").exit_code == 0
    expected = picture_of(soup(width, height, 2), zoom, colours=PAPER)
    np.testing.assert_array_equal(Image.open("a.png").convert("RGB"), expected)


def test_a_huge_grid_is_scaled_down_and_its_glider_shows():
    gpulife.load("glider", width=1 << 20, height=512).save("a.png")
    picture = np.asarray(Image.open("a.png").convert("L"))
    assert picture.shape == (2, 4096)
    assert 1 <= np.count_nonzero(picture < 200) <= 4


@pytest.mark.parametrize(("options", "frames"), [("-g 15", 15), ("-g 30 --every 4", 8), ("-g 14", 15)])
@pytest.mark.parametrize("theme", ["density", "activity"])
def test_a_gif_of_whole_periods_shows_no_phase_twice_as_it_loops(options, frames, theme):
    result = invoke(f"view pentadecathlon {options} --theme {theme} --record a.gif")
    assert (Image.open("a.gif").n_frames, f"in {frames} frames" in result.stdout) == (frames, True)


@pytest.mark.parametrize("grid", ["", pytest.param("--size 80x50 --edges dead", marks=pytest.mark.slow)])
def test_the_default_gif_of_a_gun_is_under_a_megabyte(tmp_path, grid):
    assert invoke(f"view gosper-gun {grid} --record a.gif").exit_code == 0
    assert (tmp_path / "a.gif").stat().st_size < 10**6
    with Image.open("a.gif") as image:
        assert (image.n_frames, image.width) == (1001, 640)


def test_a_gif_keeps_its_colours_right_as_the_camera_zooms_out():
    for name in ("a.gif", "a.png"):
        invoke(f"view puffer -g 600 --every 50 --window 120x90 --record {name}")
    for generation, (frame, _) in zip(range(0, 601, 50), frames_of("a.gif"), strict=True):
        np.testing.assert_array_equal(frame, Image.open(f"a-{generation:04}.png").convert("RGB"))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--interval 150", "must have a unit"),
        ("--interval -1s", "from 0 to 600 seconds"),
        ("--interval 1e999s", "from 0 to 600 seconds"),
        ("--zoom 0", "zoom must be from"),
        ("--zoom 1/0", "such as 20 or 1/64"),
        ("--zoom 1e9", "zoom must be from"),
        ("--zoom big", "such as 20 or 1/64"),
        ("--window 800by600", "--window must be"),
        ("--window 100000x5", "width must be at most 8,192"),
        ("--theme '\x1b[2J'", r"density, green, paper or activity, not '\x1b[2J'"),
        ("--record a.avi", "End it in .gif, .mp4 or .png"),
        ("--record nowhere/a.gif", "folder does not exist"),
        ("--record a.gif --paused", "cannot go with --paused"),
        ("--record a.gif --every 0", "--every must be a whole number from 1"),
        ("--edit --record a.gif", "cannot go with --edit"),
        ("--edit --terminal", "--edit needs a mouse"),
        ("--every 5", "is for recordings"),
    ],
)
def test_bad_options_are_refused_before_the_grid_is_made(tmp_path, options, words):
    result = invoke(f"view --size 1024m {options}")
    assert (result.exit_code, words in result.stderr, list(tmp_path.iterdir())) == (2, True, [])


@pytest.mark.parametrize(
    "arguments",
    [
        {"interval": "150ms"},
        {"interval": float("nan")},
        {"zoom": float("nan")},
        {"window": 800},
        {"generations": -1},
    ],
    ids=str,
)
def test_show_refuses_bad_arguments(arguments):
    with pytest.raises(ValueError, match=next(iter(arguments))):
        gpulife.World(width=8, height=8).show(**arguments)


@pytest.mark.parametrize("options", ["--size 300", "--size 12x9", "--size 50 --zoom 1"])
def test_a_recorded_frame_loads_as_its_cells(options):
    assert (
        invoke(f"view {options} --seed 1 -g 0 --theme paper --record f/{{generation:2}}.png").exit_code == 0
    )
    invoke(f"run {' '.join(options.split()[:2])} --seed 1 -g 0 -o cells.npy")
    np.testing.assert_array_equal(gpulife.load("f/00.png").to_numpy(), np.load("cells.npy"))


@pytest.mark.parametrize("theme", ["density", "green", "activity"])
@pytest.mark.parametrize("density", [0, 0.3, 1])
def test_a_dark_frame_is_never_read_as_its_negative(theme, density):
    assert invoke(f"view --size 20 --density {density} -g 0 --theme {theme} --record a.png").exit_code == 0
    with pytest.raises(ValueError, match="Record it with --theme paper"):
        gpulife.load("a-0000.png")


def test_frames_that_cannot_be_written_are_refused_before_the_run(tmp_path):
    (tmp_path / "f/0000.png").mkdir(parents=True)
    result = invoke("view no-such-pattern -g 1 --record f/{generation}.png")
    assert (result.exit_code, "Cannot write" in result.stderr) == (2, True)


def test_a_frame_that_cuts_through_cells_does_not_load():
    invoke("view --size 300 --seed 1 -g 0 --theme paper --zoom 3 --window 100x100 --record a.png")
    with pytest.raises(ValueError, match="cut through cells"):
        gpulife.load("a-0000.png")
