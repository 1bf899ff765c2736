"""pyee's emitters, of every kind."""

from typing import Any

from otelhooks.kit import Integration, Overlay, Subscribers, timing_seams

# `once` wraps the user's function in a closure, as `f`.
_emitters = Subscribers("pyee", built_in=["pyee"], held_as=["f"])


def _call_handlers(original: Any) -> Any:
    """Swap in the stand-ins at `_emit_run`, from here, since that method isn't told the event."""

    def call_handlers(self: Any, event: Any, args: Any, kwargs: Any) -> Any:
        # A program's own `_emit_run` gets the real handlers.
        if event not in self._events or _emitters.times(self._emit_run):
            return original(self, event, args, kwargs)
        counted = _emitters.counted("emit" if _emitters.is_private(event) else event)

        def emit_run(handler: Any, args: Any, kwargs: Any) -> Any:
            return self._emit_run(_emitters.timed_quickly(counted, handler), args, kwargs)

        return original(Overlay(self, _emit_run=emit_run), event, args, kwargs)

    return call_handlers


_SEAMS = timing_seams("pyee.base:EventEmitter", _call_handlers=_call_handlers)

INTEGRATION = Integration("pyee", ["pyee"], _SEAMS, {"pyee": ">=13,<17"})
