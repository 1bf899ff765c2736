"""Hooks that a library calls as `getattr(holder, event)(*args, **kwargs)`."""

import asyncio
import gc
import importlib.util
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

from otelhooks.kit import Integration, Seam, Subscribers, Verdict
from otelhooks.patching.apply_seams import patch_seam
from tests.support.memory import Memory

LIBRARY = """
def tell(handler, event, *args, **kwargs):
    return getattr(handler, event)(*args, **kwargs)

class Quiet:
    def on_token(self, token):
        return "built in"
"""


class Handler:
    def on_start(self, name):
        return name

    def on_token(self, token, *, fails=False):
        if fails:
            raise KeyError(token)

    async def on_chunk(self, chunk):
        return chunk


@pytest.fixture
def library(tmp_path, monkeypatch):
    (tmp_path / "told.py").write_text(LIBRARY)
    spec = importlib.util.spec_from_file_location("told", tmp_path / "told.py")
    monkeypatch.setitem(sys.modules, "told", module := importlib.util.module_from_spec(spec))
    spec.loader.exec_module(module)
    return module


def patch():
    def judge(result, _):
        return Verdict("deny") if result == "no" else None

    def tell(wrapped, _, args, kwargs):
        def to_the_first(handlers, *rest, **named):
            return wrapped(handlers[0], *rest, **named)

        handler, event, *rest = args
        if event in frequent:
            return for_tokens([handler], event, *rest, to=to_the_first, **kwargs)
        return wrapped(hooks.overlay(event, handler, event, judge), event, *rest, **kwargs)

    hooks, frequent = Subscribers("told", ["told"]), ("on_token", "on_chunk")
    for_tokens = hooks.dispatching(
        lambda *args, to, **kwargs: to(*args, **kwargs), frequent=frequent
    )
    seam = Seam("told", "tell", tell)
    return patch_seam(seam, Integration("told", "told", seam))


def test_each_call_is_measured_and_a_frequent_one_has_a_span_only_if_it_fails(library, telemetry):
    patch()
    assert library.tell(Handler(), "on_start", "no") == "no"
    assert library.tell(library.Quiet(), "on_token", "a") == "built in"
    assert library.tell(Handler(), "on_token", token="a") is None
    assert asyncio.run(library.tell(Handler(), "on_chunk", "a")) == "a"
    with pytest.raises(KeyError):
        library.tell(Handler(), "on_token", "a", fails=True)
    seen = [(span.attributes["otelhooks.event"], span.outcome) for span in telemetry.spans()]
    assert seen == [("told.on_start", "deny"), ("told.on_token", "error")]
    assert telemetry.count("otelhooks.handler.duration") == 4


def test_a_callable_that_raises_when_it_is_looked_at_still_runs(
    library, telemetry, internal_errors
):
    class Dotted(dict):
        __getattr__ = dict.__getitem__

        def __call__(self, token):
            return token

    handler = Handler()
    handler.on_token = Dotted()
    patch()
    assert library.tell(handler, "on_token", "a") == "a"
    assert isinstance(internal_errors.pop(), KeyError)


def test_a_holder_that_raises_for_its_hook_is_left_to_the_library(telemetry):
    class Dotted(dict):
        __getattr__ = dict.__getitem__

    hooks, holder, name = Subscribers("told", ["told"]), Dotted(), "on_token"
    assert hooks.overlay(name, holder, name) is holder
    assert hooks.dispatching(lambda handlers, _: handlers[0])([holder], name) is holder


def test_every_token_of_every_thread_is_counted(library, telemetry):
    patch()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda token: library.tell(Handler(), "on_token", token), range(1234)))
    assert telemetry.count("otelhooks.handler.duration") == 1234


@pytest.mark.parametrize(
    ("settings", "spans", "calls"),
    [({}, 0, 3), ({"handler_spans": "all"}, 3, 3), ({"disable": ["told.on_token"]}, 0, 0)],
)
def test_tokens_go_to_the_telemetry_that_is_in_use_now(library, telemetry, settings, spans, calls):
    patch()
    for token in range(3):
        library.tell(Handler(), "on_token", token)
    later = Memory().instrument(slow_ms=60_000, **settings)
    for token in range(3):
        library.tell(Handler(), "on_token", token)
    assert (len(later.spans()), later.count("otelhooks.handler.duration")) == (spans, calls)


def test_a_token_that_hangs_after_many_quick_ones_is_reported_with_its_line(
    library, telemetry, caplog, monkeypatch
):
    monkeypatch.setattr("otelhooks.telemetry.spans.subscribers.MIN_STALL", 0)
    telemetry.instrument(slow_ms=50)
    reported = threading.Event()
    monkeypatch.setattr(caplog.handler, "filters", [lambda record: reported.set() or True])

    class Sticky:
        def on_token(self, token):
            if token == 20:
                assert reported.wait(60)

    patch()
    for token in range(21):
        library.tell(Sticky(), "on_token", token)
    span = telemetry.spans("hook ")[-1]
    assert span.attributes["otelhooks.slow_at"].endswith("Sticky.on_token")
    assert telemetry.count("otelhooks.handler.duration") == 21


def test_a_hook_keeps_no_event_loop_alive(library, telemetry):
    async def stream():
        for token in range(3):
            library.tell(Handler(), "on_token", token)
        with pytest.raises(KeyError):
            library.tell(Handler(), "on_token", "a", fails=True)
        return weakref.ref(asyncio.get_running_loop())

    patch()
    loop = asyncio.run(stream())
    gc.collect()
    assert loop() is None
