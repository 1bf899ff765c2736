"""Tables for a terminal, in which every cell is only ever text."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from otelhooks.core.text import printable

Cell = str | list[str]
"""A list is a first line, with details below it."""


class Terminal:
    """Prints lines and tables. Control characters and markup in them are shown, not obeyed."""

    def __init__(self, stderr: bool = False, max_rows: int | None = None) -> None:
        self._console = Console(stderr=stderr, highlight=False)
        self._max_rows = max_rows
        self._held: list[str] | None = None
        if not self._console.is_terminal:
            self._console.width = 1000  # A log file or a pipe should get whole lines.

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
        with self._console.capture() as captured:
            self._console.print(Text(printable(text), style), soft_wrap=True)
        self._write(captured.get())

    def note(self, text: str, style: str = "") -> None:
        self.line("")
        self.line(f"  {text}", style)

    def table(self, headers: Sequence[str], rows: Sequence[Sequence[Cell]]) -> None:
        """Figures, and then one column of words."""
        if not rows:
            return
        figures = [Column(header, justify="right", no_wrap=True) for header in headers[:-1]]
        table = Table(*figures, Column(headers[-1], overflow="fold"), box=None, header_style="dim")
        shown = rows[: self._max_rows]
        for row in shown:
            table.add_row(*map(_text, row))
        if len(shown) < len(rows):
            table.add_row(*[""] * len(figures), f"and {len(rows) - len(shown):,} more")
        with self._console.capture() as captured:
            self._console.print(Padding(table, (1, 0, 0, 1), expand=False))
        lines = captured.get().splitlines()
        self._write("".join(f"{line.rstrip()}\n" for line in lines))

    def _write(self, text: str) -> None:
        if self._held is not None:
            self._held.append(text)
            return
        encoding = self._console.encoding
        self._console.file.write(text.encode(encoding, "backslashreplace").decode(encoding))
        self._console.file.flush()


def _text(cell: Cell) -> Text:
    first, *details = [cell] if isinstance(cell, str) else cell
    return Text.assemble(printable(first), *((f"\n{printable(d)}", "dim") for d in details if d))
