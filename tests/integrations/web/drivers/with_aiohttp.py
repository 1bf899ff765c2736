"""aiohttp awaits what a subscriber returns, so each is called by an adapter of the same name."""

import asyncio
import functools
import inspect
import sys

from aiohttp import test_utils, web
from aiohttp.web_app import _cached_build_middleware

kind, subscribers = sys.argv[1], []
subscribe, unsubscribe = subscribers.append, subscribers.remove


def adapted(function):
    @web.middleware
    @functools.wraps(function)
    async def adapter(*args, handler=None):
        if inspect.isawaitable(result := function()):
            await result
        return handler and await handler(*args)

    return adapter


async def view(request):
    return web.Response()


async def serve(app):
    app.router.add_get("/", view)
    app.freeze()
    await app.startup()
    request = test_utils.make_mocked_request("GET", "/", app=app)
    request._match_info = None
    response = await app._handle(request)
    await request._prepare_hook(response)
    await app.shutdown()
    await app.cleanup()
    return response.status


def send():
    app = web.Application()
    getattr(app, kind).extend(map(adapted, subscribers))
    try:
        return asyncio.run(serve(app))
    finally:
        _cached_build_middleware.cache_clear()
