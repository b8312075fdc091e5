"""The census of ordinary soups in arenas. All the others go to the exact census."""

from gpulife.analysis.arenas.counting import LONGEST, ArenaCounter, open_counter
from gpulife.analysis.batching import SoupKind
from gpulife.analysis.objects.tally import Tally
from gpulife.analysis.search.exact import ExactCensus
from gpulife.analysis.search.monitor import MOST_CELLS
from gpulife.analysis.search.names import MEGASIZED, MESSLESS
from gpulife.backends.arenas import Budget
from gpulife.cells.starts import Starts
from gpulife.rules.rule import LIFE


class FastCensus:
    fewest, seconds = 1, 1.0

    def __init__(self, counter: ArenaCounter, exact: ExactCensus) -> None:
        self._counter, self._exact = counter, exact
        self.hardware, self.most = counter.hardware, counter.most

    def count(self, starts: Starts) -> Tally:
        return self._counter.count(starts, lambda some, _: self._exact.count(some))[0]


def quickest_census(kind: SoupKind) -> FastCensus | ExactCensus:
    # A soup that might get a note is left to the exact census. Its population there may be another phase's.
    is_life = kind.rule == LIFE
    budget = (
        Budget(LONGEST, MEGASIZED * 5 // 6, MESSLESS - 1)
        if is_life
        else Budget(LONGEST, MOST_CELLS // 4, LONGEST)
    )
    exact, counter = ExactCensus(kind), open_counter(kind, budget, traces=False)
    return FastCensus(counter, exact) if counter else exact
