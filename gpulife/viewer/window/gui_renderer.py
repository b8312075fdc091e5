"""Draws Dear ImGui's lists with OpenGL 2.1. The renderer that comes with it needs 3.3, and PyOpenGL."""

import ctypes
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import NDArray
from slimgui import imgui
from vispy.gloo import gl

from gpulife.errors import UnavailableError
from gpulife.render.camera import Pair

_ATTRIBUTES = (
    ("position", 2, gl.GL_FLOAT, imgui.VERTEX_BUFFER_POS_OFFSET),
    ("place_in_texture", 2, gl.GL_FLOAT, imgui.VERTEX_BUFFER_UV_OFFSET),
    ("colour", 4, gl.GL_UNSIGNED_BYTE, imgui.VERTEX_BUFFER_COL_OFFSET),
)
_INDEX = gl.GL_UNSIGNED_SHORT if imgui.INDEX_SIZE == 2 else gl.GL_UNSIGNED_INT


class GuiRenderer:
    def __init__(self) -> None:
        self._program = _linked()
        self._size = gl.glGetUniformLocation(self._program, "size")
        self._vertices, self._indices = gl.glCreateBuffer(), gl.glCreateBuffer()
        self._textures: dict[int, tuple[NDArray[np.uint8], int]] = {}  # by the array's identity
        self._in_use: set[int] = set()
        imgui.get_io().backend_flags |= imgui.BackendFlags.RENDERER_HAS_TEXTURES

    def close(self) -> None:
        self.begin_layout()
        self.begin_layout()
        for texture in imgui.get_platform_io().textures:
            gl.glDeleteTexture(texture.get_tex_id())
        gl.glDeleteProgram(self._program)
        for buffer in (self._vertices, self._indices):
            gl.glDeleteBuffer(buffer)

    def begin_layout(self) -> None:
        """Free the textures that the last layout did not ask for."""
        for key in self._textures.keys() - self._in_use:
            gl.glDeleteTexture(self._textures.pop(key)[1])
        self._in_use = set()

    def texture_of(self, pixels: NDArray[np.uint8]) -> int:
        """Return a texture of an array that will not change. It is uploaded once, and is not smoothed."""
        if id(pixels) not in self._textures:
            self._textures[id(pixels)] = pixels, _upload(gl.glCreateTexture(), pixels, gl.GL_NEAREST)
        self._in_use.add(id(pixels))
        return self._textures[id(pixels)][1]

    def update_font(self, data: Any) -> None:
        for texture in data.textures or ():
            if texture.status in (imgui.TextureStatus.WANT_CREATE, imgui.TextureStatus.WANT_UPDATES):
                pixels = texture.get_pixels().reshape(texture.height, texture.width, 4)
                texture.set_tex_id(
                    _upload(texture.get_tex_id() or gl.glCreateTexture(), pixels, gl.GL_LINEAR)
                )
                texture.set_status(imgui.TextureStatus.OK)
            elif texture.status == imgui.TextureStatus.WANT_DESTROY and texture.unused_frames:
                gl.glDeleteTexture(texture.get_tex_id())
                texture.set_tex_id(0)
                texture.set_status(imgui.TextureStatus.DESTROYED)

    def draw(self, data: Any, size: Pair) -> None:
        former_program = gl.glGetParameter(gl.GL_CURRENT_PROGRAM)  # gloo takes it that this stays in use
        gl.glUseProgram(self._program)
        gl.glUniform2f(self._size, *size)
        gl.glViewport(0, 0, *size)
        gl.glActiveTexture(gl.GL_TEXTURE0)
        gl.glBlendFunc(gl.GL_SRC_ALPHA, gl.GL_ONE_MINUS_SRC_ALPHA)
        gl.glBindBuffer(gl.GL_ARRAY_BUFFER, self._vertices)
        gl.glBindBuffer(gl.GL_ELEMENT_ARRAY_BUFFER, self._indices)
        for number, (_, count, kind, offset) in enumerate(_ATTRIBUTES):
            gl.glEnableVertexAttribArray(number)
            gl.glVertexAttribPointer(number, count, kind, True, imgui.VERTEX_SIZE, offset)
        for feature in (gl.GL_BLEND, gl.GL_SCISSOR_TEST):
            gl.glEnable(feature)
        for drawing in data.commands_lists:
            _fill(gl.GL_ARRAY_BUFFER, drawing.vtx_buffer_data, drawing.vtx_buffer_size * imgui.VERTEX_SIZE)
            _fill(
                gl.GL_ELEMENT_ARRAY_BUFFER,
                drawing.idx_buffer_data,
                drawing.idx_buffer_size * imgui.INDEX_SIZE,
            )
            for command in drawing.commands:
                left, top, right, bottom = map(round, command.clip_rect)
                gl.glScissor(left, size[1] - bottom, max(0, right - left), max(0, bottom - top))
                gl.glBindTexture(gl.GL_TEXTURE_2D, command.tex_ref.get_tex_id())
                gl.glDrawElements(
                    gl.GL_TRIANGLES, command.elem_count, _INDEX, command.idx_offset * imgui.INDEX_SIZE
                )
        for feature in (gl.GL_BLEND, gl.GL_SCISSOR_TEST):
            gl.glDisable(feature)
        for number in range(len(_ATTRIBUTES)):
            gl.glDisableVertexAttribArray(number)
        gl.glUseProgram(former_program)


def _linked() -> Any:
    program = gl.glCreateProgram()
    for kind, name in ((gl.GL_VERTEX_SHADER, "gui.vert"), (gl.GL_FRAGMENT_SHADER, "gui.frag")):
        shader = gl.glCreateShader(kind)
        gl.glShaderSource(shader, (files(__package__) / "shaders" / name).read_text("ascii"))
        gl.glCompileShader(shader)
        gl.glAttachShader(program, shader)
        gl.glDeleteShader(shader)
    for number, (name, *_) in enumerate(_ATTRIBUTES):
        gl.glBindAttribLocation(program, number, name)
    gl.glLinkProgram(program)
    if not gl.glGetProgramParameter(program, gl.GL_LINK_STATUS):
        raise UnavailableError(f"OpenGL refused the controls' shaders: {gl.glGetProgramInfoLog(program)}")
    return program


def _upload(texture: int, pixels: NDArray[np.uint8], smoothing: Any) -> int:
    if pixels.shape[2] == 3:  # rows of four-byte pixels need no alignment
        pixels = np.pad(pixels, ((0, 0), (0, 0), (0, 1)), constant_values=255)
    gl.glBindTexture(gl.GL_TEXTURE_2D, texture)
    for name in (gl.GL_TEXTURE_MIN_FILTER, gl.GL_TEXTURE_MAG_FILTER):
        gl.glTexParameteri(gl.GL_TEXTURE_2D, name, smoothing)
    for name in (gl.GL_TEXTURE_WRAP_S, gl.GL_TEXTURE_WRAP_T):
        gl.glTexParameteri(gl.GL_TEXTURE_2D, name, gl.GL_CLAMP_TO_EDGE)
    gl.glTexImage2D(gl.GL_TEXTURE_2D, 0, gl.GL_RGBA, gl.GL_RGBA, gl.GL_UNSIGNED_BYTE, pixels)
    return texture


def _fill(target: Any, address: int, size: int) -> None:
    gl.glBufferData(target, np.frombuffer(ctypes.string_at(address, size), np.uint8), gl.GL_STREAM_DRAW)
