"""The tools that the `anthropic` client's runners call in this process."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from typing import Any
from weakref import WeakKeyDictionary

from otelhooks.kit import (
    ClientCall,
    ConvertingToolCall,
    NeverRan,
    Overlay,
    ToolCall,
    ValidatedFunction,
    contained,
    contextmanager,
    field,
    in_subclasses,
    libraries_have_spans,
    rebound,
    suppress,
    text_of,
)

_validated_functions: WeakKeyDictionary[Any, ValidatedFunction] = WeakKeyDictionary()


def traces_itself(client: object) -> bool:
    return getattr(client, "_tracer", None) is not None and libraries_have_spans()


class _RunnerCall(ToolCall):
    """What all the calls that a tool runner makes have in common."""

    def has_span(self) -> bool:
        return not traces_itself(self.instance._client)

    def replace_input(self, arguments: dict[str, Any]) -> None:
        """Give the tool `arguments` in place of the model's."""
        self.replace("tool_use", self.arguments["tool_use"].model_copy(update={"input": arguments}))

    def output_of(self, result: Any) -> Any:
        if result.get("is_error"):
            self.failed(text_of(result["content"]))
        return result["content"]

    def with_output(self, result: Any, output: Any) -> Any:
        return {**result, "content": output if isinstance(output, list) else str(output)}

    def refusal(self, text: str) -> Any:
        call_id = self.arguments["tool_use"].id
        return {"type": "tool_result", "tool_use_id": call_id, "content": text, "is_error": True}


class _RunnerTool(_RunnerCall, ConvertingToolCall):
    """A call of a tool. If it is a decorated function, guards get its converted arguments."""

    _validated: ValidatedFunction | None = None

    def fields(self) -> Mapping[str, Any]:
        use = self.arguments["tool_use"]
        return self.fields_for(use.name, use.input, use.id)

    def fields_for(self, name: str, given: Any, call_id: str) -> Mapping[str, Any]:
        tool = self.arguments["tool"]
        if field(tool, "call.__qualname__") in _CALLS_OF_FUNCTIONS:
            self._validated = _validated_function_of(tool)
        if (validated := self._validated) is None:
            return self.tool(name, given, call_id, field(tool, ["input_schema"]))
        fields = self.converted_tool(name, validated.validator.validate_python, given, call_id)
        function, conversion = validated.function, self.conversion
        converted = Overlay(tool, _func_with_validate=lambda **_: function(**conversion()))
        self.replace("tool", Overlay(tool, call=rebound(tool.call, converted)))
        return fields

    def convert_rewrite(self, arguments: dict[str, Any], **options: Any) -> Any:
        return field(self._validated, "validator").validate_python(arguments, **options)

    def pass_on(self, arguments: dict[str, Any]) -> None:
        if self._validated:
            super().pass_on(arguments)
        else:
            self.replace_input(arguments)


@contained
def _validated_function_of(tool: Any) -> ValidatedFunction:
    from pydantic import TypeAdapter

    if tool not in _validated_functions:
        _validated_functions[tool] = ValidatedFunction(
            TypeAdapter(tool._func_with_validate.raw_function)
        )
    return _validated_functions[tool]


class _SessionTool(_RunnerTool):
    """A call in a managed session.

    Its result is a pair: an event to send, and the span's content.
    """

    def fields(self) -> Mapping[str, Any]:
        event = self.arguments["ev"]
        return self.fields_for(event.name, self.arguments["input_"], event.id)

    def has_span(self) -> bool:
        return not traces_itself(self.instance._runner._scoped)

    def replace_input(self, arguments: dict[str, Any]) -> None:
        self.replace("input_", arguments)

    def output_of(self, result: Any) -> Any:
        blocks = super().output_of(result[0])
        return text_of(blocks) if all(block["type"] == "text" for block in blocks) else blocks

    def with_output(self, result: Any, output: Any) -> Any:
        return self._result(
            output if isinstance(output, list) else str(output), result[0]["is_error"]
        )

    def refusal(self, text: str) -> Any:
        return self._result(text, is_error=True)

    def _result(self, content: Any, is_error: bool) -> Any:
        from anthropic.lib.tools import _beta_session_runner as runner

        blocks, recorded = runner._to_session_content(content)
        return runner._build_result_event(self.arguments["ev"], blocks, is_error), recorded


class _ToolsetAction(_RunnerCall):
    """An action of a browser or a computer toolset."""

    def fields(self) -> Mapping[str, Any] | None:
        use = self.arguments["tool_use"]
        if (toolset := self.instance._toolset_for(use)) is None:
            return None
        given = use.input
        # Parsing twice is harmless here: the client's own models run no validator of the user's.
        with suppress(Exception):  # A toolset of the user's own, or input that it will reject.
            from anthropic.lib.tools._toolsets._base import parse_input

            member = toolset._toolset_options.resolve(use.name)
            given = dict(parse_input(member, given, family=toolset.toolset_name))
        return self.tool(use.name, given, use.id)

    def pass_on(self, arguments: dict[str, Any]) -> None:
        self.replace_input(arguments)

    def refusal(self, text: str) -> Any:
        return {**super().refusal(text), "toolset_name": self.arguments["tool_use"].toolset_name}


class _RunnerRequest(ClientCall):
    """A runner's request to the model. Our seams ask about the tools that the runner will call."""

    def asks_about(self, tool_name: str) -> bool:
        runner = self.instance
        return tool_name in runner._runnable_tools() or bool(runner._toolsets_by_family)


@contextmanager
def _request(wrapped: Any, runner: Any, args: Any, kwargs: Any) -> Iterator[Any]:
    with ExitStack() as stack:
        with _RunnerRequest(runner, args, kwargs):
            answer = stack.enter_context(wrapped(*args, **kwargs))
        yield answer


_CALLS_OF_FUNCTIONS = ("BetaFunctionTool.call", "BetaAsyncFunctionTool.call")
_RUNNERS = "anthropic.lib.tools._beta_runner"
_SYNC, _ASYNC = f"{_RUNNERS}:BaseSyncToolRunner", f"{_RUNNERS}:BaseAsyncToolRunner"
SEAMS = [
    in_subclasses(_SYNC, _handle_request=_request),
    in_subclasses(_ASYNC, _handle_request=_RunnerRequest.async_context),
    NeverRan(f"{_RUNNERS}:not_executed_result", name="tool_use.name", id="tool_use.id"),
    _RunnerTool.at(f"{_SYNC}._run_tool", f"{_ASYNC}._run_tool"),
    _ToolsetAction.at(f"{_SYNC}._run_toolset_member", f"{_ASYNC}._run_toolset_member"),
    _SessionTool.at("anthropic.lib.tools._beta_session_runner:SessionRun._call_tool"),
]
