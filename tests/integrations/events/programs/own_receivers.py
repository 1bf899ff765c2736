"""Each way in which a library shows the program its subscribers. Prints whether they are real."""

import asyncio

import blinker
import celery.utils.dispatch
import django.conf
import django.dispatch
import pluggy
import pyee
import sqlalchemy

django.conf.settings.configure()


def receiver(*args, **named):
    raise KeyError


async def awaited(*args, **named): ...


def see(where, found, real=receiver):
    print(where, found is real)
    return lambda *args, **named: None


def first_of(receivers):
    return receivers[0][0] if isinstance(receivers, tuple) else receivers[0]


for library in django.dispatch, celery.utils.dispatch:

    class Filtered(library.Signal):
        def _live_receivers(self, sender):
            receivers = super()._live_receivers(sender)
            see("an override", first_of(receivers))
            return receivers

    for signal in library.Signal(), Filtered():
        signal.connect(receiver)
        see("a response", signal.send_robust(None)[0][0])
        see("a caller", found := first_of(signal._live_receivers(None)))
        print(signal.has_listeners(), signal.disconnect(found), signal.receivers)


class Strict(django.dispatch.Signal):
    def _log_robust_failure(self, failed, error):
        see("a failure", failed)
        print(self.disconnect(failed))


signal = Strict()
signal.connect(receiver)
signal.send_robust(None)

signal = blinker.Signal()
with signal.connected_to(awaited):
    see("blinker's receivers", next(signal.receivers_for(None)), awaited)
    signal.send(_async_wrapper=lambda found: see("an async adapter", found, awaited))
with signal.connected_to(receiver):
    asyncio.run(signal.send_async(_sync_wrapper=lambda f: see("a sync adapter", f) and awaited))


class Queueing(pyee.EventEmitter):
    def _emit_run(self, found, args, kwargs):
        see("an emitter", found)


emitter = Queueing()
emitter.on("paid", receiver)
emitter.emit("paid")
see("its listeners", emitter.listeners("paid")[0])


class Plugin:
    @staticmethod
    @pluggy.HookimplMarker("shop")
    def paid(): ...


def monitor(name, implementations, arguments):
    for each in (*implementations, *reversed(implementations)):
        see("a monitor", each.function, Plugin.paid)


manager = pluggy.PluginManager("shop")
manager.register(Plugin)
manager.add_hookcall_monitoring(monitor, lambda *_: None)
manager.hook.paid()

engine, other = (sqlalchemy.create_engine("sqlite://") for _ in range(2))
sqlalchemy.event.listen(engine, "commit", receiver)
(stored,) = engine.dispatch.commit
sqlalchemy.event.listen(other, "commit", stored)
print(stored == receiver, sqlalchemy.event.contains(engine, "commit", stored))
sqlalchemy.event.remove(engine, "commit", stored)
sqlalchemy.event.remove(other, "commit", receiver)
print(list(engine.dispatch.commit), list(other.dispatch.commit))
