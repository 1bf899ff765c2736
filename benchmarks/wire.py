"""What reading requests in the HTTP clients costs: those that go to no model, and those that do."""

import asyncio
import json
import os
import subprocess
import sys
import threading
import time
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from benchmarks.timing import best, show
from benchmarks.workers import serve, worker
from tests.support.receiver import Receiver

LENGTHS = (10, 1000)
ANSWER = {
    "model": "m",
    "choices": [{"index": 0, "message": {"content": "Yes."}, "finish_reason": "stop"}],
    "usage": {"prompt_tokens": 9, "completion_tokens": 2},
}


class Handler(BaseHTTPRequestHandler):
    protocol_version, wbufsize = "HTTP/1.1", -1

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body := json.dumps(ANSWER).encode())))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def plain_requests(url):
    """Both sides share a process, since two processes differ by more than we add."""
    import aiohttp
    import httpx2
    import requests
    import urllib3

    async def open_session():
        return aiohttp.ClientSession()

    async def by_aiohttp():
        async with session.post(orders, json={"item": 1}) as response:
            await response.read()

    loop, orders = asyncio.new_event_loop(), f"{url}/shop/v2/orders"
    session = loop.run_until_complete(open_session())
    by_httpx = partial(httpx2.Client().post, orders, json={"item": 1})
    by_requests = partial(requests.Session().post, orders, json={"item": 1})
    works = {
        "httpx": (by_httpx, httpx2.Client, "_send_single_request"),
        "requests": (by_requests, urllib3.HTTPConnectionPool, "urlopen"),
        "aiohttp": (lambda: loop.run_until_complete(by_aiohttp()), type(session), "_request"),
    }
    add_a_guard()
    for client, (work, owner, name) in works.items():
        ours = vars(owner)[name]
        sides = (partial(cpu_with, owner, name, each, work) for each in (ours, ours.__wrapped__))
        us, alone = best(*sides, rounds=200)
        show(f"A plain request by {client}, with a guard", us, "without us", alone, 1.03)
    loop.run_until_complete(session.close())


def cpu_with(owner, name, method, work, calls=30):
    setattr(owner, name, method)
    for _ in range(10):
        work()
    began = time.thread_time()
    for _ in range(calls):
        work()
    return (time.thread_time() - began) / calls


def add_a_guard():
    import otelhooks

    otelhooks.configure()
    otelhooks.add_hook("before_llm", lambda request: request.model == "m")
    return otelhooks.flush


def unwatched(url, flush=lambda: True):
    import httpx2
    import openai

    # Not `create`, whose own walk over the messages would drown what we add.
    by_openai = partial(openai.OpenAI(base_url=url, api_key="none").post, cast_to=object)
    by_httpx, works = httpx2.Client().post, {}
    for length in LENGTHS:
        body = {"messages": [{"role": "user", "content": "word " * 40}] * length, "model": "m"}
        works[f"openai{length}"] = partial(by_openai, "/chat/completions", body=body)
        works[f"httpx{length}"] = partial(by_httpx, f"{url}/chat/completions", json=body)
    serve(flush, **works)


def watched(url):
    unwatched(url, add_a_guard())


def main():
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with Receiver() as receiver:
        env = {**receiver.env, "SERVER": f"http://127.0.0.1:{server.server_port}"}
        command = [sys.executable, "-m", __spec__.name, "plain_requests"]
        subprocess.run(command, env={**os.environ, **env}, check=True)
        start = partial(worker, __spec__.name, env=env)
        with start("unwatched") as bare, start("watched") as ours:
            for client in ("openai", "httpx"):
                names = [f"{client}{length}" for length in LENGTHS]
                times = best(*(partial(side, name, 20) for name in names for side in (ours, bare)))
                short, long = times[0] - times[1], times[2] - times[3]
                title = f"Added to {LENGTHS[1]:,} messages, sent by {client}"
                show(title, long, f"added to {LENGTHS[0]}", short)


if __name__ == "__main__":
    main() if len(sys.argv) == 1 else globals()[sys.argv[1]](os.environ["SERVER"])
