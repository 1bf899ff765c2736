"""Subscribers that attach is too late for. Each function sets up one kind, and uses it."""

import asyncio

import httpx
import sqlalchemy.orm
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.responses import Response
from starlette.routing import Mount, Route

GZIP = [Middleware(GZipMiddleware)]


def index(request):
    return Response()


def plain(app):
    return lambda *args: app(*args)


def serve(app):
    client = httpx.AsyncClient(transport=httpx.ASGITransport(app))
    for _ in range(2):
        asyncio.run(client.get("http://127.0.0.1/"))


def neither():
    serve(Starlette(routes=[Mount("", routes=[Route("/", index)])], middleware=GZIP))


def on_a_route():
    serve(Starlette(routes=[Mount("", routes=[Route("/", index, middleware=GZIP)])]))


def on_a_mount():
    serve(Starlette(routes=[Mount("", routes=[Route("/", index)], middleware=GZIP)]))


def a_plain_function():
    serve(Starlette(routes=[Route("/", index)], middleware=[Middleware(plain)]))


def a_listener():
    sqlalchemy.event.listen(sqlalchemy.orm.Mapper, "before_insert", lambda *_: None)
