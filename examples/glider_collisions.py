"""Classify all 71 ways in which two gliders can collide, by what they leave."""

from collections import Counter

import gpulife

glider = gpulife.pattern("bo$2bo$3o!")  # it flies south-east
later = [glider.advance(delay) for delay in range(19)]
# At right angles, one glider may be ahead, and the gap between them is even or odd.
others = [each.flip("x").shift(x=gap) for each in later for gap in (20, 21)]
# Head on, their lanes may lie apart. Any other delay or lane is a miss, or a mirror image of one of these.
head_on = [(lane, delay) for lane in range(7) for delay in range(5 if lane else 3)]
others += [later[delay].rotate(2).shift(x=19 + lane, y=20) for lane, delay in head_on]

results = [(glider | other).identify() for other in others]
censuses = [tuple((result.census or {}).items()) for result in results]
names = {code: gpulife.pattern(code).identify().name for code in {c for each in censuses for c, _ in each}}
for census, ways in Counter(censuses).most_common():
    print(f"{ways:2} leave", ", ".join(f"{count} {names[code]}" for code, count in census) or "nothing")
longest = max(range(len(others)), key=lambda index: results[index].stable_at or 0)
print(f"The messiest of the {len(others)} is:\n{(glider | others[longest]).rle()}")
