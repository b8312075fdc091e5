"""The viewer in an OpenGL window."""
