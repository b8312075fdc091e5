"""The live view as a Jupyter widget. It gives the world back to the notebook whenever a cell runs."""

import contextlib
import threading
from collections.abc import Callable
from dataclasses import replace
from importlib.resources import files
from typing import Any

import anywidget
from IPython import get_ipython
from IPython.display import display

from gpulife.errors import GpulifeError
from gpulife.universes.universe import Universe
from gpulife.viewer.notebook.stream import Message, Stream
from gpulife.viewer.scene import Scene

_WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"


class _Widget(anywidget.AnyWidget):
    _esm = (files(__package__) / "widget.js").read_text("utf-8")
    _css = (files(__package__) / "widget.css").read_text("utf-8")


_views: list["_LiveView"] = []


def show_live(universe: Universe, scene: Scene, adopt: Callable[[Universe], None], still: Message) -> None:
    """Show a world, and turn any earlier view of it into a still picture. A cell must be running."""
    for view in _views[:]:
        if view.universe is universe:
            view.close()
    # It waits to be started, so that what the next cells compute does not depend on when they are run.
    _views.append(_LiveView(universe, replace(scene, paused=True), adopt, still))


class _LiveView:
    def __init__(
        self, universe: Universe, scene: Scene, adopt: Callable[[Universe], None], still: Message
    ) -> None:
        self._widget, self._still, self._pages = _Widget(), still, 0
        self._stream = Stream(universe, scene, adopt, self._widget.send)
        self._loan, self._lock = contextlib.ExitStack(), threading.RLock()
        self._events = get_ipython().events
        self._hooks = {"pre_run_cell": self._lend, "post_run_cell": self._take_back}
        self._widget.on_msg(self._receive)
        # Whatever cannot show a widget, such as a saved notebook, shows the picture.
        reference = {"version_major": 2, "version_minor": 1, "model_id": self._widget.model_id}
        self._output = display(still | {_WIDGET_VIEW: reference}, raw=True, display_id=True)
        self._stream.simulation.start()
        self._lend()
        for event, hook in self._hooks.items():
            self._events.register(event, hook)
        self._thread = threading.Thread(target=self._serve, name="gpulife notebook", daemon=True)
        self._thread.start()

    @property
    def universe(self) -> Universe:
        return self._stream.simulation.history.universe

    def close(self) -> None:
        self._stream.stop()
        self._thread.join()

    def _lend(self, *details: object) -> None:
        with self._lock:
            self._loan.enter_context(self._stream.simulation.lent())

    def _take_back(self, *details: object) -> None:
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
            self._take_back()
            self._stream.simulation.join()
            for event, hook in self._hooks.items():
                self._events.unregister(event, hook)
            _views.remove(self)
            self._output.update(last, raw=True)
            self._widget.close()
