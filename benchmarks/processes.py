"""What can only be measured in a process of its own: start-up, throughput and memory."""

import os
import subprocess
import sys
import time

from benchmarks.timing import best, show
from tests.support.receiver import Receiver

RUN = ["-m", "otelhooks", "run"]

FIRE = """
import otelhooks, resource, sys, time
for _ in range(3):
    otelhooks.add_hook("*", lambda event: None)

def fire(numbers, unique_names=False):
    for number in numbers:
        otelhooks.fire_hook("kanban_task_moved", {"task_id": number, "to_status": "doing"})
        if unique_names:
            otelhooks.fire_hook(f"event.{number}")
"""
THROUGHPUT = """
began = time.perf_counter()
fire(range(20_000))
assert otelhooks.shutdown()
print(20_000 / (time.perf_counter() - began))
"""
MEMORY = """
from benchmarks.telemetry import providers, sampling
otelhooks.instrument(*providers(sampling.ALWAYS_ON), handler_spans="slow")
for numbers in (range(50_000), range(50_000, 500_000)):
    fire(numbers, unique_names=True)
    print(int(open("/proc/self/statm").read().split()[1]) * resource.getpagesize() // 2**20)
"""


def python(*arguments, source=None, env=None):
    env = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", **(env or {})}
    command = [sys.executable, *arguments]
    done = subprocess.run(command, input=source, env=env, text=True, capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def importing(module):
    timed = f"import time; t = time.perf_counter(); import {module}; print(time.perf_counter() - t)"
    return float(python("-c", timed))


def starting(*arguments, env=None):
    began = time.perf_counter()
    python(*arguments, "-", source="import asyncio", env=env)
    return time.perf_counter() - began


def main():
    mine, theirs = best(lambda: importing("otelhooks"), lambda: importing("asyncio"))
    show("import otelhooks", mine, "import asyncio", theirs, 1.5)
    with Receiver() as receiver:
        plain, alone, exporting = best(
            starting, lambda: starting(*RUN), lambda: starting(*RUN, env=receiver.env), rounds=5
        )
    show("otelhooks run, of a script that imports asyncio", alone, "python", plain)
    show("  with an endpoint", exporting, "python", plain)
    for protocol in ("http/protobuf", "grpc"):
        for spans in ("all", "slow"):
            with Receiver(protocol) as receiver:
                flags = ["--handler-spans", spans, "-"]
                rate = python(*RUN, *flags, source=FIRE + THROUGHPUT, env=receiver.env)
            assert receiver.dropped() == {}
            print(f"Events a second, over {protocol}, spans {spans}: {float(rate):,.0f}")
    early, late = python("-", source=FIRE + MEMORY).split()
    print(f"Memory after 100,000 and 1,000,000 events, all unique: {early} MB and {late} MB")


if __name__ == "__main__":
    main()
