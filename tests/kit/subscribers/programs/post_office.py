"""A library that keeps and calls its users' functions in each of the usual ways."""

import weakref
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple


class Signal:
    def __init__(self, *receivers, name=None):
        self.receivers, self.name = list(receivers), name

    def live(self, sender):
        return list(self.receivers)

    def send(self, sender):
        return [(receiver, receiver(sender)) for receiver in self.live(sender)]

    async def asend(self, sender):
        return [(receiver, await receiver(sender)) for receiver in self.live(sender)]


class Chain(list):
    def __call__(self, *args):
        for link in self:
            link(self)


@dataclass
class Entry:
    func: Any


class Pair(NamedTuple):
    priority: int
    callback: Any


@dataclass
class Letter:
    office: Any


class Emitter:
    def __init__(self):
        self.listeners = defaultdict(list)

    def emit(self, topic, *args):
        for listener in self.listeners[topic]:
            if isinstance(listener, weakref.ref):
                listener()(*args)
            elif isinstance(listener, Pair):
                listener.callback(*args)
            else:
                (listener.func if isinstance(listener, Entry) else listener)(*args)

    def emit_once(self, topic):
        for listener in self.listeners[topic][:1]:
            self.listeners[topic].remove(listener)
            listener.func()
        self.listeners[topic] = list(self.listeners[topic])
        self.listeners = {name: list(each) for name, each in self.listeners.items()}


class Office:
    def __init__(self, on_sent):
        self.on_sent = on_sent

    def send(self):
        self.on_sent(self, Letter(self), office=self)
        return Letter(self)

    async def asend(self):
        return await self.on_sent()

    def rounds(self):
        yield self.on_sent()

    async def arounds(self):
        yield self.on_sent()

    def both(self):
        self.on_sent(self)
        self.on_done(self)

    def work(self):
        return self.send()

    @staticmethod
    def sort(callback): ...


class Plugin:
    def on_open(self): ...

    def on_close(self): ...


def deliver(letter, check=None):
    return check and check(letter)


def remember(*args, **kwargs):
    """A subscriber of the library's own."""
    remember.given = args
