"""How long each task stayed in each status, which only its next event tells."""

from itertools import groupby, pairwise
from operator import itemgetter

from otelhooks.report.index.store import Store, listed
from otelhooks.report.reading import events, items
from otelhooks.report.reading.items import Labels


def measure(store: Store, after_line: int) -> None:
    """For the tasks that have new events. Those may come in any order, from several processes."""
    series = store.series_where(lambda it: it.kind == items.STAY and it.origin == items.EVENT)
    if store.changed.keys().isdisjoint(series):
        return
    store.list_new("key", series, after_line)
    arrivals = store.db.execute(
        "SELECT key, at, series FROM items INDEXED BY by_key WHERE key != '' "
        f"AND key IN (SELECT value FROM new) AND +series IN {listed(series)} ORDER BY key"
    )
    for task, of_task in groupby(arrivals, itemgetter(0)):
        if len(history := list(of_task)) == 1:
            continue
        history.sort(key=lambda arrival: (store.labels[arrival[2]].place, arrival))
        for (_, since, number), (_, until, next_number) in pairwise(history):
            stay, following = store.labels[number], store.labels[next_number]
            if stay.place == following.place:
                time = until - since if _ends(following, stay) else items.ENDED_UNSEEN
                store.set_time(number, since, task, time)


def _ends(following: Labels, stay: Labels) -> bool:
    """A task that is created again is another task. One that leaves from elsewhere moved unseen."""
    return following.event != events.CREATED and following.left in ("", stay.name)
