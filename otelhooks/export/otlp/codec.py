"""One signal's request and response, as protobuf or as JSON."""

import base64
import json
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any

from google.protobuf import json_format
from google.protobuf.message import DecodeError
from google.rpc.status_pb2 import Status

from otelhooks.export.otlp import protobuf
from otelhooks.export.sender import ExportReply

_REJECTED = {
    "traces": "rejected_spans",
    "logs": "rejected_log_records",
    "metrics": "rejected_data_points",
}
_IDS = ("traceId", "spanId", "parentSpanId")


class OtlpCodec:
    """Encodes what the SDK's exporters would be given, and reads what the backend answers."""

    def __init__(self, signal: str, as_json: bool = False) -> None:
        name = "trace" if signal == "traces" else signal
        package = f"opentelemetry.proto.collector.{name}.v1"
        service = import_module(f"{package}.{name}_service_pb2")
        self.method = f"/{package}.{name.title()}Service/Export"
        self.content_type = "application/json" if as_json else "application/x-protobuf"
        self._response = getattr(service, f"Export{name.title()}ServiceResponse")
        self._encode = _encoder(signal)
        self._rejected = _REJECTED[signal]
        self._as_json = as_json

    def request(self, batch: Any) -> bytes:
        """Raises if the batch holds a value that can't be encoded."""
        message = self._encode(batch)
        if not self._as_json:
            return bytes(message.SerializeToString())
        text = json_format.MessageToJson(message, indent=None, use_integers_for_enums=True)
        return json.dumps(json.loads(text, object_hook=_with_hex_ids)).encode()

    def accepted(self, body: bytes) -> ExportReply:
        partial = self._parsed(body, self._response()).partial_success
        return ExportReply("accepted", partial.error_message, getattr(partial, self._rejected))

    def complaint(self, body: bytes) -> str:
        return str(self._parsed(body, Status()).message)

    def _parsed(self, body: bytes, message: Any) -> Any:
        """`message`, filled from the body.

        It stays empty for other text, such as a proxy's page.
        """
        with suppress(DecodeError, json_format.ParseError, ValueError):
            if self._as_json:
                json_format.Parse(body, message, ignore_unknown_fields=True)
            else:
                message.CopyFrom(type(message).FromString(body))
        return message


def _encoder(signal: str) -> Callable[[Any], Any]:
    if signal != "metrics":
        return protobuf.spans if signal == "traces" else protobuf.logs
    from opentelemetry.exporter.otlp.proto.common.metrics_encoder import encode_metrics

    return encode_metrics


def _with_hex_ids(holder: dict[str, Any]) -> dict[str, Any]:
    """Put trace and span ids in hex, as OTLP's JSON wants. Protobuf's JSON has them in base64."""
    return holder | {key: base64.b64decode(holder[key]).hex() for key in _IDS if key in holder}
