"""ADK's tools: functions, nodes, code executors, and classes that take the model's arguments."""

import inspect
import sys
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from typing import Any

from otelhooks.integrations.agents.google_adk.runs import AdkRun
from otelhooks.kit import (
    HookDenied,
    NeverRan,
    Seam,
    ToolCall,
    arguments_of,
    defaults_of,
    field,
    holding,
    in_subclasses,
    is_proxy,
    let_through,
    libraries_have_spans,
    on_callers_loop,
    plain,
    replace_argument,
    run_now,
)

_context: ContextVar[Any] = ContextVar("otelhooks.google_adk.tool_context")
"""The running tool's context, which `_invoke_callable` is not given."""


class _InvalidRewrite(Exception):
    """Its argument is the result that tells the model why."""


class _AdkCall(ToolCall):
    source = "google_adk"

    @classmethod
    async def answering(cls, wrapped: Any, tool: Any, args: Any, kwargs: Any) -> Any:
        try:
            return await cls.awaiting(wrapped, tool, args, kwargs)
        except _InvalidRewrite as invalid:
            return invalid.args[0]

    def has_span(self) -> bool:
        return not libraries_have_spans()

    def output_of(self, result: Any) -> Any:
        if field(self.context, "actions.requested_tool_confirmations"):
            self.ends_as("ask")
        elif isinstance(result, dict) and result.get("error"):
            self.failed(result["error"])
        return result

    def refusal(self, text: str) -> Any:
        return {"error": text}

    @property
    def context(self) -> Any:
        return self.arguments.get("tool_context") or _context.get(None)


class _ClassCall(_AdkCall):
    def fields(self) -> Mapping[str, Any]:
        declared = self.instance._get_declaration()
        schema = declared and declared.parameters_json_schema
        # An MCP tool's name without ADK's prefix.
        name = (field(self.instance, "_mcp_tool") or self.instance).name
        return self.tool(name, self.arguments["args"], _id_in(self.context), schema)

    def pass_on(self, arguments: dict[str, Any]) -> None:
        self.replace("args", arguments)


class _FunctionCall(_AdkCall):
    def fields(self) -> Mapping[str, Any] | None:
        tool = self.instance
        if self.arguments.get("target", tool.func) is not tool.func:
            return None  # It is the function that says whether to ask for confirmation.
        given = {**defaults_of(tool.func), **self.arguments["args_to_call"]}
        shown = {name: value for name, value in given.items() if name not in tool._ignore_params}
        return self.tool(tool.name, shown, _id_in(self.context))

    def pass_on(self, arguments: dict[str, Any]) -> None:
        tool, given = self.instance, self.arguments["args_to_call"]

        def convert(rewrite: dict[str, Any], **_: Any) -> Any:
            changed = {
                k: v for k, v in rewrite.items() if k not in self._real or v != plain(self._real[k])
            }
            converted, errors = tool._preprocess_args_with_validation(_as_sent(changed, self._real))
            errors += [
                f"{name} is missing" for name in tool._get_mandatory_args() if name not in rewrite
            ]
            if errors:
                raise _InvalidRewrite(tool._build_validation_error_response(errors))
            return tool._prepare_invocation_args({**rewrite, **converted}, self.context)

        injected = {name: given[name] for name in tool._ignore_params if name in given}
        self.replace("args_to_call", {**self.validated(convert, **injected), **injected})


class _NodeCall(_AdkCall):
    """A workflow, or one of its nodes, that an agent has as a tool."""

    def fields(self) -> Mapping[str, Any] | None:
        if (outer := _FunctionCall.current()) is not None and outer.context is self.context:
            return None  # A generator function runs as a node.
        given = plain(self.arguments["node_input"])
        self._is_boxed = not isinstance(given, dict)
        values = {"request": given} if self._is_boxed else dict(self.arguments["node_input"])
        return self.tool(self.arguments["tool_name"], values, _id_in(self.context))

    def pass_on(self, arguments: dict[str, Any]) -> None:
        from google.adk.tools import _node_tool

        node, given = self.arguments["node"], self.arguments["node_input"]

        def convert(rewrite: dict[str, Any], **_: Any) -> Any:
            sent = _as_sent(rewrite["request"] if self._is_boxed else rewrite, given)
            return _node_tool._validate_tool_input(node, sent)

        try:
            self.replace("node_input", self.validated(convert))
        except Exception as error:
            let_through(error)
            name = self.arguments["tool_name"]
            raise _InvalidRewrite(_node_tool.arg_validation_error(name, error)) from error


def _id_in(context: Any) -> Any:
    return field(context, "function_call_id")


def _as_sent(data: Any, real: Any) -> Any:
    """Plain `data` under the aliases of the models in `real`, since ADK takes no other names."""
    if isinstance(data, list) and isinstance(real, list | tuple) and real:
        return [_as_sent(each, real[min(at, len(real) - 1)]) for at, each in enumerate(data)]
    if not isinstance(data, dict):
        return data
    fields = getattr(type(real), "model_fields", {})
    aliases = {
        k: f.validation_alias for k, f in fields.items() if isinstance(f.validation_alias, str)
    }
    return {aliases.get(k, k): _as_sent(v, field(real, [str(k)])) for k, v in data.items()}


async def _run_tool(wrapped: Any, tool: Any, args: Any, kwargs: Any) -> Any:
    """Ask here, unless ADK will convert the arguments and then reach another of our seams."""
    with holding(_context, kwargs.get("tool_context")):
        if _has_a_lower_seam(wrapped, tool):
            return await wrapped(*args, **kwargs)
        return await _ClassCall.awaiting(wrapped, tool, args, kwargs)


def _has_a_lower_seam(run_async: Any, tool: Any) -> bool:
    if run_async.__qualname__ == "FunctionTool.run_async":
        return is_proxy(inspect.getattr_static(tool, "_invoke_callable", None))
    lower = field(sys.modules.get(_NODES), "run_node_in_tool_context")
    return run_async.__qualname__ == "NodeTool.run_async" and is_proxy(lower)


class _CodeCall(ToolCall):
    """Code that the model wrote. To guards, it is a call of the tool `execute_code`."""

    source = "google_adk"

    def fields(self) -> Mapping[str, Any]:
        self.input = self.arguments["given"]
        return self.tool("execute_code", {"code": self.input.code})

    def pass_on(self, arguments: dict[str, Any]) -> None:
        self.input = replace(self.input, code=arguments["code"])

    def output_of(self, result: Any) -> Any:
        if result.stderr:
            self.failed(result.stderr)
        files = {file.name: file.content for file in result.output_files}
        return {"stdout": result.stdout, "stderr": result.stderr, "files": files}

    def with_output(self, result: Any, output: Any) -> Any:
        said = output if isinstance(output, dict) else {"stdout": str(output)}
        kept = said.get("files") or {}
        files = [replace(f, content=kept[f.name]) for f in result.output_files if f.name in kept]
        texts = {name: said.get(name, "") for name in ("stdout", "stderr")}
        return replace(result, **texts, output_files=files)

    def refusal(self, text: str) -> Any:
        from google.adk.code_executors.code_execution_utils import CodeExecutionResult

        return CodeExecutionResult(stderr=text)


def _execute_code(wrapped: Any, executor: Any, args: Any, kwargs: Any) -> Any:
    """ADK calls this in a worker thread."""
    given = list(arguments_of(wrapped, args, kwargs).values())[-1]
    if (call := _CodeCall.of(executor, given=given)) is None:
        return wrapped(*args, **kwargs)
    loop = field(AdkRun.current(), "loop")
    try:
        on_callers_loop(loop, call.start)
    except HookDenied as denial:
        return call.denied(denial)
    try:
        with call.inside():
            args, kwargs = replace_argument(args, kwargs, given, call.input)
            result = wrapped(*args, **kwargs)
    except BaseException as error:
        run_now(call.end(error=error, awaited=False))
        raise
    return on_callers_loop(loop, partial(call.end, result))


_NODES, _CALLER = "google.adk.tools._node_tool", "google.adk.flows.llm_flows.tools._caller"
SEAMS = [
    # ADK answers by itself if a callback does, or if arguments or a confirmation are lacking.
    NeverRan(
        f"{_CALLER}:_execute_single_prepared_call",
        name="prepared_call.tool.name",
        id="prepared_call.function_call.id",
        everywhere=True,
    ),
    in_subclasses("google.adk.tools.base_tool:BaseTool", run_async=_run_tool),
    *(
        Seam("google.adk.tools.function_tool:FunctionTool", name, _FunctionCall.answering)
        for name in ("_invoke_callable", "_run_generator_as_node")
    ),
    Seam(_NODES, "run_node_in_tool_context", _NodeCall.answering),
    in_subclasses(
        "google.adk.code_executors.base_code_executor:BaseCodeExecutor", execute_code=_execute_code
    ),
]
