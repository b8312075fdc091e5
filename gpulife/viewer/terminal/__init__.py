"""The viewer in a terminal, or as plain frames in a pipe."""
