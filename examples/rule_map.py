"""Map all 262,144 totalistic rules by the density at which a soup ends under each, in rule_map.png."""

import sys

import numpy as np
from matplotlib.figure import Figure

import gpulife

side, generations = map(int, sys.argv[1:]) if len(sys.argv) > 1 else (64, 200)
# Row or column n is the set of counts whose bits make up n, with a count of 0 as the highest bit.
halves = ["".join(str(count) for count in range(9) if n << count & 256) for n in range(512)]
soups = np.broadcast_to(np.random.default_rng(1).random((side, side)) < 0.5, (512, side, side))
density = [
    gpulife.step(soups, generations, rule=[f"B{births}/S{each}" for each in halves]).mean(axis=(1, 2))
    for births in halves
]

figure = Figure(figsize=(8, 7), dpi=100, layout="constrained")
axes, ticks = figure.subplots(), range(0, 512, 64)
figure.colorbar(axes.imshow(density, vmin=0, vmax=1, origin="lower"), label="Final density", shrink=0.8)
axes.set_xticks(ticks, [f"S{halves[tick]}" for tick in ticks])
axes.set_yticks(ticks, [f"B{halves[tick]}" for tick in ticks])
axes.set(xlabel="Survivals", ylabel="Births", title=f"A {side}x{side} soup after {generations} generations")
life = halves.index("23"), halves.index("3")
axes.annotate(
    "Life",
    life,
    (25, -12),
    textcoords="offset points",
    color="w",
    arrowprops={"color": "w", "arrowstyle": "->"},
)
figure.savefig("rule_map.png")
print(f"Life ends at {density[life[1]][life[0]]:.1%}.")
