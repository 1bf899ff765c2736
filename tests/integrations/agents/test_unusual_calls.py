"""Calls, prompts and results in their less common shapes, under the contract's policy."""

import shutil
import textwrap
from pathlib import Path

import pytest

from otelhooks.testing.contracts.agent_runs import POLICY
from tests.support.programs import QUICK_EXIT

PROGRAMS = Path(__file__).with_name("programs")
MCP_SERVER = Path(__file__).with_name("frameworks") / "with_mcp.py"
START = """
    import asyncio

    def use(city):
        return 'use weather {"city": "%s"}' % city

    def show(call, *args, **kwargs):
        try:
            print(call(*args, **kwargs))
        except Exception as error:
            print(type(error).__name__)
"""
DENIED = "The call of weather was denied: one does not go there"
WITHHELD = "The result of weather was withheld: that is classified"


@pytest.fixture
def run(programs, model, receiver):
    def run(source, environment="agents"):
        programs.use(environment)
        source = "\n".join(map(textwrap.dedent, (START, QUICK_EXIT, source)))
        done = programs.run(
            source, "--hooks", shutil.copy(POLICY, programs.folder), env=receiver.env
        )
        run.asked = [line for line in done.stderr.splitlines() if line.startswith("ASKED")]
        assert b"private" not in receiver.raw()
        return done.stdout.splitlines()

    return run


def test_guards_reach_a_langgraph_command_and_a_dataclass_state(run):
    printed = run((PROGRAMS / "langgraph_shapes.py").read_text())
    assert printed == ["Result: fog", "Result: private", "Istanbul", "7", "HookDenied"]


def test_guards_reach_pydantic_ais_model_arguments_tool_returns_and_history(run):
    assert run("""
        from pydantic import BaseModel
        from pydantic_ai import Agent, ModelRequest, ToolReturn

        class Place(BaseModel):
            city: str

        def weather(place: Place):
            return ToolReturn(place.city, metadata="kept from the model")

        agent = Agent("openai-chat:scripted", tools=[weather])
        for city in ("Mordor", "Lutetia", "Gotham"):
            print(agent.run_sync(use(city)).output)
        show(agent.run_sync, message_history=[ModelRequest.user_text_prompt("forbidden")])
        agent.instructions(lambda context: print(context.prompt))
        agent.run_sync("Byzantium")
    """) == [f"Result: {DENIED}", "Result: Paris", "Result: fog", "HookDenied", "Istanbul"]


def test_a_pause_that_pydantic_ai_cannot_take_fails_the_run(run, receiver):
    assert run("""
        from pydantic_ai import Agent, ApprovalRequired

        agent = Agent("openai-chat:scripted")

        @agent.instructions
        def too_early():
            raise ApprovalRequired

        show(agent.run_sync, "Hello")
    """) == ["ApprovalRequired"]
    assert receiver.span("invoke_agent").outcome == "error"
    assert len(receiver.events("on_error")) == 1


def test_a_strands_tool_that_the_program_calls_itself_is_guarded(run, receiver):
    assert run("""
        from strands import Agent, tool
        from strands.models.openai import OpenAIModel

        @tool
        def weather(city: str):
            return city

        agent = Agent(OpenAIModel(model_id="scripted"), tools=[weather])
        print(agent.tool.weather(city="Mordor")["content"][0]["text"])
    """) == [DENIED]
    assert receiver.span("execute_tool").outcome == "deny"


def test_a_crewai_flow_whose_model_calls_tools_in_text_is_guarded_in_one_trace(run, receiver):
    source = (PROGRAMS / "crewai_flow_in_text.py").read_text()
    assert {"Paris", WITHHELD} <= set(run(source, "crewai"))
    assert [span.outcome for span in receiver.spans("execute_tool")] == ["allow", "deny", "error"]
    assert len({span.trace_id for span in receiver.spans()}) == 1


@pytest.mark.parametrize("environment", ["agents", "crewai"], ids=["adk", "crewai"])
def test_an_mcp_tool_with_a_prefix_is_one_call_by_its_own_name(run, environment):
    server = f"command=sys.executable, args=[{str(MCP_SERVER)!r}]"
    adk = f"""
        import sys, mcp
        from google.adk.agents import LlmAgent
        from google.adk.models.lite_llm import LiteLlm
        from google.adk.runners import InMemoryRunner
        from google.adk.tools.mcp_tool import McpToolset, StdioConnectionParams

        async def main():
            server = mcp.StdioServerParameters({server})
            there = StdioConnectionParams(server_params=server, timeout=60)
            tools = [McpToolset(connection_params=there, tool_name_prefix="far_")]
            agent = LlmAgent(name="a", model=LiteLlm("openai/scripted"), tools=tools)
            async with InMemoryRunner(agent) as runner:
                await runner.run_debug(use("Rome"), quiet=True)

        asyncio.run(main())
    """
    crewai = f"""
        import sys
        from crewai import Agent
        from crewai.mcp import MCPServerStdio
        from crewai.utilities.string_utils import sanitize_tool_name

        agent = Agent(role="a", goal="b", backstory="c", llm="gpt-4o")
        (tool,) = agent.get_mcp_tools([MCPServerStdio({server})])
        agent.tools = [tool]
        agent.kickoff(use("Rome").replace("weather", sanitize_tool_name(tool.name)))
    """
    run(adk if environment == "agents" else crewai, environment)
    assert run.asked == ["ASKED weather Rome"]


CLAUDE = """
    import os, pathlib, claude_agent_sdk as sdk
    tools, env = ["Bash", "Agent"], {"CLAUDE_CONFIG_DIR": os.environ["HOME"]}
    options = sdk.ClaudeAgentOptions(tools=tools, allowed_tools=tools, env=env, setting_sources=[])

    async def answer(messages):
        return [each async for each in messages if isinstance(each, sdk.ResultMessage)][-1].result

    def ask(prompt):
        return asyncio.run(answer(sdk.query(prompt=prompt, options=options)))
"""


def test_guards_and_counts_reach_claudes_streamed_prompts_failed_tools_and_sub_agents(
    run, model, receiver
):
    source = """
    async def prompts():
        yield {"type": "user", "message": {"role": "user", "content": "forbidden"}}

    show(ask, prompts())
    print(ask('use Bash {"command": "echo Gotham"}'))
    ask('use Bash {"command": "echo Area51; false"}')
    options.forward_subagent_text = True
    task = '"description": "d", "prompt": "hi", "run_in_background": false'
    ask('use Agent {%s, "subagent_type": "general-purpose"}' % task)
    """
    assert run(CLAUDE + source) == ["HookDenied", "Result: fog"]
    (too_late,) = (span for span in receiver.spans("hook policy.censor") if span.outcome == "deny")
    assert too_late.attributes["otelhooks.enforced"] is False
    agents = {span.attributes["gen_ai.agent.name"] for span in receiver.spans("chat")}
    assert agents == {"claude", "general-purpose"}
    assert receiver.tokens() == model.tokens()


def test_a_prompt_during_claudes_tool_ends_nothing_and_an_interrupt_cancels_it(run, receiver):
    source = """
    os.mkfifo("pipe")

    async def main():
        async with sdk.ClaudeSDKClient(options) as client:
            for more, interrupts in (("Also this", False), ("", True)):
                await client.query('use Bash {"command": "cat pipe"}')
                with await asyncio.to_thread(open, "pipe", "w"):  # Once the tool is running.
                    await (client.interrupt() if interrupts else client.query(more))
                    await client.get_mcp_status()  # Once it has read that.
                await answer(client.receive_response())

    asyncio.run(main())
    """
    run(CLAUDE + source)
    outcomes = [[s.outcome for s in receiver.spans(kind)] for kind in ("invoke", "execute_tool")]
    assert outcomes == [["allow", "allow", "cancelled"], ["allow", "cancelled"]]


def test_the_anthropic_tool_runner_is_guarded_with_one_span_for_each_call(run, receiver):
    assert run("""
        import anthropic

        @anthropic.beta_tool
        def weather(city: str):
            return city

        for city in ("Mordor", "Lutetia", "Area51"):
            said = [{"role": "user", "content": use(city)}]
            asked = {"model": "scripted", "max_tokens": 9, "messages": said}
            runner = anthropic.Anthropic().beta.messages.tool_runner(tools=[weather], **asked)
            print(runner.until_done().content[0].text)
    """) == [f"Result: {DENIED}", "Result: Paris", f"Result: {WITHHELD}"]
    assert len([span for span in receiver.spans() if span.name.endswith(" weather")]) == 3


def test_a_stream_that_is_left_in_a_global_says_nothing_at_exit(programs, receiver):
    source = """
        from langchain_core.callbacks import BaseCallbackHandler
        from langchain_core.language_models import FakeListChatModel

        class Printer(BaseCallbackHandler):
            def on_llm_new_token(self, token, **_): ...

        stream = FakeListChatModel(responses=["abc"]).stream("hi", {"callbacks": [Printer()]})
        print(next(stream).content)
    """
    programs.use("agents")
    done = programs.run(source, env=receiver.env)
    assert done.stdout == "a\n"
    assert done.stderr == ""
