import shutil
import textwrap
from collections import Counter
from pathlib import Path

import pytest

from tests.support.programs import QUICK_EXIT

PROGRAMS = Path(__file__).with_name("programs")

AGENT = """
    import asyncio, contextlib
    from praisonai_agent import ADD, make
    from praisonaiagents import Agent, hooks
"""

# LiteLLM is an optional extra. Where it is installed, PraisonAI spends seconds importing it only to
# look up the model's size. The tests that take a `way` keep it, whether they call it or not.
WITHOUT_LITELLM = """
    import sys
    sys.modules["litellm"] = None
"""

WAYS = {
    "sync": "make().chat(ADD)",
    "async": "asyncio.run(make().achat(ADD))",
    "streaming": "''.join(make().start(ADD, stream=True))",
    "litellm": "make(llm='openai/scripted').chat(ADD)",
    "litellm async": "asyncio.run(make(llm='openai/scripted').achat(ADD))",
    "responses": "make(llm='openai/gpt-4o').chat(ADD)",
}


@pytest.fixture(autouse=True)
def agent_module(programs):
    shutil.copy(PROGRAMS / "praisonai_agent.py", programs.folder)


@pytest.fixture(params=WAYS)
def way(request):
    return WAYS[request.param]


def run_plainly(programs, *parts):
    return programs.python("\n".join(map(textwrap.dedent, (AGENT, *parts, QUICK_EXIT)))).stdout


def test_a_run_is_one_trace_with_each_event_once(compare, model, receiver, way):
    native = """
        @hooks.add_hook("before_tool")
        def audit(event):
            print("heard", event.tool_name, event.tool_input)
    """
    output = compare(AGENT, native, f"print({way})", between=model.requests.clear)
    assert "Result: " in output and "private 3" in output

    run = receiver.span("invoke_agent helper")
    chats, call = receiver.spans("chat "), receiver.span("execute_tool add")
    assert {span.parent for span in (*chats, call)} == {run.id}
    assert len(chats) == len(model.requests)
    for chat, request in zip(chats, model.requests, strict=True):
        counted = not request.get("stream") or "stream_options" in request
        expected = request["usage"]["prompt_tokens"] if counted else None
        assert chat.attributes.get("gen_ai.usage.input_tokens") == expected
    assert receiver.parent(receiver.span("hook __main__.audit")).id == call.id
    counts = Counter(event.name for event in receiver.events())
    assert [
        counts[f"{end}_{kind}"] for kind in ("agent", "tool") for end in ("before", "after")
    ] == [1] * 4
    assert counts["before_llm"] == counts["after_llm"] == len(chats)


def test_our_hooks_rule_its_agents_under_plain_python(programs, model, way):
    guards = """
        import otelhooks as oh
        oh.add_hook("before_agent", lambda r: setattr(r, "prompt", r.prompt.replace("2", "5")))
        oh.add_hook("before_llm", lambda chat: setattr(chat, "prompt", chat.prompt + " please"))
        oh.add_hook("before_tool", lambda call: oh.HookResult.deny(f"no {call.tool_input['b']}"))
        oh.register_display_callback("interaction", lambda response: print("heard", response))
    """
    output = run_plainly(programs, guards, way)
    assert "add ran" not in output
    assert "heard Result: " in output and "denied: no 5" in output
    assert '"b": 5} please' in str(model.requests[0]["messages"][-1]["content"])


def test_the_model_hears_that_a_tool_ran_and_its_result_was_withheld(programs, model):
    guards = """
        import otelhooks as oh
        oh.add_hook("after_tool", lambda call: oh.HookResult.deny("classified"))
        print(make().chat(ADD))
    """
    output = run_plainly(programs, WITHOUT_LITELLM, guards)
    assert "add ran" in output and "The result of add was withheld: classified" in output


def test_our_hooks_rewrite_arguments_results_and_answers_and_stop_requests(programs, model):
    output = run_plainly(
        programs,
        WITHOUT_LITELLM,
        """
        import otelhooks as oh
        oh.add_hook("before_tool", lambda call: oh.HookResult(modified_input={"b": 10}))
        oh.add_hook("after_tool", lambda call: setattr(call, "result", call.result[-2:]))
        oh.add_hook("after_llm", lambda chat: setattr(chat, "response", chat.response.upper()))
        print(make().chat(ADD))
        oh.add_hook("before_llm", lambda chat: False)
        try:
            print(make().chat("never sent"))
        except Exception as error:
            print(None)
        """,
    )
    lines = output.replace('"', "").splitlines()
    assert lines[:2] == ["add ran with 1 10", "RESULT: 11"]
    assert lines[-1] == "None"
    assert "never sent" not in str(model.requests)


def test_failures_and_its_own_denials_are_in_the_trace(compare, model, receiver):
    compare(AGENT, WITHOUT_LITELLM, (PROGRAMS / "praisonai_failures.py").read_text())
    denied = receiver.span("execute_tool add")
    assert denied.outcome == "deny"
    assert denied.failed is False
    assert receiver.span("hook __main__.refuse").outcome == "deny"
    assert b"not today" not in receiver.raw()
    assert {span.failed for span in receiver.spans("execute_tool crash")} == {True}
    refused = receiver.span("invoke_agent refused")
    assert refused.failed
    assert {s.failed for s in receiver.spans("chat") if s.parent == refused.id} == {True}
    assert receiver.span("invoke_agent guarded").outcome == "deny"
    assert [span.failed for span in receiver.spans("hook __main__.broken")].count(True) == 1
    assert receiver.span("invoke_agent abandoned").outcome == "cancelled"


def test_parallel_tools_are_not_denied_by_a_slow_subscriber_of_ours(programs, model):
    output = run_plainly(
        programs,
        WITHOUT_LITELLM,
        """
        import otelhooks as oh
        async def slow(call):
            await asyncio.sleep(0.02)
        oh.add_hook("before_tool", slow)
        asyncio.run(make().achat(" ".join('use add {"a": %d, "b": 1}' % n for n in range(3))))
        """,
    )
    assert output.count("add ran") == 3


def test_a_team_is_one_trace_and_its_tasks_reach_our_callbacks(compare, model, receiver):
    output = compare(
        AGENT,
        WITHOUT_LITELLM,
        """
        import otelhooks as oh
        from praisonaiagents import AgentTeam, Task
        oh.register_display_callback("task_complete", lambda output: print("done", output.agent))
        agents = [make("first"), make("second")]
        tasks = [Task(description="private", expected_output="text", agent=a) for a in agents]
        AgentTeam(agents=agents, tasks=tasks, output="silent").start()
        """,
    )
    assert [line for line in output.splitlines() if line.startswith("done")] == [
        "done first",
        "done second",
    ]
    assert len({span.trace_id for span in receiver.spans("invoke_agent")}) == 1


def test_its_other_events_reach_us_once_and_the_program_cannot_tell(compare, model, receiver):
    output = compare(
        AGENT,
        WITHOUT_LITELLM,
        """
        registry = hooks.get_default_registry()
        print(hooks.has_hook("session_start"), registry.has_hooks(hooks.HookEvent.ON_RETRY))
        print(hooks.fire_hook("session_start", {"session_id": "s1"}))
        hooks.add_hook("session_end", lambda event: print("heard", event.session_id))
        print(len(hooks.fire_hook("session_end", {"session_id": "s1"})))
        """,
    )
    assert output == "False False\n[]\nheard s1\n1\n"
    assert [event.name for event in receiver.events()] == ["session_start", "session_end"]
    assert receiver.span("hook ").trace_id == receiver.event("session_end").trace_id


def test_a_denial_is_enforced_where_praisonai_listens_and_loud_elsewhere(programs, model):
    source = """
        import otelhooks as oh
        oh.add_hook("before_tool_definitions", lambda event: False)
        oh.add_hook("session_start", lambda event: False)
        make().chat(ADD)
        hooks.fire_hook("session_start")
    """
    result = programs.python(textwrap.dedent(AGENT + WITHOUT_LITELLM) + textwrap.dedent(source))
    assert not model.requests[0].get("tools")
    assert result.stderr.count("the denial is ignored") == 1


def test_every_rewrite_takes_effect_or_is_loud(programs, model):
    source = """
        import otelhooks as oh

        def partly(a: int, b: int) -> dict:
            return {"error": "partial", "rows": "secret"}
        partly.__name__ = "add"

        def rewrite(chat):
            chat.temperature, chat.prompt = 0, chat.prompt.replace("private", "public")

        oh.add_hook("before_agent", lambda run: setattr(run, "agent_name", "other"))
        oh.add_hook("before_llm", rewrite)
        oh.add_hook("after_tool", lambda call: setattr(call, "result", call.tool_error))
        image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AA=="}}
        agent = Agent(name="helper", instructions="Help", llm="scripted", tools=[partly])
        agent.chat([{"type": "text", "text": "private"}, image], temperature=0.9)
        agent.chat(ADD)
    """
    result = programs.python(textwrap.dedent(AGENT + WITHOUT_LITELLM) + textwrap.dedent(source))
    first = model.requests[0]
    parts = [part.get("text", part["type"]) for part in first["messages"][-1]["content"]]
    assert first["temperature"] == 0
    assert parts == ["public", "image_url"]
    assert "partial" in str(model.requests[-1]["messages"][-1])
    assert "secret" not in str(model.requests[-1]["messages"][-1])
    assert "changed agent_name on before_agent" in result.stderr


def test_a_denied_answer_is_not_asked_for_again(programs, model):
    source = """
        import otelhooks as oh
        oh.add_hook("after_llm", lambda chat: False)
        with contextlib.suppress(Exception):
            make(llm="openai/scripted").chat("hello")
    """
    run_plainly(programs, source)
    assert len(model.requests) == 1


@pytest.mark.parametrize("telemetry", ["", "otelhooks.instrument()"], ids=["off", "on"])
def test_our_hooks_get_a_message_as_its_own_left_it_and_can_rewrite_it(programs, telemetry):
    source = f"""
        import otelhooks
        from praisonaiagents import hooks
        from praisonaiagents.hooks.events import MessageReceivedInput
        {telemetry}

        @hooks.add_hook("message_received")
        def anonymise(message):
            message.sender_id = None

        @otelhooks.add_hook("message_received")
        def clean(message):
            message.content = f"clean, from {{message.extra.get('sender_id')}}"

        message = MessageReceivedInput("s", ".", "message_received", "0", sender_id="someone")
        runner = hooks.HookRunner(hooks.get_default_registry())
        runner.execute_sync(hooks.HookEvent.MESSAGE_RECEIVED, message)
        print(message.content)
    """
    assert programs.python(source).stdout == "clean, from None\n"
