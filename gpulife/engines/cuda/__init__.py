"""The engine for NVIDIA cards.

Only `cupy_device` and `gl_sharing` touch CuPy; the rest runs on any `Device`.
"""
