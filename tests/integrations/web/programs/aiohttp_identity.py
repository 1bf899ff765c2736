import asyncio
import warnings

from aiohttp import test_utils, web

warnings.simplefilter("ignore")


async def login(request):
    return web.Response()


@web.middleware
async def new_style(request, handler):
    if handler is not login:
        raise web.HTTPForbidden
    return await handler(request)


async def old_style(app, handler):
    async def check(request):
        return await handler(request) if handler is login else web.Response(status=403)

    return check


async def main(middleware):
    app = web.Application(middlewares=[middleware])
    app.router.add_get("/", login)
    async with test_utils.TestClient(test_utils.TestServer(app)) as client:
        print((await client.get("/")).status)


asyncio.run(main(new_style))
asyncio.run(main(old_style))
