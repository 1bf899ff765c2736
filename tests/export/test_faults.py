"""Faults that lose data or stall a program with the plain SDK, each in a real process."""

import socket
import time
from pathlib import Path

import pytest

from tests.support.firing import FIRES, finish, numbers, start
from tests.support.receiver import Receiver
from tests.support.timeouts import with_timeouts

pytestmark = pytest.mark.fault


@pytest.mark.parametrize("mood", ["down", "hanging", "failing"])
def test_a_bad_collector_costs_three_seconds_at_exit_and_one_warning(programs, protocol, mood):
    # Registered before otelhooks starts, this runs after its flush. The clock stops there, since
    # the time that Python then takes to free its modules depends on how busy the machine is.
    last_act = "import atexit, time; atexit.register(lambda: print(time.monotonic()))"
    programs.write(last_act, "site/sitecustomize.py")
    with Receiver(protocol) as receiver, socket.socket() as closed:
        receiver.mood = mood
        env = {**receiver.env, "PYTHONPATH": str(programs.folder / "site")}
        if mood == "down":
            closed.bind(("127.0.0.1", 0))  # Ours, and not listening.
            env["OTEL_EXPORTER_OTLP_ENDPOINT"] = f"http://127.0.0.1:{closed.getsockname()[1]}"
        with start(programs, FIRES, 100, env=env) as process:
            began = time.monotonic()
            # An export that held up the rest of the exit would do so for its own 10 s.
            flushed_at, stderr = process.communicate(timeout=8)
    (warning,) = stderr.splitlines()
    assert "100 events (export_failed)" in warning and "200 spans (export_failed)" in warning
    assert process.returncode == 0
    assert float(flushed_at) - began < 3


@pytest.mark.parametrize("events", ["auto", "log"])
def test_what_was_queued_arrives_when_the_collector_is_back(programs, protocol, events):
    with Receiver(protocol) as receiver:
        receiver.mood = "failing"
        env = {**receiver.env, "OTELHOOKS_EVENTS": events, "OTEL_EXPORTER_OTLP_TIMEOUT": "0.5"}
        process = start(programs, with_timeouts(FIRES, _FIRST_PAUSE=0.05), 1000, env=env)
        receiver.wait_for(lambda: receiver.refusals >= 6)
        receiver.mood = "well"
        receiver.wait_for(lambda: len(receiver.spans("hook ")) == len(receiver.events()) == 1000)
        assert finish(process) == ""
    assert numbers(receiver) == list(range(1000))


def test_a_burst_of_20000_events_arrives(programs, protocol):
    with Receiver(protocol) as receiver:
        assert finish(start(programs, FIRES, 20_000, env=receiver.env)) == ""
    assert numbers(receiver) == list(range(20_000))
    assert receiver.dropped() == {}


def test_past_the_queue_delivered_and_dropped_add_up(programs, receiver):
    env = {**receiver.env, "OTEL_BSP_MAX_QUEUE_SIZE": "20"}
    stderr = finish(start(programs, FIRES, 3000, env=env))
    dropped = receiver.dropped()["event", "queue_full"]
    assert len(receiver.events()) + dropped == 3000
    assert f"{dropped:,} events (queue_full)" in stderr


def test_values_that_would_lose_a_batch_are_repaired(programs, protocol):
    source = (Path(__file__).parent / "programs" / "awkward_values.py").read_text()
    with Receiver(protocol) as receiver:
        programs.run(source, "--capture", "content", env=receiver.env)
    assert numbers(receiver) == list(range(560))
    assert receiver.dropped() == {}
    assert len(receiver.spans("hook ?")) == 560
    assert receiver.span("execute_tool ?").id == receiver.event("a.?").span_id
    assert all({"value", "?"} <= set(event.data) for event in receiver.events("a.b"))


def test_a_value_that_cannot_be_encoded_is_lost_alone_and_shutdown_says_so(programs, protocol):
    source = r"""
        import otelhooks
        from opentelemetry import trace
        trace.get_tracer("app").start_span("huge", attributes={"n": 10**5000}).end()
        trace.get_tracer("app").start_span("\ud800").end()
        otelhooks.fire_hook("a.b")
        print(otelhooks.shutdown())
    """
    with Receiver(protocol) as receiver:
        env = {**receiver.env, "OTEL_BSP_SCHEDULE_DELAY": "600000"}
        result = programs.run(source, "--events", "span", env=env)
    assert result.stdout == "False\n"
    assert len(receiver.events("a.b")) == 1
    assert "not exported: 1 span (unencodable)." in result.stderr


def test_an_exporter_that_cannot_be_built_is_quoted(programs, receiver):
    env = {**receiver.env, "OTEL_PYTHON_EXPORTER_OTLP_HTTP_TRACES_CREDENTIAL_PROVIDER": "absent"}
    source = with_timeouts("import otelhooks; otelhooks.fire_hook('a.b')", RETRY_FOR=0)
    stderr = programs.run(source, "--events", "span", env=env).stderr
    assert "1 event (export_failed)" in stderr and "'absent'" in stderr
