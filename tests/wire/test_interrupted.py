"""A signal's exception lands on each line of a model request in turn."""

import contextvars
import gc

import pytest
from opentelemetry import trace

from otelhooks import add_hook
from otelhooks.core.emission import run_ids
from tests.support.interrupting import at_each_line, raise_alarm
from tests.wire.streams import WORDS

pytestmark = [pytest.mark.fault, pytest.mark.filterwarnings("ignore:coroutine .* never awaited")]

ANSWER = b'{"choices": [{"index": 0, "message": {"content": "hello"}, "finish_reason": "stop"}]}'


@pytest.mark.parametrize(
    ("pieces", "content_type"),
    [([ANSWER], "application/json"), (WORDS, "text/event-stream")],
    ids=["whole", "streamed"],
)
def test_an_interrupt_reaches_the_program_and_the_request_is_asked_about_again(
    telemetry, answered, pieces, content_type
):
    asked, alarms = [], []
    add_hook("before_llm", asked.append)

    def request():
        body = {"model": "m", "messages": []}
        answered("/v1/chat/completions", body, pieces, content_type).read()

    def interrupt_each_line():
        gc.collect()  # Or a signal could land in the finalizer of an earlier test's request.
        request()
        for line, alarm in at_each_line(request, raise_alarm, once=True):
            assert alarm is not None, line
            assert (trace.get_current_span(), run_ids()) == (trace.INVALID_SPAN, {}), line
            alarms.append(alarm)  # Or the next signal could land in the freeing of this request.
            asked.clear()
            request()
            assert len(asked) == 1, line

    contextvars.copy_context().run(interrupt_each_line)
