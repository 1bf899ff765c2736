"""One of our events as an item, whether it came on a span or in a log record."""

from functools import lru_cache

from msgspec.structs import replace

from otelhooks.report.reading import items, otlp
from otelhooks.report.reading.items import Item, Labels
from otelhooks.report.reading.otlp import Attributes
from otelhooks.telemetry import names

CREATED, MOVED, DELETED = "kanban_task_created", "kanban_task_moved", "kanban_task_deleted"
DONE = "kanban_task_done"
JOB_EVENTS = ("job_submitted", "job_started", "job_completed")

_BOARD, _TASK, _STATUS, _FROM, _TO, _JOB, _JOB_NAME, _ERROR_TYPE, _TOOL, _RUN, _CALL = (
    names.DATA + field
    for field in (
        *("board", "task_id", "status", "from_status", "to_status"),
        *("job_id", "job_name", "error_type", "tool_name", "run_id", "call_id"),
    )
)
_JOB_TIMES = {
    "job_started": (items.JOB_WAIT, f"{names.DATA}wait_ms"),
    "job_completed": (items.JOB, f"{names.DATA}duration_ms"),
}
_ABOUT_SOMETHING = {CREATED, MOVED, DELETED, DONE, *JOB_EVENTS}
"""The attributes of other events are left unread, unless they hold a denial."""
_SOURCE = names.SOURCE.encode()


def item_of(event: otlp.Event, trace: str, span: str) -> Item | None:
    raw, name = bytes(event.attributes), name_of(event)
    if name is None or _SOURCE not in raw:
        return None
    at = event.time_unix_nano
    if name not in _ABOUT_SOMETHING and b'"deny"' not in raw and b'"block"' not in raw:
        return Item(_plain(name), at, "", trace=trace, parent=span)
    said = otlp.attributes(raw)
    key = said.get(_JOB if name in JOB_EVENTS else _TASK, "")
    # Not the span's id: with `events="both"`, the two copies may be under different spans.
    item = Item(_labels(name, said), at, key or said.get(_CALL, ""), trace=trace, parent=span)
    item.key = key
    if name in _JOB_TIMES:
        item.time = items.nanoseconds(said.get(_JOB_TIMES[name][1]))
    if said.get(names.DECISION) in items.DENIED:
        item.run = said.get(_RUN, "")
        item.labels = replace(
            item.labels,
            denied_by=said.get(names.DECIDED_BY) or "(unknown)",
            reason=said.get(names.REASON, ""),
            tool=said.get(_TOOL, ""),
            agent=said.get(f"{names.DATA}agent_name", ""),
        )
    return item


def name_of(event: otlp.Event) -> str | None:
    """Older Collectors drop a log record's name, so then its attributes have to tell."""
    if (name := event.name or event.event_name).startswith(names.EVENT_PREFIX):
        return name.removeprefix(names.EVENT_PREFIX)
    return None if name else otlp.attributes(event.attributes).get(names.EVENT)


@lru_cache(maxsize=1024)
def _plain(event: str) -> Labels:
    return Labels(items.OTHER, items.EVENT, event=event)


def _labels(event: str, said: Attributes) -> Labels:
    if event in (CREATED, MOVED, DELETED) and _TASK in said:
        status = "" if event == DELETED else said.get(_TO) or said.get(_STATUS, "")
        board = said.get(_BOARD) or "default"
        return Labels(items.STAY, items.EVENT, status, board, event, left=said.get(_FROM, ""))
    if event in _JOB_TIMES:
        kind, job = _JOB_TIMES[event][0], said.get(_JOB_NAME, "")
        outcome, error = said.get(_STATUS, ""), said.get(_ERROR_TYPE, "")
        return Labels(kind, items.EVENT, job, event=event, outcome=outcome, error=error)
    if event == DONE:
        board = said.get(_BOARD) or "default"
        return Labels(items.OTHER, items.EVENT, said.get(_TO, ""), board, event)
    return _plain(event)
