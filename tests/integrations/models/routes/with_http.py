"""No model client at all: each format, posted by hand through each HTTP client."""

import json

import aiohttp
import httpx
import httpx2
import requests
from bodies import CHAT, GEMINI, MESSAGES, OLLAMA, RESPONSES, Ask
from harness import LOOP, URL, play, route


def gemini_path(ask):
    method = "streamGenerateContent?alt=sse" if ask.stream else "generateContent"
    return f"/v1beta/models/scripted:{method}"


FORMATS = {
    "chat": (lambda _: "/v1/chat/completions", Ask.chat, CHAT, "tools choices"),
    "responses": (lambda _: "/v1/responses", Ask.responses, RESPONSES, "tools"),
    "messages": (lambda _: "/v1/messages", Ask.messages, MESSAGES, "tools"),
    "gemini": (gemini_path, Ask.gemini, GEMINI, "tools choices"),
    "ollama": (lambda _: "/api/chat", Ask.ollama, OLLAMA, "tools"),
}


def parsed(*lines):
    """The JSON in the lines of a stream."""
    texts = (line.decode() if isinstance(line, bytes) else line for line in lines)
    return [json.loads(text.removeprefix("data: ")) for text in texts if "{" in text]


def with_httpx(client):
    def post(url, body, stream):
        if not stream:
            yield client.post(url, json=body).raise_for_status().json()
            return
        with client.stream("POST", url, json=body) as response:
            for line in response.raise_for_status().iter_lines():
                yield from parsed(line)

    return post


def with_async_httpx(client):
    async def post(url, body, stream):
        if not stream:
            yield (await client.post(url, json=body)).raise_for_status().json()
            return
        async with client.stream("POST", url, json=body) as response:
            async for line in response.raise_for_status().aiter_lines():
                for event in parsed(line):
                    yield event

    return post


def with_requests(url, body, stream):
    with requests.post(url, json=body, stream=stream) as response:
        response.raise_for_status()
        if not stream:
            yield response.json()
            return
        for line in response.iter_lines():
            yield from parsed(line)


async def with_aiohttp(url, body, stream):
    async with session.post(url, json=body, raise_for_status=True) as response:
        if not stream:
            yield await response.json()
            return
        async for line in response.content:
            for event in parsed(line):
                yield event


def routes(client, post, formats=FORMATS):
    for name in formats:
        path, body, readers, can = FORMATS[name]

        def send(ask, path=path, body=body):
            return post(URL + path(ask), body(ask), ask.stream)

        route(f"{client} {name}", send, *readers, can=can)


def gemini_array(ask):
    """Without `alt=sse`, Gemini streams one JSON array."""
    url = f"{URL}/v1beta/models/scripted:streamGenerateContent"
    response = requests.post(url, json=ask.gemini())
    response.raise_for_status()
    return iter(response.json())


session = aiohttp.ClientSession(loop=LOOP)
routes("httpx", with_httpx(httpx.Client()))
routes("async httpx", with_async_httpx(httpx.AsyncClient()), ["chat"])
routes("httpx2", with_httpx(httpx2.Client()), ["chat"])
routes("async httpx2", with_async_httpx(httpx2.AsyncClient()), ["chat"])
routes("requests", with_requests)
routes("aiohttp", with_aiohttp)
route("requests gemini array", gemini_array, piece=GEMINI[1], can="tools")
play(all_can="gzip cut")
LOOP.run_until_complete(session.close())
