"""Each event system behind the same three methods. `send` returns whatever the library does."""

import asyncio
import logging
from types import ModuleType


class System:
    awaits = False
    """It takes async subscribers too."""

    def held(self):
        """The subscribers, as far as the library shows them."""
        return []


class Django(System):
    def __init__(self, way):
        global order_paid
        from django.conf import settings
        from django.dispatch import Signal

        settings.configure(DEBUG=True)
        order_paid = Signal()
        self.awaits = hasattr(order_paid, "asend")
        self._send = getattr(order_paid, way)
        self.subscribe, self.unsubscribe = order_paid.connect, order_paid.disconnect

    def send(self):
        from asgiref.sync import SyncToAsync

        assert order_paid.has_listeners()
        result = self._send(None)
        result = asyncio.run(result) if asyncio.iscoroutine(result) else result
        # Its thread holds the receivers until it moves on to other work.
        SyncToAsync.single_thread_executor.submit(int).result()
        return result

    def held(self):
        return [entry[1]() for entry in order_paid.receivers]


class OnCommit(System):
    def __init__(self, way):
        from django.conf import settings

        settings.configure(
            DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}
        )
        self._callbacks, self._is_atomic = [], way == "atomic"
        self.subscribe, self.unsubscribe = self._callbacks.append, self._callbacks.remove

    def send(self):
        from django.db import connection, transaction

        if not self._is_atomic:
            return [transaction.on_commit(each, robust=True) for each in self._callbacks]
        with transaction.atomic():
            for each in self._callbacks:
                transaction.on_commit(each)
            return [(queued, None) for _, queued, _ in connection.run_on_commit]


class Blinker(System):
    def __init__(self, way):
        import blinker
        import flask

        self.awaits = way != "send"
        self._way, self._app = way, flask.Flask("shop")
        self.order_paid = flask.request_started if way == "flask" else blinker.Signal()
        self.subscribe, self.unsubscribe = self.order_paid.connect, self.order_paid.disconnect

    def send(self):
        if self._way == "flask":
            return self._app.test_client().get("/").status_code
        if self._way == "send":
            return self.order_paid.send(self)

        def awaitable(function):
            async def call(*args):
                return function(*args)

            return call

        return asyncio.run(self.order_paid.send_async(self, _sync_wrapper=awaitable))

    def held(self):
        return list(self.order_paid.receivers_for(self))


class Pluggy(System):
    def __init__(self, way):
        import pluggy

        self._manager = manager = pluggy.PluginManager("shop")
        manager.parse_hookimpl_opts = lambda plugin, name: {} if name == "order_paid" else None
        self._monitored = []
        manager.add_hookcall_monitoring(self._before, lambda *_: None)

    def _before(self, name, implementations, arguments):
        self._monitored = [each.function.__name__ for each in implementations]
        assert implementations == self._manager.hook.order_paid.get_hookimpls()

    def subscribe(self, function):
        plugin = ModuleType(function.__name__)
        plugin.order_paid = function
        self._manager.register(plugin)

    def unsubscribe(self, function):
        self._manager.unregister(name=function.__name__)

    def send(self):
        return [*self._manager.hook.order_paid(), *self._monitored]

    def held(self):
        return [each.function for each in self._manager.hook.order_paid.get_hookimpls()]


class Pyee(System):
    def __init__(self, way):
        self.awaits = way in ("asyncio", "trio")
        self._way, self._handlers = way, []
        self.subscribe, self.unsubscribe = self._handlers.append, self._handlers.remove

    def send(self):
        errors = []

        def emit(emitter):
            for each in self._handlers:
                (emitter.once if self._way == "once" else emitter.on)("order_paid", each)
            held = emitter.listeners("order_paid")
            emitter._emit_handle_potential_error = lambda _, error: errors.append(error)
            return [(each, None) for each in held], emitter.emit("order_paid")

        held, handled = getattr(self, f"_with_{self._way}", self._with_plain)(emit)
        return [*held, handled, *errors]

    def _with_plain(self, emit):
        from pyee import EventEmitter

        return emit(EventEmitter())

    def _with_executor(self, emit):
        from concurrent.futures import ThreadPoolExecutor

        from pyee.executor import ExecutorEventEmitter

        with ExecutorEventEmitter(ThreadPoolExecutor(1)) as emitter:
            return emit(emitter)

    def _with_asyncio(self, emit):
        from pyee.asyncio import AsyncIOEventEmitter

        async def main():
            result = emit(emitter := AsyncIOEventEmitter())
            await emitter.wait_for_complete()
            return result

        return asyncio.run(main())

    def _with_trio(self, emit):
        import trio
        from pyee.trio import TrioEventEmitter

        async def main():
            async with TrioEventEmitter() as emitter:
                return emit(emitter)

        return trio.run(main)


class SQLAlchemy(System):
    def __init__(self, event):
        import sqlalchemy
        from sqlalchemy import orm

        class Base(orm.DeclarativeBase):
            pass

        class Order(Base):
            __tablename__ = "orders"
            id: orm.Mapped[int] = orm.mapped_column(primary_key=True)
            status: orm.Mapped[str]

        self._engine, self._order = sqlalchemy.create_engine("sqlite://"), Order
        Base.metadata.create_all(self._engine)
        self._session = orm.sessionmaker(self._engine)
        targets = {
            "set": Order.status,
            "after_insert": Order,
            "before_cursor_execute": self._engine,
            "before_flush": self._session,
        }
        self._events, self._where = sqlalchemy.event, (targets[event], event)

    def subscribe(self, function):
        self._events.listen(*self._where, function)
        assert self._events.contains(*self._where, function)

    def unsubscribe(self, function):
        self._events.remove(*self._where, function)

    def send(self):
        with self._session.begin() as session:
            session.add(self._order(status="paid"))


class Celery(System):
    def __init__(self, way):
        from celery.signals import task_prerun

        self._signal = task_prerun
        self.subscribe, self.unsubscribe = task_prerun.connect, task_prerun.disconnect

    def send(self):
        return self._signal.send("a task")


class APScheduler(System):
    def __init__(self, way):
        from apscheduler.events import EVENT_ALL_JOBS_REMOVED
        from apscheduler.schedulers.background import BackgroundScheduler

        self._scheduler = scheduler = BackgroundScheduler(timezone="UTC")
        self.subscribe = lambda function: scheduler.add_listener(function, EVENT_ALL_JOBS_REMOVED)
        self.unsubscribe, self.send = scheduler.remove_listener, scheduler.remove_all_jobs

    def held(self):
        return [function for function, _ in self._scheduler._listeners]


class Logging(System):
    def __init__(self, way):
        self._logger = logging.getLogger("shop")
        self._logger.propagate = False

    def subscribe(self, function):
        handler = logging.Handler()
        handler.emit = function
        handler.addFilter(lambda record: record.funcName == "send")
        self._logger.addHandler(handler)

    def unsubscribe(self, function):
        self._logger.removeHandler(next(h for h in self._logger.handlers if h.emit == function))

    def send(self):
        self._logger.warning("paid")


class HomeMade(System):
    awaits = True

    def __init__(self, way):
        import shop

        self._bus = bus = shop.Bus()
        self.subscribe = lambda function: bus.on("order_paid")(function)
        self.unsubscribe = lambda function: bus.off("order_paid", function)

    def send(self):
        return asyncio.run(self._bus.publish("order_paid"))

    def held(self):
        return self._bus.topics["order_paid"]
