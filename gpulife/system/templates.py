"""Names of files with `{generation}` in them, or `{generation:06}` to pad it with zeros."""

import glob
import re
from pathlib import Path

from gpulife.errors import InputError, quote_path

_FIELD = re.compile(r"\{generation(?::([0-9]{1,3})d?)?\}")


def names_each_generation(name: str) -> bool:
    return bool(_FIELD.search(name))


def name_at(template: str, generation: int, digits: int = 0) -> str:
    """Return the name for a generation. It is padded to `digits`, unless the field gives a width."""
    return _FIELD.sub(lambda field: str(generation).zfill(int(field[1] or digits)), template)


def fits_template(name: str, template: str) -> bool:
    return bool(re.fullmatch("[0-9]+".join(map(re.escape, _FIELD.split(template)[::2])), name))


def generations_on_disk(template: str, digits: int = 0) -> dict[int, Path]:
    """Return the existing files that the template could have written, by generation."""
    before, *others = _FIELD.split(str(Path(template)))[::2]
    found = {}
    for name in glob.iglob("[0-9]*".join(map(glob.escape, (before, *others))), include_hidden=True):  # noqa: PTH207
        number = re.match("[0-9]+", name[len(before) :])
        for length in range(1, len(number[0]) + 1) if number else ():  # digits may follow the field
            if Path(name_at(template, generation := int(name[len(before) :][:length]), digits)) == Path(name):
                found[generation] = Path(name)
    return found


def make_folder(path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {quote_path(path.parent)}: {error.strerror}.") from None
