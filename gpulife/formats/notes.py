"""What a file says in words. It is made safe here, once, for terminals and for the files it is written to."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

_SPACE = re.compile(r"\s")  # line breaks too
# Controls, the marks that reorder what follows them, and halves of characters.
_UNSAFE = re.compile("[\0-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_LONGEST_LINE = 2000  # Golly takes the rest of a line of 10,000 bytes for cells
_LONGEST_MARK = 12


@dataclass(frozen=True)
class Notes:
    name: str | None = None
    author: str | None = None
    comments: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for field in ("name", "author"):
            object.__setattr__(self, field, _safe(getattr(self, field) or "").strip() or None)
        object.__setattr__(self, "comments", tuple(_safe(comment).rstrip() for comment in self.comments))

    def within(self, most_lines: int, most_bytes: int) -> "Notes":
        """Return these notes without whatever would be written past those limits."""
        name, author = (text and text[: most_bytes // 16] for text in (self.name, self.author))
        lines = size = kept = 0
        for text in (name or "", author or "", *self.comments):
            lines += (pieces := len(text) // _LONGEST_LINE + 1)
            size += len(text.encode()) + pieces * _LONGEST_MARK
            if lines > most_lines or size > most_bytes:
                break
            kept += 1
        return Notes(name, author, self.comments[: kept - 2])

    def encoded(self, name_mark: str, author_mark: str, comment_mark: str) -> bytes:
        """As lines of a file. Whatever is too long for one line goes on in comments."""
        marked = [(mark, text) for mark, text in ((name_mark, self.name), (author_mark, self.author)) if text]
        marked += [(comment_mark, comment) for comment in self.comments]
        return "".join(line for mark, text in marked for line in _lines(mark, text, comment_mark)).encode()


def _safe(text: str) -> str:
    return _UNSAFE.sub("\ufffd", _SPACE.sub(" ", text))


def _lines(mark: str, text: str, later_mark: str) -> Iterator[str]:
    for start in range(0, len(text) or 1, _LONGEST_LINE):
        yield ((later_mark if start else mark) + text[start : start + _LONGEST_LINE]).rstrip() + "\n"
