"""ADK's `run_live`, on Gemini Live."""

import json
from contextlib import aclosing

import servers
from cases import deny, heard, raises, run_all, same
from google import genai
from google.adk.agents import LiveRequestQueue, LlmAgent
from google.adk.models import Gemini
from google.adk.runners import InMemoryRunner

paid = []


def pay(amount: int) -> str:
    """Pay."""
    return paid.append(amount) or "done"


async def talk(server):
    options = {"base_url": f"ws://{server.at}", "async_client_args": {"proxy": None}}
    client = genai.Client(vertexai=True, http_options=options)
    client._api_client._websocket_ssl_ctx.pop("ssl", None)  # It has no setting for plain ws://.
    model = Gemini(model="gemini-live", client=client)
    runner, queue = (
        InMemoryRunner(LlmAgent(name="desk", model=model, tools=[pay])),
        LiveRequestQueue(),
    )
    runner.auto_create_session = True
    queue.send_content(genai.types.UserContent("pay"))
    events = runner.run_live(user_id="user", session_id="session", live_request_queue=queue)
    async with aclosing(events):
        async for event in events:
            if event.turn_complete:
                queue.close()


async def test_a_denied_message_never_arrives():
    deny("before_llm")
    with servers.gemini() as server, raises():
        await talk(server)
    same(server.arrived, [])


async def test_the_model_is_told_of_a_denied_tool_that_was_asked_about_once():
    asked = heard("before_tool", "tool_input", priority=0)
    deny("before_tool")
    with servers.gemini() as server:
        await talk(server)
    same((asked, paid), ([{"amount": "5"}], []))  # ADK would pass it on as text.
    assert "The call of pay was denied" in json.dumps(server.arrived)


run_all(globals())
