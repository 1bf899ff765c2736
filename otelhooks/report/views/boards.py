"""Each task's history. It can only be put in order at the end, so until then it is kept packed."""

import heapq
import struct
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain, groupby, pairwise

from otelhooks.report.reader import Json
from otelhooks.report.views.durations import Durations
from otelhooks.telemetry import names

EVENTS = ("kanban_task_created", "kanban_task_moved", "kanban_task_deleted")
MAX_TIMELINES = 60
_MAX_STAYS = 200
_BOARD, _TASK, _STATUS, _TO_STATUS = (
    names.DATA + field for field in ("board", "task_id", "status", "to_status")
)

# A hash of the task, the time and the column; then the task's id. Big-endian, so that bytes sort.
_ARRIVAL = struct.Struct(">qQI")

Column = tuple[str, str]
"""A board and a status, which is empty once the task is deleted."""


class Boards:
    """Collects each task's arrivals in a status, from which come the stays and timelines."""

    def __init__(self) -> None:
        self._arrivals: list[bytes] = []
        self._columns: dict[Column, int] = {}

    def event(self, name: str, at: int, attributes: Json) -> None:
        if (task := attributes.get(_TASK)) is None:
            return
        status = attributes.get(_TO_STATUS) or attributes.get(_STATUS, "")
        board = attributes.get(_BOARD) or "default"
        column = (str(board), "" if name == "kanban_task_deleted" else str(status))
        number = self._columns.setdefault(column, len(self._columns))
        packed = _ARRIVAL.pack(hash((board, task)), at % 2**64, number)
        self._arrivals.append(packed + str(task).encode("utf-8", "replace"))

    def statuses(self) -> list[Json]:
        """Only stays that have ended. `now_there` counts the others."""
        stays: dict[Column, Durations] = defaultdict(Durations)
        now_there: Counter[Column] = Counter()
        # One flat pass, since building `_histories` is too slow for a million tasks.
        columns = list(self._columns)
        self._arrivals.sort()
        arrivals = chain(map(_ARRIVAL.unpack_from, self._arrivals), [(None, 0, 0)])
        for (task, since, number), (next_task, until, next_number) in pairwise(arrivals):
            if task != next_task:
                now_there[columns[number]] += 1
            elif (since, number) != (until, next_number):  # Not the twin from `events="both"`.
                stays[columns[number]].values.append((until - since) / 1e9)
        rows = [
            {"board": key[0], "status": key[1], "now_there": now_there[key], **stays[key].to_json()}
            for key in sorted({*stays, *now_there})
            if key[1]
        ]
        return sorted(rows, key=lambda row: -row["total"])

    def timelines(self, start: int, end: int) -> list[Json]:
        """Of the tasks that took longest from their first event to their last."""
        slowest = heapq.nlargest(
            MAX_TIMELINES, self._histories(), lambda t: t[1][-1][0] - t[1][0][0]
        )
        return [
            {
                "task": task if history[0][1][0] == "default" else f"{history[0][1][0]}/{task}",
                "stays": [
                    {"status": status, "start": (since - start) / 1e9, "end": (until - start) / 1e9}
                    for (since, (_, status)), (until, _) in pairwise([*history, (end, ("", ""))])
                    if status
                ][:_MAX_STAYS],
            }
            for task, history in sorted(slowest, key=lambda timeline: timeline[1][0])
        ]

    def _histories(self) -> Iterator[tuple[str, list[tuple[int, Column]]]]:
        columns = list(self._columns)
        self._arrivals.sort()
        for _, of_task in groupby(self._arrivals, lambda arrival: arrival[:8]):
            arrivals = dict.fromkeys(of_task)  # With `events="both"` each is there twice.
            history = [(at, columns[n]) for _, at, n in map(_ARRIVAL.unpack_from, arrivals)]
            yield next(iter(arrivals))[_ARRIVAL.size :].decode(), history
