"""Read a rule in any of Golly's spellings or by its common name. `grids` reads what follows its colon."""

import base64
import contextlib
import os
import re
from functools import cache
from pathlib import Path

from gpulife.cells.layers import MOST_STATES
from gpulife.errors import InputError, either, notices, quote, quote_path
from gpulife.rules.canonical import NEIGHBOURHOOD_LETTERS, wolfram_table
from gpulife.rules.finding import (
    NO_CONTEXT,
    RuleContext,
    chosen_folders,
    files_named,
    is_name,
    names_in,
    read_rule_files,
    table_rule,
    usual_folders,
)
from gpulife.rules.grids import PATH, parse_grid, split
from gpulife.rules.larger import read_fields
from gpulife.rules.names import known_name, nearest_name, spelled_out
from gpulife.rules.neighbourhoods import CELL, MOORE, blocks_of, with_count, with_letters
from gpulife.rules.rule import (
    GenerationsRule,
    HistoryRule,
    LargerRule,
    Rule,
    TableRule,
    TwoStateRule,
    Wireworld,
)
from gpulife.system.defaults import RULES_VARIABLE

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
_STATES = "(?P<states>[0-9]{1,9})"
_GENERATIONS = [
    re.compile(form, re.IGNORECASE)
    for form in (
        rf"(?P<base>map(?:.{{6}}|.{{22}}|.{{86}})(?:==)?|w[0-9]+)/{_STATES}(?P<letter>)",
        rf"(?P<base>(?!map)(?:[^/_]*[/_][^/_]*|b[^/_]*s[^/_]*))[/_][cg]?{_STATES}(?P<letter>[hv]?)",
        rf"g{_STATES}[/_]?(?P<base>b.*)(?P<letter>)",
    )
]
_ANNOTATED = re.compile("(.+?)(history|super)", re.IGNORECASE)
_OTHER_FAMILIES = {
    r"jvn29|nobili32|hutton32": "one of the von Neumann rules that are built into Golly",
    r".*investigator": "an Investigator rule",
    r"b[-0-6omp]*[/_]?s[-0-6omp]*h": "a hexagonal rule with letters",
    r"b[0-9xyz]*/?s[0-9xyz]*l[ev]?": "a triangular rule",
}


def without_grid(spelling: str) -> str:
    """Return the rule's own part of a spelling such as "B3/S23:T64,64"."""
    return split(spelling)[0]


def parse_rule(spelling: str | os.PathLike[str], context: RuleContext = NO_CONTEXT) -> Rule:
    """Read a rule that the user gave, or the .rule file at that path. A grid is left to `parse_grid`."""
    spelling = os.fspath(spelling) if isinstance(spelling, os.PathLike) else spelling
    if not isinstance(spelling, str):
        raise InputError(f"The rule must be text such as 'B3/S23', not {quote(spelling)}.")
    if PATH.fullmatch(spelling) and "\0" not in spelling:
        path = Path(without_grid(spelling))
        return read_rule_files([path], [path.parent])
    return parse_stored_rule(spelling, context)


def parse_stored_rule(spelling: str, context: RuleContext = NO_CONTEXT) -> Rule:
    """Read the rule that a file names. It is never a path, so it reaches only the folders of rules."""
    name = without_grid(spelling)
    if len(name) > _LONGEST:
        raise InputError(f"{quote(name)} is not a rule: it has more than {_LONGEST} characters.")
    if text := context.text_of(name):
        return table_rule(text, f"the @RULE {quote(name)} that comes with the pattern")
    folders = chosen_folders(context)
    if (known := known_name(name)) and (own := files_named(name, folders)):
        _say_what_is_passed_over(known, own[0])
    try:
        if rule := _built_in(name):
            return rule
        mistake = None
    except InputError as error:  # a file's name may look like a wrong spelling, as Maple and W3 do
        mistake = error
    folders += usual_folders()
    if paths := files_named(name, folders):
        return read_rule_files(paths, folders)
    raise mistake or _unknown(name, "".join(name.lower().split()), folders)


@cache  # since one command may read a spelling several times
def _say_what_is_passed_over(known: str, path: Path) -> None:
    message = "Using the built-in rule %s. To use %s instead, give that path as the rule."
    notices.warning(message, known, quote_path(path))


def built_in_rule(spelling: str) -> Rule | None:
    """Return the rule, or None if the spelling is wrong or needs a file."""
    try:
        return _built_in(name) if len(name := without_grid(spelling)) <= _LONGEST else None
    except InputError:
        return None


def annotated_base(spelling: str) -> str | None:
    """Return the two-state rule that a History or Super rule adds notes to, as it is written there."""
    match = _ANNOTATED.fullmatch(name) if len(name := without_grid(spelling)) <= _LONGEST else None
    return match[1].strip() if match and isinstance(built_in_rule(match[1]), TwoStateRule) else None


def unstored_table(rule: Rule) -> TableRule | None:
    """Return the rule if it came from a file that its name would not find in the usual folders."""
    if not isinstance(rule, TableRule):
        return None
    folders = usual_folders()
    paths = [] if built_in_rule(rule.name) else files_named(rule.name, folders)
    with contextlib.suppress(InputError):
        if paths and read_rule_files(paths, folders) == rule:
            return None
    return rule


def _built_in(name: str) -> Rule | None:
    text = spelled_out(name)
    if text.lower() == "wireworld":
        return Wireworld()
    if fields := read_fields(name, text):
        return LargerRule(*fields)
    if match := _ANNOTATED.fullmatch(text):
        base = _two_state(name, spelled_out(match[1]))
        return base and HistoryRule(_without_b0(name, base), is_super=match[2].lower() == "super")
    for form in _GENERATIONS:
        if (match := form.fullmatch(text)) and (base := _two_state(name, match["base"] + match["letter"])):
            if not 2 <= (states := int(match["states"])) <= MOST_STATES:
                raise InputError(
                    f"The rule {quote(name)} must have from 2 to {MOST_STATES} states, not {states}."
                )
            base = _without_b0(name, base)
            return base if states == 2 else GenerationsRule(base, states)
    return _two_state(name, text)


def _without_b0(name: str, base: TwoStateRule) -> TwoStateRule:
    if base.lives(0):
        raise InputError(f"The rule {quote(name)} has B0, which only a plain two-state rule can have.")
    return base


def _two_state(name: str, text: str) -> TwoStateRule | None:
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
    return None


def parse_rule_for_plane(spelling: str, context: RuleContext = NO_CONTEXT) -> Rule:
    """Read a rule for work that has no grid."""
    rule = parse_rule(spelling, context)
    if parse_grid(spelling):
        raise InputError(
            f"The rule {quote(spelling)} names a grid, but a pattern lies on the infinite plane. "
            "Leave out the colon and what follows it."
        )
    return rule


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


def _map(name: str, digits: str) -> TwoStateRule:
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


def _one_dimensional(name: str, number: int) -> TwoStateRule:
    if number % 2 or number > 254:
        raise InputError(f"The one-dimensional rule {quote(name)} must have an even number from 0 to 254.")
    return TwoStateRule(wolfram_table(number))


def _unknown(name: str, text: str, folders: list[Path]) -> InputError:
    for form, family in _OTHER_FAMILIES.items():
        if re.fullmatch(form, text):
            return InputError(
                f"{quote(name)} is {family}, which is not supported. gpulife runs rules such as B3/S23, "
                "345/2/4, Larger than Life and those in .rule files."
            )
    nearest = nearest_name(text, names_in(folders))
    guess = f" Did you mean {nearest}?" if nearest else ""
    advice = guess or " Give birth and survival counts, as in B3/S23."
    if is_name(name) and re.match("[a-z]{2}", text):
        return InputError(
            f"{quote(name)} is not a rule that gpulife knows.{guess} There is no {quote(name + '.rule')} in "
            f"{either(list(map(quote_path, folders)))}. Give that file's path as the rule, or its folder "
            f"with --rules-dir or {RULES_VARIABLE}."
        )
    return InputError(f"{quote(name)} is not a rule.{advice}")
