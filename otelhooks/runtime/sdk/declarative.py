"""What the SDK makes of a configuration file, short of setting up its own providers.

Its `configure_sdk` would set the global providers, which the application then couldn't. They would
also start threads, and neither screen a library's spans nor count a loss.
"""

import importlib
import logging
import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from otelhooks.core.blocks import Steps, block
from otelhooks.runtime.sdk.guard import with_globals

PACKAGE = "opentelemetry.configuration"
_KINDS = {"traces": "tracer", "logs": "logger", "metrics": "meter"}
_EXPORTERS = {"traces": "span", "logs": "log_record", "metrics": "push_metric"}
_DEFAULT_HEADERS = {"traceparent", "tracestate", "baggage"}


def load(path: str) -> Any:
    """The file, checked against the schema. Raises if it is wrong."""
    package = importlib.import_module(PACKAGE)
    with _silenced(f"{PACKAGE}.file._loader"):  # It logs each error too, with a traceback.
        return package.load_config_file(path)


def stages(config: Any, signal: str) -> list[Any]:
    """The signal's processors, or its readers."""
    section = _section(config, signal)
    return list(getattr(section, "readers" if signal == "metrics" else "processors", ()))


def resources(config: Any) -> tuple[Any, Any]:
    """The resource, with and without what its detectors find."""
    create, given = importlib.import_module(f"{PACKAGE}._resource").create_resource, config.resource
    return create(given), create(given and replace(given, detection_development=None))


def provider_options(config: Any, signal: str) -> dict[str, Any]:
    """The arguments that the SDK would give the provider, such as its sampler, limits and views."""
    if (given := _section(config, signal)) is None:
        return {}
    kind = _KINDS[signal]
    # With `dict` in place of the provider's class, the function returns those arguments.
    names = vars(_module(signal)) | {f"{kind.title()}Provider": dict}
    create = with_globals(names[f"create_{kind}_provider"], names)
    options: dict[str, Any] = (
        create(replace(given, readers=[]))
        if signal == "metrics"
        else create(replace(given, processors=[]), None, config.attribute_limits)
    )
    return {k: v for k, v in options.items() if k not in ("resource", "metric_readers")}


def exporter_maker(signal: str, exporter: Any) -> Callable[[], Any]:
    return partial(getattr(_module(signal), f"_create_{_EXPORTERS[signal]}_exporter"), exporter)


def reader_maker(reader: Any) -> Callable[[], Any]:
    return partial(_module("metrics")._create_metric_reader, reader)


def set_propagator(config: Any) -> None:
    """Use the file's propagators, unless the application has chosen others."""
    if config.propagator is None:
        return
    from opentelemetry import propagate

    in_use = propagate.get_global_textmap()
    if in_use.fields == _DEFAULT_HEADERS or os.environ.get("OTEL_PROPAGATORS"):
        importlib.import_module(f"{PACKAGE}._propagator").configure_propagator(config.propagator)


def _section(config: Any, signal: str) -> Any:
    return getattr(config, f"{_KINDS[signal]}_provider")


def _module(signal: str) -> Any:
    return importlib.import_module(f"{PACKAGE}._{_KINDS[signal]}_provider")


@block
def _silenced(name: str) -> Steps[None]:
    def is_mild(record: logging.LogRecord) -> bool:
        return record.levelno < logging.ERROR

    logging.getLogger(name).addFilter(is_mild)
    yield
    logging.getLogger(name).removeFilter(is_mild)
