"""CUDA's side of a shared OpenGL buffer, with its rules enforced. The buffer itself is a real one."""

import threading

_PIXEL_UNPACK_BUFFER = 0x88EC


class SharedBuffer:
    def __init__(self, name, allocate):
        self._name, self._allocate, self._thread = name, allocate, threading.current_thread()
        self._mapped, self._size = None, self._size_now()

    def map(self):
        self._check(mapped=False)
        self._mapped = self._allocate(self._size)  # its contents are discarded, and its address may change
        return self._mapped

    def unmap(self):
        self._check(mapped=True)
        self._with_buffer_bound(lambda gl: gl.glBufferSubData(_PIXEL_UNPACK_BUFFER, 0, self._mapped.bytes))
        self._mapped.bytes = self._mapped = None  # a later launch on it fails

    def close(self):
        self._check(mapped=False)
        self._thread = None

    def _check(self, mapped):
        assert threading.current_thread() is self._thread, "closed, or not where OpenGL's context is current"
        assert (self._mapped is not None) == mapped
        assert self._size_now() == self._size, "reallocated while registered"

    def _size_now(self):
        return self._with_buffer_bound(
            lambda gl: gl.glGetBufferParameter(_PIXEL_UNPACK_BUFFER, gl.GL_BUFFER_SIZE)
        )

    def _with_buffer_bound(self, action):
        from vispy.gloo import gl

        gl.glBindBuffer(_PIXEL_UNPACK_BUFFER, self._name)
        result = action(gl)
        gl.glBindBuffer(_PIXEL_UNPACK_BUFFER, 0)
        return result
