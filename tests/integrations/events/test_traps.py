"""What is particular to one library, where a stand-in could do harm or miss the subscriber."""

from pathlib import Path

import pytest

PROGRAMS = Path(__file__).with_name("programs")


@pytest.fixture
def calls(programs, receiver):
    programs.use("events")

    def count():
        points = receiver.points("otelhooks.handler.duration")
        return {
            (
                p.labels["otelhooks.subscriber"].removeprefix("__main__."),
                p.labels["otelhooks.event"],
            ): p.count
            for p in points
        }

    return count


def test_each_of_sqlalchemys_ways_to_listen_is_timed_under_the_users_name(calls, compare):
    source = (PROGRAMS / "sqlalchemy_listeners.py").read_text()
    assert compare("import warnings; warnings.simplefilter('ignore')", source).count("once") == 1
    assert calls() == {
        ("inherited", "sqlalchemy.before_insert"): 2,
        ("Task.lower", "sqlalchemy.set"): 2,
        ("once", "sqlalchemy.after_commit"): 1,
        ("named", "sqlalchemy.after_insert"): 2,
        ("legacy", "sqlalchemy.before_execute"): 2,
    }


def test_a_sqlalchemy_event_counts_once_however_its_listeners_take_it(calls, compare, receiver):
    source = """
        from sqlalchemy import create_engine, event
        from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

        class Base(DeclarativeBase):
            pass

        class Task(Base):
            __tablename__ = "task"
            id: Mapped[int] = mapped_column(primary_key=True)

        events = {"after_insert": Task, "set": Task.id, "transient_to_pending": Session}
        for name, target in events.items():
            for options in {}, {"raw": True}, {"named": True}:
                event.listen(target, name, lambda *_, **__: None, **options)

        Base.metadata.create_all(engine := create_engine("sqlite://"))
        with Session(engine) as session:
            session.add_all([Task(id=1), Task(id=2)])
            session.commit()
    """
    compare(source)
    assert [point.count for point in receiver.points("otelhooks.events")] == [2, 2, 2]
    assert list(calls().values()) == [6, 6, 6]


def test_a_celery_receiver_that_is_retried_is_named_after_itself(calls, compare):
    source = """
        from celery import Celery, signals

        app = Celery(broker="memory://")

        @signals.task_success.connect(retry=True)
        def celebrate(result, **named):
            print(result)

        @app.task
        def work():
            return "done"

        work.apply()
    """
    assert compare(source) == "done\n"
    assert calls() == {("celebrate", "celery.task_success"): 1}


def test_a_handler_that_is_cancelled_before_it_starts_gives_no_warning(calls, compare):
    source = """
        import asyncio, gc, sys
        from pyee.asyncio import AsyncIOEventEmitter

        sys.stderr = sys.stdout

        async def handler():
            print("started")

        async def main():
            emitter = AsyncIOEventEmitter()
            emitter.on("a", handler)
            emitter.once("a", lambda: handler())
            emitter.emit("a")
            print([task.get_coro().__qualname__ for task in emitter._waiting])
            emitter.cancel()
            await asyncio.sleep(0)

        asyncio.run(main())
        gc.collect()
    """
    assert compare(source) == "['handler', 'handler']\n"
    assert calls() == {}


def test_a_signal_is_named_after_its_variable(calls, compare):
    source = """
        from blinker import Signal

        class Lazy:
            def __getattribute__(self, name):
                print("woken")

        class Shop:
            opened = Signal()

            def __init__(self):
                self.closed = Signal()

        def hear(sender):
            pass

        lazy, shop, paid = Lazy(), Shop(), Signal()
        [(s.connect(hear), s.send()) for s in (paid, Shop.opened, shop.closed, Signal())]
    """
    assert compare(source) == ""
    names = ["blinker.closed", "blinker.opened", "blinker.paid", "blinker.signal"]
    assert sorted(event for _, event in calls()) == names


LOGS = """
    import logging
    logging.basicConfig()
    logging.warning("paid")
    logging.getLogger("otelhooks").warning("ours")
"""


@pytest.mark.parametrize(("flags", "timed"), [((), 0), (("--enable", "Logging"), 1)])
def test_log_handlers_are_timed_only_when_enabled_and_never_for_our_own_records(
    programs, flags, timed
):
    assert f", {timed} subscriber call" in programs.run(LOGS, *flags).stderr


def test_a_log_handler_that_counts_frames_finds_the_caller(programs, calls, compare):
    programs.env["OTELHOOKS_ENABLE"] = "logging"
    source = """
        import logging, sys
        from loguru import logger

        class ToLoguru(logging.Handler):
            def emit(self, record):
                logger.opt(depth=6).info(record.getMessage())

        def pay():
            logging.getLogger("shop").warning("paid")

        logger.add(sys.stdout, format="{function} {message}")
        logging.root.addHandler(ToLoguru())
        pay()
    """
    assert compare(source) == "pay paid\n"
    assert calls() == {("ToLoguru.emit", "logging.warning"): 1}


def test_a_listener_in_async_sqlalchemy_does_not_block_the_loop(calls, compare, receiver):
    source = """
        import asyncio
        from sqlalchemy import event, util
        from sqlalchemy.ext.asyncio import create_async_engine

        engine = create_async_engine("sqlite+aiosqlite://")
        event.listen(engine.sync_engine, "begin", lambda _: util.await_only(asyncio.sleep(0.3)))

        async def main():
            async with engine.begin():
                pass
            await engine.dispose()

        asyncio.run(main())
    """
    compare(source)
    assert receiver.span("hook ").attributes["otelhooks.cause"] == "waiting"


def test_a_flood_of_names_hides_no_subscriber(calls, compare):
    source = """
        import pyee

        emitter = pyee.EventEmitter()
        for number in range(3000):
            emitter.once(f"reply:{number}", repr)
            emitter.emit(f"reply:{number}", "")
        emitter.on("paid", len)
        emitter.emit("paid", "")
    """
    compare(source)
    counted = calls()
    assert len(counted) == 202
    assert counted["builtins.len", "pyee.(other)"] == 1


def test_flasks_abort_is_a_denial(calls, compare, receiver):
    source = """
        import flask

        flask.request_started.connect(lambda app: flask.abort(403), weak=False)
        print(flask.Flask("shop").test_client().get("/").status_code)
    """
    assert compare(source) == "403\n"
    span = receiver.span("hook ")
    assert span.outcome == "deny" and "otelhooks.enforced" not in span.attributes


def test_the_program_gets_its_own_subscribers_back(calls, compare):
    said = compare((PROGRAMS / "own_receivers.py").read_text())
    assert "False" not in said
    assert calls() == {
        ("receiver", "django.signal"): 1,
        ("receiver", "celery.signal"): 1,
        ("receiver", "blinker.signal"): 1,
        ("awaited", "blinker.signal"): 1,
        ("Plugin.paid", "pluggy.paid"): 1,
    }
