"""An agent's tool calls. CrewAI makes them in many places, but between the same two functions.

A cached result passes those too, so guards are asked about it like any other call.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any

from otelhooks.integrations.agents.crewai.conversion import (
    ConvertingCall,
    converter_of,
    runs_as_usual,
)
from otelhooks.integrations.agents.crewai.runs import agents_loop
from otelhooks.kit import (
    HookDenied,
    Seam,
    contextmanager,
    field,
    holding,
    on_callers_loop,
    seams,
    suppress,
)


@dataclass
class _NativeCall:
    """A call that the model made through its API, and not in plain text."""

    id: str | None
    was_asked: bool = False
    was_denied: bool = False


_in_progress: ContextVar["_CrewTool | None"] = ContextVar("otelhooks.crewai.tool", default=None)
_native: ContextVar[_NativeCall | None] = ContextVar("otelhooks.crewai.native_call", default=None)


class _CrewTool(ConvertingCall):
    """Its `instance` is the context that CrewAI's own hooks get."""

    _refusal: str | None = None
    _record: dict[str, Any] | None = None
    """The agent's note of the result, from which it may take its final answer."""

    def fields(self) -> Mapping[str, Any]:
        tool, given, native = self.instance.tool, self.instance.tool_input, self.arguments["native"]
        name = field(tool, "_original_tool.original_tool_name") or self.instance.tool_name
        call_id = field(native, "id")
        runner = field(tool, "_original_tool") if native else tool
        # With no guard, we must not run the validators for a call that the cache will answer.
        if runs_as_usual(runner) and self.is_guarded():
            convert = converter_of(runner) if native else partial(_convert_from_text, runner)
            return self.converted_for(runner, name, convert, given, call_id)
        schema = None
        with suppress(Exception):  # The model may name a tool that is not there.
            schema = tool.args_schema.model_json_schema()
        return self.tool(name, given, call_id, schema)

    def pass_on(self, arguments: dict[str, Any]) -> None:
        if self.runner is not None:
            super().pass_on(arguments)
            # CrewAI keys its cache by these, so they must be JSON, and differ as the values do.
            arguments = json.loads(json.dumps(arguments, default=repr))
        self.instance.tool_input.clear()
        self.instance.tool_input.update(arguments)

    def output_of(self, result: Any) -> Any:
        is_failure = type(self._raw_result).__name__ == "ToolFailure"
        if is_failure or str(result).startswith("Error executing tool"):
            self.failed(result)
        return result

    def open(self) -> bool:
        """Start the call and ask our hooks. Returns whether they blocked it."""
        self._token = _in_progress.set(self)
        try:
            on_callers_loop(agents_loop.get(), self.start)
        except HookDenied as denial:
            self._refusal = self.denied(denial)
            return True
        self._leave = self.enter()
        return False

    @contextmanager
    def in_text_mode(self, usage: Any, calling: Any) -> Iterator[None]:
        """Around a tool's call by a model that asks for tools in plain text.

        CrewAI then keeps second copies of the arguments and the result, and our hooks' changes must
        reach those too.
        """
        calling.arguments = self.instance.tool_input or calling.arguments
        yield
        if usage.last_failure is not None:
            self.failed(usage.last_failure.message)
        records = field(usage.agent, "tools_results") or []
        if records and records[-1]["tool_args"] is calling.arguments:
            self._record = records[-1]

    def close(self, result: Any, raw_result: Any) -> str:
        """End the call, and return the text that the model will read."""
        _in_progress.reset(self._token)
        if self._refusal is not None:
            return self._refusal
        self._leave()
        self._raw_result = raw_result
        output = on_callers_loop(agents_loop.get(), partial(self.end, result))
        if self._record is not None and output is not result:
            self._record["result"] = str(output)
        return str(output)


def _convert_from_text(tool: Any, given: dict[str, Any]) -> Any:
    """CrewAI first leaves out the arguments that the tool's schema lacks."""
    with suppress(Exception):
        known = tool.args_schema.model_json_schema()["properties"]
        return tool._parse_args({name: value for name, value in given.items() if name in known})
    return tool._parse_args(given)


def _call_natively(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    wanted = args[0] if args else kwargs.get("tool_call")
    native = _NativeCall(field(wanted, ["call_id", "id", "toolUseId"]))
    with holding(_native, native):
        outcome = wrapped(*args, **kwargs)
    if not native.was_asked:  # One of CrewAI's hooks refused it, or its arguments were no JSON.
        _CrewTool.never_ran(str(field(outcome, "func_name")), native.id)
    elif native.was_denied and isinstance(outcome, dict):
        # Or the refusal of a `result_as_answer` tool would be the agent's answer.
        outcome["original_tool"] = None
    return outcome


def _before(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    """Ask our hooks after CrewAI's own, so that ours see the arguments that will run."""
    if (native := _native.get()) is not None:
        _native.set(None)  # The tool may run another agent, whose calls are not this one.
    if is_blocked := wrapped(*args, **kwargs):
        return is_blocked
    call = _CrewTool.of(*args, native=native)
    is_denied = call is not None and call.open()
    if native is not None:
        native.was_asked, native.was_denied = True, is_denied
    return is_denied


def _after(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    context, call = args[0], _in_progress.get()
    if call is not None and call.instance.tool_input is context.tool_input:
        context.tool_result = call.close(context.tool_result, context.raw_tool_result)
    return wrapped(*args, **kwargs)


def _use(wrapped: Any, usage: Any, args: Any, kwargs: Any) -> Any:
    call = _in_progress.get()
    with call.in_text_mode(usage, args[0]) if call and args else nullcontext():
        return wrapped(*args, **kwargs)


async def _ause(wrapped: Any, usage: Any, args: Any, kwargs: Any) -> Any:
    call = _in_progress.get()
    with call.in_text_mode(usage, args[0]) if call and args else nullcontext():
        return await wrapped(*args, **kwargs)


_HOOKS = "crewai.hooks.tool_hooks"
SEAMS = [
    Seam(_HOOKS, "run_before_tool_call_hooks", _before, everywhere=True, guards=True),
    Seam(_HOOKS, "run_after_tool_call_hooks", _after, everywhere=True, guards=True),
    Seam(
        "crewai.agents.agent_executor:AgentExecutor",
        "_execute_single_native_tool_call",
        _call_natively,
    ),
    Seam(
        "crewai.utilities.agent_utils",
        "execute_single_native_tool_call",
        _call_natively,
        everywhere=True,
    ),
    *seams("crewai.tools.tool_usage:ToolUsage", use=_use, ause=_ause),
]
