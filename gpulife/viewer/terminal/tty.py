"""Taking over a terminal, reading its keys, and always giving it back."""

import contextlib
import os
import re
import select
import signal
import sys
import threading
import time
from typing import Any, Self

# The other screen, no cursor and no wrapping of long lines; and their undoing.
_TAKE, _GIVE_BACK = "\x1b[?1049h\x1b[?25l\x1b[?7l\x1b[2J", "\x1b[?2026l\x1b[0m\x1b[?7h\x1b[?25h\x1b[?1049l"
_BEGIN_FRAME, _END_FRAME = "\x1b[?2026h", "\x1b[?2026l"  # a terminal that knows them shows no half frame

_ARROWS = {"A": "up", "B": "down", "C": "right", "D": "left"}
_NAMES = {f"\x1b{lead}{code}": name for lead in "[O" for code, name in _ARROWS.items()}
_NAMES |= {chr(code): f"ctrl-{chr(code + 96)}" for code in range(1, 27)}
_NAMES |= {
    "\r": "enter",
    "\n": "enter",
    "\x1b": "escape",
    "\x1bOP": "f1",
    "\x7f": "backspace",
    "\b": "backspace",
}
_KEY = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1bO.|.", re.DOTALL)


class Terminal:
    def __init__(self) -> None:
        self._keyboard: int | None = None
        self._modes: Any = None
        self._shown: list[str] = []
        self._size = os.terminal_size((0, 0))

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            if sys.platform != "win32":  # which gets no keys but Ctrl-C
                with contextlib.suppress(OSError):
                    # Standard input may have been the pattern.
                    self._keyboard = os.dup(0) if os.isatty(0) else os.open("/dev/tty", os.O_RDONLY)
                    stack.callback(os.close, self._keyboard)
                if threading.current_thread() is threading.main_thread():
                    stack.callback(
                        signal.signal, signal.SIGTSTP, signal.signal(signal.SIGTSTP, self._suspend)
                    )
            stack.callback(self._give_back)
            self._take()
            self._undo = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._undo.close()

    def size(self) -> os.terminal_size:
        columns, lines = os.get_terminal_size(sys.stdout.fileno())
        size = os.terminal_size((columns or 80, lines or 24))
        if size != self._size:
            self._size, self._shown = size, []
        return size

    def show(self, lines: list[str]) -> None:
        """Write the lines that have changed. Nothing is erased first, so each must fill its row."""
        changes = [
            f"\x1b[{row + 1}H{line}" for row, line in enumerate(lines) if self._shown[row : row + 1] != [line]
        ]
        self._shown = lines
        if changes:
            _write(_BEGIN_FRAME + "".join(changes) + _END_FRAME)

    def keys(self, timeout: float) -> list[str]:
        if self._keyboard is None:
            time.sleep(timeout)
        elif select.select([self._keyboard], [], [], timeout)[0]:
            if typed := os.read(self._keyboard, 1024).decode(errors="ignore"):
                return [_NAMES.get(key, key) for key in _KEY.findall(typed)]
            return ["q"]  # the terminal has hung up
        return []

    def _take(self) -> None:
        if self._keyboard is not None:
            import termios

            self._modes, modes = (termios.tcgetattr(self._keyboard) for _ in range(2))
            modes[0] &= ~termios.IXON  # or Ctrl-S would freeze the screen
            modes[3] &= ~(termios.ICANON | termios.ECHO)
            modes[6][termios.VMIN], modes[6][termios.VTIME] = 1, 0
            termios.tcsetattr(self._keyboard, termios.TCSADRAIN, modes)
        self._shown = []
        _write(_TAKE)

    def _give_back(self) -> None:
        with contextlib.suppress(OSError):  # it may be gone
            _write(_GIVE_BACK)
        if self._keyboard is not None and self._modes:
            import termios

            with contextlib.suppress(termios.error):
                termios.tcsetattr(self._keyboard, termios.TCSAFLUSH, self._modes)

    def _suspend(self, *details: object) -> None:
        self._give_back()
        signal.signal(signal.SIGTSTP, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTSTP)
        signal.signal(signal.SIGTSTP, self._suspend)
        self._take()


def _write(text: str) -> None:
    """Write with no buffer, which could spill half a frame onto the shell's screen after Ctrl-C."""
    if sys.platform == "win32":  # where only Python's own layer can give a console more than its code page
        print(text, end="", flush=True)
        return
    data = text.encode(sys.stdout.encoding, "replace")
    while data:
        data = data[os.write(sys.stdout.fileno(), data) :]
