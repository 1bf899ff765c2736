"""Each kind of ASGI middleware. A request's path says which part is slow, or what it raises."""

import asyncio
import functools
import sys
import time

from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.responses import PlainTextResponse, RedirectResponse, StreamingResponse
from starlette.routing import Route

import otelhooks


def seconds(scope, part):
    return 0.25 if scope["path"] == f"/{part}" else 0


class Base:
    def __init__(self, app):
        self.app = app

    async def __call__(self, scope, receive, send):
        await self.app(scope, receive, send)


class Pure(Base):
    async def __call__(self, scope, receive, send):
        async def send_slowly(message):
            if message["type"] == "http.response.start":
                await asyncio.sleep(seconds(scope, "send"))  # send
                time.sleep(seconds(scope, "blocking_send"))  # blocking_send
                if scope["path"] == "/broken_send":
                    raise LookupError("private")
            await send(message)

        async def receive_slowly():
            if not body:
                await asyncio.Event().wait()  # As a layer does that has replayed the body.
            await asyncio.sleep(seconds(scope, "receive"))  # receive
            return body.pop()

        if scope["path"] == "/moved":
            return await RedirectResponse("/")(scope, receive, send)
        if scope["path"] == "/other_app":
            return await other_app(scope, receive, send)
        body = [await receive()]
        await asyncio.sleep(seconds(scope, "pure"))  # pure
        return await super().__call__(scope, receive_slowly, send_slowly)


async def dispatch(request, call_next):
    response = await call_next(request)
    await asyncio.sleep(seconds(request.scope, "dispatch"))  # dispatch
    await asyncio.sleep(seconds(request.scope, "beside_a_stream"))  # beside_a_stream
    if request.url.path in ("/read_stream", "/read_before_background"):
        return PlainTextResponse(b"".join([each async for each in response.body_iterator]))
    return response


def function(app):
    @functools.wraps(app)
    async def layer(scope, receive, send):
        await asyncio.sleep(seconds(scope, "function"))  # function
        await app(scope=scope, receive=receive, send=send)

    return layer


async def page(request):
    async def chunks():
        await asyncio.sleep(seconds(request.scope, "beside_a_stream"))
        yield "o"
        await asyncio.sleep(0.25)
        yield "k"

    if request.url.path.endswith("stream"):
        return StreamingResponse(chunks())
    await request.body()
    await asyncio.sleep(seconds(request.scope, "view") + seconds(request.scope, "other_app"))
    if request.url.path == "/broken_view":
        raise LookupError("private")
    task = BackgroundTask(asyncio.sleep, 0.25 * request.url.path.endswith("background"))
    return PlainTextResponse("ok", background=task)


async def get(path):
    scope = {"type": "http", "method": "GET", "path": f"/{path}", "headers": []}
    scope["query_string"], sent = b"", []

    async def receive():
        await asyncio.sleep(seconds(scope, "slow_upload"))
        return {"type": "http.request"}

    async def send(message):
        await asyncio.sleep(seconds(scope, "slow_client"))
        sent.append(message.get("status") or message["body"])

    try:
        await app(scope, receive, send)
    except LookupError as error:
        sent.append(repr(error))
    print(path, sent)


async def get_together():
    await asyncio.gather(*map(get, paths))


def chain():
    layers = [app.middleware_stack]
    while hasattr(layers[-1], "app") and len(layers) < 5:
        layers.append(layers[-1].app)
    return [type(each).__name__ for each in layers]


when, *paths = sys.argv[1:]
middleware = [
    Middleware(GZipMiddleware),
    Middleware(Pure),
    Middleware(BaseHTTPMiddleware, dispatch=dispatch),
    *[Middleware(function)] * (when != "late"),
]
app = Starlette(routes=[Route("/{path:path}", page)], middleware=middleware)
other_app = Starlette(routes=app.routes)
if when == "late":
    asyncio.run(get("first"))
    own_call = Pure.__call__
    otelhooks.configure()
if when == "together":
    asyncio.run(get_together())
else:
    for path in paths:
        asyncio.run(get(path))
print(chain()[:4])
if when == "late":
    otelhooks.shutdown()
    print("restored:", Pure.__call__ is own_call)
    print("its own function:", app.middleware_stack.app.app.app.dispatch_func is dispatch)
