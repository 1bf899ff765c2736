"""Timing hooks that a library calls as `getattr(holder, event)(*args, **kwargs)`.

Some run for each token of a stream. There each further Python call adds about 1% to the stream's
cost, so those hooks get a path with as few calls as we can manage.
"""

from collections.abc import Callable, Collection
from types import MethodType
from typing import Any

from otelhooks.core import probes
from otelhooks.core.probes import LibrarySubscriberCall, Probe
from otelhooks.patching.buses.by_identity import ByIdentity
from otelhooks.patching.buses.subscribers import Call, Timing

Caller = Callable[[Any, Any, Any], Any]
"""Called as `caller(function, args, kwargs)`."""


def hook_caller(
    timed: Callable[[str, Any], Any],
    frequent: Collection[str],
    quick_timing: Callable[[str, Any], Timing | None],
) -> Callable[[Any, str, Any, Any], Any]:
    """What the library calls instead. A hook with no `quick_timing` goes through `timed`."""
    known: dict[str, ByIdentity[Caller]] = {event: ByIdentity() for event in frequent}

    def caller_for(event: str, function: Any) -> Caller:
        if (timing := quick_timing(event, function)) is not None:
            return _with_a_reused_timer(timing)
        return lambda function, args, kwargs: timed(event, function)(*args, **kwargs)

    def call_hook(holder: Any, event: str, args: Any, kwargs: Any) -> Any:
        function = getattr(holder, event)
        if (callers := known.get(event)) is None:
            return timed(event, function)(*args, **kwargs)
        key = function.__func__ if type(function) is MethodType else function
        caller = callers.get(id(key)) or callers.remember(key, caller_for(event, function))
        return caller(function, args, kwargs)

    return call_hook


def _with_a_reused_timer(timing: Timing) -> Caller:
    spare: dict[Probe | None, LibrarySubscriberCall] = {}

    def call(function: Any, args: Any, kwargs: Any) -> Any:
        probe = probes.active
        timer = spare.pop(probe, None)  # So that no other thread uses it meanwhile.
        if timer is None or not timer.again():
            timer = timing.start()
        try:
            result = function(*args, **kwargs)
        except BaseException as error:
            Call(timing, timer, args, kwargs).end(None, error)
            raise
        if result is not None or timer is None:
            return Call(timing, timer, args, kwargs).follow(result)
        timer.returned()
        spare[probe] = timer
        return None

    return call
