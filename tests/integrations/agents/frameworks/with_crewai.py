from crewai import LLM, Agent, BaseLLM, Crew, Task
from crewai.events import ToolUsageFinishedEvent, crewai_event_bus
from crewai.hooks import before_tool_call
from crewai.tools import tool

from otelhooks.testing.scenario import SCOUTS_TASK, dawdle, forecast


@tool("weather")
def weather(city: str) -> str:
    """The weather."""
    return forecast(city)


@tool("ask_scout")
def ask_scout(topic: str) -> str:
    """Ask another agent."""
    return make("scout").kickoff(SCOUTS_TASK).raw


@before_tool_call
def slow_hook(context):
    dawdle(context.tool_input.get("city"))


@before_tool_call
def deny_hook(context):
    return context.tool_input.get("city") != "Atlantis"


@before_tool_call
def crashing_hook(context):
    assert context.tool_input.get("city") != "Chernobyl", "private crash"


@crewai_event_bus.on(ToolUsageFinishedEvent)
def listener(source, event):
    pass


def guardrail(output):
    return True, output


def make(role="forecaster", llm=None):
    llm, tools = (
        llm or LLM(model="scripted", provider="openai"),
        [] if llm else [weather, ask_scout],
    )
    return Agent(role=role, goal="Forecast", backstory="None", llm=llm, tools=tools, cache=False)


def crew(prompt, **options):
    agent, done = make(), []
    task = Task(description=prompt, expected_output="A line", agent=agent, guardrail=guardrail)

    def task_callback(output):
        done.append(output)
        assert len(done) == 1

    return Crew(agents=[agent], tasks=[task], task_callback=task_callback, **options)


def run(prompt):
    return crew(prompt).kickoff()


async def run_async(prompt):
    return await crew(prompt).akickoff()


def run_streamed(prompt):
    output = crew(prompt, stream=True).kickoff()
    list(output)
    return output.result


class OwnModel(BaseLLM):
    def call(self, messages, *args, **kwargs):
        self._track_token_usage_internal({"prompt_tokens": 7, "completion_tokens": 3})
        return "Final Answer: Hello"


def own_model(prompt):
    return make("own", OwnModel(model="own")).kickoff(prompt).raw


def bare_model(prompt):
    schema = {"name": "weather", "description": "The weather.", "parameters": {"type": "object"}}
    tools, functions = [{"type": "function", "function": schema}], {"weather": forecast}
    return LLM(model="scripted", provider="openai").call(
        prompt, tools, available_functions=functions
    )
