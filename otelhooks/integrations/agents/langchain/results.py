"""The messages in a tool's result. One that steers its graph returns them in `Command`s."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from otelhooks.kit import field


def messages_in(result: Any) -> list[Any]:
    from langchain_core.messages.tool import ToolMessage, ToolOutputMixin

    if isinstance(result, list) and all(isinstance(each, ToolOutputMixin) for each in result):
        return [message for each in result for message in messages_in(each)]
    if isinstance(result, ToolMessage):
        return [result]
    added = _added_by(result)
    # A hand-off tool often passes on the whole conversation, up to the model's call of it.
    calls = [at for at, each in enumerate(added) if field(each, ["tool_calls"])]
    return [each for each in added[max(calls, default=-1) + 1 :] if field(each, ["content"])]


def with_contents(result: Any, contents: Iterator[Any]) -> Any:
    """`result`, with the next of `contents` in each message that `messages_in` finds."""
    if isinstance(result, list):
        return [with_contents(each, contents) for each in result]
    if not (found := {id(each) for each in messages_in(result)}):
        return result
    if not (added := _added_by(result)):
        return _with_content(result, next(contents))
    new = [_with_content(m, next(contents)) if id(m) in found else m for m in added]
    is_dict = isinstance(result.update, dict)
    return replace(result, update={**result.update, "messages": new} if is_dict else new)


def _added_by(result: Any) -> list[Any]:
    update = result.update if type(result).__name__ == "Command" else None
    messages = update.get("messages") if isinstance(update, dict) else update
    return messages if isinstance(messages, list) else []


def _with_content(message: Any, content: Any) -> Any:
    changed = {"content": content if isinstance(content, list) else str(content)}
    return (
        {**message, **changed} if isinstance(message, dict) else message.model_copy(update=changed)
    )
