"""The families of rules. Those on 3x3 cells run as circuits or as trees, and Larger than Life as sums."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import ClassVar, Self

from gpulife.cells.layers import layer_count
from gpulife.errors import InputError, quote
from gpulife.rules import larger
from gpulife.rules.annotations import HISTORY_STATES, SUPER_STATES, history_tree, super_tree
from gpulife.rules.canonical import canonical_spelling, generations_spelling
from gpulife.rules.decision_tree import DecisionTree
from gpulife.rules.neighbourhoods import BLOCKS, CELL, with_count
from gpulife.rules.rule_files import Colours, Nodes, read_body, read_colours
from gpulife.rules.transitions import Transitions
from gpulife.system.forks import cached_property


class _Family:
    """What every rule has, besides its canonical spelling as `str`."""

    @property
    def radius(self) -> int:
        return 1

    @property
    def states(self) -> int:
        raise NotImplementedError

    @property
    def layers(self) -> int:
        """The bits that a cell takes, as `cells.layers` packs it."""
        return layer_count(self.states)

    @property
    def soup_states(self) -> int:
        """A soup has the states below this. Those that only record a cell's past are left out."""
        return 2

    @property
    def colours(self) -> Colours:
        return {}

    @property
    def by_parity(self) -> tuple[Self, ...]:
        """The rules that the kernels run in turn."""
        return (self,)

    @property
    def period(self) -> int:
        """The number of generations after which the rule acts alike again: 2 if its background flashes."""
        return len(self.by_parity)


@dataclass(frozen=True)
class TwoStateRule(_Family):
    """Any function of a cell's block of 3x3."""

    table: int  # bit n is the next state of block n

    @classmethod
    def of(cls, lives: Callable[[int], object]) -> Self:
        return cls(sum(1 << block for block in BLOCKS if lives(block)))

    def __str__(self) -> str:
        return self._spelling

    @cached_property
    def _spelling(self) -> str:
        return canonical_spelling(self.table)

    @property
    def states(self) -> int:
        return 2

    @property
    def base(self) -> Self:
        return self

    def lives(self, block: int) -> bool:
        return bool(self.table >> block & 1)

    @cached_property
    def by_parity(self) -> tuple[Self, ...]:
        """The rules without B0 that stand in for this one: for even generations, and for odd if it differs.

        With B0, empty space comes alive. As in Golly, a world holds each cell's difference from that
        background, which either stays alive for ever or flashes.
        """
        if not self.lives(0):
            return (self,)
        if self.lives(511):
            return (self.of(lambda block: not self.lives(511 - block)),)
        return self.of(lambda block: not self.lives(block)), self.of(lambda block: self.lives(511 - block))


LIFE = TwoStateRule(with_count(3) | (with_count(2) | with_count(3)) << CELL)


@dataclass(frozen=True)
class GenerationsRule(_Family):
    """State 1 follows the base rule. A cell that does not survive passes through all the higher states."""

    base: TwoStateRule  # without B0
    count: int  # of states, from 3

    def __str__(self) -> str:
        return generations_spelling(self.base.table, self.count)

    @property
    def states(self) -> int:
        return self.count


@dataclass(frozen=True)
class Wireworld(_Family):
    """A head (1) becomes a tail (2), and that a wire (3). A wire next to one or two heads becomes one."""

    # Only a wire asks, so the centre may as well be counted, which takes the fewest gates.
    base: ClassVar[TwoStateRule] = TwoStateRule.of(lambda block: block.bit_count() in (1, 2))

    def __str__(self) -> str:
        return "WireWorld"

    @property
    def states(self) -> int:
        return 4

    soup_states = states

    @property
    def colours(self) -> Colours:
        return {1: (130, 225, 255), 2: (40, 100, 255), 3: (168, 104, 40)}


@dataclass(frozen=True)
class HistoryRule(_Family):
    """Odd states follow the base rule, and the others record the past. Super has more of both."""

    base: TwoStateRule  # without B0
    is_super: bool = False

    def __str__(self) -> str:
        return f"{'Life' if self.base == LIFE else self.base}{'Super' if self.is_super else 'History'}"

    @property
    def states(self) -> int:
        return SUPER_STATES if self.is_super else HISTORY_STATES

    @property
    def colours(self) -> Colours:
        usual = (0, 255, 0), (0, 0, 128), (216, 255, 216), (255, 0, 0), (255, 255, 0), (96, 96, 96)
        return dict(enumerate(usual, 1))

    @property
    def tree(self) -> DecisionTree:
        return _history_tree(self)


@lru_cache(maxsize=8)
def _history_tree(rule: HistoryRule) -> DecisionTree:
    return (super_tree if rule.is_super else history_tree)(rule.base.table)


@dataclass(frozen=True)
class TableRule(_Family):
    """The rule in a .rule file. `finding.table_rule` makes one that has been checked."""

    name: str
    text: str = field(repr=False)

    def __str__(self) -> str:
        return self.name

    @cached_property
    def body(self) -> Transitions | Nodes:
        return read_body(self.text)

    @property
    def states(self) -> int:
        return self.body.states

    soup_states = states

    @cached_property
    def colours(self) -> Colours:
        return read_colours(self.text, self.states)

    @cached_property
    def tree(self) -> DecisionTree:
        return DecisionTree.of_levels(self.body.cells, self.body.levels())


@dataclass(frozen=True)
class LargerRule(_Family):
    """Larger than Life. A cell counts those in state 1 within a range, itself included.

    Birth, survival and decay are then as in Generations.
    """

    range: int
    count: int  # of states
    shape: str  # the neighbourhood's letter
    births: larger.Intervals  # from 0 to `size` - 1
    survivals: larger.Intervals  # from 1 to `size`
    spelling: str = field(compare=False)

    def __str__(self) -> str:
        return self.spelling

    @property
    def radius(self) -> int:
        return self.range

    @property
    def states(self) -> int:
        return self.count

    @property
    def is_square(self) -> bool:
        return self.half_widths[0] == self.range

    @property
    def half_widths(self) -> tuple[int, ...]:
        """How far each of the neighbourhood's rows reaches to either side, from north to south."""
        return larger.half_widths(self.range, self.shape)

    @property
    def size(self) -> int:
        """The cells in the neighbourhood, with its centre."""
        return larger.size_of(self.range, self.shape)

    @property
    def backgrounds(self) -> tuple[bool, bool]:
        """Whether empty space is alive on even generations, and on odd ones."""
        has_b0 = any(low == 0 for low, _ in self.births)
        return has_b0 and any(high == self.size for _, high in self.survivals), has_b0

    @cached_property
    def by_parity(self) -> tuple[Self, ...]:
        """The rules without B0 that stand in for this one, as for a TwoStateRule."""
        even, odd = self.backgrounds
        if even == odd:
            return (self._between(even, odd) if even else self,)
        return self._between(even, odd), self._between(odd, even)

    def _between(self, before: bool, after: bool) -> Self:
        """Return the rule for the cells' differences from these two backgrounds."""
        size, births, survivals = self.size, self.births, self.survivals
        if before:
            births, survivals = larger.inverted(survivals, size), larger.inverted(births, size)
        if after:
            births, survivals = larger.others(births, 0, size - 1), larger.others(survivals, 1, size)
        parts = self.range, self.count, self.shape, births, survivals
        return type(self)(*parts, larger.hrot_spelling(*parts))


# Code that needs a table of 512 bits asks for a TwoStateRule, so that mypy objects if another can reach it.
CircuitRule = TwoStateRule | GenerationsRule | Wireworld
TreeRule = HistoryRule | TableRule
Rule = CircuitRule | TreeRule | LargerRule
ParityRules = tuple[TwoStateRule, ...]


def require_two_states(rule: Rule, work: str = "A census") -> TwoStateRule:
    """Refuse any other rule, for work that tells objects apart by their live cells and the rule's table."""
    if not isinstance(rule, TwoStateRule):
        kind = f"has {rule.states} states" if rule.states > 2 else "comes from a rule file"
        kind = "is a Larger than Life rule" if isinstance(rule, LargerRule) else kind
        raise InputError(
            f"{work} needs a plain two-state rule, since it names objects by apgcodes of their live cells, "
            f"and {quote(rule)} {kind}."
        )
    return rule
