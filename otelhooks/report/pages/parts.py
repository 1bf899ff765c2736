"""What a page is made of. No part holds markup, so recorded text can only ever be text."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, get_args

from otelhooks.report.views.spreads import Bucket

Tone = Literal["failed", "slow", "denied", "quiet"]


@dataclass
class Text:
    text: str
    to: str | None = None
    """The address that it links to."""
    style: Literal["", "name", "aside", "place"] | Tone = ""
    """An aside or a place goes on a line of its own. A tone makes it a badge."""
    value: float | None = None
    """What a figure sorts by."""

    @property
    def is_badge(self) -> bool:
        return self.style in get_args(Tone)


@dataclass
class Distribution:
    buckets: list[Bucket]


@dataclass
class Split:
    """How a whole divides, in seconds."""

    times: dict[str, float]

    def parts(self) -> list[tuple[str, float, float]]:
        """Each one's name, time and share."""
        whole = sum(self.times.values()) or 1
        return [(name, time, time / whole) for name, time in self.times.items()]


Cell = Sequence[Text | Distribution | Split]


@dataclass
class Column:
    title: str
    holds: Literal["words", "figure", "picture"] = "figure"


@dataclass
class Table:
    columns: list[Column]
    rows: list[list[Cell]]
    sorts: bool = True
    """False if the rows are only the first few in some order."""


@dataclass
class Note:
    text: Cell
    is_warning: bool = False


@dataclass
class Facts:
    """A few large figures, each with its name."""

    facts: list[tuple[str, Text]]


@dataclass
class Choices:
    """Links to the same page in other orders or with other filters. The chosen one is no link."""

    title: str
    choices: list[Text]


@dataclass
class Finding:
    label: str
    tone: Tone
    text: Cell
    stack: list[str] = field(default_factory=list)
    advice: str = ""
    links: list[Text] = field(default_factory=list)


@dataclass
class Moment:
    """An event within a lane."""

    offset: float
    name: str
    fields: dict[str, str]


@dataclass
class Lane:
    """A span, or a task's stay. Times are in seconds."""

    id: str
    depth: int
    text: Cell
    start: float
    length: float
    look: str
    figure: str
    stacks: dict[str, list[str]] = field(default_factory=dict)
    moments: list[Moment] = field(default_factory=list)
    fields: dict[str, str] = field(default_factory=dict)


@dataclass
class Waterfall:
    lanes: list[Lane]
    length: float


Part = Table | Note | Facts | Choices | Finding | Waterfall | Distribution | Split


@dataclass
class Section:
    title: str
    parts: Sequence[Part]


@dataclass
class Page:
    title: str
    tab: str
    lead: Cell
    sections: list[Section]
    can_narrow: bool = True
    """Whether a window of time applies to it."""


def words(title: str) -> Column:
    return Column(title, "words")


def figures(*titles: str) -> list[Column]:
    return [Column(title) for title in titles]
