"""Find the longest-lived of 5,000 8x8 soups on the plane, or of as many as given, and save it as RLE."""

import sys

import numpy as np

import gpulife

count = int(sys.argv[1]) if len(sys.argv) > 1 else 5000
rows = gpulife.soups(count, width=8, height=8, edges="infinite", limit=30_000, seed=1).rows
best = rows[np.argsort(-rows["stable_at"])[:5]]
for row in best:
    print(f"Seed {row['seed']} settles at {row['stable_at']}, with {row['population']} cells")
# A soup that grows for ever never settles.
print("Seeds that reached the limit:", rows["seed"][rows["period"] == 0].tolist() or "none")

world = gpulife.World(width=8, height=8, edges="infinite")
world.randomize(best[0]["density"], best[0]["seed"])
world.save("methuselah.rle")
print("Watch the best with: gpulife view methuselah.rle")
