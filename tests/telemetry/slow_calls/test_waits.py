"""Each subscriber here waits for long enough to be sampled dozens of times."""

import asyncio
import os
import queue
import sqlite3
import subprocess
import sys
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import aiohttp
import httpx2
import pytest
import requests

from otelhooks import add_hook, fire_hook
from tests.support.memory import Memory

WAIT = 0.4
SLEEPER = [sys.executable, "-c", f"import time; time.sleep({WAIT})"]


class Slowly(BaseHTTPRequestHandler):
    def do_GET(self):
        time.sleep(WAIT)
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


def span_of(subscriber):
    telemetry = Memory().instrument(slow_ms=50)
    add_hook("a.b", subscriber)
    fire_hook("a.b")
    return telemetry.span("hook ").attributes


def waited_on(subscriber):
    return span_of(subscriber).get("otelhooks.waited_on")


def later(work):
    threading.Timer(WAIT, work).start()


@pytest.mark.parametrize("client", ["urllib", "requests", "httpx", "aiohttp"])
def test_http(client):
    with HTTPServer(("127.0.0.1", 0), Slowly) as server, httpx2.Client(trust_env=False) as session:
        url = f"http://127.0.0.1:{server.server_port}/private"
        threading.Thread(target=server.handle_request).start()

        async def by_aiohttp(_):
            async with aiohttp.ClientSession() as session, session.get(url):
                pass

        subscribers = {
            "urllib": lambda _: urllib.request.urlopen(url).close(),
            "requests": lambda _: requests.get(url).close(),
            "httpx": lambda _: session.get(url).close(),
            "aiohttp": by_aiohttp,
        }
        attributes = span_of(subscribers[client])
    assert attributes.get("otelhooks.waited_on") == "http"
    assert "private" not in str(attributes)


def sleeps(_):
    time.sleep(WAIT)


async def awaits_a_sleep(_):
    await asyncio.sleep(WAIT)


def runs_a_command(_):
    subprocess.run(SLEEPER, capture_output=True)


async def awaits_a_command(_):
    await (await asyncio.create_subprocess_exec(*SLEEPER)).wait()


def enters_a_lock(_):
    (lock := threading.Lock()).acquire()
    later(lock.release)
    with lock:
        pass


def acquires_a_semaphore(_):
    later((semaphore := threading.Semaphore(0)).release)
    semaphore.acquire()


async def awaits_a_lock(_):
    await (lock := asyncio.Lock()).acquire()
    asyncio.get_running_loop().call_later(WAIT, lock.release)
    async with lock:
        pass


def waits_for_a_queue(_):
    items = queue.Queue()
    later(lambda: items.put(None))
    items.get()


def reads_a_pipe(_):
    with subprocess.Popen(SLEEPER, stdout=subprocess.PIPE) as child:
        child.stdout.read()


def computes(_):
    until = time.monotonic() + WAIT
    while time.monotonic() < until:
        pass


def waits_for_a_pool_that_computes(_):
    with ThreadPoolExecutor() as pool:
        pool.submit(computes, None).result()


@pytest.mark.parametrize(
    ("subscriber", "expected"),
    [
        (sleeps, "sleep"),
        (awaits_a_sleep, "sleep"),
        (runs_a_command, "subprocess"),
        (awaits_a_command, "subprocess"),
        (enters_a_lock, "lock"),
        (acquires_a_semaphore, "lock"),
        (awaits_a_lock, "lock"),
        (waits_for_a_queue, None),
        (reads_a_pipe, None),
        (computes, None),
        (waits_for_a_pool_that_computes, None),
    ],
)
def test_a_wait_is_named_only_when_the_stack_shows_what_it_is(subscriber, expected):
    assert waited_on(subscriber) == expected


def test_a_file(tmp_path):
    os.mkfifo(path := tmp_path / "slow")  # It stands in for a slow disk.

    def reads(_):
        later(lambda: path.write_text("done"))
        with open(path) as file:
            file.read()

    assert waited_on(reads) == "file"


def test_a_locked_database_without_an_orm(tmp_path):
    holder, waiter = (sqlite3.connect(tmp_path / "db", check_same_thread=False) for _ in "12")
    holder.execute("BEGIN EXCLUSIVE")

    def writes(_):
        later(holder.close)
        waiter.execute("CREATE TABLE item (id)")

    assert waited_on(writes) == "database"
    waiter.close()
