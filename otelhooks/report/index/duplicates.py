"""Counts each run, model call and tool call once, though it may be recorded three times.

We use our own span if there is one. If another instrumentor made the span, we use our event that
ends the call (its "ending"). Another library's span counts only for a call that we didn't see.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable
from itertools import accumulate

from msgspec.structs import replace

from otelhooks.report.index.store import Store, sql_list
from otelhooks.report.reading import items
from otelhooks.report.reading.items import Item
from otelhooks.report.reading.spans import Tree


def distinct_calls(trace: list[Item], tree: Tree) -> list[Item]:
    """One item for each run, model call and tool call of a trace."""
    work = [item for item in trace if item.labels.role]
    spans = [item for item in work if item.labels.origin == items.SPAN]
    ours = [span for span in spans if not span.labels.is_foreign]
    if len(ours) == len(work):
        return ours
    spanned = set(map(_identity, ours))
    endings = [i for i in work if i.labels.origin == items.ENDING and _identity(i) not in spanned]
    alike = defaultdict(list)
    for ending in endings:
        alike[_match_key(ending)].append(ending)
        _take_failure(ending, tree.spans.get(ending.parent))
    times = {key: _CallTimes(found) for key, found in alike.items()}

    # An ending is attached to whatever span was current, so we match it to their spans by time.
    def is_unseen(span: Item) -> bool:
        if (seen := times.get(_match_key(span))) is None:
            return True
        above = tree.call_above(span)
        is_delegate = span.labels.role == items.RUN and above and above.labels.role == items.TOOL
        return not seen.has_one_within(span) and bool(is_delegate or not seen.covers(span))

    return [*ours, *endings, *filter(is_unseen, _foreign_calls(spans, tree))]


def _take_failure(ending: Item, span: Item | None) -> None:
    """Mark a tool's ending as failed if the library's span says so.

    A framework may hand a tool's error to the model as a result, which looks fine to us.
    """
    if span is None or span.labels.role != items.TOOL or _match_key(span) != _match_key(ending):
        return
    if (span.labels.outcome, ending.labels.outcome) == ("error", "allow"):
        ending.labels = replace(ending.labels, outcome="error", error=span.labels.error)


def _identity(item: Item) -> tuple[str, str]:
    return item.labels.role, item.run if item.labels.role == items.RUN else item.call


def _match_key(item: Item) -> tuple[str, str]:
    """What must match for two records to be of one call: the role, and a tool's name.

    Instrumentors don't agree on the names of models and agents.
    """
    return item.labels.role, item.labels.name if item.labels.role == items.TOOL else ""


def _foreign_calls(spans: list[Item], tree: Tree) -> list[Item]:
    """Other libraries' spans, one for each call that has no span of ours.

    Where one call has several nested spans we keep the inner one, unless only the outer one has the
    tokens or the error.
    """
    outermost: dict[str, str] = {}
    extra = set()
    for span in sorted(spans, key=lambda span: (span.at, -span.length)):
        above, labels = tree.call_above(span), span.labels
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


def own_request_finder(store: Store) -> Callable[[Item], Item | None]:
    """Returns a function that finds our item for another library's span of a model request.

    Our item has the same tokens, and lies within the span's time. The span tree can't be used: some
    instrumentors don't make their span current, so ours is beside it or in another trace. If ours
    has no tokens, as with `capture="none"`, it must be in the same trace.
    """
    ours = sql_list(store.series_where(lambda it: it.role == items.MODEL and not it.is_foreign))
    query = (
        f"WHERE series IN {ours} AND at BETWEEN ?1 AND ?2 AND at + length <= ?2 "
        "AND CASE tokens WHEN 0 THEN trace = ?4 ELSE tokens = ?3 END LIMIT 1"
    )

    def find(call: Item) -> Item | None:
        if not (call.labels.is_foreign and call.labels.role == items.MODEL):
            return None
        return next(iter(store.select(query, call.at, call.end, call.tokens, call.trace)), None)

    return find


class _CallTimes:
    """The time ranges of some calls, sorted for searching."""

    def __init__(self, calls: list[Item]) -> None:
        calls = sorted(calls, key=lambda call: call.at)
        self._starts = [call.at for call in calls]
        self._latest_ends = list(accumulate((call.end for call in calls), max))
        self._middles = sorted(map(_middle, calls))

    def covers(self, span: Item) -> bool:
        """Whether one of the calls was running at the middle of `span`."""
        begun = bisect_right(self._starts, _middle(span))
        return begun > 0 and self._latest_ends[begun - 1] >= _middle(span)

    def has_one_within(self, span: Item) -> bool:
        """Whether the middle of one of the calls lies within `span`."""
        return bisect_left(self._middles, span.at) < bisect_right(self._middles, span.end)


def _middle(item: Item) -> int:
    return item.at + item.length // 2
