"""Reading the standard `OTEL_*` variables, in which an empty value means that there is none.

It imports nothing of ours: a process that never needed otelhooks asks `has_backend` as it exits.
"""

import os
from collections.abc import Mapping

SIGNALS = ("traces", "logs", "metrics")

_remembered: dict[str, str] = {}


def remember(environment: Mapping[str, str]) -> None:
    """Keep the `OTEL_*` values, in case the program clears its environment before we read them."""
    _remembered.clear()
    _remembered.update(item for item in environment.items() if item[0].startswith("OTEL_"))


def text(variable: str) -> str:
    return os.environ.get(variable, _remembered.get(variable, "")).strip()


def for_otlp(signal: str, suffix: str) -> str:
    """The OTLP variable for this signal, or else the one for all signals."""
    own = text(f"OTEL_EXPORTER_OTLP_{signal.upper()}_{suffix}")
    return own or text(f"OTEL_EXPORTER_OTLP_{suffix}")


def sdk_disabled() -> bool:
    return text("OTEL_SDK_DISABLED").lower() == "true"


def exporter_names(signal: str) -> list[str]:
    """The exporters that are asked for. With no endpoint or name there are none, and no socket."""
    default = "otlp" if for_otlp(signal, "ENDPOINT") else ""
    names = (text(f"OTEL_{signal.upper()}_EXPORTER").lower() or default).split(",")
    listed = dict.fromkeys(name.strip() for name in names)
    return [] if sdk_disabled() else [name for name in listed if name not in ("", "none")]


def has_backend() -> bool:
    return any(map(exporter_names, SIGNALS))
