"""The run loop, the files that it writes as it goes, and its checkpoints."""
