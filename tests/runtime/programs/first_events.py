"""Programs whose first event fires where the SDK can't be loaded. The argument picks one."""

import builtins
import contextlib
import itertools
import os
import resource
import signal
import sys
import threading

from opentelemetry import metrics, trace

import otelhooks
from otelhooks import add_hook, fire_hook, flush, tool

add_hook("a.b", id)
numbers = itertools.count()
tracer, orders = trace.get_tracer("app"), metrics.get_meter("app").create_counter("orders")


def work():
    fire_hook("a.b", {"number": next(numbers)})
    with tracer.start_as_current_span("request"):
        orders.add(1)
        tool(lambda: None, name="search")()


class AtImport:
    """Calls `act` the first time that `module` is looked for, under the lock on all imports."""

    def __init__(self, module, act):
        self.acts = {module: act}
        sys.meta_path.insert(0, self)

    def find_spec(self, name, path=None, target=None):
        self.acts.pop(name, lambda: None)()


@contextlib.contextmanager
def no_descriptors():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (3, limits[1]))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def in_a_sandbox():
    """As in Temporal's, one thread's imports are not the real ones."""
    real, main = builtins.__import__, threading.get_ident()

    def refuse(name, *args, **kwargs):
        if threading.get_ident() == main and name.partition(".")[0] not in sys.stdlib_module_names:
            raise SystemExit(f"{name} was imported in the sandbox")
        return real(name, *args, **kwargs)

    builtins.__import__ = refuse
    work()
    builtins.__import__ = real


def in_a_sandbox_with_own_meters():
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import InMemoryMetricReader

    metrics.set_meter_provider(MeterProvider([InMemoryMetricReader()]))
    in_a_sandbox()


def in_an_import_hook():
    AtImport("colorsys", work)
    __import__("colorsys")


def in_a_finalizer_while_the_sdk_is_half_imported():
    class Garbage:
        def __del__(self):
            work()

    def when_half_way(event, details):
        if event == "import" and details[0] == "opentelemetry.sdk.trace.id_generator":
            garbage.clear()

    garbage = [Garbage()]
    sys.addaudithook(when_half_way)
    __import__("opentelemetry.sdk.trace")
    assert not garbage


def in_the_start_up_itself():
    AtImport("opentelemetry.sdk.trace", work)
    otelhooks.configure()


def without_descriptors():
    with no_descriptors():
        work()


def with_a_broken_sdk():
    sys.modules["opentelemetry.sdk.trace"] = None
    work()
    assert not flush()


def during_the_start_up(handler):
    """Have `handler` run while the SDK is half loaded."""
    has_run = threading.Event()

    def handle(number, frame):
        has_run.set()
        handler()

    def send(event, details):
        if event == "import" and details[0] == "opentelemetry.sdk.trace.id_generator":
            os.kill(os.getpid(), signal.SIGUSR1)
            has_run.wait()

    signal.signal(signal.SIGUSR1, handle)
    sys.addaudithook(send)


def in_a_signal_handler():
    during_the_start_up(work)
    tracer.start_span("first").end()


def after_an_interrupt():
    def give_up():
        raise TimeoutError

    during_the_start_up(give_up)
    try:
        fire_hook("a.interrupted")
    except TimeoutError:
        work()


if __name__ == "__main__":
    globals()[sys.argv[1]]()
