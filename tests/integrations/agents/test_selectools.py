import shutil
import textwrap
from pathlib import Path

import pytest

from otelhooks.core.events import lookup
from tests.support.programs import packages

PROGRAMS = Path(__file__).with_name("programs")

AGENT = """
    import asyncio
    from selectools import Agent, AgentObserver, AsyncAgentObserver
    from selectools_agent import BOTH, add, last, make
"""

WAYS = {
    "sync": "agent.run(BOTH)",
    "async": "asyncio.run(agent.arun(BOTH))",
    "streaming": "asyncio.run(last(agent.astream(BOTH)))",
}


@pytest.fixture(autouse=True)
def selectools(programs, model):
    programs.env["PYTHONPATH"] = packages("selectools")
    shutil.copy(PROGRAMS / "selectools_agent.py", programs.folder)


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
def test_every_observer_event_is_exported_once_and_each_observer_call_has_a_span(
    compare, receiver, way
):
    observers = """
        heard = []
        class Everything(AgentObserver):
            pass
        for name in [name for name in vars(AgentObserver) if name.startswith("on_")]:
            setattr(Everything, name, lambda self, *args, name=name: heard.append(name))

        class Broken(AsyncAgentObserver):
            blocking = True
            def on_run_end(self, *args):
                raise KeyError("private")
            async def a_on_run_end(self, *args):
                print("async observer")
        agent = make(Everything(), Broken())
    """
    output = compare(AGENT, observers, f"print({way}.content); print(*sorted(heard))")
    assert "private 3" in output
    heard = output.splitlines()[-1].split()
    exported = [event.name for event in receiver.events() if event.name != "on_error"]
    assert sorted(exported) == sorted(lookup(f"agent.{name[3:]}") for name in heard)
    assert len(receiver.spans("hook __main__.<lambda>")) == len(heard)
    assert receiver.span("hook __main__.Broken.on_run_end").failed
    assert len(receiver.spans("hook __main__.Broken.a_on")) == output.count("async observer")
    assert {span.trace_id for span in receiver.spans()} == {receiver.span("invoke_agent").trace_id}
    assert {s.name: s.failed for s in receiver.spans("execute_tool")} == {
        "execute_tool add": False,
        "execute_tool crash": True,
    }
    assert len({event.data["run_id"] for event in receiver.events()}) == 1
    if "astream" not in way:
        assert [s.attributes["gen_ai.usage.output_tokens"] for s in receiver.spans("chat")] == [
            9,
            9,
        ]


def test_a_graph_is_one_trace_with_its_events_and_a_refused_request_fails(compare, receiver):
    compare(
        AGENT,
        """
        from selectools import AgentGraph
        print(AgentGraph.chain(make(), make()).run("private").content)
        print(make().run("refuse").content[:14])
        """,
    )
    assert len(receiver.events("agent.node_start")) == 2
    assert [span.failed for span in receiver.spans("chat")] == [False, False, True]
    assert len({span.trace_id for span in receiver.spans("invoke_agent")}) == 2


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
def test_denials_are_enforced_and_a_denied_answer_is_not_paid_for_again(programs, model, way):
    guards = f"""
        import contextlib, otelhooks as oh
        oh.add_hook("before_tool", lambda call: oh.HookResult.deny("not today"))
        oh.add_hook("before_llm", lambda chat: print("asked"))
        agent = make()
        print({way}.content)
        oh.add_hook("after_llm", lambda chat: False)
        agent = make()
        agent.config.max_retries, agent.config.retry_backoff_seconds = 2, 0
        with contextlib.suppress(Exception):  # Only a stream raises it.
            {way}
    """
    result = programs.run(textwrap.dedent(AGENT) + textwrap.dedent(guards))
    assert "add ran" not in result.stdout and "not today" in result.stdout
    assert result.stdout.count("asked") == 3
    assert len(model.requests) == 3
    assert "ignored" not in result.stderr


def test_a_denied_request_to_a_provider_that_we_cannot_read_is_loud(programs):
    source = """
        import otelhooks
        from selectools.providers.stubs import LocalProvider
        otelhooks.add_hook("before_llm", lambda chat: False)
        Agent(tools=[add], provider=LocalProvider()).run("hello")
    """
    result = programs.run(textwrap.dedent(AGENT) + textwrap.dedent(source))
    assert result.stderr.count("the denial is ignored") == 1


def test_a_tool_that_times_out_has_failed(compare, receiver):
    compare(
        AGENT,
        """
        import threading
        release = threading.Event()
        add.function = lambda a, b: release.wait()
        agent = make()
        agent.config.tool_timeout_seconds = 0.5
        print(agent.run('use add {"a": 1, "b": 2}').content)
        release.set()
        """,
    )
    assert receiver.span("execute_tool").attributes["error.type"] == "TimeoutError"
    assert len(receiver.events("agent.tool_error")) == 1
    assert receiver.events("after_tool") == []


@pytest.mark.parametrize("way", [WAYS["async"], WAYS["streaming"]], ids=["async", "streaming"])
def test_a_request_that_its_client_sees_too_is_heard_once(programs, model, receiver, way):
    listen = """
        from otelhooks import add_hook
        add_hook("*_llm", lambda event: print(event.event_name), observe=True)
    """
    source = "\n".join(map(textwrap.dedent, (AGENT, listen, f"agent = make(); {way}")))
    heard = [word for word in programs.run(source, env=receiver.env).stdout.split() if "_" in word]
    assert heard == ["before_llm", "after_llm"] * 2
    assert len(receiver.spans("chat")) == len(model.requests) == 2


def test_our_observer_classes_work_in_its_config_under_plain_python(programs):
    observers = """
        from otelhooks import AgentObserver, AsyncAgentObserver

        class Plain(AgentObserver):
            def on_run_end(self, run_id, result):
                print("plain", result.content)

        class Awaited(AsyncAgentObserver):
            blocking = True
            async def a_on_run_end(self, run_id, result):
                print("awaited", result.content)

        asyncio.run(make(Plain(), Awaited()).arun("hi"))
    """
    result = programs.python(textwrap.dedent(AGENT) + textwrap.dedent(observers))
    assert result.stdout.splitlines() == ["plain Echo: hi", "awaited Echo: hi"]


def test_the_dict_gets_a_runs_message_and_usage(programs, model):
    hooks = """
        from otelhooks import add_observer
        add_observer({"on_agent_end": lambda said, usage: print(said.content, usage.total_tokens)})
        make().run("hi")
    """
    result = programs.python(textwrap.dedent(AGENT) + textwrap.dedent(hooks))
    assert result.stdout == f"Echo: hi {model.requests[0]['usage']['total_tokens']}\n"
