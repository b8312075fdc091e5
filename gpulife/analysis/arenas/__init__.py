"""The host's side of `backends.arenas`: it teaches them shapes, and finishes what they cannot."""
