"""What is measured, and under which labels."""

from collections import OrderedDict
from collections.abc import Mapping
from functools import partial
from typing import Any, TypeGuard

from opentelemetry.trace import Span

from otelhooks.core.blocks import Steps, block
from otelhooks.core.emission import PROGRAM, Emission
from otelhooks.core.faults import contained
from otelhooks.settings import Settings
from otelhooks.telemetry import names
from otelhooks.telemetry.destinations import Destinations
from otelhooks.telemetry.metrics.children import Relay
from otelhooks.telemetry.metrics.series import MeterLink, Series
from otelhooks.telemetry.metrics.totals import Totals
from otelhooks.telemetry.privacy import sanitise

MAX_TASKS = 10_000
OPERATION_METRICS = frozenset(
    each.name
    for each in (names.CHAT_DURATION, names.TOOL_DURATION, names.AGENT_DURATION, names.TOKEN_USAGE)
)
"""Agent libraries may measure these too."""

_JOB_STAGES = {"job_submitted": "submitted", "job_started": "taken", "job_completed": "taken"}
_BOARD_EVENTS = ("kanban_task_created", "kanban_task_moved", "kanban_task_deleted")
_TASK_ATTRIBUTES = [
    names.DATA + key for key in ("task_id", "board", "from_status", "to_status", "status")
]


class Metrics:
    """Has a `Series` for each metric, and knows which to feed from an event or a span."""

    def __init__(self, to: Destinations, totals: Totals, settings: Settings) -> None:
        self.totals = totals
        self.link = MeterLink(to, totals)
        self._for_children: Relay | None = None
        series = partial(Series, self.link, settings)
        self.calls = series(names.HANDLER_DURATION, names.SUBSCRIBER, names.EVENT, names.OUTCOME)
        self.queue_wait = series(names.HANDLER_WAIT, names.SUBSCRIBER, names.QUEUED_BEHIND)
        self.queries = series(names.HANDLER_QUERIES, names.SUBSCRIBER, names.QUERY_AT)
        self.unguarded = series(names.UNGUARDED, names.EVENT, names.UNGUARDED_REASON)
        self._events = series(names.EVENTS, names.EVENT, names.SOURCE)
        self._denials = series(names.DENIALS, names.DECIDED_BY, names.EVENT)
        self._dropped = series(names.DROPPED, names.DROP_ITEM, names.DROP_REASON)
        self._job_wait = series(names.JOB_WAIT, names.JOB_NAME)
        self._job_duration = series(names.JOB_DURATION, names.JOB_NAME, names.JOB_STATUS)
        self._time_in_status = series(names.TIME_IN_STATUS, names.BOARD, names.STATUS)
        model = (names.OPERATION, names.PROVIDER, names.REQUEST_MODEL)
        ending = (names.OUTCOME, names.ERROR_TYPE)
        whose = (names.AGENT_NAME, names.SOURCE)
        self._tokens = series(names.TOKEN_USAGE, *model, *whose, names.TOKEN_TYPE)
        self._operations = {
            "chat": series(names.CHAT_DURATION, *model, *ending),
            "execute_tool": series(names.TOOL_DURATION, names.TOOL_NAME, *ending),
            "invoke_agent": series(names.AGENT_DURATION, names.AGENT_NAME, *ending),
        }
        self._operations["embeddings"] = self._operations["chat"]
        self._arrivals: OrderedDict[tuple[object, ...], tuple[str | None, int]] = OrderedDict()

    def reset_after_fork(self) -> None:
        relay, self._for_children = self._for_children, None
        self.link.reset_after_fork(relay)

    @block
    def short_lived_forks(self) -> Steps[None]:
        """Export as our own the measurements of a child that is forked and ends in this block."""
        relay = self._for_children = Relay()
        yield
        self._for_children = None
        if relay.file.is_ours_to_collect():
            contained(self.link.export_relayed)(relay)

    def count(self, emission: Emission) -> None:
        self.link.refresh()
        self._events.record(1, emission.name, emission.source)

    def event(
        self, emission: Emission, data: Mapping[str, Any], exported: Mapping[str, Any]
    ) -> None:
        """Measure an event.

        Labels come from the exported attributes, so `redact` applies to them.
        """
        name = emission.name
        self.link.refresh()
        self._events.record(1, name, emission.source)
        if emission.decision is not None and exported.get(names.DECISION) in ("deny", "block"):
            self._denials.record(1, exported.get(names.DECIDED_BY), name)
        if name in _JOB_STAGES and (job_id := _label(exported, "job_id")) is not None:
            self.totals.jobs.add(emission.source, job_id, None, _JOB_STAGES[name])
        if name == "job_started" and _is_amount(wait := data.get("wait_ms")):
            self._job_wait.record(wait / 1000, _label(exported, "job_name"))
        elif name == "job_completed" and not emission.policy.measured_elsewhere:
            self.job_ran(exported, None)
        elif name in _BOARD_EVENTS:
            self._task_changed(emission, data.get("task_id"), exported)

    def _task_changed(
        self, emission: Emission, task_id: object, exported: Mapping[str, Any]
    ) -> None:
        shown, board, left, entered, status = map(exported.get, _TASK_ATTRIBUTES)
        entered = status if entered in (None, "") else entered
        board = "default" if board in (None, "") else str(board)
        left = None if left is None else str(left)
        entered = None if entered is None else str(entered)
        is_deleted = emission.name == "kanban_task_deleted"
        if shown is not None and emission.source != PROGRAM:  # Only rules are checked for gaps.
            now_in = None if is_deleted else entered
            self.totals.histories.add(emission.source, str(shown), left, now_in)
        # `redact` may have left the id out, or given several tasks the same.
        task = (emission.source, board, shown if shown is task_id else sanitise.name(task_id))
        status, since = self._arrivals.pop(task, (None, 0))
        if status is not None and status == left and emission.at >= since:
            self._time_in_status.record((emission.at - since) / 1e9, board, status)
        if not is_deleted:
            self._arrivals[task] = (entered, emission.at)
            if len(self._arrivals) > MAX_TASKS:
                self._arrivals.popitem(last=False)

    def job_ran(self, exported: Mapping[str, Any], span: Span | None) -> None:
        """Record a job's duration where it ran, which need not be where its end is announced."""
        if _is_amount(duration := exported.get(names.DATA + "duration_ms")):
            labels = _label(exported, "job_name"), _label(exported, "status")
            self._job_duration.record(duration / 1000, *labels, span=span)

    def operation(self, attributes: Mapping[str, Any], span: Span) -> None:
        series = self._operations.get(attributes.get(names.OPERATION, ""))
        if series and _is_amount(duration := attributes.get(names.DATA + "duration_ms")):
            series.record_from(duration / 1000, attributes, span)
        for kind, name in (("input", names.INPUT_TOKENS), ("output", names.OUTPUT_TOKENS)):
            if name in attributes and _is_amount(count := attributes[name]):
                self._tokens.record_from(count, {**attributes, names.TOKEN_TYPE: kind}, span)

    def dropped(self, item: str, reason: str, count: int) -> None:
        self._dropped.record(count, item, reason)


def _label(exported: Mapping[str, Any], field: str) -> str | None:
    value = exported.get(names.DATA + field)
    return None if value is None else str(value)


def _is_amount(value: object) -> TypeGuard[float]:
    return isinstance(value, int | float) and 0 <= value < 1e15
