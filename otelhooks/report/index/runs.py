"""Derives items from a whole trace: its runs with their totals, and calls with no span of ours."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

import msgspec
from msgspec.structs import replace

from otelhooks.report.index import duplicates
from otelhooks.report.index.store import Store, sql_list
from otelhooks.report.reading import items
from otelhooks.report.reading.items import DERIVED, RUN, UNFINISHED, Item, Labels, Usage
from otelhooks.report.reading.spans import Tree


class ModelUse(msgspec.Struct, array_like=True, gc=False):
    """Calls of one model that have the same price per token, with their tokens."""

    model: str
    provider: str
    calls: int
    usage: Usage


class RunTotals(msgspec.Struct, array_like=True, gc=False):
    """One run's totals, including the runs inside it. The three times never overlap."""

    model_time: int
    tool_time: int
    hook_time: int
    models: list[ModelUse]
    tool_calls: int
    denials: int
    errors: int


_Intervals = list[tuple[int, int]]

totals_from = msgspec.json.Decoder(RunTotals).decode
_usage_from = msgspec.json.Decoder(Usage).decode


class _TraceRuns:
    """The runs of one trace, and which of them each item belongs to.

    Our operations and events name their run. Hooks, and other libraries' spans, belong to the run
    whose span is above them.

    If another instrumentor makes the spans, a run has no span of ours, and parallel runs may share
    one parent. An item there belongs to the run named by the event that is nearest in time.
    """

    def __init__(self, tree: Tree) -> None:
        self.by_key: dict[str, Item] = {}
        self._tree = tree
        self._run_of_span: dict[str, Item] = {}
        self._named_at: dict[str, list[tuple[int, str]]] = defaultdict(list)
        """For each span, the times at which its events named a run, with that run's id."""

    def add(self, run: Item, has_own_span: bool) -> None:
        self.by_key[run.key] = run
        if has_own_span:
            self._run_of_span[run.span] = run

    def complete(self, calls_and_runs: list[Item], trace: list[Item]) -> None:
        """Add the runs that are still going, and link each run to the one around it.

        Call it after `add` has been called for every run that has ended.
        """
        for call in calls_and_runs:
            if call.run and call.labels.agent and call.run not in self.by_key:
                self._add_unfinished(call)
        for item in trace:
            if item.labels.origin != items.SPAN and item.run in self.by_key:
                self._named_at[item.span] += [(item.at, item.run), (item.end, item.run)]
        for named in self._named_at.values():
            named.sort()
        for span, run in self._run_of_span.items():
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
        """The run of the nearest span above `item` that has one."""
        span = self._tree.nearest(item.parent, lambda span: self._at(span, item))
        return self._at(span, item)

    def _at(self, span: str, item: Item) -> Item | None:
        """The run that owns `span`, or else the one that its events name nearest to `item`."""
        if span in self._run_of_span or span not in self._named_at:
            return self._run_of_span.get(span)
        named = self._named_at[span]
        place = bisect_left(named, (item.at, ""))
        near = sorted(
            named[max(place - 2, 0) : place + 2],
            key=lambda entry: min(abs(entry[0] - item.at), abs(entry[0] - item.end)),
        )
        runs = (self.by_key[key] for _, key in near)
        # A run's first and last hooks are just outside its time.
        is_hook = item.labels.kind == items.HOOK
        return next((run for run in runs if is_hook or run.at <= item.at <= run.end), None)

    def _add_unfinished(self, call: Item) -> None:
        """Add the run that `call` is in.

        It has no span yet, since spans are recorded as they end.
        """
        if missing := self._tree.nearest(call.parent, lambda _: False):
            agent = call.labels.agent
            labels = Labels(items.RUN, items.DERIVED, agent, outcome=items.UNFINISHED, agent=agent)
            run = Item(labels, call.at, call.run, trace=call.trace, parent=missing, key=call.run)
            run.line = call.line
            self.add(run, has_own_span=missing not in self._run_of_span)


def derive_runs(store: Store, after_line: int) -> None:
    """Work out the runs again, for each trace that has gained or lost items."""
    if not store.series_where(lambda labels: labels.role):
        store.traces_that_lost_items.clear()
        return
    plain_events = store.series_where(lambda it: it.origin == items.EVENT and not it.denied_by)
    where = f"WHERE trace = ? AND trace != '' AND series NOT IN {sql_list(plain_events)}"
    derived: list[Item] = []
    find_own_request = duplicates.own_request_finder(store)
    # After the first load, any new span counts: it may link a known run to its hooks.
    relevant = store.series_where(lambda it: after_line or it.name or it.role or it.denied_by)
    store.fill_table_of_new("trace", set(relevant) - set(plain_events), after_line)
    store.db.executemany("INSERT INTO new VALUES (?, 0)", zip(store.traces_that_lost_items))
    store.traces_that_lost_items.clear()
    for (trace_id,) in store.db.execute("SELECT value FROM new GROUP BY value ORDER BY min(at)"):
        trace = store.select(where, trace_id)
        if stale := [item for item in trace if item.labels.origin == DERIVED]:
            store.remove(stale)
            trace = [item for item in trace if item.labels.origin != DERIVED]
        derived += _derived(trace, find_own_request)
        if len(derived) > 1000:
            store.add(derived)
            derived = []
    store.add(derived)


def _derived(trace: list[Item], find_own_request: Callable[[Item], Item | None]) -> list[Item]:
    tree = Tree(trace)
    if not (calls_and_runs := duplicates.distinct_calls(trace, tree)):
        return []
    runs = _TraceRuns(tree)
    for item in calls_and_runs:
        if item.labels.role == RUN:
            runs.add(_as_derived(item), has_own_span=item.labels.origin == items.SPAN)
    runs.complete(calls_and_runs, trace)

    calls, counted_elsewhere = [], []
    for call in calls_and_runs:
        if call.labels.kind == items.OTHER and call.labels.role != RUN:
            if (ours := find_own_request(call)) is None:
                calls.append(_with_agent(_as_derived(call), runs))
            elif ours.trace != call.trace:
                counted_elsewhere.append(_as_derived(call))
    inside = defaultdict(list)
    for item in [*trace, *calls, *counted_elsewhere]:
        if item.labels.kind != items.OTHER or item.labels.denied_by:
            for run in runs.around(item):
                inside[run.key].append(item)
    for run in runs.by_key.values():
        _add_totals(run, inside[run.key])
    return [*runs.by_key.values(), *calls]


def _add_totals(run: Item, inside: list[Item]) -> None:
    if run.labels.outcome == UNFINISHED:
        run.at = min([run.at, *(item.at for item in inside)])
        run.length = max([run.at, *(item.end for item in inside)]) - run.at
    totals = add_up(run, inside)
    run.tokens = sum(used.usage.input + used.usage.output for used in totals.models)
    run.data = items.as_json(totals)
    if totals.denials or run.labels.outcome in items.DENIED:
        denying = (i.labels for i in inside if i.labels.denied_by and not i.labels.is_ignored)
        why = next((f"denied by {t.denied_by}: {t.reason}".removesuffix(": ") for t in denying), "")
        run.labels = replace(run.labels, has_denials=True, reason=why)


def _with_agent(call: Item, runs: _TraceRuns) -> Item:
    if not call.labels.agent and (run := next(runs.around(call), None)):
        call.labels = replace(call.labels, agent=run.labels.name)
    return call


def _as_derived(item: Item) -> Item:
    """A derived copy of `item`. Its `parent` is the span to show for it."""
    old, is_run = item.labels, item.labels.role == RUN
    labels = Labels(
        *(old.role, DERIVED, old.name, old.place),
        outcome=old.outcome,
        error=old.error,
        agent=old.agent,
        prompt_size=old.prompt_size,
    )
    key, time = (item.run or item.id, item.length) if is_run else ("", item.time)
    return replace(item, labels=labels, parent=item.span, key=key, time=time)


def add_up(run: Item, inside: list[Item]) -> RunTotals:
    hooks: _Intervals = []
    background: _Intervals = []
    models, tools = [], []
    usages: dict[tuple[str, str, int], list[Usage]] = {}
    errors = 0
    for item in inside:
        labels = item.labels
        errors += labels.outcome in items.FAILED and labels.kind != items.OTHER
        if labels.kind == items.HOOK:
            (background if labels.in_background else hooks).append((item.at, item.at + item.time))
        elif labels.kind == items.TOOL:
            tools.append((item.at, item.end))
        elif labels.kind == items.MODEL:
            models.append((item.at, item.end))
            priced_as = (labels.name, labels.place, labels.prompt_size)
            usages.setdefault(priced_as, []).append(_usage_from(item.data))
    # Where they overlap, hooks come first, then models, then tools, then background hooks. So a
    # guard's time isn't counted as its tool's, and a hook that nothing waits for gets only what is
    # left.
    to_hooks = _covered(hooks, run)
    to_models = _covered(hooks + models, run)
    to_tools = _covered(hooks + models + tools, run)
    to_all = _covered(hooks + models + tools + background, run) if background else to_tools
    return RunTotals(
        model_time=to_models - to_hooks,
        tool_time=to_tools - to_models,
        hook_time=to_hooks + to_all - to_tools,
        models=[ModelUse(m, p, len(used), Usage.total(used)) for (m, p, _), used in usages.items()],
        tool_calls=len(tools),
        denials=_denials([item.labels for item in inside if item.labels.denied_by]),
        errors=errors,
    )


def _covered(intervals: _Intervals, run: Item) -> int:
    """How many nanoseconds of the run lie in at least one of the intervals."""
    total, reached, limit = 0, run.at, run.end
    for start, end in sorted(intervals):
        if (end := min(end, limit)) > (start := max(start, reached)):
            total, reached = total + end - start, end
    return total


def _denials(denying: list[items.Labels]) -> int:
    """Count denials. One may show as a subscriber's span, as a decision on an event, or as both."""
    if not denying:
        return 0
    spans, events = (
        Counter((t.denied_by, t.event) for t in denying if t.origin == origin and not t.is_ignored)
        for origin in (items.SPAN, items.EVENT)
    )
    return (spans | events).total()
