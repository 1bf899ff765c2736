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
_BOARD_AND_JOB_EVENTS = {CREATED, MOVED, DELETED, DONE, *JOB_EVENTS}
"""The attributes of other events are left unread, unless they hold a denial."""
_SOURCE = names.SOURCE.encode()


def item_of(event: otlp.EventRecord, trace: str, span: str) -> Item | None:
    raw, name = bytes(event.attributes), name_of(event)
    if name is None or _SOURCE not in raw:
        return None
    at = event.time_unix_nano
    if name not in _BOARD_AND_JOB_EVENTS and b'"deny"' not in raw and b'"block"' not in raw:
        return Item(_plain(name), at, "", trace=trace, parent=span)
    attributes = otlp.attributes(raw)
    key = attributes.get(_JOB if name in JOB_EVENTS else _TASK, "")
    # Not the span's id: with `events="both"`, the two copies may be under different spans.
    item = Item(
        _labels(name, attributes), at, key or attributes.get(_CALL, ""), trace=trace, parent=span
    )
    item.key = key
    if name in _JOB_TIMES:
        item.time = items.nanoseconds(attributes.get(_JOB_TIMES[name][1]))
    if attributes.get(names.DECISION) in items.DENIED:
        item.run = attributes.get(_RUN, "")
        item.labels = replace(
            item.labels,
            denied_by=attributes.get(names.DECIDED_BY) or "(unknown)",
            reason=attributes.get(names.REASON, ""),
            tool=attributes.get(_TOOL, ""),
            agent=attributes.get(f"{names.DATA}agent_name", ""),
        )
    return item


def name_of(event: otlp.EventRecord) -> str | None:
    """The name of one of our events. Older Collectors drop it, but an attribute has it too."""
    if (name := event.name or event.event_name).startswith(names.EVENT_PREFIX):
        return name.removeprefix(names.EVENT_PREFIX)
    return None if name else otlp.attributes(event.attributes).get(names.EVENT)


@lru_cache(maxsize=1024)
def _plain(event: str) -> Labels:
    return Labels(items.OTHER, items.EVENT, event=event)


def _labels(event: str, attributes: Attributes) -> Labels:
    if event in (CREATED, MOVED, DELETED) and _TASK in attributes:
        status = "" if event == DELETED else attributes.get(_TO) or attributes.get(_STATUS, "")
        board = attributes.get(_BOARD) or "default"
        return Labels(items.STAY, items.EVENT, status, board, event, left=attributes.get(_FROM, ""))
    if event in _JOB_TIMES:
        kind, job = _JOB_TIMES[event][0], attributes.get(_JOB_NAME, "")
        outcome, error = attributes.get(_STATUS, ""), attributes.get(_ERROR_TYPE, "")
        return Labels(kind, items.EVENT, job, event=event, outcome=outcome, error=error)
    if event == DONE:
        board = attributes.get(_BOARD) or "default"
        return Labels(items.OTHER, items.EVENT, attributes.get(_TO, ""), board, event)
    return _plain(event)
