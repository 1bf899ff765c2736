"""Subscribers as layers of MIDDLEWARE, under WSGI or ASGI."""

import asyncio
import inspect
import sys

import django
from asgiref.sync import SyncToAsync
from django.conf import settings
from django.http import HttpResponse
from django.test import AsyncClient, Client
from django.urls import path

server = sys.argv[1]
layers, views, inner_layers = [], [], []
subscribe, unsubscribe = layers.append, layers.remove


def page(request):
    views.pop()()
    return HttpResponse("ok")


def factory_for(function):
    def factory(get_response):
        inner_layers.append(get_response)
        getattr(function, "__self__", function).get_response = get_response
        return function

    factory.async_capable = inspect.iscoroutinefunction(function)
    factory.sync_capable = not factory.async_capable
    return factory


def call_next(request):
    return inner_layers.pop()(request)


def send(view=int):
    views[:] = [view]
    factories = {f"layer{at}": factory_for(each) for at, each in enumerate(layers)}
    globals().update(factories)
    settings.MIDDLEWARE = [f"{__name__}.{name}" for name in factories]
    try:
        response = Client().get("/") if server == "wsgi" else asyncio.run(AsyncClient().get("/"))
        return response.status_code
    finally:
        inner_layers.clear()
        globals().update(dict.fromkeys(factories))
        SyncToAsync.single_thread_executor.submit(int).result()  # It holds its last work.


urlpatterns = [path("", page)]
settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["*"], LOGGING_CONFIG=None)
django.setup()
