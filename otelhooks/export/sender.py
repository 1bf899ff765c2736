"""One attempt to deliver one batch, and what came of it."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal, NamedTuple, Protocol

from otelhooks.export.otlp.endpoint import Endpoint
from otelhooks.runtime.process import threads
from otelhooks.runtime.sdk.randomness import give_own_jitter

Verdict = Literal[
    "accepted", "unreachable", "busy", "too_large", "refused", "unknown_signal", "unencodable"
]
"""Only `unreachable` and `busy` may be tried again as they are."""


class Reply(NamedTuple):
    """What the backend answered, or why it didn't."""

    verdict: Verdict
    said: str = ""
    rejected: int = 0
    """How many items it left out of a batch that it accepted."""
    retry_after: float | None = None


class Sender(Protocol):
    """Our OTLP clients, the recording, and any other exporter."""

    fork_grace: float
    """Seconds for which a fork waits for `send`, before it calls `cancel`."""

    def send(self, batch: Any, timeout: float) -> Reply:
        """Try once to deliver the batch. Raises only if the batch can't be encoded."""

    def cancel(self) -> bool:
        """Interrupt `send`, from another thread. Returns whether that could be done."""

    def close(self) -> None: ...


def otlp_sender(endpoint: Endpoint) -> Sender:
    """Our OTLP client for `endpoint`. This is what imports protobuf and `ssl`, or gRPC."""
    if endpoint.protocol == "grpc":
        from otelhooks.export.otlp.over_grpc import GrpcSender

        return GrpcSender(endpoint)
    from otelhooks.export.otlp.over_http import HttpSender

    return HttpSender(endpoint)


class ExporterSender:
    """An exporter with the SDK's interface, which says only whether it succeeded."""

    fork_grace = 1.0

    def __init__(self, make: Callable[[], Any]) -> None:
        self._make = make
        self._exporter: Any = None
        threads.stay_unlisted_throughout()

    @property
    def exporter(self) -> Any:
        if self._exporter is None:
            self._exporter = self._make()
            give_own_jitter(self._exporter)
        return self._exporter

    def send(self, batch: Any, timeout: float) -> Reply:
        try:
            exporter = self.exporter
        except Exception as error:
            return Reply("unreachable", f"{type(error).__name__}: {error}")
        try:
            if exporter.export(batch).name == "SUCCESS":
                return Reply("accepted")
        except OSError as error:
            return Reply("unreachable", str(error))
        return Reply("unreachable", f"{type(exporter).__name__} failed")

    def cancel(self) -> bool:
        """Shut the exporter down. The next batch gets a new one."""
        exporter, self._exporter = self._exporter, None
        if exporter is not None:
            with suppress(Exception):
                exporter.shutdown()
        return exporter is not None

    def close(self) -> None:
        self.cancel()
