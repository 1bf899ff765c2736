"""Hooks that note something on the request's span. Each is slow on the first request."""

import asyncio
import time

import fastapi
import flask
import httpx
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider

api, site = fastapi.FastAPI(telemetry={"tracing": False}), flask.Flask("shop")
tracer = TracerProvider().get_tracer("shop")


def annotate(key):
    time.sleep(0.15 * is_first)
    trace.get_current_span().set_attribute(key, True)


@api.middleware("http")
async def layer(request, call_next):
    annotate("layer")
    return await call_next(request)


@api.get("/", dependencies=[fastapi.Depends(lambda: annotate("dependency"))])
async def view():
    trace.get_current_span().set_attribute("view", True)


async def ask_the_api():
    async with httpx.AsyncClient(transport=httpx.ASGITransport(api)) as client:
        await client.get("http://127.0.0.1/")


site.before_request(lambda: annotate("before_request"))
for is_first in (True, False):  # noqa: B007
    with tracer.start_as_current_span("request") as span:
        asyncio.run(ask_the_api())
        site.test_client().get("/")
    print(*span.attributes)
