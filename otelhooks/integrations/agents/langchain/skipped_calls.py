"""The calls that LangChain answers without running a tool. No guard has missed those."""

from typing import Any

from otelhooks.kit import (
    MayNotRun,
    Seam,
    ToolCall,
    contained,
    field,
    in_subclasses,
)


def _answering(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    _note_answers(result := wrapped(*args, **kwargs))
    return result


async def _aanswering(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    _note_answers(result := await wrapped(*args, **kwargs))
    return result


@contained
def _note_answers(result: Any) -> None:
    """Take a message, an update of the state, or a list of those."""
    for each in result if isinstance(result, list) else [result]:
        if type(each).__name__ == "Command":
            _note_answers(each.update)
        elif isinstance(each, dict) and "messages" in each:
            _note_answers(each["messages"])
        elif call_id := field(each, ["tool_call_id"]):
            ToolCall.never_ran(field(each, ["name"]) or call_id, call_id)


_NODE = "langgraph.prebuilt.tool_node:ToolNode"
_FACTORY = "langchain.agents.factory"
SEAMS = [
    # Middleware may refuse the call, or its arguments may not be valid.
    MayNotRun(f"{_NODE}._run_one", f"{_NODE}._arun_one", name="call.name", id="call.id"),
    Seam(_FACTORY, "_build_commands", _answering),  # For a structured output.
    Seam(_FACTORY, "_invalid_tool_call_message", _answering),
    # For a call that a person has rejected, or that is over a limit.
    in_subclasses(
        "langchain.agents.middleware.types:AgentMiddleware",
        after_model=_answering,
        aafter_model=_aanswering,
    ),
]
