"""CrewAI's tools. It calls them in many places, but always between the same two functions."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from typing import Any

from otelhooks.kit import HookDenied, Seam, ToolCall, field, is_traced_by_another, run_now, seams

_in_progress: ContextVar["_Tool | None"] = ContextVar("crewai_tool", default=None)


class _Tool(ToolCall):
    """Its `instance` is the context that CrewAI's own hooks get."""

    source = "crewai"

    _refusal: str | None = None
    _record: dict[str, Any] | None = None
    """The agent's note of the result, from which it may take its final answer."""

    def fields(self) -> Mapping[str, Any]:
        schema = None
        with suppress(Exception):  # The model may name a tool that is not there.
            schema = self.instance.tool.args_schema.model_json_schema()
        mcp_name = field(self.instance.tool, "_original_tool.original_tool_name")
        name = mcp_name or self.instance.tool_name
        return self.tool(name, self.instance.tool_input, schema=schema)

    def has_span(self) -> bool:
        return not is_traced_by_another("crewai")

    def pass_on(self, arguments: dict[str, Any]) -> None:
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
            run_now(self.start(awaited=False))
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
        output = run_now(self.finish(result, awaited=False))
        if self._record is not None and output is not result:
            self._record["result"] = str(output)
        return str(output)


def _before(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    """Ask our hooks after CrewAI's own, so that ours see the arguments that will run."""
    if is_blocked := wrapped(*args, **kwargs):
        return is_blocked
    call = _Tool.of(*args)
    return call is not None and call.open()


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
    *seams("crewai.tools.tool_usage:ToolUsage", use=_use, ause=_ause),
]
