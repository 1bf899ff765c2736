"""How much of a tool's stream is kept for `after_tool`."""

import weakref

import pytest

from otelhooks import add_hook, tool
from otelhooks.core.values import MIB
from tests.support.memory import Memory


class Row:
    pass


@tool
def rows():
    yield from (Row() for _ in range(3))


@tool
def pages(count):
    yield from ("x" * MIB for _ in range(count))


def test_with_nobody_to_get_them_no_chunks_are_kept(telemetry):
    stream = rows()
    first = weakref.ref(next(stream))
    next(stream)
    assert first() is None


def test_a_backend_that_gets_results_gets_the_chunks():
    telemetry = Memory().instrument(capture_fields=["tool_output"])
    list(tool(lambda: (yield "text"))())
    assert telemetry.event("after_tool").data["tool_output"] == "text"


@pytest.mark.parametrize("observe", [True, False])
def test_a_long_stream_is_cut_and_a_guard_does_not_seem_to_have_seen_it(warnings_logged, observe):
    ends = []
    add_hook("after_tool", ends.append, observe=observe)
    assert [sum(map(len, pages(count))) // MIB for count in (15, 40)] == [15, 40]
    assert [(len(end.tool_output) // MIB, end.extra.get("truncated")) for end in ends] == [
        (15, None),
        (15, True),
    ]
    assert ["saw only the start" in each for each in warnings_logged()] == [True] * (not observe)
