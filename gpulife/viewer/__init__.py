"""Watching a world: in a window, in a terminal, or as a recording."""
