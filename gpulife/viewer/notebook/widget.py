"""The live view as a Jupyter widget. It gives the world back to the notebook whenever a cell runs.

`show` displays a still picture, which comes alive when its cell ends. So a loop, a callback or a program that
goes on to change the world gets just the pictures that it asked for.
"""

import contextlib
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import anywidget
import traitlets
from IPython import get_ipython
from IPython.display import display

from gpulife.errors import GpulifeError
from gpulife.universes.universe import Universe
from gpulife.viewer.notebook.stream import Message, Stream
from gpulife.viewer.scene import Scene

MOST_VIEWS = 8  # each holds a world, and a page that is reloaded never says that its views have gone

_WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"


class _Widget(anywidget.AnyWidget):
    _esm = (files(__package__) / "widget.js").read_text("utf-8")
    _css = (files(__package__) / "widget.css").read_text("utf-8")
    still = traitlets.Bytes().tag(sync=True)  # the page shows it until the kernel answers


class _Shown(NamedTuple):
    universe: Universe
    state: tuple[int, int]
    scene: Scene
    adopt: Callable[[Universe], None]
    still: Message
    output: Any


def show_live(universe: Universe, scene: Scene, adopt: Callable[[Universe], None], still: Message) -> None:
    """Show a world, and turn any earlier view of it into a still picture."""
    views = _views()
    views.close_those_of(universe)
    # It waits to be started, so that what the next cells compute does not depend on when they are run.
    scene, output = replace(scene, paused=True), display(still, raw=True, display_id=True)
    if output:  # there is none if the cell's output is being captured
        views.waiting.append(_Shown(universe, _state_of(universe), scene, adopt, still, output))


def _state_of(universe: Universe) -> tuple[int, int]:
    return universe.generation, universe.edits


class _Views:
    def __init__(self) -> None:
        self.waiting, self._live = deque[_Shown](maxlen=MOST_VIEWS), list["_LiveView"]()
        self._depth = 0  # a magic can run a cell inside a cell
        get_ipython().events.register("pre_run_cell", self._before_cell)
        get_ipython().events.register("post_run_cell", self._after_cell)

    def close_those_of(self, universe: Universe) -> None:
        self.waiting = deque((each for each in self.waiting if each.universe is not universe), MOST_VIEWS)
        for view in self._live[:]:
            if view.universe is universe:
                view.close()

    def _before_cell(self, *details: object) -> None:
        self._depth += 1
        if self._depth == 1:
            self.waiting.clear()
            for view in self._live[:]:
                view.lend()

    def _after_cell(self, *details: object) -> None:
        self._depth = max(0, self._depth - 1)
        if self._depth:
            return
        for view in self._live[:]:
            view.take_back()
        while self.waiting:
            if (shown := self.waiting.popleft()).state == _state_of(shown.universe):
                for view in self._live[: max(0, len(self._live) + 1 - MOST_VIEWS)]:
                    view.close()
                self._live.append(_LiveView(shown, self._live.remove))


_views = cache(_Views)


class _LiveView:
    def __init__(self, shown: _Shown, forget: Callable[["_LiveView"], None]) -> None:
        self._still, self._output, self._forget, self._pages = shown.still, shown.output, forget, 0
        self._widget = _Widget(still=shown.still["image/png"])
        self._stream = Stream(shown.universe, shown.scene, shown.adopt, self._widget.send)
        self._loan, self._lock = contextlib.ExitStack(), threading.Lock()
        self._widget.on_msg(self._receive)
        self._stream.simulation.start()
        self._thread = threading.Thread(target=self._serve, name="gpulife notebook", daemon=True)
        self._thread.start()
        # Whatever cannot show a widget, such as a saved notebook, keeps the picture.
        reference = {"version_major": 2, "version_minor": 1, "model_id": self._widget.model_id}
        self._output.update(self._still | {_WIDGET_VIEW: reference}, raw=True)

    @property
    def universe(self) -> Universe:
        return self._stream.simulation.history.universe

    def close(self) -> None:
        self._stream.stop()
        self._thread.join()

    def lend(self) -> None:
        with self._lock:
            self._loan.enter_context(self._stream.lent())

    def take_back(self) -> None:
        with self._lock:
            self._loan.close()

    def _receive(self, widget: Any, message: Message, buffers: list[Any]) -> None:
        self._pages += {"opened": 1, "closed": -1}.get(message.get("kind", ""), 0)
        if message.get("kind") == "closed" and not self._pages:  # its output is gone, so let go of the world
            self._stream.stop()
        else:
            self._stream.receive(message, list(map(bytes, buffers)))

    def _serve(self) -> None:
        last = self._still
        try:
            self._stream.serve()
            last = last | {"image/png": self._stream.last_picture() or last["image/png"]}
        except GpulifeError as error:
            last = {"text/plain": f"The view has stopped. {error}"}
        finally:
            self._stream.simulation.abandon()
            self.take_back()
            self._stream.simulation.join()
            self._forget(self)
            self._output.update(last, raw=True)
            self._widget.close()
