"""`gpulife search` and `gpulife.search`: results, finds, files, interruptions and ranks."""

import csv
import json
import shlex
import shutil
import signal
import subprocess
from collections import Counter
from functools import cache
from pathlib import Path

import pytest

import gpulife
from gpulife.runs.checkpoints import PathLock
from tests import ROOT
from tests.cli.test_nothing_is_lost import wait_until
from tests.command import command_line, invoke, on_linux
from tests.huge.launcher import mpiexec, needs_mpi

STORED = ROOT / "tests" / "stored" / "version-1-search.json"  # of 10 of these soups
SOUPS = {"root": "k_abc", "symmetry": "D4_+4"}
SEARCH = "search --root k_abc --symmetry D4_+4"
PENTADECATHLON = "xp15_4r4z4r4", "k_abc104"


@cache
def unbroken(count):
    result = gpulife.search(count, **SOUPS)
    return result.census, result.samples


def found_by(arguments):
    result = invoke(f"{arguments} --json")
    assert result.exit_code == 0, result.stderr
    result = json.loads(result.stdout)
    return result["census"], result["samples"]


def test_it_is_the_census_of_each_seed_s_own_soup():
    census, samples = Counter(), {}
    for seed in (f"k_abc{number}" for number in range(20)):
        objects = gpulife.until_stable(gpulife.load(f"soup:D4_+4:{seed}"), census=True).census
        census.update(objects)
        samples |= {code: [*samples.get(code, []), seed][:3] for code in objects}
    assert unbroken(20) == (census, samples) == found_by(f"{SEARCH} --count 20")
    assert list(unbroken(20)[0].values()) == sorted(census.values(), reverse=True)


def test_a_fresh_root_is_reported_and_repeats_the_search():
    first, second = (gpulife.search(2, rule="B368/S245") for _ in range(2))
    assert (first.root[:2], len(first.root), first.root != second.root) == ("k_", 14, True)
    assert gpulife.search(2, rule="B368/S245", root=first.root, engine="numpy").samples == first.samples


def test_a_rare_find_is_announced_once_with_a_command_that_opens_it():
    finds = []
    result = gpulife.search(110, **SOUPS, on_find=lambda *find: finds.append(find), checkpoint="a.json")
    assert finds == [PENTADECATHLON]
    assert (result.census, result.samples) == unbroken(110)
    assert "Found" not in invoke(f"{SEARCH} --count 112 --checkpoint a.json").stderr
    shutil.copy(STORED, "b.json")
    lines = invoke(f"{SEARCH} --count 110 --checkpoint b.json").stderr.splitlines()
    assert "Found xp15_4r4z4r4 (pentadecathlon): gpulife view soup:D4_+4:k_abc104" in lines


def test_a_root_stays_text_in_the_table_and_in_the_suggested_command():
    root = "=1+1, \"a\" 'b' $(x):%d é"
    result = invoke(f"search --count 3 --rule HighLife --root {shlex.quote(root)} -o a.csv")
    expected = gpulife.search(3, rule="HighLife", root=root)
    with Path("a.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert {row["apgcode"]: int(row["count"]) for row in rows} == expected.census
    for row in rows:
        soups = [f"soup:C1:{seed}" for seed in expected.samples[row["apgcode"]]]
        assert [row[f"sample_{n}"] for n in (1, 2, 3)] == [*soups, "", ""][:3]
    suggested = shlex.split(result.stdout.partition("To watch a soup: ")[2])
    assert suggested == ["gpulife", "view", rows[-1]["sample_1"], "--rule", "B36/S23"]


def test_a_search_that_a_release_stored_is_picked_up_with_its_root():
    shutil.copy(STORED, "a.json")
    assert found_by("search --symmetry D4_+4 --count 20 --checkpoint a.json") == unbroken(20)
    saved = Path("a.json").read_bytes()
    again = gpulife.search(20, **SOUPS, rule="Life", checkpoint="a.json")
    assert (again.census, again.samples, Path("a.json").read_bytes()) == (*unbroken(20), saved)


@pytest.mark.parametrize(
    ("arguments", "change", "words"),
    [
        ("--root k_abd", None, "has the root 'k_abc', not 'k_abd'"),
        ("--symmetry C1", None, "has the symmetry 'D4_+4', not 'C1'"),
        ("--rule HighLife", None, "has the rule 'B3/S23', not 'B36/S23'"),
        ("--count 9", None, "already counted 10 soups"),
        ("", lambda text: text[:-20], "damaged or cut short"),
        ("", lambda text: text.replace('"count": 10', '"count": 11'), "damaged or cut short"),
        ("", lambda text: text.replace('"version": 1', '"version": 2'), "a later release"),
        ("", lambda text: '{"census": {}}', "not the checkpoint of a search"),
        ("", lambda text: "[" * 10**5, "not the checkpoint of a search"),
        ("", lambda text: "", "not the checkpoint of a search"),
    ],
)
def test_a_wrong_checkpoint_is_refused_and_left_alone(arguments, change, words):
    Path("a.json").write_text(text := (change or str)(STORED.read_text()))
    result = invoke(f"{SEARCH} --count 20 --checkpoint a.json -o a.csv {arguments}")
    assert (result.exit_code, Path("a.json").read_text(), Path("a.csv").exists()) == (2, text, False)
    assert words in result.stderr


def test_a_checkpoint_that_is_in_use_is_refused():
    (lock := PathLock(Path("a.json"))).acquire()
    with pytest.raises(ValueError, match="Another run is using"):
        gpulife.search(1, checkpoint="a.json")
    lock.release()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--count 0", "--count must be"),
        ("--symmetry c1", "no symmetry named 'c1'"),
        ("--root 'k\x1b[2J'", "must be printable"),
        ("--rule B3/S23:T64,64", "names a grid"),
        ("-o census.txt", "must end in .csv"),
        ("-o missing/census.csv", "folder does not exist"),
        ("--checkpoint a.h5", "must end in .json"),
        ("--checkpoint-every 1m", "--checkpoint-every needs --checkpoint"),
    ],
)
def test_bad_arguments_are_explained(arguments, words):
    result = invoke(f"search {arguments}")
    assert (result.exit_code, result.stdout, list(Path().iterdir())) == (2, "", [])
    assert words in result.stderr


def test_an_exception_in_python_leaves_the_work_in_the_checkpoint():
    with pytest.raises(KeyboardInterrupt):
        gpulife.search(
            10**9, **SOUPS, checkpoint="a.json", on_find=lambda *_: signal.raise_signal(signal.SIGINT)
        )
    search = json.loads(Path("a.json").read_text())["search"]
    assert search["count"] > 104
    assert search["tally"][PENTADECATHLON[0]][1][0] == 104


@on_linux
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=["Ctrl-C", "kill"])
@pytest.mark.slow
def test_a_search_that_is_stopped_goes_on_to_the_same_census(number):
    command = command_line(f"{SEARCH} --count 1e9 --checkpoint a.json --checkpoint-every 0 -o a.csv --json")
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_until(Path("a.json").exists)
            process.send_signal(number)
            stdout, stderr = process.communicate(timeout=60)
        finally:
            process.kill()
    done = json.loads(Path("a.json").read_text())["search"]["count"]
    if number == signal.SIGINT:
        assert (process.returncode, json.loads(stdout)["count"], Path("a.csv").exists()) == (130, done, True)
        assert f"Interrupted after {done:,} of 1,000,000,000 soups." in stderr
    assert found_by(f"{SEARCH} --count {done + 4} --checkpoint a.json") == unbroken(done + 4)


@needs_mpi
@pytest.mark.slow
def test_ranks_find_the_same():
    result = mpiexec(2, f"{SEARCH} --count 110 --json")
    shared = json.loads(result.stdout)
    assert (shared["census"], shared["samples"], shared["device"][:7]) == (*unbroken(110), "2 ranks")
    assert result.stderr.count(PENTADECATHLON[1]) == 1


@needs_mpi
@pytest.mark.slow
def test_ranks_with_arenas_of_their_own_find_the_same():
    shared = json.loads(mpiexec(3, f"{SEARCH} --count 4000 --json").stdout)
    assert (shared["census"], shared["samples"]) == unbroken(4000)
