"""Lead vispy to an EGL display on a machine where the default one needs a window system."""

import ctypes
import ctypes.util  # vispy uses it without importing it
from typing import Any

_PLATFORM_DEVICE = 0x313F


def fall_back_to_the_first_device() -> None:
    """Call this before vispy's EGL back end is imported, since that opens the default display."""
    from vispy.ext import egl

    try:
        egl.eglInitialize(egl.eglGetDisplay())
    except RuntimeError:
        display = ctypes.c_void_p(_first_device_display(egl._lib))  # noqa: SLF001
        egl.eglGetDisplay = lambda: display


def _first_device_display(library: Any) -> Any:
    pointer, integer = ctypes.c_void_p, ctypes.c_int
    address_of = ctypes.CFUNCTYPE(pointer, ctypes.c_char_p)(("eglGetProcAddress", library))
    query, get = address_of(b"eglQueryDevicesEXT"), address_of(b"eglGetPlatformDisplayEXT")
    device, count = pointer(), integer()
    if query and get:
        ctypes.CFUNCTYPE(integer, integer, pointer, pointer)(query)(
            1, ctypes.byref(device), ctypes.byref(count)
        )
    if not count.value:
        raise RuntimeError("EGL finds no driver")
    return ctypes.CFUNCTYPE(pointer, integer, pointer, pointer)(get)(_PLATFORM_DEVICE, device, None)
