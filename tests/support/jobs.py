"""A broker for the tests of job queues, and what they all ask of the exported events."""

import contextlib
import socket
import subprocess

from tests.support.programs import packages


@contextlib.contextmanager
def redis_server():
    """The URL of a new Redis on a loopback port."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    command = [f"{packages('redis')}/bin/redis-server", "--bind", "127.0.0.1", "--port", port]
    with subprocess.Popen([*command, "--save", ""], stdout=subprocess.PIPE, text=True) as server:
        try:
            assert any("Ready to accept" in line for line in server.stdout)
            yield f"redis://127.0.0.1:{port}"
        finally:
            server.kill()


def endings(receiver):
    done = receiver.events("job_completed")
    return sorted((e.data["job_name"].rpartition(".")[2], e.data["status"]) for e in done)


def assert_the_retry_has_its_own_wait(receiver, name):
    first, retry = receiver.spans(f"job {name}")
    assert retry.data["wait_ms"] <= (retry.start - first.start) / 1e6


def assert_in_the_submitters_trace(receiver):
    trace_id = receiver.span("request").trace_id
    assert {event.trace_id for event in receiver.events("job_")} == {trace_id}
    assert {span.trace_id for span in receiver.spans("job ")} == {trace_id}
    assert all(event.data["wait_ms"] >= 0 for event in receiver.events("job_started"))
