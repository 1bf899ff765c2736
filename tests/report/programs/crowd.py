"""Fires 10,000 events at 49 quick subscribers, and at one that is slow for the last event.

Usage: crowd.py STYLE ACT DRIVER. The culprit calls the function ACT, in a STYLE that is `sync`,
`awaits` or `blocks`. DRIVER is the function that fires. Tests find lines by their end comments.
"""

import asyncio
import os
import subprocess
import sys
import threading
import time

from otelhooks import add_hook, drain, fire_hook

LAST = 9_999


def fire_all():
    for number in range(LAST + 1):
        fire_hook("task.moved", {"number": number})


def fire_all_on_a_loop():
    async def main():
        for number in range(LAST + 1):
            fire_hook("task.moved", {"number": number})
            await drain()

    asyncio.run(main())


def fire_the_last_on_a_busy_cpu():
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    others = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(3)]
    try:
        fire_hook("task.moved", {"number": LAST})
    finally:
        for other in others:
            other.kill()


def fetch():
    private = "private"  # noqa: F841 (a local variable, which must not be recorded)
    time.sleep(0.9)  # sleeps


async def fetch_async():
    await asyncio.sleep(0.9)  # awaits


def crunch():
    until = time.monotonic() + 0.9
    # fmt: off
    while time.monotonic() < until: pass  # noqa: E701  # computes
    # fmt: on


def hang():
    threading.Event().wait()  # hangs


style, act, driver = sys.argv[1], globals()[sys.argv[2]], globals()[sys.argv[3]]

if style == "sync":

    def culprit(event):
        if event.extra["number"] == LAST:
            act()

elif style == "awaits":

    async def culprit(event):
        if event.extra["number"] == LAST:
            await act()

else:

    async def culprit(event):
        if event.extra["number"] == LAST:
            act()


for number in range(49):
    add_hook("task.moved", lambda event: None, name=f"bystander{number}")
add_hook("task.moved", culprit)
driver()
