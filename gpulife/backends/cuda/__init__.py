"""The engine for NVIDIA GPUs.

Only `cupy_device` and `gl_sharing` touch CuPy; the rest runs on any `Device`.
"""
