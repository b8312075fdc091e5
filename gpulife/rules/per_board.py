"""Read one rule for a stack of boards, or a rule for each of them."""

import math
import re
from functools import lru_cache
from itertools import groupby, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpulife.errors import InputError, quote
from gpulife.rules.parsing import parse_rule
from gpulife.rules.rule import Rule, TableRule
from gpulife.rules.totalistic import bits_of, by_parity

_parse_once = lru_cache(maxsize=256)(parse_rule)
_PLAIN = re.compile(r"B(0?1?2?3?4?5?6?7?8?)/S(0?1?2?3?4?5?6?7?8?)")
_HALVES = {"".join(str(n) for n in range(9) if bits >> n & 1): bits for bits in range(512)}


def is_built_in(spelling: str) -> bool:
    """Tell whether a spelling will always mean the same. A rule file may be edited."""
    return not isinstance(_parse_once(spelling), TableRule)


def _parse_again(spelling: str) -> Rule:
    return _parse_once(spelling) if is_built_in(spelling) else parse_rule(spelling)


def whole_rule_runs(rule: Any) -> list[tuple[slice, Rule]]:
    """Do as `rule_runs` does for a rule for each board, which that has checked, but never give bits."""
    runs, first = [], 0
    for spelling, alike in groupby(np.array(rule, object).ravel().tolist()):
        runs.append((slice(first, first := first + len(list(alike))), parse_rule(spelling)))
    return runs


def rule_runs(
    rule: Any, shape: tuple[int, ...]
) -> tuple[list[tuple[slice, Rule | NDArray[np.uint32]]], set[str | None]]:
    """Cut the flattened stack into runs, each with one rule or with the bits of totalistic ones.

    Also return the spellings that name a grid, and None if any does not.
    """
    count = math.prod(shape)
    if isinstance(rule, str):
        return [(slice(0, count), _parse_again(rule))], {rule if ":" in rule else None}
    spellings = np.array(rule, object)
    if spellings.shape not in (shape, (count,)):
        given = f"{spellings.size:,} rules, of shape {spellings.shape}" if spellings.ndim else quote(rule)
        raise InputError(f"Give one rule as text, or one for each of the {count:,} boards, not {given}.")
    texts, others = spellings.ravel().tolist(), dict[Rule, int]()

    def number(spelling: Any) -> int:
        """Return a totalistic rule's bits, and a negative number of its own for any other rule."""
        if isinstance(spelling, str) and (match := _PLAIN.fullmatch(spelling)):  # a sweep has thousands
            return _HALVES[match[1]] | _HALVES[match[2]] << 9
        parsed = _parse_again(spelling) if isinstance(spelling, str) else parse_rule(spelling)
        return others.setdefault(parsed, ~len(others)) if (bits := bits_of(parsed)) is None else bits

    numbers = np.array([number(text) for text in texts], np.int64)
    starts, rules = np.flatnonzero(np.diff(np.minimum(numbers, 0))) + 1, list(others)
    bits = by_parity(np.maximum(numbers, 0).astype(np.uint32))
    parts = [slice(*ends) for ends in pairwise([0, *starts.tolist(), count])]
    runs = [
        (part, rules[~numbers[part.start]] if (numbers[part] < 0).any() else bits[part]) for part in parts
    ]
    return runs, {text if ":" in text else None for text in texts} or {None}
