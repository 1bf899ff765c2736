"""Which of the tools that a model is offered will pass our seam on `BaseTool`.

A request has only their schemas, so we note what `bind_tools` was given. Guards are asked about
any other tool at the model's answer, since the program runs it in some way of its own.
"""

from collections import deque
from typing import Any

from otelhooks.kit import contained, field, in_subclasses

_covered: set[str] = set()
"""The names that have been bound as a `BaseTool`, or as a structured output, which runs nothing."""
_bare: deque[tuple[Any, set[str]]] = deque(maxlen=256)
"""The latest bindings that have bare schemas: the `tools` of their requests, and those names."""


def is_covered(tool_name: str, offered: Any) -> bool:
    """`offered` is a request's `tools`. A bare schema may have the name of another `BaseTool`."""
    is_bare = any(tools is offered and tool_name in names for tools, names in _bare.copy())
    return tool_name in _covered and not is_bare


def _bind_tools(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
    binding = wrapped(*args, **kwargs)
    _note(args[0] if args else kwargs.get("tools"), binding, kwargs)
    return binding


@contained
def _note(tools: Any, binding: Any, options: Any) -> None:
    from langchain_core.tools import BaseTool

    bare = set()
    for tool in tools if isinstance(tools, list | tuple) else ():
        name = str(field(tool, ["__name__", "name", "title", "function.name"]))
        if isinstance(tool, BaseTool) or "ls_structured_output_format" in options:
            _covered.add(name)
        else:
            bare.add(name)
    if bare:
        _bare.append((field(binding, "kwargs.tools"), bare))


SEAMS = [
    in_subclasses(
        "langchain_core.language_models.chat_models:BaseChatModel", bind_tools=_bind_tools
    )
]
