"""A hand-off is a tool that the model calls. If it is denied, the same agent goes on."""

import copy
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from typing import Any

from otelhooks.integrations.agents.openai_agents.inputs import JsonCall, captured
from otelhooks.integrations.agents.openai_agents.runs import HandedTo
from otelhooks.kit import HookDenied, LiveSession, Seam, arguments_of, holding


class _Refused(Exception):
    """Carries what the model is to read in place of the hand-off's result."""


class _Handoff(JsonCall):
    def fields(self) -> Mapping[str, Any]:
        handoff, call_id = self.instance, self.arguments["call_id"]
        self.text, invoke = self.arguments["text"], self.arguments["invoke"]
        self.replace("call", self)
        inner = invoke.args[0] if isinstance(invoke, partial) and invoke.args else invoke
        if (adapter := captured(inner, "type_adapter")) is None:
            return self.unconverted(handoff.tool_name, call_id, handoff.input_json_schema)
        name = handoff.tool_name
        return self.converted(name, call_id, adapter, "validate_json", self.text, strict=True)

    def output_of(self, result: Any) -> Any:
        return self.instance.get_transfer_message(result)

    def with_output(self, result: Any, output: Any) -> Any:
        self.instance.get_transfer_message = lambda _: str(output)
        return result

    def refusal(self, text: str) -> Any:
        """The SDK gives the model what a failure function returns, and doesn't hand off."""
        self.instance.failure_error_function = lambda *_: text
        raise _Refused(text)


async def _proceed(invoke: Any, call_id: str, context: Any, text: str, call: Any = None) -> Any:
    if call is None:
        return await invoke(context, text)
    with call.conversion.offered():
        return await invoke(context, call.text)


def _guarded(handoff: Any, call_id: str) -> Any:
    """A copy of `handoff` for this one call."""
    twin = copy.copy(handoff)
    given = (handoff.on_invoke_handoff, call_id)
    twin.on_invoke_handoff = lambda *more: _Handoff.awaiting(_proceed, twin, (*given, *more), {})
    return twin


def _execute(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    first, *ignored = kwargs["run_handoffs"]
    for each in ignored:
        _Handoff.never_ran(each.handoff.tool_name, each.tool_call.call_id)
    first = replace(first, handoff=_guarded(first.handoff, first.tool_call.call_id))
    return wrapped(*args, **{**kwargs, "run_handoffs": [first, *ignored]})


_realtime_call: ContextVar[Any] = ContextVar("otelhooks_realtime_call", default=None)


async def _in_realtime(wrapped: Any, session: Any, args: Any, kwargs: Any) -> Any:
    """A realtime session ignores a hand-off's failure function, so we send the refusal."""
    from agents.realtime.session import _PendingToolOutput

    event = arguments_of(wrapped, args, kwargs)["event"]
    try:
        with holding(_realtime_call, event):
            return await wrapped(*args, **kwargs)
    except (_Refused, HookDenied) as refusal:
        output = _PendingToolOutput(tool_call=event, output=str(refusal), start_response=True)
        return await session._send_tool_output_completion(output)


async def _realtime_tools(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    tools, event = await wrapped(*args, **kwargs), _realtime_call.get()
    if event is None or all(each.tool_name != event.name for each in tools.handoffs):
        return tools
    listed = [
        _asking_about_its_agent(_guarded(each, event.call_id))
        if each.tool_name == event.name
        else each
        for each in tools.handoffs
    ]
    return replace(tools, handoffs=tuple(listed))


def _asking_about_its_agent(handoff: Any) -> Any:
    """A realtime session has no turns for the agent's run to span, so that ends at once."""
    invoke = handoff.on_invoke_handoff

    async def hand_off(*args: Any) -> Any:
        agent = await invoke(*args)
        if (run := HandedTo.of(agent)) is not None:
            await run.start()
            await run.end(is_late=True)
        return agent

    handoff.on_invoke_handoff = hand_off
    return handoff


_SESSION = "agents.realtime.session:RealtimeSession"
SEAMS = [
    Seam("agents.run_internal.turn_resolution", "execute_handoffs", _execute, guards=True),
    LiveSession.at(f"{_SESSION}.__aenter__"),
    Seam(_SESSION, "_handle_tool_call", _in_realtime, guards=True),
    Seam(_SESSION, "_filter_enabled_dispatch_snapshot", _realtime_tools, guards=True),
]
