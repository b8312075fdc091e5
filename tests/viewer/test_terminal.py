"""The animation, in a real pseudo-terminal read by a terminal emulator; and plain frames, in a pipe."""

import os
import select
import signal
import struct
import subprocess
import sys

import numpy as np
import pytest

from tests.command import command_line, gpulife_command, invoke
from tests.viewer.desktop import without_display
from tests.viewer.expected import cells_in, eventually, soup

needs_pty = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's pseudo-terminals")
BOARD = "view --size 40x30 --seed 1 --theme green --engine cpu"


class Terminal:
    def __init__(self, arguments, folder, stdin=None, **environment):
        import fcntl
        import termios

        def as_a_shell_would():
            fcntl.ioctl(1, termios.TIOCSCTTY, 0)
            for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP):
                signal.signal(number, signal.SIG_DFL)

        self._master, self._slave = os.openpty()
        self.screen = pytest.importorskip("pyte").Screen(80, 24)
        self._stream, self.output = sys.modules["pyte"].ByteStream(self.screen), b""
        self.resize(80, 24)
        self.first_modes = self.modes
        inherited = {name: value for name, value in without_display().items() if "COLOR" not in name}
        self.process = subprocess.Popen(
            command_line(arguments),
            cwd=folder,
            env=inherited | {"TERM": "xterm", "COLORTERM": "truecolor", "PYTHONUTF8": "1"} | environment,
            stdin=stdin or self._slave,
            stdout=self._slave,
            stderr=self._slave,
            start_new_session=True,
            preexec_fn=as_a_shell_would,
        )

    @property
    def modes(self):
        return sys.modules["termios"].tcgetattr(self._slave)

    def resize(self, columns, rows):
        self.screen.resize(rows, columns)
        size = struct.pack("4H", rows, columns, 0, 0)
        sys.modules["fcntl"].ioctl(self._master, sys.modules["termios"].TIOCSWINSZ, size)

    def type(self, text):
        os.write(self._master, text.encode())

    def lines(self):
        while select.select([self._master], [], [], 0)[0]:
            self._stream.feed(chunk := os.read(self._master, 1 << 16))
            self.output += chunk
        return self.screen.display

    def says(self, text):
        assert eventually(lambda: text in "\n".join(self.lines())), self.lines()

    def shows(self, cells, zoom=1):
        board = np.kron(cells, np.ones((zoom, zoom), np.uint8))
        spare = np.array([2 * self.screen.lines - 4, self.screen.columns]) - board.shape
        expected = np.pad(board, [(each // 2, each - each // 2) for each in spare])
        assert eventually(lambda: np.array_equal(cells_in(self.lines()[:-2]), expected)), self.lines()

    def ends_restored(self, status):
        assert eventually(lambda: self.lines() and self.process.poll() is not None)
        self.lines()
        assert self.process.returncode == status
        assert self.modes == self.first_modes
        assert not self.screen.cursor.hidden
        assert self.output.count(b"\x1b[?1049h") == self.output.count(b"\x1b[?1049l") > 0
        assert b"Traceback" not in self.output
        return self.output.rpartition(b"\x1b[?1049l")[2].decode()

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self._master), os.close(self._slave)


@pytest.fixture
def start(tmp_path):
    terminals = []

    def start(arguments, **options):
        terminals.append(Terminal(arguments, tmp_path, **options))
        return terminals[-1]

    yield start
    for terminal in terminals:
        terminal.close()


@needs_pty
def test_keys_resizing_and_ctrl_c(start, tmp_path):
    terminal = start(f"{BOARD} --terminal --paused")
    terminal.shows(soup(40, 30))
    assert {terminal.screen.buffer[10][x].bg for x in range(20, 60)} <= {"000000", "1a1e1a"}
    assert "00ff00" in {terminal.screen.buffer[10][x].fg for x in range(20, 60)}
    terminal.type("  \x1b[C\x13")  # two steps, the right arrow, and Ctrl-S
    terminal.shows(np.roll(soup(40, 30, 2), -4, axis=1))
    terminal.says(f"Generation 2  Population {soup(40, 30, 2).sum()}  B3/S23  Paused")
    terminal.says("Saved 'gpulife-2.rle'")
    terminal.type("?")
    terminal.says("Start or stop")
    terminal.type("?f")
    terminal.resize(101, 35)
    terminal.shows(soup(40, 30, 2), zoom=2)
    terminal.type("\r")
    terminal.says("generations/s")
    terminal.type("\x03")
    assert "Saved 'gpulife-2.rle'" in terminal.ends_restored(130)
    assert terminal.output.count(b"\x1b[2J") == 1  # frames overwrite each other, so nothing flickers


@needs_pty
def test_with_no_display_it_says_why_and_leaves_the_last_generation_on_the_screen(start):
    terminal = start(f"{BOARD} -g 7 --interval 10ms --zoom 20 --window 800x600", NO_COLOR="1")
    *lines, heading = terminal.ends_restored(0).splitlines()
    assert b"No window can be opened (" in terminal.output
    assert heading.startswith("Generation 7 ")
    np.testing.assert_array_equal(cells_in(lines), soup(40, 30, 7))


@needs_pty
@pytest.mark.parametrize("name", ["SIGTERM", "SIGQUIT"])
def test_a_lone_glider_shows_in_256_colours_and_any_signal_restores_the_terminal(start, name):
    terminal = start(
        "view glider --size 4400 --engine cpu --paused --terminal", COLORTERM="", TERM="xterm-256color"
    )
    terminal.says("Population 5")
    marks = [each for y in range(22) for each in terminal.screen.buffer[y].values() if each.data != " "]
    assert 1 <= len(marks) <= 4
    assert all(mark.fg != mark.bg for mark in marks)
    terminal.process.send_signal(number := getattr(signal, name))
    terminal.ends_restored(128 + number if name == "SIGTERM" else -number)


@needs_pty
def test_keys_work_when_the_pattern_came_on_standard_input(start, tmp_path):
    (tmp_path / "row.rle").write_text("x = 3, y = 1\n3o!")
    with (tmp_path / "row.rle").open() as file:
        terminal = start("view - --size 9 --paused --terminal", stdin=file)
    terminal.says("Generation 0")
    terminal.process.send_signal(signal.SIGTSTP)  # with no shell to continue it, the system does not stop it
    assert eventually(lambda: terminal.lines() and terminal.output.count(b"\x1b[?1049h") == 2)
    terminal.type(" ")
    terminal.says("Generation 1  Population 3")
    terminal.type("q")
    terminal.ends_restored(0)


@pytest.mark.parametrize(("encoding", "halves"), [("utf-8", ("▀█", "▄█")), ("ascii", ("':", ".:"))])
def test_piped_frames_are_plain_and_none_is_skipped(encoding, halves):
    result = gpulife_command(f"{BOARD} --terminal -g 3", PYTHONIOENCODING=encoding, COLUMNS="80")
    assert (result.returncode, result.stderr, "\x1b" in result.stdout) == (0, "", False)
    frames = [frame.split("\n") for frame in result.stdout.split("\n\n")[:-1]]
    assert len(frames) == 4
    for generation, (heading, *lines) in enumerate(frames):
        assert heading == f"Generation {generation}  Population {soup(40, 30, generation).sum()}  B3/S23"
        np.testing.assert_array_equal(cells_in(lines, *halves), soup(40, 30, generation))


def test_piped_frames_of_a_large_grid_are_scaled_and_shaded(monkeypatch):
    monkeypatch.setenv("COLUMNS", "50")
    for source, marks in (("glider", " ░"), ("--density 0.3", "▓"), ("--density 1", "█")):
        lines = invoke(f"view {source} --size 1000 --terminal -g 0").stdout.split("\n")[1:-2]
        assert (len(lines), len(lines[0]), set("".join(lines))) == (25, 50, set(marks))


def test_an_endless_animation_ends_quietly_when_its_reader_goes():
    command = command_line(f"{BOARD} --terminal")
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"Generation 0")
        process.stdout.close()
        assert process.stderr.read() == b""
