"""The SDK providers that `configure` builds for the signals that the application lacks."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any, Self

from opentelemetry.sdk.metrics.export import MetricReader, ResourceMetrics
from opentelemetry.sdk.trace import sampling

from otelhooks.core.faults import warn_once
from otelhooks.core.interrupts import let_through
from otelhooks.core.version import __version__
from otelhooks.export import batches, flushing, metric_batches, resources, variables
from otelhooks.export.losses import Losses
from otelhooks.export.otlp.endpoint import Endpoint
from otelhooks.export.plan import Plan, Scraped, otlp_sender
from otelhooks.export.processors import ExporterSender, LogQueuer, SpanQueuer
from otelhooks.export.queue import ExportQueue, Limits
from otelhooks.export.recording.writer import Recording, RecordingSender
from otelhooks.export.sender import BatchSender
from otelhooks.runtime.process import threads
from otelhooks.runtime.sdk import providers
from otelhooks.runtime.sdk.logs import logs_sdk, takes_logs
from otelhooks.runtime.sdk.metric_readers import bypass
from otelhooks.telemetry.metrics.producer import Producer
from otelhooks.telemetry.metrics.totals import Totals
from otelhooks.telemetry.names import SCOPE
from otelhooks.telemetry.privacy.library_spans import Screen
from otelhooks.telemetry.probe import TelemetryProbe
from otelhooks.telemetry.spans.deferred import DeferringTracer, can_defer

QUEUE_SIZE = 100_000
_LAST_TRY = 0.4
"""Seconds of `close` that are kept for sending the metrics, even if the spans didn't get out."""
_SHORTEST_DELAY = 0.005
_METRIC_LIMITS = Limits(capacity=10_000, batch_size=512, delay=1.0)
_ADD_PROCESSOR = {"traces": "add_span_processor", "logs": "add_log_record_processor"}


class OwnProviders:
    """One process's providers. A forked child builds its own, so that nothing is sent twice."""

    def __init__(
        self,
        plan: Plan,
        probe: Callable[[], TelemetryProbe],
        totals: Totals,
        identity: resources.Identity,
        parent: Self | None = None,
    ) -> None:
        logs_sdk()  # Import it before an exporter does, so that the import starts no threads.
        self.plan = plan
        self.identity = identity
        self.providers: dict[str, Any] = {}
        self.deferring_tracer: DeferringTracer | None = None
        """Makes cheap spans for subscribers, unless the user has set a sampler or a limit."""
        self.records_the_application = False
        # A forked child keeps its parent's recorders, as the application's providers hold them.
        self.recorders: dict[str, Any] = parent.recorders if parent else {}
        self._totals, self._losses, self._probe = totals, Losses(probe), probe
        self._queues: dict[str, list[ExportQueue]] = {
            name: [] for name in ("logs", "traces", "recording", "metrics")
        }
        self._readers: list[MetricReader] = []
        self._scraped: list[MetricReader] = []
        self._stops: list[Callable[[], None]] = []
        self._recording: Recording | None = None
        self._intervals: list[int] = []
        self._takes_our_sums = not plan.options.get("metrics")
        self._sums: Producer | None = None
        """Our metrics, if they can bypass the meter provider, whose instruments are slow."""
        # Load our own OTLP clients first, outside the `try`. Such a failure is likely to be
        # temporary, and raising it makes the session try again.
        loaded = [
            (signal, name, otlp_sender(each) if isinstance(each, Endpoint) else each)
            for signal, named in plan.exporters.items()
            for name, each in named.items()
        ]
        for signal, name, exporter in loaded:
            try:
                add = partial(self._add, signal, exporter, is_forked=parent is not None)
                variables.with_file_values(plan.variables.get((signal, name), {}), add)
            except Exception as error:
                let_through(error)
                message = "otelhooks: %s are not exported by %s, which failed to start: %r"
                warn_once((signal, name), message, signal, name, error)
        if readers := [*self._readers, *self._scraped]:
            options = {"exemplar_filter": metric_batches.exemplar_filter()}
            options |= plan.options.get("metrics", {})
            self.providers["metrics"] = providers.for_metrics(
                readers, identity.for_metrics, options
            )
        if self._readers and self._takes_our_sums and not self._scraped:
            self._sums = Producer()
            bypass(self.providers["metrics"], self._sums)
        if self._readers:
            self._stops.append(threads.repeat(min(self._intervals) / 1000, self._collect))

    def record(self, folder: str, max_bytes: int | None, logs: bool) -> None:
        """Start the recording, or carry it on in another folder."""
        recording = self._recording or Recording(self.identity.resource, self._totals)
        recording.move_to(folder, max_bytes)
        if self._recording is None:
            self._recording = recording
            self._start_recording(recording)
        self._provider("traces")
        if logs:
            self._provider("logs")
        for signal, provider in self.providers.items():
            self.record_from(signal, provider)

    def record_from(self, signal: str, provider: Any) -> None:
        """Have the recording take what `provider` gets, whether it is ours or the application's."""
        recorder = self.recorders.get(signal)
        add = getattr(provider, _ADD_PROCESSOR.get(signal, ""), None)
        if not recorder or not add:
            return
        is_ours = provider is self.providers.get(signal)
        self.records_the_application |= not is_ours
        # With a processor, an empty logger provider would seem to export, and we'd send it events.
        is_wanted = signal == "traces" or is_ours or takes_logs(provider)
        if is_wanted and providers.mark_as_recorded(provider, recorder):
            add(self._screened(recorder) if is_ours and signal == "traces" else recorder)

    def has_backend(self) -> bool:
        return bool(self._scraped) or any(self._queues[signal] for signal in variables.SIGNALS)

    def logs_work(self) -> bool:
        return all(queue.works() for queue in self._queues["logs"])

    def complaint(self) -> str:
        queues = [*self._queues["traces"], *self._item_queues(), *self._queues["metrics"]]
        return next(filter(None, (queue.complaint for queue in queues)), "")

    def unsent(self) -> int:
        """How many spans and logs are waiting, for the backend or else for the recording."""
        queues = [*self._queues["logs"], *self._queues["traces"]] or self._queues["recording"]
        return sum(queue.waiting() for queue in queues)

    def flush(self, timeout: float) -> bool:
        """Send all that there is now, and carry on."""
        losses, deadline = self._losses.total, flushing.within(timeout)
        threads.run_within(timeout, self._collect)
        queues = [*self._item_queues(), *self._queues["metrics"]]
        flushed = flushing.flush(queues, deadline, time.sleep)
        if self._recording is not None:
            self._recording.write_totals()
        return flushed and self._losses.total == losses

    def close(self, timeout: float, sleep: flushing.Sleep) -> bool:
        """Send what is queued, for as long as that makes progress, and count the rest as lost."""
        losses, end, queues = self._losses.total, flushing.within(timeout)(), self._item_queues()
        self._stop()
        deadline = flushing.while_answered(queues, max(timeout - _LAST_TRY, timeout / 2))
        # The second flush is for what other threads have fired during the first.
        flushed = flushing.flush(queues, deadline, sleep) and flushing.flush(
            queues, deadline, sleep
        )
        for queue in queues:
            queue.close()
        # Metrics go last, since they count what was lost.
        of_metrics = self._queues["metrics"]
        left = max(min(end - time.monotonic(), timeout if flushed else _LAST_TRY), 0.01)
        deadline = flushing.while_answered([*queues, *of_metrics], left)
        if self._readers:
            threads.run_within(min(left, flushing.PATIENCE), self._collect)
        flushing.flush(of_metrics, deadline, sleep)
        for queue in of_metrics:
            queue.close()
        if self._recording is not None:
            self._recording.write_totals()
        threads.run_within(flushing.PATIENCE if flushed else 0, self._close_exporters)
        return flushed and self._losses.total == losses

    def stop_recording_the_application(self) -> None:
        if self.records_the_application:
            for recorder in self.recorders.values():
                recorder.queue = None

    def disown(self) -> None:
        """In a forked child: stop, and leave what is queued for the parent to send."""
        self._stop()
        for queue in (*self._item_queues(), *self._queues["metrics"]):
            queue.disown()

    def _add(
        self, signal: str, exporter: BatchSender | Scraped | Callable[[], Any], is_forked: bool
    ) -> None:
        sender: BatchSender
        if isinstance(exporter, Scraped):
            if not is_forked:  # A reader that is scraped owns a port, which a child can't have too.
                self._scraped.append(exporter.make())
            return
        if not callable(exporter):
            sender = exporter
        elif isinstance(make := exporter(), type) and issubclass(make, MetricReader):
            self._add(signal, Scraped(make), is_forked)
            return
        else:
            sender = ExporterSender(make)
        losses = self._losses
        if signal == "traces":
            queue = ExportQueue(sender, _limits("BSP"), batches.size_of_span, losses.of_spans)
            self._provider(signal).add_span_processor(self._screened(SpanQueuer(queue)))
        elif signal == "logs":
            reroute = partial(losses.reroute_logs, self._queues["traces"])
            queue = ExportQueue(
                sender, _limits("BLRP"), batches.size_of_log, losses.of_logs, reroute
            )
            self._provider(signal).add_log_record_processor(LogQueuer(queue))
        else:
            whole, weigh = metric_batches.Reassembling(sender), metric_batches.Piece.size
            queue = ExportQueue(
                whole, _METRIC_LIMITS, weigh, losses.of_metrics, losses.refuse_metrics
            )
            self._readers.append(metric_batches.reader_for(sender, queue))
            self._intervals.append(_number("OTEL_METRIC_EXPORT_INTERVAL", 60_000))
            self._takes_our_sums &= metric_batches.takes_our_sums(sender)
        self._queues[signal].append(queue)

    def _screened(self, queuer: SpanQueuer) -> Screen:
        return Screen(queuer, lambda: self._probe().capture_for_libraries())

    def _provider(self, signal: str) -> Any:
        if signal in self.providers:
            return self.providers[signal]
        resource, from_file = self.identity.resource, self.plan.options.get(signal, {})
        if signal == "logs":
            provider = providers.for_logs(resource, from_file)
        else:
            # The SDK would warn of an empty variable, which means the same as none.
            sampler = None if variables.text("OTEL_TRACES_SAMPLER") else sampling.DEFAULT_ON
            provider = providers.for_traces(resource, sampler, from_file)
            if can_defer() and not from_file:
                self.deferring_tracer = DeferringTracer(provider.get_tracer(SCOPE, __version__))
        self.providers[signal] = provider
        return provider

    def _start_recording(self, recording: Recording) -> None:
        for signal, prefix, weigh, queuer in (
            ("traces", "BSP", batches.size_of_span, SpanQueuer),
            ("logs", "BLRP", batches.size_of_log, LogQueuer),
        ):
            sender, losses = RecordingSender(recording, signal), self._losses
            queue = ExportQueue(
                sender, _limits(prefix), weigh, losses.of_recorded, losses.refuse_recorded
            )
            self._queues["recording"].append(queue)
            self.recorders.setdefault(signal, queuer(queue)).queue = queue
        self._stops.append(threads.repeat(_limits("BSP").delay, recording.write_totals))

    def _item_queues(self) -> list[ExportQueue]:
        """The queues of logs and spans. Logs come first, since refused events move on to spans."""
        return [*self._queues["logs"], *self._queues["traces"], *self._queues["recording"]]

    def _close_exporters(self) -> None:
        """Shut the exporters down. Some send what they have buffered only now."""
        for queue in (*self._item_queues(), *self._queues["metrics"]):
            queue.sender.close()
        for reader in self._scraped:
            reader.shutdown()

    def _collect(self) -> None:
        for reader in self._readers:
            reader.collect()
        if self._sums is not None:
            resource = self.identity.for_metrics
            ours = ResourceMetrics(resource, self._sums.produce(), resource.schema_url)
            for queue in self._queues["metrics"]:
                metric_batches.enqueue([ours], queue)

    def _stop(self) -> None:
        while self._stops:
            self._stops.pop()()


def _number(variable: str, default: int, least: int = 1) -> int:
    value = variables.text(variable)
    if value.isdecimal() and int(value) >= least:
        return int(value)
    if value:
        message = "otelhooks: %s must be a whole number from %d up, not %r"
        warn_once(variable, message, variable, least, value)
    return default


def _limits(prefix: str) -> Limits:
    return Limits(
        _number(f"OTEL_{prefix}_MAX_QUEUE_SIZE", QUEUE_SIZE),
        _number(f"OTEL_{prefix}_MAX_EXPORT_BATCH_SIZE", 512),
        max(_number(f"OTEL_{prefix}_SCHEDULE_DELAY", 1000, least=0) / 1000, _SHORTEST_DELAY),
    )
