"""How long each task stayed in each status: from one of its events to the next."""

from itertools import pairwise

import msgspec

from otelhooks.report.index.store import Store, sql_list
from otelhooks.report.reading import events, items
from otelhooks.report.reading.items import Labels

_arrivals_from = msgspec.json.Decoder(list[tuple[int, int]]).decode


def measure(store: Store, after_line: int) -> None:
    """Time the stays of each task that has new events. Those may come in any order."""
    series = store.series_where(lambda it: it.kind == items.STAY and it.origin == items.EVENT)
    if store.changed.keys().isdisjoint(series):
        return
    store.fill_table_of_new("key", series, after_line)
    moved = store.db.execute(
        "SELECT key, group_concat('[' || at || ',' || series || ']') FROM items INDEXED BY by_key "
        f"WHERE key != '' AND key IN (SELECT value FROM new) AND +series IN {sql_list(series)} "
        "GROUP BY key HAVING count(*) > 1"
    )
    for task, arrivals in moved:
        history = _arrivals_from(f"[{arrivals}]")
        history.sort(key=lambda arrival: sort_key(store.labels[arrival[1]], arrival[0]))
        for (since, number), (until, next_number) in pairwise(history):
            stay, following = store.labels[number], store.labels[next_number]
            if stay.place == following.place:
                time = until - since if _shows_end_of(following, stay) else items.ENDED_UNSEEN
                store.set_time(number, since, task, time)


def sort_key(arrival: Labels, at: int) -> tuple[str, int, bool]:
    """A sort key for a task's events: board, then time. At the same time, a creation is first."""
    return arrival.place, at, arrival.event != events.CREATED


def _shows_end_of(following: Labels, stay: Labels) -> bool:
    """Whether the next event shows when this stay ended.

    It doesn't if it creates a new task with the same id, or leaves another status, since then we
    missed a move.
    """
    return following.event != events.CREATED and following.left in ("", stay.name)
