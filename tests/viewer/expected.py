"""What pictures should look like, worked out from the cells with none of the viewer's code."""

import time

import numpy as np

import gpulife

# Dead, alive, gap and margin.
GREEN = np.array([(0, 0, 0), (0, 255, 0), (32, 48, 32), (26, 30, 26)], np.uint8)
PAPER = np.array([(255, 255, 255), (0, 0, 0), (216, 216, 216), (228, 228, 228)], np.uint8)


def soup(width, height, generations=0, *, seed=1, edges="torus"):
    world = gpulife.World(width=width, height=height, edges=edges, engine="numpy")
    world.randomize(0.3, seed)
    world.step(generations)
    return world.to_numpy()


def picture_of(cells, zoom, size=None, *, moved=(0, 0), wraps=False, colours=GREEN):
    """Centred, and then moved right and down by some pixels."""
    board = np.kron(cells, np.ones((zoom, zoom), np.uint8))
    if zoom >= 8:
        board[zoom - 1 :: zoom] = board[:, zoom - 1 :: zoom] = 2
    if wraps:
        board, moved = np.roll(board, moved[::-1], (0, 1)), (0, 0)
    width, height = size or board.shape[::-1]
    y, x = np.mgrid[:height, :width]
    x, y = x - (width - board.shape[1]) // 2 - moved[0], y - (height - board.shape[0]) // 2 - moved[1]
    inside = (x >= 0) & (x < board.shape[1]) & (y >= 0) & (y < board.shape[0])
    return colours[np.where(inside, board[y * inside, x * inside], 3)]


def cells_in(lines, upper="▀█", lower="▄█"):
    return np.array([[each in half for each in line] for line in lines for half in (upper, lower)], np.uint8)


def eventually(condition, seconds=30, pause=0.02):
    deadline = time.monotonic() + seconds
    while not (result := condition()) and time.monotonic() < deadline:
        time.sleep(pause)
    return result
