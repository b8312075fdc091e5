"""Find a rule's .rule file: beside a pattern, in the user's folders, or in an installed Golly's."""

import os
import re
import shutil
import sys
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from gpulife.errors import InputError, quote_path
from gpulife.rules.rule import Rule, TableRule
from gpulife.rules.rule_files import name_in
from gpulife.rules.sections import LineError, sections_of
from gpulife.system.defaults import RULES_VARIABLE

LARGEST_FILE = 1 << 24

# With no separator of any system and no dot at its start, a name cannot lead out of a folder.
NAME = re.compile(r"[^\s.:/\\\0-\x1f\x7f][^\s:/\\\0-\x1f\x7f]{0,199}")


class RuleContext(NamedTuple):
    """What a pattern's file brings to the search for a rule."""

    folder: Path | None = None  # the one that it lies in
    text: str | None = None  # a whole rule file that it holds


NO_CONTEXT = RuleContext()


def context_of(rule: Rule) -> RuleContext:
    """Return what must be stored beside a rule's spelling, so that it is read again as the same rule."""
    return RuleContext(text=rule.text if isinstance(rule, TableRule) else None)


def chosen_folders(context: RuleContext) -> list[Path]:
    named = filter(None, os.environ.get(RULES_VARIABLE, "").split(os.pathsep))
    return [*filter(None, [context.folder]), *map(Path, named)]


def usual_folders() -> list[Path]:
    import platformdirs

    gollys_own = (
        Path("~/.golly")
        if sys.platform == "linux"
        else platformdirs.user_data_path("Golly", False, roaming=True)
    )
    homes = [Path(os.path.expanduser(gollys_own))]  # noqa: PTH111 (it does not raise without a home)
    for program in filter(None, map(shutil.which, ("golly", "bgolly"))):
        beside = Path(program).resolve().parent  # in a download, or else in a system's bin
        homes += [home for home in (beside, beside.parent / "share/golly") if (home / "Rules").is_dir()]
    homes += [Path("/usr/share/golly")] * (sys.platform == "linux")
    return list(
        dict.fromkeys(
            [platformdirs.user_data_path("gpulife", False) / "rules", *(home / "Rules" for home in homes)]
        )
    )


def file_named(name: str, folders: Iterable[Path]) -> Path | None:
    paths = (folder / f"{name}.rule" for folder in folders) if NAME.fullmatch(name) else ()
    return next(filter(os.path.isfile, paths), None)


def read_rule_file(path: Path, is_installed: bool = False) -> TableRule:
    """A file with no colours takes those that its family shares, as Foo-x does from Foo-shared.rule."""
    text, family = _text_of(path), path.stem.rpartition("-")[0] or path.stem
    if "COLORS" not in sections_of(text) and (shared := file_named(f"{family}-shared", [path.parent])):
        colours = sections_of(_text_of(shared)).get("COLORS", [])
        text += "\n@COLORS" + "".join(f"{line}\n" for _, line in colours)
    name = name_in(text)  # a copy may have been given another, such as "Foo (1).rule"
    return table_rule(name, text, quote_path(path), is_installed and name == path.stem)


def _text_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise InputError(f"Cannot read the rule {quote_path(path)}: {error.strerror}.") from None
    if len(data) > LARGEST_FILE:
        raise InputError(f"The rule {quote_path(path)} is larger than the limit of {LARGEST_FILE >> 20} MiB.")
    return data.decode("utf-8-sig", "replace")


@lru_cache(maxsize=16)
def table_rule(name: str | None, text: str, origin: str, is_installed: bool = False) -> TableRule:
    """Check a rule file's text in full. `origin` says where it is from, for messages."""
    try:
        if not name or not NAME.fullmatch(name):
            raise InputError("Its first line must be @RULE and a name with no spaces, colons or slashes.")
        if (rule := TableRule(name, text, is_installed)).tree.fills_empty_space:
            raise InputError("It brings empty space to life, so its patterns would have no end.")
    except LineError as error:
        raise InputError(f"{origin}, {error}") from None
    except InputError as error:
        raise InputError(f"Cannot use the rule in {origin}. {error}") from None
    return rule
