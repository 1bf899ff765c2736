"""Celery's signals. They are part of the integration for its jobs."""

from typing import Any

from otelhooks.kit import EventSystem, called_from, signal_name, timing_seams, without_stand_ins

_MODULE = "celery.utils.dispatch.signal"

# `connect(retry=True)` wraps the user's function in a closure, as `retry_fun`.
_signals = EventSystem("celery", built_in=["celery"], held_as=["retry_fun"])


def _live_receivers(original: Any) -> Any:
    def live_receivers(self: Any, sender: Any) -> Any:
        found = original(self, sender)
        if not called_from(_MODULE):  # A subclass gets the real receivers.
            return found
        if not (name := self.name) or _signals.is_private(name):
            name = signal_name(self, sender)
        return list(map(_signals.event(name).timed, found))

    return live_receivers


def _send(original: Any) -> Any:
    def send(self: Any, sender: Any, **named: Any) -> Any:
        return without_stand_ins(original(self, sender, **named))

    return send


SEAMS = timing_seams(
    f"{_MODULE}:Signal",
    _live_receivers=_live_receivers,
    send=_send,
    send_robust=_send,
)
