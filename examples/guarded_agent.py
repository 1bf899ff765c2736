"""A tool-calling agent with a policy, a rate limit, a prompt rewrite and an approval.

    otelhooks run examples/guarded_agent.py

It needs the `openai` package. The model is scripted, unless MODEL_URL names an OpenAI-compatible
endpoint; then set MODEL and MODEL_KEY too.
"""

import json
import os
import re
import time
from collections import deque
from contextlib import nullcontext

from openai import OpenAI
from scripted_model import scripted_model

from otelhooks import (
    BeforeAgentInput,
    BeforeToolInput,
    HookDenied,
    HookResult,
    add_hook,
    ask_at_terminal,
    operation,
    set_approver,
    tool,
)

MODEL = os.environ.get("MODEL", "scripted")
MAX_TURNS = 10


@tool
def find_order(order: str) -> str:
    """Look up an order."""
    return f"{order}: a kettle, 140 EUR, arrived broken"


@tool
def refund_order(order: str) -> str:
    """Refund an order in full."""
    return f"{order} refunded"


@tool
def delete_order(order: str) -> str:
    """Erase an order from the books."""
    return f"{order} erased"


TOOLS = {function.__name__: function for function in (find_order, refund_order, delete_order)}


@add_hook("before_agent")
def hide_card_numbers(run: BeforeAgentInput) -> None:
    run.prompt = re.sub(r"\b\d(?:[ -]?\d){12,18}\b", "[card]", run.prompt)


@add_hook("before_tool", priority=10)
def tool_policy(call: BeforeToolInput) -> HookResult:
    if call.tool_name.startswith("delete_"):
        return HookResult.deny("orders are never deleted")
    if call.tool_name.startswith("refund_"):
        return HookResult.ask(f"Refund order {call.tool_input['order']}?")
    return HookResult.allow()


recent_lookups: deque[float] = deque(maxlen=2)


@add_hook("before_tool", matcher="find_")
def rate_limit(call: BeforeToolInput) -> HookResult:
    now = time.monotonic()
    if len(recent_lookups) == recent_lookups.maxlen and now - recent_lookups[0] < 60:
        return HookResult.deny("at most 2 lookups a minute")
    recent_lookups.append(now)
    return HookResult.allow()


def run_agent(client: OpenAI, prompt: str) -> str:
    with operation("agent", name="support", prompt=prompt) as run:
        messages = [{"role": "user", "content": run.data.prompt}]
        for _ in range(MAX_TURNS):
            reply = ask_model(client, messages)
            if not reply.tool_calls:
                break
            messages.append(reply.model_dump(exclude_none=True))
            for call in reply.tool_calls:
                result = call_tool(call.function.name, call.function.arguments)
                print(f"{call.function.name}: {result}")
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
        run.set(response=reply.content)
    return run.data.response


def ask_model(client: OpenAI, messages: list):
    with operation("llm", model=MODEL, provider="openai", messages=messages) as chat:
        completion = client.chat.completions.create(
            model=chat.data.model, messages=chat.data.messages, tools=[*map(schema, TOOLS.values())]
        )
        chat.set(response=completion.choices[0].message, usage=completion.usage)
    return chat.data.response


def call_tool(name: str, arguments: str) -> str:
    """The model is told of a denial, or of its own mistake, so that it can try something else."""
    try:
        return str(TOOLS[name](**json.loads(arguments)))
    except HookDenied as denied:
        return f"denied: {denied.reason}"
    except (KeyError, TypeError, ValueError) as error:
        return f"bad call: {error!r}"


def schema(function) -> dict:
    order = {"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]}
    described = {"name": function.__name__, "description": function.__doc__, "parameters": order}
    return {"type": "function", "function": described}


def script(messages: list):
    if len(messages) == 1:
        return [("find_order", {"order": order}) for order in ("A1", "A2", "A3")]
    if len(messages) == 5:
        return [("delete_order", {"order": "A1"}), ("refund_order", {"order": "A1"})]
    return f"I did what I could about: {messages[0]['content']}"


if __name__ == "__main__":
    set_approver(ask_at_terminal)
    own = os.environ.get("MODEL_URL")
    with nullcontext(own) if own else scripted_model(script) as url:
        client = OpenAI(base_url=url, api_key=os.environ.get("MODEL_KEY", "none"))
        print(run_agent(client, "Refund order A1 to card 4111 1111 1111 1111"))
