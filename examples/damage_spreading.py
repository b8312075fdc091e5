"""Flip one cell of a soup, and plot how the difference spreads, in damage_spreading.png."""

import numpy as np
from matplotlib.figure import Figure

import gpulife

world = gpulife.World(width=512, height=512)
world.randomize(0.35, seed=1)
twin = world.copy()
twin.place([[1]], x=256, y=256, mode="xor")

generations, distances = np.unique(np.geomspace(1, 3000, 60).astype(int)), []
for generation in generations:
    for each in (world, twin):
        each.step(generation - each.generation)
    distances.append(world.distance(twin))
print(f"After {world.generation:,} generations, {distances[-1]:,} cells differ")

twin.place(np.asarray(world), mode="xor")  # this leaves only the cells that differ
figure = Figure(figsize=(10, 4.5), layout="constrained")
growth, damage = figure.subplots(1, 2)
growth.loglog(generations, distances, ".-")
growth.set(xlabel="Generation", ylabel="Cells that differ", title="One cell flipped on a 512x512 torus")
figure.colorbar(
    damage.imshow(twin.block_counts(8), extent=(0, 512, 512, 0)), label="Cells that differ, of 8x8"
)
damage.set(title=f"Generation {world.generation:,}")
figure.savefig("damage_spreading.png")
