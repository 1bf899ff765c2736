"""The metrics, with a cap on how many series each can have."""

from collections import OrderedDict
from collections.abc import Mapping
from functools import partial
from typing import Any, TypeGuard

from opentelemetry.context import Context
from opentelemetry.metrics import Meter

from otelhooks.core.emission import Emission
from otelhooks.core.probes import Outcome
from otelhooks.telemetry import names, sanitise
from otelhooks.telemetry.tally import OTHER, tally

MAX_SERIES = 1000
MAX_TASKS = 10_000


class Series:
    """One counter or histogram. Past `MAX_SERIES` label sets, new ones share one series."""

    def __init__(self, meter: Meter, metric: names.Metric, *labels: str) -> None:
        name, unit, description, buckets = metric
        self._record: Any
        if buckets:
            self._record = meter.create_histogram(
                name, unit, description, explicit_bucket_boundaries_advisory=buckets
            ).record
        else:
            self._record = meter.create_counter(name, unit, description).add
        self._labels = labels
        self._known: dict[tuple[str | None, ...], dict[str, str]] = {}
        self._overflow = dict.fromkeys(labels, OTHER)

    def record(self, amount: float, *values: str | None, context: Context | None = None) -> None:
        labels = self._known.get(values)
        if labels is None:
            labels = self._overflow
            if len(self._known) < MAX_SERIES:
                pairs = zip(self._labels, values, strict=True)
                labels = self._known[values] = {k: sanitise.name(v) for k, v in pairs if v}
        self._record(amount, labels, context)

    def record_from(self, amount: float, attributes: Mapping[str, Any], context: Context) -> None:
        self.record(amount, *map(attributes.get, self._labels), context=context)


class Metrics:
    def __init__(self, meter: Meter) -> None:
        self._events = Series(meter, names.EVENTS, names.EVENT, names.SOURCE)
        self._dropped = Series(meter, names.DROPPED, names.DROP_ITEM, names.DROP_REASON)
        self._calls = Series(
            meter, names.HANDLER_DURATION, names.SUBSCRIBER, names.EVENT, names.OUTCOME
        )
        self._job_wait = Series(meter, names.JOB_WAIT, names.JOB_NAME)
        self._job_duration = Series(meter, names.JOB_DURATION, names.JOB_NAME, names.JOB_STATUS)
        self._time_in_status = Series(meter, names.TIME_IN_STATUS, names.BOARD, names.STATUS)
        model = (names.OPERATION, names.PROVIDER, names.REQUEST_MODEL)
        ending = (names.OUTCOME, names.ERROR_TYPE)
        self._tokens = Series(meter, names.TOKEN_USAGE, *model, names.TOKEN_TYPE)
        self._operations = {
            "chat": Series(meter, names.CHAT_DURATION, *model, *ending),
            "execute_tool": Series(meter, names.TOOL_DURATION, names.TOOL_NAME, *ending),
            "invoke_agent": Series(meter, names.AGENT_DURATION, names.AGENT_NAME, *ending),
        }
        self._arrivals: OrderedDict[tuple[object, ...], tuple[str | None, int]] = OrderedDict()

    def event(self, emission: Emission, exported: Mapping[str, Any]) -> None:
        """Labels come from the exported attributes, so that `redact` has had its say."""
        label = partial(_label, exported)
        name, data = emission.name, emission.data
        tally.event(name)
        self._events.record(1, name, emission.source)
        if name == "job_started" and _is_amount(wait := data.get("wait_ms")):
            self._job_wait.record(wait / 1000, label("job_name"))
        elif name == "job_completed" and not emission.measured:
            self.job_ran(exported, None)
        elif name in ("kanban_task_created", "kanban_task_moved", "kanban_task_deleted"):
            board = label("board") or "default"
            task = (emission.source, board, sanitise.name(data.get("task_id")))
            status, since = self._arrivals.pop(task, (None, 0))
            if status is not None and status == label("from_status") and emission.at >= since:
                self._time_in_status.record((emission.at - since) / 1e9, board, status)
            if name != "kanban_task_deleted":
                self._arrivals[task] = (label("to_status") or label("status"), emission.at)
                if len(self._arrivals) > MAX_TASKS:
                    self._arrivals.popitem(last=False)

    def job_ran(self, exported: Mapping[str, Any], context: Context | None) -> None:
        """Measured where the job ran, which need not be where its end is announced."""
        if _is_amount(duration := exported.get(names.DATA + "duration_ms")):
            labels = _label(exported, "job_name"), _label(exported, "status")
            self._job_duration.record(duration / 1000, *labels, context=context)

    def operation(self, attributes: Mapping[str, Any], context: Context) -> None:
        series = self._operations.get(attributes.get(names.OPERATION, ""))
        if series and _is_amount(duration := attributes.get(names.DATA + "duration_ms")):
            series.record_from(duration / 1000, attributes, context)
        for kind, name in (("input", names.INPUT_TOKENS), ("output", names.OUTPUT_TOKENS)):
            if _is_amount(count := attributes.get(name)):
                self._tokens.record_from(count, {**attributes, names.TOKEN_TYPE: kind}, context)

    def call(
        self, subscriber: str, event: str, outcome: Outcome, seconds: float, context: Context | None
    ) -> None:
        self._calls.record(seconds, subscriber, event, outcome, context=context)

    def dropped(self, item: str, reason: str, count: int) -> None:
        tally.drop(item, reason, count)
        self._dropped.record(count, item, reason)


def _label(exported: Mapping[str, Any], field: str) -> str | None:
    value = exported.get(names.DATA + field)
    return None if value is None else str(value)


def _is_amount(value: object) -> TypeGuard[float]:
    return isinstance(value, int | float) and 0 <= value < 1e15
