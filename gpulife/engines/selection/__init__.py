"""Open an engine by name. `auto` takes the fastest that works, and says why it passed over the others."""
