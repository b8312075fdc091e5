"""The viewer in a Jupyter notebook. Frames are painted in the kernel, so it needs no display or OpenGL."""
