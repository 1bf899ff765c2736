"""Work that needs a process to itself, since instrumenting one changes all of it."""

import gc
import os
import subprocess
import sys
import time
from contextlib import contextmanager


@contextmanager
def worker(module, role, env):
    """Starts `module`, which calls `serve`. Gives `measure(name, calls)`: CPU seconds a call."""
    command = [sys.executable, "-m", module, role]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env={**os.environ, **env}, **pipes) as process:

        def measure(name, calls):
            print(name, calls, file=process.stdin, flush=True)
            return float(process.stdout.readline())

        yield measure


def serve(flush, **works):
    """Times each work that is asked for, with its export, in the CPU of all threads."""
    gc.freeze()  # Or a round would pay, now and then, for a walk over the imported libraries.
    for line in sys.stdin:
        name, calls = line.split()
        gc.collect()
        began = time.process_time()
        for _ in range(int(calls)):
            works[name]()
        assert flush()
        print((time.process_time() - began) / int(calls), flush=True)


def sdk_tracing():
    """The SDK's own batch processor and OTLP exporter, with room for a whole round."""
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(), max_queue_size=100_000))
    return provider
