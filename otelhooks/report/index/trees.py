"""A trace's spans as a tree."""

from collections.abc import Callable, Iterable

from otelhooks.report.reading import items
from otelhooks.report.reading.items import Item


class Tree:
    """Finds what is above an item. A parent may be missing, since it is recorded when it ends."""

    def __init__(self, trace: Iterable[Item]) -> None:
        self.spans = {item.id: item for item in trace if item.labels.origin == items.SPAN}

    def nearest(self, span: str, test: Callable[[str], object]) -> str:
        """The id of the first span that passes `test`, going up from `span` itself.

        If none does, it is the id at which the way up ends: empty at a root, or that of a missing
        parent.
        """
        for _ in range(len(self.spans)):  # Not `while`: a damaged trace may have a loop.
            if test(span) or span not in self.spans:
                break
            span = self.spans[span].parent
        return span

    def work_above(self, item: Item) -> Item | None:
        """The span of the nearest run, model call or tool call."""
        spans = self.spans
        found = self.nearest(item.parent, lambda span: span in spans and spans[span].labels.role)
        return spans.get(found)
