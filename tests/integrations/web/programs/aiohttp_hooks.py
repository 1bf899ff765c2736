import asyncio
import contextlib
import logging
import time
import warnings

from aiohttp import TraceConfig, test_utils, web

warnings.simplefilter("ignore")
logging.disable()


@web.middleware
async def gate(request, handler):
    if request.path == "/cached":
        return web.Response(text="cached")
    if request.path == "/old":
        raise web.HTTPFound("/cached")
    return await handler(request)


@web.middleware
async def slow_afterwards(request, handler):
    print(handler == SlowView, isinstance(handler, type), handler.__name__)
    response = await handler(request)
    time.sleep(0.3)  # slow_afterwards
    return response


async def factory(given, handler):
    async def old_style(request):
        print(given is app)
        return await handler(request)

    return old_style


@web.middleware
async def innermost(request, handler):
    return await handler(request)


class SlowView(web.View):
    async def get(self):
        await asyncio.sleep(0.3)
        return web.Response(text=str([type(each) for each in self.request.match_info.apps]))


async def broken_view(request):
    raise LookupError("private")


async def slow_to_open(app):
    await asyncio.sleep(0.3)  # slow_to_open
    yield


@contextlib.asynccontextmanager
async def slow_to_close(app):
    yield
    await asyncio.sleep(0.3)  # slow_to_close


async def hear(*args):
    pass


app = web.Application(middlewares=[web.normalize_path_middleware(), gate, factory, innermost])
admin = web.Application(middlewares=[slow_afterwards])
admin.router.add_view("/slow", SlowView)
app.router.add_view("/slow", SlowView)
app.router.add_get("/broken", broken_view)
app.cleanup_ctx.append(slow_to_open)
admin.cleanup_ctx.append(slow_to_close)
for signal in (admin.on_startup, app.on_response_prepare, app.on_shutdown, app.on_cleanup):
    signal.append(hear)
app.add_subapp("/admin", admin)


async def main():
    tracing = TraceConfig()
    tracing.on_request_start.append(hear)
    async with test_utils.TestClient(test_utils.TestServer(app), trace_configs=[tracing]) as client:
        for path in ("/admin/slow", "/slow", "/broken", "/missing", "/cached", "/old"):
            response = await client.get(path, allow_redirects=False)
            print(response.status, await response.text())


asyncio.run(main())
