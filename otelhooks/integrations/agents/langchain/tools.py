"""LangChain's tools.

`BaseTool.run` converts the arguments and calls the function in one go. So we convert them first,
ask the guards, and give `run` the converted values when it asks for them.
"""

from collections.abc import Callable, Mapping
from contextvars import ContextVar
from functools import partial
from typing import Any

from otelhooks.integrations.agents.langchain.hooks import CONTROL_FLOW
from otelhooks.integrations.agents.langchain.results import messages_in, with_contents
from otelhooks.kit import (
    Conversion,
    Seam,
    ToolCall,
    arguments_of,
    defaults_of,
    field,
    holding,
    in_subclasses,
    is_traced_by_another,
    let_through,
    seams,
    text_of,
)

_asked: ContextVar[list[Any]] = ContextVar("otelhooks_langchain_asked")
"""Holds the tool that `ainvoke` has asked about, until its `run` starts in a thread."""


class _ToolInput:
    """One call of a tool, with its converted arguments."""

    def __init__(self, tool: Any, sent: Any, call_id: str | None, is_async: bool) -> None:
        self.tool, self.sent, self.call_id, self.is_async = tool, sent, call_id, is_async
        self.conversion = Conversion(tool, lambda: tool._to_args_and_kwargs(sent, call_id))


def _proceed(tool_input: _ToolInput, run: Callable[[], Any]) -> Any:
    with tool_input.conversion.offered():
        return run()


async def _aproceed(tool_input: _ToolInput, run: Callable[[], Any]) -> Any:
    with tool_input.conversion.offered():
        return await run()


class _BaseToolCall(ToolCall):
    source, control_flow = "langchain", CONTROL_FLOW

    def fields(self) -> Mapping[str, Any] | None:
        from langchain_core.tools.base import _get_runnable_config_param

        tool, call = self.instance, self.arguments["tool_input"]
        self._call: _ToolInput = call
        if call.conversion.error is not None:
            return None
        args, kwargs = call.conversion.value
        function = _function_of(tool, call.is_async)
        self._positional = _positional_names(tool, function, args)
        given = {**dict(zip(self._positional, args, strict=True)), **kwargs}
        defaults = defaults_of(function)
        for name in (*given, *arguments_of(function, args, {})):
            defaults.pop(name, None)
        config = _get_runnable_config_param(function) or ""
        defaults.pop(config, None)
        arguments = tool._filter_injected_args({**given, **defaults})
        self._injected = {name: value for name, value in given.items() if name not in arguments}
        self.injected = {*self._injected, config}
        # LangChain doesn't apply a JSON schema. Its defaults are for the server behind the tool.
        schema = tool.args_schema if isinstance(tool.args_schema, dict) else None
        return self.tool(tool.name, arguments, call.call_id, schema)

    def has_span(self) -> bool:
        return not is_traced_by_another("langchain_core")

    def pass_on(self, arguments: dict[str, Any]) -> None:
        def convert() -> Any:
            named = self.validated(partial(_validate, self.instance), call.sent, **self._injected)
            return tuple(named.pop(name) for name in self._positional), {**named, **self._injected}

        call = self._call
        call.conversion = Conversion(self.instance, convert)

    def output_of(self, result: Any) -> Any:
        """The content of the message that the model will read, or a list if there are several."""
        if isinstance(result, str):
            return result
        messages = messages_in(result)
        contents = [field(message, ["content"]) for message in messages]
        for message, content in zip(messages, contents, strict=True):
            if field(message, ["status"]) == "error":
                self.failed(text_of(content))
        return contents[0] if len(contents) == 1 else contents or result

    def with_output(self, result: Any, output: Any) -> Any:
        if not (count := len(messages_in(result))):
            return output
        is_one_each = count > 1 and isinstance(output, list) and len(output) == count
        return with_contents(result, iter(output if is_one_each else [output] * count))

    def refusal(self, text: str) -> Any:
        from langchain_core.messages import ToolMessage

        if (call_id := self._call.call_id) is None:
            return text
        return ToolMessage(text, tool_call_id=call_id, name=self.instance.name, status="error")


def _function_of(tool: Any, is_async: bool) -> Any:
    """The user's function: the one that the tool was made from, or a subclass's method."""
    from langchain_core.tools import BaseTool

    if made_from := (is_async and getattr(tool, "coroutine", None)) or getattr(tool, "func", None):
        return made_from
    return tool._arun if is_async and type(tool)._arun is not BaseTool._arun else tool._run


def _positional_names(tool: Any, function: Any, args: tuple[Any, ...]) -> list[str]:
    """Names for what is passed by position, as the text for a tool with a single input is."""
    if not args:
        return []
    try:
        names = list(tool.args if tool.args_schema else arguments_of(function, args, {}))
    except Exception as error:  # It has no JSON schema, or it is a built-in with no signature.
        let_through(error)
        names = []
    return [*names, "input", *(f"input_{at}" for at in range(1, len(args)))][: len(args)]


def _validate(tool: Any, given: dict[str, Any], **by_name: bool) -> dict[str, Any]:
    """`given`, converted by the tool's schema. What only the function declares stays as it is."""
    schema = tool.args_schema
    if schema is None or isinstance(schema, dict):
        return given
    if hasattr(schema, "model_validate"):
        is_strict = schema.model_config.get("extra") == "forbid"
        known = {k: v for k, v in given.items() if k in schema.model_fields or not is_strict}
        model = schema.model_validate(known, **by_name)
    else:
        aliases = {name: about.alias for name, about in schema.__fields__.items()}
        model = schema.parse_obj({aliases.get(k, k): v for k, v in given.items()})
    # LangChain's own schemas have fields for `*args` and `**kwargs`, which it never passes.
    made_up = {"args", "kwargs", "v__args", "v__duplicate_kwargs"} - given.keys()
    return {**given, **{name: value for name, value in model if name not in made_up}}


def _input_of(run: Any, tool: Any, args: Any, kwargs: Any, is_async: bool) -> _ToolInput:
    sent = arguments_of(run, args, kwargs).get("tool_input")
    return _ToolInput(tool, sent, kwargs.get("tool_call_id"), is_async)


def _run(wrapped: Any, tool: Any, args: Any, kwargs: Any) -> Any:
    if (asked := _asked.get(None)) and asked.pop() is tool:
        return wrapped(*args, **kwargs)
    tool_input = _input_of(wrapped, tool, args, kwargs, is_async=False)
    return _BaseToolCall.sync(_proceed, tool, (tool_input, partial(wrapped, *args, **kwargs)), {})


async def _arun(wrapped: Any, tool: Any, args: Any, kwargs: Any) -> Any:
    tool_input = _input_of(wrapped, tool, args, kwargs, is_async=True)
    run = partial(wrapped, *args, **kwargs)
    return await _BaseToolCall.awaiting(_aproceed, tool, (tool_input, run), {})


async def _ainvoke(wrapped: Any, tool: Any, args: Any, kwargs: Any) -> Any:
    """With no coroutine, all of `run` goes to a thread. Ask first, on the caller's own loop."""
    from langchain_core.runnables.config import run_in_executor
    from langchain_core.tools.base import BaseTool, _prep_run_args

    # A subclass that overrides these may change the arguments on their way to `BaseTool.run`.
    is_overridden = type(tool).invoke is not BaseTool.invoke or type(tool).run is not BaseTool.run
    if tool.coroutine or is_overridden:
        return await wrapped(*args, **kwargs)

    async def run() -> Any:
        with holding(_asked, [tool]):
            return await wrapped(*args, **kwargs)

    sent, more = _prep_run_args(arguments_of(wrapped, args, kwargs).get("input"), None)
    # The validators belong in a thread too, where they may block.
    tool_input = await run_in_executor(None, _ToolInput, tool, sent, more["tool_call_id"], False)
    return await _BaseToolCall.awaiting(_aproceed, tool, (tool_input, run), {})


_BASE = "langchain_core.tools.base:BaseTool"
SEAMS = [
    Seam(_BASE, "run", _run, guards=True),
    Seam(_BASE, "arun", _arun, guards=True),
    Seam("langchain_core.tools.structured:StructuredTool", "ainvoke", _ainvoke),
    Seam("langchain_core.tools.simple:Tool", "ainvoke", _ainvoke),
    *seams(_BASE, _to_args_and_kwargs=Conversion.replay),
    in_subclasses(_BASE, _to_args_and_kwargs=Conversion.replay),
]
