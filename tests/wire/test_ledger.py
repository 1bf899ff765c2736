"""The check that guards were asked, where conversations overlap."""

import json

from otelhooks import add_hook, decide

WIPE = {"function": {"name": "wipe", "arguments": "{}"}}
CALL = {"choices": [{"message": {"tool_calls": [{"id": "call_0", **WIPE}]}}]}


def test_a_server_that_uses_one_call_id_again_gives_no_false_alarm(answered, warnings_logged):
    def send(answer, *messages):
        body = {"messages": messages, "tools": [WIPE]}
        answered("/chat/completions", body, [json.dumps(answer).encode()]).read()

    add_hook("before_tool", lambda _: None)
    send(CALL)
    send(CALL)  # Another conversation, which has yet to run the tool.
    decide("before_tool", {"tool_name": "wipe", "call_id": "call_0"})
    send({}, {"role": "tool", "tool_call_id": "call_0"})
    assert warnings_logged() == []
