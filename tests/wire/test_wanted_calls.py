"""Tools in a loop that no seam of ours is in, and the check on those that a seam should see."""

import json

import openai
import pytest

from otelhooks import HookDenied, HookResult, add_hook, set_approver, tool
from otelhooks.kit import ToolCall
from tests.wire import hand_written_loops

PARAMETERS = {
    "type": "object",
    "properties": {
        "force": {"type": "boolean"},
        "ids": {"anyOf": [{"type": "array", "items": {"type": "integer"}}, {"type": "null"}]},
        "box": {"$ref": "#/$defs/Box"},
        "note": {"type": "string", "default": "none"},
    },
    "$defs": {"Box": {"properties": {"size": {"type": "number", "default": 1.5}}}},
}


class Loop:
    def __init__(self, model):
        self.chat = openai.OpenAI(base_url=f"{model.url}/v1", api_key="none").chat.completions

    def ask(self, arguments="{}"):
        self.said = [{"role": "user", "content": f"use wipe {arguments}"}]
        self.said.append(self.send())
        return self.said[-1].tool_calls

    def send(self):
        tools = [{"type": "function", "function": {"name": "wipe", "parameters": PARAMETERS}}]
        return self.chat.create(model="m", messages=self.said, tools=tools).choices[0].message

    def run(self, function=dict, arguments="{}"):
        """One call of the tool, and the request that carries its result."""
        (call,) = self.ask(arguments)
        result = function(**json.loads(call.function.arguments))
        self.said.append({"role": "tool", "tool_call_id": call.id, "content": str(result)})
        self.send()
        return result


@pytest.fixture
def loop(model):
    return Loop(model)


def test_a_denied_call_never_reaches_the_loop(loop, model, telemetry):
    add_hook("before_tool", lambda _: HookResult.deny("not today"), matcher="wipe")
    with pytest.raises(HookDenied, match="not today"):
        loop.ask()
    assert len(model.requests) == 1
    assert telemetry.tokens() == model.tokens()


def test_the_guard_and_the_loop_get_the_values_that_the_schema_means(loop):
    seen = []
    add_hook("before_tool", lambda call: seen.append(call.tool_input))
    as_text = json.dumps({"force": "false", "ids": '["1", 2.0]', "box": "{}"})
    got = loop.run(arguments=as_text.replace("{}", r"{\u007d"))  # The script stops at a brace.
    assert repr(got) == repr({"force": False, "ids": [1, 2], "box": {}})
    assert seen == [{**got, "box": {"size": 1.5}, "note": "none"}]


def test_a_rewrite_is_converted_and_is_what_the_loop_gets(loop):
    add_hook("before_tool", lambda call: call.tool_input.update(force="no"))
    assert loop.run(arguments='{"force": true}')["force"] is False


def test_a_person_approves_once_although_a_seam_sees_the_call_later(loop, telemetry):
    class Call(ToolCall):
        source = "library"

        def fields(self):
            return self.tool("wipe", self.arguments, schema=PARAMETERS)

    asks = []
    add_hook("before_tool", lambda _: HookResult.ask("Wipe?"))
    set_approver(lambda ask: asks.append(ask) or True)
    loop.run(lambda **given: Call.sync(lambda force: "wiped", None, (), given), '{"force": true}')
    assert len(asks) == 1
    assert len(telemetry.events("before_tool")) == 1
    Call.sync(lambda force: "wiped", None, (), {"force": True})
    assert len(asks) == 2


def test_a_decorated_tool_is_asked_about_when_it_is_called(loop, warnings_logged):
    add_hook("before_tool", lambda _: HookResult.block())
    assert loop.run(tool(lambda: "wiped", name="wipe")) is None
    assert warnings_logged() == []


def test_a_loop_that_calls_decide_gets_its_own_answer(loop):
    add_hook("before_tool", lambda _: False)
    assert hand_written_loops.with_decide(loop.ask) == ["deny"]


@pytest.mark.parametrize("expected_by", ["a decorator", "the program's decide"])
def test_a_call_that_slips_past_is_loud_at_once_and_the_next_is_stopped(
    loop, telemetry, warnings_logged, expected_by
):
    add_hook("before_tool", lambda _: False, matcher="wipe")
    if expected_by == "a decorator":
        tool(lambda: None, name="wipe")  # But the loop calls another function.

    def run():
        is_by_decide = expected_by != "a decorator"
        return hand_written_loops.forgetting_to_ask(loop.run) if is_by_decide else loop.run()

    run()
    assert ["result of the tool wipe" in each for each in warnings_logged()] == [True]
    assert telemetry.count("otelhooks.unguarded", {"otelhooks.unguarded.reason": "not_asked"}) == 1
    with pytest.raises(HookDenied):
        run()


def test_interleaved_conversations_give_no_false_alarm(model, warnings_logged):
    add_hook("before_tool", lambda _: None)
    wipe, first, second = tool(lambda: "wiped", name="wipe"), Loop(model), Loop(model)

    def slowly():
        second.run(wipe)
        return wipe()

    first.run(slowly)
    assert len(model.requests) == 4
    assert warnings_logged() == []


def test_a_tool_that_ran_at_the_provider_is_loud_if_a_guard_matches(
    answered, telemetry, warnings_logged
):
    add_hook("before_tool", lambda _: False, matcher="web_search")
    output = [{"type": f"{name}_call", "id": name} for name in ("web_search", "file_search")]
    whole = json.dumps({"status": "completed", "output": output}).encode()
    answered("/v1/responses", {"model": "m"}, [whole], "application/json")
    assert ["web_search ran at the model's provider" in w for w in warnings_logged()] == [True]
    assert telemetry.count("otelhooks.unguarded") == 1


@pytest.mark.parametrize(("matcher", "is_named"), [("wype", True), ("wipe", False)])
def test_a_matcher_that_fits_no_tool_is_named_with_a_backend_too(
    programs, receiver, matcher, is_named
):
    source = f"""
        from otelhooks import add_hook, tool
        add_hook("before_tool", lambda call: None, matcher="{matcher}", name="careful")
        tool(lambda: None, name="wipe")()
    """
    named = (
        "otelhooks: the guard careful was never asked. Its matcher 'wype' fits none of the tools"
    )
    assert programs.run(source, env=receiver.env).stderr == (f"{named}: wipe\n" if is_named else "")


@pytest.mark.parametrize("way", ["by_decide", "by_operation"])
def test_a_rewrite_is_made_once_if_the_program_asks_from_another_module(loop, way):
    add_hook("before_tool", lambda call: call.tool_input.update(ids=call.tool_input["ids"] * 2))
    assert loop.run(getattr(hand_written_loops, way), '{"ids": [1]}')["ids"] == [1, 1]


def test_a_result_that_no_after_guard_can_see_is_loud(loop, telemetry, warnings_logged):
    add_hook("after_tool", lambda _: False, matcher="wipe")
    loop.run()
    assert ["no after_tool guard has seen" in each for each in warnings_logged()] == [True]
    assert telemetry.count("otelhooks.unguarded", {"otelhooks.event": "after_tool"}) == 1


@pytest.mark.parametrize(("session", "questions"), [("one", 1), ("another", 2)])
def test_a_paused_call_with_no_id_resumes_unasked_in_its_own_session(session, questions):
    class Call(ToolCall):
        source, control_flow = "library", {"InterruptedError": "ask"}

        def fields(self):
            return {**self.tool("wipe", {}), "session_id": self.instance}

    def pause():
        raise InterruptedError

    asked = []
    add_hook("before_tool", asked.append)
    with pytest.raises(InterruptedError):
        Call.sync(pause, "one", (), {})
    Call.sync(lambda: None, session, (), {})
    assert len(asked) == questions
