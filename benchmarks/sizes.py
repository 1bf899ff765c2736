"""Bytes of OTLP for each event of the traffic example, with its share of the spans."""

import gzip
import os
import subprocess
import sys

from tests.support.receiver import Receiver


def measure(*flags):
    with Receiver() as receiver:
        run = [sys.executable, "-m", "otelhooks", "run", *flags, "examples/traffic.py", "10"]
        subprocess.run(run, env={**os.environ, **receiver.env}, capture_output=True, check=True)
    events, traces = receiver.count("otelhooks.events"), len(receiver.spans("job "))
    line = [f"{' '.join(flags) or 'defaults':36}"]
    for signal in ("traces", "logs"):
        bodies = [request.SerializeToString() for request in receiver.requests(signal)]
        plain, zipped = sum(map(len, bodies)), sum(len(gzip.compress(body)) for body in bodies)
        line.append(f"{signal} {plain / events:4.0f} B ({zipped / events:3.0f} gzipped)")
    print(*line, f"{events / traces:.0f} events a run", sep="  ")


if __name__ == "__main__":
    measure()
    measure("--events", "both")
    measure("--events", "log", "--handler-spans", "slow")
