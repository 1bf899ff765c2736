"""Where a CrewAI tool converts its arguments and runs: for an agent, a flow, or the program."""

import inspect
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from functools import partial
from typing import Any

from otelhooks.kit import (
    ConvertingToolCall,
    HookDenied,
    Overlay,
    Seam,
    ToolCall,
    defaults_of,
    field,
    holding,
    is_proxy,
    is_traced_by_another,
    rebound,
)

_running: ContextVar[object] = ContextVar("otelhooks.crewai.running_call", default=None)
"""The call whose tool is running. If that tool calls itself, it is with other arguments."""


class ConvertingCall(ConvertingToolCall):
    source = "crewai"

    runner: Any = None
    """The tool for which `conversion` was made."""

    def converted_for(
        self, runner: Any, name: str, convert: Callable[[Any], Any], sent: Any, call_id: Any = None
    ) -> Mapping[str, Any]:
        self.runner = runner
        function = field(runner, ["func", "_run"])
        function = field(function, "__self__.func") or function  # A decorated function's `_run`.
        return self.converted_tool(name, convert, sent, call_id, defaults_of(function))

    def convert_rewrite(self, arguments: dict[str, Any], **options: Any) -> Any:
        if (schema := self.runner.args_schema) is None:
            return arguments
        by_name = Overlay(schema, model_validate=partial(schema.model_validate, **options))
        tool = Overlay(self.runner, args_schema=by_name)
        return rebound(converter_of(self.runner), tool)(arguments)

    def has_span(self) -> bool:
        return not is_traced_by_another("crewai")


class _DirectCall(ConvertingCall):
    """A call that no agent's hooks have passed, such as a flow's tool action."""

    def fields(self) -> Mapping[str, Any]:
        from crewai.utilities.string_utils import sanitize_tool_name

        tool, given = self.instance, self.arguments["given"]
        name = field(tool, "original_tool_name") or sanitize_tool_name(tool.name)
        self._is_for_a_model = ToolCall.current() is not None
        fields = self.converted_for(tool, name, converter_of(tool), given)
        self.replace("conversion", self.conversion)
        return fields

    def denied(self, denial: HookDenied) -> Any:
        """A flow would take the text of a refusal for the tool's result, and go on."""
        if self._is_for_a_model:
            return super().denied(denial)
        raise denial


def converter_of(tool: Any) -> Any:
    return field(tool, ["_parse_args", "_validate_kwargs"])


def runs_as_usual(tool: Any) -> bool:
    """Whether an agent's call of `tool` goes straight to one of the seams below."""
    entry = "invoke" if hasattr(tool, "_parse_args") else "run"
    return is_proxy(inspect.getattr_static(tool, entry, None))


def _prepared(wrap: Any, wrapped: Any, tool: Any, args: Any, kwargs: Any) -> Any:
    def run(given: Any, conversion: Any) -> Any:
        if conversion is None:
            return wrapped(*args, **kwargs)
        _running.set(ConvertingCall.current())
        overlay = Overlay(tool, _parse_args=conversion, _validate_kwargs=conversion)
        return rebound(wrapped, overlay)(*args, **kwargs)

    outer, is_structured = ConvertingCall.current(), hasattr(tool, "_parse_args")
    if outer is not None and outer.runner is tool and _running.get() is not outer:
        return run(None, outer.conversion)
    # With no guard, the agent's call is the operation. Positional arguments are never a model's.
    if (outer is not None and not outer.is_guarded()) or (args and not is_structured):
        return wrapped(*args, **kwargs)
    given = (args[0] if args else kwargs.get("input")) if is_structured else kwargs
    return wrap(run, tool, (given, None), {})


def _run(wrapped: Any, tool: Any, args: Any, kwargs: Any) -> Any:
    with holding(_running, _running.get()):
        return _prepared(_DirectCall.sync, wrapped, tool, args, kwargs)


async def _arun(wrapped: Any, tool: Any, args: Any, kwargs: Any) -> Any:
    with holding(_running, _running.get()):
        return await _prepared(_DirectCall.awaiting, wrapped, tool, args, kwargs)


SEAMS = [
    Seam(f"crewai.tools.{place}", name, wrapper, guards=True)
    for place, names in {
        "base_tool:BaseTool": ("run", "arun"),
        "base_tool:Tool": ("run", "arun"),
        "structured_tool:CrewStructuredTool": ("invoke", "ainvoke"),
    }.items()
    for name, wrapper in zip(names, (_run, _arun), strict=True)
]
