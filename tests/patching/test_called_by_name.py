"""Hooks that a library calls as `getattr(holder, event)(*args, **kwargs)`."""

import asyncio
import importlib.util
import sys

import pytest
import wrapt

from otelhooks.kit import Integration, LibraryHooks, Verdict
from otelhooks.patching.apply_seams import patch_seam

LIBRARY = """
def tell(handler, event, *args, **kwargs):
    return getattr(handler, event)(*args, **kwargs)

def tell_another_way(handler, event):
    return handler.on_start(event)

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


def patch(name):
    def judge(result, _):
        return Verdict("deny") if result == "no" else None

    seam = LibraryHooks("told", ["told"]).called_by_name(
        "told", name, judge, frequent=["on_token", "on_chunk"]
    )
    return patch_seam(seam, Integration("told", "told", seam))


def test_each_call_is_measured_and_a_frequent_one_has_a_span_only_if_it_fails(library, telemetry):
    patch("tell")
    assert library.tell(Handler(), "on_start", "no") == "no"
    assert library.tell(library.Quiet(), "on_token", "a") == "built in"
    assert library.tell(Handler(), "on_token", token="a") is None
    assert asyncio.run(library.tell(Handler(), "on_chunk", "no")) == "no"
    with pytest.raises(KeyError):
        library.tell(Handler(), "on_token", "a", fails=True)
    seen = [(span.attributes["otelhooks.event"], span.outcome) for span in telemetry.spans()]
    assert seen == [("told.on_start", "deny"), ("told.on_token", "error")]
    assert telemetry.count("otelhooks.handler.duration") == 4


def test_a_release_that_calls_them_in_another_way_is_loud(library, warnings_logged):
    patch("tell_another_way")
    assert library.tell_another_way(Handler(), "a") == "a"
    assert "no longer calls its hooks by name" in warnings_logged()[-1]


def test_another_librarys_wrapper_is_left_in_place(library, warnings_logged):
    library.tell = wrapt.FunctionWrapper(library.tell, lambda *_: "theirs")
    patch("tell")
    assert library.tell(Handler(), "on_start", "a") == "theirs"
    assert "another library has wrapped it" in warnings_logged()[-1]
