"""Frameworks over a WebSocket. Their seams ask about tools, and tell the model of a denial."""

import json
from contextlib import aclosing

import agents
import openai
import pydantic_ai
import servers
from agents.extensions.experimental.hosted_multi_agent import OpenAIHostedMultiAgentModel
from agents.realtime import RealtimeAgent, RealtimeRunner
from cases import chats, deny, heard, raises, run_all, same
from google import genai
from google.adk.agents import LiveRequestQueue, LlmAgent
from google.adk.models import Gemini
from google.adk.runners import InMemoryRunner
from pydantic_ai.models.openai import OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.realtime.openai import OpenAIRealtimeModel

ANSWERED = ("allow", 70, 9)
paid = []


def pay(amount: int) -> str:
    """Pay."""
    paid.append(amount)
    return "done"


def client_of(server):
    at = server.at
    return openai.AsyncOpenAI(base_url=f"http://{at}", websocket_base_url=f"ws://{at}", api_key="k")


async def by_pydantic_ai(server):
    model = OpenAIResponsesModel("m", provider=OpenAIProvider(openai_client=client_of(server)))
    agent = pydantic_ai.Agent(model, tools=[pay], model_settings={"openai_transport": "websocket"})
    async with agent:
        same((await agent.run("pay")).output, "a secret")


async def by_openai_agents(server, kind=agents.OpenAIResponsesWSModel):
    model = kind("m", client_of(server))
    agent = agents.Agent("desk", model=model, tools=[agents.function_tool(pay)])
    try:
        same((await agents.Runner.run(agent, "pay")).final_output, "a secret")
    finally:
        await model.close()


async def by_hosted_agents(server):
    await by_openai_agents(server, OpenAIHostedMultiAgentModel)


async def by_pydantic_ai_realtime(server):
    model = OpenAIRealtimeModel("m", provider=OpenAIProvider(openai_client=client_of(server)))
    async with pydantic_ai.Agent(tools=[pay]).realtime(model).session() as session:
        await session.send("pay")
        async for _ in session:
            if len(chats()) == 2:
                break


async def by_openai_agents_realtime(server):
    runner = RealtimeRunner(RealtimeAgent("desk", tools=[agents.function_tool(pay)]))
    config = {"url": f"ws://{server.at}/v1/realtime?model=m", "api_key": "k"}
    async with await runner.run(model_config=config) as session:
        await session.send_message("pay")
        async for event in session:
            if event.type == "error":
                raise event.error
            if len(chats()) == 2:
                break


async def by_adk_live(server):
    options = {"base_url": f"ws://{server.at}/BidiGenerateContent"}
    model, client = (
        Gemini(model="gemini-3.1-flash-live"),
        genai.Client(vertexai=True, http_options=options),
    )
    client._api_client._websocket_ssl_ctx.pop("ssl", None)  # It has no setting for plain ws://.
    vars(model).update(api_client=client, _live_api_client=client)
    runner = InMemoryRunner(LlmAgent(name="desk", model=model, tools=[pay]))
    session = await runner.session_service.create_session(app_name=runner.app_name, user_id="u")
    (queue := LiveRequestQueue()).send_content(genai.types.UserContent("pay"))
    events = runner.run_live(user_id="u", session_id=session.id, live_request_queue=queue)
    async with aclosing(events):
        async for event in events:
            if event.turn_complete:
                break


def cases_of(run, model):
    async def a_denied_request_never_arrives():
        deny("before_llm")
        with model() as server, raises():
            await run(server)
        same(server.arrived, [])

    async def an_allowed_tool_is_asked_about_once_and_tokens_count_once():
        asked = heard("before_tool", "tool_input")
        paid.clear()
        with model() as server:
            await run(server)
        amount = "5" if run is by_adk_live else 5  # ADK passes it on as the model sent it.
        same((asked, paid), ([{"amount": amount}], [amount]))
        has_paused = run in (by_hosted_agents, by_adk_live)  # The tokens come with the rest.
        same(chats(), [("allow", None, None) if has_paused else ANSWERED, ANSWERED])

    async def the_model_is_told_of_a_denied_tool():
        deny("before_tool")
        paid.clear()
        with model() as server:
            await run(server)
        same(paid, [])
        assert "Ask a person" in json.dumps(server.arrived)

    async def a_denied_answer_ends_in_the_denial_and_its_tool_never_runs():
        deny("after_llm")
        paid.clear()
        with model() as server, raises():
            await run(server)
        same((paid, len(chats())), ([], 1))

    cases = dict(locals())
    return {f"test_{k} {run.__name__}": v for k, v in cases.items() if k not in ("run", "model")}


run_all(
    cases_of(by_pydantic_ai, servers.responses)
    | cases_of(by_openai_agents, servers.responses)
    | cases_of(by_hosted_agents, servers.responses)
    | cases_of(by_pydantic_ai_realtime, servers.realtime)
    | cases_of(by_openai_agents_realtime, servers.realtime)
    | cases_of(by_adk_live, servers.gemini)
)
