"""Sends events whose names are made at run time, and others whose names are in the code."""

import enum
import threading

import blinker
import pyee

import otelhooks

TOPIC, NUMBER = "user:jane.doe", 5550123456
Kind = enum.Enum("Kind", ["SHIPPED"])


class Paid:
    pass


class Bus:
    def publish(self, topic):
        for subscriber in [slow]:
            subscriber()


def slow(*_):
    threading.Event().wait(0.02)  # So that it gets a span.


otelhooks.patch_bus(Bus)
emitter = pyee.EventEmitter()
for topic in TOPIC, NUMBER, Kind.SHIPPED, Paid, "noise":
    Bus().publish(topic)
    emitter.on(topic, slow)
    emitter.emit(topic)

logged_in = blinker.signal(TOPIC)
logged_in.connect(slow)
logged_in.send()
