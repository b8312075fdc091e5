"""What a text file's header and comments say, in each format's dialect."""

import re
from functools import lru_cache

from gpulife.cells.pattern import PackedPattern
from gpulife.errors import InputError, notices, quote
from gpulife.formats.records import Notes, Source
from gpulife.formats.text import LONGEST_LINE, Text, TooManyWordsError, numbered_matches
from gpulife.rules.parsing import annotated_base, built_in_rule, without_grid

RLE, PLAINTEXT, LIFE_105, LIFE_106, MACROCELL = "RLE", "plaintext", "Life 1.05", "Life 1.06", "macrocell"
RLE_HEADER = re.compile(r"x\s*=", re.IGNORECASE)
LIFE_MARK = re.compile(r"#Life\s*1\.0[56]", re.IGNORECASE)
ADVICE_ON_STATES = "To read more states, give a rule that has them."
MOST_COMMENT_LINES = 200_000
GENERATION_DIGITS = 4000  # Python converts no more than 4,300

_COMMENT = re.compile(r"#.*")
_OTHER_KEYS = r"(?:, ?(?!rule)[a-z]+ ?= ?[^\s,]+)*"  # such as Xlife's h and v, which Golly ignores
_SIZE_AND_RULE = re.compile(
    rf"x ?= ?([0-9]{{1,18}})[ ,]*y ?= ?([0-9]{{1,18}}){_OTHER_KEYS}"
    rf"(?:[ ,]*rule ?= ?([^#]*?){_OTHER_KEYS})?[ ,]*(?:#.*)?",
    re.IGNORECASE,
)
_TWO_NUMBERS = re.compile(r"([+-]?[0-9]{1,30})(?:\s*,\s*|\s+)([+-]?[0-9]{1,30})")
_GENERATION = rf"([0-9][0-9,]{{0,{GENERATION_DIGITS - 1}}})"
# A mark's letter stands alone, or runs on into a rule or into what is clearly another word.
_MARKED = re.compile(
    r"(?:#([a-zA-Z](?= |$)|[rR](?=[0-9/]|[bBsS][0-9/]|MAP)|[CDNO](?![a-z]|[A-Z]{2})) ?|# ?|! ?)?(.*)",
    re.DOTALL,
)
_LABELLED = re.compile(r"\s*(name|author)\s*:(.+)", re.IGNORECASE)
_SPREADSHEET_ERROR = re.compile(r"#(?:N/A|NAME\?|(?:DIV/0|NULL|NUM|REF|VALUE)!)")


# They are asked again for each block of cells.
_annotated_base = lru_cache(maxsize=1)(annotated_base)


@lru_cache(maxsize=1)
def _has_two_states(spelling: str) -> bool:
    rule = built_in_rule(spelling)
    return rule is not None and rule.states == 2


class Header:
    """A collector of what a file says besides its cells."""

    def __init__(self, text: Text, form: str, symbols: str = "") -> None:
        """Start empty. `symbols` are the characters of the cells, in a picture or a matrix."""
        self._text, self.format = text, form
        self._row_characters = set(f"#!{symbols} \t,;") if symbols else set()
        self.size: tuple[int, int] | None = None
        self.position: tuple[int, int] | None = None
        self.generation = 0
        self.rule: str | None = None
        self.rule_line = 0
        self.has_walls = False
        self.last_comment_line: int | None = None
        self._labels: dict[str, str] = {}
        self._comments: list[str] = []
        self._lines = self._characters = 0

    @property
    def drops_annotations(self) -> bool:
        """Whether the rule is LifeHistory or its like, and is to run as two states on its odd ones."""
        return self._text.states == 2 and _annotated_base(self.rule or "") is not None

    @property
    def has_states(self) -> bool:
        """Whether cells past state 1 are read. A rule that is not built in is only found later."""
        return self._text.states > 2 or not (self.drops_annotations or _has_two_states(self.rule or "Life"))

    @property
    def may_have_two_states(self) -> bool:
        """Whether the file's rule or the one asked for has two, so that B and O may stand for b and o."""
        is_plain = _has_two_states(self.rule) if self.rule else self._text.states == 2
        return is_plain or self._text.is_for_two_states

    def take_size_and_rule(self, number: int, line: str) -> None:
        # The length is checked first because the pattern backtracks over runs of spaces.
        match = _SIZE_AND_RULE.fullmatch(" ".join(line.split())) if len(line) < 1000 else None
        if match is None:
            example = "x = 3, y = 3, rule = B3/S23"
            raise self._text.error(number, f"Expected a header such as '{example}', not {quote(line)}.")
        self.size = int(match[1]), int(match[2])
        if match[3] and re.search("[$!]", match[3]):
            raise self._text.error(number, "The rule runs on into the cells. Put a line break between them.")
        if match[3]:
            self.rule, self.rule_line = match[3], number

    def without_comments(
        self, first_line: int, block: str, comment: re.Pattern[str] = _COMMENT, mark: str = ""
    ) -> str:
        """Take the comments out of a block of cells, and leave `mark` in the place of each."""
        if "#" not in block and "!" not in block:
            return block
        for number, match in numbered_matches(comment, first_line, block):
            self.take_comment(number, match[0].strip())
        return comment.sub(mark, block)

    def take_comment(self, number: int, line: str) -> None:
        letter, rest = self._split(line)
        if len(line) > 1 and self._row_characters.issuperset(_SPREADSHEET_ERROR.sub("#", line)):
            doubt = f"This line looks like cells, but its {line[0]} makes it a comment."
            self._text.notice_once(number, doubt)
        is_life = self.format in (LIFE_105, LIFE_106)
        if line.upper().startswith("#CXRLE"):
            self._take_extension(number, line)
        elif self.format == MACROCELL and line.upper().startswith("#FRAME"):
            raise self._text.error(number, "This is a timeline of many frames. Save one of them from Golly.")
        elif self.format == MACROCELL and (match := re.fullmatch(r"#G(?=[\s0-9])\s*(.*)", line, re.I)):
            if not re.fullmatch(_GENERATION, match[1]):
                raise self._text.error(number, f"Expected a line such as '#G 100', not {quote(line)}.")
            self.generation = int(match[1].replace(",", ""))
        elif letter in ("P", "R") and _TWO_NUMBERS.fullmatch(rest.strip()):
            pass  # an old way to give a position, which Golly ignores
        elif letter == "R" and (self.format != RLE or line[1] == "r"):
            self.rule, self.rule_line = rest.strip() or None, number
        elif is_life and letter == "N" and not rest:  # which there means Life's own rule
            self.rule = None
        else:
            if letter == "R" and not self.rule and re.fullmatch("[BbSs]?[0-8]*/[BbSs]?[0-8]*", rest):
                self._text.notice(number, "As in Golly, #R does not give the rule in RLE. Use #r for that.")
            self.take_words(number, line)
            return
        self._count(number, line)

    def take_words(self, number: int, line: str) -> None:
        """Record a name, an author or a comment, with or without its mark."""
        self._count(number, line)
        letter, words = self._split(line)
        label, value = {"N": "name", "O": "author"}.get(letter), words
        if not label and self.format not in (RLE, MACROCELL) and (match := _LABELLED.fullmatch(words)):
            label, value = match[1].lower(), match[2]
        if label and label not in self._labels:
            self._labels[label] = value
        else:
            self._comments.append(words)

    @staticmethod
    def _split(line: str) -> tuple[str, str]:
        """Return the letter after a #, if there is one alone, and the words that follow."""
        match = _MARKED.match(line)
        assert match
        return (match[1] or "").upper(), match[2]

    def _count(self, number: int, line: str) -> None:
        self._lines, self._characters = self._lines + 1, self._characters + len(line)
        self.last_comment_line = number
        check_comments(self._text, number, self._lines, self._characters)

    def _take_extension(self, number: int, line: str) -> None:
        for key in re.finditer(r"\b(pos|gen)\s*=\s*", line, re.IGNORECASE):
            is_position = key[1].lower() == "pos"
            form = _TWO_NUMBERS.pattern if is_position else _GENERATION
            value = re.compile(form + r"(\s|$)").match(line, key.end())
            if value is None:
                example = "#CXRLE Pos=-5,7 Gen=10"
                raise self._text.error(number, f"Expected a line such as '{example}', not {quote(line)}.")
            if is_position:
                self.position = int(value[1]), int(value[2])
            else:
                self.generation = int(value[1].replace(",", ""))

    def doubt_if_empty(self, pattern: PackedPattern) -> None:
        """Give a notice if there are no cells, for a format that has no mark at its end."""
        if not pattern.width:
            self._text.notice(max(1, self._text.line - 1), "The file has no cells, so it may be cut short.")

    def too_many_states(self, number: int, cause: str) -> InputError:
        """Return the error for a third state under a rule that has two."""
        whose = f"its rule is {quote(without_grid(self.rule))}" if self.rule else "it names no rule"
        return self._text.error(
            number, f"{cause} The file has more than two states, but {whose}. {ADVICE_ON_STATES}"
        )

    def source(self, pattern: PackedPattern, extent: tuple[int, int] = (0, 0)) -> Source:
        """Return the pattern with all that was said of it. A file with no position gives `extent`."""
        name, rule, line = self._text.name, self.rule, self.rule_line
        if rule and self.drops_annotations:
            base, (written, colon, grid) = _annotated_base(rule) or "", rule.partition(":")
            message = (
                "%s is in %s. Its live cells will run under %s, and its annotations are dropped. "
                "To keep them, give %s as the rule."
            )
            notices.warning(message, name, quote(written), quote(base), quote(written))
            if self.has_walls:
                message = "%s has walls (state 6), which %s does not have, so it may run otherwise in Golly."
                notices.warning(message, name, quote(base))
            rule = base + colon + grid
        notes = Notes(self._labels.get("name"), self._labels.get("author"), tuple(self._comments))
        corner = pattern.frame.x, pattern.frame.y
        return Source(name, self.format, pattern, corner, extent, self.generation, rule, line, notes)


def check_comments(text: Text, number: int, lines: int, characters: int) -> None:
    if lines > MOST_COMMENT_LINES or characters > LONGEST_LINE:
        limits = f"{MOST_COMMENT_LINES:,} lines or {LONGEST_LINE:,} characters"
        raise text.error(number, f"There are more than {limits} that hold no cells.", TooManyWordsError)
