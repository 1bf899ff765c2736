"""Subscribers as ASGI functions, or as the `dispatch` of a `BaseHTTPMiddleware`."""

import asyncio
import sys

import httpx
from fastapi import FastAPI
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.responses import PlainTextResponse
from starlette.routing import Mount, Route

place, kind = sys.argv[1].split("-")
layers, inner_layers = [], []
subscribe, unsubscribe = layers.append, layers.remove


def middleware_for(function):
    def factory(app):
        inner_layers.append(app)
        return function

    return Middleware(factory) if kind == "asgi" else Middleware(BaseHTTPMiddleware, function)


def call_next(*args):
    return inner_layers.pop()(*args) if kind == "asgi" else args[1](args[0])


def send(view=int):
    async def page(request):
        view()
        return PlainTextResponse("ok")

    async def get(app):
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app)) as client:
            return (await client.get("http://shop/")).text

    inner_layers.clear()
    middleware, routes = [middleware_for(each) for each in layers], [Route("/", page)]
    build = {
        "starlette": lambda: Starlette(routes=routes, middleware=middleware),
        "fastapi": lambda: FastAPI(routes=routes, middleware=middleware),
        "mount": lambda: Starlette(routes=[Mount("", routes=routes, middleware=middleware)]),
        "route": lambda: Starlette(routes=[Route("/", page, middleware=middleware)]),
    }
    return asyncio.run(get(build[place]()))
