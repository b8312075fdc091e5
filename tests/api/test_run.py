"""`gpulife.run`, beside the command that it shares its loop with."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import patch

import h5py
import numpy as np
import pytest

import gpulife
from gpulife.api.world import universe_of
from tests.command import on_linux, report
from tests.engines import assert_same


def soup(seed=1, **arguments):
    world = gpulife.World(width=70, height=50, **arguments)
    world.randomize(seed=seed)
    return world


def drawn_on(edges):
    world = soup(rule="B0246/S1357", edges=edges)
    world.step(3)
    world.place(gpulife.pattern("acorn"), x=60, y=2)
    return world


STARTS = {
    "--size 70x50 --seed 1": soup,
    "--size 70x50 --seed 1 --edges infinite": lambda: soup(edges="infinite"),
    "acorn": lambda: gpulife.load("acorn"),
    "acorn --size 70x50 --edges dead": lambda: gpulife.load("acorn", width=70, height=50, edges="dead"),
}


def stepped(world, generations):
    world.step(generations)
    return world


def signalling_at(world, generation, number):
    """Raise the signal once the world has been stepped that far."""
    engine = universe_of(world).engine

    def step(generations, step=engine.step):
        step(generations)
        if engine.generation >= generation:
            signal.raise_signal(number)

    return patch.object(engine, "step", step)


@pytest.mark.parametrize("start", STARTS)
def test_it_writes_the_files_that_the_command_does(start):
    printed = report(f"{start} -g 25 --every 10 --stats c.csv -o c.rle -o 'c{{generation}}.mc'")
    result = gpulife.run(
        STARTS[start](), 25, every=10, stats=Path("p.csv"), output=["p.rle", Path("p{generation}.mc")]
    )
    assert (result.generation, result.population, result.stability) == (25, printed["population"], None)
    for name in (".csv", ".rle", "0.mc", "10.mc", "20.mc"):
        assert Path(f"p{name}").read_bytes() == Path(f"c{name}").read_bytes()


def test_until_stable_gives_what_the_function_does():
    result = gpulife.run(gpulife.load("r-pentomino"), until_stable=True, census=True, plot="r.svg")
    assert result.stability == gpulife.until_stable(gpulife.load("r-pentomino"), census=True)
    assert (result.generation, result.population) == (1103, 116)
    assert "settles at 1,103" in Path("r.svg").read_text()


@pytest.mark.parametrize("start", STARTS)
def test_python_and_the_command_pick_up_one_another_s_runs(start, caplog):
    report(f"{start} -g 11 --checkpoint c.h5 --stats s.csv")
    gpulife.run(world := STARTS[start](), 24, checkpoint="c.h5", stats="s.csv")
    assert_same(world, stepped(STARTS[start](), 24))
    assert report(f"{start} -g 40 --checkpoint c.h5 --stats s.csv")["generation"] == 40
    assert [message.split()[4] for message in caplog.messages] == ["11", "24"]
    report(f"{start} -g 40 --stats unbroken.csv")
    assert Path("s.csv").read_text() == Path("unbroken.csv").read_text()


@pytest.mark.parametrize("edges", ["torus", "infinite"])
def test_any_world_is_picked_up_by_the_same_script_or_the_same_object(edges, caplog):
    gpulife.run(drawn_on(edges), 10, checkpoint="c.h5")
    gpulife.run(world := drawn_on(edges), 21, checkpoint="c.h5")
    gpulife.run(world, 30, checkpoint="c.h5")
    assert_same(world, stepped(drawn_on(edges), 30))
    assert [message.split()[4] for message in caplog.messages] == ["13", "24"]


def test_a_soup_with_no_seed_takes_the_checkpoint_s(caplog):
    gpulife.run(first := soup(seed=None), 10, checkpoint="c.h5")
    gpulife.run(second := soup(seed=None), 20, checkpoint="c.h5")
    assert second.seed == first.seed
    assert f"with its seed {first.seed}." in caplog.text
    assert_same(second, stepped(first, 10))


def test_another_world_is_refused_and_nothing_changes():
    gpulife.run(edited := soup(), 10, checkpoint="c.h5")
    edited.place([[1, 1, 1]])
    saved = Path("c.h5").read_bytes()
    for world, options, words in [
        (soup(seed=2), {}, "the seed"),
        (edited, {}, "the cells that they start from"),
        (soup(), {"plot": "a.png"}, "their outputs"),
        (soup(), {"until_stable": True}, "`until_stable`"),
    ]:
        cells = world.to_numpy()
        with pytest.raises(ValueError, match=f"different run: they differ in {words}"):
            gpulife.run(world, 20, checkpoint="c.h5", **options)
        np.testing.assert_array_equal(world.to_numpy(), cells)
    assert Path("c.h5").read_bytes() == saved


def test_a_damaged_checkpoint_leaves_the_world_as_it_was():
    gpulife.run(soup(), 10, checkpoint="c.h5")
    with h5py.File("c.h5") as file:
        offset = file["cells"].id.get_chunk_info(0).byte_offset
    with Path("c.h5").open("r+b") as file:
        file.seek(offset + 9)
        file.write(b"damage")
    with pytest.raises(ValueError, match="damaged"):
        gpulife.run(world := soup(), 20, checkpoint="c.h5")
    assert_same(world, soup())


def test_ctrl_c_saves_and_is_then_raised_and_the_same_call_goes_on():
    world, handler = soup(), signal.getsignal(signal.SIGINT)
    with signalling_at(world, 1, signal.SIGINT), pytest.raises(KeyboardInterrupt):
        gpulife.run(world, 5000, checkpoint="c.h5", output="a.rle")
    assert 0 < world.generation == gpulife.load("a.rle").generation < 5000
    assert signal.getsignal(signal.SIGINT) is handler
    gpulife.run(world, 5000, checkpoint="c.h5", output="a.rle")
    assert_same(world, stepped(soup(), 5000))


@on_linux
def test_sigterm_saves_and_then_ends_the_process():
    script = """
import gpulife, os, signal, threading, time
def end_it():
    while not world.generation:
        time.sleep(0.01)
    os.kill(os.getpid(), signal.SIGTERM)
world = gpulife.load("acorn", width=99, height=99, algorithm="dense")
threading.Thread(target=end_it).start()
gpulife.run(world, 10**12, checkpoint="c.h5")
"""
    assert subprocess.run([sys.executable, "-c", script], timeout=100).returncode == -signal.SIGTERM
    assert gpulife.load("c.h5").generation > 0


def test_it_runs_in_another_thread():
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(gpulife.run, soup(), 9, checkpoint="c.h5").result().generation == 9


def test_a_file_that_fails_is_raised_after_the_others_are_written():
    full = OSError(28, "No space left on device")
    with (
        patch("gpulife.runs.outputs.plot_series", side_effect=full),
        pytest.raises(OSError, match="No space"),
    ):
        gpulife.run(soup(), 5, plot="a.png", output="a.rle", stats="a.csv")
    assert (gpulife.load("a.rle").generation, len(Path("a.csv").read_text().split())) == (5, 7)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"generations": -1}, "at least 0"),
        ({"every": 5}, "`every` is for `stats`"),
        ({"every": 0, "stats": "a.csv"}, "at least 1"),
        ({"census": True}, "needs `until_stable`"),
        ({"checkpoint_every": 5}, "needs `checkpoint`"),
        ({"checkpoint_every": "5m", "checkpoint": "c.h5"}, "number of seconds"),
        ({"checkpoint": "c.rle"}, "must end in .h5"),
        ({"output": "a.xyz"}, "a.xyz"),
        ({"output": "a.csv", "stats": "a.csv"}, "`stats` and `output` both name"),
    ],
)
def test_bad_arguments_are_refused_by_their_python_names_before_any_step(options, words):
    with pytest.raises(ValueError, match=words):
        gpulife.run(world := soup(), **options)
    assert (world.generation, list(Path().iterdir())) == (0, [])


@pytest.mark.parametrize("edges", ["torus", "infinite"])
def test_a_refused_call_does_not_stop_a_run_from_going_on(edges):
    gpulife.run(soup(seed=2), 5, checkpoint="other.h5")
    gpulife.run(world := soup(edges=edges, algorithm="tiled"), 10, checkpoint="c.h5")
    with pytest.raises(ValueError, match="different run"):
        gpulife.run(world, 10, checkpoint="other.h5")
    with pytest.raises(ValueError, match=r"does not fit|plane's end"):
        world.place(np.ones((99, 99)), x=1 << 62)
    assert gpulife.run(world, 20, checkpoint="c.h5").generation == 20


def test_the_seed_outlasts_a_search_that_goes_back_to_the_start():
    world = stepped(soup(), 1)
    for limit in (10, 20):
        gpulife.run(world, limit, until_stable=True, checkpoint="c.h5")
    assert (world.seed, world.generation) == (1, 21)


@pytest.mark.parametrize(("option", "name"), [("plot", "a.png"), ("stats", "a.csv"), ("checkpoint", "a.h5")])
def test_the_file_that_a_world_was_loaded_from_is_not_lost(option, name):
    soup().save(name)
    saved = Path(name).read_bytes()
    with pytest.raises(ValueError, match=r"which is the input|both the start and the checkpoint"):
        gpulife.run(gpulife.load(name), 1, **{option: name})
    assert Path(name).read_bytes() == saved
