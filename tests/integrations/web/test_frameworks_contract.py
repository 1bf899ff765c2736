"""The contract of `otelhooks.testing`, on the hooks of FastAPI, Flask and aiohttp."""

from otelhooks.testing import EventSystemContract
from tests.support.programs import ENVIRONMENTS


class Web(EventSystemContract):
    python = ENVIRONMENTS / "web/bin/python"


class TestFastAPIDependencies(Web):
    driver = "drivers/with_fastapi.py"
    event = "fastapi.dependency"
    lacks = ("fan-out",)


class TestFlaskBeforeRequest(Web):
    driver = "drivers/with_flask.py"
    event = "flask.before_request"
    variants = ("before_request",)
    lacks = ("fan-out",)


class TestFlaskTeardown(TestFlaskBeforeRequest):
    event = "flask.teardown_request"
    variants = ("teardown_request",)


class TestFlaskUrlValuePreprocessors(TestFlaskBeforeRequest):
    event = "flask.url_value_preprocessor"
    variants = ("url_value_preprocessor",)
    lacks = ("async",)


class TestAiohttpMiddleware(Web):
    driver = "drivers/with_aiohttp.py"
    event = "aiohttp.middleware"
    variants = ("middlewares",)


class TestAiohttpStartup(TestAiohttpMiddleware):
    event = "aiohttp.on_startup"
    variants = ("on_startup",)


class TestAiohttpResponsePrepare(TestAiohttpStartup):
    event = "aiohttp.on_response_prepare"
    variants = ("on_response_prepare",)
