"""Each option with each other one: it gives what numpy gives and writes its files, or says why not."""

from functools import cache
from itertools import combinations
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
