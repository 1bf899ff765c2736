"""Starts telemetry again and again, with a signal at each line of the start-up in turn."""

import signal
import sys
from pathlib import Path

import otelhooks
from otelhooks import wiring
from tests.support.interrupting import _signal_at, raise_alarm

RAISES = sys.argv[1] == "raises"


def fire(*_):
    otelhooks.fire_hook("a.from_handler")


signal.signal(signal.SIGUSR1, raise_alarm if RAISES else fire)
for nth in range(250):  # After those, the lines are a loop over instruments.
    wiring.start({"out": f"out/{nth}", "events": "span"}, strict=False)
    line, alarm = _signal_at(nth, wiring._session()._begin)
    if line is None:
        break
    print(line)
    otelhooks.fire_hook("a.later")
    assert otelhooks.shutdown(), line
    recorded = "".join(file.read_text() for file in Path(f"out/{nth}").iterdir())
    found = [recorded.count(f'"otelhooks.a.{name}"') for name in ("later", "from_handler")]
    assert (alarm is not None, found) == (RAISES, [1, int(not RAISES)]), (line, alarm, found)
