"""The logs API and SDK. Their packages have an underscore only in the releases before 1.46."""

import importlib
from functools import cache
from typing import Any

from otelhooks.core.interrupts import let_through
from otelhooks.runtime.sdk import detectors
from otelhooks.runtime.sdk.guard import MOVED, is_from_sdk, version, warn_moved

_PACKAGE = "logs" if version() >= (1, 46) else "_logs"
logs_api: Any = importlib.import_module(f"opentelemetry.{_PACKAGE}")


@cache
def logs_sdk() -> Any:
    with detectors.in_this_thread():
        return importlib.import_module(f"opentelemetry.sdk.{_PACKAGE}")


def takes_logs(provider: Any) -> bool:
    """False for the empty provider that `OTEL_LOGS_EXPORTER=none` leaves behind."""
    if provider is None or type(provider) is logs_api.NoOpLoggerProvider:
        return False
    try:
        return bool(provider._multi_log_record_processor._log_record_processors)
    except MOVED as error:
        let_through(error)
        if is_from_sdk(provider):
            warn_moved("events may go to a logger provider that exports nothing", error)
        return True
