"""What can only be measured in a process of its own: start-up, throughput and memory."""

import os
import subprocess
import sys
import time

from benchmarks.timing import best, show
from tests.support.programs import packages
from tests.support.receiver import Receiver

RUN = ["-m", "otelhooks", "run"]

CHILDREN = """
import os, subprocess, sys
from benchmarks.timing import best, per_call

def child(env):
    return lambda: per_call(lambda: subprocess.run([sys.executable, "-c", "pass"], env=env), 1)

print(*best(child(os.environ), child({**os.environ, "PYTHONPATH": ""})))
"""
FIRST = """
import otelhooks, time
began = time.perf_counter()
otelhooks.fire_hook("a.b")
print(time.perf_counter() - began)
"""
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


def importing(statement):
    timed = f"import time; t = time.perf_counter(); {statement}; print(time.perf_counter() - t)"
    return float(python("-c", timed))


def launching(*launcher, env=None):
    """An empty script."""
    began = time.perf_counter()
    python(*launcher, "-", source="", env=env)
    return time.perf_counter() - began


def start_up():
    # Names are imported when they are used, so `import otelhooks` alone would flatter us.
    ours = "from otelhooks import add_hook, fire_hook"
    mine, theirs = best(lambda: importing(ours), lambda: importing("import asyncio"))
    show("import otelhooks, to subscribe and fire", mine, "import asyncio", theirs, 1.5)
    with Receiver() as receiver:
        child, plain = map(float, python(*RUN, "-", source=CHILDREN, env=receiver.env).split())
        show("A child that emits nothing", child, "python -c pass", plain, 1.5)
        folder = packages("ecosystem")
        peer = [f"{folder}/bin/opentelemetry-instrument", sys.executable]
        # With no instrumentor, which is the least that it can cost.
        bare = {**receiver.env, "PYTHONPATH": folder, "OTEL_PYTHON_DISABLED_INSTRUMENTATIONS": "*"}
        mine, theirs = best(
            lambda: launching(*RUN, env=receiver.env), lambda: launching(*peer, env=bare), rounds=10
        )
        show("Launching an empty script", mine, "opentelemetry-instrument", theirs, 0.35)
        first = min(float(python(*RUN, "-", source=FIRST, env=receiver.env)) for _ in range(5))
        print(f"The first event, which loads the SDK: {first * 1000:.0f} ms")


def main():
    start_up()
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
