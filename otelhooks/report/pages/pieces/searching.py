"""Filters rows and calls by the words in the search box."""

from otelhooks.report.index.selection import Selection
from otelhooks.report.pages.addresses import Address
from otelhooks.report.pages.parts import Note, Text
from otelhooks.report.pages.pieces import wording
from otelhooks.report.reading.items import Labels


def narrowed(calls: Selection, address: Address) -> Selection:
    if not address.get("q"):
        return calls
    return calls.matching(lambda labels: address.finds(*_texts(labels)))


def finds(address: Address, calls: Selection, *more: str) -> bool:
    """Whether the search matches these words, alone or with the labels of one of the calls."""
    if address.finds(*more):
        return True
    return any(address.finds(*more, *_texts(labels)) for labels in calls.labels())


def nothing(what: str, address: Address) -> Note:
    search = address.get("q")
    return Note([Text(f"No {what} match “{search}”." if search else f"No {what} here.")])


def _texts(labels: Labels) -> list[str]:
    names = [labels.name, labels.place, labels.event, labels.agent, labels.tool, labels.outcome]
    return names + [text.text for text in wording.problems(labels)]
