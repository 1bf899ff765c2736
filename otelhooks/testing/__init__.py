"""For your own tests: `capture` for hooks, and the contract suites for integrations."""

from collections.abc import Iterator
from importlib import import_module
from typing import TYPE_CHECKING, Any

from otelhooks.core import probes
from otelhooks.core.blocks import contextmanager
from otelhooks.core.events import require
from otelhooks.core.registry import HookRegistry, default

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import ReadableSpan

    from otelhooks.testing.contracts.agents import AgentContract
    from otelhooks.testing.contracts.events import EventSystemContract

__all__ = ["AgentContract", "Captured", "EventSystemContract", "capture"]

_CONTRACT_MODULES = {"AgentContract": "agents", "EventSystemContract": "events"}


def __getattr__(name: str) -> object:
    """Import a contract on first use, since it needs pytest."""
    if name not in _CONTRACT_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.contracts.{_CONTRACT_MODULES[name]}"), name)


class Captured:
    """What has happened so far inside `capture`.

    Attributes:
        events (list[Any]): A copy of each event's payload, from every registry, in order.
        spans (list[ReadableSpan]): The spans that have ended, with content captured.
        errors (list[BaseException]): What subscribers raised. Empty it if you expected that.
        registry (HookRegistry): The default registry.
    """

    def __init__(self) -> None:
        self.registry: HookRegistry = default
        self.events: list[Any] = []
        self.spans: list[ReadableSpan] = []
        self.errors: list[BaseException] = []

    def named(self, event: str) -> list[Any]:
        """Return the payloads of one event. Any of its spellings will do."""
        name = require(event)
        return [payload for payload in self.events if payload.event_name == name]


def raise_subscriber_errors(captured: Captured) -> None:
    """Raise what subscribers have raised so far, and empty the list so that it is raised once."""
    errors = list(captured.errors)
    captured.errors.clear()
    if errors:
        raise errors[0] if len(errors) == 1 else BaseExceptionGroup("Subscribers failed", errors)


@contextmanager
def capture(*, keep_hooks: bool = False) -> Iterator[Captured]:
    """Isolate a test's hooks, and collect its events and spans. Use it in a `with` statement.

    Inside the block the default registry is empty, and nothing is exported. Afterwards the registry
    and telemetry are as they were, and any error that a subscriber raised is raised again. With
    pytest, the `otelhooks_capture` fixture does the same.

    Args:
        keep_hooks: Start from a copy of the default registry, not from an empty one.
    """
    from otelhooks.loading import on_first_use  # noqa: F401  For its effect.
    from otelhooks.loading.loader import loader
    from otelhooks.patching.off_switch import off_switch
    from otelhooks.testing.probe import CapturingProbe

    off_switch.ignore()
    loader.switch_on()
    captured, previous = Captured(), probes.active
    with default.table.borrowed(keep_hooks):
        probes.active = CapturingProbe(captured.events, captured.spans, captured.errors)
        try:
            yield captured
        finally:
            probes.active = previous
    raise_subscriber_errors(captured)
