"""Starts telemetry again and again, with a signal at each line of the start-up in turn."""

import sys
from pathlib import Path

import otelhooks
from otelhooks import wiring
from tests.support.interrupting import at_each_line, raise_alarm

RAISES = sys.argv[1] == "raises"


def fire(*_):
    otelhooks.fire_hook("a.from_handler")


def configure(folder):
    wiring.start({"out": folder, "events": "span"}, strict=False)


configure("out/0")
lines = at_each_line(wiring._session()._begin, raise_alarm if RAISES else fire, once=True)
for nth, (line, alarm) in enumerate(lines):
    print(line)
    otelhooks.fire_hook("a.later")
    assert otelhooks.shutdown(), line
    recorded = "".join(file.read_text() for file in Path(f"out/{nth}").iterdir())
    found = [recorded.count(f'"otelhooks.a.{name}"') for name in ("later", "from_handler")]
    assert (alarm is not None) == RAISES, (line, alarm, found)
    assert found == [1, int(not RAISES)], (line, alarm, found)
    configure(f"out/{nth + 1}")
