"""A forked or spawned child sends its own events, and none of its parent's."""

import re
import socket
import sys
from pathlib import Path

import pytest

from tests.support.firing import FIRES, finish, numbers, start
from tests.support.programs import OTELHOOKS
from tests.support.receiver import Receiver
from tests.support.timeouts import impatient

pytestmark = pytest.mark.fault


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


@pytest.mark.parametrize("module", ["otelhooks.telemetry.probe", "opentelemetry.sdk.trace"])
def test_a_child_forked_while_a_thread_loads_us_still_exports(programs, receiver, module):
    program = Path(__file__).parent / "programs" / "fork_while_loading.py"
    programs.otelhooks("run", program, module, env=receiver.env)
    assert numbers(receiver) == [0, 1]


def test_a_child_keeps_the_programs_own_half_imported_module(programs):
    programs.write("import __main__; __main__.loading.set(); __main__.forked.wait()", "slow.py")
    source = """
        import os, otelhooks, sys, threading
        otelhooks.fire_hook("a.b")
        loading, forked = threading.Event(), threading.Event()
        threading.Thread(target=__import__, args=["slow"]).start()
        loading.wait()
        if os.fork() == 0:
            os._exit(print("slow" in sys.modules) or 0)
        forked.set(), os.wait()
    """
    assert programs.run(source).stdout == "True\n"


@pytest.mark.skipif(sys.version_info < (3, 12), reason="the warning is new in Python 3.12")
def test_python_warns_of_the_programs_threads_and_not_of_ours(programs, protocol):
    source = """
        import os, otelhooks, threading, warnings
        def fork():
            with warnings.catch_warnings(record=True, action="always") as given:
                os.wait() if os.fork() else os._exit(0)
            print([warning.filename == __file__ for warning in given])
        otelhooks.fire_hook("a.b")
        fork()
        otelhooks.flush()
        fork()
        threading.Thread(target=threading.Event().wait, daemon=True).start()
        fork()
    """
    with Receiver(protocol) as receiver:
        assert programs.run(source, env=receiver.env).stdout == "[]\n[]\n[True]\n"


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
        process = start(programs, impatient(source), 1, env=env)
        receiver.wait_for(lambda: receiver.refusals)
        (warning,) = finish(process).splitlines()
    assert "1 event (export_failed)" in warning


def test_a_pre_fork_server_sends_each_event_once(programs, protocol):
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
    assert numbers(receiver) == list(range(21))
    assert receiver.count("otelhooks.events") == 21
