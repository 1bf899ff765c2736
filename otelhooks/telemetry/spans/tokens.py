"""The calls of a library's subscriber that runs for each token of a stream."""

from asyncio import _get_running_loop
from collections.abc import Callable
from threading import get_ident
from time import perf_counter
from typing import Any

from otelhooks.core.emission import Emission
from otelhooks.core.faults import contained
from otelhooks.core.subscriptions import Subscriber
from otelhooks.telemetry.spans.library_subscribers import LibrarySubscriberCall
from otelhooks.telemetry.spans.subscribers import CallTiming


def token_runner(
    shared: CallTiming, emission: Emission, subscriber: Subscriber, conclude: Callable[..., Any]
) -> Callable[..., Any]:
    """See `Probe.token_runner`.

    A token of which there is nothing to say goes through neither `start` nor `end`, as each Python
    call adds about 1% to a stream's cost.
    """
    watcher, slow_seconds = shared.watcher, shared.slow_seconds
    record = shared.metrics.calls.recorder(subscriber, emission.name, "allow")
    mode = shared.modes[emission.policy.is_frequent]
    has_spans = mode == "all"

    class Call(LibrarySubscriberCall):
        _shared, _emission, _subscriber, _mode, _span = shared, emission, subscriber, mode, None

        @staticmethod
        def run(function: Any, /, *args: Any, **kwargs: Any) -> Any:
            call = Call()
            call._thread = get_ident()
            call._loop = _get_running_loop()
            call.started = perf_counter()
            try:
                try:
                    watcher.running.add(call)
                    if has_spans or watcher.is_idle or shared.live_calls:
                        contained(call.start)(shared, emission, subscriber)
                    result = function(*args, **kwargs)
                except BaseException as error:
                    conclude(call, args, kwargs, None, error)
                    raise
                if result is not None:
                    return conclude(call, args, kwargs, result, None)
                if call._span or (seconds := perf_counter() - call.started) >= slow_seconds:
                    return call.end("allow")
                watcher.running.discard(call)
                try:
                    call._has_ended = True
                    record(seconds)
                except BaseException as fault:
                    call._give_up(fault)
                return None
            except BaseException:  # An interrupt may have landed in our own lines.
                call.end("cancelled")
                raise

    return Call.run
