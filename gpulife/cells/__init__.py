"""Patterns as immutable values, and the built-in ones."""
