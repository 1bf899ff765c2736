"""Writes lines and tables to a terminal. A cell is never read as markup.

The exit summary uses this at a time when nothing may be imported, so it can't use rich.
"""

import os
import sys
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TextIO

from otelhooks.core import stderr
from otelhooks.core.interrupts import suppress
from otelhooks.core.text import printable

Cell = str | list[str]
"""A list is a first line, with details below it."""

_STYLES = {"bold": 1, "dim": 2, "red": 31, "yellow": 33}
_NARROWEST_COLUMN = 20


class Terminal:
    """Prints lines and tables. Control characters in them are shown, not obeyed."""

    def __init__(self, on_stderr: bool = False, max_rows: int | None = None) -> None:
        self._on_stderr, self._max_rows = on_stderr, max_rows
        self._held: list[str] | None = None
        self._width = _width_of(sys.stderr if on_stderr else sys.stdout)
        is_plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
        self._has_styles = self._width is not None and not is_plain

    @contextmanager
    def held_back(self) -> Iterator[None]:
        """Print nothing until the block ends, and nothing at all if it fails."""
        self._held = []
        try:
            yield
            held = self._held
        finally:
            self._held = None
        self._write("".join(held))

    def line(self, text: str, style: str = "") -> None:
        self._write(f"{self._styled(printable(text), style)}\n")

    def note(self, text: str, style: str = "") -> None:
        self.line("")
        self.line(f"  {text}", style)

    def table(self, headers: Sequence[str], rows: Sequence[Sequence[Cell]]) -> None:
        """Print a table. Its last column holds words, and the others figures."""
        if not rows:
            return
        cells = [[_lines(cell) for cell in row] for row in self._shown(headers, rows)]
        widths = [max(len(row[at][0]) for row in cells) for at in range(len(headers) - 1)]
        self.line("")
        for number, (*figures, words) in enumerate(cells):
            left = "".join(f"  {f[0]:>{width}}" for f, width in zip(figures, widths, strict=True))
            for at, text in enumerate(words):
                for part in self._folded(text, len(left) + 2):
                    line = f"{left}  {part}".rstrip()
                    self.line(line, "dim" if at or not number else "")
                    left = " " * len(left)

    def _shown(
        self, headers: Sequence[str], rows: Sequence[Sequence[Cell]]
    ) -> list[Sequence[Cell]]:
        """The headers, as many rows as are allowed, and a row that counts the rest."""
        shown = [headers, *rows[: self._max_rows]]
        if more := len(rows) + 1 - len(shown):
            shown.append([*[""] * (len(headers) - 1), f"and {more:,} more"])
        return shown

    def _folded(self, text: str, indent: int) -> list[str]:
        """Wrap `text` to the terminal's width. For a log file or a pipe, leave it whole."""
        if not self._width:
            return [text]
        room = max(self._width - indent, _NARROWEST_COLUMN)
        return textwrap.wrap(text, room, break_on_hyphens=False) or [""]

    def _styled(self, text: str, style: str) -> str:
        return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if style and self._has_styles else text

    def _write(self, text: str) -> None:
        if self._held is not None:
            self._held.append(text)
        elif self._on_stderr:
            stderr.write(text)
        else:
            encoding = sys.stdout.encoding or "utf-8"
            sys.stdout.write(text.encode(encoding, "backslashreplace").decode(encoding))
            sys.stdout.flush()


def _lines(cell: Cell) -> list[str]:
    first, *details = [cell] if isinstance(cell, str) else cell
    return [printable(first), *map(printable, filter(None, details))]


def _width_of(stream: TextIO) -> int | None:
    """The width in columns, or None if the stream is not a terminal."""
    with suppress(AttributeError, OSError, ValueError):
        return os.get_terminal_size(stream.fileno()).columns
    return None
