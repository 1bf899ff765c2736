"""An OTLP receiver on a loopback socket, over HTTP or gRPC."""

import gzip
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.signals import Signals

_SERVICES = {
    "traces": ("trace.v1.TraceService", ExportTraceServiceRequest),
    "logs": ("logs.v1.LogsService", ExportLogsServiceRequest),
    "metrics": ("metrics.v1.MetricsService", ExportMetricsServiceRequest),
}


class Receiver(Signals):
    """It answers "not found" for signals outside `takes`. `mood` is well, failing or hanging."""

    def __init__(self, protocol="http/protobuf", takes=tuple(_SERVICES), port=0):
        self.protocol = protocol
        self.takes = takes
        self.mood = "well"
        self.refusals = 0
        self._requests = {signal: [] for signal in _SERVICES}
        self._arrived = threading.Condition()
        self._closing = threading.Event()
        self.port, self._stop = (self._grpc if protocol == "grpc" else self._http)(port)
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": self.url,
            "OTEL_EXPORTER_OTLP_PROTOCOL": protocol,
        }

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._stop()

    def requests(self, signal):
        return list(self._requests[signal])

    def wait_for(self, condition, timeout=60):
        with self._arrived:
            assert self._arrived.wait_for(condition, timeout), "it never arrived"

    def _take(self, signal, body):
        if signal not in self.takes:
            return 404
        if self.mood != "well":
            with self._arrived:
                self.refusals += 1
                self._arrived.notify_all()
            if self.mood == "hanging":
                self._closing.wait()
            return 503
        with self._arrived:
            self._requests[signal].append(_SERVICES[signal][1].FromString(body))
            self._arrived.notify_all()
        return 200

    def _http(self, port):
        take = self._take

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                if self.headers["Content-Encoding"] == "gzip":
                    body = gzip.decompress(body)
                self.send_response(take(self.path.removeprefix("/v1/"), body))
                self.send_header("Content-Length", "0")
                self.end_headers()

            def log_message(self, *_):
                pass

        server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        return server.server_port, lambda: (server.shutdown(), server.server_close())

    def _grpc(self, port):
        codes = {404: grpc.StatusCode.UNIMPLEMENTED, 503: grpc.StatusCode.UNAVAILABLE}

        def handler(signal):
            def export(body, context):
                if (status := self._take(signal, body)) != 200:
                    context.abort(codes[status], "refused")
                return b""

            return grpc.method_handlers_generic_handler(
                f"opentelemetry.proto.collector.{_SERVICES[signal][0]}",
                {"Export": grpc.unary_unary_rpc_method_handler(export)},
            )

        server = grpc.server(ThreadPoolExecutor(16), [handler(signal) for signal in _SERVICES])
        port = server.add_insecure_port(f"127.0.0.1:{port}")
        server.start()
        return port, lambda: server.stop(0).wait()
