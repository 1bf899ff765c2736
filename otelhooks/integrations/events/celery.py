"""Celery's signals. They are part of the integration for its jobs."""

from typing import Any

from otelhooks.kit import EventSystem, signal_name, timing_seams, without_stand_ins

# `connect(retry=True)` wraps the user's function in a closure, as `retry_fun`.
_signals = EventSystem("celery", built_in=["celery"], held_as=["retry_fun"])


def _live_receivers(original: Any) -> Any:
    def live_receivers(self: Any, sender: Any) -> Any:
        event = _signals.event(self.name or signal_name(self, sender))
        return list(map(event.timed, original(self, sender)))

    return live_receivers


def _send(original: Any) -> Any:
    def send(self: Any, sender: Any, **named: Any) -> Any:
        return without_stand_ins(original(self, sender, **named))

    return send


SEAMS = timing_seams(
    "celery.utils.dispatch.signal:Signal",
    _live_receivers=_live_receivers,
    send=_send,
    send_robust=_send,
)
