"""What the programs in this folder share. Each has cases that assert, and `run_all` runs them."""

import asyncio
import atexit
import contextlib
import gc
import inspect
import json
import logging
import sys
import traceback

from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import otelhooks

atexit.register(gc.freeze)  # Python's last garbage collection would take a second.

warnings, _hooks, _spans = [], [], InMemorySpanExporter()
logging.getLogger("otelhooks").addFilter(lambda record: warnings.append(record.getMessage()))
_provider = TracerProvider()
_provider.add_span_processor(SimpleSpanProcessor(_spans))
otelhooks.instrument(_provider)


def hook(event, function, **options):
    """Subscribe until the case ends."""
    _hooks.append(otelhooks.add_hook(event, function, **options))


def deny(event, **options):
    hook(event, lambda _: otelhooks.HookResult.deny("Ask a person"), **options)


def change(event, name, function, **options):
    hook(event, lambda data: setattr(data, name, function(getattr(data, name))), **options)


def heard(event, name, **options):
    """A list that gets this field of each payload."""
    values = []
    hook(event, lambda data: values.append(getattr(data, name)), **options)
    return values


def chats():
    """The outcome and the tokens of each model request that has ended."""
    names = ("otelhooks.outcome", "gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens")
    spans = [span for span in _spans.get_finished_spans() if span.name.startswith("chat")]
    return [tuple(map(span.attributes.get, names)) for span in spans]


def warned(text):
    same([text in each for each in warnings], [True])
    warnings.clear()


@contextlib.contextmanager
def raises(kind=otelhooks.HookDenied):
    try:
        yield
    except kind:
        return
    raise AssertionError(f"{kind} was not raised")


def same(got, expected):
    assert got == expected, f"{got!r} != {expected!r}"


def run_all(namespace):
    """Run each `test_` function, or those that have the first argument in their names."""
    failures = {}
    for name, case in namespace.items():
        if name.startswith("test_") and "".join(sys.argv[1:]) in name:
            try:
                if inspect.iscoroutine(running := case()):
                    asyncio.run(asyncio.wait_for(running, 30))
                same(warnings, [])
                failures[name] = None
            except Exception:
                failures[name] = traceback.format_exc(limit=-6)
            for each in _hooks:
                otelhooks.remove_hook(each)
            for notes in (warnings, _hooks, _spans):
                notes.clear()
    print(f"\nFAILURES {json.dumps(failures)}")
