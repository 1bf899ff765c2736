"""Frameworks log what they are handed by its `repr`, so none of ours shows content."""

import dataclasses
import re

import pytest

import otelhooks
from otelhooks import kit

IDENTIFYING = re.compile(
    r".*(_id|_name|_ms|_tokens|_type|status|phase)|cwd|timestamp|board|assignee|model|provider"
    r"|temperature|finish_reason|step|iteration|operation|cancel|end_step|skip_append|tools_(available|used)"
)
EXPORTED = [getattr(otelhooks, name) for name in otelhooks.__all__]
PAYLOADS = {
    each
    for each in EXPORTED
    if isinstance(each, type) and issubclass(each, otelhooks.HookInput | otelhooks.AgentRunState)
}


@pytest.mark.parametrize("payload", sorted(PAYLOADS, key=str))
def test_a_payload_shows_only_what_identifies_it(payload):
    names = [field.name for field in dataclasses.fields(payload) if field.repr]
    assert [name for name in names if not IDENTIFYING.fullmatch(name)] == []


@pytest.mark.parametrize(
    "hook",
    [
        lambda call: False,
        lambda call: otelhooks.HookResult.ask(f"Run {call.tool_input}?"),
        lambda call: int(call.tool_input["text"]),
    ],
    ids=["denial", "question", "crash"],
)
def test_a_denial_shows_no_argument(hook):
    otelhooks.add_hook("before_tool", hook)
    with pytest.raises(otelhooks.HookDenied) as denied:
        otelhooks.tool(lambda text: None)("PRIVATE")
    shown = repr([denied.value, denied.value.args, denied.value.decision.data])
    assert "PRIVATE" not in shown and "deny" in shown


def test_nor_do_answers_and_changes():
    made = [
        otelhooks.HookResult.ask("PRIVATE"),
        otelhooks.HookResult(modified_input={"a": "PRIVATE"}, additional_context="PRIVATE"),
        kit.Change(1, "todo", "done", {"title": "PRIVATE"}),
        kit.Verdict("error", kit.Private("PRIVATE"), ValueError("PRIVATE")),
    ]
    assert "PRIVATE" not in repr(made)
