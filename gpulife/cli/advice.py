"""What to tell someone who has half remembered a command. It reads words, and leaves parsing to typer."""

import difflib
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePath
from typing import NamedTuple

from gpulife.errors import either, quote


class Syntax(NamedTuple):
    options: Mapping[str, str]  # each spelling, with the name of its value or, for a flag, ""
    takes_pattern: bool


# What other programs call these things.
_OPTIONS_BY_OTHER_NAMES = {
    "--count": "n number num soups",
    "--generations": "n gen gens step steps iterations iters ticks limit max-generations frames",
    "--size": "s w width height rows cols columns grid grid-size",
    "--edges": "boundary boundaries border topology wrap torus infinite unbounded",
    "--rule": "r rulestring",
    "--density": "p prob probability fill random",
    "--engine": "gpu cpu cuda numpy backend algo algorithm",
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
    "gpulife soups --census": "census search",
    "gpulife info PATTERN": "describe inspect",
    "gpulife patterns": "list ls",
    "gpulife doctor": "bench benchmark check test devices",
    "gpulife --help": "help",
    "gpulife --version": "version v",
}
_OUTPUTS_OF_OTHER_OPTIONS = {
    (".gif", ".mp4"): "For a film, use gpulife view with --record.",
    (".svg", ".pdf"): "For a plot, use --plot.",
    (".json",): "For JSON, use --json, which prints it.",
}
_NUMBER = re.compile(r"[0-9][0-9_.e]*")
_HEIGHT = re.compile(rf"x|x?{_NUMBER.pattern}")
_ANOTHER_DENSITY = re.compile(r",?0?\.[0-9,.]+")


def about_command(words: Sequence[str], own: Syntax, commands: Mapping[str, Syntax]) -> str | None:
    """For the words after `gpulife`. None if they start as they should."""
    word = words[0] if words else "--"
    if word in commands or word in own.options or word == "--":
        return None
    fault, name = f"{quote(word)} is not a command.", word.lstrip("-").lower()
    if name == "help" and words[1:2] and words[1] in commands:
        return f"{fault} Try: gpulife {words[1]} --help"
    if meant := _known_as(name, _COMMANDS_BY_OTHER_NAMES):
        return f"{fault} Try: {meant[0]}"
    if owners := _owners(word.partition("=")[0], commands):
        return f"The command comes first: put {owners} before {quote(word)}."
    if close := _closest(name, commands) or _closest(name, own.options):
        return f"{fault} Did you mean {close}?"
    return f"{fault} If it is a pattern, put run, view or info before it."


def about_options(command: str, words: Sequence[str], commands: Mapping[str, Syntax]) -> str | None:
    """For the words after a command. None unless one of them is out of place."""
    options, has_room = commands[command]
    rest, option = list(words[::-1]), ""
    while rest and (word := rest.pop()) != "--" and "--help" not in words:
        if word == "-" or not word.startswith("-"):
            if not os.path.lexists(word) and (advice := _about_split_value(command, option, word)):
                return f"{option} takes one word. {advice}"
            if not has_room:
                return _about_extra_word(command, word, commands[command])
            has_room, option = False, ""
            continue
        option, has_value = _option_in(word, options)
        if option not in options:
            return _about_unknown_option(command, option, commands)
        if options[option] and not has_value and (not rest or rest.pop() in options):
            return f"{option} needs a value: {option} {options[option]}."
    return None


def about_pattern(word: str) -> str | None:
    """For one that has not been found. None unless it looks like something other than a name."""
    if _NUMBER.fullmatch(word):
        advice = "For a grid's size use --size, and for generations -g."
    elif word.lower() in ("random", "soup"):
        advice = "For a random soup, give no pattern."
    elif re.match("https?://", word):
        advice = "Download it first, or pipe it in and give - as the pattern."
    elif re.fullmatch(r"[0-9bo$\s]+!", word):
        advice = "To use RLE that is not in a file, pipe it in and give - as the pattern."
    else:
        return None
    return f"There is no file or built-in pattern named {quote(word)}. {advice}"


def about_output(name: str) -> str | None:
    """For the value of `run -o`. None unless it is a job for another option."""
    if name == "-":
        return "-o needs a file's name, which gives the format. It cannot write to standard output."
    for suffixes, advice in _OUTPUTS_OF_OTHER_OPTIONS.items():
        if name.lower().endswith(suffixes):
            return f"-o saves the cells, and {quote(name)} is not a format for them. {advice}"
    return None


def _option_in(word: str, options: Mapping[str, str]) -> tuple[str, bool]:
    """And whether its value is joined to it, as in --size=64 and -g100."""
    option, equals, _ = word.partition("=")
    lacks_a_dash = f"-{option}" in options or _known_as(option[1:], _OPTIONS_BY_OTHER_NAMES)
    if word[:2] in options and not (lacks_a_dash and len(option) > 2):
        return word[:2], len(word) > 2
    return option, bool(equals)


def _about_unknown_option(command: str, option: str, commands: Mapping[str, Syntax]) -> str:
    options, takes_pattern = commands[command]
    fault, name = f"{command} has no option {quote(option)}.", option.lstrip("-").lower()
    if name in _PATTERN_BY_OTHER_NAMES and takes_pattern:
        return f"{fault} Give the pattern by itself, as in: gpulife {command} glider"
    if name == "version":
        return f"{fault} Try: gpulife --version"
    meant = [each for each in (f"--{name}", *_known_as(name, _OPTIONS_BY_OTHER_NAMES)) if each in options]
    if not meant and (owners := _owners(option, commands)):
        return f"{fault} It goes with {owners}."
    if close := meant[0] if meant else _closest(name, options):
        return f"{fault} Did you mean {f'{close} {options[close]}'.strip()}?"
    return f"{fault} gpulife {command} --help lists them."


def _about_split_value(command: str, option: str, word: str) -> str | None:
    """For a word that follows that option's value."""
    if option in ("--size", "--window") and _HEIGHT.fullmatch(word):
        return "Join the width and the height with an x, as in 40x30."
    if (command, option) == ("soups", "--density") and _ANOTHER_DENSITY.fullmatch(word):
        return "Join the densities with commas, as in 0.1,0.2."
    return None


def _about_extra_word(command: str, word: str, syntax: Syntax) -> str:
    fault = (
        f"{command} takes {'one' if syntax.takes_pattern else 'no'} pattern, so {quote(word)} is left over."
    )
    counts = [each for each in ("--count", "-g") if each in syntax.options]
    if counts and _NUMBER.fullmatch(word):
        return f"{fault} Did you mean {counts[0]} {word}?"
    outputs = [each for each in ("-o", "--record") if each in syntax.options]
    if outputs and PurePath(word).suffix:
        return f"{fault} To write that file, put {outputs[0]} before it."
    if syntax.takes_pattern:
        return f"{fault} A name with spaces needs quotes."
    return f"{fault} run, view and info take one."


def _known_as(name: str, table: Mapping[str, str]) -> list[str]:
    return [ours for ours, theirs in table.items() if name in theirs.split()]


def _owners(option: str, commands: Mapping[str, Syntax]) -> str:
    return either([name for name, syntax in commands.items() if option in syntax.options])


def _closest(word: str, known: Iterable[str]) -> str | None:
    """By how it starts, or else by its spelling."""
    names = {each.lstrip("-"): each for each in known}
    word = word.lstrip("-")
    starts = [name for name in names if name.startswith(word) and len(word) > 1]
    close = starts + difflib.get_close_matches(word, names, n=1, cutoff=0.65)
    return names[close[0]] if close else None
