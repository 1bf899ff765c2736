"""Sentry wraps each layer, for its own spans."""

import django
import sentry_sdk
from django.conf import settings
from django.test import Client
from sentry_sdk.integrations.django import DjangoIntegration
from sentry_sdk.integrations.starlette import StarletteIntegration
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.testclient import TestClient


class Discard(sentry_sdk.transport.Transport):
    def capture_envelope(self, envelope):
        pass


class ForDjango:
    def __init__(self, inner):
        self.inner = inner

    def __call__(self, request):  # ForDjango
        return self.inner(request)


class ForStarlette:
    def __init__(self, app):
        self.app = app

    async def __call__(self, scope, receive, send):  # ForStarlette
        await self.app(scope, receive, send)


sentry_sdk.init(
    "http://key@127.0.0.1:9/1",
    transport=Discard,
    default_integrations=False,
    integrations=[
        each(middleware_spans=True) for each in (DjangoIntegration, StarletteIntegration)
    ],
)
urlpatterns = []
settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["*"], MIDDLEWARE=["__main__.ForDjango"])
django.setup()
print(Client().get("/").status_code)
print(TestClient(Starlette(middleware=[Middleware(ForStarlette)])).get("/").status_code)
