"""Larger than Life on a grid, as bit-sliced running sums: a vector holds one digit of many counts."""
