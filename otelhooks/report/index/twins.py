"""Counts each run, model call and tool call once, though up to three parties tell of it.

Our span comes first. Where another instrumentor makes the span, the event that ends the call stands
for it. Another library's span counts only if it is of a call that we didn't see.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from itertools import accumulate

from otelhooks.report.index.trees import Tree
from otelhooks.report.reading import items
from otelhooks.report.reading.items import Item


def distinct_work(trace: list[Item], tree: Tree) -> list[Item]:
    work = [item for item in trace if item.labels.role]
    theirs = [item for item in work if item.labels.is_foreign]
    ours = [i for i in work if i.labels.origin == items.SPAN and not i.labels.is_foreign]
    spanned = set(map(_identity, ours))
    ours += [i for i in work if i.labels.origin == items.ENDING and _identity(i) not in spanned]
    if not theirs:
        return ours
    alike = defaultdict(list)
    for item in ours:
        alike[_likeness(item)].append(item)
    times = {likeness: _Times(found) for likeness, found in alike.items()}

    def is_unseen(span: Item) -> bool:
        if (seen := times.get(_likeness(span))) is None:
            return True
        above = tree.work_above(span)
        is_called_by_tool = (
            span.labels.role == items.RUN and above and above.labels.role == items.TOOL
        )
        return not seen.has_one_within(span) and bool(is_called_by_tool or not seen.covers(span))

    return ours + [span for span in _without_wrappers(theirs, tree) if is_unseen(span)]


def _identity(item: Item) -> tuple[str, str]:
    return item.labels.role, item.run if item.labels.role == items.RUN else item.call


def _likeness(item: Item) -> tuple[str, str]:
    """Instrumentors agree on the names of tools, but not on those of models and agents."""
    return item.labels.role, item.labels.name if item.labels.role == items.TOOL else ""


def _without_wrappers(spans: list[Item], tree: Tree) -> list[Item]:
    """Of two spans for one call, one inside the other, the inner; unless it lacks the tokens."""
    extra = set()
    for span in spans:
        above = tree.work_above(span)
        if above is None or above.labels.role != span.labels.role:
            continue
        if span.labels.role == items.MODEL or above.labels.name == span.labels.name:
            extra.add(span.id if above.tokens and not span.tokens else above.id)
    return [span for span in spans if span.id not in extra]


class _Times:
    """When some calls were under way."""

    def __init__(self, calls: list[Item]) -> None:
        calls = sorted(calls, key=lambda call: call.at)
        self._starts = [call.at for call in calls]
        self._latest_ends = list(accumulate((call.end for call in calls), max))
        self._middles = sorted(map(_middle, calls))

    def covers(self, span: Item) -> bool:
        begun = bisect_right(self._starts, _middle(span))
        return begun > 0 and self._latest_ends[begun - 1] >= _middle(span)

    def has_one_within(self, span: Item) -> bool:
        return bisect_left(self._middles, span.at) < bisect_right(self._middles, span.end)


def _middle(item: Item) -> int:
    return item.at + item.length // 2
