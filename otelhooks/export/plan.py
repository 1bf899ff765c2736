"""What we are to export and how, whether the variables or a configuration file say so."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from otelhooks.export.otlp.endpoint import Endpoint


class Scraped(NamedTuple):
    """A metric reader that a backend pulls from."""

    make: Callable[[], Any]


Exporter = Endpoint | Scraped | Callable[[], Any]
"""Where our own OTLP client is to send; a reader; or a function that loads an exporter's class."""


class Plan(NamedTuple):
    """All but `exporters` is empty unless it comes from a file. Each mapping is by signal."""

    exporters: Mapping[str, Mapping[str, Exporter]]
    """The exporters, by name."""
    variables: Mapping[tuple[str, str], Mapping[str, str]] = {}
    """For each signal and name, the variables that stand for that exporter's settings."""
    options: Mapping[str, dict[str, Any]] = {}
    """The provider's arguments, such as its sampler or its views."""
    resources: tuple[Any, Any] | None = None
    """The resource, and the part of it that the user wrote out."""
