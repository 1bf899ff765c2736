"""One attempt to deliver one batch, and what came of it."""

from typing import Any, Literal, NamedTuple, Protocol

ReplyStatus = Literal[
    "accepted", "unreachable", "busy", "too_large", "refused", "unknown_signal", "unencodable"
]
"""Only `unreachable` and `busy` may be tried again as they are."""


class ExportReply(NamedTuple):
    """What the backend answered, or why it didn't."""

    status: ReplyStatus
    said: str = ""
    rejected: int = 0
    """How many items it left out of a batch that it accepted."""
    retry_after: float | None = None


class BatchSender(Protocol):
    """Our OTLP clients, the recording, and any other exporter."""

    fork_grace: float
    """Seconds for which a fork waits for `send`, before it calls `cancel`."""

    def send(self, batch: Any, timeout: float) -> ExportReply:
        """Try once to deliver the batch. Raises only if the batch can't be encoded."""

    def cancel(self) -> bool:
        """Interrupt `send`, from another thread. Returns whether that could be done."""

    def close(self) -> None: ...
