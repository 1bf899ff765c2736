"""Telemetry is switched on and off again after the applications have served a request."""

import asyncio
import contextlib

import fastapi
import flask
import httpx
from fastapi.dependencies import utils

import otelhooks

api, site = fastapi.FastAPI(), flask.Flask("shop")


async def session():
    yield


@api.get("/", dependencies=[fastapi.Depends(session)])
async def client_hangs_up():
    asyncio.current_task().cancel()
    await asyncio.Event().wait()


@site.before_request
def gate():
    pass


async def ask_the_api():
    async with httpx.AsyncClient(transport=httpx.ASGITransport(api)) as client:
        await client.get("http://127.0.0.1/")


def functions():
    return [dict(vars(each)) for each in (utils, fastapi.routing, flask.Flask)]


before = functions()
for step in (otelhooks.configure, otelhooks.shutdown, lambda: None):
    site.test_client().get("/")
    with contextlib.suppress(asyncio.CancelledError):
        asyncio.run(ask_the_api())
    step()
print("restored:", functions() == before)
