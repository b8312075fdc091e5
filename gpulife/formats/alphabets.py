"""Which of the characters of a picture or a matrix stand for live cells, and which for dead ones."""

from collections import Counter
from collections.abc import Set
from typing import NamedTuple

# Each is in order from the emptiest to the fullest, which settles a pair that comes from one of them.
_LOOK_DEAD = "._-\u00b7,~0\u25a1\u25fb\u25cb\u2591bB"
_LOOK_ALIVE = "oO+1xX*@#\u2022\u25cf\u25fc\u25a0\u2593\u2588"


class Alphabet(NamedTuple):
    """The characters of dead and of live cells. One is missing for as long as no such cell has been seen."""

    dead: str
    live: str
    is_guess: bool = False

    @property
    def symbols(self) -> str:
        return self.dead + self.live

    @property
    def doubt(self) -> str | None:
        if not self.is_guess:
            return None
        dead = repr(self.dead) if self.dead else "a space"
        return f"{self.live!r} is read as a live cell, and {dead} as a dead one. To be sure, use O and a dot."


PLAINTEXT = Alphabet(".", "Oo*X")
BINARY = Alphabet("0", "1")


def can_be_cells(symbols: Set[str]) -> bool:
    """Return whether one board could be drawn with all of these characters, spaces aside."""
    if all(map(str.isdecimal, symbols)):
        return symbols <= set(BINARY.symbols)
    return symbols <= set(PLAINTEXT.symbols) or (len(symbols) <= 2 and all(map(str.isprintable, symbols)))


def may_lack_live_cells(symbols: Set[str], is_whole: bool) -> bool:
    """Return whether rows in these characters may be all dead. Unless `is_whole`, they may be a title."""
    return len(symbols) <= 1 and (symbols.isdisjoint(_LOOK_ALIVE) if is_whole else symbols <= set(_LOOK_DEAD))


def alphabet_of(rows: list[str], has_gaps: bool) -> Alphabet:
    """Choose for rows whose characters `can_be_cells`. `has_gaps` says that spaces lie among the cells."""
    symbols = set().union(*rows) - {" "}
    if symbols <= set(BINARY.symbols) and not (has_gaps and symbols == {"0"}):
        return BINARY
    is_full = len(symbols) == 2 and not has_gaps and len({len(row.strip()) for row in rows}) == 1
    if symbols <= set(PLAINTEXT.symbols) and symbols != {"."} and ("." in symbols or not is_full):
        return PLAINTEXT
    if len(symbols) == 1:
        (symbol,) = symbols
        is_dead = symbol in _LOOK_DEAD and not has_gaps
        return Alphabet(symbol, "") if is_dead else Alphabet("", symbol, symbol not in _LOOK_ALIVE)
    # Between two characters that say nothing, the rarer is alive.
    counts = Counter("".join(rows)) if symbols.isdisjoint(_LOOK_DEAD + _LOOK_ALIVE) else Counter[str]()
    dead, live = sorted(symbols, key=lambda symbol: (_fullness(symbol), -counts[symbol], symbol))
    return Alphabet(dead, live, dead not in _LOOK_DEAD or live not in _LOOK_ALIVE)


def _fullness(symbol: str) -> int:
    if symbol in _LOOK_DEAD:
        return _LOOK_DEAD.index(symbol) - len(_LOOK_DEAD)
    return 1 + _LOOK_ALIVE.find(symbol)
