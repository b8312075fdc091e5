"""Arrays of whole numbers."""

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.int64]


def distinct_rows(rows: Numbers) -> tuple[Numbers, Numbers]:
    """The different rows of an array, sorted by the last column first, and which of them each row is.

    `np.unique` with an axis is several times slower.
    """
    order = np.lexsort(rows.T)
    ordered, is_new = rows[order], np.zeros(len(rows), bool)
    is_new[:1] = True
    for column in ordered.T:
        is_new[1:] |= column[1:] != column[:-1]
    which = np.empty(len(rows), np.int64)
    which[order] = np.cumsum(is_new) - 1
    return ordered[is_new], which
