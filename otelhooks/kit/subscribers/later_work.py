"""Timing a subscriber until the work that it has handed back, such as a `Deferred`, is done."""

from collections.abc import Callable
from typing import Any

from otelhooks.core.faults import contained
from otelhooks.core.subscriptions import is_async
from otelhooks.kit.subscribers.stand_ins import stand_in_for
from otelhooks.kit.subscribers.timer import TimedCall
from otelhooks.patching.proxies import StandIn, wrapper_of

__tracebackhide__ = True  # Hides these frames from pytest's tracebacks.

Later = Callable[[Any, Callable[[Any, BaseException | None], None]], bool]
"""Gets a subscriber's result and `end`. If the result stands for work that goes on, it arranges
for `end(value, error)` to be called when that is done, and returns True."""


def until_done(timed: StandIn, later: Later) -> StandIn:
    """A stand-in like `timed`, whose call lasts for as long as `later` says."""
    timer, function = wrapper_of(timed).__self__, timed.__wrapped__

    def run(wrapped: Any, _: object, args: Any, kwargs: Any) -> Any:
        call = _LastingCall(timer, args, kwargs)
        call.later = later
        return call.run(wrapped)

    return stand_in_for(function, run, is_async(function))


class _LastingCall(TimedCall):
    later: Later

    def follow(self, result: Any) -> Any:
        if result is None or not contained(self.later)(result, self.end):
            return super().follow(result)
        # Its span must not stay the current one, but its clock runs on.
        self._suspend(None)
        self.resume()
        return result
