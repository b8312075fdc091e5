"""Cells as plain data: packed rectangles, tiles, trees, soups, and the spaces they lie in."""
