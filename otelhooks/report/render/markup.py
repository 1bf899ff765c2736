"""Writes GitHub's Markdown, in which recorded text stays text.

Escaping is not enough there: GitHub finds mentions, issue numbers, emoji and formulas after it has
parsed the Markdown. It leaves code alone, so any word that is not a plain one is written as code.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from otelhooks.core.text import printable
from otelhooks.report.render.terminal import Cell, Terminal

_MAX_CHARACTERS = 500
_PLAIN = re.compile(
    r"""
      [^\W\d_]+ (?: ['-] [^\W\d_]+ )*       # A word
    | [~+-]? \d+ (?: [.,:-] \d+ )* %?       # A figure, a date or a time
    | p50 | p95 |
    """,
    re.VERBOSE,
)
_IN_PUNCTUATION = re.compile(r"(\(?)(.*?)(\)?[.,:;?]?)")
_CUT_SHORT = "The rest is left out, to fit in a comment."


class Markdown(Terminal):
    """Collects blocks of Markdown. As a `Terminal`, it takes the text report's notes and tables."""

    def __init__(self, max_rows: int) -> None:
        super().__init__(max_rows=max_rows)
        self._blocks: list[str] = []

    def __str__(self) -> str:
        return "\n\n".join(self._blocks) + "\n"

    def within(self, size: int) -> str:
        """The document, without as many of its last blocks as it takes to fit in `size` bytes."""
        if len(str(self).encode()) > size:
            self.block(_CUT_SHORT)
        while len(str(self).encode()) > size:
            del self._blocks[-2]
        return str(self)

    def block(self, *lines: str) -> None:
        """Add lines that are Markdown already."""
        if lines:
            self._blocks.append("\n".join(lines))

    def line(self, text: str, style: str = "") -> None:
        self.block("> ⚠️ " * (style == "yellow") + as_text(text))

    def note(self, text: str, style: str = "") -> None:
        self.line(text, style)

    def listing(self, lines: Sequence[str]) -> None:
        shown = [_shortened(line) for line in lines]
        fence = _fence_for("".join(shown), at_least=3)
        self.block(fence, *shown, fence)

    def table(self, headers: Sequence[str], rows: Sequence[Sequence[Cell]]) -> None:
        """The last column, which has the names, comes first here."""
        if rows:
            titles, *body = map(_row, self._shown(headers, rows))
            self.block(titles, "|:--" + "|--:" * (len(headers) - 1) + "|", *body)

    @contextmanager
    def at_most(self, rows: int) -> Iterator[None]:
        usual, self._max_rows = self._max_rows, rows
        yield
        self._max_rows = usual

    @contextmanager
    def folded(self, title: str) -> Iterator[None]:
        start = len(self._blocks)
        yield
        blocks = [f"<details><summary>{title}</summary>", *self._blocks[start:], "</details>"]
        self._blocks[start:] = ["\n\n".join(blocks)]

    @contextmanager
    def item(self, *lines: str) -> Iterator[None]:
        """An item of a list: these lines of Markdown, and then the blocks that are added."""
        start = len(self._blocks)
        yield
        whole = "\n\n".join(["<br>".join(lines), *self._blocks[start:]])
        self._blocks[start:] = ["- " + re.sub(r"\n(?=.)", "\n  ", whole)]


def as_text(text: str) -> str:
    """Markdown for one line of text: plain words as they are, and the others as code."""
    words = " ".join(map(_word, _shortened(text).split()))
    # At the start of a line, "1." or "1)" would begin a list.
    return re.sub(r"^(\d+)([.)])(?= |$)", r"\1\\\2", words)


def code(text: str) -> str:
    text = _shortened(text)
    fence, space = _fence_for(text, at_least=1), " " * ("`" in text)
    return f"{fence}{space}{text}{space}{fence}"


def _word(word: str) -> str:
    parts = _IN_PUNCTUATION.fullmatch(word)
    assert parts is not None
    opening, middle, closing = parts.groups()
    if _PLAIN.fullmatch(middle):
        return word.replace("~", r"\~")
    if middle in ("-", "~"):
        return f"{opening}\\{middle}{closing}"
    if "(" in middle:  # The closing bracket is its own, as in "f(x)".
        middle, closing = middle + ")" * (")" in closing), closing.removeprefix(")")
    return f"{opening}{code(middle)}{closing}"


def _row(cells: Sequence[Cell]) -> str:
    *figures, words = (cell if isinstance(cell, str) else " ".join(cell) for cell in cells)
    # A figure keeps its unit on its line. A pipe ends a cell even inside code, unless escaped.
    texts = [as_text(words), *(re.sub(r"(?<=\d) ", "\xa0", as_text(each)) for each in figures)]
    return "| " + " | ".join(text.replace("|", r"\|") for text in texts) + " |"


def _shortened(text: str) -> str:
    text = printable(text)
    half = _MAX_CHARACTERS // 2
    return text if len(text) <= _MAX_CHARACTERS else f"{text[: half - 1]}…{text[-half:]}"


def _fence_for(text: str, at_least: int) -> str:
    """More backticks than `text` has in a row."""
    return "`" * max([at_least, *(len(run) + 1 for run in re.findall("`+", text))])
