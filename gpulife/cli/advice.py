"""What to tell someone who has half remembered a command, once typer or the command has refused a word."""

import difflib
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from gpulife.errors import either, quote

# What other programs call these things.
_OPTIONS_BY_OTHER_NAMES = {
    "--count": "n number num soups",
    "--generations": "n gen gens step steps iterations iters ticks limit max-generations frames",
    "--size": "s w width height rows cols columns grid grid-size",
    "--edges": "boundary boundaries border topology wrap torus infinite unbounded",
    "--rule": "r rulestring",
    "--density": "p prob probability fill random",
    "--engine": "gpu cpu cuda numpy backend",
    "--algorithm": "a algo method sparse dense tiled",
    "--threads": "j jobs cores workers",
    "--output": "out save csv",
    "--record": "o output out save gif video",
    "--checkpoint": "resume restart",
    "--until-stable": "stable settle",
    "--interval": "fps speed delay",
    "--zoom": "scale cell-size",
    "--theme": "color colors colour colours",
}
_PATTERN_BY_OTHER_NAMES = ("pattern", "file", "input", "load", "i", "f")
_COMMANDS_BY_OTHER_NAMES = {
    "gpulife run PATTERN": "simulate sim step evolve start",
    "gpulife run FILE -g 0 -o NEW_FILE": "convert export",
    "gpulife view PATTERN": "show play watch open gui display animate",
    "gpulife view PATTERN --record FILE.gif": "record render gif",
    "gpulife soups --census": "census",
    "gpulife search": "apgsearch catagolue haul",
    "gpulife info PATTERN": "describe inspect",
    "gpulife identify PATTERN": "classify analyse analyze period apgcode",
    "gpulife patterns": "list ls",
    "gpulife doctor": "bench benchmark check test devices",
    "gpulife --help": "help",
    "gpulife --version": "version v",
}
_OUTPUTS_OF_OTHER_OPTIONS = {
    (".gif", ".mp4"): "For an animation, use gpulife view with --record.",
    (".svg", ".pdf"): "For a plot, use --plot.",
    (".json",): "For JSON, use --json, which prints it.",
}


class Syntax(NamedTuple):
    options: Mapping[str, str]  # each spelling, with the name of its value or, for a flag, ""
    takes_pattern: bool


def about_command(word: str, commands: Mapping[str, Syntax]) -> str:
    """Return the error for a word after `gpulife` that is neither a command nor one of its own options."""
    fault, name = f"{quote(word)} is not a command.", word.lstrip("-").lower()
    if meant := _known_as(name, _COMMANDS_BY_OTHER_NAMES):
        return f"{fault} Try: {meant[0]}"
    if owners := _owners(word, commands):
        return f"The command comes first: put {owners} before {quote(word)}."
    if close := _closest(name, [*commands, "--help", "--version"]):
        return f"{fault} Did you mean {close}?"
    return f"{fault} If it is a pattern, put run, view or info before it."


def about_option(option: str, command: str, commands: Mapping[str, Syntax]) -> str:
    """Return the error for an option that a command does not have."""
    options, takes_pattern = commands[command]
    fault, name = f"{command} has no option {quote(option)}.", option.lstrip("-").lower()
    if name in _PATTERN_BY_OTHER_NAMES and takes_pattern:
        return f"{fault} Give the pattern by itself, as in: gpulife {command} glider"
    meant = [each for each in _known_as(name, _OPTIONS_BY_OTHER_NAMES) if each in options]
    if not meant and (owners := _owners(option, commands)):
        return f"{fault} It goes with {owners}."
    if close := meant[0] if meant else _closest(name, options):
        return f"{fault} Did you mean {f'{close} {options[close]}'.strip()}?"
    return f"{fault} gpulife {command} --help lists them."


def about_pattern(word: str) -> str | None:
    """Return the error for a pattern that was not found, if it looks like something other than a name."""
    if re.fullmatch("[0-9][0-9_.e]*", word):
        advice = "For a grid's size use --size, as in --size 40x30, and for generations -g."
    elif word.lower() in ("random", "soup"):
        advice = "For a random soup, give no pattern."
    elif re.match("https?://", word):
        advice = "Download it first, or pipe it in and give - as the pattern."
    elif re.fullmatch("[0-9bo]*o", word):
        advice = "If it is RLE, end it with ! and put it in single quotes, as in 'bo$2bo$3o!'."
    else:
        return None
    return f"There is no file or built-in pattern named {quote(word)}. {advice}"


def about_output(name: str) -> str | None:
    """Return the error for a value of `run -o`, if it is a job for another option."""
    for suffixes, advice in _OUTPUTS_OF_OTHER_OPTIONS.items():
        if name.lower().endswith(suffixes):
            return f"-o saves the cells, and {quote(name)} is not a format for them. {advice}"
    return None


def _known_as(name: str, table: Mapping[str, str]) -> list[str]:
    return [ours for ours, theirs in table.items() if name in theirs.split()]


def _owners(option: str, commands: Mapping[str, Syntax]) -> str:
    return either([name for name, syntax in commands.items() if option in syntax.options])


def _closest(word: str, known: Iterable[str]) -> str | None:
    """Return the known word that starts as this one does, or else the one nearest in spelling."""
    names = {each.lstrip("-"): each for each in known}
    starts = [name for name in names if name.startswith(word) and len(word) > 1]
    close = starts + difflib.get_close_matches(word, names, n=1, cutoff=0.65)
    return names[close[0]] if close else None
