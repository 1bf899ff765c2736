"""What `otelhooks doctor` looks at. Each finding is a name, a status and a detail."""

from collections.abc import Iterator, Mapping
from typing import Any

from otelhooks import settings
from otelhooks.cli.integration_checks import Row, integration_rows
from otelhooks.cli.rule_checks import rule_rows
from otelhooks.core.registry import default
from otelhooks.core.text import some
from otelhooks.export import variables
from otelhooks.export.from_file import from_file
from otelhooks.export.otlp.endpoint import Endpoint
from otelhooks.export.plan import Exporter, from_variables, otlp_sender
from otelhooks.loading.hook_modules import NotLoaded
from otelhooks.loading.loader import loader
from otelhooks.patching.off_switch import off_switch
from otelhooks.rules import Rule
from otelhooks.runtime.process import changes

_TIMEOUT = 2.0
_SWITCHED_OFF = (
    "nothing is exported, and of the patches below only those that a subscriber needs are made"
)


def findings(chosen: settings.Settings, no_import: bool) -> dict[str, list[Row]]:
    off_switch.ignore()
    loader.follow_telemetry(True)
    loader.switch_on(chosen, load_plugins=not no_import, load_hooks=False)
    return {
        "Emergency switch": [_switch()] if variables.sdk_disabled() else [],
        "Settings": list(_settings(chosen)),
        "Integrations": list(integration_rows(no_import)),
        "Rules and plugins": list(_rules(chosen, no_import)),
        "Hooks": [_hooks(each, no_import) for each in chosen.hooks],
        "Changes to the process": [_change(change, chosen) for change in changes.ALL],
        "Backend": list(_backend()),
    }


def _switch() -> Row:
    if variables.is_disabled_by_variable():
        return "OTEL_SDK_DISABLED", "true", _SWITCHED_OFF
    return variables.CONFIG_FILE, "disabled: true", _SWITCHED_OFF


def _settings(chosen: settings.Settings) -> Iterator[Row]:
    for name in settings.PARSERS:
        value = getattr(chosen, name)
        if isinstance(value, tuple):
            # Of a plugin, only its name: its configuration may hold secrets.
            items = (v[0] if name == "plugins" else _subject(v) for v in value)
            value = ", ".join(map(str, items))
        shown = f"{value:g}" if isinstance(value, float) else str(value or "-")
        yield name, shown, chosen.origins.get(name, "default")


def _subject(item: object) -> object:
    return item.subject() if isinstance(item, Rule) else item


def _rules(chosen: settings.Settings, no_import: bool) -> Iterator[Row]:
    for rule, patch in loader.rules.items():
        yield from rule_rows(rule, patch, no_import)
    for name, _ in chosen.plugins:
        why = loader.plugins.get(name)
        yield name, "pending" if no_import else "missing" if why else "applied", why or ""


def _hooks(hooks: str, no_import: bool) -> Row:
    if no_import:
        return hooks, "pending", "not imported"
    before = len(default.table.all())
    try:
        loader.load_hooks(hooks)
    except NotLoaded as why:
        return hooks, "missing", str(why).partition(f"{hooks}: ")[2]
    return hooks, "applied", some(len(default.table.all()) - before, "subscription")


def _change(change: changes.ProcessChange, chosen: settings.Settings) -> Row:
    if change.switch and chosen.disables(change.switch):
        return change.name, "disabled", "by the settings"
    return change.name, change.when, change.why + ("; shutdown leaves it" if change.stays else "")


def _backend() -> Iterator[Row]:
    if not (path := variables.config_file()) or variables.sdk_disabled():
        yield from (_signal(each, from_variables(each)) for each in variables.SIGNALS)
        return
    try:
        plan = from_file(path, variables.SIGNALS)
    except settings.SettingsError as error:
        yield variables.CONFIG_FILE, "failed", f"{path}: {error}"
        return
    yield variables.CONFIG_FILE, "applied", f"{path}; the other OTEL_* variables are ignored"
    for signal in variables.SIGNALS:
        yield _signal(signal, plan.exporters.get(signal, {}))


def _signal(signal: str, exporters: Mapping[str, Exporter]) -> Row:
    endpoint = next((each for each in exporters.values() if isinstance(each, Endpoint)), None)
    if endpoint is None:
        named = ", ".join(exporters)
        return signal, "not checked" if named else "off", named or "no endpoint is set"
    where = f"{endpoint.address} over {endpoint.protocol.removesuffix('/protobuf')}"
    is_set = variables.for_otlp(signal, "TIMEOUT")
    reply = otlp_sender(endpoint).send(_nothing(signal), endpoint.timeout if is_set else _TIMEOUT)
    if reply.status == "accepted":
        return signal, "accepted", where
    return signal, "failed" if signal == "traces" else "refused", f"{where}: {reply.said}"


def _nothing(signal: str) -> Any:
    from opentelemetry.sdk.metrics.export import MetricsData

    return MetricsData([]) if signal == "metrics" else []
