"""An OTLP receiver that can refuse, hang and speak TLS, over HTTP or gRPC."""

import base64
import gzip
import re
import ssl
import threading
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import grpc
from google.protobuf import json_format
from google.rpc import error_details_pb2, status_pb2
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2 as logs
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2 as metrics
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as traces

from otelhooks.testing.harness.loopback import LoopbackHandler, LoopbackServer
from otelhooks.testing.harness.receiver import REQUEST_TYPES, OtlpReceiver

_SERVICES = {
    "traces": "trace.v1.TraceService",
    "logs": "logs.v1.LogsService",
    "metrics": "metrics.v1.MetricsService",
}
_RESPONSES = {
    "traces": (traces.ExportTraceServiceResponse, "rejected_spans"),
    "logs": (logs.ExportLogsServiceResponse, "rejected_log_records"),
    "metrics": (metrics.ExportMetricsServiceResponse, "rejected_data_points"),
}
_GRPC_CODES = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    404: "UNIMPLEMENTED",
    429: "RESOURCE_EXHAUSTED",
    500: "INTERNAL",
    503: "UNAVAILABLE",
}
_DECOMPRESS = {"gzip": gzip.decompress, "deflate": zlib.decompress, None: bytes}
IDS = re.compile(r'("(?:traceId|spanId|parentSpanId)": ?")([^"]*)')


def with_base64_ids(text):
    """OTLP's JSON as protobuf's, which differs only in this."""
    return IDS.sub(lambda m: m[1] + base64.b64encode(bytes.fromhex(m[2])).decode(), text)


class Answer(NamedTuple):
    """By its HTTP status. Over gRPC, it is sent as that protocol's equal."""

    status: int = 200
    retry_after: int | None = None
    rejected: int = 0


class Attempt(NamedTuple):
    signal: str
    at: float
    headers: dict
    status: int


class Receiver(OtlpReceiver):
    """It answers "not found" for signals outside `takes`. `mood` is well, failing or hanging.

    While it is well, `answer(signal, request)` may return an `Answer` other than acceptance.
    With a trustme `authority`, it speaks TLS and demands a client's certificate.
    """

    def __init__(
        self, protocol="http/protobuf", takes=tuple(_SERVICES), max_bytes=2**22, authority=None
    ):
        self.protocol = protocol
        self.takes = takes
        self.mood = "well"
        self.answer = lambda signal, request: None
        self.refusals = 0
        self.attempts = []
        self._arrived = threading.Condition()
        self._closing = threading.Event()
        self._max_bytes, self._authority = max_bytes, authority
        super().__init__()

    def __exit__(self, *_):
        self._closing.set()
        super().__exit__()

    def _start(self):
        serve = self._grpc if self.protocol == "grpc" else self._http
        self.port, self._stop = serve(self._max_bytes, self._authority)
        return f"{'https' if self._authority else 'http'}://127.0.0.1:{self.port}"

    def wait_for(self, condition, timeout=60):
        with self._arrived:
            assert self._arrived.wait_for(condition, timeout), "it never arrived"

    def _take(self, signal, request, headers):
        """The answer, and the message that goes with it."""
        mood, at = self.mood, time.monotonic()
        if signal not in self.takes:
            answer = Answer(404)
        else:
            answer = Answer(503) if mood != "well" else self.answer(signal, request) or Answer()
        with self._arrived:
            self.attempts.append(Attempt(signal, at, headers, answer.status))
            self.refusals += answer.status == 503
            if answer.status == 200:
                self._requests[signal].append(request)
            self._arrived.notify_all()
        if mood == "hanging" and signal in self.takes:
            self._closing.wait()
        if answer.status != 200:
            return answer, status_pb2.Status(message="refused")
        response, rejected = _RESPONSES[signal]
        partial = {rejected: answer.rejected, "error_message": "over quota"}
        return answer, response(partial_success=partial if answer.rejected else None)

    def _http(self, max_bytes, authority):
        take = self._take

        class Handler(LoopbackHandler):
            def do_POST(self):
                body = self.read_body()
                if self.path.startswith("/moved/"):
                    return self.send_body(307, b"", {"Location": self.path.removeprefix("/moved")})
                if len(body) > max_bytes:
                    return self.send_body(413, b"<html>Too large</html>", {})
                signal = self.path.removeprefix("/v1/")
                body = _DECOMPRESS[self.headers["Content-Encoding"]](body)
                request = REQUEST_TYPES[signal]()
                if is_json := self.headers["Content-Type"] == "application/json":
                    json_format.Parse(with_base64_ids(body.decode()), request)
                else:
                    request.ParseFromString(body)
                headers = {name.lower(): value for name, value in self.headers.items()}
                answer, message = take(signal, request, headers)
                said = json_format.MessageToJson(message).encode() if is_json else None
                pause = {"Retry-After": answer.retry_after} if answer.retry_after else {}
                return self.send_body(answer.status, said or message.SerializeToString(), pause)

        server = LoopbackServer(Handler)
        if authority:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            context.verify_mode = ssl.CERT_REQUIRED
            authority.issue_cert("127.0.0.1").configure_cert(context)
            authority.configure_trust(context)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.start()
        return server.server_port, server.stop

    def _grpc(self, max_bytes, authority):
        def handler(signal):
            def export(body, context):
                request = REQUEST_TYPES[signal].FromString(body)
                answer, message = self._take(signal, request, dict(context.invocation_metadata()))
                if answer.status == 200:
                    return message.SerializeToString()
                if answer.retry_after:
                    delay = {"seconds": answer.retry_after}
                    message.details.add().Pack(error_details_pb2.RetryInfo(retry_delay=delay))
                    details = ("grpc-status-details-bin", message.SerializeToString())
                    context.set_trailing_metadata([details])
                return context.abort(grpc.StatusCode[_GRPC_CODES[answer.status]], "refused")

            return grpc.method_handlers_generic_handler(
                f"opentelemetry.proto.collector.{_SERVICES[signal]}",
                {"Export": grpc.unary_unary_rpc_method_handler(export)},
            )

        handlers = [handler(signal) for signal in _SERVICES]
        options = [("grpc.max_receive_message_length", max_bytes)]
        server = grpc.server(ThreadPoolExecutor(16), handlers, options=options)
        if authority:
            own = authority.issue_cert("127.0.0.1")
            pair = (own.private_key_pem.bytes(), own.cert_chain_pems[0].bytes())
            credentials = grpc.ssl_server_credentials([pair], authority.cert_pem.bytes(), True)
            port = server.add_secure_port("127.0.0.1:0", credentials)
        else:
            port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        return port, lambda: server.stop(0).wait()
