"""Surfaces for the tests, as the suffixes of rules."""

from hypothesis import strategies as st

from tests.strategies import around

# The sides and the shift go in the braces.
GLUED = (
    *("T{w}{shift:+},{h}", "T{w},{h}{shift:+}"),
    *("K{w}*,{h}", "K{w},{h}*", "K{w}*{shift:+},{h}", "K{w},{h}*{shift:+}"),
    *("C{w},{h}", "S{w}"),
)
ENDLESS = "T0,{h}", "T{w},0", "P0,{h}", "P{w},0"
# One of each. Their sides are no multiples of anything, but even where a Klein bottle needs it to be shifted.
EXAMPLES = [form.format(w=70, h=38, shift=-9) for form in GLUED]
ENDLESS_EXAMPLES = [form.format(w=37, h=21) for form in ENDLESS]

small_sides = st.integers(1, 4) | st.integers(1, 40)
# Words and groups, halos of 32 and 64 cells, and the narrowest row that the CPU holds.
sides = small_sides | around((32, 64, 96, 128, 192, 448, 512)) | st.integers(1, 300)


def suffixes(forms, sides=sides):
    shifts = st.sampled_from([-1, 1, 2]) | st.integers(-600, 600)
    return st.builds(str.format, st.sampled_from(forms), w=sides, h=sides, shift=shifts)
