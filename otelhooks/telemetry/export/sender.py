"""Sending one batch through one of the SDK's exporters, and learning why that failed."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from otelhooks.telemetry.process.forks import gate
from otelhooks.telemetry.sdk.exporters import is_encoding_failure

_sending = threading.local()


class Sender:
    """An exporter that is built on first use, and again after each failure.

    Exporters say why they failed only in the log. We keep that out of the program's output, and
    hold the latest `complaint` for one warning at exit.
    """

    def __init__(self, make: Callable[[], Any]) -> None:
        self._make = make
        self._exporter: Any = None
        self._failing = False
        self.complaint = ""
        for name, logger in list(logging.root.manager.loggerDict.items()):
            if name.startswith("opentelemetry.exporter") and isinstance(logger, logging.Logger):
                logger.addFilter(_keep_complaint)

    @property
    def exporter(self) -> Any:
        if self._exporter is None:
            self._exporter = self._make()
        return self._exporter

    def send(self, batch: object) -> bool:
        """Whether the batch arrived. It raises only if the batch can't be encoded."""
        # A program that forks should not wait long for an endpoint that is known to be failing.
        with gate.exporting(0.05 if self._failing else 1.0, self.close):
            self._failing = not self._export(batch)
        return not self._failing

    def _export(self, batch: object) -> bool:
        try:
            exporter = self.exporter
        except Exception as error:
            self.complaint = f"{type(error).__name__}: {error}"
            return False
        _sending.sender, earlier = self, self.complaint
        try:
            if exporter.export(batch).name == "SUCCESS":
                return True
        except OSError as error:
            self.complaint = str(error)
        finally:
            _sending.sender = None
        if self.complaint is not earlier and is_encoding_failure(self.complaint):
            raise ValueError(self.complaint)
        # A fresh gRPC channel connects at once; this one would back off for up to two minutes.
        self.close()
        return False

    def close(self) -> bool:
        """Returns whether it was open."""
        exporter, self._exporter = self._exporter, None
        if exporter is not None:
            with suppress(Exception):
                exporter.shutdown()
        return exporter is not None


def _keep_complaint(record: logging.LogRecord) -> bool:
    sender = getattr(_sending, "sender", None)
    if sender is not None:
        sender.complaint = record.getMessage()
    return sender is None
