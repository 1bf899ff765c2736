"""What `otelhooks doctor` looks at. Each finding is a name, a status and a detail."""

import contextlib
import os
from collections.abc import Iterator
from importlib import import_module, metadata
from importlib.util import find_spec
from typing import Any
from urllib.parse import urlsplit

from otelhooks import settings
from otelhooks.loading import loader
from otelhooks.patching.engine import Patch
from otelhooks.telemetry.export import from_environment

Row = tuple[str, str, str]


def findings(chosen: settings.Settings, no_import: bool) -> dict[str, list[Row]]:
    loader.switch_on(chosen, load_plugins=not no_import)
    return {
        "Settings": list(_settings(chosen)),
        "Integrations": [_library(name, chosen, no_import) for name in loader.LIBRARIES],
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


def _library(name: str, chosen: settings.Settings, no_import: bool) -> Row:
    present = [package for package in loader.LIBRARIES[name] if find_spec(package)]
    if chosen.disables(name):
        return name, "disabled", "by the settings"
    if not present:
        return name, "pending", "not installed"
    versions = ", ".join(map(_version, present))
    if no_import:
        return name, "pending", f"{versions}; not imported"
    problems = [why for package in present if (why := _import(package))]
    patches = loader.installed.get(name, [])
    for module in dict.fromkeys(map(_module, patches)):
        if module.partition(".")[0] in present and (why := _import(module)):
            versions += f"; {why}"
    problems += [f"{p.target}: {p.reason}" for p in patches if p.status == "missing"]
    return (name, "missing", "; ".join(problems)) if problems else (name, "applied", versions)


def _rules(chosen: settings.Settings, no_import: bool) -> Iterator[Row]:
    for patch in loader.ruled.values():
        why = None if no_import or patch.status != "pending" else _import(_module(patch))
        failed = why is not None and patch.status == "pending"
        yield (
            patch.target,
            "missing" if failed else patch.status,
            (failed and why) or patch.reason or "",
        )
    for name, _ in chosen.plugins:
        why = loader.plugins_loaded.get(name)
        yield name, "pending" if no_import else "missing" if why else "applied", why or ""


def _signal(signal: str) -> Row:
    entries = from_environment.exporter_entry_points(signal)
    otlp = next((entry for entry in entries if entry.name.startswith("otlp_proto")), None)
    if otlp is None:
        named = ", ".join(entry.name for entry in entries)
        return signal, "not checked" if named else "off", named or "no endpoint is set"
    os.environ.setdefault("OTEL_EXPORTER_OTLP_TIMEOUT", "2")
    sender = from_environment.Sender(otlp.load())
    address = urlsplit("//" + from_environment.endpoint(signal).rpartition("//")[2]).netloc
    where = f"{address.rpartition('@')[2] or 'localhost'} over {otlp.name.rpartition('_')[2]}"
    if sender.send(_nothing(signal)):
        return signal, "accepted", where
    status = "failed" if signal == "traces" else "refused"
    return signal, status, f"{where}: {sender.complaint}"


def _nothing(signal: str) -> Any:
    from opentelemetry.sdk.metrics.export import MetricsData

    return MetricsData([]) if signal == "metrics" else []


def _module(patch: Patch) -> str:
    return patch.target.partition(":")[0]


def _import(module: str) -> str | None:
    """Why it can't be imported."""
    try:
        import_module(module)
    except (Exception, SystemExit) as error:
        return f"importing {module} raised {error!r}"
    return None


def _version(package: str) -> str:
    for distribution in (package, {"hermes_cli": "hermes-agent"}.get(package, package)):
        with contextlib.suppress(metadata.PackageNotFoundError):
            return f"{distribution} {metadata.version(distribution)}"
    return package
