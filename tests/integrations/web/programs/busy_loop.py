"""Requests that overlap, to a view that blocks the loop. Only `translate` is slow itself."""

import asyncio
import time

import fastapi
import httpx

app = fastapi.FastAPI()


async def translated(chunks):
    async for chunk in chunks:
        time.sleep(0.2)  # translated
        yield chunk


@app.middleware("http")
async def translate(request, call_next):
    response = await call_next(request)
    if request.url.path == "/translated":
        response.body_iterator = translated(response.body_iterator)
    return response


@app.get("/{name}")
async def view(name):
    time.sleep(0.15)
    if name == "broken":
        raise LookupError("private")


async def main():
    transport = httpx.ASGITransport(app, raise_app_exceptions=False)
    async with httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1") as client:
        print(*await asyncio.gather(*map(client.get, ["/a", "/broken", "/b", "/c"])))
        print(await client.get("/translated"))


asyncio.run(main())
