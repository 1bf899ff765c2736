"""Subscribers that use their spans in every way, and one that leaves its span alone."""

import contextlib
import contextvars

from opentelemetry import trace
from opentelemetry.sdk.trace import ReadableSpan

import otelhooks

later = []


def quiet(event):
    later.append(contextvars.copy_context())


def parent(event):
    trace.get_tracer("app").start_span("child").end()


def writer(event):
    trace.get_tracer("app").start_span("first child").end()
    span = trace.get_current_span()
    span.set_attribute("order", 7)
    span.add_event("checked")
    print(span.name, span.is_recording(), isinstance(span, ReadableSpan))


def announcer(event):
    otelhooks.fire_hook("a.inner")


def crasher(event):
    raise KeyError


def closer(event):
    with contextlib.suppress(KeyError), trace.get_current_span():
        raise KeyError


for each in (quiet, parent, writer, announcer, crasher, closer):
    otelhooks.add_hook("a.b", each)
otelhooks.add_hook("a.b", lambda event: False)
otelhooks.fire_hook("a.b")
otelhooks.flush()
ended = later[0].run(trace.get_current_span)
ended.set_attribute("too", "late")
print(ended.name, ended.is_recording())
