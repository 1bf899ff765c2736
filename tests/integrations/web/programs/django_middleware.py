"""Each kind of Django middleware. A request's path says which part is slow, or what it raises."""

import asyncio
import functools
import sys
import time
import traceback
from concurrent.futures import ThreadPoolExecutor

import django
from asgiref.sync import markcoroutinefunction
from django.conf import settings
from django.core.asgi import get_asgi_application
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpResponse, HttpResponseRedirect
from django.template import engines
from django.template.response import SimpleTemplateResponse
from django.test import AsyncClient, Client
from django.urls import re_path
from django.utils.deprecation import MiddlewareMixin

import otelhooks


def seconds(request, part):
    return 0.25 if request.path == f"/{part}" else 0


def function(get_response):
    @functools.wraps(get_response)
    def layer(request):
        response = get_response(request)
        time.sleep(seconds(request, "function"))  # function
        return response

    return layer


def unused(get_response):
    return get_response


class Async:
    async_capable, sync_capable = True, False

    def __init__(self, get_response):
        self.get_response = get_response
        markcoroutinefunction(self)

    async def __call__(self, request):
        await asyncio.sleep(seconds(request, "async"))  # async
        return await self.get_response(request)

    async def process_view(self, request, *about_the_view):
        await asyncio.sleep(seconds(request, "async_view"))  # async_view


class InAThread:
    def __init__(self, get_response):
        self.get_response = get_response

    def __call__(self, request):
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(self.get_response, request).result()


class Mixin(MiddlewareMixin):
    def process_request(self, request):
        time.sleep(seconds(request, "request"))  # request
        time.sleep(seconds(request, "other_line"))  # other_line
        errors = {"/forbidden": PermissionDenied, "/missing": Http404, "/broken": LookupError}
        if request.path in errors:
            raise errors[request.path]("private")
        return HttpResponseRedirect("/") if request.path == "/moved" else None

    def process_view(self, request, *about_the_view):
        time.sleep(seconds(request, "before_view"))  # before_view

    def process_exception(self, request, error):
        time.sleep(seconds(request, "exception"))  # exception

    def process_template_response(self, request, response):
        time.sleep(seconds(request, "template"))  # template
        return response

    def process_response(self, request, response):
        time.sleep(seconds(request, "response"))  # response
        return response


def page(request):
    if request.path == "/frames":
        print(
            "wrapped:", any("otelhooks/kit" in each.filename for each in traceback.extract_stack())
        )
    time.sleep(seconds(request, "view"))
    if request.path in ("/exception", "/error_page"):
        raise LookupError("private")
    return SimpleTemplateResponse(engines["django"].from_string("ok"))


def handler500(request):
    time.sleep(seconds(request, "error_page"))
    return HttpResponse(status=500)


class Secretive:
    def __init__(self, get_response):
        Secretive.get_response = staticmethod(get_response)

    def __call__(self, request):
        return self.get_response(request)


server, *paths = sys.argv[1:]
layers = ["function", "unused", "Async", *["InAThread"] * (server == "wsgi"), "Mixin"]
layers = ["Mixin"] if server == "together" else layers
layers[1:1] = ["Secretive"] * ("secretive" in paths)
urlpatterns = [re_path("", page)]
settings.configure(
    ALLOWED_HOSTS=["*"],
    LOGGING_CONFIG=None,
    MIDDLEWARE=[f"__main__.{each}" for each in layers],
    ROOT_URLCONF=__name__,
    TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates"}],
)
django.setup()
client = (Client if server == "wsgi" else AsyncClient)(raise_request_exception=False)


async def get_together():
    await asyncio.gather(
        *(application(scope(path), receive(), asyncio.Queue().put) for path in paths)
    )


def scope(path):
    return {"type": "http", "method": "GET", "path": f"/{path}"}


def receive():
    messages = asyncio.Queue()
    messages.put_nowait({"type": "http.request"})
    return messages.get


if server == "together":
    application = get_asgi_application()
    sys.exit(asyncio.run(get_together()))
for path in paths:
    if path in ("configure", "shutdown"):
        getattr(otelhooks, path)()
        continue
    response = client.get(f"/{path}")
    print(path, (response if server == "wsgi" else asyncio.run(response)).status_code)
