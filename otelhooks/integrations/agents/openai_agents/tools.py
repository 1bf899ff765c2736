"""The OpenAI Agents SDK's function tools: made from a function, an agent, MCP, or by hand."""

import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from otelhooks.integrations.agents.openai_agents.inputs import JsonCall, captured, parsed
from otelhooks.kit import MayNotRun, Seam, arguments_of, field, let_through


class _Unusable:
    """Stands for prepared arguments that were not valid. The SDK raises where it would have."""

    def __init__(self, error: Exception) -> None:
        self._error = error

    @property
    def owner(self) -> Any:
        raise self._error


class _FunctionTool(JsonCall):
    """`instance` is the `FunctionTool`, and `invoker` is what it calls with the model's text."""

    _signature: Any = None

    def fields(self) -> Mapping[str, Any] | None:
        tool, context = self.instance, self.arguments["context"]
        self.text, call_id = self.arguments["text"], field(context, "tool_call_id")
        self.replace("call", self)
        inner = getattr(self.arguments["invoker"], "_invoke_tool_impl", None)
        if (prepare := captured(inner, "_prepare_arguments")) is not None:
            self._signature = captured(prepare, "schema")
            values = self._prepare_early(prepare, context)
            return None if values is None else self.tool(tool.name, values, call_id)
        if (adapter := captured(inner, "params_adapter")) and (
            sent := parsed(self.text)
        ) is not None:
            return self.converted(tool.name, call_id, adapter, "validate_python", sent)
        return self.unconverted(tool.name, call_id, tool.params_json_schema)

    def _prepare_early(self, prepare: Any, context: Any) -> dict[str, Any] | None:
        """The function's values by name. The SDK takes prepared arguments from the context."""
        if context._function_tool_arguments is None:
            self._leave_in(context, lambda: prepare(self.text, context.tool_name))
        if isinstance(prepared := context._function_tool_arguments, _Unusable):
            return None
        skipped = [context] if self._signature.takes_context else []
        bound = self._signature.signature.bind(*skipped, *prepared.args, **prepared.kwargs)
        return dict(list(bound.arguments.items())[len(skipped) :])

    @staticmethod
    def _leave_in(context: Any, prepare: Callable[[], Any]) -> None:
        try:
            context._function_tool_arguments = prepare()
        except Exception as error:
            let_through(error)
            context._function_tool_arguments = _Unusable(error)

    def pass_on(self, arguments: dict[str, Any]) -> None:
        context = self.arguments["context"]
        if self._signature is None:
            super().pass_on(arguments)
        else:
            self._leave_in(context, partial(self._rewritten, context._function_tool_arguments))
        context.tool_arguments = json.dumps(arguments, default=str)

    def _rewritten(self, prepared: Any) -> Any:
        from agents import ModelBehaviorError

        validate = self._signature.params_pydantic_model.model_validate
        try:
            args, kwargs = self._signature.to_call_args(self.validated(validate, parsed(self.text)))
        except ValueError as error:
            let_through(error)
            raise ModelBehaviorError(f"Invalid JSON input for tool {self.instance.name}") from error
        return replace(prepared, args=args, kwargs=kwargs)


class _FunctionInRun(_FunctionTool):
    """Outside the tool's timeout, which must not count the wait for an approver."""

    def output_of(self, result: Any) -> Any:
        if result.is_sdk_generated_error:
            self.failed(result.output)
        return result.output

    def with_output(self, result: Any, output: Any) -> Any:
        return replace(result, output=output)

    def refusal(self, text: str) -> Any:
        from agents.tool import _FunctionToolInvocationResult

        return _FunctionToolInvocationResult(text, is_sdk_generated_error=True)


async def _proceed(run: Any, invoker: Any, context: Any, text: str, call: Any = None) -> Any:
    if call is None:
        return await run(text)
    with call.conversion.offered():
        return await run(call.text)


def _in_a_run(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    tool, context, text = kwargs["function_tool"], kwargs["context"], kwargs["arguments"]

    def run(text: str) -> Any:
        return wrapped(*args, **{**kwargs, "arguments": text})

    return _FunctionInRun.awaiting(_proceed, tool, (run, tool.on_invoke_tool, context, text), {})


def _invoke(wrapped: Any, invoker: Any, args: Any, kwargs: Any) -> Any:
    """The program may call `on_invoke_tool` itself, as a tool that wraps another does."""
    context, text = field(given := arguments_of(wrapped, args, kwargs), "ctx"), given.get("input")
    outer = _FunctionInRun.current()
    if outer and outer.arguments["invoker"] is invoker and outer.text == text:
        return wrapped(*args, **kwargs)
    run = partial(wrapped, context)
    return _FunctionTool.awaiting(
        _proceed, invoker._function_tool, (run, invoker, context, text), {}
    )


SEAMS = [
    # A guardrail or a person may refuse the call, or its arguments may not be valid.
    MayNotRun(
        "agents.run_internal.tool_execution:_FunctionToolBatchExecutor._run_single_tool",
        name="func_tool.name",
        id="tool_call.call_id",
    ),
    Seam(
        "agents.tool",
        "_invoke_function_tool_with_metadata",
        _in_a_run,
        everywhere=True,
        guards=True,
    ),
    Seam("agents.tool:_FailureHandlingFunctionToolInvoker", "__call__", _invoke, guards=True),
]
