"""Open an engine by name. `auto` takes the fastest that works, and says why not a GPU, if one would help."""
