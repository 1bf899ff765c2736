"""Programs that gevent or eventlet has monkey-patched."""

import re
import signal
import socket

import pytest

from tests.support.firing import numbers
from tests.support.programs import OTELHOOKS
from tests.support.receiver import Receiver

pytestmark = pytest.mark.fault

PATCH = {
    "gevent": "from gevent import monkey; monkey.patch_all()",
    "eventlet": "import eventlet; eventlet.monkey_patch()",
}
BUSY = """
    {before}
    {patch}
    import os, otelhooks, signal, subprocess, threading, time
    from urllib3.util.ssl_ import create_urllib3_context
    otelhooks.add_hook("a.b", lambda event: time.sleep(0.11 if event.number == 0 else 0))

    def fire(first):
        for number in range(first, first + 10):
            otelhooks.fire_hook("a.b", dict(number=number))

    threads = [threading.Thread(target=fire, args=[first]) for first in (0, 10, 20)]
    [thread.start() for thread in threads]
    subprocess.run(["echo", "a child"])
    [thread.join() for thread in threads]
    if os.fork() == 0:
        fire(30)
        os._exit(0)
    os.wait()
    print(type(create_urllib3_context()).__name__, otelhooks.flush(), threading.active_count())
    fire(40)
    signal.raise_signal(signal.SIGTERM)
"""


@pytest.mark.parametrize("library", PATCH)
@pytest.mark.parametrize("before", ["", "import otelhooks; otelhooks.fire_hook('a.early')"])
def test_the_program_works_and_each_event_arrives_once(programs, protocol, library, before):
    source = BUSY.format(before=before, patch=PATCH[library])
    plain = programs.python(source, status=-signal.SIGTERM)
    with Receiver(protocol) as receiver:
        env = {**receiver.env, "OTEL_BSP_SCHEDULE_DELAY": "10", "OTEL_METRIC_EXPORT_INTERVAL": "20"}
        ours = programs.run(source, env=env, status=-signal.SIGTERM)
    assert (ours.stdout, numbers(receiver)) == (plain.stdout, list(range(50)))
    assert receiver.count("otelhooks.handler.duration") == 50
    assert ours.stderr.count(f"under {library}, a slow subscriber is timed but") == 1


@pytest.mark.parametrize("preload", [[], ["--preload"]])
def test_gunicorns_gevent_workers(programs, receiver, preload):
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
        assert (server.wait(), "Traceback" in server.stderr.read()) == (0, False)
    assert (numbers(receiver), receiver.count("otelhooks.events")) == (list(range(20)), 20)
