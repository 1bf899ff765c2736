"""pyee's emitters, of every kind."""

from typing import Any

from otelhooks.kit import EventSystem, Integration, Overlay, timing_seams

_emitters = EventSystem("pyee", built_in=["pyee"], held_as=["f"])  # As `once` holds it.


def _call_handlers(original: Any) -> Any:
    """Only this knows the event, and only the emitter's `_emit_run` knows how to run a handler."""

    def call_handlers(self: Any, event: Any, args: Any, kwargs: Any) -> Any:
        if event not in self._events:
            return original(self, event, args, kwargs)
        timed = _emitters.event(event).timed

        def emit_run(handler: Any, args: Any, kwargs: Any) -> Any:
            return self._emit_run(timed(handler), args, kwargs)

        return original(Overlay(self, _emit_run=emit_run), event, args, kwargs)

    return call_handlers


_SEAMS = timing_seams("pyee.base:EventEmitter", _call_handlers=_call_handlers)

INTEGRATION = Integration("pyee", ["pyee"], _SEAMS, {"pyee": ">=13,<17"})
