"""Sending a signal at each line of our code in turn, as a piece of work goes through it.

Real signals land on fewer lines than these, and on those only by chance.
"""

import itertools
import os
import signal
import sys

import otelhooks
from otelhooks.core import probes

_OURS = os.path.dirname(otelhooks.__file__) + os.sep


class Alarm(TimeoutError, ValueError, TypeError, RuntimeError, LookupError):
    """What a handler raises. It is of many kinds, so that a narrow `except` would catch it too."""


def raise_alarm(number, frame):
    raise Alarm("time is up")


class Drops(list):
    """The reason of each drop from now on. Reading the metric at each line would be slow."""

    def __init__(self):
        count = probes.active.lost
        probes.active.lost = lambda *drop: (self.append(drop[1]), count(*drop))


def at_each_line(work, handler, once=False, within=("",)):
    """Run `work` again and again, with `handler` called at one line of ours each time.

    Yields that line as "file:number", and the `Alarm` that came out of `work`, or None. Run `work`
    once beforehand, so that each run takes the same way. With `once`, a line that a run passes many
    times gets the signal only the first time. `within` limits the lines to some of our folders.
    """
    done = set() if once else None
    paths = tuple(_OURS + path for path in within)
    previous = signal.signal(signal.SIGUSR1, handler)
    try:
        for nth in itertools.count():
            line, alarm = _signal_at(0 if once else nth, work, done, paths)
            if line is None:
                assert nth > 0, "the work never entered our code"
                return
            yield line, alarm
    finally:
        signal.signal(signal.SIGUSR1, previous)


def _signal_at(nth, work, done, paths):
    line, passed = None, itertools.count()

    def trace(frame, event, _):
        nonlocal line
        file = frame.f_code.co_filename
        if line is not None or not file.startswith(paths):
            return None
        place = (file, frame.f_lineno)
        if event == "line" and place not in (done or ()) and next(passed) == nth:
            if done is not None:
                done.add(place)
            line = f"{file.removeprefix(_OURS)}:{frame.f_lineno}"
            signal.raise_signal(signal.SIGUSR1)  # The handler runs before this returns.
        return trace

    sys.settrace(trace)
    try:
        work()
    except Alarm as alarm:
        return line, alarm
    finally:
        sys.settrace(None)
    return line, None
