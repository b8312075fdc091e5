"""A universe is a rule, a topology and the cells of one generation. Everything above works through it."""
