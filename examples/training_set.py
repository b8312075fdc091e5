"""Make pairs of boards, a generation apart, and fit a predictor of the next generation to them."""

import sys

import numpy as np

import gpulife

count = int(sys.argv[1]) if len(sys.argv) > 1 else 100_000
random = np.random.default_rng(1)
soups = random.integers(256, size=(count, 32, 32), dtype=np.uint8) < random.integers(256, size=(count, 1, 1))
before, after = gpulife.step(soups, history=True)
np.savez("life_pairs.npz", before=np.packbits(before, axis=-1), after=np.packbits(after, axis=-1))

# The simplest model that can learn the rule: the commonest outcome for each state and number of neighbours.
x, y = before[:2000].astype(np.uint8), after[:2000]
neighbours = sum(np.roll(x, (dy, dx), (1, 2)) for dy in (-1, 0, 1) for dx in (-1, 0, 1) if dy or dx)
features, half = 9 * x + neighbours, len(x) // 2
model = np.bincount(features[:half].ravel(), 2.0 * y[:half].ravel() - 1, minlength=18) > 0
births, survivals = ("".join(map(str, np.flatnonzero(each))) for each in model.reshape(2, 9))
print(f"Saved {count:,} pairs. The model has learnt B{births}/S{survivals},", end=" ")
print(f"and predicts {(model[features[half:]] == y[half:]).mean():.1%} of the cells that it has not seen.")
