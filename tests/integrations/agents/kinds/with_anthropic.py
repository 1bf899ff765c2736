import asyncio
import json
from contextlib import aclosing
from functools import partial

import anthropic
import httpx2
from anthropic.lib.tools._toolsets._computer import BetaAbstractComputerToolset20260801
from cases import asked, censor, deny, hook, ran, rewrite, run_all, same, use


def pay(amount: int, dry_run: bool = True) -> str:
    return ran.append((amount, dry_run)) or "SECRET"


async def apay(amount: int, dry_run: bool = True) -> str:
    return pay(amount, dry_run)


def asking(prompt):
    return {"model": "scripted", "max_tokens": 9, "messages": [{"role": "user", "content": prompt}]}


async def test_the_model_reads_a_denial_in_each_runner():
    deny()
    for stream in (False, True):
        options = {**asking(use("pay", amount="5")), "stream": stream}
        runner = anthropic.Anthropic().beta.messages.tool_runner
        said = runner(tools=[anthropic.beta_tool(pay)], **options).until_done()
        runner = anthropic.AsyncAnthropic().beta.messages.tool_runner
        tools = [anthropic.beta_async_tool(apay, name="pay")]
        awaited = await runner(tools=tools, **options).until_done()
        for each in (said, awaited):
            same(each.content[0].text, "Result: The call of pay was denied: no")
    same((asked, ran), ([("pay", {"amount": 5, "dry_run": True})] * 4, []))


def test_invalid_arguments_raise_no_alarm():
    runner = anthropic.Anthropic().beta.messages.tool_runner
    said = runner(tools=[anthropic.beta_tool(pay)], **asking(use("pay", amount="a"))).until_done()
    same(("Invalid arguments" in said.content[0].text, asked), (True, []))


def test_a_partial_function_has_its_arguments_converted():
    about = {"name": "pay", "description": "Pay.", "input_schema": {"type": "object"}}
    tools = [anthropic.beta_tool(partial(pay, dry_run=False), **about)]
    runner = anthropic.Anthropic().beta.messages.tool_runner
    runner(tools=tools, **asking(use("pay", amount="5"))).until_done()
    same((asked, ran), ([("pay", {"amount": 5, "dry_run": False})], [(5, False)]))


class Desk(BetaAbstractComputerToolset20260801):
    def left_click(self, context, input):
        ran.append(input.coordinate)


def click_twice(coordinate):
    """Returns the results that the model is sent."""
    click = {"type": "tool_use", "name": "left_click", "toolset_name": "computer"}
    clicks = [{**click, "id": each, "input": {"coordinate": coordinate}} for each in "ab"]
    turns, sent = [(clicks, "tool_use"), ([], "end_turn")], []

    def model(request):
        sent.append(json.loads(request.content))
        content, reason = turns.pop(0)
        message = {
            "id": "m",
            "type": "message",
            "role": "assistant",
            "model": "m",
            "content": content,
        }
        usage = {"input_tokens": 1, "output_tokens": 1}
        return httpx2.Response(200, json={**message, "stop_reason": reason, "usage": usage})

    client = anthropic.Anthropic(http_client=httpx2.Client(transport=httpx2.MockTransport(model)))
    client.beta.messages.tool_runner(tools=[Desk()], **asking("go")).until_done()
    return sent[-1]["messages"][-1]["content"]


def test_a_toolsets_action_is_converted_and_can_be_rewritten():
    rewrite(coordinate=["3", 4])
    click_twice(["1", "2"])
    same((asked[0][1]["coordinate"], ran), ([1, 2], [[3, 4]] * 2))


def test_an_action_that_is_skipped_after_a_denial_raises_no_alarm():
    deny()
    denied, _ = click_twice([1, 2])
    same((denied["toolset_name"], denied["is_error"], ran), ("computer", True, []))


async def serve_a_session(tool, **arguments):
    """Returns the result that the session is sent."""
    at = {"processed_at": "2026-01-01T00:00:00Z"}
    events = [{"type": "agent.custom_tool_use", "id": "a", "name": "pay", "input": arguments, **at}]
    waiting = {"type": "requires_action", "event_ids": ["a"]}
    events.append({"type": "session.status_idle", "id": "b", "stop_reason": waiting, **at})

    async def open_for_ever():
        yield b":\n\n"
        await asyncio.Event().wait()

    def service(request):
        if request.url.path.endswith("stream"):
            return httpx2.Response(200, content=open_for_ever())
        listed = events if request.method == "GET" else []
        return httpx2.Response(200, json={"data": listed, "id": "s", "status": "idle"})

    http = httpx2.AsyncClient(transport=httpx2.MockTransport(service))
    runner = anthropic.AsyncAnthropic(http_client=http).beta.sessions.events.tool_runner
    async with aclosing(aiter(runner("s", tools=[tool]))) as calls:
        return (await anext(calls)).result


async def test_a_sessions_sync_tool_is_guarded_on_the_runners_loop():
    async def guard(call):
        ran.append(asyncio.get_running_loop())
        call.tool_input["amount"] = "7"

    hook("before_tool", guard)
    censor()
    result = await serve_a_session(anthropic.beta_tool(pay), amount="5", dry_run="false")
    same(asked, [("pay", {"amount": 5, "dry_run": False})])
    same(ran, [asyncio.get_running_loop(), (7, False)])
    same((result["is_error"], "was withheld" in result["content"][0]["text"]), (True, True))


run_all(globals())
