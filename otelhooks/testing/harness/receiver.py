"""An OTLP receiver that accepts everything, as protobuf over HTTP."""

from typing import Any, Self

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from otelhooks.testing.harness.loopback import LoopbackHandler, LoopbackServer
from otelhooks.testing.harness.signals import Signals

REQUEST_TYPES: dict[str, Any] = {
    "traces": ExportTraceServiceRequest,
    "logs": ExportLogsServiceRequest,
    "metrics": ExportMetricsServiceRequest,
}


class OtlpReceiver(Signals):
    """Use it in a `with` statement, and give its `env` to the program that exports."""

    protocol = "http/protobuf"

    def __init__(self) -> None:
        self._requests: dict[str, list[Any]] = {signal: [] for signal in REQUEST_TYPES}
        self.url = self._start()
        self.env = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": self.url,
            "OTEL_EXPORTER_OTLP_PROTOCOL": self.protocol,
        }

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def requests(self, signal: str) -> list[Any]:
        return list(self._requests[signal])

    def _start(self) -> str:
        """Start the server, set `_stop`, and return the server's URL."""
        requests = self._requests

        class Handler(LoopbackHandler):
            def do_POST(self) -> None:
                signal = self.path.removeprefix("/v1/")
                requests[signal].append(REQUEST_TYPES[signal].FromString(self.read_body()))
                self.send_body(200, b"", {})

        server = LoopbackServer(Handler)
        server.start()
        self._stop = server.stop
        return server.url
