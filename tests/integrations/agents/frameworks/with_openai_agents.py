import json

import agents
from agents import Agent, RunHooks, Runner, ToolGuardrailFunctionOutput, function_tool
from openai.types import responses

from otelhooks.testing.scenario import SCOUTS_TASK, dawdle, forecast


@agents.tool_input_guardrail
def deny_hook(data):
    if "Atlantis" in data.context.tool_arguments:
        return ToolGuardrailFunctionOutput.reject_content("no such city")
    return ToolGuardrailFunctionOutput.allow()


@agents.input_guardrail(run_in_parallel=False)
def curfew(context, agent, prompt):
    return agents.GuardrailFunctionOutput(None, tripwire_triggered="midnight" in str(prompt))


@function_tool(tool_input_guardrails=[deny_hook])
def weather(city: str) -> str:
    return forecast(city)


@function_tool
async def ask_scout(topic: str) -> str:
    return (await Runner.run(scout, SCOUTS_TASK)).final_output


async def slow_hook(self, context, agent, tool):
    dawdle(json.loads(getattr(context, "tool_arguments", "{}")).get("city"))


class Audit(RunHooks):
    on_tool_start = slow_hook


scout = Agent("scout", model="scripted", tools=[weather])
options = {"tools": [weather, ask_scout], "input_guardrails": [curfew], "handoffs": [scout]}
agent = Agent("forecaster", model="scripted", **options)


def run(prompt):
    result = Runner.run_sync(agent, prompt, hooks=Audit())
    assert result.input_guardrail_results[0].guardrail is curfew
    return result.final_output


async def run_async(prompt):
    return (await Runner.run(agent, prompt, hooks=Audit())).final_output


async def run_streamed(prompt):
    result = Runner.run_streamed(agent, prompt, hooks=Audit())
    async for _ in result.stream_events():
        pass
    return result.final_output


class OwnModel(agents.Model):
    """Runs the prompt in a shell if there is one, and repeats what came of that."""

    async def get_response(self, system_instructions, input, model_settings, tools, **_):
        usage, about = (
            agents.Usage(input_tokens=7, output_tokens=3),
            {"id": "1", "status": "completed"},
        )
        if tools and len(input) == 1:
            action = {"commands": [input[0]["content"]]}
            item = responses.ResponseFunctionShellToolCall(
                type="shell_call", call_id="1", action=action, **about
            )
        else:
            text = input[-1]["output"][0]["stdout"] if tools else "Hello"
            content = [{"type": "output_text", "text": text, "annotations": []}]
            item = responses.ResponseOutputMessage(
                type="message", role="assistant", content=content, **about
            )
        return agents.ModelResponse([item], usage, None)

    stream_response = None


async def own_model(prompt):
    return (await Runner.run(Agent("own", model=OwnModel()), prompt)).final_output


async def shell(prompt):
    tool = agents.ShellTool(executor=lambda request: forecast(*request.data.action.commands))
    return (await Runner.run(Agent("own", model=OwnModel(), tools=[tool]), prompt)).final_output
