"""What reading requests in the HTTP clients costs: those that go to no model, and those that do."""

import asyncio
import json
import os
import sys
import threading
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


def serve_requests(url, flush):
    import aiohttp
    import httpx2
    import openai
    import requests

    async def open_session():
        return aiohttp.ClientSession()

    async def by_aiohttp():
        async with session.post(orders, json={"item": 1}) as response:
            await response.read()

    loop, orders = asyncio.new_event_loop(), f"{url}/shop/v2/orders"
    session, client = loop.run_until_complete(open_session()), httpx2.Client()
    works = {
        "httpx": partial(client.post, orders, json={"item": 1}),
        "requests": partial(requests.Session().post, orders, json={"item": 1}),
        "aiohttp": lambda: loop.run_until_complete(by_aiohttp()),
    }
    # Not `create`, whose own walk over the messages would drown what we add.
    by_openai = partial(openai.OpenAI(base_url=url, api_key="none").post, cast_to=object)
    for length in LENGTHS:
        body = {"messages": [{"role": "user", "content": "word " * 40}] * length, "model": "m"}
        works[f"openai{length}"] = partial(by_openai, "/chat/completions", body=body)
        works[f"other{length}"] = partial(client.post, f"{url}/chat/completions", json=body)
    serve(flush, **works)
    loop.run_until_complete(session.close())


def plain(url):
    serve_requests(url, lambda: True)


def guarded(url):
    import otelhooks

    otelhooks.configure()
    otelhooks.add_hook("before_llm", lambda request: request.model == "m")
    serve_requests(url, otelhooks.flush)


def main():
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with Receiver() as receiver:
        env = {**receiver.env, "SERVER": f"http://127.0.0.1:{server.server_port}"}
        start = partial(worker, __spec__.name, env=env)
        with start("plain") as bare, start("guarded") as ours:

            def both(work, calls):
                return best(partial(ours, work, calls), partial(bare, work, calls))

            for client in ("httpx", "requests", "aiohttp"):
                us, alone = both(client, 100)
                show(f"A plain request by {client}, with a guard", us, "without us", alone, 1.03)
            for client in ("openai", "other"):
                times = [both(f"{client}{length}", 20) for length in LENGTHS]
                short, long = (us - alone for us, alone in times)
                title = f"Added to {LENGTHS[1]:,} messages, sent by {client}"
                show(title, long, f"added to {LENGTHS[0]}", short)


if __name__ == "__main__":
    main() if len(sys.argv) == 1 else globals()[sys.argv[1]](os.environ["SERVER"])
