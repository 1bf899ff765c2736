"""The contract of `otelhooks.testing`, on Django's and Starlette's middleware."""

import sys
from typing import ClassVar

from otelhooks.testing import EventSystemContract
from tests.support.programs import ENVIRONMENTS


class TestDjango(EventSystemContract):
    python = ENVIRONMENTS / "web/bin/python"
    driver = "drivers/with_django_middleware.py"
    event = "django.middleware"
    variants = ("wsgi", "asgi")


class TestOldestDjango(TestDjango):
    python = sys.executable
    env: ClassVar = {"PYTHONPATH": str(ENVIRONMENTS / "events-old")}
    variants = ("asgi",)


class TestStarlette(EventSystemContract):
    python = ENVIRONMENTS / "web/bin/python"
    driver = "drivers/with_starlette.py"
    event = "starlette.middleware"
    variants = ("starlette-asgi", "fastapi-dispatch", "mount-dispatch", "route-asgi")
