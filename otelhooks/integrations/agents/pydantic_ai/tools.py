"""Pydantic AI's tools and output functions.

A call passes down through wrapper toolsets. The library's own only pass it on. One of the
program's may answer by itself, so guards are asked above it, and again if it changes the call.
"""

from collections.abc import Awaitable, Callable, Mapping
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from typing import Any, Self

from otelhooks.integrations.agents.pydantic_ai.hooks import PAUSES
from otelhooks.kit import (
    HookDenied,
    MayNotRun,
    NeverRan,
    Overlay,
    Seam,
    ToolCall,
    arguments_of,
    defaults_of,
    field,
    holding,
    in_subclasses,
    plain,
    replace_argument,
)


class _ValidatedCall(ToolCall):
    """A call whose arguments are validated. `function` is its `FunctionSchema`, if it has one."""

    source, control_flow = "pydantic_ai", PAUSES

    def fields(self) -> Mapping[str, Any]:
        function, given = self.arguments["function"], self.arguments["given"]
        self.runs_with = given
        if function is not None:
            given = given | {
                k: v for k, v in defaults_of(function.function).items() if k not in given
            }
        # The fields of a function's only argument, if that is a model, are spread in its schema.
        only = field(function, "single_arg_name")
        is_spread = isinstance(plain(given.get(only)), dict) and not _is_root_model(given[only])
        self._only = only if is_spread else None
        is_converted = bool(field(function, "parameter_fields") or only)
        schema = None if is_converted else self.arguments.get("schema")
        call_id = self.arguments["context"].tool_call_id
        return self.tool(self.arguments["name"], given.get(self._only, given), call_id, schema)

    def pass_on(self, arguments: dict[str, Any]) -> None:
        context, validator = self.arguments["context"], self.arguments["validator"]

        def validate(given: Any, **by_name: bool) -> Any:
            converted = validator.validate_python(
                given, context=context.validation_context, **by_name
            )
            return converted[self._only] if self._only else converted

        sent = context._tool_call.args_as_dict() if context._tool_call else None
        converted = self.validated(validate, sent)
        self.runs_with = {self._only: converted} if self._only else converted

    def output_of(self, result: Any) -> Any:
        if type(result).__name__ != "ToolReturn":
            return result
        both = {"return_value": result.return_value, "content": result.content}
        return result.return_value if result.content is None else both

    def with_output(self, result: Any, output: Any) -> Any:
        if type(result).__name__ != "ToolReturn":
            return output
        is_both = isinstance(output, dict) and output.keys() == {"return_value", "content"}
        return replace(result, **(output if is_both else {"return_value": output, "content": None}))

    async def ask(self) -> None:
        """Ask the before-hooks. A rewrite that is not valid is retried, as the model's would be."""
        from pydantic import ValidationError
        from pydantic_ai import ModelRetry

        try:
            await self.start()
        except HookDenied as denial:
            self.denied(denial)
        except Exception as error:
            await self.end(error=error)
            if isinstance(error, ValidationError):
                problems = error.errors(include_input=False, include_url=False)
                raise ModelRetry(f"The arguments are not valid: {problems}") from error
            raise

    async def run_inside(self, run: Callable[[], Awaitable[Any]]) -> Any:
        try:
            with self.inside():
                return await run()
        except BaseException as error:
            await self.end(error=error)
            raise


def _is_root_model(value: object) -> bool:
    return getattr(value, "__pydantic_root_model__", False)


class _ToolsetCall(_ValidatedCall):
    @classmethod
    def for_tool(cls, name: str, given: Any, context: Any, tool: Any) -> Self | None:
        function = field(tool, "call_func.__self__")
        about = {"validator": tool.args_validator, "schema": tool.tool_def.parameters_json_schema}
        function = function if type(function).__name__ == "FunctionSchema" else None
        return cls.of(tool, name=name, given=given, context=context, function=function, **about)

    def refusal(self, text: str) -> Any:
        """The library must hear of a tool that did not run, for its count of calls."""
        from pydantic_ai.exceptions import SkipToolExecution

        if "tool_output" in self.results:
            return text
        raise SkipToolExecution(text)


class _OutputFunction(_ValidatedCall):
    def refusal(self, text: str) -> Any:
        """Its result would end the run. The model reads only a request to try again."""
        from pydantic_ai import ModelRetry

        raise ModelRetry(text)


_validated: ContextVar[Any] = ContextVar("otelhooks_pydantic_ai_call", default=None)
"""The model's call that is on its way through the toolsets."""


async def _execute(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    with holding(_validated, arguments_of(wrapped, args, kwargs)["validated"]):
        return await wrapped(*args, **kwargs)


def _name_for(name: str, context: Any, tool: Any) -> str:
    """The name that the model used, unless a wrapper has sent the call to another tool."""
    if (validated := _validated.get()) is None:
        return name
    has_same_function = hasattr(tool, "call_func") and (
        tool.args_validator is validated.tool.args_validator
    )
    is_the_same = context.tool_call_id == validated.call.tool_call_id and (
        name == context.tool_name or has_same_function
    )
    return str(validated.call.tool_name) if is_the_same else name


def _passes_on(call_tool: Any, toolset: Any, tool: Any) -> bool:
    """Whether this is the library's own code, which hands the call to a toolset in this process."""
    names = {cls.__name__ for cls in type(toolset).__mro__}
    is_durable = names & {"DurableToolsetBase", "TemporalWrapperToolset"}  # A worker may run it.
    if is_durable or call_tool.__module__.partition(".")[0] != "pydantic_ai":
        return False
    if names & {"CombinedToolset", "DynamicToolset", "PrefixedToolset", "RenamedToolset"}:
        return True
    return "WrapperToolset" in names and field(tool, "toolset") is not toolset


async def _call_tool(wrapped: Any, toolset: Any, args: Any, kwargs: Any) -> Any:
    # Subclasses name these parameters as they like.
    name, given, context, tool = [*args, *map(kwargs.get, _PARAMETERS[len(args) :])][:4]
    if tool is None or _passes_on(wrapped, toolset, tool):
        return await wrapped(*args, **kwargs)
    if (
        call := _ToolsetCall.for_tool(_name_for(name, context, tool), given, context, tool)
    ) is None:
        return await wrapped(*args, **kwargs)
    await call.ask()
    args, kwargs = replace_argument(args, kwargs, given, call.runs_with)
    return await call.end(await call.run_inside(partial(wrapped, *args, **kwargs)))


async def _validate(wrapped: Any, manager: Any, args: Any, kwargs: Any) -> Any:
    """An external tool is run by the program once the run has paused, so ask before the pause."""
    from pydantic_ai.exceptions import ModelRetry, SkipToolExecution, ToolFailed

    validated = await wrapped(*args, **kwargs)
    if not (validated.args_valid and validated.tool.tool_def.kind == "external"):
        return validated
    part, given = validated.call, validated.validated_args
    if (
        call := _ToolsetCall.for_tool(part.tool_name, given, validated.ctx, validated.tool)
    ) is None:
        return validated
    try:
        await call.ask()
    except (SkipToolExecution, ModelRetry) as refusal:
        failure = ToolFailed(str(field(refusal, ["result", "message"])))
        error = manager._wrap_error_as_failed(part.tool_name, part, failure)
        return replace(validated, args_valid=False, validation_error=error, deferral=None)
    if call.runs_with is not given:
        part.args = arguments_of(wrapped, args, kwargs)["call"].args = plain(call.runs_with)
    call.ends_as("ask")
    await call.end()
    return replace(validated, validated_args=call.runs_with)


def _output_function(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    function = arguments_of(wrapped, args, kwargs)["function_schema"]

    async def guarded(given: Any, context: Any) -> Any:
        about = {"function": function, "validator": function.validator, "context": context}
        name = context.tool_name or function.name  # With native output, the model calls no tool.
        if (call := _OutputFunction.of(function, name=name, given=given, **about)) is None:
            return await function.call(given, context)
        await call.ask()
        return await call.end(await call.run_inside(lambda: function.call(call.runs_with, context)))

    args, kwargs = replace_argument(args, kwargs, function, Overlay(function, call=guarded))
    return wrapped(*args, **kwargs)


class _Choice(ToolCall):
    """The function that an output of choices runs for the one that the model picked."""

    rewritable = ()
    refusal = _OutputFunction.refusal

    def fields(self) -> Mapping[str, Any]:
        action = self.arguments["action"]
        return self.tool(field(action, ["__name__", "func.__name__"]) or type(action).__name__, {})

    def before(self) -> None:
        """It takes no arguments."""


_PARAMETERS = ("name", "tool_args", "ctx", "tool")
_MANAGER = "pydantic_ai.tool_manager:ToolManager"
_PROCESSOR = "pydantic_ai._tool_execution:_ToolCallProcessor"
_VALIDATED: dict[str, Any] = {
    "name": "validated.call.tool_name",
    "id": "validated.call.tool_call_id",
}
SEAMS = [
    Seam(_MANAGER, "_raw_execute", _execute, guards=True),
    Seam(_MANAGER, "validate_tool_call", _validate, guards=True),
    in_subclasses("pydantic_ai.toolsets.abstract:AbstractToolset", call_tool=_call_tool),
    Seam("pydantic_ai._output", "execute_output_function", _output_function, guards=True),
    _Choice.at("pydantic_ai._output:execute_choice_action"),
    # A hook or a wrapper may refuse or defer the call, or its arguments may not be valid.
    MayNotRun(f"{_MANAGER}.execute_tool_call", **_VALIDATED),
    NeverRan(
        f"{_PROCESSOR}._skip_function_call",
        f"{_PROCESSOR}._record_output_part",
        name="call.tool_name",
        id="call.tool_call_id",
    ),
    # A person may reject it. An external tool's guards have been asked already.
    NeverRan(
        f"{_PROCESSOR}._route_deferred_call",
        **_VALIDATED,
        unless=lambda validated: validated.tool.tool_def.kind == "external",
    ),
]
