"""The Claude Agent SDK. Its agent runs in another process, and talks to this one in JSON lines."""

import json
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any
from weakref import WeakKeyDictionary

from otelhooks.integrations.agents.claude_agent_sdk.conversation import Conversation
from otelhooks.integrations.agents.claude_agent_sdk.hooks import with_timed_hooks
from otelhooks.integrations.agents.claude_agent_sdk.tools import LocalTool
from otelhooks.kit import (
    HookDenied,
    Integration,
    Overlay,
    Seam,
    ToolCall,
    field,
    in_subclasses,
    rebound,
)

_HOOK_TIMEOUT = 24 * 3600
_conversations: WeakKeyDictionary[Any, Conversation] = WeakKeyDictionary()
"""The conversation that runs over each transport."""


def _conversation_of(query: Any) -> Conversation:
    if query.transport not in _conversations:
        options = field(query.transport, "_options")
        is_resumed = bool(field(options, "resume") or field(options, "continue_conversation"))
        _conversations[query.transport] = Conversation(query.sdk_mcp_servers, is_resumed)
    return _conversations[query.transport]


def _initialize(wrapped: Any, query: Any, args: Any, kwargs: Any) -> Any:
    """Register our two hooks with the agent, if the program has a guard on tools.

    Only such a hook can stop a tool in the other process. It costs a round trip for each call, so
    without a guard we just listen to the messages.
    """
    tools = _conversation_of(query).tools
    if ToolCall.is_guarded():
        query.hooks = dict(query.hooks)
        for event, hook in {"PreToolUse": tools.before, "PostToolUse": tools.after}.items():
            ours = {"matcher": None, "hooks": [hook], "timeout": _HOOK_TIMEOUT}
            query.hooks[event] = [*query.hooks.get(event, ()), ours]
    return wrapped(*args, **kwargs)


async def _write(wrapped: Any, transport: Any, args: Any, kwargs: Any) -> Any:
    if (conversation := _conversations.get(transport)) is not None:
        message = json.loads(args[0])
        if message.get("type") == "user" and await conversation.ask(message):
            args = (json.dumps(message) + "\n",)
    return await wrapped(*args, **kwargs)


async def _stream_input(wrapped: Any, query: Any, args: Any, kwargs: Any) -> Any:
    """Keep the denial of a streamed prompt, which the SDK would only log.

    `_read_messages` raises it, so the program gets it where it reads the answers.
    """
    conversation = _conversation_of(query)

    async def write(line: str) -> None:
        try:
            await query.transport.write(line)
        except HookDenied as denial:
            conversation.swallowed_denial = denial
            raise

    writing = Overlay(query, transport=Overlay(query.transport, write=write))
    return await rebound(wrapped, writing)(*args, **kwargs)


async def _read_messages(wrapped: Any, query: Any, args: Any, kwargs: Any) -> Any:
    conversation, transport = _conversation_of(query), query.transport

    async def read() -> AsyncGenerator[Any, None]:
        async for message in transport.read_messages():
            await conversation.hear(message)
            yield message
        if conversation.swallowed_denial is not None:
            raise conversation.swallowed_denial

    try:
        async with aclosing(read()) as messages:
            reading = Overlay(transport, read_messages=lambda: messages)
            return await rebound(wrapped, Overlay(query, transport=reading))(*args, **kwargs)
    finally:
        await conversation.close()


async def _handle_control_request(wrapped: Any, query: Any, args: Any, kwargs: Any) -> Any:
    conversation, request = _conversation_of(query), args[0]["request"]

    async def write(line: str) -> None:
        message = json.loads(line)
        await conversation.tools.guard_change(request, message["response"].get("response") or {})
        await query.transport.write(json.dumps(message) + "\n")

    with conversation.in_its_run():
        answering = with_timed_hooks(query, request)
        if request["subtype"] in ("can_use_tool", "hook_callback") and ToolCall.is_guarded():
            answering = Overlay(answering, transport=Overlay(query.transport, write=write))
        return await rebound(wrapped, answering)(*args, **kwargs)


_QUERY = "claude_agent_sdk._internal.query:Query"
INTEGRATION = Integration(
    "claude_agent_sdk",
    packages=["claude_agent_sdk"],
    seams=[
        Seam(_QUERY, "initialize", _initialize, guards=True),
        Seam(_QUERY, "stream_input", _stream_input),
        Seam(_QUERY, "_read_messages", _read_messages),
        Seam(_QUERY, "_handle_control_request", _handle_control_request, guards=True),
        LocalTool.at(f"{_QUERY}._handle_sdk_mcp_request"),
        in_subclasses("claude_agent_sdk._internal.transport:Transport", write=_write),
    ],
    versions={"claude-agent-sdk": "==0.2.*"},
)
