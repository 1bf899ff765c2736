"""Faults that lose data or stall a program with the plain SDK, each in a real process."""

import random
import re
import signal
import socket
import time

import pytest

from tests.support.programs import OTELHOOKS, UNTIL_STDIN_CLOSES
from tests.support.receiver import Receiver

FIRES = f"""
    import otelhooks, select, sys
    otelhooks.add_hook("a.b", id)
    for number in range(int(sys.argv[1])):
        otelhooks.fire_hook("a.b", dict(number=number))
    print("fired")
    {UNTIL_STDIN_CLOSES}
"""


def numbers(receiver):
    return sorted(event.data["number"] for event in receiver.events("a.b"))


def start(programs, source, *args, env):
    process = programs.start(*OTELHOOKS, "run", programs.write(source), *args, env=env)
    assert process.stdout.readline() == "fired\n"
    return process


def finish(process):
    """Let it exit. Returns how long that took, and what it said."""
    began = time.monotonic()
    _, stderr = process.communicate()
    assert process.returncode == 0
    return time.monotonic() - began, stderr


@pytest.mark.parametrize("mood", ["down", "hanging", "failing"])
def test_a_bad_collector_costs_three_seconds_at_exit_and_one_warning(programs, protocol, mood):
    with Receiver(protocol) as receiver, socket.socket() as closed:
        usual, _ = finish(start(programs, FIRES, 100, env=receiver.env))
        receiver.mood, env = mood, receiver.env
        if mood == "down":
            closed.bind(("127.0.0.1", 0))  # Ours, and not listening.
            env["OTEL_EXPORTER_OTLP_ENDPOINT"] = f"http://127.0.0.1:{closed.getsockname()[1]}"
        for _ in range(3):  # A busy machine can hold up any one run.
            seconds, stderr = finish(start(programs, FIRES, 100, env=env))
            if seconds < usual + 3:
                break
    (warning,) = stderr.splitlines()
    assert "100 events (export_failed)" in warning and "200 spans (export_failed)" in warning
    assert seconds < usual + 3


@pytest.mark.parametrize("events", ["auto", "log"])
def test_what_was_queued_arrives_when_the_collector_is_back(programs, protocol, events):
    with Receiver(protocol) as receiver:
        receiver.mood = "failing"
        env = {**receiver.env, "OTELHOOKS_EVENTS": events, "OTEL_EXPORTER_OTLP_TIMEOUT": "0.5"}
        process = start(programs, FIRES, 1000, env=env)
        receiver.wait_for(lambda: receiver.refusals >= 6)
        receiver.mood = "well"
        receiver.wait_for(lambda: len(receiver.spans("hook ")) == len(receiver.events()) == 1000)
        assert finish(process)[1] == ""
    assert numbers(receiver) == list(range(1000))


def test_a_burst_of_20000_events_arrives(programs, protocol):
    with Receiver(protocol) as receiver:
        assert finish(start(programs, FIRES, 20_000, env=receiver.env))[1] == ""
    assert (numbers(receiver), receiver.dropped()) == (list(range(20_000)), {})


def test_past_the_queue_delivered_and_dropped_add_up(programs, receiver):
    env = {**receiver.env, "OTEL_BSP_MAX_QUEUE_SIZE": "20"}
    _, stderr = finish(start(programs, FIRES, 3000, env=env))
    dropped = receiver.dropped()["event", "queue_full"]
    assert len(receiver.events()) + dropped == 3000
    assert f"{dropped:,} events (queue_full)" in stderr


def test_values_that_would_lose_a_batch_are_repaired(programs, protocol):
    source = r"""
        import otelhooks

        class Unprintable(Exception):
            def __str__(self):
                raise RuntimeError

        def fail(event):
            raise Unprintable() if event.extra["number"] % 2 else ValueError("\ud800")

        cycle, deep = [], {}
        cycle.append(cycle)
        for _ in range(5000):
            deep = {"in": deep}
        values = ["\ud800", cycle, Unprintable(), 2**70, float("nan"), "x" * 10**7, deep]
        otelhooks.add_hook("a.b", fail, name="\udfff")
        for number, value in enumerate(values * 80):
            otelhooks.fire_hook("a.b", {"number": number, "value": value, "\ud800": value})
        with otelhooks.operation("tool", name="\ud800", arguments={"\ud800": values}):
            otelhooks.fire_hook("a.\ud800")
    """
    with Receiver(protocol) as receiver:
        programs.run(source, "--capture", "content", env=receiver.env)
    assert (numbers(receiver), receiver.dropped()) == (list(range(560)), {})
    assert len(receiver.spans("hook ?")) == 560
    assert receiver.span("execute_tool ?").id == receiver.event("a.?").span_id
    assert all({"value", "?"} <= set(event.data) for event in receiver.events("a.b"))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_flushes_and_is_still_the_exit_status(programs, receiver, number):
    env = {**receiver.env, "OTEL_BSP_SCHEDULE_DELAY": "600000"}
    with start(programs, FIRES, 10, env=env) as process:
        process.send_signal(number)
        assert process.wait() == -number
    assert numbers(receiver) == list(range(10))


def test_the_programs_own_handler_and_an_uncaught_exception_are_kept(programs, receiver):
    source = """
        import otelhooks, signal
        def on_term(*_):
            otelhooks.fire_hook("a.b", {"number": 0})
            raise KeyError("from the handler")
        signal.signal(signal.SIGTERM, on_term)
        signal.raise_signal(signal.SIGTERM)
    """
    assert "from the handler" in programs.run(source, env=receiver.env, status=1).stderr
    assert numbers(receiver) == [0]


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_multiprocessing_loses_and_doubles_nothing(programs, protocol, method):
    source = f"""
        import multiprocessing, otelhooks
        otelhooks.add_hook("a.b", id)

        def fire(number):
            otelhooks.fire_hook("a.b", dict(number=number))

        if __name__ == "__main__":
            fire(0)
            with multiprocessing.get_context({method!r}).Pool(2) as pool:  # It ends in SIGTERM.
                pool.map(fire, range(1, 20), 1)
            fire(20)
    """
    with Receiver(protocol) as receiver:
        programs.run(source, env=receiver.env)
    assert numbers(receiver) == list(range(21))
    assert receiver.count("otelhooks.events") == receiver.count("otelhooks.handler.duration") == 21


def test_forking_during_an_export_loses_and_doubles_nothing(programs, protocol):
    source = """
        import os, otelhooks
        for number in range(0, 80, 2):
            otelhooks.fire_hook("a.b", {"number": number})
            if os.fork() == 0:
                otelhooks.fire_hook("a.b", {"number": number + 1})
                os._exit(0)
            assert os.wait()[1] == 0
    """
    with Receiver(protocol) as receiver:
        env = {**receiver.env, "OTEL_BSP_SCHEDULE_DELAY": "1", "OTEL_BLRP_SCHEDULE_DELAY": "1"}
        assert programs.run(source, env=env).stderr == ""
    assert numbers(receiver) == list(range(80))


def test_a_fork_does_not_wait_for_a_collector_that_hangs(programs, protocol):
    source = (
        FIRES
        + """
    import os
    if os.fork() == 0:
        os._exit(0)
    assert os.wait()[1] == 0
    """
    )
    with Receiver(protocol) as receiver:
        receiver.mood = "hanging"
        env = {**receiver.env, "OTEL_EXPORTER_OTLP_TIMEOUT": "600"}
        process = start(programs, source, 1, env=env)
        receiver.wait_for(lambda: receiver.refusals)
        (warning,) = finish(process)[1].splitlines()
    assert "1 event (export_failed)" in warning


def test_a_pre_fork_server(programs, protocol):
    programs.write(
        """
        import otelhooks
        otelhooks.add_hook("a.b", id)
        otelhooks.fire_hook("a.b", {"number": 0})

        def app(request, respond):
            otelhooks.fire_hook("a.b", {"number": int(request["QUERY_STRING"])})
            respond("204 No Content", [])
            return []
        """,
        "served.py",
    )
    gunicorn = "-m gunicorn --preload --workers 2 --bind 127.0.0.1:0 served:app"
    with Receiver(protocol) as receiver:
        env = {**receiver.env, "OTEL_BSP_SCHEDULE_DELAY": "10"}  # It has exported before it forks.
        with programs.start(*OTELHOOKS, "run", *gunicorn.split(), env=env) as server:
            try:
                port = next(m[1] for line in server.stderr if (m := re.search(r"0\.1:(\d+)", line)))
                for number in range(1, 21):
                    with socket.create_connection(("127.0.0.1", int(port))) as client:
                        client.sendall(b"GET /?%d HTTP/1.0\r\n\r\n" % number)
                        assert b"204" in client.recv(100)
            finally:
                server.terminate()
            assert server.wait() == 0
    assert (numbers(receiver), receiver.count("otelhooks.events")) == (list(range(21)), 21)


def test_threads_subscribing_removing_and_firing_at_once(programs, receiver):
    source = """
        import sys, otelhooks
        from concurrent.futures import ThreadPoolExecutor
        sys.setswitchinterval(1e-5)
        for priority in (1, 3):
            otelhooks.add_hook("a.b", lambda e, p=priority: e.extra["seen"].append(p), priority)

        def work(number):
            seen = []
            note = lambda event: seen.append(2) if event.number == number else None
            own = otelhooks.add_hook("a.*", note, 2)
            otelhooks.fire_hook("a.b", {"number": number, "seen": seen})
            otelhooks.remove_hook(own)
            return tuple(seen)

        with ThreadPoolExecutor(8) as pool:
            print(set(pool.map(work, range(1000))))
    """
    result = programs.run(source, "--handler-spans", "slow", env=receiver.env)
    assert (result.stdout, numbers(receiver)) == ("{(1, 2, 3)}\n", list(range(1000)))
    assert receiver.count("otelhooks.events") == 1000


@pytest.mark.parametrize("runner", ["asyncio", "uvloop"])
def test_on_a_loop_order_holds_the_last_act_is_delivered_and_recursion_stops(
    programs, receiver, runner
):
    source = f"""
        import asyncio, otelhooks, {runner}
        heard = []

        @otelhooks.add_hook("a.b")
        async def note(event):
            await asyncio.sleep(0.001)
            heard.append(event.number)

        otelhooks.add_hook("a.echo", lambda event: otelhooks.fire_hook("a.echo") and None)

        async def main():
            otelhooks.fire_hook("a.echo")
            for number in range(50):
                otelhooks.fire_hook("a.b", dict(number=number))
            await asyncio.sleep(0)

        {runner}.run(main())
        print(heard == list(range(50)))
    """
    assert programs.run(source, env=receiver.env).stdout == "True\n"
    assert (len(receiver.events("a.echo")), receiver.dropped()) == (17, {("event", "too_deep"): 1})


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
    assert (result.stdout, len(receiver.events("a.b"))) == ("False\n", 1)
    assert "not exported: 1 span (unencodable)." in result.stderr


def test_an_exporter_that_cannot_be_built_is_quoted(programs, receiver):
    env = {**receiver.env, "OTEL_PYTHON_EXPORTER_OTLP_HTTP_TRACES_CREDENTIAL_PROVIDER": "absent"}
    stderr = programs.run(
        "import otelhooks; otelhooks.fire_hook('a.b')", "--events", "span", env=env
    ).stderr
    assert "1 event (export_failed)" in stderr and "'absent'" in stderr


@pytest.mark.parametrize("mood", ["well", "failing"])
def test_a_seeded_program_draws_the_same_numbers(programs, protocol, mood):
    source = """
        import otelhooks, random
        from opentelemetry import trace
        otelhooks.add_hook("a.b", id)
        random.seed(1)
        with trace.get_tracer("app").start_as_current_span("request"):
            for _ in range(5):
                otelhooks.fire_hook("a.b")
        print(otelhooks.shutdown(), random.random())
    """
    with Receiver(protocol) as receiver:
        receiver.mood = mood
        done = programs.run(source, env=receiver.env)
    assert done.stdout == f"{mood == 'well'} {random.Random(1).random()}\n"


def test_threads_may_race_to_create_an_instrument(programs, receiver):
    source = """
        import otelhooks, threading
        from concurrent.futures import ThreadPoolExecutor
        from opentelemetry import metrics
        from opentelemetry.sdk.metrics._internal.instrument import Counter
        build, together = Counter.__init__, threading.Barrier(2)

        def build_once_another_thread_could_ask(*args, **kwargs):
            try:
                together.wait(0.2)
            except threading.BrokenBarrierError:
                together.reset()
            build(*args, **kwargs)

        def work(number):
            otelhooks.fire_hook("a.b")
            metrics.get_meter("app").create_counter("requests").add(1)

        Counter.__init__ = build_once_another_thread_could_ask
        with ThreadPoolExecutor(2) as pool:
            print(len(list(pool.map(work, range(2)))))
    """
    assert programs.run(source, env=receiver.env).stdout == "2\n"
