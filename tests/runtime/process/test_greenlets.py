"""Programs that gevent or eventlet has monkey-patched."""

import re
import signal
import socket
from pathlib import Path

import pytest

from tests.support.firing import numbers
from tests.support.programs import OTELHOOKS
from tests.support.receiver import Receiver

pytestmark = pytest.mark.fault

BUSY = Path(__file__).parent / "programs" / "busy_greenlets.py"


@pytest.mark.parametrize("library", ["gevent", "eventlet"])
@pytest.mark.parametrize("fires_early", [False, True])
def test_the_program_works_and_each_event_arrives_once(programs, protocol, library, fires_early):
    command = (BUSY, library, fires_early)
    plain = programs.command(programs.interpreter, *command, status=-signal.SIGTERM)
    with Receiver(protocol) as receiver:
        env = {**receiver.env, "OTEL_BSP_SCHEDULE_DELAY": "10", "OTEL_METRIC_EXPORT_INTERVAL": "20"}
        ours = programs.otelhooks("run", *command, env=env, status=-signal.SIGTERM)
    assert ours.stdout == plain.stdout
    assert numbers(receiver) == list(range(50))
    assert receiver.count("otelhooks.handler.duration") == 50
    assert ours.stderr.count(f"under {library}, a slow subscriber is timed but") == 1


@pytest.mark.parametrize("preload", [[], ["--preload"]])
def test_gunicorns_gevent_workers_send_each_event_once(programs, receiver, preload):
    source = """
        import otelhooks

        def app(request, respond):
            otelhooks.fire_hook("a.b", {"number": int(request["QUERY_STRING"])})
            respond("204 No Content", [])
            return []
    """
    programs.write(source, "served.py")
    gunicorn = "-m gunicorn --worker-class gevent --workers 2 --bind 127.0.0.1:0 served:app"
    with programs.start(*OTELHOOKS, "run", *gunicorn.split(), *preload, env=receiver.env) as server:
        try:
            port = next(m[1] for line in server.stderr if (m := re.search(r"0\.1:(\d+)", line)))
            for number in range(20):
                with socket.create_connection(("127.0.0.1", int(port))) as client:
                    client.sendall(b"GET /?%d HTTP/1.0\r\n\r\n" % number)
                    assert b"204" in client.recv(100)
        finally:
            server.terminate()
        assert server.wait() == 0
        assert "Traceback" not in server.stderr.read()
    assert numbers(receiver) == list(range(20))
    assert receiver.count("otelhooks.events") == 20
