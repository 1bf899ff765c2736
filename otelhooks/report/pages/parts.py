"""What a page is made of. No part holds markup, so recorded text can only ever be text."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, get_args

from otelhooks.report.views.distributions import Bucket

Tone = Literal["failed", "slow", "denied", "quiet"]


@dataclass
class Text:
    """A piece of text, which may be a link, a badge or a figure."""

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
class TimeSplit:
    """How a total time divides into named parts, in seconds."""

    times: dict[str, float]

    def parts(self) -> list[tuple[str, float, float]]:
        """Each part's name, seconds and share of the total."""
        whole = sum(self.times.values()) or 1
        return [(name, time, time / whole) for name, time in self.times.items()]


Cell = Sequence[Text | Distribution | TimeSplit]


@dataclass
class TableColumn:
    title: str
    holds: Literal["words", "figure", "picture"] = "figure"


@dataclass
class DataTable:
    columns: list[TableColumn]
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
    """Links to the same page in other orders or with other filters.

    The chosen one is plain text.
    """

    title: str
    choices: list[Text]


@dataclass
class FindingCard:
    """One thing that needs attention, such as a slow subscriber or a stuck task."""

    label: str
    tone: Tone
    text: Cell
    stack: list[str] = field(default_factory=list)
    advice: str = ""
    links: list[Text] = field(default_factory=list)


@dataclass
class LaneEvent:
    """An event within a lane."""

    offset: float
    name: str
    fields: dict[str, str]


@dataclass
class Lane:
    """One row of a waterfall: a span, or a task's stay. Times are in seconds."""

    id: str
    depth: int
    text: Cell
    start: float
    length: float
    look: str
    """The CSS class of its bar."""
    figure: str
    stacks: dict[str, list[str]] = field(default_factory=dict)
    events: list[LaneEvent] = field(default_factory=list)
    fields: dict[str, str] = field(default_factory=dict)


@dataclass
class Waterfall:
    lanes: list[Lane]
    length: float


Part = DataTable | Note | Facts | Choices | FindingCard | Waterfall | Distribution | TimeSplit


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


def text_column(title: str) -> TableColumn:
    return TableColumn(title, "words")


def figure_columns(*titles: str) -> list[TableColumn]:
    return [TableColumn(title) for title in titles]
