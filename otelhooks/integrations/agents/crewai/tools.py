"""CrewAI's tools. It calls them in many places, but always between the same two functions."""

from collections.abc import Mapping
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from typing import Any

from otelhooks.kit import (
    HookDenied,
    Seam,
    ToolCall,
    arguments_of,
    in_subclasses,
    is_traced_by_another,
    replace_argument,
    run_now,
)

_in_progress: ContextVar["_Tool | None"] = ContextVar("crewai_tool", default=None)


class _Tool(ToolCall):
    """Its `instance` is the context that CrewAI's own hooks get."""

    source = "crewai"

    _refusal: str | None = None

    def fields(self) -> Mapping[str, Any]:
        schema = None
        with suppress(Exception):  # The model may name a tool that is not there.
            schema = self.instance.tool.args_schema.model_json_schema()
        return self.tool(self.instance.tool_name, self.instance.tool_input, schema=schema)

    def has_span(self) -> bool:
        return not is_traced_by_another("crewai")

    def pass_on(self, arguments: dict[str, Any]) -> None:
        self.instance.tool_input.clear()
        self.instance.tool_input.update(arguments)

    def output_of(self, result: Any) -> Any:
        if str(result).startswith("Error executing tool"):
            self.failed(result)
        return result

    def open(self) -> bool:
        """Whether the tool is blocked."""
        self._token = _in_progress.set(self)
        try:
            run_now(self.start(awaited=False))
        except HookDenied as denial:
            self._refusal = self.denied(denial)
            return True
        self._leave = self.enter()
        return False

    def close(self, result: Any) -> str:
        """What the model is to read."""
        _in_progress.reset(self._token)
        if self._refusal is not None:
            return self._refusal
        self._leave()
        return str(run_now(self.finish(result, awaited=False)))


def _before(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    """After CrewAI's own hooks, so that ours see the arguments that will run."""
    if is_blocked := wrapped(*args, **kwargs):
        return is_blocked
    call = _Tool.of(*args)
    return call is not None and call.open()


def _after(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    context, call = args[0], _in_progress.get()
    if call is not None and call.instance.tool_input is context.tool_input:
        context.tool_result = call.close(context.tool_result)
    return wrapped(*args, **kwargs)


class _Function(ToolCall):
    """One that a program gives to a model's `call`, which runs it without CrewAI's hooks."""

    source = "crewai"

    def fields(self) -> Mapping[str, Any]:
        return self.tool(self.instance, self.arguments["given"])

    def pass_on(self, arguments: dict[str, Any]) -> None:
        self.replace("given", arguments)


def _call_function(name: str, function: Any, /, **given: Any) -> Any:
    return _Function.sync(_apply, name, (function, given), {})


def _apply(function: Any, given: dict[str, Any]) -> Any:
    return function(**given)


def _call_model(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    if functions := arguments_of(wrapped, args, kwargs).get("available_functions"):
        guarded = {name: partial(_call_function, name, each) for name, each in functions.items()}
        args, kwargs = replace_argument(args, kwargs, functions, guarded)
    return wrapped(*args, **kwargs)


_HOOKS = "crewai.hooks.tool_hooks"
SEAMS = [
    Seam(_HOOKS, "run_before_tool_call_hooks", _before, everywhere=True, guards=True),
    Seam(_HOOKS, "run_after_tool_call_hooks", _after, everywhere=True, guards=True),
    in_subclasses("crewai.llms.base_llm:BaseLLM", call=_call_model, acall=_call_model),
]
