"""Each subscriber is a dependency of the one route, which is solved as a request would solve it."""

import asyncio
import inspect

import fastapi

dependencies = []


def subscribe(function):
    """FastAPI would take the scenario's `*args` and `**kwargs` for query parameters."""
    plain = getattr(function, "__func__", function)
    own = (
        [] if plain is function else [inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)]
    )
    plain.__signature__ = inspect.Signature(own)
    dependencies.append(function)


unsubscribe = dependencies.remove


def held():
    return [each.call for each in route().dependant.dependencies]


def route():
    depends = [fastapi.Depends(each) for each in dependencies]
    return fastapi.routing.APIRoute("/", lambda: "ok", dependencies=depends)


async def request():
    sent = []

    async def send(message):
        sent.append(message)

    scope = {"type": "http", "method": "GET", "path": "/", "headers": [], "query_string": b""}
    await fastapi.middleware.asyncexitstack.AsyncExitStackMiddleware(route().app)(scope, None, send)
    return sent[0]["status"]


def send():
    return asyncio.run(request())
