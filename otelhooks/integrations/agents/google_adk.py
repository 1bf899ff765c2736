"""Google's Agent Development Kit."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from otelhooks.kit import (
    AgentRun,
    Integration,
    LibraryHooks,
    ModelRequest,
    Private,
    Seam,
    ToolCall,
    Verdict,
    field,
    in_subclasses,
    libraries_have_spans,
)

_hooks = LibraryHooks("google_adk", built_in=["google.adk"])


def _time(name: str, callback: Any) -> Any:
    judge = partial(_judge, name)
    return _hooks.timed(name, callback, judge, is_frequent=name == "on_event_callback")


def _judge(name: str, answer: Any, _: BaseException | None) -> Verdict | None:
    """A `before_` callback that returns a value denies: ADK uses that, and skips the call."""
    if answer is None or not name.startswith("before_"):
        return None
    error = answer.get("error") if isinstance(answer, dict) else None
    return Verdict("deny", error and Private(error))  # Private, as it serves as a tool's result.


def _run_callbacks(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    kind = field(kwargs.get("callback_type"), "name")
    name = f"{kind.lower()}_callback" if kind else "callback"
    return wrapped([_time(name, callback) for callback in args[0]], *args[1:], **kwargs)


class _Run(AgentRun):
    source = "google_adk"

    def fields(self) -> Mapping[str, Any]:
        self.is_traced = libraries_have_spans()
        context = self.arguments["parent_context"]
        said = [_as_message(context.user_content)] if context.user_content else []
        return self.run(self.instance.name, said, session_id=context.session.id)

    def chunk(self, chunk: Any) -> None:
        """Count the run as complete where readers stop: at the final response, or a transfer."""
        self.is_whole = chunk.is_final_response() or bool(chunk.actions.transfer_to_agent)


class _Tool(ToolCall):
    source = "google_adk"

    def fields(self) -> Mapping[str, Any]:
        given, context = self.arguments["args"], self.arguments["tool_context"]
        declared = self.instance._get_declaration()
        schema = declared and declared.parameters_json_schema
        # An MCP tool's name without ADK's prefix.
        name = (field(self.instance, "_mcp_tool") or self.instance).name
        return self.tool(name, given, field(context, "function_call_id"), schema)

    def has_span(self) -> bool:
        return not libraries_have_spans()

    def pass_on(self, arguments: dict[str, Any]) -> None:
        self.replace("args", arguments)

    def output_of(self, result: Any) -> Any:
        actions = field(self.arguments["tool_context"], "actions")
        if field(actions, "requested_tool_confirmations"):
            self.ends_as("ask")
        elif isinstance(result, dict) and result.get("error"):
            self.failed(result["error"])
        return result

    def refusal(self, text: str) -> Any:
        return {"error": text}


class _Request(ModelRequest):
    source = "google_adk"
    sent_by_clients = (
        "google.adk.models._fallback_model:FallbackModel",
        "google.adk.models.anthropic_llm:AnthropicLlm",
        "google.adk.models.google_llm:Gemini",
        "google.adk.models.lite_llm:LiteLlm",
    )

    def fields(self) -> Mapping[str, Any]:
        request = next(iter(self.arguments.values()))
        messages = [_as_message(content) for content in request.contents]
        provider = "gcp.gemini" if "gemini" in self.instance.model else None
        return self.request(request.model or self.instance.model, provider, messages)

    def is_last(self, chunk: Any) -> bool:
        """End the request at its full answer. ADK runs the tools before it reads any further."""
        return not chunk.partial

    def returned(self, result: Any) -> None:
        parts = field(result.content, "parts") or []
        calls = [part.function_call for part in parts if part.function_call]
        self.set(
            response=_text(parts),
            tool_calls=[{"id": c.id, "name": c.name, "arguments": c.args} for c in calls],
            usage=result.usage_metadata,
            finish_reason=result.finish_reason and result.finish_reason.value.lower(),
        )


def _as_message(content: Any) -> dict[str, Any]:
    role = "assistant" if content.role == "model" else "user"
    return {"role": role, "content": _text(content.parts or [])}


def _text(parts: list[Any]) -> str:
    return "".join(part.text for part in parts if part.text and not part.thought)


_CALLBACKS = "google.adk.utils._callback_pipeline"
INTEGRATION = Integration(
    "google_adk",
    packages=["google.adk"],
    seams=[
        Seam(_CALLBACKS, "_run_callbacks", _run_callbacks, everywhere=True),
        _hooks.overrides("google.adk.plugins.base_plugin:BasePlugin", r"\w+_callback", _time),
        Seam("google.adk.agents.base_agent:BaseAgent", "run_async", _Run.async_generator),
        in_subclasses("google.adk.tools.base_tool:BaseTool", run_async=_Tool.awaiting),
        in_subclasses(
            "google.adk.models.base_llm:BaseLlm", generate_content_async=_Request.async_generator
        ),
    ],
    versions={"google-adk": "==2.17.*"},
)
