"""Pydantic AI's tools and output functions.

A call passes down through wrapper toolsets, which may change its arguments and its result. So the
before-hooks are asked at the toolset that has the tool, and the after-hooks above the wrappers.
"""

from collections.abc import Awaitable, Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

from otelhooks.integrations.agents.pydantic_ai.hooks import PAUSES
from otelhooks.kit import (
    HookDenied,
    Overlay,
    Seam,
    ToolCall,
    arguments_of,
    defaults_of,
    field,
    holding,
    in_subclasses,
    plain,
    rebound,
    replace_argument,
)


class _Call(ToolCall):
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
            await self.fail(error)
            if isinstance(error, ValidationError):
                problems = error.errors(include_input=False, include_url=False)
                raise ModelRetry(f"The arguments are not valid: {problems}") from error
            raise

    async def perform(self, run: Callable[[], Awaitable[Any]]) -> Any:
        try:
            with self.inside():
                return await run()
        except BaseException as error:
            await self.fail(error)
            raise


def _is_root_model(value: object) -> bool:
    return getattr(value, "__pydantic_root_model__", False)


class _Tool(_Call):
    is_late = False
    """A wrapper has answered already, so a denial can only keep the result from the model."""

    @classmethod
    def at(cls, name: str, given: Any, context: Any, tool: Any) -> Self | None:
        function = field(tool, "call_func.__self__")
        about = {"validator": tool.args_validator, "schema": tool.tool_def.parameters_json_schema}
        function = function if type(function).__name__ == "FunctionSchema" else None
        return cls.of(tool, name=name, given=given, context=context, function=function, **about)

    def refusal(self, text: str) -> Any:
        """The library must hear of a tool that did not run, for its count of calls."""
        from pydantic_ai.exceptions import SkipToolExecution

        if "tool_output" in self.results:
            return text
        if self.is_late:
            self.ran_unasked(self.arguments["name"])
        raise SkipToolExecution(text)


class _OutputFunction(_Call):
    def refusal(self, text: str) -> Any:
        """Its result would end the run. The model reads only a request to try again."""
        from pydantic_ai import ModelRetry

        raise ModelRetry(text)


@dataclass
class _Dispatch:
    """One call by the model, on its way through the toolsets."""

    validated: Any
    unfinished: list[tuple[_Tool, Any]]
    """The calls that have returned to a wrapper, with their results."""
    was_asked: bool = False
    is_inside_the_tool: bool = False

    def name_of(self, name: str, context: Any, tool: Any) -> str:
        """The name that the model used, unless a wrapper has sent the call to another tool."""
        has_same_function = hasattr(tool, "call_func") and (
            tool.args_validator is self.validated.tool.args_validator
        )
        is_the_same = context.tool_call_id == self.validated.call.tool_call_id and (
            name == context.tool_name or has_same_function
        )
        return str(self.validated.call.tool_name) if is_the_same else name


_dispatch: ContextVar[_Dispatch | None] = ContextVar("otelhooks_pydantic_ai_call", default=None)
_answered_by_wrappers: set[str] = set()
"""The tools for which a wrapper has answered by itself. Guards are asked above the wrappers."""


async def _through_toolsets(toolset: Any, validated: Any, *args: Any) -> Any:
    dispatch, run = _Dispatch(validated, []), toolset.call_tool
    is_asked_first = validated.call.tool_name in _answered_by_wrappers
    try:
        with holding(_dispatch, dispatch):
            result = await (_call_tool(run, None, args, {}) if is_asked_first else run(*args))
    except BaseException as error:
        for call, _ in dispatch.unfinished:
            await call.fail(error)
        raise
    dispatch.is_inside_the_tool = True  # A task that a wrapper left behind ends its own calls.
    if not dispatch.was_asked and (late := _Tool.at(*args)) is not None:
        _answered_by_wrappers.add(validated.call.tool_name)
        late.is_late = True
        await late.ask()
        return await late.finish(result)
    for call, own_result in dispatch.unfinished[:-1]:
        await call.conclude(own_result)
    return await dispatch.unfinished[-1][0].finish(result) if dispatch.unfinished else result


def _execute(wrapped: Any, manager: Any, args: Any, kwargs: Any) -> Any:
    validated = arguments_of(wrapped, args, kwargs)["validated"]
    call_tool = partial(_through_toolsets, manager.toolset, validated)
    toolset = Overlay(manager.toolset, call_tool=call_tool)
    return rebound(wrapped, Overlay(manager, toolset=toolset))(*args, **kwargs)


def _passes_on(toolset: Any, tool: Any) -> bool:
    """Whether another toolset in this process has the tool."""
    names = {cls.__name__ for cls in type(toolset).__mro__}
    if names & {"DurableToolsetBase", "TemporalWrapperToolset"}:  # A worker may run it.
        return False
    if names & {"CombinedToolset", "DynamicToolset", "PrefixedToolset", "RenamedToolset"}:
        return True
    return "WrapperToolset" in names and field(tool, "toolset") is not toolset


async def _call_tool(wrapped: Any, toolset: Any, args: Any, kwargs: Any) -> Any:
    # Subclasses name these parameters as they like.
    name, given, context, tool = [*args, *map(kwargs.get, _PARAMETERS[len(args) :])][:4]
    if tool is None or _passes_on(toolset, tool):
        return await wrapped(*args, **kwargs)
    dispatch = _dispatch.get()
    shown = dispatch.name_of(name, context, tool) if dispatch else name
    if (call := _Tool.at(shown, given, context, tool)) is None:
        return await wrapped(*args, **kwargs)
    if dispatch is not None:
        dispatch.was_asked = True
    await call.ask()
    args, kwargs = replace_argument(args, kwargs, given, call.runs_with)
    with holding(_dispatch, dispatch and replace(dispatch, is_inside_the_tool=True)):
        result = await call.perform(partial(wrapped, *args, **kwargs))
    if dispatch is None or dispatch.is_inside_the_tool:
        return await call.finish(result)
    dispatch.unfinished.append((call, result))
    return result


async def _validate(wrapped: Any, manager: Any, args: Any, kwargs: Any) -> Any:
    """An external tool is run by the program once the run has paused, so ask before the pause."""
    from pydantic_ai.exceptions import ModelRetry, SkipToolExecution, ToolFailed

    validated = await wrapped(*args, **kwargs)
    if not (validated.args_valid and validated.tool.tool_def.kind == "external"):
        return validated
    part, given = validated.call, validated.validated_args
    if (call := _Tool.at(part.tool_name, given, validated.ctx, validated.tool)) is None:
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
    await call.finish(None)
    return replace(validated, validated_args=call.runs_with)


def _output_function(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    function = arguments_of(wrapped, args, kwargs)["function_schema"]

    async def guarded(given: Any, context: Any) -> Any:
        about = {"function": function, "validator": function.validator, "context": context}
        name = context.tool_name or function.name  # With native output, the model calls no tool.
        if (call := _OutputFunction.of(function, name=name, given=given, **about)) is None:
            return await function.call(given, context)
        await call.ask()
        return await call.finish(await call.perform(lambda: function.call(call.runs_with, context)))

    args, kwargs = replace_argument(args, kwargs, function, Overlay(function, call=guarded))
    return wrapped(*args, **kwargs)


class _Choice(ToolCall):
    """The function that an output of choices runs for the one that the model picked."""

    source, rewritable = "pydantic_ai", ()
    refusal = _OutputFunction.refusal

    def fields(self) -> Mapping[str, Any]:
        action = self.arguments["action"]
        return self.tool(field(action, ["__name__", "func.__name__"]) or type(action).__name__, {})

    def before(self) -> None:
        """It takes no arguments."""


_PARAMETERS = ("name", "tool_args", "ctx", "tool")
_MANAGER = "pydantic_ai.tool_manager:ToolManager"
SEAMS = [
    Seam(_MANAGER, "_raw_execute", _execute, guards=True),
    Seam(_MANAGER, "validate_tool_call", _validate, guards=True),
    in_subclasses("pydantic_ai.toolsets.abstract:AbstractToolset", call_tool=_call_tool),
    Seam("pydantic_ai._output", "execute_output_function", _output_function, guards=True),
    Seam("pydantic_ai._output", "execute_choice_action", _Choice.awaiting),
]
