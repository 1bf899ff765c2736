"""OTLP over gRPC.

From the first request on there is always a channel. With none, gRPC would shut itself down in the
background, and a child that is forked meanwhile can never use it.
"""

import re
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import grpc
from google.protobuf.message import DecodeError
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status

from otelhooks.core.version import __version__
from otelhooks.export.otlp.codec import OtlpCodec
from otelhooks.export.otlp.endpoint import Endpoint
from otelhooks.export.sender import ExportReply, ReplyStatus
from otelhooks.runtime.process import threads

_STATUSES: dict[str, ReplyStatus] = {
    **dict.fromkeys(
        ("CANCELLED", "DEADLINE_EXCEEDED", "ABORTED", "OUT_OF_RANGE", "DATA_LOSS"), "busy"
    ),
    **dict.fromkeys(("UNIMPLEMENTED", "NOT_FOUND"), "unknown_signal"),
    "UNAVAILABLE": "busy",
}
"""Other codes are final refusals. `_reply` looks closer at RESOURCE_EXHAUSTED and UNAVAILABLE."""
_TOO_LARGE = re.compile(r"larger than|too large|exceeds max", re.IGNORECASE)
_REPLY_TOO_LARGE = re.compile(r"CLIENT: Received message larger")
_NO_CONNECTION = re.compile(r"failed to connect|resol", re.IGNORECASE)
_COMPRESSION = {"gzip": grpc.Compression.Gzip, "deflate": grpc.Compression.Deflate}
_OPTIONS = (
    ("grpc.primary_user_agent", f"otelhooks/{__version__}"),
    # Otherwise a new channel would inherit the last one's back-off.
    ("grpc.use_local_subchannel_pool", 1),
)


class GrpcSender:
    """Makes one attempt to deliver one batch."""

    fork_grace = 1.0

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._codec = OtlpCodec(endpoint.signal)
        self._channel: Any = None
        threads.stay_unlisted_throughout()
        with suppress(ImportError):  # The first channel would, but the last flush must not import.
            import_module("grpc._channel")

    def send(self, batch: Any, timeout: float) -> ExportReply:
        body, endpoint = self._codec.request(batch), self._endpoint
        limit, metadata = min(timeout, endpoint.timeout), tuple(endpoint.headers.items())
        try:
            self._channel = self._channel or self._open()
            export = self._channel.unary_unary(self._codec.method)
            return self._codec.accepted(export(body, limit, metadata))
        except grpc.RpcError as error:
            reply = _reply(error)
        # A certificate is missing, or a fork has closed the channel.
        except (OSError, ValueError) as error:
            reply = ExportReply("unreachable", f"{endpoint.address}: {error}")
        if reply.status == "unreachable":
            self.cancel()  # A new channel connects at once. This one would back off for minutes.
        return reply

    def cancel(self) -> bool:
        if (old := self._channel) is not None:
            with suppress(OSError):
                self._channel = self._open()
                old.close()
        return old is not None

    def close(self) -> None:
        if self._channel is not None:
            self._channel.close()

    def _open(self) -> Any:
        endpoint = self._endpoint
        is_a_url = endpoint.url.lower().startswith(("http://", "https://"))
        target = endpoint.address if is_a_url else endpoint.url  # Such as unix:/run/otlp.sock
        compression = _COMPRESSION.get(endpoint.compression)
        if endpoint.insecure:
            return grpc.insecure_channel(target, _OPTIONS, compression)
        files = (endpoint.certificate, endpoint.client_key, endpoint.client_certificate)
        contents = (Path(file).read_bytes() if file else None for file in files)
        credentials = grpc.ssl_channel_credentials(*contents)
        return grpc.secure_channel(target, credentials, _OPTIONS, compression)


def _reply(error: Any) -> ExportReply:
    code, details = error.code().name, error.details() or ""
    pause = _retry_delay(dict(error.trailing_metadata() or ()))
    status = _STATUSES.get(code, "refused")
    if code == "RESOURCE_EXHAUSTED" and _REPLY_TOO_LARGE.search(details):
        return ExportReply(
            "accepted"
        )  # Only a success has a reply, and we read at most 4 MiB of one.
    if code == "RESOURCE_EXHAUSTED" and _TOO_LARGE.search(details):
        status = "too_large"
    elif code == "RESOURCE_EXHAUSTED" and pause is not None:
        status = "busy"
    elif code == "UNAVAILABLE" and _NO_CONNECTION.search(details):
        status = "unreachable"
    return ExportReply(status, f"gRPC {code} {details}".strip(), retry_after=pause)


def _retry_delay(trailers: dict[str, bytes]) -> float | None:
    """The wait that the backend asks for, in the status's details or in a trailer of its own."""
    with suppress(DecodeError):
        sent = Status.FromString(trailers.get("grpc-status-details-bin", b""))
        found = (each.value for each in sent.details if each.Is(RetryInfo.DESCRIPTOR))
        if (info := next(found, trailers.get("google.rpc.retryinfo-bin"))) is not None:
            return float(RetryInfo.FromString(info).retry_delay.ToTimedelta().total_seconds())
    return None
