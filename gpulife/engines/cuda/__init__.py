"""The engine for NVIDIA cards. Only `cupy_device` touches CuPy; the rest runs on any `Device`."""
