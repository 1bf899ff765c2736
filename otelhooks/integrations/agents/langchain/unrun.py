"""The calls that LangChain answers without running a tool. No guard has missed those."""

from typing import Any

from otelhooks.kit import Seam, ToolCall, arguments_of, contained, field, in_subclasses, seams


def _run_one(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    """Middleware may refuse the call, or its arguments may not be valid."""
    call = arguments_of(wrapped, args, kwargs)["call"]
    with ToolCall.may_not_run(call["name"], call.get("id")):
        return wrapped(*args, **kwargs)


async def _arun_one(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    call = arguments_of(wrapped, args, kwargs)["call"]
    with ToolCall.may_not_run(call["name"], call.get("id")):
        return await wrapped(*args, **kwargs)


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


_FACTORY = "langchain.agents.factory"
SEAMS = [
    *seams("langgraph.prebuilt.tool_node:ToolNode", _run_one=_run_one, _arun_one=_arun_one),
    Seam(_FACTORY, "_build_commands", _answering),  # For a structured output.
    Seam(_FACTORY, "_invalid_tool_call_message", _answering),
    # For a call that a person has rejected, or that is over a limit.
    in_subclasses(
        "langchain.agents.middleware.types:AgentMiddleware",
        after_model=_answering,
        aafter_model=_aanswering,
    ),
]
