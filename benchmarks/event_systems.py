"""What timing adds to a Django receiver, beside Sentry's integration, and to a pytest suite."""

import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import sentry_sdk
from django.conf import settings
from django.dispatch import Signal
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from sentry_sdk.integrations.django import DjangoIntegration

import otelhooks
from benchmarks.timing import best, per_call, show

SUITE = ["-m", "pytest", "-q", "-p", "no:cacheprovider", "--pyargs", "networkx"]


class Discard(sentry_sdk.transport.Transport):
    def capture_envelope(self, envelope):
        pass


def sentrys_patch():
    """Switch Sentry on, and take its patch off `Signal`, to be put back for its turns."""
    original = Signal._live_receivers
    sentry_sdk.init(
        "http://key@127.0.0.1:9/1",
        transport=Discard,
        traces_sample_rate=1.0,
        default_integrations=False,
        integrations=[DjangoIntegration()],
    )
    patch, Signal._live_receivers = Signal._live_receivers, original
    assert patch is not original
    return patch


def receivers():
    settings.configure()
    patch, original = sentrys_patch(), Signal._live_receivers
    traces, metrics = TracerProvider(), MeterProvider([InMemoryMetricReader()])

    def ours(send, calls):
        otelhooks.instrument(traces, None, metrics)
        with traces.get_tracer("app").start_as_current_span("request"):
            send()
            seconds = per_call(send, calls)
        otelhooks.uninstrument()
        return seconds

    def sentrys(send, calls):
        Signal._live_receivers = patch
        with sentry_sdk.start_span(name="request"):
            seconds = per_call(send, calls)
        Signal._live_receivers = original
        return seconds

    def added(count):
        send = sender(count)
        plain, timed, traced = best(
            lambda: per_call(send, 300), lambda: ours(send, 300), lambda: sentrys(send, 90 // count)
        )
        return (timed - plain) / count, (traced - plain) / count

    for title, count in ("Added to a Django receiver, alone on its signal", 1), ("  among 5", 5):
        timed, traced = added(count)
        show(title, timed, "Sentry", traced, 0.15)
    send = sender(0)
    plain, timed = best(lambda: per_call(send, 20_000), lambda: ours(send, 20_000))
    show("A signal with no receivers", timed, "unpatched", plain, 1.05)


def sender(receivers):
    signal = Signal(use_caching=True)
    for _ in range(receivers):
        signal.connect(lambda sender, **named: None, weak=False)
    return lambda: signal.send(Signal, instance=None, created=True)


def suite():
    """Side by side, one on each core."""

    def seconds(command):
        with tempfile.TemporaryDirectory() as folder:
            began = time.perf_counter()
            done = subprocess.run(command, cwd=folder, check=True, capture_output=True)
        assert (b"pluggy.pytest_" in done.stderr) == ("otelhooks" in command)
        return time.perf_counter() - began

    commands = [[sys.executable, *SUITE], [sys.executable, "-m", "otelhooks", "run", *SUITE]]
    with ThreadPoolExecutor(2) as pool:
        rounds = [list(pool.map(seconds, commands)) for _ in range(3)]
    plain, timed = map(min, zip(*rounds, strict=True))
    show("NetworkX's test suite", timed, "without us", plain, 1.05)


if __name__ == "__main__":
    receivers()
    suite()
