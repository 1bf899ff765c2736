"""Derives items from a whole trace: its runs, and the calls that have no span of ours."""

from collections import defaultdict
from collections.abc import Callable

from msgspec.structs import replace

from otelhooks.report.index.runs import twins
from otelhooks.report.index.runs.belonging import Runs
from otelhooks.report.index.runs.totals import add_up
from otelhooks.report.index.store import Store, listed
from otelhooks.report.index.trees import Tree
from otelhooks.report.reading import items
from otelhooks.report.reading.items import DERIVED, RUN, UNFINISHED, Item, Labels


def derive_runs(store: Store, after_line: int) -> None:
    """Work out the runs again, for each trace that has gained or lost items."""
    if not store.series_where(lambda labels: labels.role):
        store.shrunken_traces.clear()
        return
    plain_events = store.series_where(lambda it: it.origin == items.EVENT and not it.denied_by)
    where = f"WHERE trace = ? AND trace != '' AND series NOT IN {listed(plain_events)}"
    derived: list[Item] = []
    find_ours = twins.finder_of_ours(store)
    # After the first load, any new span counts: it may link a known run to its hooks.
    telling = store.series_where(lambda it: after_line or it.name or it.role or it.denied_by)
    store.list_new("trace", set(telling) - set(plain_events), after_line)
    store.db.executemany("INSERT INTO new VALUES (?, 0)", zip(store.shrunken_traces))
    store.shrunken_traces.clear()
    for (trace_id,) in store.db.execute("SELECT value FROM new GROUP BY value ORDER BY min(at)"):
        trace = store.select(where, trace_id)
        if stale := [item for item in trace if item.labels.origin == DERIVED]:
            store.remove(stale)
            trace = [item for item in trace if item.labels.origin != DERIVED]
        derived += _derived(trace, find_ours)
        if len(derived) > 1000:
            store.add(derived)
            derived = []
    store.add(derived)


def _derived(trace: list[Item], find_ours: Callable[[Item], Item | None]) -> list[Item]:
    tree = Tree(trace)
    if not (work := twins.distinct_work(trace, tree)):
        return []
    runs = Runs(tree)
    for item in work:
        if item.labels.role == RUN:
            runs.add(_as_derived(item), has_own_span=item.labels.origin == items.SPAN)
    runs.complete(work, trace)

    calls, counted_elsewhere = [], []
    for call in work:
        if call.labels.kind == items.OTHER and call.labels.role != RUN:
            if (ours := find_ours(call)) is None:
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
        told = (i.labels for i in inside if i.labels.denied_by and not i.labels.is_ignored)
        why = next((f"denied by {t.denied_by}: {t.reason}".removesuffix(": ") for t in told), "")
        run.labels = replace(run.labels, has_denials=True, reason=why)


def _with_agent(call: Item, runs: Runs) -> Item:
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
