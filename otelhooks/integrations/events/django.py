"""Django's signals, and its `on_commit` callbacks.

They are code and no `Receivers`, since every model's every save sends them, and they must be quick.
"""

import sys
from dataclasses import replace
from typing import Any

from otelhooks.integrations.events.queries import DJANGO_QUERIES
from otelhooks.integrations.web import django as middleware
from otelhooks.kit import (
    Integration,
    Subscribers,
    called_from,
    signal_name,
    timing_seams,
    without_stand_ins,
)

_DISPATCHER = "django.dispatch.dispatcher"
_NONE_FOUND: Any = (([], []), [])

_signals = Subscribers("django", built_in=["django"])
# No `built_in`: a callback such as `model.save` is Django's code, but the program registered it.
_commits = Subscribers("django")


def _live_receivers(original: Any) -> Any:
    """All four `send` methods get their receivers from here, so we wrap the receivers here."""
    timed = _signals.timed_quickly
    djangos_log = vars(sys.modules[_DISPATCHER].Signal).get("_log_robust_failure")

    def live_receivers(self: Any, sender: Any) -> Any:
        found = original(self, sender)
        if found in _NONE_FOUND or not called_from(_DISPATCHER):
            return found  # A subclass that asks gets the real receivers.
        event = _signals.counted(signal_name(self, sender))
        if type(found) is list:  # Before Django 5, which has no async receivers.
            return [timed(event, each) for each in found]
        log = type(self)._log_robust_failure
        if log is not djangos_log and _signals.times(log):
            return found  # A subclass's override is given the receiver, so that must be real.
        plain, awaited = found
        # Async receivers run side by side in one context, where each would see another's span.
        awaited = awaited and [_signals.timed(event, f, nests=len(awaited) == 1) for f in awaited]
        stand_ins = []
        for each in plain:  # Quicker than a comprehension, for so few.
            stand_ins.append(timed(event, each))
        return stand_ins, awaited

    return live_receivers


def _send(original: Any) -> Any:
    dispatcher = vars(sys.modules[_DISPATCHER])
    nobody, is_djangos_own = dispatcher["NO_RECEIVERS"], original.__globals__ is dispatcher

    def send(self: Any, sender: Any, **named: Any) -> Any:
        # Django's own short cut, so that a signal with no receivers costs what it did.
        if is_djangos_own and (
            not self.receivers or self.sender_receivers_cache.get(sender) is nobody
        ):
            return []
        return without_stand_ins(original(self, sender, **named))

    return send


def _asend(original: Any) -> Any:
    async def asend(self: Any, sender: Any, **named: Any) -> Any:
        return without_stand_ins(await original(self, sender, **named))

    return asend


def _on_commit(original: Any) -> Any:
    """Outside a transaction the callback runs at once. Inside one, Django keeps it as it is."""

    def on_commit(self: Any, func: Any, *args: Any, **kwargs: Any) -> Any:
        return original(self, func if self.in_atomic_block else _timed(func), *args, **kwargs)

    return on_commit


def _run_commit_hooks(original: Any) -> Any:
    def run_and_clear_commit_hooks(self: Any) -> Any:
        if not self.in_atomic_block:
            self.run_on_commit = [(ids, _timed(f), *how) for ids, f, *how in self.run_on_commit]
        return original(self)

    return run_and_clear_commit_hooks


def _timed(callback: Any) -> Any:
    return _commits.timed_quickly(_commits.counted("on_commit"), callback)


_SIGNAL = f"{_DISPATCHER}:Signal"
_SEAMS = [
    *timing_seams(_SIGNAL, _live_receivers=_live_receivers, send=_send, send_robust=_send),
    *(replace(s, optional=True) for s in timing_seams(_SIGNAL, asend=_asend, asend_robust=_asend)),
    *timing_seams(
        "django.db.backends.base.base:BaseDatabaseWrapper",
        on_commit=_on_commit,
        run_and_clear_commit_hooks=_run_commit_hooks,
    ),
    *middleware.SEAMS,
    *DJANGO_QUERIES,
]

INTEGRATION = Integration("django", ["django.dispatch"], _SEAMS, {"django": ">=4.2,<6.2"})
