"""A virtual screen, and a real gpulife window on it that is worked by xdotool."""

import contextlib
import os
import shutil
import subprocess
from ctypes.util import find_library

import numpy as np
import pytest

from tests.command import command_line
from tests.viewer.expected import eventually

needs_desktop = pytest.mark.skipif(
    not (all(map(shutil.which, ("Xvfb", "xdotool", "xprop"))) and find_library("GLX_mesa")),
    reason="needs Xvfb, xdotool, xprop and Mesa",
)


@contextlib.contextmanager
def virtual_screen(*options):
    """Gives an environment that leads to it."""
    command = [
        "Xvfb",
        "-displayfd",
        "1",
        "-noreset",
        "-nolisten",
        "tcp",
        "-screen",
        "0",
        "1400x900x24",
        *options,
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            yield without_display() | {"DISPLAY": f":{server.stdout.readline().strip()}"}
        finally:
            server.terminate()


def without_display():
    hidden = ("DISPLAY", "WAYLAND_DISPLAY", "XDG_SESSION_TYPE", "XDG_RUNTIME_DIR", "COLUMNS", "LINES")
    return {name: value for name, value in os.environ.items() if name not in hidden}


class Viewer:
    def __init__(self, environment, folder, command):
        self._environment = environment
        self.process = subprocess.Popen(
            command_line(command) if isinstance(command, str) else command,
            env=environment,
            cwd=folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def wait_for_window(self):
        def found():
            assert self.process.poll() is None, self.process.communicate()
            return self.do("search --onlyvisible --name ^gpulife")

        self._window = eventually(found, 60).split()[0]
        self.do(f"windowmove {self._window} 0 0 mousemove 1 1")

    def do(self, words):
        command = ["xdotool", *words.split()]
        return subprocess.run(command, env=self._environment, capture_output=True, text=True).stdout

    def drag(self, start, end, button=1):
        self.do(
            "mousemove {} {} mousedown {} mousemove {} {} mouseup {}".format(*start, button, *end, button)
        )

    def type(self, text):
        subprocess.run(["xdotool", "type", text], env=self._environment, check=True)

    def drop(self, address):
        """Drop a file on the window, as a file manager does, by the XDND protocol."""
        pytest.importorskip("Xlib")
        from Xlib import X, display
        from Xlib.protocol import event

        with contextlib.closing(display.Display(self._environment["DISPLAY"])) as server:
            atom, target = server.intern_atom, server.create_resource_object("window", int(self._window))
            source = server.screen().root.create_window(0, 0, 1, 1, 0, X.CopyFromParent)
            source.set_selection_owner(atom("XdndSelection"), X.CurrentTime)
            for name, details in (
                ("XdndEnter", (5 << 24, atom("text/uri-list"), 0, 0)),
                ("XdndPosition", (0, 50 << 16 | 50, 0, atom("XdndActionCopy"))),
                ("XdndDrop", (0, 0, 0, 0)),
            ):
                target.send_event(
                    event.ClientMessage(
                        window=target, client_type=atom(name), data=(32, [source.id, *details])
                    )
                )
            while (asked := server.next_event()).type != X.SelectionRequest:
                pass
            asked.requestor.change_property(asked.property, asked.target, 8, f"{address}\r\n".encode())
            answer = {
                name: getattr(asked, name)
                for name in ("time", "requestor", "selection", "target", "property")
            }
            asked.requestor.send_event(event.SelectionNotify(**answer))
            while server.next_event().client_type != atom("XdndFinished"):
                pass

    def resize(self, width, height):
        self.do(f"windowsize {self._window} {width} {height}")

    @property
    def title(self):
        return self.do(f"getwindowname {self._window}").strip()

    @property
    def size(self):
        facts = dict(line.split("=") for line in self.do(f"getwindowgeometry --shell {self._window}").split())
        return int(facts["WIDTH"]), int(facts["HEIGHT"])

    def pixels(self, size):
        from PIL import ImageGrab

        return np.asarray(ImageGrab.grab((0, 0, *size), xdisplay=self._environment["DISPLAY"]))

    def shows(self, expected, seconds=30):
        size = expected.shape[1::-1]
        if not eventually(lambda: np.array_equal(self.pixels(size), expected), seconds):
            np.testing.assert_array_equal(self.pixels(size), expected)

    def pauses_at(self, generation):
        assert eventually(lambda: f"paused at generation {generation:,}," in self.title), self.title

    def ends(self, status=0):
        """Returns what it printed, and what it said."""
        printed, said = self.process.communicate(timeout=30)
        assert self.process.returncode == status, said
        assert "Traceback" not in said
        assert "WARNING" not in said
        return printed, said
