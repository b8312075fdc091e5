"""What the shell offers for a value. Where that is nothing, it offers files."""

import glob
import os
import re
from collections.abc import Callable


def one_of(choices: str) -> Callable[[str], list[str]]:
    """They are written as in the help: a|b|c."""

    def complete(incomplete: str) -> list[str]:
        return [each for each in choices.split("|") if each.startswith(incomplete)]

    return complete


def patterns(incomplete: str) -> list[str]:
    from gpulife.patterns.catalogue import CATALOGUE

    names = [name for name in CATALOGUE if name.startswith(incomplete)]
    files = glob.glob(f"{glob.escape(incomplete)}*") if names else []  # noqa: PTH207
    # The shell would split any other name, or run part of it.
    plain = [name for name in sorted(files) if re.fullmatch(r"[\w.+-]+", name)]
    return names + [name + os.sep * os.path.isdir(name) for name in plain]  # noqa: PTH112


def rules(incomplete: str) -> list[str]:
    from gpulife.rules.parsing import NAMED_RULES

    return [name for name in NAMED_RULES if name.isalnum() and name.startswith(incomplete)]
