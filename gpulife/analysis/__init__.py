"""Questions about a run: how it went, when it settled, and what it left."""
