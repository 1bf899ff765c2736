"""Counts each run, model call and tool call once, though it may be recorded three times.

We use our own span if there is one. If another instrumentor made the span, we use our event that
ends the call (its "ending"). Another library's span counts only for a call that we didn't see.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable
from itertools import accumulate

from msgspec.structs import replace

from otelhooks.report.index.store import Store, listed
from otelhooks.report.reading import items
from otelhooks.report.reading.items import Item
from otelhooks.report.reading.spans import Tree


def distinct_work(trace: list[Item], tree: Tree) -> list[Item]:
    work = [item for item in trace if item.labels.role]
    spans = [item for item in work if item.labels.origin == items.SPAN]
    ours = [span for span in spans if not span.labels.is_foreign]
    if len(ours) == len(work):
        return ours
    spanned = set(map(_identity, ours))
    endings = [i for i in work if i.labels.origin == items.ENDING and _identity(i) not in spanned]
    alike = defaultdict(list)
    for ending in endings:
        alike[_likeness(ending)].append(ending)
        _take_failure(ending, tree.spans.get(ending.parent))
    times = {likeness: _Times(found) for likeness, found in alike.items()}

    # An ending is attached to whatever span was current, so we match it to their spans by time.
    def is_unseen(span: Item) -> bool:
        if (seen := times.get(_likeness(span))) is None:
            return True
        above = tree.work_above(span)
        is_delegate = span.labels.role == items.RUN and above and above.labels.role == items.TOOL
        return not seen.has_one_within(span) and bool(is_delegate or not seen.covers(span))

    return [*ours, *endings, *filter(is_unseen, _foreign_calls(spans, tree))]


def _take_failure(ending: Item, span: Item | None) -> None:
    """Mark a tool's ending as failed if the library's span says so.

    A framework may hand a tool's error to the model as a result, which looks fine to us.
    """
    if span is None or span.labels.role != items.TOOL or _likeness(span) != _likeness(ending):
        return
    if (span.labels.outcome, ending.labels.outcome) == ("error", "allow"):
        ending.labels = replace(ending.labels, outcome="error", error=span.labels.error)


def _identity(item: Item) -> tuple[str, str]:
    return item.labels.role, item.run if item.labels.role == items.RUN else item.call


def _likeness(item: Item) -> tuple[str, str]:
    """What must match for two records to be of one call: the role, and a tool's name.

    Instrumentors don't agree on the names of models and agents.
    """
    return item.labels.role, item.labels.name if item.labels.role == items.TOOL else ""


def _foreign_calls(spans: list[Item], tree: Tree) -> list[Item]:
    """Other libraries' spans, one for each call that has no span of ours.

    The spans of one call are nested. We keep the inner, unless only the outer has the tokens or the
    error.
    """
    outermost: dict[str, str] = {}
    extra = set()
    for span in sorted(spans, key=lambda span: (span.at, -span.length)):
        above, labels = tree.work_above(span), span.labels
        outermost[span.id] = span.id
        if above is None or above.labels.role != labels.role:
            continue
        if labels.role == items.MODEL or above.labels.name == labels.name:
            outermost[span.id] = outermost.get(above.id, above.id)
            extra.add(span.id if _informativeness(above) > _informativeness(span) else above.id)
    with_ours = {outermost[span.id] for span in spans if not span.labels.is_foreign}
    return [span for span in spans if span.id not in extra and outermost[span.id] not in with_ours]


def _informativeness(span: Item) -> tuple[bool, bool]:
    """How informative a span is: whether it has tokens, and then whether it has an error."""
    return span.tokens > 0, span.labels.outcome == "error"


def finder_of_ours(store: Store) -> Callable[[Item], Item | None]:
    """Returns a function that finds our record of another library's model request.

    That is one with the same tokens, made within its time. The tree can't tell, since some
    instrumentors don't make their span current: ours is then beside it, or in another trace. If
    ours has no tokens, as with `capture="none"`, it must be in the same trace.
    """
    ours = listed(store.series_where(lambda it: it.role == items.MODEL and not it.is_foreign))
    query = (
        f"WHERE series IN {ours} AND at BETWEEN ?1 AND ?2 AND at + length <= ?2 "
        "AND CASE tokens WHEN 0 THEN trace = ?4 ELSE tokens = ?3 END LIMIT 1"
    )

    def find(call: Item) -> Item | None:
        if not (call.labels.is_foreign and call.labels.role == items.MODEL):
            return None
        return next(iter(store.select(query, call.at, call.end, call.tokens, call.trace)), None)

    return find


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
