"""Timing hooks that a library calls as `getattr(holder, event)(*args, **kwargs)`.

Some run for each token of a stream. There each further Python call adds about 1% to the stream's
cost, so those hooks get a path with only two.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from types import MethodType
from typing import Any

from otelhooks.core import probes
from otelhooks.patching.buses.by_identity import ByIdentity
from otelhooks.patching.buses.subscribers import Call, Timing


@dataclass(slots=True)
class _FrequentHook:
    timing: Timing | None
    probe: probes.Probe | None = None
    streak: probes.Streak | None = None


def hook_caller(
    timed: Callable[[str, Any], Any],
    frequent: Collection[str],
    timing_of: Callable[[str, Any], Timing | None],
) -> Callable[[Any, str, Any, Any], Any]:
    """Make the function that the edited library calls in place of each hook.

    A sync hook of the user's on a `frequent` event is timed by a streak, with the timing that
    `timing_of` gives. Any other hook goes through `timed`.
    """
    known: dict[str, ByIdentity[_FrequentHook]] = {event: ByIdentity() for event in frequent}

    def call_hook(holder: Any, event: str, args: Any, kwargs: Any) -> Any:
        function = getattr(holder, event)
        if (hooks := known.get(event)) is None:
            return timed(event, function)(*args, **kwargs)
        key = function.__func__ if type(function) is MethodType else function
        hook = hooks.get(id(key)) or hooks.remember(key, _FrequentHook(timing_of(event, function)))
        timing, streak, probe = hook.timing, hook.streak, probes.active
        if timing is None or probe is None:
            return timed(event, function)(*args, **kwargs)
        if streak is None or not streak.is_free or hook.probe is not probe:
            streak = probe.streak(timing.emission, timing.subscriber)
            hook.probe, hook.streak = probe, streak
            if streak is None:
                return function(*args, **kwargs)
        streak.is_free = False
        try:
            result = streak.time(function, args, kwargs)
        except BaseException as error:
            Call(timing, streak, args, kwargs).end(None, error)
            raise
        return None if result is None else Call(timing, streak, args, kwargs).follow(result)

    return call_hook
