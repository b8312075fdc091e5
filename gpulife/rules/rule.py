"""The families of rules. There is one so far: two states, and any function of a cell's block of 3x3."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Self

from gpulife.rules.canonical import canonical_spelling
from gpulife.rules.neighbourhoods import BLOCKS, CELL, with_count
from gpulife.system.forks import cached_property


@dataclass(frozen=True)
class TwoStateRule:
    table: int  # bit n is the next state of block n

    states: ClassVar[int] = 2
    radius: ClassVar[int] = 1

    @classmethod
    def of(cls, lives: Callable[[int], object]) -> Self:
        return cls(sum(1 << block for block in BLOCKS if lives(block)))

    def __str__(self) -> str:
        return self._spelling

    @cached_property
    def _spelling(self) -> str:
        return canonical_spelling(self.table)

    def lives(self, block: int) -> bool:
        return bool(self.table >> block & 1)

    @property
    def period(self) -> int:
        """The number of generations after which the rule acts alike again: 2 if its background flashes."""
        return len(self.by_parity)

    @cached_property
    def by_parity(self) -> "ParityRules":
        """The rules without B0 that stand in for this one: for even generations, and for odd if it differs.

        With B0, empty space comes alive. As in Golly, a world holds each cell's difference from that
        background, which either stays alive for ever or flashes.
        """
        if not self.lives(0):
            return (self,)
        if self.lives(511):
            return (self.of(lambda block: not self.lives(511 - block)),)
        return self.of(lambda block: not self.lives(block)), self.of(lambda block: self.lives(511 - block))


# The union of all families. Each has `states`, `radius`, `period` and its canonical spelling as `str`.
# Code that needs the table asks for a TwoStateRule, so that mypy objects if another family can reach it.
Rule = TwoStateRule
ParityRules = tuple[TwoStateRule, ...]

LIFE = TwoStateRule(with_count(3) | (with_count(2) | with_count(3)) << CELL)
