"""Each option with each other one: it gives what numpy gives and writes its files, or says why not."""

import re
from functools import cache
from itertools import combinations, product
from pathlib import Path

import pytest

from tests.cli.option_sets import COMMANDS, REFUSED, empty_the_folder, outcome
from tests.command import invoke
from tests.emulator import needs_emulator
from tests.engines import emulator, gpu_is


@pytest.mark.slow
@needs_emulator
@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command.split()[0])
def test_every_pair(command, monkeypatch):
    deciding, others = COMMANDS[command]
    on_numpy = cache(lambda *options: outcome(f"{command} {' '.join(options)} --engine numpy"))
    for pair in combinations([*deciding, *others], 2):
        if len({option.split()[0] for option in pair} - {"-o"}) == 1 and "-o" not in " ".join(pair).split():
            continue  # two values of one option
        empty_the_folder()
        with gpu_is(emulator()):
            if pair in REFUSED:
                result = invoke(f"{command} {' '.join(pair)}")
                assert (result.exit_code, len(result.stderr.splitlines())) == (2, 1)
                assert not list(Path().iterdir())
                continue
            found = outcome(f"{command} {' '.join(pair)}")
        assert all(Path(others[option]).stat().st_size for option in pair if others.get(option)), pair
        if not any(option.startswith(("--record", "--paused")) for option in pair):
            assert found == on_numpy(*(option for option in pair if option in deciding)), pair


OWN_RULE = (
    "@RULE Own\n@TABLE\nn_states:3\nneighborhood:vonNeumann\nsymmetries:rotate4\n010002\n200001\n112000\n"
)
LARGER = ["R2,C0,M1,S6..11,B7..9,NM", "R2,C0,M0,S3..8,B0..2,NN"]
RULES = ["B3/S23", "B017/S1", "345/2/4", "WireWorld", "LifeHistory", "Own", *LARGER]
PLAIN = [" --edges torus", " --edges dead", " --edges infinite"]
ENDLESS = [":T0,12", ":P12,0"]
SURFACES = [*PLAIN, " --edges klein", " --edges cross-surface", " --edges sphere", ":T12+5,12", *ENDLESS]
USES = [
    *(f"run -g 7 --json -o a.rle --algorithm {name}" for name in ("auto", "dense", "tiled", "hashlife")),
    "run -g 7 --json --stats a.csv --every 2 --checkpoint a.h5 --memory 1G",
    "run -g 4 --json --until-stable",
    "run -g 4 --json --until-stable --census",
    "soups -g 2 --json --count 2 -o a.csv",
    "view -g 2 --terminal --interval 0",
    "view -g 2 --record a.png --window 24x24",
]


def reason_to_refuse(rule, surface, use):
    """Return a regular expression for the error, or None if these must work together."""
    is_plane, is_larger = "infinite" in surface, rule in LARGER
    reasons = {
        "names a": is_larger and surface in ENDLESS,  # Golly gives such a rule's grid a least side
        "a Larger than Life rule": is_larger and (surface not in PLAIN or (is_plane and "hashlife" in use)),
        "only the infinite plane": "hashlife" in use and not is_plane,
        "cannot run the infinite plane": "dense" in use and is_plane,
        "A census": "--census" in use and (rule not in RULES[:2] or surface not in PLAIN),
        "Soups cannot": "soups" in use and surface in ENDLESS,
    }
    return "|".join(words for words, applies in reasons.items() if applies) or None


@pytest.mark.slow
@pytest.mark.parametrize("rule", RULES)
def test_each_kind_of_rule_on_each_surface(rule, tmp_path_factory):
    (folder := tmp_path_factory.mktemp("rules")).joinpath("Own.rule").write_text(OWN_RULE)

    @cache
    def results(arguments):
        empty_the_folder()
        printed = outcome(arguments)
        return printed, {path: path.read_bytes() for path in Path().glob("a*") if ".h5" not in path.name}

    for surface, use in product(SURFACES, USES):
        if (RULES.index(rule) + SURFACES.index(surface) + USES.index(use)) % 3:
            continue  # a third of the triples has every pair
        world = f"--rules-dir '{folder}' --size 12 --seed 1 --rule {rule}{surface}"
        if reason := reason_to_refuse(rule, surface, use):
            empty_the_folder()
            result = invoke(f"{use} {world}")
            assert result.exit_code == 2 and re.search(reason, result.stderr), (use, world, result.stderr)
            assert all(path.suffix == ".lock" for path in Path().iterdir())
        else:
            plainly = use.partition(" --algorithm")[0]
            assert results(f"{use} {world} --engine cpu") == results(f"{plainly} {world} --engine numpy"), (
                use,
                world,
            )
