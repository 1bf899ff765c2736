"""What timing adds to a request's middleware, beside what Sentry's middleware spans add.

Each side runs in a process of its own, since Sentry's patches can't be undone. They take turns.
Sentry is measured against itself with `middleware_spans` off, so its request span is left out.
"""

import asyncio
import io
import subprocess
import sys
import time
from contextlib import ExitStack
from functools import partial

from benchmarks.timing import best, per_call, show

REQUESTS = 30
DEFAULT_MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
urlpatterns = []


def django_requests():
    from django.conf import settings
    from django.core.wsgi import get_wsgi_application
    from django.http import HttpResponse
    from django.urls import path

    urlpatterns.append(path("", lambda request: HttpResponse("ok")))
    settings.configure(
        ALLOWED_HOSTS=["shop"],
        INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes"],
        MIDDLEWARE=DEFAULT_MIDDLEWARE,
        ROOT_URLCONF=__name__,
        SECRET_KEY="benchmark",
    )
    application = get_wsgi_application()
    environ = {"REQUEST_METHOD": "GET", "PATH_INFO": "/", "HTTP_HOST": "shop"}
    environ |= {"SERVER_NAME": "shop", "SERVER_PORT": "80", "wsgi.url_scheme": "http"}

    def request():
        response = application({**environ, "wsgi.input": io.BytesIO()}, lambda *_: None)
        assert b"".join(response) == b"ok"
        response.close()

    return partial(per_call, request, REQUESTS)


class RequestId:
    def __init__(self, app):
        self.app = app

    async def __call__(self, scope, receive, send):
        async def send_with_id(message):
            if message["type"] == "http.response.start":
                message["headers"].append((b"x-request-id", b"1"))
            await send(message)

        await self.app(scope, receive, send_with_id)


def fastapi_requests():
    from fastapi import FastAPI
    from fastapi.middleware import cors, gzip, httpsredirect, trustedhost

    app = FastAPI(telemetry={"tracing": False, "metrics": False, "logs": False})

    @app.get("/")
    async def page():
        return "ok"

    app.add_middleware(RequestId)
    app.add_middleware(gzip.GZipMiddleware)
    app.add_middleware(cors.CORSMiddleware, allow_origins=["https://shop"])
    app.add_middleware(trustedhost.TrustedHostMiddleware, allowed_hosts=["shop"])
    app.add_middleware(httpsredirect.HTTPSRedirectMiddleware)
    headers = [(b"host", b"shop"), (b"origin", b"https://shop"), (b"accept-encoding", b"gzip")]
    scope = {"type": "http", "method": "GET", "scheme": "https", "path": "/", "query_string": b""}

    async def receive():
        return {"type": "http.request"}

    async def send(message):
        assert message.get("status", 200) == 200

    async def requests():
        began = time.perf_counter()
        for _ in range(REQUESTS):
            await app({**scope, "headers": headers}, receive, send)
        return (time.perf_counter() - began) / REQUESTS

    loop = asyncio.new_event_loop()
    return lambda: loop.run_until_complete(requests())


def start_otelhooks():
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import InMemoryMetricReader
    from opentelemetry.sdk.trace import TracerProvider

    import otelhooks

    otelhooks.instrument(TracerProvider(), None, MeterProvider([InMemoryMetricReader()]))


def start_sentry(framework, has_spans):
    import sentry_sdk
    from sentry_sdk.integrations import django, fastapi, starlette

    class Discard(sentry_sdk.transport.Transport):
        def capture_envelope(self, envelope):
            pass

    kinds = [starlette.StarletteIntegration, fastapi.FastApiIntegration]
    kinds = [django.DjangoIntegration] if framework == "django" else kinds
    sentry_sdk.init(
        "http://key@127.0.0.1:9/1",
        transport=Discard,
        traces_sample_rate=1.0,
        default_integrations=False,
        integrations=[kind(middleware_spans=has_spans) for kind in kinds],
    )


def serve(framework, side):
    """Answer each line of input with the time of a request."""
    if side == "ours":
        start_otelhooks()
    elif side != "plain":
        start_sentry(framework, has_spans=side == "spans")
    measure = django_requests() if framework == "django" else fastapi_requests()
    for _ in sys.stdin:
        print(measure(), flush=True)


def ask(process):
    print(file=process.stdin, flush=True)
    return float(process.stdout.readline())


def compare(title, framework):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [sys.executable, "-m", "benchmarks.web", framework]
    with ExitStack() as stack:
        sides = ("plain", "ours", "sentry", "spans")
        processes = [stack.enter_context(subprocess.Popen([*command, s], **pipes)) for s in sides]
        plain, ours, sentry, spans = best(*(partial(ask, each) for each in processes), rounds=100)
    show(title, ours - plain, "Sentry's spans", spans - sentry, 0.3)
    show("  the whole request", ours, "without us", plain)


if __name__ == "__main__":
    if sys.argv[1:]:
        serve(*sys.argv[1:])
    else:
        compare("Added to a request through Django's 7 default layers", "django")
        compare("Added to a FastAPI request through 5 layers", "fastapi")
