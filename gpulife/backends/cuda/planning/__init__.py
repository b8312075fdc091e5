"""Pure functions that choose a kernel and its launches from the grid, the rule and the GPU."""
