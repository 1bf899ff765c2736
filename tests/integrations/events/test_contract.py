"""The contract of `otelhooks.testing`, on each event system that is built in."""

import sys
from typing import ClassVar

from otelhooks.testing import EventSystemContract
from tests.support.programs import ENVIRONMENTS


class Newest(EventSystemContract):
    python = ENVIRONMENTS / "events/bin/python"


class Older:
    """The main environment has Django 5.2 and pyee 13, the last for Python 3.11."""

    python = sys.executable


class Oldest(Older):
    env: ClassVar = {"PYTHONPATH": str(ENVIRONMENTS / "events-old")}


class TestDjango(Newest):
    driver = "drivers/with_django.py"
    event = "django.order_paid"
    variants = ("send", "send_robust", "asend", "asend_robust")


class TestOlderDjango(Older, TestDjango):
    variants = ("asend_robust",)


class TestOldestDjango(Oldest, TestDjango):
    variants = ("send_robust",)
    lacks = ("async",)


class TestOnCommit(Newest):
    driver = "drivers/with_on_commit.py"
    event = "django.on_commit"
    variants = ("atomic", "at_once")
    lacks = ("async", "fan-out")


class TestOlderOnCommit(Older, TestOnCommit):
    variants = ("atomic",)


class TestOldestOnCommit(Oldest, TestOnCommit):
    variants = ("atomic",)


class TestBlinker(Newest):
    driver = "drivers/with_blinker.py"
    event = "blinker.order_paid"
    variants = ("send",)
    lacks = ("async", "order")


class TestAsyncBlinker(TestBlinker):
    variants = ("send_async",)
    lacks = ("order",)


class TestFlask(TestBlinker):
    event = "blinker.request-started"
    variants = ("flask",)
    lacks = ("order",)


class TestPluggy(Newest):
    driver = "drivers/with_pluggy.py"
    event = "pluggy.order_paid"
    lacks = ("async",)


class TestOldestPluggy(Oldest, TestPluggy):
    pass


class TestPyee(Newest):
    driver = "drivers/with_pyee.py"
    event = "pyee.order_paid"
    variants = ("on", "once")
    lacks = ("async",)


class TestOlderPyee(Older, TestPyee):
    variants = ("once",)


class TestPyeeOnAnExecutor(TestPyee):
    variants = ("executor",)
    lacks = ("async", "context")


class TestPyeeOnAsyncio(TestPyee):
    variants = ("asyncio",)
    lacks = ()


class TestOlderPyeeOnAsyncio(Older, TestPyeeOnAsyncio):
    pass


class TestPyeeOnTrio(TestPyee):
    variants = ("trio",)
    lacks = ("order",)


class TestSQLAlchemyAttribute(Newest):
    driver = "drivers/with_sqlalchemy.py"
    event = "sqlalchemy.set"
    variants = ("set",)
    lacks = ("async",)


class TestSQLAlchemyMapper(TestSQLAlchemyAttribute):
    event = "sqlalchemy.after_insert"
    variants = ("after_insert",)


class TestSQLAlchemyEngine(TestSQLAlchemyAttribute):
    event = "sqlalchemy.before_cursor_execute"
    variants = ("before_cursor_execute",)


class TestSQLAlchemySession(TestSQLAlchemyAttribute):
    event = "sqlalchemy.before_flush"
    variants = ("before_flush",)


class TestCelery(Newest):
    driver = "drivers/with_celery.py"
    event = "celery.task_prerun"
    lacks = ("async",)


class TestAPScheduler(Newest):
    driver = "drivers/with_apscheduler.py"
    event = "apscheduler.all_jobs_removed"
    lacks = ("async",)


class TestSphinx(EventSystemContract):
    python = ENVIRONMENTS / "web/bin/python"
    driver = "drivers/with_sphinx.py"
    event = "sphinx.order-paid"
    lacks = ("async",)


class TestScrapySignal(EventSystemContract):
    python = ENVIRONMENTS / "web/bin/python"
    driver = "drivers/with_scrapy_signals.py"
    event = "scrapy.item_scraped"
    variants = ("send_catch_log", "send_catch_log_deferred")
    lacks = ("async",)


class TestAsyncScrapySignal(TestScrapySignal):
    variants = ("send_catch_log_async",)
    lacks = ()


class TestScrapyPipeline(EventSystemContract):
    python = ENVIRONMENTS / "web/bin/python"
    driver = "drivers/with_scrapy_components.py"
    event = "scrapy.process_item"
    variants = ("process_item",)


class TestScrapyDownloaderMiddleware(TestScrapyPipeline):
    event = "scrapy.process_request"
    variants = ("process_request",)
    lacks = ("fan-out",)


class TestScrapySpiderMiddleware(TestScrapyPipeline):
    event = "scrapy.process_spider_input"
    variants = ("process_spider_input",)
    lacks = ("async", "fan-out")


class TestLogging(Newest):
    driver = "drivers/with_logging.py"
    event = "logging.warning"
    flags = ("--enable", "logging")
    lacks = ("async",)


class TestOwnBus(Newest):
    driver = "drivers/with_own_bus.py"
    event = "Bus.order_paid"
    flags = ("--bus", "shop:Bus")
