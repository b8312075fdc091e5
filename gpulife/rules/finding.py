"""Find a rule's .rule file: beside a pattern, in the user's folders, or in an installed Golly's."""

import json
import os
import re
import shutil
import sys
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from gpulife.errors import InputError, notices, quote_path
from gpulife.rules.rule import Rule, TableRule
from gpulife.rules.rule_files import BODIES, name_in
from gpulife.rules.sections import LineError, sections_of
from gpulife.rules.transitions import Transitions
from gpulife.system.defaults import RULES_VARIABLE

LARGEST_FILE = 1 << 24

# With no separator of any system and no dot at its start, a name cannot lead out of a folder. The other
# marks would end it in a pattern's header.
_NAME = re.compile(r"(?!\.)[^\s:/\\$!#,\[\]]{1,200}")


class RuleContext(NamedTuple):
    """What a pattern's file brings to the search for a rule."""

    folder: Path | None = None  # the one that it lies in
    text: str | None = None  # a whole rule file that it holds

    def text_of(self, name: str) -> str | None:
        """Return the rule file that it holds, if that has this name. It comes before a built-in rule."""
        return self.text if self.text and name_in(self.text) == name else None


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


def is_name(name: str) -> bool:
    return bool(_NAME.fullmatch(name)) and name.isprintable()


def files_named(name: str, folders: Iterable[Path]) -> list[Path]:
    paths = (folder / f"{name}.rule" for folder in folders) if is_name(name) else ()
    return list(filter(os.path.isfile, paths))


def names_in(folders: Iterable[Path]) -> list[str]:
    return [path.stem for folder in folders for path in folder.glob("*.rule") if is_name(path.stem)]


def read_rule_files(paths: list[Path], folders: list[Path]) -> TableRule:
    """Read the first of some files of one name that says how cells change. One before it may give colours.

    Without any, it takes those that its family shares in these folders, as Foo-x does from Foo-shared.rule.
    """
    path = next((each for each in paths if sections_of(_text_of(each)).keys() & BODIES), paths[0])
    text, shared = _text_of(path), files_named(f"{path.stem.rpartition('-')[0]}-shared", folders)
    for each in (paths[0], path, *shared[:1]):
        if colours := sections_of(_text_of(each)).get("COLORS"):
            text = text if each == path else _with_colours(text, [line for _, line in colours])
            break
    return table_rule(text, quote_path(path))


def _with_colours(text: str, lines: list[str]) -> str:
    """Only a file's first @COLORS counts, so its own is made a section that nothing reads."""
    return re.sub(r"(?im)^( *@)(?=COLORS\b)", r"\1UNUSED", text) + "\n@COLORS" + "\n".join(lines) + "\n"


def _text_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise InputError(f"Cannot read the rule {quote_path(path)}: {error.strerror}.") from None
    if len(data) > LARGEST_FILE:
        raise InputError(f"The rule {quote_path(path)} is larger than the limit of {LARGEST_FILE >> 20} MiB.")
    return data.decode(json.detect_encoding(data), "replace")


@lru_cache(maxsize=16)
def table_rule(text: str, origin: str) -> TableRule:
    """Check a rule file's text in full. `origin` says where it is from, for messages.

    The text gives the name, since a copy of a file may have been given another, such as "Foo (1).rule".
    """
    try:
        if not is_name(name := name_in(text) or ""):
            raise InputError(
                "It must start with @RULE and a name, which cannot have spaces or any of : / \\ $ ! , [ ]."
            )
        if (rule := TableRule(name, text)).tree.fills_empty_space:
            raise InputError("It brings empty space to life, so its patterns would have no end.")
    except LineError as error:
        raise InputError(f"{origin}, {error}") from None
    except InputError as error:
        raise InputError(f"Cannot use the rule in {origin}. {error}") from None
    if isinstance(table := rule.body, Transitions) and len(set(table.symmetries)) > 1:
        message = (
            "The table in %s names several symmetries. As in Golly, the last, %s, applies to every line."
        )
        notices.warning(message, origin, table.symmetries[-1])
    return rule
