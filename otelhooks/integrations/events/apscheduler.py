"""APScheduler's listeners. They are part of the integration for its jobs."""

import sys
from enum import Enum
from functools import cache
from typing import Any

from otelhooks.kit import Receivers


@cache
def _event(code: int) -> Enum | int:
    """`EVENT_JOB_EXECUTED` is "job_executed". An enum's name is never taken to be private."""
    constants = vars(sys.modules["apscheduler.events"]).items()
    codes = {name.removeprefix("EVENT_"): v for name, v in constants if name.startswith("EVENT_")}
    events: Any = Enum("Event", codes)  # type: ignore[misc]
    return next((each for each in events if each.value == code), code)


SEAMS = [
    Receivers(
        "apscheduler.schedulers.base:BaseScheduler",
        kept_in="_listeners",
        called_by="_dispatch_event",
        event=lambda event: _event(event.code),
        when="self._listeners",
    )
]
