"""Django's signals, and its `on_commit` callbacks."""

import sys
from dataclasses import replace
from typing import Any

from otelhooks.kit import (
    EventSystem,
    Integration,
    called_from,
    signal_name,
    timing_seams,
    without_stand_ins,
)

_DISPATCHER = "django.dispatch.dispatcher"

_signals = EventSystem("django", built_in=["django"])
# No `built_in`: a callback such as `model.save` is Django's code, but the program registered it.
_commits = EventSystem("django")


def _live_receivers(original: Any) -> Any:
    """Each of the four ways to send calls what this returns. A subclass gets the real receivers."""

    def live_receivers(self: Any, sender: Any) -> Any:
        found = original(self, sender)
        if found in ([], ([], [])) or not called_from(_DISPATCHER):
            return found
        timed = _signals.event(signal_name(self, sender)).timed
        if type(found) is list:  # Before Django 5, which has no async receivers.
            return [timed(each) for each in found]
        if _signals.times(self._log_robust_failure):  # An override, which is given the receiver.
            return found
        plain, awaited = found
        # Async receivers run side by side in one context, where each would see another's span.
        awaited = awaited and [timed(each, nests=len(awaited) == 1) for each in awaited]
        return [timed(each) for each in plain], awaited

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
    return _commits.event("on_commit").timed(callback)


_SIGNAL = f"{_DISPATCHER}:Signal"
_SEAMS = [
    *timing_seams(_SIGNAL, _live_receivers=_live_receivers, send=_send, send_robust=_send),
    *(replace(s, optional=True) for s in timing_seams(_SIGNAL, asend=_asend, asend_robust=_asend)),
    *timing_seams(
        "django.db.backends.base.base:BaseDatabaseWrapper",
        on_commit=_on_commit,
        run_and_clear_commit_hooks=_run_commit_hooks,
    ),
]

INTEGRATION = Integration("django", ["django.dispatch"], _SEAMS, {"django": ">=4.2,<6.2"})
