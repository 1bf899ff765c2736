"""Puts a person's name in every field that is not about the work itself."""

import dataclasses
import threading
from contextlib import suppress

from opentelemetry import trace

import otelhooks
from otelhooks import HookDenied, HookEvent, HookResult, add_hook, fire_hook, operation
from otelhooks.core.events import payload_class

PERSON, THEIR_NUMBER = "jane.doe", 5550123456
OF_THE_WORK = {
    *("task_id", "job_id", "run_id", "parent_run_id", "call_id", "tool_id", "board", "queue"),
    *("agent_name", "tool_name", "job_name", "step_name", "model", "provider", "operation"),
    *("status", "from_status", "to_status", "phase", "error_type", "finish_reason", "extra"),
}
OTHERS = ("id", "user_id", "userId", "chat_id", "actor", "owner", "user_status", "seen_ms")


def about_them(event):
    names = [field.name for field in dataclasses.fields(payload_class(event))]
    fields = dict.fromkeys({*names, *OTHERS} - OF_THE_WORK, PERSON)
    return {**fields, "customer_id": THEIR_NUMBER, "task_id": "t1", "tool_input": {PERSON: PERSON}}


def crash(event):
    raise ValueError(PERSON)


for event in HookEvent:
    fire_hook(event, about_them(event))
for kind in ("agent", "llm", "tool", "step", "job"):
    with operation(kind, name="work", session_id=PERSON, user_id=PERSON) as work:
        work.set(response=PERSON, owner=PERSON)

add_hook("a.b", crash)
add_hook("a.b", lambda _: threading.Event().wait(0.05) or None)
fire_hook("a.b")
add_hook("before_llm", lambda _: HookResult.deny(PERSON))
with suppress(HookDenied), operation("llm", name="work"):
    pass

theirs = dict.fromkeys(("user.id", "user.name", "session.id", "gen_ai.conversation.id"), PERSON)
theirs |= {"enduser.id": THEIR_NUMBER, "gen_ai.tool.name": "their_tool"}
library = trace.get_tracer("strands.telemetry.tracer")
with library.start_as_current_span(f"read file:///home/{PERSON}/a", attributes=theirs) as span:
    span.add_event("said", theirs)
    span.add_link(span.get_span_context(), theirs)
otelhooks.flush()
