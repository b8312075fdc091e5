"""HashLife through the command line, its files, and `auto`'s choices."""

import json
import pickle
import re
import signal
import subprocess
import time
from pathlib import Path

import h5py
import numpy as np
import pytest

import gpulife
from gpulife.universes.racing import Race
from tests import ROOT
from tests.command import command_line, invoke, on_linux, report
from tests.engines import assert_same
from tests.formats.samples import capped, doubling_tree
from tests.oracle.golly import GOLLYS_PATTERNS, needs_golly

GUN_AT_2_TO_THE_100 = 211275100038038233582783867604  # from bgolly


def field_of(rle, level):
    """Return a macrocell file that has that pattern in each 16x16 square."""
    cells = np.pad(gpulife.pattern(rle).to_numpy(), ((0, 8), (0, 8)))[:8, :8]
    leaf = "".join("".join(".*"[cell] for cell in row) + "$" for row in cells)
    return "\n".join(
        ["[M2]", leaf, "4 1 0 0 0", *(f"{n} {n - 3} {n - 3} {n - 3} {n - 3}" for n in range(5, level + 1))]
    )


@pytest.mark.parametrize("suffix", [".mc", ".mc.gz", ".h5"])
def test_a_vast_world_is_saved_and_goes_on(suffix):
    whole = report("gosper-gun -g 2^100")
    assert (whole["algorithm"], whole["generation"], whole["population"]) == (
        "hashlife",
        2**100,
        GUN_AT_2_TO_THE_100,
    )
    report(f"gosper-gun -g 2^99 --algorithm hashlife -o half{suffix}")
    assert Path(f"half{suffix}").stat().st_size < 100_000
    again = report(f"half{suffix} -g 2**99")
    assert [again[key] for key in ("generation", "population", "bounding_box")] == [
        whole[key] for key in ("generation", "population", "bounding_box")
    ]


def test_a_checkpoint_of_a_tree_is_a_pattern_without_being_expanded(tmp_path):
    (world := gpulife.load("gosper-gun")).step(2**40)
    world.save(tmp_path / "gun.h5")
    assert gpulife.pattern(tmp_path / "gun.h5") == world.to_pattern().at_origin()


def test_a_far_world_is_pickled_where_it_lies():
    world = gpulife.World(memory=1 << 24)
    world.place(gpulife.pattern("glider"), x=-(7**50), y=2**64)
    twin = pickle.loads(pickle.dumps(world))
    assert (twin.bounding_box, twin.to_pattern()) == ((-(7**50), 2**64, 3, 3), world.to_pattern())


@pytest.mark.parametrize("suffix", [".rle", ".cells", ".lif", ".mc", ".npy", ".png", ".h5", ".csv"])
def test_every_format_has_the_tiles_cells(suffix):
    for name in ("hashlife", "tiled"):
        report(f"acorn -g 333 --algorithm {name} -o {name}{suffix} --stats {name}-stats.csv --every 50")
    assert_same(gpulife.load(f"hashlife{suffix}"), gpulife.load(f"tiled{suffix}"))
    assert Path("hashlife-stats.csv").read_text() == Path("tiled-stats.csv").read_text()
    if suffix == ".h5":
        with h5py.File("hashlife.h5") as file:
            assert file.attrs["version"] == 1


def test_a_format_that_cannot_hold_a_tree_costs_no_other_output():
    result = invoke(
        "run gosper-gun -g 2^45 --algorithm hashlife -o a.rle -o a.mc -o a.png --plot p.png --every 2^44"
    )
    assert result.exit_code == 1
    assert "Use .mc" in result.stderr
    assert sorted(path.name for path in Path().iterdir()) == ["a.mc", "a.png", "p.png"]


def test_numbers_too_large_for_a_float_are_refused_in_short_lines():
    result = invoke("run gosper-gun -g 2^1100 --algorithm hashlife -o a.rle --plot p.png --every 2^1100")
    assert result.exit_code == 1
    assert [len(line) < 200 for line in result.stderr.splitlines()] == [True, True]


def test_a_run_that_outgrows_its_memory_writes_its_outputs():
    start = "--size 2900 --edges infinite --seed 1 --rule B2/S"
    result = invoke(f"run {start} -g 1e6 --algorithm hashlife --memory 4M -o a.h5 --json")
    facts = json.loads(result.stdout)
    assert result.exit_code == 1
    assert f"Stopped at generation {facts['generation']:,}, where the pattern outgrew" in result.stderr
    expected = report(f"{start} -g {facts['generation']} --algorithm tiled")["population"]
    assert gpulife.load("a.h5").population == facts["population"] == expected


def test_a_checkpointed_run_of_a_vast_tree_is_picked_up():
    Path("field.mc").write_text(field_of("glider", 70))
    options = "--checkpoint c.h5 --checkpoint-every 0 --stats s.csv --every 2^40"
    report(f"field.mc -g 2^41 {options}")
    result = invoke(f"run field.mc -g 2^42 {options} --json")
    assert f"Picking up from generation {2**41:,}" in result.stderr
    assert json.loads(result.stdout)["bounding_box"]["x"] == 2**40 - 2**69
    rows = [line.split(",") for line in Path("s.csv").read_text().splitlines()[1:]]
    assert [(int(row[0]), int(row[1]), int(row[3])) for row in rows] == [
        (k * 2**40, 5 * 4**66, 2 * 4**66 * (k > 0)) for k in range(5)
    ]


def test_the_stored_checkpoint_of_a_tree_opens():
    world = gpulife.load(ROOT / "tests" / "stored" / "version-2-tree.h5")
    fresh = gpulife.load("gosper-gun", algorithm="hashlife")
    fresh.step(2**70)
    assert (world.generation, world.to_pattern()) == (2**70, fresh.to_pattern())


@pytest.mark.parametrize(
    ("dataset", "place", "value", "cause"),
    [
        ("nodes", (0, 0), 10**6, "missing"),
        ("counts", 0, 1, "miscounted"),
        ("leaves", (0, 0), 7, "not the cells"),
    ],
)
def test_a_damaged_tree_is_refused(dataset, place, value, cause):
    Path("a.h5").write_bytes((ROOT / "tests" / "stored" / "version-2-tree.h5").read_bytes())
    with h5py.File("a.h5", "r+") as file:
        file[dataset][place] = value
    with pytest.raises(ValueError, match=f"damaged checkpoint.*{cause}"):
        gpulife.load("a.h5")


@pytest.mark.parametrize(
    ("name", "kind", "period", "heat"), [("blinker", "oscillator", 2, 4), ("glider", "spaceship", 4, 4)]
)
def test_a_vast_tree_is_identified(name, kind, period, heat):
    found = gpulife.pattern(field_of(name, 24)).identify()
    assert (found.kind, found.period, found.heat) == (kind, period, heat * 4**20)


def test_settling_and_recording_equal_the_tiles():
    found = [
        report(f"r-pentomino --until-stable --census --algorithm {name}") for name in ("hashlife", "tiled")
    ]
    assert [(each["stable_at"], each["census"]) for each in found] == [(1103, found[1]["census"])] * 2
    for name in ("hashlife", "tiled"):
        gpulife.load("acorn", algorithm=name).record(
            f"{name}.gif", generations=3000, every=1000, window=(90, 70)
        )
    assert Path("hashlife.gif").read_bytes() == Path("tiled.gif").read_bytes()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("glider --size 64 --algorithm hashlife", "only the infinite plane"),
        ("glider --algorithm hashlife --engine numpy", "has no HashLife"),
        ("glider --memory 2000", "with a unit"),
        ("glider --memory 1M", "at least 4,194,304"),
        ("glider -g 2^4097", r"to 2\^4096"),
        ("glider -g 9999^9999", r"to 2\^4096"),
        ("glider -g 1e999999999", r"to 2\^4096"),
        ("--size 1m --edges infinite --algorithm hashlife --memory 1.5G", "more than the 1.5 GiB"),
    ],
)
def test_bad_input_is_refused_in_a_line(arguments, cause):
    result = invoke(f"run {arguments}")
    (line,) = result.stderr.splitlines()
    assert result.exit_code == 2
    assert re.search(cause, line)


def test_a_small_run_loads_nothing_of_hashlife():
    code = "import gpulife, sys; gpulife.load('acorn').step(100)"
    code += "; print([name for name in sys.modules if 'cpu.hashlife' in name])"
    assert subprocess.check_output([command_line("")[0], "-c", code], text=True, timeout=100) == "[]\n"


@on_linux
def test_ctrl_c_inside_a_huge_step_leaves_a_whole_world():
    start = "run --size 600 --edges infinite --seed 1 --rule B2/S"
    command = command_line(f"{start} -g 2^60 --algorithm hashlife -o a.mc --stats s.csv --every 2^59")
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        while not Path("s.csv").exists() and process.poll() is None:
            time.sleep(0.02)
        time.sleep(1)
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=100) == 130
    world = gpulife.load("a.mc")
    invoke(f"{start} -g {world.generation} --algorithm tiled -o b.mc")
    assert_same(world, gpulife.load("b.mc"))


class TestRace:
    """A run of a million generations, in laps of 1/32 s, on algorithms whose paces are known functions."""

    def seconds(self, tiles_rate, tree_rate, tiles=1000):
        race, on_tree, done, spent = Race(), False, 0, [0.0, 0.0]
        while done < 10**6:
            generations = max(1, int((tree_rate(spent[1]) if on_tree else tiles_rate(done)) / 32))
            race.note(1 / 32, generations)
            done, spent[on_tree] = done + generations, spent[on_tree] + 1 / 32
            if on_tree and race.wants_tiles_timed(tiles):
                race.time_tiles(1, tiles_rate(done))
            on_tree = (
                race.keeps_the_tree(10**6 - done) if on_tree else race.favours_the_tree(10**6 - done, tiles)
            )
        return spent

    def test_chaos_stays_in_tiles(self):
        tiles, tree = self.seconds(lambda done: 10**5, lambda seconds: 1000)
        assert 0 < tree < 0.2 * tiles

    def test_a_tree_that_starts_slowly_is_given_time(self):
        tiles, tree = self.seconds(lambda done: 1000, lambda seconds: 100 if seconds < 10 else 10**6)
        assert tiles < 0.4 * tree < 5

    def test_a_gun_that_slows_the_tiles_down_is_not_left_in_them(self):
        assert sum(self.seconds(lambda done: 1e12 / (done + 2e5), lambda seconds: 10**8, tiles=10)) < 0.2

    def test_a_pattern_that_settles_goes_back_to_tiles(self):
        assert sum(self.seconds(lambda done: 1000 if done < 5000 else 10**6, lambda seconds: 3000)) < 6


def gollys_patterns():
    return sorted(path.name for path in (GOLLYS_PATTERNS / "HashLife").glob("*"))


@needs_golly
@on_linux
@pytest.mark.slow
@pytest.mark.parametrize("name", gollys_patterns())
def test_gollys_patterns_equal_bgolly_far_out(name, tmp_path):
    path, generations = GOLLYS_PATTERNS / "HashLife" / name, 2 ** (15 if "Snark" in name else 17)
    last = str(gpulife.load(path).generation + generations)
    command = [
        "bgolly",
        "-q",
        "-q",
        "-a",
        "HashLife",
        "-m",
        last,
        "-i",
        str(generations),
        "-o",
        "golly.mc",
        path,
    ]
    subprocess.run(command, check=True, capture_output=True, timeout=200)
    result = capped(
        tmp_path, path.read_bytes(), f"run --algorithm hashlife -g {generations} -o {tmp_path}/ours.mc"
    )
    assert result.returncode == 0, result.stderr
    ours, theirs = gpulife.load("ours.mc"), gpulife.load("golly.mc")
    assert (ours.generation, ours.distance(theirs)) == (theirs.generation, 0)


@on_linux
def test_a_vast_tree_runs_in_one_gibibyte(tmp_path):
    result = capped(tmp_path, doubling_tree(40), "run -g 0 --json")
    assert json.loads(result.stdout)["population"] == 4**37
