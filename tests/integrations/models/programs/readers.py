"""Sends and reads in the less usual ways of the HTTP clients. Prints what it saw."""

import asyncio
import io
import json
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import aiohttp
import httpx
import requests
import vcr

import otelhooks

BODY = {"model": "m", "messages": []}
EVENTS = [b'data: {"choices": [{"delta": {"content": "hi"}}]}\n\n'] * 2 + [b"data: [DONE]\n\n"]


class Answers(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.send_response_only(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("transfer-encoding", "chunked")
        self.send_header("port", self.client_address[1])
        self.end_headers()
        self.wfile.write(b"".join(b"%x\r\n%s\r\n" % (len(each), each) for each in [*EVENTS, b""]))


def raw():
    with requests.post(url, json=BODY, stream=True) as response:
        file = response.raw
        has_socket = file.fileno() == file.connection.sock.fileno()
        return has_socket, [len(chunk) for chunk in file.read_chunked()], file.closed


def replayed():
    with vcr.use_cassette(f"{sys.argv[1]}.yaml"):
        return requests.post(url, json=BODY).text


async def by_aiohttp():
    async with aiohttp.ClientSession() as session:
        async with session.post(url, json=BODY) as response:
            chunks = [(len(data), ends) async for data, ends in response.content.iter_chunks()]
        async with session.post(url, json=BODY) as response:
            await asyncio.wait_for(response.content.wait_eof(), 10)
            rest = response.content.read_nowait()
        with suppress(TypeError):
            await session.post(url, json={"model": object()})
    return [chunk for chunk in chunks if chunk[0]], len(rest)


def connections_for_two_denials():
    otelhooks.add_hook("after_llm", lambda _: False)
    ports = set()
    with requests.Session() as session:
        for _ in range(2):
            response = session.post(url, json=BODY, stream=True)
            ports.add(response.headers["port"])
            with suppress(otelhooks.HookDenied):
                list(response.iter_lines())
    return len(ports)


async def denials_of_unusual_requests():
    otelhooks.add_hook("before_llm", lambda _: False)
    text = json.dumps(BODY)
    async with aiohttp.ClientSession() as session:
        outcomes = await asyncio.gather(
            session.post(f"{url}#fragment", data=text),
            session.post(url, data=io.StringIO(text)),
            asyncio.to_thread(requests.post, url, data=bytearray(text.encode())),
            asyncio.to_thread(httpx.post, url, content=io.BytesIO(text.encode())),
            return_exceptions=True,
        )
    return [type(each).__name__ for each in outcomes]


server = ThreadingHTTPServer(("127.0.0.1", 0), Answers)
server.handle_error = lambda *_: None
threading.Thread(target=server.serve_forever, daemon=True).start()
url = f"http://127.0.0.1:{server.server_port}/v1/chat/completions"
if sys.argv[1] == "denied":
    print(connections_for_two_denials())
elif sys.argv[1] == "unusual":
    print(*asyncio.run(denials_of_unusual_requests()))
else:
    asked = []
    if sys.argv[1] == "watched":
        otelhooks.add_hook("before_llm", asked.append)
    print(json.dumps([raw(), replayed(), asyncio.run(by_aiohttp())]))
    print(len(asked))
