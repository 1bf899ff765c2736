"""Real servers, with workers."""

import json
import os
import re
import signal
import socket
from urllib.request import ProxyHandler, build_opener

import pytest


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def get(port, path="/"):
    with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}{path}") as response:
        return response.read().decode()


def wait_for(server, words, times):
    for _ in range(times):
        assert any(words in line for line in server.stderr)


@pytest.mark.parametrize("kind", [["--timeout", "4"], ["--threads", "2"]], ids=["sync", "threads"])
def test_gunicorns_workers_are_counted_once_even_if_replaced(programs, start, attach, port, kind):
    flags = ["--bind", f"127.0.0.1:{port}", "--workers", "2", "--no-control-socket", *kind]
    server = start("-m", "gunicorn", *flags, "django_site:app")
    wait_for(server, "Booting worker", 2)
    get(port)
    command = attach(server.pid, "--out", "recording", processes=3)
    workers = {int(get(port)) for _ in range(20)}
    for worker in workers:
        os.kill(worker, signal.SIGTERM)
    wait_for(server, "Booting worker", len(workers))
    assert workers.isdisjoint(int(get(port)) for _ in range(20))
    summary = command.summary()
    assert "80 events, 80 subscriber calls" in summary
    assert "40  django.middleware" in summary
    assert "abruptly" not in summary
    rows = json.loads(programs.otelhooks("report", "recording", "--json").stdout)["subscribers"]
    assert [row["calls"] for row in rows] == [40, 40]
    assert [row["queries"]["total"] for row in rows if row["queries"]] == [120]
    assert get(port)
    server.terminate()
    assert not re.search("otelhooks|Traceback|Warning", server.stderr.read())


def test_a_stack_that_uvicorn_already_serves_is_timed_and_given_back(start, attach, port):
    server = start("-m", "uvicorn", "--port", port, "--no-access-log", "fastapi_site:app")
    wait_for(server, "Uvicorn running", 1)
    get(port)
    for _ in range(2):
        command = attach(server.pid)
        assert [get(port) for _ in range(10)] == ['"ok"'] * 10
        assert " 20 subscriber calls" in command.summary()
        assert get(port, "/own") == "true"
