"""Amrita's chats and tool calls.

Its ReAct strategies put each tool call to our hooks as an event. Other strategies only use
`call_tool`, so the hooks are asked there unless they have just allowed that very call.
"""

import json
from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any

from otelhooks.kit import (
    AgentRun,
    Decision,
    RaisesDenial,
    Seam,
    ToolCall,
    contained,
    defaults_of,
    holding,
    let_through,
    plain,
    suppress,
)

_allowed: ContextVar[list[tuple[Any, ...]]] = ContextVar("otelhooks.amrita.allowed")
"""The call that the hooks last allowed in this task, until it is made."""
_refusals: ContextVar[dict[str, str] | None] = ContextVar("otelhooks.amrita.refusals", default=None)
"""For one round of tool calls, what the model is to hear of each that our hooks denied."""
_strategy: ContextVar[Any] = ContextVar("otelhooks.amrita.strategy", default=None)
"""The strategy that is making a round of tool calls."""


def parsed(name: str | None, arguments: str, strategy: Any = None) -> dict[str, Any]:
    """The values that the tool will get. Amrita's conversion runs none of the user's code."""
    try:
        found = json.loads(arguments or "{}")
    except ValueError as error:
        let_through(error)
        found = None
    if not isinstance(found, dict):
        return {"unparsed": arguments}
    strategy = strategy or _strategy.get()
    if strategy is None or (tool := strategy.tools_manager.get_tool(name)) is None:
        return found
    if strategy.config.function_config.validate_tool_arguments:
        from amrita_core.tools.schema import validate_arguments

        with suppress(ValueError):  # It will fail again, before the tool is called.
            found = validate_arguments(tool.data.function.parameters, found)
    return {**plain(defaults_of(tool.func)), **found}


def note_decision(decision: Decision) -> None:
    """Remember our hooks' decision on a tool's call or result, for the seams below."""
    call, refusals = decision.data, _refusals.get()
    if decision and call.event_name == "before_tool":
        _allowed.set([(call.call_id, call.tool_name, call.tool_input)])
    elif not decision and refusals is not None:
        refusals[call.call_id] = ToolCall.refusal_text(call, decision.reason)


async def _run_tool_calls(wrapped: Any, strategy: Any, args: Any, kwargs: Any) -> Any:
    """Give the model our reason for a denial.

    Amrita would say that the call was repeated too often.
    """
    refusals: dict[str, str] = {}
    with holding(_refusals, refusals), holding(_strategy, strategy):
        results = await wrapped(*args, **kwargs)
    for call, _, _ in results:  # It answers its own tools, and repeated calls, with no event.
        ToolCall.never_ran(call.function.name, call.id)
    return [(call, refusals.get(call.id, text), error) for call, text, error in results]


class _StrategyTool(ToolCall):
    """A tool's call. If its events have been put to the hooks, this adds only the span."""

    def fields(self) -> Mapping[str, Any]:
        call, allowed = self.arguments["tool_call"], _allowed.get([])
        name = call.function.name
        arguments = parsed(name, call.function.arguments, self.instance)
        if (call.id, name, arguments) in allowed:
            allowed.clear()
            self.has_hooks = False
        return self.tool(name, arguments, call.id)

    def pass_on(self, arguments: dict[str, Any]) -> None:
        call = self.arguments["tool_call"].model_copy(deep=True)
        call.function.arguments = json.dumps(arguments)
        self.replace("tool_call", call)


class _ChatRun(AgentRun):
    """One prompt and its answer. It has a span and ids, but no events of its own.

    Observers hear of the requests inside it only while its `has_hooks` is true.
    """

    has_hooks, swallows_denials = False, True

    def fields(self) -> Mapping[str, Any]:
        return {"session_id": self.instance.session_id}

    def before(self) -> None:
        self.has_hooks = True  # Some workflows have no events for the model, so its client asks.


def leave_requests_to_amrita() -> None:
    """Amrita has fired `before_llm` in this chat, so the model's client must not fire it again."""
    if chat := _ChatRun.current():
        chat.has_hooks = False


@contained
def requests_are_read() -> bool:
    """Whether this chat's requests are put to the guards as they leave the process."""
    if (chat := _ChatRun.current()) is None:
        return False
    from amrita_core.libchat import AdapterManager

    adapter = AdapterManager().safe_get_adapter(chat.instance.preset.protocol)
    return adapter is not None and adapter.__module__ in _READ_AS_SENT


_READ_AS_SENT = ("amrita_core.adapters.anthropic", "amrita_core.adapters.openai")
_STRATEGY = "amrita_core.agent.strategy:_StrategyBase"
_REACT = "amrita_core.builtins.agent.react_base:BaseReActAgentStrategy"

SEAMS = [  # Optional, since amrita-sense can be used without amrita-core.
    _ChatRun.at(
        "amrita_core.chatmanager.chat_object:ChatObject._entry", shape="awaiting", optional=True
    ),
    RaisesDenial("amrita_core.libchat:_fire_fallback", optional=True),
    _StrategyTool.at(f"{_STRATEGY}.call_tool", optional=True),
    Seam(_REACT, "_run_tool_calls_concurrently", _run_tool_calls, optional=True),
]
