"""The one controller, which a window, a notebook or a terminal shows. It is for the front end's thread."""

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Literal, Protocol, TypeVar

from gpulife.cells.algebra import PlacedPattern
from gpulife.cells.geometry import Box
from gpulife.errors import InputError
from gpulife.render.camera import Camera, Pair
from gpulife.render.themes import THEMES, Colour, state_colours
from gpulife.system.values import parse_count
from gpulife.universes.universe import Universe
from gpulife.viewer import overlays
from gpulife.viewer.editing import Editor
from gpulife.viewer.framing import Opening
from gpulife.viewer.navigation import Navigator
from gpulife.viewer.rendering import Renderer
from gpulife.viewer.saving import save_picture
from gpulife.viewer.simulation import Command, Simulation

Tool = Literal["pan", "draw", "select"]
Answer = TypeVar("Answer")

_HOW_TO_PASTE = "Click to place it. < and > turn it, x and y flip it, and Esc cancels"


class Clipboard(Protocol):
    def read(self) -> str: ...

    def write(self, text: str) -> None: ...


class OwnClipboard:
    """A clipboard that no other program sees."""

    text = ""

    def read(self) -> str:
        return self.text

    def write(self, text: str) -> None:
        self.text = text


class Controls:
    def __init__(
        self,
        simulation: Simulation,
        opening: Opening,
        size: Pair,
        scale: float = 1,
        clipboard: Clipboard | None = None,
    ) -> None:
        self.simulation, self.editor, self.renderer = simulation, Editor(simulation), Renderer()
        self._clipboard, self._replies = clipboard or OwnClipboard(), deque[Callable[[], None]]()
        self.navigator = Navigator(simulation, opening, size, scale, self._reply)
        self.theme = simulation.scene.theme
        self.tool: Tool = "draw" if simulation.scene.is_for_editing else "pan"
        self.shows_status = self.shows_bar = self.shows_map = True
        self.shows_help = self.wants_to_quit = self.asks_for_generation = False
        self.pointer: Pair | None = None  # in the picture's pixels
        self.selection: Box | None = None
        self.pasting: PlacedPattern | None = None  # it lies at the origin
        self._remark, self._state = "", 1

    @property
    def camera(self) -> Camera:
        return self.navigator.camera

    @property
    def universe(self) -> Universe:
        """The one that the camera is for. Only its topology and rule may be read."""
        return self.navigator.universe

    @property
    def state(self) -> int:
        """The one that is drawn."""
        return min(self._state, self.universe.rule.states - 1)

    @property
    def state_colours(self) -> list[Colour]:
        """The colour of each state from 0, or none if there is no choice of state to draw."""
        return state_colours(self.universe.rule, self.theme) if self.universe.rule.states > 2 else []

    def take_state(self, state: int) -> None:
        self._state = min(max(state, 1), self.universe.rule.states - 1)
        self.simulation.say(f"Drawing state {self.state}")

    @property
    def message(self) -> str:
        return self.simulation.message or (f"{self._remark} {_HOW_TO_PASTE}".strip() if self.pasting else "")

    @property
    def appearance(self) -> object:
        """It changes whenever the bar, a menu, the help or the message should be drawn again."""
        figures, history = self.simulation.figures, self.simulation.history
        shown = (
            self.shows_bar,
            self.shows_status,
            self.shows_help,
            self.theme,
            self.tool,
            self.message,
            self.state,
        )
        return shown, figures.paused, figures.pace, history.can_undo, history.can_redo, self.universe

    def can(self, key: str) -> bool:
        """Tell whether the menu's item for that key has anything to work on."""
        history = self.simulation.history
        needs = dict.fromkeys(("ctrl-x", "ctrl-c", "delete", "ctrl-5"), bool(self.selection))
        return (needs | {"ctrl-z": history.can_undo, "ctrl-Z": history.can_redo}).get(key, True)

    def update(self, size: Pair) -> None:
        """Call it before each frame."""
        topology = self.camera.topology
        while self._replies:
            self._replies.popleft()()
        self.navigator.update(size, self.theme if self.shows_map else None)
        if self.camera.topology != topology:
            self.selection = None

    def overlays(self) -> list[overlays.Overlay]:
        camera, theme = self.camera, self.theme
        found = overlays.joined_edges(camera, theme, self.navigator.scale) if self.shows_status else []
        found += overlays.selection(camera, self.selection, theme) if self.selection else []
        if self.pasting:
            found += overlays.preview(camera, self.pasting, self._paste_corner(self.pasting), theme)
        if shown := self.navigator.shown_map:
            found += overlays.map_with_mark(camera, shown, theme, self.navigator.scale)
        return found

    def command(self, command: Command) -> None:
        self.simulation.command(command)

    def _ask(self, question: Callable[[], Answer], then: Callable[[Answer], None]) -> None:
        """Call one function on the simulation's thread, and then the other, with its result, on this one."""
        self.command(lambda: self._reply(partial(then, question())))

    def _reply(self, action: Callable[[], None]) -> None:
        self._replies.append(action)
        self.simulation.wake()

    def quit(self) -> None:
        self.wants_to_quit = True

    def escape(self) -> None:
        """Close the help, or else give up pasting, or else stop all that is going on."""
        if self.shows_help:
            self.shows_help = False
        elif self.pasting:
            self.pasting = None
        else:
            if self.simulation.is_paused and not self.simulation.backlog:
                self.selection = None
            self.simulation.stop_everything()

    def take_tool(self, tool: Tool) -> None:
        self.tool = tool
        self.simulation.say(f"A drag {tool}s")

    def next_theme(self) -> None:
        self.theme = THEMES[(THEMES.index(self.theme) + 1) % len(THEMES)]

    def save_picture(self) -> None:
        self.command(partial(save_picture, self.simulation, self.renderer, self.camera, self.theme))

    def go_to(self, text: str) -> None:
        """Go to a generation as the user has typed it. With a sign, it is counted from the present one."""

        def go() -> None:
            sign = {"+": 1, "-": -1}.get(text.strip()[:1], 0)
            count = parse_count(text.strip()[abs(sign) :].replace(",", ""), "The generation")
            self.simulation.go_to(self.simulation.universe.generation + sign * count if sign else count)

        self.command(go)

    def change_rule(self, spelling: str) -> None:
        self.command(partial(self.editor.change_rule, spelling))

    def open(self, path: str) -> None:
        self.selection = None
        self._changing_the_scene(partial(self.editor.open, path))

    def new_soup(self) -> None:
        self._changing_the_scene(self.editor.new_soup)

    def reset(self) -> None:
        self.command(self.simulation.reset)
        self.navigator.fit_if_following()

    def undo(self) -> None:
        self._changing_the_scene(self.simulation.undo)

    def redo(self) -> None:
        self._changing_the_scene(self.simulation.redo)

    def _changing_the_scene(self, command: Command) -> None:
        """Give a command, and then aim the camera afresh if that has brought other cells altogether."""
        history = self.simulation.history

        def change() -> str | None:
            universe, beginning = history.universe, history.beginning
            message = command()
            is_the_same_grid = history.universe is universe and universe.topology.bounds
            if history.beginning is not beginning and not is_the_same_grid:
                self.navigator.reopen(
                    history.universe, Opening.worth_seeing(history.universe, self.camera.size)
                )
            return message

        self.command(change)

    def select_all(self) -> None:
        def whole() -> Box:
            universe = self.simulation.universe
            if not (box := universe.bounding_box()):
                raise InputError("There are no live cells")
            return box

        self._ask(whole, partial(setattr, self, "selection"))

    def deselect(self) -> None:
        self.selection = None

    def copy(self, cuts: bool = False) -> None:
        def copied(box: Box) -> str:
            text = self.editor.copied(box)
            if cuts:
                self.editor.clear(box)
            self.simulation.say(f"{'Cut' if cuts else 'Copied'} as RLE")
            return text

        if box := self._selected():
            self._ask(partial(copied, box), self._clipboard.write)

    def clear(self) -> None:
        if box := self._selected():
            self.command(partial(self.editor.clear, box))

    def fill_or_new_soup(self) -> None:
        self.command(partial(self.editor.fill, self.selection)) if self.selection else self.new_soup()

    def identify(self) -> None:
        self.command(partial(self.editor.identify, self.selection))

    def _selected(self) -> Box | None:
        if not self.selection:
            self.simulation.say("Nothing is selected. Take the Select tool and drag, or press Ctrl-A")
        return self.selection

    def paste(self) -> None:
        # A copy that has just been asked for must reach the clipboard first.
        self._ask(lambda: None, lambda _: self.pick_up(self._clipboard.read()))

    def pick_up(self, text: str) -> None:
        """Show the pattern of a text, or a built-in one, under the pointer until a click places it."""

        def hold(answer: tuple[PlacedPattern, str]) -> None:
            self.pasting, self._remark = answer
            self.simulation.say("")

        self._ask(partial(self.editor.to_paste, text), hold)

    def transform(self, change: Callable[[PlacedPattern], PlacedPattern]) -> None:
        if self.pasting:
            self.pasting = PlacedPattern.at(change(self.pasting))

    def put_down(self, keeps: bool) -> None:
        """Place the pattern that is being pasted. If it is refused, or `keeps`, it stays in hand."""
        if held := self.pasting:
            placed = held.shifted(*self._paste_corner(held))

            def paste() -> None:
                try:
                    self.editor.paste(placed)
                except InputError:
                    self._reply(partial(setattr, self, "pasting", held))
                    raise

            self.pasting = held if keeps else None
            self.command(paste)

    def _paste_corner(self, pattern: PlacedPattern) -> Pair:
        width, height = self.camera.size
        pixel = self.pointer or (width // 2, height // 2)
        x, y, _, _ = self.camera.cells_under(pixel, pixel)
        return x - pattern.width // 2, y - pattern.height // 2
