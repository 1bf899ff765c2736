"""Telemetry is switched on and off again while the server runs."""

import asyncio

from aiohttp import test_utils, web, web_app

import otelhooks


@web.middleware
async def layer(request, handler):
    print("the view itself:", id(handler) == id(view))
    return await handler(request)


async def view(request):
    return web.Response()


def seams():
    return web_app._cached_build_middleware, web.UrlMappingMatchInfo.apps, web_app.Signal.send


async def main():
    app = web.Application(middlewares=[layer])
    app.router.add_get("/", view)
    before = seams()
    async with test_utils.TestClient(test_utils.TestServer(app)) as client:
        for step in (otelhooks.configure, otelhooks.shutdown, lambda: None):
            await client.get("/")
            step()
    print("restored:", seams() == before)


asyncio.run(main())
