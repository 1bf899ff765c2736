"""APScheduler's listeners. They are part of the integration for its jobs."""

import sys
from functools import cache
from typing import Any

from otelhooks.kit import EventSystem, Overlay, timing_seams

_listeners = EventSystem("apscheduler", built_in=["apscheduler"])


def _dispatch_event(original: Any) -> Any:
    def dispatch_event(self: Any, event: Any) -> Any:
        if not (listeners := list(self._listeners)):
            return original(self, event)
        timed = _listeners.event(_name_of(event.code)).timed
        return original(Overlay(self, _listeners=[(timed(f), m) for f, m in listeners]), event)

    return dispatch_event


@cache
def _name_of(code: int) -> str:
    """`EVENT_JOB_EXECUTED` is "job_executed"."""
    constants = vars(sys.modules["apscheduler.events"]).items()
    names = (name for name, value in constants if name.startswith("EVENT_") and value == code)
    return next(names, str(code)).removeprefix("EVENT_").lower()


SEAMS = timing_seams("apscheduler.schedulers.base:BaseScheduler", _dispatch_event=_dispatch_event)
