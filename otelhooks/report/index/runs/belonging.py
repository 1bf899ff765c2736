"""Which of a trace's runs an item belongs to."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator

from otelhooks.report.index.trees import Tree
from otelhooks.report.reading import items
from otelhooks.report.reading.items import Item, Labels


class Runs:
    """The runs of one trace, and which of them each item belongs to.

    Our operations and events name their run. Hooks, and other libraries' spans, belong to the run
    whose span is above them.

    If another instrumentor makes the spans, a run has no span of ours, and parallel runs may share
    one parent. An item there belongs to the run named by the event that is nearest in time.
    """

    def __init__(self, tree: Tree) -> None:
        self.by_key: dict[str, Item] = {}
        self._tree = tree
        self._owners: dict[str, Item] = {}
        self._marks: dict[str, list[tuple[int, str]]] = defaultdict(list)

    def add(self, run: Item, has_own_span: bool) -> None:
        self.by_key[run.key] = run
        if has_own_span:
            self._owners[run.span] = run

    def complete(self, work: list[Item], trace: list[Item]) -> None:
        """Add the runs that are still going, and link each run to the one around it.

        Call it after `add` has been called for every run that has ended.
        """
        for call in work:
            if call.run and call.labels.agent and call.run not in self.by_key:
                self._add_unfinished(call)
        for item in trace:
            if item.labels.origin != items.SPAN and item.run in self.by_key:
                self._marks[item.span] += [(item.at, item.run), (item.end, item.run)]
        for marks in self._marks.values():
            marks.sort()
        for span, run in self._owners.items():
            if run.call not in self.by_key:
                outer = span in self._tree.spans and self._above(self._tree.spans[span])
                run.call = outer.key if outer and outer is not run else ""
        for run in self.by_key.values():
            run.call = run.call if run.call in self.by_key else ""

    def around(self, item: Item) -> Iterator[Item]:
        """The runs that `item` is inside, innermost first."""
        run = self.by_key.get(item.run) or self._above(item)
        for _ in self.by_key:  # Not `while`: a damaged trace may have a loop.
            if run is None:
                return
            yield run
            run = self.by_key.get(run.call)

    def _above(self, item: Item) -> Item | None:
        span = self._tree.nearest(item.parent, lambda span: self._at(span, item))
        return self._at(span, item)

    def _at(self, span: str, item: Item) -> Item | None:
        if span in self._owners or span not in self._marks:
            return self._owners.get(span)
        marks = self._marks[span]
        place = bisect_left(marks, (item.at, ""))
        near = sorted(
            marks[max(place - 2, 0) : place + 2],
            key=lambda mark: min(abs(mark[0] - item.at), abs(mark[0] - item.end)),
        )
        runs = (self.by_key[key] for _, key in near)
        # A run's first and last hooks are just outside its time.
        is_hook = item.labels.kind == items.HOOK
        return next((run for run in runs if is_hook or run.at <= item.at <= run.end), None)

    def _add_unfinished(self, call: Item) -> None:
        """Add the run that `call` is in.

        That has no span yet, since spans are recorded as they end.
        """
        if missing := self._tree.nearest(call.parent, lambda _: False):
            agent = call.labels.agent
            labels = Labels(items.RUN, items.DERIVED, agent, outcome=items.UNFINISHED, agent=agent)
            run = Item(labels, call.at, call.run, trace=call.trace, parent=missing, key=call.run)
            run.line = call.line
            self.add(run, has_own_span=missing not in self._owners)
