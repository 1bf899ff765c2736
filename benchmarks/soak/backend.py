"""An OTLP backend that keeps only ids and totals, and that can go down."""

import socket
import threading
from collections import Counter
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

# With its name, these say which event it is, whether it comes on a span or as a log.
IDENTITY = [f"otelhooks.data.{f}" for f in ("task_id", "to_status", "job_id", "run_id", "call_id")]


class Backend:
    def __init__(self):
        self.events, self.spans = Counter(), Counter()
        """How many different ones have arrived, by name."""
        self.duplicates = self.refusals = 0
        self.is_refusing = False
        self._seen, self._points, self._lock = set(), {}, threading.Lock()
        # Bound but never listening, it keeps the port ours while the server is down.
        self._placeholder = socket.socket()
        self._placeholder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._placeholder.bind(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._placeholder.getsockname()[1]}"
        self._listen()

    @contextmanager
    def refusing(self):
        """Answer 503."""
        self.is_refusing = True
        yield
        self.is_refusing = False

    @contextmanager
    def closed(self):
        """Take no connections."""
        self._server.shutdown()
        self._server.server_close()
        yield
        self._listen()

    def totals(self, metric, *labels, of="count"):
        """A counter's value, or a histogram's count or sum, over all processes, by `labels`."""
        totals = Counter()
        with self._lock:
            for (_, name, series), point in self._points.items():
                if name == metric:
                    totals[" ".join(dict(series)[label] for label in labels)] += point[of]
        return totals

    def take(self, signal, body):
        take = {"traces": self._take_spans, "logs": self._take_logs, "metrics": self._take_metrics}
        with self._lock:
            take[signal](body)

    def _listen(self):
        self._server = _Server(self._placeholder.getsockname(), _Handler)
        self._server.backend = self
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def _take_spans(self, body):
        for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
            for span in (span for scope in resource.scope_spans for span in scope.spans):
                self._count(self.spans, span.name, span.span_id)
                for event in span.events:
                    if event.name.startswith("otelhooks."):
                        self._take_event(event)

    def _take_logs(self, body):
        for resource in ExportLogsServiceRequest.FromString(body).resource_logs:
            for log in (log for scope in resource.scope_logs for log in scope.log_records):
                self._take_event(log)

    def _take_event(self, event):
        found = _attributes(event)
        self._count(self.events, found["otelhooks.event"], *map(found.get, IDENTITY))

    def _count(self, counts, name, *ids):
        if (key := repr((name, ids))) in self._seen:
            self.duplicates += 1
        else:
            self._seen.add(key)
            counts[name] += 1

    def _take_metrics(self, body):
        """They are cumulative, so a series' latest point is its total."""
        for resource in ExportMetricsServiceRequest.FromString(body).resource_metrics:
            process = _attributes(resource.resource)["service.instance.id"]
            for metric in (metric for scope in resource.scope_metrics for metric in scope.metrics):
                values = [(p, {"count": p.as_int}) for p in metric.sum.data_points]
                for point in metric.histogram.data_points:
                    values.append((point, {"count": point.count, "sum": round(point.sum)}))
                for point, value in values:
                    series = frozenset(_attributes(point).items())
                    self._points[process, metric.name, series] = value


def _attributes(holder):
    return {a.key: getattr(a.value, a.value.WhichOneof("value")) for a in holder.attributes}


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        backend, body = self.server.backend, self.rfile.read(int(self.headers["Content-Length"]))
        if is_refused := backend.is_refusing:
            backend.refusals += 1
        else:
            backend.take(self.path.removeprefix("/v1/"), body)
        self.send_response(503 if is_refused else 200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass
