"""Read a rule in any of Golly's spellings or by its common name, and the grid after it, as in `:T30,20`."""

import base64
import difflib
import re

from gpulife.cells.topology import Grid, Plane, Topology
from gpulife.errors import InputError, quote
from gpulife.rules.canonical import NEIGHBOURHOOD_LETTERS, wolfram_table
from gpulife.rules.neighbourhoods import CELL, MOORE, blocks_of, with_count, with_letters
from gpulife.rules.rule import Rule, TwoStateRule

NAMED_RULES = {
    "Life": "B3/S23",
    "Conway": "B3/S23",
    "Conway's Life": "B3/S23",
    "Conway's Game of Life": "B3/S23",
    "2x2": "B36/S125",
    "34 Life": "B34/S34",
    "Amoeba": "B357/S1358",
    "Anneal": "B4678/S35678",
    "AntiLife": "B0123478/S01234678",
    "Assimilation": "B345/S4567",
    "Bacteria": "B34/S456",
    "Banks-I": "B3e4ejr5cinqy6-ei78/S012-e3-ajk4-akqw5-ajk6-e78",
    "Castles": "B3678/S135678",
    "Coagulations": "B378/S235678",
    "Coral": "B3/S45678",
    "Day & Night": "B3678/S34678",
    "Diamoeba": "B35678/S5678",
    "DotLife": "B3/S023",
    "DrighLife": "B367/S23",
    "DryFlock": "B37/S12",
    "DryLife": "B37/S23",
    "EightFlock": "B3/S128",
    "EightLife": "B3/S238",
    "Electrified Maze": "B45/S12345",
    "Flock": "B3/S12",
    "Fredkin": "B1357/S02468",
    "Gems Minor": "B34578/S456",
    "Gems": "B3457/S4568",
    "Geology": "B3578/S24678",
    "Gnarl": "B1/S1",
    "Grounded Life": "B35/S23",
    "HighFlock": "B36/S12",
    "HighLife": "B36/S23",
    "Holstein": "B35678/S4678",
    "HoneyFlock": "B38/S128",
    "HoneyLife": "B38/S238",
    "Inverse Life": "B0123478/S34678",
    "IronFlock": "B36/S128",
    "IronLife": "B36/S238",
    "Just Friends": "B2-a/S12",
    "LeapLife": "B2n3/S23-q",
    "Life without Death": "B3/S012345678",
    "Live Free or Die": "B2/S0",
    "LongLife": "B345/S5",
    "LowDeath": "B368/S238",
    "LowLife": "B3/S13",
    "Maze with Mice": "B37/S12345",
    "Maze": "B3/S12345",
    "Mazectric with Mice": "B37/S1234",
    "Mazectric": "B3/S1234",
    "Morley": "B368/S245",
    "Move": "B368/S245",
    "Pedestrian Flock": "B38/S12",
    "Pedestrian Life": "B38/S23",
    "Persian Rug": "B234/S",
    "Pseudo Life": "B357/S238",
    "Replicator": "B1357/S1357",
    "Seeds": "B2/S",
    "Serviettes": "B234/S",
    "Slow Blob": "B367/S125678",
    "Snowflakes": "B2ci3ai4c8/S02ae3eijkq4iz5ar6i7e",
    "Stains": "B3678/S235678",
    "tlife": "B3/S2-i34q",
    "Travelling Ts": "B3/S23-a5",
    "Vote": "B5678/S45678",
    "Walled Cities": "B45678/S2345",
}

_LONGEST = 500  # Golly's own limit
_HALF = r"(?:[0-9]-?[aceijknqrtwyz]*)*"
_BIRTHS, _SURVIVALS = f"(?P<births>{_HALF})", f"(?P<survivals>{_HALF})"
_FORMS = [
    f"b{_BIRTHS}(?:[/_]?s{_SURVIVALS})?",
    f"s{_SURVIVALS}(?:[/_]?b{_BIRTHS})?",
    f"{_SURVIVALS}[/_]b?{_BIRTHS}",
    f"b{_BIRTHS}[/_]{_SURVIVALS}",
    f"s{_SURVIVALS}[/_]{_BIRTHS}",
    f"{_BIRTHS}[/_]s{_SURVIVALS}",
    f"{_BIRTHS}b/{_SURVIVALS}s",
    f"{_SURVIVALS}s/{_BIRTHS}b",
]
_OTHER_FAMILIES = {
    rf"[bs]?{_HALF}/[bs]?{_HALF}/[cg]?[0-9]+[hv]?|g[0-9]+/?b.*": "a multi-state rule (Generations)",
    r".*(history|super|investigator)|wireworld|brian'?sbrain|starwars|langtons.*|jvn29|codd": (
        "a multi-state rule"
    ),
    r"r[0-9]+,c.*|[0-9]+(,[0-9]+){4}": "a Larger than Life rule",
    r"b[-0-6omp]*[/_]?s[-0-6omp]*h": "a hexagonal rule with letters",
    r"b[0-9xyz]*/?s[0-9xyz]*l[ev]?": "a triangular rule",
}

_GRID_LETTERS = {"torus": "T", "dead": "P"}
_OTHER_SURFACES = {"k": "a Klein bottle", "c": "a cross-surface", "s": "a sphere"}
_SIDE = r"([0-9]{0,18})(?:[+-]0+)?"  # a shift of nothing is no shift


def without_grid(spelling: str) -> str:
    """Return the rule's own part of a spelling such as "B3/S23:T64,64"."""
    return spelling.partition(":")[0].strip()


def parse_rule(spelling: str) -> Rule:
    """Read the rule in `spelling`. A grid suffix is left to `parse_grid`."""
    if not isinstance(spelling, str):
        raise InputError(f"The rule must be text such as 'B3/S23', not {quote(spelling)}.")
    name = without_grid(spelling)
    if len(name) > _LONGEST:
        raise InputError(f"{quote(name)} is not a rule: it has more than {_LONGEST} characters.")
    text = "".join(name.split())
    if known := _BY_PLAIN_NAME.get(_plain(text)):
        text = NAMED_RULES[known]
    if text[:3].lower() == "map":
        return _map(name, text[3:])
    text = text.lower()
    if re.fullmatch("w[0-9]+", text):
        return _one_dimensional(name, int(text[1:]))
    for form in _FORMS:
        if match := re.fullmatch(f"{form}(?P<neighbourhood>[hv]?)", text):
            neighbourhood = NEIGHBOURHOOD_LETTERS[match["neighbourhood"].upper()]
            births, survivals = (_half(name, match[h] or "", neighbourhood) for h in ("births", "survivals"))
            return TwoStateRule(births | survivals << CELL)
    raise _unknown(name, text)


def parse_rule_for_plane(spelling: str) -> Rule:
    """Read a rule for work that has no grid."""
    rule = parse_rule(spelling)
    if parse_grid(spelling):
        raise InputError(
            f"The rule {quote(spelling)} names a grid, but a pattern lies on the infinite plane. "
            "Leave out the colon and what follows it."
        )
    return rule


def _plain(name: str) -> str:
    return re.sub(r"[\s'\u2019_-]", "", name.lower()).replace("&", "and")


_BY_PLAIN_NAME = {_plain(name): name for name in NAMED_RULES}


def _half(name: str, text: str, neighbourhood: int) -> int:
    """Return the blocks round a dead cell that one half of a rule names, by counts and letters."""
    by_count: dict[int, tuple[bool, set[str]]] = {}  # whether the letters are those left out, and the letters
    for digit, minus, letters in re.findall("([0-9])(-?)([a-z]*)", text):
        count, most = int(digit), neighbourhood.bit_count()
        if count > most:
            raise InputError(f"The rule {quote(name)} counts {count} neighbours, but a cell has only {most}.")
        if letters and neighbourhood != MOORE:
            raise InputError(f"The rule {quote(name)} has letters, which need all eight neighbours.")
        if wrong := [letter for letter in letters if letter not in with_letters(count)]:
            allowed = ", ".join(with_letters(count)) or "no letters"
            raise InputError(f"The rule {quote(name)} has {count}{wrong[0]}, but {count} takes {allowed}.")
        left_out = bool(minus or not letters)
        left_out_before, seen = by_count.setdefault(count, (left_out, set(letters)))
        if (left_out, bool(letters)) != (left_out_before, bool(seen)):
            raise InputError(
                f"The rule {quote(name)} gives the count {count} twice, in forms that could be read two "
                "ways. Put all its letters after one digit."
            )
        seen.update(letters)
    return sum(
        left_out * with_count(count, neighbourhood) ^ sum(with_letters(count)[letter] for letter in seen)
        for count, (left_out, seen) in by_count.items()
    )


def _map(name: str, digits: str) -> Rule:
    digits = digits.removesuffix("==")
    for neighbourhood in NEIGHBOURHOOD_LETTERS.values():
        blocks = blocks_of(neighbourhood)
        if re.fullmatch(f"[A-Za-z0-9+/]{{{len(blocks) // 6 + 1}}}", digits):
            bits = f"{int.from_bytes(base64.b64decode(digits + '==')):0{len(blocks)}b}"
            living = {block for block, bit in zip(blocks, bits, strict=True) if bit == "1"}
            return TwoStateRule.of(lambda block: block & blocks[-1] in living)  # noqa: B023 (called at once)
    raise InputError(
        f"{quote(name)} is not a MAP rule: MAP must be followed by 86, 22 or 6 base64 characters "
        f"(letters, digits, + and /), and here there are {len(digits)} characters."
    )


def _one_dimensional(name: str, number: int) -> Rule:
    if number % 2 or number > 254:
        raise InputError(f"The one-dimensional rule {quote(name)} must have an even number from 0 to 254.")
    return TwoStateRule(wolfram_table(number))


def _unknown(name: str, text: str) -> InputError:
    for form, family in _OTHER_FAMILIES.items():
        if re.fullmatch(form, text):
            return InputError(
                f"{quote(name)} is {family}, which is not supported. "
                "gpulife runs two-state rules on blocks of 3x3 cells, such as B3/S23."
            )
    if nearest := difflib.get_close_matches(_plain(text), _BY_PLAIN_NAME, n=1, cutoff=0.75):
        return InputError(f"{quote(name)} is not a rule. Did you mean {_BY_PLAIN_NAME[nearest[0]]}?")
    if re.fullmatch(r"[a-z]{2}[\w-]+", text):
        return InputError(
            f"{quote(name)} is not a rule that gpulife knows. Golly's rule tables (.rule files), which are "
            "mostly multi-state, are not supported. Give birth and survival counts, as in B3/S23."
        )
    return InputError(f"{quote(name)} is not a rule. Give birth and survival counts, as in B3/S23.")


def parse_grid(spelling: str) -> Grid | None:
    """Read the grid in a rule's suffix. Return None if it names none."""
    suffix = "".join(spelling.partition(":")[2].split())
    if not suffix:
        return None
    if match := re.fullmatch(rf"([tp]){_SIDE}(?:,{_SIDE})?", suffix.lower()):
        width, height = int(match[2] or 0), int(match[3] or match[2] or 0)
        if width == height == 0:  # Golly's way to say unbounded
            return None
        if width and height:
            return Grid(width, height, "torus" if match[1] == "t" else "dead")
        surface = f"a {'tube' if match[1] == 't' else 'strip'}, unbounded in one direction"
    elif re.fullmatch(r"t[0-9,]*[+-][0-9,]*", suffix.lower()):
        surface = "a shifted torus"
    else:
        surface = _OTHER_SURFACES.get(suffix[0].lower(), "not one that can be read")
    raise InputError(
        f"The grid {quote(':' + suffix)} is {surface}. "
        "The supported ones are a torus, as in :T30,20, and a plane with dead edges, as in :P30,20."
    )


def spell(rule: Rule, grid: Topology) -> str:
    """Return the rule with its grid, as Golly writes them."""
    if isinstance(grid, Plane):
        return str(rule)
    return f"{rule}:{_GRID_LETTERS[grid.edges]}{grid.width},{grid.height}"
