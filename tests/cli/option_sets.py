"""The options of each command that can be combined, and what a command gives with them."""

import json
import shutil
import zlib
from pathlib import Path

from tests.command import invoke

# Those that decide the cells. Each of the others comes with a file that it must leave, if it has one.
WORLD = [
    "--edges dead",
    "--edges infinite",
    "--rule B0246/S1357",
    "--rule B3/S23:P16,16",
    "--density 0.2",
    "--rule 345/2/4",
]
HARDWARE = dict.fromkeys(["--engine numpy", "--engine cuda", "--threads 1", "--device 0"])
COMMANDS = {
    "run --size 16 --seed 1 -g 40 --json": (
        [*WORLD, "glider", "--until-stable", "--until-stable --census"],
        HARDWARE
        | {"--algorithm tiled": None, "--memory 1G": None}
        | {"-o a.mc.gz": "a.mc.gz", "-o a.npy": "a.npy", "-o a.png": "a.png", "-o a.h5": "a.h5"}
        | {
            "-o f/{generation}.rle --every 16": "f/0.rle",
            "--stats a.csv": "a.csv",
            "--checkpoint a.h5": "a.h5",
        },
    ),
    "soups --size 16 --count 2 --seed 1 -g 40 --json": (
        [*WORLD, "--census"],
        HARDWARE | {"-o a.csv": "a.csv"},
    ),
    "view --size 16 --seed 1 -g 2": (
        [*WORLD, "glider"],
        HARDWARE
        | dict.fromkeys(
            [
                "--algorithm tiled",
                "--terminal",
                "--paused",
                "--interval 1ms",
                "--zoom 3",
                "--window 40x30",
                "--theme paper",
            ]
        )
        | {"--record a.gif": "a.gif", "--record f/{generation}.png --every 2": "f/0002.png"},
    ),
}
REFUSED = [
    ("--edges infinite", "--rule B3/S23:P16,16"),
    ("--rule 345/2/4", "--census"),
    ("--rule 345/2/4", "--until-stable --census"),
    *(
        (flag, record)
        for flag in ("--terminal", "--paused")
        for record in ("--record a.gif", "--record f/{generation}.png --every 2")
    ),
]
OF_THE_HARDWARE = ("engine", "device", "algorithm", "seconds", "cell_updates_per_second")


def outcome(arguments):
    result = invoke(arguments)
    assert result.exit_code == 0, (arguments, result.stderr)
    if "--json" not in arguments:
        return result.stdout
    return {key: value for key, value in json.loads(result.stdout).items() if key not in OF_THE_HARDWARE}


def empty_the_folder():
    for path in Path().iterdir():
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def with_each_option():
    """What each command prints and writes, to be the same whatever the number of ranks."""
    found = {}
    for command, (deciding, others) in COMMANDS.items():
        for option in (*deciding, *(each for each in others if not each.startswith("--engine"))):
            printed = outcome(f"{command} {option}")
            files = {str(path): zlib.crc32(path.read_bytes()) for path in Path().rglob("*.*")}
            found[f"{command} {option}"] = [printed, files]
            empty_the_folder()
    return found
