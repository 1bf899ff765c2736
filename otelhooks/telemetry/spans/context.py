"""Changing the current span, and nothing else that the application keeps in its context."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from opentelemetry import context, trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from otelhooks.core.probes import Carrier

# Both ends are ours, so what OTEL_PROPAGATORS says of the application's requests does not apply.
_W3C = TraceContextTextMapPropagator()


def inject() -> Carrier:
    carrier: dict[str, str] = {}
    _W3C.inject(carrier)
    return carrier


def extract(carrier: Carrier) -> context.Context:
    return _W3C.extract(carrier, context.Context())


@contextmanager
def below(span: trace.Span) -> Iterator[None]:
    token = context.attach(trace.set_span_in_context(span))
    try:
        yield
    finally:
        context.detach(token)


def below_while(span: trace.Span, holds: Callable[[], bool]) -> Callable[[bool], bool]:
    """`span` is current from here on, whenever `holds()`. Returns `undo(force)`."""
    lent = _Lent(trace.set_span_in_context(span))
    lent.holds, lent.otherwise = holds, context.get_current().copy()
    token = context.attach(lent)

    def undo(force: bool) -> bool:
        if force or context.get_current() is lent:
            context.detach(token)
            return True
        return False

    return undo


class _Lent(context.Context):
    """The API reads a context only through these two methods."""

    holds: Callable[[], bool]
    otherwise: dict[str, object]

    def get(self, key: str, default: Any = None, /) -> Any:
        return super().get(key, default) if self.holds() else self.otherwise.get(key, default)

    def copy(self) -> dict[str, object]:
        return super().copy() if self.holds() else self.otherwise.copy()
