"""Takes a browser's events to the controller, and sends it frames. It has a thread of its own."""

import contextlib
import io
import math
import queue
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from gpulife.formats.catalogue import CATALOGUE
from gpulife.render.camera import Camera, Pair
from gpulife.render.painting import Frame, blocks_in_view, paint
from gpulife.render.themes import THEMES, Palette, theme_named
from gpulife.render.viewport import Shades, Viewport, moved
from gpulife.universes.universe import Universe
from gpulife.viewer.clock import FRAME_SECONDS, PACES, nearest_pace
from gpulife.viewer.controls import Controls, OwnClipboard
from gpulife.viewer.feed import Feed, HostTransfer
from gpulife.viewer.framing import DEFAULT_SIZE
from gpulife.viewer.keys import BUTTONS, EDIT_MENU, Keys
from gpulife.viewer.mouse import Mouse
from gpulife.viewer.overlays import thumbnail
from gpulife.viewer.scene import Scene
from gpulife.viewer.simulation import Simulation
from gpulife.viewer.status import status_rows

Message = dict[str, Any]
Send = Callable[[Message, list[bytes]], None]

_FRAMES_IN_FLIGHT = 6  # the browser answers for several at once. More would queue up on a slow link
_SHORTEST_FRAME, _IDLE_SECONDS = 2 * FRAME_SECONDS, 0.2
_SILENCE_SECONDS = 10  # after which the page is taken to have been closed
_THUMBNAIL = 76
_COARSE_GLOW = 9  # shades, where a fine glow would be slow to compress. It divides those of the dead cells


class _BrowserClipboard(OwnClipboard):
    """The page sends its clipboard's text with the key that pastes, if the browser lets it."""

    def __init__(self, send: Send) -> None:
        self._send = send

    def write(self, text: str) -> None:
        super().write(text)
        self._send({"kind": "clipboard"}, [text.encode()])


class Stream:
    def __init__(
        self, universe: Universe, scene: Scene, adopt: Callable[[Universe], None], send: Send
    ) -> None:
        self._send, self._clipboard = send, _BrowserClipboard(send)
        self._events, self._woken = queue.SimpleQueue[Callable[[], None]](), threading.Event()
        self.simulation = Simulation(universe, scene, self._woken.set, adopt)
        self._largest = self._size = scene.size or DEFAULT_SIZE
        self.controls = Controls(
            self.simulation, scene.opening(universe), self._size, clipboard=self._clipboard
        )
        self._keys, self._mouse = Keys(self.controls, has_window=False), Mouse(self.controls)
        self._feed = Feed(self.simulation, HostTransfer(self.controls.renderer, self._keep))
        self._shown: tuple[Camera, Viewport, Shades, Palette] | None = None
        self._room, self._sent_at = 0, 0.0  # for frames that the browser has not yet drawn
        self._lent_until = 0.0
        self.simulation.messages.logs_notices = False  # they would land in some other cell
        self._painted: object = None
        self._state: Message = {}
        self._pictures: list[NDArray[np.uint8]] = []  # of the overlays last sent

    def receive(self, message: Message, buffers: list[bytes]) -> None:
        """Take an event. Any thread may call this."""
        self._events.put(partial(self._handle, message, buffers))
        self._woken.set()

    @contextlib.contextmanager
    def lent(self) -> Iterator[None]:
        """Let a cell use the world. The kernel takes no messages meanwhile, so silence means nothing."""
        self._lent_until = math.inf
        try:
            with self.simulation.lent():
                yield
        finally:
            self._lent_until = time.perf_counter()

    def stop(self) -> None:
        self.controls.quit()
        self._woken.set()

    def serve(self) -> None:
        """Run until the user quits, or `stop` is called."""
        while True:
            self._woken.clear()
            while not self._events.empty():
                self._events.get()()
            if self.controls.wants_to_quit:
                return
            rest = self._sent_at + _SHORTEST_FRAME - time.perf_counter()
            if self._room > 0 and rest <= 0:
                self._update()
            elif (
                time.perf_counter() > max(self._sent_at, self._lent_until) + _SILENCE_SECONDS
                and not self.simulation.is_paused
            ):
                self.simulation.stop_everything()
            self._woken.wait(rest if rest > 0 else _IDLE_SECONDS if self._sent_at else None)

    def _handle(self, message: Message, buffers: list[bytes]) -> None:
        controls, mouse = self.controls, self._mouse
        match message:
            case {"kind": "opened"}:
                self._send(*self._description())
                self._room, self._painted, self._state, self._pictures = _FRAMES_IN_FLIGHT, None, {}, []
            case {"kind": "drawn", "count": int(count)}:
                self._room = min(self._room + count, _FRAMES_IN_FLIGHT)
            case {"kind": "width", "width": int(width)} if width > 0:
                self._size = _narrowed(self._largest, width)
            case {"kind": "key", "key": str(key)}:
                self._clipboard.text = (
                    buffers[0].decode(errors="replace") if buffers else self._clipboard.text
                )
                self._keys.press(key, bool(message.get("repeated")))
            case {"kind": "move", "x": int(x), "y": int(y)}:
                mouse.move((x, y))
            case {"kind": "press", "button": str(button), "shifted": bool(shifted)}:
                mouse.press(button, shifted, bool(message.get("takes_focus")))
            case {"kind": "release", "button": str(button)}:
                mouse.release(button)
            case {"kind": "leave"}:
                mouse.leave()
            case {"kind": "wheel", "notches": int(notches) | float(notches)}:
                mouse.turn_wheel(notches)
            case {"kind": "speed", "index": int(index)}:
                controls.command(partial(self.simulation.set_pace, PACES[index]))
            case {"kind": "generation", "text": str(text)}:
                controls.go_to(text)
            case {"kind": "rule", "text": str(text)}:
                controls.change_rule(text)
            case {"kind": "theme", "text": str(text)}:
                controls.theme = theme_named(text)
            case {"kind": "state", "state": int(state)}:
                controls.take_state(state)
            case {"kind": "pattern", "text": str(text)}:
                controls.pick_up(text)

    def _description(self) -> tuple[Message, list[bytes]]:
        """Return what the page builds its bar, its menus and its help from."""
        description = {
            "kind": "description",
            "buttons": BUTTONS,
            "menu": EDIT_MENU,
            "keys": self._keys.names,
            "help": {task: [each[:2] for each in group] for task, group in self._keys.groups.items()},
            "speeds": len(PACES),
            "themes": [each.name for each in THEMES],
            "patterns": {name: entry.description for name, entry in CATALOGUE.items()},
        }
        return description, [
            _png(Image.fromarray(thumbnail(name, THEMES[0], _THUMBNAIL))) for name in CATALOGUE
        ]

    def _keep(self, shades: Shades) -> None:
        self._shades, self._painted = shades.copy(), None

    def last_picture(self) -> bytes | None:
        """Return what the browser last showed, without its overlays, as a PNG."""
        if not self._shown:
            return None
        camera, viewport, shades, palette = self._shown
        return _png(Frame(paint(camera, viewport, shades), palette, camera.zoom, self.controls.theme).image())

    def _update(self) -> None:
        controls, start = self.controls, time.perf_counter()
        controls.update(self._size)
        self._feed.update(controls.universe, controls.camera, controls.theme)
        overlays, (placing, buffers) = controls.overlays(), self._new_cells()
        state = self._describe_state() | {"overlays": [(box, outline) for box, _, outline in overlays]}
        pictures = [pixels for _, pixels, _ in overlays]
        are_new = list(map(id, pictures)) != list(map(id, self._pictures))
        if placing or are_new or state != self._state:
            self._state, self._pictures = state, pictures
            self._room, self._sent_at, controls.asks_for_generation = self._room - 1, start, False
            buffers += [_png(Image.fromarray(pixels)) for pixels in pictures if are_new]
            self._send(state | {"cells": placing, "has_overlays": are_new}, buffers)

    def _new_cells(self) -> tuple[Message | None, list[bytes]]:
        """Return where the cells go and their picture, at a pixel a block, if either has changed.

        A camera that has only panned need not wait for the engine.
        """
        camera, view = self.controls.camera, self._feed.view
        if not view or self._painted == camera or view.universe.topology != camera.topology:
            return None, []
        wanted, palette = camera.viewport(glow=view.viewport.glows), self._feed.palette
        if wanted.cells_per_block != view.viewport.cells_per_block:
            return None, []
        shades = moved(self._shades, view.viewport, wanted, camera.topology)
        self._painted, self._shown = camera, (camera, wanted, shades, palette)
        blocks, covered = blocks_in_view(camera, wanted, shades)
        if wanted.glows and camera.zoom == 1 and not view.theme.shows_states:
            blocks = blocks // _COARSE_GLOW * _COARSE_GLOW
        gap = view.theme.gap if camera.has_gaps else None
        placing = {"size": camera.size, "picture": camera.picture, "covered": covered, "gap": gap}
        return placing, [_png(Frame(blocks, palette, camera.zoom, view.theme).image())]

    def _describe_state(self) -> Message:
        controls, figures, theme = self.controls, self.simulation.figures, self.controls.theme
        colours = controls.state_colours
        return {
            "kind": "frame",
            "status": status_rows(controls, controls.universe.engine.name),
            "message": controls.message,
            "paused": figures.paused,
            "speed": (nearest_pace(figures.pace), str(figures.pace)),
            "tool": controls.tool,
            "ink": [controls.state, len(colours) - 1, colours[controls.state]] if colours else None,
            "rule": str(controls.universe.rule),
            "theme": theme.name,
            "colours": {
                "margin": theme.margin,
                "text": theme.text,
                "accent": theme.accent,
                "dead": theme.ramp[0],
            },
            "shows": {
                "bar": controls.shows_bar,
                "status": controls.shows_status,
                "help": controls.shows_help,
            },
            "disabled": [item.key for group in EDIT_MENU for item in group if not controls.can(item.key)],
            "asks_for_generation": controls.asks_for_generation,
        }


def _narrowed(size: Pair, width: int) -> Pair:
    return size if width >= size[0] else (width, max(1, size[1] * width // size[0]))


def _png(image: Image.Image) -> bytes:
    """Every cell must come through exactly, which JPEG would not do. Seeking longer repeats is slow."""
    image.save(file := io.BytesIO(), "PNG", compress_level=1, compress_type=zlib.Z_RLE)
    return file.getvalue()
