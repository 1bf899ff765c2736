"""What `otelhooks doctor` looks at. Each finding is a name, a status and a detail."""

import os
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from otelhooks import settings
from otelhooks.cli.integration_checks import Row, import_problem, integration_rows, module_of
from otelhooks.loading.loader import loader
from otelhooks.telemetry.export import from_environment
from otelhooks.telemetry.export.sender import Sender


def findings(chosen: settings.Settings, no_import: bool) -> dict[str, list[Row]]:
    loader.switch_on(chosen, load_plugins=not no_import)
    return {
        "Settings": list(_settings(chosen)),
        "Integrations": list(integration_rows(no_import)),
        "Rules and plugins": list(_rules(chosen, no_import)),
        "Backend": [_signal(signal) for signal in from_environment.SIGNALS],
    }


def _settings(chosen: settings.Settings) -> Iterator[Row]:
    for name in settings.PARSERS:
        value = getattr(chosen, name)
        if isinstance(value, tuple):
            # Of a plugin, only its name: its configuration may hold secrets.
            items = (v[0] if name == "plugins" else getattr(v, "target", v) for v in value)
            value = ", ".join(map(str, items))
        shown = f"{value:g}" if isinstance(value, float) else str(value or "-")
        yield name, shown, chosen.origins.get(name, "default")


def _rules(chosen: settings.Settings, no_import: bool) -> Iterator[Row]:
    for patch in loader.rules.values():
        why = None if no_import or patch.status != "pending" else import_problem(module_of(patch))
        failed = why is not None and patch.status == "pending"
        yield (
            patch.target,
            "missing" if failed else patch.status,
            (failed and why) or patch.reason or "",
        )
    for name, _ in chosen.plugins:
        why = loader.plugins.get(name)
        yield name, "pending" if no_import else "missing" if why else "applied", why or ""


def _signal(signal: str) -> Row:
    entries = from_environment.exporter_entry_points(signal)
    otlp = next((entry for entry in entries if entry.name.startswith("otlp_proto")), None)
    if otlp is None:
        named = ", ".join(entry.name for entry in entries)
        return signal, "not checked" if named else "off", named or "no endpoint is set"
    os.environ.setdefault("OTEL_EXPORTER_OTLP_TIMEOUT", "2")
    sender = Sender(otlp.load())
    address = urlsplit("//" + from_environment.endpoint(signal).rpartition("//")[2]).netloc
    where = f"{address.rpartition('@')[2] or 'localhost'} over {otlp.name.rpartition('_')[2]}"
    if sender.send(_nothing(signal)):
        return signal, "accepted", where
    status = "failed" if signal == "traces" else "refused"
    return signal, status, f"{where}: {sender.complaint}"


def _nothing(signal: str) -> Any:
    from opentelemetry.sdk.metrics.export import MetricsData

    return MetricsData([]) if signal == "metrics" else []
