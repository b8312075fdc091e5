"""Stability on the infinite plane, where ships fly off and the whole never repeats."""
