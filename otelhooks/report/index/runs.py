"""Derives items from a whole trace: its runs, and the calls that have no span of ours."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from otelhooks.report.index import run_totals, twins
from otelhooks.report.index.store import Store, listed
from otelhooks.report.index.trees import Tree
from otelhooks.report.reading import items
from otelhooks.report.reading.items import DERIVED, RUN, Item, Labels

UNFINISHED = "unfinished"


def derive(store: Store, after_line: int) -> None:
    """Anew, for each trace that has new items."""
    if not store.series_where(lambda labels: labels.role):
        return
    telling = store.series_where(lambda labels: labels.name or labels.role or labels.denied_by)
    plain_events = store.series_where(lambda it: it.origin == items.EVENT and not it.denied_by)
    where = f"WHERE trace = ? AND trace != '' AND series NOT IN {listed(plain_events)}"
    derived: list[Item] = []
    store.list_new("trace", set(telling) - set(plain_events), after_line)
    for (trace_id,) in store.db.execute("SELECT value FROM new GROUP BY value ORDER BY min(at)"):
        trace = store.select(where, trace_id)
        if stale := [item for item in trace if item.labels.origin == DERIVED]:
            store.remove(stale)
            trace = [item for item in trace if item.labels.origin != DERIVED]
        derived += _derived(trace)
        if len(derived) > 1000:
            store.add(derived)
            derived = []
    store.add(derived)


def _derived(trace: list[Item]) -> list[Item]:
    tree = Tree(trace)
    if not (work := twins.distinct_work(trace, tree)):
        return []
    runs = _Runs([*map(_as_derived, (w for w in work if w.labels.role == RUN))], work, trace, tree)
    calls = [
        runs.with_agent(_as_derived(call))
        for call in work
        if call.labels.kind == items.OTHER and call.labels.role != RUN
    ]
    inside = defaultdict(list)
    for item in [*trace, *calls]:
        if item.labels.kind != items.OTHER or item.labels.denied_by:
            for run in runs.around(item):
                inside[run.key].append(item)
    for key, run in runs.by_key.items():
        if run.labels.outcome == UNFINISHED:
            run.at = min([run.at, *(item.at for item in inside[key])])
            run.length = max([run.at, *(item.end for item in inside[key])]) - run.at
        totals = run_totals.add_up(run, inside[key])
        run.tokens = sum(used.usage.input + used.usage.output for used in totals.models)
        run.data = items.as_json(totals)
        if totals.denials or run.labels.outcome in items.DENIED:
            run.labels = replace(run.labels, has_denials=True)
    return [*runs.by_key.values(), *calls]


def _as_derived(item: Item) -> Item:
    """Its `parent` is the span that shows it."""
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


class _Runs:
    """A trace's runs, and which of them any item belongs to: by its run id, or else by the tree."""

    def __init__(self, ended: list[Item], work: list[Item], trace: list[Item], tree: Tree) -> None:
        self._tree = tree
        self.by_key = {run.key: run for run in ended}
        for call in work:
            if call.run and call.labels.agent and call.run not in self.by_key:
                self._add_unfinished(call)
        self._of_span = {run.parent: run for run in self.by_key.values()}
        for item in trace:
            if item.run in self.by_key:
                self._of_span.setdefault(item.span, self.by_key[item.run])
        for run in ended:
            if run.call not in self.by_key:
                span = tree.spans.get(run.parent)
                outer = span and self._at(span.parent)
                run.call = outer.key if outer and outer is not run else ""

    def around(self, item: Item) -> Iterator[Item]:
        """Innermost first."""
        run = self.by_key.get(item.run) or self._at(item.span)
        for _ in self.by_key:  # Not `while`: a damaged trace may have a loop.
            if run is not None:
                yield run
                run = self.by_key.get(run.call)
            if run is None:
                return

    def with_agent(self, call: Item) -> Item:
        if not call.labels.agent and (run := next(self.around(call), None)):
            call.labels = replace(call.labels, agent=run.labels.name)
        return call

    def _at(self, span: str) -> Item | None:
        return self._of_span.get(self._tree.nearest(span, self._of_span.__contains__))

    def _add_unfinished(self, call: Item) -> None:
        """A run's span is recorded when it ends. Until then, its calls' parent is missing."""
        if missing := self._tree.nearest(call.parent, lambda _: False):
            agent = call.labels.agent
            labels = Labels(RUN, DERIVED, agent, outcome=UNFINISHED, agent=agent)
            run = Item(labels, call.at, call.run, trace=call.trace, parent=missing, key=call.run)
            run.line = call.line
            self.by_key[call.run] = run
