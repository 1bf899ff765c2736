"""Changing the current span, and nothing else that the application keeps in its context."""

from collections.abc import Callable
from contextvars import Token
from typing import Any

from opentelemetry import context, trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from otelhooks.core.interrupts import let_through
from otelhooks.core.probes import Carrier
from otelhooks.runtime.sdk.spans import context_while

# Both ends are ours, so what OTEL_PROPAGATORS says of the application's requests does not apply.
_W3C = TraceContextTextMapPropagator()


def inject() -> Carrier:
    carrier: dict[str, str] = {}
    _W3C.inject(carrier)
    return carrier


def extract(carrier: Carrier) -> context.Context:
    return _W3C.extract(carrier, context.Context())


def detach(token: Any) -> None:
    """Undo an `attach`. The API's own `detach` swallows all exceptions, and so a time-out too."""
    if type(token) is not Token:
        context.detach(token)
        return
    try:
        token.var.reset(token)
    except (RuntimeError, ValueError) as error:  # It is undone already, or in another context.
        let_through(error)


class Below:
    """Makes `span` the current span inside a `with` block."""

    def __init__(self, span: trace.Span) -> None:
        self._span = span

    def __enter__(self) -> None:
        self._token = context.attach(trace.set_span_in_context(self._span))

    def __exit__(self, *_: object) -> None:
        detach(self._token)


def below_while(span: trace.Span, holds: Callable[[], bool]) -> Callable[[bool], bool]:
    """`span` is current from here on, whenever `holds()`. Returns `undo(force)`."""
    conditional = context_while(span, holds)
    token = context.attach(conditional)

    def undo(force: bool) -> bool:
        if force or context.get_current() is conditional:
            detach(token)
            return True
        return False

    return undo
